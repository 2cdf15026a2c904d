//! From a DNSZone to what the engine and the provider take.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use zonewright_core::ownership::{Affix, TxtRegistry, Writer};
use zonewright_core::{
    Audience, Grant, Name, NativeRules, Rules, ZoneConfig, ZoneId, excerpt, parse_duration, routing,
};
use zonewright_provider::ZoneSettings;

use super::{
    DNSZone, DeletionPolicy, ExternalDnsNaming, FromNamespaces, Heartbeat, NamespaceGrant,
    ProviderKind, Soa,
};
use crate::{APPROVE_DELETES_ANNOTATION, FieldError};

/// The process that a zone is read by.
#[derive(Clone, Copy, Debug)]
pub enum Installation<'a> {
    /// `serve`: there are no tenants.
    Standalone { owner: &'a str },
    /// `run`.
    Cluster {
        owner: &'a str,
        /// Whether the zone's namespace is one whose zones may serve others.
        trusted: bool,
        /// The labels of every namespace, for grants by selector.
        namespaces: &'a BTreeMap<Arc<str>, BTreeMap<String, String>>,
    },
}

/// Whom to ask whether names are served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verification {
    Off,
    Servers(Vec<SocketAddr>),
    NameServers,
    /// The zone's name servers, unless it is private.
    Default,
}

impl DNSZone {
    /// A zone in a file may have no namespace; it is then in `default`, as with kubectl.
    pub fn home(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or("default")
    }

    pub fn id(&self) -> ZoneId {
        ZoneId::of(self.home(), &self.name_any())
    }

    pub fn apex(&self) -> Result<Name, FieldError> {
        host("spec.domainName", &self.spec.domain_name)
    }

    /// The kind, namespace and name of what holds the zone.
    pub fn holder(&self) -> (ProviderKind, &str, &str) {
        let holder = &self.spec.provider_ref;

        (
            holder.kind,
            holder.namespace.as_deref().unwrap_or(self.home()),
            &holder.name,
        )
    }

    /// Tells what holds the zone from every other provider that its namespace can use.
    fn provider_name(&self) -> String {
        match self.holder() {
            (ProviderKind::DNSProvider, _, name) if !self.is_self_service() => name.to_owned(),
            (kind, namespace, name) => format!("{kind:?} {namespace}/{name}"),
        }
    }

    pub fn parent_id(&self) -> Option<ZoneId> {
        let parent = self.spec.parent_ref.as_ref()?;
        Some(ZoneId::of(
            parent.namespace.as_deref().unwrap_or(self.home()),
            &parent.name,
        ))
    }

    pub fn approved_deletes(&self) -> Option<String> {
        self.annotations()
            .get(APPROVE_DELETES_ANNOTATION)
            .map(|digest| digest.trim().to_owned())
    }

    pub fn config(&self, installation: Installation<'_>) -> Result<ZoneConfig, FieldError> {
        let id = self.id();
        let (writer, audience) = match installation {
            Installation::Standalone { owner } => (Writer::new(owner, None), Audience::Everyone),
            Installation::Cluster {
                owner,
                trusted,
                namespaces,
            } => {
                let listed = if trusted {
                    self.spec.allowed_namespaces.as_slice()
                } else {
                    &[]
                };
                let apex = self.apex()?;
                let grants = listed
                    .iter()
                    .enumerate()
                    .map(|(at, grant)| grant.resolve(at, &apex, namespaces).0);
                let grants = grants.collect();
                let audience = Audience::Namespace {
                    home: self.home().into(),
                    cluster_scoped: trusted,
                    grants,
                };
                (Writer::new(owner, Some(&id)), audience)
            }
        };
        let rules = NativeRules {
            take_over_from: self.spec.take_over_from.clone(),
            external_dns: self
                .spec
                .external_dns
                .as_ref()
                .map(ExternalDnsNaming::registry)
                .transpose()?
                .unwrap_or_default(),
            adopt: self.spec.adopt,
            heartbeat: self
                .spec
                .heartbeat
                .as_ref()
                .map(Heartbeat::read)
                .transpose()?,
            ..NativeRules::default()
        };
        Ok(ZoneConfig {
            id,
            apex: self.apex()?,
            view: self.spec.view.clone(),
            provider: matches!(installation, Installation::Cluster { .. })
                .then(|| self.provider_name().into()),
            audience,
            writer,
            rules: Rules::Native(rules),
            default_ttl: self.spec.default_ttl,
            retiring: self.metadata.deletion_timestamp.is_some()
                && self.spec.deletion_policy != DeletionPolicy::Retain,
            retaining: self.metadata.deletion_timestamp.is_some()
                && self.spec.deletion_policy == DeletionPolicy::Retain,
        })
    }

    /// The first mistake in a grant. It turns that grant off, and no other.
    pub fn grant_fault(&self) -> Option<FieldError> {
        let apex = self.apex().ok()?;
        let mut grants = self.spec.allowed_namespaces.iter().enumerate();
        grants
            .find_map(|(at, grant)| grant.resolve(at, &apex, &BTreeMap::new()).1)
            .or_else(|| self.child_grant_fault(&apex))
    }

