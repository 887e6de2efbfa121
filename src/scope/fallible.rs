//! A scope that ends at its first error.

use super::{Scope, completed};
use crate::environment::{AsEnvironment, Environment};
use crate::error::Error;
use crate::pool::Pool;
use crate::sys::sync::Mutex;
use std::fmt;
use std::ops::Deref;

/// Opens a [`FallibleScope`] on the [default pool](Pool::global). The first `Err` or panic, of the body or a callback,
/// [cancels](Scope::request_cancel) the rest, and comes out once they have ended.
///
/// # Errors
/// That first error.
///
/// # Panics
/// As [`Pool::scope`].
///
/// ```
/// let outcome = threadwell::scope_until_error(|s| {
///     s.submit(|| threadwell::cancellation().wait(None).map(drop).map_err(|_| "cannot wait"));
///     s.submit(|| Err("out of paper"));
///     Ok(())
/// });
/// assert_eq!(outcome, Err("out of paper"));
/// ```
#[track_caller]
pub fn scope_until_error<'env, R, E: Send + 'env>(
    body: impl for<'scope> FnOnce(&'scope FallibleScope<'scope, 'env, E>) -> Result<R, E>,
) -> Result<R, E> {
    Pool::global().scope_until_error(body)
}

/// A [`Scope`] whose submitted callbacks may fail. See [`scope_until_error`].
pub struct FallibleScope<'scope, 'env, E: 'env> {
    scope: Box<Scope<'scope, 'env>>,
    first_error: Mutex<Option<E>>,
}

impl Pool {
    /// As [`scope_until_error`], on this pool.
    ///
    /// # Errors
    /// The first of the body or a callback.
    #[track_caller]
    pub fn scope_until_error<'env, R, E: Send + 'env>(
        &self,
        body: impl for<'scope> FnOnce(&'scope FallibleScope<'scope, 'env, E>) -> Result<R, E>,
    ) -> Result<R, E> {
        self.as_environment().scope_until_error(body)
    }
}

impl Environment {
    /// As [`scope_until_error`], with these settings. A cancel of the group counts as a
    /// [`request_cancel`](Scope::request_cancel) does: the result may be `Ok` although callbacks were discarded.
    /// [`try_scope_until_error`](Self::try_scope_until_error) tells the two apart.
    ///
    /// # Errors
    /// The first of the body or a callback.
    #[track_caller]
    pub fn scope_until_error<'env, R, E: Send + 'env>(
        &self,
        body: impl for<'scope> FnOnce(&'scope FallibleScope<'scope, 'env, E>) -> Result<R, E>,
    ) -> Result<R, E> {
        completed(self.run_until_error(true, body))
    }

    /// Like [`scope_until_error`](Self::scope_until_error), but gives an error if some callbacks could not be run.
    ///
    /// # Errors
    /// Those of [`try_scope`](Self::try_scope), unless the body or a callback has given one of its own.
    ///
    /// ```
    /// let group = threadwell::CleanupGroup::new();
    /// group.request_cancel();
    /// let outcome = threadwell::Pool::global().environment().group(&group).try_scope_until_error(|s| {
    ///     s.submit(|| Err("never run"));
    ///     Ok(())
    /// });
    /// assert!(matches!(outcome, Err(threadwell::Error::Cancelled)));
    /// ```
    pub fn try_scope_until_error<'env, R, E: Send + 'env>(
        &self,
        body: impl for<'scope> FnOnce(&'scope FallibleScope<'scope, 'env, E>) -> Result<R, E>,
    ) -> Result<Result<R, E>, Error> {
        self.run_until_error(false, body).map_err(|error| *error)
    }

    fn run_until_error<'env, R, E: Send + 'env>(
        &self,
        accepts_group_cancel: bool,
        body: impl for<'scope> FnOnce(&'scope FallibleScope<'scope, 'env, E>) -> Result<R, E>,
    ) -> Result<Result<R, E>, Box<Error>> {
        let fallible = FallibleScope { scope: Scope::new(self, true), first_error: Mutex::default() };
        let outcome =
            fallible.scope.run(accepts_group_cancel, || body(&fallible).map_err(|error| fallible.fail(error)));
        let error = fallible.first_error.lock().take();
        match error {
            Some(error) => Ok(Err(error)),
            None => outcome.map(|value| Ok(value.expect("the body's error is kept"))),
        }
    }
}

impl<'scope, E: Send> FallibleScope<'scope, '_, E> {
    /// As [`Scope::submit`]. An `Err` cancels the scope.
    pub fn submit(&'scope self, callback: impl FnOnce() -> Result<(), E> + Send + 'scope) {
        self.scope.submit(move || callback().unwrap_or_else(|error| self.fail(error)));
    }

    fn fail(&self, error: E) {
        let mut first = self.first_error.lock();
        let _later = if first.is_none() { first.replace(error) } else { Some(error) };
        drop(first);
        self.scope.request_cancel();
    }
}

impl<'scope, 'env, E> Deref for FallibleScope<'scope, 'env, E> {
    type Target = Scope<'scope, 'env>;

    fn deref(&self) -> &Self::Target {
        &self.scope
    }
}

impl<E> fmt::Debug for FallibleScope<'_, '_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FallibleScope").field(&self.scope).finish()
    }
}
