//! How much each namespace may ask for, so that none can stall the others.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use zonewright_core::{DesiredRecords, Hold, HoldCause, Intent, ObjectRef};

const READMIT_AT_ONCE: usize = 100;

/// For all the objects of one namespace together.
#[derive(Clone, Debug)]
pub struct NamespaceLimits {
    pub names: usize,
    /// Record sets that have routing.
    pub routing_entries: usize,
    /// The administrator's namespace.
    pub exempt: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Usage {
    names: usize,
    routing_entries: usize,
}

impl Usage {
    fn of(desired: &DesiredRecords) -> Self {
        let routed = |intent: &Intent| match intent {
            Intent::Publish(claim) => claim.iter().filter(|set| set.routing.is_some()).count(),
            Intent::Hold(_) => 0,
        };
        Self {
            names: desired.intents.len(),
            routing_entries: desired
                .intents
                .iter()
                .map(|(_, intent)| routed(intent))
                .sum(),
        }
    }
}

#[derive(Default)]
struct Namespace {
    used: Usage,
    refused: BTreeMap<ObjectRef, Arc<DesiredRecords>>,
}

impl Namespace {
    /// Counts the object, or says which limit it would pass.
    fn count(&mut self, desired: &DesiredRecords, limits: &NamespaceLimits) -> Result<(), String> {
        let asked = Usage::of(desired);
        let total = Usage {
            names: self.used.names + asked.names,
            routing_entries: self.used.routing_entries + asked.routing_entries,
        };
        let passed = [
            (
                total.names,
                limits.names,
                "names",
                "--max-names-per-namespace",
            ),
            (
                total.routing_entries,
                limits.routing_entries,
                "routing entries",
                "--max-routing-entries-per-namespace",
            ),
        ];
        // The names of a deleted object are on their way out.
        let passed = passed
            .into_iter()
            .find(|(used, limit, ..)| used > limit && !desired.deleting);
        if let Some((_, limit, what, flag)) = passed {
            return Err(format!(
                "its namespace may ask for {limit} {what}, and would have more with this object; \
                        remove some, or have {flag} raised"
            ));
        }
        self.used = total;
        Ok(())
    }
}

pub(crate) struct Admission {
    limits: NamespaceLimits,
    namespaces: HashMap<Arc<str>, Namespace>,
}

impl Admission {
    pub fn new(limits: NamespaceLimits) -> Self {
        Self {
            limits,
            namespaces: HashMap::new(),
        }
    }

    /// Returns what the engine is to go by: `desired`, or a hold on all that the object has.
    pub fn admit(&mut self, desired: Arc<DesiredRecords>) -> Arc<DesiredRecords> {
        if *desired.object.namespace == *self.limits.exempt {
            return desired;
        }
        let namespace = self
            .namespaces
            .entry(desired.object.namespace.clone())
            .or_default();
        let Err(why) = namespace.count(&desired, &self.limits) else {
            return desired;
        };
        namespace
            .refused
            .insert(desired.object.clone(), desired.clone());
        let hold_all = Some(Hold::new(HoldCause::Invalid, why));
        Arc::new(DesiredRecords {
            intents: Vec::new(),
            hold_all,
            ..(*desired).clone()
        })
    }

    /// Stops counting what [`Self::admit`] gave for an object.
    pub fn release(&mut self, admitted: &DesiredRecords) {
        let Some(namespace) = self.namespaces.get_mut(&admitted.object.namespace) else {
            return;
        };
        let usage = Usage::of(admitted);
        namespace.used.names -= usage.names;
        namespace.used.routing_entries -= usage.routing_entries;
        namespace.refused.remove(&admitted.object);
    }

    /// Counts and returns the refused objects of the namespace that fit now.
    pub fn readmit(&mut self, name: &str) -> Vec<Arc<DesiredRecords>> {
        let Some(namespace) = self.namespaces.get_mut(name) else {
            return Vec::new();
        };
        let mut admitted = Vec::new();
        // Bounded, since each change in the namespace pays for this.
        let candidates: Vec<_> = namespace
            .refused
            .values()
            .take(READMIT_AT_ONCE)
            .cloned()
            .collect();
        for desired in candidates {
            if namespace.count(&desired, &self.limits).is_ok() {
                namespace.refused.remove(&desired.object);
                admitted.push(desired);
            }
        }
        if namespace.used == Usage::default() && namespace.refused.is_empty() {
            self.namespaces.remove(name);
        }
        admitted
    }
}
