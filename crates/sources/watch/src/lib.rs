//! Watches a Kubernetes cluster for zonewright. It needs no right but `list` and `watch`.

mod feed;
mod lookups;
mod paging;
mod target;
mod watch;

pub use feed::{Cluster, Observer, Sink};
pub use target::{Discovered, Target};
pub use watch::{Change, Event, watch};
pub use zonewright_kube::collection_path;
