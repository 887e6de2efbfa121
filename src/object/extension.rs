//! A one-off callback that goes on after it has returned, as a future does after its first poll.

use super::call::{self, Call};
use super::limit::{Limit, holding};
use super::{AnyRef, Settings};
use std::sync::Arc;

/// Until it is dropped, the callback counts against its limit, its group waits for it, and it is not finalized.
pub(crate) struct Extension {
    limit: Option<Arc<Limit>>,
    object: Option<AnyRef>,
}

impl Extension {
    /// Call it from a one-off callback that has these settings, before any user code.
    pub(crate) fn of_current(settings: &Settings) -> Self {
        let object = settings.needs_object().then(|| call::current_object().expect("such a callback has one"));
        object.iter().for_each(|object| assert!(object.hold(), "it is running"));
        Self { limit: settings.limit.clone().inspect(|limit| limit.add_running()), object }
    }

    /// Runs `code`, which must not unwind, as a part of the callback.
    pub(crate) fn run<R>(&self, code: impl FnOnce() -> R) -> R {
        let code = || match &self.object {
            Some(object) => {
                object.settings().prepare_thread();
                Call::new(object.settings(), Some(object)).enter(code)
            }
            None => code(),
        };
        match &self.limit {
            Some(limit) => holding(limit.id(), code),
            None => code(),
        }
    }
}

impl Drop for Extension {
    fn drop(&mut self) {
        self.object.iter().for_each(AnyRef::release);
        self.limit.iter().for_each(|limit| limit.remove_running());
    }
}
