//! When a zone, its delegation or its signatures may go.
//!
//! The callers gather the evidence. Whatever they could not find out holds.

use std::fmt;
use std::time::{Duration, SystemTime};

use zonewright_core::{Name, RecordSet, RecordType, Tally, ZoneId};
use zonewright_dns_client::Answer;
use zonewright_provider::Zone;

use super::Cleared;
use crate::Engine;

/// A zone that has held our records no longer exists, so nothing is left in it.
#[derive(Clone, Debug)]
pub struct Absence;

/// Why a zone that its provider does not list may still exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MayExist {
    NoServers,
    Served(String),
    Unanswered(String, String),
}

impl fmt::Display for MayExist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoServers => write!(f, "no name server is known that could say otherwise"),
            Self::Served(server) => write!(f, "{server} still serves it"),
            Self::Unanswered(server, why) => write!(
                f,
                "{server} does not say whether it still serves it ({why})"
            ),
        }
    }
}

/// A name server, and its answer to the question for a zone's SOA or why there is none.
pub type Reply = (String, Result<Answer, String>);

/// A listing is no evidence, since other credentials see other zones.
/// Every last known name server must disown the zone.
pub fn absence(apex: &Name, replies: &[Reply]) -> Result<Cleared<Absence>, MayExist> {
    if replies.is_empty() {
        return Err(MayExist::NoServers);
    }
    for (server, reply) in replies {
        let answer = reply
            .as_ref()
            .map_err(|why| MayExist::Unanswered(server.clone(), why.clone()))?;
        if !answer.values(apex, RecordType::Soa).is_empty() || answer.zone.as_ref() == Some(apex) {
            return Err(MayExist::Served(server.clone()));
        }
        let is_from_above = answer.is_definite && (answer.is_authoritative || answer.is_referral);
        if !is_from_above && !matches!(answer.code.as_str(), "REFUSED" | "NOTAUTH") {
            return Err(MayExist::Unanswered(
                server.clone(),
                format!("it answers {}", answer.code),
            ));
        }
    }
    Ok(Cleared(Absence))
}

/// What a deleted DNSZone's zone still holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// Records that the brake holds or the provider has yet to remove, or we cannot tell.
    Left,
    /// Records that stay: retained ones, or somebody else's.
    Retained,
    Nothing,
}

impl Contents {
    pub fn of(engine: &Engine, id: &ZoneId) -> Self {
        let state = engine.shared.state.lock();
        let Some(zone) = state
            .zones
            .get(id)
            .filter(|zone| zone.is_emptied() && zone.scheduler.is_settled())
        else {
            return Self::Left;
        };
        let apex = &zone.profile.config.apex;
        let mut sets = zone
            .mirror
            .records()
            .into_iter()
            .flat_map(|mirror| mirror.sets());
        if sets.any(|set| set.name.is_within(apex) && is_content(set, apex)) {
            Self::Retained
        } else {
            Self::Nothing
        }
    }
}

/// Whether the set is more than what every zone has, or gets by being signed.
fn is_content(set: &RecordSet, apex: &Name) -> bool {
    let is_of_apex = set.name == *apex && matches!(set.rtype, RecordType::Soa | RecordType::Ns);
    !set.rtype.is_of_signing() && !is_of_apex
}

/// Another DNSZone for the domain of a deleted one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Successor {
    None,
    /// It uses the same zone, and would be cut off.
    NeedsDelegation,
    /// It asks the same parent for a delegation, which takes the place of the old one.
    Delegates,
}

/// A deleted DNSZone's NS, DS and glue records leave its parent.
#[derive(Clone, Debug)]
pub struct Withdrawal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DelegationStays {
    ForNow,
    ForGood,
}

/// The delegation goes last: whatever is still in the zone stays reachable.
pub fn withdrawal(
    contents: Contents,
    successor: Successor,
) -> Result<Cleared<Withdrawal>, DelegationStays> {
    match (contents, successor) {
        (Contents::Left, _) => Err(DelegationStays::ForNow),
        (_, Successor::Delegates) | (Contents::Nothing, Successor::None) => Ok(Cleared(Withdrawal)),
        (Contents::Retained, _) | (_, Successor::NeedsDelegation) => Err(DelegationStays::ForGood),
    }
}

