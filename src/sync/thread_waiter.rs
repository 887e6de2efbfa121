//! A thread that waits for any of several objects, or for all of them.
//!
//! 1. In `run`, the thread locks all its objects, in address order, to see them at one instant. If `try_take` finds
//!    what it waits for, or the deadline has passed, it leaves their queues and returns.
//! 2. Otherwise it joins every queue, unlocks and parks. Whatever wakes it, it goes back to step 1.
//! 3. Meanwhile a signaller, holding one object's lock, calls `offer`. That takes what the thread waits for on its
//!    behalf, stores the `result` and wakes the thread. `progress` is locked after any object, so only one signaller
//!    can do so, and not once the thread has timed out.
//! 4. To complete a wait for all, `offer` needs the other objects too. Locking them would break the order, so it only
//!    tries. If one is busy, it wakes the thread to look for itself.

use super::entry::{Deferred, WakeOnDrop};
use super::park::WaitParker;
use super::signal::{Outcome, Signal, ThreadId};
use super::waitable::{State, Waitable, Waiter, WaitingThread};
use crate::error::{Error, Result};
use crate::sys::readiness::{self, Claim};
use crate::sys::sync::{Mutex, SpinGuard};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How [`wait_any`](crate::wait_any) or [`wait_all`](crate::wait_all) ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Waited {
    /// The object at this index was taken. From `wait_all`, all were, and the index is zero.
    Signalled(usize),
    /// The same, and the object at this index is a mutex that had been abandoned.
    Abandoned(usize),
    /// The timeout passed, and nothing was taken.
    TimedOut,
}

