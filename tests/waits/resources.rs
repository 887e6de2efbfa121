//! What waits cost a process: descriptors, threads and CPU time.

use crate::common::{eventually, grace, in_own_process, open_descriptors, thread_count};
use crate::probe::*;
use std::io::Write;
use std::sync::Arc;
use threadwell::{CriticalSection, Event, Outcome, RecursiveMutex, Semaphore, Watched, Work};

#[test]
fn objects_and_their_waits_take_no_descriptors() {
    in_own_process(|| {
        let (before, pool) = (open_descriptors(), pool());
        let (event, semaphore, mutex) = (Event::auto_reset(), Semaphore::new(0, 1).unwrap(), RecursiveMutex::new());
        let _guard = mutex.lock();
        let _probes = [event.as_ref(), semaphore.as_ref(), mutex.as_ref()].map(|object| Probe::on(&pool, object));
        assert_eq!(open_descriptors(), before);
    });
}

#[test]
fn more_waits_on_a_descriptor_take_no_more_and_a_pool_leaves_nothing_behind() {
    in_own_process(|| {
        let before = (open_descriptors(), thread_count());
        let (pool, (reader, writer)) = (pool(), std::io::pipe().unwrap());
        let reader = Watched::new(reader);
        let mut probes = vec![Probe::on(&pool, reader.readable())];
        // The pool's own threads may each have a descriptor or two, as they come and go.
        let with_one = open_descriptors() + 16;
        probes.extend((0..500).map(|_| Probe::on(&pool, reader.readable())));
        assert!(open_descriptors() <= with_one);
        drop((pool, reader, probes, writer));
        eventually("everything is closed", || (open_descriptors(), thread_count()) == before);
    });
}

#[test]
fn a_descriptor_is_waited_for_even_if_the_process_can_open_no_other() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    in_own_process(|| {
        let (pool, (reader, mut writer), limit) = (pool(), std::io::pipe().unwrap(), getrlimit(Resource::Nofile));
        // One is left, since `poll` refuses to look at more descriptors than a process may have.
        setrlimit(Resource::Nofile, Rlimit { current: Some(1), ..limit }).unwrap();
        let probe = Probe::on(&pool, Watched::new(reader).readable());
        grace();
        assert!(probe.is_set());
        writer.write_all(b"x").unwrap();
        assert_eq!(probe.next(), Outcome::Signalled);
        setrlimit(Resource::Nofile, limit).unwrap();
        probe.rearm();
        assert_eq!(probe.next(), Outcome::Signalled);
    });
}

/// Nanoseconds that the threads called `polled` have run.
fn cpu_time() -> u64 {
    let threads = std::fs::read_dir("/proc/self/task").unwrap().map(|thread| thread.unwrap().path());
    let others =
        threads.filter(|thread| std::fs::read_to_string(thread.join("comm")).is_ok_and(|name| name == "polled\n"));
    let times = others.filter_map(|thread| std::fs::read_to_string(thread.join("schedstat")).ok());
    times.map(|times| times.split(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

#[test]
fn a_descriptor_that_stays_ready_with_nobody_armed_lets_the_pool_sleep() {
    for hang_up in [false, true] {
        let pool = threadwell::Pool::builder().thread_name("polled").build().unwrap();
        let (reader, mut writer) = std::io::pipe().unwrap();
        let probe = Probe::on(&pool, Watched::new(reader).readable());
        writer.write_all(b"never read").unwrap();
        let _writer = (!hang_up).then_some(writer);
        assert_eq!(probe.next(), Outcome::Signalled);
        eventually("the pool's threads sleep", || {
            let before = cpu_time();
            grace();
            before > 0 && cpu_time() == before
        });
    }
}

#[test]
fn callbacks_that_contend_for_one_of_our_locks_cause_no_explosion_of_threads() {
    in_own_process(|| {
        let (mutex, section) = (RecursiveMutex::new(), Arc::new(CriticalSection::new()));
        let hold = || (0..50).for_each(|_| std::hint::spin_loop());
        let pools = [pool(), pool()];
        let works = [
            Work::new(&pools[0], move |_| drop((mutex.lock(), hold()))),
            Work::new(&pools[1], move |_| drop((section.enter(), hold()))),
        ];
        for (work, pool) in works.iter().zip(&pools) {
            (0..100_000).for_each(|_| assert!(work.submit()));
            work.join().unwrap();
            let (threads, cores) = (pool.stats().threads(), std::thread::available_parallelism().unwrap().get());
            assert!(threads < 100 + 2 * cores, "{threads} threads");
        }
    });
}
