name: step
description: Deliver one step of a roadmap, from its obligations to its landing.
inputs:
  request: {type: string, description: What a user can see once the step is done.}
  context: {type: string, default: "", description: Background that is not itself to be delivered.}
  thorough: {type: boolean, default: false, description: "Also refactor, and test the tests with planted faults."}
start: specify
nodes:
  specify:
    use: obligations
    with: {request: "{{ inputs.request }}", context: "{{ inputs.context }}"}
    next: {accepted: task, rejected: end.rejected}
  task:
    use: task
    with:
      request: "{{ inputs.request }}"
      context: "{{ inputs.context }}"
      obligations: "{{ nodes.specify.output.obligations }}"
      thorough: "{{ inputs.thorough }}"
    next: {accepted: end.accepted, rejected: end.rejected}
prove:
  - reaching: end.accepted
    needs: [specify.accepted, task/measure.red, task/check.passed, task/review.approve, task/land.landed]
