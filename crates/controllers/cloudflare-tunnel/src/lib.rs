//! The CloudflareTunnel controller.
//!
//! ```text
//! sources -> exposures --+-> usage -> rules -> Cloudflare -> token -> Secret, Deployment
//!    ^         engine ---+                         |
//!    +------------- status.tunnelID <--------------+
//! ```
//!
//! A tunnel that we create has the object's identity in its name. So it is found again after any
//! crash, and no other is ever deleted. A rule, the tunnel and its workload go only when the
//! engine's gate finds no record that needs them.

mod account;
mod deletion;
mod gated;
mod remote;
mod rules;
mod usage;
mod workload;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use tokio::time::Instant;
use zonewright_api::condition::{self, ConditionReason, ConditionUpdate, READY};
use zonewright_api::tunnel::{INGRESS_PROGRAMMED, ON_DEMAND_LABEL};
use zonewright_api::{
    CLEANUP_FINALIZER, CloudflareTunnel, CloudflareTunnelSpec, CloudflareTunnelStatus,
};
use zonewright_core::{ObjectRef, Reason};
use zonewright_kube::ApiError;

use self::remote::Remote;
use self::usage::Usage;
use self::workload::Workload;
use zonewright_catalog::outcome_of;
use zonewright_runtime::{Key, Lifecycle, Next, Queue, Result, SyncGuard, target};
use zonewright_zones::Context;

/// Changes that come this close together cost one write.
const GATHER: Duration = Duration::from_millis(200);
/// For what no watch tells us of.
const SOON: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(10);
/// How long a tunnel that was made on demand outlasts its last user, so that a replacement finds it
/// running.
const GRACE: Duration = Duration::from_secs(15);

struct Tunnels {
    context: Arc<Context>,
    queue: Queue,
    /// Each is taken out while its tunnel is reconciled.
    memories: Mutex<HashMap<Key, Memory>>,
}

#[derive(Default)]
struct Memory {
    workload: Option<Workload>,
    remote: Option<Remote>,
    unused_since: Option<Instant>,
}

/// One look at one tunnel, by the leader.
struct Reconcile<'a> {
    context: &'a Context,
    queue: &'a Queue,
    key: &'a Key,
    tunnel: CloudflareTunnel,
    memory: &'a mut Memory,
    /// What `IngressProgrammed` is to read, once that is known.
    ingress: Option<ConditionUpdate>,
}

/// Why a pass ended early.
enum Halt {
    /// What `Ready` reads, and when to try again.
    Wait(ConditionUpdate, Duration),
    Cluster(ApiError),
}

impl From<ApiError> for Halt {
    fn from(error: ApiError) -> Self {
        Self::Cluster(error)
    }
}

impl From<zonewright_provider::Error> for Halt {
    fn from(error: zonewright_provider::Error) -> Self {
        Self::Wait(
            (&outcome_of(&error)).into(),
            error.retry_after.unwrap_or_default().max(RETRY),
        )
    }
}

pub fn run(context: Arc<Context>) -> impl Future<Output = ()> {
    // A DNSProvider must not be let go before its tunnels are known.
    let guard = context.startup.guard();
    follow(context, guard)
}

async fn follow(context: Arc<Context>, guard: SyncGuard) {
    let tunnels = &Tunnels {
        context: context.clone(),
        queue: Queue::default(),
        memories: Mutex::default(),
    };
    let changed =
        |key: &Key, old: Option<&Arc<CloudflareTunnel>>, new: Option<&Arc<CloudflareTunnel>>| {
            // Our own news of a failure must not cut short the pause after it.
            let gist = |tunnel: &Arc<CloudflareTunnel>| {
                let metadata = &tunnel.metadata;
                (
                    metadata.uid.clone(),
                    metadata.generation,
                    metadata.is_abandoned(),
                    metadata.labels.clone(),
                )
            };
            if old.map(gist) != new.map(gist) {
                tunnels.queue.add(key.clone());
            }
            context.provider_queue.extend(
                old.into_iter()
                    .chain(new)
                    .filter_map(|tunnel| account::pinned(tunnel)),
            );
        };
    let follow =
        context
            .tunnels
            .follow_whole(context.api().clone(), target("cloudflaretunnels"), changed);
    let work = async {
        context.tunnels.tried().await;
        drop(guard);
        tokio::join!(
            context.startup.opened(),
            context.tunnels.synced(),
            context.providers.synced()
        );
        tokio::join!(
            tunnels.follow_users(),
            context
                .leader
                .on_election(|| tunnels.queue.extend(tunnels.all_keys())),
            tunnels
                .queue
                .run("CloudflareTunnel", usize::MAX, |key| tunnels.reconcile(key)),
        );
    };
    tokio::join!(follow, work);
}

