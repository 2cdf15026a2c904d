//! The DNSConnector controller. It plugs each connector into CoreDNS, and gives the engine a
//! provider for its zones.
//!
//! ```text
//! engine -> provider -> worker --1 write--> live ConfigMap -> kubelet -> CoreDNS
//!              ^          |    <--2 proof-------------------------------- pods
//!              +-- view --+    --3 commit-> state ConfigMap
//! ```
//!
//! The state ConfigMap holds where we are plugged in, saved before anything there is touched, and
//! the last content that every pod answered with. The live files are rendered from that content,
//! and differ from it only during an update. So a rollback, a start after a crash and the repair of
//! a revert are one operation: render the state again. The provider shows only committed content,
//! so the engine asks again for whatever was rolled back.

mod content;
mod controller;
mod crashes;
mod error;
mod identity;
mod install;
mod plug;
mod provider;
mod query;
mod rollout;
mod state;
mod view;
mod worker;
mod zone;

pub use controller::run;
pub use provider::capabilities;
pub use worker::{Connector, Desired, Settings, Task};
