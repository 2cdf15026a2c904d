//! A provider as the rest of the program gets to see it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use zonewright_core::{Capabilities, ChangeGroup, Claim, DomainFilter, Name, RecordSet};
use zonewright_core::{Change, Rdata, RecordType};
use zonewright_provider::{
    Error, ErrorKind, Provider, Result, Snapshot, Zone, ZoneDetails, ZoneSettings,
};
use zonewright_retry::within;

use super::Cleared;
use super::zones::{Deletion, Unsigning};

/// A provider, with the limits that all its zones share.
///
/// Each call that writes takes a `lapse`, which ends when this process may no longer write.
/// The call is cut off then, or never begun.
pub struct Account {
    provider: Arc<dyn Provider>,
    pub(crate) calls: Semaphore,
    /// Calls about zones have turns of their own, so that records never wait for them.
    zone_calls: Semaphore,
    paused_until: Mutex<Option<Instant>>,
    /// When a name that has failed may next be tried, in whichever zone.
    retry_at: Mutex<Instant>,
}

impl Account {
    const CONCURRENT_CALLS: usize = 8;
    const CONCURRENT_ZONE_CALLS: usize = 4;
    /// The most that trying one name again costs: reads before and after, and the write.
    const CALLS_PER_RETRY: u32 = 6;
    /// Retries get one part in this many of the account's calls.
    const RETRY_SHARE: u32 = 10;

    pub fn new(provider: Arc<dyn Provider>) -> Arc<Self> {
        Arc::new(Self {
            provider,
            calls: Semaphore::new(Self::CONCURRENT_CALLS),
            zone_calls: Semaphore::new(Self::CONCURRENT_ZONE_CALLS),
            paused_until: Mutex::new(None),
            retry_at: Mutex::new(Instant::now()),
        })
    }

    /// Not public, since a provider takes any change.
    pub(crate) fn provider(&self) -> &Arc<dyn Provider> {
        &self.provider
    }

    pub fn capabilities(&self) -> &Capabilities {
        self.provider.capabilities()
    }

    pub async fn list_zones(&self) -> Result<Vec<Zone>> {
        self.call(self.provider.list_zones()).await
    }

    pub async fn find_zones(&self, apex: &Name) -> Result<Vec<Zone>> {
        self.call(self.provider.find_zones(apex)).await
    }

    pub async fn find_zone_by_id(&self, apex: &Name, id: &str) -> Result<Option<Zone>> {
        self.call(self.provider.find_zone_by_id(apex, id)).await
    }

    pub async fn describe_zone(&self, zone: &Zone) -> Result<ZoneDetails> {
        self.call(self.provider.describe_zone(zone)).await
    }

    pub async fn read(&self, zone: &Zone) -> Result<Snapshot> {
        self.call(self.provider.read(zone)).await
    }

    pub async fn read_names(&self, zone: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        self.call(self.provider.read_names(zone, names)).await
    }

    pub async fn domain_filter(&self) -> Result<Option<DomainFilter>> {
        self.call(self.provider.domain_filter()).await
    }

    pub async fn adjust(
        &self,
        zone: &Zone,
        claims: &[(Name, Claim)],
    ) -> Result<Vec<Result<Claim, String>>> {
        self.call(self.provider.adjust(zone, claims)).await
    }

    /// Changes records outside the engine, for a command that a person runs.
    pub async fn apply(&self, zone: &Zone, group: &Cleared<ChangeGroup>) -> Result<()> {
        self.call(self.provider.apply(zone, std::slice::from_ref(group), None))
            .await
            .map(drop)
    }

    pub async fn create_zone(
        &self,
        apex: &Name,
        settings: &ZoneSettings,
        creator: &str,
        lapse: impl Future<Output = ()>,
    ) -> Result<Zone> {
        self.write(
            self.provider
                .create_zone(apex, &harmless(settings), creator),
            lapse,
        )
        .await
    }

    pub async fn finish_zone(
        &self,
        zone: &Zone,
        settings: &ZoneSettings,
        creator: &str,
        lapse: impl Future<Output = ()>,
    ) -> Result<()> {
        self.write(
            self.provider
                .finish_zone(zone, &harmless(settings), creator),
            lapse,
        )
        .await
    }

