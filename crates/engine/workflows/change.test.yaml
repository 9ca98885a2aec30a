inputs: {request: Split the parser in two.}
script:
  implement: {output: {summary: Moved the lexer out.}}
  review: {decision: approve, output: {findings: []}}
scenarios:
  - name: the checks, the reviewer and a person each send it back once
    script:
      check: [failed, passed]
      review:
        - {decision: changes, output: {findings: [A test was removed.]}}
        - {decision: approve, output: {findings: []}}
      sign-off: [revise, approve]
    expect:
      end: accepted
      trace:
        - implement=done
        - check=failed
        - implement=done
        - check=passed
        - review=changes
        - implement=done
        - check=passed
        - review=approve
        - sign-off=revise
        - implement=done
        - check=passed
        - review=approve
        - sign-off=approve
        - apply=applied

  - name: checks that never pass wait for a person
    script: {check: failed}
    expect: {waiting: check}

  - name: a rejection applies nothing
    script: {sign-off: reject}
    expect: {end: rejected}

  - name: a target that has moved waits for a person
    script: {sign-off: approve, apply: moved}
    expect: {waiting: apply}
