//! From a proxy, its Domains and its Gateway to what it asks of the engine. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value;
use zonewright_api::HTTPProxy;
use zonewright_api::condition::{self, ConditionReason, ConditionUpdate};
use zonewright_api::hostname::HostnameStatus;
use zonewright_api::proxy::HOSTNAMES_VERIFIED;
use zonewright_api::proxy::{AVAILABLE, CANONICAL, PROXY};
use zonewright_core::{
    DesiredRecords, Hold, HoldCause, Intent, Name, ObjectRef, Rdata, Reason, RecordType, WantedSet,
};
use zonewright_runtime::{Key, Lifecycle};

use super::claims::{Bid, HostnameClaim, Ownership};
use super::items;
use crate::domains::Stored;
use crate::spec::Spec;
use crate::{Serving, names, request_for};

/// A proxy, read once.
#[derive(Clone)]
pub struct Proxy {
    pub object: HTTPProxy,
    pub key: Key,
    /// Or why it is not accepted; then what it has stays as it is.
    pub spec: Result<Spec, ConditionUpdate>,
    /// `None` until it is known whether an earlier cluster gave it one.
    pub canonical: Option<Name>,
}

impl Proxy {
    pub fn new(object: HTTPProxy, serving: Option<&Serving>) -> Self {
        let key = Key::of(&object.metadata);
        let assigned = object
            .status
            .as_ref()
            .and_then(|status| Name::parse(status.canonical_hostname.as_ref()?).ok());
        let canonical = assigned;
        let mut spec = match serving {
            Some(_) => Spec::of(&object)
                .map_err(|error| ConditionUpdate::no(Reason::Invalid, error.to_string())),
            None => Err(ConditionUpdate::no(
                ConditionReason::NotConfigured,
                "the operator runs without --gateway-class and --proxy-domain",
            )),
        };
        if let Ok(spec) = &mut spec {
            spec.hostnames
                .retain(|name| Some(name) != canonical.as_ref());
        }
        Self {
            object,
            key,
            spec,
            canonical,
        }
    }

    pub fn named(&self, canonical: Name) -> Self {
        let mut named = self.clone();
        if let Ok(spec) = &mut named.spec {
            spec.hostnames.remove(&canonical);
        }
        named.canonical = Some(canonical);
        named
    }

    pub fn canonical_object(&self, home: &str) -> ObjectRef {
        ObjectRef::new(&CANONICAL, home, self.key.to_string())
    }

    /// Since when some hostname has lacked a proof.
    fn unverified_since(&self) -> Timestamp {
        let verified = self
            .object
            .status
            .as_ref()
            .and_then(|status| condition::find(&status.conditions, HOSTNAMES_VERIFIED));
        verified
            .filter(|verified| !verified.holds())
            .map_or_else(Timestamp::now, |verified| verified.last_transition_time.0)
    }

    pub fn last_statuses(&self) -> &[HostnameStatus] {
        self.object
            .status
            .as_ref()
            .map_or(&[], |status| &status.hostname_statuses)
    }

    /// The custom hostnames that it has, by its status.
    pub fn recorded(&self) -> BTreeSet<Name> {
        let is_claimed = |status: &&HostnameStatus| {
            condition::find(&status.conditions, AVAILABLE).is_some_and(|found| found.holds())
        };
        self.last_statuses()
            .iter()
            .filter(is_claimed)
            .map(|status| Name::from_stored(&status.hostname))
            .collect()
    }

    /// `domains` are those of its namespace; `None` while they cannot be listed.
    /// It no longer asks to keep the names that are `let_go`.
    pub fn bids(
        &self,
        domains: Option<&[Arc<Stored>]>,
        grace: Duration,
        let_go: Option<&BTreeSet<Name>>,
    ) -> BTreeMap<Name, Bid> {
        if self.object.metadata.is_deleting() {
            return BTreeMap::new();
        }
        let recorded = self.recorded();
        let created = self
            .object
            .creation_timestamp()
            .map_or(0, |time| time.0.as_second());
        let bid = |name: &Name| Bid {
            ownership: ownership(name, domains, self.unverified_since(), grace),
            is_marked: false,
            is_recorded: recorded.contains(name)
                && let_go.is_none_or(|names| !names.contains(name)),
            created,
        };
        let names = self.spec.as_ref().map_or(&recorded, |spec| &spec.hostnames);
        names.iter().map(|name| (name.clone(), bid(name))).collect()
    }
}

