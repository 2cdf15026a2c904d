//! The DNSZones, and which names each should have.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use zonewright_core::ownership::{TxtRegistry, Writer};
use zonewright_core::*;
use zonewright_engine::{Account, Backend, ZoneMode, ZoneSetup};

use crate::ledger::Wish;
use crate::objects::{PEER, PEERS_NAMESPACE, PLATFORM};
use crate::site::Site;
use crate::store::values_of;
use crate::world::World;

pub const INTERNAL: &str = "internal";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Live,
    Retiring,
    /// Being deleted with `Retain`.
    Retaining,
    Absent,
}

/// What the zones grant a namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Granted {
    All,
    Nothing,
    OnlyType(RecordType),
    OnlyName(Name),
}

pub struct Zone {
    pub site: Arc<Mutex<Site>>,
    pub apex: Name,
    pub view: Option<&'static str>,
    pub id: ZoneId,
    /// The DNSZone's name before it was renamed, until that one is emptied.
    pub former_id: Option<ZoneId>,
    pub life: Life,
    /// The annotations, which nobody removes.
    pub approved: BTreeMap<ZoneId, String>,
}

impl Zone {
    pub fn ids(&self) -> impl Iterator<Item = &ZoneId> {
        [&self.id]
            .into_iter()
            .chain(&self.former_id)
            .filter(|_| self.life != Life::Absent)
    }

    pub fn takes(&self, request: &DesiredRecords) -> bool {
        let is_chosen = match &request.zones {
            Some(choice) => choice
                .views
                .iter()
                .any(|view| view == self.view.unwrap_or("default")),
            None => self.view.is_none(),
        };
        is_chosen && matches!(self.life, Life::Live | Life::Retaining)
    }

    /// A delegation belongs in the zone above.
    fn covers(&self, request: &DesiredRecords, name: &Name) -> bool {
        self.takes(request) && name.is_below(&self.apex)
    }

    pub fn setup(&self, config: ZoneConfig, account: &Arc<Account>) -> ZoneSetup {
        let zone = zonewright_provider::Zone {
            id: self.apex.to_string(),
            apex: self.apex.clone(),
            private: false,
        };
        let approved = self.approved.get(&config.id).cloned();
        ZoneSetup {
            approved,
            ..ZoneSetup::new(
                config,
                Backend::Ready {
                    account: account.clone(),
                    zone,
                },
            )
        }
    }

    pub fn plain_config(&self, id: &ZoneId, owner: &str) -> ZoneConfig {
        ZoneConfig {
            id: id.clone(),
            apex: self.apex.clone(),
            view: self.view.map(Into::into),
            provider: None,
            audience: Audience::Everyone,
            writer: Writer::new(owner, Some(id)),
            rules: Rules::Native(NativeRules::default()),
            default_ttl: None,
            retiring: false,
            retaining: false,
        }
    }

    pub fn peers_id(&self) -> ZoneId {
        ZoneId::of(PEER, self.apex.as_str())
    }

    pub fn peers_setup(&self, account: &Arc<Account>) -> ZoneSetup {
        self.setup(self.plain_config(&self.peers_id(), PEER), account)
    }
}

impl World {
    /// `accounts` has one for each zone.
    pub fn setups(&self, accounts: &[Arc<Account>], mode: ZoneMode) -> Vec<ZoneSetup> {
        let mut setups = Vec::new();
        for (zone, account) in self.zones.iter().zip(accounts) {
            let observe_only = zone.site.lock().is_observed;
            let setup = |id| ZoneSetup {
                mode,
                observe_only,
                ..zone.setup(self.config(zone, id), account)
            };
            setups.extend(zone.ids().map(setup));
        }
        setups
    }

