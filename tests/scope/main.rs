//! Scopes. Borrowed data lives on the heap and is freed straight after its scope, so that AddressSanitizer sees any
//! late use. The programs that must not compile are in `src/scope/escapes.rs`.

#[path = "../common/mod.rs"]
mod common;

mod borrowing;
mod cancellation;
mod join;
mod map;
mod nesting;
mod objects;
mod panics;
mod tasks;

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// A count to be borrowed.
#[derive(Default)]
struct Tally(Box<AtomicUsize>);

impl Tally {
    fn add(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}

/// Borrows a tally, and adds to it as it is dropped: slowly, so that a scope which does not wait is found out.
struct Capture<'a>(&'a Tally);

impl Capture<'_> {
    fn capture(&self) {}
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        std::thread::sleep(std::time::Duration::from_millis(1));
        self.0.add();
    }
}

/// Like `OnDrop`, but it may borrow.
struct Finally<F: Fn()>(F);

impl<F: Fn()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0()
    }
}

/// Unwinds without the panic hook's noise.
fn throw(text: &'static str) {
    std::panic::resume_unwind(Box::new(text))
}

/// The text of the panic that `code` must end in.
#[track_caller]
fn caught<R>(code: impl FnOnce() -> R) -> String {
    let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(code)).err().expect("it did not panic");
    payload
        .downcast_ref::<&str>()
        .map_or_else(|| payload.downcast_ref::<String>().unwrap().clone(), |&text| text.into())
}