impl Waited {
    pub(super) fn at(index: usize, outcome: Outcome) -> Self {
        match outcome {
            Outcome::Signalled => Self::Signalled(index),
            Outcome::Abandoned => Self::Abandoned(index),
            Outcome::TimedOut => Self::TimedOut,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Any,
    All,
}

struct ThreadWaiter {
    /// Distinct, and sorted by address.
    members: Vec<Member>,
    mode: Mode,
    thread: ThreadId,
    progress: Mutex<Progress>,
    /// Shared separately, so that a signaller can wake the thread without keeping its objects alive.
    parker: Arc<WaitParker>,
}

struct Member {
    /// In the caller's list.
    index: usize,
    object: Waitable,
}

#[derive(Default)]
struct Progress {
    result: Option<Waited>,
    /// The position of the member that a wait for all last found unsignalled. Checking it first keeps `n` signals from
    /// costing `n` squared.
    blocker: usize,
}

pub(super) fn wait(objects: &[&Waitable], mode: Mode, timeout: Option<Duration>) -> Result<Waited> {
    let members = distinct(objects, mode)?;
    let parker = Arc::new(WaitParker::new(objects, timeout != Some(Duration::ZERO))?);
    let waiter =
        Arc::new(ThreadWaiter { members, mode, thread: ThreadId::current(), progress: Mutex::default(), parker });
    let waited = waiter.run(timeout.and_then(|timeout| Instant::now().checked_add(timeout)))?;
    match (waited, mode) {
        (Waited::TimedOut, _) => {}
        (Waited::Signalled(index) | Waited::Abandoned(index), Mode::Any) => objects[index].record_owner(),
        (_, Mode::All) => objects.iter().for_each(|object| object.record_owner()),
    }
    Ok(waited)
}

fn distinct(objects: &[&Waitable], mode: Mode) -> Result<Vec<Member>> {
    if objects.is_empty() {
        return Err(Error::NothingToWaitFor);
    }
    let mut members: Vec<_> =
        (0..).zip(objects).map(|(index, &object)| Member { index, object: object.clone() }).collect();
    members.sort_unstable_by_key(|member| (member.object.address(), member.index));
    if mode == Mode::All
        && let Some(pair) = members.windows(2).find(|pair| pair[0].object == pair[1].object)
    {
        return Err(Error::DuplicateWaitable { first: pair[0].index, second: pair[1].index });
    }
    members.dedup_by(|later, earlier| later.object == earlier.object);
    Ok(members)
}

impl ThreadWaiter {
    fn run(self: &Arc<Self>, deadline: Option<Instant>) -> Result<Waited> {
        let (mut keys, mut error) = (Vec::new(), None);
        loop {
            let mut states: Vec<_> = self.members.iter().map(|member| member.object.lock()).collect();
            let mut progress = self.progress.lock();
            let result = progress.result.or_else(|| self.try_take(&mut states, &mut progress.blocker));
            readiness::release_caught();
            let awaited = match self.mode {
                Mode::Any => &self.members[..],
                // The others may be ready, and would end the sleep at once.
                Mode::All => &self.members[progress.blocker..=progress.blocker],
            };
            drop(progress);
            let result = result.or_else(|| deadline.filter(|&end| end <= Instant::now()).map(|_| Waited::TimedOut));
            if let Some(result) = result.map(Ok).or(error.map(Err)) {
                states.iter_mut().zip(keys).for_each(|(state, key)| drop(state.queue.remove(key)));
                return result;
            }
            for (position, state) in states.iter_mut().enumerate().skip(keys.len()) {
                keys.push(state.queue.push(Waiter::Thread(self.clone(), position)));
            }
            let is_lock = states.iter().any(|state| state.signal.counts_as_lock(state.queue.len()));
            drop(states);
            error = self.parker.park(awaited.iter().map(|member| &member.object), deadline, is_lock).err();
        }
    }

    /// Takes what the thread waits for, if it is there. Every member is locked.
    fn try_take(&self, states: &mut [SpinGuard<'_, State>], blocker: &mut usize) -> Option<Waited> {
        let found = self.members.iter().zip(&*states).map(|(member, state)| self.peek(member, &state.signal));
        if self.mode == Mode::All {
            let claims = found.enumerate().map(|(position, found)| found.map(|(_, claim)| claim).ok_or(position));
            let claims: Vec<_> = claims.collect::<Result<_, _>>().map_err(|position| *blocker = position).ok()?;
            claims.into_iter().flatten().for_each(Claim::keep);
            return Some(self.take_all(self.members.iter().zip(states.iter_mut().map(|state| &mut state.signal))));
        }
        let signalled = found.enumerate().filter_map(|(position, found)| Some((position, found?)));
        let (position, (outcome, claim)) = signalled.min_by_key(|(position, _)| self.members[*position].index)?;
        claim.into_iter().for_each(Claim::keep);
        states[position].signal.take(self.thread);
        Some(Waited::at(self.members[position].index, outcome))
    }

    /// Completes a wait for any.
    fn accept_one(&self, member: &Member, signal: &mut Signal) -> Waited {
        // The lowest index wins. An event with a lower one would have been offered already, but a descriptor never is.
        let candidates = if self.parker.polls_descriptors { &self.members[..] } else { &[] };
        let earlier = candidates.iter().filter(|other| other.index < member.index);
        let ready = earlier.filter_map(|other| Some((other.index, other.object.claim_descriptor()?)));
        if let Some((index, claim)) = ready.min_by_key(|ready| ready.0) {
            claim.keep();
            return Waited::Signalled(index);
        }
        Waited::at(member.index, signal.try_take(self.thread).expect("only a signal that anybody may take is offered"))
    }

    /// Tries to complete a wait for all. The error is true if the thread must look for itself.
    fn accept_all(&self, position: usize, signal: &mut Signal, blocker: &mut usize) -> Result<Waited, bool> {
        let (mut others, mut claims) = (Vec::new(), Vec::new());
        for other in (*blocker..self.members.len()).chain(0..*blocker).filter(|&other| other != position) {
            let member = &self.members[other];
            let state = member.object.try_lock().ok_or(true)?;
            let Some((_, claim)) = self.peek(member, &state.signal) else {
                *blocker = other;
                // This may be a descriptor that the thread is not polling, as it was ready when the thread last looked.
                return Err(self.parker.polls_descriptors);
            };
            claims.extend(claim);
            others.push((member, state));
        }
        claims.into_iter().for_each(Claim::keep);
        let others = others.iter_mut().map(|(member, state)| (*member, &mut state.signal));
        Ok(self.take_all(others.chain([(&self.members[position], signal)])))
    }

    fn take_all<'a>(&self, signals: impl IntoIterator<Item = (&'a Member, &'a mut Signal)>) -> Waited {
        let abandoned = signals.into_iter().filter_map(|(member, signal)| {
            (signal.try_take(self.thread) == Some(Outcome::Abandoned)).then_some(member.index)
        });
        abandoned.min().map_or(Waited::Signalled(0), Waited::Abandoned)
    }

    fn peek(&self, member: &Member, signal: &Signal) -> Option<(Outcome, Option<Claim>)> {
        let in_process = signal.peek(self.thread).map(|outcome| (outcome, None));
        in_process.or_else(|| Some((Outcome::Signalled, Some(member.object.claim_descriptor()?))))
    }
}

impl WaitingThread for ThreadWaiter {
    fn offer(&self, position: usize, signal: &mut Signal, deferred: &mut Deferred) -> bool {
        let Progress { result, blocker } = &mut *self.progress.lock();
        let offered = match (*result, self.mode) {
            (Some(_), _) => return true,
            (None, Mode::Any) => Ok(self.accept_one(&self.members[position], signal)),
            (None, Mode::All) => self.accept_all(position, signal, blocker),
        };
        if offered != Err(false) {
            deferred.rest().threads.push(WakeOnDrop(self.parker.clone().into()));
        }
        *result = offered.ok();
        result.is_some()
    }
}
