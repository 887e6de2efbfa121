//! The thread indices of a global pool that has grown since the program counted its threads, and so has more threads than
//! indices.
//!
//! The first job to ask ends the growth, and from then on no job starts unless an index is left for it. Only those that
//! were under way by then may have to wait for one. That can deadlock, if such a job holds a lock which all the holders
//! want. An index is then added.

use std::cell::Cell;
use std::num::NonZeroU16;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use threadwell::rayon_support::{Observed, run_from_mailbox};

/// Between a waiting job's attempts.
const RETRY: Duration = Duration::from_millis(1);
/// Between looks at the holders' threads.
const PROBE: Duration = Duration::from_millis(10);
/// How long they may all be blocked before an index is added.
const PATIENCE: Duration = Duration::from_secs(5);

struct Table {
    /// For each index. Each has lent it to the next, or has been interrupted by it, and the last is using it.
    holders: Vec<Vec<Arc<Observed>>>,
    /// Since when every holder has been seen to be blocked, and when last.
    blocked: Option<(Instant, Instant)>,
}

fn table(count: usize) -> MutexGuard<'static, Table> {
    static TABLE: Mutex<Table> = Mutex::new(Table { holders: Vec::new(), blocked: None });
    let mut table = TABLE.lock().unwrap_or_else(PoisonError::into_inner);
    let count = count.max(table.holders.len());
    table.holders.resize(count, Vec::new());
    table
}

/// How many indices there are. `initial` is how many there were to begin with.
pub(crate) fn count(initial: usize) -> usize {
    table(initial).holders.len()
}

/// An index that is held, until `release`.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    index: u16,
    /// How many holders the index has, this one included.
    depth: NonZeroU16,
}

impl Claim {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.index.into()
    }
}

/// Waits for an index. `lent` returns the claims of the ancestors that are waiting.
#[cold]
pub(crate) fn claim(count: usize, lent: &dyn Fn() -> Vec<Claim>) -> Claim {
    thread_local! {
        static THIS_THREAD: Arc<Observed> = Arc::new(Observed::this_thread());
        /// Its scratch space may still be in this core's cache.
        static LAST: Cell<usize> = const { Cell::new(0) };
    }
    let thread = THIS_THREAD.with(Arc::clone);
    loop {
        let mut table = table(count);
        let holders = &table.holders;
        let is_lent = |claim: &Claim| holders[claim.index()].len() == claim.depth.get().into();
        let index = (holders.iter().position(|it| it.last().is_some_and(|last| Arc::ptr_eq(last, &thread))))
            .or_else(|| [LAST.get()].into_iter().chain(0..holders.len()).find(|&index| holders[index].is_empty()))
            .or_else(|| lent().into_iter().find(is_lent).map(Claim::index));
        if let Some(index) = index.or_else(|| table.end_deadlock(count)) {
            LAST.set(index);
            table.holders[index].push(thread);
            let depth = u16::try_from(table.holders[index].len()).ok().and_then(NonZeroU16::new);
            return Claim { index: index as u16, depth: depth.expect("a stack holds fewer jobs") };
        }
        drop(table);
        // A holder may be waiting for this thread's share of a broadcast.
        if !run_from_mailbox() {
            std::thread::sleep(RETRY);
        }
    }
}

pub(crate) fn release(claim: Claim) {
    let mut table = table(0);
    table.holders[claim.index()].pop();
    table.blocked = None;
}

impl Table {
    /// Returns a new index, if every holder has been blocked for too long.
    fn end_deadlock(&mut self, initial: usize) -> Option<usize> {
        let now = Instant::now();
        let (since, probed) = *self.blocked.get_or_insert((now, now));
        if now - probed < PROBE {
            return None;
        }
        let are_blocked = self.holders.iter().all(|it| it.last().is_some_and(|last| last.is_waiting()));
        self.blocked = are_blocked.then_some((since, now));
        let patience = if self.holders.len() == initial { PATIENCE } else { PROBE };
        (are_blocked && now - since >= patience).then(|| {
            self.blocked = None;
            self.holders.push(Vec::new());
            self.holders.len() - 1
        })
    }
}
