//! Back-pressure: a limit on the one-off callbacks that a pool has queued.
//!
//! A callback that waited for room in its own pool could be waiting for itself, and so could one in a cycle of pools
//! that feed each other. The submit that would close such a cycle goes past the limit instead.

use super::Scheduler;
use super::context::{blocking, with_current};
use crate::error::{Error, Result};
use crate::sys::fork::PerProcess;
use crate::sys::sync::{Mutex, Parker};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

pub(crate) struct Bound {
    limit: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    queued: usize,
    /// By ticket, so oldest first. A slot that becomes free is handed to the first, so nobody can overtake them.
    waiters: BTreeMap<u64, Waker>,
    tickets: u64,
    /// Nobody waits any more, since a reservation may keep its room for ever.
    is_shut: bool,
}

impl State {
    fn add_waiter(&mut self, waker: Waker) -> u64 {
        self.tickets += 1;
        self.waiters.insert(self.tickets, waker);
        self.tickets
    }
}

/// One queued callback's share of the limit. Drop it as the callback starts.
pub(crate) struct QueueSlot(Arc<Bound>);

impl Bound {
    pub(super) fn new(limit: usize) -> Result<Arc<Self>> {
        if limit == 0 { Err(Error::ZeroQueue) } else { Ok(Arc::new(Self { limit, state: Mutex::default() })) }
    }

    pub(super) fn try_acquire(self: &Arc<Self>) -> Result<QueueSlot> {
        let mut state = self.state.lock();
        if state.queued >= self.limit {
            return Err(Error::QueueFull { limit: self.limit });
        }
        state.queued += 1;
        Ok(QueueSlot(self.clone()))
    }

    /// Waits for room in `pool`, unless that could deadlock or the job is about to be refused.
    #[cold]
    pub(super) fn acquire(self: &Arc<Self>, pool: &Scheduler) -> QueueSlot {
        self.try_acquire().unwrap_or_else(|_| {
            let edge = with_current(|own| Edge::add(own, pool));
            let (parker, mut state) = (Arc::new(Parker::default()), self.state.lock());
            if state.queued < self.limit || matches!(edge, Some(None)) || state.is_shut {
                state.queued += 1;
            } else {
                state.add_waiter(parker.clone().into());
                drop(state);
                blocking(|| parker.park(None));
            }
            QueueSlot(self.clone())
        })
    }

    /// Lets all who wait for room, now or later, go past the limit, to be refused by `pool`.
    pub(super) fn shut_down(&self, pool: &Scheduler) {
        let mut state = self.state.lock();
        let waiters = std::mem::take(&mut state.waiters);
        state.queued += waiters.len();
        state.is_shut = true;
        drop(state);
        waiters.into_values().for_each(|waiter| pool.catch_panic(|| waiter.wake()));
    }

    pub(super) async fn acquire_async(self: &Arc<Self>) -> QueueSlot {
        let mut waiter = Waiter { bound: self, ticket: None };
        std::future::poll_fn(|context| waiter.poll(context)).await
    }
}

/// A future's place among the waiters. Once it has left their list, it owns a slot.
struct Waiter<'a> {
    bound: &'a Arc<Bound>,
    ticket: Option<u64>,
}

impl Waiter<'_> {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<QueueSlot> {
        // A waker's clone and drop are user code, so both happen outside the lock.
        let mut waker = context.waker().clone();
        let mut state = self.bound.state.lock();
        let has_room = state.queued < self.bound.limit || state.is_shut;
        match self.ticket.map(|ticket| state.waiters.get_mut(&ticket)) {
            None if has_room => state.queued += 1,
            None => {
                self.ticket = Some(state.add_waiter(waker));
                return Poll::Pending;
            }
            Some(Some(listed)) => {
                std::mem::swap(listed, &mut waker);
                return Poll::Pending;
            }
            Some(None) => self.ticket = None,
        }
        Poll::Ready(QueueSlot(self.bound.clone()))
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        if let Some(None) = self.ticket.map(|ticket| self.bound.state.lock().waiters.remove(&ticket)) {
            drop(QueueSlot(self.bound.clone()));
        }
    }
}

impl Drop for QueueSlot {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        let heir = if state.queued == self.0.limit { state.waiters.pop_first() } else { None };
        state.queued -= usize::from(heir.is_none());
        drop(state);
        heir.into_iter().for_each(|(_, heir)| heir.wake());
    }
}

/// For each worker that is waiting for room: the addresses of its pool and of the full one.
static EDGES: PerProcess<Mutex<Vec<(usize, usize)>>> = PerProcess::new(Default::default);

/// One entry in `EDGES`.
struct Edge(usize, usize);

impl Edge {
    /// Returns nothing if it would close a cycle.
    fn add(own: &Scheduler, full: &Scheduler) -> Option<Self> {
        let [own, full] = [own, full].map(|pool| std::ptr::from_ref(pool).addr());
        if own == full {
            return None;
        }
        let mut edges = EDGES.lock();
        let (mut reached, mut next) = (vec![full], 0);
        while let Some(&pool) = reached.get(next) {
            next += 1;
            for &(from, to) in edges.iter() {
                if from == pool && !reached.contains(&to) {
                    reached.push(to);
                }
            }
        }
        (!reached.contains(&own)).then(|| {
            edges.push((own, full));
            Self(own, full)
        })
    }
}

impl Drop for Edge {
    fn drop(&mut self) {
        let mut edges = EDGES.lock();
        let at = edges.iter().position(|&edge| edge == (self.0, self.1)).expect("it was added");
        edges.swap_remove(at);
    }
}
