//! Writing to a provider that has no transactions, and may ignore what it cannot do.
//!
//! A write counts only once the provider lists it. A name that landed in part is put back as it
//! was, so that no record is left without its mark, and no mark without its record.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use zonewright_core::RecordType;
use zonewright_core::ownership::Mark;
use zonewright_core::{Change, ChangeGroup, DomainFilter, Name, RecordSet};
use zonewright_provider::{Error, ErrorKind, Result};

use super::client::Client;
use super::endpoint::{Changes, Endpoint};
use super::listing::{Key, Listings, key};
use super::style::Style;
use zonewright_provider::sets;

const UNLISTED: &str = "the webhook took the change, but does not list it; it may lack this \
                        record type, or a zone for this name. Once that is mended, change the \
                        record or restart zonewright";

/// The provider's sets and our marks, among those that a batch touches.
struct Listing {
    sets: HashMap<Key, RecordSet>,
    marks: Vec<Mark>,
}

impl Listing {
    async fn read(writer: &BatchWriter<'_>, groups: &[ChangeGroup]) -> Result<Self> {
        let touched: HashSet<_> = sets::changes(groups)
            .map(|change| key(change.set()))
            .collect();
        let names: HashSet<_> = groups.iter().map(|group| &group.name).collect();
        let all = writer
            .listings
            .read(writer.client, writer.filter)
            .await
            .map_err(in_doubt)?;
        let marks = all
            .iter()
            .flat_map(Mark::read_all)
            .filter(|mark| names.contains(&mark.name))
            .collect();
        let keyed = all.into_iter().map(|set| (key(&set), set));
        Ok(Self {
            sets: keyed.filter(|(key, _)| touched.contains(key)).collect(),
            marks,
        })
    }

    fn now(&self, change: &Change) -> Option<&RecordSet> {
        self.sets.get(&key(change.set()))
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
        group
            .records
            .iter()
            .chain(group.in_order())
            .find(|change| !self.shows(change, change.after()))
    }

    fn shows_strange_values(&self, group: &ChangeGroup) -> bool {
        group.in_order().any(|change| {
            !self.shows(change, change.before()) && !self.shows(change, change.after())
        })
    }

    /// Whether a set is listed with the values that we knew, but not as we named it to the
    /// provider.
    fn shows_new_ids(&self, group: &ChangeGroup) -> bool {
        let mut pairs = group
            .in_order()
            .filter_map(|change| self.now(change).zip(change.before()));
        pairs.any(|(now, before)| now.values == before.values && now.token != before.token)
    }

    /// Whether a mark under `_zw` vouches for the group's records, so that they can do without
    /// ExternalDNS's.
    fn vouches_for(&self, group: &ChangeGroup) -> bool {
        let written: Vec<_> = group
            .mark
            .iter()
            .filter_map(Change::after)
            .flat_map(Mark::read_all)
            .collect();
        written
            .iter()
            .chain(&self.marks)
            .filter(|mark| mark.name == group.name)
            .any(|mark| {
                group
                    .records
                    .iter()
                    .filter_map(Change::after)
                    .all(|set| mark.keys.contains(&set.key()))
            })
    }

    /// The sets that the group creates, and that do not show.
    fn missing_creations<'a>(&self, group: &'a ChangeGroup) -> Vec<&'a RecordSet> {
        creations(group)
            .filter(|set| !self.sets.contains_key(&key(set)))
            .collect()
    }

    /// The group that takes back what landed of `group`.
    fn undoing(&self, group: &ChangeGroup) -> ChangeGroup {
        let undo = |changes: &[Change]| {
            let landed = changes.iter().rev().filter(|change| {
                self.shows(change, change.after()) && !self.shows(change, change.before())
            });
            landed
                .filter_map(|change| {
                    Change::between(self.now(change).cloned(), change.before().cloned())
                })
                .collect()
        };
        ChangeGroup {
            name: group.name.clone(),
            mark: undo(&group.unmark),
            records: undo(&group.records),
            unmark: undo(&group.mark),
        }
    }
}

fn creations(group: &ChangeGroup) -> impl Iterator<Item = &RecordSet> {
    group
        .in_order()
        .filter(|change| change.before().is_none())
        .filter_map(Change::after)
}

/// The write may have landed, so the failure must not pass for a refusal or a request to slow down.
fn in_doubt(error: Error) -> Error {
    Error {
        kind: ErrorKind::Unavailable,
        ..error
    }
}

/// Sets a refusal apart, since after one it is for a listing to say what landed.
fn refusal_in(outcome: Result<()>) -> Result<Option<Error>> {
    match outcome {
        Err(error) if error.kind != ErrorKind::Refused => Err(error),
        outcome => Ok(outcome.err()),
    }
}

fn mark_outside_zones(name: &Name, mark: &RecordSet) -> Error {
    let message = format!(
        "{name}: the webhook does not list the ownership record {}, which may be outside its \
         zones; name the zone with --domain-filter, or use --registry=noop if it stores no TXT",
        mark.name
    );
    Error::new(ErrorKind::Refused, message)
}

