//! The requests of one direction, in the order started. Any of them can be taken out without a scan.
//!
//! A stream's go one at a time. So do a file's, which keeps its position and its appends in order, and makes a sync
//! cover the writes before it. Only reads with an offset, and writes with an offset that bypass the cache, overlap.
//! Buffered writes lose nothing by that, as the file systems lock the file for each.

use crate::backend::{Op, Operation};
use crate::io::completion::Completion;
use crate::scheduler::Handle;
use crate::sys::kind::Kind;
use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::time::Instant;

/// The most requests that are offloaded at once.
const DEPTH: usize = 128;
/// The entries' worth of memory that an empty queue keeps.
const SPARE: usize = 256;

pub(super) struct Queue<T> {
    /// In order of number, so the offloaded ones come first. One taken from the middle leaves a gap, which has no
    /// value. The first is never a gap.
    entries: VecDeque<Entry<T>>,
    len: usize,
    offloaded: usize,
    last_offloaded: u64,
    deadlines: BTreeSet<(Instant, u64)>,
}

pub(super) struct Entry<T> {
    pub number: u64,
    /// While it is offloaded, only its operation and offset are here.
    pub op: Op,
    pub value: Option<T>,
    deadline: Option<Instant>,
    /// While it is offloaded, the pool that counts it.
    pub offloaded_to: Option<Arc<Handle>>,
    /// The error that it was cancelled for while it was offloaded.
    pub cancelled: Option<i32>,
}

impl<T> Queue<T> {
    pub fn new() -> Self {
        Self { entries: VecDeque::new(), len: 0, offloaded: 0, last_offloaded: 0, deadlines: BTreeSet::new() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Each `number` must be above the last. Returns true if no other request is waiting for its turn.
    #[inline(always)]
    pub fn push(&mut self, number: u64, op: Op, value: T, deadline: Option<Instant>) -> bool {
        // Most connections never have a second request in one direction.
        if self.entries.capacity() == 0 {
            self.entries.reserve_exact(1);
        }
        self.entries.push_back(Entry { number, op, value: Some(value), deadline, offloaded_to: None, cancelled: None });
        self.deadlines.extend(deadline.map(|deadline| (deadline, number)));
        self.len += 1;
        self.len == self.offloaded + 1
    }

    /// The index of the first request that is not offloaded, if those that are leave room for it.
    #[inline]
    pub fn next(&self, kind: Kind) -> Option<usize> {
        match self.offloaded {
            _ if self.offloaded == self.len => None,
            0 => Some(0),
            1..DEPTH if overlaps(kind, &self[0].op) => {
                let start = self.entries.partition_point(|entry| entry.number <= self.last_offloaded);
                let index = (start..).find(|&index| self[index].value.is_some());
                index.filter(|&index| overlaps(kind, &self[index].op))
            }
            _ => None,
        }
    }

    /// Swaps the operation of the `next` request for a blank one, and returns its number.
    #[inline(always)]
    pub fn offload(&mut self, index: usize, kind: Kind, pool: Arc<Handle>, op: &mut Op) -> u64 {
        // What the disk has begun cannot time out.
        if let Kind::File(_) = kind {
            self.clear_deadline(index);
        }
        let entry = &mut self.entries[index];
        entry.offloaded_to = Some(pool);
        (self.offloaded, self.last_offloaded) = (self.offloaded + 1, entry.number);
        std::mem::swap(&mut entry.op, op);
        (entry.op.operation, entry.op.offset) = (op.operation, op.offset);
        entry.number
    }

    /// Undoes `offload`. Returns the request's index, and its pool.
    #[inline(always)]
    pub fn take_back(&mut self, number: u64, op: &mut Op) -> (usize, Arc<Handle>) {
        let index = self.find(number).expect("an operation comes back once");
        std::mem::swap(&mut self[index].op, op);
        self.offloaded -= 1;
        (index, self[index].offloaded_to.take().expect("it was offloaded"))
    }

    pub fn pool_of(&self, number: u64) -> Arc<Handle> {
        self.find(number).and_then(|index| self[index].offloaded_to.clone()).expect("it is offloaded")
    }

    #[inline]
    pub fn find(&self, number: u64) -> Option<usize> {
        if self.entries.front()?.number == number {
            return Some(0);
        }
        self.entries.binary_search_by_key(&number, |entry| entry.number).ok().filter(|&at| self[at].value.is_some())
    }

    /// Ends a request that is not offloaded. It changes the indices of the others.
    #[inline(always)]
    pub fn remove(&mut self, index: usize, result: io::Result<()>) -> Completion<T> {
        self.clear_deadline(index);
        let Entry { op, value, .. } = &mut self[index];
        let completion = Completion::new(op, result, value.take().expect("a request ends once"));
        self.len -= 1;
        self.close_gaps();
        completion
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entry<T>> {
        self.entries.iter().filter(|entry| entry.value.is_some())
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Entry<T>> {
        self.entries.iter_mut().filter(|entry| entry.value.is_some())
    }

    /// Each with its request's number, the earliest first.
    pub fn deadlines(&self) -> impl Iterator<Item = (Instant, u64)> {
        self.deadlines.iter().copied()
    }

    #[inline]
    pub fn clear_deadline(&mut self, index: usize) {
        if let Some(deadline) = self[index].deadline.take() {
            self.deadlines.remove(&(deadline, self[index].number));
        }
    }

    fn close_gaps(&mut self) {
        while self.entries.front().is_some_and(|entry| entry.value.is_none()) {
            self.entries.pop_front();
        }
        if self.entries.len() > 2 * self.len {
            self.entries.retain(|entry| entry.value.is_some());
        }
        if self.entries.capacity() > SPARE.max(4 * self.entries.len()) {
            self.entries.shrink_to(SPARE.max(2 * self.entries.len()));
        }
    }
}

impl<T> Index<usize> for Queue<T> {
    type Output = Entry<T>;

    #[inline]
    fn index(&self, index: usize) -> &Entry<T> {
        &self.entries[index]
    }
}

impl<T> IndexMut<usize> for Queue<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Entry<T> {
        &mut self.entries[index]
    }
}

#[inline]
fn overlaps(kind: Kind, op: &Op) -> bool {
    let Kind::File(mode) = kind else { return false };
    op.offset.is_some()
        && (op.operation == Operation::Read || op.operation == Operation::Write && mode.direct && !mode.append)
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::io::Request;
    use std::time::Duration;

    proptest::proptest! {
        #[test]
        fn it_acts_as_a_plain_list_and_its_gaps_stay_few(steps: Vec<(bool, u8, Option<u8>)>) {
            let (start, mut queue, mut list) = (Instant::now(), Queue::new(), Vec::new());
            for (number, (pushes, choice, seconds)) in (1..).zip(steps) {
                if pushes || choice > 170 || list.is_empty() {
                    let deadline = seconds.map(|seconds| start + Duration::from_secs(seconds.into()));
                    assert_eq!(queue.push(number, Request::readable().op, number, deadline), list.is_empty());
                    list.push((deadline, number));
                } else {
                    let (_, number) = list.remove(usize::from(choice) % list.len());
                    assert_eq!(queue.remove(queue.find(number).unwrap(), Ok(())).value, number);
                    assert_eq!(queue.find(number), None);
                }
                let deadlines = BTreeSet::from_iter(list.iter().filter_map(|&(time, number)| Some((time?, number))));
                assert!(queue.deadlines().eq(deadlines));
                assert!(queue.iter().map(|entry| entry.number).eq(list.iter().map(|entry| entry.1)));
                assert!(queue.len() == list.len() && queue.entries.len() <= 2 * list.len());
            }
        }
    }
}
