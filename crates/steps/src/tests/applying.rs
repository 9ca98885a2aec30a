//! What `apply` asks of the evidence.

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
