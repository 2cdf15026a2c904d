//! The Pods behind a headless Service: from EndpointSlices, or from Endpoints where those are
//! denied.

use zonewright_core::Hold;

use crate::Source;
use crate::json::{self, shapes};
use crate::kinds::Feed;
use crate::store::{Cluster, Collection, Referent, fingerprint};
use crate::subject::Object;

shapes! {
    struct SliceBody {
        address_type: String,
        endpoints: Vec<SliceEntry>,
    }

    struct SliceEntry {
        addresses: Vec<String>,
        conditions: SliceConditions,
        target_ref: TargetRef,
    }

    struct SliceConditions {
        ready: Option<bool>,
    }

    struct EndpointsBody {
        subsets: Vec<Subset>,
    }

    struct Subset {
        addresses: Vec<SubsetEntry>,
        not_ready_addresses: Vec<SubsetEntry>,
    }

    struct SubsetEntry {
        ip: String,
        target_ref: TargetRef,
    }

    struct TargetRef {
        api_version: String,
        kind: String,
        name: String,
    }
}

#[derive(PartialEq)]
pub(super) struct Member {
    pub pod: Box<str>,
    pub address: Option<std::net::IpAddr>,
    pub ready: bool,
}

#[derive(PartialEq)]
struct Slice {
    service: [u64; 1],
    members: Box<[Member]>,
}

impl Referent for Slice {
    const COLLECTION: Collection = Collection::EndpointSlice;

    fn groups(&self) -> &[u64] {
        &self.service
    }
}

#[derive(PartialEq)]
struct Endpoints(Box<[Member]>);

impl Referent for Endpoints {
    const COLLECTION: Collection = Collection::Endpoints;
}

pub(super) fn feeds() -> [Feed; 2] {
    [
        Feed::new(
            "discovery.k8s.io",
            &["v1"],
            "endpointslices",
            "EndpointSlice",
        )
        .refers(&[Source::Service], slice),
        Feed::new("", &["v1"], "endpoints", "Endpoints").refers(&[Source::Service], endpoints),
    ]
}

pub(super) fn of<'a>(
    namespace: &str,
    service: &str,
    cluster: &Cluster<'a>,
) -> Result<Vec<&'a Member>, Hold> {
    if cluster.is_denied(Collection::EndpointSlice) {
        return Ok(cluster
            .get::<Endpoints>(namespace, service)?
            .into_iter()
            .flat_map(|found| &found.0)
            .collect());
    }
    Ok(cluster
        .group::<Slice>(namespace, fingerprint(service))?
        .into_iter()
        .flat_map(|slice| &slice.members)
        .collect())
}

fn member(target: TargetRef, address: Option<&String>, ready: bool) -> Option<Member> {
    let address = address.and_then(|address| address.parse().ok());
    (target.kind == "Pod" && target.api_version.is_empty()).then(|| Member {
        pod: target.name.into(),
        address,
        ready,
    })
}

fn slice(object: &Object) -> Result<Option<Slice>, Hold> {
    let Some(service) = object.metadata.labels.get("kubernetes.io/service-name") else {
        return Ok(None);
    };
    let SliceBody {
        address_type,
        endpoints,
    } = json::parse(object.json)?;
    let members = endpoints.into_iter().filter_map(|entry| {
        let address = entry.addresses.first().filter(|_| address_type != "FQDN");
        member(
            entry.target_ref,
            address,
            entry.conditions.ready.unwrap_or(true),
        )
    });
    Ok(Some(Slice {
        service: [fingerprint(service)],
        members: members.collect(),
    }))
}

fn endpoints(object: &Object) -> Result<Option<Endpoints>, Hold> {
    let subsets = json::parse::<EndpointsBody>(object.json)?
        .subsets
        .into_iter();
    let entries = subsets.flat_map(|subset| {
        let ready = subset.addresses.into_iter().map(|entry| (entry, true));
        ready.chain(
            subset
                .not_ready_addresses
                .into_iter()
                .map(|entry| (entry, false)),
        )
    });
    Ok(Some(Endpoints(
        entries
            .filter_map(|(entry, ready)| member(entry.target_ref, Some(&entry.ip), ready))
            .collect(),
    )))
}
