//! From the engine's reports to the status of a DNSRecord.

use std::collections::{BTreeSet, HashMap};

use zonewright_api::DNSRecordStatus;
use zonewright_api::condition::{
    self, ConditionUpdate, HEALTHY, Observed, READY, RECORDS_PROGRAMMED,
};
use zonewright_api::hostname::{self, HostnameState, HostnameStatus};
use zonewright_api::routing::{self, AddressHealth};
use zonewright_core::{Name, Reason, Served, ZoneId};
use zonewright_engine::{NameReport, Report};

use crate::{Context, zones};
use zonewright_runtime::json_digest;

const MAX_SHOWN: usize = 3;
/// Stands for the names of an object that cannot be read.
const NO_NAME: &str = "-";

fn state(name: &NameReport) -> HostnameState {
    let NameReport {
        name,
        zone,
        outcome,
        served,
        zones,
    } = name.clone();
    HostnameState {
        hostname: name,
        zone,
        outcome,
        served,
        zones,
    }
}

pub fn states(report: &Report) -> Vec<HostnameState> {
    let nameless = report
        .nameless_fault()
        .map(|fault| HostnameState::new(NO_NAME.into(), None, fault, Served::Off));
    report.names.iter().map(state).chain(nameless).collect()
}

/// Whether some name reads `Pending` only because this process has not been through its zone yet.
pub fn is_loading(context: &Context, states: &[HostnameState]) -> bool {
    let is_unread = |zone: &ZoneId| context.zone_cache.is_catching_up(zone);
    states.iter().flat_map(HostnameState::by_zone).any(|state| {
        state.outcome.reason == Reason::Pending && state.zone.as_ref().is_none_or(is_unread)
    })
}

/// Gives `verdict` its say on each zone of a name whose servers have not been asked yet.
fn fill_verdicts(
    state: &mut HostnameState,
    verdict: impl Fn(&str, Option<&ZoneId>) -> Option<Served>,
) {
    let HostnameState {
        hostname,
        zone,
        outcome,
        served,
        zones,
    } = state;
    let each = zones
        .iter_mut()
        .map(|one| (Some(&one.zone), &one.outcome, &mut one.served));
    for (zone, outcome, served) in each.chain([(zone.as_ref(), &*outcome, served)]) {
        if outcome.reason == Reason::Programmed && *served == Served::Unchecked {
            *served = verdict(hostname, zone).unwrap_or(Served::Unchecked);
        }
    }
}

/// Until the name servers have been asked again, their last verdict on the same records stands.
pub fn keep_verdicts(states: &mut [HostnameState], old: &[HostnameStatus], generation: i64) {
    let verdicts: HashMap<_, _> = (old.iter().filter_map(|status| status.state(generation)))
        .flat_map(|state| state.by_zone())
        .filter(|old| old.outcome.reason == Reason::Programmed && old.served != Served::Off)
        .map(|old| ((old.hostname, old.zone), old.served))
        .collect();
    // Names that a long list left out were the least troubled.
    let unlisted = (hostname::is_cut_short(old)
        && verdicts.values().any(|served| *served == Served::Yes))
    .then_some(Served::Yes);
    let listed: BTreeSet<_> = old.iter().map(|status| status.hostname.as_str()).collect();
    for state in states {
        fill_verdicts(state, |hostname, zone| {
            let verdict = verdicts.get(&(hostname.to_owned(), zone.cloned()));
            verdict
                .or(unlisted.as_ref().filter(|_| !listed.contains(hostname)))
                .cloned()
        });
    }
}

/// The digest of the status that these states come to, if those that await a verdict were served.
pub fn digest_if_served(
    states: &[HostnameState],
    health: Vec<AddressHealth>,
    generation: i64,
) -> u64 {
    let mut states = states.to_vec();
    for state in &mut states {
        fill_verdicts(state, |_, _| Some(Served::Yes));
    }
    let observed = Observed {
        generation,
        now: jiff::Timestamp::UNIX_EPOCH,
    };
    digest(status(
        &DNSRecordStatus::default(),
        &states,
        health,
        None,
        observed,
    ))
}

