//! HTTPProxies, Domains and the admission webhook. The test plays the Gateway controller and
//! cert-manager.

mod domains;
mod hostnames;
mod outages;
mod routing;
mod stage;
mod traefik;
mod webhook;

use self::domains::*;
use self::hostnames::*;
use self::routing::*;
use self::stage::Stage;
use self::webhook::*;

scenarios! {
    Stage = Stage::start();
    from_nothing_to_resolving_names_and_back,
    somebodys_cname_blocks_only_its_name,
    a_refusal_by_the_provider_blocks_only_its_name,
    a_zone_that_settles_is_never_a_failure,
    a_hostname_has_one_proxy_until_that_lets_go,
    rules_become_standard_objects,
    an_origin_is_global_or_the_tenants_own_and_outlives_a_failed_look_up,
    a_fault_changes_nothing_that_is_served,
    what_the_api_server_refuses_is_reported,
    the_canonical_name_follows_the_gateway_and_is_never_a_failure,
    certificates_are_reported_by_hostname,
    a_controller_that_drops_our_condition_is_not_fought,
    a_page_proves_a_domain_behind_the_egress_guard,
    a_delegation_proves_a_domain_and_a_mere_zone_does_not,
    on_shared_servers_the_delegation_must_follow_the_zone,
    it_refuses_what_the_schema_cannot_and_renews_its_certificate,
}
