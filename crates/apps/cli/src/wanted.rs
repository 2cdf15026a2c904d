//! What the cluster asks for, as the commands that delete must know it first.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use zonewright_api::DNSZone;
use zonewright_api::hostname::HostnameState;
use zonewright_core::ownership::Holder;
use zonewright_core::{Field, Intent, Mirror, Name, ObjectRef, Rdata, Reason, RecordType, ZoneId};
use zonewright_kube::{ApiError, ApiErrorKind};

use crate::cluster::ClusterClient;
use crate::installation::Installation;
use crate::listing::{Listing, ours};
use crate::object_status::ObjectStatus;
use crate::preview::Preview;

/// It can be had only if nothing that may ask for a name is out of sight.
pub struct WantedNames {
    /// With the names that their records lead to.
    names: BTreeSet<Name>,
    /// Those, the domains of DNSZones, and every name above them.
    paths: BTreeSet<Name>,
    /// Objects whose names cannot all be worked out.
    unclear: Vec<ObjectRef>,
    /// Only the operator evaluates these.
    proxies: Vec<ObjectStatus>,
}

impl WantedNames {
    /// Fails unless it is known for each of `zones`.
    pub async fn find<'a>(
        cluster: &ClusterClient,
        installation: &Installation,
        preview: &Preview,
        zones: impl IntoIterator<Item = &'a DNSZone>,
    ) -> anyhow::Result<Self> {
        // A tenant's zone serves its own namespace alone.
        let homes = zones
            .into_iter()
            .map(|zone| (!installation.settings.trusts(zone)).then(|| zone.home()));
        let homes: BTreeSet<_> = homes.collect();
        let is_enough = |list: &Result<Listing, ApiError>| match list {
            Ok(Listing {
                only_in: Some(only),
                ..
            }) => homes.iter().all(|home| *home == Some(only)),
            Ok(_) => true,
            Err(error) => error.kind == ApiErrorKind::Absent,
        };
        let proxies = cluster.list(&ours("httpproxies")).await;
        let lists = preview
            .objects
            .lists
            .iter()
            .filter(|(resource, _)| resource.namespaced || homes.contains(&None));
        let lists = lists
            .map(|(resource, list)| (resource.plural, list))
            .chain([("httpproxies", &proxies)]);
        let mut unread: Vec<_> = lists
            .filter(|(_, list)| !is_enough(list))
            .map(|(plural, _)| plural)
            .collect();
        if !preview.sees_every_zone && homes.contains(&None) {
            unread.push("dnszones");
        }
        if !unread.is_empty() {
            bail!(
                "nothing is deleted, since it is not known which names are wanted; get the right \
                 to list {}",
                unread.join(", ")
            );
        }
        let proxies = proxies
            .iter()
            .flat_map(|listing| &listing.items)
            .map(|item| ObjectStatus::read(item));
        Ok(Self::new(preview, proxies.collect()))
    }

    fn new(preview: &Preview, proxies: Vec<ObjectStatus>) -> Self {
        let mut names = BTreeSet::new();
        let mut unclear = Vec::new();
        for desired in preview.desired.iter().filter(|desired| !desired.deleting) {
            unclear.extend(desired.hold_on_unlisted().map(|_| desired.object.clone()));
            for (name, intent) in &desired.intents {
                names.insert(name.clone());
                if let Intent::Publish(claim) = intent {
                    names.extend(
                        claim
                            .iter()
                            .flat_map(|set| set.values.iter())
                            .flat_map(names_in)
                            .cloned(),
                    );
                }
            }
        }
        names.extend(
            proxies
                .iter()
                .flat_map(|proxy| &proxy.states)
                .map(|state| Name::from_stored(&state.hostname)),
        );
        let ends = names
            .iter()
            .chain(preview.zones.iter().map(|zone| zone.apex()));
        let paths = ends
            .flat_map(|name| name.ancestors().map(Name::from_stored))
            .collect();
        Self {
            names,
            paths,
            unclear,
            proxies,
        }
    }

    /// The name servers of the zone's delegations that lead to a wanted name. Their addresses may
    /// be glue.
    pub fn name_servers<'m>(&self, mirror: &'m Mirror) -> BTreeSet<&'m Name> {
        let cuts = mirror
            .sets()
            .filter(|set| set.rtype == RecordType::Ns && self.paths.contains(&set.name));
        cuts.flat_map(|set| set.values.iter())
            .filter_map(Rdata::target)
            .collect()
    }

    /// Whether the set of this type at `name`, which was published for `holder`, is wanted or leads
    /// to what is.
    pub fn includes(&self, name: &Name, rtype: RecordType, holder: Option<&Holder>) -> bool {
        let leads_below = rtype.is_delegation() || rtype == RecordType::Dname;
        self.names.contains(name)
            || (leads_below && self.paths.contains(name))
            || holder.is_some_and(|holder| self.unclear.iter().any(|object| holder.is(object)))
    }

    /// As [`zonewright_status::still_wanted`], with the hostnames of HTTPProxies.
    pub fn still_wanted(
        &self,
        preview: &Preview,
        zone: &ZoneId,
        is_braked: impl Fn(&Name) -> bool,
    ) -> BTreeMap<Name, String> {
        let mut still_wanted =
            zonewright_status::still_wanted(&preview.engine.reports(), zone, &is_braked);
        let has_left_zone = |state: &&HostnameState| match state.outcome.reason {
            Reason::Programmed => false,
            Reason::NotAllowed => true,
            _ => state.zone.as_ref() != Some(zone),
        };
        for proxy in &self.proxies {
            let names = proxy
                .states
                .iter()
                .filter(has_left_zone)
                .map(|state| Name::from_stored(&state.hostname));
            still_wanted.extend(
                names
                    .filter(&is_braked)
                    .map(|name| (name, proxy.object.clone())),
            );
        }
        still_wanted
    }
}

/// Such as a CNAME's target, or an MX's host.
fn names_in(value: &Rdata) -> impl Iterator<Item = &Name> {
    let fields = value.fields().iter().filter_map(|field| {
        if let Field::Name(name) = field {
            Some(name)
        } else {
            None
        }
    });
    value.target().into_iter().chain(fields)
}
