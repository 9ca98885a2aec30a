name: review
description: Check a branch, given by --head, and review it from several angles. It changes nothing.
inputs:
  request: {type: string, default: "", description: What the branch is meant to do.}
  angles:
    type: [{id: string, focus: string}]
    description: One reviewer for each.
    default:
      - {id: correctness, focus: "bugs: wrong results, unhandled errors, edge cases, races and broken callers"}
      - {id: tests, focus: "the tests: new behaviour that none observes, and any that was weakened, skipped or removed"}
      - {id: security, focus: "security: untrusted input, leaked secrets, missing permission checks and lost data"}
start: check
ends: [changes, nothing-to-review]
nodes:
  check:
    do: check
    next: {passed: head, failed: end.changes}
  head:
    switch: {ahead: nodes.check.output.changed > 0, same-as-base: else}
    next: {ahead: review, same-as-base: end.nothing-to-review}
  review:
    ask: |
      Review this branch. Other reviewers cover other angles, so look only at {{ item.focus }}.

      <purpose>
      {{ inputs.request }}
      </purpose>

      Decide `approve` if you find nothing that should stop a merge, which is a good answer, or else `changes`.
      Each of your `findings` gives the `file`, a `quote` of one line copied exactly from the diff, and the `problem`: what goes wrong, when, and what would mend it.
    each: inputs.angles
    max: 8
    role: reviewer
    reviews: true
    decide: [approve, changes]
    output:
      findings: [{file: string, quote: string, problem: string}]
    require:
      - id: quoted
        rule: Each finding's `quote` is copied exactly from the diff.
        check: all(output.findings, it.quote != "" && it.quote in diff)
      - id: reasoned
        rule: The decision `changes` has at least one finding.
        check: decision == "approve" || len(output.findings) > 0
      - id: real
        rule: Each finding is a defect that the diff shows, not a guess about other code or a matter of taste.
        when: len(output.findings) > 0
    next: {done: verdict, incomplete: block, invalid: block}
  verdict:
    switch:
      approve: len(inputs.angles) > 0 && all(nodes.review.output, it.outcome == "approve")
      changes: else
    next: {approve: end.accepted, changes: end.changes}
prove:
  - reaching: end.accepted
    needs: [check.passed, review.done, verdict.approve]
