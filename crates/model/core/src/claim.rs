//! The sets that one object wants at one name.

use std::sync::{Arc, LazyLock};

use crate::few::Few;
use crate::{Interner, WantedSet};

/// The sets that one object wants at one name. Those with one key are merged, or compete.
///
/// A claim is one pointer wide, since the engine keeps two for every name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim(Arc<Few<WantedSet>>);

impl Default for Claim {
    /// Nothing, which no [`Intent`](crate::Intent) asks for.
    fn default() -> Self {
        static EMPTY: LazyLock<Claim> = LazyLock::new(|| Claim::from([]));
        EMPTY.clone()
    }
}

impl std::ops::Deref for Claim {
    type Target = [WantedSet];

    fn deref(&self) -> &[WantedSet] {
        &self.0
    }
}

impl FromIterator<WantedSet> for Claim {
    fn from_iter<I: IntoIterator<Item = WantedSet>>(sets: I) -> Self {
        Self(Arc::new(sets.into_iter().collect()))
    }
}

impl From<Vec<WantedSet>> for Claim {
    fn from(sets: Vec<WantedSet>) -> Self {
        sets.into_iter().collect()
    }
}

impl<const N: usize> From<[WantedSet; N]> for Claim {
    fn from(sets: [WantedSet; N]) -> Self {
        sets.into_iter().collect()
    }
}

/// Lets the names that want the same share one claim.
#[derive(Default)]
pub struct ClaimPool(Interner<Few<WantedSet>>);

impl ClaimPool {
    /// The claim for `sets`, which is allocated only if no equal claim is in use.
    pub fn share(&self, sets: Vec<WantedSet>) -> Claim {
        Claim(self.0.share(sets.into_iter().collect::<Few<_>>()))
    }
}
