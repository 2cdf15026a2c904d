//! Connects to the provider, and keeps the engine's list of zones fresh.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use zonewright_catalog::flags::{Context, Wiring};
use zonewright_core::{Audience, ExternalDnsRules, Outcome, Reason, Rules, ZoneConfig, ZoneId};
use zonewright_engine::{Account, Backend, Engine, Verify, ZoneSetup};
use zonewright_provider::{Error, ErrorKind, Provider, Zone};
use zonewright_retry::{Backoff, Retries, within};

use super::flags::OwnershipSettings;

/// How often files of credentials are looked at, and zones are listed while there are none.
const POLL_INTERVAL: Duration = Duration::from_secs(5);
const CONNECT_DEADLINE: Duration = Duration::from_secs(60);
/// The longest pause that a provider can ask for.
const LONGEST_WAIT: Duration = Duration::from_secs(900);

/// How the discovery of zones stands.
#[derive(Clone, Debug, Default)]
pub(super) struct Discovery {
    /// How many the engine was last given; `None` before the first list.
    pub(super) found: Option<usize>,
    /// Why the last try failed.
    pub(super) error: Option<Error>,
    pub(super) failures: u64,
    pub(super) failures_in_a_row: u32,
}

/// A zone that has been listed, and is not known to be gone.
struct KnownZone {
    /// The connection that last listed it.
    account: Arc<Account>,
    is_listed: bool,
}

pub(super) struct ZoneLister {
    pub(super) wiring: &'static Wiring,
    pub(super) context: Context,
    pub(super) ownership: OwnershipSettings,
    pub(super) interval: Duration,
    pub(super) engine: Engine,
    pub(super) discovery: watch::Sender<Discovery>,
}

impl ZoneLister {
    /// Ends only if the flags cannot work.
    pub(super) async fn keep_fresh(self) -> anyhow::Result<Infallible> {
        let mut account = None;
        let mut known = BTreeMap::new();
        let mut retries = Retries::new(Backoff::RECONNECT);
        loop {
            match self.refresh(&mut account, &mut known).await {
                Ok(count) => {
                    retries.reset();
                    self.discovery.send_modify(|discovery| {
                        *discovery = Discovery {
                            found: Some(count),
                            failures: discovery.failures,
                            ..Discovery::default()
                        }
                    });
                    self.rest(if count == 0 {
                        POLL_INTERVAL.min(self.interval)
                    } else {
                        self.interval
                    })
                    .await;
                }
                Err(error) => {
                    let error = error.downcast::<Error>()?;
                    // Before there is a provider, these mean that the flags are wrong.
                    if account.is_none()
                        && matches!(error.kind, ErrorKind::Refused | ErrorKind::Unsupported)
                    {
                        return Err(error.into());
                    }
                    let asked = error.retry_after.unwrap_or_default().min(LONGEST_WAIT);
                    self.report(error);
                    tokio::join!(retries.pause(), sleep(asked));
                }
            }
        }
    }

    async fn rest(&self, period: Duration) {
        let until = Instant::now() + period;
        while Instant::now() < until && !self.context.files_changed() {
            tokio::time::sleep_until(until.min(Instant::now() + POLL_INTERVAL)).await;
        }
    }

    fn report(&self, error: Error) {
        self.discovery.send_modify(|discovery| {
            // Said again now and then, for whoever looks at the end of the log of a pod that does
            // nothing.
            if discovery.error.as_ref() != Some(&error) || discovery.failures_in_a_row % 12 == 0 {
                tracing::warn!("waiting for the DNS provider: {error}");
            }
            discovery.failures += 1;
            discovery.failures_in_a_row += 1;
            discovery.error = Some(error);
        });
    }

    /// A missed deadline is the provider's error, so that [`Self::keep_fresh`] tries again.
    async fn connect(&self) -> anyhow::Result<Arc<dyn Provider>> {
        within(CONNECT_DEADLINE, async {
            Ok::<_, Error>((self.wiring.connect)(&self.context).await)
        })
        .await?
    }

