//! The HTTPProxy controller: follows the watches, and keeps the plans and the engine's requests
//! current.

mod certificates;
mod children;
mod claims;
mod echo;
mod evidence;
mod generate;
mod lapse;
mod origins;
mod plan;
mod reconcile;
mod routing;
mod status;

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use zonewright_api::condition::ConditionUpdate;
use zonewright_api::proxy::{CANONICAL, PROXY};
use zonewright_core::Reason;
use zonewright_core::{Certainty, Hold, HoldCause, Intent, Kind, ObjectRef};
use zonewright_core::{DesiredRecords, Name};
use zonewright_runtime::SyncGuard;
use zonewright_runtime::{Key, Lifecycle, Queue, Seen, Store};
use zonewright_watch::Target;
use zonewright_zones::Context;

use self::children::{Children, ENDPOINT_SLICE, GATEWAY, HTTP_ROUTE, SERVICE, TLS_POLICY};
use self::claims::{Bid, Ownership};
use self::claims::{Claims, HostnameClaim};
use self::echo::Echoes;
use self::plan::{Plan, Proxy};
use crate::domains::Stored;
use crate::{Serving, follow_undecodable, introduce, optional, update};
use crate::{Settings, items, names};

static KINDS: [&Kind; 2] = [&PROXY, &CANONICAL];
const WIDTH: usize = 8;
/// News of zones comes with every record, so it is gathered.
const GATHER: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Planner {
    /// Every proxy has been listed. Before that, a hostname's holder may be among the missing.
    is_primed: bool,
    claims: Claims,
    plans: HashMap<Key, Arc<Plan>>,
    /// Those with a hostname that they do not have.
    withholding: HashSet<Key>,
    /// Those that wait for a zone to show what they have had.
    awaiting_zones: HashSet<Key>,
    /// Nobody asked for their names to go, so they are planned as if absent, which brings in the
    /// brake.
    going_with_crd: HashSet<Key>,
    /// The lapsed hostnames that each has given up, until its status says so.
    let_go: HashMap<Key, BTreeSet<Name>>,
}

pub struct Proxies<'a> {
    context: &'a Context,
    settings: &'a Settings,
    serving: Option<&'a Serving>,
    /// The GatewayClass, and the shared Gateway.
    class: Store<Arc<Value>>,
    shared_gateway: Store<Arc<Value>>,
    origins: origins::Origins,
    domains: &'a Store<Arc<Stored>>,
    store: Store<Arc<Proxy>>,
    children: Children<'a>,
    certificates: Store<ConditionUpdate>,
    planner: Mutex<Planner>,
    echoes: Echoes,
    queue: Queue,
}

impl<'a> Proxies<'a> {
    pub fn new(
        context: &'a Context,
        settings: &'a Settings,
        domains: &'a Store<Arc<Stored>>,
    ) -> Self {
        let (store, certificates, planner, echoes, queue) = Default::default();
        Self {
            context,
            settings,
            serving: settings.serving.as_ref(),
            class: Store::default(),
            shared_gateway: Store::default(),
            origins: origins::Origins::default(),
            domains,
            children: Children::new(context),
            store,
            certificates,
            planner,
            echoes,
            queue,
        }
    }

    fn has_issuer(&self) -> bool {
        self.serving.is_some_and(|serving| serving.issuer.is_some())
    }

