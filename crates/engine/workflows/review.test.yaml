script:
  check: {decision: passed, output: {changed: 1}}
  review: {decision: approve, output: {findings: []}}
scenarios:
  - name: every reviewer approves
    expect: {end: accepted}

  - name: an empty change is not approved
    script: {check: {decision: passed, output: {changed: 0}}}
    expect: {end: nothing-to-review}

  - name: a failed check needs no reviewer
    script: {check: failed}
    expect: {end: changes, trace: [check=failed]}

  - name: changes without a finding are refused, and a person may still ask for them
    script:
      review[tests]: {decision: changes, output: {findings: []}}
    blocks: {"review[tests]": "override:changes"}
    expect: {end: changes}

  - name: a finding that is not in the diff is refused
    script:
      review[security]:
        decision: changes
        output: {findings: [{file: src/lib.rs, quote: eval(input), problem: It runs its input.}]}
    blocks: {"review[security]": abandon}
    expect: {waiting: review}

  - name: two angles cannot share an id
    inputs:
      angles: [{id: style, focus: names}, {id: style, focus: comments}]
    expect: {waiting: review}
