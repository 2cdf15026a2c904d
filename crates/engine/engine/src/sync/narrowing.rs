//! Narrows a failed call down to the name at fault, in the same way for every kind of call.

use zonewright_core::{Name, Outcome, Reason};
use zonewright_retry::Backoff;

use crate::context::Context;
use crate::zone::Zone;
use crate::zone::lanes::Lanes;

/// The calls that are made for names, in the order in which a name meets them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    LookUp,
    Adjust,
    Write,
}

impl Stage {
    pub const ALL: [Self; 3] = [Self::LookUp, Self::Adjust, Self::Write];

    pub fn lanes(self, zone: &mut Zone) -> &mut Lanes {
        match self {
            Self::LookUp => &mut zone.lookups.unknown,
            Self::Adjust => &mut zone.queue.adjustments,
            Self::Write => &mut zone.queue.writes,
        }
    }
}

/// Splits the names of a failed call, or sets its only name aside.
pub(super) fn narrow(
    zone: &mut Zone,
    cx: &Context<'_>,
    stage: Stage,
    names: Vec<Name>,
    outcome: Outcome,
    backoff: Backoff,
) {
    let were_fresh = !names.iter().any(|name| stage.lanes(zone).is_suspect(name));
    stage.lanes(zone).failed(&names);
    if let [name] = &names[..] {
        set_aside(zone, cx, stage, name, outcome, backoff);
    } else {
        for part in split(zone, names) {
            stage.lanes(zone).suspect(part);
        }
    }
    if were_fresh {
        stage.lanes(zone).suspect_the_backlog();
    }
}

/// Bad names come in groups, so the cut falls between namespaces if it can, or else between
/// objects.
fn split(zone: &Zone, mut names: Vec<Name>) -> [Vec<Name>; 2] {
    let object = |name: &Name| {
        zone.claims
            .claimants(name)
            .first()
            .map(|claimant| claimant.object())
    };
    let namespace = |name: &Name| object(name).map(|object| &object.namespace);
    names.sort_by_cached_key(|name| (namespace(name), object(name)));
    let middle = names.len() / 2;
    let nearest = |differ: &dyn Fn(&Name, &Name) -> bool| {
        let cuts = (1..names.len()).filter(|at| differ(&names[at - 1], &names[*at]));
        cuts.min_by_key(|at| at.abs_diff(middle))
    };
    let cut = nearest(&|one, other| namespace(one) != namespace(other))
        .or_else(|| nearest(&|one, other| object(one) != object(other)));
    let second = names.split_off(cut.unwrap_or(middle));
    [names, second]
}

/// Backs off from one name, so that the others go on.
pub(super) fn set_aside(
    zone: &mut Zone,
    cx: &Context<'_>,
    stage: Stage,
    name: &Name,
    outcome: Outcome,
    backoff: Backoff,
) {
    let retry_at = stage.lanes(zone).refuse(name, outcome, backoff, cx.now);
    zone.claims.set_timer(name, retry_at);
    zone.claims.mark_dirty([name.clone()]);
    // Such a name is not planned, which is what tells of any other.
    if let Some(state) = zone.claims.get(name).filter(|_| stage == Stage::LookUp) {
        cx.notifier.objects(state.objects());
    }
}

/// The zone can be read again, so names that were blamed meanwhile may have been innocent.
pub(super) fn pardon(zone: &mut Zone, cx: &Context<'_>) {
    for stage in Stage::ALL {
        let refusals = stage.lanes(zone).refusals().iter();
        let innocent = refusals.filter(|(_, refusal)| refusal.outcome.reason != Reason::Refused);
        let names: Vec<_> = innocent.map(|(name, _)| name.clone()).collect();
        for name in &names {
            stage.lanes(zone).retry_now(name, cx.now);
        }
        zone.claims.mark_dirty(names);
    }
}
