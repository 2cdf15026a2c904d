//! Shares equal values between objects.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) struct Interner<T: ?Sized>(Mutex<Pool<T>>);

struct Pool<T: ?Sized> {
    values: BTreeSet<Arc<T>>,
    sweep_at: usize,
}

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self(Mutex::new(Pool { values: BTreeSet::new(), sweep_at: 0 }))
    }
}

impl<T: ?Sized + Ord> Interner<T> {
    pub fn share(&self, value: impl Into<Arc<T>>) -> Arc<T> {
        let (value, mut pool) = (value.into(), self.0.lock().unwrap_or_else(PoisonError::into_inner));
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

/// For the few texts that discovery or flags give and that kinds need for good. Each is leaked once.
pub(crate) fn forever(text: &str) -> &'static str {
    static TEXTS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut texts = TEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    texts.get(text).copied().unwrap_or_else(|| {
        let leaked = &*String::leak(text.to_owned());
        texts.insert(leaked);
        leaked
    })
}
