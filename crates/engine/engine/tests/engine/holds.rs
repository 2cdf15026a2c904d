//! Unknown is not empty.

use zonewright_core::*;

use crate::model::like_powerdns;
use crate::rig::*;

const LIMIT: u64 = 600;

async fn under_both_rules(test: impl AsyncFn(Rig)) {
    for config in [native("z.test"), external_dns()] {
        let mut rig = Rig::unopened(config, like_powerdns(), Default::default());
        rig.settings.hold_limit = std::time::Duration::from_secs(LIMIT);
        rig.restart(vec![asks("web", "A 192.0.2.1")]).await;
        test(rig).await;
    }
}

fn misspelling(request: DesiredRecords) -> DesiredRecords {
    DesiredRecords {
        misspelled: vec![Misspelled {
            text: "we!b".into(),
            message: "it holds '!'".into(),
        }],
        ..request
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_hold_for_a_missing_address_runs_out() {
    under_both_rules(async |rig| {
        rig.ask(asks("web", "typo")).await;
        pass(2 * LIMIT).await;
        rig.ask(asks("web", "hold")).await;
        pass(LIMIT - 10).await;
        assert_eq!(
            (rig.addresses(), rig.outcome("web").reason),
            (1, Reason::Stale)
        );
        pass(20).await;
        assert!(rig.is_empty() && rig.outcome("web").reason == Reason::Pending);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_hold_limit_counts_from_when_the_address_went_across_restarts() {
    under_both_rules(async |mut rig| {
        rig.ask(asks("web", "hold")).await;
        pass(LIMIT - 10).await;
        rig.restart(vec![asks("web", "hold")]).await;
        assert_eq!(rig.addresses(), 1);
        pass(20).await;
        assert!(rig.is_empty());
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_address_that_comes_back_leaves_no_trace_of_its_hold() {
    under_both_rules(async |rig| {
        let before = rig.store.lock().zone.clone();
        rig.ask(asks("web", "hold")).await;
        rig.ask(asks("web", "A 192.0.2.1")).await;
        assert_eq!(rig.store.lock().zone, before);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_blocked_object_keeps_its_own_values_and_not_its_neighbours() {
    let second = DesiredRecords {
        object: object("second"),
        ..asks("web", "A 192.0.2.2")
    };
    let rig = Rig::start(vec![asks("web", "A 192.0.2.1")]).await;
    rig.store
        .lock()
        .edit(Change::Create(record("web", "MX 10 theirs.example")));
    pass(11).await;
    rig.ask(second.clone()).await;
    rig.ask(asks("web", "CNAME lb.example")).await;
    assert_eq!(
        (rig.outcome("web").reason, rig.outcome("second").reason),
        (Reason::Conflict, Reason::Programmed)
    );
    rig.withdraw(&[second], Certainty::Witnessed).await;
    assert_eq!(rig.stored("web"), "A 192.0.2.1; MX 10 theirs.example.");
}

#[tokio::test(start_paused = true)]
async fn a_misspelled_hostname_holds_the_name_that_it_was_even_after_a_restart() {
    under_both_rules(async |mut rig| {
        let typo = misspelling(DesiredRecords::new(object("web")));
        rig.ask(typo.clone()).await;
        rig.restart(vec![typo]).await;
        let names = rig.engine.report(&object("web")).unwrap().names;
        let states: Vec<_> = names
            .iter()
            .map(|name| (name.name.as_str(), name.outcome.reason))
            .collect();
        assert_eq!(
            states,
            [("we!b", Reason::Invalid), ("web.z.test", Reason::Invalid)]
        );
        rig.ask(DesiredRecords::new(object("web"))).await;
        assert!(rig.is_empty());
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_old_misspelling_does_not_hold_a_name_that_is_dropped_later() {
    under_both_rules(async |rig| {
        rig.ask(misspelling(asks("web", "A 192.0.2.1"))).await;
        rig.ask(misspelling(DesiredRecords::new(object("web"))))
            .await;
        assert!(rig.is_empty());
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_cannot_be_listed_holds_its_names_until_it_can() {
    under_both_rules(async |mut rig| {
        rig.crash();
        rig.engine
            .submit([Update::KindUnknown(&INGRESS, "forbidden".into())]);
        rig.engine.open();
        pass(2 * LIMIT).await;
        assert_eq!(rig.addresses(), 1);
        rig.engine.submit([Update::KindKnown(&INGRESS)]);
        rig.engine.settled().await;
        assert!(rig.is_empty());
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_name_that_is_updated_just_after_somebody_deleted_it_is_still_ours() {
    under_both_rules(async |rig| {
        let everything: Vec<_> = rig.store.lock().zone.sets().cloned().collect();
        for set in everything {
            rig.store.lock().edit(Change::Delete(set));
        }
        rig.ask(asks("web", "A 192.0.2.2")).await;
        pass(11).await;
        assert_eq!(
            (rig.stored("web"), rig.outcome("web").reason),
            ("A 192.0.2.2".into(), Reason::Programmed)
        );
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_neighbour_can_move_while_another_is_held() {
    under_both_rules(async |rig| {
        let second = |text| DesiredRecords {
            object: object("second"),
            ..asks("web", text)
        };
        rig.ask(second("A 192.0.2.2")).await;
        rig.ask(second("hold")).await;
        rig.ask(asks("web", "A 192.0.2.3")).await;
        assert_eq!(rig.stored("web"), "A 192.0.2.2, 192.0.2.3");
        rig.withdraw(&[asks("web", "hold")], Certainty::Witnessed)
            .await;
        assert_eq!(
            (rig.stored("web"), rig.outcome("second").reason),
            ("A 192.0.2.2".into(), Reason::Stale)
        );
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_cannot_be_listed_keeps_its_part_of_a_merged_name() {
    static ROUTE: Kind = Kind {
        id: "Route",
        name: "Route",
        group: "",
        source: "route",
        resource: None,
    };
    let mut rig = Rig::start(vec![DesiredRecords {
        object: ObjectRef::new(&ROUTE, "default", "web"),
        ..asks("web", "A 192.0.2.9")
    }])
    .await;
    rig.ask(asks("web", "A 192.0.2.1")).await;
    rig.crash();
    rig.engine
        .submit([Update::KindUnknown(&ROUTE, "forbidden".into())]);
    rig.list([asks("web", "A 192.0.2.1")]);
    rig.engine.open();
    rig.engine.settled().await;
    assert_eq!(
        (rig.stored("web"), rig.outcome("web").reason),
        ("A 192.0.2.1, 192.0.2.9".into(), Reason::Stale)
    );
}

#[tokio::test(start_paused = true)]
async fn a_typo_in_the_choice_of_zone_holds_the_name_as_it_is() {
    let mut rig = Rig::start(vec![asks("web", "A 192.0.2.1")]).await;
    let choice = Box::new(ZoneChoice {
        zone: None,
        views: vec!["lna".into()],
        doubt: None,
    });
    let typo = DesiredRecords {
        zones: Some(choice),
        ..asks("web", "A 10.0.0.1")
    };
    rig.ask(typo.clone()).await;
    rig.restart(vec![typo.clone()]).await;
    assert_eq!(
        (rig.stored("web"), rig.outcome("web").reason),
        ("A 192.0.2.1".into(), Reason::Invalid)
    );
    rig.ask(DesiredRecords {
        deleting: true,
        ..typo
    })
    .await;
    assert!(rig.is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_ownership_record_without_its_record_goes_once_its_object_has() {
    let mut rig = Rig::unopened(external_dns(), like_powerdns(), Default::default());
    let value = "TXT heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/default/web";
    rig.store
        .lock()
        .edit(Change::Create(record("earlier-prefix.a-web", value)));
    rig.restart(vec![asks("web", "hold")]).await;
    assert!(!rig.is_empty());
    rig.restart(Vec::new()).await;
    assert!(rig.is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_ownership_record_without_its_record_goes_with_its_object() {
    let mut rig = Rig::unopened(external_dns(), like_powerdns(), Default::default());
    rig.restart(vec![asks("web", "A 192.0.2.1")]).await;
    rig.store
        .lock()
        .edit(Change::Delete(record("web", "A 192.0.2.1")));
    let renamed = DesiredRecords {
        object: object("web"),
        ..asks("www", "A 192.0.2.1")
    };
    rig.restart(vec![renamed.clone()]).await;
    assert!(rig.stored("a-web").starts_with("TXT"));
    rig.withdraw(&[renamed], Certainty::Witnessed).await;
    pass(5).await;
    assert!(rig.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_blocked_object_with_nothing_to_keep_does_not_cost_its_neighbour_the_name() {
    let neighbour = DesiredRecords {
        object: object("neighbour"),
        created: 1,
        ..asks("web", "A 192.0.2.1")
    };
    let mut rig = Rig::start(vec![asks("web", "A 192.0.2.1"), neighbour.clone()]).await;
    rig.store
        .lock()
        .edit(Change::Create(record("web", "MX 10 theirs.example")));
    rig.restart(vec![asks("web", "CNAME lb.example"), neighbour])
        .await;
    pass(60).await;
    assert!(rig.store.lock().removed.is_empty());
    assert_eq!(
        (rig.outcome("web").reason, rig.outcome("neighbour").reason),
        (Reason::Conflict, Reason::Programmed)
    );
}

#[tokio::test(start_paused = true)]
async fn a_typo_does_not_keep_the_records_of_a_neighbour_that_is_deleted() {
    under_both_rules(async |rig| {
        rig.ask(asks("web", "A 192.0.2.1")).await;
        rig.ask(DesiredRecords {
            object: object("neighbour"),
            ..asks("web", "typo")
        })
        .await;
        rig.withdraw(&[asks("web", "hold")], Certainty::Witnessed)
            .await;
        assert!(rig.is_empty());
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_is_found_in_a_list_does_not_keep_what_a_neighbour_is_seen_to_leave() {
    let rig = Rig::start(vec![asks("web", "A 192.0.2.1")]).await;
    rig.list([DesiredRecords {
        object: object("neighbour"),
        ..asks("web", "typo")
    }]);
    rig.withdraw(&[asks("web", "hold")], Certainty::Witnessed)
        .await;
    assert!(rig.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_hold_in_a_merged_set_knows_its_values_after_a_restart() {
    under_both_rules(async |mut rig| {
        let second = |text| DesiredRecords {
            object: object("second"),
            ..asks("web", text)
        };
        rig.ask(second("A 192.0.2.2")).await;
        rig.ask(second("hold")).await;
        rig.restart(vec![asks("web", "A 192.0.2.3"), second("hold")])
            .await;
        assert_eq!(rig.stored("web"), "A 192.0.2.2, 192.0.2.3");
        rig.restart(vec![second("hold")]).await;
        assert_eq!(rig.stored("web"), "A 192.0.2.2");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_cannot_be_noted_stops_no_neighbour() {
    let second = |text| DesiredRecords {
        object: object("second"),
        ..asks("web", text)
    };
    let mut rig = Rig::unopened(external_dns(), like_powerdns(), Default::default());
    let mark = rig
        .setup
        .config
        .writer
        .note_name("web.z.test", &rig.setup.config.apex)
        .unwrap();
    rig.store
        .lock()
        .poison
        .push((mark, zonewright_provider::ErrorKind::Refused));
    rig.restart(vec![asks("web", "A 192.0.2.1"), second("A 192.0.2.2")])
        .await;
    rig.ask(second("hold")).await;
    rig.ask(asks("web", "A 192.0.2.3")).await;
    pass(300).await;
    assert_eq!(
        (rig.stored("web"), rig.outcome("web").reason),
        ("A 192.0.2.2, 192.0.2.3".into(), Reason::Programmed)
    );
}
