//! Counting a scope's callbacks without a cache line that every thread writes.
//!
//! A callback is counted on the *stripe* of the thread that submits it, and `root` counts the stripes that are not at
//! zero. Only a thread that is itself counted can submit, so the root cannot reach zero while a stripe is on its way
//! up. The owner's stripe starts with a large bias instead, and the owner keeps its submissions to itself until it
//! publishes them: otherwise it would fight the workers for that line on every callback.

#![allow(unsafe_code)]

use crate::cancel::{CancelContext, Flag};
use crate::error::Error;
use crate::scheduler::{PanicPayload, Scheduler, report_panic, with_current};
use crate::sys::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering::*};
use crate::sys::sync::{Mutex, parking};
use crossbeam_utils::CachePadded;
use std::cell::UnsafeCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

const BIAS: u64 = 1 << 62;
/// In `unpublished`, once the bias is gone.
const PUBLISHED: u64 = u64::MAX;
/// In `root`: the owner has parked.
const AWAITED: usize = 1 << (usize::BITS - 1);

/// In this order, so that `failure` keeps what the owner writes a cache line from what its callbacks write. An
/// aligned allocation would cost several times as much.
#[repr(C)]
pub(super) struct Latch {
    others: OnceLock<Box<[CachePadded<Stripe>]>>,
    /// The owner's submissions. Only it reads or writes this.
    unpublished: AtomicU64,
    failure: OnceLock<Mutex<Failure>>,
    own: Stripe,
    root: AtomicUsize,
    /// What the callbacks run under.
    context: UnsafeCell<CancelContext>,
    stripes: u16,
    cancels_on_panic: bool,
    pub(super) cancel: Flag,
    /// The id of the scope's pool.
    pool: u64,
}

// SAFETY: `context` is written before the latch is shared.
unsafe impl Sync for Latch {}

#[derive(Default)]
pub(super) struct Failure {
    /// In order. A task's has a flag that is set if the task is joined, which deals with it.
    pub(super) panics: Vec<(PanicPayload, Option<Arc<AtomicBool>>)>,
    /// The first.
    pub(super) error: Option<Error>,
}

struct Stripe {
    count: AtomicU64,
    latch: AtomicPtr<Latch>,
}

impl Stripe {
    fn new(count: u64, latch: *const Latch) -> Self {
        Self { count: AtomicU64::new(count), latch: AtomicPtr::new(latch.cast_mut()) }
    }
}

impl Latch {
    /// The calling thread is the owner.
    #[inline(always)]
    pub(super) fn new(pool: u64, cores: usize, cancels_on_panic: bool) -> Self {
        Self {
            others: OnceLock::new(),
            unpublished: AtomicU64::new(0),
            failure: OnceLock::new(),
            own: Stripe::new(BIAS, std::ptr::null()),
            root: AtomicUsize::new(1),
            context: UnsafeCell::new(CancelContext::NONE),
            stripes: crate::sys::sync::stripes_for(cores) as u16,
            cancels_on_panic,
            cancel: Flag::default(),
            pool,
        }
    }

    /// Call it before anything is entered, and do not move the latch afterwards. The caller returns only once the latch
    /// is clear.
    #[inline]
    pub(super) fn open(&self) {
        self.own.latch.store(std::ptr::from_ref(self).cast_mut(), Relaxed);
        // SAFETY: nothing reads it until something has been entered.
        unsafe { *self.context.get() = CancelContext::current() };
    }

    /// That of the scope's body. It is valid until the latch is clear.
    #[inline]
    pub(super) fn context(&self) -> CancelContext {
        // SAFETY: only `open` writes it.
        unsafe { *self.context.get() }
    }

    /// Counts a callback that the owner submits.
    ///
    /// # Safety
    /// The caller is the owner. The latch is open, and stays alive until it has been published and found clear.
    #[inline]
    pub(super) unsafe fn enter_own(&self) -> Entry {
        match self.unpublished.load(Relaxed) {
            PUBLISHED => self.enter_on(&self.own),
            count => {
                self.unpublished.store(count + 1, Relaxed);
                Entry(NonNull::from(&self.own))
            }
        }
    }

