//! Annotations under ExternalDNS's older prefix. Up to v0.21 they are the ones in use. v0.22 ignores them, so there
//! they may be forgotten ones. Only the zone can tell which, so the engine gets both readings.

use std::collections::HashMap;

use zonewright_core::{DesiredRecords, Hold, HoldCause, Intent, NewerReading};

use super::dependents::Dependent;
use crate::annotations::{EXTERNAL_DNS, OLDER};
use crate::pipeline::Pipeline;
use crate::store::{View, fingerprint};
use crate::subject::{Object, Subject};
use crate::{Idle, Resource};

/// For each listed object with such annotations, their digest, until somebody is seen to edit them.
#[derive(Default)]
pub(super) struct Unedited(HashMap<u64, u64>);

impl Unedited {
    pub fn listed(&mut self, resource: &Resource, object: &Object) {
        let key = || key(resource, &object.namespace, &object.metadata.name);
        self.0.extend(object.annotations.older().map(|digest| (key(), digest)));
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
        Ok(Self { newer: Some(Box::new(newer)), ..both })
    }

    fn idle(&self, idle: Idle) -> Self {
        let subject = Subject { blank: self.subject.blank.clone(), annotations: Default::default(), templated: None };
        Self { subject, asker: Box::new(move |_, _, _| Err(idle.clone().into())), newer: None }
    }

    pub fn evaluate(&self, view: &View, pipeline: &Pipeline) -> Option<DesiredRecords> {
        let request = self.subject.evaluate(&self.asker, view, pipeline).ok();
        let Some(newer) = self.newer.as_deref().or(view.has_shown_older().then_some(self)) else { return request };
        let Ok(newer) = view.without_older(|| newer.subject.evaluate(&newer.asker, view, pipeline)) else {
            return request;
        };
        let differs = |(name, intent)| match (request.as_ref().and_then(|request| request.intent(&name)), intent) {
            (Some(Intent::Publish(both)), Intent::Publish(claim)) if *both != claim => Some((name, claim)),
            // Natively a name that nothing asks for is not taken over from ExternalDNS, and so is safe.
            (None, Intent::Publish(claim)) if !view.config.is_native() => Some((name, claim)),
            _ => None,
        };
        let claims: Vec<_> = newer.intents.into_iter().filter_map(differs).collect();
        if claims.is_empty() {
            return request;
        }
        let message = format!(
            "an annotation under {OLDER}, on it or its Gateway, would change what is published without it; \
             remove it, or move it to {EXTERNAL_DNS}"
        );
        let newer_reading = Some(Box::new(NewerReading { claims, hold: Hold::new(HoldCause::Invalid, message) }));
        Some(DesiredRecords { newer_reading, ..request.unwrap_or_else(|| self.subject.blank.clone()) })
    }
}
