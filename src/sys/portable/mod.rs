//! Any Unix but Linux: nothing here needs more than POSIX and a readiness queue.
//!
//! `--cfg threadwell_portable` chooses it on Linux too, so that it can be tested there.

pub(super) mod calls;
pub(crate) mod poller;
#[cfg(target_vendor = "apple")]
mod probe;
#[cfg_attr(any(target_os = "linux", target_os = "android"), path = "../linux/process.rs")]
pub(crate) mod process;
pub(crate) mod time;

pub(crate) use super::plain_cores::usable_cores;
#[cfg(not(target_vendor = "apple"))]
pub(crate) use super::unix::clock_probe::Probe;
#[cfg(target_vendor = "apple")]
pub(crate) use probe::Probe;
