//! The global pool, and the choice of a pool for each call.

use crate::error::{Cause, ThreadPoolBuildError};
use crate::registry::{GLOBAL, Registry, Settings, ThreadBuilder, member};
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The number of threads that was asked for, by a builder or else by the environment.
pub(crate) fn explicit_threads(asked: usize) -> Option<usize> {
    let variable = |name| std::env::var(name).ok()?.parse().ok();
    let from_environment = || variable("RAYON_NUM_THREADS").or_else(|| variable("RAYON_RS_NUM_CPUS"));
    let threads = if asked > 0 { asked } else { from_environment()? };
    (threads > 0).then(|| threads.min(crate::max_num_threads()))
}

/// Without a `spawn` of the caller's, and with no setting for the threads, it makes the pool that grows.
pub(crate) fn initialize(
    mut settings: Settings,
    spawn: Option<&mut dyn FnMut(ThreadBuilder) -> io::Result<()>>,
) -> Result<(), ThreadPoolBuildError> {
    static INITIALIZING: Mutex<()> = Mutex::new(());
    let _initializing = INITIALIZING.lock().unwrap_or_else(PoisonError::into_inner);
    if GLOBAL.get().is_some() {
        return Err(ThreadPoolBuildError(Cause::GlobalPoolExists));
    }
    let threads = explicit_threads(settings.threads);
    settings.grows = threads.is_none()
        && spawn.is_none()
        && matches!(
            settings,
            Settings {
                uses_current_thread: false,
                thread_name: None,
                stack_size: None,
                on_start: None,
                on_exit: None,
                ..
            }
        );
    settings.threads = threads.unwrap_or_else(cores);
    let (registry, keep_alive) = Registry::start(settings, spawn.unwrap_or(&mut ThreadBuilder::spawn))?;
    std::mem::forget(keep_alive);
    GLOBAL.get_or_init(|| registry);
    Ok(())
}

/// The calling thread's pool, or else the global one. Keep it as `member`'s.
#[inline]
pub(crate) fn current() -> &'static Registry {
    #[cold]
    fn with_defaults() -> &'static Registry {
        let outcome = initialize(Settings::default(), None);
        GLOBAL.get().unwrap_or_else(|| panic!("cannot start the global thread pool: {}", outcome.unwrap_err()))
    }
    member().map_or_else(|| GLOBAL.get().map_or_else(with_defaults, Arc::as_ref), |(own, _)| own)
}