    pub async fn run(&self, sync_guard: Arc<SyncGuard>) {
        let context = self.context;
        let keep = |object| Arc::new(Proxy::new(object, self.serving));
        let follow = self.store.follow_closely(
            context.api().clone(),
            optional("httpproxies"),
            keep,
            |key, old, new, seen| {
                self.on_change(key, old.map(|old| &**old), new.map(|new| &**new), seen);
            },
        );
        let domains_listed = async {
            self.domains.synced().await;
            self.replan(self.store.keys(), None);
        };
        let work = async {
            self.domains.tried().await;
            if self.serving.is_some() {
                tokio::join!(self.children.tried(), self.class.tried());
            }
            let prime = || {
                self.planner.lock().is_primed = true;
                self.replan(self.store.keys(), None);
            };
            introduce(context, &self.store, &KINDS, sync_guard, prime).await;
            context.startup.opened().await;
            if self.has_issuer() {
                self.certificates.tried().await;
            }
            tokio::join!(
                self.follow_engine(),
                follow_undecodable(context, &self.store, &KINDS),
                context
                    .leader
                    .on_election(|| self.queue.extend(self.store.keys())),
                self.queue
                    .run("HTTPProxy", WIDTH, |key| self.reconcile(key)),
            );
        };
        tokio::join!(
            follow,
            domains_listed,
            self.follow_children(),
            self.follow_certificates(),
            work
        );
    }

    fn on_change(&self, key: &Key, old: Option<&Proxy>, new: Option<&Proxy>, seen: Seen) {
        let is_deleting =
            |proxy: Option<&Proxy>| proxy.is_some_and(|proxy| proxy.object.metadata.is_deleting());
        if !is_deleting(new) {
            self.planner.lock().going_with_crd.remove(key);
        } else if seen == Seen::GoingWithCrd && !is_deleting(old) {
            self.planner.lock().going_with_crd.insert(key.clone());
        }
        // Our own status decides which names it keeps, and a change to that is nobody's wish.
        let is_edited = old.zip(new).is_none_or(|(old, new)| {
            old.object.metadata.generation != new.object.metadata.generation
        });
        let is_witnessed =
            seen.certainty() == Certainty::Witnessed && (is_edited || is_deleting(new));
        self.replan(vec![key.clone()], is_witnessed.then_some(key));
    }

    async fn follow_children(&self) {
        let Some(serving) = self.serving else { return };
        let keys = |key: Option<Key>| key.map_or_else(|| self.store.keys(), |key| vec![key]);
        let follow = |kind| {
            self.children
                .follow(kind, move |key| self.queue.extend(keys(key)))
        };
        tokio::join!(
            self.children
                .follow(&GATEWAY, |key| self.replan(keys(key), None)),
            self.follow_one(&self.class, "gatewayclasses", None, &serving.gateway_class),
            async {
                if let Some(shared) = &serving.shared_gateway {
                    self.follow_one(
                        &self.shared_gateway,
                        "gateways",
                        Some(&shared.namespace),
                        &shared.name,
                    )
                    .await;
                }
            },
            follow(&children::LISTENER_SET),
            follow(&HTTP_ROUTE),
            follow(&SERVICE),
            follow(&ENDPOINT_SLICE),
            follow(&TLS_POLICY),
        );
    }

    /// Follows an object that every proxy depends on.
    async fn follow_one(
        &self,
        store: &Store<Arc<Value>>,
        plural: &'static str,
        namespace: Option<&str>,
        name: &str,
    ) {
        let target = Target {
            namespace: namespace.map(str::to_owned),
            field_selector: Some(format!("metadata.name={name}")),
            optional: true,
            ..Target::new(children::GATEWAY_API, "v1", plural)
        };
        // A shared Gateway counts its routes, which must not have every proxy planned again.
        let keep = |object: kube::api::DynamicObject| {
            let (spec, status) = (&object.data["spec"], &object.data["status"]);
            Arc::new(
                serde_json::json!({"spec": {"controllerName": spec["controllerName"]},
                "status": {"addresses": status["addresses"], "supportedFeatures": status["supportedFeatures"]}}),
            )
        };
        let follow = store.follow(self.context.api().clone(), target, keep, |_, old, new| {
            if old != new {
                self.replan(self.store.keys(), None);
            }
        });
        let listed = async {
            store.synced().await;
            self.replan(self.store.keys(), None);
        };
        tokio::join!(follow, listed);
    }

    fn class(&self) -> Arc<Value> {
        self.class.filter(|_| true).pop().unwrap_or_default()
    }

