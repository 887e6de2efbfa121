//! One member that carries all of an environment's one-off callbacks into its group, as the payloads of its queue.
//!
//! An object for each would cost an allocation and two trips to the group's lock (benchmark `group`).

#![allow(unsafe_code)]

use super::queue::{self, HasQueue, PayloadQueue, Queue};
use super::{Instance, Kind, Owner, Ref, Settings};
use crate::scheduler::Admitted;
use crate::sys::prefetch_write;
use crate::sys::sync::SpinLock;
use crossbeam_utils::CachePadded;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::Arc;

/// It replaces its object whenever the group has closed that, or its queue cannot grow.
#[derive(Default)]
pub(crate) struct GroupQueue(SpinLock<Option<Owner<Closures>>>);

/// Padded, since a drain spins on the object's state.
struct Closures(CachePadded<PayloadQueue<Closure>>);

impl Kind for Closures {
    type Handle = ();
    type Payload = Closure;
    type Backlog = Queue;

    fn handle(owner: Owner<Self>) {
        // It is only lent.
        std::mem::forget(owner);
    }

    fn members(object: &Ref<Self>) -> usize {
        object.0.len()
    }
}

impl HasQueue for Closures {
    const BATCHES: bool = true;
    const MAY_BE_FULL: bool = true;

    #[inline]
    fn queue(&self) -> &PayloadQueue<Closure> {
        &self.0
    }
}

impl GroupQueue {
    /// Hands the closure back while the group is being cancelled.
    #[inline]
    pub(crate) fn push<F: FnOnce(&Instance<'_>) + Send + 'static>(
        &self,
        admitted: &Admitted<'_>,
        settings: &Arc<Settings>,
        mut closure: F,
    ) -> Result<(), F> {
        let mut job = None;
        loop {
            let offered = match &*self.0.lock() {
                Some(object) => queue::offer(object, closure, &mut job, |closures, closure| {
                    closures.push_back(Closure::EMPTY);
                    let place = closures.back_mut().expect("it was just pushed");
                    // A worker read that memory last, and the next lock would wait for it (benchmark `group`).
                    prefetch_write(std::ptr::from_mut(place).wrapping_add(16));
                    place.fill(closure);
                }),
                None => Err(closure),
            };
            match offered {
                Ok(()) => break,
                Err(refused) if self.renew(settings) => closure = refused,
                Err(refused) => return Err(refused),
            }
        }
        if let Some(job) = job {
            job.submit(admitted);
        }
        Ok(())
    }

    /// Returns false if the group is being cancelled.
    #[cold]
    fn renew(&self, settings: &Arc<Settings>) -> bool {
        let kind = Closures(PayloadQueue::limited(u32::MAX).into());
        let object = Owner::from_ref(Ref::new(settings, kind, |cx, closure: Closure| closure.call(cx)));
        let is_cancelling = settings.group.as_ref().is_some_and(|group| group.join(object.any()));
        // Dropped, and so closed, once the lock is released.
        let _replaced = if is_cancelling { Some(object) } else { self.0.lock().replace(object) };
        !is_cancelling
    }
}

type Bytes = MaybeUninit<[usize; 5]>;

/// A one-off callback of any type. A small one needs no allocation.
pub(super) struct Closure {
    bytes: Bytes,
    /// Calls it, or with no instance, drops it.
    consume: unsafe fn(*const Bytes, Option<&Instance<'_>>),
}

impl Closure {
    pub(super) const EMPTY: Self = Self { bytes: Bytes::uninit(), consume: |_, _| () };

    /// For one that is `EMPTY`, where it lies.
    #[inline]
    pub(super) fn fill<F: FnOnce(&Instance<'_>) + Send + 'static>(&mut self, callback: F) {
        if size_of::<F>() <= size_of::<Bytes>() { self.write(callback) } else { self.write(Box::new(callback)) }
    }

    #[inline]
    fn write<F: FnOnce(&Instance<'_>) + Send + 'static>(&mut self, callback: F) {
        unsafe fn consume<F: FnOnce(&Instance<'_>)>(bytes: *const Bytes, instance: Option<&Instance<'_>>) {
            // SAFETY: the bytes are an `F`, and this is called once.
            let callback = unsafe { bytes.cast::<F>().read_unaligned() };
            if let Some(instance) = instance {
                callback(instance);
            }
        }
        assert!(size_of::<F>() <= size_of::<Bytes>());
        // SAFETY: it fits.
        unsafe { self.bytes.as_mut_ptr().cast::<F>().write_unaligned(callback) };
        self.consume = consume::<F>;
    }

    #[inline]
    pub(super) fn call(self, instance: &Instance<'_>) {
        let this = ManuallyDrop::new(self);
        // SAFETY: `write` paired the two, and `drop` will not follow.
        unsafe { (this.consume)(&this.bytes, Some(instance)) }
    }
}

impl Drop for Closure {
    fn drop(&mut self) {
        // SAFETY: `write` paired the two, and `call` was not called.
        unsafe { (self.consume)(&self.bytes, None) }
    }
}
