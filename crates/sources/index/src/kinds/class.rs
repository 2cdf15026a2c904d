//! IngressClasses and GatewayClasses, which give settings to all that is of that class.

use zonewright_core::Hold;

use super::{Feed, gateway};
use crate::annotations::{Annotations, Rank};
use crate::store::{Broken, Cluster, Collection, Referent, Stored, downcast, unreadable};
use crate::subject::Object;
use crate::{Config, Source};

const IS_DEFAULT: &str = "ingressclass.kubernetes.io/is-default-class";

#[derive(PartialEq)]
struct IngressClass {
    annotations: Annotations,
    is_default: bool,
}

impl Referent for IngressClass {
    const COLLECTION: Collection = Collection::IngressClass;
}

#[derive(PartialEq)]
struct GatewayClass(Annotations);

impl Referent for GatewayClass {
    const COLLECTION: Collection = Collection::GatewayClass;
}

pub(super) fn feeds(config: &Config) -> Vec<Feed> {
    if !config.dialect().inherits_settings {
        return Vec::new();
    }
    let of_ingresses = Feed::new(
        "networking.k8s.io",
        &["v1"],
        "ingressclasses",
        "IngressClass",
    );
    let of_gateways = Feed::new(
        gateway::GROUP,
        gateway::VERSIONS,
        "gatewayclasses",
        "GatewayClass",
    );
    vec![
        of_ingresses
            .cluster_scoped()
            .refers(&[Source::Ingress], |object| {
                let is_default = object
                    .metadata
                    .annotations
                    .get(IS_DEFAULT)
                    .is_some_and(|value| value == "true");
                Ok(Some(IngressClass {
                    annotations: lent(object, "IngressClass"),
                    is_default,
                }))
            }),
        of_gateways
            .cluster_scoped()
            .refers(gateway::READERS, |object| {
                Ok(Some(GatewayClass(lent(object, "GatewayClass"))))
            }),
    ]
}

fn lent(object: &Object, kind: &str) -> Annotations {
    Annotations::to_lend(
        &object.metadata.annotations,
        Rank::Class,
        format!("{kind} {}", object.metadata.name),
    )
}

/// An Ingress that names no class is of the default one.
pub(crate) fn of_ingress(name: Option<&str>, cluster: &Cluster) -> Result<Annotations, Hold> {
    let class = match name {
        Some(name) => cluster.get::<IngressClass>("", name)?,
        None => cluster
            .intact::<IngressClass>()?
            .into_iter()
            .find(|class| class.is_default),
    };
    if let (Some(name), None) = (name, class) {
        refuse_if_a_typo(
            "IngressClass",
            name,
            cluster
                .intact::<IngressClass>()?
                .iter()
                .map(|class| &class.annotations),
        )?;
    }
    Ok(class
        .map(|class| class.annotations.clone())
        .unwrap_or_default())
}

/// Where some class keeps its names out of a view, one that does not exist may be meant as that.
fn refuse_if_a_typo<'a>(
    kind: &str,
    name: &str,
    mut lent: impl Iterator<Item = &'a Annotations>,
) -> Result<(), Hold> {
    if !lent.any(|lent| lent.get("view").or(lent.get("publish")).is_some()) {
        return Ok(());
    }
    let message = format!(
        "there is no {kind} {}, and other classes choose views; correct the name, or create the class",
        zonewright_core::excerpt(name)
    );
    Err(Hold::new(zonewright_core::HoldCause::Invalid, message))
}

pub(super) fn of_gateway(name: &str, cluster: &Cluster) -> Result<Annotations, Hold> {
    if !cluster.config.dialect().inherits_settings || cluster.is_absent(Collection::GatewayClass) {
        return Ok(Annotations::default());
    }
    let class = cluster.get::<GatewayClass>("", name)?;
    if class.is_none() {
        refuse_if_a_typo(
            "GatewayClass",
            name,
            cluster
                .intact::<GatewayClass>()?
                .iter()
                .map(|class| &class.0),
        )?;
    }
    Ok(class.map(|class| class.0.clone()).unwrap_or_default())
}

/// What stands in for a deleted class that had settings. Without them, the names that it kept in
/// one view would show in another.
pub(crate) fn remains_of(old: &Stored, name: &str) -> Option<Stored> {
    let annotations = downcast::<IngressClass>(old).map(|class| &class.annotations);
    annotations
        .or(downcast::<GatewayClass>(old).map(|class| &class.0))
        .filter(|annotations| !annotations.is_empty())?;
    Some(Box::new(Broken(unreadable(format!(
        "its class {name} gave it settings, and has been deleted; create the class again, or choose another"
    )))))
}
