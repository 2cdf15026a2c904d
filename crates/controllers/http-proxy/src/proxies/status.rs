//! From a plan and the engine's reports on it to a proxy's status.

use std::collections::BTreeMap;

use zonewright_api::condition::{
    self, ConditionReason, ConditionUpdate, READY, RECORDS_PROGRAMMED,
};
use zonewright_api::hostname::{self, HostnameState, explain};
use zonewright_api::proxy::{
    ACCEPTED, AVAILABLE, CERTIFICATE_READY, CERTIFICATES_READY, HOSTNAMES_VERIFIED,
    HTTPProxyStatus, PROGRAMMED,
};
use zonewright_core::{Name, Outcome, Reason, Served};
use zonewright_engine::Report;
use zonewright_runtime::Lifecycle;
use zonewright_zones::{Context, blocked, is_loading, keep_verdicts, leftovers, states};

use super::certificates;
use super::claims::HostnameClaim;
use super::plan::Plan;
use super::routing::Routing;

/// The engine's answers to a plan's two requests.
pub struct Reports {
    pub canonical: Report,
    pub custom: Report,
}

impl Reports {
    /// `None` if a newer plan has been submitted.
    pub fn on(context: &Context, plan: &Plan) -> Option<Self> {
        let [canonical, custom] = plan.desired_records().map(|desired| {
            context
                .engine
                .report(&desired.object)
                .filter(|report| report.desired == *desired)
        });
        Some(Self {
            canonical: canonical?,
            custom: custom?,
        })
    }
}

/// What is known of a proxy's names in DNS.
pub struct Hostnames {
    canonical: Vec<HostnameState>,
    custom: Vec<HostnameState>,
    /// Some are as the last status had them, because this process has not been through their zone
    /// yet.
    pub is_loading: bool,
}

impl Hostnames {
    pub fn new(context: &Context, plan: &Plan, reports: &Reports) -> Self {
        let proxy = &plan.proxy;
        let generation = plan.custom.generation;
        let mut canonical = states(&reports.canonical);
        let mut custom = states(&reports.custom);
        // The hold on a withheld name is worth showing only if it keeps something.
        custom.retain(|state| {
            state.outcome.reason == Reason::Stale
                || plan
                    .hostname_claims
                    .get(state.hostname.as_str())
                    .is_none_or(HostnameClaim::is_held)
        });
        canonical.retain(|_| proxy.canonical.is_some());
        custom.retain(|state| Name::parse(&state.hostname).is_ok());
        let mut is_any_loading = false;
        let recorded = proxy.recorded();
        for (states, is_canonical) in [(&mut canonical, true), (&mut custom, false)] {
            keep_verdicts(states, proxy.last_statuses(), generation);
            for state in states
                .iter_mut()
                .filter(|state| is_loading(context, std::slice::from_ref(state)))
            {
                let old = proxy
                    .last_statuses()
                    .iter()
                    .find(|old| old.hostname == state.hostname && old.zone.is_some());
                let old =
                    old.filter(|old| is_canonical || recorded.contains(old.hostname.as_str()));
                if let Some(old) = old.and_then(|old| old.state(generation)) {
                    *state = old;
                    is_any_loading = true;
                }
            }
        }
        let unasked: Vec<_> = unasked(plan)
            .filter(|(name, _)| !custom.iter().any(|state| state.hostname == *name))
            .collect();
        custom.extend(
            unasked
                .into_iter()
                .map(|(hostname, outcome)| withheld(context, plan, hostname, outcome)),
        );
        custom.sort_by(|one, other| one.hostname.cmp(&other.hostname));
        custom.dedup_by(|one, other| one.hostname == other.hostname);
        let outside = custom
            .iter_mut()
            .filter(|state| state.outcome.reason == Reason::NotApplicable);
        for (state, target) in outside.zip(proxy.canonical.iter().cycle()) {
            state.outcome.message =
                format!("{}; point a CNAME at {target}", state.outcome.message).into();
        }
        Self {
            canonical,
            custom,
            is_loading: is_any_loading,
        }
    }

    /// The canonical hostname is left out: it is never the tenant's failure.
    pub fn programmed(&self) -> Option<ConditionUpdate> {
        hostname::summarize(&self.custom).programmed
    }

