//! The owner finds the latch clear only after every callback's writes, and is never left parked.

use super::latch::Latch;
use crate::sys::sync::loom_models::Counter;
use crate::sys::sync::{model, parking, thread};
use std::sync::Arc;

#[test]
fn a_latch_is_clear_only_after_callbacks_and_their_children() {
    model(3, || {
        let latch = Arc::new(Latch::new(0, 1, false));
        latch.open();
        // Makes the stripes now, since loom cannot see the ordering that a `OnceLock` gives.
        // SAFETY: this is the owner, which has yet to publish its count.
        drop(unsafe { latch.enter(0) });
        let counters = [Counter::default(), Counter::default()];
        let threads = counters.clone().map(|counter| {
            // SAFETY: this is the owner, and the threads keep the latch alive.
            let (entry, latch) = (unsafe { latch.enter_own() }, latch.clone());
            thread::spawn(move || {
                // SAFETY: `entry` counts this thread. Both children share a stripe.
                let child = unsafe { latch.enter(0) };
                drop(entry);
                counter.increment();
                drop(child);
            })
        });
        latch.publish_own_count();
        while !latch.is_clear() {
            parking::park_if(latch.key(), || latch.mark_awaited(), None);
        }
        assert_eq!(counters.map(|counter| counter.get()), [1, 1]);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}
