//! The DNSRecord that reports on a Service, an Ingress, a Gateway or a route. It is an output,
//! never an input.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use zonewright_api::condition::{ConditionReason, RECORD_PROGRAMMED};
use zonewright_api::hostname::HostnameState;
use zonewright_api::record::{Record, SourceRef};
use zonewright_api::{DNSRecord, DNSRecordSpec, SOURCE_KIND_LABEL, SOURCE_NAME_LABEL, condition};
use zonewright_core::{
    DesiredRecords, Intent, Name, ObjectRef, Outcome, Reason, Served, ZoneId, short_hash,
};
use zonewright_engine::Report;
use zonewright_kube::{ApiError, ApiErrorKind};

use super::{Records, status};
use zonewright_runtime::{EventType, Key, Lifecycle, Next, Result, json_digest};

const MAX_LABEL_VALUE: usize = 63;
const HASH_LENGTH: usize = 8;
/// The spec only shows what is asked for. It is cut short, so that the status fits in the object.
const MAX_BYTES: usize = 400_000;
const SET_OVERHEAD: usize = 60;

/// Where the object's DNSRecord is. The hash keeps it apart from those that people write.
pub fn key(object: &ObjectRef, own_namespace: &str) -> Key {
    let readable = format!("{}-{}", object.kind.id.to_ascii_lowercase(), object.name);
    let name = with_hash(
        &readable,
        short_hash([object.kind.id, &object.name], HASH_LENGTH),
    );
    if object.namespace.is_empty() {
        Key::new(own_namespace, name)
    } else {
        Key::new(object.namespace.clone(), name)
    }
}

/// Fits a label's value, and so a name too.
fn with_hash(text: &str, hash: String) -> String {
    let start = &text[..text.floor_char_boundary(MAX_LABEL_VALUE - 1 - hash.len())];
    format!("{}-{hash}", start.trim_end_matches(['-', '.']))
}

/// The record for a request, without its status.
fn wanted(key: &Key, desired: &DesiredRecords) -> DNSRecord {
    let ObjectRef { kind, name, .. } = &desired.object;
    let claims = desired
        .intents
        .iter()
        .filter_map(|(name, intent)| match intent {
            Intent::Publish(claim) => Some(claim.iter().map(move |set| (name, set))),
            Intent::Hold(_) => None,
        });
    let totals = claims.flatten().scan(0, |bytes, (name, set)| {
        *bytes += SET_OVERHEAD
            + name.as_str().len()
            + set
                .values
                .iter()
                .map(|value| 4 * value.wire_len() + 3)
                .sum::<usize>();
        (*bytes <= MAX_BYTES).then_some((name, set))
    });
    let records = totals.map(|(name, set)| Record {
        name: name.to_string(),
        rtype: set.rtype.to_string(),
        ttl: set.ttl,
        values: set.values.iter().map(ToString::to_string).collect(),
        ..Record::default()
    });
    let source = Some(SourceRef {
        kind: kind.name.to_owned(),
        name: name.to_string(),
    });
    let mut record = DNSRecord::new(
        &key.name,
        DNSRecordSpec {
            records: records.collect(),
            source,
            ..Default::default()
        },
    );
    let label = if name.len() > MAX_LABEL_VALUE {
        with_hash(name, short_hash([&**name], HASH_LENGTH))
    } else {
        name.to_string()
    };
    record.metadata.namespace = Some(key.namespace.to_string());
    record.labels_mut().extend([
        (SOURCE_KIND_LABEL.into(), kind.name.into()),
        (SOURCE_NAME_LABEL.into(), label),
    ]);
    record.owner_references_mut().push(OwnerReference {
        api_version: if kind.group.is_empty() {
            desired.version.into()
        } else {
            format!("{}/{}", kind.group, desired.version)
        },
        kind: kind.name.to_owned(),
        name: name.to_string(),
        uid: desired.uid.to_string(),
        controller: Some(true),
        block_owner_deletion: None,
    });
    record
}

/// The digest of all that we keep in a derived record, but for its status.
pub fn shape(record: &DNSRecord) -> u64 {
    let labels = [SOURCE_KIND_LABEL, SOURCE_NAME_LABEL].map(|label| record.labels().get(label));
    json_digest((&record.spec, labels, record.owner_references()))
}

/// The object that a record was derived from, for Events.
pub fn source_of(record: &DNSRecord) -> Option<ObjectReference> {
    let owner = record
        .owner_references()
        .first()
        .filter(|_| record.spec.source.is_some())?
        .clone();
    Some(ObjectReference {
        api_version: Some(owner.api_version),
        kind: Some(owner.kind),
        name: Some(owner.name),
        uid: Some(owner.uid),
        namespace: record.namespace(),
        ..ObjectReference::default()
    })
}

