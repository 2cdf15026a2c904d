//! The objects that need several zones on one replica, or their zones on the leader.

use std::collections::{BTreeSet, HashMap};

use parking_lot::Mutex;
use zonewright_api::zone::ProviderKind;
use zonewright_core::{Name, ZoneId};

use super::election::Host;
use super::ties::Bonds;
use crate::Context;
use crate::zones::place;
use zonewright_runtime::Key;

/// Further ones are stated once these have been granted.
const MAX_WISHES: usize = 32;

#[derive(PartialEq)]
pub struct Link {
    pub zones: BTreeSet<ZoneId>,
    /// A controller that runs only on the leader reports on the object, or acts on what becomes of its names.
    pub with_leader: bool,
}

#[derive(Default)]
pub struct Links(Mutex<State>);

#[derive(Default)]
struct State {
    /// By the key of the object's DNSRecord.
    links: HashMap<Key, Link>,
    summoned: BTreeSet<ZoneId>,
    revision: u64,
}

impl Links {
    pub fn note(&self, key: &Key, link: Link) {
        let state = &mut *self.0.lock();
        let link = Some(link).filter(|link| link.zones.len() + usize::from(link.with_leader) > 1);
        if state.links.get(key) != link.as_ref() {
            match link {
                Some(link) => state.links.insert(key.clone(), link),
                None => state.links.remove(key),
            };
            state.revision += 1;
        }
    }

    /// Has the zone brought to the leader, which waits for word of it.
    pub fn summon(&self, zone: &ZoneId) {
        let mut state = self.0.lock();
        state.revision += u64::from(state.summoned.insert(zone.clone()));
    }

    /// A zone has come or gone.
    pub fn touch(&self) {
        self.0.lock().revision += 1;
    }
}

impl Host for Context {
    async fn opened(&self) {
        Context::opened(self).await;
    }

    fn revision(&self) -> u64 {
        self.links.0.lock().revision
    }

    fn bonds(&self) -> Bonds {
        let mut zones = self.zones.filter(|_| true);
        place::oldest_first(&mut zones);
        let apexes: HashMap<_, _> = zones.iter().filter_map(|zone| Some((zone.id(), zone.apex().ok()?))).collect();
        let domains = |ids: &mut dyn Iterator<Item = ZoneId>| -> Vec<Name> {
            ids.filter_map(|id| apexes.get(&id).cloned()).collect()
        };
        let of_connectors = zones.iter().filter(|zone| zone.holder().0 == ProviderKind::DNSConnector);
        let tunnels = self.tunnels.filter(|_| true);
        let routes = tunnels.iter().flat_map(|tunnel| &tunnel.status).flat_map(|status| &status.routes);
        let state = &mut *self.links.0.lock();
        let mut with_leader = (of_connectors.map(|zone| zone.id()))
            .chain(routes.map(|route| ZoneId(route.zone.as_str().into())))
            .chain(std::mem::take(&mut state.summoned))
            .chain(state.links.values().filter(|link| link.with_leader).flat_map(|link| link.zones.clone()));
        Bonds {
            zones: domains(&mut zones.iter().map(|zone| zone.id())),
            together: state.links.values().map(|link| domains(&mut link.zones.iter().cloned())).collect(),
            with_leader: domains(&mut with_leader),
        }
    }

    /// The leader may know less of an object, such as where it had names before.
    fn wishes(&self) -> BTreeSet<[String; 2]> {
        let split = |link: &Link| {
            let zones = self.share.locate(&link.zones);
            let domain = |is_held| Some(zones.iter().find(|zone| zone.1 == is_held)?.0.as_str().to_owned());
            Some([domain(true)?, domain(false)?])
        };
        let wishes: BTreeSet<_> = self.links.0.lock().links.values().filter_map(split).collect();
        wishes.into_iter().take(MAX_WISHES).collect()
    }
}
