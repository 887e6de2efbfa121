//! An ordered map over an iterator, with a window of items under way.
//!
//! The window is a queue of *chunks*, each a task that maps its items in order. A chunk has one item, unless items have
//! been measured to be too quick to pay for a task each. No item is held back to fill one: the task is queued with the
//! first, and the others are added for as long as it has not run dry. A chunk that turns out slow is split up.

use super::Scope;
use crate::cancel::{self, Flag};
use crate::error::Error;
use crate::pool::Pool;
use crate::scheduler::{PanicPayload, Scheduler, with_current};
use crate::sys::sync::SpinLock;
use crate::task::Task;
use std::collections::VecDeque;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

/// What a chunk should take: some hundred times the cost of its task (benchmark `map-compute`).
const CHUNK_TIME: Duration = Duration::from_micros(250);
const LONGEST_CHUNK: usize = 256;
/// The consumer waits this long for a chunk before it splits it.
const SPLIT_AFTER: Duration = Duration::from_millis(3);
/// So that no core runs dry while the consumer sleeps through half of the window.
const CHUNKS_PER_CORE: usize = 4;
/// In items, for the sake of those that block.
const SMALLEST_WINDOW: usize = 64;

/// The results of [`Scope::map`] or [`Pool::map`], in the order of the input.
///
/// Nothing happens until the first result is asked for. Each `next` pulls from the input, on the calling thread, to keep
/// a window of items under way. Dropping the map never blocks: it drops the items that have not started, and
/// [tells](crate::is_cancelled) the running ones.
///
/// While the input blocks, finished results are withheld. So an input that waits for a result needs a
/// [`limit`](Self::limit) of 1.
///
/// # Panics
/// `next` resumes an item's panic when that item's turn comes. The map then ends. A panic whose turn never comes
/// goes to the pool's [handler](crate::Builder::on_panic).
#[must_use = "a map does nothing until it is iterated"]
pub struct Map<'a, I: Iterator, T> {
    /// Until it ends.
    input: Option<I>,
    spawn: Spawn<'a, I::Item, T>,
    window: VecDeque<Running<I::Item, T>>,
    ready: VecDeque<T>,
    /// The items that have been pulled and whose results have not been given out.
    ahead: usize,
    limit: Option<usize>,
    chunk_len: usize,
    cores: usize,
    /// The last pull had to wait, so results go out before the next.
    is_input_slow: bool,
    /// Its scope reports items that were discarded.
    is_scoped: bool,
}

type Spawn<'a, In, T> = Box<dyn Fn(Arc<Chunk<In, T>>) -> Task<()> + Send + 'a>;

struct Running<In, T> {
    chunk: Arc<Chunk<In, T>>,
    task: Task<()>,
    may_split: bool,
}

struct Chunk<In, T>(SpinLock<Items<In, T>>);

struct Items<In, T> {
    inputs: VecDeque<In>,
    outputs: VecDeque<T>,
    /// Once the task has run dry: the time that it took for each item, or an item's panic.
    end: Option<Result<Duration, Panic>>,
}

/// An item's panic. It goes to the pool's handler unless the consumer takes it.
struct Panic {
    payload: Option<PanicPayload>,
    scheduler: Arc<Scheduler>,
}

impl Drop for Panic {
    fn drop(&mut self) {
        self.payload.take().into_iter().for_each(|payload| self.scheduler.report_panic(payload));
    }
}

impl<In, T> Running<In, T> {
    /// Returns true if it has ended in time.
    fn wait(&mut self, deadline: Option<Instant>) -> bool {
        self.task.is_finished() || !matches!(self.task.block_until(deadline), Err(Error::TimedOut))
    }
}

