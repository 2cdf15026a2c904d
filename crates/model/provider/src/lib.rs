//! The interface between zonewright's engine and its DNS back ends.
//!
//! A provider is thin: it reads sets, applies the changes that it is given and classes its errors.
//! It computes no diff, and retries nothing that the engine can retry. One instance stands for one
//! account or server.
//!
//! # A minimal provider
//!
//! One zone in memory. `docs/develop/add-a-provider.md` has one with an HTTP API, from its crate to
//! its DNSProvider.
//!
//! ```
//! use std::sync::Mutex;
//!
//! use zonewright_core::{Capabilities, ChangeGroup, Name, RecordSet};
//! use zonewright_provider::{
//!     Provider, Receipt, Result, Snapshot, Version, Zone, ZoneDetails, async_trait, sets,
//! };
//!
//! struct Memory {
//!     capabilities: Capabilities,
//!     stored: Mutex<Vec<RecordSet>>,
//! }
//!
//! #[async_trait]
//! impl Provider for Memory {
//!     fn capabilities(&self) -> &Capabilities {
//!         &self.capabilities
//!     }
//!
//!     async fn list_zones(&self) -> Result<Vec<Zone>> {
//!         let apex = Name::from_stored("example.com");
//!         Ok(vec![Zone { id: "1".into(), apex, private: false }])
//!     }
//!
//!     async fn read(&self, _: &Zone) -> Result<Snapshot> {
//!         let sets = self.stored.lock().unwrap().clone();
//!         Ok(Snapshot { sets, version: None })
//!     }
//!
//!     async fn apply(
//!         &self,
//!         zone: &Zone,
//!         groups: &[ChangeGroup],
//!         _seen: Option<&Version>,
//!     ) -> Result<Receipt> {
//!         let mut stored = self.stored.lock().unwrap();
//!         for change in sets::changes(groups) {
//!             sets::check(zone, change)?;
//!             let changed = change.set();
//!             stored.retain(|set| set.name != changed.name || set.key() != changed.key());
//!             stored.extend(change.after().cloned());
//!         }
//!         Ok(Receipt::default())
//!     }
//!
//!     async fn describe_zone(&self, _: &Zone) -> Result<ZoneDetails> {
//!         Ok(ZoneDetails::default())
//!     }
//! }
//!
//! let provider = Memory { capabilities: Capabilities::basic(), stored: Mutex::default() };
//! assert!(!provider.capabilities().atomic);
//! ```

#![warn(missing_docs)]

mod error;
pub mod sets;
mod zone;

pub use async_trait::async_trait;
pub use error::{Error, ErrorKind, Result};
pub use zone::{Soa, Zone, ZoneDetails, ZoneSettings};
use zonewright_core::{Capabilities, ChangeGroup, Claim, DomainFilter, Name, RecordSet};

/// Says which state of a zone was seen. Compared only for equality.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version(pub String);

/// A whole zone.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Each name and key once, with types that we do not know too.
    pub sets: Vec<RecordSet>,
    /// No newer than `sets`, so that a change made during the read shows in the next probe.
    pub version: Option<Version>,
}

/// What happened to a zone since some version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Drift {
    /// Nothing.
    None,
    /// Something; read the zone to find out.
    Unknown,
    /// Exactly these values went and came, step by step.
    Steps(Vec<Step>, Version),
}

/// One step of a zone's history, as an incremental transfer gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// These values left their record set.
    Removed(RecordSet),
    /// These values joined their record set.
    Added(RecordSet),
}

/// What a provider says once it has accepted changes.
#[derive(Clone, Debug, Default)]
pub struct Receipt {
    /// The zone's version now, if ours was the only write since the version that `apply` was given.
    /// A probe since this version must show any other.
    pub version: Option<Version>,
    /// Written sets whose stored form differs from what was sent, if only by a new token.
    pub stored: Vec<RecordSet>,
    /// Names the change to `is_in_sync`, if the provider's servers get it only later.
    pub pending: Option<String>,
}

/// A client for one account or server. Five methods are required; the others belong to features
/// that [`Capabilities`] switches on.
///
/// The engine gives every call a deadline, and may drop it at
/// any `await`. So a write must be safe to cut short, and one that may have landed fails as
/// [`ErrorKind::Unavailable`].
#[async_trait]
pub trait Provider: Send + Sync {
    /// What the provider can do. Start from [`Capabilities::basic`]; the conformance suite tests
    /// each claim.
    fn capabilities(&self) -> &Capabilities;

