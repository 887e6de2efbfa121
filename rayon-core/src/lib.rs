//! A replacement for `rayon-core` that runs rayon, and every crate built on it, on the threadwell engine.
//!
//! `docs/rayon.md` has the line that patches it in, and the differences. Each pool is a `registry` of numbered threads.
//! The `global` one can have more threads than `indices`, so there a `job` claims an index when it asks for one.

mod broadcast;
mod builder;
mod configuration;
mod error;
mod global;
mod indices;
mod job;
mod join;
mod pool;
mod registry;
mod scope;
mod spawn;
mod thread;

pub use broadcast::{broadcast, spawn_broadcast};
pub use builder::ThreadPoolBuilder;
#[allow(deprecated)]
pub use configuration::{Configuration, initialize};
pub use error::ThreadPoolBuildError;
pub use join::{FnContext, join, join_context};
pub use pool::ThreadPool;
pub use registry::{BroadcastContext, ThreadBuilder};
pub use scope::{Scope, ScopeFifo, in_place_scope, in_place_scope_fifo, scope, scope_fifo};
pub use spawn::{spawn, spawn_fifo};
pub use thread::{Yield, current_num_threads, current_thread_has_pending_tasks, current_thread_index};
pub use thread::{yield_local, yield_now};

/// The most threads that a pool may have. A larger number is reduced to it.
pub fn max_num_threads() -> usize {
    threadwell::ffi::THREAD_LIMIT
}
