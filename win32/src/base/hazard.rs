//! Hazard pointers: threads use a slot without writing to a cache line that they share. `tests/loom.rs` models this.
//!
//! A thread that visits a slot, in [`SlotState::visit`]:
//! 1. writes the slot's address into one of the `hazards` of its own [`Record`];
//! 2. adds its `signature` to the slot's `visitors`, unless it is there from an earlier visit;
//! 3. fences, and goes in if the slot still has its `key`;
//! 4. clears the hazard when it leaves.
//!
//! A thread that closes the slot:
//! 1. changes the `key` and fences, in [`SlotState::rekey`];
//! 2. reads `visitors`, in [`SlotState::visitors`];
//! 3. waits until none of those records [`protects`](Record::protects) the slot.
//!
//! One of the two fences comes first, so the visitor sees the new key or the closer sees the visitor. `visitors` is a
//! Bloom filter, which keeps the cost of a close from growing with the number of threads that never used the slot.

use std::sync::atomic::Ordering::*;
#[cfg(not(loom))]
use std::sync::atomic::{AtomicU64, AtomicUsize, fence};

#[cfg(loom)]
use loom::sync::atomic::{AtomicU64, AtomicUsize, fence};

/// Records lie in a square grid of this side. A signature has one bit for the column, and one for the row.
pub const SIDE: usize = 32;
/// The most slots that a thread can be in at once. The library's calls nest three deep.
const DEPTH: usize = if cfg!(loom) { 2 } else { 6 };

/// The low bits of a key, in which a slot's user may keep a state.
const KEY_FLAGS: usize = 3;

/// One thread's hazard pointers.
#[repr(align(128))]
pub struct Record {
    /// Slot addresses, each with the flags of the visit's key, or zeroes.
    hazards: [AtomicUsize; DEPTH],
    signature: u64,
}

impl Record {
    pub fn new(row: usize, column: usize) -> Self {
        Self { hazards: Default::default(), signature: 1 << (SIDE + row) | 1 << column }
    }

    /// Returns true if the thread is inside `slot` with a key that has every one of `flags`.
    pub fn protects(&self, slot: &SlotState, flags: usize) -> bool {
        // Pairs with both Releases in `visit`: either can be the first store that this sees after a visit.
        self.hazards.iter().any(|hazard| hazard.load(Acquire) & (!KEY_FLAGS | flags) == slot.address() | flags)
    }
}

/// The rows and the columns in which a slot's visitors have their records.
#[derive(Clone, Copy)]
pub struct Visitors(u64);

impl Visitors {
    pub fn rows(self) -> impl Iterator<Item = usize> {
        set_bits((self.0 >> SIDE) as u32)
    }

    pub fn columns(self) -> impl Iterator<Item = usize> {
        set_bits(self.0 as u32)
    }
}

fn set_bits(word: u32) -> impl Iterator<Item = usize> {
    let nonzero = |word: u32| (word != 0).then_some(word);
    std::iter::successors(nonzero(word), move |word| nonzero(word & (word - 1)))
        .map(|word| word.trailing_zeros() as usize)
}

#[derive(Default)]
pub struct SlotState {
    /// Zero while the slot is vacant.
    key: AtomicUsize,
    visitors: AtomicU64,
}

impl SlotState {
    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Lets visitors in. Those of the slot's last value must have left.
    pub fn open(&self, key: usize) {
        self.visitors.store(0, Relaxed);
        // Pairs with the Acquire in `has_key`.
        self.key.store(key, Release);
    }

    #[inline]
    pub fn has_key(&self, key: usize) -> bool {
        self.key.load(Acquire) == key
    }

    /// Runs `inside` if the slot has `key`. `record` is this thread's.
    ///
    /// Without `IS_FENCED`, step 3 is left out. A closer then sees the visit only if something that `inside` did
    /// happens before the close.
    #[inline]
    pub fn visit<const IS_FENCED: bool, R>(
        &self,
        record: &Record,
        key: usize,
        inside: impl FnOnce() -> R,
    ) -> Option<R> {
        if !self.has_key(key) {
            return None;
        }
        let hazard = record.hazards.iter().find(|hazard| hazard.load(Relaxed) == 0).expect("visits nest too deeply");
        hazard.store(self.address() | key & KEY_FLAGS, Release);
        if self.visitors.load(Relaxed) & record.signature != record.signature {
            self.visitors.fetch_or(record.signature, Relaxed);
        }
        if IS_FENCED {
            fence(SeqCst);
        }
        let result = if !IS_FENCED || self.has_key(key) { Some(inside()) } else { None };
        hazard.store(0, Release);
        result
    }

    /// Turns away new visitors with the key `old`. Returns true for the one caller that made the change.
    pub fn rekey(&self, old: usize, new: usize) -> bool {
        self.key.compare_exchange(old, new, AcqRel, Relaxed).inspect(|_| fence(SeqCst)).is_ok()
    }

    /// Includes every thread that is still inside with a key that [`rekey`](Self::rekey) has replaced.
    pub fn visitors(&self) -> Visitors {
        Visitors(self.visitors.load(Relaxed))
    }
}
