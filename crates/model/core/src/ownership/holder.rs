//! The object that a name was published for.

use crate::{Kind, ObjectRef, short_hash};

/// What an ownership record says of the object behind it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    /// From a mark. Marks are public, so they hold hashes.
    Hashed {
        /// The [`Kind::id`], in the clear.
        kind: String,
        /// A hash of the namespace.
        namespace: String,
        /// A hash of the namespace and the name.
        object: String,
    },
    /// From ExternalDNS's `resource` label.
    Resource(String),
}

impl Holder {
    pub(crate) fn hashed(object: &ObjectRef) -> Self {
        Self::Hashed {
            kind: object.kind.id.to_owned(),
            namespace: namespace_hash(&object.namespace),
            object: object_hash(object),
        }
    }

    /// Every way in which an ownership record can name `object`.
    pub fn forms_of(object: &ObjectRef) -> impl Iterator<Item = Self> + use<> {
        [
            Some(Self::hashed(object)),
            object.resource_label().map(Self::Resource),
        ]
        .into_iter()
        .flatten()
    }

    /// Whether the ownership record was written for `object`.
    pub fn is(&self, object: &ObjectRef) -> bool {
        match self {
            Self::Hashed { object: hash, .. } => {
                self.is_of_kind(object.kind)
                    && *hash == object_hash(object)
                    && self.is_in(&object.namespace)
            }
            Self::Resource(_) => {
                self.is_of_kind(object.kind)
                    && self.path() == Some((&object.namespace, &object.name))
            }
        }
    }

    /// Whether it was written for some object of `kind`.
    pub fn is_of_kind(&self, kind: &Kind) -> bool {
        match self {
            Self::Hashed { kind: id, .. } => id == kind.id,
            Self::Resource(label) => label.split('/').next() == kind.resource,
        }
    }

    /// Whether it was written for some object in `namespace`.
    pub fn is_in(&self, namespace: &str) -> bool {
        match self {
            Self::Hashed {
                namespace: hash, ..
            } => *hash == namespace_hash(namespace),
            Self::Resource(_) => self.path().is_some_and(|(own, _)| own == namespace),
        }
    }

    /// Stands for its namespace, whichever way the ownership record names that.
    pub(crate) fn party(&self) -> Party {
        match self {
            Self::Hashed { namespace, .. } => Party(namespace.clone()),
            Self::Resource(_) => Party::of(self.path().map_or("", |(namespace, _)| namespace)),
        }
    }

    /// The namespace and name, where they are stored in the clear.
    pub fn path(&self) -> Option<(&str, &str)> {
        let Self::Resource(label) = self else {
            return None;
        };
        let (_, path) = label.split_once('/')?;
        Some(path.split_once('/').unwrap_or(("", path)))
    }
}

/// A namespace, as far as a mark tells it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Party(String);

impl Party {
    pub fn of(namespace: &str) -> Self {
        Self(namespace_hash(namespace))
    }
}

fn object_hash(object: &ObjectRef) -> String {
    short_hash([&*object.namespace, &*object.name], 10)
}

/// 80 bits, so that nobody can make up a namespace that passes for another.
fn namespace_hash(namespace: &str) -> String {
    short_hash([namespace], 16)
}
