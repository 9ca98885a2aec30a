//! Refuses the ways out that neither namespaces nor Landlock close, such as a virtual machine's sockets to its host.
//!
//! A program for another architecture has other numbers for its calls, so it is killed.

use std::collections::BTreeMap;
use std::env::consts::ARCH;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// A filter that allows internet sockets and Unix sockets only if asked to, and no other kind but netlink.
pub(super) fn filter(internet: bool, unix: bool) -> Result<BpfProgram, BackendError> {
    let families = [
        (libc::AF_NETLINK, true),
        (libc::AF_INET, internet),
        (libc::AF_INET6, internet),
        (libc::AF_UNIX, unix),
    ];
    let none_of_them = families.into_iter().filter(|(_, allowed)| *allowed).map(|(family, _)| {
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family.unsigned_abs().into())
    });
    let socket = SeccompRule::new(none_of_them.collect::<Result<_, _>>()?)?;
    let mut refused = BTreeMap::from([(libc::SYS_socket, vec![socket])]);
    // io_uring opens sockets without `socket`. The session's keyring is inherited, and holds logins.
    let whole = [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    refused.extend(whole.map(|call| (call, Vec::new())));
    if !unix {
        // One end of a datagram pair can still send to any named socket.
        let datagram = libc::SOCK_DGRAM.unsigned_abs().into();
        let kind = SeccompCondition::new(1, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(0xe), datagram)?;
        refused.insert(libc::SYS_socketpair, vec![SeccompRule::new(vec![kind])?]);
    }
    if cfg!(target_arch = "x86_64") {
        // The x32 calls are the same ones under other numbers.
        const X32: i64 = 0x4000_0000;
        refused.extend(refused.clone().into_keys().map(|call| (call | X32, Vec::new())));
    }
    let denial = SeccompAction::Errno(libc::EACCES.unsigned_abs());
    SeccompFilter::new(refused, SeccompAction::Allow, denial, ARCH.try_into()?)?.try_into()
}

/// A filter as the kernel lays it out.
pub(super) fn bytes(filter: &BpfProgram) -> Vec<u8> {
    filter
        .iter()
        .flat_map(|it| [&it.code.to_ne_bytes()[..], &[it.jt, it.jf], &it.k.to_ne_bytes()].concat())
        .collect()
}
