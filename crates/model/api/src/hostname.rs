//! The status of each hostname, and the summaries that every kind draws from them.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt::Display;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use zonewright_core::ZoneState;
use zonewright_core::{Outcome, Reason, Served, Severity, ZoneId};

use crate::condition::{
    self, Condition, ConditionReason, ConditionUpdate, Observed, RECORD_PROGRAMMED, RECORD_SERVED,
    Status,
};

/// The most hostnames listed in one status, which must fit in one object.
pub const MAX_LISTED: usize = 500;
/// The most hostnames named in one message.
const MAX_NAMED: usize = 20;

/// What became of one hostname.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct HostnameStatus {
    /// The name, in lower case and without a final dot.
    pub hostname: String,
    /// The DNSZone that it falls in, as `NAMESPACE/NAME`. Of several, the one where it fares worst.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// `DNSRecordProgrammed` says whether the provider has accepted the name's records, and
    /// `DNSRecordServed` whether every authoritative server answers with them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
    /// For a name in several views, or at several providers, how it fares in each DNSZone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub zones: Vec<HostnameInZone>,
}

/// What became of a hostname in one of its zones.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct HostnameInZone {
    /// The DNSZone, as `NAMESPACE/NAME`.
    pub zone: String,
    /// Its DNSProvider.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// `DNSRecordProgrammed` and `DNSRecordServed`, for this zone alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
}

/// What is known of one hostname now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostnameState {
    pub hostname: String,
    pub zone: Option<ZoneId>,
    pub outcome: Outcome,
    pub served: Served,
    /// Each of several zones. Empty for a name that has one.
    pub zones: Vec<ZoneState>,
}

impl HostnameState {
    /// For a name with at most one zone.
    pub fn new(hostname: String, zone: Option<ZoneId>, outcome: Outcome, served: Served) -> Self {
        Self {
            hostname,
            zone,
            outcome,
            served,
            zones: Vec::new(),
        }
    }

    /// One state for each of the name's zones.
    pub fn by_zone(&self) -> Vec<Self> {
        let one = |state: &ZoneState| {
            Self::new(
                self.hostname.clone(),
                Some(state.zone.clone()),
                state.outcome.clone(),
                state.served.clone(),
            )
        };
        if self.zones.is_empty() {
            vec![self.clone()]
        } else {
            self.zones.iter().map(one).collect()
        }
    }

    fn conditions(&self, old: Option<&Vec<Condition>>, observed: Observed) -> Vec<Condition> {
        let mut conditions = old.cloned().unwrap_or_default();
        condition::set(
            &mut conditions,
            RECORD_PROGRAMMED,
            Some((&self.outcome).into()),
            observed,
        );
        condition::set(
            &mut conditions,
            RECORD_SERVED,
            self.served_finding(),
            observed,
        );
        conditions
    }

    /// The hostname's `DNSRecordServed`; none where verification is off or there is no zone to ask.
    fn served_finding(&self) -> Option<ConditionUpdate> {
        Some(match &self.served {
            _ if self.zone.is_none() => return None,
            Served::Off => return None,
            Served::Yes => ConditionUpdate::yes(ConditionReason::Served, ""),
            Served::Unchecked => ConditionUpdate::new(
                Status::Unknown,
                ConditionReason::Unchecked,
                "the name servers have not been asked yet",
            ),
            Served::Propagating(message) => {
                ConditionUpdate::no(ConditionReason::Propagating, &**message)
            }
            Served::Mismatch(message) => ConditionUpdate::no(ConditionReason::Mismatch, &**message),
            Served::Unresolvable(message) => {
                ConditionUpdate::no(ConditionReason::Unresolvable, &**message)
            }
            Served::NotDelegated(message) => {
                ConditionUpdate::no(ConditionReason::NotDelegated, &**message)
            }
            Served::Unknown(message) => {
                ConditionUpdate::new(Status::Unknown, ConditionReason::Unreachable, &**message)
            }
        })
    }
}

impl HostnameStatus {
    /// What this status says, if it speaks of `generation`.
    pub fn state(&self, generation: i64) -> Option<HostnameState> {
        let in_zone = |one: &HostnameInZone| {
            let (outcome, served) = read(&one.conditions, generation)?;
            Some(ZoneState {
                zone: ZoneId(one.zone.as_str().into()),
                provider: one.provider.clone(),
                outcome,
                served,
            })
        };
        let (outcome, served) = read(&self.conditions, generation)?;
        Some(HostnameState {
            hostname: self.hostname.clone(),
            zone: self.zone.as_deref().map(|zone| ZoneId(zone.into())),
            outcome,
            served,
            zones: self.zones.iter().filter_map(in_zone).collect(),
        })
    }

