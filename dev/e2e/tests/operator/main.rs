//! `zonewright run` against a real API server, with its collectors, and a real PowerDNS.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[macro_use]
#[path = "../fixture/mod.rs"]
mod fixture;

mod absence;
mod builtin;
mod delegation;
mod deletion;
mod derived;
mod docs;
mod guides;
mod isolation;
mod life_cycle;
mod proxy;
mod public_address;
mod replicas;
mod rig;
mod schema;
mod signatures;
mod status;
mod tenancy;
mod tunnels;
mod zones;
