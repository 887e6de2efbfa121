//! The crate's only locks and ways to sleep: the standard library's, or loom's stand-ins under `--cfg loom`.

pub(crate) mod barrier;
#[cfg(all(test, loom))]
pub(crate) mod loom_models;
mod parker;
pub(crate) mod parking;
mod spin;
mod spin_lock;
mod stripes;

pub(crate) use parker::Parker;
pub(crate) use spin::{Adaptive, Spinner, pause, spin_before_sleep, spin_until, spin_wait};
pub(crate) use spin_lock::{SpinGuard, SpinLock};
pub(crate) use stripes::{MOST_STRIPES, Stripes, stripes_for, thread_number};

use std::sync::PoisonError;

#[cfg(loom)]
use loom::sync as chosen;
#[cfg(not(loom))]
use std::sync as chosen;

pub(crate) use chosen::{MutexGuard, atomic};
#[cfg(loom)]
pub(crate) use loom::{cell::UnsafeCell, hint::spin_loop, thread};
#[cfg(not(loom))]
pub(crate) use std::{hint::spin_loop, thread};

/// A mutex without poisoning: no user code runs under our locks, so a panic cannot leave one half done.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(chosen::Mutex<T>);

impl<T> Mutex<T> {
    #[cfg(not(loom))]
    pub(crate) const fn new(value: T) -> Self {
        Self(chosen::Mutex::new(value))
    }

    #[cfg(loom)]
    pub(crate) fn new(value: T) -> Self {
        Self(chosen::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[cfg(all(unix, not(loom)))]
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }

    #[cfg(loom)]
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        // loom blocks a thread that it has preempted here, as if it were in `lock`, and then reports a deadlock.
        loom::stop_exploring();
        let guard = self.0.try_lock().ok();
        loom::explore();
        guard
    }
}

/// `std`'s cell behind loom's interface, which lets a model check each access.
#[cfg(not(loom))]
#[derive(Debug, Default)]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(loom))]
impl<T> UnsafeCell<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline(always)]
    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}

/// Declares a thread-local `Cell` with no destructor, which loom keeps apart for its threads.
macro_rules! thread_cell {
    ($(#[$doc:meta])* static $name:ident: $kind:ty = $initial:expr) => {
        #[cfg(not(loom))]
        thread_local!($(#[$doc])* static $name: std::cell::Cell<$kind> = const { std::cell::Cell::new($initial) });
        #[cfg(loom)]
        static $name: $crate::sys::sync::ModelCell<$kind> = {
            loom::thread_local!(static KEY: std::cell::Cell<$kind> = std::cell::Cell::new($initial));
            $crate::sys::sync::ModelCell(&KEY, || $initial)
        };
    };
}
pub(crate) use thread_cell;

/// loom destroys even a `Cell` when its thread ends, and from then on this one holds its initial value.
#[cfg(loom)]
pub(crate) struct ModelCell<T: 'static>(pub &'static loom::thread::LocalKey<std::cell::Cell<T>>, pub fn() -> T);

#[cfg(loom)]
impl<T: Copy> ModelCell<T> {
    pub(crate) fn get(&self) -> T {
        self.0.try_with(std::cell::Cell::get).unwrap_or_else(|_| self.1())
    }

    pub(crate) fn set(&self, value: T) {
        _ = self.0.try_with(|cell| cell.set(value));
    }

    pub(crate) fn replace(&self, value: T) -> T {
        self.0.try_with(|cell| cell.replace(value)).unwrap_or_else(|_| self.1())
    }
}

/// Runs `model` under every schedule with at most this many preemptions.
#[cfg(all(test, loom))]
pub(crate) fn model(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.max_branches = 10_000;
    builder.check(model);
}
