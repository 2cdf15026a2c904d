//! The DNSConnector, against a real API server and real CoreDNS processes. Only the kubelet is a
//! stand-in.
//!
//! Each scenario has a CoreDNS of its own.
#![cfg(test)]

#[macro_use]
#[path = "../fixture/mod.rs"]
mod fixture;

mod conformance;
mod crash;
mod distributions;
mod faults;
mod life;
mod mistakes;
mod rig;

use self::distributions::*;
use self::faults::*;
use self::life::*;
use self::mistakes::*;
use self::rig::Rig;

scenarios! {
    Rig = Rig::with_operator();
    from_plugging_in_to_unplugging,
    k3s_uses_coredns_custom,
    a_corefile_without_reload_is_plugged_by_one_rollout,
    each_mistake_gets_a_status,
    an_unknown_plugin_is_rolled_back,
    a_record_that_cuts_the_zone_short_is_rolled_back,
    clashing_zones_are_kept_out,
    a_pod_that_lags_rolls_the_update_back,
    reverts_are_repaired_but_not_fought,
    a_rollout_that_fails_is_undone,
    a_proven_plugin_that_stops_new_pods_is_withdrawn,
    a_move_that_fails_is_taken_back,
    an_edit_that_keeps_running_out_of_time_is_given_up,
}
