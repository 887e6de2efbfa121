//! `Io`: a descriptor's requests, whose completions become the callbacks of an object.

#![allow(unsafe_code)]

use super::completion::{Completion, Started};
use super::request::{Request, RequestId};
use super::state::DescriptorState;
use crate::backend::{Buffer, Op, Operation, file};
use crate::environment::AsEnvironment;
use crate::error::Error;
use crate::object::queue::{self, HasQueue, PayloadQueue};
use crate::object::{Instance, Kind, Owner, Reason, Ref};
use crate::scheduler::blocking;
use crate::sys::address::Address;
use crate::sys::descriptor::Descriptor;
use crate::sys::kind;
use crate::sys::native::OwnedDescriptor;
use crate::sys::sync::spin_wait;
use crate::sys::transfer::{self, ABORTED};
use std::cell::Cell;
use std::fmt;
use std::io;
use std::mem::{ManuallyDrop, take};
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

/// A file, pipe, terminal or socket, and the callback that is told how each request on it ended.
///
/// Starting a request never blocks. Each ends in exactly one callback, on a pool thread, which gets its result, its
/// buffer and its value of type `T`. Many may be in flight. A stream serves its reads in the order started, and its
/// writes likewise; callbacks may overlap and come in any order.
///
/// Dropping an `Io` never blocks. Reads that wait on a stream are aborted, while accepted writes and a file's requests
/// finish. All are called back, and then the descriptor is closed. On Linux a TCP socket stays open until the peer has
/// taken what was written.
///
/// ```
/// use threadwell::{Io, Pool};
///
/// let file = std::fs::File::open("Cargo.toml")?;
/// let io = Io::new(Pool::global(), file, |_cx, done| match done.result {
///     Ok(count) => assert_eq!(done.buffer[..count], *b"[package]"),
///     Err(error) => eprintln!("cannot read: {error}"),
/// })?;
/// io.read_at(vec![0; 9], 0);
/// io.join()?;
/// # Ok::<(), threadwell::Error>(())
/// ```
#[must_use = "dropping an Io closes it"]
pub struct Io<T: Send + 'static = ()> {
    owner: Owner<Attached<T>>,
    /// Shared with the closure. So it is closed once the handle is gone and the object is finalized, whoever still has a
    /// reference to the object's memory.
    pub(super) descriptor: Arc<Descriptor>,
}

struct Attached<T: Send + 'static> {
    state: Arc<DescriptorState<T>>,
    queue: PayloadQueue<Completion<T>>,
    descriptor: Weak<Descriptor>,
}

/// The closure's hold on the descriptor. It is dropped when the object is finalized, so after the last request.
struct KeptOpen<T: Send + 'static>(Arc<Descriptor>, Arc<DescriptorState<T>>);

impl<T: Send + 'static> Drop for KeptOpen<T> {
    fn drop(&mut self) {
        self.1.close();
        self.1.linger(&self.0);
    }
}

thread_local! {
    /// The closed or closing object, if any, whose callback on this thread is being told of an abort.
    static TOLD_OF_CLOSE: Cell<usize> = const { Cell::new(0) };
}

/// Sets `TOLD_OF_CLOSE` for as long as it lives. Even after a panic, a new object at the same address must not match.
struct ToldOfClose;

impl ToldOfClose {
    fn of(object: usize) -> Self {
        TOLD_OF_CLOSE.set(object);
        Self
    }
}

impl Drop for ToldOfClose {
    fn drop(&mut self) {
        TOLD_OF_CLOSE.set(0);
    }
}

impl<T: Send + 'static> Kind for Attached<T> {
    type Handle = Io<T>;
    type Payload = Completion<T>;
    type Backlog = queue::Queue;

    #[inline]
    fn handle(owner: Owner<Self>) -> Io<T> {
        // SAFETY: this handle is only lent to a callback and never dropped, and the closure's `Arc` stands behind it.
        Io { descriptor: unsafe { Arc::from_raw(owner.descriptor.as_ptr()) }, owner }
    }

    fn disarm(object: &Ref<Self>, reason: Reason) {
        if reason == Reason::Close {
            object.state.close_after_writes();
        } else if object.any().is_closing_gracefully() {
            object.state.abort_idle_reads();
        }
    }

    fn begin_cancel(object: &Ref<Self>) {
        object.state.abort_where(|_| true);
    }
}

impl<T: Send + 'static> HasQueue for Attached<T> {
    #[inline]
    fn queue(&self) -> &PayloadQueue<Completion<T>> {
        &self.queue
    }
}

