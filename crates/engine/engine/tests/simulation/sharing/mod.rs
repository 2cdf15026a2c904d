//! Two tenants and a stranger share names by type and TXT by value, in a public zone at two
//! providers and in an internal view. Each value is used once, so whatever is stored tells who
//! asked for it, and for where.

mod invariants;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use zonewright_core::*;
use zonewright_engine::Settings;

use crate::objects::{PLATFORM, TENANTS, describe, name, object, record};
use crate::site::{CALM, Site};
use crate::steps::{FAULTS, PAUSES};
use crate::store::Value;
use crate::world::{Process, pick_capabilities};
use crate::zones::{INTERNAL, Life, Zone};

const OWNER: &str = "east";
const HOSTS: [&str; 2] = ["a", "b"];
const VIEWS: [&[&str]; 3] = [&["default"], &[INTERNAL], &["default", INTERNAL]];

struct Origin {
    namespace: Arc<str>,
    /// Each view that the value has ever been fit for.
    views: BTreeSet<String>,
}

pub struct World {
    seed: u64,
    is_replay: bool,
    rng: Rng,
    /// The first two are copies.
    zones: Vec<Zone>,
    process: Process,
    /// What each namespace's objects inherit.
    inherited: BTreeMap<&'static str, &'static [&'static str]>,
    objects: BTreeMap<ObjectRef, DesiredRecords>,
    origins: BTreeMap<Value, Origin>,
    /// By zone.
    strangers: Vec<(usize, Name, Value)>,
    serial: u8,
}

fn view_of(zone: &Zone) -> &'static str {
    zone.view.unwrap_or("default")
}

/// What the object asks for that may go into the view.
fn fit_for(view: &str, request: &DesiredRecords) -> Vec<(Name, Value)> {
    let is_chosen = request
        .zones
        .iter()
        .flat_map(|choice| &choice.views)
        .any(|chosen| chosen == view);
    let mut fit = Vec::new();
    for (name, intent) in request.intents.iter().filter(|_| is_chosen) {
        let Intent::Publish(claim) = intent else {
            continue;
        };
        for set in claim.iter() {
            let is_private = set.values[0].to_string().starts_with("10.");
            fit.extend(
                (view == INTERNAL || !is_private)
                    .then(|| (name.clone(), (set.rtype, set.values[0].clone()))),
            );
        }
    }
    fit
}

