name: plan
description: Research a question and write a plan for you to approve. It needs no repository and changes nothing.
inputs:
  request: {type: string, description: What to plan.}
start: research
nodes:
  research:
    agent: |
      Find out what someone would need to know to plan this. If your folder holds a project, study it. Change nothing.

      <request>
      {{ inputs.request }}
      </request>

      In `notes`, give what exists already, the constraints, the options and what could go wrong. Say where you found each fact, and mark what you only suppose.
    role: planner
    output: {notes: string}
    next: plan
  plan:
    ask: |
      Write a plan for this request. A person will approve it or send it back.

      <request>
      {{ inputs.request }}
      </request>
      <notes>
      {{ nodes.research.output.notes ?? "" }}
      </notes>

      Put it in `plan`, as a page of Markdown at most: the approach and why, the steps in order with how to tell that each is done, the risks, and the questions that only that person can answer.
    role: planner
    rounds: 5
    output: {plan: string}
    next: plan-approval
  plan-approval:
    gate: |
      {{ nodes.plan.output.plan }}

      Approve this plan?
    answers: [approve, revise, reject]
    next:
      approve: end.accepted
      revise: {back: plan, feedback: nodes.plan.output}
      reject: end.rejected
output:
  plan: nodes.plan.output.plan
prove:
  - reaching: end.accepted
    needs: [plan-approval.approve]
