//! One bad thing harms only itself: seeded histories in which some names, or a whole zone, fail for
//! ever in one way.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use zonewright_core::{
    Capabilities, Certainty, Change, ChangeGroup, Claim, DesiredRecords, Name, Reason, RecordSet,
    RecordType, Update,
};
use zonewright_engine::{Account, Backend, NamespaceLimits, ZoneSetup};
use zonewright_provider::{
    Drift, Error, ErrorKind, Provider, Receipt, Result, Snapshot, Version, Zone, ZoneDetails,
    async_trait,
};

use crate::model::{Model, like_powerdns};
use crate::rig::*;

const SEEDS: u64 = 100;
const CALLS_PER_MINUTE: u32 = 180;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Write(ErrorKind),
    Adjust(ErrorKind),
    LookUp(ErrorKind),
    /// The server dies of the write, and is back after a while.
    Crash,
    /// The server stores another address, which only a read shows.
    Mangle,
    Probe,
    Poll,
    /// Every call for another zone of the account fails.
    OtherZone(ErrorKind),
    /// The zone holds at most so many record sets.
    Quota(usize),
}

/// Fails for the names that start with `bad`.
struct Hostile {
    model: Arc<Model>,
    way: Way,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    calls: usize,
    bad_writes: usize,
    down_until: Option<Instant>,
}

fn is_bad(name: &Name) -> bool {
    name.as_str().starts_with("bad")
}

impl Hostile {
    fn enter(&self, zone: &Zone, failure: Option<ErrorKind>) -> Result<()> {
        if let (Way::OtherZone(kind), "other.test") = (self.way, zone.apex.as_str()) {
            return Err(Error::new(kind, "this zone is broken"));
        }
        let mut state = self.state.lock();
        state.calls += 1;
        if state.down_until.is_some_and(|until| Instant::now() < until) {
            return Err(Error::new(ErrorKind::Unavailable, "down"));
        }
        failure.map_or(Ok(()), |kind| Err(Error::new(kind, "not this")))
    }

    fn calls(&self) -> usize {
        self.state.lock().calls
    }
}

#[async_trait]
impl Provider for Hostile {
    fn capabilities(&self) -> &Capabilities {
        self.model.capabilities()
    }

    async fn list_zones(&self) -> Result<Vec<Zone>> {
        self.model.list_zones().await
    }

    async fn describe_zone(&self, zone: &Zone) -> Result<ZoneDetails> {
        self.model.describe_zone(zone).await
    }

    async fn read(&self, zone: &Zone) -> Result<Snapshot> {
        self.enter(zone, None)?;
        self.model.read(zone).await
    }

    async fn read_names(&self, zone: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        let failure = match self.way {
            Way::LookUp(kind) if names.iter().any(is_bad) => Some(kind),
            _ => None,
        };
        self.enter(zone, failure)?;
        self.model.read_names(zone, names).await
    }

    async fn probe(&self, zone: &Zone, since: &Version) -> Result<Drift> {
        self.enter(
            zone,
            (self.way == Way::Probe).then_some(ErrorKind::Credentials),
        )?;
        self.model.probe(zone, since).await
    }

    async fn adjust(
        &self,
        zone: &Zone,
        claims: &[(Name, Claim)],
    ) -> Result<Vec<Result<Claim, String>>> {
        let failure = match self.way {
            Way::Adjust(kind) if claims.iter().any(|(name, _)| is_bad(name)) => Some(kind),
            _ => None,
        };
        self.enter(zone, failure)?;
        self.model.adjust(zone, claims).await
    }

    async fn is_in_sync(&self, zone: &Zone, _: &str) -> Result<bool> {
        self.enter(zone, Some(ErrorKind::Unavailable))
            .map(|()| true)
    }

    async fn apply(
        &self,
        zone: &Zone,
        groups: &[ChangeGroup],
        seen: Option<&Version>,
    ) -> Result<Receipt> {
        self.enter(zone, None)?;
        let has_bad = groups.iter().any(|group| is_bad(&group.name));
        self.state.lock().bad_writes += usize::from(has_bad);
        let mut groups = groups.to_vec();
        match self.way {
            Way::Write(kind) if has_bad => return Err(Error::new(kind, "not this")),
            Way::Crash if has_bad => {
                self.state.lock().down_until = Some(Instant::now() + Duration::from_secs(5));
                return Err(Error::new(
                    ErrorKind::Unavailable,
                    "the connection was closed",
                ));
            }
            Way::Mangle => {
                let bad = groups.iter_mut().filter(|group| is_bad(&group.name));
                for change in bad.flat_map(|group| &mut group.records) {
                    let stored = change.after().map(|set| RecordSet {
                        values: record("x", "A 192.0.2.99").values,
                        ..set.clone()
                    });
                    let before = change.before().cloned();
                    *change = Change::between(before, stored.clone())
                        .unwrap_or(Change::Create(stored.unwrap()));
                }
            }
            Way::Quota(most) => {
                let changes = || groups.iter().flat_map(ChangeGroup::in_order);
                let added = changes().filter(|change| change.before().is_none()).count();
                let removed = changes().filter(|change| change.after().is_none()).count();
                if self.model.read(zone).await?.sets.len() + added - removed > most {
                    return Err(Error::new(ErrorKind::Full, "over the quota"));
                }
            }
            _ => {}
        }
        let receipt = self.model.apply(zone, &groups, seen).await?;
        Ok(Receipt {
            pending: (self.way == Way::Poll).then(|| "change".into()),
            ..receipt
        })
    }
}

