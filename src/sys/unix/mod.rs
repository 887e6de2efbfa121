//! What every Unix does alike. Where they differ, the chosen system's `calls` have the last word.

mod address;
#[cfg(not(target_vendor = "apple"))]
pub(super) mod clock_probe;
mod closing;
pub(crate) mod descriptor;
mod fork_gate;
pub(crate) mod hosting;
pub(crate) mod native;
pub(crate) mod per_thread;
pub(crate) mod readiness;
pub(crate) mod socket;
pub(crate) mod stdio;
pub(crate) mod transfer;
