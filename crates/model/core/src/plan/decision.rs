//! Decides on the sets that one namespace has at a name, or that several compete for.

use std::collections::BTreeSet;

use super::resolve::{self, Entry, Winner};
use super::retention::Retention;
use super::{
    ClaimIntent, ClaimResult, Contest, GroupDraft, PlanInput, PreRead, Removal, keep, losses,
    provenance, sharing, txt,
};
use crate::ownership::{Owner, Ownership, Provenance};
use crate::routing::Share;
use crate::{
    Change, ChangeGroup, Claim, HoldCause, Outcome, Reason, RecordSet, RecordType, SetKey, Values,
    WantedSet, ZoneView,
};

/// What is ours once a plan is applied.
pub(crate) struct OwnedAfter {
    pub owned: BTreeSet<SetKey>,
    pub(super) shares: Vec<Share>,
    /// The sets that another owner gives up.
    pub taken: BTreeSet<SetKey>,
}

pub(super) struct Decision<'a> {
    pub input: PlanInput<'a>,
    pub entries: Vec<Entry<'a>>,
    pub winners: Vec<Winner>,
    pub after: OwnedAfter,
    /// What is published now of our own sets, and of those that are taken.
    pub stored: Vec<WantedSet>,
    /// The TXT values of nobody's that are adopted, or replaced by adoption.
    pub adopted_txt: Values,
    pub provenance: Provenance,
    /// For each claimant, the values that it would keep if it were held.
    pub lasts: Vec<Option<Claim>>,
    pub is_held: bool,
    pub keeps_unwanted: bool,
    pub inferred: Removal,
    pub retained: BTreeSet<SetKey>,
}

impl<'a> Decision<'a> {
    /// Drafts the records, but for TXT values. `neighbours` are our sets at the name that another
    /// decision is about.
    pub fn make(
        zone: ZoneView<'_>,
        input: &PlanInput<'a>,
        neighbours: &[WantedSet],
        draft: &mut GroupDraft<'_>,
    ) -> Self {
        let policy = zone.rules().policy();
        let mut contest = Contest::settle(zone, input, neighbours);
        let keeps_unwanted = !policy.may_delete() || contest.is_held;
        let mut retention = Retention::of(input, &contest);
        let mut inferred = Removal::default();
        if !keeps_unwanted {
            retention.keep(zone, input, &mut contest);
            keep::unproven(zone, input, &mut contest);
            keep::withheld(zone, input, &mut contest);
            inferred = losses::inferred(zone, input, &contest, &retention);
        } else if policy.may_update() && !contest.is_held {
            // An update drops values too.
            keep::unproven(zone, input, &mut contest);
        }
        let lost = contest.lost();
        let lasts = (0..input.claimants.len())
            .map(|at| contest.last_of(at, &lost))
            .collect();
        let retained = retention.whole_keys(&contest);
        let provenance = provenance::after(zone, input, &contest, &retention);

        let Contest {
            mut entries,
            winners,
            taken,
            is_held,
            stored,
            adopted_txt,
            ..
        } = contest;
        let owned = winners.iter().map(|winner| winner.set.key()).collect();
        let mut after = OwnedAfter {
            owned,
            taken,
            shares: Vec::new(),
        };
        drop_unwanted(zone, input, keeps_unwanted, &mut after, draft);
        for winner in winners
            .iter()
            .filter(|winner| !txt::is_by_value(zone, &winner.set))
        {
            match winner.set.routing {
                Some(_) => {
                    after
                        .shares
                        .extend(sharing::publish(zone, input, winner, &mut entries, draft))
                }
                None => write_winner(zone, input.ownership, winner, draft, &mut entries),
            }
        }
        after.shares.sort();
        Self {
            input: *input,
            entries,
            winners,
            after,
            stored,
            adopted_txt,
            provenance,
            lasts,
            is_held,
            keeps_unwanted,
            inferred,
            retained,
        }
    }

    /// The sets as they will be.
    pub fn sets_after(&self) -> Vec<WantedSet> {
        let is_kept = |set: &&WantedSet| {
            self.keeps_unwanted
                && self
                    .winners
                    .iter()
                    .all(|winner| winner.set.key() != set.key())
        };
        let won = self.winners.iter().map(|winner| &winner.set);
        won.chain(self.stored.iter().filter(is_kept))
            .cloned()
            .collect()
    }

    /// Whether none of our records is left afterwards.
    pub fn leaves_nothing(&self) -> bool {
        let is_leaving = |key: &SetKey| self.after.shares.contains(&Share::leaving(key.rtype));
        self.winners.is_empty() && self.after.owned.iter().all(is_leaving)
    }

    pub fn pre_read(&self, group: &ChangeGroup) -> PreRead {
        if self.adopted_txt.is_empty() {
            pre_read(&self.input, &self.after, group)
        } else {
            PreRead::Zone
        }
    }

