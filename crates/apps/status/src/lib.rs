//! What people are shown of an engine: one [`Row`] for each name, a [`Trace`] of any one, and the
//! status page. [`Text`] and [`Table`] write to a terminal.
//!
//! `zonewright explain` and the page draw the same trace, so they cannot disagree about what is
//! broken.

mod row;
mod still_wanted;
mod text;
pub mod trace;
mod verdict;
mod web;

pub use row::{Grade, Row, Tally, counted};
pub use still_wanted::{STILL_WANTED_REMEDY, still_wanted};
pub use text::{Table, Text, printable};
pub use trace::Trace;
pub use verdict::{Verdict, remedy_for};
pub use web::{Audience, Problems, Standby, ignored, replica_router, router};
