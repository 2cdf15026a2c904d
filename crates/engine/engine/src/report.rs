//! What the engine says of objects and zones.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use zonewright_core::route::Placement;
use zonewright_core::{Change, DesiredRecords, Name, ObjectRef, Outcome, Reason, RecordType, Served, ZoneId};

use crate::state::{Object, State};
use crate::zone::{Asker, Part, Zone};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// The request that this is the answer to.
    pub request: Arc<DesiredRecords>,
    /// Sorted. Misspelled names and those held unlisted are included; a leaving object has none.
    pub names: Vec<NameReport>,
    /// No longer wanted, and the provider has not confirmed their removal.
    pub left_behind: Vec<NameReport>,
    /// Some record of the object is stored, or a write was tried.
    pub reached_provider: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NameReport {
    pub name: String,
    /// Of several zones, the one where the name fares worst.
    pub zone: Option<ZoneId>,
    pub outcome: Outcome,
    pub served: Served,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ZoneReport {
    pub id: ZoneId,
    pub apex: Name,
    /// The zone has not been read yet, or its provider fails.
    pub trouble: Option<Outcome>,
    /// The names that we own.
    pub names: usize,
    /// All stored sets, ownership records included.
    pub sets: usize,
    /// Stored sets that are not ours, the apex SOA and NS apart. Exact once the zone is emptied; until then our
    /// ownership records are taken to number one for each name, or none where sets carry stamps.
    pub foreign_sets: usize,
    pub braked: Option<Braked>,
    /// Another live installation writes with our owner id, so nothing is deleted.
    pub has_twin: bool,
    /// The owners whose heartbeat has expired.
    pub expired_owners: Vec<Arc<str>>,
    /// It has done what it can for now.
    pub settled: bool,
    /// It has been read, and nothing of ours is left.
    pub emptied: bool,
}

/// Deletes that wait at the brake.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Braked {
    pub digest: String,
    pub names: Vec<Name>,
}

/// One name's write, accepted or refused.
#[derive(Clone, Debug)]
pub struct Activity {
    pub zone: ZoneId,
    pub name: Name,
    /// To records; ownership is left out.
    pub changes: Vec<Change>,
    /// The objects that it is for, those that have just stopped asking included.
    pub objects: Vec<Arc<DesiredRecords>>,
    pub error: Option<String>,
}

impl State {
    pub fn report(&self, object: &ObjectRef) -> Option<Report> {
        self.objects.get(object).map(|object| self.report_of(object))
    }

    /// In no particular order.
    pub fn each_report(&self) -> impl Iterator<Item = Report> {
        self.objects.values().map(|object| self.report_of(object))
    }

    pub fn reports(&self) -> Vec<Report> {
        let mut reports: Vec<_> = self.each_report().collect();
        reports.sort_unstable_by(|a, b| a.request.object.cmp(&b.request.object));
        reports
    }

    fn report_of(&self, object: &Object) -> Report {
        let request = &object.request;
        let (mut homes, mut formers) = (BTreeMap::<&Name, NameReport>::new(), BTreeMap::new());
        let (mut left_behind, mut reached_provider) = (BTreeMap::new(), false);
        for (id, name) in &object.places {
            let Some((zone, asker)) =
                self.zones.get(id).and_then(|zone| Some((zone, zone.asker(name, &request.object)?)))
            else {
                continue;
            };
            reached_provider |= asker.reached;
            let reports = match asker.part {
                Part::Gone(_) if asker.is_released => continue,
                Part::Gone(_) => &mut left_behind,
                Part::Asks(Placement::Target) => &mut homes,
                Part::Asks(Placement::Previous) if asker.is_answering => &mut formers,
                Part::Asks(Placement::Unselected) if asker.reason == Reason::Stale => &mut formers,
                Part::Asks(_) => continue,
            };
            let report = zone.name_report(name, asker);
            if reports.get(name).is_none_or(|other| report.badness() > other.badness()) {
                reports.insert(name, report);
            }
        }
        homes.append(&mut formers);
        let unplaced = |name: String, outcome| NameReport { name, zone: None, outcome, served: Served::Unchecked };
        for (name, _) in request.intents.iter().filter(|_| !request.deleting) {
            let no_zone_reason = || self.router.route(request, name).no_zone_reason.unwrap_or(Reason::Pending.into());
            homes.entry(name).or_insert_with(|| unplaced(name.to_string(), no_zone_reason()));
        }
        let misspelled = request.misspelled.iter().filter(|_| !request.deleting);
        let misspelled =
            misspelled.map(|name| unplaced(name.text.clone(), Outcome::new(Reason::Invalid, name.message.as_str())));
        let mut names: Vec<_> = homes.into_values().chain(misspelled).collect();
        names.sort_by(|a, b| a.name.cmp(&b.name));
        Report { request: request.clone(), names, left_behind: left_behind.into_values().collect(), reached_provider }
    }
}

impl NameReport {
    fn badness(&self) -> impl Ord + use<> {
        (self.outcome.severity(), !matches!(self.served, Served::Yes | Served::Off), self.served != Served::Off)
    }
}

impl Zone {
    fn name_report(&self, name: &Name, asker: &Asker) -> NameReport {
        let is_outdated = asker.reason == Reason::Programmed && self.pace.is_distrusted;
        let outcome = if is_outdated || asker.outcome() == Reason::Pending.into() {
            self.trouble().unwrap_or(Reason::Pending.into())
        } else {
            asker.outcome()
        };
        let served = self.checks.served(name, self.slots.get(name).filter(|_| outcome.reason == Reason::Programmed));
        NameReport { name: name.to_string(), zone: Some(self.config.id.clone()), outcome, served }
    }

    pub fn left_behind(&self) -> Vec<NameReport> {
        let askers = self.slots.iter().flat_map(|(name, slot)| slot.askers.iter().map(move |asker| (name, asker)));
        let gone = askers.filter(|(_, asker)| matches!(asker.part, Part::Gone(_)) && !asker.is_released);
        gone.map(|(name, asker)| self.name_report(name, asker)).collect()
    }

    pub fn report(&self) -> ZoneReport {
        let at_apex = self.mirror.iter().flat_map(|mirror| mirror.at(self.config.apex.as_str()));
        let is_the_zones_own = |rtype| {
            matches!(
                rtype,
                RecordType::Soa | RecordType::Ns | RecordType::Dnskey | RecordType::Rrsig | RecordType::Nsec
            )
        };
        let own = at_apex.filter(|set| is_the_zones_own(set.rtype)).count();
        let marks = if self.view(None).is_some_and(|view| view.has_stamps()) { 0 } else { self.owned };
        ZoneReport {
            id: self.config.id.clone(),
            apex: self.config.apex.clone(),
            trouble: self.trouble(),
            names: self.owned,
            sets: self.sets,
            foreign_sets: self.sets.saturating_sub(own + self.owned_sets + marks),
            braked: self.brake.braked(),
            has_twin: self.watch.has_twin(),
            expired_owners: self.watch.expired().map(|writer| writer.owner.clone()).collect(),
            settled: self.is_settled(),
            emptied: self.is_emptied(),
        }
    }
}
