name: task
description: Deliver one change test first, up to a reviewed tree. It applies nothing.
inputs:
  request: {type: string, description: What should be true when the task is done.}
  context: {type: string, default: "", description: Background that is not itself to be delivered.}
  obligations:
    type: [{id: string, stimulus: string, expected: string}]
    default: []
    description: Behaviours that must each have a test.
  thorough: {type: boolean, default: false, description: "Also refactor, and test the tests with planted faults."}
start: write-test
nodes:
  write-test:
    agent: |
      Write the tests for this request. Another agent will write the code, and cannot change your tests.

      <request>
      {{ inputs.request }}
      </request>
      {{ inputs.context }}
      {{ bullets(inputs.obligations, "Each of these obligations needs a test. Name it in `covers`:") }}

      - Write the fewest tests that pin the behaviour down, through the public interface, in the style and place of the project's own.
      - pawl runs them next, without the implementation. They must compile, load, and then fail because the behaviour is missing. Run them yourself to see that.
      - If a test needs something that does not exist yet, add a stub: the signature, and a body that does no work. Do not implement it.
      - Change an existing test only where the request makes it wrong. The reviewer is shown each such change.
      - If the work was sent back, your tests so far are in your files. Change only what that calls for, which may be nothing.

      Decide `written`, or `exists` if tests that already fail show this request: then change nothing, and give their names in `tests`, as the runner prints them.
      Otherwise leave `tests` empty, and `covers` too unless you were given obligations.
      If the code already does what is asked, or no test could show it, or it is too unclear to test, decide `not-met` and say so.
    role: tester
    writes: [tests, stubs]
    verify: [lint]
    attempts: 4
    rounds: 4
    decide: [written, exists]
    output:
      tests: [string]
      covers: [{obligation: string, test: string}]
    require:
      - id: covered
        rule: Every obligation's id is in `covers`.
        check: all(inputs.obligations, it.id in output.covers.obligation)
    next: {written: measure, exists: measure}
  measure:
    do: measure
    with: {tests: "{{ nodes.write-test.output.tests ?? [] }}"}
    next:
      red: implement
      broken: {back: write-test}
      flaky: {back: write-test}
      green: block
      indeterminate: block
  implement:
    agent: |
      Implement this request. Its tests are written, and pawl has seen them fail.

      <request>
      {{ inputs.request }}
      </request>
      {{ inputs.context }}

      - Make the locked tests pass with the smallest change that does what was asked for every input, not only theirs. Follow the project's conventions.
      - pawl then runs the project's checks and its whole suite on a clean checkout: all that passed before must still pass. A reviewer reads the diff after that.
      - If the work was sent back, the code so far is in your files. Mend what was named, and leave the rest.

      Decide `done`, and say in `summary` what you changed.
      If a locked test contradicts the request or cannot pass, do not work around it: decide `test-wrong`, and say in `summary` which test and why. It goes back to its author.
    role: coder
    writes: code
    rounds: 3
    decide: [done, test-wrong]
    output: {summary: string}
    next: {done: check, test-wrong: {back: write-test}}
  check:
    do: check
    next: {passed: depth, failed: diagnose}
  diagnose:
    ask: |
      A change was made for this request, and the project's checks then failed. Say where the fault lies, so that it goes to whoever can mend it.

      <request>
      {{ inputs.request }}
      </request>

      <checks>
      {{ nodes.check.output.log }}
      </checks>

      - `impl-wrong`: the code is at fault. This is the usual case, so choose it when in doubt.
      - `test-wrong`: a test, new or old, expects what the request contradicts, or the test's own code is at fault.
      - `design-missing`: the request leaves open a choice that a person must make.
      - `harness-failed`: the tools or the environment failed, whatever the code.

      In `reason`, name the failing test or check and what must change.
    role: small
    diff: true
    decide: [impl-wrong, test-wrong, design-missing, harness-failed]
    output: {reason: string}
    next:
      impl-wrong:
        back: implement
        feedback: "{reason: nodes.diagnose.output.reason, failures: nodes.check.output.log}"
      test-wrong:
        back: write-test
        feedback: "{reason: nodes.diagnose.output.reason, failures: nodes.check.output.log}"
      design-missing: block
      harness-failed: block
  depth:
    switch: {thorough: inputs.thorough, plain: else}
    next: {thorough: refactor, plain: review}
  refactor:
    agent: |
      The change for this request passes its tests. Leave its code as clear as you can, without changing what it does.

      <request>
      {{ inputs.request }}
      </request>

      Keep to the code that the change touched: remove repetition, mend names, and use the helpers that the project already has. pawl runs every check again afterwards.

      Decide `done`, or `unchanged` if nothing is worth changing, which is a good answer.
    role: coder
    writes: code
    diff: true
    decide: [done, unchanged]
    next: {done: recheck, unchanged: recheck}
  recheck:
    do: check
    next: {passed: mutate, failed: {back: implement}}
  mutate:
    do: mutate
    next: {killed: review, survived: {back: write-test}}
  review:
    ask: |
      Review this change, which other agents wrote for this request.

      <request>
      {{ inputs.request }}
      </request>
      {{ inputs.context }}
      {{ bullets(inputs.obligations, "Its obligations:") }}
      {{ bullets(nodes.write-test.output.covers ?? [], "The test that is said to cover each:") }}

      pawl has seen the new tests fail without the code and pass with it. Look for what a test run cannot show:
      - code that special-cases the tests' inputs, or tampers with how they are run;
      - a part of the request that is not done or not tested, or a change that it did not ask for;
      - an obligation, if there are any, whose test does not exist or does not observe it;
      - a test that was weakened or removed without need, or a stub that does real work;
      - a bug, an unhandled error or a security hole.

      Decide `approve` if you would merge it, `changes` if the code must change, or `test-changes` if the tests must.
      Each of your `findings` names the file, what is wrong and what would mend it. Matters of taste are not findings.
    role: reviewer
    reviews: true
    decide: [approve, changes, test-changes]
    output: {findings: [string]}
    next:
      approve: land
      changes: {back: implement}
      test-changes: {back: write-test}
  land:
    do: land
    with: {message: "{{ inputs.request }}"}
    next:
      landed: end.accepted
      conflict: {back: write-test}
      failed: {back: write-test}
prove:
  - reaching: implement
    needs: [measure.red]
  - reaching: end.accepted
    needs: [measure.red, check.passed, review.approve, land.landed]
