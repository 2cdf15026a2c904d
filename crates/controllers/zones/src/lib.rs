//! The DNSProvider, DNSZone and DNSRecord controllers, and the [`Context`] that others share with
//! them.
//!
//! ```text
//! Secret -> DNSProvider -> Connection -> DNSZone -> engine <- sources
//!             (providers)                (zones)      |
//!                                                     +-> status, derived DNSRecords, finalizers (records)
//! ```
//!
//! The engine decides everything about names. The controllers give it zones and write down what it
//! reports, each from a queue of its own, so a slow API server never delays DNS.

pub mod announcement;
mod context;
mod drift;
mod health;
mod metrics;
pub mod preview;
mod providers;
mod public_address;
mod records;
mod settings;
mod zones;

use std::sync::Arc;

pub use context::{Context, ProviderClient, ProviderKey};
pub use metrics::Metrics;
pub use records::status::{is_loading, keep_verdicts, leftovers, states};
pub use settings::{DEFAULT_COREDNS_NAMESPACE, Settings, default_namespace, default_owner};
pub use zones::{blocked, may_hold_records};
use zonewright_health::Prober;
use zonewright_runtime::Task;

pub async fn run(context: Arc<Context>, metrics: Metrics, prober: Arc<Prober>) {
    // Tasks of their own, so that a long list of DNSRecords holds up no zone and no probe.
    let _tasks = [
        Task::spawn(providers::run(context.clone(), metrics.clone())),
        Task::spawn(zones::run(context.clone())),
        Task::spawn(records::run(context.clone(), prober.clone())),
        Task::spawn(health::run(context.clone(), prober)),
        Task::spawn(public_address::run(context.clone())),
        Task::spawn(drift::run(context.clone())),
    ];
    metrics.follow(&context).await;
}
