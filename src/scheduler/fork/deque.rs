//! One thread's forks: a list of frames on its stack, of which other threads steal the oldest.
//!
//! The frames from `bottom` up to `base` have been stolen, and those from there to `head` are pending.
//!
//! 1. The owner pops a frame by clearing its parent's `child`, and then reads `base`.
//! 2. A thief sets `LOCKED` in `base`, and then reads that frame's `child`.
//!
//! One of the two sees the other, though the owner has no fence. The thief pays for both: it waits until the owner has
//! answered with `NOTICED`, or else uses `barrier::heavy`. While no such barrier is ready, and for a few steps
//! after `expect_thieves`, `FENCED` sends every step of the owner's to the slow path, which fences.
//!
//! A thief reads only the frame at `base` and its child. The owner needs the lock to lower `base`, so both are alive.

#![allow(unsafe_code)]

use crate::sys::sync::atomic::{AtomicPtr, AtomicU8, AtomicUsize, Ordering::*, fence};
use crate::sys::sync::{barrier, parking, spin_until, spin_wait};
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::compiler_fence;
use std::time::{Duration, Instant};

const LOCKED: usize = 1;
const NOTICED: usize = 2;
const FENCED: usize = 4;
const FLAGS: usize = 7;

const RUNNING: u8 = 0;
const AWAITED: u8 = 1;
const DONE: u8 = 2;

/// An owner that is forking answers within this time. The barrier interrupts it, and costs both more (benchmark
/// `rayon-blake3`).
const PATIENCE: Duration = Duration::from_micros(6);
/// The forks made just after `expect_thieves` are the largest, and the likeliest to be stolen. This many fences cost far
/// less than one barrier (benchmark `rayon-hashbrown`).
const FENCED_STEPS: u8 = if cfg!(loom) { 1 } else { 32 };

/// The start of a fork's record, which also holds its closure and result.
#[repr(align(8))]
pub(super) struct Frame {
    child: AtomicPtr<Frame>,
    run: unsafe fn(*mut Frame),
    /// Written by the thief, under the lock.
    theft: UnsafeCell<MaybeUninit<Theft>>,
}

struct Theft {
    progress: AtomicU8,
    /// The stolen frame that the owner was running, which waits for this one.
    ancestor: *mut Frame,
}

