//! Two closures that may run at once.

use crate::global;
use crate::job::{self, Ancestor, BeginWait, Release};
use crate::registry::member;
use std::marker::PhantomData;

/// Tells a closure of [`join_context`] how it came to run.
#[derive(Debug)]
pub struct FnContext {
    migrated: bool,
    thread_bound: PhantomData<*mut ()>,
}

impl FnContext {
    #[inline(always)]
    fn new(migrated: bool) -> Self {
        Self { migrated, thread_bound: PhantomData }
    }

    /// Whether the closure has been stolen, or the call came from outside the pool.
    #[inline]
    pub fn migrated(&self) -> bool {
        self.migrated
    }
}

/// Runs both closures, in parallel if a thread is free, and returns both results. A lock may be held across the call.
///
/// # Panics
/// With the panic of the first closure, or else of the second, once both have run.
///
/// ```
/// assert_eq!(rayon_core::join(|| 6 * 7, || "both"), (42, "both"));
/// ```
#[inline(always)]
pub fn join<A, B, RA, RB>(oper_a: A, oper_b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    join_context(|_| oper_a(), |_| oper_b())
}

/// As [`join`], for closures that want to know whether they have [`migrated`](FnContext::migrated).
#[inline]
pub fn join_context<A, B, RA, RB>(oper_a: A, oper_b: B) -> (RA, RB)
where
    A: FnOnce(FnContext) -> RA + Send,
    B: FnOnce(FnContext) -> RB + Send,
    RA: Send,
    RB: Send,
{
    if !job::is_plain() {
        // As a pair, which is a copy. Passed as they are, the closures would be built in memory on the common path too.
        return install_or_lend((oper_a, oper_b));
    }
    threadwell::rayon_support::join(
        || {
            let _release = Release;
            oper_a(FnContext::new(false))
        },
        |is_stolen| {
            if is_stolen {
                return job::run(None, || oper_b(FnContext::new(true)));
            }
            let _release = Release;
            oper_b(FnContext::new(false))
        },
    )
}

#[cold]
#[inline(never)]
fn install_or_lend<RA: Send, RB: Send>(
    (a, b): (impl FnOnce(FnContext) -> RA + Send, impl FnOnce(FnContext) -> RB + Send),
) -> (RA, RB) {
    let is_from_outside = member().is_none();
    global::current().install(move || {
        let owner = &Ancestor::here();
        threadwell::rayon_support::join(
            move || {
                let _then = BeginWait(owner);
                a(FnContext::new(is_from_outside))
            },
            move |is_stolen| {
                if is_stolen {
                    return job::run(owner.for_descendants(), || b(FnContext::new(true)));
                }
                let _release = (!owner.has_index()).then(|| Release);
                b(FnContext::new(is_from_outside))
            },
        )
    })
}
