//! TCP listeners and connections.

use super::acceptor::Acceptor;
use super::endpoint::Endpoint;
use super::halves::{self, ReadHalf, WriteHalf};
use crate::sys::socket as options;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};

/// A TCP socket that accepts connections. The [module](super) has an example.
pub struct TcpListener(pub(super) Acceptor);

/// A TCP connection. Dropping it closes it. On Linux it then stays open until the peer has taken what was written.
///
/// ```
/// use threadwell::net::{TcpListener, TcpStream};
///
/// let echoed = threadwell::spawn_future(async {
///     let listener = TcpListener::bind("127.0.0.1:0")?;
///     let mut client = TcpStream::connect(listener.local_addr()?).await?;
///     let (mut server, peer) = listener.accept().await?;
///     assert_eq!(peer, client.local_addr()?);
///
///     let mut word = [0; 4];
///     client.write_all(b"ping").await?;
///     server.read_exact(&mut word).await.map(|()| word)
/// });
/// assert_eq!(echoed.join()??, *b"ping");
/// # Ok::<(), threadwell::Error>(())
/// ```
pub struct TcpStream(pub(super) ReadHalf, pub(super) WriteHalf);

impl TcpListener {
    /// Listens at the first of these addresses that can be bound, with the longest backlog that the system allows.
    pub fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        let mut listener = Err(no_address());
        for address in address.to_socket_addrs()? {
            listener = listener.or_else(|_| options::listen(address));
        }
        Self::from_std(listener?)
    }

    /// Takes over a listener. On Unix an accept leaves it non-blocking, and its copies too.
    pub fn from_std(listener: std::net::TcpListener) -> io::Result<Self> {
        Acceptor::new(listener).map(Self)
    }

    /// Waits for a client. Several futures may do so at once, and dropping one loses no connection.
    ///
    /// # Errors
    /// `ConnectionAborted` if, and only if, the future's group is [closing](crate::CleanupGroup::close_gracefully).
    /// Otherwise the system's, most likely because the process is out of descriptors. The listener stays usable.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        loop {
            // A client that has no address has left already.
            let (endpoint, peer) = self.0.accept().await?;
            if let Some(peer) = peer.and_then(|peer| peer.as_ip()) {
                return Ok((TcpStream::accepted(endpoint), peer));
            }
        }
    }

    /// The address at which it listens.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        options::local_address(self.0.endpoint.socket())
    }
}

impl TcpStream {
    /// Connects to the first of these addresses that answers.
    ///
    /// A host name is looked up by this call, which blocks for that long. The pool allows for it; under another
    /// executor, look it up in a [`spawn`](crate::spawn).
    ///
    /// # Errors
    /// That of the look-up, or of the last address.
    pub fn connect<A: ToSocketAddrs>(address: A) -> impl Future<Output = io::Result<Self>> + Send + use<A> {
        let addresses = address.to_socket_addrs().map(Vec::from_iter);
        async move {
            let mut failure = no_address();
            for address in addresses? {
                match halves::connect(address.into()).await {
                    Ok((reader, writer)) => return Ok(Self(reader, writer)),
                    Err(error) => failure = error,
                }
            }
            Err(failure)
        }
    }

    /// Takes over a connection, blocking or not. A graceful close treats it as one that was accepted.
    pub fn from_std(stream: std::net::TcpStream) -> io::Result<Self> {
        Endpoint::of_stream_socket(stream).map(Self::accepted)
    }

    /// The address of this end.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        options::local_address(self.0.shared.endpoint.socket())
    }

    /// The address of the other end.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        options::peer_address(self.0.shared.endpoint.socket())
    }

    /// With `true`, small writes are sent at once instead of being gathered (`TCP_NODELAY`).
    pub fn set_nodelay(&self, nodelay: bool) -> io::Result<()> {
        options::set_nodelay(self.0.shared.endpoint.socket(), nodelay)
    }

    fn accepted(endpoint: Endpoint) -> Self {
        let (reader, writer) = halves::split(endpoint, true);
        Self(reader, writer)
    }
}

fn no_address() -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, "the name or list has no address")
}