/// How long a DS record is taken to live in caches when we could not see its TTL. No large registry
/// gives one longer.
pub const ASSUMED_DS_TTL: u32 = 2 * 86_400;

/// One look for a zone's DS records in its parent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DsLookup {
    Present { ttl: u32 },
    Absent,
    Failed(String),
}

impl DsLookup {
    /// From what the parent zone holds at the child's apex.
    pub fn in_parent(sets: &[RecordSet]) -> Self {
        let ttl = sets
            .iter()
            .filter(|set| set.rtype == RecordType::Ds)
            .map(|set| set.ttl)
            .max();
        ttl.map_or(Self::Absent, |ttl| Self::Present { ttl })
    }

    /// From a resolver's answer. Its cache counts the TTL down, so that says nothing of other
    /// caches.
    pub fn in_answer(apex: &Name, answer: &Answer) -> Self {
        if !answer.values(apex, RecordType::Ds).is_empty() {
            return Self::Present {
                ttl: ASSUMED_DS_TTL,
            };
        }
        match &answer.zone {
            _ if !answer.is_definite => {
                Self::Failed(format!("the resolver answers {}", answer.code))
            }
            Some(zone) if apex.is_below(zone) => Self::Absent,
            // The zone itself never has its DS records.
            _ => Self::Failed("the resolver's answer is not from a zone above".into()),
        }
    }
}

/// What has been seen of a zone's DS records. The caller keeps it across restarts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DsHistory {
    /// The longest that they have had; `None` if the zone was signed before we first looked, and we
    /// have seen none.
    pub ttl: Option<u32>,
    pub absent_since: Option<SystemTime>,
}

impl DsHistory {
    pub fn after(self, lookup: &DsLookup, now: SystemTime) -> Self {
        match lookup {
            DsLookup::Present { ttl } => Self {
                ttl: self.ttl.max(Some(*ttl)),
                absent_since: None,
            },
            DsLookup::Absent => Self {
                absent_since: self.absent_since.or(Some(now)),
                ..self
            },
            DsLookup::Failed(_) => self,
        }
    }
}

/// The zone loses its signatures and keys.
#[derive(Clone, Debug)]
pub struct Unsigning(pub(super) Zone);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StaysSigned {
    DsPresent,
    LookupFailed(String),
    DsCached(u32),
}

impl fmt::Display for StaysSigned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DsPresent => write!(f, "the parent zone still has its DS records"),
            Self::LookupFailed(why) => write!(f, "its DS records cannot be looked up ({why})"),
            Self::DsCached(ttl) => {
                write!(
                    f,
                    "resolvers may remember its DS records, which must have been gone for {ttl} s"
                )
            }
        }
    }
}

/// While any resolver has a DS record, unsigned answers are bogus, and new keys do not mend that.
pub fn unsigning(
    zone: &Zone,
    lookup: &DsLookup,
    history: DsHistory,
    now: SystemTime,
) -> Result<Cleared<Unsigning>, StaysSigned> {
    let ttl = history.ttl.unwrap_or(ASSUMED_DS_TTL);
    let absent_for = history
        .absent_since
        .and_then(|since| now.duration_since(since).ok())
        .unwrap_or_default();
    match lookup {
        DsLookup::Present { .. } => Err(StaysSigned::DsPresent),
        DsLookup::Failed(why) => Err(StaysSigned::LookupFailed(why.clone())),
        DsLookup::Absent if absent_for < Duration::from_secs(ttl.into()) => {
            Err(StaysSigned::DsCached(ttl))
        }
        DsLookup::Absent => Ok(Cleared(Unsigning(zone.clone()))),
    }
}

/// Whether a zone is known to have lost its keys, from its name servers' answers to the question
/// for its DNSKEY. A description without DS records may only be incomplete, so the parent keeps its
/// own until then.
pub fn is_unsigned(apex: &Name, replies: &[Reply]) -> bool {
    let has_no_keys = |answer: &Answer| {
        answer.is_authoritative
            && answer.is_definite
            && answer.records.is_empty()
            && answer.zone.as_ref() == Some(apex)
    };
    !replies.is_empty()
        && replies
            .iter()
            .all(|(_, reply)| reply.as_ref().is_ok_and(has_no_keys))
}

