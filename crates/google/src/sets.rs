//! Record sets, between our form and Cloud DNS's.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zonewright_core::{Name, Properties, Rdata, RecordSet, RecordType, WantedSet};
use zonewright_provider::Zone;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Set {
    name: String,
    r#type: String,
    #[serde(default)]
    ttl: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rrdatas: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    routing_policy: Option<Value>,
}

impl Set {
    pub fn new(set: &RecordSet) -> Self {
        let rrdatas = set.values.iter().map(Rdata::to_string).collect();
        Self { name: set.name.fqdn(), r#type: set.rtype.to_string(), ttl: set.ttl, rrdatas, routing_policy: None }
    }

    /// A deletion must repeat the stored set exactly, so one that we would spell otherwise keeps its JSON as its token.
    pub fn read(&self) -> RecordSet {
        let rtype = RecordType::from_stored(&self.r#type);
        let policy = self.routing_policy.as_ref().map(|_| Rdata::Opaque("a routing policy".into()));
        let values = self.rrdatas.iter().map(|text| Rdata::from_stored(rtype, text)).chain(policy);
        let set = RecordSet::new(Name::from_stored(&self.name), rtype, self.ttl, values);
        RecordSet { token: (Self::new(&set) != *self).then(|| json!(self).to_string().into()), ..set }
    }
}

pub fn as_stored(set: &RecordSet) -> Value {
    set.token.as_deref().and_then(|token| serde_json::from_str(token).ok()).unwrap_or_else(|| json!(Set::new(set)))
}

/// Types that we do not know share one key, and one of them stands for all.
pub fn read_all(stored: &[Set]) -> Vec<RecordSet> {
    let sets: BTreeMap<_, _> = stored.iter().map(Set::read).map(|set| ((set.name.clone(), set.rtype), set)).collect();
    sets.into_values().collect()
}

pub fn adjust(set: &WantedSet, name: &Name, zone: &Zone) -> Result<WantedSet, String> {
    let is_apex = *name == zone.apex;
    let rtype = if set.rtype == RecordType::Cname && is_apex { RecordType::Alias } else { set.rtype };
    if rtype == RecordType::Alias && (!is_apex || zone.private) {
        return Err(
            "Cloud DNS has aliases only at the apex of a public zone; give addresses, or a CNAME below the apex".into(),
        );
    }
    Ok(WantedSet { rtype, properties: Properties::default(), ..set.clone() })
}
