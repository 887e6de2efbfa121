//! The two ends of a pipe.

use super::endpoint::Endpoint;
use super::halves::{self, ReadHalf, WriteHalf};
use crate::sys::interest::Interest;
use crate::sys::kind::Kind;
use crate::sys::native::OwnedDescriptor;
use std::io::{self, ErrorKind};

/// Makes a pipe of which both ends can be awaited.
///
/// ```
/// let (mut reader, mut writer) = threadwell::net::pipe()?;
/// threadwell::spawn_future(async move { writer.write_all(b"hello").await });
///
/// let count = threadwell::spawn_future(async move { reader.read_to_end(&mut Vec::new()).await });
/// assert_eq!(count.join()??, 5);
/// # Ok::<(), threadwell::Error>(())
/// ```
pub fn pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    Ok((PipeReader::new(reader)?, PipeWriter::new(writer)?))
}

/// The end of a [`pipe`] that is read.
#[derive(Debug)]
pub struct PipeReader(pub(super) ReadHalf);

/// The end of a [`pipe`] that is written. Dropping it, or shutting it down, closes it.
#[derive(Debug)]
pub struct PipeWriter(pub(super) WriteHalf);

impl PipeReader {
    /// Takes over a `ChildStdout`, a `std::io::PipeReader`, a named pipe or the like. It keeps its blocking mode.
    ///
    /// # Errors
    /// `InvalidInput` if it is not a pipe or, on Unix, is its other end.
    pub fn new(pipe: impl Into<OwnedDescriptor>) -> io::Result<Self> {
        Ok(Self(open(pipe.into(), Interest::READABLE)?.0))
    }
}

impl PipeWriter {
    /// As [`PipeReader::new`], for a `ChildStdin` or the like.
    pub fn new(pipe: impl Into<OwnedDescriptor>) -> io::Result<Self> {
        Ok(Self(open(pipe.into(), Interest::WRITABLE)?.1))
    }
}

#[cfg_attr(windows, expect(unused_variables))]
fn open(pipe: OwnedDescriptor, interest: Interest) -> io::Result<(ReadHalf, WriteHalf)> {
    let endpoint = Endpoint::new(pipe)?;
    if endpoint.descriptor.kind != Kind::Pipe {
        return Err(io::Error::new(ErrorKind::InvalidInput, "the descriptor is not a pipe"));
    }
    #[cfg(unix)]
    if endpoint.descriptor.is_wrong_end(interest) {
        return Err(io::Error::new(ErrorKind::InvalidInput, "the descriptor is the other end of the pipe"));
    }
    Ok(halves::split(endpoint, false))
}
