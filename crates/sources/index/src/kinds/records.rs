//! Objects that spell out their records: DNSRecords and ExternalDNS's DNSEndpoints.

use std::sync::Arc;

use serde::de::IgnoredAny;

use zonewright_core::routing::Routing;
use zonewright_core::{
    Hold, HoldCause, Kind, MAX_TTL, Name, Properties, Rdata, RecordType, Values, WantedSet, ZoneId,
    excerpt,
};

use super::public_address::PublicAddress;
use super::{Feed, group_and_version};
use crate::annotations::Annotations;
use crate::draft::Draft;
use crate::intern;
use crate::json::{self, Body, Unread, shapes};
use crate::relative;
use crate::routing::{self, CheckSpec, RoutingSpec};
use crate::subject::{Object, Reader, Stop};
use crate::{Config, ConfigError, Labels, Source};

const DELETE_RECORDS: &str = "DeleteRecords";
const RETAIN: &str = "Retain";
const ALIAS_SETTINGS: [&str; 2] = ["aws/evaluate-target-health", "aws/target-hosted-zone"];

static RECORD: Kind = Kind {
    id: "DNSRecord",
    name: "DNSRecord",
    group: "zonewright.dev",
    source: "dnsrecord",
    resource: Some("dnsrecord"),
};
static ENDPOINT: Kind = Kind {
    id: "DNSEndpoint",
    name: "DNSEndpoint",
    group: "externaldns.k8s.io",
    source: "crd",
    resource: Some("crd"),
};

shapes! {
    struct Origin {
        source: Option<IgnoredAny>,
    }

    struct Parting {
        deletion_policy: Option<serde_json::Value>,
    }

    // A mistyped `records` must not read as "no records".
    #[serde(deny_unknown_fields)]
    struct RecordSpec {
        zone_ref: Option<ZoneRef>,
        adopt: bool,
        deletion_policy: Option<String>,
        records: Vec<Record>,
    }

    #[serde(deny_unknown_fields)]
    struct ZoneRef {
        name: String,
        namespace: Option<String>,
    }

    #[serde(deny_unknown_fields)]
    struct Record {
        name: String,
        r#type: String,
        ttl: Option<i64>,
        values: Vec<String>,
        public_address: Option<PublicAddress>,
        routing: Option<RoutingSpec>,
        health_check: Option<CheckSpec>,
    }

    struct EndpointSpec {
        endpoints: Vec<Endpoint>,
    }

    struct Endpoint {
        dns_name: String,
        record_type: String,
        targets: Vec<String>,
        set_identifier: String,
        #[serde(rename = "recordTTL")]
        record_ttl: i64,
        labels: Labels,
        provider_specific: Vec<Property>,
    }

    struct Property {
        name: String,
        value: String,
    }
}

pub(super) fn feeds(config: &Config) -> Result<[Feed; 2], ConfigError> {
    let (group, versions) =
        group_and_version(&config.crd_source_apiversion, "--crd-source-apiversion")?;
    let name = intern::text(&config.crd_source_kind);
    let kind = intern::kind(Kind {
        name,
        group,
        ..ENDPOINT
    });
    Ok([
        Feed::of(&RECORD, &["v1alpha1"], "dnsrecords").asks(
            Source::DnsRecord,
            &RECORD,
            read_record,
        ),
        Feed::of(kind, versions, intern::text(&plural(name))).asks(
            Source::Crd,
            kind,
            read_endpoint,
        ),
    ])
}

fn plural(kind: &str) -> String {
    let singular = kind.to_lowercase();
    match singular.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if singular.ends_with('s') => format!("{singular}es"),
        None => format!("{singular}s"),
    }
}

/// Whatever else is right or wrong with it, a derived DNSRecord is never an input.
pub(crate) fn is_derived(json: &str) -> bool {
    json::parse::<Body<Origin, Unread>>(json).is_ok_and(|body| body.spec.source.is_some())
}

/// Whether a DNSRecord's records outlive it. Read apart from the rest, so that no typo, here or
/// there, deletes them.
pub(crate) fn retains(json: &str) -> bool {
    let policy = json::parse::<Body<Parting, Unread>>(json)
        .ok()
        .and_then(|body| body.spec.deletion_policy);
    policy.is_some_and(|policy| policy != DELETE_RECORDS)
}

