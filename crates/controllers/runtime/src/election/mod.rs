//! Elects one leader by a Lease.
//!
//! Replicas of release 0.1.0 shard the zones instead. Each has a Lease with the annotation
//! [`SHARE`], and takes whichever zones no other such Lease claims, whoever leads. Two rules keep a
//! rolling upgrade or a rollback from giving a zone two writers:
//!
//! - No term starts while such a replica is live.
//! - The leader also holds the Lease [`FENCE`], which they read as a claim to every zone.
//!
//! Each side writes its Lease before it lists the other's, so at least one sees the other.

mod leases;
#[cfg(test)]
mod tests;

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::ResourceExt;
use tokio::time::{Instant, sleep, sleep_until};
use zonewright_engine::{Engine, Leadership};
use zonewright_kube::ApiErrorKind;
use zonewright_retry::within;

use self::leases::{LeaseApi, Leases};
use crate::{Leader, Result, Startup};

/// The name of the leader's Lease, in the operator's namespace.
pub const LEASE: &str = "zonewright";
/// Not an annotation on the leader's Lease, where a sharding replica would keep it when it leads.
const FENCE: &str = "zonewright-fence";
/// A sharding replica takes any value that is not its own JSON for a claim to every zone.
const SHARE: &str = "zonewright.dev/share";

/// Short enough that the successor of a killed leader reads the zones and writes within 15 s.
const LEASE_DURATION: Duration = Duration::from_secs(12);
/// The leader stops this long after its last renewal, which leaves its last calls time to land.
const RENEW_DEADLINE: Duration = Duration::from_secs(9);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// How often a standby lists the Leases. Released charts grant no right to watch them.
const POLL_EVERY: Duration = Duration::from_millis(250);
/// How long a leader that is told to stop waits for its writes in flight.
const DRAIN_DEADLINE: Duration = Duration::from_millis(750);
const CALL_DEADLINE: Duration = Duration::from_secs(5);

pub struct Election<A> {
    api: A,
    leader: Leader,
    engine: Engine,
    identity: String,
    /// The key and value of an annotation for the leader's Lease.
    annotation: (String, String),
    leases: Leases,
    /// Until when the last renewal of both Leases is good.
    held_until: Option<Instant>,
}

fn is_a_sharding_replicas(lease: &Lease) -> bool {
    lease.annotations().contains_key(SHARE) && lease.name_any() != FENCE
}

impl<A: LeaseApi> Election<A> {
    /// From now on, `engine` writes only while this replica leads.
    pub fn new(
        api: A,
        leader: Leader,
        engine: Engine,
        pod: &str,
        annotation: (String, String),
    ) -> Self {
        engine.set_leadership(Leadership::None);
        let identity = format!("{pod}_{:016x}", fastrand::u64(..));
        Self {
            api,
            leader,
            engine,
            identity,
            annotation,
            leases: Leases::new(),
            held_until: None,
        }
    }

    /// Takes part until the future is dropped.
    pub async fn campaign(&mut self, startup: &Startup) {
        let mut was_failing = false;
        loop {
            let round = self.round(startup.is_open()).await;
            if let Some(error) = round
                .as_ref()
                .err()
                .filter(|error| error.kind != ApiErrorKind::Conflict && !was_failing)
            {
                tracing::warn!("cannot hold a Lease, without which nothing is written: {error}");
            }
            was_failing = round.is_err();
            let next = round.unwrap_or_else(|_| Instant::now() + POLL_EVERY);
            tokio::select! {
                () = sleep_until(next) => {}
                () = startup.opened(), if !startup.is_open() => {}
            }
        }
    }

    /// Gives the engine's writes a moment to finish, cuts off the rest, and hands the lead on.
    pub async fn resign(&mut self, drained: impl Future<Output = ()>) {
        tokio::select! {
            () = drained => {}
            () = sleep(DRAIN_DEADLINE) => {}
        }
        self.stand_by(None);
        if within(CALL_DEADLINE, self.release()).await.is_err() {
            tracing::warn!("cannot release our Leases; they expire within {LEASE_DURATION:?}");
        }
    }

