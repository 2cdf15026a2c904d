//! The one client for the Kubernetes API, with one error type, one deadline and one Event sink.

mod api;
mod config;
mod error;
mod events;
mod objects;

pub use api::{Api, WriteCall, WriteGuard};
pub use config::ConfigError;
pub use error::{ApiError, ApiErrorKind, with_causes};
pub use events::{Event, EventApi, EventSink, EventType};
pub use objects::{Objects, collection_path, group_path, with_query};
