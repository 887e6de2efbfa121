//! Threads that are parked under a key, usually the address of what they wait for.
//!
//! `parking_lot` does this in a table that a forked child inherits, with its locks held. A child gets this one empty.
//!
//! No wake-up is lost: a thread tests its condition and queues under the bucket's lock, and whoever changes the
//! condition takes that lock afterwards.

use super::{Mutex, Parker};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

type Bucket = Mutex<Parked>;

#[derive(Default)]
struct Parked {
    /// Oldest first.
    threads: VecDeque<(usize, Arc<Parker>)>,
    /// The last parker that was made, which is used again once everybody has let go of it.
    spare: Option<Arc<Parker>>,
}

#[cfg(not(loom))]
fn bucket(key: usize) -> &'static Bucket {
    use crate::sys::fork::PerProcess;
    /// A prime, so that keys spread over the table whatever their stride.
    const BUCKETS: usize = 251;
    static TABLE: PerProcess<[Bucket; BUCKETS]> = PerProcess::new(|| std::array::from_fn(|_| Bucket::default()));
    &TABLE[key % BUCKETS]
}

#[cfg(loom)]
fn bucket(_key: usize) -> &'static Bucket {
    loom::lazy_static!(static ref BUCKET: Bucket = Bucket::default(););
    &BUCKET
}

/// Sleeps until `key` is unparked, unless `should_park` returns false. Returns false if `deadline` came first.
///
/// `should_park` runs under a lock, so it must be short, and neither park nor unpark.
pub fn park_if(key: usize, should_park: impl FnOnce() -> bool, deadline: Option<Instant>) -> bool {
    let mut parked = bucket(key).lock();
    if !should_park() {
        return true;
    }
    let parker = parked.spare.get_or_insert_default();
    match Arc::get_mut(parker) {
        // An unpark may have come too late for its last user.
        Some(unused) if !cfg!(loom) => _ = unused.try_park(),
        _ => *parker = Arc::default(),
    }
    let parker = parker.clone();
    parked.threads.push_back((key, parker.clone()));
    drop(parked);
    parker.park(deadline) || {
        // An unpark that has taken the entry meanwhile counts, or it would be lost.
        let parked = &mut bucket(key).lock().threads;
        parked.iter().position(|(_, other)| Arc::ptr_eq(other, &parker)).and_then(|at| parked.remove(at)).is_none()
    }
}

/// Wakes the thread that has been parked longest under `key`. Returns false if there is none.
pub fn unpark_one(key: usize) -> bool {
    let mut parked = bucket(key).lock();
    let oldest = parked.threads.iter().position(|(other, _)| *other == key).and_then(|at| parked.threads.remove(at));
    drop(parked);
    oldest.inspect(|(_, parker)| _ = parker.unpark()).is_some()
}

/// Wakes every thread that is parked under `key`.
pub fn unpark_all(key: usize) {
    // The last, usually the only one, is woken after the unlock: it may take this core, and then need the lock.
    let mut last = None;
    bucket(key).lock().threads.retain(|(other, parker)| {
        if *other == key {
            last.replace(parker.clone()).inspect(|earlier| _ = earlier.unpark());
        }
        *other != key
    });
    last.inspect(|last| _ = last.unpark());
}
