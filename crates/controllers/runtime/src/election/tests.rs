//! Real elections on a paused clock, over a model of the API server's Leases.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::Notify;
use zonewright_kube::ApiError;

use super::*;
use crate::Task;

const STEP: Duration = Duration::from_millis(10);
const SECOND: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Server {
    leases: Mutex<BTreeMap<String, Lease>>,
    writes: AtomicU64,
}

impl Server {
    fn store(&self, mut lease: Lease) -> Result<Lease> {
        let mut leases = self.leases.lock();
        if leases
            .get(&lease.name_any())
            .and_then(Lease::resource_version)
            != lease.resource_version()
        {
            return Err(ApiError::new(ApiErrorKind::Conflict, "modified"));
        }
        lease.metadata.resource_version = Some(self.writes.fetch_add(1, Relaxed).to_string());
        leases.insert(lease.name_any(), lease.clone());
        Ok(lease)
    }
}

/// One replica's way to the server.
#[derive(Default)]
struct Link {
    server: Arc<Server>,
    is_cut: AtomicBool,
    /// The longest that a request, or a reply, is on its way.
    lag_ms: AtomicU64,
}

impl Link {
    async fn travel(&self) -> Result<()> {
        sleep(Duration::from_millis(fastrand::u64(
            1..=self.lag_ms.load(Relaxed).max(10),
        )))
        .await;
        if self.is_cut.load(Relaxed) {
            Err(ApiError::unreachable("cut"))
        } else {
            Ok(())
        }
    }
}

impl LeaseApi for Arc<Link> {
    async fn list(&self) -> Result<Vec<Lease>> {
        self.travel().await?;
        let leases = self.server.leases.lock().values().cloned().collect();
        self.travel().await.map(|()| leases)
    }

    async fn put(&self, lease: Lease) -> Result<Lease> {
        // It lands even if its sender has stopped waiting.
        let link = self.clone();
        let stored =
            tokio::spawn(
                async move { link.travel().await.and_then(|()| link.server.store(lease)) },
            );
        let stored = stored.await.unwrap();
        self.travel().await.and(stored)
    }

    async fn remove(&self, lease: &Lease) -> Result<()> {
        self.travel().await?;
        self.server
            .leases
            .lock()
            .retain(|_, stored| stored.resource_version() != lease.resource_version());
        Ok(())
    }
}

struct Replica {
    link: Arc<Link>,
    leader: Leader,
    stop: Arc<Notify>,
    task: Option<Task>,
}

/// A replica of the release that shards: it states its Lease, lists, and takes zones if no other
/// Lease claims them. It then keeps them for as long as it renews.
struct Sharder {
    writes: Arc<AtomicBool>,
    _task: Task,
}

#[derive(Default)]
struct Fleet {
    server: Arc<Server>,
    replicas: Vec<Replica>,
    sharder: Option<Sharder>,
}

impl Fleet {
    /// The first replica leads.
    async fn of(count: usize) -> Self {
        let mut fleet = Self::default();
        for _ in 0..count {
            fleet.join(true);
            fleet.pass(SECOND).await;
        }
        fleet
    }

    fn link(&self) -> Arc<Link> {
        Arc::new(Link {
            server: self.server.clone(),
            ..Link::default()
        })
    }

    fn join(&mut self, is_ready: bool) {
        let mut replica = Replica {
            link: self.link(),
            leader: Leader::default(),
            stop: Arc::default(),
            task: None,
        };
        let engine = Engine::new(Default::default());
        let pod = format!("pod-{}", self.replicas.len());
        let mut election = Election::new(
            replica.link.clone(),
            replica.leader.clone(),
            engine,
            &pod,
            Default::default(),
        );
        let stop = replica.stop.clone();
        replica.task = Some(Task::spawn(async move {
            let startup = Startup::default();
            if is_ready {
                startup.open();
            }
            tokio::select! {
                () = stop.notified() => {}
                () = election.campaign(&startup) => {}
            }
            // The worst case: a write hangs.
            election.resign(std::future::pending()).await;
        }));
        self.replicas.push(replica);
    }

