//! Probes the addresses that have a health check, and tells the engine which pass.
//!
//! Every replica probes, so a new leader has its verdicts at once. Until a threshold is reached,
//! and while an address cannot be probed, there is no verdict, and the engine keeps the state that
//! our mark gives the address.
//!
//! The check of a shared name is also run on the other owners' values, so that those of a dead
//! cluster go.

mod metrics;
mod probe;
mod tally;
mod target;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub use async_trait::async_trait;
pub use hyper::HeaderMap;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::sync::{Notify, Semaphore};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};
use zonewright_core::routing::Health;
use zonewright_core::{Name, ObjectRef, Rdata};
use zonewright_engine::Engine;
use zonewright_http::Egress;

use crate::metrics::Metrics;
pub use crate::tally::AddressState;
use crate::tally::Tally;
use crate::target::{Owner, Peers, Target};

const MAX_PER_NAMESPACE: usize = 1000;
const MAX_IN_ALL: usize = 5000;
/// First probes are spread over this long, so that later ones do not all come at once.
const SPREAD: Duration = Duration::from_millis(500);

/// What a check made on the word of an object in some namespace may use.
#[async_trait]
pub trait Access: Send + Sync {
    fn egress(&self, namespace: &str) -> Egress;

    /// The headers in a Secret, or why they cannot be had.
    async fn headers(&self, namespace: &str, secret: &str) -> Result<HeaderMap, String>;
}

struct Watched {
    verdict: AddressState,
    /// Stops the probing. Absent past the limits.
    running: Option<DropGuard>,
}

#[derive(Default)]
struct State {
    objects: BTreeMap<ObjectRef, BTreeMap<Target, Watched>>,
    /// The other owners' values, as each object was last reviewed with them.
    peers: BTreeMap<ObjectRef, Peers>,
    /// Objects for which those have changed.
    outdated: BTreeSet<ObjectRef>,
    /// How many probes each namespace runs. Other owners' values count apart, so that they cannot
    /// crowd out ours.
    running: BTreeMap<(Owner, Arc<str>), usize>,
    /// Objects with a target past the limits.
    waiting: BTreeSet<ObjectRef>,
    /// Objects whose verdicts have changed since `changed` was last called.
    changed: BTreeSet<ObjectRef>,
}

pub struct Prober {
    engine: Engine,
    state: Mutex<State>,
    has_changed: Notify,
    has_outdated: Notify,
    /// Probes get half of the files that the process may open, so that other work has some.
    sockets: Semaphore,
    metrics: Metrics,
}

impl Prober {
    pub fn new(engine: Engine, registry: &mut Registry) -> Arc<Self> {
        let metrics = Metrics::register(registry);
        Arc::new(Self {
            engine,
            state: Mutex::default(),
            has_changed: Notify::new(),
            has_outdated: Notify::new(),
            sockets: Semaphore::new((zonewright_process::files::limit() / 2).min(2 * MAX_IN_ALL)),
            metrics,
        })
    }

    /// Follows what the engine is asked for. Probing ends when this is dropped.
    pub async fn run(self: Arc<Self>, access: Arc<dyn Access>) {
        let mut news = self.engine.subscribe();
        let stop = CancellationToken::new();
        let _stop_on_drop = stop.clone().drop_guard();
        loop {
            let objects = tokio::select! {
                changed = news.next() => changed.objects,
                () = self.has_outdated.notified() => Vec::from_iter(std::mem::take(&mut self.state.lock().outdated)),
            };
            let mut has_made_room = false;
            for object in objects {
                has_made_room |= self.review(&object, &access, &stop);
            }
            if has_made_room {
                let waiting = self.state.lock().waiting.clone();
                for object in &waiting {
                    self.review(object, &access, &stop);
                }
            }
        }
    }

    /// The verdict on each checked value of the object's own, sorted. Of several checks of one
    /// value, the worst.
    pub fn verdicts(&self, object: &ObjectRef) -> Vec<(Name, Rdata, AddressState)> {
        let state = self.state.lock();
        let targets = state.objects.get(object).into_iter().flatten();
        let own = worst_verdicts(targets.filter(|(target, _)| target.owner == Owner::Us));
        own.into_iter()
            .map(|((name, value), verdict)| (name.clone(), value.clone(), verdict.clone()))
            .collect()
    }

