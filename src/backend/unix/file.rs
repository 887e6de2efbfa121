//! The choice of path for a file's operation: at once from the cache, through io_uring, or as a blocking call.

use super::calls::{self, Attempt, LONGEST_CALL};
use super::reactor::Reactor;
use crate::backend::{BUDGET, Offloaded, Op, Operation, Progress};
use crate::sys::descriptor::Descriptor;
use crate::sys::kind::{FileMode, Kind};
use crate::sys::transfer;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::sync::Arc;

/// Ends a read that needs no wait. Otherwise it may have made part of the transfer.
#[inline]
pub(crate) fn try_now(file: &Descriptor, op: &mut Op) -> Option<io::Result<()>> {
    let is_cached = matches!(file.kind, Kind::File(FileMode { direct: false, .. }));
    if op.operation != Operation::Read || op.offset.is_none() || !is_cached || op.bytes_left() > BUDGET {
        return None;
    }
    if let Some(&is_in_memory) = file.is_in_memory.get() {
        return is_in_memory.then(|| run(file, op));
    }
    loop {
        let offset = op.next_offset()?;
        match op.with_unfilled(LONGEST_CALL, |slices| transfer::read_cached(file.as_fd(), slices, offset)) {
            Ok(count) if op.moved(file.kind, count).ok()? => return Some(Ok(())),
            Ok(_) => {}
            // After any error the slow path tries again, and reports it if it is real.
            Err(error) => {
                if error.kind() == ErrorKind::Unsupported {
                    _ = file.is_in_memory.set(transfer::is_in_memory(file.as_fd()));
                }
                return None;
            }
        }
    }
}

/// Returns true for a file whose cached reads cannot be told from the others, as on overlayfs and on every system but
/// Linux.
#[inline]
pub(crate) fn reads_need_job(file: &Descriptor) -> bool {
    file.is_in_memory.get() == Some(&false)
}

/// Returns true if the operation mostly sleeps, and false if it mostly copies memory.
#[inline]
pub(crate) fn waits_for_device(descriptor: &Descriptor, op: &Op) -> bool {
    let Kind::File(mode) = descriptor.kind else { return false };
    match op.operation {
        // A read with an offset has missed the cache. One without is likely to have been read ahead.
        Operation::Read => mode.direct || op.offset.is_some() && descriptor.is_in_memory.get().is_none(),
        Operation::Write => mode.direct,
        _ => true,
    }
}

pub(crate) fn submit(reactor: &Arc<Reactor>, offloaded: Offloaded) -> Option<Offloaded> {
    let Offloaded { op, descriptor, .. } = &offloaded;
    // io_uring does not advance a file's position for a direct transfer, so it gets only those with an offset.
    let suits_ring = op.offset.is_some()
        && waits_for_device(descriptor, op)
        && (op.operation == Operation::Read || op.operation == Operation::Write && !appends(descriptor));
    if suits_ring { reactor.submit(offloaded) } else { Some(offloaded) }
}

pub(crate) fn run_blocking(_: &Arc<Reactor>, Offloaded { op, descriptor, .. }: &mut Offloaded) -> Progress {
    if let Kind::File(_) = descriptor.kind {
        return Progress::Done(run(descriptor, op));
    }
    if let Attempt::Done(result) = calls::attempt(descriptor, op, true) {
        Progress::Done(result)
    } else {
        Progress::NeedsThread
    }
}

/// Takes an operation to its end, however long the disk takes.
#[inline]
pub(crate) fn run(file: &Descriptor, op: &mut Op) -> io::Result<()> {
    loop {
        let (fd, offset) = (file.as_fd(), op.next_offset());
        let count = match op.operation {
            Operation::Read => op.with_unfilled(LONGEST_CALL, |slices| transfer::read(fd, slices, offset)),
            Operation::Write => {
                // Only Linux appends whatever the offset.
                let offset = offset.filter(|_| !appends(file) || crate::sys::IS_LINUX);
                op.with_unwritten(LONGEST_CALL, |slices| transfer::write(fd, slices, offset))
            }
            sync => transfer::sync(fd, sync == Operation::SyncData).map(|()| 0),
        };
        match count.and_then(|count| op.moved(file.kind, count)) {
            Ok(true) => return Ok(()),
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    }
}

#[inline]
fn appends(file: &Descriptor) -> bool {
    matches!(file.kind, Kind::File(FileMode { append: true, .. }))
}
