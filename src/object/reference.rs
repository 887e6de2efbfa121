//! An object's memory: one allocation behind one thin, counted pointer.
//!
//! The closure is dropped when the object is *finalized*: it is closed and no callback is owed or running. The rest is freed
//! with the last reference, which may be a stale job's.

#![allow(unsafe_code)]

use super::state::State;
use super::{Backlog, Instance, Kind, Reason, Settings};
use crate::cancel::Watchers;
use crate::scheduler::Scheduler;
use crate::sys::sync::atomic::{AtomicU16, AtomicU32, Ordering::*};
use std::alloc::{self, Layout};
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

/// Up to this many objects with the same settings are allocated singly, where a memory checker can follow each.
const CROWD: usize = 512;

/// What every object starts with.
pub(crate) struct Header {
    pub(super) state: State,
    references: AtomicU32,
    /// One until it is finalized, and one for each disassociated callback. The closure is dropped at zero.
    pub(super) closure_users: AtomicU16,
    pub(super) watchers: Watchers,
    pub(super) settings: Arc<Settings>,
    /// A constant, or its copy in the object's block.
    vtable: NonNull<Vtable>,
}

impl Header {
    #[inline]
    pub(super) fn vtable(&self) -> &Vtable {
        // SAFETY: a block outlives its objects.
        unsafe { self.vtable.as_ref() }
    }
}

/// An object's type, for code that does not know it.
#[derive(Clone, Copy)]
pub(super) struct Vtable {
    pub(super) run: fn(&AnyRef, u64),
    pub(super) discard: fn(&AnyRef, u64),
    pub(super) disarm: fn(&AnyRef, Reason),
    pub(super) begin_cancel: fn(&AnyRef),
    pub(super) drop_payloads: fn(&AnyRef),
    pub(super) members: fn(&AnyRef) -> usize,
    /// Call once, when no callback can use it again.
    pub(super) drop_closure: unsafe fn(&AnyRef),
    pub(super) drop_kind: unsafe fn(NonNull<Header>),
    pub(super) layout: Layout,
    pub(super) is_in_arena: bool,
}

impl Vtable {
    /// A member of a group has its index there behind it, so that other objects are no larger for that.
    #[inline]
    fn layout_with(&self, settings: &Settings) -> Layout {
        let with_index = || self.layout.extend(Layout::new::<AtomicUsize>()).expect("it fits").0.pad_to_align();
        if settings.group.is_some() { with_index() } else { self.layout }
    }
}

#[repr(C)]
struct Object<K> {
    header: Header,
    kind: K,
}

#[repr(C)]
struct Allocation<K, F> {
    object: Object<K>,
    closure: UnsafeCell<ManuallyDrop<F>>,
}

/// A counted reference to an object of any kind.
#[repr(transparent)]
pub(crate) struct AnyRef(NonNull<Header>);

// SAFETY: `Ref::new` asks for a kind and a closure that are `Send` and `Sync`, and the count is atomic.
unsafe impl Send for AnyRef {}
// SAFETY: as above.
unsafe impl Sync for AnyRef {}

/// A counted reference to an object, which derefs to its kind's fields.
#[repr(transparent)]
pub(crate) struct Ref<K>(AnyRef, PhantomData<K>);