async fn start(
    way: Way,
    capabilities: Capabilities,
    objects: Vec<DesiredRecords>,
) -> (Rig, Arc<Hostile>) {
    let capabilities = Capabilities {
        calls_per_minute: CALLS_PER_MINUTE,
        ..capabilities
    };
    let mut rig = Rig::unopened(native("z.test"), capabilities, Arc::default());
    let hostile = Arc::new(Hostile {
        model: rig.model.clone(),
        way,
        state: Mutex::default(),
    });
    let account = Account::new(hostile.clone());
    let setup = |apex: &str| {
        let config = native(apex);
        let zone = Zone {
            id: apex.into(),
            apex: config.apex.clone(),
            private: false,
        };
        ZoneSetup::new(
            config,
            Backend::Ready {
                account: account.clone(),
                zone,
            },
        )
    };
    rig.setup = setup("z.test");
    let other = matches!(way, Way::OtherZone(_)).then(|| setup("other.test"));
    rig.engine
        .set_zones([rig.setup.clone()].into_iter().chain(other).collect());
    rig.list(objects);
    rig.engine.open();
    (rig, hostile)
}

/// Returns the calls that it took.
async fn until_programmed(rig: &Rig, hostile: &Hostile, objects: &[DesiredRecords]) -> usize {
    let before = hostile.calls();
    let is_programmed = |desired: &DesiredRecords| {
        let report = rig.engine.report(&desired.object).unwrap();
        report
            .names
            .iter()
            .all(|name| name.outcome.reason == Reason::Programmed)
    };
    let deadline = Instant::now() + Duration::from_secs(3600);
    let mut pause = Duration::from_millis(10);
    while !objects.iter().all(is_programmed) {
        assert!(
            Instant::now() < deadline,
            "{:?}: the good names never converge",
            hostile.way
        );
        tokio::time::sleep(pause).await;
        pause = (pause * 11 / 10).min(Duration::from_secs(1));
    }
    hostile.calls() - before
}

async fn play(seed: u64) {
    use ErrorKind::*;
    let mut rng = fastrand::Rng::with_seed(seed);
    let kind = rng
        .choice([
            Refused,
            Credentials,
            Unavailable,
            Stale,
            NoSuchZone,
            Unsupported,
        ])
        .unwrap();
    let ways = [
        Way::Write(kind),
        Way::Write(kind),
        Way::Adjust(kind),
        Way::LookUp(kind),
        Way::Crash,
        Way::Probe,
        Way::Poll,
        Way::OtherZone(kind),
    ];
    let way = rng.choice(ways).unwrap();
    let capabilities = Capabilities {
        atomic: rng.bool(),
        compare_and_swap: rng.bool(),
        adjusts: matches!(way, Way::Adjust(_)) || rng.bool(),
        lists_zone: rng.bool(),
        ..like_powerdns()
    };
    let good: Vec<_> = [fleet("a", rng.usize(1..30)), fleet("c", rng.usize(..30))].concat();
    let (rig, hostile) = start(way, capabilities, [good.clone(), fleet("bad", 1)].concat()).await;
    let context = format!("seed {seed}, {way:?}");

    // A provider without batches takes a few calls for each name anyway.
    let calls = until_programmed(&rig, &hostile, &good).await;
    let usual = if hostile.capabilities().atomic {
        0
    } else {
        good.len() * if way == Way::Poll { 8 } else { 3 }
    };
    assert!(
        calls <= 120 + usual,
        "{context}: the good names took {calls} calls"
    );

    pass(600).await;
    let new = fleet("new", 1);
    rig.list(new.clone());
    let calls = until_programmed(&rig, &hostile, &new).await;
    assert!(calls <= 16, "{context}: a new name took {calls} calls");
    rig.withdraw(&good[..1], Certainty::Witnessed).await;
    pass(30).await;
    assert_eq!(rig.stored("a0"), "", "{context}");

    if matches!(way, Way::Write(_) | Way::Adjust(_) | Way::Crash) {
        let outcome = rig.outcome("bad0");
        assert!(
            outcome.reason != Reason::Programmed && !outcome.message.is_empty(),
            "{context}: {outcome:?}"
        );
    }
    let before = hostile.calls();
    pass(1800).await;
    let upkeep = 1800 / 10 + 1800 / 600 + 1;
    let retries = (hostile.calls() - before).saturating_sub(upkeep);
    assert!(
        retries <= 30 * CALLS_PER_MINUTE as usize / 10,
        "{context}: {retries} calls at rest"
    );
    assert!(
        way != Way::Crash || hostile.state.lock().bad_writes < 25,
        "{context}: it keeps killing the server"
    );
}

