//! Random histories of objects and faults, with the promises checked after every step.
//!
//! `ZONEWRIGHT_SEEDS=0..100000` runs more of them, and `ZONEWRIGHT_SEEDS=17..18` replays one with its steps printed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use tokio::time::{Instant, sleep};
use zonewright_core::ownership::{Tenure, Title};
use zonewright_core::*;
use zonewright_engine::{Duty, Engine, Leadership};
use zonewright_provider::{ErrorKind, Provider};

use crate::model::{Fault, like_powerdns};
use crate::rig::*;

const STEPS: usize = 40;
const HOSTS: [&str; 4] = ["a", "b", "c", "d"];
const ASKS: [&str; 7] =
    ["A 192.0.2.1", "A 192.0.2.2", "A 192.0.2.3", "AAAA 2001:db8::1", "CNAME lb.example", "hold", "typo"];
const FOREIGN: [&str; 3] = ["A 198.51.100.1", "CNAME theirs.example", "MX 10 theirs.example"];
/// In milliseconds. The short ones end inside a provider call, or between two.
const PAUSES: [u64; 9] = [0, 3, 7, 12, 17, 25, 500, 4000, 15_000];
/// A delete that was right when it was sent may land this much later.
const IN_FLIGHT: Duration = Duration::from_millis(20);
/// Long enough for every backoff to end and every mirror to be read again.
const CALM: u64 = 200;

struct Simulation {
    rng: Rng,
    is_replay: bool,
    rig: Rig,
    /// A second replica, which for a while believes that it leads too.
    rival: Option<Rig>,
    objects: BTreeMap<ObjectRef, Request>,
    foreign: BTreeSet<RecordSet>,
    /// Since when each name has been published by some object without a break.
    wanted_since: BTreeMap<Name, Instant>,
    /// Until then somebody else may have changed our records without our knowing.
    unsure_until: Instant,
    /// The names at which somebody has deleted a record of ours, and until when we may not know it.
    tampered: BTreeMap<Name, Instant>,
    has_had_two_leaders: bool,
}

