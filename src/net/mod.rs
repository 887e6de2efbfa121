//! Sockets and pipes that can be awaited, under any executor.
//!
//! ```
//! use threadwell::net::{TcpListener, TcpStream};
//!
//! let listener = TcpListener::bind("127.0.0.1:0")?;
//! let address = listener.local_addr()?;
//! threadwell::spawn_future(async move { listener.accept().await?.0.write_all(b"hello").await });
//!
//! let client = threadwell::spawn_future(async move {
//!     let mut greeting = Vec::new();
//!     TcpStream::connect(address).await?.read_to_end(&mut greeting).await.map(|_| greeting)
//! });
//! assert_eq!(client.join()??, b"hello");
//! # Ok::<(), threadwell::Error>(())
//! ```
//!
//! A socket is served by the pool of the future that first waits for it, or else by the default pool. Dropping a
//! future that reads or accepts loses nothing, so any timeout or `select` will do.
//!
//! With the `futures-io` feature the streams implement `AsyncRead` and `AsyncWrite`. The `hyper` feature adds the
//! module of that name.

// An `endpoint` makes the calls: on Unix once the descriptor is ready, and on Windows as requests. The two halves add
// what is the same everywhere, and every public type is made of them.
mod acceptor;
#[cfg_attr(unix, path = "endpoint_unix.rs")]
#[cfg_attr(windows, path = "endpoint_windows.rs")]
mod endpoint;
mod halves;
#[cfg(feature = "hyper")]
pub mod hyper;
mod methods;
mod pipe;
mod tcp;
#[cfg(unix)]
mod unix;

pub use halves::{ReadHalf, WriteHalf};
pub use pipe::{PipeReader, PipeWriter, pipe};
pub use tcp::{TcpListener, TcpStream};
#[cfg(unix)]
pub use unix::{UnixListener, UnixStream};
