//! Post, claim, cancel and close: each callback runs or is discarded once, none runs after a cancel has returned, and an
//! object is finalized once, after the last. The objects and the run queues are the real ones.

use super::queue::{self, HasQueue, PayloadQueue, Queue};
use super::{AnyRef, Count, Counted, Instance, Kind, Owner, Ref, Settings};
use crate::scheduler::loom_models::model_with_workers;
use crate::scheduler::{Config, Handle};
use crate::sys::sync::loom_models::Counter;
use crate::sys::sync::{model, thread};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// For the models of the kinds, whose own threads stand in for the workers.
impl AnyRef {
    fn submit(&self) -> bool {
        self.post().is_some()
    }

    /// Keeps posts out of the scheduler's queue.
    pub(crate) fn keep_unscheduled(&self) {
        assert!(self.header().state.schedule());
    }

    /// Runs a callback, if one is owed.
    pub(crate) fn run_one(&self) {
        self.run(self.header().state.load().discards());
    }

    /// A cancel that does not wait.
    pub(crate) fn discard_queued(&self) {
        self.discard_all();
    }
}

/// A pool whose jobs the model's threads run.
#[derive(Clone)]
struct Rig(Arc<Settings>);

impl Rig {
    fn new(max_threads: usize) -> Self {
        let pool = Handle::new(Config { max_threads, ..Config::default() }).unwrap();
        pool.start_no_threads();
        Self(Arc::new(Settings::new(pool)))
    }

    fn worker(&self, jobs: usize) -> thread::JoinHandle<()> {
        let pool = self.0.scheduler.clone();
        thread::spawn(move || (0..jobs).for_each(|_| _ = pool.take_job(false)))
    }

    /// Joins the threads, and runs the jobs that they have left.
    fn finish(&self, threads: impl IntoIterator<Item = thread::JoinHandle<()>>) {
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        while self.0.scheduler.take_job(false) {}
    }
}

/// Its counts are hidden from loom, so that they add no schedules and order nothing.
#[derive(Default)]
struct Posts {
    ran: AtomicU64,
    discarded: AtomicU64,
}

impl Kind for Posts {
    type Handle = Owner<Self>;
    type Payload = ();
    type Backlog = Count;

    fn handle(owner: Owner<Self>) -> Owner<Self> {
        owner
    }

    fn discard(object: &Ref<Self>, count: u64) {
        object.discarded.fetch_add(count, Relaxed);
    }
}

impl Counted for Posts {
    fn run(object: &Ref<Self>, invoke: impl FnOnce(())) {
        object.ran.fetch_add(1, Relaxed);
        invoke(());
    }
}

