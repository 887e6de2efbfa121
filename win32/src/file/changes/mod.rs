//! The changes in a folder: collected from its first request on, and handed to each request in turn.

mod tree;

use std::collections::VecDeque;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use threadwell::Wait;

use crate::base::lock::Mutex;
use crate::base::overlapped::{PendingRequest, Span};
use crate::base::serial::SerialPool;
use crate::base::*;
use crate::strings::Unit;
use tree::{Change, Tree};

/// The fields of a `FILE_NOTIFY_INFORMATION` before the name.
const HEADER_WORDS: usize = 3;

/// Not `SIGNALLER`, whose timers would wait while a new tree of folders is walked.
static WATCHER: SerialPool = SerialPool::new();

pub struct Changes {
    root: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    watch: Option<(Tree, Wait)>,
    requests: VecDeque<(Span, PendingRequest)>,
    /// Each is a `FILE_NOTIFY_INFORMATION` that leads on to another.
    records: Vec<Vec<u32>>,
    /// The bytes that they take, and that they may: the size of the first request's buffer.
    size: usize,
    limit: usize,
    /// Changes were lost, so the next request gets no bytes.
    has_overflowed: bool,
    is_closed: bool,
}

impl Changes {
    pub fn new(fd: RawFd, path: PathBuf) -> Arc<Self> {
        // That name follows the folder if it is moved.
        let root = Some(PathBuf::from(format!("/proc/self/fd/{fd}"))).filter(|link| link.exists()).unwrap_or(path);
        Arc::new(Self { root, state: Mutex::default() })
    }

    /// Queues a request. As on Windows, the first one's `filter` and `subtree` hold for the handle.
    pub fn read(
        self: &Arc<Self>,
        buffer: Span,
        filter: DWORD,
        subtree: bool,
        begin: impl FnOnce() -> Result<PendingRequest>,
    ) -> Result<()> {
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(Error(ERROR_INVALID_HANDLE));
        }
        if state.watch.is_none() {
            let (tree, this) = (Tree::new(self.root.clone(), filter, subtree)?, Arc::downgrade(self));
            let wait = Wait::new(WATCHER.get()?, move |cx, _| {
                this.upgrade().inspect(|this| this.state.lock().serve());
                cx.rearm();
            });
            wait.set(tree.readable(), None)?;
            (state.watch, state.limit) = (Some((tree, wait)), buffer.len);
        }
        state.requests.push_back((buffer, begin()?));
        state.serve();
        Ok(())
    }

    pub fn abort(&self, chosen: &dyn Fn(&PendingRequest) -> bool) -> usize {
        let requests = &mut self.state.lock().requests;
        let aborted: VecDeque<_>;
        (aborted, *requests) = requests.drain(..).partition(|(_, pending)| chosen(pending));
        aborted.into_iter().map(|(_, pending)| pending.complete(ERROR_OPERATION_ABORTED, 0)).count()
    }

    pub fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let _watch = state.watch.take();
        drop(state);
        self.abort(&|_| true);
    }
}

impl State {
    fn serve(&mut self) {
        let Some((tree, _)) = &mut self.watch else { return };
        match tree.take_changes() {
            Some(changes) => changes.iter().for_each(|change| self.add(record(change))),
            None => self.has_overflowed = true,
        }
        if (self.has_overflowed || !self.records.is_empty())
            && let Some((buffer, pending)) = self.requests.pop_front()
        {
            let fits = !self.has_overflowed && self.size <= buffer.len;
            self.records.last_mut().into_iter().for_each(|last| last[0] = 0);
            let words = if fits { self.records.concat() } else { Vec::new() };
            (self.records, self.size, self.has_overflowed) = (Vec::new(), 0, false);
            let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_ne_bytes).collect();
            pending.complete(ERROR_SUCCESS, buffer.fill(0, &bytes));
        }
    }

    fn add(&mut self, record: Vec<u32>) {
        if self.has_overflowed || self.records.last() == Some(&record) {
            return;
        }
        self.size += size_of_val(&record[..]);
        self.has_overflowed = self.size > self.limit;
        self.records.push(record);
    }
}

fn record(Change { action, path }: &Change) -> Vec<u32> {
    let separator = u32::from(if text::BACKSLASH_SEPARATES.load(Relaxed) { b'\\' } else { b'/' });
    let name = u32::from_narrow(path.as_os_str().as_bytes());
    let header: [_; HEADER_WORDS] = [4 * (HEADER_WORDS + name.len()) as u32, *action, 4 * name.len() as u32];
    header.into_iter().chain(name.iter().map(|&unit| if unit.is(b'/') { separator } else { unit })).collect()
}