impl Tunnels {
    /// The tunnels that exist, and those that are asked for.
    fn all_keys(&self) -> BTreeSet<Key> {
        let mut keys: BTreeSet<_> = self.context.cluster.with_index(|index| {
            index
                .exposures()
                .values()
                .flatten()
                .map(usage::key)
                .collect()
        });
        keys.extend(self.context.tunnels.keys());
        keys
    }

    /// Queues a tunnel when what is asked of it changes, or what the engine says of an object that
    /// uses it.
    async fn follow_users(&self) {
        let mut changes = self.context.cluster.changes();
        let mut reports = self.context.engine.subscribe();
        let mut revision = None;
        let mut known = HashMap::<ObjectRef, BTreeSet<Key>>::new();
        let queue = |keys: &BTreeSet<Key>| {
            for key in keys.iter() {
                self.queue.add_after(key.clone(), GATHER);
            }
        };
        let mut digests = HashMap::new();
        loop {
            self.context.cluster.with_index(|index| {
                if revision.replace(index.exposures_revision()) != revision {
                    let old = std::mem::replace(&mut digests, usage::digests(index));
                    let differs = |key: &&Key| old.get(*key) != digests.get(*key);
                    queue(
                        &old.keys()
                            .chain(digests.keys())
                            .filter(differs)
                            .cloned()
                            .collect(),
                    );
                    let users = index.exposures().iter();
                    known = users
                        .map(|(object, all)| (object.clone(), all.iter().map(usage::key).collect()))
                        .collect();
                }
            });
            tokio::select! {
                Ok(()) = changes.changed() => {}
                changed = reports.next() => changed.objects.iter().filter_map(|object| known.get(object)).for_each(queue),
            }
        }
    }

    async fn reconcile(&self, key: Key) -> Result<Next> {
        let context = &*self.context;
        let mut memory = self.memories.lock().remove(&key).unwrap_or_default();
        if !context.leader.is_leading() {
            return Ok(Next::OnChange);
        }
        // Its status says which rules to hold, so the cache's copy is not fresh enough.
        let result = match context.writer.get::<CloudflareTunnel>(&key).await {
            Ok(None) => return self.make_on_demand(&key).await,
            Ok(Some(tunnel)) => {
                Reconcile {
                    context,
                    queue: &self.queue,
                    key: &key,
                    tunnel,
                    memory: &mut memory,
                    ingress: None,
                }
                .run()
                .await
            }
            Err(error) => Err(error),
        };
        self.memories.lock().insert(key, memory);
        result
    }

    async fn make_on_demand(&self, key: &Key) -> Result<Next> {
        if Usage::read(&self.context, key, &CloudflareTunnelStatus::default()).on_demand {
            let mut tunnel = CloudflareTunnel::new(&key.name, CloudflareTunnelSpec::default());
            tunnel.metadata.namespace = Some(key.namespace.to_string());
            tunnel
                .labels_mut()
                .insert(ON_DEMAND_LABEL.into(), "true".into());
            self.context.writer.create(&tunnel).await?;
        }
        Ok(Next::OnChange)
    }
}

