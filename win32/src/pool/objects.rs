//! What a `PTP_WORK`, `PTP_TIMER`, `PTP_WAIT` or `PTP_IO` is: the key of a guarded slot that holds the engine's handle.
//!
//! The slot's own key tells how far the object has come:
//! 1. `key | CREATING`, while [`Key::create`] makes the engine's object.
//! 2. `key`. A call visits the slot and borrows the handle. A callback may close its object before the call that armed
//!    it has returned, so [`Key::close`] drops the handle only after the visitors have left.
//! 3. `key | CLOSED`. Callbacks that are still owed may use the object, through a handle of their own from `hold`.
//! 4. Vacant, once the engine has dropped the closure and the [`Registration`] in it. A key
//!    that is used too late is recognised, and never followed. An object that its group closes may go there from step 2.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use threadwell::ffi::spin_wait;
use threadwell::{AsEnvironment, Environment};

use super::environment::Environ;
use crate::base::guarded::Guarded;
use crate::base::table::Table;
use crate::base::*;
use crate::system::module;

/// The engine's handle types, as far as they are alike.
pub trait Pooled: Send + Sized + 'static {
    /// What the kind keeps beside the handle.
    type Extra: Clone + Sync + Send;

    fn table() -> &'static Objects<Self::Extra>;
    fn into_raw(self) -> NonNull<()>;
    unsafe fn from_raw(raw: NonNull<()>) -> Self;
    unsafe fn clone_raw(raw: NonNull<()>) -> Self;
    /// Lets go of the handle without closing the object.
    fn detach(self);
    fn wait_for_callbacks(&self, cancel: bool) -> threadwell::Result<()>;
    fn disarm(&self);
}

macro_rules! pooled {
    ($handle:ty, $extra:ty $(, $disarm:ident)?) => {
        impl $crate::pool::objects::Pooled for $handle {
            type Extra = $extra;

            fn table() -> &'static $crate::pool::objects::Objects<$extra> {
                static TABLE: $crate::pool::objects::Objects<$extra> =
                    $crate::base::table::Table::new(usize::MAX / 2, 0);
                &TABLE
            }

            fn into_raw(self) -> std::ptr::NonNull<()> {
                <$handle>::into_raw(self)
            }

            unsafe fn from_raw(raw: std::ptr::NonNull<()>) -> Self {
                // SAFETY: the same contract.
                unsafe { <$handle>::from_raw(raw) }
            }

            unsafe fn clone_raw(raw: std::ptr::NonNull<()>) -> Self {
                // SAFETY: the same contract.
                unsafe { <$handle>::clone_raw(raw) }
            }

            fn detach(self) {
                <$handle>::detach(self);
            }

            fn wait_for_callbacks(&self, cancel: bool) -> threadwell::Result<()> {
                if cancel { self.cancel() } else { self.join() }
            }

            fn disarm(&self) {
                $(self.$disarm();)?
            }
        }
    };
}
pub(crate) use pooled;

/// Sixteen million objects of each kind.
pub type Objects<X> = Table<Guarded<(RawHandle, X)>, 4096>;

pub struct RawHandle(NonNull<()>);

// SAFETY: it stands for one of the engine's handles, which are `Send` and `Sync`.
unsafe impl Send for RawHandle {}
// SAFETY: as above.
unsafe impl Sync for RawHandle {}

/// The low bits of a slot's key.
const CLOSED: usize = 1;
const CREATING: usize = 2;

/// A `PTP_WORK` or the like.
#[repr(transparent)]
pub struct Key<H>(usize, PhantomData<fn() -> H>);

impl<H> Clone for Key<H> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<H> Copy for Key<H> {}

/// Lives in an object's closure, and vacates the slot when the engine drops that.
pub struct Registration<H: Pooled> {
    key: Key<H>,
    /// Boxed to keep the closure small.
    _library: Option<Box<module::Reference>>,
}

impl<H: Pooled> Registration<H> {
    /// A closure that calls this captures the whole registration, not only the field.
    #[inline]
    pub fn key(&self) -> Key<H> {
        self.key
    }
}

impl<H: Pooled> Drop for Registration<H> {
    fn drop(&mut self) {
        let (key, slot) = (self.key.0, self.key.slot().expect("the key was reserved"));
        let vacate = move |value: Option<(RawHandle, _)>| {
            // SAFETY: the slot was open, so nobody has taken its handle.
            value.into_iter().for_each(|(raw, _)| unsafe { H::from_raw(raw.0) }.detach());
            H::table().release_locally(key);
        };
        // It is still open if its group has closed the object.
        if self.key.once_created().is_some_and(|slot| slot.has_key(key) && slot.close(key, vacate)) {
            return;
        }
        if slot.rekey(key | CLOSED, 0) {
            // Only the closure keeps the object for these visitors. They are all in `hold`, and do not block.
            slot.wait_for_visitors(CLOSED, || false);
            // SAFETY: this thread has changed the key.
            unsafe { slot.empty(move |_| H::table().release_locally(key)) };
        }
    }
}

impl<H: Pooled> Key<H> {
    pub const NULL: Self = Self(0, PhantomData);

