//! Several AWS accounts as one provider.

use std::collections::HashMap;

use parking_lot::Mutex;
use zonewright_core::{Capabilities, ChangeGroup, Claim, Name, RecordSet};
use zonewright_provider::{
    Provider, Receipt, Result, Snapshot, Version, Zone, ZoneDetails, async_trait,
};

use crate::Route53;

/// One client for each `--aws-profile`. A zone belongs to the first account that lists it.
pub struct Profiles {
    first: Route53,
    others: Vec<Route53>,
    /// Which of the others listed a zone, by the zone's id.
    accounts: Mutex<HashMap<String, usize>>,
}

impl Profiles {
    pub fn new(first: Route53, others: Vec<Route53>) -> Self {
        Self {
            first,
            others,
            accounts: Mutex::default(),
        }
    }

    fn account_of(&self, zone: &Zone) -> &Route53 {
        self.accounts
            .lock()
            .get(&zone.id)
            .and_then(|at| self.others.get(*at))
            .unwrap_or(&self.first)
    }
}

#[async_trait]
impl Provider for Profiles {
    fn capabilities(&self) -> &Capabilities {
        self.first.capabilities()
    }

    async fn list_zones(&self) -> Result<Vec<Zone>> {
        let mut zones = self.first.list_zones().await?;
        // A zone that has dropped out of the listings is still asked about in its own account.
        let mut accounts = self.accounts.lock().clone();
        accounts.retain(|id, _| zones.iter().all(|zone| zone.id != *id));
        for (at, account) in self.others.iter().enumerate() {
            let mut more = account.list_zones().await?;
            more.retain(|zone| !zones.contains(zone));
            accounts.extend(more.iter().map(|zone| (zone.id.clone(), at)));
            zones.append(&mut more);
        }
        *self.accounts.lock() = accounts;
        Ok(zones)
    }

    async fn read(&self, zone: &Zone) -> Result<Snapshot> {
        self.account_of(zone).read(zone).await
    }

    async fn read_names(&self, zone: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        self.account_of(zone).read_names(zone, names).await
    }

    async fn adjust(
        &self,
        zone: &Zone,
        claims: &[(Name, Claim)],
    ) -> Result<Vec<Result<Claim, String>>> {
        self.account_of(zone).adjust(zone, claims).await
    }

    async fn apply(
        &self,
        zone: &Zone,
        groups: &[ChangeGroup],
        seen: Option<&Version>,
    ) -> Result<Receipt> {
        self.account_of(zone).apply(zone, groups, seen).await
    }

    async fn is_in_sync(&self, zone: &Zone, pending: &str) -> Result<bool> {
        self.account_of(zone).is_in_sync(zone, pending).await
    }

    async fn describe_zone(&self, zone: &Zone) -> Result<ZoneDetails> {
        self.account_of(zone).describe_zone(zone).await
    }
}
