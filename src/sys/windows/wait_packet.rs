//! Waits once for a handle, and then posts a packet to a port.
//!
//! A wait completion packet has the kernel do that, with no thread. Where there is none, a wait in the system's own
//! thread pool does. `RegisterWaitForSingleObject` would not serve: Wine can crash if its wait is stopped as it fires.

use super::handle::{Shared, check, check_status, own};
use super::port::{Packet, Port};
use std::ffi::{CStr, c_void};
use std::io;
use std::mem::transmute;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::sync::{Arc, LazyLock};
use windows_sys::Win32::Foundation::{GENERIC_ALL, HANDLE, NTSTATUS, STATUS_SUCCESS};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
use windows_sys::Win32::System::Threading::{
    CloseThreadpoolWait, CreateThreadpoolWait, PTP_CALLBACK_INSTANCE, PTP_WAIT, SetThreadpoolWait,
    WaitForThreadpoolWaitCallbacks,
};
use windows_sys::w;

type Function = unsafe extern "system" fn() -> isize;
type Create = unsafe extern "system" fn(*mut HANDLE, u32, *mut c_void) -> NTSTATUS;
type Associate = unsafe extern "system" fn(HANDLE, HANDLE, HANDLE, usize, usize, NTSTATUS, usize, *mut u8) -> NTSTATUS;
type Cancel = unsafe extern "system" fn(HANDLE, u8) -> NTSTATUS;

/// They have no import library.
static PACKET_CALLS: LazyLock<Option<(Create, Associate, Cancel)>> = LazyLock::new(|| {
    // SAFETY: ntdll is always loaded, and both names end in a zero.
    let find = |name: &CStr| unsafe { GetProcAddress(GetModuleHandleW(w!("ntdll.dll")), name.as_ptr().cast()) };
    // SAFETY: these are their documented signatures.
    unsafe {
        Some((
            transmute::<Function, Create>(find(c"NtCreateWaitCompletionPacket")?),
            transmute::<Function, Associate>(find(c"NtAssociateWaitCompletionPacket")?),
            transmute::<Function, Cancel>(find(c"NtCancelWaitCompletionPacket")?),
        ))
    }
});

pub(crate) struct WaitPacket {
    /// `None` once it has been stopped.
    mechanism: Option<Mechanism>,
    context: Arc<Context>,
}

enum Mechanism {
    Packet(OwnedHandle, Cancel),
    Pooled(PTP_WAIT),
}

struct Context {
    handle: Shared,
    port: Arc<Port>,
    packet: Packet,
    fired: AtomicBool,
}

impl WaitPacket {
    pub(crate) fn start(handle: &Shared, port: &Arc<Port>, key: usize) -> io::Result<Self> {
        static TAGS: AtomicUsize = AtomicUsize::new(1);
        // Relaxed: only uniqueness matters.
        let packet = Packet { key, tag: TAGS.fetch_add(1, Relaxed) };
        let context = Arc::new(Context { handle: handle.clone(), port: port.clone(), packet, fired: false.into() });
        let (mut made, handle) = (null_mut(), context.handle.as_raw_handle());
        let mechanism = match *PACKET_CALLS {
            // SAFETY: the handles are open, `made` is ours to write, and the other pointers are optional.
            Some((create, associate, cancel)) => unsafe {
                check_status(create(&mut made, GENERIC_ALL, null_mut()))?;
                let owned = own(made)?;
                check_status(associate(made, port.as_raw_handle(), handle, key, packet.tag, 0, 0, null_mut()))?;
                Mechanism::Packet(owned, cancel)
            },
            // SAFETY: `stop` waits for the callback before the context, and the handle in it, can go.
            None => unsafe {
                let wait = CreateThreadpoolWait(Some(signalled), Arc::as_ptr(&context).cast_mut().cast(), null());
                check((wait != 0).into())?;
                SetThreadpoolWait(wait, handle, null());
                Mechanism::Pooled(wait)
            },
        };
        Ok(Self { mechanism: Some(mechanism), context })
    }

    /// Returns true if the packet with `tag` is this wait's, and not that of an earlier one under the same key.
    pub(crate) fn sent(&self, tag: usize) -> bool {
        tag == self.context.packet.tag
    }

    /// Returns true if the wait had succeeded, and so has had its effect on the object. Its packet may or may not arrive.
    pub(crate) fn stop(&mut self) -> bool {
        match self.mechanism.take() {
            // SAFETY: the handle is open. Told to leave a queued packet alone, it succeeds only for a wait in progress.
            Some(Mechanism::Packet(packet, cancel)) => (unsafe { cancel(packet.as_raw_handle(), 0) }) != STATUS_SUCCESS,
            Some(Mechanism::Pooled(wait)) => {
                // SAFETY: it is closed once, and never by its own callback. A callback that is queued still runs.
                unsafe {
                    SetThreadpoolWait(wait, null_mut(), null());
                    WaitForThreadpoolWaitCallbacks(wait, 0);
                    CloseThreadpoolWait(wait);
                }
                // Acquire, with the store in `signalled`.
                self.context.fired.load(Acquire)
            }
            None => false,
        }
    }
}

impl Drop for WaitPacket {
    fn drop(&mut self) {
        self.stop();
    }
}

unsafe extern "system" fn signalled(_: PTP_CALLBACK_INSTANCE, context: *mut c_void, _: PTP_WAIT, _result: u32) {
    // SAFETY: this is the context from `start`.
    let context = unsafe { &*context.cast::<Context>() };
    // Release, with the load in `stop`.
    context.fired.store(true, Release);
    context.port.post(context.packet);
}
