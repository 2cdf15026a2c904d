//! The DNSProvider controller: keeps a connection for each, with its status and finalizers.

mod protection;
mod secrets;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use tokio::time::Instant;
use zonewright_api::condition::{self, ConditionReason, ConditionUpdate, READY};
use zonewright_api::{ABANDON_ANNOTATION, DNSProvider};
use zonewright_core::{Outcome, Reason};

pub use self::protection::track_secrets;
use self::secrets::SecretWatches;
use crate::{Context, Metrics, ProviderKey, zones};
use zonewright_catalog::{Connection, Secrets, outcome_of};
use zonewright_runtime::{Key, Lifecycle, Next, Queue, Result, json_digest, target};

const CHECK_WORKING: Duration = Duration::from_secs(300);
/// While the provider, or any zone of it, is in trouble.
const CHECK_TROUBLED: Duration = Duration::from_secs(10);

struct Accounts {
    context: Arc<Context>,
    metrics: Metrics,
    watches: SecretWatches,
    known: Mutex<HashMap<Key, Known>>,
}

#[derive(Clone)]
struct Known {
    /// Of the spec and the Secrets that the connection was made from.
    digest: u64,
    checked: Option<(ConditionUpdate, Instant)>,
}

pub async fn run(context: Arc<Context>, metrics: Metrics) {
    let accounts = Accounts {
        context: context.clone(),
        metrics,
        watches: SecretWatches::default(),
        known: Mutex::default(),
    };
    let queue = &context.provider_queue;
    let sweeps = Queue::default();
    let follow = context.providers.follow_whole(
        context.api().clone(),
        target("dnsproviders"),
        |key, _, _| queue.add(key.clone()),
    );
    let work = async {
        // Whether a provider is in use depends on the objects of other controllers too, such as
        // tunnels.
        tokio::join!(
            context.providers.synced(),
            context.zones.synced(),
            context.cluster.synced(),
            context.startup.guards_dropped()
        );
        tokio::join!(
            // No limit, so that providers that hang cannot starve the others.
            queue.run("DNSProvider", usize::MAX, |key| accounts.reconcile(key)),
            sweeps.run("the unused Secrets", 1, |_| accounts.sweep()),
        );
    };
    let review = || {
        queue.extend(context.providers.keys());
        sweeps.add(Key::new("*", "*"));
    };
    // What was held for an object that could not be decoded may be free now.
    let follow_undecodable = async {
        let mut providers = context.providers.watch_undecodable();
        let mut zones = context.zones.watch_undecodable();
        loop {
            tokio::select! {
                _ = providers.changed() => review(),
                _ = zones.changed() => review(),
            }
        }
    };
    tokio::join!(
        follow,
        work,
        context.leader.on_election(review),
        follow_undecodable
    );
}

impl Accounts {
    async fn reconcile(&self, key: Key) -> Result<Next> {
        let context = &*self.context;
        let Some(provider) = context.providers.get(&key) else {
            self.known.lock().remove(&key);
            context.set_client(&ProviderKey::provider(&key), None);
            return self
                .drop_secrets(&key, &BTreeSet::new())
                .await
                .map(|()| Next::OnChange);
        };
        let mut provider = DNSProvider::clone(&provider);
        let names = provider.spec.secret_names();
        let mut secrets = self.watches.read(context, &key, &names).await;
        if let Ok(secrets) = &mut secrets {
            secrets.retain(|_, secret| context.settings.may_send(secret));
        }
        if let Ok(secrets) = &secrets {
            for name in names.iter() {
                self.metrics
                    .set_secret_absent(&key, name, Some(!secrets.contains_key(name)));
            }
        }
        self.connect(&key, &provider, &secrets).await;
        self.drop_secrets(&key, &names).await?;
        if !context.leader.is_leading() {
            return Ok(Next::OnChange);
        }
        let protected =
            protection::protect(context, &mut provider, &secrets.unwrap_or_default()).await;
        let (ready, next) = match &protected {
            Err(error) if error.is_routine() => return protected.map(|_| Next::OnChange),
            Ok(false) if provider.metadata.is_deleting() => return Ok(Next::OnChange),
            _ if provider.metadata.is_deleting() => self.in_use(&provider),
            _ => self.check(&key).await,
        };
        self.write_status(provider, ready).await?;
        protected.map(|_| next)
    }

    async fn sweep(&self) -> Result<Next> {
        if self.context.leader.is_leading() {
            protection::release_forgotten(&self.context).await?;
        }
        Ok(Next::OnChange)
    }