/// Leaves out the times and the order of conditions, which depend on history.
pub fn digest(mut status: DNSRecordStatus) -> u64 {
    let of_hostnames = status.hostname_statuses.iter_mut().flat_map(|status| {
        status
            .zones
            .iter_mut()
            .map(|one| &mut one.conditions)
            .chain([&mut status.conditions])
    });
    for conditions in of_hostnames.chain([&mut status.conditions]) {
        conditions.sort_by(|one, other| one.type_.cmp(&other.type_));
        for condition in conditions.iter_mut() {
            condition.last_transition_time.0 = jiff::Timestamp::UNIX_EPOCH;
        }
    }
    json_digest(status)
}

/// `ready` replaces what the hostnames alone would make of `Ready`.
pub fn status(
    old: &DNSRecordStatus,
    states: &[HostnameState],
    health: Vec<AddressHealth>,
    ready: Option<ConditionUpdate>,
    observed: Observed,
) -> DNSRecordStatus {
    let summary = hostname::summarize(states);
    let ready = ready.or(summary.ready).unwrap_or_else(|| {
        let why = states
            .first()
            .map_or("it names no host", |state| &state.outcome.message);
        ConditionUpdate::no(
            Reason::NotApplicable,
            format!("nothing is published: {why}"),
        )
    });
    let mut conditions = old.conditions.clone();
    condition::set(&mut conditions, READY, Some(ready), observed);
    condition::set(
        &mut conditions,
        RECORDS_PROGRAMMED,
        summary.programmed,
        observed,
    );
    let hostname_statuses = hostname::statuses(&old.hostname_statuses, states, observed);
    let is_current = condition::current(&old.conditions, HEALTHY, observed.generation).is_some();
    let health = routing::listed(health, if is_current { &old.health } else { &[] });
    condition::set(
        &mut conditions,
        HEALTHY,
        routing::summarize(&health),
        observed,
    );
    DNSRecordStatus {
        conditions,
        hostnames: shown(states),
        hostname_statuses,
        health,
    }
}

fn shown(states: &[HostnameState]) -> String {
    let names: BTreeSet<_> = states.iter().map(|state| state.hostname.as_str()).collect();
    let first = names
        .iter()
        .copied()
        .take(MAX_SHOWN)
        .collect::<Vec<_>>()
        .join(",");
    if names.len() > MAX_SHOWN {
        format!("{first} + {} more", names.len() - MAX_SHOWN)
    } else {
        first
    }
}

/// The names of a deleted object whose removal the provider has not confirmed.
///
/// A zone that cannot be read confirms nothing, so the names that the object had there by its last
/// status count too.
pub fn leftovers(
    context: &Context,
    report: Option<&Report>,
    last_status: &[HostnameStatus],
) -> Vec<HostnameState> {
    let of_each_zone = |name: &NameReport| state(name).by_zone();
    let mut left: Vec<_> = report
        .iter()
        .flat_map(|report| &report.left_behind)
        .flat_map(of_each_zone)
        .collect();
    let asked = report
        .iter()
        .flat_map(|report| &report.names)
        .flat_map(of_each_zone)
        .map(|state| (state.hostname, state.zone));
    let had = last_status.iter().flat_map(|old| {
        old.zone_ids()
            .map(|zone| (old.hostname.clone(), Some(zone)))
    });
    let mut unconfirmed: BTreeSet<_> = asked.chain(had).collect();
    for state in &left {
        unconfirmed.remove(&(state.hostname.clone(), state.zone.clone()));
    }
    left.extend(unconfirmed.into_iter().filter_map(|(hostname, zone)| {
        let id = zone.as_ref()?;
        let is_unread = !context.engine.look_at(id, &Name::from_stored(&hostname));
        let outcome = zones::doubt(context, id).or(is_unread.then(|| Reason::Pending.into()))?;
        Some(HostnameState::new(hostname, zone, outcome, Served::Off))
    }));
    left.retain(|state| {
        state
            .zone
            .as_ref()
            .is_some_and(|zone| zones::may_hold_records(context, zone))
    });
    for state in left.iter_mut() {
        state.served = Served::Off;
    }
    left.sort_by(|one, other| (&one.hostname, &one.zone).cmp(&(&other.hostname, &other.zone)));
    left
}
