//! Drives a provider as the engine does: from a mirror that receipts keep, with a new read after a
//! doubtful write.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use zonewright_core::{
    Capabilities, Change, ChangeGroup, Claim, Name, RecordSet, RecordType, WantedSet,
};
use zonewright_provider::{Error, ErrorKind, Provider, Receipt, Snapshot, Version, Zone};
use zonewright_retry::{Backoff, Retries};

use crate::Suite;
use crate::plan::{self, State};

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(5), Duration::from_secs(5));

pub struct Driver<'a> {
    pub suite: &'a Suite<'a>,
    pub provider: &'a dyn Provider,
    pub can: &'a Capabilities,
    pub zone: &'a Zone,
    /// What was there before the suite.
    pub foreign: State,
    /// What the suite has written.
    pub mirror: State,
    pub version: Option<Version>,
    /// Names are made below this one.
    pub base: Name,
}

/// Decides whether to try a failed step again.
pub struct RetryWindow {
    until: Instant,
    retries: Retries,
}

impl RetryWindow {
    pub fn new(retry_window: Duration) -> Self {
        Self {
            until: Instant::now() + retry_window,
            retries: Retries::new(BACKOFF),
        }
    }

    pub async fn waits_out(&mut self, error: &Error) -> bool {
        matches!(error.kind, ErrorKind::Throttled | ErrorKind::Unavailable)
            && self.waits(error.retry_after).await
    }

    pub async fn waits(&mut self, asked: Option<Duration>) -> bool {
        if Instant::now() >= self.until {
            return false;
        }
        match asked {
            Some(wait) => tokio::time::sleep(wait).await,
            None => self.retries.pause().await,
        }
        true
    }
}

impl<'a> Driver<'a> {
    pub async fn start(suite: &'a Suite<'a>) -> Result<Self> {
        let Suite {
            provider, ref zone, ..
        } = *suite;
        let can = provider.capabilities();
        let base = suite.domain.clone();
        let mut driver = Self {
            suite,
            provider,
            can,
            zone,
            foreign: State::new(),
            mirror: State::new(),
            version: None,
            base,
        };
        driver.foreign = driver.read().await?.0;
        Ok(driver)
    }

    pub fn name(&self, labels: &str) -> Name {
        Name::from_stored(&format!("{labels}.{}", self.base.as_str()))
    }

    /// Makes a call that does no harm when repeated.
    pub async fn call<T, F>(&self, call: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut retry_window = RetryWindow::new(self.suite.retry_window);
        loop {
            match call().await {
                Err(error) if retry_window.waits_out(&error).await => {}
                outcome => return outcome,
            }
        }
    }

    /// The whole zone but for its SOA, whose serial moves.
    pub async fn read(&self) -> Result<(State, Option<Version>)> {
        let Snapshot { mut sets, version } = self
            .call(|| self.provider.read(self.zone))
            .await
            .context("read")?;
        sets.retain(|set| set.rtype != RecordType::Soa);
        let count = sets.len();
        let state = plan::state(sets);
        ensure!(state.len() == count, "read gave some set twice");
        Ok((state, version))
    }

    pub async fn refresh(&mut self) -> Result<()> {
        (self.mirror, self.version) = self.read().await?;
        self.mirror.retain(|key, _| !self.foreign.contains_key(key));
        Ok(())
    }

    /// The sets as they will be stored, or why they cannot be. A TTL of 0 stands for none.
    pub async fn try_adjust(&self, sets: &[RecordSet]) -> Result<Result<Vec<RecordSet>, String>> {
        let by_name = || sets.chunk_by(|a, b| a.name == b.name);
        let mut claims: Vec<(Name, Claim)> = by_name()
            .map(|sets| (sets[0].name.clone(), sets.iter().map(wanted).collect()))
            .collect();
        if self.can.adjusts {
            let results = self
                .call(|| self.provider.adjust(self.zone, &claims))
                .await
                .context("adjust")?;
            ensure!(
                results.len() == claims.len(),
                "adjust gave {} results for {} claims",
                results.len(),
                claims.len()
            );
            for ((name, claim), result) in claims.iter_mut().zip(results) {
                match result {
                    Ok(adjusted) if adjusted.is_empty() => {
                        bail!("adjust left nothing of {name}, and gave no reason")
                    }
                    Ok(adjusted) => *claim = adjusted,
                    Err(why) => return Ok(Err(format!("{name}: {why}"))),
                }
            }
        }
        let sets = claims
            .iter()
            .flat_map(|(name, claim)| claim.iter().map(|set| stored(name, set, self.can)));
        Ok(Ok(sets.collect()))
    }