    /// Stops watching the Secrets that the provider no longer names.
    async fn drop_secrets(&self, key: &Key, named: &BTreeSet<String>) -> Result<()> {
        for name in self.watches.used_by(key).difference(named) {
            // The provider may have been forced away, and its status with it.
            if self.context.leader.is_leading() {
                protection::release_secret(
                    &self.context,
                    &Key::new(key.namespace.clone(), name.as_str()),
                )
                .await?;
            }
            self.watches.stop(key, name);
            self.metrics.set_secret_absent(key, name, None);
        }
        Ok(())
    }

    /// Offers a new connection if the spec or a Secret has changed.
    async fn connect(&self, key: &Key, provider: &DNSProvider, secrets: &Result<Secrets, Outcome>) {
        let data = secrets.as_ref().map(|secrets| {
            secrets
                .values()
                .map(|secret| &secret.data)
                .collect::<Vec<_>>()
        });
        let digest = json_digest((&provider.spec, data));
        if self
            .known
            .lock()
            .get(key)
            .is_some_and(|known| known.digest == digest)
        {
            return;
        }
        let client = match secrets {
            Ok(secrets) => self
                .context
                .settings
                .connect(provider, secrets)
                .await
                .map(Arc::new),
            Err(outcome) => Err(outcome.clone()),
        };
        self.known.lock().insert(
            key.clone(),
            Known {
                digest,
                checked: None,
            },
        );
        self.context
            .set_client(&ProviderKey::provider(key), Some(client));
    }

    /// Whether the provider answers, as of the last time that asking was due.
    async fn check(&self, key: &Key) -> (ConditionUpdate, Next) {
        let holder = ProviderKey::provider(key);
        let connection = match self
            .context
            .client_of(&holder)
            .unwrap_or(Err(Reason::Pending.into()))
        {
            Ok(connection) => connection,
            Err(outcome) => return ((&outcome).into(), Next::OnChange),
        };
        let has_troubled_zone = self
            .context
            .users_of(&holder)
            .iter()
            .any(|zone| zones::is_troubled(zone));
        let interval = |found: &ConditionUpdate| {
            if found.holds() && !has_troubled_zone {
                CHECK_WORKING
            } else {
                CHECK_TROUBLED
            }
        };
        let checked = self
            .known
            .lock()
            .get(key)
            .and_then(|known| known.checked.clone());
        let (found, at) = match checked {
            Some((found, at)) if at.elapsed() < interval(&found) => (found, at),
            _ => (ask(&connection).await, Instant::now()),
        };
        self.known
            .lock()
            .entry(key.clone())
            .and_modify(|known| known.checked = Some((found.clone(), at)));
        let next = Next::After(interval(&found).saturating_sub(at.elapsed()));
        (found, next)
    }

    fn in_use(&self, provider: &DNSProvider) -> (ConditionUpdate, Next) {
        let key = &Key::of(&provider.metadata);
        if let Some(why) = protection::unknown_user(&self.context, provider) {
            let remedy =
                format!("fix that, or annotate this DNSProvider with {ABANDON_ANNOTATION}=true");
            let message = format!("it may still be needed, since {why}; {remedy}");
            return (
                ConditionUpdate::no(ConditionReason::InUse, message),
                Next::After(CHECK_TROUBLED),
            );
        }
        let zones: Vec<_> = self
            .context
            .users_of(&ProviderKey::provider(key))
            .iter()
            .map(|zone| zone.name_any())
            .collect();
        let remedy =
            format!("delete them, or annotate this DNSProvider with {ABANDON_ANNOTATION}=true");
        let (kind, names) = match self.context.tunnels_of(key).iter().min() {
            Some(tunnel) if zones.is_empty() => ("CloudflareTunnels", tunnel.to_string()),
            _ => ("DNSZones", zones.join(", ")),
        };
        (
            ConditionUpdate::no(
                ConditionReason::InUse,
                format!("it works on, and goes after these {kind}: {names}; {remedy}"),
            ),
            Next::OnChange,
        )
    }

    async fn write_status(&self, mut provider: DNSProvider, ready: ConditionUpdate) -> Result<()> {
        let old = provider.status.clone().unwrap_or_default();
        let mut status = old.clone();
        status.backend = Some(provider.spec.backend_name().into());
        condition::set(
            &mut status.conditions,
            READY,
            Some(ready),
            provider.metadata.observed(),
        );
        if status != old {
            provider.status = Some(status.clone());
            self.context.writer.replace_status(&provider).await?;
            self.context.events.on_transition(
                provider.object_ref(&()),
                &old.conditions,
                &status.conditions,
            );
        }
        Ok(())
    }
}

async fn ask(connection: &Connection) -> ConditionUpdate {
    match connection.account.list_zones().await {
        Ok(_) => ConditionUpdate::yes(ConditionReason::Ready, ""),
        Err(error) => (&outcome_of(&error)).into(),
    }
}
