//! Deletes that we saw, and deletes that we only infer.

use zonewright_core::*;

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn witnessed_deletes_go_ahead_however_many() {
    let rig = Rig::start(fleet("h", 50)).await;
    rig.withdraw(&fleet("h", 50), Certainty::Witnessed).await;
    assert!(rig.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_few_that_went_while_we_were_down_are_deleted() {
    let mut rig = Rig::start(fleet("h", 10)).await;
    rig.restart(Vec::new()).await;
    assert!(rig.is_empty() && rig.zone().emptied);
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
    assert_eq!((rig.zone().braked.as_ref(), rig.addresses()), (Some(&braked), 112));
    rig.setup.approved = Some(braked.digest);
    rig.engine.set_zones(vec![rig.setup.clone()]);
    rig.engine.settled().await;
    assert_eq!((rig.zone().braked, rig.store.lock().zone.name_count()), (None, 200));
}

#[tokio::test(start_paused = true)]
async fn names_that_are_wanted_again_one_by_one_all_survive() {
    let mut rig = Rig::start(fleet("h", 20)).await;
    rig.restart(Vec::new()).await;
    for request in fleet("h", 20) {
        rig.list([request]);
        pass(1).await;
    }
    assert_eq!((rig.zone().braked, rig.store.lock().removed.len()), (None, 0));
}

#[tokio::test(start_paused = true)]
async fn inferred_deletes_that_trickle_in_are_judged_together() {
    let rig = Rig::start(fleet("h", 30)).await;
    for request in fleet("h", 30) {
        rig.engine.submit([Update::Withdraw(request.object, Certainty::Inferred)]);
        pass(1).await;
    }
    pass(5).await;
    assert_eq!((rig.addresses(), rig.zone().braked.unwrap().names.len()), (30, 30));
}

#[tokio::test(start_paused = true)]
async fn an_object_that_is_being_deleted_takes_even_names_that_it_no_longer_lists() {
    let verdicts: std::collections::BTreeMap<_, _> =
        fleet("h", 20).into_iter().flat_map(|request| request.verdicts).collect();
    let big = Request { verdicts: verdicts.into_iter().collect(), ..Request::new(object("big")) };
    let mut rig = Rig::start(vec![big]).await;
    rig.restart(vec![Request { leaving: true, ..Request::new(object("big")) }]).await;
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
