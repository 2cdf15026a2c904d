//! Records that outlive their object.

use zonewright_core::*;

use crate::rig::*;

fn retaining(text: &str) -> DesiredRecords {
    DesiredRecords {
        retain: true,
        ..asks("web", text)
    }
}

#[tokio::test(start_paused = true)]
async fn they_stay_however_the_object_goes_and_free_its_finalizer() {
    let mut rig = Rig::start(vec![retaining("A 192.0.2.1")]).await;
    rig.ask(DesiredRecords {
        deleting: true,
        ..retaining("A 192.0.2.1")
    })
    .await;
    assert!(
        rig.engine
            .report(&object("web"))
            .unwrap()
            .left_behind
            .is_empty()
    );
    rig.restart(Vec::new()).await;
    pass(3600).await;
    assert_eq!(
        (rig.stored("web"), rig.zone().braked, rig.zone().names),
        ("A 192.0.2.1".into(), None, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_was_set_while_we_were_down_counts() {
    let mut rig = Rig::start(vec![asks("web", "A 192.0.2.1")]).await;
    rig.restart(vec![DesiredRecords {
        deleting: true,
        ..retaining("A 192.0.2.1")
    }])
    .await;
    rig.restart(Vec::new()).await;
    assert_eq!(rig.stored("web"), "A 192.0.2.1");
}

#[tokio::test(start_paused = true)]
async fn a_name_that_the_object_drops_goes() {
    let rig = Rig::start(vec![retaining("A 192.0.2.1")]).await;
    rig.ask(DesiredRecords {
        retain: true,
        ..DesiredRecords::new(object("web"))
    })
    .await;
    assert!(rig.is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_same_object_takes_them_back_and_another_must_adopt() {
    let other = |adopt| DesiredRecords {
        object: object("other"),
        adopt,
        ..asks("web", "A 192.0.2.3")
    };
    let mut rig = Rig::start(vec![retaining("A 192.0.2.1")]).await;
    rig.restart(Vec::new()).await;
    rig.ask(retaining("A 192.0.2.2")).await;
    rig.restart(vec![other(false)]).await;
    assert_eq!(
        (rig.stored("web"), rig.outcome("other").reason),
        ("A 192.0.2.2".into(), Reason::Conflict)
    );
    rig.ask(other(true)).await;
    assert_eq!(rig.stored("web"), "A 192.0.2.3");
    rig.withdraw(&[other(true)], Certainty::Witnessed).await;
    assert!(rig.is_empty());
}

#[tokio::test(start_paused = true)]
async fn in_a_merged_set_only_their_own_values_stay() {
    let neighbour = |text| DesiredRecords {
        object: object("neighbour"),
        ..asks("web", text)
    };
    let mut rig = Rig::start(vec![retaining("A 192.0.2.1"), neighbour("A 192.0.2.2")]).await;
    rig.restart(vec![neighbour("A 192.0.2.3")]).await;
    assert_eq!(rig.stored("web"), "A 192.0.2.1, 192.0.2.3");
    rig.withdraw(&[neighbour("hold")], Certainty::Witnessed)
        .await;
    assert_eq!(rig.stored("web"), "A 192.0.2.1");
}

#[tokio::test(start_paused = true)]
async fn a_zone_that_is_deleted_leaves_them_with_their_mark() {
    let mut rig = Rig::start(vec![retaining("A 192.0.2.1")]).await;
    rig.setup.config.retiring = true;
    rig.engine.set_zones(vec![rig.setup.clone()]);
    pass(60).await;
    assert_eq!(
        (rig.stored("web"), rig.store.lock().zone.name_count()),
        ("A 192.0.2.1".into(), 2)
    );
    assert!(rig.zone().emptied);
}

#[tokio::test(start_paused = true)]
async fn they_keep_the_name_with_their_namespace() {
    let mut rig = Rig::start(vec![retaining("A 192.0.2.1")]).await;
    let outsider = DesiredRecords {
        object: ObjectRef::new(&INGRESS, "other", "web"),
        ..asks("web", "AAAA 2001:db8::1")
    };
    rig.restart(vec![outsider]).await;
    assert_eq!(rig.stored("web"), "A 192.0.2.1");
}

#[tokio::test(start_paused = true)]
async fn a_name_that_was_dropped_before_its_zone_is_deleted_goes() {
    let mut rig = Rig::start(vec![retaining("A 192.0.2.1")]).await;
    rig.store.lock().is_down = true;
    rig.ask(DesiredRecords {
        retain: true,
        ..DesiredRecords::new(object("web"))
    })
    .await;
    rig.setup.config.retiring = true;
    rig.engine.set_zones(vec![rig.setup.clone()]);
    rig.store.lock().is_down = false;
    pass(60).await;
    assert!(rig.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_was_set_while_we_were_down_counts_in_a_merged_set_too() {
    let second = DesiredRecords {
        object: object("second"),
        ..asks("web", "A 192.0.2.2")
    };
    let mut rig = Rig::start(vec![asks("web", "A 192.0.2.1")]).await;
    rig.ask(second.clone()).await;
    let first = DesiredRecords {
        deleting: true,
        ..asks("web", "A 192.0.2.1")
    };
    rig.restart(vec![
        first,
        DesiredRecords {
            deleting: true,
            retain: true,
            ..second
        },
    ])
    .await;
    assert_eq!(rig.stored("web"), "A 192.0.2.2");
}

#[tokio::test(start_paused = true)]
async fn they_win_over_deletes_that_waited_at_the_brake() {
    let requests: Vec<_> = fleet("h", 2)
        .into_iter()
        .map(|request| DesiredRecords {
            retain: true,
            ..request
        })
        .collect();
    let mut rig = Rig::start(requests).await;
    rig.setup.config.audience = Audience::Namespace {
        home: "dns".into(),
        cluster_scoped: false,
        grants: Vec::new(),
    };
    rig.engine.set_zones(vec![rig.setup.clone()]);
    pass(5).await;
    rig.settings.approved = vec![rig.zone().braked.unwrap().digest];
    rig.restart(Vec::new()).await;
    assert_eq!((rig.addresses(), rig.zone().braked), (2, None));
}
