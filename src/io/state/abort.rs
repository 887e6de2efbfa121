//! Ends requests early: by abort, by timeout, or because of a close. Also moves them to another pool.

use super::alarm::{Alarm, Alarmed};
use super::closing::Exchange;
use super::queue::{Entry, Queue};
use super::{DescriptorState, Inner, Locked};
use crate::backend::{Direction, Operation, Stoppable};
use crate::io::request::RequestId;
use crate::scheduler::Handle;
use crate::sys::kind::Kind;
use crate::sys::transfer::{self, ABORTED, TIMED_OUT};
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Abort,
    Timeout,
    /// An abort, unless the stream is in the middle of an exchange.
    Idleness,
}

/// Chooses every request that is `wanted`.
fn those<T>(mut wanted: impl FnMut(&Entry<T>) -> bool) -> impl FnOnce(&Queue<T>) -> Vec<u64> {
    move |queue| queue.iter().filter(|entry| wanted(entry)).map(|entry| entry.number).collect()
}

impl<T: Send + 'static> DescriptorState<T> {
    pub fn abort(&self, RequestId(id): RequestId) -> bool {
        id.is_some_and(|(direction, number)| self.fail(direction, Cause::Abort, |_| vec![number]) == 1)
    }

    pub fn abort_where(&self, mut wanted: impl FnMut(&T) -> bool) -> usize {
        let abort = |direction| self.fail(direction, Cause::Abort, those(|it| it.value.iter().any(&mut wanted)));
        Direction::BOTH.map(abort).iter().sum()
    }

    /// Aborts the accepts and reads that wait on an idle stream.
    #[cold]
    pub fn abort_idle_reads(&self) {
        self.fail(Direction::In, Cause::Idleness, those(|_| !self.is_file()));
    }

    /// Refuses new requests. A stream's might wait for ever, so they are aborted. A file's are left to finish.
    pub fn close(&self) {
        #[cfg(unix)]
        if self.generation.is_inherited() {
            // The parent still polls it. Only the descriptor is this process's own.
            std::mem::forget(self.shared());
            return drop(self.inner.try_lock().map(|mut inner| inner.source.take()));
        }
        drop(self.mark_closed());
        self.abort_where(|_| !self.is_file());
    }

    /// As `close`, but a stream's writes go on, with any connect before them and any shutdown behind them.
    pub fn close_after_writes(&self) {
        self.keep_only_writes(self.mark_closed());
    }

    /// Aborts what could wait for ever on a stream, and puts its writes under the stall limit.
    fn keep_only_writes(&self, mut inner: Locked<'_, T>) {
        if self.is_file() {
            return;
        }
        if inner.queue(Direction::Out).iter().any(|entry| entry.op.operation == Operation::Write) {
            inner.progress = inner.progress.or(Some((inner.write_progress(), inner.pool.now())));
            let due = inner.next_alarm();
            self.unlock_with_alarm(inner, due);
        } else {
            // A write that comes once the lock is released is not among these.
            let last = inner.last_number;
            drop(inner);
            self.fail(Direction::Out, Cause::Abort, those(|entry| entry.number <= last));
        }
        self.fail(Direction::In, Cause::Abort, those(|_| true));
    }

    /// Has another pool look after the requests from now on. On failure the old one goes on.
    pub fn move_to(&self, pool: &Handle) -> io::Result<()> {
        pool.generation.assert_own();
        let (mut inner, pool) = (self.inner.lock(), Arc::new(pool.clone()));
        if std::ptr::eq(&**inner.pool, &**pool) {
            return Ok(());
        }
        let admitted = pool.admit().filter(|_| !pool.backend().requests.is_shut());
        let _admitted = admitted.ok_or_else(|| transfer::error(ABORTED))?;
        inner.source.iter_mut().try_for_each(|source| source.move_to(pool.backend()))?;
        let (old, mut moved) = (std::mem::replace(&mut inner.pool, pool.clone()), 0);
        for entry in inner.queues.iter_mut().flat_map(Queue::iter_mut) {
            // What the disk has begun finishes where it is.
            if !self.is_file() || entry.offloaded_to.is_none() {
                entry.offloaded_to.iter_mut().for_each(|counting| *counting = pool.clone());
                moved += 1;
            }
        }
        pool.backend().requests.note_started(moved);
        old.backend().requests.note_ended(moved);
        old.backend().note_delivered(moved);
        let shutdown = inner.shutdown_key.take().and_then(|key| {
            old.backend().requests.unlist(key);
            self.list_for_shutdown(&mut inner)
        });
        inner.alarm = None;
        let due = inner.next_alarm();
        self.unlock_with_alarm(inner, due);
        pool.ensure_polling();
        shutdown.into_iter().for_each(|discard| self.shut_down(discard));
        Ok(())
    }

    fn mark_closed(&self) -> Locked<'_, T> {
        let inner = self.inner.lock();
        self.closed.store(true, Relaxed);
        inner
    }

    /// Ends the requests whose numbers are chosen, and returns for how many it was not too late.
    fn fail(&self, direction: Direction, cause: Cause, choose: impl FnOnce(&Queue<T>) -> Vec<u64>) -> usize {
        let mut inner = self.inner.lock();
        if cause == Cause::Idleness && inner.exchange != Exchange::Idle {
            return 0;
        }
        // Everything is chosen before anything is changed, since the user's predicate may panic.
        let chosen = choose(inner.queue(direction));
        let first = inner.queue(direction).iter().next().map(|entry| entry.number);
        let code = if cause == Cause::Timeout { TIMED_OUT } else { ABORTED };
        let (mut ended, mut count) = (Vec::new(), 0);
        for number in chosen {
            let Some(index) = inner.queue(direction).find(number) else { continue };
            let has_begun = Some(number) == first && !self.is_file() && !inner.is_behind_partial(direction, index);
            let Inner { queues, source, pool, .. } = &mut *inner;
            let (entry, pool) = (&mut queues[direction as usize][index], pool.clone());
            if entry.offloaded_to.is_some() {
                // A stream's job ends it with this error, unless it has a result by then.
                if !self.is_file() && entry.cancelled.is_none() {
                    (entry.cancelled, count) = (Some(code), count + 1);
                    inner.queue(direction).clear_deadline(index);
                }
                continue;
            }
            // A request that can end now has not timed out, and a read that can is not idle.
            let last_try =
                cause == Cause::Timeout || cause == Cause::Idleness && entry.op.operation != Operation::Accept;
            let result = source.as_mut().filter(|_| has_begun).and_then(|it| it.cancel(&mut entry.op, last_try));
            if cause == Cause::Idleness && self.kind == Kind::ByteSocket && entry.op.transferred > 0 {
                // Input has come, so the connection is not idle after all.
                inner.exchange = Exchange::OwesReply;
                ended.extend(result.map(|result| (self.end(&mut inner, direction, index, result, &pool), pool)));
                break;
            }
            count += usize::from(result.is_none());
            let result = result.unwrap_or_else(|| Err(transfer::error(code)));
            ended.push((self.end(&mut inner, direction, index, result, &pool), pool));
        }
        self.deliver_and_advance(inner, direction, ended);
        count
    }
}

