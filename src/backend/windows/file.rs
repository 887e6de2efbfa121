//! The operations of a file.
//!
//! Each is begun by a job of its own, since even an overlapped call can block, as a write that extends the file does. A
//! call with an offset on a file that is bound to this pool's port may pend there. The job waits for any other.

#![allow(unsafe_code)]

use super::reactor::{FILES, Reactor};
use crate::backend::{Offloaded, Op, Operation, Progress};
use crate::sys::descriptor::Descriptor;
use crate::sys::file;
use crate::sys::kind::{FileMode, Kind};
use crate::sys::overlapped::{Call, Notify, Overlapped};
use std::io;
use std::os::windows::io::AsHandle;
use std::sync::Arc;

/// Nothing tells whether a read will find its data in the cache.
pub(crate) fn try_now(_: &Descriptor, _: &mut Op) -> Option<io::Result<()>> {
    None
}

/// They go through the port where they can.
pub(crate) fn reads_need_job(_: &Descriptor) -> bool {
    false
}

pub(crate) fn waits_for_device(file: &Descriptor, op: &Op) -> bool {
    matches!(op.operation, Operation::SyncAll | Operation::SyncData)
        || matches!(file.kind, Kind::File(FileMode { direct: true, .. })) && !file.is_overlapped
}

pub(crate) fn submit(_: &Arc<Reactor>, offloaded: Offloaded) -> Option<Offloaded> {
    Some(offloaded)
}

pub(crate) fn run_blocking(reactor: &Arc<Reactor>, offloaded: &mut Offloaded) -> Progress {
    let Offloaded { op, number, descriptor, client } = offloaded;
    let is_transfer = matches!(op.operation, Operation::Read | Operation::Write);
    let may_append = matches!(descriptor.kind, Kind::File(FileMode { append: true, .. }));
    if !is_transfer || op.offset.is_none() || may_append || !is_bound_to(reactor, descriptor) {
        return Progress::Done(run(descriptor, op));
    }
    loop {
        let call = Arc::new(Overlapped::new(descriptor.as_handle(), next_call(op), op.next_offset(), Notify::Port));
        let (number, descriptor, client) = (*number, descriptor.clone(), client.clone());
        reactor.add_file_call(
            call.clone(),
            Offloaded { op: std::mem::replace(op, Op::blank()), number, descriptor, client },
        );
        // SAFETY: the reactor keeps the call and its operation, which holds the descriptor and the buffer.
        if !unsafe { call.start() } {
            return Progress::Pending;
        }
        let (ended, result) = reactor.end_file_call(call.tag()).expect("the call sends no packet");
        *op = ended.op;
        if let Some(result) = result {
            return Progress::Done(result);
        }
    }
}

/// Takes an operation to its end, however long the disk takes.
pub(crate) fn run(descriptor: &Descriptor, op: &mut Op) -> io::Result<()> {
    if !matches!(op.operation, Operation::Read | Operation::Write) {
        return file::sync(descriptor);
    }
    loop {
        let offset = op.next_offset();
        // SAFETY: the buffer is the operation's.
        let count = unsafe { file::transfer(descriptor, || next_call(op), offset) }?;
        if op.moved(descriptor.kind, count)? {
            return Ok(());
        }
    }
}

/// A file is bound to the first port that it is offered to, if that can have it.
fn is_bound_to(reactor: &Reactor, file: &Descriptor) -> bool {
    let Some(Ok(port)) = (reactor.takes_files && file.is_overlapped).then(|| reactor.port()) else { return false };
    let bound = file.port.get_or_init(|| port.bind(file.as_handle(), FILES).then(|| Arc::downgrade(port)));
    bound.as_ref().is_some_and(|bound| bound.as_ptr() == Arc::as_ptr(port))
}

fn next_call(op: &mut Op) -> Call {
    if op.operation == Operation::Read { Call::Read(op.first_unfilled()) } else { Call::Write(op.first_unwritten()) }
}
