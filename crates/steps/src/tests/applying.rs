//! What `land` and `apply` make of the evidence.

use super::*;

#[test]
fn nothing_is_applied_once_a_receipts_log_is_lost() {
    let nodes = "
  check: {do: check, next: {passed: sign-off, failed: end.rejected}}
  sign-off: {gate: Apply?, next: apply}
  apply: {do: apply, next: end.accepted}";
    let mut lab = Lab::new(&[(".pawl/config.yaml", "commands: {lint: echo clean}")], nodes, "{}");
    assert!(lab.drive().starts_with("check passed"));
    lab.answer("approve", None);
    lab.host = MemoryHost::default();
    assert_eq!(
        lab.drive(),
        "apply fault (policy): nothing can be applied: the log of `lint` is gone, or no longer matches its receipt"
    );
}

#[test]
fn what_the_check_of_a_landing_noticed_is_passed_on() {
    let nodes = "
  items: {each: '[1]', use: item, next: end.accepted}
---
name: item
start: write
nodes:
  write: {run: [touch, new.txt], writes: code, next: land}
  land: {do: land, next: {landed: end.accepted, conflict: end.rejected, failed: end.rejected}}";
    let mut lab = Lab::new(&[(".pawl/config.yaml", "commands: {lint: exit 1}")], nodes, "{}");
    let story = lab.drive();
    let Some((_, Report { verdict: Verdict::Done(landed), .. })) = lab.reports.last() else {
        panic!("{story}")
    };
    assert_eq!(landed.notices, ["`lint` fails, as it did before any change"], "{story}");
}