    /// Every other name leads to the canonical one, so nothing is ready without it.
    fn canonical_ready(&self) -> Option<ConditionUpdate> {
        let state = self.canonical.first()?;
        if state.outcome.reason == Reason::Programmed {
            return hostname::summarize(&self.canonical).ready;
        }
        let why = explain(
            [(
                state.hostname.as_str(),
                ConditionUpdate::from(&state.outcome),
            )]
            .into_iter(),
        );
        Some(ConditionUpdate::no(Reason::Pending, why))
    }
}

/// The hostnames that were not asked of the engine, and why.
fn unasked(plan: &Plan) -> impl Iterator<Item = (String, Outcome)> {
    let withheld = plan.hostname_claims.iter().filter_map(|(name, claim)| {
        let outcome = match claim {
            HostnameClaim::InUse(holder) => Outcome::new(
                Reason::Conflict,
                format!("the name is held by HTTPProxy {holder}"),
            ),
            HostnameClaim::Withheld(ownership) => {
                Outcome::new(ownership.fault().0, ownership.fault().1)
            }
            HostnameClaim::Claimed | HostnameClaim::Kept(_) => return None,
        };
        Some((name.to_string(), outcome))
    });
    let unaccepted = plan
        .proxy
        .spec
        .as_ref()
        .err()
        .into_iter()
        .flat_map(|fault| {
            let spelled = |text: &String| {
                Name::parse(text).map_or_else(|_| text.clone(), |name| name.to_string())
            };
            let hostnames = plan.proxy.object.spec.hostnames.iter().map(spelled);
            hostnames.map(|hostname| {
                (
                    hostname,
                    Outcome::new(Reason::Invalid, fault.message.as_str()),
                )
            })
        });
    withheld.chain(unaccepted)
}

/// A name outside every zone would get no record anyway, so it is not counted.
fn withheld(context: &Context, plan: &Plan, hostname: String, outcome: Outcome) -> HostnameState {
    let (zone, outcome) =
        match Name::parse(&hostname).map(|name| context.engine.home_of(&plan.custom, &name)) {
            Ok(Ok(zone)) => (Some(zone), outcome),
            Ok(Err(no_zone_reason)) => (None, no_zone_reason),
            Err(_) => (None, outcome),
        };
    HostnameState::new(hostname, zone, outcome, Served::Off)
}

/// A hostname's `Available`.
fn available(claim: &HostnameClaim) -> ConditionUpdate {
    match claim {
        HostnameClaim::Claimed => ConditionUpdate::yes(ConditionReason::Claimed, ""),
        HostnameClaim::Kept(_) => ConditionUpdate::yes(
            ConditionReason::Claimed,
            "it is kept until the grace is over, or a proxy with a verified Domain asks for it",
        ),
        _ => verified(claim),
    }
}

/// A hostname's part in `HostnamesVerified`.
fn verified(claim: &HostnameClaim) -> ConditionUpdate {
    match claim {
        HostnameClaim::Claimed => ConditionUpdate::yes(ConditionReason::HostnamesVerified, ""),
        HostnameClaim::InUse(holder) => ConditionUpdate::no(
            ConditionReason::HostnameInUse,
            format!("HTTPProxy {holder} has it"),
        ),
        HostnameClaim::Kept(ownership) | HostnameClaim::Withheld(ownership) => {
            ConditionUpdate::no(ownership.fault().0, ownership.fault().1)
        }
    }
}

fn is_pending(update: &ConditionUpdate) -> bool {
    update.reason == Reason::Pending
}

fn hostnames_verified(plan: &Plan) -> Option<ConditionUpdate> {
    if let Err(fault) = &plan.proxy.spec {
        return Some(fault.clone()).filter(|_| !plan.proxy.object.spec.hostnames.is_empty());
    }
    plan.hostname_claims.keys().next()?;
    let findings = plan
        .hostname_claims
        .iter()
        .map(|(name, claim)| (name.as_str(), verified(claim)));
    let mut faults: Vec<_> = findings.filter(|(_, update)| !update.holds()).collect();
    faults.sort_by_key(|(_, update)| is_pending(update));
    let reason = match faults.first() {
        None => {
            return Some(ConditionUpdate::yes(
                ConditionReason::HostnamesVerified,
                "every hostname is owned, and accepted for this proxy",
            ));
        }
        Some((_, worst)) if worst.reason == Reason::DomainNotVerified => {
            ConditionReason::UnverifiedHostnamesPresent
        }
        Some((_, worst)) => worst.reason.clone(),
    };
    Some(ConditionUpdate::no(reason, explain(faults.into_iter())))
}

