//! The members of a cleanup group, and their release.

#![allow(unsafe_code)]

use super::state::{Snapshot, has_passed};
use super::{AnyRef, Reason};
use crate::cancel::{Watcher, Watchers, find_callback};
use crate::error::Error;
use crate::scheduler::blocking;
use crate::sys::sync::{Mutex, parking};
use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::*};
use std::time::Instant;

#[derive(Default)]
pub(crate) struct Members {
    list: Mutex<List>,
    pub(super) watchers: Watchers,
    /// Graceful closes under way. A reader that misses a rise is told by `close_watchers`, or under a channel's lock.
    graceful_closes: AtomicUsize,
    pub(super) close_watchers: Watchers,
    generation: crate::sys::fork::Generation,
}

#[derive(Default)]
struct List {
    /// Each object that is not finalized, in the order of joining. `None` is the hole that one has left.
    members: Vec<Option<AnyRef>>,
    len: usize,
    joined: u64,
    /// Room for a snapshot, so that a release needs no memory.
    spare: Vec<AnyRef>,
    /// Threads that wait for a member to leave.
    waiting: usize,
    /// Releases under way, and how many of them cancel.
    releasing: usize,
    cancelling: usize,
    /// The group's handles are gone, so nobody can release it.
    abandoned: bool,
    /// `request_cancel` has been called, and no release has ended since.
    is_cancel_requested: bool,
    /// How often a cancel has found a member that was not idle.
    interruptions: u64,
    /// The message of the first that nobody has asked for.
    panic: Option<String>,
}

impl List {
    fn iter(&self) -> impl Iterator<Item = &AnyRef> {
        self.members.iter().flatten()
    }

    fn snapshot(&mut self) -> Vec<AnyRef> {
        let mut members = std::mem::take(&mut self.spare);
        members.extend(self.iter().cloned());
        members
    }

    /// Where `object` is, if it is a member.
    fn find(&mut self, object: &AnyRef) -> Option<&mut Option<AnyRef>> {
        let place = self.members.get_mut(object.index_in_group().load(Relaxed))?;
        place.as_ref().is_some_and(|member| member.id() == object.id()).then_some(place)
    }

    /// Closes the holes once they are most of a list, which bounds both the waste and the work for each member.
    fn compact(&mut self) {
        if self.members.len() > 4 * self.len + 32 {
            self.members.retain(Option::is_some);
            self.members.shrink_to(2 * self.len + 64);
            self.iter().zip(0..).for_each(|(member, index)| member.index_in_group().store(index, Relaxed));
        }
    }

    fn is_cancelling(&self) -> bool {
        self.cancelling > 0 || self.is_cancel_requested
    }
}

impl Members {
    /// Returns true if the group is being cancelled.
    pub(super) fn join(&self, object: &AnyRef) -> bool {
        self.generation.assert_own();
        let mut list = self.list.lock();
        if list.releasing > 0 || list.is_cancel_requested {
            object.header().state.seal(list.is_cancelling());
        }
        if !list.abandoned {
            list.joined += 1;
            list.len += 1;
            object.index_in_group().store(list.members.len(), Relaxed);
            list.members.push(Some(object.clone()));
        }
        list.is_cancelling()
    }

    pub(crate) fn try_reserve(&self, more: usize) -> Result<(), Error> {
        self.generation.assert_own();
        let List { members, len, spare, .. } = &mut *self.list.lock();
        members
            .try_reserve(more)
            .and_then(|()| spare.try_reserve(len.saturating_add(more)))
            .map_err(|_| Error::OutOfMemory)
    }

