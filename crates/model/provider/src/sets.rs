//! Rules about record sets that several back ends share.

use crate::{Error, ErrorKind, Result, Zone};
use zonewright_core::rdata::MAX_VALUE_BYTES;
use zonewright_core::{Change, ChangeGroup, Name, Rdata, RecordSet, RecordType, Txt};

/// A larger set fits in no DNS answer.
const MAX_SET_BYTES: usize = 60_000;
/// What a record costs in an answer beyond its value.
const RECORD_HEADER_BYTES: usize = 12;

/// Joins the sets of one name and key, in place.
pub fn merged(mut sets: Vec<RecordSet>) -> Vec<RecordSet> {
    let same = |a: &RecordSet, b: &RecordSet| {
        a.name == b.name && a.rtype == b.rtype && a.set_id == b.set_id
    };
    sets.sort_unstable();
    for run in sets.chunk_by_mut(same).filter(|run| run.len() > 1) {
        run[0].values = run
            .iter()
            .flat_map(|set| set.values.iter().cloned())
            .collect();
    }
    sets.dedup_by(|a, b| same(a, b));
    sets
}

/// The targets of the NS record set at the apex.
pub fn name_servers(apex: &Name, sets: &[RecordSet]) -> Vec<Name> {
    let at_apex = sets
        .iter()
        .filter(|set| set.name == *apex && set.rtype == RecordType::Ns);
    at_apex
        .flat_map(|set| set.values.iter())
        .filter_map(Rdata::target)
        .cloned()
        .collect()
}

/// Every change of a batch, in the order to write: marks come before their records and leave after
/// them.
pub fn changes(groups: &[ChangeGroup]) -> impl Iterator<Item = &Change> {
    groups.iter().flat_map(ChangeGroup::in_order)
}

/// Servers apply a transaction in order, and a CNAME may come only once what it replaces has gone.
pub fn deletes_first(groups: &[ChangeGroup]) -> impl Iterator<Item = &Change> {
    let is_delete = |change: &&Change| change.after().is_none();
    changes(groups)
        .filter(is_delete)
        .chain(changes(groups).filter(move |change| !is_delete(change)))
}

/// An [`ErrorKind::Refused`] that names the record set.
pub fn refusal(set: &RecordSet, why: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Refused,
        format!("{} {}: {why}", set.name, set.rtype),
    )
}

/// Refuses what servers take without complaint and then ignore, crash on or stop serving the zone
/// for.
pub fn check(zone: &Zone, change: &Change) -> Result<()> {
    let set = change.set();
    let bytes = || set.values.iter().map(Rdata::wire_len);
    let why = match change.after() {
        _ if !set.name.is_within(&zone.apex) => format!("it is outside the zone {}", zone.apex),
        None if set.name == zone.apex && matches!(set.rtype, RecordType::Soa | RecordType::Ns) => {
            "a zone cannot do without it".into()
        }
        Some(_) if bytes().any(|bytes| bytes > MAX_VALUE_BYTES) => {
            format!("a value is over the limit of {MAX_VALUE_BYTES} bytes")
        }
        Some(_)
            if bytes()
                .map(|bytes| bytes + RECORD_HEADER_BYTES)
                .sum::<usize>()
                > MAX_SET_BYTES =>
        {
            format!(
                "its values are over the limit of {MAX_SET_BYTES} bytes, so no DNS answer could \
                 hold them"
            )
        }
        _ => return Ok(()),
    };
    Err(refusal(set, why))
}

/// The only zone of a provider that does not tell its zones.
pub fn root_zone() -> Zone {
    Zone {
        id: ".".into(),
        apex: Name::root(),
        private: false,
    }
}

/// Text as ExternalDNS hands it to providers: in one pair of quotes however long it is, unless its
/// strings matter.
pub fn quoted(txt: &Txt) -> String {
    if *txt != Txt::new(txt.strings().collect::<Vec<_>>().concat()) {
        return txt.to_string();
    }
    let strings = txt.strings().map(|string| Txt::new(string).to_string());
    format!(
        "\"{}\"",
        strings
            .map(|quoted| quoted[1..quoted.len() - 1].to_owned())
            .collect::<String>()
    )
}
