//! Calls to the operating system: one folder a system, one file a facility.
//!
//! `linux`, `portable` and `windows` offer the same items, and one of them is chosen here. The first two share `unix`.

mod activity;
pub(crate) mod address;
mod cpu_history;
pub(crate) mod fork;
pub(crate) mod interest;
pub(crate) mod kind;
mod memory;
#[cfg(any(not(target_os = "linux"), threadwell_portable))]
mod plain_cores;
mod prefetch;
pub(crate) mod sync;
pub(crate) mod thread;
#[cfg(unix)]
mod unix;
pub(crate) mod usage;

#[cfg_attr(all(target_os = "linux", not(threadwell_portable)), path = "linux/mod.rs")]
#[cfg_attr(all(unix, any(not(target_os = "linux"), threadwell_portable)), path = "portable/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod chosen;

pub(crate) use activity::Activity;
pub(crate) use chosen::*;
pub(crate) use memory::{has_memory, prefault, stack_pointer};
pub(crate) use prefetch::{prefetch_read, prefetch_write};
#[cfg(unix)]
pub use unix::per_thread::PerThread;
#[cfg(unix)]
pub(crate) use unix::{descriptor, hosting, native, readiness, socket, stdio, transfer};

/// False also where the portable path is being tested on Linux.
#[cfg(unix)]
pub(crate) const IS_LINUX: bool = cfg!(all(target_os = "linux", not(threadwell_portable)));

/// Declares a thread-local that has a destructor and starts as its default. Reach it with `try_with`.
macro_rules! per_thread {
    (static $name:ident: $kind:ty) => {
        #[cfg(all(unix, not(loom)))]
        static $name: $crate::sys::PerThread<$kind> = $crate::sys::PerThread::new();
        #[cfg(any(windows, loom))]
        thread_local!(static $name: $kind = Default::default());
    };
}
pub(crate) use per_thread;

/// The positions of the ones in `bits`, lowest first.
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