fn read_record(object: &Object) -> Result<Reader, Stop> {
    let spec = json::parse::<Body<RecordSpec, Unread>>(object.json)?.spec;
    if let Some(policy) = spec
        .deletion_policy
        .as_deref()
        .filter(|policy| ![DELETE_RECORDS, RETAIN].contains(policy))
    {
        let message = format!(
            "spec.deletionPolicy is {:?}; give {DELETE_RECORDS} or {RETAIN}",
            excerpt(policy)
        );
        return Err(Hold::new(HoldCause::Invalid, message).into());
    }
    Ok(Box::new(move |subject, cluster, draft| {
        let zone = spec.zone_ref.as_ref().map(|zone| {
            (
                zone.namespace.as_deref().unwrap_or(subject.namespace()),
                &zone.name,
            )
        });
        draft.zones.zone = zone.map(|(namespace, name)| ZoneId::of(namespace, name));
        // Without its zone, any of the names may be short for one that is published.
        let apex = zone.and_then(|(namespace, name)| {
            relative::apex(namespace, name, cluster)
                .map_err(|hold| draft.hold_all = Some(hold))
                .ok()
        });
        let ttl = subject.annotations.ttl(cluster.config)?;
        draft.adopt = spec.adopt;
        let annotated = subject.annotations.routing(cluster.config)?;
        let properties = record_properties(&subject.annotations);
        for (position, record) in spec.records.iter().enumerate() {
            let field = format!("spec.records[{position}]");
            let name = match apex.as_ref().map_or(Ok(record.name.clone()), |apex| {
                relative::owner(&record.name, apex)
            }) {
                Ok(name) => name,
                Err(problem) => {
                    draft.misspell(&record.name, format!("in {field}, {problem}"));
                    continue;
                }
            };
            let set = record.set(apex.as_ref()).map(|set| {
                routed(
                    WantedSet {
                        properties: properties.clone(),
                        ttl: set.ttl.or(ttl),
                        ..set
                    },
                    &annotated,
                )
            });
            match (set, &record.public_address) {
                (Ok(set), Some(public)) => public.add(draft, &field, &name, set, subject, cluster),
                (set, _) => add(draft, &field, &name, set),
            }
        }
        Ok(())
    }))
}

/// Without these, a proxied record or a Route 53 alias could not be adopted as it is.
fn record_properties(annotations: &Annotations) -> Properties {
    let is_heeded = |key: &str| key.contains("/cloudflare-") || ALIAS_SETTINGS.contains(&key);
    let alias = annotations
        .get(Properties::ALIAS)
        .filter(|value| ["true", "false", "A", "AAAA"].contains(value));
    let given = annotations.properties();
    given
        .iter()
        .filter(|(key, _)| is_heeded(key))
        .chain(alias.map(|value| (Properties::ALIAS, value)))
        .collect()
}

fn read_endpoint(object: &Object) -> Result<Reader, Stop> {
    let spec = json::parse::<Body<EndpointSpec, Unread>>(object.json)?.spec;
    Ok(Box::new(move |subject, cluster, draft| {
        let annotated = subject.annotations.routing(cluster.config)?;
        let ttl = if cluster.config.dialect().reads_every_annotation {
            subject.annotations.ttl(cluster.config)?
        } else {
            None
        };
        for (position, endpoint) in spec.endpoints.iter().enumerate() {
            let set = endpoint.set(cluster.config).map(|set| {
                routed(
                    WantedSet {
                        ttl: set.ttl.or(ttl),
                        ..set
                    },
                    &annotated,
                )
            });
            add(
                draft,
                &format!("spec.endpoints[{position}]"),
                &endpoint.dns_name,
                set,
            );
        }
        Ok(())
    }))
}

/// A set without routing of its own takes that of the annotations.
fn routed(set: WantedSet, annotated: &Option<Arc<Routing>>) -> WantedSet {
    let routing = set
        .routing
        .or_else(|| routing::for_set(annotated.clone(), set.rtype.gives_addresses()));
    WantedSet { routing, ..set }
}

