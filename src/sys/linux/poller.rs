//! Readiness from epoll, with an eventfd to wake it and a timerfd to end its sleep on time.
//!
//! Both are edge-triggered and never read: each write or expiry is an edge of its own.

use crate::sys::interest::{Interest, Trigger};
use crate::sys::stdio::above_stdio;
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

/// The key of the eventfd and the timerfd.
const OWN_KEY: usize = usize::MAX;
/// How many other pollers a sleep can cover.
pub(crate) const MAX_OTHERS: usize = 16;
/// epoll counts whole milliseconds, so a limit below this is left to the timer.
const COARSE: Duration = Duration::from_millis(10);
/// Longer sleeps are cut to this, which every kernel can express.
const LONGEST: Duration = Duration::from_secs(20 * 24 * 3600);

pub(crate) struct Poller {
    epoll: OwnedFd,
    waker: OwnedFd,
    timer: OwnedFd,
}

/// What the polling thread keeps from one wait to the next.
pub(crate) struct Events {
    list: Vec<epoll::Event>,
    timer_due: Option<Instant>,
}

// SAFETY: an event's data could be a pointer, but ours are all integers.
unsafe impl Send for Events {}

impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        let timer_flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        let poller = Self {
            epoll: above_stdio(epoll::create(CreateFlags::CLOEXEC)?)?,
            waker: above_stdio(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?)?,
            timer: above_stdio(time::timerfd_create(TimerfdClockId::Monotonic, timer_flags)?)?,
        };
        poller.add(poller.waker.as_fd(), OWN_KEY, Trigger::Edge, Interest::READABLE)?;
        poller.add(poller.timer.as_fd(), OWN_KEY, Trigger::Edge, Interest::READABLE)?;
        Ok(poller)
    }

    /// Fails with `AlreadyExists` if `fd` is watched already.
    pub(crate) fn add(&self, fd: BorrowedFd<'_>, key: usize, trigger: Trigger, interest: Interest) -> io::Result<()> {
        Ok(epoll::add(&self.epoll, fd, EventData::new_u64(key as u64), flags(trigger, interest))?)
    }

    pub(crate) fn modify(
        &self,
        fd: BorrowedFd<'_>,
        key: usize,
        trigger: Trigger,
        interest: Interest,
    ) -> io::Result<()> {
        Ok(epoll::modify(&self.epoll, fd, EventData::new_u64(key as u64), flags(trigger, interest))?)
    }

    pub(crate) fn remove(&self, fd: BorrowedFd<'_>) -> io::Result<()> {
        Ok(epoll::delete(&self.epoll, fd)?)
    }

    /// Ends the current wait, or else the next.
    pub(crate) fn wake(&self) {
        // Cannot fail: the counter would take centuries to fill.
        _ = rustix::io::write(&self.waker, &1u64.to_ne_bytes());
    }

    /// Sleeps until an event here or in `others`, a wake, a signal, `deadline` or `limit`. Takes only its own events.
    pub(crate) fn wait<'a>(
        &'a self,
        events: &mut Events,
        others: impl Iterator<Item = &'a Self>,
        deadline: Option<Instant>,
        limit: Duration,
    ) {
        let mut timeout = if limit.is_zero() { Some(limit) } else { self.plan_sleep(events, deadline, limit) };
        let mut others = others.peekable();
        if timeout != Some(Duration::ZERO) && others.peek().is_some() {
            // Nesting them in this one would make every event take its lock, even while nobody sleeps.
            let ask = |poller: &'a Self| PollFd::new(&poller.epoll, PollFlags::IN);
            let mut fds = [(); 1 + MAX_OTHERS].map(|()| ask(self));
            let count = 1 + fds[1..].iter_mut().zip(others).map(|(place, other)| *place = ask(other)).count();
            _ = poll(&mut fds[..count], timeout.map(timespec).as_ref());
            timeout = Some(Duration::ZERO);
        }
        events.list.clear();
        // Only EINTR is possible, and callers allow for an early return.
        _ = epoll::wait(&self.epoll, spare_capacity(&mut events.list), timeout.map(timespec).as_ref());
    }

    /// Sets the timer, and returns the timeout that is left for epoll itself.
    fn plan_sleep(&self, events: &mut Events, deadline: Option<Instant>, limit: Duration) -> Option<Duration> {
        let coarse = (limit != Duration::MAX).then_some(limit);
        if deadline.is_none() && events.timer_due.is_none() && limit >= COARSE {
            return coarse;
        }
        let now = Instant::now();
        let due = deadline.into_iter().chain((limit < COARSE).then(|| now + limit)).min();
        if due.is_some_and(|due| due <= now) {
            return Some(Duration::ZERO);
        }
        let due = due.map(|due| due.min(now + LONGEST));
        if due != events.timer_due {
            let it_value = timespec(due.map_or(Duration::ZERO, |due| due - now));
            let setting = Itimerspec { it_interval: timespec(Duration::ZERO), it_value };
            time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &setting).expect("the time is in range");
            events.timer_due = due;
        }
        coarse.filter(|&limit| limit >= COARSE)
    }
}

