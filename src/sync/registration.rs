//! A descriptor in one pool's backend, shared by all of that pool's waits on it.
//!
//! It stays watched, level-triggered, from one arming to the next, so re-arming makes no system call (benchmark
//! `wait-fd-1k`).
//!
//! 1. `insert` unmutes the descriptor, and arms the entry with the number of the next poll.
//! 2. `serve` fires the entry only from that poll on, since an earlier one may report what the last callback has read
//!    by now. If the descriptor is still ready, the next poll says so.
//! 3. A ready descriptor is reported by every poll, so after `UNWANTED_REPORTS` with no entry armed `serve` mutes it.
//!
//! A Windows handle's report is no level, but a wait that has succeeded. So each wait has a registration of its own,
//! which is unmuted only while it is armed, and the kernel chooses among the waits as it would among threads.

use super::entry::{Deferred, Entry};
use super::queue::{Key, Queue};
use crate::backend::{Listener, Poll, Watch};
use crate::error::{Error, Result};
use crate::scheduler::{Handle, Scheduler};
use crate::sys::interest::Interest;
use crate::sys::readiness::{Claim, Object};
use crate::sys::sync::{Mutex, SpinLock};
use std::fmt;
use std::io::ErrorKind;
use std::sync::{Arc, Weak};

/// Reports that may find nobody waiting before the descriptor is muted. The first few usually mean that its callback is
/// about to re-arm, and together they cost less than muting and unmuting (wait-fd-1k).
const UNWANTED_REPORTS: u8 = 4;

const DIRECTIONS: [Interest; 2] = [Interest::READABLE, Interest::WRITABLE];

pub(super) struct Descriptor {
    /// Asked for once, because asking runs user code.
    pub(super) object: Object,
    pub(super) registrations: Registrations,
    pub(super) _owner: Arc<dyn Send + Sync>,
}

/// Reading or writing, on one descriptor.
pub(super) struct Direction {
    pub(super) descriptor: Arc<Descriptor>,
    pub(super) interest: Interest,
}

impl Direction {
    pub(super) fn object_and_interest(&self) -> (&Object, Interest) {
        (&self.descriptor.object, self.interest)
    }

    /// Returns true if a successful wait may take a signal, as from a Windows handle.
    pub(super) fn is_consumed(&self) -> bool {
        self.descriptor.object.reports_serve_one_wait()
    }

    pub(super) fn put_back(&self) {
        self.descriptor.object.put_back();
    }

    pub(super) fn claim(&self) -> Option<Claim> {
        self.descriptor.object.claim(self.interest)
    }
}

impl fmt::Debug for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.interest == Interest::READABLE { "Readable" } else { "Writable" };
        f.debug_tuple(name).field(&self.descriptor.object).finish()
    }
}

/// A descriptor's registrations, each with the address of its pool.
#[derive(Default)]
pub(super) struct Registrations(Mutex<Vec<(usize, Weak<Shared>)>>);

pub(super) struct Registration {
    shared: Arc<Shared>,
    direction: usize,
}

struct Shared {
    listener: Arc<Queues>,
    pool: Handle,
    /// Stays open until it is no longer watched.
    _descriptor: Arc<Descriptor>,
}

/// The part that the backend shares, which therefore owns nothing of the user's.
struct Queues {
    object: Object,
    state: SpinLock<State>,
}

/// Each array is by `DIRECTIONS`.
#[derive(Default)]
struct State {
    queues: [Queue<Entry>; 2],
    /// How many more reports may find nobody waiting. At zero that direction is muted.
    reports_left: [u8; 2],
    watch: Option<Watch>,
}

impl State {
    #[inline]
    fn set_reports_left(&mut self, direction: usize, count: u8) {
        if (std::mem::replace(&mut self.reports_left[direction], count) == 0) != (count == 0) {
            let [reads, writes] = self.reports_left.map(|left| left > 0);
            self.watch.iter_mut().for_each(|watch| watch.set_interest(Interest::of(reads, writes)));
        }
    }
}

