name: fix
description: Make one change test first, and apply it once you approve.
inputs:
  request: {type: string, description: "The bug to fix, or the behaviour to add."}
  thorough: {type: boolean, default: false, description: "Also refactor, and test the tests with planted faults."}
  to: {type: branch | checkout | pr, default: branch, description: Where the approved change goes.}
start: task
nodes:
  task:
    use: task
    with:
      request: "{{ inputs.request }}"
      thorough: "{{ inputs.thorough }}"
    rounds: 5
    next: {accepted: sign-off, rejected: end.rejected}
  sign-off:
    gate: |
      Apply this change?
      Destination: {{ inputs.to }}
    answers: [approve, revise, reject]
    next: {approve: apply, revise: {back: task}, reject: end.rejected}
  apply:
    do: apply
    with: {to: "{{ inputs.to }}", message: "{{ inputs.request }}"}
    next: {applied: end.accepted, moved: block}
prove:
  - reaching: apply
    needs: [task/measure.red, task/check.passed, task/review.approve, sign-off.approve]