    /// Makes an object. `make` must move the registration into the closure, and must not block.
    pub fn create(
        environ: Environ,
        context: Context,
        extra: H::Extra,
        make: impl FnOnce(&Environment, Registration<H>) -> H,
    ) -> Result<Self> {
        if environ.is_plain() {
            let key = environ.with_pool(|pool| Self::register(None, extra, |it| make(pool.as_environment(), it)))?;
            return memory::check().map(|()| key).inspect_err(|_| key.close());
        }
        // Members that share their settings are cheap to make and to release (`c-release`). The group's close drops
        // the registration, which closes the key.
        if let Some(environment) = environ.shared_by_members()? {
            return Self::register(None, extra, |registration| make(&environment, registration));
        }
        let (environment, library) = environ.resolve(context)?;
        Self::register(library, extra, |registration| {
            let key = registration.key;
            make(&environment.on_group_close(move || key.close()), registration)
        })
    }

    #[inline]
    fn register(
        library: Option<module::Reference>,
        extra: H::Extra,
        make: impl FnOnce(Registration<H>) -> H,
    ) -> Result<Self> {
        let (number, slot) = H::table().reserve_locally().ok_or(Error(ERROR_NOT_ENOUGH_MEMORY))?;
        let key = Self(number, PhantomData);
        slot.mark(number | CREATING);
        let handle = make(Registration { key, _library: library.map(Box::new) });
        // SAFETY: the slot is reserved for this thread.
        unsafe { slot.open(number, (RawHandle(handle.into_raw()), extra)) };
        Ok(key)
    }

    #[inline]
    fn slot(self) -> Option<&'static Guarded<(RawHandle, H::Extra)>> {
        H::table().slot(self.0)
    }

    /// Lends a second handle to `call`, which may block. `None` if the object is gone.
    #[cold]
    pub fn hold<R>(self, call: impl FnOnce(&H, &H::Extra) -> R) -> Option<R> {
        // SAFETY: the closure's registration waits for this visit, so the object is there.
        let clone = |(raw, extra): &(RawHandle, H::Extra)| (unsafe { H::clone_raw(raw.0) }, extra.clone());
        let slot = self.slot()?;
        let (handle, extra) = slot.visit(self.0, clone).or_else(|| slot.visit(self.0 | CLOSED, clone))?;
        let result = call(&handle, &extra);
        handle.detach();
        Some(result)
    }

    /// Lends the handle to `call`, which must not wait for callbacks. `None` if the object is gone.
    #[inline]
    pub fn try_with<R>(self, call: impl Fn(&H, &H::Extra) -> R) -> Option<R> {
        // SAFETY: the handle is only borrowed. Only a callback that this call brings about may close the object
        // meanwhile, unless the caller is itself a callback, which keeps the object.
        let result = unsafe {
            self.slot()?.visit_unfenced(self.0, |(raw, extra)| call(&ManuallyDrop::new(H::from_raw(raw.0)), extra))
        };
        result.or_else(|| self.hold(call))
    }

    /// As `try_with`, for a call that would lose a callback if it did nothing.
    #[inline]
    pub fn with<R>(self, name: &str, call: impl Fn(&H, &H::Extra) -> R) -> R {
        self.try_with(call)
            .unwrap_or_else(|| misuse(name, "the object is NULL or closed, perhaps by its cleanup group"))
    }

    /// `WaitForThreadpool…Callbacks`. An object that is gone has none.
    pub fn wait(self, name: &str, cancel: BOOL) {
        if self.slot().is_some() && H::table().is_inherited(self.0) {
            misuse(name, &threadwell::Error::Inherited.to_string());
        }
        match self.hold(|handle, _| handle.wait_for_callbacks(cancel != FALSE)) {
            // The engine also refuses a group's cancel callback, which runs once the object's callbacks are over.
            Some(Err(threadwell::Error::WouldDeadlock)) if super::group::is_cancelling_here() => {}
            Some(waited) => error::check_join(name, waited),
            None => {}
        }
    }

    /// The slot, unless it is inherited. A group can close a member that is still being created.
    #[inline]
    fn once_created(self) -> Option<&'static Guarded<(RawHandle, H::Extra)>> {
        let slot = self.slot().filter(|_| !H::table().is_inherited(self.0))?;
        if slot.has_key(self.0 | CREATING) {
            spin_wait(|| (!slot.has_key(self.0 | CREATING)).then_some(()));
        }
        Some(slot)
    }

    /// `CloseThreadpool…`, or the group's doing. A second close does nothing, nor does one in a forked child.
    pub fn close(self) {
        let Some(slot) = self.once_created() else { return };
        // SAFETY: only the caller that changes the key takes the slot's handle.
        let take =
            |(raw, _): &(RawHandle, _)| slot.rekey(self.0, self.0 | CLOSED).then(|| unsafe { H::from_raw(raw.0) });
        if let Some(handle) = slot.visit(self.0, take).flatten()
            && !slot.after_visitors(|| drop(handle))
        {
            self.hold(|handle, _| handle.disarm());
        }
    }
}