    /// The hostname that the zone shows the proxy to have had, under whichever owner id, or else a
    /// new one. `None` until the zone has been read.
    fn canonical_of(&self, proxy: &Proxy) -> Option<Name> {
        let Context {
            settings, engine, ..
        } = self.context;
        let key = &proxy.key;
        let label = names::label(&key.name, [&*settings.owner, &key.namespace, &key.name]);
        let fresh = self.serving?.domain.child(&label).ok()?;
        let object = proxy.canonical_object(&settings.namespace);
        let zone = engine
            .home_of(&DesiredRecords::new(object.clone()), &fresh)
            .ok()?;
        let (prefix, _) = label.rsplit_once('-')?;
        Some(engine.marked_for(&zone, prefix, &object)?.unwrap_or(fresh))
    }

    /// A status is lost in a restore, and the marks are not. Returns whether each hostname's zone
    /// has been read.
    fn heed_marks(&self, key: &Key, bids: &mut BTreeMap<Name, Bid>) -> bool {
        let engine = &self.context.engine;
        let object = ObjectRef::new(&PROXY, key.namespace.clone(), key.name.clone());
        let asker = DesiredRecords {
            domain_verified: true,
            ..DesiredRecords::new(object.clone())
        };
        let mut is_all_read = true;
        for (name, bid) in bids.iter_mut().filter(|(_, bid)| !bid.is_recorded) {
            let Ok(zone) = engine.home_of(&asker, name) else {
                continue;
            };
            let is_marked = engine.is_marked_for(&zone, name, &object);
            bid.is_marked = is_marked == Some(true);
            is_all_read &= is_marked.is_some();
            // A zone that fails says so on the name, which it cannot while that is undecided.
            let is_loading = || {
                engine
                    .zone_report(&zone)
                    .and_then(|report| report.error)
                    .is_none_or(|error| error.reason == Reason::Pending)
            };
            if is_marked.is_none() && bid.ownership == Ownership::Proven && is_loading() {
                bid.ownership =
                    Ownership::Undecided(format!("DNSZone {zone} has not been read yet"));
            }
        }
        is_all_read
    }

    async fn follow_certificates(&self) {
        if !self.has_issuer() {
            return;
        }
        let changed = |key: &Key, _: Option<&_>, _: Option<&_>| {
            let proxy = generate::proxy_of_certificate(&key.name);
            self.queue
                .extend(proxy.map(|proxy| Key::new(key.namespace.clone(), proxy)));
        };
        self.certificates
            .follow(
                self.context.api().clone(),
                certificates::target(),
                certificates::update,
                changed,
            )
            .await;
    }

    async fn follow_engine(&self) {
        let proxy_of = |object: &ObjectRef| match object.name.split_once('/') {
            Some((namespace, name)) if *object.kind == CANONICAL => Some(Key::new(namespace, name)),
            _ => (*object.kind == PROXY)
                .then(|| Key::new(object.namespace.clone(), object.name.clone())),
        };
        let mut changes = self.context.engine.subscribe();
        loop {
            let changed = changes.next().await;
            self.queue
                .extend(changed.objects.iter().filter_map(proxy_of));
            if !changed.zones.is_empty() {
                let awaiting_zones = self.planner.lock().awaiting_zones.iter().cloned().collect();
                self.replan(awaiting_zones, None);
                // The engine has no news of a name that it was not asked for, though its zone may
                // have come or gone.
                for key in self.planner.lock().withholding.iter() {
                    self.queue.add_after(key.clone(), GATHER);
                }
            }
        }
    }

    pub fn on_domain_change(&self, namespace: &str) {
        if self.domains.sync_state().is_ok() {
            let proxies = self.store.within(namespace);
            self.replan(
                proxies.iter().map(|proxy| proxy.key.clone()).collect(),
                None,
            );
        }
    }

    /// `None` while Domains cannot be listed.
    fn domains_in(&self, namespace: &str) -> Option<Vec<Arc<Stored>>> {
        self.domains.sync_state().ok()?;
        Some(self.domains.within(namespace))
    }

