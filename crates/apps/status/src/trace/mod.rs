//! All that is known of one hostname, along the chain source -> zone -> provider -> name servers.
//!
//! A [`Trace`] holds facts, failed look-ups among them. [`Trace::stages`] words them and
//! [`Trace::diagnosis`] judges them.

mod diagnosis;
mod stages;

use std::collections::BTreeSet;

pub use diagnosis::Diagnosis;
use serde::Serialize;
pub use stages::{Line, Stage, StageReport};
use zonewright_core::Setting;
use zonewright_core::ownership::Owner;
use zonewright_core::{Found, HoldCause};
use zonewright_core::{
    Intent, Name, Outcome, Reason, RecordSet, RecordType, Served, WantedSet, ZoneId,
};
use zonewright_engine::{Engine, NameReport, Report, ZoneReport};

use crate::{Grade, Verdict};

/// How many slips of the finger a similar name may be away.
const MAX_TYPOS: usize = 2;
const MAX_SIMILAR: usize = 5;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trace {
    /// The name that was asked about, or the wildcard that answers for it.
    pub name: Name,
    #[serde(rename = "askers")]
    pub claimants: Vec<Claimant>,
    #[serde(rename = "bystanders")]
    pub idle_objects: Vec<IdleObject>,
    /// If nothing asks for the name, those spelled almost like it.
    pub similar: Vec<String>,
    pub zones: Vec<TracedZone>,
    /// What the reader should know about this trace, such as what could not be seen.
    pub notes: Vec<String>,
}

/// An object that asks for the name.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Claimant {
    pub object: String,
    /// Each as `TYPE values`.
    pub wants: Vec<String>,
    #[serde(skip)]
    pub types: Vec<RecordType>,
    /// The annotations in force that can be inherited.
    pub settings: Vec<Setting>,
    /// Why it cannot say what it wants.
    pub hold: Option<String>,
    #[serde(skip)]
    pub hold_cause: Option<HoldCause>,
    /// Its other views and providers.
    #[serde(skip)]
    pub further_zones: Vec<ZoneId>,
    pub zone: Option<ZoneId>,
    pub outcome: Outcome,
    pub served: Served,
}

