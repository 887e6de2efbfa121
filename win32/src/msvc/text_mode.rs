//! Reading a file with Windows' line ends in text mode, through a stream of libc's that calls us for its bytes.
//!
//! Positions are those of the file. libc finds one by counting back through its buffer, so a `\r\n` is handed over
//! apart from the text around it.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr;

use libc::FILE;

use super::failure::fail;
use crate::base::overlapped::Span;

/// How far to look for the end of the first line.
const SAMPLE: usize = 1 << 16;

/// The bits of a `FILE`'s first word that forbid reading and writing, in glibc and musl alike.
const NO_READS: c_int = 4;
const NO_WRITES: c_int = 8;

thread_local! {
    /// libc has no call that gives a stream's cookie, so `reopen` seeks and looks here.
    static LAST_SOUGHT: Cell<*mut Text> = const { Cell::new(ptr::null_mut()) };
}

struct Text {
    file: BufReader<File>,
    /// The stream has been reopened with `b`.
    is_binary: bool,
    /// The last thing read was a `\r\n`, which libc takes for one byte.
    has_joined: bool,
}

impl Text {
    fn new(file: File, is_binary: bool) -> Self {
        Self { file: BufReader::new(file), is_binary, has_joined: false }
    }

    fn read(&mut self, buffer: Span) -> io::Result<usize> {
        self.has_joined = false;
        let bytes = self.file.fill_buf()?;
        if !self.is_binary && bytes.first() == Some(&b'\r') {
            self.file.consume(1);
            self.has_joined = self.file.fill_buf()?.first() == Some(&b'\n');
            self.file.consume(self.has_joined.into());
            return Ok(buffer.fill(0, if self.has_joined { b"\n" } else { b"\r" }));
        }
        let count = buffer.fill(0, bytes.split(|&byte| !self.is_binary && byte == b'\r').next().unwrap_or_default());
        self.file.consume(count);
        Ok(count)
    }

    fn seek(&mut self, offset: i64, origin: c_int) -> io::Result<u64> {
        match origin {
            // `ftell`, which may come after each line and must not cost the buffer.
            libc::SEEK_CUR if offset == 0 => return self.file.stream_position(),
            // libc seeks by going to the start of a block, reading once, and stepping on by what it thinks is left.
            libc::SEEK_CUR => self.file.seek(SeekFrom::Current(offset - i64::from(self.has_joined && offset > 0))),
            libc::SEEK_END => self.file.seek(SeekFrom::End(offset)),
            _ => self.file.seek(SeekFrom::Start(offset as u64)),
        }
        .inspect(|_| self.has_joined = false)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.file.buffer().is_empty() {
            let position = self.file.stream_position()?;
            self.file.seek(SeekFrom::Start(position))?;
        }
        self.file.get_mut().write_all(bytes).map(|()| bytes.len())
    }
}

fn failed<T>(error: io::Error, result: T) -> T {
    fail(error.raw_os_error().unwrap_or(libc::EIO), result)
}

extern "C" fn read(text: &mut Text, start: *mut u8, len: usize) -> isize {
    text.read(Span { start, len }).map_or_else(|error| failed(error, -1), usize::cast_signed)
}

extern "C" fn write(text: &mut Text, start: *const u8, len: usize) -> isize {
    // SAFETY: libc lends that many bytes.
    let bytes = if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } };
    text.write(bytes).map_or_else(|error| failed(error, 0), usize::cast_signed)
}

extern "C" fn seek(text: &mut Text, offset: &mut i64, origin: c_int) -> c_int {
    let result = text.seek(*offset, origin).map(|reached| *offset = reached as i64);
    LAST_SOUGHT.set(text);
    result.map_or_else(|error| failed(error, -1), |()| 0)
}

extern "C" fn close(_: Box<Text>) -> c_int {
    0
}

#[repr(C)]
struct Functions {
    read: extern "C" fn(&mut Text, *mut u8, usize) -> isize,
    write: extern "C" fn(&mut Text, *const u8, usize) -> isize,
    seek: extern "C" fn(&mut Text, &mut i64, c_int) -> c_int,
    close: extern "C" fn(Box<Text>) -> c_int,
}

#[allow(improper_ctypes, reason = "libc only hands the text back")]
unsafe extern "C" {
    fn fopencookie(text: *mut Text, mode: *const c_char, functions: Functions) -> *mut FILE;
}

