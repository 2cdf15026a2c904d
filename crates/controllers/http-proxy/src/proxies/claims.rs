//! Which proxy has each hostname. No I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use zonewright_core::Name;
use zonewright_runtime::Key;

/// How a namespace stands with a hostname.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ownership {
    Proven,
    /// We have yet to find out.
    Undecided(String),
    /// The tenant must act before this time.
    Unproven(String, jiff::Timestamp),
    /// That time has passed.
    Lapsed(String),
}

/// What one proxy brings to one hostname.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bid {
    pub ownership: Ownership,
    /// Its status says that it has the name.
    pub is_recorded: bool,
    /// Its status does not, as after a restore, and a mark in the name's zone does.
    pub is_marked: bool,
    pub created: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostnameClaim {
    Claimed,
    /// It has the name from before, without a proof now. It keeps it until somebody with a proof
    /// asks, or it lapses and nothing leads to it.
    Kept(Ownership),
    InUse(Key),
    Withheld(Ownership),
}

impl HostnameClaim {
    pub fn is_held(&self) -> bool {
        matches!(self, Self::Claimed | Self::Kept(_))
    }
}

#[derive(Default)]
struct Contest {
    bids: BTreeMap<Key, Bid>,
    /// Bridges the time until the holder's status says so.
    holder: Option<Key>,
}

impl Contest {
    fn decide(&mut self) {
        let rank = |key: &Key, bid: &Bid| {
            let is_proven = bid.ownership == Ownership::Proven;
            let may_be_restored =
                bid.is_marked && (is_proven || matches!(bid.ownership, Ownership::Undecided(_)));
            (
                is_proven || may_be_restored,
                bid.is_recorded || may_be_restored,
                self.holder.as_ref() == Some(key),
            )
        };
        let eligible = self.bids.iter().filter(|(key, bid)| match bid.ownership {
            Ownership::Lapsed(_) => bid.is_recorded,
            _ => rank(key, bid) != (false, false, false),
        });
        let best = eligible.max_by_key(|(key, bid)| (rank(key, bid), Reverse((bid.created, *key))));
        self.holder = best.map(|(key, _)| key.clone());
    }
}

#[derive(Default)]
pub struct Claims {
    contests: HashMap<Name, Contest>,
    names: HashMap<Key, Vec<Name>>,
}

impl Claims {
    /// Replaces these proxies' bids, all at once. Returns them, and every rival that may be
    /// affected.
    pub fn update(&mut self, changes: Vec<(Key, BTreeMap<Name, Bid>)>) -> BTreeSet<Key> {
        let mut touched = BTreeSet::new();
        let mut affected = BTreeSet::new();
        for (key, bids) in changes {
            for name in self.names.remove(&key).into_iter().flatten() {
                self.contests
                    .entry(name.clone())
                    .or_default()
                    .bids
                    .remove(&key);
                touched.insert(name);
            }
            for (name, bid) in bids {
                self.contests
                    .entry(name.clone())
                    .or_default()
                    .bids
                    .insert(key.clone(), bid);
                self.names
                    .entry(key.clone())
                    .or_default()
                    .push(name.clone());
                touched.insert(name);
            }
            affected.insert(key);
        }
        for name in touched {
            let Some(contest) = self.contests.get_mut(&name) else {
                continue;
            };
            contest.decide();
            affected.extend(contest.bids.keys().cloned());
            if contest.bids.is_empty() {
                self.contests.remove(&name);
            }
        }
        affected
    }

    pub fn hostname_claims(&self, key: &Key) -> BTreeMap<Name, HostnameClaim> {
        let claim = |name: &Name| {
            let contest = self.contests.get(name)?;
            let claim = match (contest.bids.get(key)?.ownership.clone(), &contest.holder) {
                (Ownership::Proven, Some(holder)) if holder == key => HostnameClaim::Claimed,
                (Ownership::Proven, Some(holder)) => HostnameClaim::InUse(holder.clone()),
                (ownership, Some(holder)) if holder == key => HostnameClaim::Kept(ownership),
                (ownership, _) => HostnameClaim::Withheld(ownership),
            };
            Some((name.clone(), claim))
        };
        self.names
            .get(key)
            .into_iter()
            .flatten()
            .filter_map(claim)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(namespace: &str) -> Key {
        Key::new(namespace, "web")
    }

    fn bid(
        namespace: &str,
        is_proven: bool,
        is_recorded: bool,
        created: i64,
    ) -> (Key, BTreeMap<Name, Bid>) {
        let ownership = if is_proven {
            Ownership::Proven
        } else {
            Ownership::Unproven(String::new(), jiff::Timestamp::MAX)
        };
        (
            key(namespace),
            [(
                Name::parse("www.example.com").unwrap(),
                Bid {
                    ownership,
                    is_recorded,
                    is_marked: false,
                    created,
                },
            )]
            .into(),
        )
    }

    fn claim(claims: &Claims, namespace: &str) -> HostnameClaim {
        claims
            .hostname_claims(&key(namespace))
            .into_values()
            .next()
            .unwrap()
    }

    #[test]
    fn the_first_with_a_proof_has_the_name_until_it_lets_go() {
        let mut claims = Claims::default();
        claims.update(vec![
            bid("old", false, false, 1),
            bid("new", true, false, 2),
        ]);
        assert!(matches!(claim(&claims, "old"), HostnameClaim::Withheld(_)));
        claims.update(vec![bid("old", true, false, 1)]);
        assert_eq!(claim(&claims, "old"), HostnameClaim::InUse(key("new")));
        assert!(
            claims
                .update(vec![(key("new"), BTreeMap::new())])
                .contains(&key("old"))
        );
        assert_eq!(claim(&claims, "old"), HostnameClaim::Claimed);
        claims.update(vec![(key("old"), BTreeMap::new())]);
        assert!(claims.contests.is_empty() && claims.names.is_empty());
    }

    #[test]
    fn after_a_restart_the_status_decides_and_then_age() {
        for (is_recorded, holder) in [(true, "new"), (false, "old")] {
            let mut claims = Claims::default();
            claims.update(vec![
                bid("new", true, is_recorded, 2),
                bid("old", true, false, 1),
            ]);
            assert_eq!(claim(&claims, holder), HostnameClaim::Claimed);
        }
    }

    #[test]
    fn a_holder_without_a_proof_yields_only_to_one_with() {
        let mut claims = Claims::default();
        claims.update(vec![
            bid("seller", false, true, 2),
            bid("buyer", false, false, 1),
        ]);
        assert!(matches!(claim(&claims, "seller"), HostnameClaim::Kept(_)));
        claims.update(vec![bid("buyer", true, false, 1)]);
        assert_eq!(
            (claim(&claims, "seller").is_held(), claim(&claims, "buyer")),
            (false, HostnameClaim::Claimed)
        );
    }
}
