//! `zonewright external-dns` on a real API server and a real PowerDNS.
//!
//! An API server takes seconds to start, so each test plays several scenes on one, a namespace and a zone each.

#![cfg(test)]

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
