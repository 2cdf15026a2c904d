//! Texts that last as long as the process.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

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
