//! The real engine against a model of a provider, on a paused clock.
#![allow(clippy::unwrap_used)]

mod brake;
mod faults;
mod holds;
mod isolation;
mod model;
mod recovery;
mod retention;
mod rig;
mod sharing;
mod standby;

mod zones;
