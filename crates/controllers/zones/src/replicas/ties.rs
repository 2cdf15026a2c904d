//! Which zones must be on one replica, and which on the leader.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use zonewright_core::{Name, short_hash};

/// The ties are renewed with the leader's Lease and read with every listing. Past this, the leader takes every zone.
const MAX_BYTES: usize = 64 * 1024;

/// Why zones belong together. Each is given by its domain.
#[derive(Clone, Default)]
pub struct Bonds {
    /// All of them, oldest first.
    pub zones: Vec<Name>,
    pub together: Vec<Vec<Name>>,
    pub with_leader: Vec<Name>,
}

/// What decides where a zone goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor<'a> {
    Leader,
    Domain(&'a str),
}

/// A domain that is listed stands for all those below it too.
#[derive(Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
struct Listing {
    with_leader: BTreeSet<String>,
    /// By the domain of the oldest zone, so that newer ones come to it.
    groups: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Debug)]
pub struct Ties {
    pub text: String,
    pub digest: String,
    /// `None` for the leader.
    anchors: HashMap<String, Option<String>>,
}

impl PartialEq for Ties {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Default for Ties {
    fn default() -> Self {
        Listing::default().into()
    }
}

impl From<Listing> for Ties {
    fn from(listing: Listing) -> Self {
        let text = serde_json::to_string(&listing).unwrap_or_default();
        let mut anchors = HashMap::new();
        for (anchor, domains) in listing.groups {
            anchors.extend(domains.into_iter().map(|domain| (domain, Some(anchor.clone()))));
        }
        anchors.extend(listing.with_leader.into_iter().map(|domain| (domain, None)));
        Self { digest: short_hash([text.as_str()], 16), text, anchors }
    }
}

impl Ties {
    pub fn parse(text: &str) -> Self {
        serde_json::from_str::<Listing>(text).unwrap_or_default().into()
    }

    /// The ties that `bonds` call for, and those of `kept` that are between zones which still exist.
    pub fn new(bonds: &Bonds, kept: &Self) -> Self {
        let mut groups = Groups::new(&bonds.zones);
        for zone in &bonds.zones {
            zone.ancestors().for_each(|above| groups.join(zone.as_str(), above));
        }
        for linked in &bonds.together {
            linked.iter().for_each(|zone| groups.join(linked[0].as_str(), zone.as_str()));
        }
        let mut with_leader: Vec<_> = bonds.with_leader.iter().map(Name::as_str).collect();
        for (domain, anchor) in &kept.anchors {
            match anchor {
                Some(anchor) => groups.join(domain, anchor),
                None => with_leader.push(domain),
            }
        }
        let with_leader: BTreeSet<_> = with_leader.into_iter().filter_map(|domain| groups.oldest(domain)).collect();

        let mut listing = Listing::default();
        for zone in &bonds.zones {
            let top = zone.ancestors().filter(|above| groups.places.contains_key(above)).last();
            let (Some(top), Some(oldest)) = (top, groups.oldest(zone.as_str())) else { continue };
            let anchor = &bonds.zones[oldest];
            if with_leader.contains(&oldest) {
                listing.with_leader.insert(top.to_owned());
            } else if zone != anchor {
                listing.groups.entry(anchor.as_str().to_owned()).or_default().insert(top.to_owned());
            }
        }
        let everything = || Listing { with_leader: [Name::root().as_str().to_owned()].into(), ..Listing::default() };
        Some(Self::from(listing)).filter(|ties| ties.text.len() <= MAX_BYTES).unwrap_or_else(|| everything().into())
    }

    pub fn anchor<'a>(&'a self, apex: &'a Name) -> Anchor<'a> {
        match apex.ancestors().filter_map(|above| self.anchors.get(above)).last() {
            Some(anchor) => anchor.as_deref().map_or(Anchor::Leader, Anchor::Domain),
            None => Anchor::Domain(apex.as_str()),
        }
    }
}

/// Disjoint sets of zones, by their place in the order of age.
struct Groups<'a> {
    places: HashMap<&'a str, usize>,
    /// An older zone of the same group, or the zone itself.
    older: Vec<usize>,
}

impl<'a> Groups<'a> {
    fn new(zones: &'a [Name]) -> Self {
        Self {
            places: zones.iter().map(Name::as_str).zip(0..zones.len()).rev().collect(),
            older: (0..zones.len()).collect(),
        }
    }

    fn oldest(&mut self, domain: &str) -> Option<usize> {
        let mut place = *self.places.get(domain)?;
        while self.older[place] != place {
            self.older[place] = self.older[self.older[place]];
            place = self.older[place];
        }
        Some(place)
    }

    fn join(&mut self, one: &str, other: &str) {
        if let (Some(one), Some(other)) = (self.oldest(one), self.oldest(other)) {
            self.older[one.max(other)] = one.min(other);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Vec<Name> {
        text.split_whitespace().map(Name::from_stored).collect()
    }

    fn anchors(ties: &Ties, zones: &str) -> String {
        let word = |zone: &Name| match ties.anchor(zone) {
            Anchor::Leader => "leader".to_owned(),
            Anchor::Domain(domain) => domain.to_owned(),
        };
        names(zones).iter().map(word).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn nested_and_linked_zones_go_where_the_oldest_is() {
        let zones = "x.a.test a.test b.test y.b.test c.test d.test e.d.test s.f.test t.f.test c.test";
        let bonds =
            Bonds { zones: names(zones), together: vec![names("y.b.test a.test")], with_leader: names("e.d.test") };
        let ties = Ties::parse(&Ties::new(&bonds, &Ties::default()).text);
        let expected = "x.a.test x.a.test x.a.test x.a.test c.test leader leader s.f.test t.f.test c.test";
        assert_eq!(anchors(&ties, zones), expected);
        assert_eq!(anchors(&ties, "new.b.test new.test"), "x.a.test new.test");
    }

    #[test]
    fn kept_ties_outlast_their_reason_but_not_their_zones() {
        let zones = "a.test b.test c.test";
        let free = Bonds { zones: names(zones), ..Bonds::default() };
        let tied = Bonds { together: vec![names("b.test a.test")], with_leader: names("c.test"), ..free.clone() };
        let kept = Ties::new(&tied, &Ties::default());
        assert_eq!(anchors(&Ties::new(&free, &kept), zones), "a.test a.test leader");
        assert_eq!(Ties::new(&Bonds { zones: names("b.test"), ..free }, &kept), Ties::default());
    }

    #[test]
    fn too_many_ties_give_the_leader_everything() {
        let zones: Vec<_> = (0..5000).map(|number| Name::from_stored(&format!("zone-{number}.test"))).collect();
        let ties =
            Ties::new(&Bonds { together: vec![zones.clone()], zones, with_leader: Vec::new() }, &Ties::default());
        assert_eq!(
            (anchors(&ties, "zone-7.test other.example").as_str(), ties.text.len() < 100),
            ("leader leader", true)
        );
    }
}
