//! The kinds of object that we read, and which of them a configuration needs.

mod ingress;
pub(crate) mod namespace;

use std::sync::Arc;

use zonewright_core::{Hold, Kind};

use crate::store::{Referent, Role, Stored};
use crate::subject::{Asker, Object, Stop};
use crate::{Config, ConfigError, Resource, Source};

type ReadAsker = fn(&Object) -> Result<Asker, Stop>;
type ReadReferent = Arc<dyn Fn(&Object) -> Result<Option<Stored>, Hold> + Send + Sync>;

#[derive(Clone, Copy)]
pub(crate) struct Asks {
    pub source: Source,
    pub kind: &'static Kind,
    pub read: ReadAsker,
}

/// A resource, and the parts that its objects play.
#[derive(Clone)]
pub(crate) struct Feed {
    pub resource: Resource,
    pub asks: Option<Asks>,
    pub refers: Option<(Role, ReadReferent)>,
}

impl Feed {
    fn new(group: &'static str, versions: &'static [&str], plural: &'static str, kind: &'static str) -> Self {
        let resource = Resource { group, versions, plural, kind, namespaced: true, namespace: None, feed: 0 };
        Self { resource, asks: None, refers: None }
    }

    fn of(kind: &'static Kind, versions: &'static [&str], plural: &'static str) -> Self {
        Self::new(kind.group, versions, plural, kind.name)
    }

    fn cluster_scoped(mut self) -> Self {
        self.resource.namespaced = false;
        self
    }

    fn asks(self, source: Source, kind: &'static Kind, read: ReadAsker) -> Self {
        Self { asks: Some(Asks { source, kind, read }), ..self }
    }

    fn refers<T: Referent>(self, read: fn(&Object) -> Result<Option<T>, Hold>) -> Self {
        let read: ReadReferent = Arc::new(move |object| Ok(read(object)?.map(|referent| Box::new(referent) as Stored)));
        Self { refers: Some((T::ROLE, read)), ..self }
    }
}

/// Every feed that `config` may come to need.
pub(crate) fn feeds(config: &Config) -> Result<Vec<Feed>, ConfigError> {
    let mut feeds = vec![namespace::feed(), ingress::feed()];
    for feed in &mut feeds {
        feed.asks = feed.asks.filter(|asks| config.sources.contains(&asks.source));
        feed.resource.namespace = config.namespace.as_deref().filter(|_| feed.resource.namespaced).map(Arc::from);
    }
    feeds.retain(|feed| feed.asks.is_some() || feed.refers.is_some());
    feeds.iter_mut().enumerate().for_each(|(position, feed)| feed.resource.feed = position);
    Ok(feeds)
}
