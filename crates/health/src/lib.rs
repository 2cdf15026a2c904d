//! Probes the addresses that have a health check, and tells the engine which pass.
//!
//! Every replica probes, so a new leader has its verdicts at once. Until a threshold is reached, and while an address
//! cannot be probed, there is no verdict, and the engine keeps the state that our mark gives the address.

mod metrics;
mod probe;
mod tally;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub use async_trait::async_trait;
pub use hyper::HeaderMap;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};
use zonewright_core::routing::{Health, HealthCheck};
use zonewright_core::{Name, ObjectRef, Rdata, Reason};
use zonewright_engine::{Engine, Report};
use zonewright_net::Egress;

use crate::metrics::Metrics;
use crate::tally::Tally;
pub use crate::tally::Verdict;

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

/// One value of one name, and how it is checked.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Target {
    name: Name,
    value: Rdata,
    check: HealthCheck,
}

struct Watched {
    verdict: Verdict,
    /// Stops the probing. Absent past the limits.
    running: Option<DropGuard>,
}

#[derive(Default)]
struct State {
    objects: BTreeMap<ObjectRef, BTreeMap<Target, Watched>>,
    /// How many probes each namespace runs.
    running: BTreeMap<Arc<str>, usize>,
    /// Objects with a target past the limits.
    waiting: BTreeSet<ObjectRef>,
    /// Objects whose verdicts have changed since `changed` was last called.
    changed: BTreeSet<ObjectRef>,
}

pub struct Prober {
    engine: Engine,
    state: Mutex<State>,
    has_changed: Notify,
    metrics: Metrics,
}

impl Prober {
    pub fn new(engine: Engine, registry: &mut Registry) -> Arc<Self> {
        let metrics = Metrics::register(registry);
        Arc::new(Self { engine, state: Mutex::default(), has_changed: Notify::new(), metrics })
    }

