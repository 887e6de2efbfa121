//! Memory for objects that come in thousands, as a server's timers and waits do.
//!
//! From the global allocator, each would pay for a header, a share of a page fault and a cache miss in `free`: over a
//! third of `timer-churn-100k`. Here objects of one type lie side by side in *blocks*. A block starts with a copy of
//! the type's vtable, so an object finds its block through the pointer that it has anyway.

#![allow(unsafe_code)]

use super::reference::Vtable;
use crate::sys::sync::SpinLock;
use std::alloc::{self, Layout};
use std::ptr::NonNull;

/// Each block is as large as those before it together, within these bounds, so a rare type wastes little.
const BLOCK_BYTES: (usize, usize) = (4 << 10, 1 << 20);
/// Larger objects gain nothing.
const LARGEST_OBJECT: usize = 512;

#[derive(Default)]
pub(super) struct Arena(SpinLock<Vec<SizeClass>>);

/// The blocks of one type.
struct SizeClass {
    vtable: &'static Vtable,
    cell_bytes: usize,
    /// Those that have both an object and room. The last is filled first.
    open: Vec<Block>,
    /// An empty one, for a count that hovers at the end of a block. It goes with the last object.
    spare: Option<Block>,
    /// The size of those that have an object.
    bytes: usize,
}

/// Its fields are reached through raw pointers only, since objects read the vtable while the free list changes.
#[repr(C, align(16))]
struct Head {
    vtable: Vtable,
    /// Keeps the two on different cache lines. A greater alignment would make some allocators round the block up.
    _gap: [u8; 64],
    free_list: FreeList,
}

/// Used under the arena's lock.
struct FreeList {
    bytes: usize,
    class: usize,
    /// Where it is among the size class's open blocks, while it is one.
    place: usize,
    live: usize,
    capacity: usize,
    /// Cells that have been given back, each pointing to the next. With none, the first `live` cells are in use.
    returned: Option<NonNull<u8>>,
}

#[derive(Clone, Copy)]
struct Block(NonNull<Head>);

// SAFETY: a block is plain memory, and its free list is used under the lock.
unsafe impl Send for Block {}

impl Arena {
    /// Memory for one object of this type, and the vtable that it must use. Returns nothing if it is better off elsewhere.
    /// A type always comes with the same `layout`.
    #[inline]
    pub(super) fn take(&self, vtable: &'static Vtable, layout: Layout) -> Option<(NonNull<u8>, NonNull<Vtable>)> {
        if layout.size() > LARGEST_OBJECT || layout.align() > align_of::<Head>() {
            return None;
        }
        loop {
            let mut classes = self.0.lock();
            let class = classes.iter_mut().find(|class| std::ptr::eq(class.vtable, vtable));
            if let Some(taken) = class.and_then(SizeClass::take) {
                return Some(taken);
            }
            drop(classes);
            self.grow(vtable, layout.size())?;
        }
    }

    #[cold]
    fn grow(&self, vtable: &'static Vtable, cell_bytes: usize) -> Option<()> {
        let mut classes = self.0.lock();
        let index = classes.iter().position(|class| std::ptr::eq(class.vtable, vtable)).unwrap_or_else(|| {
            classes.push(SizeClass { vtable, cell_bytes, open: Vec::new(), spare: None, bytes: 0 });
            classes.len() - 1
        });
        let bytes = classes[index].bytes.clamp(BLOCK_BYTES.0, BLOCK_BYTES.1);
        // The page faults take too long for the lock.
        drop(classes);
        let surplus = {
            let block = Block::allocate(vtable, cell_bytes, index, bytes)?;
            self.0.lock()[index].spare.replace(block)
        };
        // SAFETY: it was the spare, so it has no object.
        surplus.into_iter().for_each(|block| unsafe { block.free() });
        Some(())
    }

