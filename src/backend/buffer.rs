//! Memory that a request owns while it is in flight.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::fmt;
use std::ops::{Bound, Deref, DerefMut, Range, RangeBounds};
use std::ptr::NonNull;

/// The bytes that a request reads into or writes from. It comes back in the [`Completion`](crate::io::Completion).
///
/// A buffer is made from a `Vec<u8>`, a `Box<[u8]>`, a `String`, a static slice or, with the `bytes` feature, `Bytes`
/// or `BytesMut`, all without copying. It dereferences to its *window*, which is the part that a request uses: at
/// first the whole length (not the capacity). A read-only buffer is copied the first time that it is changed.
///
/// ```
/// use threadwell::io::Buffer;
///
/// let buffer = Buffer::from(b"hello world".to_vec()).window(..5);
/// assert_eq!(*buffer, *b"hello");
/// let buffer = buffer.window(6..);
/// assert_eq!(*buffer, *b"world");
/// assert_eq!(buffer.into_vec(), b"hello world");
/// ```
#[derive(Default)]
pub struct Buffer {
    storage: Storage,
    window: Range<usize>,
}

/// In every variant the bytes lie elsewhere, so moving a buffer does not move them.
enum Storage {
    Vec(Vec<u8>),
    Aligned(Aligned),
    Static(&'static [u8]),
    Lent {
        bytes: NonNull<[u8]>,
        writable: bool,
    },
    #[cfg(feature = "bytes")]
    Bytes(bytes::Bytes),
    #[cfg(feature = "bytes")]
    BytesMut(bytes::BytesMut),
}

/// An allocation of non-zero size.
struct Aligned(NonNull<u8>, Layout);

// SAFETY: an aligned allocation is owned as a `Box` would be, and lent bytes are vouched for by `Buffer::from_raw`.
unsafe impl Send for Storage {}
// SAFETY: as above; a shared buffer only reads.
unsafe impl Sync for Storage {}

impl Buffer {
    /// `len` zero bytes.
    pub fn zeroed(len: usize) -> Self {
        vec![0; len].into()
    }

    /// `len` zero bytes at an address that is a multiple of `align`, as `O_DIRECT` demands. 4096 suits most disks.
    ///
    /// # Panics
    /// If `align` is not a power of two, or `len` is more than any allocation can hold.
    ///
    /// ```
    /// let buffer = threadwell::io::Buffer::aligned(8192, 4096);
    /// assert_eq!((buffer.len(), buffer.as_ptr().addr() % 4096), (8192, 0));
    /// ```
    pub fn aligned(len: usize, align: usize) -> Self {
        assert!(align.is_power_of_two(), "a buffer's alignment must be a power of two, not {align}");
        let layout = Layout::from_size_align(len, align).expect("the buffer is too long");
        if len == 0 {
            return Self::default();
        }
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) });
        Self::new(Storage::Aligned(Aligned(start.unwrap_or_else(|| alloc::handle_alloc_error(layout)), layout)))
    }

    /// Lends memory that the buffer does not own. `start` may be null if `len` is zero.
    ///
    /// # Safety
    /// The `len` bytes at `start` must be valid for reads and writes from any thread, and used by nothing else, for as
    /// long as the buffer is dereferenced or in flight. Dropping it touches nothing.
    ///
    /// ```
    /// let mut bytes = [1, 2, 3];
    /// // SAFETY: `bytes` is left alone while the buffer is used.
    /// let mut buffer = unsafe { threadwell::io::Buffer::from_raw(bytes.as_mut_ptr(), bytes.len()) };
    /// buffer[0] = 9;
    /// assert_eq!(bytes, [9, 2, 3]);
    /// ```
    pub unsafe fn from_raw(start: *mut u8, len: usize) -> Self {
        Self::lent(start, len, true)
    }

    /// Like [`from_raw`](Self::from_raw), for memory that is only written out.
    ///
    /// # Safety
    /// The `len` bytes at `start` must be valid for reads from any thread, and not change, for as long as the buffer is
    /// dereferenced or in flight.
    pub unsafe fn from_raw_const(start: *const u8, len: usize) -> Self {
        Self::lent(start.cast_mut(), len, false)
    }

    /// Sets the window. `range` counts from the start of the whole buffer, so `..` restores it.
    ///
    /// # Panics
    /// If `range` reaches outside the buffer.
    #[must_use]
    #[track_caller]
    pub fn window(mut self, range: impl RangeBounds<usize>) -> Self {
        let bounds: (Bound<usize>, Bound<usize>) = (range.start_bound().cloned(), range.end_bound().cloned());
        let whole = self.storage.bytes();
        let part = &whole[bounds];
        let start = part.as_ptr().addr() - whole.as_ptr().addr();
        self.window = start..start + part.len();
        self
    }

    /// The whole buffer, whatever the window. It is copied unless it came from a `Vec`, a `Box` or a `String`.
    pub fn into_vec(self) -> Vec<u8> {
        match self.storage {
            Storage::Vec(vec) => vec,
            other => other.bytes().to_vec(),
        }
    }

    fn new(storage: Storage) -> Self {
        Self { window: 0..storage.bytes().len(), storage }
    }

    fn lent(start: *mut u8, len: usize, writable: bool) -> Self {
        let Some(start) = NonNull::new(start) else { return Self::default() };
        Self { storage: Storage::Lent { bytes: NonNull::slice_from_raw_parts(start, len), writable }, window: 0..len }
    }
}

