//! Stands in for io_uring where there is none, so every file operation is a blocking call.

use crate::backend::Offloaded;
use crate::sys::thread::Attributes;

pub(super) struct Ring;

impl Ring {
    pub fn new(_: &Attributes, _wake: impl Fn()) -> Self {
        Self
    }

    pub fn is_usable(&self) -> bool {
        false
    }

    pub fn submit(&self, offloaded: Offloaded) -> Option<Offloaded> {
        Some(offloaded)
    }

    pub fn complete_ended(&self) -> usize {
        0
    }

    pub fn join(&self) {}
}
