//! Pools of one thread, for callbacks that must not overlap or must not wait for the default pool.

use threadwell::{PerProcess, Pool};

use super::error::Result;

pub struct SerialPool(PerProcess<Result<Pool>>);

/// Runs the library's own callbacks, which set events. The default pool may be full of callbacks that wait for just that.
pub static SIGNALLER: SerialPool = SerialPool::new();

impl SerialPool {
    pub const fn new() -> Self {
        Self(PerProcess::new(|| Ok(Pool::builder().max_threads(1).like_main_thread().build()?)))
    }

    pub fn get(&'static self) -> Result<&'static Pool> {
        self.0.as_ref().map_err(|error| *error)
    }
}
