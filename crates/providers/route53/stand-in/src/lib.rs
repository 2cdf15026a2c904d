//! Route 53's REST API, and the two STS actions that lead to it.

mod sets;
mod signature;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Deserialize;
pub use sets::Set;
use zonewright_testkit::stand_in::Rate;
use zonewright_testkit::stand_in::{Api, Call, Console, Reply, sorted};

pub const ACCESS_KEY: &str = "AKIASTANDIN";
pub const SECRET_KEY: &str = "stand-in-aws-secret";
pub const ROLE: &str = "arn:aws:iam::123456789012:role/dns";
pub const EXTERNAL_ID: &str = "stand-in-external-id";
/// What a pod's projected token file must hold.
pub const WEB_IDENTITY_TOKEN: &str = "stand-in-web-identity";
const NAMESPACE: &str = "https://route53.amazonaws.com/doc/2013-04-01/";

pub struct Route53 {
    pub zones: Vec<Zone>,
    /// The most items on a page, whatever is asked for.
    pub page_limit: usize,
    /// The access key may only assume the role.
    pub needs_role: bool,
    /// Changes stay pending while this is set.
    pub lagging: bool,
    pub denies_get_change: bool,
    /// The names of the zones that the credentials do not reach.
    hidden: Vec<String>,
    references: BTreeSet<String>,
    last_id: u32,
}

#[derive(Clone)]
pub struct Zone {
    pub id: String,
    /// With its final dot.
    pub name: String,
    pub comment: String,
    /// Ids of the VPCs that see it; none for a public zone.
    pub vpcs: Vec<String>,
    pub tags: BTreeMap<String, String>,
    quota: usize,
    sets: BTreeMap<sets::Key, Set>,
}

