//! Deletes that we saw, and deletes that we only infer.

use zonewright_core::*;
use zonewright_provider::ErrorKind;

use crate::model::like_powerdns;
use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn witnessed_deletes_go_ahead_however_many() {
    let rig = Rig::start(fleet("h", 50)).await;
    rig.withdraw(&fleet("h", 50), Certainty::Witnessed).await;
    assert!(rig.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_few_that_went_while_we_were_down_are_deleted() {
    let mut rig = Rig::start(fleet("h", 11)).await;
    rig.restart(fleet("h", 1)).await;
    assert_eq!(rig.store.lock().zone.name_count(), 2);
    rig.restart(Vec::new()).await;
    assert!(rig.is_empty() && rig.zone().emptied);
}

#[tokio::test(start_paused = true)]
async fn losing_everything_waits_from_two_names_up_and_from_six_under_external_dns() {
    for (config, names, left) in [
        (native("z.test"), 2, 2),
        (external_dns(), 5, 0),
        (external_dns(), 6, 6),
    ] {
        let mut rig = Rig::unopened(config, like_powerdns(), Default::default());
        rig.restart(fleet("h", names)).await;
        rig.restart(Vec::new()).await;
        assert_eq!(rig.addresses(), left, "{names} names");
    }
}

#[tokio::test(start_paused = true)]
async fn over_a_hundred_wait_however_large_the_zone() {
    let mut rig = Rig::start(fleet("h", 500)).await;
    rig.restart(fleet("h", 399)).await;
    assert_eq!(
        (rig.addresses(), rig.zone().braked.unwrap().names.len()),
        (500, 101)
    );
}

#[tokio::test(start_paused = true)]
async fn the_last_few_stay_behind_the_brake_however_slowly_the_rest_come_back() {
    let mut rig = Rig::start(fleet("h", 40)).await;
    for back in [0, 20, 39] {
        rig.restart(fleet("h", back)).await;
        pass(600).await;
        assert_eq!(
            (rig.addresses(), rig.zone().braked.unwrap().names.len()),
            (40, 40 - back)
        );
    }
    rig.list(fleet("h", 40));
    pass(5).await;
    assert_eq!(
        (rig.zone().braked, rig.store.lock().zone.name_count()),
        (None, 80)
    );
}

#[tokio::test(start_paused = true)]
async fn a_start_that_cannot_list_the_kind_does_not_release_the_brake() {
    let mut rig = Rig::start(fleet("h", 20)).await;
    rig.restart(Vec::new()).await;
    rig.crash();
    rig.engine
        .submit([Update::KindUnknown(&INGRESS, "forbidden".into())]);
    rig.engine.open();
    pass(60).await;
    rig.restart(fleet("h", 19)).await;
    assert_eq!(rig.addresses(), 20);
}

#[tokio::test(start_paused = true)]
async fn an_approval_works_once() {
    let mut rig = Rig::start(fleet("h", 12)).await;
    rig.restart(Vec::new()).await;
    rig.settings.approved = vec![rig.zone().braked.unwrap().digest];
    rig.restart(Vec::new()).await;
    assert!(rig.is_empty());
    rig.restart(fleet("h", 12)).await;
    rig.restart(Vec::new()).await;
    assert_eq!(rig.addresses(), 12);
}

#[tokio::test(start_paused = true)]
async fn a_laxer_setting_releases_the_brake() {
    let mut rig = Rig::start(fleet("h", 12)).await;
    rig.restart(Vec::new()).await;
    rig.settings.brake = "50".parse().unwrap();
    rig.restart(Vec::new()).await;
    assert!(rig.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_note_that_may_not_be_written_stops_neither_the_zone_nor_an_approval() {
    let mut rig = Rig::start(fleet("h", 12)).await;
    let note = rig
        .setup
        .config
        .writer
        .note_name(":brake", &rig.setup.config.apex)
        .unwrap();
    rig.store.lock().poison.push((note, ErrorKind::Credentials));
    rig.restart(fleet("new", 1)).await;
    assert_eq!((rig.addresses(), rig.zone().error), (13, None));
    rig.settings.approved = vec![rig.zone().braked.unwrap().digest];
    rig.restart(fleet("new", 1)).await;
    assert_eq!(rig.addresses(), 1);
}

fn with_mail(request: DesiredRecords) -> DesiredRecords {
    let (host, Intent::Publish(claim)) = request.intents[0].clone() else {
        panic!()
    };
    let Intent::Publish(mail) = intent("MX 10 mail.example") else {
        panic!()
    };
    DesiredRecords {
        intents: vec![(host, Intent::Publish([&*claim, &*mail].concat().into()))],
        ..request
    }
}

#[tokio::test(start_paused = true)]
async fn losing_one_type_at_many_names_waits_while_their_addresses_go_on_changing() {
    let rig = Rig::start(fleet("h", 20).into_iter().map(with_mail).collect()).await;
    rig.list(fleet("h", 20));
    pass(5).await;
    rig.ask(asks("h0", "A 192.0.2.9")).await;
    assert_eq!(rig.stored("h0"), "A 192.0.2.9; MX 10 mail.example.");
    assert_eq!(
        (
            rig.outcome("h0").reason,
            rig.zone().braked.unwrap().names.len()
        ),
        (Reason::Programmed, 20)
    );
}

#[tokio::test(start_paused = true)]
async fn a_type_that_a_person_takes_out_goes_at_once() {
    let rig = Rig::start(fleet("h", 20).into_iter().map(with_mail).collect()).await;
    rig.engine.submit(
        fleet("h", 20)
            .into_iter()
            .map(|request| Update::Apply(request.into(), Certainty::Witnessed)),
    );
    pass(1).await;
    assert_eq!(
        rig.store
            .lock()
            .zone
            .sets()
            .filter(|set| set.rtype == RecordType::Mx)
            .count(),
        0
    );
}

#[tokio::test(start_paused = true)]
async fn an_absent_neighbours_values_wait_but_a_lost_address_does_not() {
    let second = |request: DesiredRecords| DesiredRecords {
        object: object(&format!("second-{}", request.object.name)),
        ..asks(&request.object.name, "A 192.0.2.2")
    };
    let mut rig = Rig::start(fleet("h", 20)).await;
    rig.restart(
        fleet("h", 20)
            .into_iter()
            .chain(fleet("h", 20).into_iter().map(second))
            .collect(),
    )
    .await;
    rig.restart(fleet("h", 20)).await;
    assert_eq!(
        (rig.stored("h0"), rig.zone().braked.is_some()),
        ("A 192.0.2.1, 192.0.2.2".into(), true)
    );

    let with_two = |request: DesiredRecords| {
        let values = ["A 192.0.2.1", "A 192.0.2.2"].map(|text| record("x", text).values);
        let set = WantedSet::new(RecordType::A, None, values[0].union(&values[1]));
        DesiredRecords {
            intents: vec![(request.intents[0].0.clone(), Intent::Publish([set].into()))],
            ..request
        }
    };
    let mut rig = Rig::start(fleet("h", 20).into_iter().map(with_two).collect()).await;
    rig.restart(fleet("h", 20)).await;
    assert_eq!(
        (rig.stored("h0"), rig.zone().braked),
        ("A 192.0.2.1".into(), None)
    );
}

#[tokio::test(start_paused = true)]
async fn a_name_behind_the_brake_does_not_go_to_another_namespace() {
    let mut rig = Rig::start(fleet("h", 12)).await;
    rig.restart(vec![DesiredRecords {
        object: ObjectRef::new(&INGRESS, "other", "grab"),
        ..asks("h0", "A 198.51.100.1")
    }])
    .await;
    assert_eq!(
        (rig.stored("h0"), rig.zone().braked.unwrap().names.len()),
        ("A 192.0.2.1".into(), 12)
    );
}

#[tokio::test(start_paused = true)]
async fn deletes_of_adopted_records_wait_and_those_that_we_made_do_not() {
    let adopting = |requests: Vec<DesiredRecords>| {
        requests.into_iter().map(|request| DesiredRecords {
            adopt: true,
            ..request
        })
    };
    let requests: Vec<_> = adopting(fleet("theirs", 12))
        .chain(adopting(fleet("ours", 12)))
        .collect();
    let mut rig = Rig::start(Vec::new()).await;
    for number in 0..12 {
        rig.store.lock().edit(Change::Create(record(
            &format!("theirs{number}"),
            "A 192.0.2.1",
        )));
    }
    rig.restart(requests.clone()).await;
    rig.restart(requests.clone()).await;
    rig.withdraw(&requests, Certainty::Witnessed).await;
    assert_eq!((rig.addresses(), rig.stored("ours0")), (12, String::new()));
}

#[tokio::test(start_paused = true)]
async fn nothing_inferred_goes_in_a_zone_that_is_being_retained() {
    let mut rig = Rig::start(fleet("h", 1)).await;
    rig.setup.config.retaining = true;
    rig.restart(Vec::new()).await;
    pass(600).await;
    assert_eq!((rig.addresses(), rig.zone().settled), (1, true));
}

#[tokio::test(start_paused = true)]
async fn many_wait_across_restarts_and_new_names_until_their_digest_is_approved() {
    let mut rig = Rig::start(fleet("old", 12)).await;
    rig.restart(fleet("new", 100)).await;
    let braked = rig.zone().braked.unwrap();
    assert_eq!((braked.names.len(), rig.addresses()), (12, 112));
    rig.settings.approved = vec!["another".into()];
    rig.restart(fleet("new", 100)).await;
    pass(3600).await;
    assert_eq!(
        (rig.zone().braked.as_ref(), rig.addresses()),
        (Some(&braked), 112)
    );
    rig.setup.approved = Some(braked.digest);
    rig.engine.set_zones(vec![rig.setup.clone()]);
    rig.engine.settled().await;
    assert_eq!(
        (rig.zone().braked, rig.store.lock().zone.name_count()),
        (None, 200)
    );
}

#[tokio::test(start_paused = true)]
async fn names_that_are_wanted_again_one_by_one_all_survive() {
    let mut rig = Rig::start(fleet("h", 20)).await;
    rig.restart(Vec::new()).await;
    for request in fleet("h", 20) {
        rig.list([request]);
        pass(1).await;
    }
    assert_eq!(
        (rig.zone().braked, rig.store.lock().removed.len()),
        (None, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn inferred_deletes_that_trickle_in_are_judged_together() {
    let rig = Rig::start(fleet("h", 30)).await;
    for request in fleet("h", 30) {
        rig.engine
            .submit([Update::Withdraw(request.object, Certainty::Inferred)]);
        pass(1).await;
    }
    pass(5).await;
    assert_eq!(
        (rig.addresses(), rig.zone().braked.unwrap().names.len()),
        (30, 30)
    );
}

#[tokio::test(start_paused = true)]
async fn an_object_that_is_being_deleted_takes_even_names_that_it_no_longer_lists() {
    let intents: std::collections::BTreeMap<_, _> = fleet("h", 20)
        .into_iter()
        .flat_map(|request| request.intents)
        .collect();
    let big = DesiredRecords {
        intents: intents.into_iter().collect(),
        ..DesiredRecords::new(object("big"))
    };
    let mut rig = Rig::start(vec![big]).await;
    rig.restart(vec![DesiredRecords {
        deleting: true,
        ..DesiredRecords::new(object("big"))
    }])
    .await;
    assert!(rig.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_retiring_zone_is_braked_until_its_objects_go_too() {
    let mut rig = Rig::start(fleet("h", 20)).await;
    rig.setup.config.retiring = true;
    rig.restart(fleet("h", 20)).await;
    assert!(rig.zone().braked.is_some() && !rig.zone().emptied);
    assert_eq!(rig.outcome("h0").reason, Reason::NotApplicable);
    rig.withdraw(&fleet("h", 20), Certainty::Witnessed).await;
    assert!(rig.is_empty() && rig.zone().emptied);
}

#[tokio::test(start_paused = true)]
async fn a_neighbour_that_leaves_does_not_release_a_type_that_it_never_had() {
    let neighbour = DesiredRecords {
        object: object("neighbour"),
        ..asks("h0", "A 192.0.2.2")
    };
    let mut rig = Rig::start(fleet("h", 20).into_iter().map(with_mail).collect()).await;
    rig.restart(fleet("h", 20)).await;
    rig.ask(neighbour.clone()).await;
    rig.withdraw(&[neighbour], Certainty::Witnessed).await;
    assert!(rig.store.lock().zone.has("h0.z.test", RecordType::Mx));
}

#[tokio::test(start_paused = true)]
async fn it_stays_on_for_names_that_a_restart_has_put_out_of_sight() {
    let hold_all = Capabilities {
        lists_zone: false,
        ..crate::model::like_powerdns()
    };
    let mut rig = Rig::unopened(native("z.test"), hold_all, Default::default());
    rig.restart(fleet("h", 20)).await;
    rig.withdraw(&fleet("h", 15), Certainty::Inferred).await;
    let rest = fleet("h", 20).split_off(15);
    rig.restart(rest).await;
    rig.ask(DesiredRecords {
        object: ObjectRef::new(&INGRESS, "other", "grab"),
        ..asks("h0", "A 198.51.100.1")
    })
    .await;
    pass(60).await;
    assert_eq!(rig.stored("h0"), "A 192.0.2.1");
}

#[tokio::test(start_paused = true)]
async fn a_cname_that_a_person_takes_out_does_not_vouch_for_the_addresses_that_follow_it() {
    let mut rig = Rig::start(fleet("h", 20)).await;
    rig.restart(vec![asks("web", "CNAME lb.example")]).await;
    let both = ["A 192.0.2.1", "AAAA 2001:db8::1"].map(|text| record("web", text));
    let both = both.map(|set| WantedSet::new(set.rtype, None, set.values));
    let web = DesiredRecords {
        intents: vec![(name("web"), Intent::Publish(both.into()))],
        ..asks("web", "hold")
    };
    rig.engine
        .submit([Update::Apply(web.into(), Certainty::Witnessed)]);
    while !rig.stored("web").contains("AAAA") {
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
    rig.list([asks("web", "A 192.0.2.1")]);
    pass(60).await;
    assert_eq!(rig.stored("web"), "A 192.0.2.1; AAAA 2001:db8::1");
}

#[tokio::test(start_paused = true)]
async fn losing_everything_waits_though_some_types_went_just_before() {
    let rig = Rig::start(fleet("h", 3).into_iter().map(with_mail).collect()).await;
    rig.list(fleet("h", 3));
    pass(5).await;
    for request in fleet("h", 3) {
        rig.engine
            .submit([Update::Withdraw(request.object, Certainty::Inferred)]);
        pass(1).await;
    }
    pass(5).await;
    assert_eq!(rig.addresses(), 3);
}