    fn config(&self, zone: &Zone, id: &ZoneId) -> ZoneConfig {
        let (owner, predecessors) = self.owners.split_last().unwrap();
        let plain = zone.plain_config(id, owner);
        if !self.is_native {
            return ZoneConfig {
                writer: Writer::new(owner, None),
                rules: external_dns(),
                ..plain
            };
        }
        let take_over_from = predecessors.iter().map(ToString::to_string).collect();
        let grants = self
            .grants
            .iter()
            .filter_map(|(namespace, granted)| grant(namespace, granted))
            .collect();
        ZoneConfig {
            audience: Audience::Namespace {
                home: PLATFORM.into(),
                cluster_scoped: false,
                grants,
            },
            rules: Rules::Native(NativeRules {
                take_over_from,
                ..NativeRules::default()
            }),
            retiring: zone.life == Life::Retiring || *id != zone.id,
            retaining: zone.life == Life::Retaining && *id == zone.id,
            ..plain
        }
    }

    pub fn wishes(&self, zone: &Zone) -> BTreeMap<Name, Vec<Wish>> {
        let mut wishes = BTreeMap::<_, Vec<_>>::new();
        for request in self.objects.values().filter(|request| !request.deleting) {
            for (name, intent) in &request.intents {
                if let Some(wish) = self.wish(zone, request, name, intent) {
                    wishes.entry(name.clone()).or_default().push(wish);
                }
            }
        }
        wishes
    }

    fn wish(
        &self,
        zone: &Zone,
        request: &DesiredRecords,
        name: &Name,
        intent: &Intent,
    ) -> Option<Wish> {
        let namespace = &*request.object.namespace;
        let is_placed = match namespace {
            PEERS_NAMESPACE => zone.view.is_none() && name.parent().as_ref() == Some(&zone.apex),
            _ => zone.covers(request, name),
        };
        let granted = self.grants.get(namespace).unwrap_or(&Granted::All);
        let is_granted = |rtype: Option<RecordType>| match granted {
            Granted::All => true,
            Granted::Nothing => false,
            Granted::OnlyType(only) => rtype == Some(*only) || rtype.is_none(),
            Granted::OnlyName(only) => name == only,
        };
        let (values, hold) = match intent {
            Intent::Publish(claim) => {
                let sets = claim.iter().filter(|set| is_granted(Some(set.rtype)));
                let sets = sets.map(|set| {
                    RecordSet::new(name.clone(), set.rtype, 0, set.values.iter().cloned())
                });
                (
                    sets.flat_map(|set| values_of(&set).collect::<Vec<_>>())
                        .collect(),
                    None,
                )
            }
            Intent::Hold(hold) => (Vec::new(), is_granted(None).then_some(hold.cause)),
        };
        let is_closer = |other: &Zone| other.view == zone.view && other.apex.is_below(&zone.apex);
        (is_placed && (hold.is_some() || !values.is_empty())).then(|| Wish {
            object: request.object.clone(),
            values,
            hold,
            adopts: request.adopt,
            retains: request.retain,
            is_home: !self
                .zones
                .iter()
                .any(|other| is_closer(other) && other.covers(request, name)),
        })
    }
}

fn grant(namespace: &str, granted: &Granted) -> Option<Grant> {
    let all = Grant {
        fault: None,
        namespaces: Some([namespace.into()].into()),
        adopt: true,
        ..Grant::default()
    };
    match granted {
        Granted::All => Some(all),
        Granted::Nothing => None,
        Granted::OnlyType(rtype) => Some(Grant {
            types: vec![*rtype],
            ..all
        }),
        Granted::OnlyName(name) => Some(Grant {
            names: vec![name.clone()],
            ..all
        }),
    }
}

fn external_dns() -> Rules {
    let rules = ExternalDnsRules {
        fills_every_private_zone: false,
        registry: Some(TxtRegistry::default()),
        migrate_from: None,
        policy: Policy::Sync,
        managed_types: [
            RecordType::A,
            RecordType::Aaaa,
            RecordType::Cname,
            RecordType::Ns,
        ]
        .into(),
        filters: Vec::new(),
        likely_apexes: Vec::new(),
    };
    Rules::ExternalDns(rules.into())
}
