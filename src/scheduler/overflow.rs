//! Threads for blocking system calls, in a pool that is at its maximum.
//!
//! A callback may be waiting for such a call with no worker left to make it. And a slow disk should not take the place
//! of a callback.

use super::Scheduler;
use super::context::as_service;
use crate::sys::sync::{Mutex, parking};
use std::collections::VecDeque;
use std::time::Instant;

const MAX_THREADS: usize = 16;

type Call = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct Overflow(Mutex<State>);

#[derive(Default)]
struct State {
    calls: VecDeque<Call>,
    threads: usize,
}

impl Overflow {
    /// If there is no thread and none can be created, the caller makes the call: late is better than lost.
    pub(super) fn submit(&self, scheduler: &Scheduler, call: Call) {
        self.0.lock().calls.push_back(call);
        if parking::unpark_one(self.key()) {
            return;
        }
        let mut state = self.0.lock();
        if state.threads == MAX_THREADS || state.calls.is_empty() {
            return;
        }
        state.threads += 1;
        drop(state);
        let pool = scheduler.to_arc();
        let body = move |_| as_service(&pool, || pool.overflow.run(&pool));
        if scheduler.threads.spawn("threadwell-io", 0, body).is_err() {
            let mut state = self.0.lock();
            state.threads -= 1;
            // All of them, since other callers may have counted on this thread.
            let stranded = if state.threads == 0 { std::mem::take(&mut state.calls) } else { VecDeque::new() };
            drop(state);
            stranded.into_iter().for_each(|call| scheduler.catch_panic(call));
        }
    }

    /// How many calls are waiting for a thread.
    pub(super) fn backlog(&self) -> usize {
        self.0.lock().calls.len()
    }

    /// Lets the idle threads see that the pool is stopping.
    pub(super) fn wake_all(&self) {
        if self.0.lock().threads > 0 {
            parking::unpark_all(self.key());
        }
    }

    fn run(&self, scheduler: &Scheduler) {
        let mut has_timed_out = false;
        loop {
            let mut state = self.0.lock();
            if let Some(call) = state.calls.pop_front() {
                drop(state);
                scheduler.catch_panic(call);
                has_timed_out = false;
            } else if has_timed_out || scheduler.is_stopping() {
                state.calls.shrink_to_fit();
                state.threads -= 1;
                return;
            } else {
                drop(state);
                let is_idle = || self.0.lock().calls.is_empty() && !scheduler.is_stopping();
                let deadline = Instant::now().checked_add(scheduler.config.idle_timeout);
                has_timed_out = !parking::park_if(self.key(), is_idle, deadline);
            }
        }
    }

    fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}
