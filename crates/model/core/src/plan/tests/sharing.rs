use super::{WEB, reasons};
use crate::Reason::*;
use crate::fixtures::*;
use crate::ownership::Mark;
use crate::routing::*;
use crate::{DesiredRecords, Intent, Mirror, Rdata, Reason, RecordSet, RecordType, WantedSet};

/// Owners around one zone.
struct Clusters {
    sides: Vec<(Bench, Vec<DesiredRecords>)>,
    zone: Mirror,
    /// The sides that neither read nor write disputes, as the first release.
    released: Vec<usize>,
}

fn without_disputes(zone: &Mirror) -> Mirror {
    let stripped = |set: &RecordSet| {
        let Some(mut mark) = Mark::read(set) else {
            return set.clone();
        };
        for share in &mut mark.shares {
            share.disputes = None;
        }
        RecordSet {
            values: mark.value().into(),
            ..set.clone()
        }
    };
    zone.sets().map(stripped).collect()
}

fn shared() -> Routing {
    Routing {
        shared: true,
        ..Routing::default()
    }
}

fn routed(text: &str, ttl: u32, routing: Routing) -> Vec<DesiredRecords> {
    let Intent::Publish(claim) = intent(text) else {
        panic!()
    };
    let set = WantedSet {
        ttl: Some(ttl),
        routing: Some(routing.into()),
        ..claim[0].clone()
    };
    vec![DesiredRecords {
        intents: vec![(name(WEB), Intent::Publish([set].into()))],
        ..asks("a/web", WEB, "hold")
    }]
}

fn checked(routing: Routing) -> Routing {
    let second = std::time::Duration::from_secs(1);
    let check = HealthCheck {
        protocol: Protocol::Tcp,
        port: 80,
        path: String::new(),
        host: None,
        interval: second,
        timeout: second,
        failure_threshold: 1,
        success_threshold: 1,
        skip_verify: false,
        headers_secret: None,
        by_provider: false,
    };
    Routing {
        check: Some(check),
        ..routing
    }
}

impl Clusters {
    fn new(objects: Vec<Vec<DesiredRecords>>) -> Self {
        let side = |(number, objects)| {
            let mut bench = Bench::new(native(&format!("dns/{number}"), "z.test"), &[]);
            bench.capabilities.steering = SteeringSupport {
                weights: true,
                countries: true,
                ..Default::default()
            };
            (bench, objects)
        };
        Self {
            sides: objects.into_iter().enumerate().map(side).collect(),
            zone: Mirror::default(),
            released: Vec::new(),
        }
    }

    /// With `at_once`, all sides plan against the same state and then write blindly, as without
    /// compare-and-swap.
    fn settle(&mut self, at_once: bool) -> String {
        for _ in 0..8 {
            let before = self.zone.clone();
            let mut is_at_rest = true;
            for (side, (bench, objects)) in self.sides.iter_mut().enumerate() {
                let seen = if at_once { &before } else { &self.zone };
                bench.mirror = if self.released.contains(&side) {
                    without_disputes(seen)
                } else {
                    seen.clone()
                };
                let group = bench.plan(&name(WEB), objects).group;
                for change in group.in_order() {
                    self.zone.apply(change);
                }
                is_at_rest &= group.is_empty();
            }
            if is_at_rest {
                return self
                    .zone
                    .at(WEB)
                    .iter()
                    .map(|set| format!("{} {}", set.ttl, set.values))
                    .collect();
            }
        }
        panic!("the writes never cease");
    }

    fn reason(&mut self, side: usize) -> Reason {
        let (bench, objects) = &mut self.sides[side];
        reasons(bench.sync(WEB, objects))[0]
    }

    fn is_programmed(&mut self, side: usize) -> bool {
        !self.sides[side].1.is_empty() && self.reason(side) == Programmed
    }

    fn set_health(&mut self, side: usize, address: &str, is_healthy: bool) {
        self.sides[side]
            .0
            .health
            .insert(Rdata::parse(RecordType::A, address).unwrap(), is_healthy);
    }