impl Registration {
    /// Finds or makes the pool's registration.
    pub(super) fn open(direction: &Direction, pool: &Handle) -> Result<Self> {
        let (descriptor, address) = (&direction.descriptor, std::ptr::from_ref::<Scheduler>(pool).addr());
        let mut known = descriptor.registrations.0.lock();
        known.retain(|(_, registration)| registration.strong_count() > 0);
        let found = known.iter().filter(|entry| entry.0 == address).find_map(|entry| entry.1.upgrade());
        let registration = match found {
            Some(registration) => registration,
            None => {
                let listener = Queues::watch(descriptor, pool)?;
                let registration = Arc::new(Shared { listener, pool: pool.clone(), _descriptor: descriptor.clone() });
                if !descriptor.object.reports_serve_one_wait() {
                    known.push((address, Arc::downgrade(&registration)));
                }
                registration
            }
        };
        drop(known);
        pool.ensure_polling();
        Ok(Self { shared: registration, direction: usize::from(direction.interest == Interest::WRITABLE) })
    }

    /// Arms and queues an entry.
    pub(super) fn insert(&self, entry: Entry) -> Key {
        let listener = &self.shared.listener;
        let mut state = listener.state.lock();
        state.set_reports_left(self.direction, UNWANTED_REPORTS);
        // A handle's earlier reports were dropped when it was muted or registered anew, so even
        // the poll in progress may serve it.
        entry.status().arm(if listener.object.reports_serve_one_wait() { 0 } else { next_poll(&self.shared.pool) });
        state.queues[self.direction].push(entry)
    }

    /// Removes an entry if `condition`, which is called under the queue's lock, returns true.
    pub(super) fn remove_if(&self, key: Key, condition: impl FnOnce() -> bool) -> Option<Entry> {
        let listener = &self.shared.listener;
        let mut state = listener.state.lock();
        let entry = condition().then(|| state.queues[self.direction].remove(key))?;
        if listener.object.reports_serve_one_wait() && state.queues[self.direction].is_empty() {
            state.set_reports_left(self.direction, 0);
        }
        entry
    }
}

/// The first poll that has not begun.
#[inline]
pub(super) fn next_poll(pool: &Scheduler) -> u64 {
    pool.backend().poll_number() + 1
}

impl Drop for Shared {
    fn drop(&mut self) {
        let watch = self.listener.state.lock().watch.take();
        drop(watch);
    }
}

impl Queues {
    fn watch(descriptor: &Descriptor, pool: &Scheduler) -> Result<Arc<Self>> {
        let this = Arc::new(Self { object: descriptor.object.clone(), state: SpinLock::default() });
        let watch =
            Watch::new(pool.backend(), &descriptor.object, this.clone()).map_err(|cause| match cause.kind() {
                ErrorKind::PermissionDenied => Error::NotWaitable { cause },
                _ => Error::Os(cause),
            })?;
        this.state.lock().watch = Some(watch);
        Ok(this)
    }

    #[inline]
    fn serve(&self, direction: usize, poll: u64) {
        let mut deferred = Deferred::default();
        let mut state = self.state.lock();
        let (reports_left @ 1.., queue) = (state.reports_left[direction], &mut state.queues[direction]) else { return };
        let (is_last_chance, mut is_awaited, mut from) = (reports_left == 1, false, 0);
        while let Some((key, entry)) = queue.first_from(from) {
            from = key + 1;
            // An idle entry can re-arm without unmuting, so it must go before the descriptor is muted.
            let is_evicted = is_last_chance && entry.status().evict();
            let first_poll = entry.status().first_poll();
            is_awaited |= first_poll.is_some();
            let claim = first_poll.filter(|&first| first <= poll).and_then(|_| self.object.claim_reported());
            let posted =
                claim.map(|claim| entry.fire(entry.is_reusable, &mut deferred).then(|| claim.keep()).is_some());
            if is_evicted || posted.is_some_and(|posted| !(posted && entry.is_reusable)) {
                queue.remove(key).into_iter().for_each(|entry| deferred.rest().entries.push(entry));
            }
        }
        let reports_left = match is_awaited {
            _ if self.object.reports_serve_one_wait() && queue.is_empty() => 0,
            true => UNWANTED_REPORTS,
            false => reports_left - 1,
        };
        state.set_reports_left(direction, reports_left);
        drop(state);
    }
}

impl Listener for Queues {
    fn ready(&self, ready: Interest, poll: Poll) {
        let directions = (0..2).filter(|&direction| ready.contains(DIRECTIONS[direction]));
        directions.for_each(|direction| self.serve(direction, poll.number));
    }
}
