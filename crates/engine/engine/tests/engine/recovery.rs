//! A rebuilt cluster, a renamed DNSZone, and a write that lands late.

use std::time::Duration;

use zonewright_core::ownership::Writer;
use zonewright_core::*;
use zonewright_engine::ZoneSetup;
use zonewright_provider::ErrorKind;

use crate::model::{Fault, Model, like_powerdns};
use crate::rig::*;

fn grab() -> DesiredRecords {
    DesiredRecords {
        object: ObjectRef::new(&INGRESS, "other", "grab"),
        created: -1,
        ..asks("web", "A 198.51.100.1")
    }
}

#[tokio::test(start_paused = true)]
async fn a_takeover_keeps_a_name_with_its_namespace_whoever_wrote_the_old_record() {
    for old in [native("z.test"), external_dns()] {
        let mut rig = Rig::unopened(old, like_powerdns(), Default::default());
        rig.restart(vec![asks("web", "A 192.0.2.1")]).await;
        let rules = Rules::Native(NativeRules {
            take_over_from: vec!["east".into()],
            ..NativeRules::default()
        });
        rig.setup.config = ZoneConfig {
            writer: Writer::new("rebuilt", None),
            rules,
            ..native("z.test")
        };
        rig.restart(vec![grab()]).await;
        pass(600).await;
        assert_eq!(rig.stored("web"), "A 192.0.2.1");
        rig.ask(asks("web", "A 192.0.2.1")).await;
        assert_eq!(
            (rig.stored("web"), rig.outcome("web").reason),
            ("A 192.0.2.1".into(), Reason::Programmed)
        );
        assert_eq!(rig.store.lock().zone.name_count(), 2);
    }
}

fn renamed(rig: &Rig) -> ZoneSetup {
    let id = ZoneId::of("dns", "renamed");
    let config = ZoneConfig {
        writer: Writer::new("east", Some(&id)),
        id,
        ..native("z.test")
    };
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
    assert_eq!(
        (rig.outcome("h0").reason, rig.outcome("h1").reason),
        (Reason::Stale, Reason::Programmed)
    );
    assert_eq!(rig.store.lock().zone.name_count(), 40);
}

#[tokio::test(start_paused = true)]
async fn a_zone_renamed_while_we_were_down_has_its_names() {
    let mut rig = Rig::start(vec![asks("web", "A 192.0.2.1")]).await;
    rig.setup = renamed(&rig);
    rig.restart(vec![grab(), asks("web", "A 192.0.2.1")]).await;
    assert_eq!(
        (rig.stored("web"), rig.outcome("web").reason),
        ("A 192.0.2.1".into(), Reason::Programmed)
    );
}

#[tokio::test(start_paused = true)]
async fn an_object_that_moves_to_another_dnszone_of_the_same_zone_has_no_gap() {
    let rig = Rig::start(vec![asks("web", "A 192.0.2.1")]).await;
    let new = renamed(&rig);
    rig.engine.set_zones(vec![rig.setup.clone(), new.clone()]);
    let choice = Box::new(ZoneChoice {
        zone: Some(new.config.id.clone()),
        views: Vec::new(),
        doubt: None,
    });
    rig.ask(DesiredRecords {
        zones: Some(choice),
        ..asks("web", "A 192.0.2.1")
    })
    .await;
    pass(30).await;
    assert!(rig.zone().names == 0 && rig.store.lock().removed.is_empty());
    assert_eq!(
        (rig.stored("web"), rig.outcome("web").reason),
        ("A 192.0.2.1".into(), Reason::Programmed)
    );
}

