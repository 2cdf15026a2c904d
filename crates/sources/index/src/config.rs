//! Which objects are read, and how. Fields are named after ExternalDNS's flags.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use ipnet::{IpNet, Ipv6Net};
use zonewright_core::excerpt;

use crate::{Dialect, Mode, Selector};

/// A setting that cannot work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub(crate) String);

macro_rules! words {
    ($(#[$doc:meta])* $name:ident $what:literal { $($variant:ident $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl FromStr for $name {
            type Err = ConfigError;

            fn from_str(text: &str) -> Result<Self, ConfigError> {
                Self::ALL.iter().copied().find(|word| word.as_str() == text).ok_or_else(|| {
                    ConfigError(format!("{:?} is not {}; use one of {}", excerpt(text), $what, [$($word),*].join(", ")))
                })
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

words! {
    /// A family of objects that can ask for names. All but `dnsrecord` and `gateway` are also
    /// ExternalDNS's.
    Source "a source" {
        DnsRecord "dnsrecord",
        Service "service",
        Ingress "ingress",
        Gateway "gateway",
        HttpRoute "gateway-httproute",
        GrpcRoute "gateway-grpcroute",
        TlsRoute "gateway-tlsroute",
        TcpRoute "gateway-tcproute",
        UdpRoute "gateway-udproute",
        Crd "crd",
        Node "node",
        Pod "pod",
        IstioGateway "istio-gateway",
        IstioVirtualService "istio-virtualservice",
        Contour "contour-httpproxy",
        Traefik "traefik-proxy",
        OpenShift "openshift-route",
        Ambassador "ambassador-host",
        Gloo "gloo-proxy",
        Kong "kong-tcpingress",
        F5VirtualServer "f5-virtualserver",
        F5TransportServer "f5-transportserver",
        Skipper "skipper-routegroup",
        Unstructured "unstructured",
        Empty "empty",
    }
}

words! {
    /// An older controller whose annotations are read too.
    Compatibility "a compatibility mode" {
        Mate "mate",
        Molecule "molecule",
        Kops "kops-dns-controller",
    }
}

words! {
    ServiceType "a Service type" {
        ClusterIp "ClusterIP",
        NodePort "NodePort",
        LoadBalancer "LoadBalancer",
        ExternalName "ExternalName",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub mode: Mode,
    pub sources: BTreeSet<Source>,
    /// Read only this namespace.
    pub namespace: Option<String>,
    /// Every namespace has its Namespace, so one that is missing has not been seen yet.
    pub is_live_cluster: bool,
    pub label_filter: Selector,
    pub annotation_filter: Selector,
    /// Read this prefix alone, and not ours and both of ExternalDNS's.
    pub annotation_prefix: Option<String>,
    /// ExternalDNS's name of the one provider in use; other providers' properties are dropped.
    pub provider: Option<String>,

    pub fqdn_templates: Vec<String>,
    pub target_templates: Vec<String>,
    pub fqdn_target_templates: Vec<String>,
    pub combine_fqdn_annotation: bool,
    pub ignore_hostname_annotation: bool,
    pub compatibility: Option<Compatibility>,

    /// Empty allows every type.
    pub service_types: BTreeSet<ServiceType>,
    pub publish_internal_services: bool,
    pub publish_host_ip: bool,
    pub always_publish_not_ready_addresses: bool,
    pub resolve_service_load_balancer_hostname: bool,
    pub exclude_unschedulable: bool,
    pub expose_internal_ipv6: bool,

    /// Empty allows every class.
    pub ingress_classes: Vec<String>,
    pub ignore_ingress_rules_spec: bool,
    pub ignore_ingress_tls_spec: bool,

    pub gateway_name: Option<String>,
    pub gateway_namespace: Option<String>,
    pub gateway_label_filter: Selector,
    pub gateway_listener_sets: bool,

    pub ignore_non_host_network_pods: bool,
    pub pod_source_domain: Option<String>,

    /// `group/version` of the kind that has DNSEndpoint's shape.
    pub crd_source_apiversion: String,
    pub crd_source_kind: String,
    /// Each `plural.version.group`, or `plural.version` in the core group.
    pub unstructured_resources: Vec<String>,
    pub traefik_enable_legacy: bool,
    pub traefik_disable_new: bool,
    pub openshift_router_name: Option<String>,
    pub gloo_namespaces: Vec<String>,
    pub skipper_routegroup_groupversion: String,

    pub default_targets: Vec<String>,
    pub force_default_targets: bool,
    pub target_nets: Vec<IpNet>,
    pub exclude_target_nets: Vec<IpNet>,
    pub nat64_networks: Vec<Ipv6Net>,
    pub create_ptr: bool,
    pub prefer_alias: bool,
    /// The TTL of sets that name none; zero leaves it to the zone.
    pub min_ttl: Duration,
}

impl Config {
    /// ExternalDNS's defaults, with no source chosen.
    pub fn external_dns() -> Self {
        Self {
            mode: Mode::ExternalDns,
            sources: BTreeSet::new(),
            is_live_cluster: false,
            namespace: None,
            label_filter: Selector::default(),
            annotation_filter: Selector::default(),
            annotation_prefix: None,
            provider: None,
            fqdn_templates: Vec::new(),
            target_templates: Vec::new(),
            fqdn_target_templates: Vec::new(),
            combine_fqdn_annotation: false,
            ignore_hostname_annotation: false,
            compatibility: None,
            service_types: BTreeSet::new(),
            publish_internal_services: false,
            publish_host_ip: false,
            always_publish_not_ready_addresses: false,
            resolve_service_load_balancer_hostname: false,
            exclude_unschedulable: true,
            expose_internal_ipv6: false,
            ingress_classes: Vec::new(),
            ignore_ingress_rules_spec: false,
            ignore_ingress_tls_spec: false,
            gateway_name: None,
            gateway_namespace: None,
            gateway_label_filter: Selector::default(),
            gateway_listener_sets: false,
            ignore_non_host_network_pods: false,
            pod_source_domain: None,
            crd_source_apiversion: "externaldns.k8s.io/v1alpha1".into(),
            crd_source_kind: "DNSEndpoint".into(),
            unstructured_resources: Vec::new(),
            traefik_enable_legacy: false,
            traefik_disable_new: false,
            openshift_router_name: None,
            gloo_namespaces: vec!["gloo-system".into()],
            skipper_routegroup_groupversion: "zalando.org/v1".into(),
            default_targets: Vec::new(),
            force_default_targets: false,
            target_nets: Vec::new(),
            exclude_target_nets: Vec::new(),
            nat64_networks: Vec::new(),
            create_ptr: false,
            prefer_alias: false,
            min_ttl: Duration::ZERO,
        }
    }

    /// The operator's defaults: DNSRecords, Services, Ingresses, the Gateway API and DNSEndpoints.
    pub fn native() -> Self {
        let sources = Source::ALL
            .iter()
            .copied()
            .filter(|source| *source <= Source::Crd)
            .collect();
        Self {
            mode: Mode::Native,
            sources,
            gateway_listener_sets: true,
            ..Self::external_dns()
        }
    }

    /// Native rules for every kind that we know, for when reading one more costs no watch.
    pub fn native_with_every_source() -> Self {
        let sources = Source::ALL
            .iter()
            .copied()
            .filter(|source| *source < Source::Unstructured)
            .collect();
        Self {
            sources,
            ..Self::native()
        }
    }

    /// The rules in which the modes differ.
    pub fn dialect(&self) -> Dialect {
        Dialect::of(self.mode)
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        let refuse = |message: String| Err(ConfigError(message));
        if let Some(prefix) = self
            .annotation_prefix
            .as_ref()
            .filter(|prefix| !prefix.ends_with('/'))
        {
            return refuse(format!("--annotation-prefix {prefix:?} must end in '/'"));
        }
        if self.ignore_hostname_annotation && self.fqdn_templates.is_empty() {
            return refuse("--ignore-hostname-annotation needs --fqdn-template".into());
        }
        if !self.ingress_classes.is_empty()
            && self
                .annotation_filter
                .mentions(crate::annotations::INGRESS_CLASS)
        {
            return refuse(
                "give --ingress-class or an --annotation-filter on the class, not both".into(),
            );
        }
        if let Some(network) = self
            .nat64_networks
            .iter()
            .find(|network| network.prefix_len() != 96)
        {
            return refuse(format!("--nat64-networks {network} must be a /96"));
        }
        if self.sources.contains(&Source::Unstructured) && self.unstructured_resources.is_empty() {
            return refuse(
                "--source=unstructured needs --unstructured-resource, such as configmaps.v1".into(),
            );
        }
        Ok(())
    }
}
