//! Blocking calls on files.
//!
//! Windows moves the position of a synchronous handle even in a call with an offset, and never moves that of an
//! overlapped one. Here a call without an offset uses and moves the handle's position, and one with an offset does not.

use super::descriptor::{Descriptor, file_information};
use super::handle::{Event, check};
use super::overlapped::{Call, Notify, Overlapped, Status};
use crate::sys::kind::{FileMode, Kind};
use crate::sys::sync::Mutex;
use foldhash::fast::FixedState;
use std::collections::HashMap;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, HandleOrInvalid, OwnedHandle};
use std::sync::{Arc, Weak};
use std::time::Duration;
use windows_sys::Wdk::Storage::FileSystem::{FILE_NO_INTERMEDIATE_BUFFERING, FILE_WRITE_THROUGH};
use windows_sys::Win32::Foundation::{ERROR_HANDLE_EOF, ERROR_LOCK_VIOLATION};
use windows_sys::Win32::Storage::FileSystem::*;

/// As an offset, the end of the file.
const END_OF_FILE: u64 = u64::MAX;

/// Makes the read or write that `call` returns, and waits for it.
///
/// # Safety
/// The call's buffer must be valid, and used by nothing else.
pub(crate) unsafe fn transfer(
    file: &Descriptor,
    mut call: impl FnMut() -> Call,
    offset: Option<u64>,
) -> io::Result<usize> {
    let appends = matches!((file.kind, call()), (Kind::File(FileMode { append: true, .. }), Call::Write(_)));
    let mut run = |handle, offset, notify| {
        let overlapped = Overlapped::new(handle, call(), offset, notify);
        // SAFETY: the caller's promise, and we stay until the call has ended.
        if let (false, Notify::Event(event)) = (unsafe { overlapped.start() }, &overlapped.notify) {
            event.wait(Duration::MAX);
        }
        overlapped.status()
    };
    let (handle, event) = (file.as_handle(), || Event::new(true).map(Notify::Event));
    let lock_position = || file.position.get_or_init(|| position_lock(file)).lock();
    match (file.is_overlapped, if appends { Some(END_OF_FILE) } else { offset }) {
        (true, Some(offset)) => count(run(handle, Some(offset), event()?)),
        (true, None) => {
            let _position = lock_position();
            let start = seek(handle, 0, FILE_CURRENT)?;
            let moved = count(run(handle, Some(start), event()?))? as u64;
            // An unbuffered handle refuses a position within a sector, which is where its file may end.
            seek(handle, start + moved, FILE_BEGIN)
                .or_else(|_| seek(handle, (start + moved).next_multiple_of(64 << 10), FILE_BEGIN))?;
            Ok(moved as usize)
        }
        (false, None | Some(END_OF_FILE)) => {
            let _position = lock_position();
            count(run(handle, None, Notify::Return))
        }
        (false, offset) => {
            if let Some(reopened) = file.reopened.get_or_init(|| reopen(file)) {
                let status = run(reopened.as_handle(), offset, event()?);
                // A lock belongs to the opening that took it.
                if status.code != ERROR_LOCK_VIOLATION {
                    return count(status);
                }
            }
            let _position = lock_position();
            let start = seek(handle, 0, FILE_CURRENT);
            let status = run(handle, offset, Notify::Return);
            _ = start.and_then(|start| seek(handle, start, FILE_BEGIN));
            count(status)
        }
    }
}

/// The bytes that a call on a file has moved.
pub(crate) fn count(status: Status) -> io::Result<usize> {
    if status.code == ERROR_HANDLE_EOF { Ok(0) } else { status.result() }
}

pub(crate) fn sync(file: &Descriptor) -> io::Result<()> {
    // SAFETY: the handle is open.
    check(unsafe { FlushFileBuffers(file.as_handle().as_raw_handle()) })
}

/// Duplicates of a handle share its position, and Windows does not say which handles those are. So all that can write to
/// a file share one lock. Readers, who are often many and unrelated, each have their own.
fn position_lock(file: &Descriptor) -> Arc<Mutex<()>> {
    type Locks = HashMap<[u32; 3], Weak<Mutex<()>>, FixedState>;
    static LOCKS: Mutex<Locks> = Mutex::new(HashMap::with_hasher(FixedState::with_seed(0)));
    let new = Arc::default();
    if !matches!(file.kind, Kind::File(FileMode { writable: true, .. })) {
        return new;
    }
    let (it, mut locks) = (file_information(file.as_handle()), LOCKS.lock());
    if locks.len() == locks.capacity() {
        locks.retain(|_, lock| lock.strong_count() > 0);
    }
    let known = locks.entry([it.dwVolumeSerialNumber, it.nFileIndexHigh, it.nFileIndexLow]).or_default();
    known.upgrade().unwrap_or_else(|| {
        *known = Arc::downgrade(&new);
        new
    })
}

fn seek(file: BorrowedHandle<'_>, distance: u64, from: SET_FILE_POINTER_MOVE_METHOD) -> io::Result<u64> {
    let mut position = 0;
    // SAFETY: `position` is ours to write.
    check(unsafe { SetFilePointerEx(file.as_raw_handle(), distance as i64, &mut position, from) })?;
    Ok(position as u64)
}

/// Fails if the first opening does not share the file.
fn reopen(file: &Descriptor) -> Option<OwnedHandle> {
    let Kind::File(mode) = file.kind else { return None };
    let bits = |is_set: bool, bits: u32| if is_set { bits } else { 0 };
    let access = bits(mode.readable, FILE_GENERIC_READ) | bits(mode.writable && !mode.append, FILE_GENERIC_WRITE);
    let flags = FILE_FLAG_OVERLAPPED
        | bits(file.options & FILE_NO_INTERMEDIATE_BUFFERING != 0, FILE_FLAG_NO_BUFFERING)
        | bits(file.options & FILE_WRITE_THROUGH != 0, FILE_FLAG_WRITE_THROUGH);
    let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: the handle is open, and the result is a new handle or `INVALID_HANDLE_VALUE`.
    unsafe { HandleOrInvalid::from_raw_handle(ReOpenFile(file.as_handle().as_raw_handle(), access, sharing, flags)) }
        .try_into()
        .ok()
}
