//! Real elections and shares on a paused clock, over a model of the API server's Leases.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use zonewright_core::{Name, ZoneId};
use zonewright_engine::{Engine, ZoneMode};

use super::election::Host;
use super::roll::LeaseApi;
use super::ties::Bonds;
use super::{Candidate, Election, Share};
use zonewright_runtime::{Error, Leader, Result, Task};

const ZONES: usize = 60;
const STEP: Duration = Duration::from_millis(20);

#[derive(Default)]
struct World {
    leases: Mutex<BTreeMap<String, Lease>>,
    writes: AtomicU64,
    bonds: Mutex<Bonds>,
    revision: AtomicU64,
}

impl World {
    fn store(&self, mut lease: Lease) -> Result<Lease> {
        let mut leases = self.leases.lock();
        if leases.get(&lease.name_any()).and_then(Lease::resource_version) != lease.resource_version() {
            return Err(Error::Refused { code: 409, message: String::new() });
        }
        lease.metadata.resource_version = Some(self.writes.fetch_add(1, Relaxed).to_string());
        leases.insert(lease.name_any(), lease.clone());
        Ok(lease)
    }
}

/// One replica's way to the world.
#[derive(Default)]
struct Line {
    world: Arc<World>,
    is_cut: AtomicBool,
    /// The longest that a request, or a reply, is on its way.
    lag_ms: AtomicU64,
    wishes: Mutex<BTreeSet<[String; 2]>>,
}

impl Line {
    async fn travel(&self) -> Result<()> {
        sleep(Duration::from_millis(fastrand::u64(1..=self.lag_ms.load(Relaxed).max(5)))).await;
        if self.is_cut.load(Relaxed) { Err(Error::Failed("cut".into())) } else { Ok(()) }
    }
}

impl LeaseApi for Arc<Line> {
    async fn list(&self, _: &str) -> Result<Vec<Lease>> {
        self.travel().await?;
        let leases = self.world.leases.lock().values().cloned().collect();
        self.travel().await.map(|()| leases)
    }

    async fn put(&self, lease: &Lease) -> Result<Lease> {
        // It lands even if its sender has stopped waiting.
        let (line, lease) = (self.clone(), lease.clone());
        let stored =
            tokio::spawn(async move { line.travel().await.and_then(|()| line.world.store(lease)) }).await.unwrap();
        self.travel().await.and(stored)
    }

    async fn remove(&self, lease: &Lease) -> Result<()> {
        self.travel().await?;
        self.world.leases.lock().retain(|_, stored| stored.resource_version() != lease.resource_version());
        Ok(())
    }
}

impl Host for Line {
    async fn opened(&self) {}

    fn revision(&self) -> u64 {
        self.world.revision.load(Relaxed)
    }

    fn bonds(&self) -> Bonds {
        self.world.bonds.lock().clone()
    }

    fn wishes(&self) -> BTreeSet<[String; 2]> {
        self.wishes.lock().clone()
    }
}

struct Replica {
    line: Arc<Line>,
    share: Arc<Share>,
    leader: Leader,
    stop: Arc<Notify>,
    _task: Task,
}

fn apex(number: usize) -> Name {
    Name::from_stored(&format!("z{number}.test"))
}

fn id(apex: &Name) -> ZoneId {
    ZoneId(apex.as_str().into())
}

#[derive(Default)]
struct Fleet {
    world: Arc<World>,
    replicas: Vec<Replica>,
}

impl Fleet {
    async fn of(count: usize) -> Self {
        let mut fleet = Self::default();
        fleet.world.bonds.lock().zones = (0..ZONES).map(apex).collect();
        (0..count).for_each(|_| fleet.join());
        fleet.pass(3).await;
        fleet
    }

    fn join(&mut self) {
        let line = Arc::new(Line { world: self.world.clone(), ..Line::default() });
        let (share, stop) = (Arc::new(Share::new(Engine::new(Default::default()))), Arc::new(Notify::new()));
        let mut election = Election::new(line.clone(), share.clone(), "dns", "pod", None);
        let (leader, host, fed, stopped) = (election.leader(), line.clone(), share.clone(), stop.clone());
        let task = Task::spawn(async move {
            let candidate =
                |apex| Candidate { id: id(&apex), uid: None, apex, needs_leader: false, is_in_process: false };
            let feed = async {
                loop {
                    fed.stale.notified().await;
                    fed.assign(host.bonds().zones.into_iter().map(candidate).collect(), Vec::new());
                }
            };
            tokio::select! {
                biased;
                () = stopped.notified() => {}
                () = election.campaign(&*host) => {}
                () = feed => {}
            }
            election.resign().await;
        });
        self.replicas.push(Replica { line, share, leader, stop, _task: task });
    }

