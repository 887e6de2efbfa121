//! What a library for another language needs, as the C library does. A Rust program has no use for it.
//!
//! # Methods
//! These belong here too, but stay with their types.
//!
//! | For | Methods |
//! |---|---|
//! | handles as pointers | [`into_raw`](crate::Work::into_raw), [`from_raw`](crate::Work::from_raw) and [`clone_raw`](crate::Work::clone_raw) on every kind of object |
//! | memory that the caller owns | [`Buffer::from_raw`](crate::io::Buffer::from_raw), [`from_raw_const`](crate::io::Buffer::from_raw_const) |
//! | callbacks that outlive a close | [`Work::submit_even_if_closed`](crate::Work::submit_even_if_closed), [`Pool::downgrade`](crate::Pool::downgrade) |
//! | errors in place of panics | [`Environment::try_submit_with`](crate::Environment::try_submit_with), [`CleanupGroup::try_reserve`](crate::CleanupGroup::try_reserve) |
//! | Win32's callback instance | [`Instance::plain`](crate::Instance::plain), [`on_return`](crate::Instance::on_return) |
//! | locks with no guard | [`RecursiveMutex::release`](crate::RecursiveMutex::release), [`abandon_all`](crate::RecursiveMutex::abandon_all), [`CriticalSection::leave`](crate::CriticalSection::leave), [`depth`](crate::CriticalSection::depth), [`CriticalSectionGuard::keep`](crate::CriticalSectionGuard::keep) |
//!
//! # The two halves of an [`Io`](crate::Io)
//! A [`Device`] does the I/O and knows nothing of callbacks. An [`Inbox`] runs callbacks and knows nothing of I/O.
//! Your code stands between them, and decides whether a completion is called back at all.
//!
//! ```
//! use threadwell::ffi::{Device, Inbox, Started};
//! use threadwell::io::{Buffer, Completion, Request};
//! use threadwell::Pool;
//!
//! let inbox = Inbox::new(Pool::global(), |_, done: Completion| assert_eq!(done.transferred, 9));
//! let sender = inbox.sender();
//! let device = Device::new(Pool::global(), std::fs::File::open("Cargo.toml")?, move |done| _ = sender.deliver(done))?;
//!
//! let mut bytes = [0; 9];
//! // SAFETY: `bytes` is left alone until the join, which waits for the request.
//! let buffer = unsafe { Buffer::from_raw(bytes.as_mut_ptr(), bytes.len()) };
//! inbox.expect();
//! if let Started::Done(_) = device.start(Request::read(buffer).at(0)) {
//!     inbox.take_back();
//! }
//! inbox.join()?;
//! assert_eq!(bytes, *b"[package]");
//! # Ok::<(), threadwell::Error>(())
//! ```

#[doc(inline)]
pub use crate::io::raw::{Device, Inbox, Sender, Started};
pub use crate::object::Stage;
pub use crate::pool::WeakPool;
pub use crate::scheduler::{THREAD_LIMIT, is_worker};

#[doc(hidden)]
pub use crate::sys::sync::parking::{park_if, unpark_all, unpark_one};
#[doc(hidden)]
pub use crate::sys::thread::stack_size_with_tls;
#[cfg(unix)]
#[doc(hidden)]
pub use crate::sys::{PerThread, socket::stop_lingering, stdio::above_stdio, transfer::without_sigpipe};

/// Waits for another thread to end a short step: spins, then yields, then sleeps between attempts.
#[doc(hidden)]
pub fn spin_wait<T>(attempt: impl FnMut() -> Option<T>) -> T {
    crate::sys::sync::spin_wait(attempt)
}

/// Starts counting forks, if that has not been done.
#[doc(hidden)]
pub fn count_forks() {
    crate::sys::hosting::initialize();
}

/// Differs from its value in every ancestor process that has called [`count_forks`].
#[doc(hidden)]
#[inline]
pub fn fork_generation() -> u32 {
    crate::sys::hosting::forks()
}