    pub(super) fn leave(&self, object: &AnyRef) {
        let mut list = self.list.lock();
        // The caller's reference outlives this one, so no destructor runs under the lock.
        list.len -= list.find(object).and_then(Option::take).iter().count();
        list.compact();
        if list.waiting > 0 {
            drop(list);
            parking::unpark_all(self.id());
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.generation.assert_own();
        self.list.lock().iter().map(|member| (member.header().vtable().members)(member)).sum()
    }

    pub(super) fn is_cancelling(&self) -> bool {
        self.list.lock().is_cancelling()
    }

    pub(crate) fn note_panic(&self, message: &str) {
        self.list.lock().panic.get_or_insert_with(|| message.to_owned());
    }

    pub(crate) fn take_panic(&self) -> Option<String> {
        self.generation.assert_own();
        self.list.lock().panic.take()
    }

    /// The first step of a cancel, which waits for nothing. The next release does the rest.
    pub(crate) fn request_cancel(&self) {
        self.generation.assert_own();
        let mut list = self.list.lock();
        if !std::mem::replace(&mut list.is_cancel_requested, true) {
            // Under the same lock, or a release could end in between, and these be the members of a refilled group.
            let members = list.snapshot();
            drop(list);
            self.stop(&members, true);
        }
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.list.lock().iter().any(|member| !member.header().state.load().is_idle())
    }

    pub(crate) fn has_queued(&self) -> bool {
        self.list.lock().iter().any(|member| member.queued() > 0)
    }

    /// The first step of a drain, which waits for nothing.
    pub(crate) fn disarm(&self) {
        self.stop(&self.snapshot(), false);
    }

    /// Waits for the callbacks that are queued or running, and closes nothing. Returns as `await_callbacks`.
    pub(crate) fn await_idle(&self) -> bool {
        self.await_callbacks(&self.snapshot(), None)
    }

    /// Closes the members as a drain does, but leaves alone whatever joins meanwhile, and does not wait for them to
    /// leave. Returns true if none is left.
    pub(crate) fn close_present(&self) -> bool {
        let mut list = self.list.lock();
        let (members, joined, cancel) = (list.snapshot(), list.joined, list.is_cancel_requested);
        drop(list);
        self.close_round(&members, joined, cancel.then_some(&()), None);
        self.list.lock().len == 0
    }

    /// Closes the members that have callbacks queued, and discards those. It waits for nothing.
    pub(crate) fn give_up_queued(&self) {
        for member in self.snapshot().iter().filter(|member| member.queued() > 0) {
            member.close();
            member.discard_all();
        }
    }

    fn snapshot(&self) -> Vec<AnyRef> {
        self.list.lock().snapshot()
    }

    /// Lets the members go their own ways.
    pub(crate) fn abandon(&self) {
        if self.generation.is_inherited() {
            return;
        }
        let mut list = self.list.lock();
        (list.abandoned, list.len) = (true, 0);
        let members = std::mem::take(&mut list.members);
        drop(list);
        drop(members);
    }

    /// Closes every member and waits until all are finalized. With a context, cancels them.
    pub(crate) fn release(&self, cancel: Option<&dyn Any>) -> Result<(), Error> {
        self.check_caller().map(|()| _ = self.release_by(None, cancel))
    }

    #[inline]
    pub(super) fn is_closing_gracefully(&self) -> bool {
        // Pairs with the Release that ends one, which follows its use of `close_watchers`.
        self.graceful_closes.load(Acquire) > 0
    }

    /// Drains while telling the I/O so, and cancels what is left at the deadline. Returns true if nothing was cancelled.
    pub(crate) fn close_gracefully(&self, deadline: Option<Instant>) -> Result<bool, Error> {
        struct End<'a>(&'a AtomicUsize);
        impl Drop for End<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Release);
            }
        }
        self.check_caller()?;
        self.graceful_closes.fetch_add(1, Relaxed);
        // A waker may panic.
        let _end = End(&self.graceful_closes);
        let before = self.list.lock().interruptions;
        self.close_watchers.notify();
        if !self.release_by(deadline, None) {
            self.release_by(None, Some(&()));
        }
        Ok(self.list.lock().interruptions == before)
    }

    fn check_caller(&self) -> Result<(), Error> {
        if self.generation.is_inherited() {
            return Err(Error::Inherited);
        }
        find_callback(|it| it.group == self.id()).map_or(Ok(()), |_| Err(Error::WouldDeadlock))
    }

    /// Returns false if members are left at the deadline.
    fn release_by(&self, deadline: Option<Instant>, cancel: Option<&dyn Any>) -> bool {
        let cancelling = usize::from(cancel.is_some());
        let mut list = self.list.lock();
        list.releasing += 1;
        list.cancelling += cancelling;
        let mut is_late = false;
        while list.len > 0 && !is_late {
            let (members, cancel) = (list.snapshot(), cancel.or(list.is_cancel_requested.then_some(&())));
            let joined = list.joined;
            drop(list);
            if self.close_round(&members, joined, cancel, deadline) && self.list.lock().len > 0 {
                members.iter().for_each(|member| self.wait_until_gone(member, deadline));
            }
            drop(members);
            is_late = has_passed(deadline);
            list = self.list.lock();
        }
        list.releasing -= 1;
        list.cancelling -= cancelling;
        list.is_cancel_requested = false;
        list.spare = Vec::new();
        list.len == 0
    }

    /// Closes `members`, unless it finds that more have joined than the `joined` that they were. Returns true if
    /// it did.
    fn close_round(
        &self,
        members: &[AnyRef],
        joined: u64,
        cancel: Option<&dyn Any>,
        deadline: Option<Instant>,
    ) -> bool {
        // Every member is stopped before any is awaited: one may be blocked until another is.
        self.stop(members, cancel.is_some());
        for pass in 0_u64.. {
            let touched = self.await_callbacks(members, deadline);
            // Draining callbacks may post one another, so none is closed until a whole pass finds that none has run.
            let list = self.list.lock();
            let (is_cancelling, has_grown) = (list.is_cancelling(), list.joined != joined);
            drop(list);
            if cancel.is_some() || !touched && !is_cancelling {
                break;
            }
            // Nearly every drain needs a second pass, and on a busy machine a yield costs a time slice.
            if pass > 0 || is_cancelling || has_grown {
                std::thread::yield_now();
            }
            if is_cancelling || has_grown || has_passed(deadline) {
                return false;
            }
        }
        members.iter().for_each(|member| close(member, cancel));
        true
    }

    /// Returns true if any member has been posted since the last pass.
    fn await_callbacks(&self, members: &[AnyRef], deadline: Option<Instant>) -> bool {
        let mut touched = false;
        // The youngest first: by the time that it is idle most are, and nobody has had to wake us for each.
        for member in members.iter().rev() {
            member.wait_until(deadline, Snapshot::is_idle);
            member.wait_for_disassociated(deadline);
            if member.is_closed() {
                self.wait_until_gone(member, deadline);
            }
            touched |= member.header().state.take_touched();
        }
        touched
    }

    fn stop(&self, members: &[AnyRef], cancel: bool) {
        if cancel && members.iter().any(|member| !member.header().state.load().is_idle()) {
            self.list.lock().interruptions += 1;
        }
        members.iter().for_each(|member| member.header().state.seal(cancel));
        for member in members {
            (member.header().vtable().disarm)(member, Reason::Release);
            if cancel {
                member.discard_all();
            }
        }
        if cancel {
            self.watchers.notify();
        }
    }

    fn wait_until_gone(&self, member: &AnyRef, deadline: Option<Instant>) {
        let is_there = || self.list.lock().find(member).is_some();
        while is_there() && !has_passed(deadline) {
            self.list.lock().waiting += 1;
            blocking(|| parking::park_if(self.id(), is_there, deadline));
            self.list.lock().waiting -= 1;
        }
    }

    /// Its address, under which a release parks until a member leaves.
    pub(super) fn id(&self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }
}