/// The sink's pointer to its object. It is not counted, or a detached object would keep itself alive.
struct ObjectPtr<T: Send + 'static>(NonNull<Attached<T>>);

// SAFETY: it stands for a shared reference to an object.
unsafe impl<T: Send> Send for ObjectPtr<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for ObjectPtr<T> {}

impl<T: Send + 'static> ObjectPtr<T> {
    #[inline(always)]
    fn deliver(&self, completion: Completion<T>) {
        // SAFETY: each request in flight is expected, which keeps the object alive until it is delivered. The
        // state keeps the pool.
        let object = ManuallyDrop::new(unsafe { Ref::from_raw(self.0) });
        assert!(queue::deliver(&object, completion).is_ok(), "each request in flight is expected");
    }
}

impl<T: Send + 'static> Io<T> {
    /// Takes over `fd`: a `File`, a `TcpStream`, a `ChildStdout` or anything else that owns a descriptor.
    ///
    /// # Errors
    /// [`Os`](Error::Os) if `fd` is nothing that can be read or written, such as a directory.
    pub fn new(
        environment: &impl AsEnvironment,
        fd: impl Into<OwnedDescriptor>,
        callback: impl Fn(&Instance<'_, Self>, Completion<T>) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        Ok(Self::with_descriptor(environment, Arc::new(Descriptor::new(fd.into())?), callback))
    }

    pub(crate) fn with_descriptor(
        environment: &impl AsEnvironment,
        descriptor: Arc<Descriptor>,
        callback: impl Fn(&Instance<'_, Self>, Completion<T>) + Send + Sync + 'static,
    ) -> Self {
        let settings = environment.as_environment().settings();
        let is_file = matches!(descriptor.kind, kind::Kind::File(_));
        let attached = Attached {
            state: DescriptorState::new(&settings.scheduler, &descriptor, true),
            queue: PayloadQueue::new(if is_file { settings.scheduler.cores() } else { 1 }),
            descriptor: Arc::downgrade(&descriptor),
        };
        let kept_open = KeptOpen(descriptor.clone(), attached.state.clone());
        let owner = Owner::new(settings, attached, move |instance: &Instance<'_, Self>, mut done: Completion<T>| {
            let KeptOpen(descriptor, _) = &kept_open;
            if let Some(offset) = done.unread_at {
                read_here(descriptor, &mut done, offset);
            }
            let is_told = done.is_aborted() && (instance.is_closed() || instance.owner.any().is_closing_gracefully());
            let _told = is_told.then(|| ToldOfClose::of(instance.owner.any().id()));
            callback(instance, done);
        });
        let object = ObjectPtr(owner.as_ptr());
        owner.state.set_sink(move |completion| object.deliver(completion));
        Self { owner, descriptor }
    }

    /// Starts a request. Whatever goes wrong reaches the callback.
    ///
    /// On a closed `Io` it is aborted. It is dropped, with no callback, only where none is wanted: during a cancel,
    /// after a cleanup group or a shutdown has ended the object, and from a callback that is itself being told of an
    /// abort on a closed `Io`, so that one which always retries comes to an end. After a write that is aborted or
    /// dropped, closing a TCP socket resets the connection.
    #[inline]
    pub fn start(&self, request: Request<T>) -> RequestId {
        self.start_then(
            request,
            #[inline(always)]
            |done| queue::post(&self.owner, done),
        )
    }

    /// Like [`start`](Self::start), but a request that ends at once is returned instead of being called back. Most
    /// writes to a socket do, and most reads of a cached file.
    ///
    /// ```
    /// use threadwell::io::{Request, Started};
    /// # let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    /// # let (socket, _peer) = (std::net::TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0);
    ///
    /// let io = threadwell::Io::new(threadwell::Pool::global(), socket, |_, _| unreachable!())?;
    /// let Started::Done(done) = io.start_inline(Request::write("hi")) else { panic!("there was room") };
    /// assert_eq!(done.result?, 2);
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    #[inline]
    pub fn start_inline(&self, request: Request<T>) -> Started<T> {
        let mut started = Started::Pending(RequestId(None));
        let id = self.start_then(
            request,
            #[inline(always)]
            |done| started = Started::Done(done),
        );
        if let Started::Pending(pending) = &mut started {
            *pending = id;
        }
        started
    }

    /// Calls `ended` if the request ends at once.
    #[inline(always)]
    fn start_then(&self, mut request: Request<T>, ended: impl FnOnce(Completion<T>)) -> RequestId {
        // Borrowed, since moving `op` out of `request` would copy it.
        let (object, op) = (&*self.owner, &mut request.op);
        op.skips_try_if_drained = true;
        // During a graceful close, a callback that is told of an aborted read may still write or shut down.
        let is_write_while_open =
            || matches!(op.operation, Operation::Write | Operation::Shutdown) && !object.state.is_closed();
        let is_wanted =
            (TOLD_OF_CLOSE.get() != object.any().id() || is_write_while_open()) && !object.any().is_cancelling();
        let Some(admitted) = object.any().scheduler().admit().filter(|_| is_wanted) else {
            op.refuse(&self.descriptor);
            return RequestId(None);
        };
        let started = match op.operation {
            Operation::Read if op.buffers_exhausted() => Ok(Err(empty_buffer())),
            Operation::Accept if object.any().is_closing_gracefully() => Ok(Err(transfer::error(ABORTED))),
            Operation::Read if file::reads_need_job(&self.descriptor) && self.may_leave_to_callback(op) => {
                queue::post(object, Completion { unread_at: op.offset, ..Completion::new(op, Ok(()), request.value) });
                return RequestId(None);
            }
            _ => object.state.try_now(&self.descriptor, op),
        };
        let mut id = RequestId(None);
        match started {
            Ok(result) => ended(Completion::new(op, result, request.value)),
            // Under the state's lock, so a cancel either refuses the request or finds it.
            Err(locked) if queue::expect(object) => match object.state.enqueue(locked, request.op, request.value) {
                Started::Pending(pending) => id = pending,
                Started::Done(done) => {
                    ended(done);
                    queue::undo_expect(object);
                }
            },
            Err(locked) => {
                op.refuse(&self.descriptor);
                // Before the value, whose destructor is user code.
                drop((locked, admitted));
                drop(request);
            }
        }
        if object.any().is_closing_gracefully() {
            object.state.abort_idle_reads();
        }
        id
    }

    /// Ends a request early. It is called back as [aborted](Completion::is_aborted). Returns false if it is too
    /// late: the request has ended, or the disk has begun it.
    ///
    /// Once a write to a TCP socket has been aborted or has timed out, closing the socket resets the connection. On any
    /// byte stream, the writes queued behind one that has sent a part fail with `ConnectionAborted`.
    ///
    /// ```
    /// # let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    /// # let (socket, _peer) = (std::net::TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0);
    /// # let io = threadwell::Io::new(threadwell::Pool::global(), socket, |_, _| ())?;
    /// let read = io.read(vec![0; 64]);
    /// assert!(io.abort(read) && !io.abort(read));
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn abort(&self, id: RequestId) -> bool {
        self.owner.state.abort(id)
    }

    /// [Aborts](Self::abort) every request that it can, and returns their number.
    pub fn abort_all(&self) -> usize {
        self.owner.state.abort_where(|_| true)
    }

    /// Waits until every request has ended and been called back, those started meanwhile included.
    ///
    /// # Errors
    /// [`WouldDeadlock`](Error::WouldDeadlock) from its own callback, and [`Panicked`](Error::Panicked) if a callback
    /// has panicked since the last join.
    pub fn join(&self) -> Result<(), Error> {
        self.owner.any().join()
    }

    /// Aborts every request and discards the callbacks, which needs no free thread. Then waits for those that are
    /// running, and for what the disk has begun. The `Io` stays usable.
    ///
    /// # Errors
    /// As [`join`](Self::join). From its own callback nothing is aborted or discarded.
    ///
    /// ```
    /// # let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    /// # let (socket, _peer) = (std::net::TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0);
    /// let io = threadwell::Io::new(threadwell::Pool::global(), socket, |_, _| unreachable!())?;
    /// io.read(vec![0; 64]);
    /// assert_eq!(threadwell::Pool::global().stats().io_in_flight, 1);
    /// io.cancel()?;
    /// assert_eq!(threadwell::Pool::global().stats().io_in_flight, 0);
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn cancel(&self) -> Result<(), Error> {
        self.owner.any().cancel()
    }

    /// Gives up the handle without closing. The `Io` lives until no request is in flight and no callback is left to
    /// start one, or until its cleanup group closes it.
    ///
    /// ```
    /// # let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    /// # let (socket, peer) = (std::net::TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0);
    /// let io = threadwell::Io::new(threadwell::Pool::global(), socket, |_, _| ())?;
    /// io.write("goodbye");
    /// io.detach();
    /// assert_eq!(std::io::read_to_string(peer)?, "goodbye");
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn detach(self) {
        drop(self.owner.into_ref());
    }

    /// Closes the `Io` as a drop does, waits for its last callback, and gives the descriptor back. So writes finish,
    /// and reads that wait on a stream are aborted. What they have not taken is still there to be read.
    ///
    /// # Errors
    /// [`WouldDeadlock`](Error::WouldDeadlock) from its own callback. The `Io` is then dropped.
    ///
    /// ```
    /// use std::{fs::File, io::read_to_string};
    ///
    /// let io = threadwell::Io::new(threadwell::Pool::global(), File::open("Cargo.toml")?, |_, _| ())?;
    /// io.read(vec![0; 1]);
    /// let file = File::try_from(io.into_inner()?).unwrap();
    /// assert!(read_to_string(file)?.starts_with("package]"));
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn into_inner(self) -> Result<OwnedDescriptor, Error> {
        let Self { owner, descriptor } = self;
        if owner.any().is_running_here() {
            return Err(Error::WouldDeadlock);
        }
        owner.state.give_back();
        owner.any().close();
        // A panic has gone to the pool's handler, and is no reason to lose the descriptor.
        _ = owner.any().join();
        // The closure has the other reference, and is being dropped by now unless a callback has disassociated.
        let mut descriptor = Some(descriptor);
        let mut unwrap = || Arc::try_unwrap(descriptor.take()?).map_err(|shared| descriptor = Some(shared)).ok();
        Ok(unwrap().unwrap_or_else(|| blocking(|| spin_wait(unwrap))).take())
    }

    /// Returns true if the callback's job may make this read itself. It may not where that would delay other callbacks.
    #[inline]
    fn may_leave_to_callback(&self, read: &Op) -> bool {
        read.offset.is_some()
            && read.validate(&self.descriptor).is_ok()
            && !self.owner.state.is_closed()
            && !self.owner.any().scheduler().is_at_maximum()
            && self.owner.any().settings().limit.is_none()
    }

    fn is_closed(&self) -> bool {
        self.owner.state.is_closed() || self.owner.any().scheduler().is_shut()
    }
}