impl Reconcile<'_> {
    async fn run(mut self) -> Result<Next> {
        let usage = Usage::read(self.context, self.key, &self.status());
        let is_deleting = self.tunnel.metadata.is_deleting();
        if is_deleting && (usage.users.is_empty() || !self.must_clean_up()) {
            return self.finish().await;
        }
        if self.time_left(&usage) == Some(Duration::ZERO) {
            return self
                .context
                .writer
                .delete(&self.tunnel)
                .await
                .map(|()| Next::OnChange);
        }
        let (mut ready, pause) = match self.keep(&usage).await {
            Ok(pause) => (self.readiness(), pause),
            Err(Halt::Wait(update, pause)) => {
                self.ingress.get_or_insert_with(|| update.clone());
                (update, pause)
            }
            Err(Halt::Cluster(error)) if error.is_routine() => return Err(error),
            Err(Halt::Cluster(error)) => (workload::refused(&error), RETRY),
        };
        let expiry = self.time_left(&usage);
        if is_deleting {
            ready = deletion::in_use(usage.users);
        }
        self.report(ready).await?;
        Ok(Next::After(expiry.into_iter().fold(pause, Duration::min)))
    }

    /// Brings everything in line, and returns how long that is good for.
    async fn keep(&mut self, usage: &Usage) -> Result<Duration, Halt> {
        let (provider, account) = account::choose(self.context, &self.tunnel)?;
        let workload = self
            .memory
            .workload
            .get_or_insert_with(|| Workload::watch(self.context, self.key, self.queue));
        workload.check(&self.tunnel).await?;
        self.context
            .writer
            .set_finalizer(&mut self.tunnel, CLEANUP_FINALIZER, true)
            .await?;
        self.note(|status| status.provider = Some(provider.to_string()))
            .await?;
        let remote = self.keep_remote(&account, usage).await?;
        if let Some(workload) = &self.memory.workload {
            workload
                .keep(&self.context.writer, &self.tunnel, &remote.token)
                .await?;
        }
        Ok(if usage.awaits_news {
            SOON
        } else {
            remote.good_for
        })
    }

    /// For an unused tunnel that the operator made and nobody has edited: until it is deleted.
    fn time_left(&mut self, usage: &Usage) -> Option<Duration> {
        let is_ours = self.tunnel.labels().contains_key(ON_DEMAND_LABEL)
            && self.tunnel.spec == Default::default();
        let since = self.memory.unused_since.unwrap_or_else(Instant::now);
        // With its status lost, only the rules show that the gate keeps some hostname.
        let has_rules = self
            .memory
            .remote
            .as_ref()
            .is_some_and(Remote::has_hostnames);
        self.memory.unused_since =
            (is_ours && usage.users.is_empty() && !has_rules).then_some(since);
        self.memory
            .unused_since
            .map(|since| GRACE.saturating_sub(since.elapsed()))
    }

    fn readiness(&self) -> ConditionUpdate {
        match (&self.ingress, &self.memory.remote) {
            (Some(ingress), _) if !ingress.holds() => ingress.clone(),
            (_, Some(remote)) if remote.tunnel.is_connected() => {
                ConditionUpdate::yes(ConditionReason::Ready, "the tunnel is connected")
            }
            (_, Some(_)) => {
                let name = workload::name(self.key);
                ConditionUpdate::no(
                    ConditionReason::NotConnected,
                    format!("no cloudflared is connected; see the Deployment {name}"),
                )
            }
            _ => ConditionUpdate::no(Reason::Pending, ""),
        }
    }

    fn status(&self) -> CloudflareTunnelStatus {
        self.tunnel.status.clone().unwrap_or_default()
    }

    /// Writes the status, if `edit` changes it.
    async fn note(&mut self, edit: impl FnOnce(&mut CloudflareTunnelStatus)) -> Result<()> {
        let mut status = self.status();
        edit(&mut status);
        if status != self.status() {
            let edited = CloudflareTunnel {
                status: Some(status),
                ..self.tunnel.clone()
            };
            self.tunnel = self.context.writer.replace_status(&edited).await?;
        }
        Ok(())
    }

    async fn report(&mut self, ready: ConditionUpdate) -> Result<()> {
        let old = self.status().conditions;
        let observed = self.tunnel.metadata.observed();
        let ingress = self.ingress.take();
        // What was written stands while a new process finds its feet.
        if ready.reason == Reason::Pending
            && condition::current(&old, READY, observed.generation).is_some()
        {
            return Ok(());
        }
        self.note(|status| {
            condition::set(&mut status.conditions, READY, Some(ready), observed);
            condition::set(
                &mut status.conditions,
                INGRESS_PROGRAMMED,
                ingress,
                observed,
            );
        })
        .await?;
        self.context.events.on_transition(
            self.tunnel.object_ref(&()),
            &old,
            &self.status().conditions,
        );
        Ok(())
    }
}