impl<K: Kind> Ref<K> {
    pub(super) fn new<F>(settings: &Arc<Settings>, kind: K, closure: F) -> Self
    where
        F: Fn(&Instance<'_, K::Handle>, K::Payload) + Send + Sync + 'static,
    {
        // The vtable is reached only from an `Allocation<K, F>`.
        let vtable = const {
            &Vtable {
                run: |object, entry| {
                    // A pointer, since a reference would still be in use when the last callback's end drops the closure.
                    let closure = closure_of::<K, F>(object);
                    // SAFETY: the kind is `K`, and the closure is called only while the object is busy.
                    unsafe { K::Backlog::run(object.cast(), entry, |cx, payload| (*closure)(cx, payload)) }
                },
                // SAFETY: the kind is `K`.
                discard: |object, count| K::discard(unsafe { object.cast() }, count),
                // SAFETY: the kind is `K`.
                disarm: |object, reason| K::disarm(unsafe { object.cast() }, reason),
                // SAFETY: the kind is `K`.
                begin_cancel: |object| K::begin_cancel(unsafe { object.cast() }),
                // SAFETY: the kind is `K`.
                drop_payloads: |object| K::Backlog::drop_payloads(unsafe { object.cast() }),
                // SAFETY: the kind is `K`.
                members: |object| K::members(unsafe { object.cast() }),
                // SAFETY: the closure is an `F`, and the caller promises that this is its last use.
                drop_closure: |object| unsafe { closure_of::<K, F>(object).drop_in_place() },
                // SAFETY: the kind is `K`, and the caller had the last reference.
                drop_kind: |header| unsafe { (&raw mut (*header.cast::<Object<K>>().as_ptr()).kind).drop_in_place() },
                layout: Layout::new::<Allocation<K, F>>(),
                is_in_arena: false,
            }
        };
        let settings = settings.for_this_thread().clone();
        let (layout, is_member) = (vtable.layout_with(&settings), settings.group.is_some());
        let in_arena = (Arc::strong_count(&settings) > CROWD).then(|| settings.arena().take(vtable, layout)).flatten();
        // SAFETY: the layout is not empty.
        let alone =
            || NonNull::new(unsafe { alloc::alloc(layout) }).unwrap_or_else(|| alloc::handle_alloc_error(layout));
        let (memory, vtable) = in_arena.unwrap_or_else(|| (alone(), vtable.into()));
        let (references, closure_users) = (AtomicU32::new(1), AtomicU16::new(1));
        let header =
            Header { state: State::new(), references, closure_users, watchers: Watchers::default(), settings, vtable };
        let allocation = Allocation { object: Object { header, kind }, closure: ManuallyDrop::new(closure).into() };
        // SAFETY: the memory is ours, and has room for both.
        unsafe {
            memory.cast().write(allocation);
            if is_member {
                memory.add(size_of::<Allocation<K, F>>()).cast().write(AtomicUsize::new(usize::MAX));
            }
        }
        Self(AnyRef(memory.cast()), PhantomData)
    }
}

fn closure_of<K, F>(object: &AnyRef) -> *mut F {
    object.0.as_ptr().wrapping_byte_add(std::mem::offset_of!(Allocation<K, F>, closure)).cast()
}

impl<K> Ref<K> {
    #[inline]
    pub(crate) fn any(&self) -> &AnyRef {
        &self.0
    }

    pub(super) fn into_any(self) -> AnyRef {
        self.0
    }

    /// The kind's fields, with the right to reach the whole object again.
    #[inline]
    pub(crate) fn as_ptr(&self) -> NonNull<K> {
        // SAFETY: the offset is within the allocation.
        unsafe { self.0.0.byte_add(std::mem::offset_of!(Object<K>, kind)).cast() }
    }

    /// Gives up the reference without releasing it.
    #[inline]
    pub(crate) fn into_raw(self) -> NonNull<K> {
        ManuallyDrop::new(self).as_ptr()
    }

    /// # Safety
    /// `kind` came from `into_raw` or `as_ptr`, and the caller owns a reference or never drops the result.
    #[inline]
    pub(crate) unsafe fn from_raw(kind: NonNull<K>) -> Self {
        // SAFETY: the caller's promise.
        Self(AnyRef(unsafe { kind.byte_sub(std::mem::offset_of!(Object<K>, kind)).cast() }), PhantomData)
    }
}

impl<K> Clone for Ref<K> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<K> Deref for Ref<K> {
    type Target = K;