/// An object that mentions the name and does not ask for it.
#[derive(Clone, Debug, Serialize)]
pub struct IdleObject {
    pub object: String,
    pub why: String,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TracedZone {
    pub id: ZoneId,
    pub apex: Name,
    pub provider: Option<String>,
    /// Why `stored` is missing or may be old.
    #[serde(rename = "trouble")]
    pub read_error: Option<Outcome>,
    pub stored: Option<Vec<StoredSet>>,
    /// What sends the name elsewhere, in words.
    pub cut: Option<String>,
    /// The digest under which the name's removal waits.
    pub braked: Option<String>,
    /// Empty unless the servers were asked for this trace.
    pub answers: Vec<ServerAnswer>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredSet {
    #[serde(skip)]
    pub set: RecordSet,
    pub record: String,
    pub is_ours: bool,
    /// Of a set that is not ours: its owner or `nobody`, if its ownership records were read.
    pub owner: Option<String>,
}

/// What one authoritative server says.
#[derive(Clone, Debug, Serialize)]
pub struct ServerAnswer {
    pub server: String,
    pub says: String,
    /// `None` if there is nothing to compare, or it cannot be reached.
    pub agrees: Option<bool>,
    #[serde(skip)]
    pub is_silent: bool,
}

impl Trace {
    /// What `engine` knows of the name. `reports` are its own.
    pub fn gather(engine: &Engine, reports: &[Report], name: &Name) -> Self {
        let mut trace = Self::exactly(engine, reports, name);
        if !trace.claimants.is_empty() || trace.stored().next().is_some() {
            return trace;
        }
        if let Some(mut wildcard) = trace.of_wildcard(engine, reports) {
            wildcard.notes.push(format!(
                "Nothing asks for {name} itself, so this traces the wildcard above it."
            ));
            return wildcard;
        }
        trace.similar = similar(
            name,
            reports
                .iter()
                .flat_map(|report| &report.names)
                .map(|named| &*named.name),
        );
        trace
    }

    fn exactly(engine: &Engine, reports: &[Report], name: &Name) -> Self {
        let claimant = |report: &Report| {
            let at = report
                .names
                .binary_search_by(|named| named.name.as_str().cmp(name.as_str()))
                .ok()?;
            Some(Claimant::new(report, &report.names[at], name))
        };
        let mut claimants: Vec<_> = reports.iter().filter_map(claimant).collect();
        claimants.sort_by_key(|claimant| claimant.outcome.severity());
        let covering = engine
            .zone_reports()
            .into_iter()
            .filter(|zone| name.is_within(&zone.apex));
        let mut zones: Vec<_> = covering
            .map(|zone| TracedZone::new(engine, zone, name, &claimants))
            .collect();
        zones.sort_by_key(|zone| std::cmp::Reverse(zone.apex.as_str().len()));
        // That another view lacks the name is as it should be.
        let is_placed = claimants.iter().any(|claimant| claimant.zone.is_some());
        let closest = zones
            .first()
            .filter(|_| !is_placed)
            .map(|zone| zone.apex.clone());
        zones.retain(|zone| {
            let is_used = claimants.iter().any(|claimant| claimant.is_in(&zone.id));
            is_used
                || Some(&zone.apex) == closest.as_ref()
                || zone.stored.iter().any(|sets| !sets.is_empty())
        });
        Self {
            name: name.clone(),
            claimants,
            idle_objects: Vec::new(),
            similar: Vec::new(),
            zones,
            notes: Vec::new(),
        }
    }

    fn of_wildcard(&self, engine: &Engine, reports: &[Report]) -> Option<Self> {
        let owner = |found: Found<'_>| match found {
            Found::Wildcard([set, ..]) => Some(set.name.clone()),
            _ => None,
        };
        let wildcard = match engine.look_up(&self.zones.first()?.id, &self.name, owner) {
            Some(stored) => stored?,
            // The zone cannot be read, so only the nearest wildcard is sure to be in reach.
            None => self.name.parent()?.child("*").ok()?,
        };
        Some(Self::exactly(engine, reports, &wildcard))
            .filter(|trace| !trace.claimants.is_empty() || trace.stored().next().is_some())
    }

    fn stored(&self) -> impl Iterator<Item = &StoredSet> {
        self.zones
            .iter()
            .flat_map(|zone| zone.stored.iter().flatten())
    }

    /// An object that no zone of ours is for says nothing against a name that another has.
    fn worst(&self) -> Option<&Claimant> {
        self.claimants.iter().min_by_key(|claimant| {
            let grade = claimant.verdict().grade;
            (grade == Grade::Neutral, grade)
        })
    }
}

/// The names that `name` may be a typo of, or that may be typos of it. Closest first.
pub fn similar<'a>(name: &Name, names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let near = names.filter(|other| other.len().abs_diff(name.as_str().len()) <= MAX_TYPOS);
    let distances = near.map(|other| (strsim::osa_distance(name.as_str(), other), other));
    let close: BTreeSet<_> = distances
        .filter(|(distance, _)| (1..=MAX_TYPOS).contains(distance))
        .collect();
    close
        .into_iter()
        .take(MAX_SIMILAR)
        .map(|(_, other)| other.to_owned())
        .collect()
}

impl Claimant {
    pub fn is_in(&self, zone: &ZoneId) -> bool {
        self.zone.as_ref() == Some(zone) || self.further_zones.contains(zone)
    }

    fn verdict(&self) -> Verdict {
        // The operator may not have seen the edit that holds the name yet.
        let unseen = self
            .hold
            .as_deref()
            .filter(|_| self.outcome.reason == Reason::Programmed);
        let reason = if self.hold_cause == Some(HoldCause::Invalid) {
            Reason::Invalid
        } else {
            Reason::Stale
        };
        let outcome =
            unseen.map_or_else(|| self.outcome.clone(), |hold| Outcome::new(reason, hold));
        Verdict::of(
            &outcome,
            &self.served,
            self.hold_cause.filter(|_| self.hold.is_some()),
        )
    }

