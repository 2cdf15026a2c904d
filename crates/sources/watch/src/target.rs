//! What to watch, and at which version the server has it.

use std::fmt;

use serde::Deserialize;

use zonewright_kube::{Api, ApiError, ApiErrorKind, collection_path, group_path, with_query};

/// The objects of one resource.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// Empty for the core group.
    pub group: &'static str,
    /// The versions that the caller can read, best first.
    pub versions: Vec<&'static str>,
    pub plural: &'static str,
    /// `None` for all. Ignored for a cluster-scoped resource.
    pub namespace: Option<String>,
    pub label_selector: Option<String>,
    pub field_selector: Option<String>,
    /// Nobody asked for it by name, so a cluster without it is no cause for a warning.
    pub optional: bool,
}

/// A resource as discovery describes it.
#[derive(Clone, Debug, Deserialize)]
pub struct Discovered {
    #[serde(skip)]
    pub version: &'static str,
    pub kind: String,
    pub namespaced: bool,
    name: String,
    #[serde(default)]
    verbs: Vec<String>,
}

impl Discovered {
    /// Discovery stops offering `create` while a CRD is being removed, and anybody may read
    /// discovery.
    pub(crate) fn is_terminating(&self) -> bool {
        !self.verbs.iter().any(|verb| verb == "create")
    }
}

impl Target {
    /// Every object of a resource.
    pub fn new(group: &'static str, version: &'static str, plural: &'static str) -> Self {
        Self {
            group,
            versions: vec![version],
            plural,
            ..Self::default()
        }
    }

    /// The best version that is served.
    pub async fn discover(&self, api: &Api) -> Result<Discovered, ApiError> {
        for version in &self.versions {
            if let Some(found) = self.discover_at(api, version).await? {
                return Ok(found);
            }
        }
        let message = format!(
            "the cluster does not serve {self} at {}; install its CRD",
            self.versions.join(" or ")
        );
        Err(ApiError::new(ApiErrorKind::Absent, message))
    }

    pub(crate) async fn discover_at(
        &self,
        api: &Api,
        version: &'static str,
    ) -> Result<Option<Discovered>, ApiError> {
        #[derive(Deserialize)]
        struct List {
            resources: Option<Vec<Discovered>>,
        }
        let body = match api.get(&group_path(self.group, version)).await {
            Err(error) if error.kind == ApiErrorKind::Absent => return Ok(None),
            other => other?,
        };
        let list: List = serde_json::from_slice(&body).map_err(ApiError::garbled)?;
        let found = list
            .resources
            .into_iter()
            .flatten()
            .find(|resource| resource.name == self.plural);
        Ok(found.map(|resource| Discovered {
            version,
            ..resource
        }))
    }

    /// Whether a CRD may define it. Gateway API's groups look built in, and are not.
    pub(crate) fn may_be_custom(&self) -> bool {
        self.group.contains('.') && !matches!(self.group, "networking.k8s.io" | "discovery.k8s.io")
    }

    /// The collection's path, with the selectors and `query`.
    pub(crate) fn url(&self, served: &Discovered, query: &[(&str, &str)]) -> String {
        let namespace = self.namespace.as_deref().filter(|_| served.namespaced);
        let selectors = [
            ("labelSelector", &self.label_selector),
            ("fieldSelector", &self.field_selector),
        ];
        let selectors = selectors
            .into_iter()
            .filter_map(|(key, value)| Some((key, value.as_deref()?)));
        let query: Vec<_> = selectors.chain(query.iter().copied()).collect();
        with_query(
            &collection_path(self.group, served.version, namespace, self.plural),
            &query,
        )
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.group.is_empty() {
            f.write_str(self.plural)
        } else {
            write!(f, "{}.{}", self.plural, self.group)
        }
    }
}
