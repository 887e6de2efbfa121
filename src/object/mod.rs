//! The one lifecycle of every object: work, timers, waits, I/O and a group's one-off callbacks.
//!
//! An object is made by [`Owner::new`], *posted* once for each callback, and closed by its handle or its group. It is
//! *finalized* when it is closed and idle. A [`Kind`] says only who posts, and with what payload.

mod arena;
mod call;
pub(crate) mod closing;
mod extension;
mod group_queue;
mod instance;
mod lifecycle;
mod limit;
#[cfg(all(test, loom))]
mod loom_models;
mod members;
pub(crate) mod one_off;
mod owner;
mod post;
pub(crate) mod queue;
mod reference;
mod settings;
mod state;
#[cfg(all(test, not(loom)))]
mod tests;

pub(crate) use extension::Extension;
pub(crate) use group_queue::GroupQueue;
pub use instance::{Instance, Stage};
pub(crate) use limit::Limit;
pub(crate) use members::{Members, note_panic_in_group};
pub(crate) use owner::{Owner, handle_methods};
pub(crate) use post::{Count, Counted, Posted};
pub(crate) use reference::{AnyRef, Ref};

use crate::scheduler::{Handle, Priority};
use std::any::Any;
use std::sync::Arc;

/// Why an object is being disarmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// It has just been closed.
    Close,
    /// Its group is about to wait for it, or to discard its callbacks.
    Release,
}

/// What sets work, timers, waits and I/O apart. No method is called under a lock.
pub(crate) trait Kind: Send + Sync + Sized + 'static {
    /// The public type, which callbacks reach through their instance.
    type Handle;
    /// What each callback is given.
    type Payload;
    /// Where the callbacks that are owed are kept: [`Count`](Count) or [`Queue`](queue::Queue).
    type Backlog: Backlog<Self>;

    fn handle(owner: Owner<Self>) -> Self::Handle;

    /// `count` counted callbacks will not run.
    fn discard(_object: &Ref<Self>, _count: u64) {}

    /// Stops posting. `may_arm` is false already, so checking it under the lock that this takes keeps it disarmed.
    fn disarm(_object: &Ref<Self>, _reason: Reason) {}

    /// A cancel is about to discard and wait, so end whatever is in flight.
    fn begin_cancel(_object: &Ref<Self>) {}

    /// How many members of its group it stands for.
    fn members(_object: &Ref<Self>) -> usize {
        1
    }
}

/// One of the two ways from a job in the scheduler's queue to an object's callback.
pub(crate) trait Backlog<K: Kind> {
    /// Runs what the job stands for, which `entry` tells. It calls `closure` only while it keeps the object busy.
    fn run(object: &Ref<K>, entry: u64, closure: impl Fn(&Instance<'_, K::Handle>, K::Payload));

    /// Drops the payloads that wait. A cancel calls it before and after it has waited, and it comes before the finalizer.
    fn drop_payloads(_object: &Ref<K>) {}
}

pub(crate) type Finalizer = Arc<dyn Fn(&Instance<'_>) + Send + Sync>;
pub(crate) type CancelCallback = Arc<dyn Fn(&dyn Any) + Send + Sync>;

/// What an environment passes on to its objects.
///
/// In this order, so that what every callback reads lies a cache line from the count that each new object writes.
#[derive(Clone)]
#[repr(C)]
pub(crate) struct Settings {
    cache: settings::Cache,
    pub(crate) finalizer: Option<Finalizer>,
    pub(crate) on_cancel: Option<CancelCallback>,
    pub(crate) on_group_close: Option<Arc<dyn Fn() + Send + Sync>>,
    pub(crate) group: Option<Arc<Members>>,
    pub(crate) limit: Option<Arc<Limit>>,
    pub(crate) priority: Priority,
    pub(crate) runs_long: bool,
    pub(crate) persistent: bool,
    /// A manual clock waits for the callbacks, whatever posts them.
    pub(crate) is_awaited: bool,
    pub(crate) scheduler: Handle,
    /// Last, so that it outlives the code of every other field.
    pub(crate) kept_alive: Vec<Arc<dyn Any + Send + Sync>>,
}
