//! Kubernetes Events. They are a courtesy: sent one by one in the background, and dropped when too many wait.

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use tokio::sync::mpsc;
use zonewright_api::condition::{self, Condition, ConditionReason, READY};
use zonewright_core::Reason;

use super::Writer;

const MAX_WAITING: usize = 512;
const MAX_MESSAGE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    Normal,
    Warning,
}

#[derive(Clone)]
pub struct Events(mpsc::Sender<Box<Event>>);

impl Events {
    /// The future sends what is emitted.
    pub fn new(writer: Writer) -> (Self, impl Future<Output = ()>) {
        let (sender, mut waiting) = mpsc::channel::<Box<Event>>(MAX_WAITING);
        let send = async move {
            let mut complained = false;
            while let Some(event) = waiting.recv().await {
                let failure = writer.create(&*event).await.err().filter(|error| !error.is_routine());
                if let Some(error) = failure.as_ref().filter(|_| !complained) {
                    tracing::warn!("cannot record Events: {error}");
                }
                complained = failure.is_some();
            }
        };
        (Self(sender), send)
    }

    pub fn emit(&self, about: ObjectReference, event_type: EventType, reason: &str, message: &str) {
        let Ok(place) = self.0.try_reserve() else { return };
        let now = Time(jiff::Timestamp::now());
        let metadata = ObjectMeta {
            namespace: Some(about.namespace.clone().unwrap_or_else(|| "default".into())),
            generate_name: about.name.as_ref().map(|name| format!("{name}-")),
            ..ObjectMeta::default()
        };
        place.send(Box::new(Event {
            metadata,
            involved_object: about,
            type_: Some(format!("{event_type:?}")),
            reason: Some(reason.to_owned()),
            message: Some(message[..message.floor_char_boundary(MAX_MESSAGE)].to_owned()),
            source: Some(EventSource { component: Some("zonewright".into()), host: None }),
            count: Some(1),
            first_timestamp: Some(now.clone()),
            last_timestamp: Some(now),
            ..Event::default()
        }));
    }

    /// Tells of a new reason for `Ready`, unless it is only a step on the way.
    pub fn on_transition(&self, about: ObjectReference, old: &[Condition], new: &[Condition]) {
        let Some(ready) = condition::find(new, READY) else { return };
        let is_unchanged = condition::find(old, READY).is_some_and(|old| old.reason == ready.reason);
        let is_quiet =
            matches!(ready.reason, ConditionReason::Deleting | ConditionReason::Outcome(Reason::NotApplicable));
        if is_unchanged || is_quiet || ready.reason.is_transient() {
            return;
        }
        let event_type =
            if matches!(ready.reason, ConditionReason::Ready | ConditionReason::Observing | ConditionReason::InUse) {
                EventType::Normal
            } else {
                EventType::Warning
            };
        self.emit(
            about,
            event_type,
            &ready.reason.to_string(),
            if ready.message.is_empty() { "DNS is ready" } else { &ready.message },
        );
    }
}