    fn start_sharder(&mut self) {
        let link = self.link();
        let writes = Arc::new(AtomicBool::new(false));
        let shared = writes.clone();
        let task = Task::spawn(async move {
            let mut leases = Leases::new();
            let mut own: Lease = serde_json::from_value(serde_json::json!({
                "metadata": {"name": "zonewright-0123", "annotations": {SHARE: "{}"}},
                "spec": {"holderIdentity": "old_0123"},
            }))
            .unwrap();
            loop {
                own = link.put(own).await.unwrap();
                let asked = Instant::now();
                leases.update(link.list().await.unwrap(), asked);
                let claims = leases
                    .live()
                    .filter(|(lease, ..)| lease.annotations().contains_key(SHARE));
                shared.fetch_or(claims.count() == 1, Relaxed);
                sleep(SECOND / 2).await;
            }
        });
        self.sharder = Some(Sharder {
            writes,
            _task: task,
        });
    }

    fn sharder_writes(&self) -> bool {
        self.sharder
            .as_ref()
            .is_some_and(|sharder| sharder.writes.load(Relaxed))
    }

    /// Fails if there are two writers.
    fn leading(&self) -> Option<usize> {
        let is_leading = |at: &usize| {
            self.replicas[*at].task.is_some() && self.replicas[*at].leader.is_leading()
        };
        let leaders: Vec<_> = (0..self.replicas.len()).filter(is_leading).collect();
        assert!(
            leaders.len() + usize::from(self.sharder_writes()) <= 1,
            "two writers: {leaders:?}"
        );
        leaders.first().copied()
    }

    async fn pass(&self, time: Duration) {
        let end = Instant::now() + time;
        while Instant::now() < end {
            sleep(STEP).await;
            self.leading();
        }
    }

    /// How long it takes until the replica leads.
    async fn time_to_lead(&self, replica: usize) -> Duration {
        let start = Instant::now();
        while self.leading() != Some(replica) {
            assert!(
                start.elapsed() < 60 * SECOND,
                "replica {replica} never leads"
            );
            sleep(STEP).await;
        }
        start.elapsed()
    }
}

/// Each moment of the leader's round of renewal.
fn phases() -> impl Iterator<Item = Duration> {
    (0..20).map(|step| RENEW_EVERY * step / 20)
}

