//! The jobs that make blocking calls.

use super::DescriptorState;
use crate::backend::{BUDGET, Direction, Offloaded, Op, Progress, file};
use crate::io::completion::Completion;
use crate::scheduler::{Handle, blocking};
use crate::sys::transfer;
use std::io;
use std::sync::Arc;

/// The most requests in a batch.
const BATCH: usize = 64;

/// Requests that a job takes and ends together. One at a time, each would pass the lock to another core and back
/// (benchmark `file-write`). It is kept only for its memory.
pub(super) struct Batch<T> {
    taken: Vec<(u64, Op, io::Result<()>)>,
    ended: Vec<Completion<T>>,
}

impl<T: Send + 'static> DescriptorState<T> {
    pub(super) fn submit_blocking(&self, offloaded: Offloaded, pool: &Arc<Handle>) {
        let (this, its_pool) = (self.shared(), pool.clone());
        pool.submit_system_call(move || this.run_blocking(offloaded, &its_pool));
    }

    fn run_blocking(&self, mut offloaded: Offloaded, pool: &Arc<Handle>) {
        offloaded.op.budget = BUDGET;
        let sleeps = file::waits_for_device(&offloaded.descriptor, &offloaded.op);
        let mut run = || file::run_blocking(pool.backend(), &mut offloaded);
        let result = match if sleeps { blocking(run) } else { run() } {
            Progress::Done(result) => Some(result),
            Progress::NeedsThread => None,
            Progress::Pending => return pool.ensure_polling(),
        };
        let (direction, mut budget) = (offloaded.op.direction(self.kind), offloaded.op.budget);
        let mut inner = self.inner.lock();
        let (index, counting) = inner.queue(direction).take_back(offloaded.number, &mut offloaded.op);
        drop(offloaded);
        let cancelled = inner.queue(direction)[index].cancelled;
        if let Some(result) = result.or_else(|| Some(Err(transfer::error(cancelled?)))) {
            let completion = self.end(&mut inner, direction, index, result, &counting);
            self.unlock(inner);
            self.deliver(completion, &counting);
            while self.is_file() && direction == Direction::Out && self.run_batch(pool, &mut budget) {}
            inner = self.inner.lock();
        }
        self.advance(inner, direction, budget);
    }

    /// Makes the calls of a file's next requests that only copy memory. Returns false if there were none.
    fn run_batch(&self, pool: &Arc<Handle>, budget: &mut usize) -> bool {
        let mut inner = self.inner.lock();
        if inner.queue(Direction::Out).next(self.kind) != Some(0) || !Arc::ptr_eq(pool, &inner.pool) {
            return false;
        }
        let descriptor = inner.source().descriptor.clone();
        let mut batch = inner.batch.take().unwrap_or_else(|| Box::new(Batch { taken: Vec::new(), ended: Vec::new() }));
        let queue = inner.queue(Direction::Out);
        for index in 0..queue.len().min(BATCH) {
            let entry = &queue[index];
            // One with a timeout must not wait for others where that cannot end it.
            let can_wait = entry.value.is_some() && (index == 0 || entry.op.timeout.is_none());
            if !can_wait || file::waits_for_device(&descriptor, &entry.op) || !entry.op.charge_to(budget) {
                break;
            }
            let mut op = Op::blank();
            batch.taken.push((queue.offload(index, self.kind, pool.clone(), &mut op), op, Ok(())));
        }
        drop(inner);
        batch.taken.iter_mut().for_each(|(_, op, result)| *result = file::run(&descriptor, op));
        drop(descriptor);

        let (mut inner, has_run) = (self.inner.lock(), !batch.taken.is_empty());
        for (number, mut op, result) in batch.taken.drain(..) {
            let (index, _) = inner.queue(Direction::Out).take_back(number, &mut op);
            batch.ended.push(self.end(&mut inner, Direction::Out, index, result, pool));
        }
        self.unlock(inner);
        batch.ended.drain(..).for_each(|completion| self.deliver(completion, pool));
        self.inner.lock().batch = Some(batch);
        has_run
    }
}
