//! Keeps the engine's zones, and their delegations, equal to the DNSZones; opens it once it has everything.

use std::collections::HashMap;
use std::sync::Arc;

use zonewright_api::zone::ProviderKind;
use zonewright_api::{CLEANUP_FINALIZER, DNSZone};
use zonewright_core::{Certainty, Name, ObjectRef, Request, Update, short_hash};
use zonewright_engine::Duty;

use super::delegation;
use super::place::{self, NamespaceLabels};
use crate::replicas::{Candidate, Shift};
use crate::runtime::{Key, Lifecycle};
use crate::survey::labels_of;
use crate::{Context, Holder};

#[derive(Default)]
struct Feed {
    /// As last read: grants outlast a failure to read them again.
    namespaces: Option<NamespaceLabels>,
    namespaces_revision: Option<u64>,
    delegations: HashMap<ObjectRef, Arc<Request>>,
}

pub async fn run(context: &Context) {
    let (mut zone_changes, mut source_changes) = (context.book.revision.subscribe(), context.cluster.changes());
    let mut feed = Feed::default();
    tokio::join!(context.zones.synced(), context.cluster.synced(), context.preparing.closed());
    crate::public_address::tried(context).await;
    feed.read_namespaces(context);
    feed.tell_engine(context);
    context.engine.submit([Update::KindKnown(&delegation::KIND)]);
    context.engine.open();
    context.open.send_replace(true);
    loop {
        let is_news = tokio::select! {
            Ok(()) = zone_changes.changed() => true,
            () = context.share.stale.notified() => true,
            Ok(()) = source_changes.changed() => feed.read_namespaces(context),
        };
        if is_news {
            feed.tell_engine(context);
        }
    }
}

/// A DNSZone that we have let go is no longer ours to act on, though other finalizers may keep the object.
pub fn is_in_service(zone: &DNSZone) -> bool {
    !zone.metadata.is_deleting() || (zone.metadata.has_finalizer(CLEANUP_FINALIZER) && !zone.metadata.is_abandoned())
}

fn candidate(context: &Context, zone: &DNSZone) -> Candidate {
    let holder = Holder::of(zone);
    let connection = context.offered(&holder).and_then(Result::ok);
    Candidate {
        id: zone.id(),
        uid: zone.metadata.uid.clone(),
        // Somebody must report a domain that is not a name.
        apex: zone.apex().unwrap_or_else(|_| Name::from_stored(&short_hash([&*zone.id().0], 16))),
        needs_leader: holder.kind == ProviderKind::DNSConnector,
        is_in_process: connection.is_some_and(|connection| connection.capabilities().in_process),
    }
}

impl Feed {
    /// Returns whether some grant may have changed.
    fn read_namespaces(&mut self, context: &Context) -> bool {
        let news = context.cluster.with_index(|index| {
            let revision = Some(index.namespaces_revision());
            let is_news = std::mem::replace(&mut self.namespaces_revision, revision) != revision;
            (is_news || self.namespaces.is_none()).then(|| labels_of(index)).flatten()
        });
        let Some(namespaces) = news else { return false };
        self.namespaces = Some(namespaces);
        !context.zones.filter(|zone| place::selects_namespaces(zone)).is_empty()
    }

    fn tell_engine(&mut self, context: &Context) {
        let revision = *context.book.revision.borrow();
        let mut zones = context.zones.filter(|_| true);
        place::oldest_first(&mut zones);
        let candidates = zones.iter().map(|zone| candidate(context, zone)).collect();
        zones.retain(|zone| is_in_service(zone));
        let setup = |zone: &Arc<DNSZone>| {
            place::setup(zone, &context.book.entry(zone).place, &context.settings, self.namespaces.as_ref())
        };
        let shifts = context.share.assign(candidates, zones.iter().filter_map(setup).collect());
        let mut delegations = HashMap::new();
        for zone in &zones {
            // What we knew will be out of date if the zone comes back.
            if context.share.part(&zone.id(), &zone.metadata.uid).0 == Duty::Away {
                context.book.forget(&zone.id());
            }
            let request = delegation::current(context, zone);
            delegations.extend(request.map(|request| (request.object.clone(), Arc::new(request))));
        }
        for Shift { id, is_new } in shifts {
            context.zone_queue.add(Key::of_zone(&id));
            if is_new && context.is_open() {
                context.book.mark_unsettled(id);
            }
        }
        let old = std::mem::replace(&mut self.delegations, delegations);
        let asked = self.delegations.values().filter(|request| old.get(&request.object) != Some(request));
        let gone = old.keys().filter(|object| !self.delegations.contains_key(object));
        let asked = asked.map(|request| Update::Ask(request.clone(), Certainty::Witnessed));
        context.engine.submit(asked.chain(gone.map(|object| Update::Withdraw(object.clone(), Certainty::Witnessed))));
        context.book.fed.send_replace(revision);
    }
}
