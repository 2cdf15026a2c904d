//! Which objects are read, and what they ask for.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use zonewright_core::excerpt;
use zonewright_flags::Given;
use zonewright_index::{Config, Index, Source};

zonewright_flags::group! {
    pub(super) const SOURCES = "Sources";
    struct Sources {
        source: Vec<String> [
            "ambassador-host", "cloudfoundry", "connector", "contour-httpproxy", "crd", "empty", "f5-transportserver",
            "f5-virtualserver", "fake", "gateway-grpcroute", "gateway-httproute", "gateway-tcproute",
            "gateway-tlsroute", "gateway-udproute", "gloo-proxy", "ingress", "istio-gateway", "istio-virtualservice",
            "kong-tcpingress", "node", "openshift-route", "pod", "service", "skipper-routegroup", "traefik-proxy",
            "unstructured",
        ] => "Required. The objects to read; `cloudfoundry`, `connector` and `fake` are refused.";
        namespace: Option<String> => "Reads only this namespace.";
        label_filter: String => "Reads only objects whose labels match this selector.";
        annotation_filter: String => "Reads only objects whose annotations match this selector.";
        annotation_prefix: Option<String> => "Reads this prefix alone. Otherwise `zonewright.dev/`, \
            `external-dns.kubernetes.io/` and `external-dns.alpha.kubernetes.io/` are read, in that order.";
        fqdn_template: Vec<String> => "A Go template for the names of objects that give none.";
        target_template: Vec<String> => "A Go template for targets.";
        fqdn_target_template: Vec<String> => "A Go template for `name:target` pairs.";
        combine_fqdn_annotation: bool => "Templates add to an object's other names.";
        ignore_hostname_annotation: bool => "Leaves out the hostname annotations. Needs `--fqdn-template`.";
        compatibility: Option<String> ["mate", "molecule", "kops-dns-controller"]
            => "Also reads an older controller's annotations.";
        service_type_filter: Vec<String> ["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"]
            => "Reads only Services of this type.";
        publish_internal_services: bool => "Publishes the addresses of ClusterIP Services.";
        publish_host_ip: bool => "Headless Services publish their pods' host addresses.";
        always_publish_not_ready_addresses: bool => "Headless Services keep pods that are not ready.";
        resolve_service_load_balancer_hostname: bool => "Publishes the addresses of a load balancer's hostname.";
        exclude_unschedulable: bool = "true" => "Leaves out cordoned nodes.";
        expose_internal_ipv6: bool => "Publishes nodes' internal IPv6 addresses beside their external ones.";
        ingress_class: Vec<String> => "Reads only Ingresses of this class.";
        ignore_ingress_rules_spec: bool => "Leaves out the hosts of Ingress rules.";
        ignore_ingress_tls_spec: bool => "Leaves out the hosts of Ingress TLS entries.";
        gateway_name: Option<String> => "Follows only Gateways of this name.";
        gateway_namespace: Option<String> => "Follows only Gateways in this namespace.";
        gateway_label_filter: String => "Follows only Gateways whose labels match this selector.";
        gateway_listener_sets: bool => "Follows ListenerSet parents.";
        ignore_non_host_network_pods: bool => "Reads only pods on the host's network.";
        pod_source_domain: Option<String> => "Publishes each pod as `POD.DOMAIN`.";
        crd_source_apiversion: String = "externaldns.k8s.io/v1alpha1" => "The API version that `--source=crd` reads.";
        crd_source_kind: String = "DNSEndpoint" => "The kind that `--source=crd` reads.";
        unstructured_resource: Vec<String> => "What `--source=unstructured` reads, as `plural.version.group`.";
        traefik_enable_legacy: bool => "Also reads `traefik.containo.us`.";
        traefik_disable_legacy: Option<bool> => "Up to v0.18. `--no-traefik-disable-legacy` is `--traefik-enable-legacy`.";
        traefik_disable_new: bool => "Does not read `traefik.io`.";
        openshift_router_name: Option<String> => "Follows only this router.";
        gloo_namespace: Vec<String> = "gloo-system" => "Where Gloo Proxies are.";
        skipper_routegroup_groupversion: String = "zalando.org/v1" => "The API version of RouteGroups.";
    }
    needless {
        connector_source_server: String = "localhost:8080" => "It belongs to `--source=connector`.";
        cf_api_endpoint: String => CLOUD_FOUNDRY;
        cf_username: String => CLOUD_FOUNDRY;
        cf_password: secrecy::SecretString => CLOUD_FOUNDRY;
    }
}

const CLOUD_FOUNDRY: &str = "It belongs to `--source=cloudfoundry`.";

zonewright_flags::group! {
    pub(super) const TARGETS = "Targets";
    struct Targets {
        default_targets: Vec<String> => "Targets for names that have none.";
        force_default_targets: bool => "Uses the default targets for every name.";
        target_net_filter: Vec<String> => "Keeps only targets in this network. A mistyped one stops the start.";
        exclude_target_net: Vec<String> => "Drops targets in this network.";
        nat64_networks: Vec<String> => "An IPv6 target in this /96 also gives an A record.";
        create_ptr: bool => "Writes a PTR for each address. Needs PTR in `--managed-record-types`.";
        rfc2136_create_ptr: bool => "Up to v0.20. With `--provider=rfc2136`, it is `--create-ptr` with PTR managed.";
        prefer_alias: bool => "Writes aliases in place of CNAMEs, where the provider has them.";
        min_ttl: Duration = "0s" => "The TTL of records that name none. It is not a floor.";
    }
}