#[tokio::test(start_paused = true)]
async fn a_killed_leader_is_replaced_with_two_seconds_left_of_fifteen_to_read_the_zones() {
    for phase in phases() {
        let mut fleet = Fleet::of(2).await;
        fleet.pass(phase).await;
        assert_eq!(
            fleet.replicas[1].leader.other_pod().as_deref(),
            Some("pod-0")
        );
        fleet.replicas[0].task = None;
        assert!(fleet.time_to_lead(1).await < 13 * SECOND);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stopped_leader_is_replaced_well_within_two_seconds_though_a_write_hangs() {
    for phase in phases() {
        let fleet = Fleet::of(2).await;
        fleet.pass(phase).await;
        let leader = fleet.replicas[0].leader.clone();
        let write =
            tokio::spawn(async move { leader.while_leading(std::future::pending::<()>()).await });
        fleet.replicas[0].stop.notify_one();
        assert!(fleet.time_to_lead(1).await < Duration::from_millis(1250));
        assert!(write.is_finished());
        assert_eq!(
            write.await.unwrap().unwrap_err().kind,
            ApiErrorKind::NotLeading
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_cut_off_stops_before_its_successor_starts() {
    let fleet = Fleet::of(2).await;
    let old = &fleet.replicas[0];
    old.link.is_cut.store(true, Relaxed);
    old.leader.ended(old.leader.term()).await;
    assert!(fleet.time_to_lead(1).await >= LEASE_DURATION - RENEW_DEADLINE);
    assert!(!old.leader.is_standby());
    old.link.is_cut.store(false, Relaxed);
    fleet.pass(SECOND).await;
    assert!(old.leader.is_standby());
    assert_eq!(old.leader.other_pod().as_deref(), Some("pod-1"));
}

#[tokio::test(start_paused = true)]
async fn the_leader_stays_through_an_outage_of_the_api_server_in_a_new_term() {
    let fleet = Fleet::of(3).await;
    let term = fleet.replicas[0].leader.term();
    for is_cut in [true, false] {
        for replica in &fleet.replicas {
            replica.link.is_cut.store(is_cut, Relaxed);
        }
        fleet.pass(30 * SECOND).await;
        assert_eq!(fleet.leading(), (!is_cut).then_some(0));
        assert_eq!(fleet.replicas[1].leader.other_pod().is_none(), is_cut);
    }
    assert_ne!(fleet.replicas[0].leader.term(), term);
}

#[tokio::test(start_paused = true)]
async fn a_slow_api_server_does_not_end_the_term() {
    let fleet = Fleet::of(2).await;
    let term = fleet.replicas[0].leader.term();
    fleet.replicas[0].link.lag_ms.store(1400, Relaxed);
    fleet.pass(300 * SECOND).await;
    assert_eq!(fleet.replicas[0].leader.term(), term);
}

#[tokio::test(start_paused = true)]
async fn deleting_the_leases_does_not_depose_the_leader() {
    let fleet = Fleet::of(3).await;
    fleet.server.leases.lock().clear();
    fleet.pass(30 * SECOND).await;
    assert_eq!(fleet.leading(), Some(0));
}

#[tokio::test(start_paused = true)]
async fn a_replica_without_its_caches_does_not_lead() {
    let mut fleet = Fleet::default();
    fleet.join(false);
    fleet.pass(30 * SECOND).await;
    assert_eq!(fleet.leading(), None);
}

#[tokio::test(start_paused = true)]
async fn no_fault_makes_two_leaders() {
    fastrand::seed(1);
    let mut fleet = Fleet::of(3).await;
    for _ in 0..300 {
        let last = fleet.replicas.len() - 1;
        let at = fleet
            .leading()
            .filter(|_| fastrand::bool())
            .unwrap_or(last - fastrand::usize(..3));
        let replica = &mut fleet.replicas[at];
        match fastrand::u8(..8) {
            0 => {
                replica.task = None;
                fleet.join(true);
            }
            1 => {
                replica.stop.notify_one();
                fleet.join(true);
            }
            2..=4 => replica.link.lag_ms.store(fastrand::u64(..6000), Relaxed),
            _ => replica.link.is_cut.store(fastrand::bool(), Relaxed),
        }
        fleet
            .pass(Duration::from_millis(fastrand::u64(500..15_000)))
            .await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_leaves_the_zones_to_the_sharding_replicas_until_the_last_is_gone() {
    let mut fleet = Fleet::default();
    fleet.start_sharder();
    fleet.pass(SECOND).await;
    fleet.join(true);
    fleet.pass(60 * SECOND).await;
    assert!(fleet.sharder_writes());
    assert_eq!(
        fleet.server.leases.lock().len(),
        1,
        "a fence would keep zones from the sharding replicas"
    );
    fleet.sharder = None;
    assert!(fleet.time_to_lead(0).await < 13 * SECOND);
    fleet.pass(3 * SECOND).await;
    assert_eq!(
        Vec::from_iter(fleet.server.leases.lock().keys()),
        [LEASE, FENCE]
    );
}

#[tokio::test(start_paused = true)]
async fn a_rollback_keeps_the_sharding_replicas_out_until_the_leader_is_gone() {
    let mut fleet = Fleet::of(2).await;
    fleet.start_sharder();
    fleet.pass(60 * SECOND).await;
    assert_eq!(fleet.leading(), Some(0));
    fleet.replicas[0].stop.notify_one();
    fleet.pass(2 * SECOND).await;
    assert!(fleet.sharder_writes());
    fleet.pass(60 * SECOND).await;
}

#[tokio::test(start_paused = true)]
async fn of_two_releases_that_start_together_exactly_one_writes() {
    for delay in 0..80 {
        let mut fleet = Fleet::default();
        fleet.join(true);
        sleep(Duration::from_millis(delay)).await;
        fleet.start_sharder();
        fleet.pass(15 * SECOND).await;
        assert!(fleet.leading().is_some() || fleet.sharder_writes());
    }
}
