//! Watches a Kubernetes cluster for zonewright. It needs no right but `list` and `watch`.

mod api;
mod backoff;
mod client;
mod feed;
mod lookups;
mod paging;
mod target;
mod watch;

pub use api::{Api, Trouble, TroubleKind};
pub use backoff::Backoff;
pub use client::{ConfigError, client, client_in_context};
pub use feed::{Cluster, Observer};
pub use target::{Discovered, Target, collection_path};
pub use watch::{Change, Event, watch};