    fn branches(&self) -> Vec<String> {
        let steering = self.zone.at(WEB).first().and_then(Steering::of);
        steering
            .iter()
            .flat_map(Steering::branches)
            .map(ToString::to_string)
            .collect()
    }
}

#[test]
fn the_record_is_the_union_and_the_last_to_leave_removes_it() {
    for at_once in [false, true] {
        let mut clusters = Clusters::new(vec![
            routed("A 192.0.2.1, 192.0.2.9", 60, shared()),
            routed("A 192.0.2.2, 192.0.2.9", 30, shared()),
        ]);
        assert_eq!(
            clusters.settle(at_once),
            "30 192.0.2.1, 192.0.2.2, 192.0.2.9"
        );
        clusters.sides[1].1.clear();
        assert_eq!(clusters.settle(at_once), "60 192.0.2.1, 192.0.2.9");
        assert_eq!(clusters.zone.name_count(), 2);
        clusters.sides[0].1.clear();
        clusters.settle(at_once);
        assert_eq!(clusters.zone.name_count(), 0);
    }
}

#[test]
fn owners_that_leave_at_once_leave_nothing() {
    for second in ["A 192.0.2.1", "A 192.0.2.2"] {
        let mut clusters = Clusters::new(vec![
            routed("A 192.0.2.1", 60, shared()),
            routed(second, 60, shared()),
        ]);
        clusters.settle(true);
        for (_, objects) in &mut clusters.sides {
            objects.clear();
        }
        clusters.settle(true);
        assert_eq!(clusters.zone.name_count(), 0);
    }
}

#[test]
fn all_sides_must_opt_in() {
    let plain = vec![asks("a/web", WEB, "A 192.0.2.1")];
    let open = routed("A 192.0.2.2", 300, shared());
    for (sides, kept) in [
        ([plain.clone(), open.clone()], "300 192.0.2.1"),
        ([open, plain], "300 192.0.2.2"),
    ] {
        let mut clusters = Clusters::new(sides.into());
        assert_eq!(clusters.settle(false), kept);
        assert_eq!(
            (clusters.reason(0), clusters.reason(1)),
            (Programmed, Conflict)
        );
    }
}

#[test]
fn a_hold_keeps_only_its_own_share() {
    let mut clusters = Clusters::new(vec![
        routed("A 192.0.2.1", 60, shared()),
        routed("A 192.0.2.2", 60, shared()),
    ]);
    clusters.settle(false);
    clusters.sides[0].1 = vec![asks("a/web", WEB, "hold")];
    clusters.sides[1].1 = Vec::new();
    assert_eq!(
        (clusters.settle(false), clusters.reason(0)),
        ("60 192.0.2.1".into(), Stale)
    );
}

#[test]
fn the_best_healthy_tier_serves_and_with_none_all_do() {
    let tier = |priority| {
        checked(Routing {
            priority: Some(priority),
            ..Routing::default()
        })
    };
    let mut clusters = Clusters::new(vec![
        routed("A 192.0.2.1", 60, tier(1)),
        routed("A 192.0.2.2", 60, tier(2)),
    ]);
    assert_eq!(clusters.settle(true), "60 192.0.2.1");
    clusters.set_health(0, "192.0.2.1", false);
    assert_eq!(clusters.settle(true), "60 192.0.2.2");
    clusters.sides[0].0.health.clear();
    assert_eq!(
        clusters.settle(true),
        "60 192.0.2.2",
        "a restart does not bring a dead address back"
    );
    clusters.set_health(1, "192.0.2.2", false);
    assert_eq!(clusters.settle(true), "60 192.0.2.1, 192.0.2.2");
    clusters.set_health(0, "192.0.2.1", true);
    assert_eq!(clusters.settle(true), "60 192.0.2.1");
}

/// Each side has the address that ends in its priority, from 1 up, and has found every address
/// healthy.
fn tiers(count: u16) -> Clusters {
    let tier = |priority| {
        checked(Routing {
            priority: Some(priority),
            ..Routing::default()
        })
    };
    let side = |priority| routed(&format!("A 192.0.2.{priority}"), 60, tier(priority));
    let mut clusters = Clusters::new((1..=count).map(side).collect());
    for side in 0..count {
        for host in 1..=count {
            clusters.set_health(side.into(), &format!("192.0.2.{host}"), true);
        }
    }
    assert_eq!(clusters.settle(false), "60 192.0.2.1");
    clusters
}

