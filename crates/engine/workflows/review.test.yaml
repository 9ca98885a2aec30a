script:
  review: {decision: approve, output: {findings: []}}
scenarios:
  - name: every reviewer approves
    expect: {end: accepted}

  - name: a failed check needs no reviewer
    script: {check: failed}
    expect: {end: changes, trace: [check=failed]}

  - name: one reviewer is enough to ask for changes
    script:
      review[tests]: {decision: changes, output: {findings: []}}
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
