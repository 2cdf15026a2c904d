//! All objects and zones, and which names of which object are placed in which zone.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;
use smallvec::SmallVec;
use tokio::time::Instant;
use zonewright_core::ownership::Holder;
use zonewright_core::route::{Placement, Router};
use zonewright_core::routing::Health;
use zonewright_core::{Certainty, ChangeGroup, DesiredRecords, Kind, Name, ObjectRef, Severity, Update, ZoneId};

use crate::subscription::News;
use crate::worker::Post;
use crate::zone::{Part, Zone};
use crate::{Settings, Subscription, ZoneSetup};

pub(crate) struct Object {
    pub request: Arc<DesiredRecords>,
    /// The slots that it was placed in. It may have left some since.
    pub places: SmallVec<[(ZoneId, Name); 1]>,
}

pub(crate) struct State {
    pub settings: Settings,
    pub is_open: bool,
    pub objects: IndexMap<ObjectRef, Object>,
    pub zones: BTreeMap<ZoneId, Box<Zone>>,
    pub router: Router,
    /// Every kind that has been reported, with the reason if it cannot be listed.
    pub kinds: BTreeMap<&'static Kind, Option<Arc<str>>>,
    /// Objects that have a say on names that they do not list: they are leaving, or hold their unlisted names.
    pub unlisting: HashMap<Holder, ObjectRef>,
    /// What health checks have found of each object's values.
    pub health: BTreeMap<ObjectRef, BTreeMap<Name, Health>>,
    pub news: News,
}

/// What a zone sees while it works: everything but itself.
pub(crate) struct World<'a> {
    pub state: &'a mut State,
    pub now: Instant,
}