pub fn covering<'a>(
    name: &'a Name,
    domains: &'a [Arc<Stored>],
) -> impl Iterator<Item = &'a Arc<Stored>> {
    domains.iter().filter(|domain| {
        domain
            .name
            .as_ref()
            .is_some_and(|domain| name.is_within(domain))
    })
}

fn ownership(
    name: &Name,
    domains: Option<&[Arc<Stored>]>,
    since: Timestamp,
    grace: Duration,
) -> Ownership {
    let Some(domains) = domains else {
        return Ownership::Undecided("Domains cannot be read".into());
    };
    let best = covering(name, domains).max_by_key(|domain| {
        (
            domain.proves(name),
            domain.is_undecided(),
            domain.name.as_ref().map(|name| name.as_str().len()),
            domain.object.name_any(),
        )
    });
    let Some(domain) = best else {
        return Ownership::Undecided("a Domain is being made for it".into());
    };
    let object = domain.object.name_any();
    if domain.proves(name) {
        return Ownership::Proven;
    }
    if domain.is_undecided() {
        return Ownership::Undecided(format!("Domain {object} is being checked"));
    }
    let verdict = domain.verdict();
    let why = match domain.is_verified() {
        true => format!(
            "Domain {object} is proved by a page, which proves no other name; add its TXT record, or make a Domain for {name}"
        ),
        false => format!(
            "Domain {object} is not verified: {}",
            verdict.map_or("", |verdict| &verdict.message)
        ),
    };
    // A Domain that was deleted has been made anew, and one whose proof is lost has had its grace.
    let created = domain
        .object
        .creation_timestamp()
        .map_or(since, |time| time.0);
    let end = since
        .max(created)
        .saturating_add(grace)
        .unwrap_or(Timestamp::MAX);
    let is_lost = verdict.is_some_and(|verdict| verdict.reason == ConditionReason::ProofLost);
    if is_lost || end <= Timestamp::now() {
        Ownership::Lapsed(why)
    } else {
        Ownership::Unproven(why, end)
    }
}

impl Ownership {
    /// Why the name may not be used, as its outcome would put it.
    pub fn fault(&self) -> (Reason, &str) {
        match self {
            Self::Proven => (Reason::Pending, ""),
            Self::Undecided(why) => (Reason::Pending, why),
            Self::Unproven(why, _) | Self::Lapsed(why) => (Reason::DomainNotVerified, why),
        }
    }
}

/// All that was decided for one proxy.
pub struct Plan {
    pub proxy: Arc<Proxy>,
    pub hostname_claims: BTreeMap<Name, HostnameClaim>,
    pub custom: Arc<DesiredRecords>,
    /// Made in the operator's namespace, so the zone of the proxy domain need grant tenants
    /// nothing.
    pub canonical: Arc<DesiredRecords>,
}

