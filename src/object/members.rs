//! The members of a cleanup group, and their release.

#![allow(unsafe_code)]

use super::notice::Notice;
use super::state::{Snapshot, has_passed};
use super::{AnyRef, Reason, current};
use crate::cancel::{Watcher, Watchers};
use crate::error::Error;
use crate::scheduler::blocking;
use crate::sys::sync::{Mutex, parking};
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

#[derive(Default)]
pub(crate) struct Members {
    list: Mutex<List>,
    pub(super) watchers: Watchers,
    pub(super) notice: Arc<Notice>,
    generation: crate::sys::fork::Generation,
}

#[derive(Default)]
struct List {
    /// Each object that has not retired, by id, with its place in the order of joining. Objects that were made
    /// together lie together, so a tree is walked in order where a hash table would miss the cache (benchmark `c-release`).
    members: BTreeMap<usize, (u64, AnyRef)>,
    joined: u64,
    /// Room for a snapshot, so that a release needs no memory.
    spare: Vec<(u64, AnyRef)>,
    /// Threads that wait for a member to leave.
    waiting: usize,
    /// Releases under way, and how many of them cancel.
    releasing: usize,
    cancelling: usize,
    /// The group's handles are gone, so nobody can release it.
    abandoned: bool,
    /// `request_cancel` has been called, and no release has ended since.
    is_cancel_requested: bool,
    /// The message of the first that nobody has asked for.
    panic: Option<String>,
}

impl List {
    /// In the order of joining.
    fn snapshot(&mut self) -> Vec<AnyRef> {
        let mut members = std::mem::take(&mut self.spare);
        members.extend(self.members.values().cloned());
        members.sort_unstable_by_key(|member| member.0);
        // In place.
        members.into_iter().map(|member| member.1).collect()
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
            let place = list.joined;
            list.members.insert(object.id(), (place, object.clone()));
        }
        list.is_cancelling()
    }

    pub(crate) fn try_reserve(&self, more: usize) -> Result<(), Error> {
        self.generation.assert_own();
        let List { members, spare, .. } = &mut *self.list.lock();
        spare.try_reserve(members.len().saturating_add(more)).map_err(|_| Error::OutOfMemory)
    }

    pub(super) fn leave(&self, object: &AnyRef) {
        let mut list = self.list.lock();
        // The caller's reference outlives this one, so no destructor runs under the lock.
        list.members.remove(&object.id());
        if list.waiting > 0 {
            drop(list);
            parking::unpark_all(self.key());
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.generation.assert_own();
        self.list.lock().members.values().map(|(_, member)| (member.header().vtable().members)(member)).sum()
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
        self.list.lock().members.values().any(|(_, member)| !member.header().state.load().is_idle())
    }

    pub(crate) fn has_queued(&self) -> bool {
        self.list.lock().members.values().any(|(_, member)| member.queued() > 0)
    }

    /// The first step of a drain, which waits for nothing.
    pub(crate) fn disarm(&self) {
        self.stop(&self.snapshot(), false);
    }

    /// Waits for the callbacks that are queued or running, and closes nothing. Returns as `await_callbacks`.
    pub(crate) fn await_idle(&self) -> bool {
        self.await_callbacks(&self.snapshot(), None)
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
        list.abandoned = true;
        let members = std::mem::take(&mut list.members);
        drop(list);
        drop(members);
    }

    /// Closes every member and waits until all have retired. With a context, cancels them.
    pub(crate) fn release(&self, cancel: Option<&dyn Any>) -> Result<(), Error> {
        self.check_caller().map(|()| _ = self.release_by(None, cancel))
    }

    /// Drains with the notice given, and cancels what is left at the deadline. Returns true if that was nothing.
    pub(crate) fn close_gracefully(&self, deadline: Option<Instant>) -> Result<bool, Error> {
        self.check_caller()?;
        let _given = self.notice.give();
        if self.release_by(deadline, None) {
            return Ok(true);
        }
        let is_idle = !self.is_busy();
        self.release_by(None, Some(&()));
        Ok(is_idle)
    }

    fn check_caller(&self) -> Result<(), Error> {
        if self.generation.is_inherited() {
            return Err(Error::Inherited);
        }
        if current::is_inside_group(self) { Err(Error::WouldDeadlock) } else { Ok(()) }
    }

    /// Returns false if members are left at the deadline.
    fn release_by(&self, deadline: Option<Instant>, cancel: Option<&dyn Any>) -> bool {
        let cancelling = usize::from(cancel.is_some());
        let mut list = self.list.lock();
        list.releasing += 1;
        list.cancelling += cancelling;
        let mut is_late = false;
        while !list.members.is_empty() && !is_late {
            let (members, cancel) = (list.snapshot(), cancel.or(list.is_cancel_requested.then_some(&())));
            let joined = list.joined;
            drop(list);
            self.release_round(&members, joined, cancel, deadline);
            drop(members);
            is_late = has_passed(deadline);
            list = self.list.lock();
        }
        list.releasing -= 1;
        list.cancelling -= cancelling;
        list.is_cancel_requested = false;
        list.spare = Vec::new();
        list.members.is_empty()
    }

    /// Closes `members`, unless it finds that more have joined than the `joined` that they were.
    fn release_round(&self, members: &[AnyRef], joined: u64, cancel: Option<&dyn Any>, deadline: Option<Instant>) {
        // Every member is stopped before any is awaited: one may be blocked until another is.
        self.stop(members, cancel.is_some());
        loop {
            let touched = self.await_callbacks(members, deadline);
            // Draining callbacks may post one another, so none is closed until a whole pass finds that none has run.
            let list = self.list.lock();
            let (is_cancelling, has_grown) = (list.is_cancelling(), list.joined != joined);
            drop(list);
            if cancel.is_some() || !touched && !is_cancelling {
                break;
            }
            std::thread::yield_now();
            if is_cancelling || has_grown || has_passed(deadline) {
                return;
            }
        }
        members.iter().for_each(|member| close(member, cancel));
        if !self.list.lock().members.is_empty() {
            members.iter().for_each(|member| self.wait_until_gone(member, deadline));
        }
    }

    /// Returns true if any member has been posted since the last pass.
    fn await_callbacks(&self, members: &[AnyRef], deadline: Option<Instant>) -> bool {
        let mut touched = false;
        // The youngest first: by the time that it is idle most are, and nobody has had to wake us for each.
        for member in members.iter().rev() {
            member.wait_by(deadline, Snapshot::is_idle);
            member.wait_for_disassociated(deadline);
            if member.is_closed() {
                self.wait_until_gone(member, deadline);
            }
            touched |= member.header().state.take_touched();
        }
        touched
    }

    fn stop(&self, members: &[AnyRef], cancel: bool) {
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
        let is_there = || self.list.lock().members.contains_key(&member.id());
        while is_there() && !has_passed(deadline) {
            self.list.lock().waiting += 1;
            blocking(|| parking::park_if(self.key(), is_there, deadline));
            self.list.lock().waiting -= 1;
        }
    }

    /// Under which a release parks until a member leaves.
    fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

/// For a panic that the running callback has caught by itself.
pub(crate) fn note_panic_in_group(message: &str) {
    // SAFETY: whoever entered the group keeps it alive until they leave.
    unsafe { current::group().cast::<Members>().as_ref() }.inspect(|group| group.note_panic(message));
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
