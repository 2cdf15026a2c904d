//! Keeps the engine's zones, and their delegations, equal to the DNSZones; opens it once it has
//! everything.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use zonewright_api::{CLEANUP_FINALIZER, DNSZone};
use zonewright_core::{Certainty, DesiredRecords, ObjectRef, Update, ZoneId};
use zonewright_engine::{ZoneMode, ZoneSetup};

use super::cache::ReplicaRole;
use super::place::{self, Located, LookupError, NamespaceLabels, ZoneLookup};
use super::publicity;
use super::{delegation, notes};
use crate::preview::labels_of;
use crate::{Context, ProviderKey};
use zonewright_runtime::{Key, Lifecycle};

#[derive(Default)]
struct Feed {
    /// As last read: grants outlast a failure to read them again.
    namespaces: Option<NamespaceLabels>,
    namespaces_revision: Option<u64>,
    delegations: HashMap<ObjectRef, Delegation>,
}

/// What the engine was last asked for a DNSZone's parent.
struct Delegation {
    desired: Arc<DesiredRecords>,
    /// The generation that the zone's name servers and DS records were read for.
    described: Option<i64>,
}

pub async fn run(context: &Context) {
    let mut zone_changes = context.zone_cache.revision.subscribe();
    let mut source_changes = context.cluster.changes();
    let mut undecodable = context.zones.watch_undecodable();
    let mut feed = Feed::default();
    tokio::join!(
        context.zones.synced(),
        context.cluster.synced(),
        context.startup.guards_dropped()
    );
    crate::public_address::tried(context).await;
    feed.read_namespaces(context);
    feed.tell_engine(context);
    context.engine.open();
    context.startup.open();
    loop {
        let is_news = tokio::select! {
            Ok(()) = zone_changes.changed() => true,
            Ok(()) = undecodable.changed() => true,

            Ok(()) = source_changes.changed() => feed.read_namespaces(context),
        };
        if is_news {
            feed.tell_engine(context);
        }
    }
}

/// A DNSZone that we have let go is no longer ours to act on, though other finalizers may keep the
/// object.
pub fn is_in_service(zone: &DNSZone) -> bool {
    !zone.metadata.is_deleting()
        || (zone.metadata.has_finalizer(CLEANUP_FINALIZER) && !zone.metadata.is_abandoned())
}

/// The leader writes to every zone. A standby serves the zones in this process, and so must read
/// those that they delegate to, for their name servers and glue.
fn roles(context: &Context, zones: &[Arc<DNSZone>]) -> HashMap<ZoneId, ReplicaRole> {
    let is_standby = context.leader.is_standby();
    let is_in_process = |zone: &DNSZone| {
        let connection = context
            .client_of(&ProviderKey::of(zone))
            .and_then(Result::ok);
        connection.is_some_and(|connection| connection.capabilities().in_process)
    };
    let served: HashSet<_> = zones
        .iter()
        .filter(|zone| is_in_process(zone))
        .filter_map(|zone| zone.apex().ok())
        .collect();
    // Who holds a name in one view decides who gets it in another.
    let in_views = zones
        .iter()
        .filter(|zone| zone.spec.view.is_some())
        .filter_map(|zone| zone.apex().ok())
        .filter(|apex| served.contains(apex));
    let above_served: HashSet<_> = in_views
        .flat_map(|apex| Vec::from_iter(apex.ancestors().map(str::to_owned)))
        .collect();
    let role = |zone: &Arc<DNSZone>| {
        let is_in_process = is_in_process(zone);
        let is_related = || {
            zone.apex().is_ok_and(|apex| {
                above_served.contains(apex.as_str())
                    || apex.ancestors().any(|above| served.contains(above))
            })
        };
        let mode = if !is_standby {
            ZoneMode::Write
        } else if is_in_process || is_related() {
            ZoneMode::ReadOnly
        } else {
            ZoneMode::Standby
        };
        (
            zone.id(),
            ReplicaRole {
                uid: zone.metadata.uid.clone(),
                mode,
                is_in_process,
            },
        )
    };
    zones.iter().map(role).collect()
}

impl Feed {
    /// Returns whether some grant may have changed.
    fn read_namespaces(&mut self, context: &Context) -> bool {
        let news = context.cluster.with_index(|index| {
            let revision = Some(index.namespaces_revision());
            let is_news = self.namespaces_revision != revision;
            self.namespaces_revision = revision;
            (is_news || self.namespaces.is_none())
                .then(|| labels_of(index))
                .flatten()
        });
        let Some(namespaces) = news else { return false };
        self.namespaces = Some(namespaces);
        super::queue_self_service(context);
        !context
            .zones
            .filter(|zone| place::selects_namespaces(zone))
            .is_empty()
    }

