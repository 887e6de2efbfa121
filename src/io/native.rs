//! Lends out a descriptor in the system's own form.

use super::device::Device;
use super::object::Io;

macro_rules! lend {
    ($as_native:path, $method:ident -> $borrowed:ty) => {
        lend!(Io: $as_native, $method -> $borrowed);
        lend!(Device: $as_native, $method -> $borrowed);
    };
    ($owner:ident: $as_native:path, $method:ident -> $borrowed:ty) => {
        impl<T: Send + 'static> $as_native for $owner<T> {
            fn $method(&self) -> $borrowed {
                self.descriptor.$method()
            }
        }
    };
}

#[cfg(unix)]
lend!(std::os::fd::AsFd, as_fd -> std::os::fd::BorrowedFd<'_>);
#[cfg(windows)]
lend!(std::os::windows::io::AsHandle, as_handle -> std::os::windows::io::BorrowedHandle<'_>);

impl super::Address {
    /// Opens an unconnected stream socket that can [`connect`](crate::io::Request::connect) to this address. The
    /// standard library has no way to make one.
    ///
    /// ```
    /// let address = threadwell::io::Address::Ip("127.0.0.1:8080".parse().unwrap());
    /// let socket = std::net::TcpStream::from(address.stream_socket()?);
    /// assert!(socket.peer_addr().is_err());
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn stream_socket(&self) -> std::io::Result<super::OwnedSocket> {
        crate::sys::socket::open_stream(self)
    }
}
