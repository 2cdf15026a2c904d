//! How much each namespace may ask for, so that none can stall the others.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use zonewright_core::{DesiredRecords, Hold, HoldCause, Intent, ObjectRef};

const READMIT_AT_ONCE: usize = 100;
/// How many names of a refused object are reported on.
const REPORTED_NAMES: usize = 10;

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

    fn plus(self, other: Self) -> Self {
        Self {
            names: self.names + other.names,
            routing_entries: self.routing_entries + other.routing_entries,
        }
    }

    fn minus(self, other: Self) -> Self {
        Self {
            names: self.names - other.names,
            routing_entries: self.routing_entries - other.routing_entries,
        }
    }

    /// Says which limit this passes, if any.
    fn check(self, limits: &NamespaceLimits) -> Result<(), String> {
        let (limit, what, flag) = if self.names > limits.names {
            (limits.names, "names", "--max-names-per-namespace")
        } else if self.routing_entries > limits.routing_entries {
            (
                limits.routing_entries,
                "routing entries",
                "--max-routing-entries-per-namespace",
            )
        } else {
            return Ok(());
        };
        Err(format!(
            "its namespace may ask for {limit} {what}, and would have more with this object; \
             remove some, or have {flag} raised"
        ))
    }
}

struct Refused {
    desired: Arc<DesiredRecords>,
    /// What it asked for when it last fitted, which stays published and so still counts.
    held: Usage,
}

impl Refused {
    fn rank(&self) -> (usize, ObjectRef) {
        (
            self.desired.intents.len().saturating_sub(self.held.names),
            self.desired.object.clone(),
        )
    }
}

#[derive(Default)]
struct Namespace {
    used: Usage,
    refused: BTreeMap<ObjectRef, Refused>,
    /// The refused objects, by how many more names they need.
    by_need: BTreeSet<(usize, ObjectRef)>,
}

impl Namespace {
    fn take_refused(&mut self, object: &ObjectRef) -> Option<Refused> {
        let refused = self.refused.remove(object)?;
        self.by_need.remove(&refused.rank());
        Some(refused)
    }

    /// Stops counting an object, and returns what it had.
    fn release(&mut self, admitted: &DesiredRecords) -> Usage {
        let refused = self.take_refused(&admitted.object);
        let usage = refused.map_or_else(|| Usage::of(admitted), |refused| refused.held);
        self.used = self.used.minus(usage);
        usage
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
    /// `old` is what this returned for the object before.
    pub fn admit(
        &mut self,
        old: Option<&DesiredRecords>,
        desired: Arc<DesiredRecords>,
    ) -> Arc<DesiredRecords> {
        if *desired.object.namespace == *self.limits.exempt {
            return desired;
        }
        let namespace = self
            .namespaces
            .entry(desired.object.namespace.clone())
            .or_default();
        let held = old.map(|old| namespace.release(old)).unwrap_or_default();
        let total = namespace.used.plus(Usage::of(&desired));
        match total.check(&self.limits) {
            // The names of a deleted object are on their way out.
            Err(why) if !desired.deleting => {
                let on_hold = on_hold(&desired, Hold::new(HoldCause::Invalid, why));
                let refused = Refused { desired, held };
                namespace.used = namespace.used.plus(held);
                namespace.by_need.insert(refused.rank());
                namespace.refused.insert(on_hold.object.clone(), refused);
                Arc::new(on_hold)
            }
            _ => {
                namespace.used = total;
                desired
            }
        }
    }

    /// Stops counting what [`Self::admit`] gave for an object.
    pub fn release(&mut self, admitted: &DesiredRecords) {
        if let Some(namespace) = self.namespaces.get_mut(&admitted.object.namespace) {
            namespace.release(admitted);
        }
    }

    /// Counts and returns the refused objects of the namespace that fit now.
    pub fn readmit(&mut self, name: &str) -> Vec<Arc<DesiredRecords>> {
        let Some(namespace) = self.namespaces.get_mut(name) else {
            return Vec::new();
        };
        let mut admitted = Vec::new();
        // Bounded, since each change in the namespace pays for this.
        let candidates: Vec<_> = namespace
            .by_need
            .iter()
            .take(READMIT_AT_ONCE)
            .map(|(_, object)| object.clone())
            .collect();
        for object in candidates {
            let Refused { desired, held } = &namespace.refused[&object];
            let total = namespace.used.minus(*held).plus(Usage::of(desired));
            if total.check(&self.limits).is_ok() {
                namespace.used = total;
                admitted.extend(
                    namespace
                        .take_refused(&object)
                        .map(|refused| refused.desired),
                );
            }
        }
        if namespace.used == Usage::default() && namespace.refused.is_empty() {
            self.namespaces.remove(name);
        }
        admitted
    }

    /// Judges the namespaces that are past a limit anew, the oldest object first, so that the
    /// order of a listing decides nothing. `all` is what [`Self::admit`] gave.
    pub fn readmit_by_age<'a>(
        &mut self,
        all: impl Iterator<Item = &'a Arc<DesiredRecords>>,
    ) -> Vec<Arc<DesiredRecords>> {
        let crowded: HashMap<_, _> = self
            .namespaces
            .extract_if(|_, namespace| !namespace.refused.is_empty())
            .collect();
        let as_asked = |admitted: &Arc<DesiredRecords>| {
            let refused = crowded
                .get(&admitted.object.namespace)?
                .refused
                .get(&admitted.object);
            Some(refused.map_or(admitted, |refused| &refused.desired).clone())
        };
        let mut asked: Vec<_> = all.filter_map(as_asked).collect();
        asked.sort_by_cached_key(|desired| (desired.created, desired.object.clone()));
        asked
            .into_iter()
            .map(|desired| self.admit(None, desired))
            .collect()
    }
}

fn on_hold(desired: &DesiredRecords, hold: Hold) -> DesiredRecords {
    let reported = desired.intents.iter().take(REPORTED_NAMES);
    DesiredRecords {
        intents: reported
            .map(|(name, _)| (name.clone(), Intent::Hold(hold.clone())))
            .collect(),
        hold_all: Some(hold),
        ..desired.clone()
    }
}
