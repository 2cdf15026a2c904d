//! Who uses a tunnel, and which of their hostnames have a right to ingress rules.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use zonewright_api::tunnel::TunnelRoute;
use zonewright_core::{Name, ObjectRef, Reason, ZoneId};
use zonewright_engine::{NameReport, Report};
use zonewright_sources::{Exposure, Index, Way, tunnel_user_kind};

use crate::Context;
use crate::runtime::{Key, digest};

pub fn key(exposure: &Exposure) -> Key {
    Key::new(exposure.tunnel.namespace.clone(), exposure.tunnel.name.clone())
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
    /// Those that may still be users count too, as `Kind namespace/name`.
    pub users: BTreeSet<String>,
    pub on_demand: bool,
    /// By hostname, the best claim first.
    pub granted: BTreeMap<String, Vec<Claim>>,
    /// The hostnames whose present rules stay.
    pub held: BTreeSet<String>,
    /// Hostnames that get no rules, each with the zone that has no say over this tunnel.
    pub untrusted: BTreeMap<String, ZoneId>,
    /// What the status is to list.
    pub routes: BTreeSet<TunnelRoute>,
    /// Some hold may end without a change to any user.
    pub awaits_news: bool,
}

/// One object's part in a hostname whose record is published for it.
pub struct Claim {
    pub object: ObjectRef,
    pub created: i64,
    pub way: Way,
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
    pub fn read(context: &Context, tunnel: &Key, routes: &[TunnelRoute]) -> Self {
        let (mut usage, mut noted) = (Self::default(), Noted::new());
        routes.iter().for_each(|route| noted.entry(&route.hostname).or_default().push(route));
        // Anybody can have a zone for any domain on a server of their own, so a record there proves nothing.
        let trusts = |zone: &ZoneId| {
            let namespace = Key::of_zone(zone).namespace;
            namespace == tunnel.namespace || *namespace == context.settings.namespace
        };
        let unknown_kinds = context.cluster.unknown_kinds();
        // Under the index's lock, the engine has exactly the requests that these exposures belong to.
        context.cluster.with_index(|index| {
            for (object, exposures) in index.exposures() {
                let mut ours = exposures.iter().filter(|exposure| key(exposure) == *tunnel).peekable();
                let report = ours.peek().and_then(|_| context.engine.report(object));
                if let Some(report) = report.filter(|report| !report.request.leaving) {
                    ours.for_each(|exposure| usage.add(&report, exposure, &noted, trusts));
                }
            }
            for route in routes {
                let Some(kind) = tunnel_user_kind(&route.kind) else { continue };
                let object = ObjectRef::new(kind, route.namespace.as_str(), route.name.as_str());
                let exposures = index.exposures().get(&object).into_iter().flatten();
                let mut of_the_name = exposures.filter(|exposure| exposure.hostname.as_str() == route.hostname);
                let is_unknown = unknown_kinds.iter().any(|(unknown, _)| *unknown == kind);
                match of_the_name.next() {
                    // It has moved to another tunnel, and its record may not have followed yet.
                    Some(exposure) if key(exposure) != *tunnel && is_unpublished(context, &object, route) => {}
                    None if is_unknown || is_in_doubt(context, &object, route) => {}
                    _ => continue,
                }
                usage.awaits_news = true;
                usage.users.insert(object.to_string());
                usage.hold(route);
            }
        });
        for claims in usage.granted.values_mut() {
            claims.sort_by_key(|claim| (claim.is_of_a_parent(), claim.created, claim.object.clone()));
        }
        usage
    }

    fn add(&mut self, report: &Report, exposure: &Exposure, noted: &Noted, trusts: impl Fn(&ZoneId) -> bool) {
        let (object, hostname) = (&report.request.object, exposure.hostname.as_str());
        self.users.insert(object.to_string());
        self.on_demand |= exposure.on_demand;
        let Some(name) = find(report, hostname).filter(|name| !is_lost(name)) else { return };
        if let Some(zone) = name.zone.as_ref().filter(|zone| !trusts(zone)) {
            self.untrusted.insert(hostname.to_owned(), zone.clone());
            return;
        }
        let route = TunnelRoute {
            hostname: hostname.to_owned(),
            kind: object.kind.name.to_owned(),
            namespace: object.namespace.to_string(),
            name: object.name.to_string(),
            zone: name.zone.as_ref().map(ToString::to_string).unwrap_or_default(),
        };
        let is_its_own = |old: &&&TunnelRoute| {
            (&old.kind, &old.namespace, &old.name) == (&route.kind, &route.namespace, &route.name)
        };
        match (&exposure.way, noted.get(hostname)) {
            (Some(way), _) if name.outcome.reason == Reason::Programmed => {
                let claim = Claim { object: object.clone(), created: report.request.created, way: way.clone() };
                self.granted.entry(hostname.to_owned()).or_default().push(claim);
                self.routes.insert(route);
            }
            (_, Some(old)) => old.iter().filter(is_its_own).for_each(|old| self.hold(old)),
            // The status may have been lost, as in a restore from backup.
            (_, None) => drop(self.held.insert(hostname.to_owned())),
        }
    }

    fn hold(&mut self, route: &TunnelRoute) {
        self.held.insert(route.hostname.clone());
        self.routes.insert(route.clone());
    }
}

fn find<'a>(report: &'a Report, hostname: &str) -> Option<&'a NameReport> {
    report.names.binary_search_by(|name| name.name.as_str().cmp(hostname)).ok().map(|at| &report.names[at])
}

/// The name is somebody else's, or not for this namespace to have.
fn is_lost(name: &NameReport) -> bool {
    matches!(name.outcome.reason, Reason::Conflict | Reason::NotAllowed | Reason::DomainNotVerified | Reason::Delegated)
}

fn is_unpublished(context: &Context, object: &ObjectRef, route: &TunnelRoute) -> bool {
    let report = context.engine.report(object).filter(|report| !report.request.leaving);
    let name = report.as_ref().and_then(|report| find(report, &route.hostname));
    name.is_some_and(|name| name.outcome.reason != Reason::Programmed && !is_lost(name))
}

/// For a name that its object does not list: whether its record is held, or may yet turn out to be.
fn is_in_doubt(context: &Context, object: &ObjectRef, route: &TunnelRoute) -> bool {
    let hostname = Name::from_stored(&route.hostname);
    if let Some(report) = context.engine.report(object) {
        let request = &report.request;
        return !request.leaving && request.hold_on_unlisted().is_some() && request.verdict(&hostname).is_none();
    }
    context.engine.zone_report(&ZoneId(route.zone.as_str().into())).is_some_and(|zone| match zone.trouble {
        _ if zone.braked.is_some_and(|braked| braked.names.contains(&hostname)) => true,
        Some(trouble) => trouble.reason == Reason::Pending,
        None => !zone.settled,
    })
}
