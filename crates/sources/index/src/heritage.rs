//! What an object inherits from its class and its Namespace.

use zonewright_core::{Hold, HoldCause, Kind};

use crate::annotations::{Annotations, INGRESS_CLASS, TEMPLATE, mistyped};
use crate::json::{self, Body, Unread, shapes};
use crate::kinds::class;
use crate::store::{Cluster, unreadable};
use crate::subject::Object;
use crate::{Namespace, Source};

shapes! {
    struct Spec {
        r#type: String,
        ingress_class_name: String,
    }
}

/// Where an object's settings may come from. A route finds its Gateway and that one's class itself.
#[derive(Clone)]
pub(crate) enum Lineage {
    /// It inherits nothing, so nothing need be kept of it while it asks for nothing.
    None,
    /// A Pod, or a Service that is no load balancer. It gets no name that it does not ask for.
    Workload,
    /// With its class, if it names one.
    Ingress(Option<Box<str>>),
    Other,
}

impl Lineage {
    pub fn of(object: &Object, kind: &Kind) -> Self {
        let spec = || {
            json::parse::<Body<Spec, Unread>>(object.json)
                .map(|body| body.spec)
                .unwrap_or_default()
        };
        let is = |source: Source| kind.source == source.as_str();
        if !object.config.dialect().inherits_settings || object.namespace.is_empty() {
            Self::None
        } else if is(Source::Ingress) {
            let named = Some(spec().ingress_class_name).filter(|class| !class.is_empty());
            Self::Ingress(
                named
                    .or_else(|| object.metadata.annotations.get(INGRESS_CLASS).cloned())
                    .map(Into::into),
            )
        } else if !is(Source::Pod) && (!is(Source::Service) || spec().r#type == "LoadBalancer") {
            Self::Other
        } else if object.annotations.is_empty() {
            Self::None
        } else {
            Self::Workload
        }
    }

    /// The annotations that an object in `namespace` inherits. One parent that cannot be read
    /// leaves them all unknown.
    pub fn inherited(&self, namespace: &str, cluster: &Cluster) -> Result<Annotations, Hold> {
        if matches!(self, Self::None) {
            return Ok(Annotations::default());
        }
        let of_class = match self {
            Self::Ingress(name) => class::of_ingress(name.as_deref(), cluster),
            _ => Ok(Annotations::default()),
        };
        let of_namespace = match cluster.get::<Namespace>("", namespace)? {
            Some(found) if matches!(self, Self::Workload) => found.annotations.without(TEMPLATE),
            Some(found) => found.annotations.clone(),
            // Objects that are applied together come through different watches.
            None if cluster.config.is_live_cluster => {
                return Err(unreadable(format!(
                    "its Namespace {namespace} has not been seen yet"
                )));
            }
            None => Annotations::default(),
        };
        Ok(of_class?.over(&of_namespace))
    }
}

/// The hostnames that the `hostname-template` gives to an object.
pub(crate) fn templated(
    annotations: &Annotations,
    name: &str,
    namespace: &str,
) -> Result<Vec<String>, Hold> {
    let fill = |template: &String| {
        let mut pieces = template.split("{{");
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (value, rest) = match piece
                .split_once("}}")
                .map(|(field, rest)| (field.trim(), rest))
            {
                Some((".Name", rest)) => (name, rest),
                Some((".Namespace", rest)) => (namespace, rest),
                _ => {
                    return Err(mistyped(
                        TEMPLATE,
                        template,
                        "a hostname with {{.Name}} and {{.Namespace}} in it",
                    ));
                }
            };
            text.extend([value, rest]);
            if text.len() > 4 * zonewright_core::name::MAX_NAME {
                return Err(Hold::new(
                    HoldCause::Invalid,
                    format!("the {TEMPLATE} annotation gives too long a name; shorten it"),
                ));
            }
        }
        Ok(text)
    };
    let texts = annotations
        .list(TEMPLATE)
        .iter()
        .map(fill)
        .collect::<Result<_, _>>();
    texts.map_err(|hold| annotations.blame(TEMPLATE, hold))
}