/// The commonest requests, where they carry no value.
impl Io {
    /// Starts a [`Request::read`].
    #[inline]
    pub fn read(&self, buffer: impl Into<Buffer>) -> RequestId {
        self.start(Request::read(buffer))
    }

    /// Starts a [`Request::write`].
    #[inline]
    pub fn write(&self, buffer: impl Into<Buffer>) -> RequestId {
        self.start(Request::write(buffer))
    }

    /// Starts a [`Request::read`] [at](Request::at) an offset of a file.
    #[inline]
    pub fn read_at(&self, buffer: impl Into<Buffer>, offset: u64) -> RequestId {
        self.start(Request::read(buffer).at(offset))
    }

    /// Starts a [`Request::write`] [at](Request::at) an offset of a file.
    #[inline]
    pub fn write_at(&self, buffer: impl Into<Buffer>, offset: u64) -> RequestId {
        self.start(Request::write(buffer).at(offset))
    }

    /// Starts a [`Request::recv_from`].
    #[inline]
    pub fn recv_from(&self, buffer: impl Into<Buffer>) -> RequestId {
        self.start(Request::recv_from(buffer))
    }

    /// Starts a [`Request::send_to`].
    #[inline]
    pub fn send_to(&self, buffer: impl Into<Buffer>, address: impl Into<Address>) -> RequestId {
        self.start(Request::send_to(buffer, address))
    }

    /// Starts a [`Request::accept`].
    #[inline]
    pub fn accept(&self) -> RequestId {
        self.start(Request::accept())
    }

    /// Starts a [`Request::connect`].
    #[inline]
    pub fn connect(&self, address: impl Into<Address>) -> RequestId {
        self.start(Request::connect(address))
    }
}

/// Makes a file read inside its callback's job, which avoids the state's lock (benchmark `file-io`).
#[inline(never)]
fn read_here<T>(descriptor: &Descriptor, done: &mut Completion<T>, offset: u64) {
    let mut op = Op::new(Operation::Read, take(&mut done.buffer), take(&mut done.buffers));
    op.offset = Some(offset);
    done.result = file::run(descriptor, &mut op).map(|()| op.transferred);
    (done.transferred, done.buffer, done.buffers) = (op.transferred, op.buffer, op.buffers);
    done.unread_at = None;
}

#[cold]
fn empty_buffer() -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidInput,
        "the buffer to read into is empty (its length counts, not its capacity)",
    )
}

impl<T: Send + 'static> fmt::Debug for Io<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Io").field("descriptor", &self.descriptor).field("closed", &self.is_closed()).finish()
    }
}