impl Events {
    /// A wait takes at most `capacity` events.
    pub(crate) fn new(capacity: usize) -> Self {
        Self { list: Vec::with_capacity(capacity), timer_due: None }
    }

    /// The keys that the last wait found ready.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, Interest)> {
        let events = self.list.iter().map(|event| (event.data.u64() as usize, readiness(event.flags)));
        events.filter(|&(key, _)| key != OWN_KEY)
    }
}

/// The core on which the system took in this socket's latest packet.
pub(crate) fn incoming_core(fd: BorrowedFd<'_>) -> Option<usize> {
    rustix::net::sockopt::socket_incoming_cpu(fd).ok().filter(|&core| core != u32::MAX).map(|core| core as usize)
}

/// The core that this thread is on just now.
#[inline]
pub(crate) fn current_core() -> usize {
    // SAFETY: it has no preconditions. It fails with -1, which serves as well as any number.
    unsafe { libc::sched_getcpu() as usize }
}

/// epoll reports every change of whatever it accepts.
pub(crate) fn misses_events(_: BorrowedFd<'_>) -> bool {
    false
}

/// Returns true if a read that comes up short has emptied `fd`, unless an event has been `EXCEPTIONAL`. Other streams
/// than TCP also stop at the end of a packet, or at ancillary data.
pub(crate) fn short_read_drains(fd: BorrowedFd<'_>) -> bool {
    rustix::net::sockopt::socket_protocol(fd) == Ok(Some(rustix::net::ipproto::TCP))
}

fn timespec(duration: Duration) -> Timespec {
    duration.min(LONGEST).try_into().expect("twenty days fit a timespec")
}

fn flags(trigger: Trigger, interest: Interest) -> EventFlags {
    let mut flags = EventFlags::empty();
    flags.set(EventFlags::IN | EventFlags::RDHUP, interest.contains(Interest::READABLE));
    flags.set(EventFlags::PRI, interest.contains(Interest::READABLE) && trigger == Trigger::Edge);
    flags.set(EventFlags::OUT, interest.contains(Interest::WRITABLE));
    flags.set(EventFlags::ET, trigger == Trigger::Edge);
    // Errors and hang-ups cannot be masked, but this way they are reported only once.
    flags.set(EventFlags::ONESHOT, interest == Interest::NONE);
    flags
}

fn readiness(flags: EventFlags) -> Interest {
    let broken = EventFlags::ERR | EventFlags::HUP;
    let is_exceptional = flags.intersects(EventFlags::PRI | EventFlags::RDHUP | broken);
    let ready =
        Interest::of(is_exceptional || flags.contains(EventFlags::IN), flags.intersects(EventFlags::OUT | broken));
    if is_exceptional { ready | Interest::EXCEPTIONAL } else { ready }
}
