//! A wait for a kernel object, which is started again after each report for as long as it is wanted.

use super::reactor::{Reactor, Registration};
use crate::backend::{Listener, Poll};
use crate::sys::interest::Interest;
use crate::sys::readiness::{Object, release_caught};
use crate::sys::sync::Mutex;
use crate::sys::wait_packet::WaitPacket;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Weak};

pub(crate) struct Watch(Arc<Shared>);

struct Shared {
    object: Object,
    listener: Arc<dyn Listener>,
    registration: Registration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_wanted: bool,
    wait: Option<WaitPacket>,
}

impl Watch {
    pub fn new(reactor: &Arc<Reactor>, object: &Object, listener: Arc<dyn Listener>) -> io::Result<Self> {
        object.try_claim().map_err(|cause| io::Error::new(ErrorKind::PermissionDenied, cause))?;
        let port = reactor.port()?;
        let shared = Arc::new_cyclic(|this: &Weak<Shared>| Shared {
            object: object.clone(),
            listener,
            registration: reactor.register(this.clone()).expect("the port is open"),
            state: Mutex::default(),
        });
        object.add_watcher(port, shared.registration.key);
        Ok(Self(shared))
    }

    pub fn set_interest(&mut self, interest: Interest) {
        let state = &mut *self.0.state.lock();
        state.is_wanted = interest != Interest::NONE;
        self.0.update(state);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.set_interest(Interest::NONE);
        self.0.object.remove_watcher(&self.0.registration.port, self.0.registration.key);
    }
}

impl Shared {
    /// Starts or stops the kernel's wait, as is wanted.
    fn update(&self, State { is_wanted, wait }: &mut State) {
        let (object, registration) = (&self.object, &self.registration);
        if !*is_wanted {
            if wait.take().is_some_and(|mut wait| wait.stop()) {
                object.put_back();
            }
        } else if object.has_kept_signal() {
            registration.schedule_ready();
        } else if wait.is_none() {
            let started = object.handle().and_then(|it| WaitPacket::start(it, &registration.port, registration.key));
            // While the system is too short of memory to wait, every poll looks instead.
            *wait = started.inspect_err(|_| registration.schedule_ready()).ok();
        }
    }
}

impl Listener for Shared {
    fn ready(&self, _: Interest, poll: Poll) {
        if self.state.lock().wait.take_if(|wait| wait.sent(poll.tag)).is_some() {
            self.object.catch();
        } else if poll.tag != 0 {
            // Whoever stopped that wait has put its signal back.
            return;
        }
        self.listener.ready(Interest::READABLE, poll);
        release_caught();
        self.update(&mut self.state.lock());
    }
}
