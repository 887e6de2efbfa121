//! Linux.

pub(super) mod calls;
mod cores;
pub(crate) mod poller;
mod probe;
pub(crate) mod process;
pub(crate) mod time;
// The io-uring crate has bindings for few architectures.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64"))]
pub(crate) mod uring;

pub(crate) use cores::usable_cores;
pub(crate) use probe::Probe;
