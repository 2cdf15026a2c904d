//! Makes `&'static` values of what flags and discovery give, as a [`Kind`] and a `Resource` need.
//!
//! Each distinct value is allocated once and never freed. No object's content comes here.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use zonewright_core::Kind;

type Pool<T> = Mutex<BTreeSet<&'static T>>;

pub(crate) fn text(text: &str) -> &'static str {
    static POOL: Pool<String> = Mutex::new(BTreeSet::new());
    intern(&POOL, text.to_owned()).as_str()
}

/// A list of one API version.
pub(crate) fn version(version: &str) -> &'static [&'static str] {
    static POOL: Pool<[&str; 1]> = Mutex::new(BTreeSet::new());
    intern(&POOL, [text(version)]).as_slice()
}

pub(crate) fn kind(kind: Kind) -> &'static Kind {
    static POOL: Pool<Kind> = Mutex::new(BTreeSet::new());
    intern(&POOL, kind)
}

fn intern<T: Ord>(pool: &Pool<T>, value: T) -> &'static T {
    let mut pool = pool.lock().unwrap_or_else(PoisonError::into_inner);
    let interned = pool
        .get(&value)
        .copied()
        .unwrap_or_else(|| Box::leak(Box::new(value)));
    pool.insert(interned);
    interned
}
