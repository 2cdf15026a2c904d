//! What a change costs, and what happens when the provider fails or others write.

use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::*;
use zonewright_engine::{Leadership, ZoneSetup};
use zonewright_provider::ErrorKind;

use crate::model::Fault;
use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_change_costs_one_write_and_rest_costs_only_probes() {
    let mut rig = Rig::start(fleet("h", 200)).await;
    assert_eq!(
        rig.take_calls()
            .iter()
            .filter(|call| **call == "apply")
            .count(),
        7
    );
    rig.ask(asks("h7", "A 192.0.2.2")).await;
    assert_eq!(
        (rig.take_calls(), rig.stored("h7")),
        (vec!["apply"], "A 192.0.2.2".into())
    );
    pass(35).await;
    assert_eq!(rig.take_calls(), ["probe"; 3]);
    rig.ask(asks("h7", "A 192.0.2.1")).await;
    rig.take_calls();
    rig.restart(fleet("h", 200)).await;
    assert_eq!(rig.take_calls(), ["read"]);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_planned_before_the_engine_is_opened() {
    let mut rig = Rig::start(fleet("h", 2)).await;
    rig.crash();
    pass(60).await;
    assert_eq!(rig.addresses(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_name_is_read_again_before_it_is_taken() {
    let rig = Rig::start(Vec::new()).await;
    rig.store
        .lock()
        .zone
        .apply(&Change::Create(record("web", "A 198.51.100.1")));
    rig.ask(asks("web", "A 192.0.2.1")).await;
    assert_eq!(
        (rig.outcome("web").reason, rig.stored("web")),
        (Reason::Conflict, "A 198.51.100.1".into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_zone_with_fewer_sets_than_new_names_is_read_whole() {
    for (stored, read) in [(0, "read"), (100, "read_names")] {
        let rig = Rig::start(fleet("old", stored)).await;
        rig.take_calls();
        rig.engine.submit(
            fleet("new", 10)
                .into_iter()
                .map(|request| Update::Apply(request.into(), Certainty::Witnessed)),
        );
        pass(1).await;
        assert_eq!(rig.take_calls(), [read, "apply"]);
    }
}

#[tokio::test(start_paused = true)]
async fn drift_is_repaired_and_a_blocked_name_follows_its_blocker() {
    let rig = Rig::start(fleet("h", 1)).await;
    rig.store
        .lock()
        .edit(Change::Create(record("web", "CNAME theirs.example")));
    rig.ask(asks("web", "A 192.0.2.1")).await;
    assert!(rig.outcome("web").message.contains("CNAME"));
    rig.store
        .lock()
        .edit(Change::Delete(record("web", "CNAME theirs.example")));
    rig.store
        .lock()
        .edit(Change::Delete(record("h0", "A 192.0.2.1")));
    pass(11).await;
    assert_eq!(
        (rig.addresses(), rig.outcome("web").reason),
        (2, Reason::Programmed)
    );
}

#[tokio::test(start_paused = true)]
async fn a_refused_name_is_found_and_harms_only_itself() {
    let mut rig = Rig::start(Vec::new()).await;
    rig.store
        .lock()
        .poison
        .push((name("h13"), ErrorKind::Refused));
    rig.restart(fleet("h", 32)).await;
    assert_eq!(
        (rig.addresses(), rig.outcome("h13")),
        (31, Outcome::new(Reason::Refused, "h13.z.test is poison"))
    );
    assert_eq!(rig.store.lock().count("apply"), 11);
    assert_eq!(
        rig.store.lock().zone.name_count(),
        62,
        "a refused create leaves no mark"
    );
    pass(600).await;
    assert!(
        rig.store.lock().count("apply") < 25,
        "it is tried ever more rarely"
    );
    rig.store.lock().poison.clear();
    pass(121).await;
    assert_eq!(rig.outcome("h13").reason, Reason::Programmed);
}

#[tokio::test(start_paused = true)]
async fn lost_swaps_that_a_read_explains_cause_no_backoff() {
    let capabilities = Capabilities {
        compare_and_swap: true,
        max_changes: 2,
        ..crate::model::like_powerdns()
    };
    let mut rig = Rig::unopened(native("z.test"), capabilities, Default::default());
    rig.restart(Vec::new()).await;
    for number in 0..3 {
        rig.store.lock().zone.apply(&Change::Create(record(
            &format!("h{number}"),
            "A 198.51.100.1",
        )));
    }
    rig.list(fleet("h", 3));
    rig.engine.settled().await;
    assert_eq!(
        (rig.zone().error, rig.outcome("h2").reason),
        (None, Reason::Conflict)
    );
}

#[tokio::test(start_paused = true)]
async fn a_new_serial_is_no_reason_to_try_a_refused_apex_again() {
    let rig = Rig::start(Vec::new()).await;
    let apex = Name::parse("z.test").unwrap();
    rig.store
        .lock()
        .poison
        .push((apex.clone(), ErrorKind::Refused));
    rig.ask(DesiredRecords {
        intents: vec![(apex.clone(), intent("A 192.0.2.1"))],
        ..DesiredRecords::new(object("apex"))
    })
    .await;
    pass(600).await;
    rig.take_calls();
    for serial in 0..10 {
        let soa = Rdata::from_stored(
            RecordType::Soa,
            &format!("ns.test. mail.test. {serial} 1 1 1 1"),
        );
        rig.store.lock().edit(Change::Create(RecordSet::new(
            apex.clone(),
            RecordType::Soa,
            300,
            [soa],
        )));
        pass(10).await;
    }
    assert!(rig.store.lock().count("apply") <= 2);
}

#[tokio::test(start_paused = true)]
async fn a_name_that_crashes_the_server_is_found_too() {
    let mut rig = Rig::start(Vec::new()).await;
    rig.store
        .lock()
        .poison
        .extend(["h0", "h1", "h3"].map(|host| (name(host), ErrorKind::Unavailable)));
    rig.restart(fleet("h", 8)).await;
    pass(120).await;
    assert_eq!(
        (rig.addresses(), rig.outcome("h3").reason),
        (5, Reason::ProviderUnavailable)
    );
    rig.ask(asks("web", "A 192.0.2.1")).await;
    pass(10).await;
    assert_eq!(rig.addresses(), 6);
}

#[tokio::test(start_paused = true)]
async fn names_that_keep_arriving_do_not_hold_up_the_writes() {
    let rig = Rig::start(Vec::new()).await;
    for request in fleet("h", 100) {
        rig.engine
            .submit([Update::Apply(request.into(), Certainty::Witnessed)]);
        tokio::time::sleep(Duration::from_millis(4)).await;
    }
    assert!(rig.addresses() > 80, "only {}", rig.addresses());
}

#[tokio::test(start_paused = true)]
async fn an_object_with_nothing_stored_may_go_while_its_neighbour_is_refused() {
    let loser = DesiredRecords {
        object: ObjectRef::new(&INGRESS, "other", "web"),
        ..asks("web", "A 192.0.2.9")
    };
    let rig = Rig::start(vec![asks("web", "A 192.0.2.1"), loser.clone()]).await;
    rig.store
        .lock()
        .poison
        .push((name("web"), ErrorKind::Refused));
    rig.ask(asks("web", "A 192.0.2.2")).await;
    rig.ask(DesiredRecords {
        deleting: true,
        ..loser.clone()
    })
    .await;
    assert_eq!(rig.engine.report(&loser.object).unwrap().left_behind, []);
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_waited_out_and_deletes_nothing() {
    let rig = Rig::start(fleet("h", 2)).await;
    rig.store.lock().is_down = true;
    rig.ask(asks("h0", "A 192.0.2.2")).await;
    pass(3600).await;
    assert_eq!(
        (rig.outcome("h0").reason, rig.outcome("h1").reason),
        (Reason::ProviderUnavailable, Reason::Programmed)
    );
    rig.store.lock().is_down = false;
    pass(10).await;
    assert_eq!(
        (rig.stored("h0"), rig.addresses(), rig.zone().error),
        ("A 192.0.2.2".into(), 2, None)
    );
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_honoured() {
    let rig = Rig::start(Vec::new()).await;
    rig.store
        .lock()
        .faults
        .push_back(Fault::RetryAfter(Duration::from_secs(120)));
    rig.ask(asks("web", "A 192.0.2.1")).await;
    rig.take_calls();
    pass(119).await;
    assert_eq!(rig.take_calls(), [""; 0]);
    pass(2).await;
    assert_eq!(rig.addresses(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_write_whose_reply_was_lost_is_cleaned_up_before_its_object_may_go() {
    let rig = Rig::start(Vec::new()).await;
    rig.store
        .lock()
        .faults
        .extend([Fault::Slow(Duration::ZERO), Fault::LoseReply]);
    rig.ask(asks("web", "A 192.0.2.1")).await;
    rig.store.lock().is_down = true;
    rig.ask(DesiredRecords {
        deleting: true,
        ..asks("web", "A 192.0.2.1")
    })
    .await;
    let report = rig.engine.report(&object("web")).unwrap();
    assert!(
        report.reached_provider
            && report.left_behind[0].outcome.reason == Reason::ProviderUnavailable
    );
    rig.store.lock().is_down = false;
    pass(10).await;
    assert!(
        rig.is_empty()
            && rig
                .engine
                .report(&object("web"))
                .unwrap()
                .left_behind
                .is_empty()
    );
}

#[tokio::test(start_paused = true)]
async fn only_a_leader_writes() {
    let rig = Rig::start(Vec::new()).await;
    rig.engine
        .set_leadership(Leadership::Until(Instant::now() + Duration::from_secs(15)));
    pass(15).await;
    rig.ask(asks("web", "A 192.0.2.1")).await;
    assert!(rig.is_empty());
    rig.engine.set_leadership(Leadership::Always);
    rig.engine.settled().await;
    assert_eq!(rig.outcome("web").reason, Reason::Programmed);
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_plans_and_writes_nothing() {
    let mut rig = Rig::start(fleet("old", 1)).await;
    rig.settings.dry_run = true;
    rig.restart(fleet("new", 1)).await;
    let planned: Vec<_> = rig
        .engine
        .replan_due()
        .iter()
        .map(|(_, group)| group.records[0].to_string())
        .collect();
    assert_eq!(
        planned,
        [
            "create new0.z.test 300 A 192.0.2.1",
            "delete old0.z.test 300 A 192.0.2.1"
        ]
    );
    assert_eq!(
        (rig.stored("new0"), rig.outcome("new0").reason),
        (String::new(), Reason::Pending)
    );
}

#[tokio::test(start_paused = true)]
async fn shutting_down_finishes_the_write_in_flight() {
    let rig = Rig::start(fleet("h", 1)).await;
    rig.engine.submit([Update::Apply(
        asks("h0", "A 192.0.2.2").into(),
        Certainty::Witnessed,
    )]);
    tokio::time::sleep(Duration::from_millis(1)).await;
    rig.engine.shutdown().await;
    assert_eq!(rig.stored("h0"), "A 192.0.2.2");
}

#[tokio::test(start_paused = true)]
async fn a_write_that_waits_for_its_turn_does_not_outlive_the_lease() {
    let rig = Rig::start(fleet("h", 1)).await;
    rig.store
        .lock()
        .faults
        .extend([Fault::Slow(Duration::from_secs(4)); 8]);
    let neighbours = (0..8).map(|number| ZoneSetup {
        config: native(&format!("n{number}.test")),
        ..rig.setup.clone()
    });
    rig.engine
        .set_zones(neighbours.chain([rig.setup.clone()]).collect());
    pass(1).await;
    rig.engine.submit([Update::Apply(
        asks("h0", "A 192.0.2.2").into(),
        Certainty::Witnessed,
    )]);
    for leadership in [Leadership::None, Leadership::Always] {
        pass(1).await;
        rig.engine.set_leadership(leadership);
    }
    rig.take_calls();
    pass(20).await;
    assert_ne!(rig.take_calls()[0], "apply");
    assert_eq!(rig.stored("h0"), "A 192.0.2.2");
}

#[tokio::test(start_paused = true)]
async fn a_refused_type_stops_no_other_change_at_its_name() {
    let rig = Rig::start(vec![asks("web", "A 192.0.2.1")]).await;
    rig.store.lock().denied_types.push(RecordType::Mx);
    rig.ask(DesiredRecords {
        object: object("mail"),
        ..asks("web", "MX 1 mx.test.")
    })
    .await;
    rig.ask(asks("web", "A 192.0.2.2")).await;
    pass(10).await;
    assert_eq!(
        (
            rig.stored("web"),
            rig.outcome("web").reason,
            rig.outcome("mail").reason
        ),
        ("A 192.0.2.2".into(), Reason::Programmed, Reason::Refused)
    );

    rig.take_calls();
    pass(600).await;
    assert!(
        rig.store.lock().count("apply") < 15,
        "it is tried ever more rarely"
    );
    rig.store.lock().denied_types.clear();
    pass(121).await;
    assert_eq!(rig.outcome("mail").reason, Reason::Programmed);
}

#[tokio::test(start_paused = true)]
async fn a_refused_successor_holds_up_a_delete_only_if_it_brings_the_new_address() {
    for (namespace, text, left) in [
        ("other", "MX 1 mx.test.", ""),
        ("other", "CNAME lb.test.", "A 192.0.2.1"),
        ("default", "CNAME lb.test.", "A 192.0.2.1"),
    ] {
        let first = asks("web", "A 192.0.2.1");
        let rig = Rig::start(vec![first.clone()]).await;
        rig.store.lock().denied_types = vec![RecordType::Cname, RecordType::Mx];
        let next = DesiredRecords {
            object: ObjectRef::new(&INGRESS, namespace, "web"),
            ..asks("web", text)
        };
        rig.ask(next.clone()).await;
        if next.object != first.object {
            rig.ask(DesiredRecords {
                deleting: true,
                ..first
            })
            .await;
        }
        pass(300).await;
        assert_eq!(rig.stored("web"), left);
        assert_eq!(
            rig.engine.report(&next.object).unwrap().names[0]
                .outcome
                .reason,
            Reason::Refused
        );
    }
}