#[test]
fn a_dead_owners_value_goes_on_anothers_word_until_it_is_confirmed() {
    for at_once in [false, true] {
        let mut clusters = tiers(2);
        for _ in 0..2 {
            let mut primary = clusters.sides.remove(0);
            clusters.set_health(0, "192.0.2.1", false);
            assert_eq!(clusters.settle(at_once), "60 192.0.2.2");
            clusters.sides[0].0.health.clear();
            assert_eq!(
                clusters.settle(at_once),
                "60 192.0.2.2",
                "the standby's restart does not bring it back"
            );
            clusters.set_health(0, "192.0.2.2", false);
            assert_eq!(
                clusters.settle(at_once),
                "60 192.0.2.1, 192.0.2.2",
                "with none healthy, all stay"
            );
            clusters.set_health(0, "192.0.2.2", true);
            assert_eq!(clusters.settle(at_once), "60 192.0.2.2");

            primary.0.health.clear();
            clusters.sides.insert(0, primary);
            assert_eq!(
                clusters.settle(at_once),
                "60 192.0.2.2",
                "nor does its own, before it has probed"
            );
            clusters.set_health(0, "192.0.2.1", true);
            assert_eq!(clusters.settle(at_once), "60 192.0.2.1");
            clusters.set_health(1, "192.0.2.1", true);
            assert_eq!(clusters.settle(at_once), "60 192.0.2.1");
        }
    }
}

#[test]
fn live_owners_that_fail_each_other_each_have_the_last_word() {
    for at_once in [false, true] {
        let mut clusters = tiers(2);
        clusters.set_health(0, "192.0.2.2", false);
        clusters.set_health(1, "192.0.2.1", false);
        assert_eq!(clusters.settle(at_once), "60 192.0.2.1");
        clusters.set_health(0, "192.0.2.1", false);
        assert_eq!(clusters.settle(at_once), "60 192.0.2.2");
    }
}

#[test]
fn the_report_of_an_owner_that_has_died_keeps_nobody_out() {
    for routing in [checked(shared()), shared()] {
        let mut clusters = tiers(3);
        let mut primary = clusters.sides.remove(0);
        clusters.set_health(0, "192.0.2.1", false);
        assert_eq!(
            clusters.settle(false),
            "60 192.0.2.2",
            "one report is enough"
        );
        primary.1 = routed("A 192.0.2.1", 60, routing);
        clusters.sides[0] = primary;
        assert_eq!(clusters.settle(true), "60 192.0.2.1");
    }
}

#[test]
fn a_report_goes_with_the_check_that_made_it() {
    let mut clusters = tiers(2);
    clusters.sides.remove(0);
    clusters.set_health(0, "192.0.2.1", false);
    assert_eq!(clusters.settle(false), "60 192.0.2.2");
    clusters.sides[0].1 = vec![asks("a/web", WEB, "hold")];
    assert_eq!(clusters.settle(false), "60 192.0.2.2");
    clusters.sides[0].1 = routed(
        "A 192.0.2.2",
        60,
        Routing {
            priority: Some(2),
            ..Routing::default()
        },
    );
    assert_eq!(clusters.settle(false), "60 192.0.2.1");
}

#[test]
fn an_owner_of_the_first_release_is_not_fought_while_it_lives_and_is_replaced_once_dead() {
    for at_once in [false, true] {
        let mut clusters = tiers(2);
        clusters.zone = without_disputes(&clusters.zone);
        let as_released = clusters.zone.clone();
        clusters.settle(at_once);
        assert_eq!(clusters.zone, as_released, "an upgrade writes nothing");

        clusters.released.push(0);
        clusters.set_health(1, "192.0.2.1", false);
        assert_eq!(clusters.settle(at_once), "60 192.0.2.1");
        clusters.set_health(1, "192.0.2.1", true);
        clusters.settle(at_once);

        clusters.sides.remove(0);
        clusters.released.clear();
        clusters.set_health(0, "192.0.2.1", false);
        assert_eq!(clusters.settle(at_once), "60 192.0.2.2");
    }
}