pub(super) struct BatchWriter<'a> {
    pub client: &'a Client,
    pub listings: &'a Listings,
    pub style: &'a Style,
    pub filter: &'a DomainFilter,
    /// How long a write may take to be listed.
    pub lag: Duration,
}

/// How far a batch has come.
struct Batch {
    groups: Vec<ChangeGroup>,
    /// Those of `groups` that may go on.
    remaining: Vec<ChangeGroup>,
    sent_marks: HashSet<Key>,
    refusal: Option<Error>,
    /// Why some group was left out of `remaining`.
    dropped_mark: Option<Error>,
}

impl BatchWriter<'_> {
    /// Gives the written sets as the provider lists them.
    pub async fn apply(&self, groups: &[ChangeGroup]) -> Result<Vec<RecordSet>> {
        if let Some(set) = groups
            .iter()
            .flat_map(creations)
            .find(|set| self.listings.is_unlisted(set))
        {
            return Err(sets::refusal(set, UNLISTED));
        }
        let mut batch = self.send_doubtful_marks(groups).await?;
        if batch.refusal.is_none() {
            let sent = refusal_in(self.send(&batch.remaining, &batch.sent_marks).await);
            batch.refusal = if batch.sent_marks.is_empty() {
                sent
            } else {
                sent.map_err(in_doubt)
            }?;
        }
        let awaited = if batch.refusal.is_none() {
            &batch.remaining[..]
        } else {
            &[]
        };
        let listing = self.list(&batch.groups, awaited).await?;
        self.conclude(batch, listing).await
    }

    /// Where zones are unknown, the name may be an apex, and a new mark beside it in no zone at
    /// all.
    fn is_doubtful(&self, name: &Name, mark: &Change) -> bool {
        let is_sure = self
            .filter
            .included()
            .chain([name])
            .any(|domain| mark.set().name.is_within(domain));
        // Some back ends take a TXT, and store nothing.
        let may_be_dropped = (self.style.is_external_dns() && !is_sure)
            || !self.listings.has_listed(RecordType::Txt);
        mark.before().is_none() && may_be_dropped
    }

    /// Those go first and alone, so that no record is published only to be taken back for want of
    /// its mark.
    async fn send_doubtful_marks(&self, groups: &[ChangeGroup]) -> Result<Batch> {
        let doubtful = |group: &ChangeGroup| ChangeGroup {
            mark: group
                .mark
                .iter()
                .filter(|mark| self.is_doubtful(&group.name, mark))
                .cloned()
                .collect(),
            ..ChangeGroup::new(group.name.clone(), Vec::new())
        };
        let early: Vec<_> = groups.iter().map(doubtful).collect();
        let sent_marks = sets::changes(&early).map(|mark| key(mark.set())).collect();
        let refusal = refusal_in(self.send(&early, &HashSet::new()).await)?;
        let mut batch = Batch {
            groups: groups.to_vec(),
            remaining: groups.to_vec(),
            sent_marks,
            refusal,
            dropped_mark: None,
        };
        if batch.sent_marks.is_empty() || batch.refusal.is_some() {
            return Ok(batch);
        }
        let listing = self.list(groups, &early).await?;
        batch.remaining.clear();
        for (group, early) in batch.groups.iter_mut().zip(&early) {
            let dropped: Vec<_> = early
                .mark
                .iter()
                .filter(|mark| listing.now(mark).is_none())
                .collect();
            if dropped.iter().all(|mark| Mark::read(mark.set()).is_none())
                && listing.vouches_for(group)
            {
                group.mark.retain(|mark| !dropped.contains(&mark));
            } else if let Some(mark) = dropped.first() {
                batch
                    .dropped_mark
                    .get_or_insert_with(|| mark_outside_zones(&group.name, mark.set()));
                continue;
            }
            batch.remaining.push(group.clone());
        }
        Ok(batch)
    }

    /// Lists what `groups` touch, once `awaited` shows or has had its time.
    async fn list(&self, groups: &[ChangeGroup], awaited: &[ChangeGroup]) -> Result<Listing> {
        let mut listing = Listing::read(self, groups).await?;
        for pause in [self.lag / 10, self.lag * 3 / 10, self.lag * 6 / 10] {
            if !awaited.iter().all(|group| listing.shows_done(group)) {
                tokio::time::sleep(pause).await;
                listing = Listing::read(self, groups).await?;
            }
        }
        Ok(listing)
    }

    /// Takes back the names that landed in part.
    async fn conclude(&self, batch: Batch, listing: Listing) -> Result<Vec<RecordSet>> {
        let (done, failed): (Vec<_>, Vec<_>) = batch
            .groups
            .iter()
            .partition(|group| listing.shows_done(group));
        let is_refused = batch.refusal.is_some();
        let missing = failed
            .first()
            .and_then(|group| listing.first_missing(group));
        let unlisted = missing.map(|change| sets::refusal(change.set(), UNLISTED));
        let Some(error) = batch.refusal.or(batch.dropped_mark).or(unlisted) else {
            return Ok(listing.sets.into_values().collect());
        };
        // Some providers split bare text at its spaces.
        let is_garbled = |change: &Change| {
            self.style.sends_bare(change)
                && !listing.shows(change, change.before())
                && !listing.shows(change, change.after())
        };
        if !is_refused
            && failed
                .iter()
                .flat_map(|group| &group.records)
                .any(is_garbled)
        {
            self.style.set_needs_quotes(true);
        }
        // Strange values after a refusal are somebody else's, so our mark must go.
        // Otherwise they are ours, and need it.
        let to_undo = failed
            .iter()
            .filter(|group| is_refused || !listing.shows_strange_values(group));
        let mut undoings = Vec::new();
        let mut keeps_a_mark = false;
        for group in to_undo {
            let mut undoing = listing.undoing(group);
            let was_taken = !is_refused
                && batch
                    .remaining
                    .iter()
                    .any(|remaining| remaining.name == group.name);
            if was_taken && !self.take_back_unlisted(group, &listing).await? {
                // The record may be there, or show later, and must then be known for ours.
                keeps_a_mark |= !undoing.unmark.is_empty();
                undoing.unmark.clear();
            }
            undoings.push(undoing);
        }
        self.send(&undoings, &HashSet::new())
            .await
            .map_err(in_doubt)?;
        let is_as_before = !keeps_a_mark
            && done.iter().all(|group| listing.undoing(group).is_empty())
            && !failed
                .iter()
                .any(|group| listing.shows_strange_values(group) || listing.shows_new_ids(group));
        Err(if is_as_before {
            error
        } else {
            Error {
                kind: ErrorKind::Stale,
                ..error
            }
        })
    }

    /// Deletes the new sets that the provider took and does not list. Returns whether none of its
    /// records can be left.
    ///
    /// Only if another part of the group shows: a failing listing also hides live records, which we
    /// then send as new.
    async fn take_back_unlisted(&self, group: &ChangeGroup, listing: &Listing) -> Result<bool> {
        let missing = listing.missing_creations(group);
        let is_proven = !listing.undoing(group).is_empty();
        for set in &missing {
            self.listings.note_unlisted(set, is_proven);
        }
        let lacks_a_record = missing.iter().any(|set| {
            group
                .records
                .iter()
                .any(|change| change.after() == Some(*set))
        });
        if !is_proven {
            return Ok(!lacks_a_record);
        }
        let mut changes = Changes::default();
        for change in group
            .in_order()
            .filter(|change| change.after().is_some_and(|set| missing.contains(&set)))
        {
            changes.delete.extend(self.style.record(group, change));
        }
        let refusal = refusal_in(self.client.change(&changes).await).map_err(in_doubt)?;
        Ok(refusal.is_none() || !lacks_a_record)
    }

    /// Many providers create before they delete, so what makes way for another type goes in a call
    /// of its own.
    async fn send(&self, groups: &[ChangeGroup], sent_marks: &HashSet<Key>) -> Result<()> {
        let mut first = Changes::default();
        let mut rest = Changes::default();
        for group in groups {
            let makes_way = group.records.iter().any(|change| change.before().is_none());
            for mark in group
                .mark
                .iter()
                .filter(|mark| !sent_marks.contains(&key(mark.set())))
            {
                add_mark(&mut rest, mark, &group.name);
            }
            for change in &group.records {
                let changes = if makes_way && change.after().is_none() {
                    &mut first
                } else {
                    &mut rest
                };
                add(
                    changes,
                    change.before().map(Endpoint::listed),
                    self.style.record(group, change),
                );
            }
            for mark in &group.unmark {
                add_mark(&mut rest, mark, &group.name);
            }
        }
        for delete in sets::changes(groups).filter(|change| change.after().is_none()) {
            self.listings.note_delete(delete.set());
        }
        self.client.change(&first).await?;
        self.client
            .change(&rest)
            .await
            .map_err(|error| match error.kind {
                kind if kind != ErrorKind::Refused && !first.is_empty() => in_doubt(error),
                _ => error,
            })
    }
}

/// `owned` is the name that the ownership record vouches for.
fn add_mark(changes: &mut Changes, change: &Change, owned: &Name) {
    let labelled = |mut endpoint: Endpoint| {
        endpoint
            .labels
            .insert("ownedRecord".into(), owned.to_string());
        endpoint
    };
    add(
        changes,
        change.before().map(Endpoint::listed).map(labelled),
        change.after().map(Endpoint::new).map(labelled),
    );
}

fn add(changes: &mut Changes, old: Option<Endpoint>, new: Option<Endpoint>) {
    match (old, new) {
        (None, new) => changes.create.extend(new),
        (Some(old), None) => changes.delete.push(old),
        (Some(old), Some(mut new)) => {
            new.labels = old.labels.clone().into_iter().chain(new.labels).collect();
            changes.update_old.push(old);
            changes.update_new.push(new);
        }
    }
}
