//! Namespaces: their labels admit routes and grant zones, and their deletion takes their names
//! along.

use super::Feed;
use crate::annotations::{Annotations, Rank};
use crate::store::{Collection, Referent};
use crate::{Labels, Source};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Namespace {
    pub labels: Labels,
    pub terminating: bool,
    /// What its objects inherit.
    pub(crate) annotations: Annotations,
}

impl Referent for Namespace {
    const COLLECTION: Collection = Collection::Namespace;
}

pub(super) fn feed() -> Feed {
    Feed::new("", &["v1"], "namespaces", "Namespace")
        .cluster_scoped()
        .refers(Source::ALL, |object| {
            let mut labels = object.metadata.labels.clone();
            // The API server adds this label; a manifest in a file lacks it.
            labels.insert(
                "kubernetes.io/metadata.name".into(),
                object.metadata.name.clone(),
            );
            Ok(Some(Namespace {
                labels,
                annotations: Annotations::to_lend(
                    &object.metadata.annotations,
                    Rank::Namespace,
                    format!("Namespace {}", object.metadata.name),
                ),
                terminating: object.metadata.deletion_timestamp.is_some(),
            }))
        })
}
