//! Record sets, between our form and Cloud DNS's.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zonewright_core::routing::Steering;
use zonewright_core::{Name, Properties, Rdata, RecordSet, RecordType, WantedSet};
use zonewright_provider::{Error, ErrorKind, Result, Zone};

use crate::steering;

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
    pub fn new(set: &RecordSet) -> Result<Self> {
        let refusal = |why| {
            Error::new(
                ErrorKind::Refused,
                format!("{} {}: {why}", set.name, set.rtype),
            )
        };
        let routing_policy = Steering::of(set)
            .as_ref()
            .map(steering::policy)
            .transpose()
            .map_err(refusal)?;
        let rrdatas = set
            .values
            .iter()
            .filter(|_| routing_policy.is_none())
            .map(Rdata::to_string)
            .collect();
        Ok(Self {
            name: set.name.fqdn(),
            r#type: set.rtype.to_string(),
            ttl: set.ttl,
            rrdatas,
            routing_policy,
        })
    }

    /// A deletion must repeat the stored set exactly, so one that we would spell otherwise keeps
    /// its JSON as its token.
    pub fn read(&self) -> RecordSet {
        let rtype = RecordType::from_stored(&self.r#type);
        let values = self
            .rrdatas
            .iter()
            .map(|text| Rdata::from_stored(rtype, text));
        let mut set = RecordSet::new(Name::from_stored(&self.name), rtype, self.ttl, values);
        match self
            .routing_policy
            .as_ref()
            .map(|policy| steering::read(policy, rtype))
        {
            Some(Some(steering)) => {
                set.values = steering.values();
                set.properties = steering.onto(&set.properties);
            }
            Some(None) => set.values = Rdata::Opaque("a routing policy".into()).into(),
            None => {}
        }
        let is_respelled = Self::new(&set).ok().as_ref() != Some(self);
        RecordSet {
            token: is_respelled.then(|| json!(self).to_string().into()),
            ..set
        }
    }
}

pub fn as_stored(set: &RecordSet) -> Result<Value> {
    let noted = set
        .token
        .as_deref()
        .and_then(|token| serde_json::from_str(token).ok());
    noted.map_or_else(|| Set::new(set).map(|set| json!(set)), Ok)
}

/// Types that we do not know share one key, and one of them stands for all.
pub fn read_all(stored: &[Set]) -> Vec<RecordSet> {
    let sets: BTreeMap<_, _> = stored
        .iter()
        .map(Set::read)
        .map(|set| ((set.name.clone(), set.rtype), set))
        .collect();
    sets.into_values().collect()
}

pub fn adjust(set: &WantedSet, name: &Name, zone: &Zone) -> Result<WantedSet, String> {
    let is_apex = *name == zone.apex;
    let rtype = if set.rtype == RecordType::Cname && is_apex {
        RecordType::Alias
    } else {
        set.rtype
    };
    if rtype == RecordType::Alias && (!is_apex || zone.private) {
        return Err(
            "Cloud DNS has aliases only at the apex of a public zone; give addresses, or a CNAME \
             below the apex"
                .into(),
        );
    }
    Ok(WantedSet {
        rtype,
        properties: Properties::default(),
        ..set.clone()
    })
}
