//! Threads that make the calls which the submitter cannot make itself. They run no user code and complete nothing.
//!
//! - A pipe or console that is not overlapped has a helper of its own, which blocks in each call. Windows makes such a
//!   handle's calls take turns and can cancel only one that has begun, so the others wait in the helper's queue.
//! - Windows cancels a call that signals an event when the thread that made it ends. So each pool has one helper that
//!   starts such writes and connects, and does not wait for them.

#![allow(unsafe_code)]

use crate::sys::handle::{Event, cancel_blocking_call};
use crate::sys::overlapped::Overlapped;
use crate::sys::sync::{Mutex, Parker};
use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Weak};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

const STACK: usize = 64 << 10;
/// How soon a blocking call is cancelled again.
const RETRY: Duration = Duration::from_millis(1);

/// Its thread starts with the first call, and ends when this is dropped.
#[derive(Default)]
pub(super) struct Helper(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Each call comes with the event that is set when it ends.
    queue: VecDeque<(Arc<Overlapped>, Event)>,
    /// The tag of the call that the thread is making.
    current: Option<usize>,
    /// Waits for `current` to end.
    waiter: Option<Arc<Parker>>,
    /// The thread ends when this is taken away.
    thread: Option<(JoinHandle<()>, Arc<Parker>)>,
}

/// The helpers that a pool has started.
#[derive(Default)]
pub(super) struct Helpers {
    pub shared: Arc<Helper>,
    started: Mutex<Vec<Weak<Helper>>>,
}

impl Helpers {
    /// Has `helper` make `call`. It fails if that has no thread, and none can be started.
    ///
    /// # Safety
    /// As for [`Overlapped::start`].
    pub unsafe fn push(&self, helper: &Arc<Helper>, call: Arc<Overlapped>, ended: Event) -> io::Result<()> {
        let mut state = helper.0.lock();
        if state.thread.is_none() {
            let (shared, parker) = (helper.0.clone(), Arc::<Parker>::default());
            let (builder, its_parker) = (Builder::new().name("threadwell-io".into()).stack_size(STACK), parker.clone());
            state.thread = Some((crate::sys::hosting::spawn(builder, move || run(&shared, &its_parker))?, parker));
            let mut started = self.started.lock();
            started.retain(|helper| helper.strong_count() > 0);
            started.push(Arc::downgrade(helper));
        }
        state.queue.push_back((call, ended));
        state.thread.iter().for_each(|(_, parker)| _ = parker.unpark());
        Ok(())
    }

    /// Waits for the threads to end, except those that are busy for a device that has moved to another pool.
    pub fn join(&self) {
        let started = std::mem::take(&mut *self.started.lock());
        started.iter().filter_map(|helper| helper.upgrade()?.stop_if_idle()).for_each(|thread| _ = thread.join());
    }
}

impl Helper {
    /// Waits until the thread has nothing more to do with `call`, which it cancels if it blocks. Returns true if the
    /// call had not begun.
    pub fn withdraw(&self, call: &Overlapped) -> bool {
        loop {
            let mut state = self.0.lock();
            if let Some(index) = state.queue.iter().position(|(queued, _)| queued.tag() == call.tag()) {
                state.queue.remove(index);
                return true;
            }
            if state.current != Some(call.tag()) {
                return false;
            }
            // Under the lock, so that it cannot hit the next call. It misses one that has yet to reach the kernel.
            state.thread.iter().for_each(|(thread, _)| cancel_blocking_call(thread));
            let parker = state.waiter.insert(Arc::default()).clone();
            drop(state);
            parker.park(Some(Instant::now() + RETRY));
        }
    }

    fn stop_if_idle(&self) -> Option<JoinHandle<()>> {
        let mut state = self.0.lock();
        if state.current.is_some() || !state.queue.is_empty() {
            return None;
        }
        let (thread, parker) = state.thread.take()?;
        parker.unpark();
        Some(thread)
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.stop_if_idle();
    }
}

fn run(shared: &Mutex<State>, parker: &Arc<Parker>) {
    loop {
        let mut state = shared.lock();
        if !state.thread.as_ref().is_some_and(|(_, ours)| Arc::ptr_eq(ours, parker)) {
            return;
        }
        let Some((call, ended)) = state.queue.pop_front() else {
            drop(state);
            parker.park(None);
            continue;
        };
        state.current = Some(call.tag());
        drop(state);
        // SAFETY: the promise made to `push`.
        let has_ended = unsafe { call.start() };
        drop(call);
        let mut state = shared.lock();
        state.current = None;
        state.waiter.take().inspect(|waiter| _ = waiter.unpark());
        // Under the lock, since the event serves the next call once `withdraw` has returned.
        if has_ended {
            ended.set();
        }
    }
}
