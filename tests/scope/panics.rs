use crate::{Capture, Tally, caught, common::*, throw, with};
use std::time::Duration;
use threadwell::{Event, Pool};

#[test]
fn a_callbacks_panic_comes_out_after_the_others_have_run() {
    let dropped = Tally::default();
    let message = caught(|| {
        threadwell::scope(|s| {
            for (n, capture) in (0..10).map(|n| (n, Capture(&dropped))) {
                s.submit(move || if n == 0 { throw("first") } else { capture.capture() });
            }
        })
    });
    assert_eq!((&*message, dropped.get()), ("first", 10));
}

#[test]
fn the_bodys_panic_waits_for_callbacks_and_objects() {
    let dropped = Tally::default();
    let message = caught(|| {
        threadwell::scope(|s| {
            let [first, second] = [(); 2].map(|()| Capture(&dropped));
            s.submit(move || (grace(), s.submit(move || first.capture())).1);
            let timer = s.timer(move |_| second.capture());
            timer.set(Duration::from_secs(3600));
            timer.detach();
            throw("body")
        })
    });
    assert_eq!((&*message, dropped.get()), ("body", 2));
}

#[test]
fn one_panic_comes_out_and_the_pools_handler_gets_the_rest() {
    let handled = Counter::new();
    let pool = Pool::builder().on_panic(with!(handled => |_| handled.add())).build().unwrap();
    assert_eq!(caught(|| pool.scope(|s| (0..5).for_each(|_| s.submit(|| throw("callback"))))), "callback");
    assert_eq!(handled.get(), 4);
    assert_eq!(caught(|| pool.scope(|s| (s.submit(|| throw("callback")), throw("body")))), "body");
    assert_eq!(handled.get(), 5);
}

#[test]
fn panics_come_out_of_every_kind_of_object() {
    assert_eq!(caught(|| threadwell::scope(|s| s.work(|_| throw("work")).submit())), "work");
    let fired = Gate::new();
    let timer = || {
        threadwell::scope(|s| {
            let timer = s.timer(|_| (fired.open(), throw("timer")).1);
            timer.set(Duration::ZERO);
            fired.pass();
        })
    };
    assert_eq!(caught(timer), "timer");
    let event = Event::manual_reset();
    event.set();
    assert_eq!(caught(|| threadwell::scope(|s| s.wait(|_, _| throw("wait")).set(&event, None))), "wait");
}

#[test]
fn a_destructors_panic_comes_out() {
    let bomb = || OnDrop::new(|| throw("destructor"));
    let [first, second] = [bomb(), bomb()];
    assert_eq!(caught(|| threadwell::scope(|s| s.submit(move || first.capture()))), "destructor");
    assert_eq!(caught(|| threadwell::scope(|s| s.work(move |_| second.capture()).detach())), "destructor");
}

#[test]
fn later_destructors_panics_go_to_the_scopes_pool_from_any_thread() {
    let handled = Counter::new();
    let pool = Pool::builder().on_panic(with!(handled => |_| handled.add())).build().unwrap();
    let bombs = || [(); 3].map(|()| OnDrop::new(|| throw("destructor")));
    let run = || caught(|| pool.scope(|s| bombs().map(|bomb| s.work(move |_| bomb.capture()).detach())));
    assert_eq!((&*run(), handled.get()), ("destructor", 2));
    Pool::new().scope(|s| s.submit(|| assert_eq!((&*run(), handled.get()), ("destructor", 4))));
}

#[test]
fn a_panic_passes_through_nested_scopes() {
    fn descend(depth: u32, dropped: &Tally) {
        threadwell::scope(|s| {
            let capture = Capture(dropped);
            s.submit(move || capture.capture());
            s.submit(move || if depth == 0 { throw("deepest") } else { descend(depth - 1, dropped) });
        });
    }
    let dropped = Tally::default();
    assert_eq!((&*caught(|| descend(9, &dropped)), dropped.get()), ("deepest", 10));
}
