//! Closing many objects at once.

use crate::error::Error;
use crate::object::Members;
use crate::time::{Due, Timeout};
use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

/// The objects and one-off callbacks made under the environments that name it, to be closed together.
///
/// A group can be refilled after it has been released. Clones are the same group. Dropping the last one releases
/// nothing: the members carry on alone.
///
/// ```
/// use threadwell::{CleanupGroup, Pool};
///
/// let group = CleanupGroup::new();
/// let environment = Pool::global().environment().group(&group);
/// for page in 0..10 {
///     environment.submit(move || println!("page {page}"));
/// }
/// group.drain()?;
/// assert!(group.is_empty());
/// # Ok::<(), threadwell::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct CleanupGroup(Arc<Keeper>);

/// Members and their group refer to each other, so the last handle must part them.
#[derive(Default)]
struct Keeper(Arc<Members>);

impl Drop for Keeper {
    fn drop(&mut self) {
        self.0.abandon();
    }
}

impl CleanupGroup {
    /// Makes an empty group.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn members(&self) -> &Arc<Members> {
        &self.0.0
    }

    /// Disarms every member, waits for queued and running callbacks and for I/O in flight, and closes them all. What
    /// those callbacks submit meanwhile is awaited too. When it returns, every member's closure has been dropped.
    ///
    /// # Errors
    /// [`Error::WouldDeadlock`] from a member's callback.
    pub fn drain(&self) -> Result<(), Error> {
        self.members().release(None)
    }

    /// Like [`drain`](Self::drain), but first discards every queued callback, which needs no free thread. Each member
    /// still open then has its [cancel callback](crate::Environment::on_cancel) called on this thread.
    ///
    /// # Errors
    /// [`Error::WouldDeadlock`] from a member's callback.
    ///
    /// ```
    /// use threadwell::{CleanupGroup, Pool, Work};
    ///
    /// let group = CleanupGroup::new();
    /// let work = Work::new(&Pool::global().environment().group(&group), |_| ());
    /// group.cancel()?;
    /// assert!(!work.submit());
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn cancel(&self) -> Result<(), Error> {
        self.cancel_with(&())
    }

    /// Like [`cancel`](Self::cancel), passing `context` to the cancel callbacks.
    ///
    /// # Errors
    /// [`Error::WouldDeadlock`] from a member's callback.
    pub fn cancel_with(&self, context: &dyn Any) -> Result<(), Error> {
        self.members().release(Some(context))
    }

    /// Begins a [`cancel`](Self::cancel) and waits for nothing, so a member may call it. Members are disarmed, queued
    /// callbacks are discarded, I/O is aborted, and running callbacks are [told](crate::is_cancelled).
    ///
    /// New members fare the same until the next `drain` or `cancel` returns. Either then finishes the cancel.
    ///
    /// ```
    /// use threadwell::{CleanupGroup, Pool, cancellation};
    ///
    /// let group = CleanupGroup::new();
    /// let (environment, theirs) = (Pool::global().environment().group(&group), group.clone());
    /// environment.submit(|| _ = cancellation().wait(None));
    /// environment.submit(move || theirs.request_cancel());
    /// group.drain()?;
    /// assert!(group.is_empty());
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn request_cancel(&self) {
        self.members().request_cancel();
    }

    /// The message of the first panic in a member since the last call. It outlasts the member, so ask after a drain.
    ///
    /// ```
    /// let group = threadwell::CleanupGroup::new();
    /// threadwell::Pool::global().environment().group(&group).submit(|| panic!("out of paper"));
    /// group.drain()?;
    /// assert_eq!(group.take_panic().as_deref(), Some("out of paper"));
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn take_panic(&self) -> Option<String> {
        self.members().take_panic()
    }

    /// Like [`drain`](Self::drain), but it ends accepts and idle reads instead of waiting for them, and
    /// [cancels](Self::cancel) what is left at the deadline. Like any cancel, that still waits for running callbacks.
    /// Returns false if anything was cancelled, by this call or another.
    ///
    /// A connection is idle if nothing has come in since its last write, so handlers and their replies finish. Reads on
    /// a connection that this side opened, or that has been split, are left alone. It holds for the group's
    /// [`Io`](crate::Io) objects, and for whatever its futures await of [`net`](crate::net).
    ///
    /// # Errors
    /// [`Error::WouldDeadlock`] from a member's callback.
    ///
    /// ```
    /// use threadwell::{CleanupGroup, Io, Pool};
    ///
    /// let (group, listener) = (CleanupGroup::new(), std::net::TcpListener::bind("127.0.0.1:0")?);
    /// let acceptor = Io::new(&Pool::global().environment().group(&group), listener, |_, _| ())?;
    /// acceptor.accept();
    /// assert!(group.close_gracefully(std::time::Duration::from_secs(60))?);
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn close_gracefully(&self, deadline: impl Into<Due>) -> Result<bool, Error> {
        let delay = Timeout::from(deadline.into()).delay();
        self.members().close_gracefully(delay.and_then(|delay| Instant::now().checked_add(delay)))
    }

    /// Makes room in its list for `more` members, so that a long list which cannot grow is an error and not an abort.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    ///
    /// ```
    /// let group = threadwell::CleanupGroup::new();
    /// assert!(group.try_reserve(1000).is_ok() && group.try_reserve(usize::MAX).is_err());
    /// ```
    pub fn try_reserve(&self, more: usize) -> Result<(), Error> {
        self.members().try_reserve(more)
    }

    /// How many members are open or still have callbacks to run.
    pub fn len(&self) -> usize {
        self.members().len()
    }

    /// Returns true if it has no member.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl fmt::Debug for CleanupGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CleanupGroup").field("members", &self.len()).finish()
    }
}
