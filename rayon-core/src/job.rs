//! Which of the global pool's `indices` the running job holds, or may borrow.
//!
//! An index is released when the innermost closure in which it was first asked for returns. So a holder waits only for
//! what it has started while holding, and lends the index to that. Waits alone therefore never use the indices up.

use crate::indices::{self, Claim};
use std::cell::Cell;
use std::sync::Mutex;

#[derive(Clone, Copy)]
struct State {
    claim: Option<Claim>,
    /// The nearest that holds an index. Valid until the job ends.
    ancestor: Option<&'static Ancestor>,
    /// False in what threadwell itself has given this thread, whose end goes unseen here.
    is_job: bool,
    may_run_unrelated_forks: bool,
}

thread_local! {
    static STATE: Cell<State> = const { Cell::new(State { claim: None, ancestor: None, is_job: false, may_run_unrelated_forks: true }) };
    /// The thread is in a pool, and neither its job nor an ancestor holds an index. This is all that most joins read.
    static IS_PLAIN: Cell<bool> = const { Cell::new(false) };
}

#[inline]
fn set(state: State) {
    STATE.set(state);
    IS_PLAIN.set(state.claim.is_none() && state.ancestor.is_none());
}

#[inline(always)]
pub(crate) fn is_plain() -> bool {
    IS_PLAIN.get()
}

pub(crate) fn set_in_pool(is_in_pool: bool) {
    IS_PLAIN.set(is_in_pool);
}

/// Runs `code` as a job of its own, on a pool's thread.
#[inline(always)]
pub(crate) fn run<R>(ancestor: Option<&Ancestor>, code: impl FnOnce() -> R) -> R {
    struct Restore(State);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            drop(Release);
            set(self.0);
        }
    }
    let outer = Restore(STATE.get());
    // SAFETY: `outer` takes it out before the borrow ends.
    let ancestor = ancestor.map(|ancestor| unsafe { &*std::ptr::from_ref(ancestor) });
    set(State { claim: None, ancestor, is_job: true, ..outer.0 });
    code()
}

/// Until this job ends, a yield on its thread runs no fork.
pub(crate) fn forbid_unrelated_forks() {
    set(State { may_run_unrelated_forks: false, ..STATE.get() });
}

pub(crate) fn may_run_unrelated_forks() -> bool {
    STATE.get().may_run_unrelated_forks
}

/// The job's index, which it may have to wait for. There are `count` to begin with.
#[inline]
pub(crate) fn index(count: usize) -> Option<usize> {
    let state = Some(STATE.get()).filter(|state| state.is_job)?;
    let lent = || {
        let ancestors = std::iter::successors(state.ancestor, |it| it.parent);
        ancestors.filter(|it| it.is_waiting.lock().is_ok_and(|it| *it)).filter_map(|it| it.claim).collect()
    };
    let claim = state.claim.unwrap_or_else(|| indices::claim(count, &lent));
    set(State { claim: Some(claim), ..state });
    Some(claim.index())
}

/// A job, as those see it that it has started and will wait for.
pub(crate) struct Ancestor {
    claim: Option<Claim>,
    is_waiting: Mutex<bool>,
    parent: Option<&'static Ancestor>,
}

impl Ancestor {
    /// The running job. Keep it only until the caller returns.
    #[inline]
    pub(crate) fn here() -> Self {
        let State { claim, ancestor, .. } = STATE.get();
        Self { claim, is_waiting: Mutex::new(false), parent: ancestor }
    }

    #[inline]
    pub(crate) fn has_index(&self) -> bool {
        self.claim.is_some()
    }

    #[inline]
    pub(crate) fn for_descendants(&self) -> Option<&Self> {
        if self.has_index() { Some(self) } else { self.parent }
    }

    /// The job will not use its index again until the descendants have ended.
    #[inline]
    pub(crate) fn begin_wait(&self) {
        if self.has_index() {
            *self.is_waiting.lock().expect("nothing panics under this lock") = true;
        }
    }
}

/// Ends a closure that began with no index.
pub(crate) struct Release;

impl Drop for Release {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        extern "C" fn release() {
            let state = STATE.get();
            if let Some(claim) = state.claim {
                set(State { claim: None, ..state });
                indices::release(claim);
            }
        }
        if !is_plain() {
            release();
        }
    }
}

/// Ends a closure after which its job waits.
pub(crate) struct BeginWait<'a>(pub(crate) &'a Ancestor);

impl Drop for BeginWait<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.0.has_index() { self.0.begin_wait() } else { drop(Release) }
    }
}
