//! The provider calls that a zone asks its worker to make.

use std::sync::Arc;

use zonewright_core::{ChangeGroup, Claim, DesiredRecords, Name, RecordSet};
use zonewright_provider::{Drift, Error, ErrorKind, Receipt, Result, Snapshot, Version, Zone};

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

pub(crate) enum Reply {
    Zone(Snapshot),
    Sets(Vec<RecordSet>),
    Drift(Drift),
    Adjusted(Vec<Result<Claim, String>>),
    Receipt(Receipt),
    InSync(bool),
}

impl Call {
    /// Its label in metrics.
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
    pub async fn run(&self) -> Result<Reply> {
        let (provider, zone) = (self.account.provider(), &self.zone);
        let call = async {
            match &self.call {
                Call::Read => provider.read(zone).await.map(Reply::Zone),
                Call::ReadNames { names, .. } => provider.read_names(zone, names).await.map(Reply::Sets),
                Call::Probe(version) => provider.probe(zone, version).await.map(Reply::Drift),
                Call::Adjust { claims, .. } => provider.adjust(zone, claims).await.map(Reply::Adjusted),
                Call::Apply { groups, seen } => provider.apply(zone, groups, seen.as_ref()).await.map(Reply::Receipt),
                Call::AwaitSync(change) => provider.is_in_sync(zone, change).await.map(Reply::InSync),
            }
        };
        let deadline = provider.capabilities().deadline;
        let late = |_| Err(Error::new(ErrorKind::Unavailable, format!("the provider gave no answer in {deadline:?}")));
        tokio::time::timeout(deadline, call).await.unwrap_or_else(late)
    }
}
