//! How replicas share the zones out.
//!
//! ```text
//! objects -> links -> ties (the leader's Lease) -> claim (each replica's Lease) -> share -> the engine's duties
//! ```
//!
//! Each replica has a Lease, on which it states a claim: a rule that says of any domain whether it is this replica's.
//! It takes a zone only if a listing of the Leases, made after it stated its claim, shows no other claim to it. Of two
//! that want a zone, at least the later sees the other, so no zone has two writers, however their caches differ.
//!
//! Zones that depend on each other, or that one object has names in, are tied and go to one replica. So an object's
//! status has one writer, who knows all about it.

mod claim;
mod election;
mod links;
mod roll;
mod share;
#[cfg(test)]
mod tests;
mod ties;

pub(crate) use election::Election;
pub(crate) use links::{Link, Links};
pub(crate) use share::{Candidate, Share, Shift};
