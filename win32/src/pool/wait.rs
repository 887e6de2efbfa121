//! Wait objects.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use threadwell::{Instance, Timeout, Wait};

use super::environment::Environ;
use super::objects::{Key, pooled};
use crate::base::handle::Kept;
use crate::base::lock::Mutex;
use crate::base::time::FileTime;
use crate::base::*;
use crate::sync;

pooled!(Wait, Arc<Keeper>, stop);

/// What the wait's latest arming keeps.
#[derive(Default)]
pub struct Keeper {
    /// Most waits never keep anything, and take no lock (benchmark `wait-event`).
    is_used: AtomicBool,
    kept: Mutex<Kept>,
}

impl Keeper {
    #[inline]
    fn replace(&self, keep: Kept) -> Kept {
        if keep.is_some() {
            self.is_used.store(true, Relaxed);
        }
        self.is_used.load(Relaxed).then(|| std::mem::replace(&mut *self.kept.lock(), keep))?
    }
}

type Callback = extern "C" fn(&Instance<'_>, Context, Key<Wait>, usize);

#[unsafe(export_name = "threadwell_CreateThreadpoolWait")]
extern "C" fn create(callback: Option<Callback>, context: Context, environ: Environ) -> Key<Wait> {
    or_fail(Key::NULL, || {
        let callback = required(callback)?;
        Key::create(environ, context, Arc::default(), |environment, registration| {
            Wait::new(environment, move |cx, outcome| {
                callback(&cx.plain(), context, registration.key(), sync::wait::code(outcome) as usize);
            })
        })
    })
}

#[unsafe(export_name = "threadwell_SetThreadpoolWait")]
unsafe extern "C" fn set(wait: Key<Wait>, object: HANDLE, timeout: *const FileTime) {
    // SAFETY: the same contract.
    unsafe { set_ex(wait, object, timeout, Context(0)) };
}

#[unsafe(export_name = "threadwell_SetThreadpoolWaitEx")]
unsafe extern "C" fn set_ex(wait: Key<Wait>, object: HANDLE, timeout: *const FileTime, _reserved: Context) -> BOOL {
    const CALL: &str = "SetThreadpoolWait";
    if object == HANDLE::NULL {
        return wait.try_with(|wait, kept| (wait.stop(), kept.replace(None))).is_some_and(|stopped| stopped.0).into();
    }
    // SAFETY: with a handle, the caller passes NULL or a FILETIME (WAIT-5).
    let timeout = unsafe { timeout.as_ref() }.map_or(Timeout::NEVER, |time| time::due(time.ticks()).into());
    // Dropped once the visits are over. It is no part of their results, which are copied several times.
    let former = Cell::new(None);
    let set = |wait: &Wait, kept: &Arc<Keeper>| {
        handle::with_waitable(object, |object, keep| {
            // Before the arming, after which the callback may set the wait again.
            former.set(kept.replace(keep));
            Ok(wait.set(object, timeout)?)
        })
    };
    match wait.with(CALL, set) {
        Ok(has_replaced) => has_replaced.into(),
        // The call cannot fail, and to return would lose the callback.
        Err(Error(ERROR_INVALID_HANDLE)) => misuse(CALL, "the handle is closed, or not one that can be waited for"),
        Err(Error(code)) => misuse(CALL, &format!("the system would not watch the handle (error {code})")),
    }
}

#[unsafe(export_name = "threadwell_WaitForThreadpoolWaitCallbacks")]
extern "C" fn wait(wait: Key<Wait>, cancel: BOOL) {
    wait.wait("WaitForThreadpoolWaitCallbacks", cancel);
}

#[unsafe(export_name = "threadwell_CloseThreadpoolWait")]
extern "C" fn close(wait: Key<Wait>) {
    wait.close();
}
