//! From record sets to DNSRecords that ask for exactly those.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use serde_json::{Value, json};
use zonewright_api::zone::Installation;
use zonewright_api::{API_VERSION, DNSZone};
use zonewright_core::ownership::{Owner, Ownership};
use zonewright_core::{
    Capabilities, Intent, Mirror, Name, RecordSet, RecordType, ZoneView, short_hash,
};
use zonewright_index::{Config, Index, Resource};

use super::settings::{self, Annotations};
use crate::export::is_mark;

pub struct Destination {
    pub apex: Name,
    /// The DNSZone's.
    pub name: String,
    pub namespace: Option<String>,
    pub provider: String,
}

impl Destination {
    fn object(&self, kind: &str, name: &str, annotations: &Annotations, spec: Value) -> Value {
        let mut metadata = json!({"name": name});
        if let Some(namespace) = &self.namespace {
            metadata["namespace"] = json!(namespace);
        }
        if !annotations.is_empty() {
            metadata["annotations"] = json!(annotations);
        }
        json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec})
    }

    pub fn zone(&self) -> Value {
        // Backing out of an import must leave the records that were there before it.
        let spec = json!({"deletionPolicy": "Retain", "domainName": self.apex, "providerRef": {"name": self.provider}});
        self.object("DNSZone", &self.name, &Annotations::new(), spec)
    }

    /// Provider settings are annotations of a whole object, so sets of one name that differ in them
    /// get one each.
    fn record(&self, annotations: &Annotations, sets: &[RecordSet], is_further: bool) -> Value {
        let entry = |set: &RecordSet| json!({"name": set.name, "type": set.rtype, "ttl": set.ttl, "values": &*set.values});
        let spec = json!({"zoneRef": {"name": self.name}, "adopt": true, "records": sets.iter().map(entry).collect::<Vec<_>>()});
        let variant = if is_further {
            sets[0].rtype.to_string()
        } else {
            String::new()
        };
        self.object(
            "DNSRecord",
            &object_name(&sets[0].name, &variant),
            annotations,
            spec,
        )
    }

    pub fn records(
        &self,
        sets: Vec<RecordSet>,
        left_out: &mut Vec<String>,
    ) -> anyhow::Result<Vec<Value>> {
        let index = Index::new(Config::native())?;
        let resource = index
            .resource_for(API_VERSION, "DNSRecord")
            .context("no source reads DNSRecords")?;
        let mut objects = Vec::new();
        for sets in self.unowned(sets, left_out)? {
            let mut alike = BTreeMap::<Annotations, Vec<RecordSet>>::new();
            for set in settings::as_asked(sets) {
                let annotations = settings::annotations(&set.properties);
                let trial = self.record(&annotations, std::slice::from_ref(&set), false);
                match difference(&index, &resource, &trial, &set) {
                    Some(why) => left_out.push(format!("{} {}: {why}", set.name, set.rtype)),
                    None => alike.entry(annotations).or_default().push(set),
                }
            }
            objects.extend(
                alike
                    .iter()
                    .enumerate()
                    .map(|(at, (annotations, sets))| self.record(annotations, sets, at > 0)),
            );
        }
        Ok(objects)
    }

    /// By name, the sets that can be adopted: not the zone's own, not ownership records, and
    /// nobody's yet.
    fn unowned(
        &self,
        sets: Vec<RecordSet>,
        left_out: &mut Vec<String>,
    ) -> anyhow::Result<Vec<Vec<RecordSet>>> {
        let zone: DNSZone = serde_json::from_value(self.zone())?;
        let config = &zone.config(Installation::Standalone { owner: "" })?;
        let sets = sets
            .into_iter()
            .filter(|set| set.name.is_within(&self.apex));
        let mirror = &sets.collect::<Mirror>();
        let capabilities = &Capabilities::basic();
        let view = ZoneView::new(config, capabilities, mirror);
        let is_the_zones_own = |set: &RecordSet| {
            set.name == self.apex
                && matches!(
                    set.rtype,
                    RecordType::Soa | RecordType::Ns | RecordType::Dnskey
                )
        };
        let mut unowned = Vec::new();
        for name in mirror.names().collect::<BTreeSet<_>>() {
            let ownership = Ownership::of(view, name, &[]);
            // Backing out of an earlier import leaves its marks, and the same DNSZone takes them up
            // again.
            let marks = mirror
                .marks_on(name)
                .map(|(_, mark)| mark)
                .filter(|mark| mark.writer.zone == config.writer.zone);
            let imported: BTreeSet<_> = marks
                .filter_map(|mark| mark.provenance.adopted)
                .flatten()
                .collect();
            let mut sets = Vec::new();
            for (set, owner) in ownership
                .sets()
                .into_iter()
                .filter(|(set, _)| !is_the_zones_own(set) && !is_mark(set, &self.apex))
            {
                match owner {
                    Owner::Other(owner) | Owner::Takeable(owner)
                        if !imported.contains(&set.key()) =>
                    {
                        left_out.push(format!("{name} {}: it is owned by {owner}", set.rtype));
                    }
                    _ => sets.push(set),
                }
            }
            unowned.push(sets);
        }
        Ok(unowned)
    }
}

