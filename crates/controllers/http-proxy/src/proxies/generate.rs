//! The objects that a proxy stands for. Their names come from their content, never from a position
//! in a list.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde_json::{Value, json};
use zonewright_core::Name;

use super::children::{Child, ENDPOINT_SLICE, GATEWAY, HTTP_ROUTE, SERVICE, TLS_POLICY};
use super::plan::Plan;
use crate::spec::{Host, Origin, Route, Spec};
use crate::{NamedOrigins, Serving, names};

const ISSUER_ANNOTATION: &str = "cert-manager.io/cluster-issuer";

/// cert-manager names a Certificate after its Secret.
pub fn certificate_name(proxy: &str, hostname: &Name) -> String {
    format!("{proxy}-{}-tls", names::hash([hostname.as_str()]))
}

pub fn proxy_of_certificate(certificate: &str) -> Option<&str> {
    Some(certificate.strip_suffix("-tls")?.rsplit_once('-')?.0)
}

pub fn gateway(plan: &Plan, serving: &Serving) -> Child {
    let proxy = &*plan.proxy.key.name;
    let listeners = plan.served().flat_map(|hostname| {
        let listener = |protocol: &str, port: u16| {
            let name = format!(
                "{}-{}",
                protocol.to_lowercase(),
                names::hash([hostname.as_str()])
            );
            json!({"name": name, "hostname": hostname, "protocol": protocol, "port": port,
                   "allowedRoutes": {"namespaces": {"from": "Same"}}})
        };
        let secure = serving.issuer.is_some().then(|| {
            let secret =
                json!({"group": "", "kind": "Secret", "name": certificate_name(proxy, hostname)});
            let mut listener = listener("HTTPS", 443);
            listener["tls"] = json!({"mode": "Terminate", "certificateRefs": [secret]});
            listener
        });
        [listener("HTTP", 80)].into_iter().chain(secure)
    });
    let body = json!({
        "metadata": {"annotations": {ISSUER_ANNOTATION: serving.issuer}},
        "spec": {"gatewayClassName": serving.gateway_class, "listeners": listeners.collect::<Vec<_>>()},
    });
    Child {
        kind: &GATEWAY,
        name: proxy.to_owned(),
        body,
    }
}

/// It names no hosts, so it serves whatever the Gateway listens for.
pub fn route(proxy: &str, spec: &Spec, serving: &Serving) -> Child {
    let rule = |route: &Route| {
        let mut rule = json!({});
        if let Some(name) = &route.name {
            rule["name"] = json!(name);
        }
        if !route.matches.is_empty() {
            rule["matches"] = json!(route.matches);
        }
        if !route.filters.is_empty() {
            rule["filters"] = json!(route.filters);
        }
        if let Some(origin) = &route.origin {
            rule["backendRefs"] =
                json!([{"name": origin_name(proxy, origin, serving), "port": origin.port}]);
        }
        rule
    };
    let rules: Vec<_> = spec.rules.iter().map(rule).collect();
    let body = json!({"spec": {"parentRefs": [{"name": proxy}], "rules": rules}});
    Child {
        kind: &HTTP_ROUTE,
        name: proxy.to_owned(),
        body,
    }
}

fn origin_name(proxy: &str, origin: &Origin, serving: &Serving) -> String {
    let host = match (&origin.host, serving.named_origins) {
        (Host::Address(address), _) => address.to_string(),
        (Host::Name(name), NamedOrigins::ExternalName) => name.to_string(),
        (Host::Name(name), NamedOrigins::EndpointSlice) => name.fqdn(),
    };
    let port = origin.port.to_string();
    let tls = origin.tls.as_ref().map_or("", Name::as_str);
    // A Service's name must start with a letter.
    names::label(&format!("origin-{proxy}"), [proxy, &host, &port, tls])
}

/// For each origin its objects. The Service is last, so that nothing is sent in the clear before
/// its policy exists.
pub fn origins(proxy: &str, spec: &Spec, serving: &Serving) -> Vec<Vec<Child>> {
    let origins: BTreeSet<_> = spec
        .rules
        .iter()
        .filter_map(|route| route.origin.as_ref())
        .collect();
    let objects = |origin: &Origin| {
        let name = origin_name(proxy, origin, serving);
        let policy = origin
            .tls
            .as_ref()
            .map(|hostname| (&TLS_POLICY, tls_policy(&name, hostname)));
        let (slice, service) = backend(&name, origin, serving.named_origins);
        let bodies = policy
            .into_iter()
            .chain(slice.map(|slice| (&ENDPOINT_SLICE, slice)))
            .chain([(&SERVICE, service)]);
        bodies
            .map(|(kind, body)| Child {
                kind,
                name: name.clone(),
                body,
            })
            .collect()
    };
    origins.into_iter().map(objects).collect()
}

fn tls_policy(service: &str, hostname: &Name) -> Value {
    json!({"spec": {
        "targetRefs": [{"group": "", "kind": "Service", "name": service}],
        "validation": {"hostname": hostname, "wellKnownCACertificates": "System"},
    }})
}

/// The EndpointSlice, if one is needed, and the Service.
fn backend(name: &str, origin: &Origin, named: NamedOrigins) -> (Option<Value>, Value) {
    let scheme = if origin.tls.is_some() {
        "https"
    } else {
        "http"
    };
    let ports =
        json!([{"name": scheme, "port": origin.port, "protocol": "TCP", "appProtocol": scheme}]);
    let (address_type, address) = match &origin.host {
        Host::Name(host) if named == NamedOrigins::ExternalName => {
            return (
                None,
                json!({"spec": {"type": "ExternalName", "externalName": host, "ports": ports}}),
            );
        }
        Host::Name(host) => ("FQDN", host.to_string()),
        Host::Address(IpAddr::V4(address)) => ("IPv4", address.to_string()),
        Host::Address(IpAddr::V6(address)) => ("IPv6", address.to_string()),
    };
    let labels = json!({"kubernetes.io/service-name": name, "endpointslice.kubernetes.io/managed-by": "zonewright.dev"});
    let slice = json!({
        "metadata": {"labels": labels}, "addressType": address_type, "ports": ports,
        "endpoints": [{"addresses": [address], "conditions": {"ready": true}}],
    });
    (
        Some(slice),
        json!({"spec": {"type": "ClusterIP", "ports": ports}}),
    )
}
