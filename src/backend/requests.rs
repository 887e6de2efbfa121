//! What a pool knows of its requests: how many there are, and whom a shutdown must tell.
//!
//! Each thread counts in a stripe of its own, and the counts only rise. A request is `started`, then `ended`, then
//! `delivered`, so a reader that sums a later count first never sees too few requests.

use crate::sys::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use crate::sys::sync::{Mutex, thread_number};
use crossbeam_utils::CachePadded;
use slab::Slab;
use std::sync::{OnceLock, Weak};

const STRIPES: usize = 16;

/// What a pool's shutdown must tell. It is called with no lock held.
pub(crate) trait Stoppable: Send + Sync {
    /// Aborts what could wait for ever, and writes too if `discard`. It does not block.
    fn shut_down(&self, discard: bool);
}

#[derive(Default)]
pub(crate) struct Requests {
    counts: OnceLock<Box<[CachePadded<Counts>; STRIPES]>>,
    streams: Mutex<Streams>,
    is_shut: AtomicBool,
}

#[derive(Default)]
struct Counts {
    started: AtomicUsize,
    ended: AtomicUsize,
    delivered: AtomicUsize,
}

#[derive(Default)]
struct Streams {
    list: Slab<Weak<dyn Stoppable>>,
    discard: bool,
}

impl Requests {
    #[inline]
    pub fn note_started(&self, count: usize) {
        self.own().started.fetch_add(count, SeqCst);
    }

    #[inline]
    pub fn note_ended(&self, count: usize) {
        self.own().ended.fetch_add(count, SeqCst);
    }

    /// Returns true if a shutdown may be waiting for this.
    #[inline]
    pub(super) fn note_delivered(&self, count: usize) -> bool {
        self.own().delivered.fetch_add(count, SeqCst);
        self.is_shut.load(SeqCst)
    }

    pub fn in_flight(&self) -> usize {
        self.started_but_not(|counts| &counts.ended)
    }

    /// Returns true if the completion of an accepted request has yet to be posted. A shutdown waits for that.
    pub fn any_undelivered(&self) -> bool {
        self.started_but_not(|counts| &counts.delivered) != 0
    }

    /// Has a shutdown tell `stream`, and returns the key for `unlist`. If one has begun, it returns that
    /// shutdown's `discard` as the error, and the caller must tell the stream.
    pub fn list(&self, stream: Weak<dyn Stoppable>) -> Result<usize, bool> {
        let mut streams = self.streams.lock();
        if self.is_shut.load(SeqCst) { Err(streams.discard) } else { Ok(streams.list.insert(stream)) }
    }

    pub fn unlist(&self, key: usize) {
        let list = &mut self.streams.lock().list;
        list.remove(key);
        if list.is_empty() {
            *list = Slab::new();
        }
    }

    /// Returns true once a shutdown has begun.
    pub fn is_shut(&self) -> bool {
        self.is_shut.load(SeqCst)
    }

    /// Closes every stream that has had to wait, now and from now on. It does not block.
    pub fn shut_down(&self, discard: bool) {
        let mut streams = self.streams.lock();
        self.is_shut.store(true, SeqCst);
        streams.discard |= discard;
        let list: Vec<_> = streams.list.iter().map(|(_, stream)| stream.clone()).collect();
        drop(streams);
        list.iter().filter_map(Weak::upgrade).for_each(|stream| stream.shut_down(discard));
    }

    #[inline]
    fn own(&self) -> &Counts {
        &self.counts.get_or_init(Box::default)[thread_number() % STRIPES]
    }

    fn started_but_not(&self, later: fn(&Counts) -> &AtomicUsize) -> usize {
        let Some(stripes) = self.counts.get() else { return 0 };
        let sum = |count: fn(&Counts) -> &AtomicUsize| {
            stripes.iter().fold(0usize, |sum, counts| sum.wrapping_add(count(counts).load(SeqCst)))
        };
        let later = sum(later);
        sum(|counts| &counts.started).wrapping_sub(later)
    }
}