    /// The objects whose verdicts have changed since the last call. For one caller. Safe to cancel.
    pub async fn changed(&self) -> Vec<ObjectRef> {
        self.has_changed.notified().await;
        std::mem::take(&mut self.state.lock().changed)
            .into_iter()
            .collect()
    }

    /// Starts and stops probes to match the object's request. Returns whether any was stopped.
    fn review(
        self: &Arc<Self>,
        object: &ObjectRef,
        access: &Arc<dyn Access>,
        stop: &CancellationToken,
    ) -> bool {
        let report = self
            .engine
            .report(object)
            .filter(|report| !report.desired.deleting);
        let state = &mut *self.state.lock();
        let mut targets = state.objects.remove(object).unwrap_or_default();
        let mut wanted = report
            .map(|report| target::own(&report, targets.keys()))
            .unwrap_or_default();
        let peers = target::add_peers(&mut wanted, |name, rtype| {
            self.engine.peer_values(object, name, rtype)
        });
        if peers.is_empty() {
            state.peers.remove(object);
        } else {
            state.peers.insert(object.clone(), peers);
        }
        if wanted.is_empty() && targets.is_empty() {
            return false;
        }
        let names: BTreeSet<_> = wanted
            .iter()
            .chain(targets.keys())
            .map(|target| target.name.clone())
            .collect();
        let mut has_stopped = false;
        let mut is_changed = false;
        for (target, gone) in targets.extract_if(.., |target, _| !wanted.contains(target)) {
            self.count(object, &target, &gone.verdict, -1);
            state
                .running
                .entry((target.owner, object.namespace.clone()))
                .and_modify(|count| *count -= usize::from(gone.running.is_some()));
            has_stopped = has_stopped || gone.running.is_some();
            is_changed = true;
        }
        state.running.retain(|_, count| *count > 0);
        state.waiting.remove(object);
        for target in wanted {
            let known = targets.get(&target);
            if known.is_some_and(|known| known.running.is_some()) {
                continue;
            }
            let watched = match state.admit(object, target.owner) {
                Ok(()) => self.start(object, &target, access, stop.child_token()),
                Err(_) if known.is_some() => continue,
                Err(why) => Watched {
                    verdict: AddressState::Blocked(why),
                    running: None,
                },
            };
            self.count(object, &target, &watched.verdict, 1);
            if let Some(old) = targets.insert(target.clone(), watched) {
                self.count(object, &target, &old.verdict, -1);
            }
            is_changed = true;
        }
        // The engine forgets the verdicts of an object that went and came back, which this news
        // need not show.
        self.tell_engine(object, &targets, &names);
        if !targets.is_empty() {
            state.objects.insert(object.clone(), targets);
        }
        if is_changed {
            self.announce(state, object);
        }
        has_stopped
    }

    /// Each cluster's gauge shows its own addresses, so that a sum over clusters counts none twice.
    fn count(&self, object: &ObjectRef, target: &Target, verdict: &AddressState, change: i64) {
        if target.owner == Owner::Us {
            self.metrics.count(&object.namespace, verdict, change);
        }
    }

    /// Another owner's coming or going need not change any report, so it is looked for with each
    /// probe of our own.
    fn look_for_peers(&self, object: &ObjectRef, target: &Target) {
        let Some(rtype) = target.shared else { return };
        let values = self.engine.peer_values(object, &target.name, rtype);
        let mut state = self.state.lock();
        let known = state
            .peers
            .get(object)
            .and_then(|peers| peers.get(&(target.name.clone(), rtype)));
        if known != Some(&values) {
            state.outdated.insert(object.clone());
            self.has_outdated.notify_one();
        }
    }

    fn start(
        self: &Arc<Self>,
        object: &ObjectRef,
        target: &Target,
        access: &Arc<dyn Access>,
        stop: CancellationToken,
    ) -> Watched {
        let probing = self
            .clone()
            .keep_probing(object.clone(), target.clone(), access.clone());
        tokio::spawn(stop.clone().run_until_cancelled_owned(probing));
        Watched {
            verdict: AddressState::Undecided,
            running: Some(stop.drop_guard()),
        }
    }

