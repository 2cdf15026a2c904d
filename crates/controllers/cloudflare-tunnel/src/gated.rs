//! The way to Cloudflare for this controller. What removes a rule or a tunnel takes the gate's word
//! for it.

use std::collections::{BTreeMap, BTreeSet};

use secrecy::SecretString;
use zonewright_api::tunnel::TunnelRoute;
use zonewright_api::{CLEANUP_FINALIZER, CloudflareTunnelStatus, DNSZone};
use zonewright_cloudflare::{Tunnel, TunnelConfig, Tunnels};
use zonewright_core::{Name, ZoneId};
use zonewright_engine::gate::Cleared;
use zonewright_engine::gate::tunnels::{Kept, TunnelScope, TunnelZone, Unrouted, UnusedTunnel};
use zonewright_kube::ApiErrorKind;
use zonewright_provider::Result;

use crate::rules::Wanted;
use crate::{Halt, account};
use zonewright_runtime::{Key, Leader, Lifecycle};
use zonewright_zones::Context;

/// Asks the engine's gate about one tunnel.
pub struct Gate<'a> {
    context: &'a Context,
    scope: TunnelScope,
}

impl<'a> Gate<'a> {
    pub fn new(context: &'a Context, tunnel: &Key, status: &CloudflareTunnelStatus) -> Self {
        let scope = TunnelScope {
            id: status.tunnel_id.clone(),
            zones: zones_of(context, tunnel, &status.routes),
        };
        Self { context, scope }
    }

    pub fn clear_rules(
        &self,
        hostnames: BTreeSet<Name>,
    ) -> (Cleared<Unrouted>, BTreeMap<Name, Kept>) {
        self.context.engine.clear_rules(&self.scope, hostnames)
    }

    pub fn clear_tunnel(
        &self,
        hostnames: BTreeSet<Name>,
    ) -> Result<Cleared<UnusedTunnel>, BTreeMap<Name, Kept>> {
        self.context.engine.clear_tunnel(&self.scope, hostnames)
    }
}

/// Anybody can have a zone for any domain on a server of their own, so a record there proves
/// nothing.
pub fn has_a_say(context: &Context, tunnel: &Key, zone: &ZoneId) -> bool {
    let namespace = Key::of_zone(zone).namespace;
    namespace == tunnel.namespace || *namespace == context.settings.namespace
}

fn zones_of(context: &Context, tunnel: &Key, routes: &[TunnelRoute]) -> Option<Vec<TunnelZone>> {
    // Without its CRD there is no DNSZone.
    if context
        .zones
        .sync_state()
        .is_err_and(|why| why.is_none_or(|why| why.kind != ApiErrorKind::Absent))
    {
        return None;
    }
    let noted: BTreeSet<_> = routes.iter().map(|route| route.zone.as_str()).collect();
    // An outage of an internal view at another provider must not keep an origin exposed.
    let may_lead_here = |id: &ZoneId| noted.contains(&*id.0) || !account::is_elsewhere(context, id);
    let described = |zone: &DNSZone| {
        let is_let_go =
            zone.metadata.is_deleting() && !zone.metadata.has_finalizer(CLEANUP_FINALIZER);
        let id = Some(zone.id()).filter(|id| !is_let_go && may_lead_here(id))?;
        Some(TunnelZone {
            id,
            apex: zone.apex().ok()?,
            observe_only: zone.spec.observe_only,
        })
    };
    let homes = BTreeSet::from([&*tunnel.namespace, context.settings.namespace.as_str()]);
    let known = homes
        .iter()
        .flat_map(|home| context.zones.within(home))
        .filter_map(|zone| described(&zone));
    // One that cannot be decoded may be for any domain.
    let undecodable = context
        .zones
        .undecodable_keys()
        .into_iter()
        .map(|key| ZoneId::of(&key.namespace, &key.name));
    let undecodable = undecodable.filter(|id| has_a_say(context, tunnel, id));
    Some(
        known
            .chain(undecodable.map(|id| TunnelZone {
                id,
                apex: Name::root(),
                observe_only: false,
            }))
            .collect(),
    )
}

/// An account's tunnels. A write is cut off when this replica's lead ends.
pub struct Account {
    tunnels: Tunnels,
    leader: Leader,
}

impl Account {
    pub fn new(tunnels: Tunnels, leader: Leader) -> Self {
        Self { tunnels, leader }
    }

    async fn write<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T, Halt> {
        Ok(self.leader.while_leading(call).await??)
    }

    pub async fn by_name(&self, name: &str) -> Result<Option<Tunnel>> {
        self.tunnels.by_name(name).await
    }

    pub async fn by_id(&self, id: &str) -> Result<Option<Tunnel>> {
        self.tunnels.by_id(id).await
    }

    pub async fn was_deleted(&self, id: &str) -> Result<bool> {
        self.tunnels.was_deleted(id).await
    }

    pub async fn create(&self, name: &str) -> Result<Tunnel, Halt> {
        self.write(self.tunnels.create(name)).await
    }

    pub async fn token(&self, id: &str) -> Result<SecretString> {
        self.tunnels.token(id).await
    }

    pub async fn config(&self, id: &str) -> Result<TunnelConfig> {
        self.tunnels.config(id).await
    }

    /// Replaces the rules of `config`, here and at Cloudflare.
    pub async fn set_rules(
        &self,
        id: &str,
        config: &mut TunnelConfig,
        wanted: &Wanted,
    ) -> Result<(), Halt> {
        config.ingress = wanted.rules().to_vec();
        self.write(self.tunnels.set_config(id, config)).await
    }

    /// Returns false while some cloudflared keeps connecting.
    pub async fn delete(&self, id: &str, _: &Cleared<UnusedTunnel>) -> Result<bool, Halt> {
        self.write(self.tunnels.delete(id)).await
    }
}
