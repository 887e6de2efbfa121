//! A thread's own state in a pool: its producers. It is freed when either the thread or the pool ends.
//!
//! No library does this and also answers a thread whose own locals are being destroyed, as a C++ static destructor's are.

#![allow(unsafe_code)]

use super::fork::{Forker, Victims};
use super::queue::{Class, Producer, Tag};
use crate::sys::fork::Generation;
use crate::sys::sync::atomic::{AtomicU32, Ordering::Acquire};
use crate::sys::sync::{Mutex, thread_cell};
use crossbeam_utils::CachePadded;
use foldhash::fast::FixedState;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

pub(super) struct Local {
    producers: [Producer; Class::ALL.len()],
    /// On a worker, which closures go on its stack: those of the innermost open scope, or with `Tag::NONE`, all.
    pub(super) stack_tag: Cell<Option<Tag>>,
    /// How many `Admitted` guards the thread holds. It is the one field that other threads read.
    pub(super) guards: AtomicU32,
    /// How often the backlog at which this thread yields has been doubled.
    pub(super) backlog_doublings: Cell<u32>,
    /// How many queue segments the thread has filled.
    pub(super) segments: Cell<u32>,
    pub(super) forker: OnceCell<Arc<Forker>>,
    pub(super) victims: RefCell<Victims>,
}

impl Local {
    pub(super) fn new(is_worker: bool) -> Self {
        Self {
            producers: Class::ALL.map(|class| Producer::new(class, is_worker)),
            stack_tag: Cell::new(is_worker.then_some(Tag::NONE)),
            guards: AtomicU32::new(0),
            backlog_doublings: Cell::new(0),
            segments: Cell::new(0),
            forker: OnceCell::new(),
            victims: RefCell::default(),
        }
    }

    #[inline]
    pub(super) fn producer(&self, class: Class) -> &Producer {
        &self.producers[class as usize]
    }

    #[inline]
    pub(super) fn is_worker(&self) -> bool {
        self.stack_tag.get().is_some()
    }
}

type LocalPtr = NonNull<CachePadded<Local>>;

const NOWHERE: (u64, LocalPtr) = (0, NonNull::dangling());

/// Owns a `Local` by pointer, since its thread uses it while the table moves this about.
struct OwnedLocal(LocalPtr);

// SAFETY: other threads only read `guards` and drop it, and `Local` is `Send`.
unsafe impl Send for OwnedLocal {}

impl Drop for OwnedLocal {
    fn drop(&mut self) {
        // SAFETY: it was boxed in `Locals::find`. Its thread has ended, or its pool has and nobody can ask for it.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// The `Local`s of the threads that are not workers, by address.
#[derive(Default)]
struct Table(Mutex<HashMap<usize, OwnedLocal, FixedState>>, Generation);

/// All of one pool's `Local`s.
pub(super) struct Locals {
    /// Never reused, so a thread's note of a pool that has ended matches nothing.
    pub(super) id: u64,
    table: Arc<Table>,
}

/// One thread's `Local`s, by pool id.
#[derive(Default)]
struct Visited(HashMap<u64, (LocalPtr, Weak<Table>), FixedState>);

impl Drop for Visited {
    fn drop(&mut self) {
        LAST.set(NOWHERE);
        for (local, table) in self.0.values() {
            let table = table.upgrade().filter(|table| !table.1.is_inherited());
            drop(table.and_then(|table| table.0.lock().remove(&local.addr().get())));
        }
    }
}

thread_cell!(
    /// The pool that this thread used last.
    static LAST: (u64, LocalPtr) = NOWHERE
);
thread_cell!(
    /// A worker's own pool.
    static HOME: (u64, LocalPtr) = NOWHERE
);
#[cfg(not(loom))]
crate::sys::per_thread!(static VISITED: RefCell<Visited>);
#[cfg(loom)]
loom::thread_local!(static VISITED: RefCell<Visited> = RefCell::default());

impl Default for Locals {
    fn default() -> Self {
        static IDS: AtomicU64 = AtomicU64::new(1);
        Self { id: IDS.fetch_add(1, Relaxed), table: Arc::default() }
    }
}

impl Locals {
    /// The calling thread's `Local`. Returns nothing if the thread is ending, or has no memory to make its first one.
    #[inline]
    pub(super) fn get(&self) -> Option<&Local> {
        let (id, last) = LAST.get();
        let local = if id == self.id { last } else { self.find()? };
        // SAFETY: it lives until this pool ends, which the borrow prevents, or this thread or its `with_worker` does:
        // `Local` is not `Sync`, and the scheduler keeps a reference only on the stack.
        Some(unsafe { local.as_ref() })
    }

    /// The calling thread's, if it is a worker of this pool.
    #[inline]
    pub(super) fn of_worker(&self) -> Option<&Local> {
        let (id, local) = HOME.get();
        // SAFETY: as in `get`.
        (id == self.id).then(|| unsafe { &**local.as_ref() })
    }

    /// Makes the calling thread a worker for as long as `work` runs.
    pub(super) fn with_worker(&self, work: impl FnOnce(&Local)) {
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                HOME.set(NOWHERE);
                LAST.set(NOWHERE);
            }
        }
        let (local, _leave) = (CachePadded::new(Local::new(true)), Leave);
        HOME.set((self.id, NonNull::from(&local)));
        LAST.set(NOWHERE);
        work(&local);
    }

    /// Makes the calling thread a worker for good.
    pub(super) fn adopt(&self) {
        HOME.set((self.id, NonNull::from(Box::leak(Box::new(CachePadded::new(Local::new(true)))))));
        LAST.set(NOWHERE);
    }

    /// Returns how many guards the other outside threads hold, or nothing if there is no such thread.
    pub(super) fn guards_of_others(&self) -> Option<u32> {
        let (table, own) = (self.table.0.lock(), LAST.get());
        let others = table.values().filter(|local| (self.id, local.0) != own);
        // SAFETY: the lock keeps it alive, and the field is atomic. Pairs with the Release in the guard's drop.
        others.map(|local| unsafe { local.0.as_ref() }.guards.load(Acquire)).reduce(|sum, guards| sum + guards)
    }

    #[inline(never)]
    fn find(&self) -> Option<LocalPtr> {
        if HOME.get().0 == self.id {
            LAST.set(HOME.get());
            return Some(HOME.get().1);
        }
        let is_first_use = LAST.get().0 == 0;
        if is_first_use && !crate::sys::has_memory() {
            return None;
        }
        let found = VISITED.try_with(|visited| {
            let visited = &mut visited.borrow_mut().0;
            if let Some((local, _)) = visited.get(&self.id) {
                return *local;
            }
            if visited.len() == visited.capacity() {
                visited.retain(|_, (_, table)| table.strong_count() > 0);
            }
            let local = NonNull::from(Box::leak(Box::new(CachePadded::new(Local::new(false)))));
            self.table.0.lock().insert(local.addr().get(), OwnedLocal(local));
            visited.insert(self.id, (local, Arc::downgrade(&self.table)));
            local
        });
        found.ok().inspect(|&local| LAST.set((self.id, local)))
    }
}
