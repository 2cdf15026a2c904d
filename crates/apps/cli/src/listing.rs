//! Lists objects once, as widely as the user's rights allow.

use std::sync::LazyLock;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use zonewright_api::GROUP;
use zonewright_kube::{ApiError, ApiErrorKind, collection_path};
use zonewright_watch::{Discovered, Target};

use crate::cluster::ClusterClient;

pub const VERSION: &str = "v1alpha1";

/// Every kind of ours that this build knows.
pub static CRDS: LazyLock<Vec<CustomResourceDefinition>> = LazyLock::new(zonewright_api::crds);

pub fn ours(plural: &'static str) -> Target {
    Target::new(GROUP, VERSION, plural)
}

pub struct Listing {
    pub served: Discovered,
    pub items: Vec<Box<RawValue>>,
    /// The one namespace that was read, if the others may not be.
    pub only_in: Option<String>,
}

impl Listing {
    /// Leaves out what is not a `T`, as the operator does.
    pub fn parsed<T: DeserializeOwned>(&self) -> impl Iterator<Item = T> {
        self.items
            .iter()
            .filter_map(|item| serde_json::from_str(item.get()).ok())
    }
}

/// An object's name, without the cost of reading the rest.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Named {
    pub metadata: ObjectName,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct ObjectName {
    pub namespace: String,
    pub name: String,
}

impl ObjectName {
    pub fn of(item: &RawValue) -> Self {
        serde_json::from_str::<Named>(item.get())
            .unwrap_or_default()
            .metadata
    }

    pub fn path(&self) -> String {
        if self.namespace.is_empty() {
            self.name.clone()
        } else {
            format!("{}/{}", self.namespace, self.name)
        }
    }
}

impl ClusterClient {
    /// Falls back to the default namespace if the target names none and the cluster is forbidden.
    pub async fn list(&self, target: &Target) -> Result<Listing, ApiError> {
        let served = target.discover(&self.api).await?;
        let namespace = target.namespace.as_deref().filter(|_| served.namespaced);
        let list_in = async |namespace: Option<&str>| {
            let objects = self.api.objects_at(collection_path(
                target.group,
                served.version,
                namespace,
                target.plural,
            ));
            objects
                .list(&[(
                    "fieldSelector",
                    target.field_selector.as_deref().unwrap_or_default(),
                )])
                .await
        };
        let (items, only_in) = match list_in(namespace).await {
            Err(error)
                if error.kind == ApiErrorKind::Forbidden
                    && served.namespaced
                    && namespace.is_none() =>
            {
                (
                    list_in(Some(self.default_namespace())).await?,
                    Some(self.default_namespace().to_owned()),
                )
            }
            items => (items?, None),
        };
        Ok(Listing {
            served,
            items,
            only_in,
        })
    }

    /// One of our kinds, within `-n`.
    pub async fn list_ours(&self, plural: &'static str) -> Result<Listing, ApiError> {
        self.list(&Target {
            namespace: self.namespace.clone(),
            ..ours(plural)
        })
        .await
    }
}
