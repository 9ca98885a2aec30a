name: feature
description: Plan a feature, deliver its steps in parallel, and apply the whole once you approve.
inputs:
  request: {type: string | null, unless: roadmap, description: The feature to build. A stored roadmap brings its own.}
  design: {type: string | null, default: null, description: A design document that the steps must follow.}
  roadmap: {type: string | null, default: null, description: "The name of a stored roadmap, to deliver in place of a new plan."}
  thorough: {type: boolean, default: false, description: "Also refactor, and test the tests with planted faults."}
  to: {type: branch | checkout | pr, default: branch, description: Where the approved change goes.}
start: source
ends: [no-such-roadmap]
nodes:
  source:
    switch: {stored: inputs.roadmap != null, new: else}
    next: {stored: load, new: research}
  load:
    do: get
    with: {table: roadmaps, id: "{{ inputs.roadmap ?? '' }}"}
    next: {found: plan, missing: end.no-such-roadmap}
  research:
    agent: |
      Study this repository for those who will plan and build this feature. Change nothing.

      <request>
      {{ inputs.request ?? "" }}
      </request>
      <design>
      {{ inputs.design ?? "" }}
      </design>

      In `notes`, give what they need and no more: the files and symbols involved, what already exists, how such code is written and tested here, and what could go wrong.
      Give paths, and mark what you only suppose.
    role: planner
    output: {notes: string}
    next: roadmap
  roadmap:
    use: roadmap
    with:
      request: "{{ inputs.request ?? '' }}"
      design: "{{ inputs.design ?? '' }}"
      notes: "{{ nodes.research.output.notes ?? '' }}"
    next: {accepted: plan, nothing-to-do: end.accepted, rejected: end.rejected}
  plan:
    do: set
    with:
      request: "{{ inputs.request ?? nodes.load.output.value.request ?? '' }}"
      design: "{{ inputs.design ?? nodes.load.output.value.design ?? '' }}"
      steps: "{{ nodes.roadmap.output.steps ?? nodes.load.output.value.steps ?? [] }}"
    next: tasks
  tasks:
    use: step
    each: nodes.plan.output.steps
    max: 50
    parallel: 8
    with:
      request: "{{ item.observation }}"
      context: |
        The request is one step of the feature below. Other agents deliver the other steps at the same time, so keep to this one.
        It follows from "{{ item.authority }}", and is expected to change {{ item.touches }}.
        <feature>
        {{ nodes.plan.output.request }}
        {{ nodes.plan.output.design }}
        </feature>
        <notes>
        {{ nodes.research.output.notes ?? "" }}
        </notes>
      thorough: "{{ inputs.thorough }}"
    next: {done: check, incomplete: block, invalid: block}
  check:
    do: check
    rounds: 5
    next: {passed: review, failed: repair}
  review:
    ask: |
      Review this feature as a whole. Its steps were written by different agents, and each was tested and reviewed alone.

      <request>
      {{ nodes.plan.output.request }}
      </request>
      <design>
      {{ nodes.plan.output.design }}
      </design>

      Look for what only the whole can show:
      - a part of the request that no step delivered, unless a person skipped it;
      - steps that do not fit together, or that each wrote the same thing;
      - a bug, an unhandled error or a security hole where they meet.

      Decide `approve` if you would merge it, or else `changes`.
      Each of your `findings` names the file, what is wrong and what would mend it. Matters of taste are not findings.
    role: reviewer
    reviews: true
    decide: [approve, changes]
    output: {findings: [string]}
    next: {approve: sign-off, changes: repair}
  sign-off:
    gate: |
      Apply this change?
      Destination: {{ inputs.to }}
    answers: [approve, revise, reject]
    next: {approve: apply, revise: repair, reject: end.rejected}
  repair:
    agent: |
      The steps of this feature have landed, but the whole was sent back: by the checks, by the reviewer, or by a person's comment. Mend what they found, and nothing besides.

      <request>
      {{ nodes.plan.output.request }}
      </request>
      <failures>
      {{ nodes.check.output.log }}
      </failures>
      {{ bullets(nodes.review.output.findings ?? [], "The reviewer found:") }}

      pawl runs every check again afterwards, and every step's tests must still pass.
      Decide `done`, and say in `summary` what you changed. If only a change to the tests could mend it, decide `not-met` and say which.
    role: coder
    writes: code
    diff: true
    output: {summary: string}
    next: {done: {back: check}}
  apply:
    do: apply
    with: {to: "{{ inputs.to }}", message: "{{ nodes.plan.output.request }}"}
    next: {applied: end.accepted, moved: block}
prove:
  - reaching: apply
    needs: [tasks.done, check.passed, review.approve, sign-off.approve]
