//! One object's part in one name of one zone.

use std::sync::Arc;

use zonewright_core::WantedSet;
use zonewright_core::ownership::Ownership;
use zonewright_core::placement::Placement;
use zonewright_core::{
    Certainty, Claim, DesiredRecords, Intent, Name, ObjectRef, Outcome, Reason, RecordType,
    Severity,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClaimState {
    /// The object lists the name, or holds it unlisted.
    Active(Placement),
    /// The object has stopped asking, and stays a claimant until the zone shows that.
    Withdrawn(Certainty),
}

impl ClaimState {
    pub const TARGET: Self = Self::Active(Placement::Target);

    /// For a name that the object does not list, and whose mark names the object.
    pub fn unlisted(desired: &DesiredRecords, is_zone_retiring: bool) -> Self {
        match (desired.deleting, is_zone_retiring) {
            (true, _) => Self::Withdrawn(Certainty::Witnessed),
            (false, true) => Self::Active(Placement::Retiring),
            (false, false) => Self::TARGET,
        }
    }

    pub fn withdrawn(self, certainty: Certainty) -> Self {
        match self {
            Self::Withdrawn(earlier) => Self::Withdrawn(earlier.max(certainty)),
            Self::Active(_) => Self::Withdrawn(certainty),
        }
    }

    pub fn is_active(self) -> bool {
        matches!(self, Self::Active(_))
    }
}

pub(crate) struct Claimant {
    pub desired: Arc<DesiredRecords>,
    pub state: ClaimState,
    pub reason: Reason,
    /// What the object last published here; `None` if we do not know.
    pub last: Option<Claim>,
    /// Something of the object's is stored here, or a write was tried.
    pub reached_provider: bool,
    /// A previous zone still has the name, and the world is still sent there for it.
    pub is_answering: bool,
    /// The object is gone, and has not merely dropped the name.
    pub is_object_gone: bool,
    /// Withdrawn, and waiting for nothing. Kept because a hold keeps the claimant's values, and
    /// nothing else can tell how those were given up.
    pub is_released: bool,
    details: Option<Box<Details>>,
}

/// What most claimants lack, kept apart so that they stay small.
#[derive(Default, PartialEq)]
struct Details {
    message: Arc<str>,
    adjusted: Option<Result<Claim, String>>,
    held_since: Option<u64>,
    dropped: Vec<RecordType>,
}

impl Claimant {
    /// If `is_new`, the object cannot have published the name before.
    pub fn new(desired: &Arc<DesiredRecords>, state: ClaimState, is_new: bool) -> Self {
        Self {
            desired: desired.clone(),
            state,
            reason: Reason::Pending,
            last: is_new.then(Claim::default),
            reached_provider: false,
            is_answering: false,
            is_object_gone: false,
            is_released: false,
            details: None,
        }
    }

    /// Returns whether the update can change the plan of `name`.
    pub fn update(&mut self, name: &Name, new: &Arc<DesiredRecords>, state: ClaimState) -> bool {
        let old = std::mem::replace(&mut self.desired, new.clone());
        let is_same_claim = self.state == state
            && old.intent(name) == new.intent(name)
            && (new.intent(name).is_some() || old.hold_on_unlisted() == new.hold_on_unlisted());
        self.state = state;
        self.is_object_gone = false;
        self.is_released &= !state.is_active();
        if !is_same_claim {
            self.set_outcome(Reason::Pending.into());
            self.set_adjusted(None);
        }
        !is_same_claim
            || (old.adopt, old.retain, old.created) != (new.adopt, new.retain, new.created)
    }

    /// The object was edited from `old` to `new`, and `name` no longer maps to this zone. Returns
    /// the state to take: a hold if the edit may be a typo, and otherwise a withdrawal.
    pub fn state_after_edit(
        &self,
        name: &Name,
        old: &DesiredRecords,
        new: &DesiredRecords,
        certainty: Certainty,
        is_zone_retiring: bool,
    ) -> ClaimState {
        // Only a newly invalid hostname can be a typo of the dropped name. One that was already
        // invalid must not block the delete.
        let may_be_hidden = new.hold_all.is_some()
            || new
                .newer_reading
                .as_ref()
                .is_some_and(|reading| reading.claim(name).is_some())
            || new
                .misspelled
                .iter()
                .any(|typo| old.intent(name).is_none() || !old.misspelled.contains(typo));
        let is_held = may_be_hidden && !new.deleting && new.intent(name).is_none();
        let stops_asking =
            old.intent(name).is_some() && (new.intent(name).is_none() || old.zones != new.zones);
        match self.state {
            ClaimState::Active(_) if is_held => ClaimState::unlisted(new, is_zone_retiring),
            // The object left this zone earlier, and an unrelated edit proves nothing about that.
            ClaimState::Withdrawn(_) if !new.deleting && !stops_asking => self.state,
            state => state.withdrawn(certainty),
        }
    }

    pub fn object(&self) -> &ObjectRef {
        &self.desired.object
    }

    pub fn outcome(&self) -> Outcome {
        Outcome::new(
            self.reason,
            self.details
                .as_ref()
                .map(|details| details.message.clone())
                .unwrap_or_default(),
        )
    }

    pub fn set_outcome(&mut self, Outcome { reason, message }: Outcome) {
        self.reason = reason;
        self.edit(|details| details.message = message);
    }

    /// The claim as the provider will store it.
    pub fn adjusted(&self) -> Option<&Result<Claim, String>> {
        self.details.as_ref()?.adjusted.as_ref()
    }

    pub fn set_adjusted(&mut self, adjusted: Option<Result<Claim, String>>) {
        self.edit(|details| details.adjusted = adjusted);
    }

    /// Since when the object has had no address, in seconds since 1970.
    pub fn held_since(&self) -> Option<u64> {
        self.details.as_ref()?.held_since
    }

    pub fn set_held_since(&mut self, since: Option<u64>) {
        self.edit(|details| details.held_since = since);
    }

    /// The types that a person was seen to take out of the claim, until they are gone.
    pub fn dropped_types(&self) -> &[RecordType] {
        self.details
            .as_ref()
            .map_or(&[], |details| &details.dropped)
    }

    /// A person has edited the object, so the types that `edited` no longer has at `name` may go.
    pub fn witness_edit(&mut self, name: &Name, edited: &DesiredRecords) {
        let Some(Intent::Publish(new)) = edited.intent(name) else {
            return;
        };
        let old = match self.desired.intent(name) {
            Some(Intent::Publish(claim)) => Some(claim),
            _ => self.last.as_ref(),
        };
        let is_dropped = |rtype: &RecordType| new.iter().all(|set| set.rtype != *rtype);
        let old_types = old.iter().flat_map(|old| old.iter()).map(|set| set.rtype);
        let dropped = self
            .dropped_types()
            .iter()
            .copied()
            .chain(old_types)
            .filter(is_dropped)
            .collect();
        self.edit(|details| details.dropped = dropped);
    }

    pub fn forget_dropped_types(&mut self) {
        if !self.dropped_types().is_empty() {
            self.edit(|details| details.dropped.clear());
        }
    }

    fn edit(&mut self, edit: impl FnOnce(&mut Details)) {
        let mut details = self
            .details
            .take()
            .map(|details| *details)
            .unwrap_or_default();
        edit(&mut details);
        self.details = (details != Details::default()).then(|| Box::new(details));
    }

    /// Whether the object was edited to do without the name.
    pub fn has_dropped(&self, name: &Name) -> bool {
        !self.state.is_active() && self.desired.intent(name).is_none()
    }

    /// Whether an ownership record names the object.
    pub fn is_holder(&self, ownership: &Ownership) -> bool {
        ownership.holders().any(|holder| holder.is(self.object()))
    }

    pub fn had_a_part(&self, ownership: &Ownership) -> bool {
        self.reached_provider || ownership.holders().next().is_none() || self.is_holder(ownership)
    }

    /// The sets that the object asks for at `name`; none for a hold.
    pub fn asked(&self, name: &Name) -> &[WantedSet] {
        match self.desired.intent(name) {
            Some(Intent::Publish(claim)) => claim,
            _ => &[],
        }
    }

    pub fn has_values(&self) -> bool {
        self.last.as_ref().is_some_and(|claim| !claim.is_empty())
    }

    /// Whether a write to the name is on the object's behalf.
    pub fn awaits_write(&self) -> bool {
        self.state == ClaimState::TARGET
            && self.reason.severity() == Severity::Waiting
            && self.has_values()
    }
}