impl Storage {
    #[inline]
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Vec(vec) => vec,
            // SAFETY: we own that many initialised bytes.
            Self::Aligned(Aligned(start, layout)) => unsafe {
                std::slice::from_raw_parts(start.as_ptr(), layout.size())
            },
            Self::Static(bytes) => bytes,
            // SAFETY: vouched for by the caller of `from_raw` or `from_raw_const`.
            Self::Lent { bytes, .. } => unsafe { bytes.as_ref() },
            #[cfg(feature = "bytes")]
            Self::Bytes(bytes) => bytes,
            #[cfg(feature = "bytes")]
            Self::BytesMut(bytes) => bytes,
        }
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Vec(vec) => vec,
            Self::Aligned(Aligned(start, layout)) => {
                // SAFETY: we own that many initialised bytes.
                unsafe { std::slice::from_raw_parts_mut(start.as_ptr(), layout.size()) }
            }
            // SAFETY: vouched for by the caller of `from_raw`.
            Self::Lent { bytes, writable: true } => unsafe { bytes.as_mut() },
            #[cfg(feature = "bytes")]
            Self::BytesMut(bytes) => bytes,
            _ => self.copy(),
        }
    }

    #[cold]
    fn copy(&mut self) -> &mut [u8] {
        *self = Self::Vec(self.bytes().to_vec());
        self.bytes_mut()
    }
}

impl Default for Storage {
    fn default() -> Self {
        Self::Vec(Vec::new())
    }
}

impl Drop for Aligned {
    fn drop(&mut self) {
        // SAFETY: allocated in `Buffer::aligned` with this layout.
        unsafe { alloc::dealloc(self.0.as_ptr(), self.1) }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.storage.bytes()[self.window.clone()]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.storage.bytes_mut()[self.window.clone()]
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl AsMut<[u8]> for Buffer {
    fn as_mut(&mut self) -> &mut [u8] {
        self
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("window", &self.window).finish_non_exhaustive()
    }
}

impl From<Vec<u8>> for Buffer {
    fn from(vec: Vec<u8>) -> Self {
        Self::new(Storage::Vec(vec))
    }
}

impl From<Box<[u8]>> for Buffer {
    fn from(bytes: Box<[u8]>) -> Self {
        bytes.into_vec().into()
    }
}

impl From<String> for Buffer {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl From<&'static [u8]> for Buffer {
    fn from(bytes: &'static [u8]) -> Self {
        Self::new(Storage::Static(bytes))
    }
}

impl From<&'static str> for Buffer {
    fn from(text: &'static str) -> Self {
        text.as_bytes().into()
    }
}

#[cfg(feature = "bytes")]
impl From<bytes::Bytes> for Buffer {
    fn from(bytes: bytes::Bytes) -> Self {
        Self::new(Storage::Bytes(bytes))
    }
}

#[cfg(feature = "bytes")]
impl From<bytes::BytesMut> for Buffer {
    fn from(bytes: bytes::BytesMut) -> Self {
        Self::new(Storage::BytesMut(bytes))
    }
}

/// The whole buffer, whatever the window. It is copied only if it was aligned or lent.
#[cfg(feature = "bytes")]
impl From<Buffer> for bytes::Bytes {
    fn from(buffer: Buffer) -> Self {
        match buffer.storage {
            Storage::Bytes(bytes) => bytes,
            Storage::BytesMut(bytes) => bytes.freeze(),
            Storage::Static(bytes) => bytes.into(),
            _ => buffer.into_vec().into(),
        }
    }
}

/// The whole buffer, whatever the window. It is copied only if it was aligned, lent or shared.
#[cfg(feature = "bytes")]
impl From<Buffer> for bytes::BytesMut {
    fn from(buffer: Buffer) -> Self {
        match buffer.storage {
            Storage::BytesMut(bytes) => bytes,
            _ => bytes::Bytes::from(buffer).into(),
        }
    }
}
