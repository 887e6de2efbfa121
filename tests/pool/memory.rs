//! What is allocated, and that it is given back.

use crate::*;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);
thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Those made by this thread.
fn allocations_in(body: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    body();
    ALLOCATIONS.get() - before
}

#[test]
fn a_small_closure_is_not_allocated() {
    fn submit_many(pool: &Pool) -> usize {
        allocations_in(|| {
            for word in 0..5000_usize {
                let words = [word; 3];
                pool.submit(move || _ = black_box(words));
                pool.try_submit(|| ()).unwrap();
                pool.submit_with(move |_| _ = black_box(word));
                pool.environment().submit(move || _ = black_box(word));
            }
        })
    }
    on_narrow_and_wide(|pool| {
        // Queue space and threads are allocated, each for hundreds of closures.
        for allocations in [submit_many(&pool), run_on(&pool, with!(pool => || submit_many(&pool)))] {
            assert!(allocations < 200, "{allocations} allocations for 20,000 closures");
        }
    });
}

#[test]
fn a_work_object_s_backlog_takes_no_memory() {
    on_narrow_and_wide(|pool| {
        let (gate, (work, _)) = (saturate(&pool), counting(&pool));
        submit_times(&work, 100);
        assert_eq!(allocations_in(|| submit_times(&work, 200_000)), 0);
        work.cancel().unwrap();
        gate.open();
    });
}

#[test]
fn a_work_object_is_one_allocation_from_creation_to_close() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let allocations = finishes(|| {
        let pool = pool_of(2);
        allocations_in(|| {
            for _ in 0..8000 {
                let work = Work::new(&pool, |_| _ = RUNS.fetch_add(1, Relaxed));
                work.submit();
                work.join().unwrap();
            }
        })
    });
    assert_eq!(RUNS.load(Relaxed), 8000);
    // The table of parked threads allocates up to about 500 times, as joins reach its entries.
    assert!((8000..8800).contains(&allocations), "{allocations}");
}

#[test]
fn the_memory_of_a_burst_is_given_back() {
    fn flood(pool: &Pool) {
        (0..300_000).for_each(|word| pool.submit(move || _ = black_box(word)));
    }
    in_own_process(|| {
        for threads in [1, 3] {
            let pool = Pool::builder().max_threads(threads).idle_timeout(Duration::from_millis(5)).build().unwrap();
            let before = LIVE_BYTES.load(Relaxed);
            let (others, last) = (occupy(&pool, threads - 1), occupy(&pool, 1));
            pool.submit(with!(pool => || flood(&pool)));
            flood(&pool);
            assert!(LIVE_BYTES.load(Relaxed) > before + (2 << 20));
            [last, others].iter().for_each(Gate::open);
            eventually("the queues shrink", || LIVE_BYTES.load(Relaxed) < before + (1 << 20));
        }
    });
}

#[test]
fn a_pool_leaves_nothing_behind() {
    fn use_a_pool() {
        let (pool, group) = (Pool::new(), CleanupGroup::new());
        let (work, runs) = counting(&pool.environment().group(&group));
        submit_times(&work, 10);
        submit_party(&pool, 4).wait_for(4);
        runs.wait_for(10);
    }
    in_own_process(|| {
        use_a_pool();
        let before = LIVE_BYTES.load(Relaxed);
        (0..200).for_each(|_| use_a_pool());
        eventually("all is freed", || LIVE_BYTES.load(Relaxed) < before + 4096);
    });
}

#[test]
fn a_crowd_of_objects_keeps_its_values_apart_reuses_memory_and_gives_it_back() {
    fn make<const WORDS: usize>(pool: &Pool, number: usize, sum: &'static AtomicUsize) -> Work {
        let words = [number; WORDS];
        Work::new(pool, move |_| _ = sum.fetch_add(words.iter().sum::<usize>() / WORDS, Relaxed))
    }
    in_own_process(|| {
        static SUM: AtomicUsize = AtomicUsize::new(0);
        const CROWD: usize = 30_000;
        let (pool, mut seed) = (pool_of(2), 1_usize);
        let make = |number: usize| [make::<1>, make::<5>, make::<100>][number % 64 / 31](&pool, number, &SUM);
        let mut crowd = Vec::with_capacity(CROWD);
        let before = LIVE_BYTES.load(Relaxed);
        let allocations = allocations_in(|| crowd.extend((0..CROWD).map(make)));
        assert!(allocations < CROWD / 10, "{allocations} allocations");
        let full = LIVE_BYTES.load(Relaxed);
        for _ in 0..10 * CROWD {
            seed = seed.wrapping_mul(1_103_515_245).wrapping_add(12_345);
            let number = (seed >> 8) % CROWD;
            crowd[number] = make(number);
        }
        assert!(LIVE_BYTES.load(Relaxed) < full + (1 << 20));
        // Workers free these, while this thread makes and frees others.
        for (number, work) in crowd.drain(..).enumerate() {
            work.submit();
            drop((work, make(number)));
        }
        eventually("each has run", || SUM.load(Relaxed) == (0..CROWD).sum());
        eventually("all is freed", || LIVE_BYTES.load(Relaxed) < before + (100 << 10));
    });
}

