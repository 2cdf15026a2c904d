//! Annotations under ExternalDNS's older prefix. Up to v0.21 they are the ones in use. v0.22
//! ignores them, so there they may be forgotten ones. Only the zone can tell which, so the engine
//! gets both readings.

use std::collections::HashMap;

use zonewright_core::{DesiredRecords, Hold, HoldCause, Intent, NewerReading};

use super::dependents::Dependent;
use crate::annotations::{EXTERNAL_DNS, OLDER};
use crate::heritage::Lineage;
use crate::pipeline::Pipeline;
use crate::store::{Cluster, fingerprint};
use crate::subject::{Object, Subject};
use crate::{Idle, Resource};

/// For each listed object with such annotations, their digest, until somebody is seen to edit them.
#[derive(Default)]
pub(super) struct Unedited(HashMap<u64, u64>);

impl Unedited {
    pub fn listed(&mut self, resource: &Resource, object: &Object) {
        let key = || key(resource, &object.namespace, &object.metadata.name);
        self.0
            .extend(object.annotations.older().map(|digest| (key(), digest)));
    }

    pub fn watched(&mut self, resource: &Resource, object: &mut Object) {
        let key = key(resource, &object.namespace, &object.metadata.name);
        if self.0.get(&key).copied() != object.annotations.older() {
            self.0.remove(&key);
            object.annotations.trust_older();
        }
    }

    pub fn forget(&mut self, resource: &Resource, namespace: &str, name: &str) {
        self.0.remove(&key(resource, namespace, name));
    }
}

fn key(resource: &Resource, namespace: &str, name: &str) -> u64 {
    fingerprint((resource.feed, namespace, name))
}

impl Dependent {
    /// Joins an object's two readings.
    pub fn of_both(both: Result<Self, Idle>, newer: Result<Self, Idle>) -> Result<Self, Idle> {
        let (both, newer) = match (both, newer) {
            (Ok(both), Ok(newer)) => (both, newer),
            (Err(idle), Ok(newer)) => (newer.idle(idle), newer),
            (Ok(both), Err(idle)) => {
                let newer = both.idle(idle);
                (both, newer)
            }
            (Err(idle), Err(_)) => return Err(idle),
        };
        Ok(Self {
            newer: Some(Box::new(newer)),
            ..both
        })
    }

    fn idle(&self, idle: Idle) -> Self {
        let subject = Subject {
            blank: self.subject.blank.clone(),
            annotations: Default::default(),
            templated: None,
            lineage: Lineage::None,
        };
        Self {
            subject,
            reader: Box::new(move |_, _, _| Err(idle.clone().into())),
            newer: None,
        }
    }

    pub fn evaluate(&self, cluster: &Cluster, pipeline: &Pipeline) -> Option<DesiredRecords> {
        let desired = self.subject.evaluate(&self.reader, cluster, pipeline).ok();
        let Some(newer) = self
            .newer
            .as_deref()
            .or(cluster.has_shown_older().then_some(self))
        else {
            return desired;
        };
        let Ok(newer) =
            cluster.without_older(|| newer.subject.evaluate(&newer.reader, cluster, pipeline))
        else {
            return desired;
        };
        let differs = |(name, intent)| match (
            desired.as_ref().and_then(|desired| desired.intent(&name)),
            intent,
        ) {
            (Some(Intent::Publish(both)), Intent::Publish(claim)) if *both != claim => {
                Some((name, claim))
            }

            (None, Intent::Publish(claim))
                if cluster.config.dialect().holds_names_hidden_by_older_prefix =>
            {
                Some((name, claim))
            }
            _ => None,
        };
        let claims: Vec<_> = newer.intents.into_iter().filter_map(differs).collect();
        if claims.is_empty() {
            return desired;
        }
        let message = format!(
            "an annotation under {OLDER}, on it or its Gateway, would change what is published \
             without it; remove it, or move it to {EXTERNAL_DNS}"
        );
        let newer_reading = Some(Box::new(NewerReading {
            claims,
            hold: Hold::new(HoldCause::Invalid, message),
        }));
        Some(DesiredRecords {
            newer_reading,
            ..desired.unwrap_or_else(|| self.subject.blank.clone())
        })
    }
}
