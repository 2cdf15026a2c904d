//! Providers of ExternalDNS that are not built in. Their flags still parse, as they do there
//! whichever is chosen.

use std::time::Duration;

use secrecy::SecretString;

pub(super) const ADVICE: &str = "It is not built in. Run it as a sidecar and use \
                                 --provider=webhook: either its webhook provider, or \
                                 ExternalDNS's own image with --webhook-server.";
const UNUSED: &str = "Its provider is not built in; give it to the webhook sidecar instead.";

/// The values of `--provider` that some release of ExternalDNS took. The catalogue is asked first.
#[rustfmt::skip]
pub(super) const PROVIDERS: &[&str] = &[
    "akamai", "alibabacloud", "aws-sd", "bluecat", "civo", "designate", "digitalocean", "dnsimple",
    "dyn", "exoscale", "gandi", "godaddy", "ibmcloud", "infoblox", "linode", "ns1", "oci", "ovh",
    "pihole", "plural", "rcodezero", "rdns", "safedns", "scaleway", "tencentcloud", "transip",
    "ultradns", "vinyldns", "vultr",
];

zonewright_flags::group! {
    pub(super) const FLAGS = "Providers that are not built in";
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
    }
}
