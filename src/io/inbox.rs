//! A callback object for completions that come from elsewhere.

use crate::environment::AsEnvironment;
use crate::object::queue::{self, HasQueue, PayloadQueue};
use crate::object::{Instance, Kind, Owner, Ref, handle_methods};
use std::fmt;

/// A callback that runs once for each payload delivered to it. It is what Windows calls a thread-pool I/O object, with
/// the handle left out.
///
/// Each payload must be [expected](Self::expect) first. A join, and a cleanup group that drains, wait for those still
/// expected; a cancel forgets them. Dropping the inbox never blocks, and it lasts until they have been called back.
///
/// ```
/// use threadwell::{Pool, ffi::Inbox};
///
/// let inbox = Inbox::new(Pool::global(), |_, bytes: usize| assert_eq!(bytes, 512));
/// let sender = inbox.sender();
/// inbox.expect();
/// std::thread::spawn(move || sender.deliver(512));
/// inbox.join()?;
/// # Ok::<(), threadwell::Error>(())
/// ```
#[must_use = "dropping an inbox closes it"]
pub struct Inbox<P: Send + 'static>(Owner<Delivered<P>>);

/// Delivers to an [`Inbox`] from any thread, without keeping it open.
pub struct Sender<P: Send + 'static>(Ref<Delivered<P>>);

struct Delivered<P>(PayloadQueue<P>);

impl<P: Send + 'static> Kind for Delivered<P> {
    type Handle = Inbox<P>;
    type Payload = P;
    type Backlog = queue::Queue;

    fn handle(owner: Owner<Self>) -> Inbox<P> {
        Inbox(owner)
    }

    fn begin_cancel(object: &Ref<Self>) {
        queue::undo_all_expects(object);
    }
}

impl<P: Send + 'static> HasQueue for Delivered<P> {
    fn queue(&self) -> &PayloadQueue<P> {
        &self.0
    }
}

impl<P: Send + 'static> Inbox<P> {
    /// Makes an inbox that expects nothing yet.
    pub fn new(
        environment: &impl AsEnvironment,
        callback: impl Fn(&Instance<'_, Self>, P) + Send + Sync + 'static,
    ) -> Self {
        Self(Owner::new(environment.as_environment().settings(), Delivered(PayloadQueue::new(1)), callback))
    }

    /// The same, for many threads that each expect and deliver at a high rate, as the readers of a cached file do.
    /// They then share no cache line, at the price of a few hundred bytes for each core.
    ///
    /// ```
    /// let inbox = threadwell::ffi::Inbox::crowded(threadwell::Pool::global(), |_, n: u32| println!("{n}"));
    /// inbox.expect();
    /// let sender = inbox.sender();
    /// assert_eq!(std::thread::spawn(move || [sender.deliver(1), sender.deliver(2)]).join().unwrap(), [Ok(()), Err(2)]);
    /// ```
    pub fn crowded(
        environment: &impl AsEnvironment,
        callback: impl Fn(&Instance<'_, Self>, P) + Send + Sync + 'static,
    ) -> Self {
        let settings = environment.as_environment().settings();
        Self(Owner::new(settings, Delivered(PayloadQueue::spread(settings.scheduler.cores())), callback))
    }

    /// Counts one payload that is to come. Returns false, and counts nothing, if the inbox is gone or being cancelled.
    #[inline]
    pub fn expect(&self) -> bool {
        queue::expect(&self.0)
    }

    /// Undoes one [`expect`](Self::expect), for a payload that will not come after all. Returns false if there is none.
    ///
    /// ```
    /// # let inbox = threadwell::ffi::Inbox::new(threadwell::Pool::global(), |_, ()| ());
    /// inbox.expect();
    /// assert!(inbox.take_back() && !inbox.take_back());
    /// ```
    pub fn take_back(&self) -> bool {
        queue::undo_expect(&self.0)
    }

    /// The end through which payloads are delivered.
    pub fn sender(&self) -> Sender<P> {
        Sender(Ref::clone(&self.0))
    }

    handle_methods!();
}

impl<P: Send + 'static> Sender<P> {
    /// As [`Inbox::expect`].
    #[inline]
    pub fn expect(&self) -> bool {
        queue::expect(self.object())
    }

    /// Matches one `expect` and queues the callback. It never blocks.
    ///
    /// # Errors
    /// Hands the payload back if none is expected.
    ///
    /// ```
    /// # let inbox = threadwell::ffi::Inbox::new(threadwell::Pool::global(), |_, _: u32| ());
    /// inbox.expect();
    /// assert_eq!([1, 2].map(|payload| inbox.sender().deliver(payload)), [Ok(()), Err(2)]);
    /// ```
    #[inline]
    pub fn deliver(&self, payload: P) -> Result<(), P> {
        queue::deliver(self.object(), payload)
    }

    #[inline]
    fn object(&self) -> &Ref<Delivered<P>> {
        self.0.any().scheduler().generation.assert_own();
        &self.0
    }
}

impl<P: Send + 'static> Clone for Sender<P> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P: Send + 'static> fmt::Debug for Inbox<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inbox").field("closed", &self.0.any().is_closed()).finish_non_exhaustive()
    }
}

impl<P: Send + 'static> fmt::Debug for Sender<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").finish_non_exhaustive()
    }
}