fn counted(rig: &Rig, callback: impl Fn(&Instance<'_, Owner<Posts>>) + Send + Sync + 'static) -> Owner<Posts> {
    Owner::new(&rig.0, Posts::default(), move |cx, ()| callback(cx))
}

/// Counts as it is dropped.
struct Dropped(Counter);

impl Drop for Dropped {
    fn drop(&mut self) {
        self.0.increment();
    }
}

#[test]
fn posts_race_two_workers() {
    model(2, || {
        let rig = Rig::new(2);
        let object = counted(&rig, |_| ());
        object.any().submit();
        let workers = [rig.worker(1), rig.worker(1)];
        (0..2).for_each(|_| _ = object.any().submit());
        rig.finish(workers);
        assert_eq!((object.ran.load(Relaxed), object.any().queued()), (3, 0));
    });
}

#[test]
fn a_join_outlasts_a_real_worker_s_batch() {
    model_with_workers(2, |pool| {
        let runs = Counter::default();
        let theirs = runs.clone();
        let object = counted(&Rig(Arc::new(Settings::new(pool.clone()))), move |_| theirs.increment());
        (0..3).for_each(|_| _ = object.any().submit());
        object.any().join().unwrap();
        assert_eq!(runs.get(), 3);
        loom::skip_branch();
    });
}

#[test]
fn a_cancel_ends_a_callback_that_posts_itself_and_leaves_the_object_usable() {
    for max_threads in [1, 2] {
        model(3, move || {
            let (rig, runs, reposts) = (Rig::new(max_threads), Counter::default(), Arc::new(AtomicU64::new(1)));
            let (theirs, wanted) = (runs.clone(), reposts.clone());
            let object = counted(&rig, move |cx| {
                (0..wanted.load(Relaxed)).for_each(|_| _ = cx.any().submit());
                theirs.increment();
            });
            object.any().submit();
            let worker = rig.worker(2);
            object.any().cancel().unwrap();
            let at_cancel = runs.get();
            assert_eq!(object.discarded.load(Relaxed), 1);
            reposts.store(0, Relaxed);
            object.any().submit();
            rig.finish([worker]);
            assert_eq!(runs.get(), at_cancel + 1);
        });
    }
}

#[test]
fn a_post_that_races_two_cancels_runs_or_is_discarded() {
    model(2, || {
        let rig = Rig::new(2);
        let object = counted(&rig, |_| ());
        let cancels = [(); 2].map(|()| object.any().clone()).map(|any| thread::spawn(move || any.cancel().unwrap()));
        object.any().submit();
        rig.0.scheduler.take_job(false);
        rig.finish(cancels);
        assert_eq!(object.ran.load(Relaxed) + object.discarded.load(Relaxed), 1);
    });
}

#[test]
fn a_closed_object_drops_its_closure_once_after_its_last_callback() {
    for disassociates in [false, true] {
        model(2, move || {
            let (rig, drops) = (Rig::new(2), Counter::default());
            let captured = Dropped(drops.clone());
            let object = counted(&rig, move |cx| {
                if disassociates {
                    cx.disassociate();
                }
                assert_eq!(captured.0.get(), 0);
            });
            object.any().submit();
            let (theirs, kept, worker) = (object.any().clone(), Ref::clone(&object), rig.worker(1));
            let poster = thread::spawn(move || theirs.submit());
            drop(object);
            let accepted = 1 + u64::from(poster.join().unwrap());
            rig.finish([worker]);
            assert_eq!((kept.ran.load(Relaxed), drops.get()), (accepted, 1));
        });
    }
}

struct Payloads<P>(PayloadQueue<P>);

impl<P: Send + 'static> Kind for Payloads<P> {
    type Handle = Owner<Self>;
    type Payload = P;
    type Backlog = Queue;

    fn handle(owner: Owner<Self>) -> Owner<Self> {
        owner
    }
}

impl<P: Send + 'static> HasQueue for Payloads<P> {
    fn queue(&self) -> &PayloadQueue<P> {
        &self.0
    }
}

#[test]
fn payloads_with_a_limit_of_one_run_in_order_and_never_overlap() {
    model(2, || {
        let (rig, runs, log) = (Rig::new(2), Counter::default(), Arc::new(Mutex::new(Vec::new())));
        let theirs = log.clone();
        let object = Owner::new(&rig.0, Payloads(PayloadQueue::limited(1)), move |_, number: u32| {
            runs.increment();
            theirs.lock().unwrap().push(number);
        });
        queue::post(&object, 0);
        let workers = [rig.worker(1), rig.worker(1)];
        (1..3).for_each(|number| queue::post(&object, number));
        rig.finish(workers);
        assert_eq!(*log.lock().unwrap(), [0, 1, 2]);
    });
}

#[test]
fn a_cancel_outlasts_a_payload_that_is_expected_waiting_or_running() {
    model(2, || {
        let (rig, drops) = (Rig::new(2), [Counter::default(), Counter::default()]);
        let object = Owner::new(&rig.0, Payloads(PayloadQueue::new(1)), |_, _: Dropped| ());
        queue::post(&object, Dropped(drops[0].clone()));
        assert!(queue::expect(&object));
        let (theirs, payload) = (Ref::clone(&object), Dropped(drops[1].clone()));
        let threads = [rig.worker(1), thread::spawn(move || assert!(queue::deliver(&theirs, payload).is_ok()))];
        object.any().cancel().unwrap();
        assert_eq!(drops.each_ref().map(Counter::get), [1, 1]);
        loom::skip_branch();
        rig.finish(threads);
    });
}

#[test]
fn an_object_outlasts_the_payloads_of_a_discarded_job() {
    /// It must be dropped before the closure.
    struct Payload(Counter);
    impl Drop for Payload {
        fn drop(&mut self) {
            assert_eq!(self.0.get(), 0);
        }
    }
    model(3, || {
        let (rig, drops) = (Rig::new(2), Counter::default());
        let captured = Dropped(drops.clone());
        let object = Owner::new(&rig.0, Payloads(PayloadQueue::new(1)), move |_, _: Payload| _ = captured.0.get());
        (0..2).for_each(|_| queue::post(&object, Payload(drops.clone())));
        drop(object);
        let worker = rig.worker(1);
        rig.0.scheduler.take_job(true);
        rig.finish([worker]);
        assert_eq!(drops.get(), 1);
    });
}
