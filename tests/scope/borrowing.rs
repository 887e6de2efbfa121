use crate::{Capture, Finally, Tally, common::*, with};
use threadwell::{Error, Pool, Scope};

#[test]
fn callbacks_write_to_borrowed_data_and_the_body_gives_a_result() {
    let mut cells = vec![0; 50_000];
    let answer = threadwell::scope(|s| {
        cells.iter_mut().enumerate().for_each(|(n, cell)| s.submit(move || *cell += n));
        42
    });
    assert_eq!(answer, 42);
    assert!(cells.into_iter().eq(0..50_000));
}

#[test]
fn closures_of_every_size_and_alignment_arrive_whole() {
    #[derive(Clone, Copy)]
    #[repr(align(64))]
    struct Aligned(u8);
    fn send<'scope, const N: usize>(s: &'scope Scope<'scope, '_>, intact: &'scope Tally) {
        let bytes: [u8; N] = std::array::from_fn(|at| at as u8);
        s.submit(move || (0..N).all(|at| bytes[at] == at as u8).then(|| intact.add()).unwrap());
    }
    let (intact, aligned) = (&Tally::default(), Aligned(7));
    threadwell::scope(|s| {
        [send::<0>, send::<8>, send::<9>, send::<24>, send::<25>, send::<120>, send::<121>, send::<5000>]
            .iter()
            .for_each(|send| send(s, intact));
        s.submit(move || {
            let aligned = std::hint::black_box(&aligned);
            assert!(std::ptr::from_ref(aligned).is_aligned() && aligned.0 == 7);
            intact.add();
        });
    });
    assert_eq!(intact.get(), 9);
}

#[test]
fn captures_are_dropped_before_it_returns() {
    let dropped = Tally::default();
    threadwell::scope(|s| {
        for capture in (0..20).map(|_| Capture(&dropped)) {
            s.submit(move || capture.capture());
        }
    });
    assert_eq!(dropped.get(), 20);
}

#[test]
fn a_destructor_may_submit() {
    let ran = Tally::default();
    threadwell::scope(|s| {
        let submit = || {
            let capture = Capture(&ran);
            s.submit(move || capture.capture());
        };
        let [first, second] = [submit; 2].map(Finally);
        s.submit(move || drop(first));
        s.work(move |_| _ = &second).detach();
    });
    assert_eq!(ran.get(), 2);
}

#[test]
fn many_short_scopes_each_wait_for_their_callback() {
    let pool = Pool::new();
    for round in 0..20_000 {
        let mut cell = Box::new(0);
        pool.scope(|s| s.submit(|| s.submit(|| *cell = round)));
        assert_eq!(*cell, round);
    }
}

#[test]
fn callbacks_may_wait_for_each_other() {
    let barrier = Counter::new();
    Pool::new().scope(|s| (0..30).for_each(|_| s.submit(|| barrier.meet(30))));
    assert_eq!(barrier.get(), 30);
}

#[test]
fn other_threads_may_submit() {
    let (pool, ran) = (Pool::new(), Tally::default());
    let from_threads = || {
        pool.scope(|s| std::thread::scope(|threads| (0..4).for_each(|_| _ = threads.spawn(|| s.submit(|| ran.add())))))
    };
    from_threads();
    pool.scope(|s| s.submit(from_threads));
    assert_eq!(ran.get(), 8);
}

#[test]
fn a_pool_that_has_been_shut_down_is_an_error() {
    let (pool, dropped) = (Pool::new(), Tally::default());
    pool.shutdown().unwrap();
    let capture = Capture(&dropped);
    let outcome = pool.try_scope(|s| s.submit(move || unreachable!("{:p}", &capture)));
    assert!(matches!(outcome, Err(Error::ShutDown)));
    assert_eq!(dropped.get(), 1);
}

#[test]
fn callbacks_that_a_shutdown_discards_are_an_error() {
    let (pool, gate, started) = (Pool::builder().max_threads(1).build().unwrap(), Gate::new(), Gate::new());
    pool.submit(with!(gate, started => || (started.open(), gate.pass()).1));
    started.pass();
    let (dropped, mut shutdown) = (Tally::default(), None);
    let outcome = pool.try_scope(|s| {
        let capture = Capture(&dropped);
        s.submit(move || unreachable!("{:p}", &capture));
        shutdown = Some(background(with!(pool => || pool.shutdown_now())));
    });
    assert!(matches!(outcome, Err(Error::ShutDown)));
    assert_eq!(dropped.get(), 1);
    gate.open();
    shutdown.unwrap().finish().unwrap();
}
