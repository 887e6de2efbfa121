//! Socket calls that neither block nor raise SIGPIPE, whatever the socket's mode.

use super::stdio::above_stdio;
use crate::sys::address::Address;
use crate::sys::interest::Interest;
use crate::sys::{IS_LINUX, calls};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::{Errno, FdFlags, fcntl_setfd, ioctl_fionbio};
use rustix::net::{self, RecvFlags, ReturnFlags, SendFlags, sockopt};
use std::io::{self, IoSlice, IoSliceMut};
use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, OwnedFd};

const SEND: SendFlags = SendFlags::DONTWAIT.union(calls::NO_SIGNAL);
/// Linux says EAGAIN when it has no port left to give a socket, but no event would tell of a free one.
const NO_PORT: Errno = Errno::ADDRNOTAVAIL;

/// What a receive brought.
pub(crate) struct Message {
    pub(crate) len: usize,
    pub(crate) truncated: bool,
    pub(crate) sender: Option<Address>,
}

/// The cheapest receive, for when neither sender nor truncation matters.
#[inline]
pub(crate) fn receive(fd: BorrowedFd<'_>, buffer: &mut [u8]) -> io::Result<usize> {
    Ok(net::recv(fd, buffer, RecvFlags::DONTWAIT)?.0)
}

pub(crate) fn receive_message(
    fd: BorrowedFd<'_>,
    slices: &mut [IoSliceMut<'_>],
    peek: bool,
    wants_sender: bool,
) -> io::Result<Message> {
    let flags = if peek { RecvFlags::DONTWAIT | RecvFlags::PEEK } else { RecvFlags::DONTWAIT };
    let message = net::recvmsg(fd, slices, &mut Default::default(), flags)?;
    let sender = message.address.filter(|_| wants_sender).and_then(Address::from_system);
    Ok(Message { len: message.bytes, truncated: message.flags.contains(ReturnFlags::TRUNC), sender })
}

#[inline]
pub(crate) fn send(fd: BorrowedFd<'_>, slices: &[IoSlice<'_>], to: Option<&Address>) -> io::Result<usize> {
    Ok(match (slices, to) {
        ([slice], None) => net::send(fd, slice, SEND),
        (_, None) => net::sendmsg(fd, slices, &mut Default::default(), SEND),
        (_, Some(to)) => match slices {
            [slice] => net::sendto(fd, slice, SEND, &to.to_system()?),
            _ => net::sendmsg_addr(fd, &to.to_system()?, slices, &mut Default::default(), SEND),
        }
        .map_err(|errno| if errno == Errno::AGAIN && lacks_port(fd) { NO_PORT } else { errno }),
    }?)
}

#[cold]
fn lacks_port(fd: BorrowedFd<'_>) -> bool {
    net::getsockname(fd).and_then(SocketAddr::try_from).is_ok_and(|address| address.port() == 0)
}

/// Returns true if an accept would wait, and neither succeed nor fail.
pub(super) fn is_idle_listener(fd: BorrowedFd<'_>) -> bool {
    #[cfg(not(target_vendor = "apple"))]
    let is_listening = || sockopt::socket_acceptconn(fd) == Ok(true);
    #[cfg(target_vendor = "apple")]
    let is_listening = || false;
    !super::readiness::is_ready(fd, Interest::READABLE) && is_listening()
}

/// The listener must be non-blocking. The new socket blocks, as the standard library's would.
pub(super) fn accept(fd: BorrowedFd<'_>) -> io::Result<(OwnedFd, Option<Address>)> {
    loop {
        #[cfg(not(target_vendor = "apple"))]
        let accepted = net::acceptfrom_with(fd, net::SocketFlags::CLOEXEC);
        #[cfg(target_vendor = "apple")]
        let accepted = net::acceptfrom(fd);
        match accepted {
            // That client gave up while it waited; the next may not have.
            Err(Errno::CONNABORTED | Errno::PROTO) => {}
            // Linux reports a new connection's network error here. EOPNOTSUPP is one too, but may be the listener's.
            Err(Errno::NETDOWN | Errno::NETUNREACH | Errno::HOSTDOWN | Errno::HOSTUNREACH | Errno::NOPROTOOPT) => {}
            #[cfg(target_os = "linux")]
            Err(Errno::NONET) => {}
            accepted => {
                let (socket, peer) = accepted?;
                // Elsewhere it may have taken after the listener.
                if !IS_LINUX {
                    fcntl_setfd(&socket, FdFlags::CLOEXEC).and(ioctl_fionbio(&socket, false))?;
                }
                return Ok((above_stdio(socket)?, peer.and_then(Address::from_system)));
            }
        }
    }
}