impl<In, T> Chunk<In, T> {
    fn run(&self, scheduler: &Scheduler, map: impl Fn(In) -> T) {
        let (start, mut count, mut output) = (Instant::now(), 0, None);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            loop {
                let mut items = self.0.lock();
                output.take().into_iter().for_each(|output| items.outputs.push_back(output));
                let Some(input) = items.inputs.pop_front() else {
                    return items.end = Some(Ok(start.elapsed() / count.max(1)));
                };
                drop(items);
                (output, count) = (Some(map(input)), count + 1);
            }
        }));
        if let Err(payload) = outcome {
            self.0.lock().end = Some(Err(Panic { payload: Some(payload), scheduler: scheduler.to_arc() }));
        }
    }

    /// Hands the item back if the task has ended.
    fn add(&self, input: In) -> Result<(), In> {
        let mut items = self.0.lock();
        if items.end.is_some() {
            return Err(input);
        }
        items.inputs.push_back(input);
        Ok(())
    }

    fn take_inputs(&self) -> VecDeque<In> {
        std::mem::take(&mut self.0.lock().inputs)
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Applies `map` to the items of `input` in parallel, and gives the results in order as they come. The input need
    /// not be `Send`, nor end. The map ends early if the scope discards an item.
    ///
    /// ```
    /// let factor = 3;
    /// let first: Vec<_> = threadwell::scope(|s| s.map(1.., |n| n * factor).take(4).collect());
    /// assert_eq!(first, [3, 6, 9, 12]);
    /// ```
    pub fn map<I: IntoIterator<Item: Send + 'scope>, T: Send + 'scope>(
        &'scope self,
        input: I,
        map: impl Fn(I::Item) -> T + Send + Sync + 'scope,
    ) -> Map<'scope, I::IntoIter, T> {
        let map = Arc::new(map);
        let spawn = move |chunk: Arc<Chunk<_, _>>| {
            let map = map.clone();
            self.spawn(move || chunk.run(self.scheduler(), &*map))
        };
        Map::new(input.into_iter(), Box::new(spawn), self.scheduler().cores(), true)
    }
}

impl Pool {
    /// As [`Scope::map`], for work that borrows nothing. The items are [told](crate::is_cancelled) when the callback that
    /// first calls `next` is cancelled.
    ///
    /// # Panics
    /// `next` does, if a shutdown has refused or discarded an item.
    pub fn map<I: IntoIterator<Item: Send + 'static>, T: Send + 'static>(
        &self,
        input: I,
        map: impl Fn(I::Item) -> T + Send + Sync + 'static,
    ) -> Map<'static, I::IntoIter, T> {
        let (pool, map) = (self.clone(), Arc::new(map));
        let consumer = LazyLock::new(|| {
            let flag = Arc::new(Flag::default());
            cancel::watch(flag.clone());
            flag
        });
        let spawn = move |chunk: Arc<Chunk<_, _>>| {
            let (scheduler, map, consumer) = (pool.scheduler.to_arc(), map.clone(), Arc::clone(&consumer));
            pool.spawn(move || cancel::under(&*consumer, || chunk.run(&scheduler, &*map)))
        };
        Map::new(input.into_iter(), Box::new(spawn), self.scheduler.cores(), false)
    }
}

impl<'a, I: Iterator, T> Map<'a, I, T> {
    fn new(input: I, spawn: Spawn<'a, I::Item, T>, cores: usize, is_scoped: bool) -> Self {
        Self {
            input: Some(input),
            spawn,
            window: VecDeque::new(),
            ready: VecDeque::new(),
            ahead: 0,
            limit: None,
            chunk_len: 1,
            cores,
            is_input_slow: false,
            is_scoped,
        }
    }

    /// The most items that have been pulled and not yet given out, and so the most that run at once. The default is 64
    /// or four for each core, whichever is more, and up to 1,024 for each core while items take microseconds.
    ///
    /// # Panics
    /// If `items` is zero.
    ///
    /// ```
    /// let mut pulled = 0;
    /// let first = threadwell::Pool::global().map((0..).inspect(|_| pulled += 1), |n| n).limit(3).next();
    /// assert!(first == Some(0) && pulled <= 3);
    /// ```
    #[track_caller]
    pub fn limit(mut self, items: usize) -> Self {
        assert!(items > 0, "a map's limit must be at least one item");
        (self.limit, self.chunk_len) = (Some(items), 1);
        self
    }

    #[inline]
    fn has_room(&self) -> bool {
        let limit = self.limit.unwrap_or(SMALLEST_WINDOW.max(CHUNKS_PER_CORE * self.cores * self.chunk_len));
        self.ahead + self.chunk_len <= limit && self.input.is_some()
    }

    fn pull(&mut self) -> Option<I::Item> {
        let item = self.input.as_mut()?.next();
        self.input.take_if(|_| item.is_none());
        item.inspect(|_| self.ahead += 1)
    }

    fn start(&self, first: I::Item, len: usize) -> Running<I::Item, T> {
        let (mut inputs, outputs) = (VecDeque::with_capacity(len), VecDeque::with_capacity(len));
        inputs.push_back(first);
        let chunk = Arc::new(Chunk(SpinLock::new(Items { inputs, outputs, end: None })));
        Running { task: (self.spawn)(chunk.clone()), chunk, may_split: len > 1 }
    }

