inputs: {request: Move sessions to Postgres.}
script:
  research: {output: {notes: Sessions are in Redis.}}
  plan: [{output: {plan: All at once.}}, {output: {plan: Write to both first.}}]
scenarios:
  - name: a revision keeps the research
    script: {plan-approval: [revise, approve]}
    expect:
      end: accepted
      trace: [research=done, plan=done, plan-approval=revise, plan=done, plan-approval=approve]
      output: {plan: Write to both first.}

  - name: the plan is rejected
    script: {plan-approval: reject}
    expect: {end: rejected}