impl World {
    pub async fn new(seed: u64, is_replay: bool) -> Self {
        fastrand::seed(seed);
        let mut rng = Rng::with_seed(seed);
        let zone = |(id, view)| {
            let apex = Name::parse("z.test").unwrap();
            let mut site = Site::new(
                apex.clone(),
                pick_capabilities(&mut rng, true),
                OWNER,
                true,
                Settings::default().hold_limit,
            );
            site.log = is_replay.then(Vec::new);
            let site = Arc::new(Mutex::new(site));
            Zone {
                site,
                apex,
                view,
                id: ZoneId::of(PLATFORM, id),
                former_id: None,
                life: Life::Live,
                approved: BTreeMap::new(),
            }
        };
        let zones = Vec::from([("one", None), ("two", None), (INTERNAL, Some(INTERNAL))].map(zone));
        let mut world = Self {
            seed,
            is_replay,
            rng,
            process: Process::new(&Settings::default(), &zones, OWNER),
            zones,
            inherited: TENANTS.map(|namespace| (namespace, VIEWS[0])).into(),
            objects: BTreeMap::new(),
            origins: BTreeMap::new(),
            strangers: Vec::new(),
            serial: 0,
        };
        world.restart();
        world.pass(Duration::from_secs(10)).await;
        world
    }

    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.rng.usize(..from.len())]
    }

    fn tell(&self, story: &str) {
        if self.is_replay {
            println!("{story}");
        }
    }

    fn configure(&self) {
        let setup = |(zone, account): (&Zone, _)| {
            let provider = Some(zone.id.to_string().into());
            zone.setup(
                ZoneConfig {
                    provider,
                    ..zone.plain_config(&zone.id, OWNER)
                },
                account,
            )
        };
        self.process.engine.set_zones(
            self.zones
                .iter()
                .zip(&self.process.accounts)
                .map(setup)
                .collect(),
        );
    }

    fn restart(&mut self) {
        self.tell("a process starts");
        self.process = Process::new(&Settings::default(), &self.zones, OWNER);
        self.configure();
        let listed = self
            .objects
            .values()
            .map(|request| Update::Apply(request.clone().into(), Certainty::Inferred));
        self.process.engine.submit(listed);
        self.process.engine.open();
    }

    pub async fn step(&mut self) {
        match self.rng.u8(..100) {
            0..45 => self.edit(),
            45..57 => self.annotate_a_namespace(),
            57..75 => {
                let (zone, fault) = (self.rng.usize(..3), self.pick(&FAULTS));
                self.tell(&format!("{fault:?} at {}", self.zones[zone].id));
                self.zones[zone].site.lock().faults.push_back(fault);
            }
            75..87 => self.write_as_a_stranger(),
            87..94 => self.restart(),
            94..97 => self.ask_during_an_outage().await,
            _ => self.calm_down().await,
        }
        let pause = Duration::from_millis(self.pick(&PAUSES));
        self.pass(pause).await;
    }

    /// `#` becomes a number that no value has had.
    fn fresh(&mut self, text: &str) -> RecordSet {
        self.serial += 1;
        record(Name::root(), &text.replace('#', &self.serial.to_string()))
    }

    fn edit(&mut self) {
        let object = object(self.pick(&TENANTS), self.pick(&["one", "two"]));
        let address = self.pick(&["A 192.0.2.#", "A 192.0.2.#", "A 10.0.0.#"]);
        let mut texts = vec![address, "MX 10 mail#.example", "TXT ours-#"];
        texts.retain(|_| self.rng.bool());
        let host = self.pick(&HOSTS);
        self.ask(object, host, &texts);
    }

    /// With no texts, the object is deleted.
    fn ask(&mut self, object: ObjectRef, host: &str, texts: &[&str]) {
        if texts.is_empty() {
            self.tell(&format!("{object} is deleted"));
            self.objects.remove(&object);
            return self
                .process
                .engine
                .submit([Update::Withdraw(object, Certainty::Witnessed)]);
        }
        let sets = texts.iter().map(|text| self.fresh(text));
        let claim = sets
            .map(|set| WantedSet {
                discovered: set.rtype == RecordType::A,
                ..WantedSet::new(set.rtype, None, set.values)
            })
            .collect();
        let created = self
            .objects
            .get(&object)
            .map_or(self.serial.into(), |old| old.created);
        let request = DesiredRecords {
            intents: vec![(name(host), Intent::Publish(claim))],
            created,
            ..DesiredRecords::new(object)
        };
        self.submit(request, Certainty::Witnessed);
    }

    fn submit(&mut self, mut request: DesiredRecords, certainty: Certainty) {
        let namespace = request.object.namespace.clone();
        let views = self.inherited[&*namespace]
            .iter()
            .map(ToString::to_string)
            .collect();
        request.zones = Some(Box::new(ZoneChoice {
            views,
            ..ZoneChoice::default()
        }));
        self.tell(&format!("{certainty:?}: {}", describe(&request)));
        for view in VIEWS[2] {
            for (_, value) in fit_for(view, &request) {
                let origin = self.origins.entry(value).or_insert_with(|| Origin {
                    namespace: namespace.clone(),
                    views: BTreeSet::new(),
                });
                origin.views.insert(view.to_string());
            }
        }
        self.objects.insert(request.object.clone(), request.clone());
        self.process
            .engine
            .submit([Update::Apply(request.into(), certainty)]);
    }

    fn annotate_a_namespace(&mut self) {
        let (namespace, views) = (self.pick(&TENANTS), self.pick(&VIEWS));
        self.inherited.insert(namespace, views);
        let heirs = self
            .objects
            .values()
            .filter(|request| *request.object.namespace == *namespace);
        for request in heirs.cloned().collect::<Vec<_>>() {
            self.submit(request, Certainty::Inferred);
        }
    }

    /// Never between our read and our write, which only compare-and-swap could guard.
    fn write_as_a_stranger(&mut self) {
        let (zone, host) = (self.rng.usize(..3), name(self.pick(&HOSTS)));
        let report = self.process.engine.zone_report(&self.zones[zone].id);
        if !report.is_some_and(|report| report.settled && report.error.is_none()) {
            return;
        }
        let value = self.fresh("TXT theirs-#").values[0].clone();
        self.tell(&format!(
            "a stranger adds {value} at {host} in {}",
            self.zones[zone].id
        ));
        let store = &mut self.zones[zone].site.lock().store;
        let old = store
            .get(&host, RecordType::Txt)
            .into_iter()
            .flat_map(|old| old.set.values.iter().cloned());
        store.put_as_a_stranger(RecordSet::new(
            host.clone(),
            RecordType::Txt,
            300,
            old.chain([value.clone()]),
        ));
        self.strangers.push((zone, host, (RecordType::Txt, value)));
    }

    async fn ask_during_an_outage(&mut self) {
        self.calm_down().await;
        let down = self.rng.usize(..2);
        self.tell(&format!("{} is down", self.zones[down].id));
        self.zones[down].site.lock().faults.extend([FAULTS[0]; 100]);
        let asker = object(TENANTS[0], "late");
        self.ask(
            asker.clone(),
            &format!("late{}", self.serial),
            &["A 192.0.2.#"],
        );
        self.pass(Duration::from_secs(2)).await;
        for (name, value) in fit_for("default", &self.objects[&asker]) {
            if !self.zones[1 - down].site.lock().store.has(&name, &value) {
                self.fail("one provider's outage delays the other");
            }
        }
        self.zones[down].site.lock().faults.clear();
    }

    async fn pass(&self, time: Duration) {
        tokio::time::sleep(time).await;
        self.tell(&format!("{time:?} pass"));
        for zone in &self.zones {
            let log = zone.site.lock().log.as_mut().map(std::mem::take);
            for line in log.iter().flatten() {
                self.tell(&format!("    {}: {line}", zone.id));
            }
        }
        self.check_nothing_has_crossed_over();
    }

    /// Faults stop, and whatever waits at the brake is approved.
    async fn calm_down(&mut self) {
        for zone in &self.zones {
            zone.site.lock().faults.clear();
        }
        self.pass(CALM).await;
        for _ in 0..3 {
            for zone in &mut self.zones {
                let braked = self
                    .process
                    .engine
                    .zone_report(&zone.id)
                    .and_then(|report| report.braked);
                zone.approved
                    .extend(braked.map(|braked| (zone.id.clone(), braked.digest)));
            }
            self.configure();
            self.pass(Duration::from_secs(30)).await;
        }
        self.check_all_is_as_wanted();
    }

    pub async fn come_to_an_end(mut self) {
        self.calm_down().await;
        let writes = |world: &Self| {
            world
                .zones
                .iter()
                .map(|zone| zone.site.lock().writes)
                .sum::<usize>()
        };
        let before = writes(&self);
        self.restart();
        self.pass(CALM).await;
        if writes(&self) != before {
            self.fail("a restart at rest wrote something");
        }
        for object in self.objects.keys().cloned().collect::<Vec<_>>() {
            self.ask(object, "", &[]);
        }
        self.calm_down().await;
        self.check_no_mark_is_left();
    }
}
