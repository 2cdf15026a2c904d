//! A rebuilt cluster, a renamed DNSZone, and a write that lands late.

use zonewright_core::ownership::Writer;
use zonewright_core::*;
use zonewright_engine::ZoneSetup;

use crate::model::{Model, like_powerdns};
use crate::rig::*;

fn grab() -> Request {
    Request { object: ObjectRef::new(&INGRESS, "other", "grab"), created: -1, ..asks("web", "A 198.51.100.1") }
}

#[tokio::test(start_paused = true)]
async fn a_takeover_keeps_a_name_with_its_namespace_whoever_wrote_the_old_record() {
    for old in [native("z.test"), external_dns()] {
        let mut rig = Rig::unopened(old, like_powerdns(), Default::default());
        rig.restart(vec![asks("web", "A 192.0.2.1")]).await;
        let rules = Rules::Native(NativeRules { take_over_from: vec!["east".into()], ..NativeRules::default() });
        rig.setup.config = ZoneConfig { writer: Writer::new("rebuilt", None), rules, ..native("z.test") };
        rig.restart(vec![grab()]).await;
        pass(600).await;
        assert_eq!(rig.stored("web"), "A 192.0.2.1");
        rig.ask(asks("web", "A 192.0.2.1")).await;
        assert_eq!((rig.stored("web"), rig.outcome("web").reason), ("A 192.0.2.1".into(), Reason::Programmed));
        assert_eq!(rig.store.lock().zone.name_count(), 2);
    }
}

fn renamed(rig: &Rig) -> ZoneSetup {
    let id = ZoneId::of("dns", "renamed");
    let config = ZoneConfig { writer: Writer::new("east", Some(&id)), id, ..native("z.test") };
    setup(config, &Model::new(&rig.store, like_powerdns()))
}

#[tokio::test(start_paused = true)]
async fn a_renamed_zone_takes_every_name_over_without_a_gap() {
    let mut rig = Rig::start(fleet("h", 20)).await;
    rig.ask(asks("h0", "hold")).await;
    let new = renamed(&rig);
    rig.engine.set_zones(vec![rig.setup.clone(), new.clone()]);
    pass(5).await;
    rig.setup.config.retiring = true;
    rig.engine.set_zones(vec![rig.setup.clone(), new.clone()]);
    pass(5).await;
    assert!(rig.zone().emptied && rig.store.lock().removed.is_empty());
    assert_eq!((rig.outcome("h0").reason, rig.outcome("h1").reason), (Reason::Stale, Reason::Programmed));
    assert_eq!(rig.store.lock().zone.name_count(), 40);
}

#[tokio::test(start_paused = true)]
async fn a_zone_renamed_while_we_were_down_has_its_names() {
    let mut rig = Rig::start(vec![asks("web", "A 192.0.2.1")]).await;
    rig.setup = renamed(&rig);
    rig.restart(vec![grab(), asks("web", "A 192.0.2.1")]).await;
    assert_eq!((rig.stored("web"), rig.outcome("web").reason), ("A 192.0.2.1".into(), Reason::Programmed));
}

#[tokio::test(start_paused = true)]
async fn an_object_that_moves_to_another_dnszone_of_the_same_zone_has_no_gap() {
    let rig = Rig::start(vec![asks("web", "A 192.0.2.1")]).await;
    let new = renamed(&rig);
    rig.engine.set_zones(vec![rig.setup.clone(), new.clone()]);
    let choice = Box::new(ZoneChoice { zone: Some(new.config.id.clone()), views: Vec::new() });
    rig.ask(Request { zones: Some(choice), ..asks("web", "A 192.0.2.1") }).await;
    pass(30).await;
    assert!(rig.zone().names == 0 && rig.store.lock().removed.is_empty());
    assert_eq!((rig.stored("web"), rig.outcome("web").reason), ("A 192.0.2.1".into(), Reason::Programmed));
}

#[tokio::test(start_paused = true)]
async fn a_late_delete_does_not_cost_a_newer_record_its_mark() {
    let rig = Rig::start(vec![asks("web", "CNAME lb.example")]).await;
    let mark = rig.store.lock().zone.marks_on(&name("web")).next().unwrap().0.clone();
    rig.store.lock().edit(Change::Delete(mark));
    pass(11).await;
    assert_eq!((rig.outcome("web").reason, rig.store.lock().zone.name_count()), (Reason::Programmed, 2));
    rig.withdraw(&[asks("web", "hold")], Certainty::Witnessed).await;
    assert!(rig.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_person_can_take_a_name_from_external_dns_by_deleting_its_ownership_record() {
    let mut rig = Rig::unopened(external_dns(), like_powerdns(), Default::default());
    rig.restart(vec![asks("web", "A 192.0.2.1")]).await;
    let proof = rig.store.lock().zone.at("a-web.z.test")[0].clone();
    rig.store.lock().edit(Change::Delete(proof));
    pass(11).await;
    rig.withdraw(&[asks("web", "hold")], Certainty::Witnessed).await;
    assert_eq!(rig.stored("web"), "A 192.0.2.1");
}
