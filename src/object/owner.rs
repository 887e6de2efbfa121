//! The user's end of an object: a reference that closes it when dropped.

#![allow(unsafe_code)]

use super::{Instance, Kind, Ref, Settings};
use std::mem::ManuallyDrop;
use std::sync::Arc;

#[repr(transparent)]
pub(crate) struct Owner<K>(Ref<K>);

impl<K: Kind> Owner<K> {
    /// Makes an object, which joins the group that `settings` names.
    #[inline]
    pub(crate) fn new<F>(settings: &Arc<Settings>, kind: K, closure: F) -> Self
    where
        F: Fn(&Instance<'_, K::Handle>, K::Payload) + Send + Sync + 'static,
    {
        #[cfg(feature = "tracing")]
        let closure = {
            let origin = crate::trace::Origin::here();
            move |instance: &Instance<'_, K::Handle>, payload| origin.run(|| closure(instance, payload))
        };
        settings.scheduler.generation.assert_own();
        let object = Ref::new(settings, kind, closure);
        if let Some(group) = &settings.group {
            group.join(object.any());
        }
        Self(object)
    }
}

impl<K: Kind> Ref<K> {
    /// A handle for a callback to borrow, which neither counts nor closes.
    pub(super) fn lend(&self) -> ManuallyDrop<K::Handle> {
        // SAFETY: the handle is never dropped.
        ManuallyDrop::new(K::handle(Owner(unsafe { Self::from_raw(self.as_ptr()) })))
    }
}

impl<K> Owner<K> {
    pub(crate) fn from_ref(object: Ref<K>) -> Self {
        Self(object)
    }

    /// A hint that the header and the kind's first fields are about to be used.
    #[inline]
    pub(crate) fn prefetch(&self) {
        self.0.any().prefetch();
        crate::sys::prefetch_write(self.0.as_ptr().as_ptr().wrapping_byte_add(24));
    }

    /// Gives up the duty to close.
    pub(crate) fn into_ref(self) -> Ref<K> {
        // SAFETY: `self` is not dropped, so the reference moves.
        unsafe { std::ptr::read(&ManuallyDrop::new(self).0) }
    }
}

impl<K> std::ops::Deref for Owner<K> {
    type Target = Ref<K>;

    #[inline]
    fn deref(&self) -> &Ref<K> {
        self.0.any().scheduler().generation.assert_own();
        &self.0
    }
}

impl<K> Drop for Owner<K> {
    #[inline]
    fn drop(&mut self) {
        if self.0.any().scheduler().generation.is_inherited() {
            return std::mem::forget(self.0.clone());
        }
        self.0.any().close();
    }
}

impl<K> std::fmt::Debug for Owner<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let object = self.0.any();
        f.debug_map().entry(&"queued", &object.queued()).entry(&"closed", &object.is_closed()).finish()
    }
}

/// The methods that every handle has, for a tuple struct whose field is an [`Owner`].
macro_rules! handle_methods {
    () => {
        /// Waits until none of its callbacks is queued or running, those posted meanwhile included. Their on-return
        /// actions are then done. It does not disarm anything.
        ///
        /// # Errors
        /// [`WouldDeadlock`](crate::Error::WouldDeadlock) from its own callback, and
        /// [`Panicked`](crate::Error::Panicked) if a callback has panicked since the last join.
        pub fn join(&self) -> Result<(), $crate::error::Error> {
            self.0.any().join()
        }

        /// Discards its queued callbacks, which needs no free thread, and waits for the running ones. Callbacks that
        /// are posted while it waits are discarded too. It stays usable.
        ///
        /// # Errors
        /// As [`join`](Self::join). From its own callback nothing is discarded.
        pub fn cancel(&self) -> Result<(), $crate::error::Error> {
            self.0.any().cancel()
        }

        /// Gives up the handle without closing. The object lives while it is armed or has callbacks to run, or until
        /// its cleanup group closes it.
        pub fn detach(self) {
            drop(self.0.into_ref());
        }

        /// Turns the handle into a pointer for foreign code, without closing. See [`from_raw`](Self::from_raw).
        pub fn into_raw(self) -> std::ptr::NonNull<()> {
            self.0.into_ref().into_raw().cast()
        }

        /// Takes back a handle.
        ///
        /// # Safety
        /// `raw` came from `into_raw` on this type, and at most one handle made from it is ever dropped or consumed.
        /// The others, kept in `ManuallyDrop`, may be used until then, and after that by the object's running callbacks.
        #[allow(unsafe_code)]
        pub unsafe fn from_raw(raw: std::ptr::NonNull<()>) -> Self {
            // SAFETY: the caller's promise.
            Self($crate::object::Owner::from_ref(unsafe { $crate::object::Ref::from_raw(raw.cast()) }))
        }

        /// Makes a second handle, which keeps the object's memory however the first is closed meanwhile.
        /// End it with [`detach`](Self::detach), since dropping any handle closes the object.
        ///
        /// # Safety
        /// `raw` came from `into_raw` on this type, and the object's closure is not dropped before this returns.
        #[allow(unsafe_code)]
        pub unsafe fn clone_raw(raw: std::ptr::NonNull<()>) -> Self {
            // SAFETY: the caller's promise; this handle is only borrowed.
            let first = std::mem::ManuallyDrop::new(unsafe { Self::from_raw(raw) });
            Self($crate::object::Owner::from_ref((*first.0).clone()))
        }
    };
}
pub(crate) use handle_methods;
