//! What each claimant does in the plan of a name: publish, hold, or take no part.

use std::time::Duration;

use zonewright_core::ownership::{ObjectHash, Ownership};
use zonewright_core::placement::Placement;
use zonewright_core::plan::{ClaimIntent, hold_for_older_prefix};
use zonewright_core::{
    Certainty, DesiredRecords, Hold, HoldCause, Intent, Name, Outcome, Reason, RecordType,
};

use super::succession;
use crate::context::Context;
use crate::zone::Zone;
use crate::zone::claimant::{ClaimState, Claimant};

pub(super) enum Participation {
    /// The claimant takes part, though some of its claim may be refused.
    Claims {
        claim_intent: ClaimIntent,
        may_adopt: bool,
        refusal: Option<Outcome>,
    },
    /// The claimant takes no part. If that removes the name, this is how sure we are.
    Abstains(Outcome, Certainty),
}

impl Participation {
    fn holds(hold: Hold) -> Self {
        Self::Claims {
            claim_intent: ClaimIntent::Hold(hold),
            may_adopt: false,
            refusal: None,
        }
    }

    fn abstains(certainty: Certainty) -> Self {
        Self::Abstains(Reason::Pending.into(), certainty)
    }

    pub fn is_claim(&self) -> bool {
        matches!(self, Self::Claims { .. })
    }
}

/// `None` until the provider has adjusted the claim.
pub(super) fn participation(
    zone: &Zone,
    cx: &Context<'_>,
    name: &Name,
    ownership: &Ownership,
    claimant: &Claimant,
) -> Option<Participation> {
    if let Some(successor) = succession::awaited_successor(zone, cx, name, ownership, claimant) {
        let message = format!("it stays until DNSZone {successor} has published it");
        return Some(Participation::holds(Hold::new(
            HoldCause::Unreadable,
            message,
        )));
    }
    let desired = &claimant.desired;
    Some(match claimant.state {
        ClaimState::Withdrawn(certainty) => Participation::abstains(certainty),
        ClaimState::Active(Placement::Retiring) => Participation::abstains(Certainty::Inferred),
        ClaimState::Active(Placement::Previous)
            if !succession::is_kept_for(ownership, claimant)
                && !succession::is_inherited(zone, cx, name, claimant) =>
        {
            Participation::abstains(Certainty::Inferred)
        }
        ClaimState::Active(Placement::Previous)
            if succession::has_moved_below(zone, cx, name, desired) =>
        {
            Participation::abstains(Certainty::Witnessed)
        }
        // A typo in `zoneRef` or the view selects no zone, and must not take published records
        // away.
        ClaimState::Active(Placement::Unselected) => {
            let has_a_part =
                ownership.is_ours() && (claimant.reached_provider || claimant.is_holder(ownership));
            match cx
                .selector
                .select(desired, name)
                .no_zone_reason
                .filter(|_| has_a_part)
            {
                Some(reason) => Participation::holds(Hold::new(HoldCause::Invalid, reason.message)),
                None => Participation::abstains(Certainty::Inferred),
            }
        }
        ClaimState::Active(_) => return by_intent(zone, cx, name, ownership, claimant),
    })
}

