//! Takes in a list of a resource, which counts only once it is complete.

use std::collections::BTreeSet;
use std::sync::Arc;

use zonewright_core::Certainty;

use super::Index;
use super::intake::{Asking, Item};
use crate::store::ListState;
use crate::{ListError, Resource, intern, kinds};

/// A list that has yet to end.
#[derive(Default)]
pub(super) struct Listing {
    items: Vec<Item>,
    /// An object could not be identified, so it may be any of those that seem to be absent.
    has_gap: bool,
    /// Set if the rest of the cluster may not be read.
    only_in: Option<Arc<str>>,
}

impl Index {
    /// Starts a list, at the version and with the kind that the cluster serves. An unfinished one
    /// is dropped.
    pub fn begin_list(&mut self, resource: &Resource, version: &str, kind: &str) {
        self.addresses.begin_list(resource);
        let state = &mut self.feeds[resource.feed];
        if let Some(asks) = state
            .feed
            .asks
            .as_mut()
            .filter(|asks| resource.kind.is_empty() && asks.kind.name != kind)
        {
            let guessed =
                std::mem::replace(&mut asks.kind, kinds::unstructured::kind(resource, kind));
            state.guessed = state
                .guessed
                .or(state.reported.is_some().then_some(guessed));
        }
        state.version = intern::text(version);
        state.listing = Some(Listing::default());
    }

    /// Says that the list under way covers one namespace alone. Whatever refers to an object in
    /// another is held.
    pub fn narrow_list(&mut self, resource: &Resource, namespace: &str) {
        self.feeds[resource.feed]
            .listing
            .get_or_insert_default()
            .only_in = Some(namespace.into());
    }

    pub fn list_item(&mut self, resource: &Resource, json: &str) {
        let Some(mut item) = self.digest(resource, json, |unedited, object| {
            unedited.listed(resource, object)
        }) else {
            self.feeds[resource.feed]
                .listing
                .get_or_insert_default()
                .has_gap = true;
            return;
        };
        // A relist mostly repeats what we have, and must not double it.
        if let Asking::Settled(desired) = &mut item.asking
            && let Some(known) = self
                .ledger
                .get(&desired.object)
                .filter(|known| *known == desired)
        {
            *desired = known.clone();
        }
        if item.referent.is_some() || !matches!(item.asking, Asking::Nothing) {
            self.feeds[resource.feed]
                .listing
                .get_or_insert_default()
                .items
                .push(item);
        }
    }

    /// Swaps the list in whole. What it changes is inferred.
    pub fn end_list(&mut self, resource: &Resource) {
        let Listing {
            items,
            has_gap,
            only_in,
        } = self.feeds[resource.feed].listing.take().unwrap_or_default();
        self.addresses.end_list(resource);
        let mut vanished = self.known(resource);
        for item in items {
            vanished.remove(&(item.namespace.clone(), item.name.clone()));
            self.put(resource, item, Certainty::Inferred);
        }
        if has_gap {
            return self.unavailable(
                resource,
                ListError::Failed("one of them has no name that can be read".into()),
            );
        }
        for (namespace, name) in vanished {
            self.remove(resource, namespace, name, Certainty::Inferred);
        }
        if let Some((collection, _)) = self.feeds[resource.feed].feed.refers {
            self.store.tables.entry(collection).or_default().only_in = only_in;
        }
        self.set_list_state(resource, ListState::Listed);
    }

    /// The namespace and name of each object of the resource that we keep anything of.
    fn known(&self, resource: &Resource) -> BTreeSet<(Arc<str>, Box<str>)> {
        let feed = &self.feeds[resource.feed].feed;
        let readers = self.ledger.objects().chain(self.dependents.objects());
        let readers =
            readers.filter(|object| feed.asks.is_some_and(|asks| asks.kind == object.kind));
        let table = feed
            .refers
            .as_ref()
            .and_then(|(collection, _)| self.store.tables.get(collection));
        let referents =
            table
                .into_iter()
                .flat_map(|table| &table.objects)
                .flat_map(|(namespace, names)| {
                    names.keys().map(|name| (namespace.clone(), name.clone()))
                });
        readers
            .map(|object| (object.namespace.clone(), Box::from(&*object.name)))
            .chain(referents)
            .collect()
    }
}
