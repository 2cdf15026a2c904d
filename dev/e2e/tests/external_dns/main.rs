//! `zonewright external-dns` on a real API server and a real PowerDNS.
//!
//! An API server takes seconds to start, so a file's scenarios share one. Each has a scene: a
//! namespace and a zone.

#![cfg(test)]

#[macro_use]
#[path = "../fixture/mod.rs"]
mod fixture;

mod command_line;
mod gateways;
mod lifecycle;
mod older_prefix;
mod once;
mod outages;
mod reporting;
mod rig;
mod sharing;
mod watches;
