//! Shares equal values between objects.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

/// A pool of reference-counted values. Those that nobody uses any more are dropped now and then.
pub struct Interner<T: ?Sized>(Mutex<Pool<T>>);

struct Pool<T: ?Sized> {
    values: BTreeSet<Arc<T>>,
    sweep_at: usize,
}

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: ?Sized> Interner<T> {
    /// An empty pool, which can be a `static`.
    pub const fn new() -> Self {
        Self(Mutex::new(Pool {
            values: BTreeSet::new(),
            sweep_at: 0,
        }))
    }
}

impl<T: ?Sized + Ord> Interner<T> {
    /// The pool's copy of `value`, which is added if there is none.
    pub fn share(&self, value: impl Into<Arc<T>>) -> Arc<T> {
        let value = value.into();
        let mut pool = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = pool.values.get(&value) {
            return known.clone();
        }
        if pool.values.len() >= pool.sweep_at {
            pool.values.retain(|value| Arc::strong_count(value) > 1);
            pool.sweep_at = 2 * pool.values.len() + 64;
        }
        pool.values.insert(value.clone());
        value
    }
}
