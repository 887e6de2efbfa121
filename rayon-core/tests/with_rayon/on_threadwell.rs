//! What rayon's own calls do to the global pool. `.ci/rayon` runs these among rayon's tests.

mod common;

use common::{all_at_once, alone, cores};
use rayon::prelude::*;
use std::sync::{Barrier, Mutex};

#[test]
fn the_pool_grows_during_a_par_bridge_and_after_it() {
    alone(|| {
        let count = (0..3).par_bridge().map(|_| all_at_once(cores() + 4, |_| ())).count();
        all_at_once(4 * cores() + 20, |_| ());
        assert_eq!(count, 3);
    });
}

#[test]
fn a_par_bridge_uses_every_core_after_the_pool_has_grown() {
    alone(|| {
        all_at_once(cores() + 8, |_| ());
        let barrier = Barrier::new(cores());
        assert_eq!((0..20 * cores()).par_bridge().filter(|_| barrier.wait().is_leader()).count(), 20);
    });
}

#[test]
fn the_iterator_of_a_par_bridge_may_yield() {
    alone(|| {
        for _ in 0..200 {
            let yields = (0..10).inspect(|_| assert!(rayon::yield_now().is_some()));
            assert_eq!(yields.par_bridge().sum::<u32>(), 45);
        }
    });
}

#[test]
fn jobs_that_have_blocked_may_ask_for_their_index_under_a_lock() {
    alone(|| {
        let (jobs, indices) = (cores() + 3, Mutex::new(Vec::new()));
        let barrier = Barrier::new(jobs);
        assert_eq!((0..10).par_bridge().count(), 10);
        (0..jobs).into_par_iter().with_max_len(1).for_each(|_| {
            barrier.wait();
            indices.lock().unwrap().push(rayon::current_thread_index().unwrap());
            barrier.wait();
        });
        let mut indices = indices.into_inner().unwrap();
        indices.sort_unstable();
        indices.dedup();
        assert!(indices.len() == jobs && indices[jobs - 1] < rayon::current_num_threads());
    });
}
