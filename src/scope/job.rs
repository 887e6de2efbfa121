//! A borrowing closure, counted in its scope's latch.

#![allow(unsafe_code)]

use super::latch::Entry;
use crate::cancel::CancelSource;
use crate::error::Error;
use crate::scheduler::{Job, Tag};
use std::mem::{ManuallyDrop, MaybeUninit};

pub(super) struct ScopeJob<F: FnOnce()> {
    /// Hidden from the compiler, which would take its borrows to last until `run` returns. They end with the entry.
    closure: MaybeUninit<F>,
    entry: ManuallyDrop<Entry>,
    tag: Tag,
}

impl<F: FnOnce()> ScopeJob<F> {
    #[inline]
    pub(super) fn new(closure: F, entry: Entry, tag: Tag) -> Self {
        Self { closure: MaybeUninit::new(closure), entry: ManuallyDrop::new(entry), tag }
    }

    /// # Safety
    /// Call it once.
    #[inline]
    unsafe fn end(&mut self, run: bool) {
        let latch = self.entry.latch();
        let run = run && !latch.cancel.is_cancelled();
        // SAFETY: the caller's promise, and the entry keeps the context valid.
        unsafe {
            let consume = || if run { self.closure.assume_init_read()() } else { self.closure.assume_init_drop() };
            latch.context().run(|| latch.catch_panic(consume));
            ManuallyDrop::drop(&mut self.entry);
        }
    }
}

impl<F: FnOnce() + Send> Job for ScopeJob<F> {
    #[inline]
    fn run(self) {
        // SAFETY: `drop` will not follow.
        unsafe { ManuallyDrop::new(self).end(true) }
    }

    #[inline]
    fn tag(&self) -> Tag {
        self.tag
    }
}

/// The pool has refused or discarded it.
impl<F: FnOnce()> Drop for ScopeJob<F> {
    fn drop(&mut self) {
        self.entry.latch().note_error(Error::ShutDown);
        // SAFETY: `run` was not called.
        unsafe { self.end(false) }
    }
}
