//! The process's handles: what each names, and for how long.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::*;

use threadwell::{Event, PerProcess, RecursiveMutex, Semaphore, Waitable};

use super::guarded::Guarded;
use super::overlapped::FileObject;
use super::table::{Table, untagged};
use super::*;

/// Something that a `HANDLE` can name.
pub trait Object: Any + Send + Sync {
    /// Called once, outside any lock, when the last handle closes. Calls in progress may still hold the object.
    fn close(&self) {}

    /// What a wait on the handle waits for. A file, pipe or socket has its own signal if it is overlapped. If not,
    /// no request outlasts its call, so it is always signalled.
    fn waitable(&self) -> Option<&Waitable> {
        self.as_file().map(|file| file.notifier().map_or_else(always_signalled, |notifier| notifier.waitable()))
    }

    /// Returns true if its signal would never come once it is dropped, so that a wait must keep it.
    fn is_kept_by_waits(&self) -> bool {
        false
    }

    /// What reading and writing the handle use.
    fn as_file(&self) -> Option<&dyn FileObject> {
        None
    }

    /// False for what has a closing call of its own, which `CloseHandle` and `DuplicateHandle` refuse.
    fn is_kernel_object(&self) -> bool {
        true
    }

    /// Returns true if a forked child may use and close its copy. Nothing that a pool or a thread has a part in does.
    fn survives_fork(&self) -> bool {
        false
    }
}

pub fn always_signalled<'a>() -> &'a Waitable {
    static SET: PerProcess<Event> = PerProcess::new(|| {
        let event = Event::manual_reset();
        event.set();
        event
    });
    (*SET).as_ref()
}

pub fn never_signalled<'a>() -> &'a Waitable {
    static UNSET: PerProcess<Event> = PerProcess::new(Event::manual_reset);
    (*UNSET).as_ref()
}

macro_rules! waitable_objects {
    ($($kind:ty: $survives_fork:literal),*) => {$(
        impl Object for $kind {
            fn waitable(&self) -> Option<&Waitable> {
                Some(self.as_ref())
            }

            fn survives_fork(&self) -> bool {
                $survives_fork
            }
        }
    )*};
}
waitable_objects!(Event: true, Semaphore: true, RecursiveMutex: true, Waitable: false);

struct Entry {
    object: Arc<dyn Object>,
    /// A copy for an event or the like, whose `object` may share a cache line with what its signaller writes.
    waitable: Option<Waitable>,
    /// Counts this handle and its duplicates, while they are open.
    handles: Arc<AtomicUsize>,
}

/// Four million handles. They fit in 31 bits, as on Windows, because programs keep them in an `int`. The quarantine
/// keeps a closed handle stale for half a million further closes.
static HANDLES: Table<Guarded<Entry>, 1024> = Table::new(0x7FFF_FFFF, 4096);

const STALE: Error = Error(ERROR_INVALID_HANDLE);

/// Makes the first handle to `object`.
pub fn insert(object: Arc<dyn Object>) -> Result<HANDLE> {
    add(object, Arc::new(AtomicUsize::new(1)))
}

fn add(object: Arc<dyn Object>, handles: Arc<AtomicUsize>) -> Result<HANDLE> {
    let Some((key, slot)) = HANDLES.reserve() else {
        count_out(&*object, &handles);
        return Err(Error(ERROR_NOT_ENOUGH_MEMORY));
    };
    let waitable = (object.survives_fork() && object.as_file().is_none()).then(|| object.waitable().cloned()).flatten();
    // SAFETY: the slot is reserved for this thread.
    unsafe { slot.open(key, Entry { object, waitable, handles }) };
    Ok(HANDLE(key))
}

fn count_out(object: &dyn Object, handles: &AtomicUsize) {
    if handles.fetch_sub(1, AcqRel) == 1 {
        object.close();
    }
}

#[inline]
fn with_entry<R>(handle: HANDLE, brief: impl FnOnce(&Entry) -> Result<R>) -> Result<R> {
    let key = untagged(handle.0);
    let slot = HANDLES.slot(key).ok_or(STALE)?;
    let is_ours = |entry: &Entry| !HANDLES.is_inherited(key) || entry.object.survives_fork();
    slot.visit(key, |entry| if is_ours(entry) { brief(entry) } else { Err(STALE) }).ok_or(STALE)?
}

