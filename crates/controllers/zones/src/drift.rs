//! Tells an object when somebody's edit to its records has been undone.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ObjectReference;
use tokio::sync::broadcast::error::RecvError;
use zonewright_core::{Change, DesiredRecords, RecordSet};
use zonewright_kube::EventType;

use crate::Context;

pub async fn run(context: Arc<Context>) {
    let mut writes = context.engine.activity();
    loop {
        let write = match writes.recv().await {
            Ok(write) if write.reverts_an_edit => write,
            Ok(_) | Err(RecvError::Lagged(_)) => continue,
            Err(RecvError::Closed) => return,
        };
        let changes: Vec<_> = write.changes.iter().map(describe).collect();
        let message = format!(
            "somebody else changed {} in DNSZone {}: {}",
            write.name,
            write.zone,
            changes.join("; ")
        );
        for desired in &write.objects {
            context.events.emit(
                reference(desired),
                EventType::Warning,
                "EditReverted",
                &message,
            );
        }
    }
}

fn describe(change: &Change) -> String {
    let contents = |set: Option<&RecordSet>| {
        set.map_or("nothing".into(), |set| {
            format!("{} with TTL {}", set.values, set.ttl)
        })
    };
    format!(
        "its {} was {}, and is {} again",
        change.set().rtype,
        contents(change.before()),
        contents(change.after())
    )
}

fn reference(desired: &DesiredRecords) -> ObjectReference {
    let object = &desired.object;
    ObjectReference {
        api_version: Some(
            [object.kind.group, desired.version]
                .join("/")
                .trim_start_matches('/')
                .to_owned(),
        ),
        kind: Some(object.kind.name.to_owned()),
        namespace: Some(object.namespace.to_string()).filter(|namespace| !namespace.is_empty()),
        name: Some(object.name.to_string()),
        uid: Some(desired.uid.to_string()),
        ..ObjectReference::default()
    }
}
