//! The operator's own engine, fed once and run dry. Nothing here writes to a provider or to the
//! cluster.

mod new_ingress;
mod objects;
mod overlay;
mod prune;
mod read_only;
mod zones;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Context;
pub use objects::{ListedObjects, ONLY_THE_OPERATOR};
pub use overlay::Overlay;
pub use zones::{PreviewZone, ZoneAccess};
use zonewright_api::{DNSProvider, DNSZone};
use zonewright_core::ownership::{Holder, Mark, Owner, Ownership};
use zonewright_core::{
    Certainty, DesiredRecords, Kind, Mirror, Name, ObjectRef, Outcome, Reason, RecordSet, Update,
    ZoneId, ZoneView,
};
use zonewright_engine::{Engine, ZoneSetup};
use zonewright_kube::ApiErrorKind;
use zonewright_runtime::Key;
use zonewright_status::counted;
use zonewright_zones::preview::{DELEGATION_KIND, Proposed, labels_of, look_up_zones};

use self::read_only::ReadOnlyAccounts;
use crate::cluster::ClusterClient;
use crate::installation::Installation;
use crate::listing::ours;
use crate::terminal::progress;

pub struct Preview {
    pub engine: Engine,
    pub objects: ListedObjects,
    pub zones: Vec<PreviewZone>,
    pub sees_every_zone: bool,
    /// How the overlay changes each DNSZone, in words.
    pub zone_edits: std::collections::BTreeMap<ZoneId, Vec<String>>,
    /// The desired records of every object, those that the overlay replaces included.
    pub desired: Vec<Arc<DesiredRecords>>,
    /// The kinds that own names and that only the operator can evaluate.
    pub unevaluated: BTreeSet<String>,
    accounts: ReadOnlyAccounts,
}

impl Preview {
    /// With `around`, only the zones above and below that name are read.
    pub async fn take(
        cluster: &ClusterClient,
        installation: &Installation,
        overlay: &Overlay,
        around: Option<&Name>,
    ) -> anyhow::Result<Self> {
        progress("Reading the cluster");
        let mut objects = ListedObjects::new(installation.index()?);
        let live = objects.catch_up(cluster).await;
        overlay.lay_over(&mut objects, cluster).await;
        let mut updates = objects.catch_up(cluster).await;

        let (mut zones, sees_every_zone) = list_zones(cluster).await?;
        let zone_edits = overlay.lay_over_zones(&mut zones)?;
        let is_related = |name: &Name, apex: Name| name.is_within(&apex) || apex.is_within(name);
        let is_apart = |zone: &mut DNSZone| {
            around.is_some_and(|name| !zone.apex().is_ok_and(|apex| is_related(name, apex)))
        };
        let labels = labels_of(&objects.index);
        let apart = zones
            .extract_if(.., is_apart)
            .filter(|zone| zone.spec.view.is_some());
        let apart: Vec<_> = apart
            .filter_map(|zone| {
                zonewright_zones::preview::unread(&zone, &installation.settings, labels.as_ref())
            })
            .collect();
        progress(format_args!("Reading {}", counted(zones.len(), "zone")));
        let zones = find_zones(cluster, installation, zones, &objects, overlay).await?;
        fill_copies(&zones, &live).await;

        let delegations = zones.iter().filter_map(|zone| zone.delegation.clone());
        updates.extend(
            delegations.map(|desired| Update::Apply(Arc::new(desired), Certainty::Inferred)),
        );
        updates.push(match sees_every_zone {
            true => Update::KindKnown(&DELEGATION_KIND),
            false => {
                Update::KindUnknown(&DELEGATION_KIND, "not every DNSZone can be listed".into())
            }
        });
        let updates: Vec<_> = live.into_iter().chain(updates).collect();
        let mut all_desired = Vec::new();
        let mut kinds = BTreeSet::new();
        for update in &updates {
            match update {
                Update::Apply(desired, _) => all_desired.push(desired.clone()),
                Update::KindKnown(kind) | Update::KindUnknown(kind, _) => {
                    kinds.insert(kind.id);
                }
                Update::Withdraw(..) => {}
            }
        }

        let engine = Engine::new(zonewright_engine::Settings {
            dry_run: true,
            ..installation.engine.clone()
        });
        let mut accounts = ReadOnlyAccounts::default();
        let read_only = |zone: &PreviewZone| ZoneSetup {
            backend: accounts.read_only(&zone.setup.backend),
            ..zone.setup.clone()
        };
        engine.set_zones(zones.iter().map(read_only).chain(apart).collect());
        engine.submit(updates);
        engine.open();
        engine.settled().await;
        let mut preview = Self {
            engine,
            objects,
            zones,
            sees_every_zone,
            zone_edits,
            desired: all_desired,
            unevaluated: BTreeSet::new(),
            accounts,
        };
        preview.hold_names_of_kinds_other_than(&kinds).await;
        Ok(preview)
    }

