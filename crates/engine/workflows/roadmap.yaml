name: roadmap
description: Cut a request into steps that can each be delivered alone, and store them once you approve.
inputs:
  request: {type: string, description: The feature to plan.}
  design: {type: string, default: "", description: A design document that the steps must follow.}
  notes: {type: string, default: "", description: What is already known about the code.}
  name: {type: string | null, default: null, description: The name to store it under. The default is the run's id.}
start: decompose
ends: [nothing-to-do]
nodes:
  decompose:
    agent: |
      Cut this request into steps. Each step goes to its own agents, who write a failing test and then the code. Steps that do not need each other run at the same time.

      <request>
      {{ inputs.request }}
      </request>
      <design>
      {{ inputs.design }}
      </design>
      <notes>
      {{ inputs.notes }}
      </notes>

      Read the code first. Give the fewest `steps` that cover the request, and at most 50. Each is one behaviour that a test can observe, never a layer or a chore:
      - `id`: a short name of its own, such as `parse-dates`.
      - `observation`: what a user can see once it is done, in at least 40 characters. It is the step's request and its commit message, so keep its first sentence within 72.
      - `needs`: the ids of the steps that must land first. They may not form a cycle.
      - `authority`: the words of the request, or the heading of the design, that ask for it.
      - `touches`: the source that it will change, as paths from the repository's root, or symbols such as `src/date.rs::Date::parse`. Steps that overlap run one after another, so be exact.

      Decide `proposed`; or `nothing-to-do` if the code already does all this; or `cannot-decompose` if a person must settle something first. Give your reasons in `summary`.
    role: planner
    rounds: 5
    decide: [proposed, nothing-to-do, cannot-decompose]
    output:
      summary: string
      steps: [{id: string, observation: string, needs: [string], authority: string, touches: [string]}]
    next: {proposed: order, nothing-to-do: end.nothing-to-do, cannot-decompose: block}
  order:
    do: order
    with: {steps: "{{ nodes.decompose.output.steps }}", max: 50}
    next:
      ordered: slices
      invalid:
        back: decompose
        feedback: "{defects: nodes.order.output.defects, plan: nodes.decompose.output.steps}"
  slices:
    ask: |
      Judge whether each step of this plan is a slice: with only the steps that it needs in place, it can be delivered, and a test can observe it.
      A step that only prepares for another, such as "add the types", is not one. Nor is a step that holds several unrelated behaviours.

      <request>
      {{ inputs.request }}
      </request>
      <plan>
      {{ nodes.order.output.text }}
      </plan>

      Decide `all-ok`, `not-slices`, or `cannot-tell` if the plan does not say enough.
      In `findings`, name each step that you doubt, and say how to cut it instead.
    role: reviewer
    decide: [all-ok, not-slices, cannot-tell]
    output: {findings: [string]}
    next:
      all-ok: plan-approval
      not-slices:
        back: decompose
        feedback: "{findings: nodes.slices.output.findings, plan: nodes.order.output.text}"
      cannot-tell: plan-approval
  plan-approval:
    gate: |
      {{ nodes.order.output.text }}

      {{ bullets(nodes.slices.output.findings, "Its reviewer doubts:") }}

      Approve this plan?
    answers: [approve, revise, reject]
    next:
      approve: store
      revise: {back: decompose, feedback: "{plan: nodes.order.output.text}"}
      reject: end.rejected
  store:
    do: put
    with:
      table: roadmaps
      id: "{{ inputs.name ?? run.id }}"
      value:
        request: "{{ inputs.request }}"
        design: "{{ inputs.design }}"
        steps: "{{ nodes.decompose.output.steps }}"
    next: {stored: end.accepted, conflict: block}
output:
  roadmap: inputs.name ?? run.id
  steps: nodes.decompose.output.steps
prove:
  - reaching: store
    needs: [order.ordered, plan-approval.approve]