    #[inline]
    fn deref(&self) -> &K {
        // SAFETY: the reference keeps the object allocated.
        unsafe { self.as_ptr().as_ref() }
    }
}

impl AnyRef {
    /// # Safety
    /// The object's kind is `K`.
    unsafe fn cast<K>(&self) -> &Ref<K> {
        // SAFETY: `Ref` is transparent.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    #[inline]
    pub(super) fn header(&self) -> &Header {
        // SAFETY: the reference keeps the object allocated.
        unsafe { self.0.as_ref() }
    }

    /// See [`Backlog::run`].
    #[inline]
    pub(super) fn run(&self, entry: u64) {
        self.prefetch();
        (self.header().vtable().run)(self, entry);
    }

    /// A hint that the header is about to be read and then written.
    #[inline]
    pub(crate) fn prefetch(&self) {
        crate::sys::prefetch_write(self.0.as_ptr());
    }

    /// Where a member is in its group's list, under whose lock this changes.
    #[inline]
    pub(super) fn index_in_group(&self) -> &AtomicUsize {
        assert!(self.settings().group.is_some());
        // SAFETY: `new` wrote it there, since an object's settings never change.
        unsafe { self.0.byte_add(self.header().vtable().layout.size()).cast().as_ref() }
    }

    /// Tells live objects apart.
    #[inline]
    pub(crate) fn id(&self) -> usize {
        self.0.expose_provenance().get()
    }

    /// # Safety
    /// `id` is that of an object which outlives the result.
    pub(super) unsafe fn from_id(id: usize) -> ManuallyDrop<Self> {
        // SAFETY: the caller's promise.
        ManuallyDrop::new(Self(unsafe { NonNull::new_unchecked(std::ptr::with_exposed_provenance_mut(id)) }))
    }

    #[inline]
    pub(crate) fn settings(&self) -> &Arc<Settings> {
        &self.header().settings
    }

    #[inline]
    pub(crate) fn scheduler(&self) -> &Scheduler {
        &self.header().settings.scheduler
    }

    #[cold]
    fn drop_last(&mut self) {
        // Keeps the references made below from coming here again.
        self.header().references.store(1, Relaxed);
        if crate::scheduler::is_polling() {
            Self(self.0).leave_to_worker(|last| last);
        } else if self.header().closure_users.load(Relaxed) > 0 {
            // It was detached, and nothing can post it any more. Its finalizer may yet make references.
            Self(self.0).close();
        } else {
            // SAFETY: this was the last reference, and the closure is gone.
            unsafe { self.free() }
        }
    }

    /// # Safety
    /// Nothing uses the object again, and its closure has been dropped.
    unsafe fn free(&mut self) {
        self.header().watchers.clear();
        let (vtable, memory) = (self.header().vtable, self.0.cast::<u8>());
        let Vtable { drop_kind, is_in_arena, .. } = *self.header().vtable();
        let layout = self.header().vtable().layout_with(self.settings());
        // SAFETY: the caller's promise. The settings are moved out, and keep the arena that the memory came from.
        unsafe {
            let settings = std::ptr::read(self.settings());
            drop_kind(self.0);
            if !is_in_arena {
                alloc::dealloc(memory.as_ptr(), layout);
            } else if !settings.scheduler.generation.is_inherited() {
                settings.arena().give_back(memory, vtable);
            }
        }
    }
}

impl Clone for AnyRef {
    #[inline]
    fn clone(&self) -> Self {
        if self.header().references.fetch_add(1, Relaxed) > u32::MAX / 2 {
            std::process::abort();
        }
        Self(self.0)
    }
}

impl Drop for AnyRef {
    #[inline]
    fn drop(&mut self) {
        let references = &self.header().references;
        // Each holder's use of the object happens before the last one frees it. A sole holder needs no atomic step.
        if references.load(Acquire) == 1 || references.fetch_sub(1, AcqRel) == 1 {
            self.drop_last();
        }
    }
}