    /// Applies all settings but `dnssec: false`, which takes [`Self::unsign_zone`].
    pub async fn configure_zone(
        &self,
        zone: &Zone,
        settings: &ZoneSettings,
        lapse: impl Future<Output = ()>,
    ) -> Result<()> {
        let mut settings = harmless(settings);
        let configure = async {
            if self.capabilities().assigns_name_servers
                && !zone.private
                && !settings.name_servers.is_empty()
            {
                self.add_name_servers(zone, std::mem::take(&mut settings.name_servers))
                    .await?;
            }
            self.provider.configure_zone(zone, &settings).await
        };
        self.write(configure, lapse).await
    }

    /// Has the apex list the provider's own name servers, and `further` ones.
    async fn add_name_servers(&self, zone: &Zone, further: Vec<Name>) -> Result<()> {
        let own = self.provider.describe_zone(zone).await?.name_servers;
        let at_apex = self
            .provider
            .read_names(zone, std::slice::from_ref(&zone.apex))
            .await?;
        let old = at_apex.into_iter().find(|set| set.rtype == RecordType::Ns);
        let old = old.ok_or_else(|| {
            Error::new(
                ErrorKind::Unavailable,
                "the provider shows no NS records at the apex",
            )
        })?;
        let values = own.into_iter().chain(further).map(Rdata::Target).collect();
        if old.values == values {
            return Ok(());
        }
        let new = RecordSet {
            values,
            token: None,
            ..old.clone()
        };
        let group = ChangeGroup::new(zone.apex.clone(), vec![Change::Update { old, new }]);
        self.provider.apply(zone, &[group], None).await.map(drop)
    }

    pub async fn unsign_zone(
        &self,
        cleared: Cleared<Unsigning>,
        lapse: impl Future<Output = ()>,
    ) -> Result<()> {
        let settings = ZoneSettings {
            dnssec: Some(false),
            ..ZoneSettings::default()
        };
        self.write(
            self.provider
                .configure_zone(&cleared.into_inner().0, &settings),
            lapse,
        )
        .await
    }

    pub async fn delete_zone(
        &self,
        cleared: Cleared<Deletion>,
        lapse: impl Future<Output = ()>,
    ) -> Result<()> {
        self.write(self.provider.delete_zone(&cleared.into_inner().0), lapse)
            .await
    }

    /// Makes a call about zones when it is its turn, and within the provider's deadline.
    async fn call<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let _turn = self.zone_calls.acquire().await;
        within(self.capabilities().deadline, call).await
    }

    async fn write<T>(
        &self,
        call: impl Future<Output = Result<T>>,
        lapse: impl Future<Output = ()>,
    ) -> Result<T> {
        tokio::select! {
            biased;
            () = lapse, if self.needs_lease() => Err(lease_lost()),
            result = self.call(call) => result,
        }
    }

    /// Whether only the leader may write. Each replica has its own copy of a zone in this process.
    pub(crate) fn needs_lease(&self) -> bool {
        !self.capabilities().in_process
    }

    /// Returns whether a name that has failed may be tried now, and if so pays for that.
    pub(crate) fn take_retry(&self, now: Instant) -> bool {
        let mut retry_at = self.retry_at.lock();
        let is_due = *retry_at <= now;
        if is_due {
            let per_call = Duration::from_secs(60) / self.capabilities().calls_per_minute.max(1);
            *retry_at = now + per_call * Self::CALLS_PER_RETRY * Self::RETRY_SHARE;
        }
        is_due
    }

    /// A retry that worked was no waste, so the next need not wait.
    pub(crate) fn refund_retry(&self, now: Instant) {
        *self.retry_at.lock() = now;
    }

    pub(crate) fn retry_at(&self) -> Instant {
        *self.retry_at.lock()
    }

    pub(crate) fn pause_until(&self, until: Instant) {
        let mut paused_until = self.paused_until.lock();
        *paused_until = paused_until.max(Some(until));
    }

    pub(crate) fn paused_until(&self) -> Option<Instant> {
        *self.paused_until.lock()
    }
}

pub(crate) fn lease_lost() -> Error {
    Error::new(
        ErrorKind::Unavailable,
        "this replica lost its lease during a write",
    )
}

/// The settings that cannot stop a name from resolving.
fn harmless(settings: &ZoneSettings) -> ZoneSettings {
    ZoneSettings {
        dnssec: settings.dnssec.filter(|signs| *signs),
        ..settings.clone()
    }
}
