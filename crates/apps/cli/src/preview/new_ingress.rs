//! The address that an Ingress will get, though no controller has seen it yet.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

/// For each class, the status of one of its Ingresses that has an address.
pub struct ClassAddresses(BTreeMap<String, Value>);

fn class_of(ingress: &Value) -> String {
    let older = &ingress["metadata"]["annotations"]["kubernetes.io/ingress.class"];
    ingress["spec"]["ingressClassName"]
        .as_str()
        .or(older.as_str())
        .unwrap_or_default()
        .to_owned()
}

impl ClassAddresses {
    /// A class whose Ingresses have different addresses gives each its own, so it tells nothing.
    pub fn of<'a>(live: impl Iterator<Item = &'a RawValue>) -> Self {
        let mut statuses = BTreeMap::<String, Value>::new();
        let ingresses = live.filter_map(|item| serde_json::from_str::<Value>(item.get()).ok());
        for ingress in
            ingresses.filter(|ingress| ingress["status"]["loadBalancer"]["ingress"][0].is_object())
        {
            let known = statuses
                .entry(class_of(&ingress))
                .or_insert_with(|| ingress["status"].clone());
            if *known != ingress["status"] {
                *known = Value::Null;
            }
        }
        Self(statuses)
    }

    pub fn give_to(&self, ingress: &mut Value) {
        if let Some(status) = self
            .0
            .get(&class_of(ingress))
            .filter(|status| !status.is_null())
        {
            ingress["status"] = status.clone();
        }
    }
}
