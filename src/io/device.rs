//! A descriptor that takes requests, apart from any callback object.

use super::completion::{Completion, Started};
use super::request::{Request, RequestId};
use super::state::DescriptorState;
use crate::environment::AsEnvironment;
use crate::error::Error;
use crate::sys::descriptor::Descriptor;
use crate::sys::native::OwnedDescriptor;
use std::fmt;
use std::sync::Arc;

/// A file, pipe, terminal or socket whose requests end in a *sink*, even while every worker is busy. It is what
/// Windows calls an overlapped handle.
///
/// The sink is called exactly once for each request that was [`Started::Pending`], perhaps before `start` returns. It
/// runs on whichever thread ended the request, with none of our locks held, and may start and abort requests. **It must
/// be short and must not block**, as the pool's timers and other I/O wait for it.
///
/// Dropping a device [closes](Self::close) it. The descriptor is closed there and then, unless a file's requests are
/// still in flight: then it is before the last of them reaches the sink.
///
/// ```
/// use std::io::Write;
/// use threadwell::{ffi::{Device, Started}, io::Request};
///
/// # let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
/// # let (socket, mut peer) = (std::net::TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0);
/// let (sink, completions) = std::sync::mpsc::channel();
/// let device = Device::new(threadwell::Pool::global(), socket, move |done| sink.send(done).unwrap())?;
///
/// assert!(matches!(device.start(Request::read(vec![0; 8]).with(7)), Started::Pending(_)));
/// peer.write_all(b"hi")?;
/// let done = completions.recv()?;
/// assert_eq!((done.result?, done.value), (2, 7));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Device<T: Send + 'static = ()> {
    pub(super) descriptor: Arc<Descriptor>,
    state: Arc<DescriptorState<T>>,
}

impl<T: Send + 'static> Device<T> {
    /// Takes over `fd`, to be served by the pool of `environment`.
    ///
    /// # Errors
    /// If `fd` is nothing that can be read or written, such as a directory.
    pub fn new(
        environment: &impl AsEnvironment,
        fd: impl Into<OwnedDescriptor>,
        sink: impl Fn(Completion<T>) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let descriptor = Arc::new(Descriptor::new(fd.into())?);
        let state = DescriptorState::new(&environment.as_environment().settings().scheduler, &descriptor, false);
        state.set_sink(sink);
        Ok(Self { descriptor, state })
    }

    #[inline]
    fn state(&self) -> &DescriptorState<T> {
        self.state.generation.assert_own();
        &self.state
    }

    /// Starts a request. It never blocks.
    #[inline]
    pub fn start(&self, Request { mut op, value }: Request<T>) -> Started<T> {
        match self.state().try_now(&self.descriptor, &mut op) {
            Ok(result) => Started::Done(Completion::new(&mut op, result, value)),
            Err(locked) => self.state.enqueue(locked, op, value),
        }
    }

    /// Aborts a request. Returns false if it has ended, or the disk has begun it.
    ///
    /// It reaches the sink before this returns, unless a thread or Windows has it just then. In that case it does so
    /// soon, perhaps with its result. After an aborted write, closing a TCP socket resets the connection.
    pub fn abort(&self, id: RequestId) -> bool {
        self.state().abort(id)
    }

    /// Like [`abort`](Self::abort), for each request whose value is `wanted`; returns their number. `wanted` runs under
    /// the device's lock, so it must not call the device.
    ///
    /// ```
    /// # use threadwell::{ffi::Device, io::Request};
    /// # let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    /// # let (socket, _peer) = (std::net::TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0);
    /// # let device = Device::new(threadwell::Pool::global(), socket, drop)?;
    /// (0..4).for_each(|number| drop(device.start(Request::readable().with(number))));
    /// assert_eq!(device.abort_where(|number| number % 2 == 0), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn abort_where(&self, wanted: impl FnMut(&T) -> bool) -> usize {
        self.state().abort_where(wanted)
    }

    /// How many requests wait or are at the disk.
    pub fn in_flight(&self) -> usize {
        self.state().in_flight()
    }

    /// Has the pool of `environment` serve the device from now on. Requests in flight go on there, though
    /// Windows has limits: see the manual's page on platforms.
    ///
    /// # Errors
    /// If that pool has been shut down, or cannot serve the handle. The old one then goes on.
    pub fn move_to(&self, environment: &impl AsEnvironment) -> Result<(), Error> {
        Ok(self.state().move_to(&environment.as_environment().settings().scheduler)?)
    }

    /// Aborts what waits on a stream, writes included, and refuses new requests as aborted. A file's requests are left
    /// to finish.
    pub fn close(&self) {
        self.state.close();
    }
}

impl<T: Send + 'static> Drop for Device<T> {
    fn drop(&mut self) {
        self.close();
    }
}

impl<T: Send + 'static> fmt::Debug for Device<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device").field("descriptor", &self.descriptor).finish_non_exhaustive()
    }
}
