//! What the server will not store, because it could not answer it truthfully.

use zonewright_core::routing::Steering;
use zonewright_core::{Change, Name, Rdata, RecordSet, RecordType};
use zonewright_provider::{Error, ErrorKind, Result, ZoneSettings};

use crate::store::{AliasError, Client, Node, Record, Store, ZoneData};

/// Leaves room in a message of 65,535 bytes for the question and the CNAMEs that lead to the set.
const MAX_SET_BYTES: usize = 60_000;
/// A compressed owner, type, class, TTL and length.
const RECORD_OVERHEAD: usize = 12;

pub fn check_settings(apex: &Name, settings: &ZoneSettings) -> Result<()> {
    if settings.dnssec == Some(true) {
        return Err(Error::unsupported("DNSSEC"));
    }
    if !settings.networks.is_empty() {
        return Err(Error::unsupported("zones that only some networks see"));
    }
    if apex.is_root() || apex.is_wildcard() {
        return Err(Error::new(
            ErrorKind::Refused,
            format!("{apex} cannot be a zone; give a domain name"),
        ));
    }
    Ok(())
}

/// Checks one change against the zone as it is before the batch.
pub fn check_change(zone: &ZoneData, change: &Change) -> Result<()> {
    let set = change.set();
    if !set.name.is_within(zone.apex()) {
        return Err(refusal(
            set,
            &format!("it is outside the zone {}", zone.apex()),
        ));
    }
    if set.rtype == RecordType::Soa {
        return Err(refusal(set, "the SOA is set on the zone"));
    }
    if let Some(problem) = change.after().and_then(problem_with_set) {
        return Err(refusal(set, &problem));
    }
    let stored = zone
        .node(set.name.as_str())
        .map_or(&[][..], |node| node.of(set.rtype));
    let expected = change
        .before()
        .into_iter()
        .flat_map(|old| Record::all(old, &old.values));
    if !stored.iter().cloned().eq(expected) {
        return Err(Error::new(
            ErrorKind::Stale,
            format!("{} {} changed since it was read", set.name, set.rtype),
        ));
    }
    Ok(())
}

/// Checks the name that a change touched, with the whole batch in place.
pub fn check_result(store: &Store, apex: &Name, change: &Change) -> Result<()> {
    let set = change.set();
    let Some(node) = store
        .zones
        .get(apex)
        .and_then(|zone| zone.node(set.name.as_str()))
    else {
        return Ok(());
    };
    let problem = problem_with_node(node, &set.name, set.name == *apex).or_else(|| {
        let alias = node
            .first(RecordType::Alias)
            .filter(|_| set.rtype == RecordType::Alias)?;
        match store.follow_alias(alias, &mut Client::default(), &mut String::new()) {
            Ok(_) | Err(AliasError::NotOpen) => None,
            Err(AliasError::Loop) => Some("its target leads round in a circle".into()),
            Err(AliasError::Elsewhere(name)) => Some(format!(
                "the built-in server never recurses, so it cannot look up {name}; point at a name \
                 in one of its zones, or give addresses"
            )),
        }
    });
    problem.map_or(Ok(()), |problem| Err(refusal(set, &problem)))
}

fn problem_with_set(set: &RecordSet) -> Option<String> {
    let bytes: usize = set
        .values
        .iter()
        .map(|value| value.wire_len() + RECORD_OVERHEAD)
        .sum();
    Some(if !set.name.fits() {
        "the name is too long".into()
    } else if set.set_id.is_some() {
        "the built-in server has no set identifiers".into()
    } else if set.values.is_empty() {
        "it has no value".into()
    } else if set.values.len() > 1 && set.rtype.is_singular() && Steering::of(set).is_none() {
        "this type takes only one value".into()
    } else if !(set.rtype.is_publishable() || set.rtype == RecordType::Soa)
        || !set.values.iter().all(|value| suits(set.rtype, value))
    {
        "the built-in server cannot answer with such a value".into()
    } else if bytes > MAX_SET_BYTES {
        format!("its {bytes} bytes would not fit in an answer; keep it under {MAX_SET_BYTES}")
    } else {
        return None;
    })
}

fn suits(rtype: RecordType, value: &Rdata) -> bool {
    match (rtype, value) {
        (RecordType::A, Rdata::A(_)) | (RecordType::Aaaa, Rdata::Aaaa(_)) => true,
        (RecordType::A | RecordType::Aaaa, _) | (_, Rdata::Opaque(_)) => false,
        _ => true,
    }
}

fn problem_with_node(node: &Node, name: &Name, is_apex: bool) -> Option<String> {
    let types = || node.groups().map(|set| set[0].rtype);
    Some(if node.has(RecordType::Cname) && types().count() > 1 {
        format!(
            "a CNAME cannot share its name with {}",
            RecordType::list(types().filter(|t| *t != RecordType::Cname))
        )
    } else if node.has(RecordType::Alias) && types().any(RecordType::is_address) {
        "an ALIAS cannot share its name with addresses".into()
    } else if is_apex && !node.has(RecordType::Ns) {
        "a zone needs name servers".into()
    } else if is_apex && node.has(RecordType::Ds) {
        "a zone's DS belongs in its parent zone".into()
    } else if name.is_wildcard() && (node.has(RecordType::Ns) || node.has(RecordType::Dname)) {
        "a wildcard cannot have NS or DNAME records (RFC 4592, section 4)".into()
    } else if !is_apex && node.has(RecordType::Ns) && node.has(RecordType::Dname) {
        "a DNAME cannot share its name with a delegation".into()
    } else {
        return None;
    })
}

fn refusal(set: &RecordSet, problem: &str) -> Error {
    Error::new(
        ErrorKind::Refused,
        format!("{} {}: {problem}", set.name, set.rtype),
    )
}
