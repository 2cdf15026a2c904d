//! A provider that cannot write, and that remembers what the engine has read through it.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use zonewright_core::{
    Capabilities, Change, ChangeGroup, Claim, DomainFilter, Mirror, Name, RecordSet,
};
use zonewright_engine::{Account, Backend};
use zonewright_provider::{
    Error, Provider, Receipt, Result, Snapshot, Version, Zone, ZoneDetails, async_trait,
};

struct ReadOnlyProvider {
    inner: Arc<Account>,
    read: Mutex<BTreeMap<Zone, Arc<Mirror>>>,
}

/// One reader for each account, so that its zones go on sharing the account's limits.
#[derive(Default)]
pub struct ReadOnlyAccounts(Vec<(Arc<ReadOnlyProvider>, Arc<Account>)>);

impl ReadOnlyAccounts {
    pub fn read_only(&mut self, backend: &Backend) -> Backend {
        let Backend::Ready { account, zone } = backend else {
            return backend.clone();
        };
        if self.of(account).is_none() {
            let provider = Arc::new(ReadOnlyProvider {
                inner: account.clone(),
                read: Mutex::default(),
            });
            self.0.push((provider.clone(), Account::new(provider)));
        }
        let account = self
            .of(account)
            .map_or(account, |(_, read_only)| read_only)
            .clone();
        Backend::Ready {
            account,
            zone: zone.clone(),
        }
    }

    /// What was read through [`Self::read_only`] of this backend.
    pub fn mirror(&self, backend: &Backend) -> Option<Arc<Mirror>> {
        let Backend::Ready { account, zone } = backend else {
            return None;
        };
        self.of(account)?.0.read.lock().get(zone).cloned()
    }

    fn of(&self, account: &Arc<Account>) -> Option<&(Arc<ReadOnlyProvider>, Arc<Account>)> {
        self.0
            .iter()
            .find(|(provider, _)| Arc::ptr_eq(&provider.inner, account))
    }
}

#[async_trait]
impl Provider for ReadOnlyProvider {
    fn capabilities(&self) -> &Capabilities {
        self.inner.capabilities()
    }

    async fn list_zones(&self) -> Result<Vec<Zone>> {
        self.inner.list_zones().await
    }

    async fn domain_filter(&self) -> Result<Option<DomainFilter>> {
        self.inner.domain_filter().await
    }

    async fn read(&self, zone: &Zone) -> Result<Snapshot> {
        let snapshot = self.inner.read(zone).await?;
        self.read.lock().insert(
            zone.clone(),
            Arc::new(snapshot.sets.iter().cloned().collect()),
        );
        Ok(snapshot)
    }

    async fn read_names(&self, zone: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        let sets = self.inner.read_names(zone, names).await?;
        let mut read = self.read.lock();
        let mirror = Arc::make_mut(read.entry(zone.clone()).or_default());
        for set in sets.iter() {
            mirror.apply(&Change::Create(set.clone()));
        }
        Ok(sets)
    }

    async fn adjust(
        &self,
        zone: &Zone,
        claims: &[(Name, Claim)],
    ) -> Result<Vec<Result<Claim, String>>> {
        self.inner.adjust(zone, claims).await
    }

    async fn apply(&self, _: &Zone, _: &[ChangeGroup], _: Option<&Version>) -> Result<Receipt> {
        Err(Error::unsupported("writing from a preview"))
    }

    async fn describe_zone(&self, zone: &Zone) -> Result<ZoneDetails> {
        self.inner.describe_zone(zone).await
    }
}
