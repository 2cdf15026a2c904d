//! Plans one name: what is asked + the mirror + the provider's capabilities -> one change group.
//!
//! ```text
//! claims -> portions (one for each namespace's types) -> a decision on each -> draft (records, marks)
//!
//! decision: fit (to the zone) -> resolve (who wins) -> obstacles (what is in the way)
//!           -> keep (what stays unasked) -> losses (what goes by inference)
//! ```

mod by_namespace;
mod contest;
mod decision;
mod draft;
mod fit;
mod keep;
mod losses;
mod marks;
mod obstacles;
mod portions;
mod provenance;
mod resolve;
mod retention;
mod sharing;
mod txt;

use std::collections::BTreeSet;

pub(crate) use by_namespace::ByNamespace;
pub(crate) use contest::Contest;
use decision::Decision;
pub(crate) use decision::OwnedAfter;
pub(crate) use draft::GroupDraft;
pub use fit::{fit, reshape};
pub use losses::Removal;
pub(crate) use marks::{Authors, writes_blindly};
pub(crate) use obstacles::ConflictCheck;
pub(crate) use resolve::{ConflictPolicy, Entry, Winner, lost_to};
use retention::Retention;

use crate::ownership::Ownership;
use crate::routing::Health;
use crate::{
    Certainty, ChangeGroup, Claim, DesiredRecords, Hold, Name, Outcome, RecordType, SetKey,
    WantedSet, ZoneView,
};

pub use crate::external_dns::hold_for_older_prefix;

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
    let portions = portions::split(zone, input);
    let mut draft = GroupDraft::new(zone, input.name);
    let decisions = match portions.is_empty() {
        true => vec![Decision::make(zone, input, &[], &mut draft)],
        false => portions::decide(zone, input, &portions, &mut draft),
    };
    txt::write(zone, ownership, &decisions, &mut draft);
    marks::settle(zone, input, &decisions, &mut draft);

    let group = draft.finish();
    let touched = group.in_order().map(|change| &change.set().name);
    let rests_on: BTreeSet<_> = touched
        .chain(ownership.ownership_records.iter().map(|record| &record.at))
        .chain([input.name])
        .collect();
    let rests_on = rests_on
        .into_iter()
        .filter(|name| name.is_within(&zone.config.apex));
    Plan {
        rests_on: rests_on.cloned().collect(),
        pre_read: decisions
            .iter()
            .map(|one| one.pre_read(&group))
            .max()
            .unwrap_or(PreRead::None),
        removes_name: decisions.iter().all(Decision::leaves_nothing)
            && !ownership.our_sets().is_empty(),
        is_held: decisions.iter().any(|one| one.is_held),
        inferred: decisions.iter().map(|one| &one.inferred).collect(),
        retained: decisions
            .iter()
            .flat_map(|one| one.retained.iter().cloned())
            .collect(),
        results: portions::results(input, &portions, decisions, &group),
        group,
    }
}

#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;
