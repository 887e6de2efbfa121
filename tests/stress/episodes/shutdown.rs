//! A shutdown that races I/O and futures: each ends once, and nothing runs after it has returned.

use crate::dice::Dice;
use crate::faults::{insist, is_injected};
use crate::model::{Witness, joined, record};
use crate::round::{Stage, builder};
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;
use threadwell::io::{Completion, Request};
use threadwell::{Error, Io, Pool, Semaphore, Task};

const BLOCK: usize = 512;

fn private_pool(dice: &Dice) -> Pool {
    insist(|| builder(dice).max_threads(*dice.pick(&[1, 2, 500])).build())
}

/// Returns true if it was graceful.
fn shut_down(pool: &Pool, dice: &Dice) -> bool {
    let is_graceful = dice.one_in(2);
    dice.dawdle();
    if is_graceful { pool.shutdown() } else { pool.shutdown_now() }.unwrap();
    is_graceful
}

/// Reads from a silent socket and writes to a file, started before the shutdown and during it.
pub fn against_io(stage: &Stage, dice: &Dice) {
    let (pool, (socket, _peer), file) = (private_pool(dice), UnixStream::pair().unwrap(), insist(tempfile::tempfile));
    let bind = |fd: OwnedFd| {
        insist(|| {
            Io::new(&pool, fd.try_clone().unwrap(), |_, done: Completion<Witness>| {
                done.value.run(|| match &done.result {
                    Ok(count) => _ = done.value.signalled.add(*count),
                    Err(error) => assert!(done.is_aborted() || is_injected(error), "{error}"),
                });
            })
        })
    };
    let objects = Arc::new([bind(socket.into()), bind(File::try_clone(&file).unwrap().into())]);
    let (records, witnesses): (Vec<_>, Vec<_>) = (0..dice.count(24)).map(|_| record(dice)).unzip();
    let start = |objects: &[Io<Witness>; 2], (at, witness): (usize, Witness)| {
        witness.owed.add(1);
        witness.dice.dawdle();
        match witness.dice.one_in(2) {
            true => objects[0].start(Request::read(vec![0; 8]).with(witness)),
            false => objects[1].start(Request::write(vec![at as u8; BLOCK]).at((at * BLOCK) as u64).with(witness)),
        };
    };
    let (mut requests, early, shared) = (witnesses.into_iter().enumerate(), dice.below(records.len()), objects.clone());
    requests.by_ref().take(early).for_each(|request| start(&objects, request));
    let rival = stage.wide.spawn(move || requests.for_each(|request| start(&shared, request)));

    let is_graceful = shut_down(&pool, dice);
    records.iter().for_each(|record| record.expect_idle());
    assert_eq!(pool.stats().io_in_flight, 0);
    rival.join().unwrap();
    objects.iter().for_each(|io| joined(io.join()));
    for (at, record) in records.iter().enumerate() {
        assert!(record.is_dropped(), "a request outlived its pool's shutdown");
        record.settle(!is_graceful || at >= early);
        let mut written = vec![0; record.signalled.get()];
        insist(|| file.read_exact_at(&mut written, (at * BLOCK) as u64));
        assert!(written.iter().all(|&byte| byte == at as u8), "a write that was reported is not in the file");
    }
}

/// Futures that sleep, wait for a unit or await the one before, while another thread wakes and cancels them.
pub fn against_futures(stage: &Stage, dice: &Dice) {
    let (pool, semaphore, units) = (private_pool(dice), Semaphore::new(0, 16).unwrap(), dice.count(16));
    let (mut records, mut tasks) = (vec![], Vec::<(usize, Task<()>)>::new());
    for at in 0..dice.count(24) {
        let ((record, witness), semaphore) = (record(dice), semaphore.clone());
        let before = tasks.pop_if(|_| dice.one_in(2));
        records.push(record);
        let task = pool.spawn_future(async move {
            if let Some((_, before)) = before {
                _ = before.await;
            }
            for _ in 0..witness.dice.count(4) {
                match witness.dice.below(8) {
                    0 => threadwell::sleep(Duration::from_secs(3600)).await,
                    1..4 => threadwell::sleep(witness.dice.delay() / 4).await,
                    _ => {
                        semaphore.acquire_async().await;
                        witness.signalled.add(1);
                    }
                }
                witness.run(|| ());
            }
        });
        tasks.push((at, task));
    }
    let (source, rival_dice) = (semaphore.clone(), dice.fork());
    let rival = stage.wide.spawn(move || {
        let mut unstarted = vec![];
        for _ in 0..units {
            rival_dice.dawdle();
            source.release(1).unwrap();
            let (at, task) = rival_dice.pick(&tasks);
            unstarted.extend((rival_dice.one_in(4) && task.cancel()).then_some(*at));
        }
        (tasks, unstarted)
    });

    shut_down(&pool, dice);
    records.iter().for_each(|record| record.expect_idle());
    let alive: Vec<_> = (0..records.len()).filter(|&at| !records[at].is_dropped()).collect();
    let (tasks, unstarted) = rival.join().unwrap();
    // One that is cancelled before it starts is no longer the pool's: `cancel` drops it.
    assert!(alive.iter().all(|at| unstarted.contains(at)), "a future outlived its pool's shutdown");
    assert!(records.iter().all(|record| record.is_dropped()), "a future outlived its cancel");
    for (_, task) in tasks {
        assert!(matches!(task.join(), Ok(()) | Err(Error::Cancelled)));
    }
    let taken: usize = records.iter().map(|record| record.signalled.get()).sum();
    crate::watchdog::poll("a dropped future gives its unit back", || taken + semaphore.available() as usize == units);
}