/// Reads the manifest back as the operator would, and says why it does not ask for exactly `set`.
fn difference(
    index: &Index,
    resource: &Resource,
    manifest: &Value,
    set: &RecordSet,
) -> Option<String> {
    let desired = match index.evaluate(resource, &manifest.to_string()) {
        Ok(desired) => desired,
        Err(idle) => return Some(idle.to_string()),
    };
    match (desired.intent(&set.name), desired.hold_on_unlisted()) {
        _ if set.set_id.is_some() => Some("a DNSRecord cannot have a set identifier".to_owned()),
        _ if set.rtype.is_address() && set.values.iter().any(|value| value.target().is_some()) => {
            Some("one ALIAS cannot stand for A and AAAA sets that differ".to_owned())
        }
        (Some(Intent::Publish(claim)), _) => {
            let is_same = matches!(&**claim, [wanted] if wanted.values == set.values && wanted.rtype == set.rtype
                && wanted.properties == set.properties);
            (!is_same).then(|| "a DNSRecord cannot have its provider's settings".to_owned())
        }
        (Some(Intent::Hold(hold)), _) => Some(
            hold.message
                .trim_start_matches("in spec.records[0], ")
                .to_owned(),
        ),
        (None, hold) => Some(
            hold.map_or("it is not a name that can be asked for".into(), |hold| {
                hold.message.to_string()
            }),
        ),
    }
}

/// The hostname itself where Kubernetes allows that. Otherwise a hash keeps what it becomes unique.
pub fn object_name(name: &Name, variant: &str) -> String {
    const ROOM: usize = 200;
    let is_plain =
        |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '-';
    let labels = name.labels().map(|label| {
        label
            .replace('*', "wildcard")
            .replace(|letter| !is_plain(letter), "-")
    });
    let labels: Vec<_> = labels
        .map(|label| label.trim_matches('-').to_owned())
        .filter(|label| !label.is_empty())
        .collect();
    let plain = labels.join(".");
    if plain == name.as_str() && variant.is_empty() {
        return plain;
    }
    let start = plain[..plain.len().min(ROOM)].trim_end_matches(['.', '-']);
    format!("{start}-{}", short_hash([name.as_str(), variant], 6))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn object_names_are_valid_and_tell_hostnames_apart() {
        let of = |text: &str| object_name(&Name::from_stored(text), "");
        assert_eq!(of("www.example.com"), "www.example.com");
        assert!(of("*.example.com").starts_with("wildcard.example.com-"));
        assert!(of("_dmarc.example.com").starts_with("dmarc.example.com-"));
        assert_ne!(of("_a.example.com"), of("a_.example.com"));
        assert!(of(&format!("_{}example.com", "abcdefghi.".repeat(24))).len() < 253);
    }
}
