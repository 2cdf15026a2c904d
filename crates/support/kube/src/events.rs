//! Kubernetes Events. They are a courtesy: sent one by one in the background, and never retried.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::{Api, collection_path};

const MAX_WAITING: usize = 512;
/// The API server's limits.
const MAX_MESSAGE_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 253;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum EventType {
    Normal,
    Warning,
}

/// Each API needs a right of its own: our chart grants the first, and ExternalDNS's the second.
#[derive(Clone, Debug)]
pub enum EventApi {
    /// `v1`.
    Core { component: &'static str },
    /// `events.k8s.io/v1`.
    Events {
        controller: &'static str,
        instance: String,
        action: &'static str,
    },
}

#[derive(Clone, Debug)]
pub struct Event {
    pub regarding: ObjectReference,
    pub event_type: EventType,
    pub reason: String,
    /// Cut short if it is too long.
    pub message: String,
    pub api: EventApi,
}

impl Event {
    /// The collection to create the Event in, and the Event.
    fn into_request(mut self, now: Timestamp) -> (String, Value) {
        if self.message.len() > MAX_MESSAGE_BYTES {
            self.message
                .truncate(self.message.floor_char_boundary(MAX_MESSAGE_BYTES - 3));
            self.message.push_str("...");
        }
        let name = self.regarding.name.as_deref().unwrap_or_default();
        let (group, mut event) = match self.api {
            EventApi::Core { component } => {
                let time = format!("{now:.0}");
                let event = json!({
                    "metadata": {"generateName": format!("{name}-")},
                    "involvedObject": self.regarding,
                    "message": self.message,
                    "source": {"component": component},
                    "count": 1,
                    "firstTimestamp": time,
                    "lastTimestamp": time,
                });
                ("", event)
            }
            EventApi::Events {
                controller,
                instance,
                action,
            } => {
                let suffix = format!(".{:x}", now.as_nanosecond());
                let stem = name[..name.floor_char_boundary(MAX_NAME_BYTES - suffix.len())]
                    .trim_end_matches(['.', '-']);
                let event = json!({
                    "metadata": {"name": format!("{stem}{suffix}")},
                    "regarding": self.regarding,
                    "note": self.message,
                    "reportingController": controller,
                    "reportingInstance": instance,
                    "action": action,
                    "eventTime": format!("{now:.6}"),
                });
                ("events.k8s.io", event)
            }
        };
        event["type"] = json!(self.event_type);
        event["reason"] = self.reason.into();
        let namespace = self
            .regarding
            .namespace
            .as_deref()
            .filter(|name| !name.is_empty())
            .unwrap_or("default");
        (
            collection_path(group, "v1", Some(namespace), "events"),
            event,
        )
    }
}

#[derive(Clone)]
pub struct EventSink(mpsc::Sender<(String, Value)>);

impl EventSink {
    /// The future does the sending. It ends when every copy of the sink is dropped and nothing
    /// waits.
    pub fn new(api: Api) -> (Self, impl Future<Output = ()> + Send + 'static) {
        let (sender, mut waiting) = mpsc::channel(MAX_WAITING);
        let send = async move {
            let mut last_failure = None;
            while let Some((collection, event)) = waiting.recv().await {
                let result = api.objects_at::<Value>(collection).create(&event).await;
                let failure = result.err().filter(|error| !error.is_routine());
                if let Some(error) = failure
                    .as_ref()
                    .filter(|error| Some(error.kind) != last_failure)
                {
                    tracing::warn!("cannot write Events, which does not affect DNS: {error}");
                }
                last_failure = failure.map(|error| error.kind);
            }
        };
        (Self(sender), send)
    }

    /// Waits while too many Events do.
    pub async fn send(&self, event: Event) {
        if let Ok(slot) = self.0.reserve().await {
            slot.send(event.into_request(Timestamp::now()));
        }
    }

    /// Drops the Event if too many wait.
    pub fn try_send(&self, event: Event) {
        if let Ok(slot) = self.0.try_reserve() {
            slot.send(event.into_request(Timestamp::now()));
        }
    }
}