#[test]
fn whatever_live_owners_find_each_value_follows_its_own_owners_verdict() {
    let address = |side: usize| format!("192.0.2.{}", side + 1);
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut clusters = tiers(3);
        let mut is_healthy = [true; 3];
        for step in 0..12 {
            for _ in 0..3 {
                let [prober, owner] = [(); 2].map(|()| random.usize(..3));
                let passes = random.bool();
                clusters.set_health(prober, &address(owner), passes);
                if prober == owner {
                    is_healthy[owner] = passes;
                }
            }
            let best = is_healthy.iter().position(|passes| *passes);
            let expected = best.map_or("192.0.2.1, 192.0.2.2, 192.0.2.3".into(), address);
            assert_eq!(
                clusters.settle(random.bool()),
                format!("60 {expected}"),
                "seed {seed}, step {step}"
            );
        }
    }
}

#[test]
fn disputes_are_written_and_read_exactly_so() {
    const STORED: &str =
        "type:AAAA;ttl:60;values:2001:db8::1;peers-down:2001:db8::2@3;confirmed:2001:db8::1@1";
    let share = Share::parse(STORED).unwrap();
    assert_eq!(share.to_string(), STORED);
    assert!(share.down.is_empty());
    assert_eq!(
        Share::parse(&STORED.replace("@3", "@x")).unwrap().branch,
        share.branch
    );
}

#[test]
fn an_expired_owner_loses_its_values_but_not_its_mark_nor_the_last_ones() {
    let mut clusters = Clusters::new(
        (1..=3)
            .map(|side| routed(&format!("A 192.0.2.{side}"), 60, shared()))
            .collect(),
    );
    clusters.settle(false);
    let dead = clusters.sides.pop().unwrap().0.config.writer;
    clusters.sides[1]
        .0
        .peers
        .liveness
        .insert(dead.clone(), Liveness::Doubtful);
    assert_eq!(clusters.settle(false), "60 192.0.2.1, 192.0.2.2, 192.0.2.3");
    clusters.sides[0]
        .0
        .peers
        .liveness
        .insert(dead, Liveness::Expired);
    assert_eq!(clusters.settle(false), "60 192.0.2.1, 192.0.2.2");
    for (_, objects) in &mut clusters.sides {
        objects.clear();
    }
    assert_eq!(
        (clusters.settle(false), clusters.zone.name_count()),
        ("60 192.0.2.3".into(), 2)
    );
}

#[test]
fn weights_and_places_become_branches_or_are_unsupported() {
    let weighing = |weight| Routing {
        weight: Some(weight),
        ..Routing::default()
    };
    let mut clusters = Clusters::new(vec![
        routed("A 192.0.2.1", 60, weighing(80)),
        routed("A 192.0.2.2", 60, weighing(20)),
    ]);
    clusters.settle(true);
    assert_eq!(
        clusters.branches(),
        ["values:192.0.2.2;weight:20", "values:192.0.2.1;weight:80"]
    );
    clusters.sides[1].1 = routed("A 192.0.2.2", 60, weighing(0));
    assert_eq!(
        (clusters.settle(true), clusters.branches()),
        ("60 192.0.2.1".into(), vec![])
    );

    let europe = Routing {
        geo: Some(Geo::Continent("EU")),
        ..Routing::default()
    };
    clusters.sides[1].1 = routed("A 192.0.2.2", 60, europe);
    assert_eq!(
        (clusters.settle(true), clusters.reason(1)),
        ("60 192.0.2.1".into(), Unsupported)
    );
    clusters.sides[0].1 = routed("A 192.0.2.1", 60, shared());
    clusters.settle(true);
    assert_eq!(
        clusters.branches(),
        [
            "values:192.0.2.2;geo:continent-EU",
            "values:192.0.2.1;geo:default"
        ]
    );

    let mut plain = Bench::new(native("dns/z", "z.test"), &[]);
    assert_eq!(
        reasons(plain.sync(WEB, &routed("A 192.0.2.1", 60, weighing(1)))),
        [Unsupported]
    );
    assert_eq!(plain.mirror.name_count(), 0);
}

