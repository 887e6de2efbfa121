//! A pool's completion port: sleeping in it, waking it, and who gets the packets of each key.
//!
//! A key is not a pointer, and is not used twice. So a packet that outlives its listener finds nothing, as does one
//! that the program causes with a duplicate of a handle that it once gave us.

use super::helper::Helpers;
use crate::backend::requests::Requests;
use crate::backend::{BUDGET, Backend, Listener, Offloaded, Poll};
use crate::sys::file;
use crate::sys::interest::Interest;
use crate::sys::overlapped::Overlapped;
use crate::sys::port::{Packet, Port};
use crate::sys::sync::{Mutex, Parker};
use crate::sys::thread::Attributes;
use crate::sys::timer::Timer;
use foldhash::fast::FixedState;
use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant, SystemTime};

/// The port's own timeout follows a tick of up to 16 ms, which is exact enough only for a limit of this length or more.
const LONG_SLEEP: Duration = Duration::from_millis(100);

// Indices into `timers`. Their keys are one more, since zero is that of `Packet::WAKE`.
/// Ends a sleep at its deadline.
const EXACT: usize = 0;
/// Ends a sleep whose deadline passed while the machine slept, which `Instant` counts and the `EXACT` timer does not.
const RESUME: usize = 1;
/// For `set_wall_alarm`.
const WALL: usize = 2;
/// The key of every file. Listeners have those above.
pub(super) const FILES: usize = 4;

/// One pool's backend. It opens nothing until it is used.
pub(crate) struct Reactor {
    pub requests: Requests,
    /// Overlapped files use the port.
    pub(super) takes_files: bool,
    pub(super) helpers: Helpers,
    port: OnceLock<Arc<Port>>,
    listeners: Mutex<Listeners>,
    /// By the tag of the call's packet.
    file_calls: Mutex<HashMap<usize, (Arc<Overlapped>, Offloaded), FixedState>>,
    /// Counts both. SeqCst, since whoever adds one goes on to make sure that the pool polls.
    armed: AtomicUsize,
    timers: Mutex<[Timer; 3]>,
    /// The present sleep must end, or else the next. Every change is AcqRel, so a sleep that uses up a wake sees what
    /// came before it, and a wake that comes during a sleep sees the port.
    is_woken: AtomicBool,
    /// Where to sleep if no port can be opened.
    parker: Parker,
}

#[derive(Default)]
struct Listeners {
    by_key: HashMap<usize, Weak<dyn Listener>, FixedState>,
    last_key: usize,
}

/// A listener's key, until this is dropped.
pub(super) struct Registration {
    pub reactor: Arc<Reactor>,
    pub port: Arc<Port>,
    pub key: usize,
}

impl Reactor {
    pub fn new(takes_files: bool, _cores: usize, _: &Attributes) -> Arc<Self> {
        let takes_files = takes_files && std::env::var_os("THREADWELL_IO_URING").is_none_or(|value| value != "0");
        let timers = Mutex::new([EXACT, RESUME, WALL].map(|index| Timer::new(index + 1)));
        let (requests, helpers, port, listeners, file_calls, armed, is_woken, parker) = Default::default();
        Arc::new(Self { requests, takes_files, helpers, port, listeners, file_calls, armed, timers, is_woken, parker })
    }

    pub(super) fn port(&self) -> io::Result<&Arc<Port>> {
        if self.port.get().is_none() {
            _ = self.port.set(Port::new()?);
            self.parker.unpark();
        }
        Ok(self.port.wait())
    }

    pub(super) fn register(self: &Arc<Self>, listener: Weak<dyn Listener>) -> io::Result<Registration> {
        let port = self.port()?.clone();
        let Listeners { by_key, last_key } = &mut *self.listeners.lock();
        // Only a 32-bit key can come round again.
        let mut keys = (FILES.max(*last_key) + 1..usize::MAX).chain(FILES + 1..);
        *last_key = keys.find(|key| !by_key.contains_key(key)).expect("there are more keys than listeners");
        by_key.insert(*last_key, listener);
        self.armed.fetch_add(1, SeqCst);
        Ok(Registration { reactor: self.clone(), port, key: *last_key })
    }

