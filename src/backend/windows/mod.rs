//! The backend for Windows: one completion port for each pool.
//!
//! A stream's [`source`] or a [`file`] makes overlapped [`calls`], and the [`reactor`] hands out their packets. What
//! cannot be done that way goes to a [`helper`] thread. A [`watch`] waits for a kernel object.

mod calls;
pub(crate) mod file;
mod helper;
mod reactor;
mod source;
mod watch;

pub(crate) use reactor::Reactor;
pub(crate) use source::Source;
pub(crate) use watch::Watch;