    /// Every DNSZone that it names.
    pub fn zone_ids(&self) -> impl Iterator<Item = ZoneId> {
        self.zone
            .iter()
            .chain(self.zones.iter().map(|one| &one.zone))
            .map(|id| ZoneId(id.into()))
    }
}

fn read(conditions: &[Condition], generation: i64) -> Option<(Outcome, Served)> {
    let programmed = condition::current(conditions, RECORD_PROGRAMMED, generation)?;
    let ConditionReason::Outcome(reason) = programmed.reason else {
        return None;
    };
    let served =
        condition::current(conditions, RECORD_SERVED, generation).map_or(Served::Off, |served| {
            let message = served.message.as_str().into();
            match served.reason {
                ConditionReason::Served => Served::Yes,
                ConditionReason::Propagating => Served::Propagating(message),
                ConditionReason::Mismatch => Served::Mismatch(message),
                ConditionReason::Unresolvable => Served::Unresolvable(message),
                ConditionReason::NotDelegated => Served::NotDelegated(message),
                ConditionReason::Unreachable => Served::Unknown(message),
                _ => Served::Unchecked,
            }
        });
    Some((Outcome::new(reason, programmed.message.as_str()), served))
}

/// Whether the statuses may leave some hostnames out.
pub fn is_cut_short(statuses: &[HostnameStatus]) -> bool {
    statuses.len()
        >= MAX_LISTED
            / statuses
                .iter()
                .map(|status| 1 + status.zones.len())
                .max()
                .unwrap_or(1)
}

/// One status for each state, keeping the transition times, and any further conditions, of the
/// `old` ones.
pub fn statuses(
    old: &[HostnameStatus],
    states: &[HostnameState],
    observed: Observed,
) -> Vec<HostnameStatus> {
    let old: HashMap<_, _> = old.iter().map(|old| (old.hostname.as_str(), old)).collect();
    let mut listed: Vec<&HostnameState> = states.iter().collect();
    let room = MAX_LISTED
        / states
            .iter()
            .map(|state| 1 + state.zones.len())
            .max()
            .unwrap_or(1);
    if listed.len() > room {
        listed.sort_by_key(|state| {
            (
                Reverse(state.outcome.severity()),
                state.served == Served::Yes,
            )
        });
        listed.truncate(room);
        listed.sort_by_key(|state| &state.hostname);
    }
    let status = |state: &HostnameState| {
        let old = old.get(state.hostname.as_str());
        let in_zone = |(one, alone): (&ZoneState, HostnameState)| {
            let old = old.and_then(|old| old.zones.iter().find(|old| old.zone == *one.zone.0));
            HostnameInZone {
                zone: one.zone.to_string(),
                provider: one.provider.clone(),
                conditions: alone.conditions(old.map(|old| &old.conditions), observed),
            }
        };
        HostnameStatus {
            hostname: state.hostname.clone(),
            zone: state.zone.as_ref().map(ToString::to_string),
            conditions: state.conditions(old.map(|old| &old.conditions), observed),
            zones: state
                .zones
                .iter()
                .zip(state.by_zone())
                .map(in_zone)
                .collect(),
        }
    };
    listed.into_iter().map(status).collect()
}

/// What some hostnames come to, together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// `DNSRecordsProgrammed`; none if no hostname is counted.
    pub programmed: Option<ConditionUpdate>,
    /// The hostnames' part in `Ready`; none if no hostname is counted.
    pub ready: Option<ConditionUpdate>,
}

pub fn summarize(states: &[HostnameState]) -> Summary {
    let worst = states
        .iter()
        .map(|state| state.outcome.severity())
        .max()
        .unwrap_or(Severity::NotCounted);
    let troubles = || {
        let mut troubled: Vec<_> = states
            .iter()
            .filter(|state| state.outcome.severity() > Severity::Done)
            .collect();
        troubled.sort_by_key(|state| Reverse(state.outcome.severity()));
        explain(troubled.into_iter().map(|state| {
            (
                state.hostname.as_str(),
                ConditionUpdate::from(&state.outcome),
            )
        }))
    };
    let programmed = match worst {
        Severity::NotCounted => {
            return Summary {
                programmed: None,
                ready: None,
            };
        }
        Severity::Done => ConditionUpdate::yes(ConditionReason::AllRecordsProgrammed, ""),
        Severity::Held => ConditionUpdate::new(Status::Unknown, Reason::Stale, troubles()),
        Severity::Waiting => ConditionUpdate::no(Reason::Pending, troubles()),
        Severity::Failed => ConditionUpdate::no(ConditionReason::PartialFailure, troubles()),
    };
    let ready = if programmed.holds() {
        all_served(states)
    } else {
        programmed.clone()
    };
    Summary {
        programmed: Some(programmed),
        ready: Some(ready),
    }
}

