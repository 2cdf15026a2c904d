//! Several installations on one zone.

use std::time::Duration;

use zonewright_core::ownership::Writer;
use zonewright_core::routing::{Heartbeat, Routing};
use zonewright_core::*;

use crate::model::like_powerdns;
use crate::rig::*;

const BOTH: &str = "A 192.0.2.1, 192.0.2.2";

fn shares(address: &str) -> DesiredRecords {
    let Intent::Publish(claim) = intent(&format!("A {address}")) else {
        panic!()
    };
    let set = WantedSet {
        routing: Some(
            Routing {
                shared: true,
                ..Routing::default()
            }
            .into(),
        ),
        ..claim[0].clone()
    };
    DesiredRecords {
        intents: vec![(name("app"), Intent::Publish([set].into()))],
        ..DesiredRecords::new(object("app"))
    }
}

fn installation(owner: &str, id: &str, beside: Option<&Rig>) -> Rig {
    let heartbeat = Some(Heartbeat {
        period: Duration::from_secs(1),
        expiry: Duration::from_secs(4),
    });
    let rules = Rules::Native(NativeRules {
        heartbeat,
        installation: Some(id.into()),
        ..NativeRules::default()
    });
    let config = ZoneConfig {
        writer: Writer::new(owner, None),
        rules,
        ..native("z.test")
    };
    Rig::unopened(
        config,
        like_powerdns(),
        beside.map(|rig| rig.store.clone()).unwrap_or_default(),
    )
}

async fn two_clusters() -> (Rig, Rig) {
    let mut east = installation("east", "1", None);
    let mut west = installation("west", "2", Some(&east));
    tokio::join!(
        east.restart(vec![shares("192.0.2.1")]),
        west.restart(vec![shares("192.0.2.2")])
    );
    pass(15).await;
    assert_eq!(east.stored("app"), BOTH);
    (east, west)
}

#[tokio::test(start_paused = true)]
async fn once_settled_only_heartbeats_are_written_and_they_go_with_the_last_name() {
    let (east, west) = two_clusters().await;
    let mut activity = [east.engine.activity(), west.engine.activity()];
    pass(60).await;
    assert!(
        activity
            .iter_mut()
            .all(|activity| activity.try_recv().is_err())
    );
    let gone = [shares("192.0.2.1")];
    tokio::join!(
        east.withdraw(&gone, Certainty::Witnessed),
        west.withdraw(&gone, Certainty::Witnessed)
    );
    pass(15).await;
    assert!(east.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_dead_clusters_share_expires_and_returns_with_it() {
    let (mut east, mut west) = two_clusters().await;
    west.crash();
    pass(2).await;
    assert_eq!(east.stored("app"), BOTH);
    pass(3).await;
    assert_eq!(
        (east.stored("app"), east.zone().expired_owners),
        ("A 192.0.2.1".into(), vec!["west".into()])
    );
    east.restart(vec![shares("192.0.2.1")]).await;
    assert_eq!(
        east.stored("app"),
        "A 192.0.2.1",
        "a survivor's restart does not bring it back"
    );
    pass(10).await;
    west.restart(vec![shares("192.0.2.2")]).await;
    let mut activity = east.engine.activity();
    pass(30).await;
    assert!(east.stored("app") == BOTH && activity.try_recv().is_err());
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_the_provider_expires_nobody() {
    let (east, west) = two_clusters().await;
    let mut activity = [east.engine.activity(), west.engine.activity()];
    for seconds in [3, 7, 20, 21, 22, 23, 24, 100] {
        east.store.lock().is_down = true;
        pass(seconds).await;
        east.store.lock().is_down = false;
        pass(30).await;
    }
    assert!(
        east.stored("app") == BOTH
            && activity
                .iter_mut()
                .all(|activity| activity.try_recv().is_err())
    );
}

#[tokio::test(start_paused = true)]
async fn twins_find_each_other_and_delete_nothing() {
    let mut first = installation("east", "1", None);
    first.restart(fleet("one", 2)).await;
    let mut second = installation("east", "2", Some(&first));
    second.restart(fleet("two", 2)).await;
    pass(600).await;
    assert!(first.zone().has_duplicate_owner && second.zone().has_duplicate_owner);
    first.withdraw(&fleet("one", 1), Certainty::Witnessed).await;
    pass(600).await;
    assert_eq!(first.addresses(), 4);
    assert!(first.store.lock().removed.is_empty());
}

#[tokio::test(start_paused = true)]
async fn twins_find_each_other_however_their_heartbeats_fall() {
    for millis in [10, 500, 990] {
        let mut first = installation("east", "1", None);
        first.restart(vec![shares("192.0.2.1")]).await;
        tokio::time::sleep(Duration::from_millis(5000 + millis)).await;
        let mut second = installation("east", "2", Some(&first));
        second.restart(vec![shares("192.0.2.2")]).await;
        for _ in 0..10 {
            pass(30).await;
            assert!(
                first.zone().has_duplicate_owner && second.zone().has_duplicate_owner,
                "{millis} ms apart"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_rebuilt_cluster_starts_without_a_write_and_tidies_up_after_the_old_one() {
    let mut old = installation("east", "1", None);
    old.restart(fleet("h", 2)).await;
    old.crash();
    let mut new = installation("east", "2", Some(&old));
    new.take_calls();
    new.restart(fleet("h", 2)).await;
    assert_eq!(new.store.lock().count("apply"), 0);
    new.restart(fleet("h", 1)).await;
    pass(40).await;
    assert_eq!(
        (
            new.store.lock().zone.name_count(),
            new.zone().has_duplicate_owner
        ),
        (2, false)
    );
}
