//! The objects that a proxy stands for. Their names come from their content, never from a position
//! in a list.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde_json::{Value, json};
use zonewright_core::Name;

use super::children::{Child, ENDPOINT_SLICE, GATEWAY, HTTP_ROUTE, SERVICE, TLS_POLICY};
use super::children::{ChildKind, GATEWAY_API, LISTENER_SET};
use crate::spec::{Host, Origin, Route, Spec};
use crate::{Serving, names};

const ISSUER_ANNOTATION: &str = "cert-manager.io/cluster-issuer";

/// cert-manager names a Certificate after its Secret.
pub fn certificate_name(proxy: &str, hostname: &Name) -> String {
    format!("{proxy}-{}-tls", names::hash([hostname.as_str()]))
}

pub fn proxy_of_certificate(certificate: &str) -> Option<&str> {
    Some(certificate.strip_suffix("-tls")?.rsplit_once('-')?.0)
}

/// What has the proxy's listeners: a Gateway of its own, or a ListenerSet on the shared one.
pub fn front_kind(serving: &Serving) -> &'static ChildKind {
    if serving.shared_gateway.is_some() {
        &LISTENER_SET
    } else {
        &GATEWAY
    }
}

/// Otherwise it could inherit `publish`, and ask for the proxy's names itself.
fn opted_out(mut body: Value) -> Value {
    body["metadata"]["annotations"]["zonewright.dev/publish"] = json!("false");
    body
}

pub fn front(proxy: &str, hostnames: &[&Name], serving: &Serving) -> Child {
    let listeners = hostnames.iter().flat_map(|hostname| {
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
            let mut listener = listener("HTTPS", serving.https_port);
            listener["tls"] = json!({"mode": "Terminate", "certificateRefs": [secret]});
            listener
        });
        [listener("HTTP", serving.http_port)]
            .into_iter()
            .chain(secure)
    });
    let mut spec = match &serving.shared_gateway {
        Some(shared) => json!({"parentRef": {"namespace": shared.namespace, "name": shared.name}}),
        None => json!({"gatewayClassName": serving.gateway_class}),
    };
    spec["listeners"] = listeners.collect();
    let body =
        json!({"metadata": {"annotations": {ISSUER_ANNOTATION: serving.issuer}}, "spec": spec});
    Child {
        kind: front_kind(serving),
        name: proxy.to_owned(),
        body: opted_out(body),
    }
}

/// It names no hosts, so it serves whatever its parent listens for. Only the `routable` origins are
/// named.
pub fn route(proxy: &str, spec: &Spec, routable: &BTreeSet<&Origin>, serving: &Serving) -> Child {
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
        let origins = route
            .origins
            .iter()
            .filter(|(origin, _)| routable.contains(origin));
        rule["backendRefs"] = origins
            .map(|(origin, weight)| json!({"group": "", "kind": "Service", "name": origin_name(proxy, origin), "port": origin.port, "weight": weight}))
            .collect();
        rule
    };
    let rules: Vec<_> = spec.rules.iter().map(rule).collect();
    let parent = json!({"group": GATEWAY_API, "kind": front_kind(serving).name, "name": proxy});
    let body = json!({"spec": {"parentRefs": [parent], "rules": rules}});
    Child {
        kind: &HTTP_ROUTE,
        name: proxy.to_owned(),
        body: opted_out(body),
    }
}

fn origin_name(proxy: &str, origin: &Origin) -> String {
    let host = match &origin.host {
        Host::Address(address) => address.to_string(),
        // 0.1.0 had the bare name stand for a Service of another type, which cannot be changed in
        // place.
        Host::Name(name) => format!("{name} resolved"),
    };
    let port = origin.port.to_string();
    let tls = origin.tls.as_ref().map_or("", Name::as_str);
    // A Service's name must start with a letter.
    names::label(
        &format!("origin-{proxy}"),
        [proxy, &host, &port, tls]
            .into_iter()
            .chain(origin.ca.as_deref()),
    )
}

/// `None` for plain HTTP.
pub fn tls_policy(proxy: &str, origin: &Origin) -> Option<Child> {
    let name = origin_name(proxy, origin);
    let mut validation = match &origin.ca {
        Some(map) => {
            json!({"caCertificateRefs": [{"group": "", "kind": "ConfigMap", "name": map}]})
        }
        None => json!({"wellKnownCACertificates": "System"}),
    };
    validation["hostname"] = json!(origin.tls.as_ref()?);
    let body = json!({"spec": {"targetRefs": [{"group": "", "kind": "Service", "name": name}], "validation": validation}});
    Some(Child {
        kind: &TLS_POLICY,
        name,
        body,
    })
}

fn ports(origin: &Origin) -> Value {
    let scheme = if origin.tls.is_some() {
        "https"
    } else {
        "http"
    };
    json!([{"name": scheme, "port": origin.port, "protocol": "TCP", "appProtocol": scheme}])
}

pub fn service(proxy: &str, origin: &Origin) -> Child {
    let body = json!({"spec": {"type": "ClusterIP", "ports": ports(origin)}});
    Child {
        kind: &SERVICE,
        name: origin_name(proxy, origin),
        body,
    }
}

/// One for each family that the origin can have, even if it is empty.
pub fn slices(proxy: &str, origin: &Origin, addresses: &BTreeSet<IpAddr>) -> Vec<Child> {
    let service = origin_name(proxy, origin);
    let families = match &origin.host {
        Host::Address(address) => vec![(address.is_ipv6(), "")],
        Host::Name(_) => vec![(false, ""), (true, "-6")],
    };
    let slice = |(is_ipv6, suffix)| {
        let labels = json!({"kubernetes.io/service-name": service, "endpointslice.kubernetes.io/managed-by": "zonewright.dev"});
        let of_family = addresses
            .iter()
            .filter(|address| address.is_ipv6() == is_ipv6);
        let endpoints: Vec<_> = of_family
            .map(|address| json!({"addresses": [address], "conditions": {"ready": true}}))
            .collect();
        let address_type = if is_ipv6 { "IPv6" } else { "IPv4" };
        let body = json!({"metadata": {"labels": labels}, "addressType": address_type, "ports": ports(origin), "endpoints": endpoints});
        Child {
            kind: &ENDPOINT_SLICE,
            name: format!("{service}{suffix}"),
            body,
        }
    };
    families.into_iter().map(slice).collect()
}
