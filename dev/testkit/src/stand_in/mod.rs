//! The server and the checks that strict stand-ins share, for DNS APIs that cannot run in CI.
//!
//! Each stand-in is a crate in its provider's folder. It follows its maker's documentation, and
//! shares no code with the client that it checks.

mod limits;
pub(crate) mod server;

use std::net::{Ipv4Addr, Ipv6Addr};

pub use limits::Rate;
pub use server::{Api, Call, Mishap, Reply, StandIn};

/// What tests ask of every stand-in, as the cloud's console would do it.
pub trait Console: Api {
    /// Adds a public zone, and gives its id.
    fn add_zone(&mut self, domain: &str) -> String;

    /// Leaves the zones for these domains, and no others, out of the credentials' reach.
    fn hide_zones(&mut self, domains: &[&str]);

    /// Lowers the quota of the domain's zone to what it holds now.
    fn fill_up(&mut self, domain: &str);

    /// One sorted `name type value` line per record, with no final dot on the name, and without the
    /// apex SOA and NS.
    fn records(&self, domain: &str) -> Vec<String>;
}

/// Whether `name` is `zone` or lies below it. Both are in lower case, and end alike.
pub fn is_within(name: &str, zone: &str) -> bool {
    name.strip_suffix(zone)
        .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// Whether a value is well formed, if it is an address.
pub fn is_valid_address(rtype: &str, value: &str) -> bool {
    match rtype {
        "A" => value.parse::<Ipv4Addr>().is_ok(),
        "AAAA" => value.parse::<Ipv6Addr>().is_ok(),
        _ => true,
    }
}

/// The byte length of each string of a TXT value, or `None` unless it is nothing but quoted
/// strings.
pub fn quoted_lengths(value: &str) -> Option<Vec<usize>> {
    let mut lengths = Vec::new();
    let mut rest = value.trim().as_bytes();
    while !rest.is_empty() {
        rest = rest.strip_prefix(b"\"")?;
        let mut length = 0;
        loop {
            rest = match rest {
                [] => return None,
                [b'"', tail @ ..] => break rest = tail.trim_ascii_start(),
                [b'\\', b'0'..=b'9', _, _, tail @ ..] | [b'\\', _, tail @ ..] | [_, tail @ ..] => {
                    tail
                }
            };
            length += 1;
        }
        lengths.push(length);
    }
    Some(lengths)
}

/// Whether any item comes twice.
pub fn has_repeats<T: PartialEq>(items: &[T]) -> bool {
    items
        .iter()
        .enumerate()
        .any(|(at, item)| items[..at].contains(item))
}

/// The lines, in order.
pub fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}

/// A string member of a JSON object; empty if there is none.
pub fn text<'a>(object: &'a serde_json::Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

/// An array member of a JSON object; empty if there is none.
pub fn items<'a>(object: &'a serde_json::Value, key: &str) -> &'a [serde_json::Value] {
    object[key].as_array().map_or(&[], Vec::as_slice)
}
