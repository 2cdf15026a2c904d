//! The DNSConnector, against a real API server and real CoreDNS processes. Only the kubelet is a stand-in.
//!
//! Scenarios that share a cluster run side by side, each with a CoreDNS of its own.
#![cfg(test)]

mod conformance;
mod crash;
mod distributions;
mod faults;
mod life;
mod mistakes;
mod rig;

use rig::Rig;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn zones_are_served_and_unplugging_leaves_nothing() {
    let rig = Rig::start().await;
    let _operator = rig.operator().await;
    tokio::join!(
        Box::pin(life::from_plugging_in_to_unplugging(&rig)),
        Box::pin(distributions::k3s_uses_coredns_custom(&rig)),
        Box::pin(distributions::a_corefile_without_reload_is_plugged_by_one_rollout(&rig)),
        Box::pin(mistakes::each_gets_a_status(&rig)),
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn faults_never_break_cluster_dns() {
    let rig = Rig::start().await;
    let _operator = rig.operator().await;
    // Two at a time, since each runs up to three CoreDNS processes.
    tokio::join!(
        Box::pin(async {
            faults::an_unknown_plugin_is_rolled_back(&rig).await;
            faults::a_record_that_cuts_the_zone_short_is_rolled_back(&rig).await;
            faults::clashing_zones_are_kept_out(&rig).await;
        }),
        Box::pin(async {
            faults::a_pod_that_lags_rolls_the_update_back(&rig).await;
            faults::reverts_are_repaired_but_not_fought(&rig).await;
            faults::a_rollout_that_fails_is_undone(&rig).await;
        }),
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn what_cannot_work_is_taken_back() {
    let rig = Rig::start().await;
    let _operator = rig.operator().await;
    tokio::join!(
        Box::pin(faults::a_proven_plugin_that_stops_new_pods_is_withdrawn(&rig)),
        Box::pin(faults::a_move_that_fails_is_taken_back(&rig)),
        Box::pin(faults::an_edit_that_keeps_running_out_of_time_is_given_up(&rig)),
    );
}
