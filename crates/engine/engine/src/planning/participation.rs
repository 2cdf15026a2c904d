//! What each claimant does in the plan of a name: publish, hold, or take no part.

use std::time::Duration;

use zonewright_core::Claim;
use zonewright_core::ownership::{ObjectHash, Ownership};
use zonewright_core::placement::Placement;
use zonewright_core::plan::{ClaimIntent, hold_for_older_prefix};
use zonewright_core::{Certainty, Hold, HoldCause, Intent, Name, Outcome, Reason, RecordType};

use super::succession;
use super::{private, views};
use crate::context::Context;
use crate::zone::Zone;
use crate::zone::allowances::Request;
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

    /// Keeps what the claimant has published, and adds nothing.
    fn faulty(outcome: Outcome) -> Self {
        Self::Claims {
            claim_intent: ClaimIntent::Faulty(outcome),
            may_adopt: false,
            refusal: None,
        }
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
            let is_neighbour = claimant.last.is_none()
                && ownership
                    .holders()
                    .any(|holder| holder.is_in(&desired.object.namespace));
            let has_a_part = ownership.is_ours()
                && (claimant.reached_provider || claimant.is_holder(ownership) || is_neighbour);
            let doubt = desired
                .zones
                .as_ref()
                .and_then(|choice| choice.doubt.clone());
            match cx
                .selector
                .select(desired, name)
                .no_zone_reason
                .filter(|_| has_a_part)
            {
                Some(reason) => Participation::holds(
                    doubt.unwrap_or_else(|| Hold::new(HoldCause::Invalid, reason.message)),
                ),
                None => Participation::abstains(Certainty::Inferred),
            }
        }
        ClaimState::Active(Placement::Target)
            if let Some(twin) = succession::twin(zone, cx, name, ownership) =>
        {
            let message = format!("DNSZone {twin} stands for the same zone, and publishes it");
            Participation::Abstains(
                Outcome::new(Reason::NotApplicable, message),
                Certainty::Inferred,
            )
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
        return Some(Participation::faulty(refusal));
    }
    let Some(permitted) = permit.claim else {
        let refusal = permit.refusal.unwrap_or(Reason::NotAllowed.into());
        return Some(Participation::Abstains(refusal, Certainty::Inferred));
    };
    if zone.allowances.is_waiting(name, &desired.object.namespace) {
        return Some(Participation::Abstains(
            over_the_limit(zone, name, claimant),
            Certainty::Inferred,
        ));
    }
    let mut claim_intent = if zone.profile.capabilities.adjusts {
        match claimant.adjusted() {
            Some(Ok(adjusted)) => ClaimIntent::Publish(adjusted.clone()),
            Some(Err(why)) => ClaimIntent::Faulty(Outcome::new(Reason::Unsupported, why.as_str())),
            None => ClaimIntent::Faulty(zone.queue.adjustments.refusal(name)?.outcome.clone()),
        }
    } else {
        ClaimIntent::Publish(permitted)
    };
    let mut refusal = permit.refusal;
    if let ClaimIntent::Publish(allowed) = &claim_intent
        && let Some((rest, why)) = crossing(zone, cx, name, ownership, claimant, allowed)
    {
        if rest.is_empty() {
            return Some(Participation::faulty(why));
        }
        claim_intent = ClaimIntent::Publish(rest);
        refusal = refusal.or(Some(why));
    }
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
        refusal,
    })
}

/// What is left of `claim` if some of it would cross over: into a public zone, or to another
/// namespace's name. Nothing is left if the claimant is to keep what it has.
fn crossing(
    zone: &Zone,
    cx: &Context<'_>,
    name: &Name,
    ownership: &Ownership,
    claimant: &Claimant,
    claim: &Claim,
) -> Option<(Claim, Outcome)> {
    let guarded = private::guard(zone, cx, ownership, claimant.asked(name), claim);
    if guarded.as_ref().is_some_and(|(rest, _)| rest.is_empty()) {
        return guarded;
    }
    let Some(why) = views::rival(zone, cx, name, ownership, claimant) else {
        return guarded;
    };
    let has_addresses = ownership
        .address_holder()
        .is_some_and(|holder| holder.is_in(&claimant.object().namespace));
    let rest = claim
        .iter()
        .filter(|set| !has_addresses && !set.rtype.directs_clients());
    Some((rest.cloned().collect(), why))
}

fn over_the_limit(zone: &Zone, name: &Name, claimant: &Claimant) -> Outcome {
    let config = &zone.profile.config;
    let namespace = &claimant.object().namespace;
    match config
        .max_names(namespace, name)
        .filter(|_| zone.claims.is_planned_once())
    {
        Some(limit) => Outcome::new(
            Reason::NotAllowed,
            format!(
                "namespace {namespace} may have {limit} names in DNSZone {}; remove some, or have maxNames raised in allowedNamespaces",
                config.id
            ),
        ),
        None => Reason::Pending.into(),
    }
}

/// Counts the name for each namespace whose grant has a limit.
pub(super) fn count_against_grants(zone: &mut Zone, name: &Name, ownership: &Ownership) {
    let mut requests = Vec::<Request>::new();
    for claimant in zone
        .claims
        .claimants(name)
        .iter()
        .filter(|claimant| claimant.state == ClaimState::TARGET)
    {
        let namespace = &claimant.object().namespace;
        let Some(limit) = zone
            .profile
            .config
            .max_names(claimant.desired.grantee(), name)
        else {
            continue;
        };
        let is_published =
            claimant.has_values() || ownership.holders().any(|holder| holder.is_in(namespace));
        match requests
            .iter_mut()
            .find(|request| request.namespace == *namespace)
        {
            Some(request) => request.is_published |= is_published,
            None => requests.push(Request {
                namespace: namespace.clone(),
                limit,
                is_published,
            }),
        }
    }
    let may_fit = zone
        .allowances
        .set(name, requests, zone.claims.is_planned_once());
    zone.claims.mark_dirty(may_fit);
}

fn by_hold(zone: &Zone, cx: &Context<'_>, name: &Name, claimant: &Claimant) -> Participation {
    let Some(hold) = claimant.desired.hold_of(name) else {
        return Participation::abstains(Certainty::Inferred);
    };
    let has_run_out = hold.cause == HoldCause::NoAddress
        && claimant
            .held_since()
            .is_some_and(|since| time_left(cx, since).is_zero());
    if has_run_out || !zone.profile.config.admits(claimant.desired.grantee(), name) {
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
            let object = ObjectHash::of(claimant.object());
            let mut provenances = ownership.provenances().filter(|_| claimant.last.is_none());
            provenances
                .find_map(|provenance| provenance.held.get(&object))
                .map(|since| next_second.min(*since))
        };
        let since = match claimant.desired.hold_of(name).map(|hold| hold.cause) {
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
