//! Turns Kubernetes objects into desired records. No I/O and no clocks.
//!
//! An [`Index`] says which [`Resource`]s it needs, takes their objects as JSON, and gives back
//! updates. An object can play two parts:
//!
//! ```text
//! JSON -> asker ----evaluate----> draft -> pipeline -> DesiredRecords
//!                      | reads
//! JSON -> referent -> store      (Gateways, Nodes, Pods, Namespaces...)
//! ```
//!
//! Each evaluation notes what it read. Those notes decide which askers a change touches, and which
//! resources need watching. Of an asker that read nothing, only the desired records are kept.

mod annotations;
mod config;
mod dialect;
mod draft;
mod heritage;
mod index;
mod intern;
mod json;
mod kinds;
mod pipeline;
mod relative;
mod resource;
mod routing;
mod selector;
mod store;
mod subject;
mod targets;
mod template;

pub use config::{Compatibility, Config, ConfigError, ServiceType, Source};
pub use dialect::{Dialect, Mode};
pub use index::{Detached, Index, OwnAddresses};
pub use ipnet::{IpNet, Ipv6Net};
pub use kinds::namespace::Namespace;
pub use kinds::public_address::AddressLookup;
pub use kinds::tunnel::{Access, Exposure, Origin, TunnelRef, TunnelTarget, tunnel_user_kind};
pub use resource::{Idle, ListError, Resource};
pub use selector::{Labels, Selector, SelectorError};