    /// Returns how many zones there are.
    async fn refresh(
        &self,
        kept: &mut Option<Arc<Account>>,
        known: &mut BTreeMap<Zone, KnownZone>,
    ) -> anyhow::Result<usize> {
        if kept.is_some() && self.context.files_changed() {
            tracing::info!("the provider's credentials have changed");
            *kept = None;
        }
        let account = match kept {
            Some(account) => account,
            None => kept.insert(Account::new(self.connect().await?)),
        };
        let mut rules = self.ownership.rules.clone();
        let theirs = account.domain_filter().await?;
        rules
            .likely_apexes
            .extend(theirs.iter().flat_map(|filter| filter.included()).cloned());
        rules.filters.extend(theirs);
        rules.fills_every_private_zone = self.wiring.fills_every_private_zone;

        let mut zones = account.list_zones().await?;
        zones.retain(|zone| {
            rules
                .filters
                .iter()
                .all(|filter| filter.selects_zone(&zone.apex))
        });
        self.context.keep_chosen_ids(&mut zones)?;
        zones.sort();
        let listed_before = known
            .iter()
            .filter(|(_, known)| known.is_listed)
            .map(|(zone, _)| zone);
        if self.discovery.borrow().found.is_none() || !listed_before.eq(&zones) {
            announce(&zones);
        }
        self.review_unlisted(known, &zones).await;
        known.extend(zones.iter().map(|zone| {
            (
                zone.clone(),
                KnownZone {
                    account: account.clone(),
                    is_listed: true,
                },
            )
        }));
        let rules = Arc::new(rules);
        self.engine.set_zones(
            known
                .iter()
                .map(|(zone, known)| self.setup(zone, known, &rules))
                .collect(),
        );
        Ok(zones.len())
    }

    /// A listing that lacks a zone proves nothing, since other credentials see other zones.
    /// Dropping the zone would forget what we owe it, and send its names to the zone above.
    async fn review_unlisted(&self, known: &mut BTreeMap<Zone, KnownZone>, listed: &[Zone]) {
        for (zone, entry) in std::mem::take(known) {
            if listed.iter().any(|other| other.id == zone.id) {
                continue;
            }
            let is_unused = entry.is_listed
                && self
                    .engine
                    .zone_report(&id_of(&zone))
                    .is_some_and(|report| report.emptied);
            if is_unused || is_gone(&zone, &entry.account).await {
                continue;
            }
            if entry.is_listed {
                tracing::warn!("{}", unlisted(&zone).message);
            }
            known.insert(
                zone,
                KnownZone {
                    is_listed: false,
                    ..entry
                },
            );
        }
    }

    fn setup(&self, zone: &Zone, known: &KnownZone, rules: &Arc<ExternalDnsRules>) -> ZoneSetup {
        let config = ZoneConfig {
            id: id_of(zone),
            apex: zone.apex.clone(),
            view: None,
            provider: None,
            audience: Audience::Everyone,
            writer: self.ownership.writer.clone(),
            rules: Rules::ExternalDns(rules.clone()),
            default_ttl: None,
            retiring: false,
            retaining: false,
        };
        let backend = match known.is_listed {
            true => Backend::Ready {
                account: known.account.clone(),
                zone: zone.clone(),
            },
            false => Backend::Waiting(unlisted(zone)),
        };
        // ExternalDNS sends no DNS queries, so network policies made for it let none through.
        ZoneSetup {
            verify: Verify::Off,
            ..ZoneSetup::new(config, backend)
        }
    }
}

fn id_of(zone: &Zone) -> ZoneId {
    ZoneId(zone.id.as_str().into())
}

/// Whether the credentials that saw the zone are now told, when they ask for it by id, that there
/// is none.
async fn is_gone(zone: &Zone, account: &Account) -> bool {
    let looked = match account.capabilities().reads_names {
        true => account
            .read_names(zone, std::slice::from_ref(&zone.apex))
            .await
            .map(drop),
        false => account.read(zone).await.map(drop),
    };
    looked.is_err_and(|error| error.kind == ErrorKind::NoSuchZone)
}

fn unlisted(zone: &Zone) -> Outcome {
    let message = format!(
        "the provider no longer lists the zone {}, so its names wait; give the credentials access \
         to it again, or restart zonewright if the zone is meant to be left",
        zone.apex
    );
    Outcome::new(Reason::ProviderUnavailable, message)
}

fn announce(zones: &[Zone]) {
    const SHOWN: usize = 20;
    let mut names: Vec<_> = zones
        .iter()
        .take(SHOWN)
        .map(|zone| zone.apex.fqdn())
        .collect();
    names.extend((zones.len() > SHOWN).then(|| format!("and {} more", zones.len() - SHOWN)));
    if names.is_empty() {
        tracing::warn!(
            "the provider has no zone that passes the filters; create one, or see --domain-filter"
        );
    } else {
        tracing::info!("managing {}", names.join(" "));
    }
}
