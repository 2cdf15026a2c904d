//! Custom hostnames for tenants.
//!
//! ```text
//! Domain -(proofs)-> Verified --+
//!                               +-> plan (who has which hostname) -> engine -> reports -> status
//! HTTPProxy --------------------+      |                     ^
//!                                      +-> Gateway, route ---+ (its addresses)
//! ```
//!
//! Plans are made in the watches' callbacks on every replica, so DNS never waits for a write to the
//! API server.

mod domains;
pub mod names;
mod proxies;
mod resolver;
pub mod spec;

pub use domains::Expiries;

use std::sync::Arc;
use std::time::Duration;

use zonewright_core::{Certainty, DesiredRecords, Kind, ObjectRef, Update};
use zonewright_kube::ApiErrorKind;
use zonewright_runtime::SyncGuard;
use zonewright_runtime::{Store, target};
use zonewright_watch::Target;
use zonewright_zones::Context;

use crate::domains::Domains;
use crate::proxies::Proxies;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Without it, HTTPProxies are only told so.
    pub serving: Option<Serving>,
    /// How often the proof of a verified Domain is checked again.
    pub recheck: Duration,
    /// How long a Domain stays verified without one.
    pub grace: Duration,
    pub http_proof_port: u16,
    /// Lists the RDAP server of each top-level domain. Without it, registrations are not looked up.
    pub rdap_bootstrap: Option<url::Url>,
    pub expiries: Expiries,
}

/// What HTTPProxies are turned into.
#[derive(Clone, Debug)]
pub struct Serving {
    pub gateway_class: String,
    /// Canonical hostnames lie directly below it.
    pub domain: zonewright_core::Name,
    /// A ClusterIssuer of cert-manager. Without one there is no HTTPS.
    pub issuer: Option<String>,
    /// The Gateway that every proxy attaches to by a ListenerSet. Without one, each gets its own.
    pub shared_gateway: Option<zonewright_runtime::Key>,
    pub http_port: u16,
    pub https_port: u16,
}

pub fn run(context: Arc<Context>, settings: Settings) -> impl Future<Output = ()> {
    let sync_guard = Arc::new(context.startup.guard());
    async move {
        let domains = Domains::new(&context, &settings);
        let proxies = Proxies::new(&context, &settings, &domains.store);
        tokio::join!(
            domains.run(sync_guard.clone(), |namespace| proxies
                .on_domain_change(namespace)),
            proxies.run(sync_guard)
        );
    }
}

/// The entries of a JSON array; none for anything else.
fn items(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// One of our resources, which an installation from before it may lack.
fn optional(plural: &'static str) -> Target {
    Target {
        optional: true,
        ..target(plural)
    }
}

/// Keeps the engine closed until `submit` has told it of every object, or it knows that they cannot
/// be listed.
async fn introduce<T: Clone + Send + Sync>(
    context: &Context,
    store: &Store<T>,
    kinds: &[&'static Kind],
    sync_guard: Arc<SyncGuard>,
    submit: impl FnOnce(),
) {
    store.tried().await;
    let mut sync_guard = Some(sync_guard);
    if let Err(Some(error)) = store.sync_state() {
        if error.kind != ApiErrorKind::Absent {
            context.engine.submit(
                kinds
                    .iter()
                    .map(|kind| Update::KindUnknown(kind, error.to_string().into())),
            );
        }
        sync_guard.take();
    }
    store.synced().await;
    submit();
    report_kinds(context, store, kinds);
    drop(sync_guard);
}

/// An object that cannot be decoded may ask for any name of its kind that no other asks for, so
/// those are held.
fn report_kinds<T: Clone + Send + Sync>(
    context: &Context,
    store: &Store<T>,
    kinds: &[&'static Kind],
) {
    let why = store
        .undecodable_keys()
        .first()
        .and_then(|key| store.undecodable(key));
    context.engine.submit(kinds.iter().map(|kind| match &why {
        Some(why) => Update::KindUnknown(kind, why.clone()),
        None => Update::KindKnown(kind),
    }));
}

/// Keeps what [`introduce`] has said of the kinds current. Never returns.
async fn follow_undecodable<T: Clone + Send + Sync>(
    context: &Context,
    store: &Store<T>,
    kinds: &[&'static Kind],
) {
    let mut undecodable = store.watch_undecodable();
    loop {
        report_kinds(context, store, kinds);
        // The sender is in the store, so it outlives the wait.
        let _ = undecodable.changed().await;
    }
}

/// A request for nothing yet, made for a stored object.
fn request_for(object: ObjectRef, metadata: &kube::api::ObjectMeta) -> DesiredRecords {
    DesiredRecords {
        uid: metadata.uid.as_deref().unwrap_or_default().into(),
        version: "v1alpha1",
        created: metadata
            .creation_timestamp
            .as_ref()
            .map_or(0, |time| time.0.as_second()),
        generation: metadata.generation.unwrap_or_default(),
        deleting: metadata.deletion_timestamp.is_some(),
        ..DesiredRecords::new(object)
    }
}

/// What the engine must be told when `old` gives way to `new`.
fn update(
    old: Option<&Arc<DesiredRecords>>,
    new: Option<&Arc<DesiredRecords>>,
    certainty: Certainty,
) -> Option<Update> {
    match new {
        _ if old == new => None,
        Some(new) => Some(Update::Apply(new.clone(), certainty)),
        None => old.map(|old| Update::Withdraw(old.object.clone(), certainty)),
    }
}