    /// Controllers in the operator ask for names too. Their marks say which kinds, whatever the
    /// operator's version.
    async fn hold_names_of_kinds_other_than(&mut self, evaluated: &BTreeSet<&str>) {
        let mut others = BTreeSet::new();
        for zone in &self.zones {
            let mirror = self.mirror(zone).unwrap_or_default();
            let marks = mirror
                .sets()
                .flat_map(Mark::read_all)
                .filter(|mark| mark.writer == zone.setup.config.writer);
            others.extend(marks.filter_map(|mark| match mark.holder {
                Some(Holder::Hashed { kind, .. }) if !evaluated.contains(kind.as_str()) => {
                    Some(kind)
                }
                _ => None,
            }));
        }
        for id in &others {
            let id: &str = id.clone().leak();
            let kind = Box::leak(Box::new(Kind {
                id,
                name: id,
                group: "",
                source: id,
                resource: None,
            }));
            self.engine.submit([Update::KindUnknown(
                kind,
                "only the operator evaluates this kind".into(),
            )]);
        }
        self.unevaluated = others;
        self.engine.settled().await;
    }

    /// What the zone holds, if it was read.
    pub fn mirror(&self, zone: &PreviewZone) -> Option<Arc<Mirror>> {
        self.accounts.mirror(&zone.setup.backend)
    }

    /// The sets at `name`, each with its owner.
    pub fn records(&self, zone: &PreviewZone, name: &Name) -> Option<Vec<(RecordSet, Owner)>> {
        let claimants = self
            .desired
            .iter()
            .filter(|desired| desired.intent(name).is_some());
        let claimants: Vec<_> = claimants.map(|desired| &desired.object).collect();
        let ownership = self.ownership(zone, name, &claimants)?;
        Some(ownership.sets())
    }

    pub fn ownership(
        &self,
        zone: &PreviewZone,
        name: &Name,
        claimants: &[&ObjectRef],
    ) -> Option<Ownership> {
        let config = &zone.setup.config;
        let mirror = &*self.mirror(zone)?;
        let capabilities = zone.located()?.connection.capabilities();
        let view = ZoneView::new(config, capabilities, mirror);
        Some(Ownership::of(view, name, claimants))
    }

    pub fn zone(&self, id: &ZoneId) -> Option<&PreviewZone> {
        self.zones.iter().find(|zone| zone.id() == id)
    }

    /// Why the zone was not read.
    pub fn read_error(&self, zone: &PreviewZone) -> Option<Outcome> {
        match &zone.access {
            ZoneAccess::Blocked(outcome) => Some(outcome.clone()),
            _ => self.engine.zone_report(zone.id())?.error,
        }
    }
}

/// Also returns whether they are all that there are.
async fn list_zones(cluster: &ClusterClient) -> anyhow::Result<(Vec<DNSZone>, bool)> {
    match cluster.list(&ours("dnszones")).await {
        Ok(listing) => {
            let zones: Vec<_> = listing.parsed().collect();
            let are_all = listing.only_in.is_none() && zones.len() == listing.items.len();
            Ok((zones, are_all))
        }
        Err(error) if error.kind == ApiErrorKind::Forbidden => Ok((Vec::new(), false)),
        Err(error) => Err(error).context("cannot list the DNSZones of `zonewright run`"),
    }
}

async fn find_zones(
    cluster: &ClusterClient,
    installation: &Installation,
    zones: Vec<DNSZone>,
    objects: &ListedObjects,
    overlay: &Overlay,
) -> anyhow::Result<Vec<PreviewZone>> {
    let listing = cluster.list(&ours("dnsproviders")).await;
    let listed = listing
        .iter()
        .flat_map(|listing| listing.parsed::<DNSProvider>());
    let mut providers: HashMap<_, _> = listed
        .map(|provider| (Key::of(&provider.metadata), provider))
        .collect();
    overlay.lay_over_providers(&mut providers, &zones)?;
    // The operator's own role may list providers but not get them.
    let known = Proposed {
        providers,
        secrets: overlay.proposed.secrets.clone(),
    };
    let zones = zones.into_iter().map(Arc::new).collect();
    let labels = labels_of(&objects.index);
    let settings = zonewright_zones::Settings {
        own_addresses: objects.index.own_addresses(),
        ..installation.settings.clone()
    };
    let previewed = look_up_zones(&cluster.api, &settings, zones, labels.as_ref(), &known);
    let mut found = Vec::new();
    for mut previewed in previewed.await {
        if let Some(unknown_owner) = &installation.unknown_owner {
            let outcome = Outcome::new(Reason::Pending, unknown_owner.as_str());
            if let Some(setup) = &mut previewed.setup {
                setup.backend = zonewright_engine::Backend::Waiting(outcome.clone());
            }
            previewed.place = Err(outcome.into());
        }
        found.extend(PreviewZone::new(previewed, &known.providers).await);
    }
    Ok(found)
}

/// Publishes what the cluster asks for now into the copies of the zones that are inside the
/// operator.
async fn fill_copies(zones: &[PreviewZone], live: &[Update]) {
    if zones
        .iter()
        .any(|zone| matches!(zone.access, ZoneAccess::InsideOperator))
    {
        let engine = Engine::new(zonewright_engine::Settings::default());
        let existing = zones
            .iter()
            .filter(|zone| zone.object.metadata.uid.is_some());
        engine.set_zones(
            existing
                .clone()
                .map(PreviewZone::setup_for_copying)
                .collect(),
        );
        let delegations = existing.filter_map(|zone| zone.delegation.clone());
        engine.submit(
            delegations.map(|desired| Update::Apply(Arc::new(desired), Certainty::Inferred)),
        );
        engine.submit(live.iter().cloned());
        engine.open();
        engine.settled().await;
        engine.shutdown().await;
    }
}
