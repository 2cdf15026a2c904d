//! Plans one name: what is asked + the mirror + the provider's capabilities -> one change group.
//!
//! ```text
//! claims -> fit (to the zone) -> resolve (who wins) -> obstacles (what is in the way)
//!        -> keep (what stays unasked) -> losses (what goes by inference) -> draft (records, then marks)
//! ```

mod by_namespace;
mod contest;
mod draft;
mod fit;
mod keep;
mod losses;
mod marks;
mod obstacles;
mod provenance;
mod resolve;
mod retention;
mod sharing;

use std::collections::BTreeSet;

pub(crate) use by_namespace::ByNamespace;
pub(crate) use contest::Contest;
pub(crate) use draft::GroupDraft;
pub use fit::{fit, reshape};
pub use losses::Removal;
pub(crate) use marks::{Authors, writes_blindly};
pub(crate) use obstacles::ConflictCheck;
pub(crate) use resolve::{ConflictPolicy, Entry, Winner, lost_to};
use retention::Retention;

pub use crate::external_dns::hold_for_older_prefix;
use crate::ownership::{Owner, Ownership};
use crate::routing::{Health, Share};
use crate::{
    Certainty, Change, ChangeGroup, Claim, DesiredRecords, Hold, HoldCause, Name, Outcome, Reason,
    RecordSet, RecordType, SetKey, WantedSet, ZoneView,
};

/// An object that asks for a name, with what the engine remembers of it.
#[derive(Clone, Debug)]
pub struct Claimant<'a> {
    /// All that the object asks for, at every name.
    pub desired: &'a DesiredRecords,
    /// What it asks for here, once the zone's grants and the provider have had their turn.
    pub intent: ClaimIntent,
    /// What it last published here: empty if nothing, `None` if we do not know.
    pub last: Option<Claim>,
    /// Adoption is both asked for and granted.
    pub may_adopt: bool,
    /// The results of its health check so far.
    pub health: Option<&'a Health>,
    /// The types that a person was seen to take out of its claim.
    pub dropped: &'a [RecordType],
    /// Since when it has had no address, in seconds since 1970.
    pub held_since: Option<u64>,
}

/// An object that has stopped asking for a name, or may no longer have it.
#[derive(Clone, Debug)]
pub struct Departure<'a> {
    /// The last that the object asked for.
    pub desired: &'a DesiredRecords,
    /// What it last published here; `None` if we do not know.
    pub last: Option<Claim>,
    /// Whether a person was seen to cause the departure.
    pub certainty: Certainty,
    /// False if the object never published here: its departure then witnesses no delete.
    pub had_a_part: bool,
    /// The object or its zone is being deleted, which is when `Retain` applies.
    pub is_deleted: bool,
}

/// An [`Intent`](crate::Intent), or the zone's refusal of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClaimIntent {
    /// The name is to have these sets.
    Publish(Claim),
    /// The name is to keep what the object has published there.
    Hold(Hold),
    /// Its claim cannot be published, which holds what it has.
    Faulty(Outcome),
}

/// All that is known about one name, apart from its zone.
#[derive(Clone, Copy)]
pub struct PlanInput<'a> {
    /// The name to plan.
    pub name: &'a Name,
    /// What is stored at the name, and whose it is.
    pub ownership: &'a Ownership,
    /// In any order. The plan's results follow it.
    pub claimants: &'a [Claimant<'a>],
    /// Objects that no longer ask, which decide whether a delete is witnessed.
    pub departures: &'a [Departure<'a>],
    /// Why it cannot be known whether the object that the name was published for still wants it.
    pub holder_unknown: Option<&'a str>,
    /// The brake was on before we first saw the name, so any value that nobody asks for may be
    /// behind it.
    pub may_be_braked: bool,
    /// False while the provider refuses marks that only note a hold.
    pub may_note_holds: bool,
    /// What must stay for now, since its removal has not passed the brake.
    pub withheld: &'a [WantedSet],
    /// The stored sets that are as a write of ours had them, though it got no answer.
    pub landed_late: &'a [SetKey],
}

impl<'a> PlanInput<'a> {
    /// A name without departures, and with nothing at the brake.
    pub fn new(name: &'a Name, ownership: &'a Ownership, claimants: &'a [Claimant<'a>]) -> Self {
        Self {
            name,
            ownership,
            claimants,
            departures: &[],
            holder_unknown: None,
            may_be_braked: false,
            may_note_holds: true,
            withheld: &[],
            landed_late: &[],
        }
    }
}