impl Frame {
    /// A thief calls `run` once with the frame's address. It must not unwind.
    #[inline(always)]
    pub(super) fn new(run: unsafe fn(*mut Self)) -> Self {
        Self { child: AtomicPtr::new(null_mut()), run, theft: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    /// One that stands for a scope's jobs, so that their forks have an ancestor. It is in no deque.
    pub(super) fn of_scope(ancestor: *mut Self) -> Self {
        let theft = MaybeUninit::new(Theft { progress: AtomicU8::new(RUNNING), ancestor });
        Self { theft: UnsafeCell::new(theft), ..Self::new(|_| ()) }
    }

    /// Whether `awaited` is `frame` or one of its ancestors.
    ///
    /// # Safety
    /// `frame` is null, or stolen or a scope's, and cannot end during the call.
    pub(super) unsafe fn is_under(frame: *mut Self, awaited: *mut Self) -> bool {
        // SAFETY: the caller's promise, and each ancestor waits for the one before.
        let next = |&frame: &NonNull<Self>| NonNull::new(unsafe { Self::theft(frame.as_ptr()) }.ancestor);
        std::iter::successors(NonNull::new(frame), next).any(|frame| frame.as_ptr() == awaited)
    }

    /// # Safety
    /// `frame` has been stolen, and its owner waits for it throughout `'a`.
    unsafe fn theft<'a>(frame: *mut Self) -> &'a Theft {
        // SAFETY: the caller's promise.
        unsafe { (*(*frame).theft.get()).assume_init_ref() }
    }
}

/// One that `Frame::of_scope` has made.
pub(super) struct ScopeFrame(pub(super) *mut Frame);

// SAFETY: nothing writes such a frame.
unsafe impl Send for ScopeFrame {}

pub(super) struct Deque {
    /// Only the owner writes it.
    head: AtomicPtr<Frame>,
    base: AtomicPtr<Frame>,
    /// How often a fork has been pushed with none pending. While it stays the same, the pending ones only get older.
    serial: AtomicUsize,
    /// The stolen frame of which the pending ones are descendants. It changes under the lock.
    running: AtomicPtr<Frame>,
    /// How many more steps the owner fences. Only it uses this.
    fenced_steps: std::sync::atomic::AtomicU8,
    bottom: Frame,
}

// SAFETY: the one cell, in `bottom`, is never used.
unsafe impl Sync for Deque {}
// SAFETY: as above.
unsafe impl Send for Deque {}

impl Deque {
    /// Call `pin` before anything else.
    pub(super) fn new() -> Self {
        let null = || AtomicPtr::new(null_mut());
        let (serial, fenced_steps) = (AtomicUsize::new(0), 0.into());
        Self { head: null(), base: null(), serial, running: null(), fenced_steps, bottom: Frame::new(|_| ()) }
    }

    /// From now on it must not move.
    pub(super) fn pin(&self) {
        let bottom = std::ptr::from_ref(&self.bottom).cast_mut();
        self.head.store(bottom, Relaxed);
        self.base.store(bottom.map_addr(|at| at | FENCED), Relaxed);
    }

    /// For the owner, as it begins a stolen fork or a raw pool's outermost join.
    pub(super) fn expect_thieves(&self) {
        self.fenced_steps.store(FENCED_STEPS, Relaxed);
        // A thief that sees the flag sees the steps that had no fence. Pairs with its fence in `steal_unless`.
        _ = self.base.fetch_update(Release, Relaxed, |base| Some(base.map_addr(|at| at | FENCED)));
    }

    /// Returns the frame's parent, and true if the caller must go on with `finish_push`.
    ///
    /// # Safety
    /// The caller is the owner. It keeps the frame in place until it has popped it, and pops newer ones first.
    #[inline(always)]
    pub(super) unsafe fn push(&self, frame: *mut Frame) -> (*mut Frame, bool) {
        let parent = self.head.load(Relaxed);
        // SAFETY: the parent has not been popped. Pairs with the Acquire in `steal_unless`.
        unsafe { (*parent).child.store(frame, Release) };
        self.head.store(frame, Relaxed);
        (parent, self.is_base_or_flagged(parent))
    }

    /// Returns true if the new fork is the only one pending.
    #[inline]
    pub(super) fn finish_push(&self, parent: *mut Frame) -> bool {
        let is_first = self.settled_base() == parent;
        if is_first {
            self.serial.store(self.serial.load(Relaxed).wrapping_add(1), Relaxed);
        }
        is_first
    }

    /// Step 1. Returns true if the caller must go on with `finish_pop`.
    ///
    /// # Safety
    /// The caller is the owner, and these are the newest frame and its parent.
    #[inline(always)]
    pub(super) unsafe fn pop(&self, frame: *mut Frame, parent: *mut Frame) -> bool {
        // SAFETY: the parent has not been popped.
        unsafe { (*parent).child.store(null_mut(), Relaxed) };
        self.head.store(parent, Relaxed);
        self.is_base_or_flagged(frame)
    }

    /// If the frame has been stolen, calls `wait`, which must return only once it is done. Returns true if so.
    ///
    /// # Safety
    /// It follows the `pop` of these frames.
    pub(super) unsafe fn finish_pop(&self, frame: *mut Frame, parent: *mut Frame, wait: impl FnOnce(Awaited)) -> bool {
        let is_stolen = self.settled_base() == frame;
        if is_stolen {
            // The forks that the owner makes while it waits lie on top of this one.
            self.head.store(frame, Relaxed);
            wait(Awaited(frame));
            self.lock_as_owner();
            self.head.store(parent, Relaxed);
            self.unlock(parent);
        }
        is_stolen
    }

    #[inline(always)]
    fn is_base_or_flagged(&self, frame: *mut Frame) -> bool {
        compiler_fence(SeqCst);
        let base = self.base.load(Relaxed);
        base == frame || base.addr() & FLAGS != 0
    }

    /// For the owner: `base`, at a moment when no thief is at work.
    #[inline]
    fn settled_base(&self) -> *mut Frame {
        if self.base.load(Relaxed).addr() & FENCED != 0 {
            fence(SeqCst);
            if let Some(left) = self.fenced_steps.load(Relaxed).checked_sub(1) {
                self.fenced_steps.store(left, Relaxed);
            } else if barrier::is_ready() {
                // Only while it is not locked, so a thief that has seen the flag can rely on it.
                let unfenced = |base: *mut Frame| (base.addr() & LOCKED == 0).then(|| without_flags(base));
                _ = self.base.fetch_update(Relaxed, Relaxed, unfenced);
            }
        }
        let attempt = || {
            // Pairs with the Release in `unlock`.
            let base = self.base.load(Acquire);
            if base.addr() & (LOCKED | NOTICED) == LOCKED {
                // Pairs with the Acquire in `steal_unless`.
                _ = self.base.compare_exchange(base, base.map_addr(|at| at | NOTICED), Release, Relaxed);
            }
            (base.addr() & LOCKED == 0).then(|| without_flags(base))
        };
        attempt().unwrap_or_else(|| spin_wait(attempt))
    }

    fn try_lock(&self) -> Option<*mut Frame> {
        let lock = |base: *mut Frame| (base.addr() & LOCKED == 0).then(|| base.map_addr(|at| at | LOCKED));
        // Pairs with the Release in `unlock`.
        self.base.fetch_update(Acquire, Relaxed, lock).ok().map(without_flags)
    }

    fn lock_as_owner(&self) -> *mut Frame {
        spin_wait(|| (self.settled_base(), self.try_lock()).1)
    }

    fn unlock(&self, base: *mut Frame) {
        self.base.swap(base.map_addr(|at| at | self.base.load(Relaxed).addr() & FENCED), Release);
    }

    /// The `serial`, and whether a fork seems to be pending. Each look costs the owner a cache miss.
    #[inline]
    pub(super) fn peek(&self) -> (usize, bool) {
        // In this order, or a push and a steal in between could hide a fork. Pairs with the Release in `unlock`.
        let base = without_flags(self.base.load(Acquire));
        (self.serial.load(Relaxed), self.head.load(Relaxed) != base)
    }

    pub(super) fn is_base(&self, frame: *mut Frame) -> bool {
        without_flags(self.base.load(Relaxed)) == frame
    }

    /// Step 2. Takes the oldest pending fork, or for a waiter, only if that descends from the one that it awaits.
    pub(super) fn steal(&self, only_under: Option<*mut Frame>) -> Option<Stolen> {
        self.steal_unless(only_under, || false)
    }

    /// `declines` is asked once there is a fork, under the lock. It sees all that the owner did before it made the fork.
    pub(super) fn steal_unless(
        &self,
        only_under: Option<*mut Frame>,
        declines: impl FnOnce() -> bool,
    ) -> Option<Stolen> {
        let (base, ancestor) = (self.try_lock()?, self.running.load(Relaxed));
        let mut stolen = None;
        // SAFETY: the owner needs the lock to finish its stolen frame.
        if only_under.is_none_or(|awaited| unsafe { Frame::is_under(ancestor, awaited) }) {
            if self.base.load(Relaxed).addr() & FENCED != 0 {
                fence(SeqCst);
            // Pairs with the Release in `settled_base`.
            } else if !spin_until(PATIENCE, || self.base.load(Acquire).addr() & NOTICED != 0) {
                barrier::heavy();
            }
            // SAFETY: see the top of the file. Pairs with the Release in `push`.
            stolen = NonNull::new(unsafe { (*base).child.load(Acquire) }).filter(|_| !declines());
        }
        if let Some(frame) = stolen {
            // SAFETY: as above, and the owner reads this only after the unlock.
            unsafe { (*frame.as_ref().theft.get()).write(Theft { progress: AtomicU8::new(RUNNING), ancestor }) };
        }
        self.unlock(stolen.map_or(base, NonNull::as_ptr));
        stolen.map(Stolen)
    }

    /// The frame under which the owner is running.
    pub(super) fn running(&self) -> *mut Frame {
        self.running.load(Relaxed)
    }

    /// Runs `code`, whose forks descend from `frame`, or with null, from nothing.
    ///
    /// # Safety
    /// The caller is the owner. The frame is stolen or a scope's, and outlives the call.
    #[inline]
    pub(super) unsafe fn under(&self, frame: *mut Frame, code: impl FnOnce()) {
        struct Restore<'a>(&'a Deque, *mut Frame);
        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                let base = self.0.lock_as_owner();
                self.0.running.store(self.1, Relaxed);
                self.0.unlock(base);
            }
        }
        let base = self.lock_as_owner();
        // Forks that are pending already do not descend from it.
        let outer = self.running.swap(if self.head.load(Relaxed) == base { frame } else { null_mut() }, Relaxed);
        self.unlock(base);
        let _restore = Restore(self, outer);
        code();
    }

    /// Runs a fork that the owner of this deque has stolen.
    pub(super) fn run(&self, Stolen(frame): Stolen) {
        let frame = frame.as_ptr();
        self.expect_thieves();
        // SAFETY: a frame is stolen once, its `run` does not unwind, and its owner waits for `DONE`.
        unsafe { self.under(frame, || ((*frame).run)(frame)) };
        // SAFETY: as above. After this step only the frame's address is used. Pairs with the Acquire in `is_done`.
        if unsafe { Frame::theft(frame) }.progress.swap(DONE, Release) == AWAITED {
            parking::unpark_one(frame.addr());
        }
    }
}

#[inline]
fn without_flags(base: *mut Frame) -> *mut Frame {
    base.map_addr(|at| at & !FLAGS)
}

/// A fork that its thief must run, since the owner waits for that.
#[must_use]
pub(in crate::scheduler) struct Stolen(NonNull<Frame>);

/// A stolen fork, as its owner sees it.
pub(super) struct Awaited(pub(super) *mut Frame);

impl Awaited {
    fn progress(&self) -> &AtomicU8 {
        // SAFETY: it exists only within `finish_pop`.
        &unsafe { Frame::theft(self.0) }.progress
    }

    pub(super) fn is_done(&self) -> bool {
        self.progress().load(Acquire) == DONE
    }

    /// Sleeps until it is done or `deadline`, or now and then for less.
    pub(super) fn park(&self, deadline: Option<Instant>) {
        let should_park = || self.progress().compare_exchange(RUNNING, AWAITED, Relaxed, Relaxed) != Err(DONE);
        parking::park_if(self.0.addr(), should_park, deadline);
    }
}
