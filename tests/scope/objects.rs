use crate::{Capture, Finally, Tally, common::*};
use std::time::Duration;
use threadwell::{Event, Pool, Schedule};

#[test]
fn queued_work_runs_even_if_its_handle_is_forgotten() {
    let (ran, dropped) = (&Tally::default(), Tally::default());
    let raw = threadwell::scope(|s| {
        let capture = Capture(&dropped);
        let work = s.work(move |_| (capture.capture(), ran.add()).1);
        (0..1000).for_each(|_| assert!(work.submit()));
        // What `mem::forget` does, but the memory can be had back.
        std::mem::ManuallyDrop::new(work)
    });
    assert_eq!((ran.get(), dropped.get()), (1000, 1));
    assert!(!raw.submit(), "a handle that outlives its scope is inert");
    drop(std::mem::ManuallyDrop::into_inner(raw));
}

#[test]
fn forgotten_timers_and_waits_are_stopped() {
    let (pool, event, ticked) = (Pool::new(), Event::manual_reset(), Counter::new());
    event.set();
    for _ in 0..30 {
        let (ran, dropped) = (Tally::default(), Tally::default());
        let (ran, ticked, before) = (&ran, &ticked, ticked.get());
        let handles = pool.scope(|s| {
            let [first, second] = [(); 2].map(|()| Capture(&dropped));
            let timer = s.timer(move |_| (first.capture(), ran.add(), ticked.add()).2);
            timer.set(Schedule::after(Duration::ZERO).every(Duration::from_micros(50)).overlapping());
            let wait = s.wait(move |cx, _| (second.capture(), cx.rearm(), ran.add()).2);
            wait.set(&event, None).unwrap();
            ticked.wait_for(before + 1);
            std::mem::ManuallyDrop::new((timer, wait))
        });
        assert_eq!(dropped.get(), 2);
        let (timer, wait) = std::mem::ManuallyDrop::into_inner(handles);
        timer.set(Duration::ZERO);
        wait.set(&event, None).unwrap();
        let stats = pool.stats();
        assert_eq!((stats.timers_armed, stats.waits_armed), (0, 0));
    }
}

#[test]
fn a_callback_may_forget_what_it_captured() {
    let dropped = Tally::default();
    threadwell::scope(|s| {
        let capture = Capture(&dropped);
        s.submit(move || std::mem::forget(capture));
    });
    assert_eq!(dropped.get(), 0);
}

#[test]
fn it_does_not_wait_for_an_expiry_or_a_signal() {
    finishes(|| {
        threadwell::scope(|s| {
            let (timer, wait) = (s.timer(|_| unreachable!()), s.wait(|_, _| unreachable!()));
            timer.set(Duration::from_secs(3600));
            wait.set(&Event::auto_reset(), None).unwrap();
            timer.detach();
            wait.detach();
        })
    });
}

#[test]
fn timers_stay_armed_while_submitted_callbacks_run() {
    let (ticks, body_ending) = (Counter::new(), Gate::new());
    threadwell::scope(|s| {
        let timer = s.timer(|_| ticks.add());
        timer.set(Schedule::after(Duration::ZERO).every(Duration::from_millis(1)));
        timer.detach();
        s.submit(|| (body_ending.pass(), ticks.wait_for(ticks.get() + 10)).1);
        body_ending.open();
    });
    assert!(ticks.get() >= 10);
}

#[test]
fn objects_and_callbacks_may_make_each_other_to_the_end() {
    fn step<'scope>(s: &'scope threadwell::Scope<'scope, '_>, left: u32, steps: &'scope Tally) {
        steps.add();
        match left {
            0 => {}
            _ if left.is_multiple_of(3) => s.submit(move || step(s, left - 1, steps)),
            _ => assert!(s.work(move |_| step(s, left - 1, steps)).submit()),
        }
    }
    for _ in 0..100 {
        let steps = Tally::default();
        threadwell::scope(|s| step(s, 20, &steps));
        assert_eq!(steps.get(), 21);
    }
}

#[test]
fn no_object_is_closed_while_a_callback_that_an_object_submitted_is_running() {
    let (made, ran) = (Event::manual_reset(), Tally::default());
    threadwell::scope(|s| {
        let first = s.work(|_| {
            // The body has returned by now.
            grace();
            s.submit(|| {
                let second = s.work(|_| ran.add());
                made.set();
                grace();
                assert!(second.submit());
            });
            made.wait();
        });
        assert!(first.submit());
    });
    assert_eq!(ran.get(), 1);
}

#[test]
fn a_disassociated_callback_is_awaited_too() {
    let ended = Tally::default();
    threadwell::scope(|s| {
        s.work(|cx| {
            cx.disassociate();
            grace();
            ended.add();
        })
        .submit()
    });
    assert_eq!(ended.get(), 1);
}

#[test]
fn the_destructor_of_an_objects_closure_may_go_on_using_the_scope() {
    let (ran, ticked) = (Tally::default(), Counter::new());
    let _handle = threadwell::scope(|s| {
        let (ran, ticked) = (&ran, &ticked);
        let more = move || {
            let timer = s.timer(move |_| ticked.add());
            timer.set(Duration::ZERO);
            ticked.wait_for(1);
            assert!(s.work(move |_| ran.add()).submit());
        };
        let finally = Finally(move || s.spawn(more).join().unwrap());
        s.work(move |_| _ = &finally)
    });
    assert_eq!((ran.get(), ticked.get()), (1, 1));
}

#[test]
fn a_destructor_may_drop_another_object_and_wait_for_its_closure_to_go() {
    let (dropped, second) = (Counter::new(), std::sync::Mutex::new(None));
    threadwell::scope(|s| {
        let finally = Finally(|| (drop(second.lock().unwrap().take()), dropped.wait_for(1)).1);
        s.work(move |_| _ = &finally).detach();
        let counted = dropped.on_drop();
        *second.lock().unwrap() = Some(s.work(move |_| counted.capture()));
    });
    assert_eq!(dropped.get(), 1);
}

#[test]
fn no_object_is_closed_while_a_callback_that_another_threads_destructor_submitted_is_running() {
    let (is_dropping, ran) = (&Gate::new(), &Tally::default());
    let kept = std::sync::OnceLock::new();
    std::thread::scope(|threads| {
        let kept = &kept;
        threadwell::scope(|s| {
            kept.set(s.work(move |_| ran.add())).unwrap();
            let submit_late = move || (grace(), assert!(kept.get().unwrap().submit())).1;
            let finally = Finally(move || (is_dropping.open(), grace(), s.submit(submit_late)).2);
            let doomed = std::sync::Mutex::new(Some(s.work(move |_| _ = &finally)));
            // The pauses put the drop in the scope's second round of waiting.
            let starter = s.work(move |_| {
                grace();
                let doomed = doomed.lock().unwrap().take();
                s.submit(move || (grace(), threads.spawn(move || drop(doomed)), is_dropping.pass()).2);
            });
            assert!(starter.submit());
        })
    });
    assert_eq!(ran.get(), 1);
}
