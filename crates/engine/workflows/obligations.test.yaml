inputs: {request: A list can be exported as CSV.}
scenarios:
  - name: an empty list is refused, and the next answer stands
    script:
      obligations:
        - output: {obligations: []}
        - output: {obligations: [{id: rows, stimulus: Export two items., expected: Two rows.}]}
    expect:
      end: accepted
      output: {obligations: [{id: rows, stimulus: Export two items., expected: Two rows.}]}

  - name: a repeated id is refused
    script:
      obligations:
        output: {obligations: [{id: a, stimulus: b, expected: c}, {id: a, stimulus: d, expected: e}]}
    expect: {waiting: obligations}

  - name: each empty field is refused
    script:
      obligations:
        - output: {obligations: [{id: "", stimulus: b, expected: c}]}
        - output: {obligations: [{id: a, stimulus: "", expected: c}]}
        - output: {obligations: [{id: a, stimulus: b, expected: ""}]}
    expect: {waiting: obligations}
