//! Socket addresses in the system's form.

use crate::sys::address::Address;
use crate::sys::calls;
use rustix::net::{AddressFamily, SocketAddrAny, SocketAddrUnix};
use std::ffi::OsStr;
use std::io;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net as unix;
use std::sync::Arc;

impl Address {
    pub(super) fn family(&self) -> AddressFamily {
        match self {
            Self::Ip(SocketAddr::V4(_)) => AddressFamily::INET,
            Self::Ip(SocketAddr::V6(_)) => AddressFamily::INET6,
            Self::Unix(_) => AddressFamily::UNIX,
        }
    }

    pub(super) fn to_system(&self) -> io::Result<SocketAddrAny> {
        match self {
            Self::Ip(address) => Ok((*address).into()),
            Self::Unix(address) => match address.as_pathname() {
                Some(path) => Ok(SocketAddrUnix::new(path)?.into()),
                None => calls::abstract_to_system(address),
            },
        }
    }

    /// `None` for an unnamed socket, or a family that we do not know.
    pub(super) fn from_system(address: SocketAddrAny) -> Option<Self> {
        if address.address_family() != AddressFamily::UNIX {
            return address.try_into().ok().map(Self::Ip);
        }
        let address = SocketAddrUnix::try_from(address).ok()?;
        match address.path_bytes() {
            Some(path) => unix::SocketAddr::from_pathname(OsStr::from_bytes(path)).ok(),
            None => calls::abstract_from_system(&address),
        }
        .filter(|address| !address.is_unnamed())
        .map(Self::from)
    }
}

impl From<unix::SocketAddr> for Address {
    fn from(address: unix::SocketAddr) -> Self {
        Self::Unix(Arc::new(address))
    }
}
