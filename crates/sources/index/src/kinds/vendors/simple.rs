//! Contour, Kong, Skipper, OpenShift, Ambassador and F5.

use zonewright_core::Kind;

use super::{Manner, hosts_at, kind};
use crate::json::{self, Body, shapes};
use crate::kinds::service::Exposed;
use crate::kinds::{Condition, Feed, condition_status, group_and_version};
use crate::subject::{Object, Reader, Stop};
use crate::targets::{BalancerStatus, Targets};
use crate::{Config, ConfigError, Idle, Source};

static CONTOUR: Kind = kind(
    "ContourHTTPProxy",
    "projectcontour.io",
    "HTTPProxy",
    Source::Contour,
    "HTTPProxy",
);
static KONG: Kind = kind(
    "KongTCPIngress",
    "configuration.konghq.com",
    "TCPIngress",
    Source::Kong,
    "tcpingress",
);
static SKIPPER: Kind = kind(
    "SkipperRouteGroup",
    "zalando.org",
    "RouteGroup",
    Source::Skipper,
    "routegroup",
);
static OPENSHIFT: Kind = kind(
    "OpenShiftRoute",
    "route.openshift.io",
    "Route",
    Source::OpenShift,
    "route",
);
static AMBASSADOR: Kind = kind(
    "AmbassadorHost",
    "getambassador.io",
    "Host",
    Source::Ambassador,
    "host",
);
static F5_VIRTUAL: Kind = kind(
    "F5VirtualServer",
    F5,
    "VirtualServer",
    Source::F5VirtualServer,
    "f5-virtualserver",
);
static F5_TRANSPORT: Kind = kind(
    "F5TransportServer",
    F5,
    "TransportServer",
    Source::F5TransportServer,
    "f5-transportserver",
);

const F5: &str = "cis.f5.com";
const AMBASSADOR_SERVICE: &str = "external-dns.ambassador-service";

shapes! {
    struct ContourSpec {
        virtualhost: VirtualHost,
    }

    struct VirtualHost {
        fqdn: String,
    }

    struct KongSpec {
        rules: Vec<Host>,
    }

    struct Host {
        host: String,
    }

    struct SkipperSpec {
        hosts: Vec<String>,
    }

    struct OpenShiftStatus {
        ingress: Vec<Admission>,
    }

    struct Admission {
        host: String,
        router_name: String,
        router_canonical_hostname: String,
        conditions: Vec<Condition>,
    }

    struct AmbassadorSpec {
        hostname: String,
    }

    struct F5Spec {
        host: String,
        host_aliases: Vec<String>,
        virtual_server_address: String,
    }

    struct F5Status {
        vs_address: String,
    }
}

pub(super) fn feeds(config: &Config) -> Result<[Feed; 7], ConfigError> {
    let (group, versions) = group_and_version(
        &config.skipper_routegroup_groupversion,
        "--skipper-routegroup-groupversion",
    )?;
    Ok([
        Feed::of(&CONTOUR, &["v1"], "httpproxies").asks(Source::Contour, &CONTOUR, contour),
        Feed::of(&KONG, &["v1beta1"], "tcpingresses").asks(Source::Kong, &KONG, kong),
        Feed::new(group, versions, "routegroups", SKIPPER.name).asks(
            Source::Skipper,
            &SKIPPER,
            skipper,
        ),
        Feed::of(&OPENSHIFT, &["v1"], "routes").asks(Source::OpenShift, &OPENSHIFT, openshift),
        Feed::of(&AMBASSADOR, &["v3alpha1", "v2"], "hosts").asks(
            Source::Ambassador,
            &AMBASSADOR,
            ambassador,
        ),
        Feed::of(&F5_VIRTUAL, &["v1"], "virtualservers").asks(
            Source::F5VirtualServer,
            &F5_VIRTUAL,
            f5,
        ),
        Feed::of(&F5_TRANSPORT, &["v1"], "transportservers").asks(
            Source::F5TransportServer,
            &F5_TRANSPORT,
            f5,
        ),
    ])
}

fn behind_balancer<Spec>(object: &Object, hosts: fn(Spec) -> Vec<String>) -> Result<Reader, Stop>
where
    Spec: Default + serde::de::DeserializeOwned,
{
    let Body { spec, status } = json::parse::<Body<Spec, BalancerStatus>>(object.json)?;
    hosts_at(hosts(spec), Manner::Usual, move |_| status.targets())
}

