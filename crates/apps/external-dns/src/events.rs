//! ExternalDNS's Kubernetes Events: one for each change and each object that asked for it.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::broadcast::{self, error::RecvError};
use tokio_util::sync::CancellationToken;
use zonewright_core::{Change, DesiredRecords};
use zonewright_engine::{Activity, Engine};
use zonewright_kube::{Api, ApiErrorKind};
use zonewright_watch::collection_path;

use super::flags::{OwnershipSettings, Process};

const READY: &str = "RecordReady";
const DELETED: &str = "RecordDeleted";
const ERROR: &str = "RecordError";
/// The API server's limits.
const MAX_NOTE_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 253;

pub(super) struct EventWriter {
    api: Api,
    activity: broadcast::Receiver<Arc<Activity>>,
    reasons: Vec<String>,
    owner: Arc<str>,
    /// The last failure that was logged.
    last_logged: Option<ApiErrorKind>,
}

impl EventWriter {
    /// `None` if no Event is to be written.
    pub(super) fn new(api: &Api, engine: &Engine, process: &Process, ownership: &OwnershipSettings) -> Option<Self> {
        let known = |reason: &String| [READY, DELETED, ERROR].contains(&reason.as_str());
        let (reasons, unknown): (Vec<_>, Vec<_>) = process.events_emit.iter().cloned().partition(known);
        for reason in unknown {
            tracing::warn!("--events-emit={reason} has no effect; give {READY}, {DELETED} or {ERROR}");
        }
        (!reasons.is_empty() && !process.dry_run).then(|| Self {
            api: api.clone(),
            activity: engine.activity(),
            reasons,
            owner: ownership.writer.owner.clone(),
            last_logged: None,
        })
    }

    /// Ends once `finished` is cancelled and the queue is empty.
    pub(super) async fn write_until(mut self, finished: CancellationToken) {
        loop {
            let received = tokio::select! {
                biased;
                received = self.activity.recv() => received,
                () = finished.cancelled() => return,
            };
            match received {
                Ok(activity) => self.write(&activity).await,
                Err(RecvError::Lagged(count)) => {
                    tracing::warn!("no Events are written for {count} names: too many at once")
                }
                Err(RecvError::Closed) => return,
            }
        }
    }

    async fn write(&mut self, activity: &Activity) {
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
                self.create(desired, event(desired, change, reason, &note)).await;
            }
        }
    }

    async fn create(&mut self, desired: &DesiredRecords, event: Value) {
        let namespace = Some(&*desired.object.namespace).filter(|name| !name.is_empty()).unwrap_or("default");
        match self.api.create(&collection_path("events.k8s.io", "v1", Some(namespace), "events"), &event).await {
            Ok(()) => self.last_logged = None,
            Err(error) if self.last_logged == Some(error.kind) => {}
            Err(error) => {
                self.last_logged = Some(error.kind);
                tracing::warn!("cannot write Events, which does not affect DNS: {error}");
            }
        }
    }
}

fn note(change: &Change, owner: &str, error: Option<&str>) -> String {
    let set = change.set();
    let targets: Vec<_> = set.values.iter().map(|value| value.to_string().trim_end_matches('.').to_owned()).collect();
    let name = &set.name;
    let rtype = set.rtype;
    let ttl = set.ttl;
    let targets = targets.join(",");
    let mut note = format!("(external-dns) record:{name},owner:{owner},type:{rtype},ttl:{ttl},targets:{targets}");
    note.extend(error.map(|error| format!(",error:{error}")));
    if note.len() > MAX_NOTE_BYTES {
        note.truncate(note.floor_char_boundary(MAX_NOTE_BYTES - 3));
        note.push_str("...");
    }
    note
}

fn event(desired: &DesiredRecords, change: &Change, reason: &str, note: &str) -> Value {
    let object = &desired.object;
    let kind = desired.object.kind;
    let now = jiff::Timestamp::now();
    let suffix = format!(".{:x}", now.as_nanosecond());
    let stem =
        object.name[..object.name.floor_char_boundary(MAX_NAME_BYTES - suffix.len())].trim_end_matches(['.', '-']);
    let api_version = format!("{}/{}", kind.group, desired.version);
    json!({
        "metadata": {"name": format!("{stem}{suffix}")},
        "eventTime": format!("{now:.6}"),
        "reportingController": "external-dns",
        "reportingInstance": format!("external-dns/source/{}", kind.source),
        "action": match (change.before(), change.after()) {
            (None, _) => "Created",
            (_, None) => "Deleted",
            _ => "Updated",
        },
        "reason": reason,
        "note": note,
        "type": if reason == ERROR { "Warning" } else { "Normal" },
        "regarding": {
            "apiVersion": api_version.trim_start_matches('/'),
            "kind": kind.name,
            "namespace": object.namespace,
            "name": object.name,
            "uid": desired.uid,
        },
    })
}
