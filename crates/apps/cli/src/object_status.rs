//! What the operator has written down about each hostname, in the status of DNSRecords and their
//! like.

use anyhow::Context;
use serde::Deserialize;
use serde_json::value::RawValue;
use zonewright_api::hostname::{HostnameState, HostnameStatus, MAX_LISTED};
use zonewright_api::record::SourceRef;
use zonewright_core::{Name, Outcome, Reason, Served};
use zonewright_kube::ApiErrorKind;
use zonewright_status::Row;

use crate::cluster::ClusterClient;
use crate::listing::{CRDS, Listing};

/// One object's hostnames.
#[derive(Default)]
pub struct ObjectStatus {
    /// For a derived DNSRecord, its source.
    pub object: String,
    pub states: Vec<HostnameState>,
    /// It has more hostnames than its status holds.
    pub is_cut_short: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Object {
    kind: String,
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    namespace: String,
    name: String,
    generation: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    source: Option<SourceRef>,
    #[serde(rename = "zoneRef")]
    zone_ref: Option<serde::de::IgnoredAny>,
    records: Vec<Entry>,
    /// Of an HTTPProxy.
    hostnames: Vec<String>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    hostname_statuses: Vec<HostnameStatus>,
}

impl ObjectStatus {
    /// A status that speaks of an older spec counts for nothing.
    pub fn read(item: &RawValue) -> Self {
        let Object {
            kind,
            metadata,
            spec,
            status,
        } = serde_json::from_str(item.get()).unwrap_or_default();
        let pending = |hostname: String| {
            let outcome = Outcome::new(Reason::Pending, "the operator has not reported on it yet");
            HostnameState::new(hostname, None, outcome, Served::Unchecked)
        };
        let state = |one: &HostnameStatus| {
            one.state(metadata.generation)
                .unwrap_or_else(|| pending(one.hostname.clone()))
        };
        let mut states: Vec<_> = status.hostname_statuses.iter().map(state).collect();
        let is_cut_short = zonewright_api::hostname::is_cut_short(&status.hostname_statuses);
        // With a `zoneRef` the spec may have short names, which a current status has in full.
        let is_told = is_cut_short
            || (spec.zone_ref.is_some()
                && status
                    .hostname_statuses
                    .iter()
                    .any(|one| one.state(metadata.generation).is_some()));
        for text in spec
            .records
            .into_iter()
            .map(|entry| entry.name)
            .chain(spec.hostnames)
            .filter(|_| !is_told)
        {
            let hostname = Name::parse(&text).map_or(text, |name| name.to_string());
            if states.len() < MAX_LISTED && !states.iter().any(|state| state.hostname == hostname) {
                states.push(pending(hostname));
            }
        }
        let (kind, name) = spec
            .source
            .map_or((kind, metadata.name), |source| (source.kind, source.name));
        Self {
            object: format!("{kind} {}/{name}", metadata.namespace),
            states,
            is_cut_short,
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        self.states.iter().map(|state| {
            Row::new(
                state.hostname.clone(),
                self.object.clone(),
                state.zone.clone(),
                zonewright_status::Verdict::of(&state.outcome, &state.served, None),
            )
            .in_each(&state.zones)
        })
    }
}

/// Lists each of our kinds that reports on hostnames, and says which could not be read.
pub async fn list(
    cluster: &ClusterClient,
) -> anyhow::Result<(Vec<(&'static str, Listing)>, Vec<String>)> {
    let mut listings = Vec::new();
    let mut notes = Vec::new();
    for plural in reporting_plurals() {
        match cluster.list_ours(plural).await {
            Ok(listing) => listings.push((plural, listing)),
            Err(error) if plural == "dnsrecords" => {
                return Err(error).context(
                    "cannot read the DNSRecords, where `zonewright run` keeps each name's state",
                );
            }
            Err(error) if error.kind == ApiErrorKind::Absent => {}
            Err(_) => notes.push(format!(
                "The names of {plural} are missing, since those cannot be listed."
            )),
        }
    }
    if let Some(only) = listings
        .iter()
        .find_map(|(_, listing)| listing.only_in.as_ref())
    {
        notes.push(format!(
            "You may not read every namespace, so this covers only {only}."
        ));
    }
    Ok((listings, notes))
}

fn reporting_plurals() -> impl Iterator<Item = &'static str> {
    let reporting = CRDS.iter().filter(|crd| {
        let schema = crd
            .spec
            .versions
            .first()
            .and_then(|version| version.schema.as_ref()?.open_api_v3_schema.as_ref());
        let status = schema.and_then(|schema| {
            schema
                .properties
                .as_ref()?
                .get("status")?
                .properties
                .as_ref()
        });
        status.is_some_and(|fields| fields.contains_key("hostnameStatuses"))
    });
    reporting.map(|crd| crd.spec.names.plural.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_has_no_status_yet_is_listed_as_pending() {
        for spec in [
            r#"{"hostnames": ["WWW.example.com"]}"#,
            r#"{"records": [{"name": "www.example.com."}]}"#,
        ] {
            let item = RawValue::from_string(format!(r#"{{"spec": {spec}}}"#)).unwrap();
            let rows: Vec<_> = ObjectStatus::read(&item)
                .rows()
                .map(|row| (row.name, row.state))
                .collect();
            assert_eq!(rows, [("www.example.com".into(), "Pending".into())]);
        }
    }
}
