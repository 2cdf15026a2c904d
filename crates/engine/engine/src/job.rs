//! The provider calls that a zone asks its worker to make.

use std::sync::Arc;

use zonewright_core::{ChangeGroup, Claim, DesiredRecords, Name, RecordSet};
use zonewright_provider::{Drift, Receipt, Result, Snapshot, Version, Zone};
use zonewright_retry::within;

use crate::Account;
use crate::gate::Cleared;

pub(crate) struct Job {
    pub account: Arc<Account>,
    pub zone: Zone,
    pub call: Call,
}

pub(crate) enum Call {
    Read,
    /// Reads `names`, on behalf of the planned names in `subjects`.
    ReadNames {
        names: Vec<Name>,
        subjects: Vec<Name>,
    },
    Probe(Version),
    Adjust {
        claims: Vec<(Name, Claim)>,
        objects: Vec<Arc<DesiredRecords>>,
    },
    Apply {
        groups: Cleared<Vec<ChangeGroup>>,
        seen: Option<Version>,
    },
    AwaitSync(String),
}

/// The provider's answer to a [`Call`], together with what that call asked.
pub(crate) enum Reply<'a> {
    Read(Snapshot),
    ReadNames {
        names: &'a [Name],
        subjects: &'a [Name],
        sets: Vec<RecordSet>,
    },
    Probe(Drift),
    Adjust {
        claims: &'a [(Name, Claim)],
        objects: &'a [Arc<DesiredRecords>],
        results: Vec<Result<Claim, String>>,
    },
    Apply {
        groups: &'a [ChangeGroup],
        receipt: Receipt,
    },
    AwaitSync {
        is_in_sync: bool,
    },
}

impl Call {
    /// The label in metrics.
    pub fn operation(&self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::ReadNames { .. } => "read_names",
            Self::Probe(_) => "probe",
            Self::Adjust { .. } => "adjust",
            Self::Apply { .. } => "apply",
            Self::AwaitSync(_) => "await_sync",
        }
    }

    pub fn writes(&self) -> bool {
        matches!(self, Self::Apply { .. })
    }
}

impl Job {
    pub async fn run(&self) -> Result<Reply<'_>> {
        within(self.account.capabilities().deadline, self.call_provider()).await
    }

    async fn call_provider(&self) -> Result<Reply<'_>> {
        let provider = self.account.provider();
        let zone = &self.zone;
        Ok(match &self.call {
            Call::Read => Reply::Read(provider.read(zone).await?),
            Call::ReadNames { names, subjects } => Reply::ReadNames {
                names,
                subjects,
                sets: provider.read_names(zone, names).await?,
            },
            Call::Probe(version) => Reply::Probe(provider.probe(zone, version).await?),
            Call::Adjust { claims, objects } => Reply::Adjust {
                claims,
                objects,
                results: provider.adjust(zone, claims).await?,
            },
            Call::Apply { groups, seen } => Reply::Apply {
                groups,
                receipt: provider.apply(zone, groups, seen.as_ref()).await?,
            },
            Call::AwaitSync(change) => Reply::AwaitSync {
                is_in_sync: provider.is_in_sync(zone, change).await?,
            },
        })
    }
}
