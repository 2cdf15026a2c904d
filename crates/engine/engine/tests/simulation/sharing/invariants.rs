//! What may be stored where, and for whom.

use std::collections::BTreeSet;

use zonewright_core::{Name, RecordType};

use super::{World, fit_for, view_of};
use crate::store::{Value, values_of};
use crate::zones::Zone;

type Records = BTreeSet<(Name, Value)>;

fn is_a_mark(name: &Name) -> bool {
    name.as_str().contains("._zw.")
}

fn stored(zone: &Zone) -> Records {
    let site = zone.site.lock();
    let sets = site
        .store
        .all()
        .map(|stored| &stored.set)
        .filter(|set| !is_a_mark(&set.name));
    sets.flat_map(|set| values_of(set).map(|value| (set.name.clone(), value)))
        .collect()
}

fn of_type<'a>(
    records: &'a Records,
    name: &'a Name,
    rtype: RecordType,
) -> impl Iterator<Item = &'a Value> {
    records
        .iter()
        .filter(move |(at, value)| at == name && value.0 == rtype)
        .map(|(_, value)| value)
}

impl World {
    #[track_caller]
    pub(super) fn fail(&self, fault: &str) -> ! {
        for report in self.process.engine.reports() {
            for said in &report.names {
                self.tell(&format!(
                    "{} reads {:?} in {:?}",
                    report.desired.object, said.outcome, said.zone
                ));
            }
        }
        panic!("seed {}: {fault}", self.seed)
    }

    fn ours(&self, zone: &Zone) -> Records {
        let mut records = stored(zone);
        records.retain(|(_, value)| !self.strangers.iter().any(|(_, _, theirs)| theirs == value));
        records
    }

    fn holders(&self, records: &Records, name: &Name, rtype: RecordType) -> BTreeSet<&str> {
        of_type(records, name, rtype)
            .map(|value| &*self.origins[value].namespace)
            .collect()
    }

    pub(super) fn check_nothing_has_crossed_over(&self) {
        for (zone, name, value) in &self.strangers {
            if !self.zones[*zone].site.lock().store.has(name, value) {
                self.fail(&format!("a stranger's {} is lost", value.1));
            }
        }
        for zone in &self.zones {
            let ours = self.ours(zone);
            for (name, value) in &ours {
                if !self
                    .origins
                    .get(value)
                    .is_some_and(|origin| origin.views.contains(view_of(zone)))
                {
                    self.fail(&format!("{} has crossed over to {}", value.1, zone.id));
                }
                if value.0 != RecordType::Txt && self.holders(&ours, name, value.0).len() > 1 {
                    self.fail(&format!(
                        "two namespaces have one set at {name} in {}",
                        zone.id
                    ));
                }
            }
        }
    }

    pub(super) fn check_all_is_as_wanted(&self) {
        let everywhere: Records = self.zones.iter().flat_map(|zone| self.ours(zone)).collect();
        for zone in &self.zones {
            let ours = self.ours(zone);
            let wanted: Records = self
                .objects
                .values()
                .flat_map(|request| fit_for(view_of(zone), request))
                .collect();
            if let Some((name, value)) = ours
                .difference(&wanted)
                .find(|(name, value)| !self.is_held(zone, name, value))
            {
                self.fail(&format!(
                    "nobody wants {} at {name} in {}",
                    value.1, zone.id
                ));
            }
            for (name, value) in wanted.difference(&ours) {
                let mut holders = match value.0 {
                    RecordType::A => self.holders(&everywhere, name, value.0),
                    RecordType::Mx => self.holders(&ours, name, value.0),
                    _ => BTreeSet::new(),
                };
                holders.remove(&*self.origins[value].namespace);
                if holders.is_empty() {
                    self.fail(&format!("{} is missing at {name} in {}", value.1, zone.id));
                }
            }
        }
        if let Some((name, _)) = everywhere
            .iter()
            .find(|(name, _)| self.holders(&everywhere, name, RecordType::A).len() > 1)
        {
            self.fail(&format!("the addresses of {name} are two namespaces'"));
        }
    }

    /// An object whose new address is refused as private keeps what it had.
    fn is_held(&self, zone: &Zone, name: &Name, value: &Value) -> bool {
        let mut kin = self
            .objects
            .values()
            .filter(|request| request.object.namespace == self.origins[value].namespace);
        let is_refused = |request: &zonewright_core::DesiredRecords| {
            let report = self.process.engine.report(&request.object).unwrap();
            zone.takes(request)
                && report.names.iter().any(|said| {
                    said.name == name.as_str()
                        && said.outcome.reason != zonewright_core::Reason::Programmed
                })
        };
        kin.any(is_refused)
    }

    pub(super) fn check_no_mark_is_left(&self) {
        for zone in &self.zones {
            if zone
                .site
                .lock()
                .store
                .all()
                .any(|stored| is_a_mark(&stored.set.name))
            {
                self.fail(&format!("a mark is left in {}", zone.id));
            }
        }
    }
}
