//! A reader-writer lock in one word, which is zero when free. `tests/loom.rs` checks it.
//!
//! 1. A thread that cannot enter tries again `TRIES` times, then sets its `…_PARKED` flag and parks. A flag is set only
//!    while the lock is held, and readers give way to `WRITER_PARKED`. A reader that finds no writer parked also sets
//!    `READERS_DUE`.
//! 2. The last holder clears the word as it leaves. By the flags that it found, it unparks every reader and one writer.
//! 3. But if the readers came after a writer, it unparks only that, and leaves `READER_PARKED` and `READERS_DUE` in the
//!    word for the next holder. So a reader gives way once, and nobody starves.
//! 4. A writer that was unparked sets `WRITER_PARKED` again as it enters, for the writers behind it.
//!
//! Each Acquire pairs with the Release of whoever left before. The parking table's lock orders the flags.

#[cfg(not(loom))]
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::*;

#[cfg(loom)]
use loom::sync::atomic::AtomicU32;

#[cfg(not(loom))]
use threadwell::ffi::{park_if, unpark_all, unpark_one};

#[cfg(loom)]
use super::parking::{park_if, unpark_all, unpark_one};

const WRITER_PARKED: u32 = 1;
const READER_PARKED: u32 = 2;
const READERS_DUE: u32 = 4;
const WRITER: u32 = 8;
const READER: u32 = 16;

/// Tries before a sleep. Most holders leave within the first few, and the later ones yield.
const TRIES: u32 = if cfg!(loom) { 0 } else { 10 };
const SPINNING_TRIES: u32 = 4;

#[derive(Debug, Default)]
#[repr(transparent)]
pub struct LockWord(AtomicU32);

impl LockWord {
    #[cfg(not(loom))]
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    #[inline]
    pub fn try_write(&self) -> bool {
        self.0.compare_exchange(0, WRITER, Acquire, Relaxed).is_ok()
            || self.0.fetch_update(Acquire, Relaxed, |word| with_writer(word, 0)).is_ok()
    }

    #[inline]
    pub fn try_read(&self) -> bool {
        self.0.fetch_update(Acquire, Relaxed, with_reader).is_ok()
    }

    #[inline]
    pub fn write(&self) {
        if !self.try_write() {
            self.contend(WRITER_PARKED, with_writer);
        }
    }

    #[inline]
    pub fn read(&self) {
        if !self.try_read() {
            self.contend(READER_PARKED, |word, _| with_reader(word));
        }
    }

    /// `enter` gives the word with this thread inside, if it may go in. Its second argument is `flag` once the thread has parked.
    #[cold]
    fn contend(&self, flag: u32, enter: impl Fn(u32, u32) -> Option<u32>) {
        let (mut tries, mut inherited) = (0, 0);
        while let Err(word) = self.0.fetch_update(Acquire, Relaxed, |word| enter(word, inherited)) {
            tries += 1;
            let due = if flag == READER_PARKED && word & WRITER_PARKED == 0 { READERS_DUE } else { 0 };
            if tries <= TRIES && word & flag == 0 {
                pause(tries);
            } else if self.0.compare_exchange(word, word | flag | due, Relaxed, Relaxed).is_ok() {
                let must_wait = |word| word & flag != 0 && enter(word, 0).is_none();
                park_if(self.key(flag), || must_wait(self.0.load(Relaxed)), None);
                (tries, inherited) = (0, flag);
            }
        }
    }

    #[inline]
    pub fn end_write(&self) {
        let keys = self.keys();
        if self.0.compare_exchange(WRITER, 0, Release, Relaxed).is_err() {
            wake(keys, self.0.fetch_update(Release, Relaxed, |word| Some(vacated(word))).unwrap_or_else(|word| word));
        }
    }

    #[inline]
    pub fn end_read(&self) {
        let (keys, is_last) = (self.keys(), |word| word < 2 * READER);
        let left = self
            .0
            .fetch_update(Release, Relaxed, |word| Some(if is_last(word) { vacated(word) } else { word - READER }));
        wake(keys, left.ok().filter(|&word| is_last(word)).unwrap_or(0));
    }

    /// Frees the lock in a new child, where its waiters do not exist.
    pub fn clear(&self) {
        self.0.store(0, Relaxed);
    }

    pub fn has_writer(&self) -> bool {
        self.0.load(Relaxed) & WRITER != 0
    }

    pub fn has_readers(&self) -> bool {
        self.0.load(Relaxed) >= READER
    }

    /// Inverted, so that it is no address that the program waits on.
    fn key(&self, flag: u32) -> usize {
        !(std::ptr::from_ref(self).addr() + flag as usize)
    }

    /// Taken before leaving, after which the lock may be freed.
    fn keys(&self) -> (usize, usize) {
        (self.key(WRITER_PARKED), self.key(READER_PARKED))
    }
}

fn with_writer(word: u32, flag: u32) -> Option<u32> {
    (word < WRITER).then_some(word | WRITER | flag)
}

fn is_writer_first(word: u32) -> bool {
    word & (WRITER_PARKED | READER_PARKED | READERS_DUE) == WRITER_PARKED | READER_PARKED
}

/// The word that the last holder leaves.
fn vacated(word: u32) -> u32 {
    if is_writer_first(word) { READER_PARKED | READERS_DUE } else { 0 }
}

fn with_reader(word: u32) -> Option<u32> {
    (word & (WRITER | WRITER_PARKED) == 0).then(|| word + READER)
}

fn pause(tries: u32) {
    if tries <= SPINNING_TRIES {
        (0..1 << tries).for_each(|_| std::hint::spin_loop());
    } else {
        std::thread::yield_now();
    }
}

#[inline]
fn wake((writers, readers): (usize, usize), flags: u32) {
    let has_woken_writer = flags & WRITER_PARKED != 0 && unpark_one(writers);
    if flags & READER_PARKED != 0 && !(has_woken_writer && is_writer_first(flags)) {
        unpark_all(readers);
    }
}
