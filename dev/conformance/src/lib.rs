//! The suite that every provider must pass. Its declared capabilities choose the checks.
//!
//! ```no_run
//! # async fn example(provider: &dyn zonewright_provider::Provider, zone: zonewright_provider::Zone) {
//! zonewright_conformance::Suite::new(provider, zone).run().await;
//! # }
//! ```
//!
//! The suite writes only below a random label of the zone, and at the apex types that are not
//! there. It removes what it wrote, and checks that everything else is as it was. Nobody else may
//! write to the zone meanwhile.

#![warn(missing_docs)]

mod checks;
mod driver;
mod editor;
pub mod fixtures;
pub mod limits;
mod plan;

use std::time::Duration;

pub use editor::{ZoneEditor, record, steered, unlimited};
use zonewright_core::{Change, ChangeGroup, Name, Rdata, RecordSet, RecordType};
use zonewright_provider::{ErrorKind, Provider, Zone, ZoneSettings};

/// One run of the checks, on one zone.
pub struct Suite<'a> {
    provider: &'a dyn Provider,
    zone: Zone,
    domain: Name,
    retry_window: Duration,
    most_sets: usize,
    zone_settings: ZoneSettings,
    left_out: Vec<RecordType>,
    skipped: &'a [&'a str],
}

impl<'a> Suite<'a> {
    /// Every check that applies to the provider, without retries.
    pub fn new(provider: &'a dyn Provider, zone: Zone) -> Self {
        Self {
            provider,
            domain: zone.apex.clone(),
            zone,
            retry_window: Duration::ZERO,
            most_sets: 5000,
            zone_settings: ZoneSettings::default(),
            left_out: Vec::new(),
            skipped: &[],
        }
    }

    /// The domain to write in, for a provider that does not tell its zones.
    pub fn in_domain(self, domain: Name) -> Self {
        Self { domain, ..self }
    }

    /// Retries each step for this long through throttling and server errors, as the engine would.
    pub fn retrying_for(self, retry_window: Duration) -> Self {
        Self {
            retry_window,
            ..self
        }
    }

    /// Caps the checks of paging and batch limits, which write up to 5,000 sets otherwise.
    pub fn with_at_most(self, most_sets: usize) -> Self {
        Self { most_sets, ..self }
    }

    /// What to create a zone with, in the check of a zone's life.
    pub fn creating_zones_with(self, zone_settings: ZoneSettings) -> Self {
        Self {
            zone_settings,
            ..self
        }
    }

    /// For a type that the provider stores only at certain names, which its own tests must cover.
    pub fn leaving_out(mut self, rtype: RecordType) -> Self {
        self.left_out.push(rtype);
        self
    }

    /// Leaves out the checks of these names, for an emulator that lacks the rules that they test.
    pub fn without_checks(self, skipped: &'a [&'a str]) -> Self {
        Self { skipped, ..self }
    }

    /// Patient, and sparing with quotas. It creates and deletes one zone, which may be billed.
    pub fn on_a_real_account(self) -> Self {
        self.retrying_for(Duration::from_secs(600))
            .with_at_most(120)
    }

    /// Runs every check that applies, and gives those that failed, each with its name in front.
    pub async fn failures(&self) -> Vec<String> {
        // Boxed, because the checks together are too large a future for a test's stack.
        Box::pin(checks::run_all(self)).await
    }

    /// Runs every check that applies, and panics if any failed.
    pub async fn run(&self) {
        let failures = self.failures().await;
        assert!(
            failures.is_empty(),
            "the provider does not conform:\n\n{}\n",
            failures.join("\n\n")
        );
    }
}

/// Asserts that a zone which the credentials do not reach passes neither for an empty one nor for a
/// deleted one.
pub async fn assert_out_of_reach(provider: &dyn Provider, zone: &Zone, secret: &str) {
    assert_eq!(provider.find_zones(&zone.apex).await, Ok(Vec::new()));
    assert_fails_as(provider, zone, ErrorKind::Credentials, secret).await;
    assert_eq!(
        provider
            .describe_zone(zone)
            .await
            .map_err(|error| error.kind),
        Err(ErrorKind::Credentials)
    );
    assert_eq!(
        provider.delete_zone(zone).await.map_err(|error| error.kind),
        Err(ErrorKind::Credentials)
    );
}

/// Asserts that reads and writes fail as `kind`, in words that do not give `secret` away. Use it on
/// a provider with wrong credentials, on one whose server is down, and on a zone that does not
/// exist.
pub async fn assert_fails_as(provider: &dyn Provider, zone: &Zone, kind: ErrorKind, secret: &str) {
    let name = Name::from_stored(&format!("never-written.{}", zone.apex.as_str()));
    let set = RecordSet::new(
        name.clone(),
        RecordType::A,
        300,
        [Rdata::A([192, 0, 2, 1].into())],
    );
    let read = provider.read(zone).await.err();
    let write = provider
        .apply(
            zone,
            &[ChangeGroup::new(name, vec![Change::Create(set)])],
            None,
        )
        .await
        .err();
    for (call, error) in [("read", read), ("apply", write)] {
        let Some(error) = error else {
            panic!("{call} succeeded, where it should fail as {kind:?}")
        };
        assert_eq!(error.kind, kind, "{call}: {error}");
        assert!(
            !error.message.is_empty() && !error.message.contains(secret),
            "{call}: {error}"
        );
    }
}
