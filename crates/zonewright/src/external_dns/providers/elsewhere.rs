//! Providers of ExternalDNS that are not built in. Their flags still parse, as they do there whichever is chosen.

use std::time::Duration;

use secrecy::SecretString;
use zonewright_flags::Group;

pub(super) const ADVICE: &str = "It is not built in. Run it as a sidecar and use --provider=webhook: either its \
    webhook provider, or ExternalDNS's own image with --webhook-server.";
const UNUSED: &str = "Its provider is not built in; give it to the webhook sidecar instead.";

/// Every name that some release took, beside those that are wired.
#[rustfmt::skip]
pub(super) const PROVIDERS: &[&str] = &[
    "akamai", "alibabacloud", "aws", "aws-sd", "azure", "azure-dns", "azure-private-dns", "bluecat", "civo",
    "cloudflare", "designate", "digitalocean", "dnsimple", "dyn", "exoscale", "gandi", "godaddy",
    "google", "ibmcloud", "infoblox", "linode", "ns1", "oci", "ovh", "pihole", "plural", "rcodezero", "rdns",
    "safedns", "scaleway", "tencentcloud", "transip", "ultradns", "vinyldns", "vultr",
];

pub(super) const GROUPS: &[&Group] = &[&OTHERS];

zonewright_flags::group! {
    const OTHERS = "Providers that are not built in";
    needless {
        akamai_access_token: SecretString => UNUSED;
        akamai_client_secret: SecretString => UNUSED;
        akamai_client_token: SecretString => UNUSED;
        akamai_edgerc_path: String => UNUSED;
        akamai_edgerc_section: String => UNUSED;
        akamai_serviceconsumerdomain: String => UNUSED;
        alibaba_cloud_config_file: String => UNUSED;
        alibaba_cloud_zone_type: String => UNUSED;
        aws_sd_create_tag: Vec<String> => UNUSED;
        aws_sd_service_cleanup: bool => UNUSED;
        bluecat_config_file: String => UNUSED;
        bluecat_dns_configuration: String => UNUSED;
        bluecat_dns_deploy_type: String => UNUSED;
        bluecat_dns_server_name: String => UNUSED;
        bluecat_dns_view: String => UNUSED;
        bluecat_gateway_host: String => UNUSED;
        bluecat_root_zone: String => UNUSED;
        bluecat_skip_tls_verify: bool => UNUSED;
        digitalocean_api_page_size: Option<i32> => UNUSED;
        dyn_customer_name: String => UNUSED;
        dyn_min_ttl: Option<i32> => UNUSED;
        dyn_password: SecretString => UNUSED;
        dyn_username: String => UNUSED;
        exoscale_apienv: String => UNUSED;
        exoscale_apikey: SecretString => UNUSED;
        exoscale_apisecret: SecretString => UNUSED;
        exoscale_apizone: String => UNUSED;
        exoscale_zones_cache_duration: Option<Duration> => UNUSED;
        godaddy_api_key: SecretString => UNUSED;
        godaddy_api_ote: bool => UNUSED;
        godaddy_api_secret: SecretString => UNUSED;
        godaddy_api_ttl: Option<i32> => UNUSED;
        ibmcloud_config_file: String => UNUSED;
        ibmcloud_proxied: bool => UNUSED;
        infoblox_cache_duration: Option<i32> => UNUSED;
        infoblox_create_ptr: bool => UNUSED;
        infoblox_fqdn_regex: String => UNUSED;
        infoblox_grid_host: String => UNUSED;
        infoblox_max_results: Option<i32> => UNUSED;
        infoblox_name_regex: String => UNUSED;
        infoblox_ssl_verify: bool => UNUSED;
        infoblox_view: String => UNUSED;
        infoblox_wapi_password: SecretString => UNUSED;
        infoblox_wapi_port: Option<i32> => UNUSED;
        infoblox_wapi_username: String => UNUSED;
        infoblox_wapi_version: String => UNUSED;
        ns1_endpoint: String => UNUSED;
        ns1_ignoressl: bool => UNUSED;
        ns1_min_ttl: Option<i32> => UNUSED;
        oci_auth_instance_principal: bool => UNUSED;
        oci_compartment_ocid: String => UNUSED;
        oci_config_file: String => UNUSED;
        oci_zone_scope: String => UNUSED;
        oci_zones_cache_duration: Option<Duration> => UNUSED;
        ovh_api_rate_limit: Option<i32> => UNUSED;
        ovh_enable_cname_relative: bool => UNUSED;
        ovh_endpoint: String => UNUSED;
        pihole_api_version: String => UNUSED;
        pihole_password: SecretString => UNUSED;
        pihole_server: String => UNUSED;
        pihole_tls_skip_verify: bool => UNUSED;
        plural_cluster: String => UNUSED;
        plural_provider: String => UNUSED;
        rcodezero_txt_encrypt: bool => UNUSED;
        tencent_cloud_config_file: String => UNUSED;
        tencent_cloud_zone_type: String => UNUSED;
        transip_account: String => UNUSED;
        transip_keyfile: String => UNUSED;

        aws_zone_type: String => UNUSED;
        aws_zone_tags: Vec<String> => UNUSED;
        aws_profile: Vec<String> => UNUSED;
        aws_assume_role: String => UNUSED;
        aws_assume_role_external_id: SecretString => UNUSED;
        aws_batch_change_size: Option<i32> => UNUSED;
        aws_batch_change_size_bytes: Option<i32> => UNUSED;
        aws_batch_change_size_values: Option<i32> => UNUSED;
        aws_batch_change_interval: Option<Duration> => UNUSED;
        aws_evaluate_target_health: bool => UNUSED;
        aws_api_retries: Option<i32> => UNUSED;
        aws_prefer_cname: bool => UNUSED;
        aws_zones_cache_duration: Option<Duration> => UNUSED;
        aws_zone_match_parent: bool => UNUSED;

        batch_change_size: Option<i32> => UNUSED;
        batch_change_interval: Option<Duration> => UNUSED;
        cloudflare_proxied: bool => UNUSED;
        cloudflare_custom_hostnames: bool => UNUSED;
        cloudflare_custom_hostnames_min_tls_version: String => UNUSED;
        cloudflare_custom_hostnames_certificate_authority: String => UNUSED;
        cloudflare_dns_records_per_page: Option<i32> => UNUSED;
        cloudflare_regional_services: bool => UNUSED;
        cloudflare_region_key: String => UNUSED;
        cloudflare_record_comment: String => UNUSED;

        google_project: String => UNUSED;
        google_batch_change_size: Option<i32> => UNUSED;
        google_batch_change_interval: Option<Duration> => UNUSED;
        google_zone_visibility: String => UNUSED;

        azure_config_file: String => UNUSED;
        azure_resource_group: String => UNUSED;
        azure_subscription_id: String => UNUSED;
        azure_user_assigned_identity_client_id: String => UNUSED;
        azure_zones_cache_duration: Option<Duration> => UNUSED;
        azure_maxretries_count: Option<i32> => UNUSED;
        zone_name_filter: Vec<String> => UNUSED;
    }
}
