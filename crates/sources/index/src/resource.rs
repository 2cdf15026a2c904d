//! What an index asks its feeder to list and watch.

use std::fmt;
use std::sync::Arc;

/// One collection of Kubernetes objects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resource {
    /// Empty for the core group.
    pub group: &'static str,
    /// The versions that we can read, best first.
    pub versions: &'static [&'static str],
    pub plural: &'static str,
    /// Empty for an unstructured resource, whose kind and scope only discovery knows.
    pub kind: &'static str,
    pub namespaced: bool,
    /// The one namespace to watch. Ignore it if discovery says that the resource has none.
    pub namespace: Option<Arc<str>>,
    pub(crate) feed: usize,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}{}",
            self.plural,
            if self.group.is_empty() { "" } else { "." },
            self.group
        )
    }
}

/// Why a resource cannot be listed or watched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ListError {
    /// The cluster serves none of its versions.
    Absent,
    /// With the API server's words.
    Forbidden(String),
    Failed(String),
}

impl ListError {
    pub(crate) fn describe(&self, resource: &Resource) -> Arc<str> {
        match self {
            Self::Absent => format!("the cluster does not serve {resource}; install its CRD"),
            Self::Forbidden(words) => {
                format!("{resource} may not be read; grant list and watch on it: {words}")
            }
            Self::Failed(words) => format!("{resource} could not be read: {words}"),
        }
        .into()
    }
}

/// Why an object asks for nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Idle {
    #[error("no enabled source reads this kind of object")]
    NotASource,
    #[error("it has no metadata.name")]
    Nameless,
    #[error("{0} leaves it out")]
    Filtered(&'static str),
    #[error("its controller annotation names {0:?}")]
    OtherController(String),
    /// With the object that says so.
    #[error("zonewright.dev/publish is \"false\" on {0}")]
    OptedOut(String),
    #[error("it needs {0}")]
    NotOptedIn(&'static str),
    #[error("it names no host")]
    NoHostname,
    #[error("it is derived from another object, which asks in its place")]
    Derived,
    /// A route or the like, and what keeps it from its parents.
    #[error("{0}")]
    Detached(String),
    #[error("{0}")]
    NothingToPublish(&'static str),
}

impl Idle {
    pub(crate) fn needs_hostname_or_publish() -> Self {
        Self::NotOptedIn("a hostname annotation or zonewright.dev/publish: \"true\"")
    }
}
