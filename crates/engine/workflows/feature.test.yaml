inputs: {request: Export and import lists as CSV.}
script:
  research: {output: {notes: Lists are in src/lib.rs.}}
  decompose:
    decision: proposed
    output:
      summary: Import reads what export writes.
      steps: &steps
        - id: export
          observation: A list can be exported as CSV, with one row for each item
          needs: []
          authority: Export
          touches: [src/export.rs]
        - id: import
          observation: An exported list can be imported, and equals the original
          needs: [export]
          authority: import
          touches: [src/import.rs]
  slices: {decision: all-ok, output: {findings: []}}
  plan-approval: approve
  obligations: {output: {obligations: [{id: rows, stimulus: Two items., expected: Two rows.}]}}
  write-test: {decision: written, output: {tests: [], covers: [{obligation: rows, test: two_rows}]}}
  implement: {decision: done, output: {summary: Wrote it.}}
  review: &approve {decision: approve, output: {findings: []}}
  task/review: *approve
  task/check: passed
  repair: {output: {summary: Mended it.}}
  sign-off: approve
scenarios:
  - name: all goes well
    expect: {end: accepted}

  - name: the checks, the reviewer and a person each call for a repair
    script:
      check: [failed, passed]
      review: [{decision: changes, output: {findings: [Both steps wrote a quoting helper.]}}, *approve]
      sign-off: [revise, approve]
    expect: {end: accepted}

  - name: a stored roadmap needs no planner
    inputs: {request: null, roadmap: csv}
    script:
      load:
        decision: found
        output: {version: 1, value: {request: Export and import lists as CSV., design: "", steps: *steps}}
      research: {fault: configuration}
    expect: {end: accepted}

  - name: a stored roadmap with a cycle delivers nothing
    inputs: {roadmap: csv}
    script:
      load:
        decision: found
        output: {version: 1, value: {steps: [{id: export, needs: [export]}]}}
    expect: {waiting: tasks}

  - name: the roadmap is not there
    inputs: {roadmap: csv}
    expect: {end: no-such-roadmap}

  - name: there is nothing to do
    script:
      decompose: {decision: nothing-to-do, output: {summary: It exists., steps: []}}
      sign-off: reject
    expect: {end: accepted}

  - name: the plan is rejected
    script: {plan-approval: reject}
    expect: {end: rejected}

  - name: a skipped step leaves the others' work
    script: {"tasks[import]/measure": green}
    blocks: {"tasks[import]/task/measure": skip}
    expect: {end: accepted}

  - name: an abandoned step waits for a person
    script: {"tasks[import]/measure": green}
    blocks: {"tasks[import]/task/measure": abandon}
    expect: {waiting: tasks}

  - name: a rejection applies nothing
    script: {sign-off: reject}
    expect: {end: rejected}

  - name: a target that has moved waits for a person
    script: {apply: moved}
    expect: {waiting: apply}