    /// Every zone that the credentials reach. A provider that does not tell its zones gives one, at
    /// the root.
    async fn list_zones(&self) -> Result<Vec<Zone>>;

    /// The zones for exactly this domain, or the root zone of a provider that does not tell its
    /// zones.
    async fn find_zones(&self, apex: &Name) -> Result<Vec<Zone>> {
        Ok(self
            .list_zones()
            .await?
            .into_iter()
            .filter(|zone| zone.apex == *apex || zone.apex.is_root())
            .collect())
    }

    /// The zone of this domain that a person means by `id`. The makers' tools differ in the case of
    /// an id, and in the path before it.
    async fn find_zone_by_id(&self, apex: &Name, id: &str) -> Result<Option<Zone>> {
        Ok(self
            .find_zones(apex)
            .await?
            .into_iter()
            .find(|zone| zone.is_known_as(id)))
    }

    /// The provider's own limit on the names that it takes.
    async fn domain_filter(&self) -> Result<Option<DomainFilter>> {
        Ok(None)
    }

    /// Fails rather than leave a set out. One that cannot be decoded is given with an opaque value.
    ///
    /// Without `lists_zone`, it shows the apex and each name that `read_names` or `apply` of this
    /// instance were given.
    async fn read(&self, zone: &Zone) -> Result<Snapshot>;

    /// Every set at exactly these names. Called only where `reads_names` is declared.
    async fn read_names(&self, _zone: &Zone, _names: &[Name]) -> Result<Vec<RecordSet>> {
        Err(Error::unsupported("reading single names"))
    }

    /// The cheapest check for changes. Called only where `probe_every` is declared.
    async fn probe(&self, _zone: &Zone, _since: &Version) -> Result<Drift> {
        Ok(Drift::Unknown)
    }

    /// Gives each claim the form that `read` will show once it is stored (forced TTLs, default
    /// properties, native aliases), or says why it cannot be stored. One result per claim. Called
    /// only where `adjusts` is declared.
    async fn adjust(
        &self,
        _zone: &Zone,
        claims: &[(Name, Claim)],
    ) -> Result<Vec<Result<Claim, String>>> {
        Ok(claims.iter().map(|(_, claim)| Ok(claim.clone())).collect())
    }

    /// Applies the groups, which are within the declared limits unless there is only one. No set
    /// appears twice.
    ///
    /// Ownership records carry the properties of the set that they vouch for; ignore those that do
    /// not fit a TXT.
    async fn apply(
        &self,
        zone: &Zone,
        groups: &[ChangeGroup],
        seen: Option<&Version>,
    ) -> Result<Receipt>;

    /// Whether the change that a receipt called pending has reached the provider's servers.
    async fn is_in_sync(&self, _zone: &Zone, _pending: &str) -> Result<bool> {
        Ok(true)
    }

    /// Creates the zone, noting `creator` on it so that `describe_zone` can show who made it.
    /// Repeating the call after a lost reply must not make a second zone.
    async fn create_zone(
        &self,
        _apex: &Name,
        _settings: &ZoneSettings,
        _creator: &str,
    ) -> Result<Zone> {
        Err(Error::unsupported("creating zones"))
    }

    /// Completes a `create_zone` for `creator` that was cut short, in whichever process. Other
    /// zones are left alone.
    async fn finish_zone(
        &self,
        _zone: &Zone,
        _settings: &ZoneSettings,
        _creator: &str,
    ) -> Result<()> {
        Ok(())
    }

    /// Brings the zone in line with the settings that are given, and writes nothing if it is.
    async fn configure_zone(&self, _zone: &Zone, settings: &ZoneSettings) -> Result<()> {
        settings.refuse_all_but_networks()
    }

    /// The zone's name servers, DS records and creator, as far as the provider has them.
    async fn describe_zone(&self, zone: &Zone) -> Result<ZoneDetails>;

    /// Deletes the zone. Success proves that it is gone. One that the credentials do not find is
    /// `NoSuchZone`.
    async fn delete_zone(&self, _zone: &Zone) -> Result<()> {
        Err(Error::unsupported("deleting zones"))
    }
}