    pub fn settings(&self) -> Result<ZoneSettings, FieldError> {
        let servers = self.spec.name_servers.iter().enumerate();
        let servers = servers.map(|(at, server)| host(&format!("spec.nameServers[{at}]"), server));
        Ok(ZoneSettings {
            name_servers: servers.collect::<Result<_, _>>()?,
            soa: self.spec.soa.as_ref().map(Soa::settings).transpose()?,
            dnssec: self.spec.dnssec,
            networks: self.spec.networks.clone(),
        })
    }

    pub fn verification(&self) -> Result<Verification, FieldError> {
        let Some(verify) = &self.spec.verify else {
            return Ok(Verification::Default);
        };
        let servers = verify.servers.iter().enumerate().map(|(at, text)| {
            parse_server(text).ok_or_else(|| {
                let problem = format!(
                    "{:?} is not an address; give one such as 192.0.2.53:53",
                    excerpt(text)
                );
                FieldError::new(format!("spec.verify.servers[{at}]"), problem)
            })
        });
        let servers: Vec<_> = servers.collect::<Result<_, _>>()?;
        Ok(match verify.enabled {
            Some(false) => Verification::Off,
            _ if !servers.is_empty() => Verification::Servers(servers),
            Some(true) => Verification::NameServers,
            None => Verification::Default,
        })
    }
}

/// A name server's address, with port 53 unless it gives one.
pub fn parse_server(text: &str) -> Option<SocketAddr> {
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(|ip| SocketAddr::new(ip, 53)))
        .ok()
}

pub(super) fn name(field: &str, text: &str) -> Result<Name, FieldError> {
    Name::parse(text).map_err(|error| {
        FieldError::new(field, format!("{:?} is not a name: {error}", excerpt(text)))
    })
}

pub(super) fn host(field: &str, text: &str) -> Result<Name, FieldError> {
    let name = name(field, text)?;
    if name.as_str().contains('*') {
        Err(FieldError::new(field, "a wildcard cannot stand here"))
    } else {
        Ok(name)
    }
}

impl NamespaceGrant {
    fn resolve(
        &self,
        at: usize,
        apex: &Name,
        labels: &BTreeMap<Arc<str>, BTreeMap<String, String>>,
    ) -> (Grant, Option<FieldError>) {
        let field = |field: &str| format!("spec.allowedNamespaces[{at}].{field}");
        let namespaces = match (self.from, &self.selector) {
            (FromNamespaces::All, None) => Ok(None),
            (FromNamespaces::Selector, Some(selector)) => {
                match Selector::try_from(selector.clone()) {
                    Ok(selector) => {
                        let matching = labels.iter().filter(|(_, labels)| selector.matches(labels));
                        Ok(Some(
                            matching
                                .map(|(namespace, _)| namespace.clone())
                                .collect::<BTreeSet<_>>(),
                        ))
                    }
                    Err(error) => Err(FieldError::new(field("selector"), error)),
                }
            }
            _ => Err(FieldError::new(
                field("selector"),
                "give a selector exactly when from is Selector",
            )),
        };
        let names = self
            .names
            .iter()
            .map(|text| match name(&field("names"), text)? {
                name if name.is_within(apex) => Ok(name),
                name => Err(FieldError::new(
                    field("names"),
                    format!("{name} is not in {apex}; give the full name"),
                )),
            });
        let types = self.types.iter().map(|text| {
            text.parse()
                .map_err(|error| FieldError::new(field("types"), error))
        });
        let names: Result<Vec<_>, _> = names.collect();
        let types: Result<Vec<_>, _> = types.collect();
        let errors = [
            namespaces.as_ref().err(),
            names.as_ref().err(),
            types.as_ref().err(),
        ];
        let fault = errors.into_iter().flatten().next().cloned();
        let grant = Grant {
            fault: fault.as_ref().map(|error| error.to_string().into()),
            namespaces: namespaces.unwrap_or_default(),
            names: names.unwrap_or_default(),
            types: types.unwrap_or_default(),
            adopt: self.adopt,
            max_names: self.max_names.map(|limit| limit as usize),
        };
        (grant, fault)
    }
}

impl Heartbeat {
    fn read(&self) -> Result<routing::Heartbeat, FieldError> {
        let of_period = "spec.heartbeat.period";
        let of_expiry = "spec.heartbeat.expiry";
        let read =
            |field, text: &str| parse_duration(text).map_err(|error| FieldError::new(field, error));
        let period = read(of_period, &self.period)?;
        if !(Duration::from_secs(1)..=Duration::from_secs(3600)).contains(&period) {
            return Err(FieldError::new(of_period, "give 1s to 1h"));
        }
        let expiry = self
            .expiry
            .as_deref()
            .map_or(Ok(3 * period), |expiry| read(of_expiry, expiry))?;
        if expiry < 2 * period {
            return Err(FieldError::new(of_expiry, "give at least twice the period"));
        }
        Ok(routing::Heartbeat { period, expiry })
    }
}