/// `no_domain` says why a Domain cannot be made. `certificates` has an entry for each served name;
/// `None` without an issuer.
pub fn status(
    plan: &Plan,
    hostnames: &Hostnames,
    routing: Routing,
    no_domain: Option<ConditionUpdate>,
    certificates: Option<BTreeMap<&str, ConditionUpdate>>,
) -> HTTPProxyStatus {
    let old = plan.proxy.object.status.clone().unwrap_or_default();
    let observed = plan.proxy.object.metadata.observed();
    let mut states = [&*hostnames.custom, &*hostnames.canonical].concat();
    states.sort_by(|one, other| one.hostname.cmp(&other.hostname));
    let mut hostname_statuses = hostname::statuses(&old.hostname_statuses, &states, observed);
    for status in &mut hostname_statuses {
        let hostname = status.hostname.as_str();
        let certificate = certificates
            .as_ref()
            .and_then(|found| found.get(hostname))
            .cloned();
        condition::set(
            &mut status.conditions,
            AVAILABLE,
            plan.hostname_claims.get(hostname).map(available),
            observed,
        );
        condition::set(
            &mut status.conditions,
            CERTIFICATE_READY,
            certificate,
            observed,
        );
    }
    let certificates = certificates::summary(certificates.map(|found| found.into_iter().collect()));
    let verified = no_domain.or_else(|| hostnames_verified(plan));
    let ready = readiness([
        Some(routing.accepted.clone()),
        hostname::summarize(&hostnames.custom).ready,
        verified.clone(),
        Some(routing.programmed.clone()),
        hostnames.canonical_ready(),
        Some(certificates.clone()),
    ]);
    let mut conditions = old.conditions;
    for (kind, update) in [
        (READY, Some(ready)),
        (ACCEPTED, Some(routing.accepted)),
        (PROGRAMMED, Some(routing.programmed)),
        (HOSTNAMES_VERIFIED, verified),
        (CERTIFICATES_READY, Some(certificates)),
        (RECORDS_PROGRAMMED, hostnames.programmed()),
    ] {
        condition::set(&mut conditions, kind, update, observed);
    }
    HTTPProxyStatus {
        canonical_hostname: plan.proxy.canonical.as_ref().map(Name::to_string),
        conditions,
        hostname_statuses,
    }
}

/// The first thing that needs a person, or else the first that we wait for.
fn readiness(parts: [Option<ConditionUpdate>; 6]) -> ConditionUpdate {
    let as_wait =
        |update: ConditionUpdate| match update.reason == ConditionReason::CertificatesPending {
            true => ConditionUpdate::no(Reason::Pending, update.message),
            false => update,
        };

    let unmet = parts
        .into_iter()
        .flatten()
        .filter(|update| !update.holds())
        .map(as_wait);
    unmet
        .min_by_key(|update| update.reason.is_transient())
        .unwrap_or_else(|| ConditionUpdate::yes(ConditionReason::Ready, ""))
}

/// The status of a deleted proxy; `None` once none of its records is left.
pub fn deleting(context: &Context, plan: &Plan, reports: &Reports) -> Option<HTTPProxyStatus> {
    let mut status = plan.proxy.object.status.clone().unwrap_or_default();
    let observed = plan.proxy.object.metadata.observed();
    let mut published = status.hostname_statuses.clone();
    published.retain(|old| {
        condition::find(&old.conditions, AVAILABLE).is_none_or(|found| found.holds())
    });
    let mut left = leftovers(context, Some(&reports.custom), &published);
    left.extend(leftovers(context, Some(&reports.canonical), &[]));
    left.sort_by(|one, other| one.hostname.cmp(&other.hostname));
    left.dedup_by(|one, other| (&one.hostname, &one.zone) == (&other.hostname, &other.zone));
    left.first()?;
    let names = explain(
        left.iter()
            .map(|name| (name.hostname.as_str(), (&name.outcome).into())),
    );
    let is_under_way = left
        .iter()
        .all(|name| name.outcome.reason == Reason::Pending);
    let ready = if is_under_way {
        ConditionUpdate::no(ConditionReason::Deleting, format!("removing {names}"))
    } else {
        blocked(&names)
    };
    status
        .conditions
        .retain(|condition| condition.type_ == READY);
    condition::set(&mut status.conditions, READY, Some(ready), observed);
    status.hostname_statuses = hostname::statuses(&status.hostname_statuses, &left, observed);
    Some(status)
}
