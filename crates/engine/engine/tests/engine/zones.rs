//! Several zones.

use std::sync::Arc;

use parking_lot::Mutex;
use zonewright_core::*;
use zonewright_engine::{Backend, ZoneSetup};

use crate::model::{Fault, Model, Store, like_powerdns};
use crate::rig::*;

fn add_child(rig: &Rig) -> Arc<Mutex<Store>> {
    let store = Arc::default();
    rig.engine.set_zones(vec![
        rig.setup.clone(),
        setup(native("eu.z.test"), &Model::new(&store, like_powerdns())),
    ]);
    store
}

#[tokio::test(start_paused = true)]
async fn a_name_leaves_for_a_closer_zone_only_once_that_has_it_and_is_delegated() {
    let rig = Rig::start(vec![asks("web.eu", "A 192.0.2.1")]).await;
    let child = add_child(&rig);
    rig.ask(asks("web.eu", "A 192.0.2.2")).await;
    assert_eq!(rig.stored("web.eu"), "A 192.0.2.2");
    assert!(child.lock().zone.has("web.eu.z.test", RecordType::A));

    child.lock().is_down = true;
    rig.ask(asks("web.eu", "A 192.0.2.3")).await;
    rig.ask(asks("eu", "NS ns.example")).await;
    pass(60).await;
    assert_eq!(rig.stored("web.eu"), "A 192.0.2.3");
    child.lock().is_down = false;
    pass(10).await;
    assert_eq!(
        (rig.stored("web.eu"), rig.outcome("web.eu").reason),
        (String::new(), Reason::Programmed)
    );
}

#[tokio::test(start_paused = true)]
async fn the_apex_of_a_new_child_makes_way_for_its_delegation() {
    let rig = Rig::start(vec![asks("eu", "A 192.0.2.1")]).await;
    let child = add_child(&rig);
    rig.ask(DesiredRecords {
        object: ObjectRef::new(&INGRESS, "dns", "cut"),
        ..asks("eu", "NS ns.example")
    })
    .await;
    pass(1).await;
    assert_eq!(rig.stored("eu"), "NS ns.example.");
    assert!(child.lock().zone.has("eu.z.test", RecordType::A));
}

#[tokio::test(start_paused = true)]
async fn a_delegation_counts_for_all_that_lies_below_it() {
    let rig = Rig::start(fleet("h", 5)).await;
    add_child(&rig);
    let below = (0..20).map(|number| asks(&format!("h{number}.eu"), "A 192.0.2.1"));
    rig.list(below.chain([asks("eu", "NS ns.example")]));
    pass(5).await;
    rig.withdraw(&[asks("eu", "NS ns.example")], Certainty::Inferred)
        .await;
    assert_eq!(
        (rig.stored("eu"), rig.zone().braked.is_some()),
        ("NS ns.example.".into(), true)
    );
}

#[tokio::test(start_paused = true)]
async fn a_zone_that_the_credentials_cannot_see_is_not_emptied() {
    let mut rig = Rig::start(fleet("h", 1)).await;
    rig.store
        .lock()
        .faults
        .extend([Fault::Fail(zonewright_provider::ErrorKind::NoSuchZone); 100]);
    pass(30).await;
    rig.setup.config.retiring = true;
    rig.engine.set_zones(vec![rig.setup.clone()]);
    rig.ask(DesiredRecords {
        deleting: true,
        ..asks("h0", "A 192.0.2.1")
    })
    .await;
    pass(30).await;
    assert!(
        !rig.zone().emptied
            && !rig
                .engine
                .report(&object("h0"))
                .unwrap()
                .left_behind
                .is_empty()
    );
}

#[tokio::test(start_paused = true)]
async fn a_failing_zone_harms_only_itself() {
    let rig = Rig::start(Vec::new()).await;
    add_child(&rig).lock().is_down = true;
    rig.ask(asks("web.eu", "A 192.0.2.1")).await;
    rig.ask(asks("web", "A 192.0.2.1")).await;
    assert_eq!(
        (rig.outcome("web.eu").reason, rig.outcome("web").reason),
        (Reason::ProviderUnavailable, Reason::Programmed)
    );
}

#[tokio::test(start_paused = true)]
async fn names_read_what_their_zone_waits_for_and_subscribers_hear_of_it() {
    let rig = Rig::start(Vec::new()).await;
    let waiting = Outcome::new(Reason::CredentialsMissing, "no Secret");
    rig.engine.set_zones(vec![ZoneSetup {
        backend: Backend::Waiting(waiting.clone()),
        ..rig.setup.clone()
    }]);
    rig.ask(asks("web", "A 192.0.2.1")).await;
    assert_eq!(rig.outcome("web"), waiting);
    let mut subscription = rig.engine.subscribe();
    subscription.next().await;
    rig.engine.set_zones(vec![rig.setup.clone()]);
    rig.engine.settled().await;
    assert_eq!(
        (subscription.next().await.objects, rig.outcome("web").reason),
        (vec![object("web")], Reason::Programmed)
    );
}

#[tokio::test(start_paused = true)]
async fn a_zone_that_is_left_out_keeps_its_records() {
    let rig = Rig::start(fleet("h", 1)).await;
    rig.engine.set_zones(Vec::new());
    rig.withdraw(&fleet("h", 1), Certainty::Witnessed).await;
    pass(60).await;
    assert_eq!(rig.addresses(), 1);
}
