//! Turns Kubernetes objects into requests for DNS names. No I/O and no clocks.
//!
//! An [`Index`] says which [`Resource`]s it needs, takes their objects as JSON, and gives back updates.
//! An object can play two parts:
//!
//! ```text
//! JSON -> asker ----evaluate----> draft -> pipeline -> Request
//!                      | reads
//! JSON -> referent -> store      (Gateways, Nodes, Pods, Namespaces...)
//! ```
//!
//! Each evaluation notes what it read. Those notes decide which askers a change touches, and which
//! resources need watching. Of an asker that read nothing, only its request is kept.

mod annotations;
mod config;
mod draft;
mod forever;
mod index;
mod json;
mod kinds;
mod pipeline;
mod resource;
mod routing;
mod selector;
mod store;
mod subject;
mod targets;
mod template;

pub use config::{Compatibility, Config, ConfigError, Mode, ServiceType, Source};
pub use index::Index;
pub use ipnet::{IpNet, Ipv6Net};
pub use kinds::namespace::Namespace;
pub use kinds::public_address::AddressLookup;
pub use kinds::tunnel::{Exposure, Origin, TunnelRef, Way, tunnel_user_kind};
pub use resource::{Idle, Resource, Trouble};
pub use selector::{Labels, Selector, SelectorError};
