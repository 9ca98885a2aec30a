inputs: {request: A list can be exported as CSV.}
script:
  obligations: {output: {obligations: [{id: rows, stimulus: Export two items., expected: Two rows.}]}}
  write-test: {decision: written, output: {tests: [], covers: [{obligation: rows, test: two_rows}]}}
  implement: {decision: done, output: {summary: Wrote the export.}}
  review: {decision: approve, output: {findings: []}}
scenarios:
  - name: all goes well
    expect: {end: accepted}

  - name: the tester is held to the obligations
    script:
      write-test: {decision: written, output: {tests: [], covers: []}}
    blocks: {task/write-test: abandon}
    expect: {end: rejected}

  - name: a step without obligations is not delivered
    script:
      obligations: {output: {obligations: []}}
    blocks: {specify/obligations: abandon}
    expect: {end: rejected}