fn all_served(states: &[HostnameState]) -> ConditionUpdate {
    let counted = states
        .iter()
        .filter(|state| state.outcome.severity() == Severity::Done);
    let findings =
        counted.filter_map(|state| Some((state.hostname.as_str(), state.served_finding()?)));
    let mut unserved: Vec<_> = findings.filter(|(_, update)| !update.holds()).collect();
    unserved.sort_by_key(|(_, update)| update.status != Status::False);
    match unserved
        .first()
        .map(|(_, worst)| (worst.status, worst.reason.clone()))
    {
        None => ConditionUpdate::yes(ConditionReason::Ready, ""),
        Some((status, reason)) => {
            ConditionUpdate::new(status, reason, explain(unserved.into_iter()))
        }
    }
}

/// Names each hostname with its reason and message.
pub fn explain<'a>(updates: impl ExactSizeIterator<Item = (&'a str, ConditionUpdate)>) -> String {
    enumerate(updates.map(|(hostname, update)| (hostname, update.reason, update.message)))
}

/// As [`explain`], with any word in the place of the reason.
pub(crate) fn enumerate<'a>(
    items: impl ExactSizeIterator<Item = (&'a str, impl Display, String)>,
) -> String {
    let unnamed = items.len().saturating_sub(MAX_NAMED);
    let named = items
        .take(MAX_NAMED)
        .map(|(hostname, word, message)| match message.as_str() {
            "" => format!("{hostname}: {word}"),
            message => format!("{hostname}: {word}: {message}"),
        });
    named
        .chain((unnamed > 0).then(|| format!("and {unnamed} more")))
        .collect::<Vec<_>>()
        .join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    const STAMP: Observed = Observed {
        generation: 1,
        now: jiff::Timestamp::UNIX_EPOCH,
    };

    fn states(reasons: &[Reason]) -> Vec<HostnameState> {
        let state = |(at, reason): (usize, &Reason)| HostnameState {
            hostname: format!("n{at}.example.com"),
            zone: Some(ZoneId::of("dns", "example")),
            outcome: Outcome::new(*reason, "words"),
            served: Served::Yes,
            zones: Vec::new(),
        };
        reasons.iter().enumerate().map(state).collect()
    }

    #[test]
    fn the_worst_hostname_decides_the_summary() {
        use Reason::*;
        let summary = |reasons| {
            summarize(&states(reasons))
                .programmed
                .map(|found| (found.status, found.reason))
        };
        assert_eq!(summary(&[]), None);
        assert_eq!(summary(&[NotApplicable]), None);
        assert_eq!(
            summary(&[NotApplicable, Programmed]),
            Some((Status::True, ConditionReason::AllRecordsProgrammed))
        );
        assert_eq!(
            summary(&[Programmed, Stale]),
            Some((Status::Unknown, Stale.into()))
        );
        assert_eq!(
            summary(&[Stale, ProviderUnavailable]),
            Some((Status::False, Pending.into()))
        );
        assert_eq!(
            summary(&[Pending, Conflict]),
            Some((Status::False, ConditionReason::PartialFailure))
        );
    }

    #[test]
    fn a_failure_names_its_hostname_and_not_the_good_ones() {
        let summary = summarize(&states(&[Reason::Programmed, Reason::Conflict]));
        assert_eq!(
            summary.ready.unwrap().message,
            "n1.example.com: Conflict: words"
        );
    }

    #[test]
    fn ready_waits_for_the_name_servers_unless_verification_is_off() {
        let mut states = states(&[Reason::Programmed]);
        for (served, ready) in [
            (Served::Unchecked, false),
            (Served::Mismatch("".into()), false),
            (Served::Off, true),
        ] {
            states[0].served = served;
            assert_eq!(summarize(&states).ready.unwrap().holds(), ready);
        }
    }

    #[test]
    fn a_long_list_keeps_its_failures() {
        let mut reasons = vec![Reason::Programmed; 2 * MAX_LISTED];
        reasons.push(Reason::Refused);
        let listed = statuses(&[], &states(&reasons), STAMP);
        assert_eq!(listed.len(), MAX_LISTED);
        assert!(
            listed
                .iter()
                .any(|status| status.conditions[0].reason == Reason::Refused)
        );
    }

    #[test]
    fn a_status_reads_back_only_at_its_generation() {
        let states = states(&[Reason::Programmed]);
        let listed = statuses(&[], &states, STAMP);
        assert_eq!(
            (listed[0].state(1), listed[0].state(2)),
            (Some(states[0].clone()), None)
        );
    }
}
