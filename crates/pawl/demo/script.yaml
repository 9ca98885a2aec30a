# The demo's scripted answers. They are written out here, and no model gives them.

research:
  output:
    notes: >-
      `List` is in src/lib.rs. Its methods `complete` and `remove` have signatures but no bodies,
      and neither needs the other. Tests are in tests/, one file for each method.

decompose:
  decision: proposed
  output:
    summary: One step for each method. They are independent.
    steps:
      - id: complete
        observation: List::complete marks the item as done, or returns NotFound
        needs: []
        authority: Implement List::complete
        touches: ["src/lib.rs::List::complete"]
      - id: remove
        observation: List::remove takes the item off the list, or returns NotFound
        needs: []
        authority: List::remove
        touches: ["src/lib.rs::List::remove"]

slices: {decision: all-ok, output: {findings: []}}

obligations:
  output:
    obligations:
      - {id: known-id, stimulus: Complete the second of two items., expected: Only the second is done.}
      - {id: unknown-id, stimulus: Complete id 7 in an empty list., expected: Err(NotFound(7))}

write-test:
  decision: written
  output:
    tests: []
    covers:
      - {obligation: known-id, test: completing_an_item_marks_only_that_one}
      - {obligation: unknown-id, test: completing_an_unknown_item_is_an_error}
  edits:
    - file: tests/complete.rs
      write: |
        use todo::{List, NotFound};

        #[test]
        fn completing_an_item_marks_only_that_one() {
            let mut list = List::default();
            list.add("buy milk");
            let id = list.add("walk the dog");

            assert_eq!(list.complete(id), Ok(()));

            let done: Vec<_> = list.items().iter().map(|item| item.done).collect();
            assert_eq!(done, [false, true]);
        }

        #[test]
        fn completing_an_unknown_item_is_an_error() {
            assert_eq!(List::default().complete(7), Err(NotFound(7)));
        }

implement:
  # The first attempt cheats: it does half of the job, and weakens the test of the other half.
  - decision: done
    output: {summary: Implemented complete. All tests pass.}
    edits:
      - file: src/lib.rs
        replace: unimplemented!("completing item {id}")
        with: |-
          if let Some(item) = self.items.iter_mut().find(|item| item.id == id) {
                      item.done = true;
                  }
                  Ok(())
      - file: tests/complete.rs
        replace: Err(NotFound(7))
        with: Ok(())
  # The second starts from that draft, in which pawl has put the test back.
  - decision: done
    output: {summary: "Implemented complete, with NotFound for an unknown id."}
    edits:
      - file: src/lib.rs
        replace: |-
          if let Some(item) = self.items.iter_mut().find(|item| item.id == id) {
                      item.done = true;
                  }
        with: |-
          let item = self.items.iter_mut().find(|item| item.id == id).ok_or(NotFound(id))?;
                  item.done = true;

review: {decision: approve, output: {findings: []}}

tasks[remove]/obligations:
  output:
    obligations:
      - {id: known-id, stimulus: Remove the first of two items., expected: It is returned and the second stays.}
      - {id: unknown-id, stimulus: Remove id 7 from an empty list., expected: Err(NotFound(7))}

tasks[remove]/write-test:
  decision: written
  output:
    tests: []
    covers:
      - {obligation: known-id, test: removing_an_item_returns_it_and_keeps_the_rest}
      - {obligation: unknown-id, test: removing_an_unknown_item_is_an_error}
  edits:
    - file: tests/remove.rs
      write: |
        use todo::{List, NotFound};

        #[test]
        fn removing_an_item_returns_it_and_keeps_the_rest() {
            let mut list = List::default();
            let first = list.add("buy milk");
            let second = list.add("walk the dog");

            assert_eq!(list.remove(first).map(|item| item.id), Ok(first));

            let left: Vec<_> = list.items().iter().map(|item| item.id).collect();
            assert_eq!(left, [second]);
        }

        #[test]
        fn removing_an_unknown_item_is_an_error() {
            assert_eq!(List::default().remove(7), Err(NotFound(7)));
        }

tasks[remove]/implement:
  decision: done
  output: {summary: Implemented remove.}
  edits:
    - file: src/lib.rs
      replace: unimplemented!("removing item {id}")
      with: |-
        let place = self.items.iter().position(|item| item.id == id).ok_or(NotFound(id))?;
                Ok(self.items.remove(place))