    fn pull_chunk(&mut self) {
        let began = Instant::now();
        let first = self.pull();
        self.is_input_slow = began.elapsed() > CHUNK_TIME;
        let Some(first) = first else { return };
        self.window.push_back(self.start(first, self.chunk_len));
        for _ in 1..self.chunk_len {
            let Some(item) = self.pull() else { return };
            if let Err(item) = self.window.back().expect("it was just added").chunk.add(item) {
                self.is_input_slow = began.elapsed() > CHUNK_TIME;
                return self.window.push_back(self.start(item, 1));
            }
        }
    }

    /// Returns true if a result is ready, once it has fetched those whose turn it is.
    fn collect_ready(&mut self) -> bool {
        while self.ready.is_empty()
            && let Some(Running { chunk, task, .. }) = self.window.front()
        {
            let (is_finished, mut items) = (task.is_finished(), chunk.0.lock());
            self.ready.append(&mut items.outputs);
            let end = items.end.take_if(|end| end.is_ok() || self.ready.is_empty());
            drop(items);
            match end {
                Some(Ok(each)) => {
                    self.window.pop_front();
                    let most = self.limit.map_or(LONGEST_CHUNK, |limit| limit / (CHUNKS_PER_CORE * self.cores));
                    let fitting = (CHUNK_TIME.as_nanos() / each.as_nanos().max(1)) as usize;
                    self.chunk_len = fitting.min(2 * self.chunk_len).min(most).clamp(1, LONGEST_CHUNK);
                }
                Some(Err(mut panic)) => {
                    self.cancel();
                    resume_unwind(panic.payload.take().expect("it is taken once"));
                }
                None if is_finished && self.ready.is_empty() => {
                    self.cancel();
                    assert!(self.is_scoped, "cannot complete a map: {}", Error::ShutDown);
                }
                None => break,
            }
        }
        !self.ready.is_empty()
    }

    /// Waits until the first chunk has ended, or else splits one. It may be waiting for an item of any later chunk.
    fn wait(&mut self) {
        let splittable = self.window.iter().position(|running| running.may_split && !running.task.is_finished());
        // Nobody could split a chunk while the consumer is running one.
        if splittable.is_none() || with_current(Scheduler::is_exhausted) == Some(true) {
            self.window[0].task.raw().try_run_inline();
        }
        let Some(at) = splittable else {
            self.window[0].wait(None);
            return;
        };
        // Waking for each chunk would take the core from a worker too often.
        let (deadline, middle) = (Some(Instant::now() + SPLIT_AFTER), self.window.len() / 2);
        if !self.window[0].task.is_finished() {
            self.window[middle].wait(deadline);
        }
        if !self.window[0].wait(deadline) {
            self.window[at].may_split = false;
            for (place, input) in (at + 1..).zip(self.window[at].chunk.take_inputs()) {
                self.window.insert(place, self.start(input, 1));
            }
        }
    }

    fn cancel(&mut self) {
        // Last first, or a thread that a cancel sets free could start one of them.
        for Running { chunk, task, .. } in std::mem::take(&mut self.window).into_iter().rev() {
            let _inputs = chunk.take_inputs();
            task.cancel();
        }
        self.input = None;
    }

    #[inline(never)]
    fn make_ready(&mut self) {
        loop {
            while self.has_room() && !(self.is_input_slow && self.collect_ready()) {
                self.pull_chunk();
            }
            if self.collect_ready() || self.window.is_empty() && self.input.is_none() {
                return;
            } else if !self.window.is_empty() {
                self.wait();
            }
        }
    }
}

impl<I: Iterator, T> Iterator for Map<'_, I, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        if self.ready.is_empty() || self.has_room() {
            self.make_ready();
        }
        self.ready.pop_front().inspect(|_| self.ahead -= 1)
    }
}

impl<I: Iterator, T> Drop for Map<'_, I, T> {
    fn drop(&mut self) {
        // A forked child has none of the threads.
        if !self.window.front().is_some_and(|first| first.task.is_inherited()) {
            self.cancel();
        }
    }
}

impl<I: Iterator, T> fmt::Debug for Map<'_, I, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map").field("ahead", &self.ahead).field("limit", &self.limit).finish_non_exhaustive()
    }
}
