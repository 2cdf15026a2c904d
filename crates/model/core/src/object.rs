//! The objects that ask for names.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A kind of object that can ask for names.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    /// Unique among kinds, and stored in ownership marks: `HTTPRoute`, `IstioGateway`.
    pub id: &'static str,
    /// The Kubernetes kind, as written.
    pub name: &'static str,
    /// The API group; empty for the core group.
    pub group: &'static str,
    /// The ExternalDNS source that reads it. Objects of one source merge; different sources
    /// compete.
    pub source: &'static str,
    /// The first part of ExternalDNS's `resource` label, if it writes one for this kind.
    pub resource: Option<&'static str>,
}

/// Names one object.
#[derive(Clone, Eq)]
pub struct ObjectRef {
    /// Tells apart objects of one namespace and name.
    pub kind: &'static Kind,
    /// Empty for a cluster-scoped object.
    pub namespace: Arc<str>,
    /// Its `metadata.name`.
    pub name: Arc<str>,
}

impl ObjectRef {
    /// Give an empty `namespace` for a cluster-scoped object.
    pub fn new(
        kind: &'static Kind,
        namespace: impl Into<Arc<str>>,
        name: impl Into<Arc<str>>,
    ) -> Self {
        Self {
            kind,
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// `namespace/name`, or the name alone.
    pub fn path(&self) -> String {
        if self.namespace.is_empty() {
            self.name.to_string()
        } else {
            [&self.namespace, "/", &self.name].concat()
        }
    }

    /// ExternalDNS's `resource` label: `ingress/shop/web`.
    pub fn resource_label(&self) -> Option<String> {
        self.kind
            .resource
            .map(|resource| [resource, "/", &self.path()].concat())
    }
}

// These are the keys of large maps, so a kind's five texts are compared only when it is another
// kind.
impl Ord for ObjectRef {
    fn cmp(&self, other: &Self) -> Ordering {
        let kinds = if std::ptr::eq(self.kind, other.kind) {
            Ordering::Equal
        } else {
            self.kind.cmp(other.kind)
        };
        kinds.then_with(|| (&self.namespace, &self.name).cmp(&(&other.namespace, &other.name)))
    }
}

impl PartialOrd for ObjectRef {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ObjectRef {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Hash for ObjectRef {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.kind.id, &self.namespace, &self.name).hash(state);
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.name, self.path())
    }
}

impl fmt::Debug for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
