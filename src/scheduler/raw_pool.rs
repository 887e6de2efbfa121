//! A pool for a library that has its own types. Each thread has a number and a `mailbox`, and none retires.
//!
//! The owner supplies the first threads. A pool that grows starts more itself, until it is told to stop.

use super::idle::Command;
use super::mailbox::{self, BoxedJob, Mailbox};
use super::threads::usable_stack_size;
use super::{Config, Handle, Order, Priority, Scheduler, context, worker};
use crate::error::Error;
use crate::sys::sync::{Mutex, thread};
use std::sync::Arc;

/// A pool whose threads have numbers.
#[allow(missing_debug_implementations)]
pub struct RawPool {
    pub(crate) scheduler: Arc<Scheduler>,
    /// By number. Posting holds the lock, so that every mailbox has one order: a call's jobs may wait for each other.
    mailboxes: Arc<Mutex<Vec<Arc<Mailbox>>>>,
}

/// A pool's workers return when the last of these is gone.
#[allow(missing_debug_implementations)]
pub struct KeepAlive {
    _handle: Handle,
}

impl RawPool {
    /// The owner calls `work` or `adopt` for each number below `threads`. Each worker first calls `on_start` with its own.
    pub fn new(threads: usize, grows: bool, on_start: fn(usize)) -> Result<(Self, KeepAlive), Error> {
        let mailboxes = Arc::new(Mutex::new(Vec::from_iter((0..threads).map(Mailbox::new))));
        let list = mailboxes.clone();
        let add_mailbox = move || {
            let mut list = list.lock();
            let mailbox = Mailbox::new(list.len());
            std::mem::forget(mailbox.own());
            list.push(mailbox);
        };
        let start = move || {
            context::persist();
            if !mailbox::is_raw_worker() {
                add_mailbox();
            }
            mailbox::own_number().into_iter().for_each(on_start);
        };
        let mut config =
            Config { on_thread_start: Some(Arc::new(start)), like_main_thread: grows, ..Config::default() };
        config.max_threads = if grows { config.max_threads.max(2 * threads) } else { threads };
        // Jobs that only compute must not make it grow.
        config.starvation_backstop = false;
        // The usual report of a stall names a setting that this pool does not have.
        config.on_stall = Some(Arc::new(|_| ()));
        let handle = Handle::new(config)?;
        handle.gate.set_serial(false);
        handle.adjust(|counts| (counts.min, counts.is_fixed) = (threads, true));
        Ok((Self { scheduler: handle.to_arc(), mailboxes }, KeepAlive { _handle: handle }))
    }

    /// Another claim on the workers.
    pub fn keep_alive(&self) -> KeepAlive {
        KeepAlive { _handle: Handle::renew(self.scheduler.clone()) }
    }

    /// Runs one worker on the calling thread.
    ///
    /// # Panics
    /// If that is a worker already.
    pub fn work(&self, number: usize, stack_size: Option<usize>) {
        let _mailbox = self.add_worker(number);
        worker::run(&self.scheduler, Command::Search, usable_stack_size(stack_size.unwrap_or(0)), true);
    }

    /// Makes the calling thread a worker for good: one that is always in a job, and so runs others only as it waits.
    ///
    /// # Panics
    /// As `work`.
    pub fn adopt(&self, number: usize) {
        std::mem::forget(self.add_worker(number));
        let scheduler = Box::leak(Box::new(self.scheduler.clone()));
        scheduler.locals.adopt();
        context::adopt(scheduler);
        scheduler.idle.end_search();
        scheduler.notify_if_needed();
    }

    fn add_worker(&self, number: usize) -> mailbox::Owned {
        assert!(!context::is_worker(), "a pool's thread cannot be run on a thread of another pool");
        self.scheduler.idle.add_worker(|_| usize::MAX);
        // It grows only once all of the owner's threads are there.
        self.scheduler.adjust(|counts| counts.is_fixed = counts.threads < counts.min || counts.max == counts.min);
        self.mailboxes.lock()[number].own()
    }

    /// How many threads it has so far, with those that are on their way.
    pub fn threads(&self) -> usize {
        let numbered = || self.mailboxes.lock().len();
        // A thread that has been counted either adds its mailbox, or turns out not to start.
        while self.scheduler.idle.counts().threads > numbered() {
            thread::yield_now();
        }
        numbered()
    }

    /// From now on no job starts while this many threads are not parked.
    pub fn limit_busy_threads(&self, most: usize) {
        self.scheduler.adjust(|counts| counts.max_busy = Some(most));
    }

    /// From now on it starts no thread. Returns how many it has.
    pub fn stop_growing(&self) -> usize {
        let scheduler = &self.scheduler;
        scheduler.adjust(|counts| counts.max = counts.threads.max(counts.min));
        let threads = self.threads();
        scheduler.adjust(|counts| counts.max = threads);
        threads
    }

    /// Has each worker run the job that is made for its number. Keep the pool alive until they have.
    pub fn post_to_each(&self, job: impl Fn(usize) -> BoxedJob) {
        self.scheduler.generation.assert_own();
        for (number, mailbox) in self.mailboxes.lock().iter().enumerate() {
            mailbox.post(&self.scheduler, job(number));
        }
    }

    /// Unless it `is_fifo`, a worker takes back its own jobs newest first.
    #[inline]
    pub fn submit(&self, is_fifo: bool, job: impl FnOnce() + Send + 'static) {
        let order = if is_fifo { Order::Fifo(Priority::Normal) } else { Order::Any(Priority::Normal) };
        assert!(self.scheduler.submit(order, crate::trace::carry(job)).is_ok(), "these pools are never shut down");
    }

    /// Runs `code` on this thread, and gives its forks to the pool.
    pub fn forking<R>(&self, code: impl FnOnce() -> R) -> R {
        self.scheduler.forking(code)
    }
}
