//! Follows CNAMEs and ALIASes through our own zones, and knows which of them a change can break or
//! mend.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use zonewright_core::{Found, Name, Rdata, RecordSet, RecordType, ZoneId};

use crate::state::State;
use crate::zone::Zone;

/// Unbound gives up after so many, and other resolvers later.
const LONGEST_CHAIN: usize = 11;

type Place = (ZoneId, Name);

/// What a chain's end depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Link {
    /// A name that has sets of its own.
    Name(Name),
    /// Anything in the zone, since a wildcard answered or nothing did.
    Zone(ZoneId),
}

#[derive(Default)]
struct Chain {
    links: Vec<Link>,
    fault: Option<Arc<str>>,
}

/// Only the chains that lead into our zones are kept.
#[derive(Default)]
pub(crate) struct Chains {
    chains: BTreeMap<Place, Chain>,
    dependents: HashMap<Link, BTreeSet<Place>>,
}

impl Chains {
    /// Why the name does not resolve, though its records are stored.
    pub fn fault(&self, zone: &ZoneId, name: &Name) -> Option<Arc<str>> {
        self.chains
            .get(&(zone.clone(), name.clone()))?
            .fault
            .clone()
    }

    pub fn faults_in(&self, zone: &ZoneId) -> Vec<(Name, Arc<str>)> {
        let its = self
            .chains
            .range((zone.clone(), Name::root())..)
            .take_while(|((id, _), _)| id == zone);
        its.filter_map(|((_, name), chain)| Some((name.clone(), chain.fault.clone()?)))
            .collect()
    }

    /// Returns whether the name fares otherwise now.
    fn replace(&mut self, place: Place, chain: Chain) -> bool {
        let old = self.chains.remove(&place).unwrap_or_default();
        for link in &old.links {
            let dependents = self.dependents.entry(link.clone()).or_default();
            dependents.remove(&place);
            if dependents.is_empty() {
                self.dependents.remove(link);
            }
        }
        for link in &chain.links {
            self.dependents
                .entry(link.clone())
                .or_default()
                .insert(place.clone());
        }
        let has_changed = old.fault != chain.fault;
        if !chain.links.is_empty() || chain.fault.is_some() {
            self.chains.insert(place, chain);
        }
        has_changed
    }
}

/// With several values the provider steers, and the answers differ by client.
fn pointer(sets: &[RecordSet]) -> Option<(RecordType, &Name)> {
    let mut pointers = sets
        .iter()
        .filter(|set| matches!(set.rtype, RecordType::Cname | RecordType::Alias));
    match (
        pointers.next().map(|set| (set.rtype, &set.values[..])),
        pointers.next(),
    ) {
        (Some((rtype, [Rdata::Target(target)])), None) => Some((rtype, target)),
        _ => None,
    }
}

impl State {
    /// `names` have changed in the zone. A cut that comes or goes can affect any name below it.
    pub fn follow_changes(&mut self, id: &ZoneId, names: Vec<Name>, has_a_cut_changed: bool) {
        let links = names
            .iter()
            .cloned()
            .map(Link::Name)
            .chain([Link::Zone(id.clone())]);
        let mut places: BTreeSet<_> = links
            .flat_map(|link| self.chains.dependents.get(&link))
            .flatten()
            .cloned()
            .collect();
        places.extend(
            self.chains
                .chains
                .keys()
                .take_while(|_| has_a_cut_changed)
                .cloned(),
        );
        let is_a_start = |name: &Name| {
            self.zones
                .get(id)
                .is_some_and(|zone| pointer(zone.mirror.at(name)).is_some())
        };
        let own = names.into_iter().map(|name| (id.clone(), name));
        places.extend(
            own.filter(|place| is_a_start(&place.1) || self.chains.chains.contains_key(place)),
        );
        self.follow_again(places);
    }

