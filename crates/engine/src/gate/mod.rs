//! The one gate for whatever can stop a name from resolving.
//!
//! Each call that removes something takes a [`Cleared`], and only this module can make one. So a controller asks here,
//! or cannot make the call.

mod account;
pub mod tunnels;
pub mod zones;

pub use account::Account;

/// A removal that has passed the gate.
#[derive(Clone, Debug)]
pub struct Cleared<T>(T);

impl<T> Cleared<T> {
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> std::ops::Deref for Cleared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
