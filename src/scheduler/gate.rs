//! Decides a race between a submit and a shutdown: the job is refused, or else the shutdown waits for it.
//!
//! 1. A submitter counts a guard in its `Local`, fences, and reads `mode`. It goes on only if the gate is open.
//! 2. `close` sets a bit in `mode`, fences, and waits until no guard is counted.
//!
//! One of the two sees the other. Where the system has an asymmetric fence, only `close` pays for it.

use super::local::{Local, Locals};
use crate::sys::sync::atomic::{AtomicU8, AtomicU32, Ordering::*, fence};
use crate::sys::sync::{barrier, spin_wait, thread_cell};

/// A shutdown has begun, so only the pool's own threads may submit.
pub(super) const SHUT: u8 = 1;
/// The shutdown is ending, so even the completion of an accepted request is refused.
pub(super) const ENDED: u8 = 2;
/// Queued jobs are dropped instead of run.
pub(super) const DISCARDING: u8 = 4;
/// The pool has one thread, so jobs go through the shared FIFO to keep their order.
pub(super) const SERIAL: u8 = 8;
/// Submitters need a real fence.
const SYMMETRIC: u8 = 16;

thread_cell!(
    /// For a thread that has no `Local`: a gate, and how many of its guards the thread holds.
    static HELD: (*const Gate, u32) = (std::ptr::null(), 0)
);

pub(super) struct Gate {
    /// Zero in the usual case.
    mode: AtomicU8,
    /// Guards held by threads that have no `Local`.
    other_guards: AtomicU32,
}

/// While it lives, a shutdown does not get past its first step. Hold it briefly, and never across user code.
#[must_use]
pub(crate) struct Admitted<'a> {
    pub(super) local: Option<&'a Local>,
    gate: &'a Gate,
}

impl Gate {
    pub(super) fn new(is_serial: bool) -> Self {
        let mode = if is_serial { SERIAL } else { 0 } | if barrier::is_asymmetric() { 0 } else { SYMMETRIC };
        Self { mode: AtomicU8::new(mode), other_guards: AtomicU32::new(0) }
    }

    #[inline]
    pub(super) fn is(&self, bits: u8) -> bool {
        self.mode.load(Relaxed) & bits != 0
    }

    pub(super) fn set_serial(&self, is_serial: bool) {
        _ = if is_serial { self.mode.fetch_or(SERIAL, Relaxed) } else { self.mode.fetch_and(!SERIAL, Relaxed) };
    }

    /// Step 1. It fails if one of the `barred` bits is set, unless the thread holds a guard already or `is_insider`.
    #[inline]
    pub(super) fn enter<'a>(
        &'a self,
        local: Option<&'a Local>,
        barred: u8,
        is_insider: impl FnOnce() -> bool,
    ) -> Option<Admitted<'a>> {
        if let Some(own) = local.filter(|_| !self.is(barred | SYMMETRIC)) {
            let admitted = self.count_guard(Some(own));
            std::sync::atomic::compiler_fence(SeqCst);
            if !self.is(barred) {
                return Some(admitted);
            }
        }
        self.enter_with_fence(local, barred, is_insider)
    }

    #[inline(never)]
    fn enter_with_fence<'a>(
        &'a self,
        local: Option<&'a Local>,
        barred: u8,
        is_insider: impl FnOnce() -> bool,
    ) -> Option<Admitted<'a>> {
        if local.is_some_and(|local| local.guards.load(Relaxed) > 0) || self.held_without_local() > 0 || is_insider() {
            return Some(self.count_guard(local));
        }
        // Refused threads that went on counting guards could keep `close` from ever finding none.
        let admitted = (!self.is(barred)).then(|| self.count_guard(local))?;
        fence(SeqCst);
        (!self.is(barred)).then_some(admitted)
    }

    #[inline]
    fn count_guard<'a>(&'a self, local: Option<&'a Local>) -> Admitted<'a> {
        if let Some(local) = local {
            local.guards.store(local.guards.load(Relaxed) + 1, Relaxed);
        } else {
            self.other_guards.fetch_add(1, Relaxed);
            HELD.set((self, self.held_without_local() + 1));
        }
        Admitted { local, gate: self }
    }

    #[cold]
    fn release_without_local(&self) {
        if let held @ 1.. = self.held_without_local() {
            HELD.set((self, held - 1));
        }
        self.other_guards.fetch_sub(1, Release);
    }

    fn held_without_local(&self) -> u32 {
        let (gate, held) = HELD.get();
        if std::ptr::eq(gate, self) { held } else { 0 }
    }

    /// Step 2.
    pub(super) fn close(&self, bits: u8, locals: &Locals) {
        self.mode.fetch_or(bits, Relaxed);
        fence(SeqCst);
        // A thread that has no `Local` yet takes the table's lock to make one, and then sees the bits.
        _ = locals.get();
        if locals.guards_of_others().is_some() {
            barrier::heavy();
        }
        self.wait_for_guards(locals);
    }

    /// Waits until no other thread holds a guard. So the holder of one may give away its reference to the pool.
    pub(super) fn wait_for_guards(&self, locals: &Locals) {
        let is_clear = || self.other_guards.load(Acquire) == 0 && locals.guards_of_others().unwrap_or(0) == 0;
        spin_wait(|| is_clear().then_some(()));
    }
}

impl Admitted<'_> {
    /// Returns true if the thread is one of the pool's workers.
    #[inline]
    pub(crate) fn is_worker(&self) -> bool {
        self.local.is_some_and(Local::is_worker)
    }
}

impl Drop for Admitted<'_> {
    #[inline]
    fn drop(&mut self) {
        // Release: the shutdown sees what was done under the guard.
        match self.local {
            Some(local) => local.guards.store(local.guards.load(Relaxed) - 1, Release),
            None => self.gate.release_without_local(),
        }
    }
}
