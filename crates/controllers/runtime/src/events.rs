//! The operator's Events.

use k8s_openapi::api::core::v1::ObjectReference;
use zonewright_api::condition::{self, Condition, ConditionReason, READY};
use zonewright_core::Reason;
use zonewright_kube::{Event, EventApi, EventSink, EventType};

#[derive(Clone)]
pub struct Events(pub EventSink);

impl Events {
    /// Never waits, since a reconcile matters more than its Event.
    pub fn emit(
        &self,
        regarding: ObjectReference,
        event_type: EventType,
        reason: impl ToString,
        message: &str,
    ) {
        let api = EventApi::Core {
            component: "zonewright",
        };
        self.0.try_send(Event {
            regarding,
            event_type,
            reason: reason.to_string(),
            message: message.into(),
            api,
        });
    }

    /// Tells of a new reason for `Ready`, unless that is only a step on the way.
    pub fn on_transition(&self, regarding: ObjectReference, old: &[Condition], new: &[Condition]) {
        let Some(ready) = condition::find(new, READY) else {
            return;
        };
        if ready.reason.is_transient()
            || condition::find(old, READY).is_some_and(|old| old.reason == ready.reason)
        {
            return;
        }
        let event_type = match ready.reason {
            ConditionReason::Deleting | ConditionReason::Outcome(Reason::NotApplicable) => return,
            ConditionReason::Ready | ConditionReason::Observing | ConditionReason::InUse => {
                EventType::Normal
            }
            _ => EventType::Warning,
        };
        let message = if ready.message.is_empty() {
            "DNS is ready"
        } else {
            &ready.message
        };
        self.emit(regarding, event_type, &ready.reason, message);
    }
}