fn by_intent(
    zone: &Zone,
    cx: &Context<'_>,
    name: &Name,
    ownership: &Ownership,
    claimant: &Claimant,
) -> Option<Participation> {
    let desired = &claimant.desired;
    let Some(Intent::Publish(claim)) = desired.intent(name) else {
        return Some(by_hold(zone, cx, name, claimant));
    };
    if let Some(hold) = zone
        .view()
        .and_then(|view| hold_for_older_prefix(view, name, ownership, desired, claim))
    {
        return Some(Participation::holds(hold));
    }
    let permit = zone.profile.config.permit(desired, name, claim);
    if let Some(refusal) = permit.refusal.clone().filter(|_| permit.is_undecided) {
        return Some(Participation::Claims {
            claim_intent: ClaimIntent::Faulty(refusal),
            may_adopt: false,
            refusal: None,
        });
    }
    let Some(permitted) = permit.claim else {
        let refusal = permit.refusal.unwrap_or(Reason::NotAllowed.into());
        return Some(Participation::Abstains(refusal, Certainty::Inferred));
    };
    let claim_intent = if zone.profile.capabilities.adjusts {
        match claimant.adjusted() {
            Some(Ok(adjusted)) => ClaimIntent::Publish(adjusted.clone()),
            Some(Err(why)) => ClaimIntent::Faulty(Outcome::new(Reason::Unsupported, why.as_str())),
            None => ClaimIntent::Faulty(zone.queue.adjustments.refusal(name)?.outcome.clone()),
        }
    } else {
        ClaimIntent::Publish(permitted)
    };
    if let ClaimIntent::Publish(claim) = &claim_intent
        && let Some(refusal) = zone.queue.writes.partial_refusal(name, cx.now)
        && let Some((rest, lost)) = refusal.types.take_from(claim)
    {
        let message = format!(
            "its {} record is left out: {}",
            RecordType::list(lost),
            refusal.outcome.message
        );
        let outcome = Outcome::new(refusal.outcome.reason, message);
        return Some(if rest.is_empty() {
            Participation::Abstains(outcome, Certainty::Inferred)
        } else {
            Participation::Claims {
                claim_intent: ClaimIntent::Publish(rest),
                may_adopt: permit.may_adopt,
                refusal: Some(outcome),
            }
        });
    }
    Some(Participation::Claims {
        claim_intent,
        may_adopt: permit.may_adopt,
        refusal: permit.refusal,
    })
}

fn by_hold(zone: &Zone, cx: &Context<'_>, name: &Name, claimant: &Claimant) -> Participation {
    let Some(hold) = hold_of(&claimant.desired, name) else {
        return Participation::abstains(Certainty::Inferred);
    };
    let has_run_out = hold.cause == HoldCause::NoAddress
        && claimant
            .held_since()
            .is_some_and(|since| time_left(cx, since).is_zero());
    if has_run_out
        || !zone
            .profile
            .config
            .admits(&claimant.object().namespace, name)
    {
        let reason = if hold.cause == HoldCause::Invalid {
            Reason::Invalid
        } else {
            Reason::Pending
        };
        return Participation::Abstains(Outcome::new(reason, &*hold.message), Certainty::Inferred);
    }
    Participation::holds(hold)
}

/// Starts and stops the clocks of the holds that can run out.
pub(super) fn time_holds(zone: &mut Zone, cx: &Context<'_>, name: &Name, ownership: &Ownership) {
    // Rounded up, so that no hold ends early.
    let next_second = cx.settings.clock.at(cx.now).as_secs() + 1;
    let mut started = Vec::new();
    for claimant in zone.claims.claimants_mut(name) {
        let noted = || {
            let held = &ownership
                .provenance()
                .filter(|_| claimant.last.is_none())?
                .held;
            held.get(&ObjectHash::of(claimant.object()))
                .map(|since| next_second.min(*since))
        };
        let since = match hold_of(&claimant.desired, name).map(|hold| hold.cause) {
            Some(HoldCause::NoAddress) => {
                claimant.held_since().or_else(noted).or(Some(next_second))
            }
            // That something cannot be read does not show that the address is back.
            Some(HoldCause::Unreadable) => claimant.held_since().or_else(noted),
            Some(HoldCause::Invalid) | None => None,
        };
        if since != claimant.held_since() {
            claimant.set_held_since(since);
            started.extend(since);
        }
    }
    for since in started {
        zone.claims.set_timer(name, cx.now + time_left(cx, since));
    }
}

/// Until a hold that began at `since` runs out.
fn time_left(cx: &Context<'_>, since: u64) -> Duration {
    Duration::from_secs(since)
        .saturating_add(cx.settings.hold_limit)
        .saturating_sub(cx.settings.clock.at(cx.now))
}

fn hold_of(desired: &DesiredRecords, name: &Name) -> Option<Hold> {
    match desired.intent(name) {
        Some(Intent::Hold(hold)) => Some(hold.clone()),
        Some(Intent::Publish(_)) => None,
        None => desired.hold_on(name),
    }
}
