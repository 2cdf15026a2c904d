//! `status.observedGeneration` of DNSEndpoints. It is written once the provider has answered, not
//! on reading.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use zonewright_core::{Intent, ObjectRef, Reason};
use zonewright_engine::Engine;
use zonewright_index::{Idle, Index, Resource, Source};
use zonewright_kube::{Api, ApiError, ApiErrorKind, Objects, collection_path};
use zonewright_watch::{Event, Observer};

const RETRY: Duration = Duration::from_secs(5);
const RETRY_WITHOUT_THE_RIGHT: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub(super) struct StatusWriter(Arc<StatusQueue>);

struct StatusQueue {
    resource: Resource,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    version: &'static str,
    /// By namespace and name.
    outdated: BTreeMap<(String, String), OutdatedStatus>,
}

/// An object whose status does not show its generation yet.
#[derive(Clone, PartialEq, Eq)]
struct OutdatedStatus {
    uid: String,
    generation: i64,
    /// `None` if it asks for nothing, so that there is nothing to wait for.
    claimant: Option<ObjectRef>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fields {
    namespace: String,
    name: String,
    uid: String,
    generation: i64,
    observed_generation: i64,
}

#[derive(Deserialize)]
struct Object {
    metadata: Fields,
    status: Option<Fields>,
}

impl StatusWriter {
    /// `None` unless DNSEndpoints are read.
    pub(super) fn new(index: &Index) -> Option<Self> {
        let config = Some(index.config()).filter(|config| config.sources.contains(&Source::Crd))?;
        let resource =
            index.resource_for(&config.crd_source_apiversion, &config.crd_source_kind)?;
        Some(Self(Arc::new(StatusQueue {
            resource,
            state: Mutex::default(),
            changed: Notify::new(),
        })))
    }

    pub(super) fn observer(&self) -> Observer {
        let queue = self.0.clone();
        Box::new(move |index, resource, event| {
            if *resource == queue.resource {
                queue.observe(index, event);
            }
        })
    }

    /// Ends once `finished` is cancelled and what is due has been tried.
    pub(super) async fn write_until(self, api: Api, engine: Engine, finished: CancellationToken) {
        let mut reports = engine.subscribe();
        let mut logged = None;
        loop {
            let last_round = finished.is_cancelled();
            let error = self.0.write_due(&api, &engine).await.err();
            if let Some(error) = error.as_ref().filter(|error| logged != Some(error.kind)) {
                logged = Some(error.kind);
                tracing::warn!(
                    "cannot write the status of {}, which does not affect DNS: {error}",
                    self.0.resource
                );
            }
            if last_round {
                return;
            }
            let due = async {
                match error.map(|error| error.kind) {
                    Some(ApiErrorKind::Forbidden) => {
                        tokio::time::sleep(RETRY_WITHOUT_THE_RIGHT).await
                    }
                    Some(_) => tokio::time::sleep(RETRY).await,
                    None => {
                        tokio::select! { _ = reports.next() => (), () = self.0.changed.notified() => () }
                    }
                }
            };
            finished.run_until_cancelled(due).await;
        }
    }
}

impl StatusQueue {
    fn observe(&self, index: &Index, event: &Event<'_>) {
        match event {
            Event::ListBegan(served) => {
                *self.state.lock() = State {
                    version: served.version,
                    ..State::default()
                }
            }
            Event::Listed(objects) => {
                for object in objects.iter() {
                    self.track(index, object.get(), false);
                }
            }
            Event::Changed(changes) => {
                for change in changes.iter() {
                    self.track(index, change.object.get(), change.deleted);
                }
            }
            Event::ListEnded | Event::Failed(..) => {}
        }
        self.changed.notify_one();
    }

    fn track(&self, index: &Index, json: &str, deleted: bool) {
        let Ok(Object { metadata, status }) = serde_json::from_str(json) else {
            return;
        };
        let key = (metadata.namespace, metadata.name);
        let outdated = &mut self.state.lock().outdated;
        outdated.remove(&key);
        if deleted || status.unwrap_or_default().observed_generation == metadata.generation {
            return;
        }
        let claimant = match index.evaluate(&self.resource, json) {
            Ok(desired) => Some(desired.object),
            Err(Idle::NoHostname | Idle::NothingToPublish(_)) => None,
            Err(_) => return,
        };
        outdated.insert(
            key,
            OutdatedStatus {
                uid: metadata.uid,
                generation: metadata.generation,
                claimant,
            },
        );
    }

    /// One object that cannot be written does not hold up the others.
    async fn write_due(&self, api: &Api, engine: &Engine) -> Result<(), ApiError> {
        let (version, waiting) = {
            let state = self.state.lock();
            (state.version, state.outdated.clone())
        };
        let mut outcome = Ok(());
        for (key, outdated) in waiting
            .into_iter()
            .filter(|(_, outdated)| outdated.is_due(engine))
        {
            let namespace = Some(key.0.as_str()).filter(|name| !name.is_empty());
            let collection = collection_path(
                self.resource.group,
                version,
                namespace,
                self.resource.plural,
            );
            match outdated.write(&api.objects_at(collection), &key.1).await {
                Err(error) if is_of_one_object(&error) => outcome = Err(error),
                Err(error) if error.kind != ApiErrorKind::Absent => return Err(error),
                _ => {
                    let waiting = &mut self.state.lock().outdated;
                    if waiting.get(&key) == Some(&outdated) {
                        waiting.remove(&key);
                    }
                }
            }
        }
        outcome
    }
}

/// Whether other objects may still be written.
fn is_of_one_object(error: &ApiError) -> bool {
    use ApiErrorKind::{Conflict, Failing, Internal, Invalid, Rejected};
    matches!(
        error.kind,
        Conflict | Failing | Internal | Invalid | Rejected
    )
}

impl OutdatedStatus {
    /// Reads and replaces, since ExternalDNS's chart grants `update` on the status and not `patch`.
    async fn write(&self, objects: &Objects<Value>, name: &str) -> Result<(), ApiError> {
        let mut object: Value = objects.get(name).await?.unwrap_or_default();
        if object["metadata"]["uid"] != self.uid.as_str() {
            return Ok(());
        }
        if !object["status"].is_object() {
            object["status"] = json!({});
        }
        object["status"]["observedGeneration"] = self.generation.into();
        objects.replace_status(name, &object).await.map(drop)
    }

    fn is_due(&self, engine: &Engine) -> bool {
        let Some(object) = &self.claimant else {
            return true;
        };
        engine.report(object).is_some_and(|report| {
            let publishes = report
                .desired
                .intents
                .iter()
                .any(|(_, intent)| matches!(intent, Intent::Publish(_)));
            let unanswered = [
                Reason::Pending,
                Reason::ProviderUnavailable,
                Reason::CredentialsMissing,
            ];
            let waits = report
                .names
                .iter()
                .chain(&report.left_behind)
                .any(|name| unanswered.contains(&name.outcome.reason));
            report.desired.generation >= self.generation && !(publishes && waits)
        })
    }
}