impl<T: Send + 'static> Stoppable for DescriptorState<T> {
    fn shut_down(&self, discard: bool) {
        let mut inner = self.inner.lock();
        if discard {
            Self::stop_lingering(inner);
            self.close();
        } else {
            inner.only_writes = true;
            self.keep_only_writes(inner);
        }
    }
}

impl<T: Send + 'static> Alarmed for DescriptorState<T> {
    fn on_alarm(&self) {
        let now = self.inner.lock().pool.now();
        if self.check_closing(now) {
            // Or a callback that always retries would keep a shutdown waiting.
            drop(self.mark_closed());
            self.fail(Direction::Out, Cause::Timeout, those(|_| true));
        }
        let overdue = |queue: &Queue<T>| queue.deadlines().map_while(|(due, it)| (due <= now).then_some(it)).collect();
        Direction::BOTH.into_iter().for_each(|direction| _ = self.fail(direction, Cause::Timeout, overdue));
        let mut inner = self.inner.lock();
        inner.alarm.iter_mut().for_each(Alarm::reset);
        let due = inner.next_alarm();
        self.unlock_with_alarm(inner, due);
    }
}

impl<T: Send + 'static> DescriptorState<T> {
    /// Sees to it that `on_alarm` is called by `due`. The alarm is only ever brought forward, so a request that ends in
    /// time costs the timers nothing.
    #[inline]
    pub(super) fn unlock_with_alarm(&self, mut inner: Locked<'_, T>, due: Option<Instant>) {
        let Some(due) = due else { return };
        let pool = inner.pool.clone();
        let wake = inner.alarm.get_or_insert_with(|| Alarm::new(&pool, self.this.clone())).ring_by(&pool, due);
        drop(inner);
        drop(wake);
    }
}