    pub(super) fn add_file_call(&self, call: Arc<Overlapped>, offloaded: Offloaded) {
        self.armed.fetch_add(1, SeqCst);
        self.file_calls.lock().insert(call.tag(), (call, offloaded));
    }

    /// Applies a call that has ended. Returns its operation, with the result if that is done.
    pub(super) fn end_file_call(&self, tag: usize) -> Option<(Offloaded, Option<io::Result<()>>)> {
        let (call, mut offloaded) = self.file_calls.lock().remove(&tag)?;
        self.armed.fetch_sub(1, SeqCst);
        let is_done = file::count(call.status()).and_then(|count| offloaded.op.moved(offloaded.descriptor.kind, count));
        Some((offloaded, is_done.map(|is_done| is_done.then_some(())).transpose()))
    }

    pub fn kind(&self) -> Backend {
        if self.takes_files { Backend::CompletionPort } else { Backend::Threads }
    }

    #[inline]
    pub fn is_armed(&self) -> bool {
        self.armed.load(SeqCst) > 0
    }

    #[inline]
    pub fn poll(&self) {
        if let Some(port) = self.port.get().filter(|_| self.is_armed()) {
            self.dispatch(port, Duration::ZERO);
        }
    }

    pub fn poll_local(&self, _has_room: bool) -> bool {
        false
    }

    pub fn sleep(&self, deadline: Option<Instant>, limit: Duration) {
        let port = self.port();
        let limit = if self.is_woken.swap(false, AcqRel) { Duration::ZERO } else { limit };
        let left = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.min(limit);
        let Ok(port) = port else {
            self.parker.park(Instant::now().checked_add(timeout));
            return;
        };

        let mut timers = self.timers.lock();
        let must_be_exact = !timeout.is_zero() && (left <= limit || limit < LONG_SLEEP);
        let has_timer = must_be_exact && timers[EXACT].set_after(port, timeout).is_ok();
        if deadline.is_some() && timeout >= LONG_SLEEP {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            _ = timers[RESUME].set_at(port, now.saturating_add(left).saturating_add(LONG_SLEEP));
        }
        drop(timers);
        self.dispatch(port, if has_timer { limit } else { timeout });
        self.is_woken.swap(false, AcqRel);
    }

    /// Sleeps until there are packets, or for `limit`, and hands them out.
    fn dispatch(&self, port: &Port, limit: Duration) {
        port.take(limit, |Packet { key, tag }| match key {
            ..FILES => self.timers.lock().iter_mut().for_each(|timer| timer.note_packet(key)),
            FILES => {
                let ended = self.end_file_call(tag).into_iter();
                ended.for_each(|(offloaded, result)| offloaded.client.clone().complete(offloaded, result));
            }
            _ => {
                let listener = self.listeners.lock().by_key.get(&key).and_then(Weak::upgrade);
                listener.inspect(|listener| listener.ready(Interest::BOTH, Poll { number: 0, budget: BUDGET, tag }));
            }
        });
    }

    pub fn wake(&self) {
        if !self.is_woken.swap(true, AcqRel) {
            match self.port.get() {
                Some(port) => port.post(Packet::WAKE),
                None => _ = self.parker.unpark(),
            }
        }
    }

    /// An alarm that is no longer wanted is left to expire, which only ends one sleep early.
    pub fn set_wall_alarm(&self, since_epoch: Option<Duration>) -> bool {
        let set = |time| self.timers.lock()[WALL].set_at(self.port()?, time);
        since_epoch.is_some_and(|time| set(time).is_ok())
    }

    pub fn join(&self) {
        self.helpers.join();
    }

    /// A handle's report serves only the wait that was armed for it, so polls need no numbers.
    pub fn poll_number(&self) -> u64 {
        0
    }
}

impl Registration {
    /// Has the next poll call the listener.
    pub fn schedule_ready(&self) {
        self.port.post(Packet { key: self.key, tag: 0 });
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.reactor.listeners.lock().by_key.remove(&self.key);
        self.reactor.armed.fetch_sub(1, SeqCst);
    }
}