/// Whether the older flag for PTR records is in force, which needed no change to the managed types.
pub(super) fn implies_ptr(given: &Given, provider: &str) -> anyhow::Result<bool> {
    Ok(Targets::read(given)?.rfc2136_create_ptr && provider == "rfc2136")
}

pub(crate) fn index(given: &Given, provider: &str) -> anyhow::Result<Index> {
    let flags = Sources::read(given)?;
    let targets = Targets::read(given)?;
    let sources = flags
        .source
        .iter()
        .map(|name| source(name))
        .collect::<anyhow::Result<_>>()?;
    ensure!(
        !flags.source.is_empty(),
        "--source is required, such as --source=service --source=ingress"
    );
    Ok(Index::new(Config {
        sources,
        namespace: namespace("namespace", flags.namespace)?,
        label_filter: one("label-filter", &flags.label_filter)?,
        annotation_filter: one("annotation-filter", &flags.annotation_filter)?,
        annotation_prefix: flags.annotation_prefix,
        provider: Some(provider.to_owned()),
        fqdn_templates: flags.fqdn_template,
        target_templates: flags.target_template,
        fqdn_target_templates: flags.fqdn_target_template,
        combine_fqdn_annotation: flags.combine_fqdn_annotation,
        ignore_hostname_annotation: flags.ignore_hostname_annotation,
        compatibility: flags
            .compatibility
            .map(|mode| one("compatibility", &mode))
            .transpose()?,
        service_types: each("service-type-filter", &flags.service_type_filter)?,
        publish_internal_services: flags.publish_internal_services,
        publish_host_ip: flags.publish_host_ip,
        always_publish_not_ready_addresses: flags.always_publish_not_ready_addresses,
        resolve_service_load_balancer_hostname: flags.resolve_service_load_balancer_hostname,
        exclude_unschedulable: flags.exclude_unschedulable,
        expose_internal_ipv6: flags.expose_internal_ipv6,
        ingress_classes: flags.ingress_class,
        ignore_ingress_rules_spec: flags.ignore_ingress_rules_spec,
        ignore_ingress_tls_spec: flags.ignore_ingress_tls_spec,
        gateway_name: flags.gateway_name,
        gateway_namespace: namespace("gateway-namespace", flags.gateway_namespace)?,
        gateway_label_filter: one("gateway-label-filter", &flags.gateway_label_filter)?,
        gateway_listener_sets: flags.gateway_listener_sets,
        ignore_non_host_network_pods: flags.ignore_non_host_network_pods,
        pod_source_domain: flags.pod_source_domain,
        crd_source_apiversion: flags.crd_source_apiversion,
        crd_source_kind: flags.crd_source_kind,
        unstructured_resources: flags.unstructured_resource,
        traefik_enable_legacy: flags.traefik_enable_legacy
            || flags.traefik_disable_legacy == Some(false),
        traefik_disable_new: flags.traefik_disable_new,
        openshift_router_name: flags.openshift_router_name,
        gloo_namespaces: flags.gloo_namespace,
        skipper_routegroup_groupversion: flags.skipper_routegroup_groupversion,
        default_targets: targets.default_targets,
        force_default_targets: targets.force_default_targets,
        target_nets: each("target-net-filter", &targets.target_net_filter)?,
        exclude_target_nets: each("exclude-target-net", &targets.exclude_target_net)?,
        nat64_networks: each("nat64-networks", &targets.nat64_networks)?,
        create_ptr: targets.create_ptr || implies_ptr(given, provider)?,
        prefer_alias: targets.prefer_alias,
        min_ttl: targets.min_ttl,
        ..Config::external_dns()
    })?)
}

pub(super) fn creates_ptr(given: &Given) -> anyhow::Result<bool> {
    Ok(Targets::read(given)?.create_ptr)
}

fn source(name: &str) -> anyhow::Result<Source> {
    let reason = match name {
        "connector" => "it reads Go's own binary format",
        "fake" => "it makes up records",
        "cloudfoundry" => "ExternalDNS dropped it in v0.21",
        _ => return Ok(name.parse()?),
    };
    bail!("--source={name} is refused: {reason}. Write DNSEndpoints, and use --source=crd")
}

/// A namespace that cannot exist would read as an empty one, and so as a wish to delete everything.
fn namespace(flag: &str, name: Option<String>) -> anyhow::Result<Option<String>> {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    match name {
        Some(name) if !name.bytes().all(allowed) => {
            bail!(
                "--{flag}: {:?} is not the name of a namespace; give one, or leave it out for all",
                excerpt(&name)
            )
        }
        name => Ok(name),
    }
}

fn one<T: FromStr<Err: Display>>(flag: &str, text: &str) -> anyhow::Result<T> {
    text.trim()
        .parse()
        .map_err(|error| anyhow!("--{flag}={}: {error}", excerpt(text)))
}

fn each<T: FromStr<Err: Display>, All: FromIterator<T>>(
    flag: &str,
    texts: &[String],
) -> anyhow::Result<All> {
    texts.iter().map(|text| one(flag, text)).collect()
}