/// Lends the group of the running callback.
#[inline]
pub(super) fn with_current_group<R>(code: impl FnOnce(&Members) -> R) -> Option<R> {
    // SAFETY: whoever runs a callback keeps its group.
    find_callback(|it| it.group != 0).map(|it| code(unsafe { &*std::ptr::with_exposed_provenance(it.group) }))
}

/// For a panic that the running callback has caught by itself.
pub(crate) fn note_panic_in_group(message: &str) {
    with_current_group(|group| group.note_panic(message));
}

/// Lets a group be cancelled along with something else.
impl Watcher for Members {
    fn notify(self: Arc<Self>) {
        self.request_cancel();
    }
}

fn close(member: &AnyRef, cancel: Option<&dyn Any>) {
    let settings = member.settings();
    if settings.on_cancel.is_none() && settings.on_group_close.is_none() {
        member.close();
        return;
    }
    // Keeps the closure, and what it owns, until the cancel callback has run.
    if !member.hold() {
        return;
    }
    if member.close() {
        if let (Some(context), Some(on_cancel)) = (cancel, &settings.on_cancel) {
            member.as_callback(|| on_cancel(context));
        }
        settings.on_group_close.iter().for_each(|on_close| member.as_callback(|| on_close()));
    }
    member.release();
}