    fn change(&self, change: impl FnOnce(&mut Bonds)) {
        change(&mut self.world.bonds.lock());
        self.world.revision.fetch_add(1, Relaxed);
        self.replicas.iter().for_each(|replica| replica.share.stale.notify_one());
    }

    /// The place of each zone's holder. No zone may have two, and there may not be two leaders.
    fn holders(&self) -> Vec<Option<usize>> {
        assert!(self.replicas.iter().filter(|replica| replica.leader.is_leading()).count() <= 1);
        let holder = |apex: &Name| {
            let id = id(apex);
            let mut holders = (0..self.replicas.len()).filter(|at| self.replicas[*at].share.term(&id).is_some());
            let first = holders.next();
            assert_eq!(holders.next(), None, "{apex} has two writers");
            first
        };
        self.world.bonds.lock().zones.iter().map(holder).collect()
    }

    fn leader(&self) -> usize {
        self.replicas.iter().position(|replica| replica.leader.is_leading()).unwrap()
    }

    async fn pass(&self, seconds: u64) {
        let end = Instant::now() + Duration::from_secs(seconds);
        while Instant::now() < end {
            sleep(STEP).await;
            self.holders();
        }
    }

    /// How long it is until every zone is held, and none by the replica `but`.
    async fn time_to_serve(&self, but: Option<usize>) -> Duration {
        let start = Instant::now();
        while self.holders().iter().any(|holder| holder.is_none() || *holder == but) {
            assert!(start.elapsed() < Duration::from_secs(60), "{:?}", self.holders());
            sleep(STEP).await;
        }
        start.elapsed()
    }