    /// # Safety
    /// `take` on this arena gave the pair, and neither is used again.
    #[inline]
    pub(super) unsafe fn give_back(&self, cell: NonNull<u8>, vtable: NonNull<Vtable>) {
        let (block, mut classes) = (Block(vtable.cast()), self.0.lock());
        // SAFETY: we hold the lock, and the cell, which is at least a header, is ours again.
        let free_list = unsafe {
            let free_list = block.free_list();
            cell.cast().write(free_list.returned.replace(cell));
            free_list
        };
        let (class, was_full) = (&mut classes[free_list.class], free_list.live == free_list.capacity);
        free_list.live -= 1;
        if free_list.live > 0 {
            if was_full {
                class.reopen(block);
            }
            return;
        }
        let surplus = class.remove(block);
        drop(classes);
        // SAFETY: they have no object, and have left the size class.
        surplus.into_iter().flatten().for_each(|block| unsafe { block.free() });
    }
}

/// A size class is reached only under the lock, so `&mut self` gives the right to its blocks' free lists.
impl SizeClass {
    #[inline]
    fn take(&mut self) -> Option<(NonNull<u8>, NonNull<Vtable>)> {
        if self.open.is_empty() {
            let spare = self.spare.take()?;
            // SAFETY: we hold the lock.
            self.bytes += unsafe { spare.free_list() }.bytes;
            self.reopen(spare);
        }
        let block = *self.open.last()?;
        // SAFETY: we hold the lock, and an open block has a cell that was given back or one that was never used.
        unsafe {
            let free_list = block.free_list();
            let cell = match free_list.returned {
                Some(cell) => {
                    free_list.returned = cell.cast().read();
                    cell
                }
                None => block.0.add(1).cast::<u8>().add(free_list.live * self.cell_bytes),
            };
            free_list.live += 1;
            if free_list.live == free_list.capacity {
                self.open.pop();
            }
            Some((cell, block.0.cast()))
        }
    }

    fn reopen(&mut self, block: Block) {
        // SAFETY: we hold the lock.
        unsafe { block.free_list() }.place = self.open.len();
        self.open.push(block);
    }

    /// An open block has lost its last object. Gives those to free.
    #[cold]
    fn remove(&mut self, block: Block) -> [Option<Block>; 2] {
        // SAFETY: we hold the lock.
        let free_list = unsafe { block.free_list() };
        free_list.returned = None;
        self.bytes -= free_list.bytes;
        self.open.swap_remove(free_list.place);
        if let Some(moved) = self.open.get(free_list.place) {
            // SAFETY: as above, and it is another block.
            unsafe { moved.free_list() }.place = free_list.place;
        }
        if self.bytes == 0 { [self.spare.take(), Some(block)] } else { [self.spare.replace(block), None] }
    }
}

impl Block {
    fn layout(bytes: usize) -> Layout {
        Layout::from_size_align(bytes, align_of::<Head>()).expect("a block is small")
    }

    fn allocate(vtable: &Vtable, cell_bytes: usize, class: usize, bytes: usize) -> Option<Self> {
        const { assert!(size_of::<Head>() + 2 * LARGEST_OBJECT <= BLOCK_BYTES.0, "a full block must not also be empty") };
        // SAFETY: the layout is not empty.
        let head = NonNull::new(unsafe { alloc::alloc(Self::layout(bytes)) })?;
        crate::sys::prefault(head, bytes);
        let capacity = (bytes - size_of::<Head>()) / cell_bytes;
        let free_list = FreeList { bytes, class, place: 0, live: 0, capacity, returned: None };
        // SAFETY: the memory is ours, and fits a head.
        unsafe {
            head.cast().write(Head { vtable: Vtable { is_in_arena: true, ..*vtable }, _gap: [0; 64], free_list })
        };
        Some(Self(head.cast()))
    }

    /// # Safety
    /// The caller holds the arena's lock or alone has the block, and makes no second reference.
    #[inline]
    unsafe fn free_list<'a>(self) -> &'a mut FreeList {
        // SAFETY: the caller's promise.
        unsafe { &mut (*self.0.as_ptr()).free_list }
    }

    /// # Safety
    /// It has no object, and is in no size class.
    unsafe fn free(self) {
        // SAFETY: the caller's promise.
        unsafe { alloc::dealloc(self.0.as_ptr().cast(), Self::layout(self.free_list().bytes)) }
    }
}
