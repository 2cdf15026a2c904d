//! What people are shown of an engine: one [`Row`] for each name, a [`Trace`] of any one, and the status page.
//!
//! `zonewright explain` and the page draw the same trace, so they cannot disagree about what is broken.

mod row;
mod stranded;
pub mod trace;
mod web;

pub use row::{Health, Row, Tally, counted};
pub use stranded::{STRANDED_REMEDY, stranded};
pub use trace::Trace;
pub use web::{Audience, router};
