//! Who uses a tunnel, and which of their hostnames have a right to ingress rules.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use zonewright_api::CloudflareTunnelStatus;
use zonewright_api::tunnel::TunnelRoute;
use zonewright_core::{Name, ObjectRef, Reason, ZoneId};
use zonewright_engine::{NameReport, Report};
use zonewright_index::{Access, Exposure, Index, TunnelTarget, tunnel_user_kind};

use crate::gated::{Gate, has_a_say};
use zonewright_runtime::{Key, digest};
use zonewright_zones::Context;

pub fn key(exposure: &Exposure) -> Key {
    Key::new(
        exposure.tunnel.namespace.clone(),
        exposure.tunnel.name.clone(),
    )
}

/// Stands for all that is asked of each tunnel.
pub fn digests(index: &Index) -> HashMap<Key, u64> {
    let mut digests = HashMap::<_, u64>::new();
    for (object, exposures) in index.exposures() {
        for exposure in exposures {
            let so_far = digests.entry(key(exposure)).or_default();
            *so_far = digest((*so_far, object, exposure));
        }
    }
    digests
}

#[derive(Default)]
pub struct Usage {
    /// Those that may still be users count too, as `Kind namespace/name`, and so do hostnames that
    /// the gate keeps.
    pub users: BTreeSet<String>,
    pub on_demand: bool,
    /// By hostname, the best claim first.
    pub granted: BTreeMap<String, Vec<Claim>>,
    /// The hostnames whose present rules stay.
    pub held: BTreeSet<String>,
    /// The hostnames and paths of routes that have opted out. An empty path stands for all.
    pub blocked: BTreeSet<(String, String)>,
    /// Some kind of object cannot be listed, so `blocked` may lack some.
    pub is_partial: bool,
    /// Hostnames that get no rules, each with the zone that has no say over this tunnel.
    pub untrusted: BTreeMap<String, ZoneId>,
    /// Hostnames whose rules do not change, each with the zone that is only observed.
    pub observed: BTreeMap<String, ZoneId>,
    /// What the status is to list.
    pub routes: BTreeSet<TunnelRoute>,
    /// Some hold may end without a change to any user.
    pub awaits_news: bool,
}

/// One object's part in a hostname whose record is published for it.
pub struct Claim {
    pub object: ObjectRef,
    pub created: i64,
    pub tunnel_target: TunnelTarget,
}

impl Claim {
    /// A Gateway only fills in for what its routes do not say.
    pub fn is_of_a_parent(&self) -> bool {
        matches!(self.object.kind.name, "Gateway" | "ListenerSet")
    }
}

/// The routes that the status lists, by hostname.
type Noted<'a> = HashMap<&'a str, Vec<&'a TunnelRoute>>;

impl Usage {
    pub fn read(context: &Context, tunnel: &Key, status: &CloudflareTunnelStatus) -> Self {
        let mut usage = Self::default();
        let mut noted = Noted::new();
        for route in status.routes.iter() {
            noted.entry(&route.hostname).or_default().push(route);
        }
        let unknown_kinds = context.cluster.unknown_kinds();
        usage.is_partial = unknown_kinds
            .iter()
            .any(|(kind, _)| tunnel_user_kind(kind.name).is_some());
        // Under the index's lock, the engine has exactly the requests that these exposures belong
        // to.
        context.cluster.with_index(|index| {
            for (object, exposures) in index.exposures() {
                let mut ours = Vec::new();
                for exposure in exposures.iter().filter(|exposure| key(exposure) == *tunnel) {
                    match &exposure.access {
                        Access::Blocked(paths) => usage.block(&exposure.hostname, paths),
                        Access::Carried(_) | Access::Held => ours.push(exposure),
                    }
                }
                let report = ours.first().and_then(|_| context.engine.report(object));
                if let Some(report) = report.filter(|report| !report.desired.deleting) {
                    for exposure in ours {
                        usage.add(context, &report, exposure, &noted);
                    }
                }
            }
            for route in &status.routes {
                let Some(kind) = tunnel_user_kind(&route.kind) else {
                    continue;
                };
                let object = ObjectRef::new(kind, route.namespace.as_str(), route.name.as_str());
                let mut exposures = index.exposures().get(&object).into_iter().flatten();
                let is_listed =
                    exposures.any(|exposure| exposure.hostname.as_str() == route.hostname);
                let is_unknown = unknown_kinds.iter().any(|(unknown, _)| *unknown == kind);
                // Its paths stay, also where a neighbour has the rest of the hostname.
                if !is_listed && (is_unknown || is_held_unlisted(context, &object, route)) {
                    usage.awaits_news = true;
                    usage.users.insert(object.to_string());
                    usage.hold(route);
                }
            }
        });
        usage.hold_what_is_published(context, tunnel, status);
        for claims in usage.granted.values_mut() {
            claims
                .sort_by_key(|claim| (claim.is_of_a_parent(), claim.created, claim.object.clone()));
        }
        usage
    }

