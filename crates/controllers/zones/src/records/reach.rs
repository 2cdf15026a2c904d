//! Which zones an object has to do with, and so which replica reports on it.

use std::collections::BTreeSet;

use zonewright_core::{ObjectRef, ZoneId};
use zonewright_engine::Report;

use super::{Cached, Records, has_a_record};
use crate::replicas::Link;
use zonewright_runtime::Key;

/// Only a zone's holder can read from its marks what an object has there and does not list, so where that matters the
/// last status counts too.
fn zones(report: Option<&Report>, cached: Option<&Cached>) -> BTreeSet<ZoneId> {
    let left_behind = report.iter().filter(|report| report.request.deleting).flat_map(|report| &report.left_behind);
    let names = report.iter().flat_map(|report| &report.names).chain(left_behind);
    // A name without a zone may be held in one, after a typo in its choice.
    let lists_all = report.is_some_and(|Report { request, names, .. }| {
        !request.deleting && request.hold_on_unlisted().is_none() && names.iter().all(|name| name.zone.is_some())
    });
    let last = cached.iter().filter(|_| !lists_all).flat_map(|cached| &*cached.zones);
    names.filter_map(|name| name.zone.as_ref()).chain(last).cloned().collect()
}

impl Records {
    /// While an object's zones are on different replicas nobody reports on it. Its link soon brings them together.
    pub(super) fn is_ours(&self, report: Option<&Report>, cached: Option<&Cached>) -> bool {
        let zones = self.context.share.locate(&zones(report, cached));
        if zones.is_empty() { self.context.leader.is_leading() } else { zones.iter().all(|(_, is_held)| *is_held) }
    }

    pub(super) fn relink(&self, key: &Key) {
        let subject = self.subjects.get(key);
        let report = subject.as_ref().and_then(|object| self.context.engine.report(object));
        self.link(key, subject.as_ref(), report.as_ref());
    }

    pub(super) fn link(&self, key: &Key, object: Option<&ObjectRef>, report: Option<&Report>) {
        let uses_a_tunnel = |object| self.context.cluster.with_index(|index| index.exposures().contains_key(object));
        let cached = self.store.get(key);
        // To the others such a record has no zone, so they leave it to the leader, whatever that one remembers.
        let is_left_to_the_leader = report.is_some_and(|report| report.request.deleting)
            && cached.as_ref().is_some_and(|cached| cached.has_finalizer && cached.zones.is_empty());
        let with_leader =
            is_left_to_the_leader || object.is_some_and(|object| !has_a_record(object) || uses_a_tunnel(object));
        // Whoever reports on the object must know of a name that it has left in a zone of ours.
        let left_in = report.iter().flat_map(|report| &report.left_behind).filter_map(|name| name.zone.clone());
        let mut zones = zones(report, cached.as_ref());
        zones.extend(left_in.filter(|zone| self.context.share.term(zone).is_some()));
        self.context.links.note(key, Link { zones, with_leader });
    }
}
