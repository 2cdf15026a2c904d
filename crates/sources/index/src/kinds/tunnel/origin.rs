//! The Service that cloudflared hands a hostname's requests to.

use zonewright_core::{Hold, HoldCause, Name, excerpt};

use super::choice::{Choice, NO_TLS_VERIFY, ORIGIN, PORT, SCHEME, SERVER_NAME, setting, switch};
use crate::annotations::{Annotations, mistyped};
use crate::json::{self, Body, Unread, shapes};
use crate::kinds::gateway::GROUP;
use crate::kinds::{Feed, split_reference};
use crate::store::{Cluster, Collection, EVERY, Referent, fingerprint, unreadable};
use crate::subject::{Object, Stop};
use crate::{Config, Idle, Source};

const GATEWAY_LABEL: &str = "gateway.networking.k8s.io/gateway-name";
const SCHEMES: [&str; 5] = ["http", "https", "tcp", "ssh", "rdp"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    /// Such as `http://web.shop.svc:80`.
    pub url: String,
    pub no_tls_verify: bool,
    /// The name that an HTTPS origin's certificate is for. With none, the hostname that was asked
    /// for.
    pub server_name: Option<Name>,
}

shapes! {
    struct ServiceSpec {
        ports: Vec<Port>,
    }

    #[derive(PartialEq)]
    pub(crate) struct Port {
        name: String,
        port: u16,
        pub protocol: Option<String>,
        pub node_port: u16,
    }

    #[derive(PartialEq)]
    struct Grant {
        from: Vec<Party>,
        to: Vec<Party>,
    }

    #[derive(PartialEq)]
    struct Party {
        group: String,
        kind: String,
        namespace: String,
        name: Option<String>,
    }
}

#[derive(PartialEq)]
struct Service {
    name: String,
    ports: Vec<Port>,
    /// The fingerprint of the Gateway's name that it is labelled with.
    gateway: Option<u64>,
}

impl Referent for Service {
    const COLLECTION: Collection = Collection::Origin;

    fn groups(&self) -> &[u64] {
        self.gateway.as_slice()
    }
}

impl Referent for Grant {
    const COLLECTION: Collection = Collection::ReferenceGrant;
}

pub(super) fn feeds() -> [Feed; 2] {
    let readers = &[Source::Gateway, Source::HttpRoute, Source::TlsRoute];
    let service = |object: &Object| {
        let ports = json::parse::<Body<ServiceSpec, Unread>>(object.json)?
            .spec
            .ports;
        let gateway = object
            .metadata
            .labels
            .get(GATEWAY_LABEL)
            .map(|name| fingerprint(name.as_str()));
        Ok(Some(Service {
            name: object.metadata.name.clone(),
            ports,
            gateway,
        }))
    };
    let grant = |object: &Object| Ok(Some(json::parse::<Body<Grant, Unread>>(object.json)?.spec));
    [
        Feed::new("", &["v1"], "services", "Service").refers(readers, service),
        Feed::new(
            GROUP,
            &["v1", "v1beta1"],
            "referencegrants",
            "ReferenceGrant",
        )
        .refers(readers, grant),
    ]
}

/// A Service as its own origin.
pub(crate) fn service_origin(
    namespace: &str,
    name: &str,
    ports: &[Port],
    annotations: &Annotations,
) -> Result<Origin, Hold> {
    let port = find_port(namespace, name, ports, setting(annotations, PORT))?;
    origin(
        scheme(annotations)?.unwrap_or("http"),
        &format!("{name}.{namespace}.svc:{port}"),
        annotations,
    )
}

/// What only a Gateway itself may decide, and no route or ListenerSet for it.
#[derive(Clone, Copy)]
pub(crate) struct Front<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub annotations: &'a Annotations,
}

