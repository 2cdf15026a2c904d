//! Ingresses.

use zonewright_core::{Kind, excerpt};

use super::{Feed, split_reference};
use crate::annotations::{Annotations, INGRESS_CLASS, mistyped};
use crate::json::{self, Body, shapes};
use crate::store::{Cluster, Collection, Referent};
use crate::subject::{Object, Reader, Stop};
use crate::targets::{BalancerStatus, Targets};
use crate::{Idle, Source};

static KIND: Kind = Kind {
    id: "Ingress",
    name: "Ingress",
    group: "networking.k8s.io",
    source: "ingress",
    resource: Some("ingress"),
};

shapes! {
    struct Spec {
        ingress_class_name: String,
        rules: Vec<Rule>,
        tls: Vec<Tls>,
    }

    struct Rule {
        host: String,
    }

    struct Tls {
        hosts: Vec<String>,
    }
}

pub(super) fn feed() -> Feed {
    let readers = &[
        Source::IstioGateway,
        Source::IstioVirtualService,
        Source::Gloo,
    ];
    Feed::of(&KIND, &["v1"], "ingresses")
        .asks(Source::Ingress, &KIND, read)
        .refers(readers, |object| {
            Ok(Some(FrontIngress(
                json::parse::<Body<Spec, BalancerStatus>>(object.json)?
                    .status
                    .targets(),
            )))
        })
}

/// An Ingress that stands in front of a gateway.
#[derive(PartialEq)]
struct FrontIngress(Targets);

impl Referent for FrontIngress {
    const COLLECTION: Collection = Collection::Ingress;
}

/// The targets of the Ingress that the `ingress` annotation of an object in `home` names.
pub(super) fn annotated_front(
    annotations: &Annotations,
    home: &str,
    cluster: &Cluster,
) -> Option<Targets> {
    let reference = annotations
        .get("ingress")
        .filter(|reference| !reference.is_empty())?;
    let (namespace, name) = split_reference(reference, home);
    if name.contains('/') {
        return Some(Targets::held(mistyped(
            "ingress",
            reference,
            "name or namespace/name",
        )));
    }
    let absent = || Targets::missing(format!("Ingress {} does not exist", excerpt(reference)));
    Some(
        cluster
            .get::<FrontIngress>(namespace, name)
            .map(|found| found.map_or_else(absent, |front| front.0.clone()))
            .into(),
    )
}

fn read(object: &Object) -> Result<Reader, Stop> {
    let Body { spec, status } = json::parse::<Body<Spec, BalancerStatus>>(object.json)?;
    let config = object.config;
    let named = Some(&spec.ingress_class_name).filter(|class| !class.is_empty());
    let class = named.or(object.metadata.annotations.get(INGRESS_CLASS));
    if !config.ingress_classes.is_empty()
        && !class.is_some_and(|class| config.ingress_classes.contains(class))
    {
        return Err(Idle::Filtered("--ingress-class").into());
    }
    let rules = spec
        .rules
        .into_iter()
        .filter(|_| !config.ignore_ingress_rules_spec)
        .map(|rule| rule.host);
    let tls = spec
        .tls
        .into_iter()
        .filter(|_| !config.ignore_ingress_tls_spec)
        .flat_map(|tls| tls.hosts);
    let hosts: Vec<String> = rules.chain(tls).collect();
    let balancer = status.targets();
    Ok(Box::new(move |subject, cluster, draft| {
        let key = "ingress-hostname-source";
        let (defined, annotated) = match subject
            .annotations
            .get(key)
            .map(str::to_ascii_lowercase)
            .as_deref()
        {
            None => (true, true),
            Some("defined-hosts-only") => (true, false),
            Some("annotation-only") => (false, true),
            Some(other) => {
                return Err(mistyped(key, other, "annotation-only or defined-hosts-only").into());
            }
        };
        let mut names = if defined {
            draft.names(&hosts, "spec")
        } else {
            Vec::new()
        };
        if annotated {
            names.extend(subject.annotated_names("hostname", cluster.config, draft));
        }
        names.extend(subject.template_names(
            !names.is_empty() || !draft.is_empty(),
            cluster.config,
            draft,
        ));
        let targets = subject.annotations.targets(cluster.config);
        draft.point(
            &names,
            targets.as_ref().unwrap_or(&balancer),
            &subject.annotations.settings(cluster.config),
        );
        Ok(())
    }))
}
