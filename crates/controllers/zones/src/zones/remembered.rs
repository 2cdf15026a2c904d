//! `status.remembered`: what a zone of the built-in server held, so that a restart finds it as any
//! provider would.

use std::collections::BTreeMap;

use zonewright_api::DNSZone;
use zonewright_core::ownership::Mark;
use zonewright_core::{Name, Rdata, RecordSet, RecordType};

/// So that the DNSZone stays well within the size of an object.
const MAX_BYTES: usize = 700_000;

/// One line for each record, as in a zone file. Sets that no longer fit are left out.
pub fn lines(sets: &[RecordSet]) -> Vec<String> {
    let mut lines = Vec::new();
    let mut bytes = 0;
    for set in sets {
        let line = |value| format!("{} {} {} {value}", set.name, set.ttl, set.rtype);
        let records: Vec<_> = set.values.iter().map(line).collect();
        bytes += records.iter().map(String::len).sum::<usize>();
        if bytes > MAX_BYTES {
            break;
        }
        lines.extend(records);
    }
    lines
}

/// The sets in the zone's status. Under another owner id they would only be in the way, so then
/// there are none.
pub fn sets(zone: &DNSZone, owner: &str) -> Vec<RecordSet> {
    let mut sets = BTreeMap::<_, RecordSet>::new();
    for record in zone
        .status
        .iter()
        .flat_map(|status| &status.remembered)
        .filter_map(|line| parse(line))
    {
        let set = sets
            .entry((record.name.clone(), record.rtype))
            .or_insert_with(|| record.clone());
        set.values = set.values.union(&record.values);
    }
    let are_ours = sets
        .values()
        .filter_map(Mark::read)
        .all(|mark| *mark.writer.owner == *owner);
    sets.into_values().filter(|_| are_ours).collect()
}

fn parse(line: &str) -> Option<RecordSet> {
    let [name, ttl, rtype, value] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let rtype = RecordType::from_stored(rtype);
    Some(RecordSet::new(
        Name::from_stored(name),
        rtype,
        ttl.parse().ok()?,
        [Rdata::from_stored(rtype, value)],
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sets_come_back_as_they_were() {
        let stored = [
            "a.example.com 60 A 192.0.2.1",
            "a.example.com 60 A 192.0.2.2",
            "b.example.com 5 TXT \"a \\\"b\" \"c\"",
        ];
        let zone = json!({
            "metadata": {"name": "z", "namespace": "dns"},
            "spec": {"domainName": "example.com"},
            "status": {"remembered": stored},
        });
        let sets = sets(&serde_json::from_value(zone).unwrap(), "east");
        assert_eq!(sets.len(), 2);
        assert_eq!(lines(&sets)[..2], stored[..2]);
        assert_eq!(parse(&lines(&sets)[2]).as_ref(), sets.get(1));
    }
}