impl Simulation {
    async fn new(seed: u64, is_replay: bool) -> Self {
        fastrand::seed(seed);
        let mut rng = Rng::with_seed(seed);
        let atomic = rng.u8(..3) > 0;
        let capabilities =
            Capabilities { atomic, compare_and_swap: rng.bool(), reads_names: rng.bool(), ..like_powerdns() };
        let config = if rng.bool() { native("z.test") } else { external_dns() };
        if is_replay {
            println!("{config:?}\n{capabilities:?}");
        }
        let mut rig = Rig::unopened(config, capabilities, Default::default());
        rig.settings.brake = Brake::OFF;
        rig.restart(Vec::new()).await;
        let (objects, foreign, wanted_since, tampered, has_had_two_leaders) = Default::default();
        Self {
            rng,
            is_replay,
            rig,
            rival: None,
            objects,
            foreign,
            wanted_since,
            unsure_until: Instant::now(),
            tampered,
            has_had_two_leaders,
        }
    }

    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.rng.usize(..from.len())]
    }

    fn engines(&self) -> impl Iterator<Item = &Engine> {
        [&self.rig].into_iter().chain(&self.rival).map(|rig| &rig.engine)
    }

    fn edit_an_object(&mut self, certainty: Certainty) -> String {
        let object = ObjectRef::new(&INGRESS, self.pick(&["x", "y"]), self.pick(&["one", "two"]));
        let count = self.rng.usize(..3);
        let verdicts: BTreeMap<_, _> =
            (0..count).map(|_| (name(self.pick(&HOSTS)), verdict(self.pick(&ASKS)))).collect();
        let story = format!("{object} asks for {verdicts:?}");
        let request = Request { verdicts: verdicts.into_iter().collect(), ..Request::new(object.clone()) };
        let update = if count == 0 {
            self.objects.remove(&object);
            Update::Withdraw(object, certainty)
        } else {
            self.objects.insert(object, request.clone());
            Update::Ask(request.into(), certainty)
        };
        self.engines().for_each(|engine| engine.submit([update.clone()]));
        let published: BTreeSet<_> = self.published().map(|(_, name, _)| name.clone()).collect();
        self.wanted_since.retain(|name, _| published.contains(name));
        for name in published {
            self.wanted_since.entry(name).or_insert_with(Instant::now);
        }
        story
    }

    fn published(&self) -> impl Iterator<Item = (&ObjectRef, &Name, &WantedSet)> {
        let verdicts =
            self.objects.values().flat_map(|request| request.verdicts.iter().map(move |listed| (request, listed)));
        verdicts.filter_map(|(request, (name, verdict))| match verdict {
            Verdict::Publish(claim) => Some((&request.object, name, &claim[0])),
            Verdict::Hold(_) => None,
        })
    }

    /// Another writer. Without compare-and-swap nothing can protect a record that is made between our read and our
    /// write, so it keeps to names that we are not about to take.
    fn write_as_a_stranger(&mut self) -> String {
        let set = record(self.pick(&HOSTS), self.pick(&FOREIGN));
        let mut store = self.rig.store.lock();
        let is_marked = |zone: &Mirror| {
            let txt_names = ["a-", "aaaa-", "cname-"].map(|tag| format!("{tag}{}", set.name));
            zone.marks_on(&set.name).next().is_some() || txt_names.iter().any(|at| !zone.at(at).is_empty())
        };
        if self.foreign.remove(&set) {
            store.edit(Change::Delete(set.clone()));
        } else if store.zone.at(set.name.as_str()).is_empty() && !is_marked(&store.zone) && self.is_quiet(&set.name) {
            store.edit(Change::Create(set.clone()));
            self.foreign.insert(set.clone());
        }
        format!("a stranger toggles {set}")
    }

    fn is_quiet(&self, name: &Name) -> bool {
        let is_at_rest =
            |engine: &Engine| engine.zone_reports().iter().all(|zone| zone.settled && zone.trouble.is_none());
        !self.wanted_since.contains_key(name) && self.engines().all(is_at_rest) && self.unsure_until <= Instant::now()
    }

    fn tamper(&mut self) -> String {
        let host = name(self.pick(&HOSTS));
        let mut store = self.rig.store.lock();
        let ours = store.zone.at(host.as_str()).iter().find(|set| !self.foreign.contains(set)).cloned();
        ours.into_iter().for_each(|set| store.edit(Change::Delete(set)));
        self.unsure_until = Instant::now() + Duration::from_secs(CALM);
        self.tampered.insert(host.clone(), self.unsure_until);
        format!("somebody deletes our record at {host}")
    }

    /// The process dies, things change, and the next one learns of the objects one by one.
    async fn crash(&mut self) -> String {
        self.rig.crash();
        let story = format!("crash; {}", self.edit_an_object(Certainty::Inferred));
        for request in self.objects.values() {
            sleep(Duration::from_millis(30)).await;
            self.rig.list([request.clone()]);
        }
        self.rig.engine.open();
        story
    }

    fn toggle_rival(&mut self) -> String {
        self.unsure_until = Instant::now() + Duration::from_secs(CALM);
        if let Some(rival) = self.rival.take() {
            rival.engine.set_leadership(Leadership::None);
            return "the second leader steps down".into();
        }
        self.rival = Some(self.replica());
        self.has_had_two_leaders = true;
        "a second leader appears".into()
    }

    fn replica(&self) -> Rig {
        let capabilities = self.rig.model.capabilities().clone();
        let mut replica = Rig::unopened(self.rig.setup.config.clone(), capabilities, self.rig.store.clone());
        replica.settings = self.rig.settings.clone();
        replica.crash();
        replica.list(self.objects.values().cloned());
        replica.engine.open();
        replica
    }

    /// The zone goes to another replica in good order, something changes, and the zone comes back.
    async fn lend_the_zone(&mut self) -> String {
        give_up_the_zone(&self.rig).await;
        self.rival = Some(self.replica());
        self.check_deletes();
        let story = format!("another replica has the zone; {}", self.edit_an_object(Certainty::Witnessed));
        sleep(Duration::from_millis(self.pick(&PAUSES))).await;
        give_up_the_zone(&self.rival.take().unwrap()).await;
        self.rig.assign(Duty::Lead);
        story
    }

    async fn step(&mut self) {
        let faults = [
            Fault::Fail(ErrorKind::Unavailable),
            Fault::Fail(ErrorKind::Refused),
            Fault::Fail(ErrorKind::Credentials),
            Fault::RetryAfter(Duration::from_secs(3)),
            Fault::LoseReply,
            Fault::Halfway,
            Fault::Slow(Duration::from_secs(2)),
        ];
        let story = match self.rng.u8(..100) {
            0..45 => self.edit_an_object(Certainty::Witnessed),
            45..52 => format!("relist: {}", self.edit_an_object(Certainty::Inferred)),
            52..78 => {
                let fault = self.pick(&faults);
                self.rig.store.lock().faults.push_back(fault);
                format!("{fault:?}")
            }
            78..82 if self.rival.is_none() => self.lend_the_zone().await,
            78..88 => self.write_as_a_stranger(),
            88..97 => self.crash().await,
            97 => self.tamper(),
            _ => self.toggle_rival(),
        };
        self.check_deletes();
        let pause = Duration::from_millis(self.pick(&PAUSES));
        sleep(pause).await;
        if self.is_replay {
            let zone: BTreeSet<_> = self.rig.store.lock().zone.sets().map(ToString::to_string).collect();
            println!("{story}; {pause:?} pass; calls {:?}\n    {zone:?}", self.rig.take_calls());
        }
        self.check_deletes();
        self.check_foreign_records();
        if self.rival.is_none() && self.unsure_until <= Instant::now() {
            self.check_status();
        }
    }

    fn check_foreign_records(&self) {
        let store = self.rig.store.lock();
        for set in &self.foreign {
            assert_eq!(store.zone.get(&set.name, &set.key()), Some(set), "a foreign record has changed");
        }
    }

    fn check_deletes(&self) {
        for (ChangeGroup { name, records, .. }, at) in std::mem::take(&mut self.rig.store.lock().removed) {
            let is_blocked = self.foreign.iter().any(|set| set.name == name);
            let was_wanted = self.wanted_since.get(&name).is_some_and(|since| *since + IN_FLIGHT < at);
            // Somebody, or the other leader, may have just deleted a set that was to stay.
            let is_asked = |set: &RecordSet| {
                self.published().any(|(_, asked, wanted)| *asked == name && wanted.values == set.values)
            };
            let had_lost_the_rest = self.tampered.get(&name).is_some_and(|until| at < *until)
                || (self.has_had_two_leaders
                    && at < self.unsure_until
                    && !records.iter().map(Change::set).any(is_asked));
            assert!(!was_wanted || is_blocked || had_lost_the_rest, "{name} was deleted while it was wanted");
        }
    }

    fn check_status(&self) {
        let store = self.rig.store.lock();
        for (object, name, wanted) in self.published() {
            let report = self.rig.engine.report(object).unwrap();
            let outcome = &report.names.iter().find(|report| report.name == name.as_str()).unwrap().outcome;
            let is_stored =
                store.zone.get(name, &wanted.key()).is_some_and(|set| set.values.contains(&wanted.values[0]));
            assert!(is_stored || outcome.reason != Reason::Programmed, "{name} of {object} is falsely Programmed");
        }
    }

    async fn calm_down(mut self) {
        if self.rival.is_some() {
            self.toggle_rival();
        }
        self.rig.store.lock().faults.clear();
        pass(CALM).await;
        self.excuse_unfenced_writes();
        self.check_status();
        self.check_all_is_as_wanted();
        self.rig.take_calls();
        pass(700).await;
        assert!(!self.rig.take_calls().contains(&"apply"), "writes have not ceased");

        let everything: Vec<_> = self.objects.values().cloned().collect();
        self.rig.withdraw(&everything, Certainty::Witnessed).await;
        pass(CALM).await;
        let left: BTreeSet<_> = self.rig.store.lock().zone.sets().cloned().collect();
        assert_eq!(left, self.foreign, "something of ours is left over");
    }

    /// Unless the provider compares and swaps whole groups, one leader can remove a mark while the other writes its
    /// record. Nothing then shows that the record is ours, so it counts as foreign.
    fn excuse_unfenced_writes(&mut self) {
        let (config, capabilities) = (&self.rig.setup.config, self.rig.model.capabilities());
        if !self.has_had_two_leaders || (capabilities.compare_and_swap && capabilities.atomic) {
            return;
        }
        let mirror = &self.rig.store.lock().zone;
        let zone = ZoneView::new(config, capabilities, mirror);
        for tenure in HOSTS.map(|host| Tenure::of(zone, &name(host), &[])) {
            self.foreign.extend(tenure.records.iter().filter(|set| tenure.title(&set.key()) == Title::Nobody).cloned());
        }
    }

    fn check_all_is_as_wanted(&self) {
        let names: Vec<_> = self.rig.engine.reports().into_iter().flat_map(|report| report.names).collect();
        let store = self.rig.store.lock();
        for host in HOSTS.map(name) {
            let reads =
                |reason| names.iter().any(|report| report.name == host.as_str() && report.outcome.reason == reason);
            let is_blocked = self.foreign.iter().any(|set| set.name == host);
            let is_served = reads(Reason::Programmed) || reads(Reason::Stale) || is_blocked;
            assert!(is_served || !self.wanted_since.contains_key(&host), "{host} is not published: {names:?}");
            for set in store.zone.at(host.as_str()).iter().filter(|set| !self.foreign.contains(set)) {
                let is_wanted =
                    |value| self.published().any(|(_, name, wanted)| *name == host && wanted.values.contains(value));
                assert!(set.values.iter().all(is_wanted) || reads(Reason::Stale) || is_blocked, "nobody wants {set}");
            }
        }
    }
}

async fn give_up_the_zone(rig: &Rig) {
    rig.assign(Duty::Away);
    while !rig.engine.handing_over().is_empty() {
        sleep(Duration::from_millis(50)).await;
    }
}

#[test]
fn the_promises_hold_under_faults() {
    let seeds = std::env::var("ZONEWRIGHT_SEEDS").unwrap_or_else(|_| "0..400".into());
    let (first, end) = seeds.split_once("..").expect("ZONEWRIGHT_SEEDS is FIRST..END");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let is_replay = seeds.end - seeds.start == 1;
    let fails = |seed: &u64| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let run = async {
            let mut simulation = Simulation::new(*seed, is_replay).await;
            for _ in 0..STEPS {
                simulation.step().await;
            }
            simulation.calm_down().await;
        };
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| runtime.block_on(run))).is_err()
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let failed: Vec<_> = std::thread::scope(|scope| {
        let share = |first| seeds.clone().skip(first).step_by(cores).filter(fails).take(5);
        let threads: Vec<_> = (0..cores).map(share).map(|failed| scope.spawn(|| failed.collect::<Vec<_>>())).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "these seeds fail: {failed:?}; replay seed N with ZONEWRIGHT_SEEDS=N..N+1");
}