#[test]
fn an_environment_changed_after_other_threads_have_used_it_has_the_new_settings() {
    let (environment, finalized) = (pool_of(2).environment().runs_long(), Counter::new());
    let use_on_another_thread = |environment: &Environment| {
        std::thread::scope(|scope| drop(scope.spawn(|| drop(Work::new(environment, |_| ())))));
    };
    (0..200).for_each(|_| use_on_another_thread(&environment));
    let environment = environment.finalizer(with!(finalized => |_| finalized.add()));
    (0..200).for_each(|_| use_on_another_thread(&environment));
    assert_eq!(finalized.get(), 200);
}

#[test]
#[cfg(unix)]
fn a_thread_that_first_submits_as_it_ends_leaves_nothing_behind() {
    static RAN: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn at_exit(_: *mut libc::c_void) {
        threadwell::submit(|| _ = RAN.fetch_add(1, Relaxed));
    }
    in_own_process(|| {
        let mut key = 0;
        // SAFETY: `key` is ours to write.
        assert_eq!(unsafe { libc::pthread_key_create(&mut key, Some(at_exit)) }, 0);
        // SAFETY: the key is live, and its destructor ignores the value.
        let arm = move || assert_eq!(unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) }, 0);
        let before = LIVE_BYTES.load(Relaxed);
        (0..100).for_each(|_| std::thread::spawn(arm).join().unwrap());
        eventually("all is freed", || RAN.load(Relaxed) == 100 && LIVE_BYTES.load(Relaxed) < before + (200 << 10));
    });
}

#[test]
fn memory_is_given_back_after_many_threads_have_each_submitted_once() {
    in_own_process(|| {
        let builder = Pool::builder().min_threads(2).max_threads(2).idle_timeout(Duration::from_millis(5));
        let (pool, runs) = (builder.build().unwrap(), Counter::new());
        let (gate, before) = (saturate(&pool), LIVE_BYTES.load(Relaxed));
        for _ in 0..300 {
            std::thread::spawn(with!(pool, runs => || pool.submit(move || runs.add()))).join().unwrap();
        }
        gate.open();
        runs.wait_for(300);
        eventually("their queues are freed", || LIVE_BYTES.load(Relaxed) < before + (300 << 10));
    });
}

#[test]
fn an_idle_io_gives_back_the_memory_of_a_burst_of_completions() {
    const BURST: usize = 10_000;
    in_own_process(|| {
        let (pool, gate, runs) = (serial_pool(), Gate::new(), Counter::new());
        let callback =
            with!(gate, runs => |_: &threadwell::Instance<'_, threadwell::Io>, _| (runs.add(), gate.pass()).1);
        let io = threadwell::Io::new(&pool, tempfile::tempfile().unwrap(), callback).unwrap();
        io.read_at(vec![0], 0);
        runs.wait_for(1);
        let before = LIVE_BYTES.load(Relaxed);
        (0..BURST).for_each(|_| _ = io.read_at(vec![0], 0));
        assert!(LIVE_BYTES.load(Relaxed) > before + (1 << 20));
        gate.open();
        runs.wait_for(1 + BURST);
        eventually("the burst is freed", || LIVE_BYTES.load(Relaxed) < before + (400 << 10));
    });
}

#[test]
fn a_join_does_not_allocate() {
    fn fib(n: u32) -> u32 {
        if n < 2 { n } else { <[u32; 2]>::from(threadwell::join(|| fib(n - 1), || fib(n - 2))).iter().sum() }
    }
    // The first calls start threads, and list this one for them.
    eventually("a tree is summed without one", || allocations_in(|| assert_eq!(fib(20), 6765)) == 0);
}
