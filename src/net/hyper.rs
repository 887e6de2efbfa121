//! What [hyper](https://docs.rs/hyper/1) asks of a runtime.
//!
//! | hyper's trait | Implemented by |
//! |---|---|
//! | `rt::Read`, `rt::Write` | The streams of [`net`](super), and [`Compat`] for a TLS stream around one |
//! | `rt::Executor` | [`Pool`] and [`Environment`] |
//! | `rt::Timer` | [`Timer`] |
//!
//! ```
//! use hyper::{Response, server::conn::http1, service::service_fn};
//! use std::io::Write;
//! use threadwell::net::{TcpListener, hyper::Timer};
//!
//! let listener = TcpListener::bind("127.0.0.1:0")?;
//! let mut client = std::net::TcpStream::connect(listener.local_addr()?)?;
//! threadwell::spawn_future(async move {
//!     let (stream, _) = listener.accept().await.unwrap();
//!     // The handler may block.
//!     let service = service_fn(|_| async { std::fs::read_to_string("Cargo.toml").map(Response::new) });
//!     http1::Builder::new().timer(Timer).serve_connection(stream, service).await
//! });
//!
//! client.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
//! assert!(std::io::read_to_string(client)?.contains("[package]"));
//! # Ok::<(), std::io::Error>(())
//! ```

#![allow(unsafe_code)]

use crate::environment::Environment;
use crate::pool::Pool;
use ::hyper::rt::{self, ReadBufCursor};
use futures_io::{AsyncRead, AsyncWrite};
use std::io::{IoSlice, Result};
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

/// The most that one read is given, since it has to be zeroed first.
const LONGEST_READ: usize = 64 << 10;

/// Gives hyper its timeouts, through [`sleep`](crate::sleep).
#[derive(Clone, Copy, Debug, Default)]
pub struct Timer;

/// Lets hyper use a stream that has the `futures-io` traits, as a TLS stream does.
#[derive(Debug)]
pub struct Compat<T>(pub T);

/// The mutex is never locked. It only makes the future `Sync`.
struct Sleep<F>(Mutex<F>);

impl<F: Future<Output = ()>> Future for Sleep<F> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        // SAFETY: nothing moves the future out of its mutex.
        unsafe { self.map_unchecked_mut(|this| this.0.get_mut().expect("it is never locked")) }.poll(cx)
    }
}

impl<F: Future<Output = ()> + Send> rt::Sleep for Sleep<F> {}

impl rt::Timer for Timer {
    /// The pool's, which may have a manual clock.
    fn now(&self) -> Instant {
        crate::scheduler::with_current(|pool| pool.now()).unwrap_or_else(Instant::now)
    }

    fn sleep(&self, duration: Duration) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Sleep(Mutex::new(crate::task::sleep(duration))))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Sleep(Mutex::new(crate::task::sleep(deadline))))
    }
}

impl<F: Future<Output: Send> + Send + 'static> rt::Executor<F> for Pool {
    fn execute(&self, future: F) {
        self.spawn_future(future);
    }
}

impl<F: Future<Output: Send> + Send + 'static> rt::Executor<F> for Environment {
    fn execute(&self, future: F) {
        self.spawn_future(future);
    }
}

/// The fields lead to what has the `futures-io` traits.
macro_rules! forward {
    (impl$(<$inner:ident>)? for $type:ty, self$(.$field:tt)*, vectored: $vectored:literal) => {
        impl$(<$inner: AsyncRead + Unpin>)? rt::Read for $type {
            #[inline]
            fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, cursor: ReadBufCursor<'_>) -> Poll<Result<()>> {
                let reader = Pin::new(&mut (*self.get_mut())$(.$field)*);
                read_into(cursor, |buffer| AsyncRead::poll_read(reader, cx, buffer))
            }
        }

        impl$(<$inner: AsyncWrite + Unpin>)? rt::Write for $type {
            #[inline]
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<Result<usize>> {
                AsyncWrite::poll_write(Pin::new(&mut (*self.get_mut())$(.$field)*), cx, bytes)
            }

            #[inline]
            fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context<'_>, all: &[IoSlice]) -> Poll<Result<usize>> {
                AsyncWrite::poll_write_vectored(Pin::new(&mut (*self.get_mut())$(.$field)*), cx, all)
            }

            fn is_write_vectored(&self) -> bool {
                $vectored
            }

            #[inline]
            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                AsyncWrite::poll_flush(Pin::new(&mut (*self.get_mut())$(.$field)*), cx)
            }

            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                AsyncWrite::poll_close(Pin::new(&mut (*self.get_mut())$(.$field)*), cx)
            }
        }
    };
}

forward!(impl<T> for Compat<T>, self.0, vectored: false);
forward!(impl for super::tcp::TcpStream, self, vectored: true);
#[cfg(unix)]
forward!(impl for super::unix::UnixStream, self, vectored: true);

#[inline]
fn read_into(mut cursor: ReadBufCursor<'_>, read: impl FnOnce(&mut [u8]) -> Poll<Result<usize>>) -> Poll<Result<()>> {
    let len = cursor.remaining().min(LONGEST_READ);
    // SAFETY: these bytes are the cursor's, and are initialised before they are lent or counted as filled.
    unsafe {
        let start = cursor.as_mut().as_mut_ptr().cast::<u8>();
        start.write_bytes(0, len);
        let count = ready!(read(std::slice::from_raw_parts_mut(start, len)))?;
        cursor.advance(count.min(len));
    }
    Poll::Ready(Ok(()))
}