/// Begins to connect or, if that has `begun`, asks how it went. `WouldBlock` means that it goes on.
pub(crate) fn connect(fd: BorrowedFd<'_>, to: &Address, begun: bool) -> io::Result<()> {
    let (is_ip, to, mode) = (to.as_ip().is_some(), to.to_system()?, fcntl_getfl(fd)?);
    // On Linux a second connect reports how the first failed. Elsewhere it may give any error, or even succeed.
    if begun && !IS_LINUX {
        sockopt::socket_error(fd)??;
    }
    fcntl_setfl(fd, mode | OFlags::NONBLOCK)?;
    let mut outcome = net::connect(fd, &to);
    // That is Linux clearing away an earlier failure, whose error has been collected.
    if !begun && outcome == Err(Errno::CONNABORTED) {
        outcome = net::connect(fd, &to);
    }
    fcntl_setfl(fd, mode)?;
    match outcome {
        Err(Errno::INPROGRESS) => Err(Errno::WOULDBLOCK.into()),
        Err(Errno::AGAIN) if is_ip => Err(NO_PORT.into()),
        Err(Errno::ALREADY) if begun => Err(Errno::WOULDBLOCK.into()),
        Err(Errno::ISCONN) if begun => Ok(()),
        outcome => Ok(outcome?),
    }
}

/// Call this just before closing a socket. With `SO_LINGER` the close would block until the peer has taken everything;
/// without it the system goes on sending in the background. A linger time of zero, which asks for a reset, is kept.
pub fn stop_lingering(socket: BorrowedFd<'_>) {
    if sockopt::socket_linger(socket).is_ok_and(|time| time.is_some_and(|time| !time.is_zero())) {
        _ = sockopt::set_socket_linger(socket, None);
    }
}

pub(crate) fn open_stream(address: &Address) -> io::Result<OwnedFd> {
    #[cfg(not(target_vendor = "apple"))]
    let socket = net::socket_with(address.family(), net::SocketType::STREAM, net::SocketFlags::CLOEXEC, None)?;
    #[cfg(target_vendor = "apple")]
    let socket = net::socket(address.family(), net::SocketType::STREAM, None)
        .and_then(|socket| fcntl_setfd(&socket, FdFlags::CLOEXEC).map(|()| socket))?;
    above_stdio(socket)
}

/// With the longest backlog. The standard library's is 128, and the clients beyond it would wait a second or more.
pub(crate) fn listen(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    let listener = above_stdio(std::net::TcpListener::bind(address)?.into())?;
    net::listen(&listener, i32::MAX)?;
    Ok(listener.into())
}

pub(crate) fn set_nodelay(fd: BorrowedFd<'_>, nodelay: bool) -> io::Result<()> {
    Ok(sockopt::set_tcp_nodelay(fd, nodelay)?)
}

pub(crate) fn local_name(fd: BorrowedFd<'_>) -> io::Result<Option<Address>> {
    Ok(Address::from_system(net::getsockname(fd)?))
}

pub(crate) fn peer_name(fd: BorrowedFd<'_>) -> io::Result<Option<Address>> {
    Ok(net::getpeername(fd)?.and_then(Address::from_system))
}

pub(crate) fn local_address(fd: BorrowedFd<'_>) -> io::Result<SocketAddr> {
    Ok(net::getsockname(fd)?.try_into()?)
}

pub(crate) fn peer_address(fd: BorrowedFd<'_>) -> io::Result<SocketAddr> {
    Ok(net::getpeername(fd)?.ok_or(Errno::NOTCONN)?.try_into()?)
}
