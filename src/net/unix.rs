//! Unix-domain listeners and connections.

use super::acceptor::Acceptor;
use super::endpoint::Endpoint;
use super::halves::{self, ReadHalf, WriteHalf};
use crate::sys::address::Address;
use crate::sys::socket as options;
use std::io;
use std::os::unix::net::{self as std_net, SocketAddr};
use std::path::Path;

/// A Unix socket that accepts connections. Dropping it leaves its file in place.
///
/// ```
/// use threadwell::net::{UnixListener, UnixStream};
///
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("socket");
/// let listener = UnixListener::bind(&path)?;
/// threadwell::spawn_future(async move { UnixStream::connect(path).await?.write_all(b"hi").await });
///
/// let server = threadwell::spawn_future(async move { listener.accept().await?.0.read(&mut [0; 8]).await });
/// assert_eq!(server.join()??, 2);
/// # Ok::<(), threadwell::Error>(())
/// ```
pub struct UnixListener(pub(super) Acceptor);

/// A connection between Unix sockets. [`UnixListener`] has an example.
pub struct UnixStream(pub(super) ReadHalf, pub(super) WriteHalf);

impl UnixListener {
    /// Listens at `path`, which must not exist.
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::from_std(std_net::UnixListener::bind(path)?)
    }

    /// Takes over a listener. An accept leaves it non-blocking, and its copies too.
    pub fn from_std(listener: std_net::UnixListener) -> io::Result<Self> {
        Acceptor::new(listener).map(Self)
    }

    /// As [`TcpListener::accept`](super::TcpListener::accept). Most clients have an unnamed address.
    pub async fn accept(&self) -> io::Result<(UnixStream, SocketAddr)> {
        let (endpoint, peer) = self.0.accept().await?;
        Ok((UnixStream::new(endpoint, true), or_unnamed(peer)?))
    }

    /// The address at which it listens.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        or_unnamed(options::local_name(self.0.endpoint.socket())?)
    }
}

impl UnixStream {
    /// Connects to the socket at `path`. On Linux it waits while that listener's backlog is full.
    pub async fn connect(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::connect_addr(&SocketAddr::from_pathname(path)?).await
    }

    /// Like [`connect`](Self::connect), also for an abstract name.
    pub async fn connect_addr(address: &SocketAddr) -> io::Result<Self> {
        halves::connect(address.clone().into()).await.map(|(reader, writer)| Self(reader, writer))
    }

    /// Two sockets that are connected to each other. A graceful close ends the reads of neither.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (first, second) = std_net::UnixStream::pair()?;
        Ok((
            Self::new(Endpoint::of_stream_socket(first)?, false),
            Self::new(Endpoint::of_stream_socket(second)?, false),
        ))
    }

    /// Takes over a connection, blocking or not. A graceful close treats it as one that was accepted.
    pub fn from_std(stream: std_net::UnixStream) -> io::Result<Self> {
        Ok(Self::new(Endpoint::of_stream_socket(stream)?, true))
    }

    /// The address of this end.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        or_unnamed(options::local_name(self.0.shared.endpoint.socket())?)
    }

    /// The address of the other end.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        or_unnamed(options::peer_name(self.0.shared.endpoint.socket())?)
    }

    fn new(endpoint: Endpoint, is_server: bool) -> Self {
        let (reader, writer) = halves::split(endpoint, is_server);
        Self(reader, writer)
    }
}

fn or_unnamed(address: Option<Address>) -> io::Result<SocketAddr> {
    match address {
        Some(Address::Unix(address)) => Ok(SocketAddr::clone(&address)),
        _ => SocketAddr::from_pathname(""),
    }
}
