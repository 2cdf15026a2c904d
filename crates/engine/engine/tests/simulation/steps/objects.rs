//! People edit and delete objects.

use std::collections::BTreeMap;

use zonewright_core::{Certainty, DesiredRecords, Name, ObjectRef, ZoneChoice};

use crate::features::Feature;
use crate::objects::{PEERS_NAMESPACE, TENANTS, intent, object};
use crate::world::World;
use crate::zones::INTERNAL;

const ADDRESSES: [&str; 3] = ["A 192.0.2.#1", "A 192.0.2.#2", "A 192.0.2.#3"];
const OTHER_ASKS: [&str; 6] = [
    "AAAA 2001:db8::#1",
    "A 192.0.2.#1 + AAAA 2001:db8::#1",
    "CNAME lb#.example",
    "CNAME lb#.example",
    "hold",
    "typo",
];
const VIEWS: [&[&str]; 3] = [&["default"], &[INTERNAL], &["default", INTERNAL]];

impl World {
    pub(super) fn pick_object(&mut self) -> ObjectRef {
        // ExternalDNS merges namespaces, so its records could not say which one is to have a name
        // after a takeover.
        let is_lone = (!self.is_native && self.has(Feature::Rebuild))
            || (self.has(Feature::Blocked) && self.rng.bool());
        let namespace = if is_lone {
            TENANTS[0]
        } else {
            self.pick(&TENANTS)
        };
        object(namespace, self.pick(&["one", "two"]))
    }

    pub(super) fn edit_an_object(&mut self, certainty: Certainty) {
        let object = self.pick_object();
        self.edit(object, certainty);
    }

    pub(super) fn relist(&mut self) {
        self.at_once(|world| world.edit_an_object(Certainty::Inferred));
    }

    pub(super) fn edit(&mut self, object: ObjectRef, certainty: Certainty) {
        let count = self.rng.usize(..3);
        let request = match self.objects.get(&object) {
            Some(old) if old.deleting => return,
            Some(old)
                if count == 0
                    && certainty == Certainty::Witnessed
                    && (old.retain || self.rng.bool()) =>
            {
                DesiredRecords {
                    deleting: true,
                    ..old.clone()
                }
            }
            _ => self.pick_request(object, count),
        };
        self.submit(vec![request], certainty);
    }

    fn pick_request(&mut self, object: ObjectRef, count: usize) -> DesiredRecords {
        let mut intents = BTreeMap::new();
        for _ in 0..count {
            let text = match self.rng.u8(..10) {
                0 if self.has(Feature::HoldLimit) => "hold",
                0..4 => self.pick(&ADDRESSES),
                _ => self.pick(&OTHER_ASKS),
            };
            intents.insert(
                self.pick(&self.hosts.clone()),
                intent(text, &object.namespace, false),
            );
        }
        let views = self
            .has(Feature::Views)
            .then(|| self.pick(&VIEWS).iter().map(ToString::to_string).collect());
        DesiredRecords {
            intents: intents.into_iter().collect(),
            created: self
                .objects
                .get(&object)
                .map(|old| old.created)
                .unwrap_or_else(|| self.rng.i64(0..100)),
            zones: views.map(|views| {
                Box::new(ZoneChoice {
                    views,
                    ..ZoneChoice::default()
                })
            }),
            adopt: self.has(Feature::Adoption) && self.rng.bool(),
            retain: self.has(Feature::Retain) && self.rng.u8(..4) == 0,
            ..DesiredRecords::new(object)
        }
    }

    /// In either cluster.
    pub(super) fn change_a_shared_name(&mut self) {
        if self.rng.u8(..8) == 0 {
            self.tell(|| "the peer restarts".into());
            self.zones[0].site.lock().ledger.note_restart();
            return self.start_peer();
        }
        let object = object(
            self.pick(&[TENANTS[0], PEERS_NAMESPACE]),
            self.pick(&["left", "right"]),
        );
        let mut names: Vec<Name> = self.zones[0].site.lock().shared.clone();
        names.retain(|_| self.rng.bool());
        let pick = |name| {
            let text = if self.rng.u8(..5) == 0 {
                "hold"
            } else {
                self.pick(&ADDRESSES)
            };
            (name, intent(text, &object.namespace, true))
        };
        let intents = names.into_iter().map(pick).collect();
        self.submit(
            vec![DesiredRecords {
                intents,
                ..DesiredRecords::new(object)
            }],
            Certainty::Witnessed,
        );
    }

    /// As the operator does, once the engine reports that nothing is left of an object.
    pub fn free_finalizers(&mut self) {
        let is_free = |object| {
            self.process
                .engine
                .report(object)
                .is_some_and(|report| report.left_behind.is_empty())
        };
        let deleting = self
            .objects
            .values()
            .filter(|request| request.deleting)
            .map(|request| &request.object);
        let free: Vec<_> = deleting.filter(|object| is_free(object)).cloned().collect();
        for object in free {
            self.check_nothing_is_left_of(&object);
            self.submit(vec![DesiredRecords::new(object)], Certainty::Witnessed);
        }
    }

    pub fn delete_all_objects(&mut self) {
        let requests = self
            .objects
            .keys()
            .cloned()
            .map(DesiredRecords::new)
            .collect();
        self.submit(requests, Certainty::Witnessed);
    }
}
