name: change
description: Make a change that no new test can show, such as a refactoring, docs or an upgrade.
inputs:
  request: {type: string, description: The change to make.}
  to: {type: branch | checkout | pr, default: branch, description: Where the approved change goes.}
start: implement
nodes:
  implement:
    agent: |
      Make this change, and nothing besides.

      <request>
      {{ inputs.request }}
      </request>

      - Follow the project's conventions, and keep every behaviour that the request does not mention.
      - pawl then runs the project's checks and its whole suite on a clean checkout: all that passed before must still pass.
      - Change a test only where the request makes it wrong. The reviewer is shown each test that you change or remove.
      - If the work was sent back, the change so far is in your files. Mend what was named, and leave the rest.

      Decide `done`, and say in `summary` what you changed.
    role: coder
    writes: [code, tests]
    rounds: 5
    output: {summary: string}
    next: check
  check:
    do: check
    next: {passed: review, failed: {back: implement}}
  review:
    ask: |
      Review this change, which another agent wrote for this request.

      <request>
      {{ inputs.request }}
      </request>

      The checks pass, but its author could edit the tests, and no new test shows that the request was met. Look for:
      - a test or a check that was weakened, skipped or removed to get a pass;
      - a part of the request that is not done, or a change of behaviour that it did not ask for;
      - a bug, an unhandled error or a security hole.

      Decide `approve` if you would merge it, or else `changes`.
      Each of your `findings` names the file, what is wrong and what would mend it. Matters of taste are not findings.
    role: reviewer
    reviews: true
    decide: [approve, changes]
    output: {findings: [string]}
    next: {approve: sign-off, changes: {back: implement}}
  sign-off:
    gate: |
      Apply this change?
      Destination: {{ inputs.to }}
    answers: [approve, revise, reject]
    next: {approve: apply, revise: {back: implement}, reject: end.rejected}
  apply:
    do: apply
    with: {to: "{{ inputs.to }}", message: "{{ inputs.request }}"}
    next: {applied: end.accepted, moved: block}
prove:
  - reaching: apply
    needs: [check.passed, review.approve, sign-off.approve]