fn contour(object: &Object) -> Result<Reader, Stop> {
    behind_balancer(object, |spec: ContourSpec| vec![spec.virtualhost.fqdn])
}

fn kong(object: &Object) -> Result<Reader, Stop> {
    behind_balancer(object, |spec: KongSpec| {
        spec.rules.into_iter().map(|rule| rule.host).collect()
    })
}

fn skipper(object: &Object) -> Result<Reader, Stop> {
    behind_balancer(object, |spec: SkipperSpec| spec.hosts)
}

fn openshift(object: &Object) -> Result<Reader, Stop> {
    let Body { spec, status } = json::parse::<Body<Host, OpenShiftStatus>>(object.json)?;
    let router = object.config.openshift_router_name.as_ref();
    let ours = || {
        status
            .ingress
            .iter()
            .filter(|entry| router.is_none_or(|router| *router == entry.router_name))
    };
    let admitted = |entry: &Admission| condition_status(&entry.conditions, "Admitted");
    if let Some(entry) = ours()
        .find(|entry| admitted(entry) == Some(true) && !entry.router_canonical_hostname.is_empty())
    {
        let targets = Targets::parse([&entry.router_canonical_hostname], "status.ingress");
        return hosts_at(vec![entry.host.clone()], Manner::Usual, move |_| {
            targets.clone()
        });
    }
    let why = match ours().any(|entry| admitted(entry) == Some(false)) {
        true => "its router refuses it; see its Admitted condition",
        false => "no router with a canonical hostname has admitted it yet",
    };
    let waiting = move || Targets::missing(why);
    let is_another_routers = !status.ingress.is_empty() && ours().next().is_none();
    if is_another_routers && object.annotations.get("target").is_none() {
        return Err(Idle::Detached("its router has not taken it".into()).into());
    }
    // The spec's host is held but never published, even with a target: a router may yet refuse it.
    let annotated = hosts_at(Vec::new(), Manner::Usual, move |_| waiting())?;
    Ok(Box::new(move |subject, cluster, draft| {
        annotated(subject, cluster, draft)?;
        if !is_another_routers {
            let names = draft.names(std::slice::from_ref(&spec.host), "spec.host");
            draft.point(&names, &waiting(), &Ok(Default::default()));
        }
        Ok(())
    }))
}

fn ambassador(object: &Object) -> Result<Reader, Stop> {
    let needs = Idle::NotOptedIn("the external-dns.ambassador-service annotation");
    let service = object
        .metadata
        .annotations
        .get(AMBASSADOR_SERVICE)
        .ok_or(needs)?
        .clone();
    let host = json::parse::<Body<AmbassadorSpec, json::Unread>>(object.json)?
        .spec
        .hostname;
    hosts_at(
        Vec::from_iter((host != "*").then_some(host)),
        Manner::WithoutHostnameAnnotation,
        move |cluster| {
            let dotted = || {
                service
                    .split_once('.')
                    .map(|(name, namespace)| (namespace, name))
            };
            let (namespace, name) = service
                .split_once('/')
                .or_else(dotted)
                .unwrap_or(("default", &service));
            Exposed::targets_of(namespace, name, cluster)
        },
    )
}

fn f5(object: &Object) -> Result<Reader, Stop> {
    let Body { spec, status } = json::parse::<Body<F5Spec, F5Status>>(object.json)?;
    let hosts = [vec![spec.host], spec.host_aliases].concat();
    if !status.vs_address.is_empty() && !status.vs_address.eq_ignore_ascii_case("none") {
        let wanted = Some(spec.virtual_server_address).filter(|address| !address.is_empty());
        let targets = Targets::parse(
            [wanted.unwrap_or(status.vs_address)],
            "its virtual server address",
        );
        return hosts_at(hosts, Manner::Bare, move |_| targets.clone());
    }
    // Not even the target annotation counts before the device has taken the server.
    Ok(Box::new(move |subject, cluster, draft| {
        let mut names = draft.names(&hosts, "spec");
        let settings = Ok(Default::default());
        if cluster.config.dialect().reads_every_annotation {
            names.extend(subject.annotated_names("hostname", cluster.config, draft));
        }
        draft.point(
            &names,
            &Targets::missing("status.vsAddress gives no address"),
            &settings,
        );
        subject.add_templates(&settings, cluster.config, draft);
        Ok(())
    }))
}
