//! A table whose keys go stale: a key carries its slot's generation, so a reused slot refuses old keys.
//!
//! Slots never move and are never freed, so any number, however wrong, is safe to look up.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use threadwell::ffi::PerThread;

use super::fork::ForkSafeMutex;
use super::{fork_generation, memory};

/// Windows leaves the two low bits of a handle to the program.
const TAG_BITS: u32 = 2;
const CHUNK_SLOTS: usize = 1 << 12;
/// How many keys a thread takes from the table or gives back at a time. It keeps up to twice as many.
const BATCH: usize = 32;

/// Up to `CHUNKS * 4096` slots; `CHUNKS` is a power of two.
#[derive(Debug)]
pub struct Table<S, const CHUNKS: usize> {
    chunks: [OnceLock<Box<[S; CHUNK_SLOTS]>>; CHUNKS],
    vacant: CachePadded<ForkSafeMutex<Vacant>>,
    local: PerThread<RefCell<Local>>,
    /// The fork generation of the last process to reserve a slot, and how many slots it inherited. It reuses none of those.
    owner: AtomicU32,
    inherited: AtomicUsize,
    max_key: usize,
    quarantine: usize,
}

/// Keeps what every Create and Close writes off the lines that every call reads.
#[derive(Debug)]
#[repr(align(128))]
struct CachePadded<T>(T);

#[derive(Debug)]
struct Vacant {
    /// The next key of each released slot, oldest first.
    released: VecDeque<usize>,
    ever_used: usize,
}

/// Vacant slots that one thread has to itself, so that most of its Creates and Closes take no lock.
#[derive(Debug, Default)]
struct Local {
    keys: Vec<usize>,
    /// Where they go back to, and the fork generation in which they may.
    home: Option<(&'static ForkSafeMutex<Vacant>, u32)>,
}

impl Drop for Local {
    fn drop(&mut self) {
        self.home.filter(|home| home.1 == fork_generation()).inspect(|home| home.0.lock().released.extend(&self.keys));
    }
}

impl<S: Default, const CHUNKS: usize> Table<S, CHUNKS> {
    /// The first key, and the step from one generation to the next.
    const GENERATION: usize = (CHUNKS * CHUNK_SLOTS) << TAG_BITS;

    /// A released slot is not reused until `quarantine` others were released, which makes generations last.
    pub const fn new(max_key: usize, quarantine: usize) -> Self {
        let vacant = CachePadded(ForkSafeMutex::new(Vacant { released: VecDeque::new(), ever_used: 0 }));
        let (owner, inherited) = (AtomicU32::new(0), AtomicUsize::new(0));
        Self {
            chunks: [const { OnceLock::new() }; CHUNKS],
            vacant,
            local: PerThread::new(),
            owner,
            inherited,
            max_key,
            quarantine,
        }
    }

    /// A vacant slot and a fresh key for it, unless the table or memory is exhausted.
    pub fn reserve(&'static self) -> Option<(usize, &'static S)> {
        memory::check().ok()?;
        let key = self.take(&mut self.vacant.0.lock())?;
        Some((key, self.slot(key)?))
    }

    /// As `reserve`, for a table with no quarantine and slots to spare.
    #[inline]
    pub fn reserve_locally(&'static self) -> Option<(usize, &'static S)> {
        memory::check().ok()?;
        let key = self.with_local(|keys| {
            if keys.is_empty() {
                let mut vacant = self.vacant.0.lock();
                keys.extend(std::iter::from_fn(|| self.take(&mut vacant)).take(BATCH));
                keys.reverse();
            }
            keys.pop()
        });
        key.map_or_else(|| self.reserve(), |key| Some((key?, self.slot(key?)?)))
    }

    /// `None` if the system cannot keep a value for this thread.
    #[inline]
    fn with_local<R>(&'static self, call: impl FnOnce(&mut Vec<usize>) -> R) -> Option<R> {
        let lend = |local: &RefCell<Local>| {
            let mut local = local.borrow_mut();
            if local.home.is_none_or(|home| home.1 != fork_generation()) {
                *local = Local { keys: Vec::with_capacity(2 * BATCH), home: Some((&self.vacant.0, fork_generation())) };
            }
            call(&mut local.keys)
        };
        self.local.try_with(lend).ok()
    }

    fn take(&self, vacant: &mut Vacant) -> Option<usize> {
        if self.owner.load(Relaxed) != fork_generation() {
            vacant.released.clear();
            self.inherited.store(vacant.ever_used, Relaxed);
            // Pairs with the Acquire in `is_inherited`.
            self.owner.store(fork_generation(), Release);
        }
        let unused = if vacant.released.len() > self.quarantine { None } else { self.extend(vacant) };
        unused.or_else(|| vacant.released.pop_front())
    }

