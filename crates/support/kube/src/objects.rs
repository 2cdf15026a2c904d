//! Typed calls on the objects of one resource.

use std::marker::PhantomData;

use bytes::Bytes;
use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::JSON;
use crate::{Api, ApiError, ApiErrorKind};

const PAGE_SIZE: &str = "500";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

/// One resource, in one namespace or in all. Each object is read and written as a `T`.
pub struct Objects<T> {
    api: Api,
    collection: String,
    object: PhantomData<fn() -> T>,
}

impl Api {
    /// `None` stands for every namespace, or for a cluster-scoped resource.
    pub fn objects<K: kube::Resource<DynamicType = ()>>(
        &self,
        namespace: Option<&str>,
    ) -> Objects<K> {
        self.objects_at(K::url_path(&(), namespace))
    }

    /// For a resource without a Rust type. `collection` comes from [`collection_path`].
    pub fn objects_at<T>(&self, collection: String) -> Objects<T> {
        Objects {
            api: self.clone(),
            collection,
            object: PhantomData,
        }
    }
}

impl<T: DeserializeOwned> Objects<T> {
    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.collection)
    }

    /// `None` if there is no such object.
    pub async fn get(&self, name: &str) -> Result<Option<T>, ApiError> {
        unless_absent(self.api.get(&self.path(name)).await)?
            .map(parse)
            .transpose()
    }

    /// As [`Self::get`], without the cost of the object's content.
    pub async fn metadata(&self, name: &str) -> Result<Option<ObjectMeta>, ApiError> {
        #[derive(Deserialize)]
        struct Partial {
            metadata: ObjectMeta,
        }
        let reply = unless_absent(self.api.get_as(&self.path(name), METADATA_ONLY).await)?;
        Ok(reply
            .map(parse::<Partial>)
            .transpose()?
            .map(|object| object.metadata))
    }

    /// Every page. `selectors` are `labelSelector` and `fieldSelector`, each with its value.
    pub async fn list(&self, selectors: &[(&str, &str)]) -> Result<Vec<T>, ApiError> {
        #[derive(Deserialize)]
        #[serde(bound = "T: DeserializeOwned")]
        struct Page<T> {
            metadata: Value,
            /// Required, though it may be null: some other answer must not read as an empty list.
            #[serde(deserialize_with = "Option::deserialize")]
            items: Option<Vec<T>>,
        }
        let mut items = Vec::new();
        let mut token = String::new();
        loop {
            let query = [selectors, &[("limit", PAGE_SIZE), ("continue", &token)]].concat();
            let page: Page<T> = parse(self.api.get(&with_query(&self.collection, &query)).await?)?;
            items.extend(page.items.into_iter().flatten());
            token = page.metadata["continue"]
                .as_str()
                .unwrap_or_default()
                .to_owned();
            if token.is_empty() {
                return Ok(items);
            }
        }
    }

    /// A JSON merge patch.
    pub async fn patch(&self, name: &str, patch: &Value) -> Result<T, ApiError> {
        parse(
            self.api
                .write(
                    Method::PATCH,
                    &self.path(name),
                    "application/merge-patch+json",
                    patch,
                )
                .await?,
        )
    }

    /// A patch that merges lists by their keys. Only built-in resources take one.
    pub async fn strategic_patch(&self, name: &str, patch: &Value) -> Result<T, ApiError> {
        parse(
            self.api
                .write(
                    Method::PATCH,
                    &self.path(name),
                    "application/strategic-merge-patch+json",
                    patch,
                )
                .await?,
        )
    }

    /// `options` are `DeleteOptions`. An object that is gone already is no error.
    pub async fn delete(&self, name: &str, options: &Value) -> Result<(), ApiError> {
        unless_absent(
            self.api
                .write(Method::DELETE, &self.path(name), JSON, options)
                .await,
        )
        .map(drop)
    }
}

impl<T: Serialize + DeserializeOwned> Objects<T> {
    pub async fn create(&self, object: &T) -> Result<T, ApiError> {
        parse(
            self.api
                .write(Method::POST, &self.collection, JSON, object)
                .await?,
        )
    }

    /// Fails with [`ApiErrorKind::Conflict`] if the object's `resourceVersion` is out of date.
    pub async fn replace(&self, name: &str, object: &T) -> Result<T, ApiError> {
        parse(
            self.api
                .write(Method::PUT, &self.path(name), JSON, object)
                .await?,
        )
    }

    pub async fn replace_status(&self, name: &str, object: &T) -> Result<T, ApiError> {
        self.replace(&format!("{name}/status"), object).await
    }
}

fn parse<T: DeserializeOwned>(reply: Bytes) -> Result<T, ApiError> {
    serde_json::from_slice(&reply).map_err(ApiError::garbled)
}

fn unless_absent(reply: Result<Bytes, ApiError>) -> Result<Option<Bytes>, ApiError> {
    match reply {
        Err(error) if error.kind == ApiErrorKind::Absent => Ok(None),
        reply => reply.map(Some),
    }
}

/// `group` is empty for the core group.
pub fn group_path(group: &str, version: &str) -> String {
    if group.is_empty() {
        format!("/api/{version}")
    } else {
        format!("/apis/{group}/{version}")
    }
}

pub fn collection_path(
    group: &str,
    version: &str,
    namespace: Option<&str>,
    plural: &str,
) -> String {
    match namespace {
        Some(namespace) => format!(
            "{}/namespaces/{namespace}/{plural}",
            group_path(group, version)
        ),
        None => format!("{}/{plural}", group_path(group, version)),
    }
}

/// Parameters with an empty value are left out.
pub fn with_query(path: &str, query: &[(&str, &str)]) -> String {
    let given = query.iter().filter(|(_, value)| !value.is_empty());
    let pairs: Vec<_> = given
        .map(|(key, value)| format!("{key}={}", utf8_percent_encode(value, NON_ALPHANUMERIC)))
        .collect();
    format!("{path}?{}", pairs.join("&"))
}
