# The server and three workers. Untried: it has been validated against the API's schemas, and never applied.
# docs/install.md says what the Secret `pawl` holds.

apiVersion: v1
kind: ConfigMap
metadata:
  name: pawl
data:
  config.yaml: |
    models:
      default: anthropic:claude-sonnet-5-6
---
apiVersion: v1
kind: Service
metadata:
  name: pawl-server
spec:
  selector: {app: pawl-server}
  ports: [{name: http, port: 7295}]
---
# Holds the server's clone, and so the branches that its runs make.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: pawl-project
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 10Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pawl-server
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: pawl-server}
  template:
    metadata:
      labels: {app: pawl-server}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      initContainers:
        # The server starts runs from the repository that it stands in.
        - name: clone
          image: pawl:0.1.0
          workingDir: /project
          args:
            - sh
            - -c
            - if [ -d repository ]; then git -C repository pull --ff-only; else git clone "$PROJECT_URL" repository; fi
          envFrom: [{secretRef: {name: pawl}}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: project, mountPath: /project}]
      containers:
        - name: server
          image: pawl:0.1.0
          workingDir: /project/repository
          # It answers only to localhost and each `--host`, so add the name of your ingress.
          # Its standard output holds a token, which must stay out of the cluster's logs.
          args: [sh, -c, exec pawl serve --bind 0.0.0.0 --host pawl-server >/dev/null]
          # A run is applied by the home that started it, and each new pod is to be the same one.
          env: [{name: PAWL_NAME, value: pawl-server}]
          envFrom: [{secretRef: {name: pawl}}]
          ports: [{containerPort: 7295}]
          # Every HTTP request needs a token and a known name, and a probe has neither.
          readinessProbe: {tcpSocket: {port: 7295}}
          resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 4Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /home/pawl/.config/pawl}
            - {name: project, mountPath: /project}
      volumes:
        - {name: config, configMap: {name: pawl}}
        - {name: project, persistentVolumeClaim: {claimName: pawl-project}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pawl-worker
spec:
  replicas: 3
  selector:
    matchLabels: {app: pawl-worker}
  template:
    metadata:
      labels: {app: pawl-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: pawl:0.1.0
          args: [pawl, worker, --slots, "4"]
          envFrom: [{secretRef: {name: pawl}}]
          resources: {requests: {cpu: "2", memory: 4Gi}, limits: {memory: 8Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: config, mountPath: /home/pawl/.config/pawl}]
      volumes:
        - {name: config, configMap: {name: pawl}}