impl ExternalDnsNaming {
    fn registry(&self) -> Result<TxtRegistry, FieldError> {
        let affix = match (&self.txt_prefix, &self.txt_suffix) {
            (None, None) => Affix::None,
            (Some(prefix), None) => Affix::Prefix(prefix.to_lowercase()),
            (None, Some(suffix)) => Affix::Suffix(suffix.to_lowercase()),
            _ => {
                return Err(FieldError::new(
                    "spec.externalDNS",
                    "give txtPrefix or txtSuffix, not both",
                ));
            }
        };
        let wildcard_replacement = self
            .txt_wildcard_replacement
            .as_deref()
            .map(str::to_lowercase);
        Ok(TxtRegistry {
            affix,
            wildcard_replacement,
            ..TxtRegistry::default()
        })
    }
}

impl Soa {
    fn settings(&self) -> Result<zonewright_provider::Soa, FieldError> {
        Ok(zonewright_provider::Soa {
            primary: self
                .primary
                .as_deref()
                .map(|primary| host("spec.soa.primary", primary))
                .transpose()?,
            mailbox: self.email.as_deref().map(mailbox).transpose()?,
            ttl: self.ttl,
            refresh: self.refresh,
            retry: self.retry,
            expire: self.expire,
            negative_ttl: self.negative_ttl,
        })
    }
}

/// Takes an address, or the name that stands for one in an SOA record.
fn mailbox(email: &str) -> Result<Name, FieldError> {
    const FIELD: &str = "spec.soa.email";
    let Some((user, domain)) = email.trim().split_once('@') else {
        return host(FIELD, email);
    };
    let domain = host(FIELD, domain)?;
    if user.is_empty()
        || user.len() > zonewright_core::name::MAX_LABEL
        || user.len() + domain.as_str().len() >= 253
    {
        return Err(FieldError::new(
            FIELD,
            "give 1 to 63 characters before the @, and 253 in all",
        ));
    }
    Ok(Name::from_labels(
        [user].into_iter().chain(domain.labels()).map(str::as_bytes),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn zone(mut spec: Value) -> DNSZone {
        spec["domainName"] = "Example.COM.".into();
        serde_json::from_value(
            json!({"metadata": {"name": "example", "namespace": "dns"}, "spec": spec}),
        )
        .unwrap()
    }

    fn grants(zone: &DNSZone, trusted: bool) -> Result<Vec<Grant>, FieldError> {
        let labels = |team: &str| BTreeMap::from([("team".to_owned(), team.to_owned())]);
        let namespaces = BTreeMap::from([
            ("shop".into(), labels("web")),
            ("lab".into(), labels("research")),
        ]);
        match zone
            .config(Installation::Cluster {
                owner: "me",
                trusted,
                namespaces: &namespaces,
            })?
            .audience
        {
            Audience::Namespace { grants, .. } => Ok(grants),
            Audience::Everyone => panic!("a cluster has tenants"),
        }
    }

    #[test]
    fn only_a_trusted_zone_grants_and_selectors_become_namespaces() {
        let zone = zone(
            json!({"allowedNamespaces": [{"from": "Selector", "selector": {"matchLabels": {"team": "web"}}}]}),
        );
        assert_eq!(
            grants(&zone, true).unwrap()[0].namespaces,
            Some(BTreeSet::from(["shop".into()]))
        );
        assert_eq!(grants(&zone, false).unwrap(), []);
    }

    #[test]
    fn errors_name_the_field() {
        let relative = zone(json!({"allowedNamespaces": [{"from": "All", "names": ["www"]}]}));
        assert_eq!(
            relative.grant_fault().unwrap().field,
            "spec.allowedNamespaces[0].names"
        );
        assert_eq!(
            zone(json!({"nameServers": ["a", "b..c"]}))
                .settings()
                .unwrap_err()
                .field,
            "spec.nameServers[1]"
        );
        let hasty = zone(json!({"heartbeat": {"period": "10s", "expiry": "19s"}}));
        assert_eq!(
            grants(&hasty, true).unwrap_err().field,
            "spec.heartbeat.expiry"
        );
        let named = zone(json!({"verify": {"servers": ["ns1.example.com"]}}));
        assert_eq!(
            named.verification().unwrap_err().field,
            "spec.verify.servers[0]"
        );
    }

    #[test]
    fn a_dot_before_the_at_sign_stays_in_its_label() {
        let soa = zone(json!({"soa": {"email": "dns.team@example.com"}}))
            .settings()
            .unwrap()
            .soa
            .unwrap();
        assert_eq!(soa.mailbox.unwrap().as_str(), r"dns\046team.example.com");
    }

    #[test]
    fn servers_default_to_port_53() {
        let verification = zone(json!({"verify": {"servers": ["2001:db8::53"]}})).verification();
        assert_eq!(
            verification,
            Ok(Verification::Servers(vec![
                "[2001:db8::53]:53".parse().unwrap()
            ]))
        );
    }
}
