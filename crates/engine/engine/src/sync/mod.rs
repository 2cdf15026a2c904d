//! A zone's dealings with its provider: which call comes next, and what each reply means.

mod batch;
mod failures;
mod narrowing;
mod next;
mod reads;
mod replies;

pub(crate) use next::{Action, next_action};
pub(crate) use replies::finish;
