//! One task per connector, which makes every write for it.

mod handle;
mod plumbing;
mod repairs;
mod update;
mod watches;

use std::net::SocketAddr;
use std::time::Duration;

use kube::ResourceExt;
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;
use zonewright_api::condition::ConditionReason;
use zonewright_provider::{Error, ErrorKind};

pub use self::handle::{Connector, Order, Settings, Task};
use self::plumbing::Pods;
use self::repairs::Repairs;
use self::watches::Watches;
use crate::crashes::Crashes;
use crate::identity::Identity;
use crate::proof::{Proof, serving_address};
use crate::provider::Command;
use crate::site::Site;
use crate::state::{Failures, State, Store};
use crate::trouble::{Result, Trouble};
use crate::view::{Finding, View};

/// Between checks that the pods still answer, and for what is not watched.
const AT_REST: Duration = Duration::from_secs(60);
const IN_TROUBLE: Duration = Duration::from_secs(5);
const WHILE_WAITING: Duration = Duration::from_millis(500);

struct Worker {
    settings: Settings,
    id: Identity,
    order: Order,
    store: Store,
    watches: Watches,
    view: watch::Sender<View>,
    changed: Box<dyn Fn() + Send + Sync>,
    commands: mpsc::UnboundedReceiver<Command>,
    waiting: Vec<Command>,
    repairs: Repairs,
    /// The live files may hold an update that was neither proven nor rolled back.
    may_be_midway: bool,
    /// The wait for pods that do not answer with the good content.
    lag: Option<Proof>,
    /// Why that wait has failed. It goes on regardless.
    stuck: Option<String>,
    /// Counts from the last rollback, since earlier crashes were not over the good content.
    crashes: Option<Crashes>,
}

impl Worker {
    async fn run(mut self, mut orders: watch::Receiver<Order>) {
        loop {
            self.order = orders.borrow_and_update().clone();
            let pause = self.take_turn().await.unwrap_or_else(|trouble| self.fail(trouble));
            tokio::select! {
                () = sleep(pause) => {}
                () = self.watches.changed() => {}
                Ok(()) = orders.changed() => {}
                Some(command) = self.commands.recv() => self.waiting.push(command),
            }
        }
    }

    /// Does what is due, and says how long to rest if nothing happens.
    async fn take_turn(&mut self) -> Result<Duration> {
        let leader = self.settings.leader.clone();
        if matches!(self.order.task, Task::Follow | Task::Survey) || !leader.is_leading() {
            return self.follow().await;
        }
        leader.while_leading(self.lead()).await.unwrap_or(Ok(Duration::ZERO))
    }

    async fn follow(&mut self) -> Result<Duration> {
        self.may_be_midway = true;
        self.refuse_commands("another replica updates CoreDNS");
        self.store.refresh().await?;
        self.survey().await?;
        self.publish(|view| (view.finding, view.trouble, view.can_plug_in) = (None, None, true));
        // A term can end and start again by time alone, with no new order.
        Ok(if matches!(self.order.task, Task::Follow | Task::Survey) { AT_REST } else { WHILE_WAITING })
    }

    async fn lead(&mut self) -> Result<Duration> {
        self.store.refresh().await?;
        if self.order.task == Task::Unplug {
            return self.unplug_for_good().await;
        }
        // First, because it must not depend on the spec or the Corefile being usable.
        self.undo_unfinished_update().await?;
        let site = self.survey().await?;
        self.forget_failures_of_other_specs().await?;
        if self.plug_in(&site).await? || self.withdraw_fatal_files(&site).await? {
            return Ok(Duration::ZERO);
        }
        let lag = match self.check_pods(&site).await? {
            Pods::Serve => None,
            Pods::Lag(why) => Some(why),
            Pods::GivenUp => return Ok(Duration::ZERO),
        };
        if self.store.state().proven {
            self.publish(|view| view.trouble = None);
            if self.update_plugins(&site).await? || self.update_zones(&site).await? {
                return Ok(Duration::ZERO);
            }
        }
        let (state, message) = self.judge(&site, lag.as_deref());
        self.report(state, message);
        Ok(match lag {
            Some(_) if self.stuck.is_none() && !site.workload.rolls_by_hand => WHILE_WAITING,
            Some(_) => IN_TROUBLE,
            None => AT_REST,
        })
    }

