//! The objects that ask for names.

use std::fmt;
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
    /// The ExternalDNS source that reads it. Objects of one source merge; different sources compete.
    pub source: &'static str,
    /// The first part of ExternalDNS's `resource` label, if it writes one for this kind.
    pub resource: Option<&'static str>,
}

/// Names one object.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub kind: &'static Kind,
    /// Empty for a cluster-scoped object.
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl ObjectRef {
    pub fn new(kind: &'static Kind, namespace: impl Into<Arc<str>>, name: impl Into<Arc<str>>) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }

    /// `namespace/name`, or the name alone.
    pub fn path(&self) -> String {
        if self.namespace.is_empty() { self.name.to_string() } else { format!("{}/{}", self.namespace, self.name) }
    }

    /// ExternalDNS's `resource` label: `ingress/shop/web`.
    pub fn resource_label(&self) -> Option<String> {
        self.kind.resource.map(|resource| format!("{resource}/{}", self.path()))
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
