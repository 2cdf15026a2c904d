//! Shares equal values between objects.

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) struct Interner<T: ?Sized> {
    values: BTreeSet<Arc<T>>,
    sweep_at: usize,
}

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self { values: BTreeSet::new(), sweep_at: 0 }
    }
}

impl<T: ?Sized + Ord> Interner<T> {
    pub fn share(&mut self, value: impl Into<Arc<T>>) -> Arc<T> {
        let value = value.into();
        if let Some(known) = self.values.get(&value) {
            return known.clone();
        }
        if self.values.len() >= self.sweep_at {
            self.values.retain(|value| Arc::strong_count(value) > 1);
            self.sweep_at = 2 * self.values.len() + 64;
        }
        self.values.insert(value.clone());
        value
    }
}

/// For the few texts that discovery or flags give and that kinds need for good. Each is leaked once.
pub(crate) fn forever(text: &str) -> &'static str {
    static TEXTS: std::sync::Mutex<BTreeSet<&str>> = std::sync::Mutex::new(BTreeSet::new());
    let mut texts = TEXTS.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    texts.get(text).copied().unwrap_or_else(|| {
        let leaked = &*String::leak(text.to_owned());
        texts.insert(leaked);
        leaked
    })
}