    async fn keep_probing(
        self: Arc<Self>,
        object: ObjectRef,
        target: Target,
        access: Arc<dyn Access>,
    ) {
        let mut tally = Tally::default();
        tokio::time::sleep(SPREAD.mul_f32(fastrand::f32())).await;
        loop {
            let started = Instant::now();
            self.look_for_peers(&object, &target);
            let socket = self.sockets.acquire().await;
            let found = probe::probe(&target, &object.namespace, &*access).await;
            drop(socket);
            self.metrics.count_probe(&found);
            if let Some(verdict) = tally.note(found, &target.check) {
                self.decide(&object, &target, verdict);
            }
            tokio::time::sleep_until(started + tally.pause(&target.check)).await;
        }
    }

    fn decide(&self, object: &ObjectRef, target: &Target, verdict: AddressState) {
        let state = &mut *self.state.lock();
        let Some(targets) = state.objects.get_mut(object) else {
            return;
        };
        let Some(watched) = targets.get_mut(target) else {
            return;
        };
        let name = &target.name;
        let value = &target.value;
        let whose = if target.owner == Owner::Us {
            ""
        } else {
            ", of another owner,"
        };
        match &verdict {
            AddressState::Failing(why) => {
                tracing::warn!(%object, %name, "{value}{whose} fails its health check: {why}")
            }
            AddressState::Blocked(why) => {
                tracing::warn!(%object, %name, "{value}{whose} cannot be probed: {why}")
            }
            _ if watched.verdict == AddressState::Undecided => {}
            _ => tracing::info!(%object, %name, "{value}{whose} passes its health check"),
        }
        self.count(object, target, &verdict, 1);
        self.count(object, target, &watched.verdict, -1);
        watched.verdict = verdict;
        self.tell_engine(object, targets, [name]);
        self.announce(state, object);
    }

    fn tell_engine<'a>(
        &self,
        object: &ObjectRef,
        targets: &BTreeMap<Target, Watched>,
        names: impl IntoIterator<Item = &'a Name>,
    ) {
        let mut by_name = BTreeMap::<_, Health>::new();
        for ((name, value), verdict) in worst_verdicts(targets.iter()) {
            by_name
                .entry(name)
                .or_default()
                .extend(verdict.is_healthy().map(|healthy| (value.clone(), healthy)));
        }
        for name in names {
            self.engine
                .set_health(object, name, by_name.remove(name).unwrap_or_default());
        }
    }

    fn announce(&self, state: &mut State, object: &ObjectRef) {
        state.changed.insert(object.clone());
        self.has_changed.notify_one();
    }
}

impl State {
    /// Counts one more probe for the object, or says why there is no room and notes that it waits.
    fn admit(&mut self, object: &ObjectRef, owner: Owner) -> Result<(), String> {
        let in_all: usize = self
            .running
            .iter()
            .filter(|((whose, _), _)| *whose == owner)
            .map(|(_, count)| count)
            .sum();
        let in_namespace = self
            .running
            .entry((owner, object.namespace.clone()))
            .or_default();
        if *in_namespace < MAX_PER_NAMESPACE && in_all < MAX_IN_ALL {
            *in_namespace += 1;
            return Ok(());
        }
        self.waiting.insert(object.clone());
        Err(format!(
            "at most {MAX_PER_NAMESPACE} addresses of a namespace are probed, and {MAX_IN_ALL} in \
             all"
        ))
    }
}

fn worst_verdicts<'a>(
    targets: impl Iterator<Item = (&'a Target, &'a Watched)>,
) -> BTreeMap<(&'a Name, &'a Rdata), &'a AddressState> {
    let mut worst = BTreeMap::new();
    for (target, Watched { verdict, .. }) in targets {
        let known = worst
            .entry((&target.name, &target.value))
            .or_insert(verdict);
        *known = verdict.max(*known);
    }
    worst
}

#[cfg(test)]
mod tests {
    use zonewright_core::Kind;

    use super::*;

    #[test]
    fn neither_one_namespace_nor_other_owners_can_take_every_probe() {
        static KIND: Kind = Kind {
            id: "Ingress",
            name: "Ingress",
            group: "",
            source: "ingress",
            resource: None,
        };
        let mut state = State::default();
        for owner in [Owner::Peer, Owner::Us] {
            let fill = |namespace: &str| {
                let object = ObjectRef::new(&KIND, namespace, "web");
                std::iter::from_fn(|| state.admit(&object, owner).ok()).count()
            };
            assert_eq!(
                ["a", "b", "c", "d", "e", "f"].map(fill),
                [1000, 1000, 1000, 1000, 1000, 0]
            );
        }
        assert_eq!(state.waiting.len(), 6);
    }
}
