//! The calls on a pipe, console or socket: at most one in each direction. Every step holds the owner's lock.
//!
//! 1. `advance` makes calls until the operation is done or a call pends, and then leaves that in `calls`.
//! 2. A packet comes with the source's key. If the handle is bound to this pool's port, the call sends it. Otherwise
//!    the call sets an event, and a `WaitPacket` sends it.
//! 3. The owner goes back to step 1, which first applies the call if it has ended.
//!
//! `cancel` waits for the system to give the call up, so that the caller knows the outcome and has its buffer back. The
//! call's packet then finds nothing that has ended, and is ignored.

#![allow(unsafe_code)]

use super::calls;
use super::helper::Helper;
use super::reactor::{Reactor, Registration};
use crate::backend::{Direction, Listener, Op, Operation, Poll, Progress};
use crate::sys::descriptor::Descriptor;
use crate::sys::handle::Event;
use crate::sys::interest::Interest;
use crate::sys::overlapped::{Call, Notify, Overlapped};
use crate::sys::transfer::is_aborted;
use crate::sys::wait_packet::WaitPacket;
use std::io::{self, ErrorKind};
use std::os::windows::io::AsHandle;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// Its owner keeps it, and each operation's buffers, until `advance` or `cancel` has given that operation back.
pub(crate) struct Source {
    pub descriptor: Arc<Descriptor>,
    listener: Weak<dyn Listener>,
    /// There from the first operation on.
    registration: Option<Registration>,
    /// The handle is bound to the port of `registration`.
    is_bound: bool,
    /// Only for a handle that is not overlapped.
    helper: Option<Arc<Helper>>,
    /// For each direction, unless the handle is bound.
    events: [Option<Event>; 2],
    calls: [Option<PendingCall>; 2],
}

struct PendingCall {
    overlapped: Arc<Overlapped>,
    /// Unless the call sends a packet itself.
    event: Option<(Event, WaitPacket)>,
    helper: Option<Arc<Helper>>,
    /// If it is aborted, that was by `interrupt` or by the end of the thread that made it, and the operation goes on.
    may_repeat: bool,
}

impl Source {
    pub fn new(descriptor: Arc<Descriptor>, listener: Weak<dyn Listener>) -> Self {
        let (registration, is_bound, helper, events, calls) = Default::default();
        Self { descriptor, listener, registration, is_bound, helper, events, calls }
    }

    /// Any call may pend, and the system would then keep the buffers of a request that has not been accepted.
    pub fn try_now(&mut self, _: &mut Op) -> Option<io::Result<()>> {
        None
    }

    pub fn advance(&mut self, reactor: &Arc<Reactor>, op: &mut Op) -> Progress {
        match self.make_calls(reactor, op) {
            Ok(false) => Progress::Pending,
            result => Progress::Done(result.map(drop)),
        }
    }

    pub fn note_event(&mut self, _: Direction, _: Interest, _: Poll, is_awaited: bool) -> bool {
        is_awaited
    }

    /// The call that is in flight is the last try.
    pub fn cancel(&mut self, op: &mut Op, _last_try: bool) -> Option<io::Result<()>> {
        let direction = op.direction(self.descriptor.kind);
        self.interrupt(direction);
        let call = self.calls[direction as usize].take()?;
        self.apply(op, call).map(|is_done| is_done.then_some(())).transpose()
    }

    pub fn move_to(&mut self, reactor: &Arc<Reactor>) -> io::Result<()> {
        if self.registration.is_none() {
            return Ok(());
        }
        let registration = reactor.register(self.listener.clone())?;
        match &mut self.calls[Direction::Out as usize] {
            Some(PendingCall { event: Some((event, wait)), .. }) if self.helper.is_some() => {
                *wait = WaitPacket::start(&event.0, &registration.port, registration.key)?;
            }
            // It depends on the old pool's port or helper, and cancelling it could lose data.
            Some(_) => return Err(io::Error::new(ErrorKind::ResourceBusy, "a write or connect is in flight")),
            None => {}
        }
        // A read can be made again.
        self.interrupt(Direction::In);
        self.is_bound = false;
        self.registration.insert(registration).schedule_ready();
        Ok(())
    }