/// A duplicate, if it is a file with such lines.
fn with_windows_lines(fd: BorrowedFd<'_>) -> io::Result<Option<File>> {
    let mut sample = vec![0; SAMPLE];
    let is_file = rustix::fs::FileType::from_raw_mode(rustix::fs::fstat(fd)?.st_mode).is_file();
    let count = if is_file { rustix::io::pread(fd, &mut sample[..], 0)? } else { 0 };
    let is_found = sample[..count].contains(&b'\r') && sample[..count].windows(2).any(|pair| pair == b"\r\n");
    is_found.then(|| fd.try_clone_to_owned().map(File::from)).transpose()
}

/// Takes a stream that has just been opened with `mode`. Only one for a file that has a `\r\n` is replaced, since ours
/// has no descriptor to show.
///
/// # Safety
/// `stream` is open, and is not used again.
pub unsafe fn adopt(stream: *mut FILE, mode: &CStr) -> *mut FILE {
    // SAFETY: the caller's promise. The new stream owns the text, and frees it in `close`.
    unsafe {
        let found = with_windows_lines(BorrowedFd::borrow_raw(libc::fileno(stream))).transpose();
        let Some(file) = found else { return stream };
        libc::fclose(stream);
        let text = match file {
            Ok(file) => Box::into_raw(Box::new(Text::new(file, false))),
            Err(error) => return failed(error, ptr::null_mut()),
        };
        let stream = fopencookie(text, mode.as_ptr(), Functions { read, write, seek, close });
        if stream.is_null() {
            drop(Box::from_raw(text));
        }
        stream
    }
}

/// `freopen`, which libc cannot do to a stream of ours. The stream keeps its address, since programs ignore the result.
///
/// # Safety
/// `stream` is open, and no other thread is using it.
pub unsafe fn reopen(name: Option<&CStr>, mode: &CStr, stream: *mut FILE) -> *mut FILE {
    let has = |letter| mode.to_bytes().contains(&letter);
    LAST_SOUGHT.set(ptr::null_mut());
    // SAFETY: the caller's promise. The text lives until its stream is closed, and libc is not calling it meanwhile.
    unsafe {
        if libc::fileno(stream) < 0 {
            // This also empties libc's buffer.
            libc::rewind(stream);
        }
        let result = if let Some(text) = LAST_SOUGHT.get().as_mut() {
            let same = CString::new(format!("/proc/self/fd/{}", text.file.get_ref().as_raw_fd())).expect("it has no 0");
            open(name.unwrap_or(&same), mode).map(|file| {
                *text = Text::new(file, has(b'b'));
                let forbidden = if has(b'r') { NO_WRITES } else { NO_READS };
                let flags = stream.cast::<c_int>();
                *flags = *flags & !(NO_READS | NO_WRITES) | if has(b'+') { 0 } else { forbidden };
            })
        } else if libc::freopen(name.map_or(ptr::null(), CStr::as_ptr), mode.as_ptr(), stream).is_null() {
            return ptr::null_mut();
        } else if has(b'r') && !has(b'+') && !has(b'b') {
            replace_with_copy(BorrowedFd::borrow_raw(libc::fileno(stream)), has(b'e'))
        } else {
            Ok(())
        };
        result.map(|()| stream).unwrap_or_else(|error| {
            libc::fclose(stream);
            failed(error, ptr::null_mut())
        })
    }
}

fn open(name: &CStr, mode: &CStr) -> io::Result<File> {
    // SAFETY: both are terminated, and the stream is open while its descriptor is borrowed.
    unsafe {
        let stream = libc::fopen(name.as_ptr(), mode.as_ptr());
        if stream.is_null() {
            return Err(io::Error::last_os_error());
        }
        let file = BorrowedFd::borrow_raw(libc::fileno(stream)).try_clone_to_owned();
        libc::fclose(stream);
        file.map(File::from)
    }
}

/// A stream of libc's own cannot be made to call us, so its descriptor is led to a copy with plain line ends.
fn replace_with_copy(fd: BorrowedFd<'_>, closes_on_exec: bool) -> io::Result<()> {
    let Some(file) = with_windows_lines(fd)? else { return Ok(()) };
    let copy = File::from(rustix::fs::memfd_create("text", rustix::fs::MemfdFlags::CLOEXEC)?);
    let (mut reader, mut writer, mut line) = (BufReader::new(file), BufWriter::new(&copy), Vec::new());
    while reader.read_until(b'\n', &mut line)? > 0 {
        if line.ends_with(b"\r\n") {
            line.remove(line.len() - 2);
        }
        writer.write_all(&line)?;
        line.clear();
    }
    writer.rewind()?;
    // SAFETY: both are open, and `fd` stays so.
    match unsafe { libc::dup3(copy.as_raw_fd(), fd.as_raw_fd(), if closes_on_exec { libc::O_CLOEXEC } else { 0 }) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
