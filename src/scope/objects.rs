//! Work, timers and waits that borrow. They are members of a cleanup group that the scope drains.

#![allow(unsafe_code)]

use super::Scope;
use crate::cancel::CancelSource;
use crate::environment::Environment;
use crate::error::Error;
use crate::group::CleanupGroup;
use crate::object::Instance;
use crate::sync::Outcome;
use crate::sys::sync::Mutex;
use crate::timer::Timer;
use crate::wait::Wait;
use crate::work::Work;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Release};

type Callback<'a, H, P> = Box<dyn Fn(&Instance<'_, H>, P) + Send + Sync + 'a>;
type Destructor<'a> = Box<dyn FnOnce() + Send + 'a>;

/// The group of a scope's work, timers and waits.
pub(super) struct Objects {
    pub(super) group: CleanupGroup,
    environment: Environment,
    /// An object has been made, or a callback of one has ended, since the owner last looked.
    pub(super) was_active: AtomicBool,
    /// There during `close`.
    deferred: Mutex<Option<Vec<Destructor<'static>>>>,
}

impl Objects {
    /// Drains the group, and only then drops the closures. Their destructors may make objects, which a drain would seal.
    pub(super) fn close(&self) {
        *self.deferred.lock() = Some(Vec::new());
        self.group.drain().expect("a scope's owner is not in one of its objects' callbacks");
        let deferred = self.deferred.lock().take();
        deferred.into_iter().flatten().for_each(|destructor| destructor());
    }
}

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
            scope.objects.get().inspect(|objects| objects.was_active.store(true, Release));
        });
        // SAFETY: only the lifetime changes. The object is in the group, and `Objects::close` drops every member's
        // closure. The scope does not end before that has closed each new object.
        unsafe { std::mem::transmute::<Callback<'scope, H, P>, Callback<'static, H, P>>(guarded) }
    }

    fn make<T>(&self, make: impl FnOnce(&Environment) -> T) -> T {
        let objects = self.objects.get_or_init(|| {
            let group = CleanupGroup::new();
            self.latch.cancel.watch(&(Arc::downgrade(group.members()) as _));
            let environment = self.environment.clone().group(&group);
            Box::new(Objects { environment, group, was_active: false.into(), deferred: Mutex::default() })
        });
        // The cancel may have come before the group, or a drain may have ended it.
        if self.latch.cancel.is_cancelled() {
            objects.group.request_cancel();
        }
        let object = make(&objects.environment);
        // Pairs with the Acquire in `wait_for_others`: the drain that follows finds the object in the group.
        objects.was_active.store(true, Release);
        if self.scheduler().refuses() {
            self.latch.note_error(Error::ShutDown);
        }
        object
    }
}

/// A closure whose destructor's panic, too, comes out of the scope.
struct Reported<'scope, 'env, F: Send + 'scope> {
    callback: Option<F>,
    scope: &'scope Scope<'scope, 'env>,
}

impl<F: Send> Drop for Reported<'_, '_, F> {
    fn drop(&mut self) {
        let (callback, scope) = (self.callback.take(), self.scope);
        let destructor = move || scope.latch.catch_panic(|| drop(callback));
        if let Some(objects) = scope.objects.get()
            && let Some(deferred) = &mut *objects.deferred.lock()
        {
            // SAFETY: only the lifetime changes. `Objects::close` is under way, and calls it before the scope ends.
            deferred.push(unsafe { std::mem::transmute::<Destructor<'_>, Destructor<'static>>(Box::new(destructor)) });
        } else {
            destructor();
        }
    }
}
