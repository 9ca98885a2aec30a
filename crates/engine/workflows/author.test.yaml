inputs: {request: Every migration needs a rollback test., name: migration}
script:
  write: {output: {summary: A proof holds the rollback test before apply.}}
scenarios:
  - name: each check and a person send it back once
    script:
      check-workflow: [failed, passed]
      test-workflow: [failed, passed]
      check: [failed, passed]
      sign-off: [revise, approve]
    expect: {end: accepted}

  - name: a workflow that never passes waits for a person
    script: {check-workflow: failed}
    expect: {waiting: check-workflow}

  - name: a rejection applies nothing
    script: {sign-off: reject}
    expect: {end: rejected}

  - name: a target that has moved waits for a person
    script: {sign-off: approve, apply: moved}
    expect: {waiting: apply}
