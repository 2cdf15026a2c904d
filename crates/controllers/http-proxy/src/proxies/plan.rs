//! From a proxy, its Domains and its Gateway to what it asks of the engine. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use kube::ResourceExt;
use serde_json::Value;
use zonewright_api::HTTPProxy;
use zonewright_api::condition::{self, ConditionReason, ConditionUpdate};
use zonewright_api::hostname::HostnameStatus;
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
pub struct Proxy {
    pub object: HTTPProxy,
    pub key: Key,
    /// Or why it is not accepted; then what it has stays as it is.
    pub spec: Result<Spec, ConditionUpdate>,
    pub canonical: Option<Name>,
}

impl Proxy {
    pub fn new(object: HTTPProxy, serving: Option<&Serving>, owner: &str) -> Self {
        let key = Key::of(&object.metadata);
        let assigned = object
            .status
            .as_ref()
            .and_then(|status| Name::parse(status.canonical_hostname.as_ref()?).ok());
        let generated = || {
            serving?
                .domain
                .child(&names::label(&key.name, [owner, &key.namespace, &key.name]))
                .ok()
        };
        let canonical = assigned.or_else(generated);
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
    pub fn bids(&self, domains: Option<&[Arc<Stored>]>) -> BTreeMap<Name, Bid> {
        if self.object.metadata.is_deleting() {
            return BTreeMap::new();
        }
        let recorded = self.recorded();
        let created = self
            .object
            .creation_timestamp()
            .map_or(0, |time| time.0.as_second());
        let bid = |name: &Name| Bid {
            ownership: ownership(name, domains),
            is_recorded: recorded.contains(name),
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

fn ownership(name: &Name, domains: Option<&[Arc<Stored>]>) -> Ownership {
    let Some(domains) = domains else {
        return Ownership::Undecided("Domains cannot be read".into());
    };
    let best = covering(name, domains).max_by_key(|domain| {
        (
            domain.is_verified(),
            domain.is_undecided(),
            domain.name.as_ref().map(|name| name.as_str().len()),
            domain.object.name_any(),
        )
    });
    let Some(domain) = best else {
        return Ownership::Undecided("a Domain is being made for it".into());
    };
    let object = domain.object.name_any();
    let why = domain.verdict().map_or("", |verdict| &verdict.message);
    if domain.is_verified() {
        Ownership::Proven
    } else if domain.is_undecided() {
        Ownership::Undecided(format!("Domain {object} is being checked"))
    } else {
        Ownership::Unproven(format!("Domain {object} is not verified: {why}"))
    }
}

impl Ownership {
    /// Why the name may not be used, as its outcome would put it.
    pub fn fault(&self) -> (Reason, &str) {
        match self {
            Self::Proven => (Reason::Pending, ""),
            Self::Undecided(why) => (Reason::Pending, why),
            Self::Unproven(why) => (Reason::DomainNotVerified, why),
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
        let intent = |claim: &HostnameClaim| match (claim, &hold_all, &proxy.canonical) {
            _ if !claim.is_held() => None,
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
            ..request_for(ObjectRef::new(&CANONICAL, home, key.to_string()), metadata)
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
