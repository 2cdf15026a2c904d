//! Stands in for the controllers that would fill in a manifest's status. A status that is given is
//! left alone.

use std::borrow::Cow;

use serde_json::{Value, json};
use zonewright_core::Rdata;
use zonewright_files::Manifest;

pub const GATEWAY_GROUP: &str = "gateway.networking.k8s.io";

pub struct SimulatedControllers {
    /// Given to whatever asks for a load balancer and names no address.
    pub load_balancer: Vec<Rdata>,
}

impl SimulatedControllers {
    /// The object as it would be once deployed.
    pub fn reconcile<'a>(&self, manifest: &'a Manifest) -> Cow<'a, str> {
        let fill: fn(&Self, &Value) -> Option<(&'static str, Value)> =
            match (&*manifest.key.group, &*manifest.key.kind) {
                ("", "Service") => Self::service,
                ("networking.k8s.io", "Ingress") if !self.load_balancer.is_empty() => Self::ingress,
                (GATEWAY_GROUP, "Gateway") => Self::gateway,
                (GATEWAY_GROUP, "ListenerSet") => Self::listener_set,
                (GATEWAY_GROUP, kind) if kind.ends_with("Route") => Self::route,
                _ => return (*manifest.json).into(),
            };
        let mut object: Value = serde_json::from_str(&manifest.json).unwrap_or_default();
        match fill(self, &object) {
            Some((marker, status))
                if object["status"]
                    .pointer(marker)
                    .is_none_or(|given| items(given).is_empty()) =>
            {
                object["status"] = status;
                object.to_string().into()
            }
            _ => (*manifest.json).into(),
        }
    }

    // Each of these gives the list that shows a status to be filled in already, and the status to
    // use otherwise.

    fn service(&self, service: &Value) -> Option<(&'static str, Value)> {
        match service["spec"]["loadBalancerIP"]
            .as_str()
            .filter(|address| !address.is_empty())
        {
            _ if service["spec"]["type"] != "LoadBalancer" => None,
            Some(address) => Some(balancer_status(vec![json!({"ip": address})])),
            None => self.ingress(service),
        }
    }

    fn ingress(&self, _: &Value) -> Option<(&'static str, Value)> {
        let point = |target: &Rdata| {
            target
                .target()
                .map_or_else(|| json!({"ip": target}), |host| json!({"hostname": host}))
        };
        Some(balancer_status(
            self.load_balancer.iter().map(point).collect(),
        ))
    }

    fn gateway(&self, gateway: &Value) -> Option<(&'static str, Value)> {
        // Other types name something that only the Gateway's controller can look up.
        let is_plain = |address: &&Value| {
            matches!(
                address["type"].as_str(),
                None | Some("IPAddress" | "Hostname")
            ) && !address["value"].is_null()
        };
        let mut addresses: Vec<_> = items(&gateway["spec"]["addresses"])
            .iter()
            .filter(is_plain)
            .cloned()
            .collect();
        if addresses.is_empty() {
            addresses.extend(
                self.load_balancer
                    .iter()
                    .map(|target| json!({"value": target})),
            );
        }
        Some(("/addresses", json!({"addresses": addresses})))
    }

    fn listener_set(&self, set: &Value) -> Option<(&'static str, Value)> {
        let listeners = items(&set["spec"]["listeners"]).iter();
        let listeners: Vec<_> = listeners
            .map(|listener| json!({"name": listener["name"], "conditions": accepted()}))
            .collect();
        Some((
            "/conditions",
            json!({"conditions": accepted(), "listeners": listeners}),
        ))
    }

    /// The sources still check that some listener admits the route and shares a hostname with it.
    fn route(&self, route: &Value) -> Option<(&'static str, Value)> {
        let parents = items(&route["spec"]["parentRefs"]).iter();
        let parents: Vec<_> = parents
            .map(|parent| json!({"parentRef": parent, "conditions": accepted()}))
            .collect();
        Some(("/parents", json!({"parents": parents})))
    }
}

fn balancer_status(points: Vec<Value>) -> (&'static str, Value) {
    (
        "/loadBalancer/ingress",
        json!({"loadBalancer": {"ingress": points}}),
    )
}

fn accepted() -> Value {
    json!([{"type": "Accepted", "status": "True"}])
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
