//! Reports a descriptor in every poll for as long as it is ready.
//!
//! If the poller cannot do that, the descriptor is sampled instead. That covers regular files and `/dev/null`, which
//! are always ready, and a process that has no descriptor left for a poller.

#![allow(unsafe_code)]

use super::reactor::{Reactor, When};
use super::registration::Registration;
use crate::backend::{Listener, Poll};
use crate::sys::interest::{Interest, Trigger};
use crate::sys::readiness::{self, Object};
use crate::sys::sync::Mutex;
use std::io;
use std::sync::{Arc, Weak};

/// Dropping it stops the reports, but for one that is already on its way.
pub(crate) struct Watch(Arc<Sampler>);

struct Sampler {
    this: Weak<Self>,
    registration: Mutex<Option<Registration>>,
}

impl Watch {
    /// It starts muted. The object must stay open until it is dropped.
    pub fn new(reactor: &Arc<Reactor>, object: &Object, listener: Arc<dyn Listener>) -> io::Result<Self> {
        // SAFETY: the promise made to `Object::of` covers the watch, which is a use of the object.
        let registration =
            Mutex::new(Some(unsafe { Registration::new(reactor, object.fd(), Trigger::Level, listener) }));
        Ok(Self(Arc::new_cyclic(|this| Sampler { this: this.clone(), registration })))
    }

    /// [`Interest::NONE`] mutes it. The listener may call this.
    pub fn set_interest(&mut self, interest: Interest) {
        if let Some(registration) = &mut *self.0.registration.lock()
            && !registration.set_interest(interest)
        {
            registration.reactor.schedule_ready(self.0.this.clone(), When::NextPoll);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let registration = self.0.registration.lock().take();
        drop(registration);
    }
}

impl Listener for Sampler {
    fn ready(&self, _: Interest, poll: Poll) {
        let mut guard = self.registration.lock();
        let Some(registration) = &mut *guard else { return };
        let interest = registration.interest();
        if interest == Interest::NONE || registration.set_interest(interest) {
            return;
        }
        let is_ready = |&one: &Interest| interest.contains(one) && readiness::is_ready(registration.fd(), one);
        let ready = [Interest::READABLE, Interest::WRITABLE].into_iter().filter(is_ready).reduce(|a, b| a | b);
        registration
            .reactor
            .schedule_ready(self.this.clone(), if ready.is_some() { When::NextPoll } else { When::AfterRetry });
        let listener = registration.listener.clone();
        drop(guard);
        ready.into_iter().for_each(|ready| listener.ready(ready, poll));
    }
}