impl Front<'_> {
    /// The tunnel of an object that has `in_force` as its annotations: the Gateway's, unless it
    /// stays out.
    pub fn choice(&self, in_force: &Annotations, config: &Config) -> Result<Option<Choice>, Stop> {
        let Some(wish) = Choice::read(in_force, self.namespace, config)? else {
            return Ok(None);
        };
        match Choice::read(self.annotations, self.namespace, config)? {
            Some(own) if own.tunnel == wish.tunnel => Ok(Some(own)),
            Some(own) => {
                let message = format!(
                    "its Gateway has the tunnel {}; remove its own tunnel annotation",
                    own.tunnel.name
                );
                Err(Hold::new(HoldCause::Invalid, message).into())
            }
            None => Err(Idle::NotOptedIn("a tunnel on its Gateway").into()),
        }
    }

    /// The way in for a name that these listeners take, each given as its scheme and port.
    pub fn origin(
        &self,
        listeners: &[(&str, u16)],
        in_force: &Annotations,
        cluster: &Cluster,
    ) -> Result<Origin, Hold> {
        let given = setting(self.annotations, ORIGIN);
        let (given, port) = match given.and_then(|text| text.rsplit_once(':')) {
            Some((service, port)) => (Some(service), Some(port)),
            None => (given, setting(self.annotations, PORT)),
        };
        let (namespace, service) = match given {
            Some(reference) => self.named_service(reference, cluster)?,
            None => (self.namespace, self.labelled_service(cluster)?),
        };
        let find = |port: Option<&str>| find_port(namespace, &service.name, &service.ports, port);
        let port = port.map(|port| find(Some(port))).transpose()?;
        let scheme = scheme(in_force)?;
        let best = listeners.iter().max_by_key(|(own_scheme, own_port)| {
            (
                port == Some(*own_port),
                scheme == Some(*own_scheme),
                *own_scheme == "https",
                *own_scheme == "http",
            )
        });
        let port = port
            .or_else(|| find(Some(&best?.1.to_string())).ok())
            .map_or_else(|| find(None), Ok)?;
        let scheme = scheme.or(best.map(|(scheme, _)| *scheme)).unwrap_or("http");
        origin(
            scheme,
            &format!("{}.{namespace}.svc:{port}", service.name),
            in_force,
        )
    }

    fn named_service<'v>(
        &'v self,
        reference: &'v str,
        cluster: &Cluster<'v>,
    ) -> Result<(&'v str, &'v Service), Hold> {
        let (namespace, name) = split_reference(reference, self.namespace);
        let shown = excerpt(&format!("{namespace}/{name}"));
        if namespace != self.namespace
            && !cluster
                .group::<Grant>(namespace, EVERY)?
                .iter()
                .any(|grant| grant.lets(self.namespace, name))
        {
            let remedy = format!(
                "add a ReferenceGrant there, from the Gateways of {}",
                self.namespace
            );
            return Err(unreadable(format!(
                "the origin Service {shown} is in another namespace; {remedy}"
            )));
        }
        let absent = || {
            unreadable(format!(
                "the origin Service {shown} does not exist; correct the Gateway's {ORIGIN}"
            ))
        };
        Ok((
            namespace,
            cluster
                .get::<Service>(namespace, name)?
                .ok_or_else(absent)?,
        ))
    }

    fn labelled_service<'v>(&self, cluster: &Cluster<'v>) -> Result<&'v Service, Hold> {
        match cluster
            .group::<Service>(self.namespace, fingerprint(self.name))?
            .as_slice()
        {
            [only] => Ok(only),
            found => Err(unreadable(format!(
                "{} Services have the label {GATEWAY_LABEL}={}; name the origin in the Gateway's \
                 {ORIGIN} annotation",
                found.len(),
                self.name
            ))),
        }
    }
}

impl Grant {
    fn lets(&self, gateways_of: &str, service: &str) -> bool {
        let is_it = |to: &Party| to.name.as_deref().is_none_or(|name| name == service);
        self.from.iter().any(|from| {
            from.group == GROUP && from.kind == "Gateway" && from.namespace == gateways_of
        }) && self
            .to
            .iter()
            .any(|to| to.group.is_empty() && to.kind == "Service" && is_it(to))
    }
}

/// The TCP port of this name or number, or else the first.
fn find_port(
    namespace: &str,
    service: &str,
    ports: &[Port],
    wanted: Option<&str>,
) -> Result<u16, Hold> {
    let mut usable = ports
        .iter()
        .filter(|port| port.port > 0 && port.protocol.as_deref().is_none_or(|own| own == "TCP"));
    let found = usable
        .find(|port| wanted.is_none_or(|text| text == port.name || text.parse() == Ok(port.port)));
    found.map(|port| port.port).ok_or_else(|| {
        let which = wanted
            .map(|text| format!(" {:?}", excerpt(text)))
            .unwrap_or_default();
        let message = format!(
            "the origin Service {namespace}/{service} has no TCP port{which}; add it, or name \
             another"
        );
        Hold::new(HoldCause::Invalid, message)
    })
}

fn scheme(annotations: &Annotations) -> Result<Option<&'static str>, Hold> {
    let known = |text: &str| {
        let found = SCHEMES
            .into_iter()
            .find(|scheme| scheme.eq_ignore_ascii_case(text));
        found.ok_or_else(|| mistyped(SCHEME, text, &format!("one of {}", SCHEMES.join(", "))))
    };
    setting(annotations, SCHEME).map(known).transpose()
}

fn origin(scheme: &str, address: &str, annotations: &Annotations) -> Result<Origin, Hold> {
    let name =
        |text: &str| Name::parse(text).map_err(|_| mistyped(SERVER_NAME, text, "a host name"));
    Ok(Origin {
        url: format!("{scheme}://{address}"),
        no_tls_verify: switch(annotations, NO_TLS_VERIFY)?,
        server_name: setting(annotations, SERVER_NAME).map(name).transpose()?,
    })
}
