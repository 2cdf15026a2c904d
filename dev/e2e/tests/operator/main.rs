//! `zonewright run` against a real API server, with its collectors, and a real PowerDNS.
//!
//! A cluster costs seconds to start, so each test plays several scenarios at once, in a namespace and a domain each.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod absence;
mod builtin;
mod delegation;
mod deletion;
mod derived;
mod docs;
mod life_cycle;
mod proxy;
mod public_address;
mod replicas;
mod rig;
mod schema;
mod signatures;
mod status;
mod tenancy;
mod tunnels;
mod zones;

/// Runs scenarios side by side, each to its end, and fails if any has.
#[macro_export]
macro_rules! together {
    ($($scenario:expr),+ $(,)?) => {{
        use futures::FutureExt;
        // Boxed, since together they would overflow the stack.
        let scenarios = [$(async {
            let outcome = std::panic::AssertUnwindSafe($scenario).catch_unwind().await;
            outcome.is_err().then_some(stringify!($scenario))
        }.boxed_local()),+];
        let failed: Vec<_> = futures::future::join_all(scenarios).await.into_iter().flatten().collect();
        assert!(failed.is_empty(), "these scenarios failed: {failed:?}");
    }};
}