impl Records {
    pub(super) async fn keep_derived(&self, key: &Key, report: &Report) -> Result<Next> {
        let wanted = wanted(key, &report.desired);
        let states = status::states(report);
        let cached = self.store.get(key);
        let writer = &self.context.writer;
        let waits = match cached
            .as_ref()
            .filter(|cached| cached.shape == Some(shape(&wanted)))
        {
            Some(cached) => self.rest(key, cached, &states),
            // The spec waits for its status. That saves a read, and keeps these calls out of the
            // way of the DNS write.
            None => self.settle(key, &states, cached.is_none()),
        };
        if let Some(next) = waits {
            return Ok(next);
        }
        let created = match cached {
            Some(_) => None,
            None => writer.create(&wanted).await.map(Some).or_else(|error| {
                if error.kind == ApiErrorKind::Conflict {
                    Ok(None)
                } else {
                    Err(error)
                }
            })?,
        };
        let record = match created {
            Some(record) => Some(record),
            None => writer.get::<DNSRecord>(key).await?,
        };
        // Its going will be seen, and then it is made anew.
        let Some(mut record) = record.filter(|record| !record.metadata.is_deleting()) else {
            return Ok(Next::OnChange);
        };
        if record.spec.source != wanted.spec.source {
            return Err(ApiError::new(
                ApiErrorKind::Failing,
                format!(
                    "it is not ours, and {} needs its name; delete it",
                    report.desired.object
                ),
            ));
        }
        if shape(&record) != shape(&wanted) {
            record.labels_mut().extend(wanted.labels().clone());
            record.spec = wanted.spec;
            record.metadata.owner_references = wanted.metadata.owner_references;
            record = writer.replace(&record).await?;
        }
        self.report(key, record, states).await
    }

    /// For a derived record that no request accounts for.
    pub(super) async fn prune_derived(&self, key: &Key) -> Result<Next> {
        let Some(record) = self.context.writer.get::<DNSRecord>(key).await? else {
            return Ok(Next::OnChange);
        };
        let Some(source) = record
            .spec
            .source
            .as_ref()
            .filter(|_| !record.metadata.is_deleting())
        else {
            return Ok(Next::OnChange);
        };
        let subject = self.subjects.source(key);
        if subject
            .and_then(|object| self.context.engine.report(&object))
            .is_some_and(|report| !report.desired.deleting)
        {
            // The request came during the read, and has queued the record again.
            return Ok(Next::OnChange);
        }
        let unknown_kinds = self.context.cluster.unknown_kinds();
        let Some((_, why)) = unknown_kinds
            .iter()
            .find(|(kind, _)| kind.name == source.kind)
        else {
            self.context.writer.delete(&record).await?;
            self.tell_of_pruning(&record, &[]);
            return Ok(Next::OnChange);
        };
        let listed = record
            .status
            .iter()
            .flat_map(|status| &status.hostname_statuses)
            .filter(|old| old.zone.is_some());
        let held = listed.map(|old| HostnameState {
            hostname: old.hostname.clone(),
            zone: old.zone.as_deref().map(|zone| ZoneId(zone.into())),
            outcome: Outcome::new(Reason::Stale, why.clone()),
            served: Served::Off,
            zones: Vec::new(),
        });
        let held: Vec<_> = held.collect();
        self.write_status(record, &held, None)
            .await
            .map(|()| Next::OnChange)
    }

    /// Tells the engine and the source of the names that it had and no longer asks for.
    pub(super) fn tell_of_pruning(&self, record: &DNSRecord, still_asked: &[HostnameState]) {
        let asked: BTreeSet<_> = still_asked
            .iter()
            .map(|state| state.hostname.as_str())
            .collect();
        let had = record
            .status
            .iter()
            .flat_map(|status| &status.hostname_statuses);
        // In a zone that cannot be listed, only the old status shows a name that was dropped while
        // we were down.
        for old in had.filter(|old| !asked.contains(old.hostname.as_str())) {
            for zone in old.zone_ids() {
                self.context
                    .engine
                    .look_at(&zone, &Name::from_stored(&old.hostname));
            }
        }
        let was_published =
            |reason: &ConditionReason| *reason == Reason::Programmed || *reason == Reason::Stale;
        let pruned: Vec<_> = (record
            .status
            .iter()
            .flat_map(|status| &status.hostname_statuses))
        .filter(|old| {
            condition::find(&old.conditions, RECORD_PROGRAMMED)
                .is_some_and(|old| was_published(&old.reason))
        })
        .map(|old| old.hostname.as_str())
        .filter(|hostname| !asked.contains(hostname))
        .collect();
        if let Some(source) = source_of(record).filter(|_| !pruned.is_empty()) {
            let message = format!(
                "removing the DNS records that it no longer asks for: {}",
                pruned.join(", ")
            );
            self.context
                .events
                .emit(source, EventType::Normal, "RecordsPruned", &message);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::zones::delegation::KIND;

    #[test]
    fn long_names_stay_valid_and_apart() {
        let name = |last: char| format!("{}.{}{last}", "a".repeat(45), "b".repeat(200));
        let records = ['x', 'y'].map(|last| {
            let object = ObjectRef::new(&KIND, "shop", name(last));
            wanted(&key(&object, "zonewright"), &DesiredRecords::new(object))
        });
        assert_ne!(records[0].name_any(), records[1].name_any());
        for text in [
            &records[0].name_any(),
            &records[0].labels()[SOURCE_NAME_LABEL],
        ] {
            assert!(
                text.len() <= MAX_LABEL_VALUE && !text.contains(".-"),
                "{text}"
            );
        }
    }
}