    fn terms(&self, replica: usize) -> Vec<Option<u64>> {
        (0..ZONES).map(|number| self.replicas[replica].share.term(&id(&apex(number)))).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn one_replica_holds_everything_for_a_write_a_second() {
    let fleet = Fleet::of(1).await;
    let (terms, writes) = (fleet.terms(0), fleet.world.writes.load(Relaxed));
    fleet.pass(20).await;
    assert!(terms.iter().all(Option::is_some) && fleet.terms(0) == terms);
    assert!(fleet.world.writes.load(Relaxed) - writes <= 21);
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_joins_gets_its_part_and_nothing_else_moves() {
    fastrand::seed(1);
    let mut fleet = Fleet::of(2).await;
    let before = [fleet.terms(0), fleet.terms(1)];
    fleet.join();
    fleet.pass(2).await;
    let holders = fleet.holders();
    for (replica, before) in before.iter().enumerate() {
        assert!(fleet.terms(replica).iter().zip(before).all(|(now, before)| now.is_none() || now == before));
    }
    let counts = [0, 1, 2].map(|replica| holders.iter().filter(|holder| **holder == Some(replica)).count());
    assert!(counts.iter().sum::<usize>() == ZONES && counts.iter().all(|count| *count >= ZONES / 6), "{counts:?}");
}

#[tokio::test(start_paused = true)]
async fn zones_pass_on_within_13_s_of_a_crash_and_1_s_of_a_stop() {
    for round in 0..4 {
        fastrand::seed(round);
        let mut fleet = Fleet::of(3).await;
        fleet.change(|bonds| (bonds.zones, bonds.with_leader) = ((0..12).map(apex).collect(), vec![apex(0)]));
        sleep(Duration::from_millis(2000 + 490 * round)).await;
        fleet.replicas.remove(if round % 2 == 0 { fleet.leader() } else { (fleet.leader() + 1) % 3 });
        assert!(fleet.time_to_serve(None).await < Duration::from_millis(13_300));
        sleep(Duration::from_secs(15)).await;
        assert_eq!(fleet.world.leases.lock().len(), 3, "the dead one's Lease is removed");
        let leaving = fleet.leader();
        fleet.replicas[leaving].stop.notify_one();
        assert!(fleet.time_to_serve(Some(leaving)).await < Duration::from_secs(1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_dead_replicas_lease_holds_up_only_its_own_zones() {
    fastrand::seed(2);
    let mut fleet = Fleet::of(2).await;
    let before = fleet.holders();
    fleet.replicas.pop();
    fleet.join();
    fleet.pass(4).await;
    assert!(before.iter().zip(fleet.holders()).all(|(before, now)| now.is_some() == (*before == Some(0))));
}

#[tokio::test(start_paused = true)]
async fn a_zone_is_handed_over_only_when_its_last_call_has_ended() {
    fastrand::seed(3);
    let mut fleet = Fleet::of(1).await;
    let calls: Vec<_> = (0..ZONES / 2).map(|number| fleet.replicas[0].share.part(&id(&apex(number)), &None)).collect();
    fleet.join();
    fleet.pass(30).await;
    let holders = fleet.holders();
    let (busy, idle) = holders.split_at(ZONES / 2);
    assert!(busy.contains(&None) && !busy.contains(&Some(1)));
    assert!(idle.contains(&Some(1)) && !idle.contains(&None));
    drop(calls);
    assert!(fleet.time_to_serve(None).await < Duration::from_secs(1));
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_the_api_server_stops_all_and_moves_nothing() {
    fastrand::seed(4);
    let fleet = Fleet::of(3).await;
    let before = fleet.holders();
    fleet.replicas.iter().for_each(|replica| replica.line.is_cut.store(true, Relaxed));
    fleet.pass(20).await;
    assert_eq!(fleet.holders(), [None; ZONES]);
    for (at, replica) in fleet.replicas.iter().enumerate() {
        replica.line.is_cut.store(false, Relaxed);
        for _ in 0..50 {
            sleep(STEP).await;
            let has_forgotten = |number| replica.share.part(&id(&apex(number)), &None).0 == ZoneMode::Standby;
            assert!((0..ZONES).all(|number| has_forgotten(number) == (before[number] != Some(at))));
        }
    }
    assert_eq!(fleet.holders(), before);
}

#[tokio::test(start_paused = true)]
async fn a_slow_api_server_costs_no_lease() {
    fastrand::seed(7);
    let fleet = Fleet::of(1).await;
    let terms = fleet.terms(0);
    fleet.replicas[0].line.lag_ms.store(1450, Relaxed);
    for _ in 0..1200 {
        sleep(5 * STEP).await;
        assert!(fleet.replicas[0].leader.is_leading() && fleet.terms(0) == terms);
    }
}

#[tokio::test(start_paused = true)]
async fn ties_bring_zones_together_and_are_undone_late() {
    fastrand::seed(5);
    let fleet = Fleet::of(3).await;
    let (free, leader) = (fleet.holders(), fleet.leader());
    let children = (0..10).map(|number| apex(number).child("child").unwrap());
    fleet.change(|bonds| {
        (bonds.together, bonds.with_leader) = (vec![(10..20).map(apex).collect()], (20..30).map(apex).collect());
        bonds.zones.extend(children);
    });
    *fleet.replicas[(leader + 1) % 3].line.wishes.lock() =
        (31..40).map(|number| [30, number].map(|number| apex(number).to_string())).collect();
    for _ in 0..200 {
        sleep(STEP).await;
        let holders = fleet.holders();
        assert!(holders[ZONES..].iter().zip(&free).all(|(child, parent)| child.is_none() || child == parent));
    }
    let tied = fleet.holders();
    assert_eq!(tied[ZONES..], free[..10]);
    assert_eq!(tied[10..40], [[free[10]; 10], [Some(leader); 10], [free[30]; 10]].concat());

    fleet.change(|bonds| (bonds.together, bonds.with_leader) = Default::default());
    fleet.replicas.iter().for_each(|replica| replica.line.wishes.lock().clear());
    sleep(Duration::from_secs(500)).await;
    assert_eq!(fleet.holders(), tied);
    sleep(Duration::from_secs(110)).await;
    assert_eq!(fleet.holders()[..ZONES], free);
}

#[tokio::test(start_paused = true)]
async fn no_zone_ever_has_two_writers() {
    for round in 0..6 {
        fastrand::seed(round);
        let mut fleet = Fleet::of(3).await;
        fleet.change(|bonds| bonds.zones.truncate(12));
        for _ in 0..40 {
            let at = fastrand::usize(..fleet.replicas.len());
            let line = fleet.replicas[at].line.clone();
            match fastrand::u8(..8) {
                0 if fleet.replicas.len() < 5 => fleet.join(),
                1 if fleet.replicas.len() > 1 => drop(fleet.replicas.remove(at)),
                2 => drop(line.is_cut.fetch_not(Relaxed)),
                3 => line.lag_ms.store([0, 400, 1500, 8000][fastrand::usize(..4)], Relaxed),
                4 => fleet.change(|bonds| bonds.together = vec![[(); 2].map(|()| apex(fastrand::usize(..12))).into()]),
                5 => fleet.change(|bonds| bonds.with_leader = vec![apex(fastrand::usize(..12))]),
                _ => {}
            }
            fleet.pass(fastrand::u64(..6)).await;
        }
        for replica in &fleet.replicas {
            replica.line.is_cut.store(false, Relaxed);
            replica.line.lag_ms.store(0, Relaxed);
        }
        fleet.pass(30).await;
        assert!(!fleet.holders().contains(&None), "seed {round}");
    }
}

#[tokio::test(start_paused = true)]
async fn deleting_the_leases_makes_no_second_writer() {
    fastrand::seed(6);
    let fleet = Fleet::of(3).await;
    let before = fleet.holders();
    fleet.replicas[0].line.is_cut.store(true, Relaxed);
    fleet.world.leases.lock().clear();
    fleet.pass(6).await;
    assert_eq!(fleet.holders(), before);
    fleet.time_to_serve(Some(0)).await;
}
