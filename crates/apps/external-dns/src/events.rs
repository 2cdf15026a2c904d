//! ExternalDNS's Kubernetes Events: one for each change and each object that asked for it.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ObjectReference;
use tokio::sync::broadcast::{self, error::RecvError};
use tokio_util::sync::CancellationToken;
use zonewright_core::{Change, DesiredRecords};
use zonewright_engine::{Activity, Engine};
use zonewright_kube::{Event, EventApi, EventSink, EventType};

use super::flags::{OwnershipSettings, Process};

const READY: &str = "RecordReady";
const DELETED: &str = "RecordDeleted";
const ERROR: &str = "RecordError";

pub(super) struct EventWriter {
    activity: broadcast::Receiver<Arc<Activity>>,
    reasons: Vec<String>,
    owner: Arc<str>,
}

impl EventWriter {
    /// `None` if no Event is to be written.
    pub(super) fn new(
        engine: &Engine,
        process: &Process,
        ownership: &OwnershipSettings,
    ) -> Option<Self> {
        let known = |reason: &String| [READY, DELETED, ERROR].contains(&reason.as_str());
        let (reasons, unknown): (Vec<_>, Vec<_>) =
            process.events_emit.iter().cloned().partition(known);
        for reason in unknown {
            tracing::warn!(
                "--events-emit={reason} has no effect; give {READY}, {DELETED} or {ERROR}"
            );
        }
        (!reasons.is_empty() && !process.dry_run).then(|| Self {
            activity: engine.activity(),
            reasons,
            owner: ownership.writer.owner.clone(),
        })
    }

    /// Ends once `finished` is cancelled and the queue is empty.
    pub(super) async fn write_until(mut self, sink: EventSink, finished: CancellationToken) {
        loop {
            let received = tokio::select! {
                biased;
                received = self.activity.recv() => received,
                () = finished.cancelled() => return,
            };
            match received {
                Ok(activity) => self.write(&sink, &activity).await,
                Err(RecvError::Lagged(count)) => {
                    tracing::warn!("no Events are written for {count} names: too many at once")
                }
                Err(RecvError::Closed) => return,
            }
        }
    }

    async fn write(&self, sink: &EventSink, activity: &Activity) {
        for change in &activity.changes {
            let reason = match change.after() {
                _ if activity.error.is_some() => ERROR,
                Some(_) => READY,
                None => DELETED,
            };
            if !self.reasons.iter().any(|wanted| wanted == reason) {
                continue;
            }
            let note = note(change, &self.owner, activity.error.as_deref());
            for desired in &activity.objects {
                sink.send(event(desired, change, reason, &note)).await;
            }
        }
    }
}

fn note(change: &Change, owner: &str, error: Option<&str>) -> String {
    let set = change.set();
    let targets: Vec<_> = set
        .values
        .iter()
        .map(|value| value.to_string().trim_end_matches('.').to_owned())
        .collect();
    let name = &set.name;
    let rtype = set.rtype;
    let ttl = set.ttl;
    let targets = targets.join(",");
    let mut note = format!(
        "(external-dns) record:{name},owner:{owner},type:{rtype},ttl:{ttl},targets:{targets}"
    );
    note.extend(error.map(|error| format!(",error:{error}")));
    note
}

fn event(desired: &DesiredRecords, change: &Change, reason: &str, note: &str) -> Event {
    let object = &desired.object;
    let api_version = format!("{}/{}", object.kind.group, desired.version);
    let action = match change {
        Change::Create(_) => "Created",
        Change::Update { .. } => "Updated",
        Change::Delete(_) => "Deleted",
    };
    let instance = format!("external-dns/source/{}", object.kind.source);
    Event {
        regarding: ObjectReference {
            api_version: Some(api_version.trim_start_matches('/').to_owned()),
            kind: Some(object.kind.name.to_owned()),
            namespace: Some(object.namespace.to_string()),
            name: Some(object.name.to_string()),
            uid: Some(desired.uid.to_string()),
            ..ObjectReference::default()
        },
        event_type: if reason == ERROR {
            EventType::Warning
        } else {
            EventType::Normal
        },
        reason: reason.to_owned(),
        message: note.to_owned(),
        api: EventApi::Events {
            controller: "external-dns",
            instance,
            action,
        },
    }
}
