//! Tasks that borrow.
//!
//! The scope counts a task's closure and not its job, so it need not wait for the job of a task that a joiner has run.
//! That job borrows nothing: the closure is gone, and the result is dropped by the handle or before the entry ends.

#![allow(unsafe_code)]

use super::Scope;
use crate::cancel::{CancelContext, CancelSource};
use crate::error::{Error, panic_message};
use crate::pool::Pool;
use crate::scheduler::PanicPayload;
use crate::sys::sync::atomic::AtomicBool;
use crate::task::state::{self, Promise, Scoping, cancelled};
use crate::task::{Task, TaskJob};
use std::mem::MaybeUninit;
use std::sync::Arc;

impl<'scope> Scope<'scope, '_> {
    /// Like [`submit`](Self::submit), and gives a handle to the result. A panic comes out of the scope only if the task
    /// has not been joined by then.
    ///
    /// Joining a task that has not started runs it on the joining thread, if that is a worker of the pool. A task of
    /// the default pool may be run so by any thread.
    ///
    /// ```
    /// let text = String::from("one two\nthree");
    /// let counts = threadwell::scope(|s| {
    ///     let words = s.spawn(|| text.split_whitespace().count());
    ///     (text.lines().count(), words.join())
    /// });
    /// assert!(matches!(counts, (2, Ok(3))));
    /// ```
    #[inline(never)]
    pub fn spawn<T: Send + 'scope>(&'scope self, callback: impl FnOnce() -> T + Send + 'scope) -> Task<T> {
        let (settings, scheduler) = (self.environment.settings(), self.scheduler());
        // A private pool's maximum and thread hooks are promises about where its callbacks run.
        let allows_any_thread = !self.is_indirect && Pool::is_global(scheduler) && !scheduler.is_serial();
        let scoping = if allows_any_thread { Scoping::AnyThread } else { Scoping::Workers };
        let slot = scheduler.acquire_slot();
        // Hidden from the compiler, which would take its borrows to last until `start` returns. They end with the entry.
        let (mut callback, entry) = (MaybeUninit::new(callback), self.enter());
        let start = move |promise: Promise<T>, run: bool| {
            let latch = entry.latch();
            if !run && !promise.0.cancel.is_cancelled() {
                latch.note_error(Error::ShutDown);
            }
            if !run || latch.cancel.is_cancelled() {
                latch.catch_panic(|| promise.finish(cancelled()));
                // SAFETY: it has not been taken.
                return latch.catch_panic(|| unsafe { callback.assume_init_drop() });
            }
            // SAFETY: it has not been taken, and the entry keeps the context valid.
            let result = unsafe {
                let call = || promise.catch(|| callback.assume_init_read()());
                // Its own object goes in front again, so that its group is found before the owner's.
                let own = CancelContext::current();
                if promise.0.needs_object {
                    latch.context().add_to_current(|| own.add_to_current(call))
                } else {
                    latch.context().run(call)
                }
            };
            let keep_panic = |payload: PanicPayload| {
                let (message, is_joined) = (panic_message(&*payload), Arc::new(AtomicBool::new(false)));
                latch.note_panic(payload, Some(is_joined.clone()));
                Box::new((Error::Panicked { message }, Some(is_joined)))
            };
            latch.catch_panic(|| promise.finish(result.map_err(keep_panic)));
        };
        // SAFETY: `'scope` lasts until the latch is clear, and the entry is in it.
        let (receiver, job) = unsafe { state::new_borrowing(settings, scoping, slot, start) };
        if self.is_indirect {
            receiver.0.queue(settings, job);
            self.unstarted.iter().for_each(|unstarted| unstarted.add(&receiver.0, &self.latch.cancel));
        } else {
            self.push(TaskJob(Some(job), self.tag()));
        }
        Task::new(receiver)
    }
}
