//! Shorthand for tests.

use crate::{Kind, Name, Rdata, RecordSet, RecordType};

pub static INGRESS: Kind =
    Kind { id: "Ingress", name: "Ingress", group: "networking.k8s.io", source: "ingress", resource: Some("ingress") };

pub fn name(text: &str) -> Name {
    Name::from_stored(text)
}

/// Reads `name ttl type value, value`.
pub fn set(line: &str) -> RecordSet {
    let [owner, ttl, rtype, values] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else { panic!("bad line: {line}") };
    let rtype = RecordType::from_stored(rtype);
    let values = values.split(", ").map(|value| Rdata::from_stored(rtype, value));
    RecordSet::new(name(owner), rtype, ttl.parse().unwrap(), values)
}