    /// Follows what the engine is asked for. Probing ends when this is dropped.
    pub async fn run(self: Arc<Self>, access: Arc<dyn Access>) {
        let (mut news, stop) = (self.engine.subscribe(), CancellationToken::new());
        let _stop_on_drop = stop.clone().drop_guard();
        loop {
            let mut has_made_room = false;
            for object in news.next().await.objects {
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

    /// The verdict on each checked value of the object, sorted. Of several checks of one value, the worst.
    pub fn verdicts(&self, object: &ObjectRef) -> Vec<(Name, Rdata, Verdict)> {
        let state = self.state.lock();
        let targets = state.objects.get(object).map(worst_verdicts).unwrap_or_default();
        targets.into_iter().map(|((name, value), verdict)| (name.clone(), value.clone(), verdict.clone())).collect()
    }

    /// The objects whose verdicts have changed since the last call. For one caller. Safe to cancel.
    pub async fn changed(&self) -> Vec<ObjectRef> {
        self.has_changed.notified().await;
        std::mem::take(&mut self.state.lock().changed).into_iter().collect()
    }

    /// Starts and stops probes to match the object's request. Returns whether any was stopped.
    fn review(self: &Arc<Self>, object: &ObjectRef, access: &Arc<dyn Access>, stop: &CancellationToken) -> bool {
        let report = self.engine.report(object).filter(|report| !report.request.leaving);
        let state = &mut *self.state.lock();
        let mut targets = state.objects.remove(object).unwrap_or_default();
        let wanted = report.map(|report| Self::wanted(&report, &targets)).unwrap_or_default();
        if wanted.is_empty() && targets.is_empty() {
            return false;
        }
        let names: BTreeSet<_> = wanted.iter().chain(targets.keys()).map(|target| target.name.clone()).collect();
        let (mut has_stopped, mut is_changed) = (false, false);
        for (_, gone) in targets.extract_if(.., |target, _| !wanted.contains(target)) {
            self.metrics.count(&object.namespace, &gone.verdict, -1);
            state
                .running
                .entry(object.namespace.clone())
                .and_modify(|count| *count -= usize::from(gone.running.is_some()));
            (has_stopped, is_changed) = (has_stopped || gone.running.is_some(), true);
        }
        state.running.retain(|_, count| *count > 0);
        state.waiting.remove(object);
        for target in wanted {
            let known = targets.get(&target);
            if known.is_some_and(|known| known.running.is_some()) {
                continue;
            }
            let watched = match state.admit(object) {
                Ok(()) => self.start(object, &target, access, stop.child_token()),
                Err(_) if known.is_some() => continue,
                Err(why) => Watched { verdict: Verdict::Blocked(why), running: None },
            };
            self.metrics.count(&object.namespace, &watched.verdict, 1);
            targets.insert(target, watched).inspect(|old| self.metrics.count(&object.namespace, &old.verdict, -1));
            is_changed = true;
        }
        // The engine forgets the verdicts of an object that went and came back, which this news need not show.
        self.tell_engine(object, &targets, &names);
        if !targets.is_empty() {
            state.objects.insert(object.clone(), targets);
        }
        if is_changed {
            self.announce(state, object);
        }
        has_stopped
    }

    /// The checks of the names that some zone takes. A held name keeps those that it has.
    fn wanted(Report { request, names, .. }: &Report, known: &BTreeMap<Target, Watched>) -> BTreeSet<Target> {
        use zonewright_core::Verdict::{Hold, Publish};
        let is_held = |target: &&Target| match request.verdict(&target.name) {
            Some(verdict) => matches!(verdict, Hold(_)),
            None => request.hold_on_unlisted().is_some(),
        };
        let mut wanted: BTreeSet<_> = known.keys().filter(is_held).cloned().collect();
        for (name, verdict) in &request.verdicts {
            let Publish(claim) = verdict else { continue };
            for set in claim.iter() {
                let check = set.routing.as_ref().and_then(|routing| routing.check.as_ref());
                let Some(check) = check.filter(|check| !check.by_provider) else { continue };
                let target = |value: &Rdata| Target { name: name.clone(), value: value.clone(), check: check.clone() };
                wanted.extend(set.values.iter().map(target));
            }
        }
        if !wanted.is_empty() {
            let taken = names.iter().filter(|name| name.zone.is_some() && name.outcome.reason != Reason::NotAllowed);
            let taken: BTreeSet<_> = taken.map(|name| &name.name).collect();
            wanted.retain(|target| taken.contains(&target.name.to_string()));
        }
        wanted
    }

    fn start(
        self: &Arc<Self>,
        object: &ObjectRef,
        target: &Target,
        access: &Arc<dyn Access>,
        stop: CancellationToken,
    ) -> Watched {
        let probing = self.clone().keep_probing(object.clone(), target.clone(), access.clone());
        tokio::spawn(stop.clone().run_until_cancelled_owned(probing));
        Watched { verdict: Verdict::Undecided, running: Some(stop.drop_guard()) }
    }

    async fn keep_probing(self: Arc<Self>, object: ObjectRef, target: Target, access: Arc<dyn Access>) {
        let mut tally = Tally::default();
        tokio::time::sleep(SPREAD.mul_f32(fastrand::f32())).await;
        loop {
            let started = Instant::now();
            let found = probe::probe(&target, &object.namespace, &*access).await;
            self.metrics.count_probe(&found);
            if let Some(verdict) = tally.note(found, &target.check) {
                self.decide(&object, &target, verdict);
            }
            tokio::time::sleep_until(started + tally.pause(&target.check)).await;
        }
    }

    fn decide(&self, object: &ObjectRef, target: &Target, verdict: Verdict) {
        let state = &mut *self.state.lock();
        let Some(targets) = state.objects.get_mut(object) else { return };
        let Some(watched) = targets.get_mut(target) else { return };
        let (name, value) = (&target.name, &target.value);
        match &verdict {
            Verdict::Failing(why) => tracing::warn!(%object, %name, "{value} fails its health check: {why}"),
            Verdict::Blocked(why) => tracing::warn!(%object, %name, "{value} cannot be probed: {why}"),
            _ if watched.verdict == Verdict::Undecided => {}
            _ => tracing::info!(%object, %name, "{value} passes its health check"),
        }
        self.metrics.count(&object.namespace, &verdict, 1);
        self.metrics.count(&object.namespace, &std::mem::replace(&mut watched.verdict, verdict), -1);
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
        for ((name, value), verdict) in worst_verdicts(targets) {
            by_name.entry(name).or_default().extend(verdict.is_healthy().map(|healthy| (value.clone(), healthy)));
        }
        for name in names {
            self.engine.set_health(object, name, by_name.remove(name).unwrap_or_default());
        }
    }

    fn announce(&self, state: &mut State, object: &ObjectRef) {
        state.changed.insert(object.clone());
        self.has_changed.notify_one();
    }
}

impl State {
    /// Counts one more probe for the object, or says why there is no room and notes that it waits.
    fn admit(&mut self, object: &ObjectRef) -> Result<(), String> {
        let in_all: usize = self.running.values().sum();
        let in_namespace = self.running.entry(object.namespace.clone()).or_default();
        if *in_namespace < MAX_PER_NAMESPACE && in_all < MAX_IN_ALL {
            *in_namespace += 1;
            return Ok(());
        }
        self.waiting.insert(object.clone());
        Err(format!("at most {MAX_PER_NAMESPACE} addresses of a namespace are probed, and {MAX_IN_ALL} in all"))
    }
}

fn worst_verdicts(targets: &BTreeMap<Target, Watched>) -> BTreeMap<(&Name, &Rdata), &Verdict> {
    let mut worst = BTreeMap::new();
    for (target, Watched { verdict, .. }) in targets {
        let known = worst.entry((&target.name, &target.value)).or_insert(verdict);
        *known = verdict.max(*known);
    }
    worst
}

#[cfg(test)]
mod tests {
    use zonewright_core::Kind;

    use super::*;

    #[test]
    fn one_namespace_cannot_take_every_probe() {
        static KIND: Kind = Kind { id: "Ingress", name: "Ingress", group: "", source: "ingress", resource: None };
        let mut state = State::default();
        let mut fill = |namespace: &str| {
            let object = ObjectRef::new(&KIND, namespace, "web");
            std::iter::from_fn(|| state.admit(&object).ok()).count()
        };
        assert_eq!(["a", "b", "c", "d", "e", "f"].map(&mut fill), [1000, 1000, 1000, 1000, 1000, 0]);
        assert_eq!(state.waiting.len(), 6);
    }
}
