//! A cache of one watched resource, which keeps only what its controller needs of each object.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use parking_lot::RwLock;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::sync::watch;
use zonewright_core::Certainty;
use zonewright_kube::Api;
use zonewright_kube::ApiError;
use zonewright_kube::ApiErrorKind;
use zonewright_watch::{Event, Target};

use super::Key;

/// Every object of one of zonewright's own resources.
pub fn target(plural: &'static str) -> Target {
    Target::new(zonewright_api::GROUP, "v1alpha1", plural)
}

/// How a store came to know of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    InList,
    Happening,
    /// The object is being deleted because its CRD is.
    GoingWithCrd,
}

impl Seen {
    /// Of the deletes that follow from the change.
    pub fn certainty(self) -> Certainty {
        if self == Self::Happening {
            Certainty::Witnessed
        } else {
            Certainty::Inferred
        }
    }
}

pub struct Store<T> {
    objects: RwLock<BTreeMap<Key, T>>,
    /// `Ok` from the end of the first list on; before that, or once the CRD is removed, why not, if
    /// that is known.
    sync_state: watch::Sender<Result<(), Option<ApiError>>>,
    /// Objects that exist and cannot be decoded, with why. What was kept of each before is still
    /// there.
    undecodable: watch::Sender<BTreeMap<Key, Arc<str>>>,
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self {
            objects: RwLock::default(),
            sync_state: watch::Sender::new(Err(None)),
            undecodable: Default::default(),
        }
    }
}

impl<T: Clone + Send + Sync> Store<T> {
    pub fn get(&self, key: &Key) -> Option<T> {
        self.objects.read().get(key).cloned()
    }

    pub fn keys(&self) -> Vec<Key> {
        self.objects.read().keys().cloned().collect()
    }

    pub fn filter(&self, wanted: impl Fn(&T) -> bool) -> Vec<T> {
        self.objects
            .read()
            .values()
            .filter(|object| wanted(object))
            .cloned()
            .collect()
    }

    /// Costs only as much as the namespace holds.
    pub fn within(&self, namespace: &str) -> Vec<T> {
        let objects = self.objects.read();
        let found = objects
            .range(Key::new(namespace, "")..)
            .take_while(|(key, _)| *key.namespace == *namespace);
        found.map(|(_, object)| object.clone()).collect()
    }

    /// Whether an object that is not here does not exist, those that are [`Self::undecodable`]
    /// apart. If not, why it cannot be listed, once that has been tried.
    pub fn sync_state(&self) -> Result<(), Option<ApiError>> {
        self.sync_state.borrow().clone()
    }

    /// Why the object, which exists, cannot be decoded. Whatever it may ask for or need must be
    /// held.
    pub fn undecodable(&self, key: &Key) -> Option<Arc<str>> {
        self.undecodable.borrow().get(key).cloned()
    }

    pub fn undecodable_keys(&self) -> Vec<Key> {
        self.undecodable.borrow().keys().cloned().collect()
    }

    /// Follows the objects that cannot be decoded, of which `changed` is not told.
    pub fn watch_undecodable(&self) -> watch::Receiver<BTreeMap<Key, Arc<str>>> {
        self.undecodable.subscribe()
    }

    pub async fn synced(&self) {
        // The sender is in `self`, so it outlives the wait.
        let _ = self.sync_state.subscribe().wait_for(Result::is_ok).await;
    }

    /// Returns when the first list has ended or failed.
    pub async fn tried(&self) {
        let _ = self
            .sync_state
            .subscribe()
            .wait_for(|sync_state| !matches!(sync_state, Err(None)))
            .await;
    }

    /// Watches for ever. `changed` gets the key, and what was and is kept for it, after the store
    /// has changed.
    pub async fn follow<K: Resource + DeserializeOwned>(
        &self,
        api: Api,
        target: Target,
        keep: impl Fn(K) -> T + Send + Sync,
        changed: impl Fn(&Key, Option<&T>, Option<&T>) + Send + Sync,
    ) {
        self.follow_closely(api, target, keep, |key, old, new, _| changed(key, old, new))
            .await;
    }

    /// As [`Self::follow`], for objects that ask for names: the brake must know how each change was
    /// seen.
    pub async fn follow_closely<K: Resource + DeserializeOwned>(
        &self,
        api: Api,
        target: Target,
        keep: impl Fn(K) -> T + Send + Sync,
        changed: impl Fn(&Key, Option<&T>, Option<&T>, Seen) + Send + Sync,
    ) {
        let plural = target.plural;
        let put = |key: &Key, new: Option<T>, seen| {
            let old = match new.clone() {
                Some(new) => self.objects.write().insert(key.clone(), new),
                None => self.objects.write().remove(key),
            };
            self.undecodable
                .send_if_modified(|undecodable| undecodable.remove(key).is_some());
            changed(key, old.as_ref(), new.as_ref(), seen);
        };
        let apply = |raw: &RawValue, seen| match serde_json::from_str::<K>(raw.get()) {
            Ok(mut object) => {
                object.meta_mut().managed_fields = None;
                let key = Key::of(object.meta());
                put(&key, Some(keep(object)), seen);
                Some(key)
            }
            Err(error) => key_of(raw).inspect(|key| {
                tracing::error!(
                    "cannot read {key} of {plural}; are the CRDs newer than this program? {error}"
                );
                let why = format!(
                    "{key} of {plural} cannot be decoded; correct it, or run a version that fits \
                     the CRDs"
                );
                self.undecodable.send_if_modified(|undecodable| {
                    undecodable.insert(key.clone(), why.into()).is_none()
                });
            }),
        };
        let mut unlisted = HashSet::new();
        zonewright_watch::watch(api, target, |event| match event {
            Event::ListBegan(_) => {
                unlisted = self
                    .keys()
                    .into_iter()
                    .chain(self.undecodable_keys())
                    .collect()
            }
            Event::Listed(objects) => {
                for key in objects.iter().filter_map(|raw| apply(raw, Seen::InList)) {
                    unlisted.remove(&key);
                }
            }
            Event::ListEnded => {
                for key in std::mem::take(&mut unlisted).iter() {
                    put(key, None, Seen::InList);
                }
                let _ = self.sync_state.send_replace(Ok(()));
            }
            Event::Changed(changes) => {
                for change in changes.iter() {
                    let seen = if change.certainty == Certainty::Witnessed {
                        Seen::Happening
                    } else {
                        Seen::GoingWithCrd
                    };
                    if change.deleted {
                        key_of(change.object).inspect(|key| put(key, None, seen));
                    } else {
                        apply(change.object, seen);
                    }
                }
            }
            Event::Failed(error, _) => self.sync_state.send_modify(|sync_state| {
                if sync_state.is_err() || error.kind == ApiErrorKind::Absent {
                    *sync_state = Err(Some(error.clone()));
                }
            }),
        })
        .await;
    }
}

impl<K: Resource + DeserializeOwned + Send + Sync> Store<Arc<K>> {
    /// As [`Self::follow`], keeping whole objects: for resources of which there are few.
    pub async fn follow_whole(
        &self,
        api: Api,
        target: Target,
        changed: impl Fn(&Key, Option<&Arc<K>>, Option<&Arc<K>>) + Send + Sync,
    ) {
        self.follow(api, target, Arc::new, changed).await;
    }
}

fn key_of(raw: &RawValue) -> Option<Key> {
    #[derive(Deserialize)]
    struct Object {
        metadata: ObjectMeta,
    }
    serde_json::from_str(raw.get())
        .ok()
        .map(|object: Object| Key::of(&object.metadata))
}
