//! Tells reporters what to look at again. A slow one costs memory per object, never per change, and
//! delays nothing.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast};
use zonewright_core::{ObjectRef, ZoneId};

use crate::Activity;

/// The objects and zones whose reports may have changed.
#[derive(Debug, Default)]
pub struct Changed {
    pub objects: Vec<ObjectRef>,
    pub zones: Vec<ZoneId>,
}

#[derive(Default)]
struct Inbox {
    changed: Mutex<(BTreeSet<ObjectRef>, BTreeSet<ZoneId>)>,
    filled: Notify,
}

pub struct Subscription(Arc<Inbox>);

impl Subscription {
    /// Everything that changed since the last call; at first, all that there is. Safe to cancel.
    pub async fn next(&mut self) -> Changed {
        loop {
            let (objects, zones) = std::mem::take(&mut *self.0.changed.lock());
            if !objects.is_empty() || !zones.is_empty() {
                return Changed {
                    objects: objects.into_iter().collect(),
                    zones: zones.into_iter().collect(),
                };
            }
            self.0.filled.notified().await;
        }
    }
}

pub(crate) struct Notifier {
    inboxes: Vec<Weak<Inbox>>,
    activity: broadcast::Sender<Arc<Activity>>,
}

impl Notifier {
    pub fn new() -> Self {
        Self {
            inboxes: Vec::new(),
            activity: broadcast::Sender::new(1024),
        }
    }

    pub fn subscribe(
        &mut self,
        objects: BTreeSet<ObjectRef>,
        zones: BTreeSet<ZoneId>,
    ) -> Subscription {
        let inbox = Arc::new(Inbox {
            changed: Mutex::new((objects, zones)),
            filled: Notify::new(),
        });
        self.inboxes.retain(|inbox| inbox.strong_count() > 0);
        self.inboxes.push(Arc::downgrade(&inbox));
        Subscription(inbox)
    }

    pub fn object(&self, object: &ObjectRef) {
        for inbox in self.inboxes.iter().filter_map(Weak::upgrade) {
            inbox.changed.lock().0.insert(object.clone());
            inbox.filled.notify_one();
        }
    }

    pub fn objects<'a>(&self, objects: impl Iterator<Item = &'a ObjectRef>) {
        for object in objects {
            self.object(object);
        }
    }

    pub fn subscribe_to_activity(&self) -> broadcast::Receiver<Arc<Activity>> {
        self.activity.subscribe()
    }

    /// Calls `describe` only if somebody listens.
    pub fn activity(&self, describe: impl FnOnce() -> Activity) {
        if self.activity.receiver_count() > 0 {
            let _ = self.activity.send(Arc::new(describe()));
        }
    }

    pub fn zone(&self, zone: &ZoneId) {
        for inbox in self.inboxes.iter().filter_map(Weak::upgrade) {
            inbox.changed.lock().1.insert(zone.clone());
            inbox.filled.notify_one();
        }
    }
}