    fn extend(&self, vacant: &mut Vacant) -> Option<usize> {
        let index = vacant.ever_used;
        let chunk = self.chunks.get(index / CHUNK_SLOTS)?;
        if chunk.get().is_none() {
            // So that a release never allocates.
            vacant.released.try_reserve(index + CHUNK_SLOTS - vacant.released.len()).ok()?;
            chunk.set(new_chunk()?).ok()?;
        }
        vacant.ever_used += 1;
        Some(Self::GENERATION | index << TAG_BITS)
    }

    /// The slot that `key` would be in. The slot itself must remember which key it holds.
    #[inline]
    pub fn slot(&self, key: usize) -> Option<&S> {
        if key == 0 || key != untagged(key) {
            return None;
        }
        let index = Self::index(key);
        Some(&self.chunks[index / CHUNK_SLOTS].get()?[index % CHUNK_SLOTS])
    }

    fn index(key: usize) -> usize {
        (key % Self::GENERATION) >> TAG_BITS
    }

    /// Returns true if the slot of `key` was last filled by a process that this one was forked from.
    #[inline]
    pub fn is_inherited(&self, key: usize) -> bool {
        self.owner.load(Acquire) != fork_generation() || Self::index(key) < self.inherited.load(Relaxed)
    }

    /// Makes the slot of `key` vacant.
    pub fn release(&'static self, key: usize) {
        if !self.is_inherited(key) {
            self.vacant.0.lock().released.push_back(self.next_key(key));
        }
    }

    /// As `release`, after `reserve_locally`.
    #[inline]
    pub fn release_locally(&'static self, key: usize) {
        let keep = |keys: &mut Vec<usize>| {
            if keys.len() == 2 * BATCH {
                self.vacant.0.lock().released.extend(keys.drain(..BATCH));
            }
            keys.push(self.next_key(key));
        };
        // A thread's first use allocates, and during a shortage would keep a block of the reserve.
        if !self.is_inherited(key) && (super::memory::check().is_err() || self.with_local(keep).is_none()) {
            self.release(key);
        }
    }

    fn next_key(&self, key: usize) -> usize {
        let next = key + Self::GENERATION;
        if next > self.max_key { Self::GENERATION | (key % Self::GENERATION) } else { next }
    }
}

/// `key` without the bits that belong to the program.
#[inline]
pub fn untagged(key: usize) -> usize {
    key >> TAG_BITS << TAG_BITS
}

fn new_chunk<S: Default>() -> Option<Box<[S; CHUNK_SLOTS]>> {
    let mut slots = Vec::new();
    slots.try_reserve_exact(CHUNK_SLOTS).ok()?;
    slots.resize_with(CHUNK_SLOTS, S::default);
    slots.into_boxed_slice().try_into().ok()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn cycle(table: &'static Table<u8, 1>) -> usize {
        let (key, _) = table.reserve().unwrap();
        table.release(key);
        key
    }

    #[test]
    fn keys_repeat_only_after_every_generation_of_every_quarantined_slot() {
        const MAX_KEY: usize = 4 * Table::<u8, 1>::GENERATION - 1;
        static TABLE: Table<u8, 1> = Table::new(MAX_KEY, 9);
        let keys: Vec<_> = (0..31).map(|_| cycle(&TABLE)).collect();
        assert_eq!(keys[..30].iter().collect::<HashSet<_>>().len(), 30);
        assert_eq!(keys[30], keys[0]);
        assert!(keys.iter().all(|&key| key <= MAX_KEY));
    }

    #[test]
    fn threads_share_no_slot_and_give_theirs_back_as_they_end() {
        static TABLE: Table<u8, 8> = Table::new(usize::MAX / 2, 0);
        let take = |count| Vec::from_iter(std::iter::from_fn(|| Some(TABLE.reserve_locally()?.0)).take(count));
        let churn = move || take(1000).into_iter().for_each(|key| TABLE.release_locally(key));
        [(); 3].map(|()| std::thread::spawn(churn)).into_iter().for_each(|thread| thread.join().unwrap());
        let keys = take(usize::MAX);
        let slots = HashSet::<_>::from_iter(keys.iter().map(|&key| std::ptr::from_ref(TABLE.slot(key).unwrap())));
        assert_eq!((keys.len(), slots.len()), (8 * CHUNK_SLOTS, 8 * CHUNK_SLOTS));
    }

    #[test]
    fn a_full_table_refuses_until_a_slot_is_released() {
        static TABLE: Table<u8, 1> = Table::new(usize::MAX / 2, 100);
        let table = &TABLE;
        let keys: Vec<_> = std::iter::from_fn(|| Some(table.reserve()?.0)).collect();
        assert_eq!(keys.len(), CHUNK_SLOTS);
        table.release(keys[7]);
        assert!(table.reserve().is_some_and(|(key, _)| key != keys[7]));
    }
}