    fn tell_engine(&mut self, context: &Context) {
        let revision = *context.zone_cache.revision.borrow();
        let mut zones = context.zones.filter(|_| true);
        place::oldest_first(&mut zones);
        let roles = roles(context, &zones);
        let setup = |zone: &Arc<DNSZone>| {
            let entry = context.zone_cache.entry(zone);
            let place = entry.place.and_then(|located| once_noted(zone, located));
            let setup = place::setup(zone, &place, &context.settings, self.namespaces.as_ref())?;
            Some(ZoneSetup {
                mode: roles[&zone.id()].mode,
                publicity: publicity::with_finding(
                    setup.publicity.clone(),
                    entry.global_name_servers.as_ref(),
                ),
                ..setup
            })
        };
        context.engine.set_zones(
            zones
                .iter()
                .filter(|zone| is_in_service(zone))
                .filter_map(setup)
                .collect(),
        );
        let old_roles = context.zone_cache.set_roles(roles);
        for zone in &zones {
            let mode = context.zone_cache.mode(zone);
            let old_mode = old_roles
                .get(&zone.id())
                .filter(|old| old.uid == zone.metadata.uid)
                .map(|old| old.mode);
            if mode == ZoneMode::Standby {
                // What we knew will be out of date if we lead again.
                context.zone_cache.forget(&zone.id());
            }
            if old_mode.is_none() && context.startup.is_open() {
                context.zone_cache.mark_unsettled(zone.id());
            }
            if old_mode != Some(mode) {
                context.zone_queue.add(Key::of(&zone.metadata));
            }
        }
        zones.retain(|zone| is_in_service(zone));
        let mut updates = self.delegation_updates(context, &zones);
        // The delegation of a DNSZone that we cannot decode is no orphan.
        let unknown = context
            .zones
            .undecodable_keys()
            .first()
            .and_then(|key| context.zones.undecodable(key));
        updates.push(unknown.map_or(Update::KindKnown(&delegation::KIND), |why| {
            Update::KindUnknown(&delegation::KIND, why)
        }));
        context.engine.submit(updates);
        context.zone_cache.fed.send_replace(revision);
    }

    fn delegation_updates(&mut self, context: &Context, zones: &[Arc<DNSZone>]) -> Vec<Update> {
        let mut before = std::mem::take(&mut self.delegations);
        let mut updates = Vec::new();
        for zone in zones {
            let old = before.remove(&delegation::object(zone));
            let described = context.zone_cache.entry(zone).described;
            let is_edit = old
                .as_ref()
                .is_some_and(|old| old.follows_an_edit(zone, described));
            let certainty = if is_edit {
                Certainty::Witnessed
            } else {
                Certainty::Inferred
            };
            match (delegation::current(context, zone).map(Arc::new), old) {
                (Some(desired), old) => {
                    if old.is_none_or(|old| old.desired != desired) {
                        updates.push(Update::Apply(desired.clone(), certainty));
                    }
                    self.delegations
                        .insert(desired.object.clone(), Delegation { desired, described });
                }
                // Its `parentRef` was removed, and `Retain` speaks only of deleting the DNSZone.
                (None, Some(old)) => {
                    let nothing = DesiredRecords {
                        intents: Vec::new(),
                        hold_all: None,
                        retain: false,
                        ..(*old.desired).clone()
                    };
                    updates.push(Update::Apply(Arc::new(nothing), certainty));
                    updates.push(Update::Withdraw(old.desired.object.clone(), certainty));
                }
                (None, None) => {}
            }
        }
        for (object, Delegation { desired, .. }) in before {
            // It was abandoned or forced away. Its records stay, so they stay reachable.
            let parent = desired
                .zones
                .as_ref()
                .and_then(|choice| choice.zone.as_ref());
            if !desired.deleting
                && parent.is_some_and(|parent| context.zone_cache.term(parent).is_some())
            {
                let retained = DesiredRecords {
                    retain: true,
                    deleting: true,
                    ..(*desired).clone()
                };
                updates.push(Update::Apply(Arc::new(retained), Certainty::Inferred));
            }
            updates.push(Update::Withdraw(object, Certainty::Inferred));
        }
        updates
    }
}

impl Delegation {
    /// Whether a person has changed the DNSZone's own spec since. New name servers show only in the
    /// next description.
    fn follows_an_edit(&self, zone: &DNSZone, described: Option<i64>) -> bool {
        let is_same_object = zone.metadata.uid.as_deref() == Some(&*self.desired.uid);
        let is_edited = zone.metadata.generation != Some(self.desired.generation);
        let is_described_anew = self
            .described
            .zip(described)
            .is_some_and(|(old, new)| old != new);
        is_same_object && !zone.metadata.is_deleting() && (is_edited || is_described_anew)
    }
}

/// The engine gets a zone to write to only when the DNSZone would remember that through a restart.
fn once_noted(zone: &DNSZone, located: Located) -> ZoneLookup {
    let needs_no_note = zone.spec.observe_only || located.connection.capabilities().in_process;
    if needs_no_note || notes::used_zone(zone) == Some(&located.zone.id) {
        return Ok(located);
    }
    Err(LookupError::pending("the zone is being set up"))
}
