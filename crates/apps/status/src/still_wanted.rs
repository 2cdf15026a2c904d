//! Which of the deletes at a brake nobody may be invited to approve.

use std::collections::{BTreeMap, BTreeSet};

use zonewright_core::{Intent, Name, Reason, ZoneId};
use zonewright_engine::Report;

pub const STILL_WANTED_REMEDY: &str = "Give them a zone, a grant or an address again, or have \
                                       their objects stop asking. If the DNSZone is being \
                                       deleted, its deletionPolicy: Retain leaves them";

/// The names that an object still asks for, and that would stop resolving if `zone` deleted them;
/// each with a claimant.
pub fn still_wanted(
    reports: &[Report],
    zone: &ZoneId,
    is_braked: impl Fn(&Name) -> bool,
) -> BTreeMap<Name, String> {
    let mut asked = BTreeMap::new();
    let mut staying = BTreeSet::new();
    for object_report in reports.iter().filter(|report| !report.desired.deleting) {
        let desired = &object_report.desired;
        for report in &object_report.names {
            let name = Name::from_stored(&report.name);
            if !is_braked(&name) {
                continue;
            }
            let is_here = report.zone.as_ref() == Some(zone);
            // A name that only loses a type, or goes to another object, is still published here.
            let stays = match report.outcome.reason {
                Reason::Programmed => true,
                Reason::NotAllowed => false,
                Reason::Stale => is_here,
                _ => is_here && matches!(desired.intent(&name), Some(Intent::Publish(_))),
            };
            if stays {
                staying.insert(name);
            } else {
                asked
                    .entry(name)
                    .or_insert_with(|| desired.object.to_string());
            }
        }
    }
    asked.retain(|name, _| !staying.contains(name));
    asked
}
