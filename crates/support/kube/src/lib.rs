//! The one client for the Kubernetes API.

mod api;
mod client;

pub use api::{Api, ApiError, ApiErrorKind, with_causes};
pub use client::{ConfigError, client, client_in_context};