    fn address_of(&self, key: &Key) -> Intent {
        let (store, gateway) = match self
            .serving
            .and_then(|serving| serving.shared_gateway.as_ref())
        {
            Some(shared) => (&self.shared_gateway, self.shared_gateway.get(shared)),
            None => (
                self.children.store(&GATEWAY),
                self.children.of(&GATEWAY, key),
            ),
        };
        match store.sync_state() {
            Ok(()) => plan::address_of(gateway.as_deref()),
            Err(error) => {
                let why = error.map_or("Gateways are not being read".into(), |why| {
                    format!("Gateways cannot be read: {why}")
                });
                Intent::Hold(Hold::new(HoldCause::Unreadable, why))
            }
        }
    }

    /// Plans these proxies and their rivals anew. The engine hears of a hostname's hand-over in one
    /// piece. `edited` is the proxy that somebody was seen to edit or delete. What any other loses
    /// is inferred.
    fn replan(&self, keys: Vec<Key>, edited: Option<&Key>) {
        let Planner {
            is_primed: true,
            claims,
            plans,
            withholding,
            awaiting_zones,
            going_with_crd,
            let_go,
        } = &mut *self.planner.lock()
        else {
            return;
        };
        let proxy = |key: &Key| {
            let proxy = self
                .store
                .get(key)
                .filter(|_| !going_with_crd.contains(key))?;
            let found = proxy
                .canonical
                .is_none()
                .then(|| self.canonical_of(&proxy))
                .flatten();
            Some(found.map_or(proxy.clone(), |canonical| Arc::new(proxy.named(canonical))))
        };
        let_go.retain(|key, names| {
            let recorded = self
                .store
                .get(key)
                .map(|proxy| proxy.recorded())
                .unwrap_or_default();
            names.retain(|name| recorded.contains(name));
            !names.is_empty()
        });
        let replanned: HashSet<_> = keys.iter().collect();
        let mut unread = HashSet::new();
        let mut bids = |key: &Key| {
            let mut bids = proxy(key)?.bids(
                self.domains_in(&key.namespace).as_deref(),
                self.settings.grace,
                let_go.get(key),
            );
            let is_all_read = self.heed_marks(key, &mut bids);
            unread.extend((!is_all_read).then(|| key.clone()));
            Some(bids)
        };
        let affected = claims.update(
            keys.iter()
                .map(|key| (key.clone(), bids(key).unwrap_or_default()))
                .collect(),
        );
        let mut updates = Vec::new();
        for key in &affected {
            let hostname_claims = claims.hostname_claims(key);
            let home = &self.context.settings.namespace;
            if hostname_claims.values().all(HostnameClaim::is_held) {
                withholding.remove(key);
            } else {
                withholding.insert(key.clone());
            }
            let new = proxy(key).map(|proxy| {
                Arc::new(Plan::new(
                    proxy,
                    hostname_claims,
                    self.address_of(key),
                    home,
                ))
            });
            let is_unnamed = new
                .as_ref()
                .is_some_and(|new| new.proxy.canonical.is_none() && self.serving.is_some());
            if is_unnamed || unread.contains(key) {
                awaiting_zones.insert(key.clone());
            } else if replanned.contains(key) {
                awaiting_zones.remove(key);
            }
            let old = match &new {
                Some(new) => plans.insert(key.clone(), new.clone()),
                None => plans.remove(key),
            };
            let [old, new] = [&old, &new].map(|plan| {
                plan.as_ref()
                    .map_or([None; 2], |plan| plan.desired_records().map(Some))
            });
            let certainty = if edited == Some(key) {
                Certainty::Witnessed
            } else {
                Certainty::Inferred
            };
            updates.extend(
                old.into_iter()
                    .zip(new)
                    .filter_map(|(old, new)| update(old, new, certainty)),
            );
        }
        self.context.engine.submit(updates);
        self.queue.extend(affected);
    }
}
