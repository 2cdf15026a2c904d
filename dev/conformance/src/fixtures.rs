//! Short ways to write records and changes in a provider's own tests.

#![allow(clippy::unwrap_used)]

use zonewright_core::{Change, ChangeGroup, Claim, Name, Rdata, RecordSet, RecordType, WantedSet};
use zonewright_provider::{Error, ErrorKind, Provider, Receipt, Result, Zone};

/// The domain of the zone that tests write in.
pub const ZONE: &str = "example.com";

/// A name, without checks.
pub fn name(text: &str) -> Name {
    Name::from_stored(text)
}

/// Reads `name ttl TYPE value | value`.
pub fn set(line: &str) -> RecordSet {
    let [owner, ttl, rtype, values] = line.splitn(4, ' ').collect::<Vec<_>>().try_into().unwrap();
    let rtype = RecordType::from_stored(rtype);
    let values = values
        .split(" | ")
        .map(|value| Rdata::from_stored(rtype, value));
    RecordSet::new(name(owner), rtype, ttl.parse().unwrap(), values)
}

/// Creates the record set of a line, in the form of [`set`].
pub fn create(line: &str) -> Change {
    Change::Create(set(line))
}

/// Replaces one line's record set with another's.
pub fn update(old: &str, new: &str) -> Change {
    Change::Update {
        old: set(old),
        new: set(new),
    }
}

/// Deletes the record set of a line.
pub fn delete(line: &str) -> Change {
    Change::Delete(set(line))
}

/// A batch of one group, at the name of the first change.
pub fn group(changes: impl Into<Vec<Change>>) -> [ChangeGroup; 1] {
    let changes = changes.into();
    [ChangeGroup::new(changes[0].set().name.clone(), changes)]
}

/// Applies the changes as one group.
pub async fn apply(
    provider: &dyn Provider,
    zone: &Zone,
    changes: impl Into<Vec<Change>>,
) -> Result<Receipt> {
    provider.apply(zone, &group(changes), None).await
}

/// The provider's zone for a domain. Panics if there is none.
pub async fn find_zone(provider: &dyn Provider, apex: &str) -> Zone {
    provider
        .find_zones(&name(apex))
        .await
        .unwrap()
        .pop()
        .unwrap()
}

/// The sets at a name, as a whole read shows them.
pub async fn stored_at(provider: &dyn Provider, zone: &Zone, owner: &str) -> Vec<RecordSet> {
    provider
        .read(zone)
        .await
        .unwrap()
        .sets
        .into_iter()
        .filter(|set| set.name == name(owner))
        .collect()
}

/// Asserts that a call failed as `kind`, with `words` in its message.
#[track_caller]
pub fn assert_error<T: std::fmt::Debug>(outcome: Result<T, Error>, kind: ErrorKind, words: &str) {
    let error = outcome.unwrap_err();
    assert!(
        error.kind == kind && error.message.contains(words),
        "{error:?}"
    );
}

/// A claim for each set.
pub fn claims(lines: &[&str]) -> Vec<(Name, Claim)> {
    let claim = |set: RecordSet| {
        (
            set.name,
            [WantedSet::new(set.rtype, Some(set.ttl), set.values)].into(),
        )
    };
    lines.iter().map(|line| claim(set(line))).collect()
}

/// A new record, with an ownership record as ExternalDNS would name it.
pub fn marked(line: &str) -> ChangeGroup {
    let [group] = group([create(line)]);
    ChangeGroup {
        mark: vec![create(&format!(
            "own-{} 300 TXT heritage=external-dns",
            group.name
        ))],
        ..group
    }
}