    /// Counts a callback that another thread submits. `key` should differ between threads.
    ///
    /// # Safety
    /// As `enter_own`, for a caller that the owner will wait for before it last finds the latch clear.
    #[inline]
    pub(super) unsafe fn enter(&self, key: usize) -> Entry {
        let others = self.others.get_or_init(|| (0..self.stripes).map(|_| Stripe::new(0, self).into()).collect());
        self.enter_on(&others[key & (others.len() - 1)])
    }

    #[inline]
    fn enter_on(&self, stripe: &Stripe) -> Entry {
        // Relaxed, as for an `Arc`: the end of the caller's own entry publishes both.
        if stripe.count.fetch_add(1, Relaxed) == 0 {
            self.root.fetch_add(1, Relaxed);
        }
        Entry(stripe.into())
    }

    /// The owner, once, trades the bias for the number of its submissions.
    #[inline]
    pub(super) fn publish_own_count(&self) {
        let excess = BIAS - self.unpublished.load(Relaxed);
        self.unpublished.store(PUBLISHED, Relaxed);
        // Pairs with the drop of an `Entry`.
        if self.own.count.fetch_sub(excess, AcqRel) == excess {
            self.root.fetch_sub(1, Release);
        }
    }

    /// Whether it is published and every entry has ended. The owner is unparked when that comes about.
    #[inline]
    pub(super) fn is_clear(&self) -> bool {
        // Pairs with the Release in `stripe_emptied`.
        self.root.load(Acquire) & !AWAITED == 0
    }

    /// Under which the owner parks.
    #[inline]
    pub(super) fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Asks to be unparked. Returns false if the latch is clear already.
    pub(super) fn mark_awaited(&self) -> bool {
        self.root.fetch_or(AWAITED, Acquire) & !AWAITED != 0
    }

    /// Keeps a panic for the owner, unless it has one to resume already and this thread can reach the pool's handler.
    #[cold]
    pub(super) fn note_panic(&self, payload: PanicPayload, is_joined: Option<Arc<AtomicBool>>) {
        let mut failure = self.failure().lock();
        let has_one = failure.panics.last().is_some_and(|(_, is_joined)| is_joined.is_none());
        if has_one && with_current(Scheduler::id) == Some(self.pool) {
            drop(failure);
            return report_panic(payload);
        }
        failure.panics.push((payload, is_joined));
        drop(failure);
        if self.cancels_on_panic {
            self.cancel.set();
        }
    }

    /// It comes before any callback's.
    #[cold]
    pub(super) fn note_body_panic(&self, payload: PanicPayload) {
        self.failure().lock().panics.insert(0, (payload, None));
        if self.cancels_on_panic {
            self.cancel.set();
        }
    }

    /// Runs user code, whose panic comes out of the scope.
    #[inline(always)]
    pub(super) fn catch_panic(&self, code: impl FnOnce()) {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(code)) {
            self.note_panic(payload, None);
        }
    }

    #[cold]
    pub(super) fn note_error(&self, error: Error) {
        self.failure().lock().error.get_or_insert(error);
    }

    #[inline]
    pub(super) fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    fn failure(&self) -> &Mutex<Failure> {
        self.failure.get_or_init(Mutex::default)
    }

    pub(super) fn take_failure(&self) -> Failure {
        std::mem::take(&mut self.failure().lock())
    }
}

/// One counted callback, until it is dropped.
pub(super) struct Entry(NonNull<Stripe>);

// SAFETY: it stands for a shared reference to a latch, which is `Sync`.
unsafe impl Send for Entry {}

impl Entry {
    pub(super) fn latch(&self) -> &Latch {
        // SAFETY: the latch is not clear, and so is alive, while this entry is.
        unsafe { &*self.0.as_ref().latch.load(Relaxed) }
    }
}

impl Drop for Entry {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the latch is alive until this step, and after it for the one that empties the stripe.
        unsafe {
            // Each callback happens before the step that empties its stripe.
            if (*self.0.as_ptr()).count.fetch_sub(1, AcqRel) == 1 {
                stripe_emptied((*self.0.as_ptr()).latch.load(Relaxed));
            }
        }
    }
}

/// # Safety
/// The root still counts the stripe.
#[cold]
unsafe fn stripe_emptied(latch: *const Latch) {
    // SAFETY: the caller's promise. The latch may be gone as soon as the root falls, so only its address is used after.
    // Pairs with the Acquire in `is_clear`.
    if unsafe { (*latch).root.fetch_sub(1, Release) } == AWAITED + 1 {
        parking::unpark_all(latch.addr());
    }
}
