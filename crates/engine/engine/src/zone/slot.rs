//! One name of one zone, and the objects that have a part in it.

use std::sync::Arc;

use indexmap::IndexMap;
use smallvec::SmallVec;
use tokio::time::Instant;
use zonewright_core::ownership::Ownership;
use zonewright_core::route::Placement;
use zonewright_core::{Certainty, Claim, DesiredRecords, Intent, Name, Outcome, Reason, RecordType, Severity};

use super::late::Fingerprints;
use crate::verify::Check;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// It lists the name, or holds it unlisted.
    Asks(Placement),
    /// It has stopped asking, and stays until the zone shows that.
    Gone(Certainty),
}

impl Part {
    pub fn after_leaving(self, certainty: Certainty) -> Self {
        match self {
            Self::Gone(earlier) => Self::Gone(earlier.max(certainty)),
            Self::Asks(_) => Self::Gone(certainty),
        }
    }
}

pub(crate) struct Asker {
    pub request: Arc<DesiredRecords>,
    pub part: Part,
    pub reason: Reason,
    /// What it last published here; `None` if we do not know.
    pub last: Option<Claim>,
    /// Something of it is stored here, or a write was tried.
    pub reached: bool,
    /// A former zone still has the name, and the world is still sent here for it.
    pub is_answering: bool,
    /// Its object is gone, and has not merely dropped the name.
    pub is_withdrawn: bool,
    /// It has gone and waits for nothing, but a hold keeps its values, and only it can tell how they were given up.
    pub is_released: bool,
    details: Option<Box<Details>>,
}

/// What most askers lack, kept apart so that they stay small.
#[derive(Default, PartialEq)]
pub(crate) struct Details {
    message: Arc<str>,
    /// Its claim as the provider will store it.
    pub adjusted: Option<Result<Claim, String>>,
    /// Since when it has had no address, in seconds since 1970.
    pub held_since: Option<u64>,
    /// The types that a person was seen to take out of its claim, until they are gone.
    pub dropped: Vec<RecordType>,
}

impl Asker {
    pub fn outcome(&self) -> Outcome {
        Outcome::new(self.reason, self.details.as_ref().map(|details| details.message.clone()).unwrap_or_default())
    }

    pub fn set_outcome(&mut self, Outcome { reason, message }: Outcome) {
        self.reason = reason;
        self.edit(|details| details.message = message);
    }

    pub fn adjusted(&self) -> Option<&Result<Claim, String>> {
        self.details.as_ref()?.adjusted.as_ref()
    }

    pub fn held_since(&self) -> Option<u64> {
        self.details.as_ref()?.held_since
    }

    pub fn dropped(&self) -> &[RecordType] {
        self.details.as_ref().map_or(&[], |details| &details.dropped)
    }

    /// Notes the types that `request`, which is about to replace its own, no longer has.
    pub fn note_dropped_types(&mut self, name: &Name, request: &DesiredRecords) {
        let Some(Intent::Publish(new)) = request.intent(name) else { return };
        let old = match self.request.intent(name) {
            Some(Intent::Publish(claim)) => Some(claim),
            _ => self.last.as_ref(),
        };
        let types = old.iter().flat_map(|old| old.iter()).map(|set| set.rtype);
        let gone: Vec<_> = types.filter(|rtype| new.iter().all(|set| set.rtype != *rtype)).collect();
        self.edit(|details| {
            details.dropped.retain(|rtype| new.iter().all(|set| set.rtype != *rtype));
            details.dropped.extend(gone);
        });
    }

    pub fn edit(&mut self, edit: impl FnOnce(&mut Details)) {
        let mut details = self.details.take().map(|details| *details).unwrap_or_default();
        edit(&mut details);
        self.details = (details != Details::default()).then(|| Box::new(details));
    }

    /// Whether its object was edited to do without the name.
    pub fn has_dropped(&self, name: &Name) -> bool {
        matches!(self.part, Part::Gone(_)) && self.request.intent(name).is_none()
    }

    pub fn had_a_part(&self, tenure: &Ownership) -> bool {
        self.reached
            || tenure.holders().next().is_none()
            || tenure.holders().any(|holder| holder.is(&self.request.object))
    }

    /// Whether a write to the name is on its behalf.
    pub fn is_writing(&self) -> bool {
        matches!(self.part, Part::Asks(Placement::Target))
            && self.reason.severity() == Severity::Waiting
            && self.last.as_ref().is_some_and(|claim| !claim.is_empty())
    }
}

/// A name that the provider would not take.
pub(crate) struct Retry {
    pub outcome: Outcome,
    pub failures: u32,
    pub at: Instant,
}

/// Every name of a zone that is asked for, or ours. A tree would stand half empty.
pub(crate) type Slots = IndexMap<Name, Slot>;

#[derive(Default)]
pub(crate) struct Slot {
    pub askers: SmallVec<[Asker; 1]>,
    /// Whether any record or mark at the name is ours.
    pub is_owned: bool,
    pub owned_sets: u16,
    /// The sets that were ours when it was last planned.
    pub were_ours: Fingerprints,
    /// It has been in step since this process first saw it.
    pub was_in_step: bool,
    /// Its last plan found nothing to do, and nothing else has been asked since.
    pub is_in_step: bool,
    /// Only a read with a higher number is fresh enough to create or delete by.
    pub stale_up_to: u32,
    /// The number of the last read of just this name.
    pub read: u32,
    /// Accepted writes since the name was last in step.
    pub writes: u8,
    /// Accepted changes that the provider's servers do not have yet.
    pub unsynced: u8,
    pub check: Check,
}

impl Slot {
    /// Returns whether that can change the plan.
    pub fn place(&mut self, name: &Name, request: &Arc<DesiredRecords>, part: Part, is_new: bool) -> bool {
        let Some(asker) = self.askers.iter_mut().find(|asker| asker.request.object == request.object) else {
            self.askers.push(Asker {
                request: request.clone(),
                part,
                reason: Reason::Pending,
                last: is_new.then(Claim::default),
                reached: false,
                is_answering: false,
                is_withdrawn: false,
                is_released: false,
                details: None,
            });
            return true;
        };
        asker.is_withdrawn = false;
        asker.is_released &= matches!(part, Part::Gone(_));
        let old = std::mem::replace(&mut asker.request, request.clone());
        let is_same_ask = std::mem::replace(&mut asker.part, part) == part
            && old.intent(name) == request.intent(name)
            && (request.intent(name).is_some() || old.hold_on_unlisted() == request.hold_on_unlisted());
        if !is_same_ask {
            asker.set_outcome(Reason::Pending.into());
            asker.edit(|details| details.adjusted = None);
        }
        !is_same_ask || (old.adopt, old.retain, old.created) != (request.adopt, request.retain, request.created)
    }

    /// What is asked has changed, so earlier reads no longer count.
    pub fn start_over(&mut self, reads: u32) {
        self.stale_up_to = reads;
        self.writes = 0;
        self.is_in_step = false;
    }
}
