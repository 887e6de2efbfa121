//! Models of arm, expire and disarm, and of waking the poller.

use super::clock::{Base, START, Timing};
use super::deadline::{Deadline, DeadlinePtr, Expiry};
use super::shards::Shards;
use loom::cell::UnsafeCell;
use loom::thread;
use std::ptr::NonNull;
use std::sync::Arc;

const SOON: u64 = START + 1_000;
const LATER: u64 = START + 1_000_000;

#[repr(C)]
struct Owner {
    deadline: Deadline,
    /// Written by the callback with no lock, so loom reports any reader that is not ordered after it.
    expiries: UnsafeCell<Expiries>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Expiries {
    all: u32,
    references: u32,
}

// SAFETY: loom checks every access to the cell.
unsafe impl Sync for Owner {}

unsafe fn count(expiry: Expiry<'_>) {
    // SAFETY: the deadline is the first field of an `Owner`, and loom checks the access to the cell.
    unsafe {
        expiry.deadline().cast::<Owner>().as_ref().expiries.with_mut(|expiries| {
            (*expiries).all += u32::from(expiry.expired.ticks > 0);
            (*expiries).references += u32::from(expiry.expired.next_in.is_none());
        });
    }
}

struct World {
    shards: Shards,
    owners: [Owner; 2],
}

fn once(due: u64) -> Timing {
    Timing { base: Base::Monotonic, due, period: 0, slack_us: 0, overlapping: false }
}

impl World {
    fn new() -> Arc<Self> {
        let owner = || Owner { deadline: Deadline::for_timer(count), expiries: UnsafeCell::default() };
        Arc::new(Self { shards: Shards::new(1), owners: [owner(), owner()] })
    }

    fn entry(&self, owner: usize) -> DeadlinePtr {
        // SAFETY: the owners live as long as the shards.
        unsafe { DeadlinePtr::new(NonNull::from(&self.owners[owner]).cast()) }
    }

    /// Returns whether an expiry was pending, and whether the poller must be woken.
    fn arm(&self, owner: usize, timing: Timing) -> (bool, bool) {
        self.shards.arm(self.entry(owner), &timing, |_| true)
    }

    fn stop(&self) -> bool {
        let was_pending = self.shards.disarm(self.entry(0));
        self.owners[0].deadline.wait_for_hook();
        was_pending
    }

    fn expiries(&self) -> Expiries {
        // SAFETY: loom checks it.
        self.owners[0].expiries.with(|expiries| unsafe { *expiries })
    }

    fn spawn<T: 'static>(self: &Arc<Self>, act: impl FnOnce(&Self) -> T + 'static) -> thread::JoinHandle<T> {
        let world = self.clone();
        thread::spawn(move || act(&world))
    }

    fn poll_at(self: &Arc<Self>, now: u64) -> thread::JoinHandle<usize> {
        self.spawn(move |world| world.shards.expire([now; 2]))
    }
}

#[test]
fn a_stop_cancels_the_expiry_or_outlasts_its_callback() {
    loom::model(|| {
        let world = World::new();
        world.arm(0, once(SOON));
        let poller = world.poll_at(SOON);
        let was_pending = world.stop();
        assert_eq!(world.expiries().all, u32::from(!was_pending));
        poller.join().unwrap();
        assert_eq!(world.expiries().all, u32::from(!was_pending));
    });
}

#[test]
fn an_extension_cancels_the_expiry_or_follows_it_and_is_never_lost() {
    loom::model(|| {
        let world = World::new();
        world.arm(0, once(SOON));
        let poller = world.poll_at(SOON);
        let (was_pending, _) = world.arm(0, once(LATER));
        poller.join().unwrap();
        assert_eq!(world.expiries().all, u32::from(!was_pending));
        assert!(world.shards.next(Base::Monotonic) <= LATER);
        assert_eq!(world.shards.expire([LATER - 1; 2]), 0);
        assert_eq!(world.shards.expire([LATER; 2]), 1);
    });
}

#[test]
fn a_tick_that_changes_shard_is_still_stopped() {
    loom::model(|| {
        let world = World::new();
        world.arm(0, Timing { base: Base::Wall, period: 1_000, ..once(SOON) });
        let poller = world.poll_at(SOON);
        assert!(world.stop());
        let at_stop = world.expiries();
        poller.join().unwrap();
        assert_eq!(world.shards.expire([LATER; 2]), 0);
        assert_eq!(world.expiries(), at_stop);
        assert!(!world.shards.is_armed());
    });
}

#[test]
fn racing_armings_leave_one_entry() {
    loom::model(|| {
        let world = World::new();
        world.arm(0, once(SOON));
        let to_wall = world.spawn(|world| world.arm(0, Timing { base: Base::Wall, ..once(SOON) }).0);
        let stopper = world.spawn(World::stop);
        let replaces = [world.arm(0, once(LATER)).0, to_wall.join().unwrap(), stopper.join().unwrap()];
        let was_pending = replaces.into_iter().filter(|&was_pending| was_pending).count();
        assert_eq!(world.shards.expire([LATER; 2]) + was_pending, 3, "each arming expires or is replaced");
    });
}

#[test]
fn the_poller_plans_for_a_new_deadline_or_is_told() {
    for shard_is_in_use in [false, true] {
        loom::model(move || {
            let world = World::new();
            if shard_is_in_use {
                world.arm(1, once(SOON));
            }
            let poller = world.spawn(|world| {
                world.shards.expire([SOON; 2]);
                world.shards.next(Base::Monotonic)
            });
            let (_, told) = world.arm(0, once(LATER));
            let planned = poller.join().unwrap();
            assert!(told || planned <= LATER);
            assert!(world.shards.is_armed() && world.shards.next(Base::Monotonic) <= LATER);
        });
    }
}

#[test]
fn the_wheel_s_reference_is_released_once_by_an_expiry_a_stop_or_a_shutdown() {
    crate::sys::sync::model(3, || {
        let world = World::new();
        world.arm(0, once(SOON));
        let (poller, stopper) = (world.poll_at(SOON), world.spawn(World::stop));
        world.shards.disarm_timers();
        let by_stop = stopper.join().unwrap();
        poller.join().unwrap();
        assert_eq!((u32::from(by_stop) + world.expiries().references, world.shards.timer_count()), (1, 0));
    });
}

#[test]
fn a_callback_that_finds_itself_current_under_its_owner_s_lock_was_not_disarmed() {
    #[repr(C)]
    struct Guarded(Deadline, crate::sys::sync::Mutex<bool>);

    unsafe fn check(expiry: Expiry<'_>) {
        // SAFETY: the deadline is the first field of a `Guarded`.
        let armed = unsafe { expiry.deadline().cast::<Guarded>().as_ref() }.1.lock();
        assert_eq!(expiry.is_current(), *armed);
    }

    loom::model(|| {
        let (world, owner) = (World::new(), Guarded(Deadline::new(check), crate::sys::sync::Mutex::new(true)));
        // SAFETY: the owner outlives the poller.
        let entry = unsafe { DeadlinePtr::new(NonNull::from(&owner).cast()) };
        world.shards.arm(entry, &once(SOON), |_| true);
        let poller = world.poll_at(SOON);
        let mut armed = owner.1.lock();
        world.shards.disarm(entry);
        *armed = false;
        drop(armed);
        poller.join().unwrap();
    });
}
