//! Descriptors and processes as things to wait for.

#![allow(unsafe_code)]

use super::registration::{Descriptor, Direction, Registrations};
use super::{Outcome, Waitable};
use crate::error::{Error, Result};
use crate::sys::interest::Interest;
use crate::sys::native::AsNative;
use crate::sys::process;
use crate::sys::readiness::Object;
use std::ops::Deref;
use std::process::Child;
use std::sync::Arc;
use std::time::Duration;

/// The owner of a descriptor or of a Windows handle, made waitable. It derefs to the owner, which is dropped once the
/// last clone and the last [`Wait`](crate::Wait) have let go.
///
/// A descriptor is signalled while it is readable, which a wait does not consume. An error or a hang-up counts too,
/// and a regular file or `/dev/null` is always signalled. A handle is waited for as Windows would: success resets an
/// auto-reset event, or takes a semaphore's unit.
///
/// ```
/// use threadwell::{Pool, Wait, Watched};
///
/// #[cfg(unix)] // Readable, since it has no writer.
/// let source = Watched::new(std::io::pipe()?.0);
/// #[cfg(windows)] // Signalled when the thread ends.
/// let source = Watched::new(std::thread::spawn(|| ()));
///
/// let (report, outcomes) = std::sync::mpsc::channel();
/// let wait = Wait::new(Pool::global(), move |_, outcome| report.send(outcome).unwrap());
/// wait.set(&source, None)?;
/// assert_eq!(outcomes.recv(), Ok(threadwell::Outcome::Signalled));
/// # Ok::<(), threadwell::Error>(())
/// ```
#[derive(Debug)]
pub struct Watched<T> {
    owner: Arc<T>,
    /// For reading and for writing. A handle has only the first signal.
    directions: [Waitable; 2],
}

impl<T: AsNative + Send + Sync + 'static> Watched<T> {
    /// Takes over `owner`, and changes nothing about its descriptor.
    pub fn new(owner: T) -> Self {
        let owner = Arc::new(owner);
        // SAFETY: the descriptor keeps the owner, which is not moved or changed while it is shared.
        let object = unsafe { Object::of(&*owner) };
        let descriptor =
            Arc::new(Descriptor { object, registrations: Registrations::default(), _owner: owner.clone() });
        let directions = [Interest::READABLE, Interest::WRITABLE]
            .map(|interest| Waitable::for_descriptor(Direction { descriptor: descriptor.clone(), interest }));
        Self { owner, directions }
    }
}

#[cfg(unix)]
impl<T> Watched<T> {
    /// Signalled while a read would not block.
    pub fn readable(&self) -> &Waitable {
        &self.directions[0]
    }

    /// Signalled while a write would not block.
    ///
    /// ```
    /// let (_reader, writer) = std::io::pipe()?;
    /// assert_eq!(threadwell::Watched::new(writer).writable().wait(None)?, threadwell::Outcome::Signalled);
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn writable(&self) -> &Waitable {
        &self.directions[1]
    }
}

impl<T> Clone for Watched<T> {
    fn clone(&self) -> Self {
        Self { owner: self.owner.clone(), directions: self.directions.clone() }
    }
}

impl<T> AsRef<Waitable> for Watched<T> {
    fn as_ref(&self) -> &Waitable {
        &self.directions[0]
    }
}

impl<T> Deref for Watched<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.owner
    }
}

/// A process, which is signalled for good once it has ended. Waiting for it does not reap it.
///
/// ```
/// let mut child = std::process::Command::new("hostname").spawn()?;
/// let process = threadwell::Process::of(&child)?;
/// process.wait()?;
/// assert_eq!(process.id(), child.id());
/// assert!(child.wait()?.success());
/// # Ok::<(), threadwell::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Process {
    id: u32,
    ended: Waitable,
}

impl Process {
    /// The process that has this id now, a child or not.
    ///
    /// # Errors
    /// [`Error::OpenProcess`] if there is none, or the system cannot watch it.
    pub fn open(id: u32) -> Result<Self> {
        let exit = process::watch_exit(id).map_err(|cause| Error::OpenProcess { id, cause })?;
        Ok(Self { id, ended: Watched::new(exit).as_ref().clone() })
    }

    /// A child that has not been reaped, though it may have ended.
    ///
    /// # Errors
    /// As [`open`](Self::open).
    pub fn of(child: &Child) -> Result<Self> {
        Self::open(child.id())
    }

    /// Blocks until it has ended. Inside a callback, the pool runs other work meanwhile.
    ///
    /// # Errors
    /// The system's, if it cannot wait.
    pub fn wait(&self) -> Result<()> {
        self.ended.wait(None).map(drop)
    }

    /// Like [`wait`](Self::wait), but gives up after `timeout` and returns false.
    ///
    /// # Errors
    /// As `wait`.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        Ok(self.ended.wait(timeout)? != Outcome::TimedOut)
    }

    /// The id that it was opened with.
    pub fn id(&self) -> u32 {
        self.id
    }
}

impl AsRef<Waitable> for Process {
    fn as_ref(&self) -> &Waitable {
        &self.ended
    }
}
