//! Work, timers and waits that borrow. They are members of a cleanup group that the scope drains.

#![allow(unsafe_code)]

use super::{Objects, Scope};
use crate::cancel::CancelSource;
use crate::environment::Environment;
use crate::error::Error;
use crate::group::CleanupGroup;
use crate::object::Instance;
use crate::sync::Outcome;
use crate::timer::Timer;
use crate::wait::Wait;
use crate::work::Work;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

type Callback<'a, H, P> = Box<dyn Fn(&Instance<'_, H>, P) + Send + Sync + 'a>;

impl<'scope> Scope<'scope, '_> {
    /// Makes a [`Work`] whose callback may borrow. The scope closes it, if nobody has, and the handle is then inert.
    /// Its panics come out of the scope, not out of `join`.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicU32, Ordering};
    ///
    /// let runs = AtomicU32::new(0);
    /// threadwell::scope(|s| {
    ///     let work = s.work(|_cx| _ = runs.fetch_add(1, Ordering::Relaxed));
    ///     (0..3).for_each(|_| _ = work.submit());
    /// });
    /// assert_eq!(runs.into_inner(), 3);
    /// ```
    pub fn work(&'scope self, callback: impl Fn(&Instance<'_, Work>) + Send + Sync + 'scope) -> Work {
        let callback = self.erase(move |instance, ()| callback(instance));
        self.make(|environment| Work::new(environment, move |instance| callback(instance, ())))
    }

    /// Makes a [`Timer`] whose callback may borrow, as [`work`](Self::work). The scope does not wait for it to expire.
    ///
    /// ```
    /// use std::time::Duration;
    /// use threadwell::{Event, Schedule};
    ///
    /// let (ticked, period) = (Event::auto_reset(), Duration::from_millis(1));
    /// let progress = threadwell::scope(|s| {
    ///     let progress = s.timer(|_cx| ticked.set());
    ///     progress.set(Schedule::after(period).every(period));
    ///     ticked.wait();
    ///     progress
    /// });
    /// assert!(!progress.is_set());
    /// ```
    pub fn timer(&'scope self, callback: impl Fn(&Instance<'_, Timer>) + Send + Sync + 'scope) -> Timer {
        let callback = self.erase(move |instance, ()| callback(instance));
        self.make(|environment| Timer::new(environment, move |instance| callback(instance, ())))
    }

    /// Makes a [`Wait`] whose callback may borrow, as [`work`](Self::work). The scope does not wait for a signal.
    pub fn wait(&'scope self, callback: impl Fn(&Instance<'_, Wait>, Outcome) + Send + Sync + 'scope) -> Wait {
        let callback = self.erase(callback);
        self.make(|environment| Wait::new(environment, callback))
    }

    /// The result must go to an object that `make` makes, or be dropped, before the caller returns.
    fn erase<H: 'static, P: 'static>(
        &'scope self,
        callback: impl Fn(&Instance<'_, H>, P) + Send + Sync + 'scope,
    ) -> Callback<'static, H, P> {
        let callback = Reported { callback: Some(callback), scope: self };
        let guarded: Callback<'scope, H, P> = Box::new(move |instance, payload| {
            let Reported { callback, scope } = &callback;
            let call = || callback.as_ref().expect("it is taken only to be dropped")(instance, payload);
            // SAFETY: the scope waits for its objects' callbacks.
            unsafe { scope.latch.context().add_to_current(|| scope.latch.catch_panic(call)) };
            scope.note_activity();
        });
        // SAFETY: only the lifetime changes. The object leaves the group only after its closure has been dropped, and
        // the scope does not end before it has found the group empty.
        unsafe { std::mem::transmute::<Callback<'scope, H, P>, Callback<'static, H, P>>(guarded) }
    }

    fn make<T>(&self, make: impl FnOnce(&Environment) -> T) -> T {
        let objects = self.objects.get_or_init(|| {
            let group = CleanupGroup::new();
            self.latch.cancel.watch(&(Arc::downgrade(group.members()) as _));
            Box::new(Objects { environment: self.environment.clone().group(&group), group, was_active: false.into() })
        });
        // The cancel may have come before the group.
        if self.latch.cancel.is_cancelled() {
            objects.group.request_cancel();
        }
        let object = make(&objects.environment);
        self.note_activity();
        if self.scheduler().refuses() {
            self.latch.note_error(Error::ShutDown);
        }
        object
    }

    fn note_activity(&self) {
        // Pairs with the Acquire in `wait_for_others`, whose next round finds the objects and jobs that were made.
        self.objects.get().inspect(|objects| objects.was_active.store(true, Release));
    }
}

/// A closure whose destructor's panic, too, comes out of the scope.
struct Reported<'scope, 'env, F> {
    callback: Option<F>,
    scope: &'scope Scope<'scope, 'env>,
}

impl<F> Drop for Reported<'_, '_, F> {
    fn drop(&mut self) {
        self.scope.latch.catch_panic(|| drop(self.callback.take()));
        self.scope.note_activity();
    }
}
