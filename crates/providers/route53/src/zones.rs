//! Finding, creating and describing hosted zones.

use serde::Deserialize;
use serde::de::IgnoredAny;
use zonewright_core::{Name, excerpt};
use zonewright_http::{ListingLimit, with_retries};
use zonewright_provider::{Error, ErrorKind, Result, Zone, ZoneDetails};

use crate::Route53;
use crate::spelling::{read_name, write_name};
use crate::wire::{self, List, Vpc, ZoneConfig, ZoneRequest, bare_id};

/// Starts the comment of a zone that we made; its creator follows.
const CREATED_BY: &str = "Created by zonewright for ";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HostedZone {
    id: String,
    name: String,
    #[serde(default)]
    config: ZoneConfig,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    hosted_zones: List<HostedZone>,
    is_truncated: bool,
    next_marker: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Description {
    hosted_zone: HostedZone,
    delegation_set: Option<DelegationSet>,
    #[serde(rename = "VPCs")]
    vpcs: Option<List<Vpc>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DelegationSet {
    name_servers: Option<List<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Tagged {
    resource_tag_sets: List<TagSet>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TagSet {
    resource_id: String,
    tags: Option<List<Tag>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Tag {
    key: String,
    #[serde(default)]
    value: String,
}

impl HostedZone {
    fn zone(&self) -> Zone {
        Zone {
            id: bare_id(&self.id).into(),
            apex: read_name(&self.name),
            private: self.config.private_zone == Some(true),
        }
    }

    fn creator(&self) -> Option<&str> {
        self.config.comment.as_deref()?.strip_prefix(CREATED_BY)
    }
}

impl TagSet {
    /// `wanted` is `key` or `key=value`.
    fn has(&self, wanted: &str) -> bool {
        let (key, value) = wanted.split_once('=').unwrap_or((wanted, ""));
        self.tags
            .iter()
            .flat_map(|tags| &tags.all)
            .any(|tag| tag.key == key && (value.is_empty() || tag.value == value))
    }
}

fn parse_vpc(network: &str) -> Result<Vpc> {
    let unreadable = || {
        Error::new(
            ErrorKind::Refused,
            format!(
                "{:?} is not a VPC; write it as eu-west-1/vpc-0123abcd",
                excerpt(network)
            ),
        )
    };
    let (region, id) = network
        .split_once('/')
        .filter(|(_, id)| id.starts_with("vpc-"))
        .ok_or_else(unreadable)?;
    Ok(Vpc {
        region: Some(region.into()),
        id: Some(id.into()),
    })
}

impl Route53 {
    async fn hosted_zones(&self) -> Result<Vec<HostedZone>> {
        let listing = ListingLimit::default();
        let mut all = Vec::new();
        let mut page: Page = self.client.page(&["hostedzone"], &[], &listing).await?;
        loop {
            all.append(&mut page.hosted_zones.all);
            if !page.is_truncated {
                return Ok(all);
            }
            let marker = page.next_marker.ok_or_else(crate::broken_listing)?;
            let query = [("marker", marker.as_str())];
            page = with_retries(|| self.client.page(&["hostedzone"], &query, &listing)).await?;
            if page.is_truncated && page.next_marker.as_ref() == Some(&marker) {
                return Err(crate::broken_listing());
            }
        }
    }

    pub(crate) async fn zones(&self) -> Result<Vec<Zone>> {
        let mut zones: Vec<_> = self
            .hosted_zones()
            .await?
            .iter()
            .map(HostedZone::zone)
            .collect();
        zones.retain(|zone| self.private.is_none_or(|private| private == zone.private));
        if self.zone_tags.is_empty() {
            return Ok(zones);
        }
        let mut tagged = Vec::new();
        for some in zones.chunks(10) {
            let ids: String = some
                .iter()
                .map(|zone| wire::element("ResourceId", &zone.id))
                .collect::<Result<_>>()?;
            let request = format!(
                "<ListTagsForResourcesRequest><ResourceIds>{ids}</ResourceIds></\
                 ListTagsForResourcesRequest>"
            );
            let reply: Tagged =
                with_retries(|| self.client.post(&["tags", "hostedzone"], &request)).await?;
            tagged.extend(
                reply
                    .resource_tag_sets
                    .all
                    .into_iter()
                    .filter(|set| self.zone_tags.iter().all(|tag| set.has(tag))),
            );
        }
        zones.retain(|zone| {
            tagged
                .iter()
                .any(|set| bare_id(&set.resource_id) == zone.id)
        });
        Ok(zones)
    }

    pub(crate) async fn describe(&self, zone: &Zone) -> Result<ZoneDetails> {
        let description: Description = self.client.get(&["hostedzone", &zone.id], &[]).await?;
        let servers = description
            .delegation_set
            .and_then(|set| set.name_servers)
            .map(|list| list.all)
            .unwrap_or_default();
        let details =
            ZoneDetails::served_by(zone, servers.iter().map(|name| read_name(name)).collect())?;
        Ok(ZoneDetails {
            creator: description.hosted_zone.creator().map(String::from),
            ..details
        })
    }

    /// Route 53 takes any number of zones of one name, and a caller reference only once ever, even
    /// after its zone is gone. So it is the comment that tells a repeat.
    pub(crate) async fn create(
        &self,
        apex: &Name,
        networks: &[String],
        creator: &str,
    ) -> Result<Zone> {
        let vpcs: Vec<_> = networks
            .iter()
            .map(|network| parse_vpc(network))
            .collect::<Result<_>>()?;
        let private = !vpcs.is_empty();
        let is_ours = |found: &HostedZone| {
            let zone = found.zone();
            zone.apex == *apex && zone.private == private && found.creator() == Some(creator)
        };
        let zone = match self.hosted_zones().await?.into_iter().find(is_ours) {
            Some(found) => found.zone(),
            None => {
                let request = ZoneRequest {
                    name: Some(write_name(apex)),
                    vpc: vpcs.first().cloned(),
                    caller_reference: Some(format!("zonewright-{:032x}", fastrand::u128(..))),
                    hosted_zone_config: Some(ZoneConfig {
                        comment: Some(format!("{CREATED_BY}{creator}")),
                        private_zone: Some(private),
                    }),
                };
                let request = wire::element("CreateHostedZoneRequest", &request)?;
                self.client
                    .post::<Description>(&["hostedzone"], &request)
                    .await?
                    .hosted_zone
                    .zone()
            }
        };
        self.associate(&zone, networks).await?;
        Ok(zone)
    }

    /// Lets the networks see a private zone, if we made it.
    pub(crate) async fn associate(&self, zone: &Zone, networks: &[String]) -> Result<()> {
        // The first came with the zone.
        if !zone.private || networks.len() < 2 {
            return Ok(());
        }
        let Description {
            hosted_zone, vpcs, ..
        } = self.client.get(&["hostedzone", &zone.id], &[]).await?;
        for network in networks.iter().filter(|_| hosted_zone.creator().is_some()) {
            let vpc = parse_vpc(network)?;
            if vpcs
                .iter()
                .flat_map(|vpcs| &vpcs.all)
                .all(|known| known.id != vpc.id)
            {
                let request = ZoneRequest {
                    vpc: Some(vpc),
                    ..ZoneRequest::default()
                };
                let request = wire::element("AssociateVPCWithHostedZoneRequest", &request)?;
                self.client
                    .post::<IgnoredAny>(&["hostedzone", &zone.id, "associatevpc"], &request)
                    .await?;
            }
        }
        Ok(())
    }
}
