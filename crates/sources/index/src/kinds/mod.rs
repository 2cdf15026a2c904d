//! The kinds of object that we read, and which of them a configuration needs.

pub(crate) mod class;
mod gateway;
mod ingress;
pub(crate) mod namespace;
mod node;
mod pod;
pub(crate) mod public_address;
pub(crate) mod records;
mod service;
pub(crate) mod tunnel;
pub(crate) mod unstructured;
mod vendors;

use std::sync::Arc;

use zonewright_core::{Hold, Kind};

use crate::intern;
use crate::store::{Collection, Referent, Stored};
use crate::subject::{Object, Reader, Stop};
use crate::{Config, ConfigError, Resource, Source};

type MakeReader = fn(&Object) -> Result<Reader, Stop>;
type ReadReferent = Arc<dyn Fn(&Object) -> Result<Option<Stored>, Hold> + Send + Sync>;

#[derive(Clone, Copy)]
pub(crate) struct Asks {
    pub source: Source,
    pub kind: &'static Kind,
    pub read: MakeReader,
}

/// A resource, and the parts that its objects play.
#[derive(Clone)]
pub(crate) struct Feed {
    pub resource: Resource,
    pub asks: Option<Asks>,
    pub refers: Option<(Collection, ReadReferent)>,
    /// The sources whose objects refer to these.
    readers: &'static [Source],
}

impl Feed {
    pub fn new(
        group: &'static str,
        versions: &'static [&str],
        plural: &'static str,
        kind: &'static str,
    ) -> Self {
        let resource = Resource {
            group,
            versions,
            plural,
            kind,
            namespaced: true,
            namespace: None,
            feed: 0,
        };
        Self {
            resource,
            asks: None,
            refers: None,
            readers: &[],
        }
    }

    fn of(kind: &'static Kind, versions: &'static [&str], plural: &'static str) -> Self {
        Self::new(kind.group, versions, plural, kind.name)
    }

    fn cluster_scoped(mut self) -> Self {
        self.resource.namespaced = false;
        self
    }

    fn asks(self, source: Source, kind: &'static Kind, read: MakeReader) -> Self {
        Self {
            asks: Some(Asks { source, kind, read }),
            ..self
        }
    }

    pub fn refers<T: Referent>(
        self,
        readers: &'static [Source],
        read: fn(&Object) -> Result<Option<T>, Hold>,
    ) -> Self {
        let read: ReadReferent =
            Arc::new(move |object| Ok(read(object)?.map(|referent| Box::new(referent) as Stored)));
        Self {
            refers: Some((T::COLLECTION, read)),
            readers,
            ..self
        }
    }
}

/// Every feed that `config` may come to need.
pub(crate) fn feeds(config: &Config) -> Result<Vec<Feed>, ConfigError> {
    let mut feeds = vec![
        namespace::feed(),
        ingress::feed(),
        node::feed(),
        pod::feed(),
    ];
    feeds.extend(service::feeds());
    feeds.extend(gateway::feeds(config));
    feeds.extend(records::feeds(config)?);
    feeds.extend(vendors::feeds(config)?);
    feeds.extend(unstructured::feeds(config)?);
    feeds.extend(tunnel::feeds(config));
    feeds.extend(class::feeds(config));
    feeds.push(crate::relative::feed());
    let mut feeds: Vec<_> = feeds
        .into_iter()
        .flat_map(|feed| narrow(feed, config))
        .collect();
    for (position, feed) in feeds.iter_mut().enumerate() {
        feed.resource.feed = position;
    }
    Ok(feeds)
}

/// Keeps the parts that `config` needs. Where they need different namespaces, each gets a feed of
/// its own.
fn narrow(mut feed: Feed, config: &Config) -> Vec<Feed> {
    let enabled = |source: &Source| config.sources.contains(source);
    feed.asks.take_if(|asks| !enabled(&asks.source));
    feed.refers.take_if(|_| !feed.readers.iter().any(enabled));
    let of_askers = match (
        feed.asks.map(|asks| asks.source),
        config.gloo_namespaces.as_slice(),
    ) {
        (Some(Source::Gloo), [only]) => Some(only),
        (Some(Source::Gloo), _) => None,
        _ => config.namespace.as_ref(),
    };
    let of_referents = match feed.refers.as_ref().map(|(collection, _)| collection) {
        Some(Collection::Gateway) => config.gateway_namespace.as_ref(),
        Some(
            Collection::ListenerSet | Collection::GlooGateway | Collection::GlooVirtualService,
        ) => None,
        Some(Collection::Service | Collection::Ingress) if enabled(&Source::Gloo) => None,
        Some(Collection::Service) if enabled(&Source::Ambassador) => None,
        _ => config.namespace.as_ref(),
    };
    let parts = if of_askers == of_referents || !feed.resource.namespaced {
        vec![(feed, of_askers)]
    } else {
        vec![
            (
                Feed {
                    refers: None,
                    ..feed.clone()
                },
                of_askers,
            ),
            (Feed { asks: None, ..feed }, of_referents),
        ]
    };
    let in_use = parts
        .into_iter()
        .filter(|(feed, _)| feed.asks.is_some() || feed.refers.is_some());
    let scoped = in_use.map(|(mut feed, namespace)| {
        feed.resource.namespace = namespace
            .filter(|_| feed.resource.namespaced)
            .map(|name| name.as_str().into());
        feed
    });
    scoped.collect()
}

/// A resource's group and versions, from a flag that gives `group/version`.
fn group_and_version(
    text: &str,
    flag: &str,
) -> Result<(&'static str, &'static [&'static str]), ConfigError> {
    let parts = text
        .split_once('/')
        .filter(|(group, version)| !group.is_empty() && !version.is_empty());
    let (group, version) =
        parts.ok_or_else(|| ConfigError(format!("{flag} {text:?} must be group/version")))?;
    Ok((intern::text(group), intern::version(version)))
}

/// Reads `namespace/name`, or a name in `home`.
fn split_reference<'a>(reference: &'a str, home: &'a str) -> (&'a str, &'a str) {
    let (namespace, name) = reference.split_once('/').unwrap_or(("", reference));
    (
        if namespace.is_empty() {
            home
        } else {
            namespace
        },
        name,
    )
}

/// A status condition.
#[derive(Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    observed_generation: i64,
}

/// A controller's answer to a question such as `Accepted`; `None` until it has given one.
fn condition_status(conditions: &[Condition], question: &str) -> Option<bool> {
    let condition = conditions
        .iter()
        .find(|condition| condition.r#type == question)?;
    match condition.status.as_str() {
        "True" => Some(true),
        "False" if condition.reason != "Pending" => Some(false),
        _ => None,
    }
}
