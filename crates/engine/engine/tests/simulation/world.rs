//! One seed's clusters, objects and zones, and the processes that serve them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use zonewright_core::{Capabilities, Certainty, DesiredRecords, Name, ObjectRef, Update, ZoneId};
use zonewright_engine::{Account, Engine, Settings, ZoneMode};

use crate::features::{self, Feature};
use crate::ledger::{End, Event};
use crate::objects::{PEER, PEERS_NAMESPACE, PLATFORM, TENANTS, describe, name};
use crate::provider::Connection;
use crate::site::Site;
use crate::store::Author;
use crate::zones::{Granted, INTERNAL, Life, Zone};

/// Dropping it kills it.
pub struct Process {
    pub engine: Engine,
    connections: Vec<Arc<Connection>>,
    /// One for each zone.
    pub accounts: Vec<Arc<Account>>,
}

impl Process {
    pub fn new(settings: &Settings, zones: &[Zone], author: Author) -> Self {
        let connections: Vec<_> = zones
            .iter()
            .map(|zone| Connection::new(&zone.site, author))
            .collect();
        let accounts = connections
            .iter()
            .map(|connection| Account::new(connection.clone()))
            .collect();
        Self {
            engine: Engine::new(settings.clone()),
            connections,
            accounts,
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        for connection in self.connections.iter() {
            connection.cut();
        }
    }
}

pub struct World {
    seed: u64,
    is_replay: bool,
    started: Instant,
    pub rng: Rng,
    pub features: Vec<Feature>,
    pub settings: Settings,
    pub is_native: bool,
    /// Each owner id that our cluster has had. It takes over from all but the last.
    pub owners: Vec<Author>,
    pub grants: BTreeMap<&'static str, Granted>,
    /// The first is the public zone of the domain.
    pub zones: Vec<Zone>,
    /// The names that objects compete for.
    pub hosts: Vec<Name>,
    /// Of both clusters.
    pub objects: BTreeMap<ObjectRef, DesiredRecords>,
    /// As it should be, whichever of it exists.
    pub fleet: Vec<DesiredRecords>,
    pub process: Process,
    /// A second replica, which leads.
    pub replica: Option<Process>,
    pub peer: Option<Process>,
    /// Faults have stopped, and everybody has had time to notice.
    pub is_calm: bool,
}

pub fn pick_capabilities(rng: &mut Rng, lists_zone: bool) -> Capabilities {
    Capabilities {
        atomic: rng.u8(..3) > 0,
        compare_and_swap: rng.bool(),
        reads_names: rng.bool() || !lists_zone,
        lists_zone,
        max_changes: 64,
        probe_every: Some(Duration::from_secs(10)),
        read_every: Duration::from_secs(600),
        deadline: Duration::from_secs(5),
        ..Capabilities::basic()
    }
}

impl World {
    pub async fn new(seed: u64, is_replay: bool) -> Self {
        fastrand::seed(seed);
        let mut rng = Rng::with_seed(seed);
        let is_native = rng.u8(..4) > 0;
        let features = features::pick(&mut rng, is_native);
        let has = |feature| features.contains(&feature);
        let mut settings = Settings::default();
        if has(Feature::HoldLimit) {
            settings.hold_limit = Duration::from_secs(900);
        }
        let owner = "east";
        let mut hosts: Vec<_> = ["a", "b", "c", "d"][..rng.usize(1..=4)]
            .iter()
            .map(|host| name(host))
            .collect();
        let mut zone = |id: &str, apex: &str, view| {
            let apex = Name::parse(apex).unwrap();
            let capabilities = pick_capabilities(&mut rng, !has(Feature::Unlisted));
            let mut site = Site::new(
                apex.clone(),
                capabilities,
                owner,
                is_native,
                settings.hold_limit,
            );
            site.log = is_replay.then(Vec::new);
            let site = Arc::new(Mutex::new(site));
            let id = ZoneId::of(PLATFORM, id);
            Zone {
                site,
                apex,
                view,
                id,
                former_id: None,
                life: Life::Live,
                approved: BTreeMap::new(),
            }
        };
        let mut zones = vec![zone("public", "z.test", None)];
        zones.extend(has(Feature::Views).then(|| zone(INTERNAL, "z.test", Some(INTERNAL))));
        zones.extend(has(Feature::Child).then(|| zone("child", "eu.z.test", None)));
        hosts.extend(
            has(Feature::Child)
                .then(|| [name("a.eu"), name("b.eu")])
                .into_iter()
                .flatten(),
        );
        if has(Feature::Peer) {
            zones[0].site.lock().shared = vec![name("s"), name("t")];
        }
        let mut world = Self {
            seed,
            is_replay,
            started: Instant::now(),
            process: Process::new(&settings, &zones, owner),
            rng,
            features,
            settings,
            is_native,
            owners: vec![owner],
            grants: TENANTS.map(|namespace| (namespace, Granted::All)).into(),
            zones,
            hosts,
            objects: BTreeMap::new(),
            fleet: Vec::new(),
            replica: None,
            peer: None,
            is_calm: false,
        };
        world.begin().await;
        world
    }

