#![allow(dead_code)]

use rayon_core::{ThreadPool, ThreadPoolBuilder};
use std::process::{Command, Output};
use std::sync::{Barrier, Condvar, Mutex};
use std::thread;
use std::time::Duration;

pub fn pool(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

/// Panics without a message on standard error.
pub fn fail(payload: &'static str) {
    std::panic::resume_unwind(Box::new(payload));
}

#[derive(Default)]
pub struct Flag(Mutex<bool>, Condvar);

impl Flag {
    pub fn set(&self) {
        *self.0.lock().unwrap() = true;
        self.1.notify_all();
    }

    pub fn wait(&self) {
        drop(self.1.wait_while(self.0.lock().unwrap(), |is_set| !*is_set));
    }

    /// Gives something that may never happen the time to.
    pub fn wait_a_moment(&self) {
        drop(self.1.wait_timeout_while(self.0.lock().unwrap(), Duration::from_millis(200), |is_set| !*is_set));
    }
}

/// Calls `leaf` with each number of the range, from a tree of joins.
pub fn for_each(range: std::ops::Range<usize>, leaf: &(impl Fn(usize) + Sync)) {
    let middle = range.start.midpoint(range.end);
    match range.len() {
        1 => leaf(range.start),
        _ => _ = rayon_core::join(|| for_each(range.start..middle, leaf), || for_each(middle..range.end, leaf)),
    }
}

/// A join whose second closure is sure to be stolen.
pub fn stolen<R: Send>(b: impl FnOnce() -> R + Send) -> R {
    let has_started = Flag::default();
    rayon_core::join(|| has_started.wait(), || (has_started.set(), b()).1).1
}

/// Runs `test` in a child with these variables, and returns what came of it. In the child it does not return.
pub fn in_child(variables: &[(&str, &str)], test: fn()) -> Output {
    if std::env::var_os("IS_CHILD").is_some() {
        test();
        std::process::exit(42);
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env("IS_CHILD", "1");
    child.env_remove("RAYON_NUM_THREADS").env_remove("RAYON_RS_NUM_CPUS").envs(variables.iter().copied());
    child.output().unwrap()
}

pub fn alone_with(variables: &[(&str, &str)], test: fn()) {
    let output = in_child(variables, test);
    assert_eq!(output.status.code(), Some(42), "{}", String::from_utf8_lossy(&output.stderr));
}

pub fn alone(test: fn()) {
    alone_with(&[], test);
}

pub fn cores() -> usize {
    thread::available_parallelism().unwrap().get()
}

/// Has this many jobs run at once, each of which then calls `job` with its number.
pub fn all_at_once(jobs: usize, job: impl Fn(usize) + Sync) {
    let barrier = Barrier::new(jobs);
    for_each(0..jobs, &|n| (barrier.wait(), job(n)).1);
}
