//! HTTPProxies, Domains and the admission webhook. The test plays the Gateway controller and cert-manager.

mod domains;
mod hostnames;
mod outages;
mod routing;
mod stage;
mod webhook;

use self::stage::Stage;
use crate::together;

#[tokio::test]
async fn tenants_get_custom_hostnames() {
    let stage = &Stage::start().await;
    let scenarios = async {
        together!(
            hostnames::from_nothing_to_resolving_names_and_back(stage),
            hostnames::somebodys_cname_blocks_only_its_name(stage),
            hostnames::a_refusal_by_the_provider_blocks_only_its_name(stage),
            hostnames::a_zone_that_settles_is_never_a_failure(stage),
            hostnames::a_hostname_has_one_proxy_until_that_lets_go(stage),
            routing::rules_become_standard_objects(stage),
            routing::a_fault_changes_nothing_that_is_served(stage),
            routing::what_the_api_server_refuses_is_reported(stage),
        );
        together!(
            hostnames::the_canonical_name_follows_the_gateway_and_is_never_a_failure(stage),
            routing::certificates_are_reported_by_hostname(stage),
            routing::a_controller_that_drops_our_condition_is_not_fought(stage),
            domains::a_page_proves_a_domain_behind_the_egress_guard(stage),
            domains::a_delegation_proves_a_domain_and_a_mere_zone_does_not(stage),
            domains::on_shared_servers_the_delegation_must_follow_the_zone(stage),
            webhook::it_refuses_what_the_schema_cannot_and_renews_its_certificate(stage),
        );
        Box::pin(routing::without_tls_policies_an_https_origin_is_served_with_a_caveat(stage)).await;
        Box::pin(outages::a_kill_in_mid_creation_leaves_nothing_over(stage)).await;
        Box::pin(outages::restarts_keep_what_is_served(stage)).await;
        Box::pin(outages::removing_the_crd_meets_the_brake(stage)).await;
    };
    tokio::select! {
        () = Box::pin(scenarios) => {}
        () = stage.play_controllers() => {}
    }
}
