//! Writing to a provider that has no transactions, and may ignore what it cannot do.
//!
//! A write counts only once the provider lists it. A name that landed in part is put back as it was, so that no
//! record is left without its mark, and no mark without its record.

use std::collections::HashMap;
use std::time::Duration;

use zonewright_core::{Change, ChangeGroup, Name, RecordSet, SetKey};
use zonewright_provider::{Error, ErrorKind, Result};

use super::client::Client;
use super::endpoint::{Changes, Endpoint};
use crate::sets;

pub(super) type Key = (Name, SetKey);

pub(super) fn key(set: &RecordSet) -> Key {
    (set.name.clone(), set.key())
}

/// The provider's sets, among those that a batch touches.
struct Listing(HashMap<Key, RecordSet>);

impl Listing {
    async fn read(client: &Client, groups: &[ChangeGroup]) -> Result<Self> {
        let touched: std::collections::HashSet<_> = sets::changes(groups).map(|change| key(change.set())).collect();
        let keyed = client.records().await?.into_iter().map(|set| (key(&set), set));
        Ok(Self(keyed.filter(|(key, _)| touched.contains(key)).collect()))
    }

    fn now(&self, change: &Change) -> Option<&RecordSet> {
        self.0.get(&key(change.set()))
    }

    /// Whether the values are those of `set`. TTLs and properties are the provider's to change.
    fn shows(&self, change: &Change, set: Option<&RecordSet>) -> bool {
        self.now(change).map(|set| &set.values) == set.map(|set| &set.values)
    }

    fn shows_done(&self, group: &ChangeGroup) -> bool {
        self.first_missing(group).is_none()
    }

    /// A record if one is missing, since that tells a user more than its mark does.
    fn first_missing<'a>(&self, group: &'a ChangeGroup) -> Option<&'a Change> {
        group.records.iter().chain(group.in_order()).find(|change| !self.shows(change, change.after()))
    }

    fn shows_strange_values(&self, group: &ChangeGroup) -> bool {
        group.in_order().any(|change| !self.shows(change, change.before()) && !self.shows(change, change.after()))
    }

    /// Whether a set is listed with the values that we knew, but not as we named it to the provider.
    fn shows_new_ids(&self, group: &ChangeGroup) -> bool {
        let mut pairs = group.in_order().filter_map(|change| self.now(change).zip(change.before()));
        pairs.any(|(now, before)| now.values == before.values && now.token != before.token)
    }

    /// The group that takes back what landed of `group`.
    fn undoing(&self, group: &ChangeGroup) -> ChangeGroup {
        let undo = |changes: &[Change]| {
            let landed = changes
                .iter()
                .rev()
                .filter(|change| self.shows(change, change.after()) && !self.shows(change, change.before()));
            landed.filter_map(|change| Change::between(self.now(change).cloned(), change.before().cloned())).collect()
        };
        ChangeGroup {
            name: group.name.clone(),
            mark: undo(&group.unmark),
            records: undo(&group.records),
            unmark: undo(&group.mark),
        }
    }
}

/// Gives the written sets as the provider lists them. `lag` is how long a write may take to be listed.
pub(super) async fn apply(client: &Client, groups: &[ChangeGroup], lag: Duration) -> Result<Vec<RecordSet>> {
    let refusal = match send(client, groups).await {
        Err(error) if error.kind != ErrorKind::Refused => return Err(error),
        outcome => outcome.err(),
    };
    // The write may have landed, so no failure from here on may pass for a refusal or a request to slow down.
    let doubtful = |error| Error { kind: ErrorKind::Unavailable, ..error };
    let mut listing = Listing::read(client, groups).await.map_err(doubtful)?;
    for pause in [lag / 10, lag * 3 / 10, lag * 6 / 10] {
        if refusal.is_none() && !groups.iter().all(|group| listing.shows_done(group)) {
            tokio::time::sleep(pause).await;
            listing = Listing::read(client, groups).await.map_err(doubtful)?;
        }
    }
    let (done, failed): (Vec<_>, Vec<_>) = groups.iter().partition(|group| listing.shows_done(group));
    let error = match (&refusal, failed.first().and_then(|group| listing.first_missing(group))) {
        (None, None) => return Ok(listing.0.into_values().collect()),
        (Some(refusal), _) => refusal.clone(),
        (None, Some(change)) => sets::refusal(
            change.set(),
            "the webhook took the change, but does not list it; it may lack this record type, or a zone for this name",
        ),
    };
    // Strange values after a refusal are somebody else's, so our mark must go. Otherwise they are ours, and need it.
    let to_undo = failed.iter().filter(|group| refusal.is_some() || !listing.shows_strange_values(group));
    let undoings: Vec<_> = to_undo.map(|group| listing.undoing(group)).collect();
    send(client, &undoings).await.map_err(doubtful)?;
    let is_as_before = done.iter().all(|group| listing.undoing(group).is_empty())
        && !failed.iter().any(|group| listing.shows_strange_values(group) || listing.shows_new_ids(group));
    Err(if is_as_before { error } else { Error { kind: ErrorKind::Stale, ..error } })
}

/// Many providers create before they delete, so what makes way for another type goes in a call of its own.
async fn send(client: &Client, groups: &[ChangeGroup]) -> Result<()> {
    let (mut first, mut rest) = (Changes::default(), Changes::default());
    for group in groups {
        let makes_way = group.records.iter().any(|change| change.before().is_none());
        group.mark.iter().for_each(|change| add(&mut rest, change, Some(&group.name)));
        for change in &group.records {
            add(if makes_way && change.after().is_none() { &mut first } else { &mut rest }, change, None);
        }
        group.unmark.iter().for_each(|change| add(&mut rest, change, Some(&group.name)));
    }
    client.change(&first).await?;
    client.change(&rest).await.map_err(|error| match error.kind {
        ErrorKind::Throttled if !first.is_empty() => Error { kind: ErrorKind::Unavailable, ..error },
        _ => error,
    })
}

/// `owned` is the name that an ownership record vouches for.
fn add(changes: &mut Changes, change: &Change, owned: Option<&Name>) {
    let labelled = |mut endpoint: Endpoint| {
        endpoint.labels.extend(owned.map(|name| ("ownedRecord".into(), name.to_string())));
        endpoint
    };
    match change {
        Change::Create(new) => changes.create.push(labelled(Endpoint::new(new))),
        Change::Delete(old) => changes.delete.push(labelled(Endpoint::listed(old))),
        Change::Update { old, new } => {
            let (old, mut new) = (labelled(Endpoint::listed(old)), Endpoint::new(new));
            new.labels = old.labels.clone();
            changes.update_old.push(old);
            changes.update_new.push(new);
        }
    }
}
