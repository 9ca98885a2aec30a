inputs: {request: Export and import lists as CSV., name: csv}
script:
  decompose: &sound
    decision: proposed
    output:
      summary: One step.
      steps:
        - id: export
          observation: A list can be exported as CSV, with one row for each item
          needs: []
          authority: Export
          touches: [src/csv.rs]
  slices: {decision: all-ok, output: {findings: []}}
scenarios:
  - name: an approved plan is stored under its name
    script: {plan-approval: approve}
    expect:
      end: accepted
      trace: [decompose=proposed, order=ordered, slices=all-ok, plan-approval=approve, store=stored]
      output: {roadmap: csv}

  - name: an empty plan, a poor cut and a person each send it back
    script:
      decompose: [{decision: proposed, output: {summary: "", steps: []}}, *sound]
      slices:
        - {decision: not-slices, output: {findings: [It holds two behaviours.]}}
        - {decision: cannot-tell, output: {findings: []}}
      plan-approval: [revise, approve]
    expect:
      end: accepted
      trace:
        - decompose=proposed
        - order=invalid
        - decompose=proposed
        - order=ordered
        - slices=not-slices
        - decompose=proposed
        - order=ordered
        - slices=cannot-tell
        - plan-approval=revise
        - decompose=proposed
        - order=ordered
        - slices=cannot-tell
        - plan-approval=approve
        - store=stored

  - name: a rejected plan is not stored
    script: {plan-approval: reject}
    expect:
      end: rejected
      trace: [decompose=proposed, order=ordered, slices=all-ok, plan-approval=reject]

  - name: there is nothing to do
    script:
      decompose: {decision: nothing-to-do, output: {summary: It exists., steps: []}}
    expect: {end: nothing-to-do}

  - name: a request that cannot be cut waits for a person
    script:
      decompose: {decision: cannot-decompose, output: {summary: "Which dialect?", steps: []}}
    expect: {waiting: decompose}

  - name: a plan that could not be stored waits for a person
    script: {plan-approval: approve, store: conflict}
    expect: {waiting: store}