    async fn survey(&mut self) -> Result<Site> {
        let State { failures, proven_at, .. } = self.store.state();
        let failed_move = failures.moving.as_ref().filter(|_| failures.generation == self.order.generation);
        let (spec, mut namespaces) = match failed_move.and(proven_at.as_ref()) {
            Some(place) => (place.onto(&self.order.spec), vec![place.namespace.as_str()]),
            None => (self.order.spec.clone(), vec![self.id.namespace.as_str(), &self.settings.coredns_namespace]),
        };
        namespaces.dedup();
        let site = Site::survey(&self.settings.api, &self.id, &spec, &namespaces).await;
        let site = site.map_err(|trouble| match (trouble, failed_move) {
            (Trouble::Setup(why), Some(moving)) => Trouble::Setup(format!("{moving}; and at the old place, {why}")),
            (trouble, _) => trouble,
        })?;
        self.watches.follow(&self.id, &site);
        let addresses = site.pods.iter().filter_map(serving_address);
        let servers: Vec<_> = addresses.map(|address| SocketAddr::new(address, site.corefile.listener.port)).collect();
        // With no pod ready, asking those that were is what shows that names are not served.
        if !servers.is_empty() {
            self.publish(|view| view.servers = servers);
        }
        Ok(site)
    }

    async fn forget_failures_of_other_specs(&mut self) -> Result<()> {
        let generation = self.order.generation;
        if self.store.state().failures.generation != generation {
            self.repairs = Repairs::default();
            self.store.save(|state| state.failures = Failures { generation, ..Failures::default() }).await?;
        }
        Ok(())
    }

    /// The state of a connector that has nothing more to write. The first thing that a person must know wins.
    fn judge(&self, site: &Site, lag: Option<&str>) -> (ConditionReason, String) {
        let state = self.store.state();
        let Failures { plug, moving, plugins, latest, .. } = &state.failures;
        let clash = state.good.surroundings.withheld.values().next();
        let problem = self.order.plugins().err().map(|trouble| trouble.to_string());
        if let Some(problem) = problem.or(clash.map(|clash| format!("a zone is no longer served: {clash}"))) {
            (ConditionReason::Error, problem)
        } else if let Some(failure) = [plug, moving, plugins, latest].into_iter().flatten().next() {
            (ConditionReason::UpdateError, failure.clone())
        } else if let Some(why) = &self.stuck {
            (ConditionReason::Error, format!("the zones are not served everywhere: {why}"))
        } else if let Some(why) = lag {
            let by_hand =
                if site.workload.rolls_by_hand { "; it is paused or updates OnDelete, so roll it" } else { "" };
            (ConditionReason::Updating, format!("waiting for the {}: {why}{by_hand}", site.workload.id))
        } else {
            let served = format!("every ready pod of the {} serves the connector's zones", site.workload.id);
            (ConditionReason::Active, served + &unready_note(site) + &self.repairs.note())
        }
    }

    fn fail(&mut self, trouble: Trouble) -> Duration {
        if trouble == Trouble::Raced {
            return Duration::from_millis(100);
        }
        let message = format!("the DNSConnector {}: {trouble}", self.id);
        self.refuse_commands(&message);
        self.publish(|view| view.trouble = Some(message));
        self.report(ConditionReason::Error, trouble.to_string());
        IN_TROUBLE
    }

    fn refuse_commands(&mut self, why: &str) {
        for command in self.take_commands() {
            let _ = command.reply.send(Err(Error::new(ErrorKind::Unavailable, why)));
        }
    }

    /// Those that somebody still waits for.
    fn take_commands(&mut self) -> Vec<Command> {
        let arrived = std::iter::from_fn(|| self.commands.try_recv().ok());
        self.waiting.drain(..).chain(arrived).filter(|command| !command.reply.is_closed()).collect()
    }

    fn report(&self, state: ConditionReason, message: String) {
        let finding = Some(Finding { generation: self.order.generation, state, message });
        if self.view.borrow().finding != finding
            && let Some(Finding { state: ConditionReason::Error | ConditionReason::UpdateError, message, .. }) =
                &finding
        {
            tracing::warn!(connector = %self.id, "{message}");
        }
        self.publish(|view| view.finding = finding);
    }

    /// Shows what is committed, along with `change`.
    fn publish(&self, change: impl FnOnce(&mut View)) {
        let (mut view, state) = (self.view.borrow().clone(), self.store.state());
        view.content = state.proven.then(|| state.good.clone());
        change(&mut view);
        if self.view.send_if_modified(|old| std::mem::replace(old, view) != *old) {
            (self.changed)();
        }
    }
}

/// For the end of a status message.
fn unready_note(site: &Site) -> String {
    const MAX_SHOWN: usize = 5;
    let unready = site.pods.iter().filter(|pod| serving_address(pod).is_none());
    let names: Vec<_> = unready.map(ResourceExt::name_any).collect();
    match names.len() {
        0 => String::new(),
        1..=MAX_SHOWN => format!("; not ready: {}", names.join(", ")),
        all => format!("; not ready: {} and {} more", names[..MAX_SHOWN].join(", "), all - MAX_SHOWN),
    }
}
