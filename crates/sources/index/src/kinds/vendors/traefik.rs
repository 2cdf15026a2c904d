//! Traefik's routes. They have no status, so only an annotation or a template can say where they
//! point.

use std::sync::LazyLock;

use regex::Regex;
use zonewright_core::Kind;

use super::kind;
use crate::json::{self, Body, Unread, shapes};
use crate::kinds::Feed;
use crate::subject::{Object, Reader, Stop};
use crate::{Config, Idle, Source};

const GROUP: &str = "traefik.io";
const LEGACY: &str = "traefik.containo.us";

static KINDS: [Kind; 6] = [
    kind(
        "TraefikIngressRoute",
        GROUP,
        "IngressRoute",
        Source::Traefik,
        "ingressroute",
    ),
    kind(
        "TraefikIngressRouteTCP",
        GROUP,
        "IngressRouteTCP",
        Source::Traefik,
        "ingressroutetcp",
    ),
    kind(
        "TraefikIngressRouteUDP",
        GROUP,
        "IngressRouteUDP",
        Source::Traefik,
        "ingressrouteudp",
    ),
    kind(
        "LegacyIngressRoute",
        LEGACY,
        "IngressRoute",
        Source::Traefik,
        "ingressroute",
    ),
    kind(
        "LegacyIngressRouteTCP",
        LEGACY,
        "IngressRouteTCP",
        Source::Traefik,
        "ingressroutetcp",
    ),
    kind(
        "LegacyIngressRouteUDP",
        LEGACY,
        "IngressRouteUDP",
        Source::Traefik,
        "ingressrouteudp",
    ),
];

static MATCHER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"Host(?:SNI|Header)?\s*\(([^)]*)\)").ok());

shapes! {
    struct Spec {
        routes: Vec<Route>,
    }

    struct Route {
        r#match: String,
    }
}

pub(super) fn feeds(config: &Config) -> impl Iterator<Item = Feed> {
    let plurals = ["ingressroutes", "ingressroutetcps", "ingressrouteudps"]
        .into_iter()
        .cycle();
    let watched = |kind: &Kind| {
        if kind.group == LEGACY {
            config.traefik_enable_legacy
        } else {
            !config.traefik_disable_new
        }
    };
    let kinds = KINDS
        .iter()
        .zip(plurals)
        .filter(move |(kind, _)| watched(kind));
    kinds.map(|(kind, plural)| {
        Feed::of(kind, &["v1alpha1"], plural).asks(Source::Traefik, kind, read)
    })
}

fn hosts(rule: &str) -> impl Iterator<Item = String> {
    let lists = MATCHER
        .iter()
        .flat_map(|matcher| matcher.captures_iter(rule))
        .filter_map(|found| found.get(1));
    let quoted = lists.flat_map(|list| list.as_str().split('`').skip(1).step_by(2));
    quoted.filter(|host| *host != "*").map(str::to_owned)
}

fn read(object: &Object) -> Result<Reader, Stop> {
    let routes = json::parse::<Body<Spec, Unread>>(object.json)?.spec.routes;
    let hosts: Vec<_> = routes
        .iter()
        .flat_map(|route| hosts(&route.r#match))
        .collect();
    Ok(Box::new(move |subject, cluster, draft| {
        let targets = subject.annotations.targets(cluster.config);
        if let Some(targets) = &targets {
            let names = [
                draft.names(&hosts, "spec.routes"),
                subject.annotated_names("hostname", cluster.config, draft),
            ];
            draft.point(
                &names.concat(),
                targets,
                &subject.annotations.settings(cluster.config),
            );
        }
        subject.add_templates(&Ok(Default::default()), cluster.config, draft);
        if draft.is_empty() && targets.is_none() {
            Err(Idle::NotOptedIn("a target annotation").into())
        } else {
            Ok(())
        }
    }))
}
