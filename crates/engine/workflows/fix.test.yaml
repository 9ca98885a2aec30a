inputs: {request: Negative fractions print one minus sign.}
script:
  write-test: {decision: written, output: {tests: [], covers: []}}
  implement: {decision: done, output: {summary: Took the sign once.}}
  review: {decision: approve, output: {findings: []}}
scenarios:
  - name: nothing is applied until a person answers
    expect: {waiting: sign-off}

  - name: a revision goes through the whole task again
    script: {sign-off: [revise, approve]}
    expect: {end: accepted}

  - name: a rejection applies nothing
    script: {sign-off: reject}
    expect: {end: rejected}

  - name: an abandoned task applies nothing
    script: {measure: green}
    blocks: {task/measure: abandon}
    expect: {end: rejected}

  - name: a target that has moved waits for a person
    script: {sign-off: approve, apply: moved}
    expect: {waiting: apply}