    /// For when zones have come or gone at `apexes`.
    pub fn follow_into(&mut self, apexes: &BTreeSet<Name>) {
        let mut places: BTreeSet<_> = self.chains.chains.keys().cloned().collect();
        for (id, zone) in &self.zones {
            let sets = zone
                .mirror
                .records()
                .into_iter()
                .flat_map(|mirror| mirror.sets());
            let leads_there = |set: &&RecordSet| {
                pointer(std::slice::from_ref(set)).is_some_and(|(_, target)| {
                    target.ancestors().any(|above| apexes.contains(above))
                })
            };
            places.extend(
                sets.filter(leads_there)
                    .map(|set| (id.clone(), set.name.clone())),
            );
        }
        self.follow_again(places);
    }

    fn follow_again(&mut self, places: BTreeSet<Place>) {
        for (id, name) in places {
            let zone = self.zones.get(&id);
            let mut chain = Chain::default();
            chain.fault = zone
                .and_then(|zone| self.follow(zone, &name, &mut chain.links))
                .map(Into::into);
            let has_changed = self.chains.replace((id, name.clone()), chain);
            if let Some(state) = zone
                .and_then(|zone| zone.claims.get(&name))
                .filter(|_| has_changed)
            {
                self.notifier.objects(state.objects());
            }
        }
    }

    /// The zone in which a client of `from` looks for `name`. Anybody can make a DNSZone for any
    /// domain, so only those of one namespace count.
    fn authority<'a>(&'a self, from: &'a Zone, name: &Name) -> Option<&'a Zone> {
        let own = &from.profile.config;
        name.ancestors().find_map(|apex| {
            let visible = self.selector.at(apex).filter(|other| {
                other.has_home_of(own)
                    && !other.retiring
                    && [own.view_name(), "default"].contains(&other.view_name())
            });
            let closest = visible
                .min_by_key(|other| (other.id != own.id, other.view_name() != own.view_name()))?;
            self.zones.get(&closest.id).map(Box::as_ref)
        })
    }

    /// Says what is wrong with the chain that starts at `name`, as far as our zones show.
    fn follow(&self, start: &Zone, name: &Name, links: &mut Vec<Link>) -> Option<String> {
        let (first, mut target) = pointer(start.mirror.at(name))?;
        let mut needs_addresses = first == RecordType::Alias;
        let mut never_recurses = needs_addresses && start.profile.is_copied_per_replica();
        let mut seen = vec![name];
        loop {
            if seen.contains(&target) || seen.len() > LONGEST_CHAIN {
                return Some(format!(
                    "its {first} leads in a circle, or too far, through {target}; point one of those names elsewhere"
                ));
            }
            seen.push(target);
            let leaves = || {
                never_recurses.then(|| format!("an ALIAS on its way leads to {target}, which the built-in server cannot look up; point it at addresses in that server's zones"))
            };
            let Some(zone) = self.authority(start, target) else {
                return leaves();
            };
            let config = &zone.profile.config;
            let found = zone
                .mirror
                .records()
                .map(|mirror| mirror.look_up(&config.apex, target));
            links.push(match found {
                Some(Found::Own([_, ..])) => Link::Name(target.clone()),
                _ => Link::Zone(config.id.clone()),
            });
            let sets = match found? {
                Found::Own(sets) | Found::Wildcard(sets) => sets,
                Found::Cut(_) => return leaves(),
                Found::Nothing => &[],
            };
            if let Some((rtype, next)) = pointer(sets) {
                needs_addresses |= rtype == RecordType::Alias;
                never_recurses |=
                    rtype == RecordType::Alias && zone.profile.is_copied_per_replica();
                target = next;
                continue;
            }
            let has_addresses = sets
                .iter()
                .any(|set| set.rtype.gives_addresses() || set.rtype == RecordType::Lua);
            let is_dead = sets.is_empty() || (needs_addresses && !has_addresses);
            // A challenge's target exists only while a certificate is being issued.
            let is_meant = name.labels().next() == Some("_acme-challenge");
            let sees_all = zone.profile.capabilities.lists_zone
                && !config.apex.is_root()
                && config.covers(target);
            let lack = if sets.is_empty() {
                "records"
            } else {
                "address"
            };
            return (is_dead && sees_all && !is_meant)
                .then(|| format!("its {first} leads to {target}, which has no {lack} in this view; publish that name, or point elsewhere"));
        }
    }
}