#[tokio::test(start_paused = true)]
async fn a_late_delete_does_not_cost_a_newer_record_its_mark() {
    let rig = Rig::start(vec![asks("web", "CNAME lb.example")]).await;
    let mark = rig
        .store
        .lock()
        .zone
        .marks_on(&name("web"))
        .next()
        .unwrap()
        .0
        .clone();
    rig.store.lock().edit(Change::Delete(mark));
    pass(11).await;
    assert_eq!(
        (
            rig.outcome("web").reason,
            rig.store.lock().zone.name_count()
        ),
        (Reason::Programmed, 2)
    );
    rig.withdraw(&[asks("web", "hold")], Certainty::Witnessed)
        .await;
    assert!(rig.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_person_can_take_a_name_from_external_dns_by_deleting_its_ownership_record() {
    let mut rig = Rig::unopened(external_dns(), like_powerdns(), Default::default());
    rig.restart(vec![asks("web", "A 192.0.2.1")]).await;
    let proof = rig.store.lock().zone.at("a-web.z.test")[0].clone();
    rig.store.lock().edit(Change::Delete(proof));
    pass(11).await;
    rig.withdraw(&[asks("web", "hold")], Certainty::Witnessed)
        .await;
    assert_eq!(rig.stored("web"), "A 192.0.2.1");
}

/// Deletes the rig's DNSZone as `new` is made.
fn rename(rig: &mut Rig, new: ZoneSetup) {
    rig.setup.config.retiring = true;
    rig.engine.set_zones(vec![new, rig.setup.clone()]);
}

#[tokio::test(start_paused = true)]
async fn a_rival_in_a_renamed_zone_does_not_let_the_old_one_delete_the_name() {
    let mut rig = Rig::start(vec![asks("web", "A 192.0.2.1")]).await;
    rig.ask(grab()).await;
    rig.store
        .lock()
        .poison
        .push((name("web"), ErrorKind::Refused));
    let new = renamed(&rig);
    rename(&mut rig, new);
    rig.ask(asks("web", "A 192.0.2.2")).await;
    pass(30).await;
    assert!(
        rig.zone().names == 1
            && rig
                .engine
                .replan_due()
                .iter()
                .all(|(zone, _)| *zone != rig.setup.config.id)
    );
    rig.store.lock().poison.clear();
    pass(200).await;
    assert!(rig.zone().emptied && rig.store.lock().removed.is_empty());
    assert_eq!(rig.stored("web"), "A 192.0.2.2");
}

#[tokio::test(start_paused = true)]
async fn what_waits_at_the_brake_still_waits_after_a_rename() {
    let both = ["A 192.0.2.1", "AAAA 2001:db8::1"].map(|text| record("web", text));
    let both = both.map(|set| WantedSet::new(set.rtype, None, set.values));
    let web = DesiredRecords {
        intents: vec![(name("web"), Intent::Publish(both.into()))],
        ..asks("web", "hold")
    };
    let mut rig = Rig::start([fleet("h", 20), vec![web]].concat()).await;
    rig.restart(vec![asks("web", "A 192.0.2.1")]).await;
    let new = renamed(&rig);
    rename(&mut rig, new.clone());
    pass(5).await;
    rig.crash();
    rig.engine.set_zones(vec![new]);
    rig.list([asks("web", "A 192.0.2.1")]);
    rig.engine.open();
    pass(600).await;
    assert_eq!(rig.stored("web"), "A 192.0.2.1; AAAA 2001:db8::1");
}

#[tokio::test(start_paused = true)]
async fn a_late_write_is_ours_to_remove_in_a_zone_that_cannot_be_listed() {
    let hold_all = Capabilities {
        lists_zone: false,
        ..like_powerdns()
    };
    let mut rig = Rig::unopened(external_dns(), hold_all, Default::default());
    rig.restart(Vec::new()).await;
    // Whichever call is the write loses its reply. Reads that lose theirs are made again.
    let faults = [
        Fault::Slow(Duration::ZERO),
        Fault::LoseReply,
        Fault::Slow(Duration::ZERO),
        Fault::LoseReply,
    ];
    rig.store.lock().faults.extend(faults);
    rig.ask(asks("web", "A 192.0.2.1")).await;
    pass(30).await;
    let written: Vec<_> = rig.store.lock().zone.sets().cloned().collect();
    rig.withdraw(&[asks("web", "hold")], Certainty::Witnessed)
        .await;
    for set in written {
        rig.store.lock().edit(Change::Create(set));
    }
    pass(30).await;
    assert!(rig.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_takeover_that_stopped_halfway_still_removes_the_old_mark() {
    let no_transactions = Capabilities {
        atomic: false,
        ..like_powerdns()
    };
    let mut rig = Rig::unopened(native("z.test"), no_transactions, Default::default());
    rig.restart(vec![asks("web", "A 192.0.2.1")]).await;
    let rules = Rules::Native(NativeRules {
        take_over_from: vec!["east".into()],
        ..NativeRules::default()
    });
    rig.setup.config = ZoneConfig {
        writer: Writer::new("rebuilt", None),
        rules,
        ..native("z.test")
    };
    rig.store
        .lock()
        .poison
        .push((name("web"), ErrorKind::Refused));
    rig.restart(vec![asks("web", "A 192.0.2.2")]).await;
    rig.store.lock().poison.clear();
    pass(200).await;
    assert_eq!(
        (rig.stored("web"), rig.store.lock().zone.name_count()),
        ("A 192.0.2.2".into(), 2)
    );
}

#[tokio::test(start_paused = true)]
async fn another_view_that_has_the_name_does_not_stand_in_for_a_renamed_zones_successor() {
    let views = vec!["default".into(), "internal".into()];
    let web = DesiredRecords {
        zones: Some(Box::new(ZoneChoice {
            zone: None,
            views,
            doubt: None,
        })),
        ..asks("web", "A 192.0.2.1")
    };
    let mut rig = Rig::start(vec![asks("web", "A 192.0.2.1")]).await;
    let config = ZoneConfig {
        id: ZoneId::of("dns", "internal"),
        view: Some("internal".into()),
        ..native("z.test")
    };
    let config = ZoneConfig {
        writer: Writer::new("east", Some(&config.id)),
        ..config
    };
    let internal = setup(config, &Model::new(&Default::default(), like_powerdns()));
    rig.engine
        .set_zones(vec![internal.clone(), rig.setup.clone()]);
    rig.ask(web).await;
    let new = ZoneSetup {
        backend: zonewright_engine::Backend::Waiting(Reason::Pending.into()),
        ..renamed(&rig)
    };
    rig.setup.config.retiring = true;
    rig.engine.set_zones(vec![internal, new, rig.setup.clone()]);
    pass(600).await;
    assert_eq!(rig.stored("web"), "A 192.0.2.1");
}

#[tokio::test(start_paused = true)]
async fn a_restored_dnszone_waits_for_the_last_object_however_few_are_missing() {
    let mut rig = Rig::start(fleet("h", 15)).await;
    rig.setup.is_new = true;
    rig.restart(fleet("h", 14)).await;
    pass(600).await;
    assert_eq!(
        (rig.addresses(), rig.zone().braked.unwrap().names),
        (15, vec![name("h14")])
    );
    rig.ask(asks("h14", "A 192.0.2.1")).await;
    rig.withdraw(&fleet("h", 1), Certainty::Inferred).await;
    assert_eq!((rig.addresses(), rig.zone().braked), (14, None));
}

#[tokio::test(start_paused = true)]
async fn an_object_that_refers_to_the_old_name_of_a_dnszone_keeps_its_records() {
    let mut rig = Rig::start(Vec::new()).await;
    let choice = Box::new(ZoneChoice {
        zone: Some(rig.setup.config.id.clone()),
        views: Vec::new(),
        doubt: None,
    });
    rig.ask(DesiredRecords {
        zones: Some(choice),
        ..asks("web", "A 192.0.2.1")
    })
    .await;
    let new = renamed(&rig);
    rig.setup.config.retiring = true;
    rig.engine.set_zones(vec![rig.setup.clone(), new.clone()]);
    pass(30).await;
    assert!(rig.zone().emptied);
    rig.engine.set_zones(vec![new]);
    pass(600).await;
    assert!(rig.store.lock().removed.is_empty());
    assert_eq!(
        (rig.stored("web"), rig.outcome("web").reason),
        ("A 192.0.2.1".into(), Reason::Invalid)
    );
}

#[tokio::test(start_paused = true)]
async fn removing_an_owner_leaves_what_it_had_adopted() {
    let mut rig = Rig::start(Vec::new()).await;
    rig.store
        .lock()
        .edit(Change::Create(record("theirs", "A 192.0.2.1")));
    rig.restart(vec![
        DesiredRecords {
            adopt: true,
            ..asks("theirs", "A 192.0.2.1")
        },
        asks("ours", "A 192.0.2.2"),
    ])
    .await;
    let zone = &mut rig.store.lock().zone;
    let leftovers = zonewright_engine::gate::owners::leftovers(
        zone,
        &rig.setup.config.apex,
        |_| true,
        |_, _| false,
    );
    for change in leftovers.groups.iter().flat_map(|group| group.in_order()) {
        zone.apply(change);
    }
    assert_eq!(
        zone.sets().collect::<Vec<_>>(),
        [&record("theirs", "A 192.0.2.1")]
    );
}
