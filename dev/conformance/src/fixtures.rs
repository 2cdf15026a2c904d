//! Short ways to write records and changes in a provider's own tests.

#![allow(clippy::unwrap_used)]

pub use zonewright_core::{Change, ChangeGroup, Claim, Name, Rdata, RecordSet, RecordType, WantedSet};
pub use zonewright_provider::{Error, ErrorKind, Provider, Receipt, Result, Zone};

pub const ZONE: &str = "example.com";

pub fn name(text: &str) -> Name {
    Name::from_stored(text)
}

/// Reads `name ttl TYPE value | value`.
pub fn set(line: &str) -> RecordSet {
    let [owner, ttl, rtype, values] = line.splitn(4, ' ').collect::<Vec<_>>().try_into().unwrap();
    let rtype = RecordType::from_stored(rtype);
    let values = values.split(" | ").map(|value| Rdata::from_stored(rtype, value));
    RecordSet::new(name(owner), rtype, ttl.parse().unwrap(), values)
}

pub fn create(line: &str) -> Change {
    Change::Create(set(line))
}

pub fn update(old: &str, new: &str) -> Change {
    Change::Update { old: set(old), new: set(new) }
}

pub fn delete(line: &str) -> Change {
    Change::Delete(set(line))
}

pub fn group(changes: impl Into<Vec<Change>>) -> [ChangeGroup; 1] {
    let changes = changes.into();
    [ChangeGroup::new(changes[0].set().name.clone(), changes)]
}

pub async fn apply(provider: &dyn Provider, zone: &Zone, changes: impl Into<Vec<Change>>) -> Result<Receipt> {
    provider.apply(zone, &group(changes), None).await
}

pub async fn find_zone(provider: &dyn Provider, apex: &str) -> Zone {
    provider.find_zones(&name(apex)).await.unwrap().pop().unwrap()
}

/// The sets at a name, as a whole read shows them.
pub async fn stored_at(provider: &dyn Provider, zone: &Zone, owner: &str) -> Vec<RecordSet> {
    provider.read(zone).await.unwrap().sets.into_iter().filter(|set| set.name == name(owner)).collect()
}

#[track_caller]
pub fn assert_error<T: std::fmt::Debug>(outcome: Result<T, Error>, kind: ErrorKind, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind == kind && error.message.contains(words), "{error:?}");
}

pub fn root() -> Zone {
    Zone { id: ".".into(), apex: Name::root(), private: false }
}

/// A claim for each set.
pub fn claims(lines: &[&str]) -> Vec<(Name, Claim)> {
    let claim = |set: RecordSet| (set.name, [WantedSet::new(set.rtype, Some(set.ttl), set.values)].into());
    lines.iter().map(|line| claim(set(line))).collect()
}

/// A new record, with an ownership record as ExternalDNS would name it.
pub fn marked(line: &str) -> ChangeGroup {
    let [group] = group([create(line)]);
    ChangeGroup { mark: vec![create(&format!("own-{} 300 TXT heritage=external-dns", group.name))], ..group }
}