impl State {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            is_open: false,
            objects: IndexMap::new(),
            zones: BTreeMap::new(),
            router: Router::default(),
            kinds: BTreeMap::new(),
            unlisting: HashMap::new(),
            health: BTreeMap::new(),
            news: News::new(),
        }
    }

    pub fn open(&mut self) {
        self.is_open = true;
        self.zones.values_mut().for_each(|zone| zone.wake());
    }

    pub fn is_settled(&self) -> bool {
        self.is_open && self.zones.values().all(|zone| zone.is_settled())
    }

    pub fn subscribe(&mut self) -> Subscription {
        self.news.subscribe(self.objects.keys().cloned().collect(), self.zones.keys().cloned().collect())
    }

    /// Another replica may have written since we last looked.
    pub fn distrust_mirrors(&mut self) {
        self.zones.values_mut().for_each(|zone| zone.distrust_mirror());
    }

    /// `None` if the zone was removed.
    pub fn with_zone<T>(
        &mut self,
        post: &Post,
        now: Instant,
        act: impl FnOnce(&mut Zone, &mut World<'_>) -> T,
    ) -> Option<T> {
        if post.removed.is_cancelled() {
            return None;
        }
        let (id, mut zone) = self.zones.remove_entry(&post.id)?;
        let result = act(&mut zone, &mut World { state: self, now });
        self.zones.insert(id, zone);
        Some(result)
    }

    pub fn planned(&mut self, now: Instant) -> Vec<(ZoneId, ChangeGroup)> {
        let posts: Vec<_> = self.zones.values().map(|zone| zone.post.clone()).collect();
        let of_zone = |post: Arc<Post>| {
            let groups = self.with_zone(&post, now, Zone::planned).unwrap_or_default();
            groups.into_iter().map(move |group| (post.id.clone(), group))
        };
        posts.into_iter().flat_map(of_zone).collect()
    }

    pub fn update(&mut self, update: Update) {
        match update {
            Update::Apply(request, certainty) => self.ask(request, certainty),
            Update::Withdraw(object, certainty) => self.withdraw(&object, certainty),
            Update::KindUnknown(kind, why) => self.set_kind(kind, Some(why)),
            Update::KindKnown(kind) => self.set_kind(kind, None),
        }
    }

    fn set_kind(&mut self, kind: &'static Kind, trouble: Option<Arc<str>>) {
        if self.kinds.insert(kind, trouble.clone()).flatten() != trouble {
            self.zones.values_mut().for_each(|zone| zone.review_strays());
        }
    }

    pub fn set_health(&mut self, object: &ObjectRef, name: &Name, health: Health) {
        let Some(Object { places, .. }) = self.objects.get(object) else { return };
        let names = self.health.entry(object.clone()).or_default();
        if names.get(name).map_or(health.is_empty(), |known| *known == health) {
            return;
        }
        names.insert(name.clone(), health);
        names.retain(|_, health| !health.is_empty());
        for (id, _) in places.iter().filter(|(_, placed)| placed == name) {
            self.zones.entry(id.clone()).and_modify(|zone| zone.reconsider(name));
        }
        self.news.object(object);
    }

    fn withdraw(&mut self, object: &ObjectRef, certainty: Certainty) {
        self.health.remove(object);
        let Some(old) = self.take(object) else { return };
        // An ownership record of ExternalDNS's that has lost its record is kept for as long as its object.
        if let Some(holder) = object.resource_label().map(Holder::Resource) {
            self.zones.values_mut().for_each(|zone| zone.review_strays_of(&holder));
        }
        for (id, name) in &old.places {
            if let Some(zone) = self.zones.get_mut(id) {
                zone.dismiss(name, object, certainty);
            }
        }
    }

    fn take(&mut self, object: &ObjectRef) -> Option<Object> {
        self.news.object(object);
        let old = self.objects.swap_remove(object)?;
        if speaks_for_unlisted(&old.request) {
            Holder::forms_of(object).for_each(|holder| drop(self.unlisting.remove(&holder)));
        }
        Some(old)
    }

    fn ask(&mut self, request: Arc<DesiredRecords>, certainty: Certainty) {
        let object = &request.object;
        self.kinds.entry(object.kind).or_default();
        let old = self.take(object);
        self.log_faults(&request, old.as_ref().map(|old| &*old.request));
        let certainty = if request.deleting { Certainty::Witnessed } else { certainty };
        // Only of an object that we saw arrive do we know that it has published nothing.
        let is_new = self.is_open && certainty == Certainty::Witnessed;

        let mut places = BTreeSet::new();
        for (name, _) in &request.intents {
            for (config, role) in self.router.route(&request, name).zones {
                let Some(zone) = self.zones.get_mut(&config.id) else { continue };
                // A former zone that has the name finds that out from its marks.
                if !(request.deleting && matches!(role, Placement::Previous | Placement::Unselected)) {
                    let part = if request.deleting { Part::Gone(certainty) } else { Part::Asks(role) };
                    if certainty == Certainty::Witnessed {
                        zone.witness_edit(name, &request);
                    }
                    zone.place(name, &request, part, is_new);
                    places.insert((config.id.clone(), name.clone()));
                }
            }
        }
        if let Some(old) = old {
            for (id, name) in old.places {
                let Some(zone) = self.zones.get_mut(&id) else { continue };
                let place = (id, name);
                if !places.contains(&place) && zone.carry_over(&place.1, &old.request, &request, certainty) {
                    places.insert(place);
                }
            }
        }
        if speaks_for_unlisted(&request) {
            for holder in Holder::forms_of(object) {
                for (id, zone) in &mut self.zones {
                    places.extend(zone.claim_strays(&holder, &request).into_iter().map(|name| (id.clone(), name)));
                }
                self.unlisting.insert(holder, object.clone());
            }
        }
        self.objects.insert(object.clone(), Object { request, places: places.into_iter().collect() });
    }

    /// Faults that no zone will see, and so none will log.
    fn log_faults(&self, request: &DesiredRecords, old: Option<&DesiredRecords>) {
        let object = &request.object;
        for name in request.misspelled.iter().filter(|name| old.is_none_or(|old| !old.misspelled.contains(name))) {
            tracing::warn!(%object, name = name.text, reason = "Invalid", "{}", name.message);
        }
        if let Some(hold) = request.hold_all.as_ref().filter(|_| old.is_none_or(|old| old.hold_all != request.hold_all))
        {
            tracing::warn!(%object, "keeping what it has published: {}", hold.message);
        }
        let is_new = |name: &&Name| self.is_open && old.is_none_or(|old| old.intent(name).is_none());
        for name in request.intents.iter().map(|(name, _)| name).filter(|name| request.authored && is_new(name)) {
            let no_zone_reason = self.router.route(request, name).no_zone_reason;
            if let Some(outcome) = no_zone_reason.filter(|outcome| outcome.severity() == Severity::Failed) {
                tracing::warn!(%object, %name, reason = %outcome.reason, "{}", outcome.message);
            }
        }
    }

    /// Returns the posts of the zones that are new.
    pub fn set_zones(&mut self, setups: Vec<ZoneSetup>) -> Vec<Arc<Post>> {
        let mut old_zones = std::mem::take(&mut self.zones);
        let mut router = Router::default();
        let (mut posts, mut rerouted) = (Vec::new(), BTreeSet::new());
        for setup in setups {
            let (id, apex) = (setup.config.id.clone(), setup.config.apex.clone());
            if self.zones.contains_key(&id) {
                continue;
            }
            let is_same = old_zones.get(&id).is_some_and(|zone| zone.config.apex == apex);
            let kept = if is_same { old_zones.remove(&id) } else { None };
            let mut zone = kept.unwrap_or_else(|| Box::new(Zone::new(&setup)));
            if !is_same {
                posts.push(zone.post.clone());
                self.news.zone(&id);
            }
            if zone.configure(setup, &self.news) || !is_same {
                rerouted.insert(apex);
            }
            router.add(zone.config.clone(), zone.is_private);
            self.zones.insert(id, zone);
        }
        for (id, zone) in old_zones {
            zone.post.removed.cancel();
            self.news.zone(&id);
            rerouted.insert(zone.config.apex.clone());
        }
        self.router = router;
        self.reroute(&rerouted);
        posts
    }

    /// Places again the objects that have names in or below `apexes`.
    fn reroute(&mut self, apexes: &BTreeSet<Name>) {
        if apexes.is_empty() {
            return;
        }
        let is_touched = |name: &Name| name.ancestors().any(|ancestor| apexes.contains(ancestor));
        let touched = self.objects.values().filter(|object| {
            let listed = object.request.intents.iter().map(|(name, _)| name);
            listed.chain(object.places.iter().map(|(_, name)| name)).any(is_touched)
        });
        let requests: Vec<_> = touched.map(|object| object.request.clone()).collect();
        requests.into_iter().for_each(|request| self.ask(request, Certainty::Inferred));
        for zone in self.zones.values_mut() {
            apexes.iter().for_each(|apex| zone.review(apex));
        }
    }
}

fn speaks_for_unlisted(request: &DesiredRecords) -> bool {
    request.deleting || request.hold_all.is_some() || !request.misspelled.is_empty() || request.newer_reading.is_some()
}
