//! Socket addresses.

use std::net::SocketAddr;

/// The address of a socket: where to connect or send, or who connected or sent.
///
/// ```
/// use threadwell::io::Address;
///
/// let ip: std::net::SocketAddr = "127.0.0.1:8080".parse().unwrap();
/// assert_eq!(Address::from(ip).as_ip(), Some(ip));
/// ```
#[derive(Clone, Debug)]
pub enum Address {
    /// An IPv4 or IPv6 address and port.
    Ip(SocketAddr),
    /// The path or abstract name of a Unix socket.
    #[cfg(unix)]
    Unix(std::sync::Arc<std::os::unix::net::SocketAddr>),
}

impl Address {
    /// The IP address and port, unless this is a Unix address.
    pub fn as_ip(&self) -> Option<SocketAddr> {
        match self {
            Self::Ip(address) => Some(*address),
            #[cfg(unix)]
            Self::Unix(_) => None,
        }
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Self::Ip(address)
    }
}