#[tokio::test(start_paused = true)]
async fn whatever_fails_for_ever_the_rest_converges_in_a_bounded_number_of_calls() {
    for seed in 0..SEEDS {
        play(seed).await;
    }
}

#[tokio::test(start_paused = true)]
async fn many_refused_names_delay_no_new_one_and_share_a_tenth_of_the_calls() {
    for kind in [ErrorKind::Refused, ErrorKind::Credentials] {
        let (rig, hostile) = start(Way::Write(kind), like_powerdns(), fleet("bad", 300)).await;
        tokio::time::sleep(Duration::from_millis(100)).await;
        let new = fleet("new", 1);
        rig.list(new.clone());
        assert!(until_programmed(&rig, &hostile, &new).await <= 10);
        pass(600).await;
        let before = hostile.calls();
        pass(600).await;
        assert!(hostile.calls() - before <= 10 * CALLS_PER_MINUTE as usize / 10 + 61);
        assert_eq!(
            (rig.zone().error, rig.outcome("bad299").reason),
            (None, kind.reason())
        );
        assert_eq!(rig.zone().denial.is_some(), kind == ErrorKind::Credentials);
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_zone_is_filled_said_once_and_left_alone_until_there_is_room() {
    let objects = fleet("h", 250);
    let (rig, hostile) = start(Way::Quota(200), like_powerdns(), objects.clone()).await;
    pass(10).await;
    assert_eq!(rig.addresses(), 100);
    assert!(hostile.calls() < 80, "{}", hostile.calls());
    let full = rig.zone().full.unwrap();
    assert!(
        full.contains("full at 200 records, and 200 of its 200 record sets are ours"),
        "{full}"
    );
    let (stored, waiting): (Vec<_>, Vec<_>) = objects
        .into_iter()
        .partition(|desired| !rig.stored(&desired.object.name).is_empty());
    assert!(
        rig.outcome(&waiting[0].object.name)
            .message
            .contains("the zone is full")
    );

    rig.take_calls();
    pass(900).await;
    assert!(
        rig.take_calls()
            .iter()
            .filter(|call| **call == "read_names")
            .count()
            <= 3
    );
    rig.ask(asks(&stored[0].object.name, "A 192.0.2.2")).await;
    assert_eq!(rig.stored(&stored[0].object.name), "A 192.0.2.2");
    rig.withdraw(&stored[..5], Certainty::Witnessed).await;
    assert_eq!(rig.addresses(), 100);
    rig.withdraw(&waiting, Certainty::Witnessed).await;
    assert_eq!(rig.zone().full, None);
}

#[tokio::test(start_paused = true)]
async fn what_a_server_stores_otherwise_is_reported_and_not_rewritten_in_a_loop() {
    let (rig, hostile) = start(Way::Mangle, like_powerdns(), fleet("bad", 1)).await;
    pass(24 * 3600).await;
    assert!(hostile.state.lock().bad_writes < 20);
    assert!(
        rig.outcome("bad0")
            .message
            .contains("stores something else")
    );
    assert!(
        rig.store
            .lock()
            .zone
            .has(name("bad0").as_str(), RecordType::A)
    );
}

#[tokio::test(start_paused = true)]
async fn a_namespace_past_its_limit_is_held_until_there_is_room() {
    let mut rig = Rig::start(fleet("h", 3)).await;
    rig.settings.namespace_limits = Some(NamespaceLimits {
        names: 2,
        routing_entries: 0,
        exempt: "dns".into(),
    });
    rig.restart(fleet("h", 3)).await;
    let held = rig.outcome("h2");
    assert!(
        held.reason == Reason::Invalid && held.message.contains("--max-names-per-namespace"),
        "{held:?}"
    );
    assert_eq!(rig.addresses(), 3);
    rig.engine
        .submit([Update::Withdraw(object("h0"), Certainty::Witnessed)]);
    rig.engine.settled().await;
    assert_eq!(
        (rig.outcome("h2").reason, rig.addresses()),
        (Reason::Programmed, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn the_oldest_objects_get_the_room_and_held_names_still_take_it() {
    let mut rig = Rig::start(Vec::new()).await;
    rig.settings.namespace_limits = Some(NamespaceLimits {
        names: 1,
        routing_entries: 0,
        exempt: "dns".into(),
    });
    let [mut newer, older]: [_; 2] = fleet("h", 2).try_into().unwrap();
    newer.created = older.created + 1;
    rig.restart(vec![newer.clone(), older.clone()]).await;
    let refused = rig.outcome("h0");
    assert!(
        refused.reason == Reason::Invalid && refused.message.contains("--max-names-per-namespace"),
        "{refused:?}"
    );
    assert_eq!(
        (rig.outcome("h1").reason, rig.addresses()),
        (Reason::Programmed, 1)
    );

    let intents = fleet("h", 3)
        .into_iter()
        .skip(1)
        .flat_map(|desired| desired.intents)
        .collect();
    rig.ask(DesiredRecords { intents, ..older }).await;
    assert_eq!((rig.outcome("h0"), rig.addresses()), (refused, 1));
}