    /// One for each claimant.
    pub fn into_results(self, group: &ChangeGroup) -> Vec<(ClaimResult, Option<Claim>)> {
        let results = self
            .entries
            .into_iter()
            .map(|entry| result_of(entry, self.input.ownership, group, self.is_held));
        results.zip(self.lasts).collect()
    }
}

fn pre_read(input: &PlanInput<'_>, after: &OwnedAfter, group: &ChangeGroup) -> PreRead {
    let ownership = input.ownership;
    let adopts = after
        .owned
        .iter()
        .any(|key| ownership.record(key).is_some() && ownership.owner(key) != Owner::Ours);
    let has_values = |rtype| {
        after
            .shares
            .iter()
            .any(|share| share.rtype == rtype && !share.branch.values.is_empty())
    };
    let leaves_shared_set = ownership
        .our_shares()
        .any(|share| share.is_shared && !has_values(share.rtype));
    // A TXT set at the name itself may hold other people's values.
    let is_plain_update = |change: &Change| matches!(change, Change::Update { old, .. } if old.rtype != RecordType::Txt || old.name != *input.name);
    if adopts || leaves_shared_set || !after.taken.is_empty() {
        PreRead::Zone
    } else if group.in_order().all(is_plain_update)
        && !after.shares.iter().any(|share| share.is_shared)
    {
        PreRead::None
    } else {
        PreRead::Names
    }
}

/// Deletes, leaves or keeps each set of ours that no winner is for.
fn drop_unwanted(
    zone: ZoneView<'_>,
    input: &PlanInput<'_>,
    keeps: bool,
    after: &mut OwnedAfter,
    draft: &mut GroupDraft<'_>,
) {
    let ownership = input.ownership;
    let shared = ownership.our_shares().map(|share| share.rtype.into());
    let keys: BTreeSet<SetKey> = ownership
        .records
        .iter()
        .map(RecordSet::key)
        .chain(shared)
        .collect();
    for key in &keys - &after.owned {
        if ownership.owner(&key) != Owner::Ours && !after.taken.contains(&key) {
            continue;
        }
        if keeps || !zone.manages(key.rtype) {
            after.shares.extend(
                ownership
                    .our_shares()
                    .filter(|share| key == share.rtype.into())
                    .cloned(),
            );
            after.owned.insert(key);
        } else if !ownership.is_open(&key) || ownership.peer_shares(key.rtype).is_empty() {
            draft.set_record(&key, ownership.record(&key), None);
        } else if let Some(share) = sharing::leave(zone, input, key.rtype, draft) {
            after.shares.push(share);
            after.owned.insert(key);
        }
    }
}

fn write_winner(
    zone: ZoneView<'_>,
    ownership: &Ownership,

    winner: &Winner,
    draft: &mut GroupDraft<'_>,
    entries: &mut [Entry<'_>],
) {
    let wanted = &winner.set;
    let key = winner.set.key();
    let stored = ownership.record(&key);
    let ttl = wanted.ttl.unwrap_or(zone.default_ttl());
    let is_current = stored.is_some_and(|stored| {
        let any_ttl = wanted.ttl.is_none() && !zone.rules().enforces_default_ttl();
        stored.values == wanted.values
            && stored.properties == wanted.properties
            && (any_ttl || stored.ttl == ttl)
    });
    if is_current {
        return;
    }
    if stored.is_some() && !zone.rules().policy().may_update() {
        let message = format!(
            "the create-only policy keeps the {} record as it is",
            key.rtype
        );
        return winner.lose(entries, &Outcome::new(Reason::Stale, message));
    }
    let set = RecordSet {
        name: draft.name().clone(),
        rtype: key.rtype,
        set_id: key.set_id.clone(),
        ttl,
        values: wanted.values.clone(),
        properties: wanted.properties.clone(),
        token: None,
        stamp: None,
    };
    draft.set_record(&key, stored, Some(set));
}

fn result_of(
    entry: Entry<'_>,
    ownership: &Ownership,
    group: &ChangeGroup,
    is_held: bool,
) -> ClaimResult {
    let keeps_something = (is_held && entry.in_holding_party) || !entry.sets.is_empty();
    match (entry.intent, entry.setback) {
        (ClaimIntent::Faulty(outcome), _) | (ClaimIntent::Publish(_), Some(outcome)) => {
            ClaimResult::Otherwise(outcome)
        }
        (ClaimIntent::Hold(hold), _) => {
            let reason = match hold.cause {
                _ if keeps_something && ownership.our_records().next().is_some() => Reason::Stale,
                HoldCause::Invalid => Reason::Invalid,
                HoldCause::NoAddress | HoldCause::Unreadable => Reason::Pending,
            };
            ClaimResult::Otherwise(Outcome::new(reason, &*hold.message))
        }
        (ClaimIntent::Publish(_), None) if group.is_empty() => ClaimResult::Done,
        (ClaimIntent::Publish(_), None) => ClaimResult::Due {
            present: resolve::is_stored(&entry.sets, ownership),
        },
    }
}
