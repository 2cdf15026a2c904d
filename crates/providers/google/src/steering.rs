//! A steered set is one set with a weighted or a geolocation routing policy.

use serde_json::{Value, json};
use zonewright_core::routing::{Branch, Geo, Steering};
use zonewright_core::{Rdata, RecordType};

pub fn policy(steering: &Steering) -> Result<Value, &'static str> {
    let item = |branch: &Branch| match (&branch.geo, branch.weight) {
        (None, Some(weight)) => Ok(json!({"weight": f64::from(weight), "rrdatas": *branch.values})),
        (Some(Geo::Region(region)), None) => {
            Ok(json!({"location": region, "rrdatas": *branch.values}))
        }
        _ => Err(
            "Cloud DNS sends each client to the nearest region and has no default; give every \
             share a region",
        ),
    };
    let items: Vec<_> = steering
        .branches()
        .iter()
        .map(item)
        .collect::<Result<_, _>>()?;
    let has_places = steering
        .branches()
        .iter()
        .any(|branch| branch.geo.is_some());
    Ok(json!({if has_places { "geo" } else { "wrr" }: {"items": items}}))
}

/// `None` for a policy that says more than steering can: health checks, fencing, fractions or a
/// backup.
pub fn read(policy: &Value, rtype: RecordType) -> Option<Steering> {
    let has_only = |value: &Value, keys: &[&str]| {
        let is_harmless =
            |key: &str| keys.contains(&key) || matches!(key, "kind" | "signatureRrdatas");
        value.as_object().is_some_and(|fields| {
            fields
                .iter()
                .all(|(key, value)| is_harmless(key) || *value == false)
        })
    };
    let kind = ["wrr", "geo"]
        .into_iter()
        .find(|kind| has_only(policy, &[*kind]) && has_only(&policy[kind], &["items"]))?;
    let branch = |item: &Value| {
        let values = item["rrdatas"]
            .as_array()?
            .iter()
            .map(|text| Rdata::parse(rtype, text.as_str()?).ok());
        let mut branch = Branch {
            values: values.collect::<Option<_>>()?,
            ..Branch::default()
        };
        match kind {
            "geo" => branch.geo = Some(item["location"].as_str()?.parse().ok()?),
            _ => branch.weight = Some(item["weight"].as_f64()?.to_string().parse().ok()?),
        }
        has_only(item, &["rrdatas", "location", "weight"]).then_some(branch)
    };
    let branches: Vec<_> = policy[kind]["items"]
        .as_array()?
        .iter()
        .map(branch)
        .collect::<Option<_>>()?;
    (!branches.is_empty()).then(|| Steering::new(branches))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_policy_that_steering_can_say_is_read() {
        let weighted =
            |item: Value| json!({"kind": "dns#rRSetRoutingPolicy", "wrr": {"items": [item]}});
        let plain =
            json!({"weight": 80, "rrdatas": ["192.0.2.1"], "signatureRrdatas": [], "kind": "item"});
        assert_eq!(
            read(&weighted(plain), RecordType::A).map(|found| found.branches()[0].weight),
            Some(Some(80))
        );
        for policy in [
            weighted(json!({"weight": 0.5, "rrdatas": ["192.0.2.1"]})),
            weighted(json!({"weight": 1, "rrdatas": ["192.0.2.1"], "healthCheckedTargets": {}})),
            json!({"geo": {"enableFencing": true, "items": [{"location": "us-east1", "rrdatas": ["192.0.2.1"]}]}}),
            json!({"primaryBackup": {}}),
        ] {
            assert_eq!(read(&policy, RecordType::A), None, "{policy}");
        }
    }
}
