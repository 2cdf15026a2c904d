//! Several AWS accounts as one provider.

use std::collections::HashMap;

use parking_lot::Mutex;
use zonewright_core::{Capabilities, ChangeGroup, Claim, Name, RecordSet};
use zonewright_provider::{Provider, Receipt, Result, Snapshot, Version, Zone, ZoneDetails, async_trait};
use zonewright_route53::Route53;

pub(super) struct Profiles {
    first: Route53,
    others: Vec<Route53>,
    /// Which of the others listed a zone, by the zone's id.
    owners: Mutex<HashMap<String, usize>>,
}

impl Profiles {
    pub(super) fn new(first: Route53, others: Vec<Route53>) -> Self {
        Self { first, others, owners: Mutex::default() }
    }

    fn of(&self, zone: &Zone) -> &Route53 {
        self.owners.lock().get(&zone.id).and_then(|at| self.others.get(*at)).unwrap_or(&self.first)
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
        let mut owners = self.owners.lock().clone();
        owners.retain(|id, _| zones.iter().all(|zone| zone.id != *id));
        for (at, account) in self.others.iter().enumerate() {
            let mut more = account.list_zones().await?;
            more.retain(|zone| !zones.contains(zone));
            owners.extend(more.iter().map(|zone| (zone.id.clone(), at)));
            zones.append(&mut more);
        }
        *self.owners.lock() = owners;
        Ok(zones)
    }

    async fn read(&self, zone: &Zone) -> Result<Snapshot> {
        self.of(zone).read(zone).await
    }

    async fn read_names(&self, zone: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        self.of(zone).read_names(zone, names).await
    }

    async fn adjust(&self, zone: &Zone, claims: &[(Name, Claim)]) -> Result<Vec<Result<Claim, String>>> {
        self.of(zone).adjust(zone, claims).await
    }

    async fn apply(&self, zone: &Zone, groups: &[ChangeGroup], seen: Option<&Version>) -> Result<Receipt> {
        self.of(zone).apply(zone, groups, seen).await
    }

    async fn is_in_sync(&self, zone: &Zone, pending: &str) -> Result<bool> {
        self.of(zone).is_in_sync(zone, pending).await
    }

    async fn describe_zone(&self, zone: &Zone) -> Result<ZoneDetails> {
        self.of(zone).describe_zone(zone).await
    }
}