    async fn begin(&mut self) {
        self.tell(|| format!("{:?}, native: {}", self.features, self.is_native));
        for zone in &self.zones {
            let Capabilities {
                atomic,
                compare_and_swap,
                reads_names,
                ..
            } = zone.site.lock().capabilities;
            self.tell(|| {
                format!(
                    "{}: atomic {atomic}, swaps {compare_and_swap}, names {reads_names}",
                    zone.id
                )
            });
        }
        self.configure();
        self.process.engine.open();
        if self.has(Feature::Peer) {
            self.start_peer();
        }
        if self.has(Feature::Fleet) {
            self.create_fleet();
        }
        if self.has(Feature::Child) && self.rng.bool() {
            self.toggle_delegation();
        }
        self.pass("start", Duration::from_secs(10)).await;
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from[self.rng.usize(..from.len())].clone()
    }

    pub fn tell(&self, story: impl FnOnce() -> String) {
        if self.is_replay {
            println!("{:8.3} {}", self.started.elapsed().as_secs_f64(), story());
        }
    }

    #[track_caller]
    pub fn fail(&self, fault: &str) -> ! {
        for report in self.process.engine.reports() {
            for said in report.names.iter().chain(&report.left_behind) {
                self.tell(|| {
                    format!(
                        "{} reads {:?} at {}",
                        report.desired.object, said.outcome, said.name
                    )
                });
            }
        }
        panic!("seed {} {:?}: {fault}", self.seed, self.features)
    }

    /// Ours, whether they lead or not.
    fn replicas(&self) -> impl Iterator<Item = &Process> {
        [&self.process].into_iter().chain(&self.replica)
    }

    /// Tells every process of the zones as they are now.
    pub fn configure(&self) {
        for process in self.replicas() {
            self.assign(process, ZoneMode::Write);
        }
        if let Some(peer) = &self.peer {
            peer.engine
                .set_zones(vec![self.zones[0].peers_setup(&peer.accounts[0])]);
        }
    }

    pub fn assign(&self, process: &Process, mode: ZoneMode) {
        process
            .engine
            .set_zones(self.setups(&process.accounts, mode));
    }

    /// A process of our cluster that knows the zones, and no object yet.
    pub fn new_process(&self) -> Process {
        let process = Process::new(&self.settings, &self.zones, self.owners.last().unwrap());
        self.assign(&process, ZoneMode::Write);
        process
    }

    /// What a process of our cluster, or of the peer's, finds when it lists the objects.
    pub fn listing(&self, of_the_peer: bool) -> Vec<Update> {
        let listed = self
            .objects
            .values()
            .filter(|request| is_the_peers(&request.object) == of_the_peer);
        listed
            .map(|request| Update::Apply(request.clone().into(), Certainty::Inferred))
            .collect()
    }

    pub fn start_peer(&mut self) {
        self.peer = Some(Process::new(&self.settings, &self.zones[..1], PEER));
        self.configure();
        let engine = &self.peer.as_ref().unwrap().engine;
        engine.submit(self.listing(true));
        engine.open();
    }

    /// Writes in each zone's ledger what is wished now.
    pub fn keep_ledgers(&self, event: &Event) {
        for zone in &self.zones {
            zone.site.lock().record(self.wishes(zone), event);
        }
        self.weigh_the_child();
        if self.has(Feature::Views) {
            self.note_contests_across_views();
        }
    }