/// The zone is deleted at its provider.
#[derive(Clone, Debug)]
pub struct Deletion(pub(super) Zone);

pub enum Signatures {
    None,
    MayGo(Cleared<Unsigning>),
    Needed(StaysSigned),
}

/// What is known of a zone whose DNSZone is being deleted.
pub struct Remains<'a> {
    /// The DNSZone made it.
    pub is_ours: bool,
    /// Another DNSZone that uses it.
    pub other_user: Option<String>,
    /// From a read made just now: the engine's mirror may be minutes old.
    pub sets: &'a [RecordSet],
    pub signatures: Signatures,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ZoneStays {
    NotOurs,
    InUse(String),
    NotEmpty(Name, RecordType),
    /// Its delegation was not cleared to go.
    StillNeeded,
    /// Only for now, unlike the others.
    Signed(StaysSigned),
}

impl fmt::Display for ZoneStays {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotOurs => write!(f, "this DNSZone did not create it"),
            Self::InUse(other) => write!(f, "DNSZone {other} uses it too"),
            Self::NotEmpty(name, rtype) => {
                write!(
                    f,
                    "it holds records that are retained or somebody else's, such as {name} {rtype}"
                )
            }
            Self::StillNeeded => {
                write!(f, "another DNSZone or a record in it was found to need it")
            }
            Self::Signed(why) => why.fmt(f),
        }
    }
}

/// A zone goes after its delegation, so that the parent never points at servers where anybody could
/// make it anew.
pub fn deletion(
    zone: &Zone,
    remains: Remains<'_>,
    delegation: Option<&Cleared<Withdrawal>>,
) -> Result<Cleared<Deletion>, ZoneStays> {
    if !remains.is_ours {
        return Err(ZoneStays::NotOurs);
    }
    if let Some(other) = remains.other_user {
        return Err(ZoneStays::InUse(other));
    }
    if let Some(set) = remains.sets.iter().find(|set| is_content(set, &zone.apex)) {
        return Err(ZoneStays::NotEmpty(set.name.clone(), set.rtype));
    }
    if delegation.is_none() {
        return Err(ZoneStays::StillNeeded);
    }
    match remains.signatures {
        Signatures::Needed(why) => Err(ZoneStays::Signed(why)),
        Signatures::None | Signatures::MayGo(_) => Ok(Cleared(Deletion(zone.clone()))),
    }
}

/// A zone in this process is only a copy of what its DNSZones ask for, and no restart would bring
/// it back without one.
pub fn release(
    zone: &Zone,
    account: &super::Account,
    has_a_dnszone: bool,
) -> Option<Cleared<Deletion>> {
    (!account.needs_lease() && !has_a_dnszone).then(|| Cleared(Deletion(zone.clone())))
}

/// A server stops answering for all its zones at once.
#[derive(Clone, Debug)]
pub struct Unplugging;

/// Nobody has acted on the objects that ask for those names, so the server waits for each zone
/// whose loss the brake would stop. Takes each zone with the count of our names in it.
pub fn unplugging(
    engine: &Engine,
    zones: Vec<(ZoneId, usize)>,
) -> Result<Cleared<Unplugging>, Vec<ZoneId>> {
    let state = engine.shared.state.lock();
    let is_braked = |(id, names): &(ZoneId, usize)| {
        let all = Tally {
            names: *names,
            sets: *names,
            whole_sets: *names,
        };
        let fewest = state
            .zones
            .get(id)
            .map(|zone| zone.profile.config.rules.fewest_names_to_brake());
        fewest.is_none_or(|fewest| state.settings.brake.stops(all, *names, fewest))
    };
    let braked: Vec<_> = zones
        .into_iter()
        .filter(is_braked)
        .map(|(id, _)| id)
        .collect();
    if braked.is_empty() {
        Ok(Cleared(Unplugging))
    } else {
        Err(braked)
    }
}

#[cfg(test)]
mod tests;