    pub async fn adjust(&self, sets: &[RecordSet]) -> Result<Vec<RecordSet>> {
        self.try_adjust(sets)
            .await?
            .map_err(|why| anyhow!("adjust refused {why}"))
    }

    /// Makes these the only sets that the suite has in the zone, and checks that a read shows just
    /// that.
    pub async fn publish(&mut self, sets: &[RecordSet]) -> Result<()> {
        let adjusted = self.adjust(sets).await?;
        self.store(adjusted).await
    }

    /// As [`Self::publish`], for sets that are already adjusted.
    pub async fn store(&mut self, sets: Vec<RecordSet>) -> Result<()> {
        let wanted = plan::state(sets);
        self.converge(&wanted).await?;
        self.expect(&wanted).await
    }

    pub async fn expect(&self, ours: &State) -> Result<()> {
        let expected = self
            .foreign
            .clone()
            .into_iter()
            .chain(ours.clone())
            .collect();
        ensure_same(&self.read().await?.0, &expected, "the zone")
    }

    pub async fn converge(&mut self, wanted: &State) -> Result<()> {
        let mut groups = plan::groups(plan::changes(&self.mirror, wanted));
        let mut retry_window = RetryWindow::new(self.suite.retry_window);
        while !groups.is_empty() {
            let batch: Vec<_> = groups
                .drain(..plan::batch_length(&groups, self.can))
                .collect();
            match self
                .provider
                .apply(self.zone, &batch, self.version.as_ref())
                .await
            {
                Ok(receipt) => {
                    self.note(&batch, receipt).await?;
                    retry_window = RetryWindow::new(self.suite.retry_window);
                }
                Err(error) if retry_window.waits_out(&error).await => {
                    self.refresh().await?;
                    groups = plan::groups(plan::changes(&self.mirror, wanted));
                }
                Err(error) => bail!("apply failed as {:?}: {error}", error.kind),
            }
        }
        Ok(())
    }

    async fn note(&mut self, batch: &[ChangeGroup], receipt: Receipt) -> Result<()> {
        for change in batch.iter().flat_map(ChangeGroup::in_order) {
            self.mirror.remove(&plan::key(change.set()));
            self.mirror
                .extend(change.after().map(|set| (plan::key(set), set.clone())));
        }
        for set in receipt.stored {
            let written = self.mirror.insert(plan::key(&set), set.clone());
            ensure!(
                written.is_some(),
                "a receipt holds {set}, which was not written"
            );
        }
        self.version = receipt.version;
        if let Some(pending) = &receipt.pending {
            self.call(|| self.provider.is_in_sync(self.zone, pending))
                .await
                .context("is_in_sync")?;
        }
        Ok(())
    }

    /// Sends changes that are meant to fail, in one call, and gives the error.
    pub async fn attempt(&self, changes: Vec<Change>) -> Option<Error> {
        let groups = plan::groups(changes);
        self.call(|| self.provider.apply(self.zone, &groups, None))
            .await
            .err()
    }
}

fn wanted(set: &RecordSet) -> WantedSet {
    let plain = WantedSet::new(
        set.rtype,
        Some(set.ttl).filter(|ttl| *ttl > 0),
        set.values.clone(),
    );
    WantedSet {
        set_id: set.set_id.clone(),
        properties: set.properties.clone(),
        ..plain
    }
}

fn stored(name: &Name, set: &WantedSet, can: &Capabilities) -> RecordSet {
    let plain = RecordSet::new(
        name.clone(),
        set.rtype,
        set.ttl.unwrap_or(can.default_ttl),
        set.values.iter().cloned(),
    );
    RecordSet {
        set_id: set.set_id.clone(),
        properties: set.properties.clone(),
        ..plain
    }
}

pub fn ensure_same(found: &State, expected: &State, what: &str) -> Result<()> {
    let changes = plan::changes(found, expected);
    let show = |set: Option<&RecordSet>| {
        set.map_or("nothing".into(), |set| {
            format!("{set} {:?}", set.properties)
        })
    };
    let lines = changes.iter().take(5).map(|change| {
        format!(
            "\n  found {}\n   want {}",
            show(change.before()),
            show(change.after())
        )
    });
    ensure!(
        changes.is_empty(),
        "{} sets are wrong in {what}:{}",
        changes.len(),
        lines.collect::<String>()
    );
    Ok(())
}