    /// Returns when the next round is due. A replica whose caches are not filled only starts the
    /// clock on the Leases, so that it keeps the lead from no other.
    async fn round(&mut self, is_ready: bool) -> Result<Instant> {
        self.list().await?;
        let holder = self
            .leases
            .live()
            .find(|(lease, ..)| lease.name_any() == LEASE);
        let is_ours = holder.is_some_and(|(_, holder, _)| holder == self.identity);
        let other = holder
            .filter(|_| !is_ours)
            .map(|(_, holder, expires)| (pod_of(holder).to_owned(), expires));
        let is_sharded = !self.leader.is_leading()
            && self
                .leases
                .live()
                .any(|(lease, ..)| is_a_sharding_replicas(lease));
        if other.is_some() || is_sharded || !is_ready {
            self.stand_by(other);
            return Ok(Instant::now() + POLL_EVERY);
        }
        let sent = Instant::now();
        let renew_lease = self.renew(LEASE, self.annotation.clone());
        if !is_ours {
            // Of several candidates, only the winner goes on to the fence.
            renew_lease.await?;
            self.held_until = None;
            return Ok(sent);
        }
        // Side by side, so that both outlast an API server that takes seconds for each call.
        tokio::try_join!(renew_lease, self.renew(FENCE, (SHARE.into(), "all".into())))?;
        let was_fenced = self.held_until.is_some_and(|until| Instant::now() < until);
        let until = sent + RENEW_DEADLINE;
        self.held_until = Some(until);
        if !was_fenced {
            return Ok(sent);
        }
        // The engine first, so that no controller sees a term while the engine trusts old mirrors.
        self.engine.set_leadership(Leadership::Until(until));
        if self.leader.lead_until(until) {
            tracing::info!(identity = self.identity, "leading");
        }
        if let Some(spent) = self
            .leases
            .expired()
            .find(|lease| is_a_sharding_replicas(lease))
            && let Err(error) = within(RENEW_EVERY, self.api.remove(spent)).await
        {
            tracing::debug!("a spent Lease stays: {error}");
        }
        Ok(sent + RENEW_EVERY)
    }

    async fn list(&mut self) -> Result<()> {
        let asked = Instant::now();
        let listed = within(CALL_DEADLINE, self.api.list()).await?;
        self.leases.update(listed, asked);
        Ok(())
    }

    fn stand_by(&mut self, other: Option<(String, Instant)>) {
        self.held_until = None;
        self.engine.set_leadership(Leadership::None);
        if self.leader.stand_by(other) {
            tracing::info!(identity = self.identity, "stepping down");
        }
    }

    /// Writes the Lease, as last listed, in our name.
    async fn renew(&self, name: &str, (key, value): (String, String)) -> Result<()> {
        let mut lease = self.leases.listed(name).cloned().unwrap_or_default();
        lease.metadata.name = Some(name.to_owned());
        lease.annotations_mut().insert(key, value);
        let spec = lease.spec.get_or_insert_default();
        spec.renew_time = Some(MicroTime(jiff::Timestamp::now()));
        spec.lease_duration_seconds = Some(LEASE_DURATION.as_secs() as i32);
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time.clone_from(&spec.renew_time);
            spec.lease_transitions = Some(
                spec.lease_transitions
                    .map_or(0, |count| count.saturating_add(1)),
            );
        }
        within(CALL_DEADLINE, self.api.put(lease)).await.map(drop)
    }

    /// The fence goes first, so that a successor's renewal of the fence does not race with ours.
    async fn release(&mut self) -> Result<()> {
        loop {
            self.list().await?;
            let mut held = [FENCE, LEASE]
                .into_iter()
                .filter_map(|name| self.leases.listed(name));
            let Some(mut lease) = held
                .find(|lease| leases::holder(lease) == Some(&self.identity))
                .cloned()
            else {
                return Ok(());
            };
            lease.spec.get_or_insert_default().holder_identity = None;
            match self.api.put(lease).await {
                // A conflict means that a renewal which was cut short has landed since.
                Err(error) if error.kind != ApiErrorKind::Conflict => return Err(error),
                _ => {}
            }
        }
    }
}

fn pod_of(identity: &str) -> &str {
    identity.rsplit_once('_').map_or(identity, |(pod, _)| pod)
}
