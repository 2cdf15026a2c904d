//! Lists objects once, as widely as the user's rights allow.

use std::sync::LazyLock;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use zonewright_api::GROUP;
use zonewright_kube::{ApiError, ApiErrorKind};
use zonewright_watch::{Discovered, Target, collection_path};

use crate::cluster::ClusterClient;

pub const VERSION: &str = "v1alpha1";
const PAGE: usize = 500;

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
        self.items.iter().filter_map(|item| serde_json::from_str(item.get()).ok())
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
        serde_json::from_str::<Named>(item.get()).unwrap_or_default().metadata
    }

    pub fn path(&self) -> String {
        if self.namespace.is_empty() { self.name.clone() } else { format!("{}/{}", self.namespace, self.name) }
    }
}

#[derive(Deserialize)]
struct Page {
    metadata: Continuation,
    /// Required, though it may be null: some other answer must not read as an empty list.
    #[serde(deserialize_with = "Option::deserialize")]
    items: Option<Vec<Box<RawValue>>>,
}

#[derive(Deserialize)]
struct Continuation {
    #[serde(default)]
    r#continue: String,
}

impl ClusterClient {
    /// Falls back to [`ClusterClient::default_namespace`] if the target names no namespace and the whole cluster is forbidden.
    pub async fn list(&self, target: &Target) -> Result<Listing, ApiError> {
        let served = target.discover(&self.api).await?;
        let namespace = target.namespace.as_deref().filter(|_| served.namespaced);
        let (items, only_in) = match self.pages(target, served.version, namespace).await {
            Err(error) if error.kind == ApiErrorKind::Forbidden && served.namespaced && namespace.is_none() => (
                self.pages(target, served.version, Some(self.default_namespace())).await?,
                Some(self.default_namespace().to_owned()),
            ),
            items => (items?, None),
        };
        Ok(Listing { served, items, only_in })
    }

    /// One of our kinds, within `-n`.
    pub async fn list_ours(&self, plural: &'static str) -> Result<Listing, ApiError> {
        self.list(&Target { namespace: self.namespace.clone(), ..ours(plural) }).await
    }

    async fn pages(
        &self,
        target: &Target,
        version: &str,
        namespace: Option<&str>,
    ) -> Result<Vec<Box<RawValue>>, ApiError> {
        let encode = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let collection = collection_path(target.group, version, namespace, target.plural);
        let selector = encode(target.field_selector.as_deref().unwrap_or_default());
        let mut items = Vec::new();
        let mut next = String::new();
        loop {
            let reply =
                self.api.get(&format!("{collection}?limit={PAGE}&fieldSelector={selector}&continue={next}")).await?;
            let page: Page = serde_json::from_slice(&reply).map_err(|error| ApiError {
                kind: ApiErrorKind::Failing,
                message: format!("the list of {target} cannot be read: {error}"),
            })?;
            items.extend(page.items.into_iter().flatten());
            next = encode(&page.metadata.r#continue);
            if next.is_empty() {
                return Ok(items);
            }
        }
    }
}
