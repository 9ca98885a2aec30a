name: obligations
description: Turn one step into the behaviours that its tests must observe.
inputs:
  request: {type: string, description: What a user can see once the step is done.}
  context: {type: string, default: "", description: Background that is not itself to be delivered.}
start: obligations
nodes:
  obligations:
    ask: |
      List what must be observed for this step to count as done. A tester will write one test for each entry.

      <request>
      {{ inputs.request }}
      </request>
      {{ inputs.context }}

      Give the main case, and each edge or error that the step or its background states. Invent no requirement: one to five are usual.
      - `id`: a short name of its own, such as `unknown-id`.
      - `stimulus`: what a caller does, with concrete values.
      - `expected`: what the caller then sees, exactly enough to assert.
    role: small
    output:
      obligations: [{id: string, stimulus: string, expected: string}]
    require:
      - id: some
        rule: There is at least one obligation.
        check: len(output.obligations) > 0
      - id: named
        rule: No `id` is empty.
        check: all(output.obligations, it.id != "")
      - id: distinct
        rule: No `id` is repeated.
        check: unique(output.obligations.id)
      - id: stimulus
        rule: No `stimulus` is empty.
        check: all(output.obligations, it.stimulus != "")
      - id: expected
        rule: No `expected` is empty.
        check: all(output.obligations, it.expected != "")
    attempts: 3
    next: end.accepted
output:
  obligations: nodes.obligations.output.obligations
prove:
  - reaching: end.accepted
    needs: [obligations.done]