impl Default for Route53 {
    fn default() -> Self {
        let references = BTreeSet::new();
        Self {
            zones: Vec::new(),
            page_limit: 300,
            needs_role: false,
            lagging: false,
            denies_get_change: false,
            hidden: Vec::new(),
            references,
            last_id: 0,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ZoneRequest {
    name: Option<String>,
    caller_reference: Option<String>,
    hosted_zone_config: Option<BTreeMap<String, String>>,
    #[serde(rename = "VPC")]
    vpc: Option<BTreeMap<String, String>>,
}

fn element(name: &str, text: &str) -> String {
    format!("<{name}>{}</{name}>", quick_xml::escape::escape(text))
}

fn document(status: u16, root: &str, inner: &str) -> Reply {
    Reply::new(
        status,
        format!("<?xml version=\"1.0\"?>\n<{root} xmlns=\"{NAMESPACE}\">{inner}</{root}>"),
    )
}

fn failure(status: u16, code: &str, message: &str) -> Reply {
    let error = element("Type", "Sender") + &element("Code", code) + &element("Message", message);
    document(
        status,
        "ErrorResponse",
        &format!("<Error>{error}</Error><RequestId>1</RequestId>"),
    )
}

fn parse<T: serde::de::DeserializeOwned>(call: &Call, root: &str) -> Result<T, Reply> {
    let invalid = |why: String| failure(400, "InvalidInput", &format!("Invalid XML ; {why}"));
    if !call
        .body
        .contains(&format!("<{root} xmlns=\"{NAMESPACE}\">"))
    {
        return Err(invalid(format!(
            "the root must be {root}, in Route 53's namespace"
        )));
    }
    quick_xml::de::from_str(&call.body).map_err(|error| invalid(error.to_string()))
}

impl Api for Route53 {
    fn answer(&mut self, call: &Call) -> Result<Reply, Reply> {
        let path = call.path();
        let ["2013-04-01", path @ ..] = path.as_slice() else {
            return signature::assume_role(call);
        };
        let lacks_role = signature::check(call, "route53")? == ACCESS_KEY && self.needs_role;
        // As for a zone of another account.
        let is_hidden = self
            .zones
            .iter()
            .any(|zone| self.hidden.contains(&zone.name) && path.contains(&&*zone.id));
        if lacks_role || is_hidden || self.denies_get_change && path.starts_with(&["change"]) {
            return Err(failure(
                403,
                "AccessDenied",
                "User is not authorized to perform this route53 action",
            ));
        }
        match (call.method.as_str(), path) {
            ("GET", ["hostedzone"]) => Ok(self.list_zones(call)),
            ("POST", ["hostedzone"]) => self.create_zone(parse(call, "CreateHostedZoneRequest")?),
            ("GET", ["hostedzone", id]) => Ok(document(
                200,
                "GetHostedZoneResponse",
                &self.zone(id)?.describe(),
            )),
            ("DELETE", ["hostedzone", id]) => {
                if self.zone(id)?.added_sets().next().is_some() {
                    return Err(failure(
                        400,
                        "HostedZoneNotEmpty",
                        "The hosted zone contains non-required resource record sets",
                    ));
                }
                self.zones.retain(|zone| zone.id != *id);
                Ok(document(
                    200,
                    "DeleteHostedZoneResponse",
                    &self.new_change(),
                ))
            }
            ("POST", ["hostedzone", id, "associatevpc"]) => {
                let request: ZoneRequest = parse(call, "AssociateVPCWithHostedZoneRequest")?;
                self.zone(id)?.associate(request.vpc.unwrap_or_default())?;
                Ok(document(
                    200,
                    "AssociateVPCWithHostedZoneResponse",
                    &self.new_change(),
                ))
            }
            ("GET", ["hostedzone", id, "rrset"]) => {
                let size = call.number("maxitems").unwrap_or(300).min(self.page_limit);
                Ok(document(
                    200,
                    "ListResourceRecordSetsResponse",
                    &self.zone(id)?.list(call, size),
                ))
            }
            ("POST", ["hostedzone", id, "rrset"]) => {
                let zone = self.zone(id)?;
                let changed = zone.changed(parse(call, "ChangeResourceRecordSetsRequest")?)?;
                if changed.sets.len() > zone.quota.max(zone.sets.len()) {
                    return Err(failure(
                        400,
                        "InvalidChangeBatch",
                        "The hosted zone would exceed its quota of records",
                    ));
                }
                *zone = changed;
                Ok(document(
                    200,
                    "ChangeResourceRecordSetsResponse",
                    &self.new_change(),
                ))
            }
            ("GET", ["change", id])
                if id
                    .strip_prefix('C')
                    .and_then(|n| n.parse().ok())
                    .is_some_and(|n: u32| n <= self.last_id) =>
            {
                Ok(document(
                    200,
                    "GetChangeResponse",
                    &change_info(id, if self.lagging { "PENDING" } else { "INSYNC" }),
                ))
            }
            ("GET", ["change", _]) => {
                Err(failure(404, "NoSuchChange", "Could not find the change"))
            }
            ("POST", ["tags", "hostedzone"]) => self.list_tags(call),
            _ => Err(failure(404, "UnknownOperationException", "")),
        }
    }

    const PAGE: &str = include_str!("../../../../../docs/reference/providers/route53.md");

    fn permissions(call: &Call) -> Vec<String> {
        let path = call.path();
        let action = match (call.method.as_str(), path.get(1..).unwrap_or_default()) {
            _ if path.is_empty() => return vec!["sts:AssumeRole".into()],
            ("GET", ["hostedzone"]) => "ListHostedZones",
            ("POST", ["hostedzone"]) => "CreateHostedZone",
            ("GET", ["hostedzone", _]) => "GetHostedZone",
            ("DELETE", ["hostedzone", _]) => "DeleteHostedZone",
            ("GET", [.., "rrset"]) => "ListResourceRecordSets",
            ("POST", [.., "rrset"]) => "ChangeResourceRecordSets",
            (_, [.., "associatevpc"]) => "AssociateVPCWithHostedZone",
            (_, ["change", _]) => "GetChange",
            (_, ["tags", ..]) => "ListTagsForResources",
            _ => return Vec::new(),
        };
        vec![format!("route53:{action}")]
    }

    /// IAM has the conditions `ChangeResourceRecordSetsNormalizedRecordNames` and `...RecordTypes`.
    fn written(call: &Call) -> Vec<[String; 2]> {
        let field = |set: &str, name: &str| {
            let (_, rest) = set.split_once(&format!("<{name}>")).unwrap_or_default();
            rest.split('<').next().unwrap_or_default().to_owned()
        };
        call.body
            .split("<ResourceRecordSet>")
            .skip(1)
            .map(|set| [field(set, "Name"), field(set, "Type")])
            .collect()
    }

    fn denied(what: &str) -> Reply {
        failure(
            403,
            "AccessDenied",
            &format!("User is not authorized to perform: {what}"),
        )
    }

    /// A bucket of 50 calls that refills at 10 a second never lets more than this through.
    fn rate(_: &Call) -> Option<Rate> {
        Some(Rate {
            key: String::new(),
            calls: 60,
            window: Duration::from_secs(1),
        })
    }

    fn throttled() -> Reply {
        failure(400, "Throttling", "Rate exceeded")
    }

    fn failed() -> Reply {
        failure(
            503,
            "ServiceUnavailable",
            "Service is unavailable. Try again later.",
        )
    }
}

fn change_info(id: &str, status: &str) -> String {
    format!(
        "<ChangeInfo><Id>/change/{id}</Id><Status>{status}</Status><SubmittedAt>2026-01-01T00:00:00Z</SubmittedAt></ChangeInfo>"
    )
}

impl Console for Route53 {
    fn add_zone(&mut self, domain: &str) -> String {
        self.last_id += 1;
        let id = format!("Z{:012}", self.last_id);
        let name = format!("{}.", domain.trim_end_matches('.'));
        let sets = sets::of_new_zone(&name);
        self.zones.push(Zone {
            id: id.clone(),
            name,
            comment: String::new(),
            vpcs: Vec::new(),
            tags: BTreeMap::new(),
            quota: 10_000,
            sets,
        });
        id
    }

    fn fill_up(&mut self, domain: &str) {
        for zone in self
            .zones
            .iter_mut()
            .filter(|zone| zone.name.trim_end_matches('.') == domain)
        {
            zone.quota = zone.sets.len();
        }
    }

    fn hide_zones(&mut self, domains: &[&str]) {
        self.hidden = domains.iter().map(|domain| format!("{domain}.")).collect();
    }

    fn records(&self, domain: &str) -> Vec<String> {
        let zones = self
            .zones
            .iter()
            .filter(|zone| zone.name.strip_suffix('.') == Some(domain));
        sorted(zones.flat_map(Zone::added_sets).flat_map(Set::lines))
    }
}

impl Route53 {
    pub fn zone(&mut self, id: &str) -> Result<&mut Zone, Reply> {
        let unknown = || {
            failure(
                404,
                "NoSuchHostedZone",
                &format!("No hosted zone found with ID: {id}"),
            )
        };
        self.zones
            .iter_mut()
            .find(|zone| zone.id == id)
            .ok_or_else(unknown)
    }

    fn new_change(&mut self) -> String {
        self.last_id += 1;
        change_info(&format!("C{}", self.last_id), "PENDING")
    }

    fn list_zones(&self, call: &Call) -> Reply {
        let size = call
            .number("maxitems")
            .unwrap_or(100)
            .min(100)
            .min(self.page_limit);
        let visible = self
            .zones
            .iter()
            .filter(|zone| !self.hidden.contains(&zone.name));
        let mut rest =
            visible.filter(|zone| zone.id.as_str() >= call.param("marker").unwrap_or_default());
        let zones: String = rest.by_ref().take(size).map(Zone::show).collect();
        let next = rest.next().map(|zone| element("NextMarker", &zone.id));
        let more = element("IsTruncated", &next.is_some().to_string()) + &next.unwrap_or_default();
        document(
            200,
            "ListHostedZonesResponse",
            &format!("<HostedZones>{zones}</HostedZones>{more}<MaxItems>{size}</MaxItems>"),
        )
    }

    fn create_zone(&mut self, request: ZoneRequest) -> Result<Reply, Reply> {
        let comment = request
            .hosted_zone_config
            .unwrap_or_default()
            .remove("Comment")
            .unwrap_or_default();
        let (Some(name), Some(reference), true) =
            (request.name, request.caller_reference, comment.len() <= 256)
        else {
            return Err(failure(
                400,
                "InvalidInput",
                "Name and CallerReference are required; Comment takes 256 characters",
            ));
        };
        if !self.references.insert(reference) {
            return Err(failure(
                409,
                "HostedZoneAlreadyExists",
                "A hosted zone has already been created with the specified caller reference.",
            ));
        }
        let id = self.add_zone(&name);
        let change = self.new_change();
        let zone = self.zone(&id)?;
        zone.comment = comment;
        request.vpc.map(|vpc| zone.associate(vpc)).transpose()?;
        Ok(document(
            201,
            "CreateHostedZoneResponse",
            &(zone.describe() + &change),
        ))
    }

    fn list_tags(&mut self, call: &Call) -> Result<Reply, Reply> {
        #[derive(Deserialize)]
        struct Request {
            #[serde(rename = "ResourceIds")]
            ids: Ids,
        }
        #[derive(Deserialize)]
        struct Ids {
            #[serde(rename = "ResourceId")]
            all: Vec<String>,
        }
        let ids = parse::<Request>(call, "ListTagsForResourcesRequest")?
            .ids
            .all;
        if ids.len() > 10 {
            return Err(failure(
                400,
                "InvalidInput",
                "At most 10 resources can be listed at once",
            ));
        }
        let mut sets = String::new();
        for id in ids {
            let tag = |(key, value): (&String, &String)| {
                format!(
                    "<Tag>{}{}</Tag>",
                    element("Key", key),
                    element("Value", value)
                )
            };
            let tags: String = self.zone(&id)?.tags.iter().map(tag).collect();
            sets += &format!(
                "<ResourceTagSet><ResourceId>{id}</ResourceId><Tags>{tags}</Tags></ResourceTagSet>"
            );
        }
        Ok(document(
            200,
            "ListTagsForResourcesResponse",
            &format!("<ResourceTagSets>{sets}</ResourceTagSets>"),
        ))
    }
}

impl Zone {
    fn show(&self) -> String {
        let config = element("Comment", &self.comment)
            + &element("PrivateZone", &(!self.vpcs.is_empty()).to_string());
        let count = element("ResourceRecordSetCount", &self.sets.len().to_string());
        format!(
            "<HostedZone><Id>/hostedzone/{}</Id><Name>{}</Name><Config>{config}</Config>{count}</HostedZone>",
            self.id, self.name
        )
    }

    fn describe(&self) -> String {
        if self.vpcs.is_empty() {
            let servers = element("NameServer", "ns-1.awsdns-01.org");
            return format!(
                "{}<DelegationSet><NameServers>{servers}</NameServers></DelegationSet>",
                self.show()
            );
        }
        let vpcs: String = self
            .vpcs
            .iter()
            .map(|id| format!("<VPC>{}</VPC>", element("VPCId", id)))
            .collect();
        format!("{}<VPCs>{vpcs}</VPCs>", self.show())
    }

    fn associate(&mut self, mut vpc: BTreeMap<String, String>) -> Result<(), Reply> {
        let id = vpc
            .remove("VPCId")
            .filter(|id| id.starts_with("vpc-") && vpc.contains_key("VPCRegion"));
        match id.ok_or_else(|| failure(400, "InvalidVPCId", "The VPC ID is invalid"))? {
            id if self.vpcs.contains(&id) => {
                return Err(failure(
                    400,
                    "ConflictingDomainExists",
                    "The VPC is already associated",
                ));
            }
            id => self.vpcs.push(id),
        }
        Ok(())
    }
}
