//! The backend for Unix.
//!
//! A stream's operation is tried at once, and again whenever the [`reactor`] reports its [`source`]. A [`file`]'s goes
//! to the [`ring`] if it mostly waits for the disk and there is io_uring, and otherwise to a blocking call.

mod calls;
pub(crate) mod file;
mod per_core;
mod reactor;
mod registration;
// The io-uring crate has bindings for few architectures.
#[cfg_attr(
    not(all(
        target_os = "linux",
        not(threadwell_portable),
        any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
    )),
    path = "no_ring.rs"
)]
mod ring;
mod sleep;
mod source;
#[cfg(all(test, not(loom)))]
mod tests;
mod watch;

pub(crate) use reactor::Reactor;
pub(crate) use registration::Registration;
pub(crate) use source::Source;
pub(crate) use watch::Watch;
