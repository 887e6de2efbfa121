//! Closes a stream without losing what was written to it.
//!
//! Its writes go on until the peer stalls. After the last, a TCP socket *lingers* until the peer has taken them, since
//! the system resets a closed socket that has input, or gets some, and drops what it had yet to send.

use super::{DescriptorState, Inner, Locked};
use crate::backend::{Direction, Op, Operation};
use crate::sys::descriptor::Descriptor;
use crate::sys::kind::Kind;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long a closed stream's writes wait for a peer that takes nothing.
const STALL_LIMIT: Duration = Duration::from_secs(if cfg!(test) { 1 } else { 30 });
/// How often in that time their progress is checked.
const STALL_CHECKS: u32 = 30;
/// No event tells that everything has been taken. The pauses between checks grow from the first to the second.
const PAUSES: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(100)];

/// Whether a connection is idle, as far as can be told without knowing its protocol.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Exchange {
    /// Nothing has come in since the last write was started.
    Idle,
    OwesReply,
    /// This end has connected, so its reads wait for replies.
    Client,
}

impl Exchange {
    /// Call it when a request has been tried, and again if it ends later.
    #[inline]
    pub fn note(&mut self, kind: Kind, op: &Op, is_new: bool) {
        *self = match op.operation {
            _ if *self == Self::Client || kind != Kind::ByteSocket => return,
            Operation::Connect => Self::Client,
            Operation::Read if op.transferred > 0 => Self::OwesReply,
            Operation::Write | Operation::Shutdown if is_new => Self::Idle,
            _ => return,
        };
    }
}

/// Who owns the unread input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Input {
    /// No read has been started here, so a copy of the socket may be the reader.
    Unclaimed,
    Ours,
    /// The descriptor goes back to the user.
    GivenBack,
}

pub(super) struct Lingering<T: Send + 'static> {
    descriptor: Arc<Descriptor>,
    /// The alarm does not keep the state alive, and nothing else is left to.
    _state: Arc<DescriptorState<T>>,
    discards_input: bool,
    began: Instant,
    /// The fewest bytes left so far, and when that was first seen. A copy of the socket may add more.
    least: (usize, Instant),
}

impl<T: Send + 'static> Inner<T> {
    /// A number that changes whenever the peer takes bytes.
    pub(super) fn write_progress(&self) -> usize {
        let begun = self.queues[Direction::Out as usize].iter().next().map_or(0, |entry| entry.op.transferred);
        self.written.wrapping_add(begun).wrapping_sub(self.source.as_ref().map_or(0, |it| it.descriptor.unsent()))
    }

    pub(super) fn next_alarm(&self) -> Option<Instant> {
        let now = self.pool.now();
        let stall_check = self.is_draining().then(|| now + STALL_LIMIT / STALL_CHECKS);
        let linger_check = self.lingering.as_ref().map(|it| now + ((now - it.began) / 8).clamp(PAUSES[0], PAUSES[1]));
        let deadlines = self.queues.iter().filter_map(|queue| Some(queue.deadlines().next()?.0));
        deadlines.chain(stall_check).chain(linger_check).min()
    }

    /// Returns true while there are writes under the stall limit.
    fn is_draining(&self) -> bool {
        self.progress.is_some() && self.queues[Direction::Out as usize].len() > 0
    }
}

/// Has a socket linger that never had a request. Its input is discarded if its owner `has_read`.
#[cfg(unix)]
pub(crate) fn linger(pool: &crate::scheduler::Handle, descriptor: &Arc<Descriptor>, has_read: bool) {
    let state = DescriptorState::<()>::new(pool, descriptor, false);
    state.inner.lock().input = if has_read { Input::Ours } else { Input::Unclaimed };
    state.close();
    state.linger(descriptor);
}

impl<T: Send + 'static> DescriptorState<T> {
    /// Holds a socket open for as long as its close could lose written bytes. Call it when no request can follow.
    pub fn linger(&self, descriptor: &Arc<Descriptor>) {
        let Some((left, has_backlog)) = descriptor.output_at_risk() else { return };
        let mut inner = self.inner.lock();
        let (pool, discards_input) = (inner.pool.clone(), has_backlog && inner.input == Input::Ours);
        if discards_input {
            descriptor.discard_input();
        }
        // A manual clock might never reach the next check.
        let is_wanted = inner.input != Input::GivenBack && pool.manual_time().is_none();
        let Some(_admitted) = pool.admit().filter(|_| is_wanted) else { return };
        if self.list_for_shutdown(&mut inner) == Some(true) || pool.is_discarding() {
            return;
        }
        // A shutdown waits for it, but it is no request in flight.
        pool.backend().requests.note_started(1);
        pool.backend().requests.note_ended(1);
        let (descriptor, _state, began) = (descriptor.clone(), self.shared(), pool.now());
        inner.lingering = Some(Box::new(Lingering { descriptor, _state, discards_input, began, least: (left, began) }));
        let due = inner.next_alarm();
        self.unlock_with_alarm(inner, due);
    }

    /// From now on it neither lingers nor discards input.
    pub fn give_back(&self) {
        let mut inner = self.inner.lock();
        inner.input = Input::GivenBack;
        Self::stop_lingering(inner);
    }

    /// Discards input, as the peer may read nothing until it has sent that, and stops lingering once everything is
    /// taken. Returns true if there are writes, and they have stalled.
    pub(super) fn check_closing(&self, now: Instant) -> bool {
        let mut inner = self.inner.lock();
        if let Some(Lingering { descriptor, discards_input, least, .. }) = inner.lingering.as_deref_mut() {
            let left = descriptor.undelivered();
            // Second, so that the close finds no input that came before the last byte was taken.
            if *discards_input {
                descriptor.discard_input();
            }
            *least = left.filter(|&left| left < least.0).map_or(*least, |left| (left, now));
            if left.is_none() || now - least.1 >= STALL_LIMIT {
                Self::stop_lingering(inner);
            }
        } else if inner.is_draining() {
            if self.is_closed() && inner.input == Input::Ours {
                inner.source().descriptor.discard_input();
            }
            let progress = inner.write_progress();
            inner.progress.take_if(|(seen, _)| *seen != progress);
            return now - inner.progress.get_or_insert((progress, now)).1 >= STALL_LIMIT;
        }
        false
    }

    pub(super) fn stop_lingering(mut inner: Locked<'_, T>) {
        let Some(lingering) = inner.lingering.take() else { return };
        let pool = inner.pool.clone();
        drop(inner);
        drop(lingering);
        pool.backend().note_delivered(1);
    }
}
