//! The one gate for whatever can stop a name from resolving.
//!
//! Each call that removes something takes a [`Cleared`], and only this module can make one. So a
//! controller asks here, or cannot make the call.

mod account;
mod brake;
pub mod owners;
pub mod tunnels;
pub mod zones;

pub use account::Account;
pub(crate) use account::lease_lost;
pub(crate) use brake::{BrakeInput, DeletionBrake, QUIET, Review, note};

/// A removal that has passed the gate.
#[derive(Clone, Debug)]
pub struct Cleared<T>(T);

impl<T> Cleared<T> {
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> FromIterator<Cleared<T>> for Cleared<Vec<T>> {
    fn from_iter<I: IntoIterator<Item = Cleared<T>>>(each: I) -> Self {
        Self(each.into_iter().map(Cleared::into_inner).collect())
    }
}

impl<T> std::ops::Deref for Cleared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