impl Plan {
    /// `address` is the verdict on the canonical hostname.
    pub fn new(
        proxy: Arc<Proxy>,
        hostname_claims: BTreeMap<Name, HostnameClaim>,
        address: Intent,
        home: &str,
    ) -> Self {
        let key = &proxy.key;
        let metadata = &proxy.object.metadata;
        let hold_all = proxy
            .spec
            .as_ref()
            .err()
            .map(|fault| Hold::new(HoldCause::Invalid, fault.message.as_str()));
        let unnamed = || {
            Hold::new(
                HoldCause::Unreadable,
                "the proxy's canonical hostname is not known yet",
            )
        };
        let intent = |claim: &HostnameClaim| match (claim, &hold_all, &proxy.canonical) {
            // After a restore the name may well be the proxy's, and a hold adds no record.
            (
                HostnameClaim::Withheld(
                    ownership @ (Ownership::Undecided(_) | Ownership::Unproven(..)),
                ),
                ..,
            ) => Some(Intent::Hold(Hold::new(
                HoldCause::Unreadable,
                ownership.fault().1,
            ))),
            _ if !claim.is_held() => None,
            (HostnameClaim::Claimed, None, None) => Some(Intent::Hold(unnamed())),
            (_, Some(hold), _) => Some(Intent::Hold(hold.clone())),
            (HostnameClaim::Kept(ownership), ..) => Some(Intent::Hold(Hold::new(
                HoldCause::Unreadable,
                ownership.fault().1,
            ))),
            (.., canonical) => Some(Intent::Publish([pointer(canonical.clone()?)].into())),
        };
        let intents = hostname_claims
            .iter()
            .filter_map(|(name, claim)| Some((name.clone(), intent(claim)?)))
            .collect();
        let object = ObjectRef::new(&PROXY, key.namespace.clone(), key.name.clone());
        let hold_all = hold_all.filter(|_| !metadata.is_deleting());
        let custom = DesiredRecords {
            intents,
            hold_all,
            domain_verified: true,
            ..request_for(object, metadata)
        };
        let canonical = DesiredRecords {
            intents: proxy
                .canonical
                .clone()
                .map(|name| (name, address))
                .into_iter()
                .collect(),
            hold_all: (proxy.canonical.is_none() && !metadata.is_deleting()).then(unnamed),
            ..request_for(proxy.canonical_object(home), metadata)
        };
        Self {
            proxy,
            hostname_claims,
            custom: custom.into(),
            canonical: canonical.into(),
        }
    }

    pub fn desired_records(&self) -> [&Arc<DesiredRecords>; 2] {
        [&self.canonical, &self.custom]
    }

    /// When the grace of some hostname ends.
    pub fn review_at(&self) -> Option<Timestamp> {
        let ends = self
            .hostname_claims
            .values()
            .filter_map(|claim| match claim {
                HostnameClaim::Kept(Ownership::Unproven(_, end))
                | HostnameClaim::Withheld(Ownership::Unproven(_, end)) => Some(*end),
                _ => None,
            });
        ends.min()
    }

    /// The names that its Gateway listens for.
    pub fn served(&self) -> impl Iterator<Item = &Name> {
        let held = self
            .hostname_claims
            .iter()
            .filter(|(_, claim)| claim.is_held());
        self.proxy
            .canonical
            .iter()
            .chain(held.map(|(name, _)| name))
    }
}

/// The engine makes an ALIAS of it at an apex.
fn pointer(target: Name) -> WantedSet {
    WantedSet::new(
        RecordType::Cname,
        None,
        [Rdata::Target(target)].into_iter().collect(),
    )
}

/// The records that follow a Gateway.
pub fn address_of(gateway: Option<&Value>) -> Intent {
    let listed = gateway.map_or(&[][..], |gateway| items(&gateway["status"]["addresses"]));
    let values = || {
        listed
            .iter()
            .filter_map(|address| Some((address["type"].as_str(), address["value"].as_str()?)))
    };
    let addresses = |rtype, is_family: fn(&IpAddr) -> bool| {
        let found: Vec<_> = values()
            .filter_map(|(_, value)| value.parse().ok().filter(is_family))
            .collect();
        (!found.is_empty()).then(|| WantedSet {
            discovered: true,
            ..WantedSet::new(rtype, None, found.into_iter().map(Rdata::from).collect())
        })
    };
    let mut sets: Vec<_> = addresses(RecordType::A, IpAddr::is_ipv4)
        .into_iter()
        .chain(addresses(RecordType::Aaaa, IpAddr::is_ipv6))
        .collect();
    if sets.is_empty() {
        let hosts = values().filter(|(kind, _)| *kind == Some("Hostname"));
        sets.extend(
            hosts
                .filter_map(|(_, value)| names::host("", value).ok())
                .min()
                .map(pointer),
        );
    }
    if sets.is_empty() {
        Intent::Hold(Hold::new(
            HoldCause::NoAddress,
            "the Gateway has no address",
        ))
    } else {
        Intent::Publish(sets.into())
    }
}
