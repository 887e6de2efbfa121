//! The methods and traits that the public types share.

use super::endpoint::Endpoint;
use super::halves::{ReadHalf, WriteHalf};
use super::pipe::{PipeReader, PipeWriter};
use super::tcp::{TcpListener, TcpStream};
#[cfg(unix)]
use super::unix::{UnixListener, UnixStream};
use std::fmt;
use std::future::poll_fn;
use std::io::{IoSlice, Result};
#[cfg(feature = "futures-io")]
use std::{pin::Pin, task::Context, task::Poll};

/// The fields lead to the type's `ReadHalf`.
macro_rules! reads {
    ($type:ident $(.$field:tt)*) => {
        impl $type {
            /// Reads what is there, once anything is. Zero means the end of input, or that `buffer` is empty.
            ///
            /// Dropping the future loses no bytes.
            pub async fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
                poll_fn(|cx| self$(.$field)*.poll_into(cx, buffer)).await
            }

            /// Fills `buffer`, or fails with `UnexpectedEof`.
            ///
            /// If it fails or is dropped, what it has read is kept for the next read.
            pub async fn read_exact(&mut self, buffer: &mut [u8]) -> Result<()> {
                self$(.$field)*.fill(buffer).await
            }

            /// Appends the rest of the input to `bytes`, and returns how much that was.
            ///
            /// If it fails or is dropped, what it has read is in `bytes`.
            pub async fn read_to_end(&mut self, bytes: &mut Vec<u8>) -> Result<usize> {
                self$(.$field)*.append_rest(bytes).await
            }
        }

        #[cfg(feature = "futures-io")]
        impl futures_io::AsyncRead for $type {
            #[inline]
            fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<Result<usize>> {
                self.get_mut()$(.$field)*.poll_into(cx, buffer)
            }
        }
    };
}

/// The fields lead to the type's `WriteHalf`.
macro_rules! writes {
    ($type:ident $(.$field:tt)*) => {
        impl $type {
            /// Writes as much as the system takes, once it takes anything. Dropping the future writes nothing.
            pub async fn write(&mut self, bytes: &[u8]) -> Result<usize> {
                self.write_vectored(&[IoSlice::new(bytes)]).await
            }

            /// Like [`write`](Self::write), as if from one buffer made of all these.
            pub async fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> Result<usize> {
                poll_fn(|cx| self$(.$field)*.poll_from(cx, slices)).await
            }

            /// Writes all of `bytes`, and flushes.
            ///
            /// If it is dropped part-way, closing a TCP socket resets the connection, so that the peer cannot take a
            /// part for the whole. Pipes and Unix sockets have no reset.
            pub async fn write_all(&mut self, bytes: &[u8]) -> Result<()> {
                self$(.$field)*.send_all(bytes).await
            }

            /// Waits until the system has all that was written. Only on Windows can that take any time.
            pub async fn flush(&mut self) -> Result<()> {
                poll_fn(|cx| self$(.$field)*.poll_sent(cx)).await
            }

            /// Flushes, and tells the peer that nothing more will come.
            pub async fn shutdown(&mut self) -> Result<()> {
                poll_fn(|cx| self$(.$field)*.poll_end(cx)).await
            }
        }

        #[cfg(feature = "futures-io")]
        impl futures_io::AsyncWrite for $type {
            #[inline]
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<Result<usize>> {
                self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
            }

            #[inline]
            fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context<'_>, all: &[IoSlice]) -> Poll<Result<usize>> {
                self.get_mut()$(.$field)*.poll_from(cx, all)
            }

            #[inline]
            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                self.get_mut()$(.$field)*.poll_sent(cx)
            }

            fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                self.get_mut()$(.$field)*.poll_end(cx)
            }
        }
    };
}

/// The fields lead to what has the socket's `endpoint`.
macro_rules! socket {
    ($type:ident $(.$field:tt)*) => {
        #[cfg(unix)]
        impl std::os::fd::AsFd for $type {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                Endpoint::socket(&self$(.$field)*.endpoint)
            }
        }

        #[cfg(windows)]
        impl std::os::windows::io::AsSocket for $type {
            fn as_socket(&self) -> std::os::windows::io::BorrowedSocket<'_> {
                Endpoint::socket(&self$(.$field)*.endpoint)
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($type)).field(&self$(.$field)*.endpoint.socket()).finish()
            }
        }
    };
}

macro_rules! stream {
    ($type:ident, $listener:ident) => {
        impl $type {
            /// Parts the two directions, so that different futures can read and write.
            ///
            /// Nothing tells when such a connection is idle, so a graceful close does not end its reads. Take
            /// [`closing`](Self::closing) first, to learn of one.
            pub fn into_split(mut self) -> (ReadHalf, WriteHalf) {
                drop(self.closing());
                (self.0, self.1)
            }

            /// Returns a future that waits for the [graceful close](crate::CleanupGroup::close_gracefully) of the group
            /// in which it is awaited. Outside any group it never ends.
            ///
            /// It is for a protocol that knows better than the socket when it is idle: after this call, a graceful
            /// close no longer ends the stream's reads.
            pub fn closing(&mut self) -> impl Future<Output = ()> + Send + use<> {
                self.0.take_over_closing()
            }
        }

        reads!($type.0);
        writes!($type.1);
        socket!($type.0.shared);
        socket!($listener.0);
    };
}

reads!(ReadHalf);
reads!(PipeReader.0);
writes!(WriteHalf);
writes!(PipeWriter.0);
stream!(TcpStream, TcpListener);
#[cfg(unix)]
stream!(UnixStream, UnixListener);
