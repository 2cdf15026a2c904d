//! Feeds one list of each resource to the operator's own index.

use std::collections::BTreeMap;

use futures::future::join_all;
use zonewright_core::{Kind, Update};
use zonewright_index::{self as sources, Index, Resource};
use zonewright_kube::{ApiError, ApiErrorKind};
use zonewright_watch::Target;

use crate::cluster::ClusterClient;
use crate::listing::Listing;

/// Why a record that follows the public address is held: asking from here would find another
/// address.
pub const ONLY_THE_OPERATOR: &str = "only the operator looks it up";

pub struct ListedObjects {
    pub index: Index,
    /// What an overlay has taken away.
    pub pruned: Vec<String>,
    pub lists: BTreeMap<Resource, Result<Listing, ApiError>>,
}

impl ListedObjects {
    pub fn new(index: Index) -> Self {
        Self {
            index,
            lists: BTreeMap::new(),
            pruned: Vec::new(),
        }
    }

    /// Lists whatever the index has come to need, and returns its updates.
    pub async fn catch_up(&mut self, cluster: &ClusterClient) -> Vec<Update> {
        let mut updates = Vec::new();
        loop {
            updates.extend(self.index.flush());
            let open = self.index.address_lookups().filter(|(_, is_open)| *is_open);
            let open: Vec<_> = open.map(|(lookup, _)| lookup.clone()).collect();
            for lookup in open.iter() {
                self.index
                    .found_address(lookup, Err(ONLY_THE_OPERATOR.to_owned()));
            }
            if !self.load(cluster, self.index.needed()).await && open.is_empty() {
                return updates
                    .into_iter()
                    .map(|update| self.unless_partial(update))
                    .collect();
            }
        }
    }

    /// Returns whether any of the resources was new.
    pub async fn load(&mut self, cluster: &ClusterClient, mut resources: Vec<Resource>) -> bool {
        resources.retain(|resource| !self.lists.contains_key(resource));
        let list = async |resource: &Resource| {
            let group = resource.group;
            let plural = resource.plural;
            let versions = resource.versions.to_vec();
            cluster
                .list(&Target {
                    group,
                    plural,
                    versions,
                    ..Target::default()
                })
                .await
        };
        let lists = join_all(resources.iter().map(list)).await;
        for (resource, list) in resources.iter().zip(lists) {
            self.feed(resource, &list);
            self.lists.insert(resource.clone(), list);
        }
        !resources.is_empty()
    }

    fn feed(&mut self, resource: &Resource, list: &Result<Listing, ApiError>) {
        let error = match list {
            Ok(Listing {
                served,
                items,
                only_in,
            }) => {
                self.index
                    .begin_list(resource, served.version, &served.kind);
                if let Some(namespace) = only_in {
                    self.index.narrow_list(resource, namespace);
                }
                for item in items.iter() {
                    self.index.list_item(resource, item.get());
                }
                return self.index.end_list(resource);
            }
            Err(ApiError {
                kind: ApiErrorKind::Absent,
                ..
            }) => sources::ListError::Absent,
            Err(ApiError {
                kind: ApiErrorKind::Forbidden,
                message,
                ..
            }) => sources::ListError::Forbidden(message.clone()),
            Err(error) => sources::ListError::Failed(error.message.clone()),
        };
        self.index.unavailable(resource, error);
    }

    /// The names of objects in namespaces that could not be read are not orphans.
    fn unless_partial(&self, update: Update) -> Update {
        let is_partial = |kind: &Kind| {
            self.listings().any(|(resource, listing)| {
                listing.only_in.is_some()
                    && resource.group == kind.group
                    && listing.served.kind == kind.name
            })
        };
        match update {
            Update::KindKnown(kind) if is_partial(kind) => {
                Update::KindUnknown(kind, "only one namespace was read".into())
            }
            update => update,
        }
    }

    pub fn listings(&self) -> impl Iterator<Item = (&Resource, &Listing)> {
        self.lists
            .iter()
            .filter_map(|(resource, list)| Some((resource, list.as_ref().ok()?)))
    }

    /// Whether some kind that settings are inherited from may not be read.
    pub fn lacks_parents(&self) -> bool {
        let parents = self.lists.iter().filter(|(resource, _)| {
            ["ingressclasses", "gatewayclasses", "namespaces"].contains(&resource.plural)
        });
        parents.into_iter().any(|(_, list)| {
            list.as_ref()
                .is_err_and(|error| error.kind == ApiErrorKind::Forbidden)
        })
    }

    /// Says which resources exist and could not be read whole.
    pub fn blind_spot(&self) -> Option<String> {
        let unread = self.lists.iter().filter(|(_, list)| match list {
            Ok(listing) => listing.only_in.is_some(),
            Err(error) => error.kind != ApiErrorKind::Absent,
        });
        let plurals: Vec<_> = unread.map(|(resource, _)| resource.plural).collect();
        (!plurals.is_empty()).then(|| {
            format!(
                "These cannot be listed in every namespace: {}.",
                plurals.join(", ")
            )
        })
    }
}
