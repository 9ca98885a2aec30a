name: author
description: Turn written rules into a workflow with scenarios, in .pawl/workflows.
inputs:
  request: {type: string, description: The rules that the workflow must enforce.}
  name: {type: string, default: team, description: The name of the new workflow.}
  to: {type: branch | checkout | pr, default: branch, description: Where the approved change goes.}
start: write
nodes:
  write:
    agent: |
      Turn these rules into a workflow for pawl, which runs coding agents along routes that a YAML file fixes in advance.

      <rules>
      {{ inputs.request }}
      </rules>

      Write `.pawl/workflows/{{ inputs.name }}.yaml`, and its scenarios in `.pawl/workflows/{{ inputs.name }}.test.yaml`.

      - pawl is at `$PAWL_BIN`. `$PAWL_BIN schema` prints the format. `$PAWL_BIN workflows --copy change` copies a workflow and its scenarios to learn from: delete them afterwards.
      - Prefer software to a model: a rule that a command or a `require` check can decide needs no prompt. A rule of the form "never B without A" is a `prove` entry.
      - Route every outcome, and bound every loop with `rounds`. Write a scenario for each rule, and one for each way to break it.
      - pawl then runs `$PAWL_BIN check` and `$PAWL_BIN test` on your workflow, and both must pass. Run them yourself first.

      Decide `done`, and say in `summary` how each rule is enforced, and which ones could not be.
    role: coder
    writes: [".pawl/workflows/**"]
    rounds: 5
    output: {summary: string}
    next: check-workflow
  check-workflow:
    run: '"$PAWL_BIN" check "$WORKFLOW"'
    env: {WORKFLOW: ".pawl/workflows/{{ inputs.name }}.yaml"}
    next: {passed: test-workflow, failed: {back: write}}
  test-workflow:
    run: '"$PAWL_BIN" test "$WORKFLOW"'
    env: {WORKFLOW: ".pawl/workflows/{{ inputs.name }}.yaml"}
    next: {passed: check, failed: {back: write}}
  check:
    do: check
    next: {passed: sign-off, failed: {back: write}}
  sign-off:
    gate: |
      {{ nodes.write.output.summary ?? "" }}
      Destination: {{ inputs.to }}

      Apply this change?
    answers: [approve, revise, reject]
    next: {approve: apply, revise: {back: write}, reject: end.rejected}
  apply:
    do: apply
    with: {to: "{{ inputs.to }}", message: "Add the {{ inputs.name }} workflow"}
    next: {applied: end.accepted, moved: block}
prove:
  - reaching: apply
    needs: [check-workflow.passed, test-workflow.passed, check.passed, sign-off.approve]
