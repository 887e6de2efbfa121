//! Requests on files, pipes, terminals and sockets, for an [`Io`].
//!
//! A [`Request`] owns its [`Buffer`] while it is in flight, and hands it back in a [`Completion`].

// The `state` of a descriptor takes its requests through the backend to a sink. In an `Io` that is the payload queue of
// a callback object; a `Device` and an `Inbox` offer the two halves apart. Requests and completions are large, so the
// functions that only pass one on are always inlined: a copy each would be a tenth of a cached read (benchmark
// `file-io`).
mod completion;
mod device;
mod inbox;
mod native;
mod object;
mod request;
mod state;

pub use crate::backend::{Backend, Buffer, Operation};
pub use crate::sys::address::Address;
pub use crate::sys::native::{OwnedDescriptor, OwnedSocket};
pub use completion::{Completion, Started};
pub use object::Io;
pub use request::{Request, RequestId};
#[cfg(unix)]
pub(crate) use state::linger;

/// Documented in [`ffi`](crate::ffi).
#[doc(hidden)]
pub mod raw {
    pub use super::completion::Started;
    pub use super::device::Device;
    pub use super::inbox::{Inbox, Sender};
}