#[test]
fn regions_alone_have_no_default_place() {
    let in_region = Routing {
        geo: Some(Geo::Region("us-east1".into())),
        ..Routing::default()
    };
    let mut clusters = Clusters::new(vec![routed("A 192.0.2.1", 60, in_region), Vec::new()]);
    for (bench, _) in &mut clusters.sides {
        bench.capabilities.steering = SteeringSupport {
            regions: true,
            ..Default::default()
        };
    }
    assert_eq!(clusters.settle(false), "60 192.0.2.1");
    clusters.sides[1].1 = routed("A 192.0.2.2", 60, shared());
    assert_eq!(
        (clusters.settle(false), clusters.reason(1)),
        ("60 192.0.2.1".into(), Unsupported)
    );
}

/// Nothing, or a set that is plain or shared, whose one value ends in the side's number.
fn any_wish(random: &mut fastrand::Rng, side: usize) -> Vec<DesiredRecords> {
    let mut routing = Routing {
        weight: [None, None, Some(1), Some(9)][random.usize(..4)],
        geo: [
            None,
            None,
            Some(Geo::Continent("EU")),
            Some(Geo::Country("US")),
        ][random.usize(..4)]
        .clone(),
        ..shared()
    };
    let text = match random.u8(..10) {
        0 | 1 => return Vec::new(),
        2 => return vec![asks("a/web", WEB, &format!("A 192.0.2.7{side}"))],
        3 => format!("AAAA 2001:db8::7{side}"),
        4 | 5 => {
            // Without weights, one CNAME serves in place of the others.
            routing.weight = Some(1);
            format!("CNAME lb.example.n7{side}")
        }
        _ => format!("A 192.0.2.7{side}"),
    };
    routed(&text, 60, routing)
}

#[test]
fn whatever_owners_ask_for_they_settle_and_tell_the_truth() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut clusters = Clusters::new(vec![Vec::new(); 3]);
        for step in 0..12 {
            let changing = [random.usize(..3), random.usize(..3)];
            let bystanders =
                (0..3).filter(|side| !changing.contains(side) && clusters.is_programmed(*side));
            let bystanders: Vec<_> = bystanders.collect();
            for side in changing {
                clusters.sides[side].1 = any_wish(&mut random, side);
            }
            clusters.settle(random.bool());
            let stored = format!("{:?}", clusters.zone.at(WEB));
            for side in 0..3 {
                let is_served = stored.contains(&format!("7{side}"));
                let must_be = bystanders.contains(&side) || clusters.is_programmed(side);
                let may_be = !clusters.sides[side].1.is_empty();
                assert!(
                    if is_served { may_be } else { !must_be },
                    "seed {seed}, step {step}, side {side}: {stored}"
                );
            }
        }
        for (_, objects) in &mut clusters.sides {
            objects.clear();
        }
        clusters.settle(random.bool());
        assert_eq!(clusters.zone, Mirror::default(), "seed {seed}");
    }
}

#[test]
fn in_process_a_name_has_a_mark_only_while_it_is_shared() {
    let mut zone = Bench::new(native("dns/z", "z.test"), &[]);
    zone.capabilities.in_process = true;
    let alone = vec![asks("a/web", WEB, "A 192.0.2.1")];
    for (objects, marks) in [
        (&alone, 0),
        (&routed("A 192.0.2.1", 60, shared()), 1),
        (&alone, 0),
    ] {
        assert_eq!(reasons(zone.sync(WEB, objects)), [Programmed]);
        let stamps = zone.mirror.sets().filter(|set| set.stamp.is_some()).count();
        assert_eq!((zone.marks(), stamps), (marks, 1 - marks));
    }
    zone.sync(WEB, &[]);
    assert_eq!(zone.mirror, Mirror::default());
}