/// Lends the object, whatever its type. Closing the handle waits for `brief`, so that must not wait for another
/// thread, run user code, or close a handle.
#[inline]
pub fn with_any<R>(handle: HANDLE, brief: impl FnOnce(&Arc<dyn Object>) -> Result<R>) -> Result<R> {
    with_entry(handle, |entry| brief(&entry.object))
}

/// Lends the object, if it is a `T`. `brief` is bound as for [`with_any`].
#[inline]
pub fn with<T: Object, R>(handle: HANDLE, brief: impl FnOnce(&T) -> Result<R>) -> Result<R> {
    with_any(handle, |object| brief((&**object as &dyn Any).downcast_ref().ok_or(STALE)?))
}

/// What a wait holds while it is armed, since the handle may be closed meanwhile.
pub type Kept = Option<Arc<dyn Object>>;

/// Lends what a wait on `handle` waits for. `brief` is bound as for [`with_any`].
#[inline]
pub fn with_waitable<R>(handle: HANDLE, brief: impl FnOnce(&Waitable, Kept) -> Result<R>) -> Result<R> {
    // A process or thread never sees its own end (WAIT-11).
    if handle.is_pseudo() {
        return brief(never_signalled(), None);
    }
    with_entry(handle, |Entry { object, waitable, .. }| {
        let waitable = waitable.as_ref().or_else(|| object.waitable()).ok_or(STALE)?;
        brief(waitable, object.is_kept_by_waits().then(|| object.clone()))
    })
}

/// What a wait on `handle` waits for.
pub fn waitable(handle: HANDLE) -> Result<(Waitable, Kept)> {
    with_waitable(handle, |waitable, kept| Ok((waitable.clone(), kept)))
}

/// Lends the handle's file object to `call`, which may block.
#[inline]
pub fn with_file<R>(handle: HANDLE, call: impl FnOnce(&dyn FileObject) -> Result<R>) -> Result<R> {
    let object = with_any(handle, |object| Ok(object.clone()))?;
    call(object.as_file().ok_or(STALE)?)
}

/// A copy of the engine's own handle, if `handle` names a `T`.
pub fn cloned<T: Object + Clone>(handle: HANDLE) -> Result<T> {
    with(handle, |object: &T| Ok(object.clone()))
}

/// The object, if it is a `T`, for a use that may block or outlast the handle.
pub fn get<T: Object>(handle: HANDLE) -> Result<Arc<T>> {
    let object: Arc<dyn Any + Send + Sync> = with_any(handle, |object| Ok(object.clone()))?;
    object.downcast().map_err(|_| STALE)
}

/// Closes the handle, if it names a `T`, and returns the object.
pub fn take<T: Object>(handle: HANDLE) -> Result<Arc<T>> {
    let object: Arc<dyn Any + Send + Sync> = remove(handle, |object| (object as &dyn Any).is::<T>())?;
    object.downcast().map_err(|_| STALE)
}

/// Closes the handle of a kernel object.
pub fn close(handle: HANDLE) -> Result<()> {
    remove(handle, Object::is_kernel_object).map(drop)
}

fn remove(handle: HANDLE, accept: impl FnOnce(&dyn Object) -> bool) -> Result<Arc<dyn Object>> {
    let accepted = |entry: &Entry| accept(&*entry.object).then(|| (entry.object.clone(), entry.handles.clone()));
    let (object, handles) = with_entry(handle, |entry| accepted(entry).ok_or(STALE))?;
    let key = untagged(handle.0);
    if !HANDLES.slot(key).is_some_and(|slot| slot.close(key, move |_| HANDLES.release(key))) {
        return Err(STALE);
    }
    count_out(&*object, &handles);
    Ok(object)
}

/// Makes another handle to the same kernel object.
pub fn duplicate(handle: HANDLE) -> Result<HANDLE> {
    let count_in = |handles: &AtomicUsize| handles.fetch_update(Relaxed, Relaxed, |n| (n > 0).then_some(n + 1)).is_ok();
    let (object, handles) = with_entry(handle, |Entry { object, handles, .. }| {
        (object.is_kernel_object() && count_in(handles)).then(|| (object.clone(), handles.clone())).ok_or(STALE)
    })?;
    add(object, handles)
}