    fn block(&mut self, hostname: &Name, paths: &[String]) {
        let paths = paths
            .iter()
            .cloned()
            .chain(paths.is_empty().then(String::new));
        self.blocked
            .extend(paths.map(|path| (hostname.as_str().to_owned(), path)));
    }

    /// A route that nobody asks for any more stays for as long as the gate keeps its hostname.
    fn hold_what_is_published(
        &mut self,
        context: &Context,
        tunnel: &Key,
        status: &CloudflareTunnelStatus,
    ) {
        let is_left = |route: &&TunnelRoute| {
            !self.routes.contains(route) && !self.granted.contains_key(&route.hostname)
        };
        let left: Vec<_> = status.routes.iter().filter(is_left).collect();
        if left.is_empty() {
            return;
        }
        let hostnames = left
            .iter()
            .map(|route| Name::from_stored(&route.hostname))
            .collect();
        let (_, kept) = Gate::new(context, tunnel, status).clear_rules(hostnames);
        for route in left {
            let Some(why) = kept.get(&Name::from_stored(&route.hostname)) else {
                continue;
            };
            self.awaits_news = true;
            self.users.insert(format!("{} ({why})", route.hostname));
            self.hold(route);
        }
    }

    fn add(&mut self, context: &Context, report: &Report, exposure: &Exposure, noted: &Noted) {
        let object = &report.desired.object;
        let hostname = exposure.hostname.as_str();
        self.users.insert(object.to_string());
        self.on_demand |= exposure.on_demand;
        let Some(name) = find(report, hostname).filter(|name| !is_lost(name)) else {
            return;
        };
        if let Some(zone) = name
            .zone
            .as_ref()
            .filter(|zone| !has_a_say(context, &key(exposure), zone))
        {
            self.untrusted.insert(hostname.to_owned(), zone.clone());
            return;
        }
        // Its zone no longer serves it, as after a revoked grant, so the gate can tell when the
        // record has gone.
        let has_its_zone = |old: &&TunnelRoute| {
            context
                .engine
                .zone_report(&ZoneId(old.zone.as_str().into()))
                .is_some()
        };
        if name.zone.is_none()
            && noted
                .get(hostname)
                .is_some_and(|old| old.iter().any(has_its_zone))
        {
            return;
        }
        let observed = name.zone.as_ref().filter(|zone| is_observed(context, zone));
        self.observed
            .extend(observed.map(|zone| (hostname.to_owned(), zone.clone())));
        let route = TunnelRoute {
            hostname: hostname.to_owned(),
            kind: object.kind.name.to_owned(),
            namespace: object.namespace.to_string(),
            name: object.name.to_string(),
            zone: name
                .zone
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
        };
        let is_its_own = |old: &&&TunnelRoute| {
            (&old.kind, &old.namespace, &old.name) == (&route.kind, &route.namespace, &route.name)
        };
        match (&exposure.access, noted.get(hostname)) {
            (Access::Carried(tunnel_target), _)
                if name.outcome.reason == Reason::Programmed && observed.is_none() =>
            {
                let claim = Claim {
                    object: object.clone(),
                    created: report.desired.created,
                    tunnel_target: tunnel_target.clone(),
                };
                self.granted
                    .entry(hostname.to_owned())
                    .or_default()
                    .push(claim);
                self.routes.insert(route);
            }
            (_, Some(old)) => {
                for old in old.iter().filter(is_its_own) {
                    self.hold(old);
                }
            }
            // The status may have been lost, as in a restore from backup.
            (_, None) => {
                self.held.insert(hostname.to_owned());
            }
        }
    }

    fn hold(&mut self, route: &TunnelRoute) {
        self.held.insert(route.hostname.clone());
        self.routes.insert(route.clone());
    }
}

fn find<'a>(report: &'a Report, hostname: &str) -> Option<&'a NameReport> {
    report
        .names
        .binary_search_by(|name| name.name.as_str().cmp(hostname))
        .ok()
        .map(|at| &report.names[at])
}

/// The name is somebody else's, or not for this namespace to have.
fn is_lost(name: &NameReport) -> bool {
    matches!(
        name.outcome.reason,
        Reason::Conflict | Reason::NotAllowed | Reason::DomainNotVerified | Reason::Delegated
    )
}

fn is_observed(context: &Context, zone: &ZoneId) -> bool {
    context
        .zones
        .get(&Key::of_zone(zone))
        .is_some_and(|zone| zone.spec.observe_only)
}

/// Whether the object may still want a name that it does not list, as after a typo.
fn is_held_unlisted(context: &Context, object: &ObjectRef, route: &TunnelRoute) -> bool {
    context
        .engine
        .report(object)
        .is_some_and(|Report { desired, .. }| {
            let is_listed = desired
                .intent(&Name::from_stored(&route.hostname))
                .is_some();
            !desired.deleting && !is_listed && desired.hold_on_unlisted().is_some()
        })
}
