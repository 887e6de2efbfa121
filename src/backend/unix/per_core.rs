//! A poller for each core, for sockets under load.
//!
//! With one poller, a socket is served by whichever worker polls next, and its state crosses between cores with every
//! message. So a busy socket moves to the poller of the core that takes in its packets, and a busy worker polls that of
//! the core that it is on (benchmark `echo`). Nothing depends on that worker: the thread that polls the main poller
//! sleeps on them all, and polls any that has been neglected.

use crate::backend::Listener;
use crate::sys::interest::Interest;
use crate::sys::poller::{self, Events, MAX_OTHERS, Poller};
use crate::sys::set_bits;
use crate::sys::sync::Mutex;
use crossbeam_utils::CachePadded;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::*};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// A poller that its own core has not polled for this long is polled from elsewhere.
const NEGLECT: Duration = Duration::from_micros(500);

/// What one poll of one poller has found. The thread that polls holds its lock.
#[derive(Default)]
pub(super) struct Batch {
    pub events: Option<Events>,
    pub ready: Vec<(Arc<dyn Listener>, Interest)>,
}

#[derive(Default)]
pub(super) struct PerCore {
    locals: [OnceLock<Box<CorePoller>>; MAX_OTHERS],
    /// A bit for each of `locals` that has been made. A wake follows each change, so a sleeper sees it.
    made: AtomicU32,
}

pub(super) struct CorePoller {
    pub poller: Poller,
    pub batch: Mutex<Batch>,
    /// How many sockets it has. A wake follows each rise.
    pub len: CachePadded<AtomicUsize>,
    made_at: Instant,
    /// When its own core last came by, in nanoseconds from `made_at`. Only a hint.
    visited: CachePadded<AtomicU64>,
}

impl PerCore {
    /// One that has been made.
    pub fn get(&self, index: usize) -> &CorePoller {
        self.locals[index].wait()
    }

    /// Those that have sockets.
    #[inline]
    pub fn in_use(&self) -> impl Iterator<Item = &CorePoller> {
        set_bits(self.made.load(Acquire).into()).map(|index| self.get(index)).filter(|local| local.len() > 0)
    }

    /// That of this thread's core, if it has sockets. It then counts as not neglected.
    #[inline]
    pub fn visit_own(&self) -> Option<&CorePoller> {
        self.in_use().next()?;
        let local = self.locals[poller::current_core() % MAX_OTHERS].get().filter(|local| local.len() > 0)?;
        local.visited.store(local.made_at.elapsed().as_nanos() as u64, Relaxed);
        Some(local)
    }

    /// Where a socket that is at `current` should move, if its packets arrive on `core`. No poller takes much more than
    /// its share, since a fuller one would serve each socket less often.
    pub fn choose(&self, current: Option<usize>, core: usize, cores: usize) -> Option<usize> {
        let index = core % MAX_OTHERS;
        if cores == 1 || current == Some(index) {
            return None;
        }
        if self.locals[index].get().is_none() {
            let (poller, made_at) = (Poller::new().ok()?, Instant::now());
            let (batch, len, visited) = Default::default();
            self.locals[index].get_or_init(|| Box::new(CorePoller { poller, batch, len, made_at, visited }));
        }
        let made = self.made.fetch_or(1 << index, AcqRel) | 1 << index;
        let share = self.in_use().map(CorePoller::len).sum::<usize>() / cores.min(MAX_OTHERS);
        // Those left on the main poller would be served more often than the rest (benchmark `echo-5k`).
        let emptiest = set_bits(made.into()).min_by_key(|&index| self.get(index).len()).filter(|_| current.is_none());
        [Some(index), emptiest].into_iter().flatten().find(|&index| self.get(index).len() < share + share / 16 + 2)
    }
}

impl CorePoller {
    pub fn is_neglected(&self) -> bool {
        self.made_at.elapsed() > Duration::from_nanos(self.visited.load(Relaxed)) + NEGLECT
    }

    fn len(&self) -> usize {
        self.len.load(Relaxed)
    }
}
