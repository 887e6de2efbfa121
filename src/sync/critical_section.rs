//! A recursive lock that lives in its user's memory.
//!
//! One word holds the owner's id and a `CONTENDED` bit. Threads park in a table outside the section, so the swap that
//! leaves it is the last access to its memory, and the next owner may free it at once.
//!
//! No wake-up is lost:
//!
//! 1. `enter_contended` parks only if, under the table's lock, it finds the section owned and sets `CONTENDED`.
//! 2. `leave` clears the bit and, if it was set, takes the same lock to unpark one thread.
//! 3. That thread sets the bit again for the others, whether it enters or parks again.

use super::signal::ThreadId;
use crate::error::{Error, Result};
use crate::sys::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sys::sync::atomic::{AtomicU32, AtomicU64};
use crate::sys::sync::{parking, spin_before_sleep};
use std::marker::PhantomData;

const FREE: u64 = 0;
const CONTENDED: u64 = 1;

/// A recursive lock for short stretches of code. It allocates nothing, and makes no system call unless it is contended.
///
/// Unlike a [`RecursiveMutex`](crate::RecursiveMutex) it cannot be waited for with a timeout or among other objects,
/// is not fair, and is never abandoned. The pool does not add threads for callbacks that merely queue for it.
///
/// ```
/// static SECTION: threadwell::CriticalSection = threadwell::CriticalSection::new();
/// let _outer = SECTION.enter();
/// let _inner = SECTION.enter();
/// assert_eq!(SECTION.depth(), 2);
/// ```
#[derive(Debug, Default)]
pub struct CriticalSection {
    word: AtomicU64,
    /// How often the owner is inside. Only the owner touches it, so it needs no ordering of its own.
    depth: AtomicU32,
}

/// One level of ownership of a [`CriticalSection`], given up when dropped. It stays on its thread.
#[derive(Debug)]
#[must_use = "the section is left when the guard is dropped"]
pub struct CriticalSectionGuard<'a> {
    section: &'a CriticalSection,
    not_send: PhantomData<*const ()>,
}

impl CriticalSection {
    /// A section that nobody is inside.
    #[cfg(not(loom))]
    pub const fn new() -> Self {
        Self { word: AtomicU64::new(FREE), depth: AtomicU32::new(0) }
    }

    /// Blocks until no other thread is inside, and enters.
    #[inline]
    pub fn enter(&self) -> CriticalSectionGuard<'_> {
        self.try_enter().unwrap_or_else(|| {
            self.enter_contended();
            self.add_level()
        })
    }

    /// Enters, unless another thread is inside.
    #[inline]
    pub fn try_enter(&self) -> Option<CriticalSectionGuard<'_>> {
        let me = ThreadId::current().0.get();
        self.try_lock(me).or_else(|word| if word & !CONTENDED == me { Ok(word) } else { Err(word) }).ok()?;
        Some(self.add_level())
    }

    /// Leaves once, after [`CriticalSectionGuard::keep`].
    ///
    /// # Errors
    /// [`Error::NotOwner`] if this thread is not inside.
    ///
    /// ```
    /// let section = threadwell::CriticalSection::new();
    /// section.enter().keep();
    /// assert!(section.leave().is_ok());
    /// assert!(section.leave().is_err());
    /// ```
    #[inline]
    pub fn leave(&self) -> Result<()> {
        let depth = self.depth().checked_sub(1).ok_or(Error::NotOwner)?;
        self.depth.store(depth, Relaxed);
        let address = self.address();
        // Release, with the Acquire in `try_lock`.
        if depth == 0 && self.word.swap(FREE, Release) & CONTENDED != 0 {
            parking::unpark_one(address);
        }
        Ok(())
    }

    /// How many times the calling thread has entered and not yet left.
    #[inline]
    pub fn depth(&self) -> u32 {
        // Relaxed: only this thread writes or erases its own id.
        let inside = self.word.load(Relaxed) & !CONTENDED == ThreadId::current().0.get();
        if inside { self.depth.load(Relaxed) } else { 0 }
    }

    #[inline]
    fn try_lock(&self, word: u64) -> Result<u64, u64> {
        // Acquire, with the Release in `leave`.
        self.word.compare_exchange(FREE, word, Acquire, Relaxed)
    }

    #[inline]
    fn add_level(&self) -> CriticalSectionGuard<'_> {
        let depth = self.depth.load(Relaxed).checked_add(1).expect("a critical section was entered 2^32 times");
        self.depth.store(depth, Relaxed);
        CriticalSectionGuard { section: self, not_send: PhantomData }
    }

    #[cold]
    fn enter_contended(&self) {
        let me = ThreadId::current().0.get();
        let backoff = crossbeam_utils::Backoff::new();
        let try_again = || {
            // Each look takes the cache line from the holder.
            backoff.spin();
            self.word.load(Relaxed) == FREE && self.try_lock(me).is_ok()
        };
        if spin_before_sleep(try_again) {
            return;
        }
        // Relaxed: the table's lock orders this with `unpark_one`.
        let mark = || self.word.fetch_update(Relaxed, Relaxed, |word| (word != FREE).then_some(word | CONTENDED));
        while self.try_lock(me | CONTENDED).is_err() {
            parking::park_if(self.address(), || mark().is_ok(), None);
        }
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

impl CriticalSectionGuard<'_> {
    /// Stays inside with no guard, until [`CriticalSection::leave`] or
    /// [`Instance::leave_on_return`](crate::Instance::leave_on_return).
    #[inline]
    pub fn keep(self) {
        std::mem::forget(self);
    }
}

impl Drop for CriticalSectionGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        // It fails only if this level was already left by hand.
        let _ = self.section.leave();
    }
}
