inputs: {request: Negative fractions print one minus sign.}
script:
  write-test: {decision: written, output: {tests: [], covers: []}}
  implement: {decision: done, output: {summary: Took the sign once.}}
  review: {decision: approve, output: {findings: []}}
scenarios:
  - name: all goes well
    expect:
      end: accepted
      trace:
        [write-test=written, measure=red, implement=done, check=passed, depth=plain, review=approve, land=landed]

  - name: a test that already fails is the oracle
    script:
      write-test: {decision: exists, output: {tests: [test_negative], covers: []}}
    expect: {end: accepted}

  - name: broken and flaky tests go back to the tester
    script: {measure: [broken, flaky, red]}
    expect:
      end: accepted
      trace:
        - write-test=written
        - measure=broken
        - write-test=written
        - measure=flaky
        - write-test=written
        - measure=red
        - implement=done
        - check=passed
        - depth=plain
        - review=approve
        - land=landed

  - name: a test that passes at once waits for a person
    script: {measure: green}
    expect: {waiting: measure}

  - name: a measurement that shows nothing waits for a person
    script: {measure: indeterminate}
    expect: {waiting: measure}

  - name: a test that never compiles spends the tester's rounds
    script: {measure: broken}
    expect: {waiting: measure}

  - name: the coder disputes a test
    script:
      implement:
        - {decision: test-wrong, output: {summary: It expects two signs.}}
        - {decision: done, output: {summary: Took the sign once.}}
    expect: {end: accepted}

  - name: a failed check goes to whoever can mend it
    script:
      check: [failed, failed, passed]
      diagnose:
        - {decision: impl-wrong, output: {reason: Zero lost its digit.}}
        - {decision: test-wrong, output: {reason: An old test expects two signs.}}
    expect:
      end: accepted
      trace:
        - write-test=written
        - measure=red
        - implement=done
        - check=failed
        - diagnose=impl-wrong
        - implement=done
        - check=failed
        - diagnose=test-wrong
        - write-test=written
        - measure=red
        - implement=done
        - check=passed
        - depth=plain
        - review=approve
        - land=landed

  - name: a gap in the request waits for a person
    script:
      check: failed
      diagnose: {decision: design-missing, output: {reason: Nothing says what -0 prints.}}
    expect: {waiting: diagnose}

  - name: a broken harness waits for a person
    script:
      check: failed
      diagnose: {decision: harness-failed, output: {reason: The database is down.}}
    expect: {waiting: diagnose}

  - name: the reviewer sends back the code and then the tests
    script:
      review:
        - {decision: changes, output: {findings: [It special-cases -1.3.]}}
        - {decision: test-changes, output: {findings: [Nothing tests zero.]}}
        - {decision: approve, output: {findings: []}}
    expect: {end: accepted}

  - name: a landing that fails is measured and checked again
    script: {land: [conflict, failed, landed]}
    expect: {end: accepted}

  - name: thorough work is refactored, checked again and mutated
    inputs: {thorough: true}
    script:
      refactor: [done, unchanged]
      recheck: [failed, passed]
      mutate: [survived, killed]
    expect: {end: accepted}

  - name: an obligation without a test is refused
    inputs:
      obligations: [{id: zero, stimulus: fractional(0), expected: "0"}]
    expect: {waiting: write-test}

  - name: a tester who is refused twice can still mend it
    inputs:
      obligations: [{id: zero, stimulus: fractional(0), expected: "0"}]
    script:
      write-test:
        - {decision: written, output: {tests: [], covers: []}}
        - {decision: written, output: {tests: [], covers: [{obligation: one, test: test_zero}]}}
        - {decision: written, output: {tests: [], covers: [{obligation: zero, test: test_zero}]}}
    expect: {end: accepted}

  - name: an obligation with a test is not refused
    inputs:
      obligations: [{id: zero, stimulus: fractional(0), expected: "0"}]
    script:
      write-test: {decision: written, output: {tests: [], covers: [{obligation: zero, test: test_zero}]}}
    expect: {end: accepted}
