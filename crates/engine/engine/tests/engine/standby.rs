//! A zone on a replica that becomes a standby, or the leader.

use std::time::Duration;

use zonewright_core::{Certainty, Reason, Update};
use zonewright_engine::ZoneMode;

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_zone_that_is_away_costs_no_call_and_vouches_for_nothing() {
    let rig = Rig::start(fleet("h", 1)).await;
    rig.assign(ZoneMode::Standby);
    rig.take_calls();
    rig.ask(asks("web", "A 192.0.2.1")).await;
    pass(7200).await;
    assert_eq!(rig.take_calls(), [""; 0]);
    assert_eq!(
        (rig.outcome("h0").reason, rig.zone().sets),
        (Reason::Pending, 0)
    );
    assert_eq!(rig.engine.totals().names.values().sum::<usize>(), 0);

    rig.assign(ZoneMode::ReadOnly);
    rig.engine.settled().await;
    assert_eq!(
        (rig.outcome("h0").reason, rig.addresses()),
        (Reason::Programmed, 1)
    );
    rig.assign(ZoneMode::Write);
    assert_eq!(rig.outcome("h0").reason, Reason::Pending);
    rig.engine.settled().await;
    assert_eq!(
        (rig.outcome("web").reason, rig.addresses()),
        (Reason::Programmed, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn deletes_seen_while_away_count_as_witnessed_for_a_time() {
    for (certainty, seconds, left) in [
        (Certainty::Witnessed, 590, 0),
        (Certainty::Witnessed, 610, 20),
        (Certainty::Inferred, 1, 20),
    ] {
        let rig = Rig::start(fleet("h", 20)).await;
        rig.assign(ZoneMode::Standby);
        rig.withdraw(&fleet("h", 20), certainty).await;
        pass(seconds).await;
        rig.assign(ZoneMode::Write);
        pass(10).await;
        assert_eq!(
            (rig.addresses(), rig.zone().braked.is_some()),
            (left, left > 0)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_in_flight_is_seen_through_before_the_handover() {
    let rig = Rig::start(fleet("h", 1)).await;
    rig.engine.submit([Update::Apply(
        asks("h0", "A 192.0.2.2").into(),
        Certainty::Witnessed,
    )]);
    tokio::time::sleep(Duration::from_millis(1)).await;
    rig.assign(ZoneMode::Standby);
    rig.engine.settled().await;
    assert_eq!(rig.stored("h0"), "A 192.0.2.2");
}