    /// Returns true if the operation is done.
    fn make_calls(&mut self, reactor: &Arc<Reactor>, op: &mut Op) -> io::Result<bool> {
        if self.registration.is_none() {
            let Registration { port, key, .. } = self.registration.insert(reactor.register(self.listener.clone())?);
            self.is_bound = self.descriptor.is_overlapped && port.bind(self.descriptor.as_handle(), *key);
            self.helper = (!self.descriptor.is_overlapped).then(Arc::default);
        }
        let direction = op.direction(self.descriptor.kind);
        let mut is_done = match self.calls[direction as usize].take_if(|call| call.overlapped.has_ended()) {
            Some(call) => self.apply(op, call)?,
            None if self.calls[direction as usize].is_some() => return Ok(false),
            None => false,
        };
        while !is_done {
            if op.budget == 0 {
                self.registration().schedule_ready();
                return Ok(false);
            }
            let Some(call) = calls::next(&self.descriptor, op)? else { break };
            let (call, has_ended) = self.start(call, op.next_offset(), direction)?;
            if !has_ended {
                self.calls[direction as usize] = Some(call);
                return Ok(false);
            }
            is_done = calls::finish(&self.descriptor, op, call.overlapped)?;
        }
        Ok(true)
    }

    /// Makes a call, or has a helper make it. Also returns true if it has ended.
    fn start(&mut self, call: Call, offset: Option<u64>, direction: Direction) -> io::Result<(PendingCall, bool)> {
        let event = &mut self.events[direction as usize];
        if !self.is_bound && event.is_none() {
            *event = Some(Event::new(true)?);
        }
        let (event, Registration { reactor, port, key }) = (event.clone(), self.registration());
        let (notify, event, helper) = if let Some(event) = event {
            event.reset();
            let wait = WaitPacket::start(&event.0, port, *key)?;
            let notify = if self.descriptor.is_overlapped { Notify::Event(event.clone()) } else { Notify::Return };
            let helper = self.helper.as_ref().or((direction == Direction::Out).then_some(&reactor.helpers.shared));
            (notify, Some((event, wait)), helper.cloned())
        } else {
            (Notify::Port, None, None)
        };
        let overlapped = Arc::new(Overlapped::new(self.descriptor.as_handle(), call, offset, notify));
        // SAFETY: the call is kept here with the descriptor until it has ended, and the owner keeps the buffers.
        let has_ended = unsafe {
            match (&helper, &event) {
                (Some(helper), Some((event, _))) => {
                    reactor.helpers.push(helper, overlapped.clone(), event.clone())?;
                    false
                }
                _ => overlapped.start(),
            }
        };
        let may_repeat = event.is_some() && helper.is_none();
        Ok((PendingCall { overlapped, event, helper, may_repeat }, has_ended))
    }

    /// Has a pending call end, and waits for that. One that had not begun is forgotten.
    fn interrupt(&mut self, direction: Direction) {
        let Some(call) = self.calls[direction as usize].take() else { return };
        if call.helper.as_ref().is_some_and(|helper| helper.withdraw(&call.overlapped)) {
            return;
        }
        if !call.overlapped.has_ended() {
            call.overlapped.cancel();
            match &call.event {
                Some((event, _)) => _ = event.wait(Duration::MAX),
                None => self.registration().port.wait_until(|| call.overlapped.has_ended()),
            }
        }
        self.calls[direction as usize] = Some(PendingCall { may_repeat: true, ..call });
    }

    /// Applies a call that was pending and has ended. Returns true if the operation is done.
    fn apply(&self, op: &mut Op, call: PendingCall) -> io::Result<bool> {
        call.helper.iter().for_each(|helper| _ = helper.withdraw(&call.overlapped));
        calls::finish(&self.descriptor, op, call.overlapped).or_else(|error| {
            // A write that pends and then fails may have sent bytes that the system does not count.
            op.is_exact &= op.operation != Operation::Write;
            if call.may_repeat && is_aborted(&error) { Ok(false) } else { Err(error) }
        })
    }

    fn registration(&self) -> &Registration {
        self.registration.as_ref().expect("`advance` has made it")
    }
}
