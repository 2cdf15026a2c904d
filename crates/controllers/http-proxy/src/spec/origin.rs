//! Where a rule sends its requests.

use std::net::IpAddr;

use url::Url;
use zonewright_api::FieldError;
use zonewright_api::proxy::Backend;
use zonewright_core::Name;

use super::require;
use crate::names;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Origin {
    pub host: Host,
    pub port: u16,
    /// The name in its certificate; none for plain HTTP.
    pub tls: Option<Name>,
    /// The ConfigMap with the authorities to trust, in place of the system's.
    pub ca: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Host {
    Name(Name),
    Address(IpAddr),
}

impl Origin {
    /// What it is sent as `Host`, unless a filter says otherwise.
    pub(super) fn own_name(&self) -> Option<&Name> {
        if let Host::Name(name) = &self.host {
            Some(name)
        } else {
            self.tls.as_ref()
        }
    }

    pub(super) fn of(
        backend_field: &str,
        backend: &Backend,
        namespace: &str,
    ) -> Result<Self, FieldError> {
        let field = &format!("{backend_field}.endpoint");
        // The URL is never quoted, since it may hold a password.
        let malformed = || {
            FieldError::new(
                field,
                "write it as http(s)://HOST[:PORT], with no user, path or query",
            )
        };
        let url = zonewright_http::parse_url(&backend.endpoint)
            .ok()
            .filter(is_bare)
            .ok_or_else(malformed)?;
        let host = match url.host().ok_or_else(malformed)? {
            url::Host::Domain(text) => Host::Name(outside_name(field, text, namespace)?),
            url::Host::Ipv4(address) => Host::Address(outside_address(field, address.into())?),
            url::Host::Ipv6(address) => {
                Host::Address(outside_address(field, address.to_canonical())?)
            }
        };
        let field = &format!("{backend_field}.tls.hostname");
        let is_https = url.scheme() == "https";
        require(
            is_https || backend.tls.is_none(),
            format!("{backend_field}.tls"),
            "it needs an https endpoint",
        )?;
        let settings = backend.tls.clone().unwrap_or_default();
        let tls = match (is_https, &settings.hostname, &host) {
            (false, ..) => None,
            (true, Some(hostname), _) => Some(names::host(field, hostname)?),
            (true, None, Host::Name(name)) => Some(name.clone()),
            (true, None, Host::Address(_)) => {
                return Err(FieldError::new(
                    field,
                    "give the name in the origin's certificate",
                ));
            }
        };
        Ok(Self {
            host,
            tls,
            ca: settings.ca_config_map,
            port: url
                .port_or_known_default()
                .filter(|port| *port != 0)
                .ok_or_else(malformed)?,
        })
    }
}

fn is_bare(url: &Url) -> bool {
    url.username().is_empty()
        && url.password().or(url.query()).or(url.fragment()).is_none()
        && url.path() == "/"
}

/// The Gateway calls origins from inside the cluster, so a tenant must not name a neighbour's
/// Service.
fn outside_name(field: &str, text: &str, namespace: &str) -> Result<Name, FieldError> {
    let name = names::host(field, text)?;
    let labels: Vec<_> = name.labels().collect();
    require(
        labels.len() > 1 && labels.last() != Some(&"localhost"),
        field,
        "give the origin's full name",
    )?;
    let is_internal = |at: &usize| matches!(labels[*at..], ["svc"] | ["svc" | "pod", .., "local"]);
    let is_neighbours = (1..labels.len())
        .find(is_internal)
        .is_some_and(|at| labels[at - 1] != namespace);
    require(
        !is_neighbours,
        field,
        "it names something in another namespace; use a Service of your own",
    )?;
    Ok(name)
}

/// EndpointSlices take none of these, whatever `--allow-egress` says.
fn outside_address(field: &str, address: IpAddr) -> Result<IpAddr, FieldError> {
    let is_routable = !zonewright_http::is_local(address) && !address.is_multicast();
    require(
        is_routable,
        field,
        "a loopback, link-local, multicast or unspecified address cannot be an origin",
    )?;
    Ok(address)
}
