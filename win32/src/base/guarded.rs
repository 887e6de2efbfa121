//! The guarded slot, which holds whatever a C handle, pool or object names. Its guard is a [hazard pointer](super::hazard).

use std::cell::UnsafeCell;
use std::time::{Duration, Instant};

use threadwell::Pool;
use threadwell::ffi::spin_wait;

use super::hazard::SlotState;
use super::hazard_records;

/// A value that threads visit by its key, which is never zero. A visitor must not close the slot that it is in.
pub struct Guarded<T> {
    state: SlotState,
    value: UnsafeCell<Option<T>>,
}

// SAFETY: visitors share the value, and it changes only while there are none.
unsafe impl<T: Send + Sync> Sync for Guarded<T> {}

impl<T> Default for Guarded<T> {
    fn default() -> Self {
        Self { state: SlotState::default(), value: None.into() }
    }
}

impl<T: Send + Sync> Guarded<T> {
    /// # Safety
    /// The slot is empty, and this thread has reserved it.
    pub unsafe fn open(&self, key: usize, value: T) {
        // SAFETY: the caller's promise, and an empty slot has no visitors.
        unsafe { *self.value.get() = Some(value) };
        self.state.open(key);
    }

    /// Gives an empty slot, which this thread has reserved, a key that no visitor has.
    pub fn mark(&self, key: usize) {
        self.state.open(key);
    }

    pub fn has_key(&self, key: usize) -> bool {
        self.state.has_key(key)
    }

    /// Lends the value, if the slot has `key`. `brief` must not run user code or wait for a peer.
    #[inline]
    pub fn visit<R>(&self, key: usize, brief: impl FnOnce(&T) -> R) -> Option<R> {
        // SAFETY: a fenced visit may race anything.
        unsafe { self.enter::<true, R>(key, brief) }
    }

    /// The same without the fence (c-resubmit).
    ///
    /// # Safety
    /// If the slot has `key`, it is emptied only after this returns, or as a result of something that `brief` does.
    #[inline]
    pub unsafe fn visit_unfenced<R>(&self, key: usize, brief: impl FnOnce(&T) -> R) -> Option<R> {
        // SAFETY: the caller's promise.
        unsafe { self.enter::<false, R>(key, brief) }
    }

    #[inline]
    unsafe fn enter<const IS_FENCED: bool, R>(&self, key: usize, brief: impl FnOnce(&T) -> R) -> Option<R> {
        // SAFETY: whoever empties the slot waits for this visit.
        let inside = || unsafe { &*self.value.get() }.as_ref().map(brief);
        self.state.visit::<IS_FENCED, _>(hazard_records::own(), key, inside).flatten()
    }

    /// Turns away new visitors with the key `old`. Returns true for the one caller that made the change.
    pub fn rekey(&self, old: usize, new: usize) -> bool {
        self.state.rekey(old, new)
    }

    /// Waits for the visitors that came before a `rekey`, with a key that had these `flags`. Returns false if
    /// `should_stop` returned true first.
    pub fn wait_for_visitors(&self, flags: usize, mut should_stop: impl FnMut() -> bool) -> bool {
        hazard_records::of(self.state.visitors()).all(|record| {
            let has_left = || !record.protects(&self.state, flags);
            has_left() || spin_wait(|| if has_left() { Some(true) } else { should_stop().then_some(false) })
        })
    }

    /// Runs `finish` once the visitors that came before a `rekey` have left. Returns false if that is still to come.
    ///
    /// A visitor may be starting a thread, which needs the loader's lock, and a closer in a library's destructor holds
    /// that lock. So after a short wait the default pool takes over.
    pub fn after_visitors(&'static self, finish: impl FnOnce() + Send + 'static) -> bool {
        /// Long enough for a visitor that was only preempted to run again.
        const LIMIT: Duration = Duration::from_millis(20);
        let mut start = None;
        if self.wait_for_visitors(0, || start.get_or_insert_with(Instant::now).elapsed() > LIMIT) {
            finish();
            return true;
        }
        let job = move || {
            threadwell::blocking(|| self.wait_for_visitors(0, || false));
            finish();
        };
        Pool::global().try_submit(job).map_err(|refused| (refused.callback)()).is_err()
    }

    /// Empties the slot if it has `key`, and gives the value to `finish` as [`after_visitors`](Self::after_visitors)
    /// does. Returns true for the one caller that closed it.
    pub fn close(&'static self, key: usize, finish: impl FnOnce(Option<T>) + Send + 'static) -> bool {
        let was_open = self.rekey(key, 0);
        if was_open {
            // SAFETY: this call closed the slot.
            unsafe { self.empty(finish) };
        }
        was_open
    }

    /// The second half of [`close`](Self::close).
    ///
    /// # Safety
    /// The caller has changed the key to zero.
    pub unsafe fn empty(&'static self, finish: impl FnOnce(Option<T>) + Send + 'static) {
        // SAFETY: the caller's promise, and the visitors will have left.
        self.after_visitors(move || finish(unsafe { (*self.value.get()).take() }));
    }
}