fn add(draft: &mut Draft, field: &str, name: &str, set: Result<WantedSet, String>) {
    let Some(name) = draft.name(name, field) else {
        return;
    };
    match set {
        Ok(set) => draft.want(name, set),
        Err(problem) => draft.hold(
            name,
            Hold::new(HoldCause::Invalid, format!("in {field}, {problem}")),
        ),
    }
}

impl Record {
    fn set(&self, apex: Option<&Name>) -> Result<WantedSet, String> {
        let rtype = record_type(&self.r#type)?;
        if self.values.is_empty() && self.public_address.is_none() {
            return Err("values is empty; give one or more, or remove the entry".into());
        }
        let routing = routing::read(
            self.routing.as_ref().unwrap_or(&RoutingSpec::default()),
            self.health_check.as_ref(),
        )?;
        Ok(WantedSet {
            routing,
            ..WantedSet::new(
                rtype,
                self.ttl.map(ttl).transpose()?,
                absolute_values(rtype, &self.values, apex)?,
            )
        })
    }
}

impl Endpoint {
    fn set(&self, config: &Config) -> Result<WantedSet, String> {
        let properties: Properties = self
            .provider_specific
            .iter()
            .map(|one| (&one.name, &one.value))
            .collect();
        // Default targets bring their own types.
        let untyped = self.targets.is_empty() && self.record_type.is_empty();
        let rtype = if untyped {
            RecordType::A
        } else {
            record_type(&self.record_type)?
        };
        let is_alias = matches!(
            properties.get(Properties::ALIAS),
            Some("true" | "A" | "AAAA")
        );
        let values = match values(rtype, &self.targets) {
            Err(problem) if rtype.is_address() && is_alias => {
                values(RecordType::Alias, &self.targets).or(Err(problem))
            }
            values => values,
        };
        if rtype == RecordType::Ptr
            && config.dialect().ptr_needs_reverse_name
            && !is_reverse(&self.dns_name)
        {
            return Err("a PTR's name must end in in-addr.arpa or ip6.arpa".into());
        }
        let labels = self
            .labels
            .iter()
            .filter(|(key, _)| !matches!(key.as_str(), "owner" | "resource"))
            .collect();
        let ttl = Some(self.record_ttl)
            .filter(|ttl| *ttl != 0)
            .map(ttl)
            .transpose()?;
        let set_id = Some(self.set_identifier.as_str())
            .filter(|id| !id.is_empty())
            .map(Into::into);
        Ok(WantedSet {
            set_id,
            properties,
            labels,
            ..WantedSet::new(rtype, ttl, values?)
        })
    }
}

fn is_reverse(name: &str) -> bool {
    Name::parse(name).is_ok_and(|name| {
        name.ancestors()
            .any(|zone| matches!(zone, "in-addr.arpa" | "ip6.arpa"))
    })
}

fn record_type(text: &str) -> Result<RecordType, String> {
    text.parse::<RecordType>()
        .map_err(|error| error.to_string())
}

fn ttl(seconds: i64) -> Result<u32, String> {
    let in_range = u32::try_from(seconds)
        .ok()
        .filter(|seconds| *seconds <= MAX_TTL);
    in_range.ok_or_else(|| format!("the TTL is {seconds}; give 0 to {MAX_TTL} seconds"))
}

fn absolute_values(
    rtype: RecordType,
    texts: &[String],
    apex: Option<&Name>,
) -> Result<Values, String> {
    let texts = texts.iter().map(|text| relative::value(rtype, text, apex));
    values(rtype, &texts.collect::<Result<Vec<_>, _>>()?)
}

fn values(rtype: RecordType, texts: &[String]) -> Result<Values, String> {
    let value = |text: &String| match Rdata::parse(rtype, text) {
        Ok(Rdata::Target(name)) if name.as_str().parse::<std::net::IpAddr>().is_ok() => {
            Err(format!(
                "{:?} is an address, but a {rtype} points at a name",
                excerpt(text)
            ))
        }
        parsed => parsed.map_err(|error| error.to_string()),
    };
    let values: Values = texts.iter().map(value).collect::<Result<_, _>>()?;
    if rtype.is_singular() && values.len() > 1 {
        Err(format!("a {rtype} takes one value; remove the rest"))
    } else {
        Ok(values)
    }
}