const HOW_TO_ADOPT: &str =
    "set adopt, which outside the DNSZone's namespace also takes adopt in allowedNamespaces";

/// What a name reads while it waits for [`PlanInput::withheld`] to go.
pub const WAITS_AT_THE_BRAKE: &str = "its removal waits at the deletion brake";

/// What a plan means for one claimant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClaimResult {
    /// The zone holds what it asks for.
    Done,
    /// The zone will hold what it asks for, once the group is applied.
    Due {
        /// The claimant's own values are stored already, and only those of others change.
        present: bool,
    },
    /// It is held, or some of its claim cannot be published.
    Otherwise(Outcome),
}

/// What must be read again before a group is sent, where the provider cannot check for us.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PreRead {
    /// It only changes the values of sets that are ours.
    None,
    /// It creates, deletes, or writes a shared set: the names that it touches.
    Names,
    /// It takes a record that is not ours yet, or leaves a shared one: other marks on it could be
    /// anywhere.
    Zone,
}

/// The changes that bring one name from the mirror to what is claimed.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Empty if there is nothing to do.
    pub group: ChangeGroup,
    /// For each claimant, its result and the values that it would keep if it were held.
    pub results: Vec<(ClaimResult, Option<Claim>)>,
    /// The group deletes our last records at the name.
    pub removes_name: bool,
    /// All that we have at the name stays as it is, since nobody can tell which part is still
    /// wanted.
    pub is_held: bool,
    /// What the group removes though nobody was seen to ask for that. It must pass the brake.
    pub inferred: Removal,
    /// The sets that stay only because of `Retain`.
    pub retained: BTreeSet<SetKey>,
    /// What to read again before the group is sent.
    pub pre_read: PreRead,
    /// The names whose content the plan depends on.
    pub rests_on: Vec<Name>,
}

/// Plans one name. The same input always gives the same plan.
pub fn plan(zone: ZoneView<'_>, input: &PlanInput<'_>) -> Plan {
    let ownership = input.ownership;
    let policy = zone.rules().policy();
    let mut contest = Contest::settle(zone, input);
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
    let lasts: Vec<_> = (0..input.claimants.len())
        .map(|at| contest.last_of(at, &lost))
        .collect();
    let retained = retention.whole_keys(&contest);
    let provenance = provenance::after(zone, input, &contest, &retention);
    let Contest {
        mut entries,
        winners,
        taken,
        is_held,
        ..
    } = contest;

    let mut draft = GroupDraft::new(zone, input.name);
    let owned = winners.iter().map(|winner| winner.set.key()).collect();
    let mut after = OwnedAfter {
        owned,
        taken,
        shares: Vec::new(),
    };
    drop_unwanted(zone, input, keeps_unwanted, &mut after, &mut draft);
    let is_leaving = |key: &SetKey| after.shares.contains(&Share::leaving(key.rtype));
    let removes_name = after.owned.iter().all(is_leaving) && !ownership.our_sets().is_empty();
    for winner in &winners {
        match winner.set.routing {
            Some(_) => after.shares.extend(sharing::publish(
                zone,
                input,
                winner,
                &mut entries,
                &mut draft,
            )),
            None => write_winner(zone, ownership, winner, &mut draft, &mut entries),
        }
    }
    after.shares.sort();
    let authors = Authors {
        winners: &winners,
        entries: &entries,
        provenance,
    };
    marks::settle(zone, input, &after, &authors, &mut draft, !keeps_unwanted);

    let group = draft.finish();
    let pre_read = pre_read(input, &after, &group);
    let touched = group.in_order().map(|change| &change.set().name);
    let rests_on: BTreeSet<_> = touched
        .chain(ownership.ownership_records.iter().map(|record| &record.at))
        .chain([input.name])
        .collect();
    let rests_on = rests_on
        .into_iter()
        .filter(|name| name.is_within(&zone.config.apex))
        .cloned()
        .collect();
    let results = entries
        .into_iter()
        .map(|entry| result_of(entry, ownership, &group, is_held))
        .zip(lasts)
        .collect();
    Plan {
        group,
        results,
        removes_name,
        is_held,
        inferred,
        retained,
        pre_read,
        rests_on,
    }
}

/// What is ours at a name once its plan is applied.
pub(crate) struct OwnedAfter {
    pub owned: BTreeSet<SetKey>,
    shares: Vec<Share>,
    /// The sets that another owner gives up.
    pub taken: BTreeSet<SetKey>,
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

#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;