    fn new(report: &Report, named: &NameReport, name: &Name) -> Self {
        let describe = |set: &WantedSet| format!("{} {}", set.rtype, set.values);
        let (wants, hold) = match report.desired.intent(name) {
            Some(Intent::Publish(claim)) => (claim.iter().map(describe).collect(), None),
            Some(Intent::Hold(hold)) => (Vec::new(), Some(hold.message.to_string())),
            None => (
                Vec::new(),
                report
                    .desired
                    .hold_on_unlisted()
                    .map(|hold| hold.message.to_string()),
            ),
        };
        let types = match report.desired.intent(name) {
            Some(Intent::Publish(claim)) => claim.iter().map(|set| set.rtype).collect(),
            _ => Vec::new(),
        };
        let NameReport {
            zone,
            outcome,
            served,
            ..
        } = named.clone();
        Self {
            object: report.desired.object.to_string(),
            wants,
            types,
            settings: report
                .desired
                .settings
                .as_deref()
                .cloned()
                .unwrap_or_default(),
            hold,
            hold_cause: report.desired.hold_of(name).map(|hold| hold.cause),
            further_zones: named.zones.iter().map(|state| state.zone.clone()).collect(),
            zone,
            outcome,
            served,
        }
    }
}

impl TracedZone {
    fn new(engine: &Engine, zone: ZoneReport, name: &Name, claimants: &[Claimant]) -> Self {
        let here = |claimant: &&Claimant| {
            claimant.is_in(&zone.id) && claimant.outcome.reason == Reason::Programmed
        };
        let is_ours = |set: &RecordSet| {
            claimants
                .iter()
                .filter(here)
                .any(|claimant| claimant.types.contains(&set.rtype))
        };
        let stored = engine.stored(&zone.id, name).map(|sets| {
            let records = sets
                .into_iter()
                .filter(|set| !matches!(set.rtype, RecordType::Rrsig | RecordType::Nsec));
            records
                .map(|set| StoredSet {
                    is_ours: is_ours(&set),
                    ..StoredSet::new(set)
                })
                .collect()
        });
        let cut = engine.look_up(&zone.id, name, |found| match found {
            Found::Cut(set) => Some(format!(
                "the {} record at {} hands it to {}",
                set.rtype, set.name, set.values
            )),
            _ => None,
        });
        Self {
            cut: cut.flatten(),
            id: zone.id,
            apex: zone.apex,
            provider: None,
            read_error: zone.error,
            stored,
            braked: zone
                .braked
                .filter(|braked| braked.names.contains(name))
                .map(|braked| braked.digest),
            answers: Vec::new(),
        }
    }
}

impl StoredSet {
    fn new(set: RecordSet) -> Self {
        let id = set
            .set_id
            .as_ref()
            .map(|id| format!(" (set {id})"))
            .unwrap_or_default();
        let record = format!("{} {}{id}, TTL {}", set.rtype, set.values, set.ttl);
        Self {
            set,
            record,
            is_ours: false,
            owner: None,
        }
    }
}

impl From<(RecordSet, Owner)> for StoredSet {
    fn from((set, owner): (RecordSet, Owner)) -> Self {
        match owner {
            Owner::Ours => Self {
                is_ours: true,
                ..Self::new(set)
            },
            Owner::Other(owner) | Owner::Takeable(owner) => Self {
                owner: Some(owner),
                ..Self::new(set)
            },
            Owner::Nobody => Self {
                owner: Some("nobody".to_owned()),
                ..Self::new(set)
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn similar_names_are_a_slip_or_two_away() {
        let names = [
            "shop.example.com",
            "sohp.example.com",
            "shops.example.co",
            "blog.example.com",
            "shop.example.com",
        ];
        let found = similar(&Name::parse("shop.example.com").unwrap(), names.into_iter());
        assert_eq!(found, ["sohp.example.com", "shops.example.co"]);
    }
}