    fn note_contests_across_views(&self) {
        let mut askers = BTreeMap::<_, BTreeSet<_>>::new();
        for zone in &self.zones {
            for (name, entry) in &zone.site.lock().ledger.entries {
                askers.entry(name.clone()).or_default().extend(
                    entry
                        .asks
                        .iter()
                        .map(|ask| ask.wish.object.namespace.clone()),
                );
            }
        }
        askers.retain(|_, namespaces| namespaces.len() > 1);
        for zone in &self.zones {
            zone.site
                .lock()
                .contested_across_views
                .extend(askers.keys().cloned());
        }
    }

    /// Changes objects, and tells the processes. A request for nothing is an object that is gone.
    pub fn submit(&mut self, requests: Vec<DesiredRecords>, certainty: Certainty) {
        let end = if certainty == Certainty::Witnessed {
            End::Witnessed
        } else {
            End::Inferred
        };
        let mut event = Event {
            end,
            changed: BTreeSet::new(),
            deleted: BTreeSet::new(),
        };
        for request in requests {
            self.tell(|| format!("{certainty:?}: {}", describe(&request)));
            let object = request.object.clone();
            event.changed.insert(object.clone());
            if request.retain {
                for zone in self.zones.iter() {
                    zone.site.lock().ledger.note_retaining(&request);
                }
            }
            if request.deleting || request.intents.is_empty() {
                event.deleted.insert(object.clone());
            }
            let update = if request.intents.is_empty() {
                self.objects.remove(&object);
                Update::Withdraw(object.clone(), certainty)
            } else {
                self.objects.insert(object.clone(), request.clone());
                Update::Apply(request.into(), certainty)
            };
            match self.peer.as_ref().filter(|_| is_the_peers(&object)) {
                Some(peer) => peer.engine.submit([update]),
                None => {
                    for process in self.replicas() {
                        process.engine.submit([update.clone()]);
                    }
                }
            }
        }
        self.keep_ledgers(&event);
    }

    /// Whether the engine knows the zone as it is, and has done all that it means to there.
    pub fn is_at_rest(&self, zone: &Zone) -> bool {
        let rests = |engine: &Engine, id: &ZoneId| {
            engine
                .zone_report(id)
                .is_some_and(|report| report.settled && report.error.is_none())
                && engine.refusals().is_empty()
        };
        let site = zone.site.lock();
        !(site.is_unsettled_by_others()
            || site.is_observed
            || site.is_hidden_from_us
            || site.denied.is_some())
            && zone.life != Life::Absent
            && zone.ids().all(|id| rests(&self.process.engine, id))
            && self
                .peer
                .iter()
                .all(|peer| rests(&peer.engine, &self.zones[0].peers_id()))
    }

    /// Lets time pass, checks the promises, and does what the operator would.
    pub async fn pass(&mut self, story: &str, time: Duration) {
        self.tell(|| format!("{story}; {time:?} pass"));
        sleep(time).await;
        for zone in &self.zones {
            let log = zone.site.lock().log.as_mut().map(std::mem::take);
            for line in log.iter().flatten() {
                self.tell(|| format!("    {}: {line}", zone.id));
            }
        }
        self.check();
        self.note_rest();
        self.free_finalizers();
        self.forget_emptied_zones();
    }

    fn note_rest(&self) {
        for zone in self.zones.iter().filter(|zone| self.is_at_rest(zone)) {
            let site = &mut *zone.site.lock();
            site.note_rest();
            let braked: Vec<_> = zone
                .ids()
                .filter_map(|id| self.process.engine.zone_report(id)?.braked)
                .collect();
            if braked.is_empty() && zone.life == Life::Live && zone.former_id.is_none() {
                self.check_nothing_lingers(site);
            }
            site.losses.is_approved &= !braked.is_empty();
            for braked in &braked {
                self.tell(|| {
                    format!(
                        "    {}: {} names are braked as {}",
                        zone.id,
                        braked.names.len(),
                        braked.digest
                    )
                });
                if !site.losses.is_approved {
                    site.note_braked(&braked.names);
                }
            }
        }
    }
}

fn is_the_peers(object: &ObjectRef) -> bool {
    *object.namespace == *PEERS_NAMESPACE
}
