//! One task per connector, which makes every write for it.

mod plumbing;
mod update;
mod watches;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use kube::{Client, ResourceExt};
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;
use zonewright_api::DNSConnectorSpec;
use zonewright_api::connector::ConnectorState;
use zonewright_corefile::Plugin;
use zonewright_provider::{Error, ErrorKind, Provider};

use self::plumbing::Repairs;
use self::watches::Watches;
use crate::crashes::Crashes;
use crate::identity::Identity;
use crate::proof::{Proof, serving_address};
use crate::provider::{Command, CoreDns};
use crate::site::Site;
use crate::state::{Failures, Store};
use crate::trouble::{Result, Trouble};
use crate::view::{Finding, View};

/// Between checks that the pods still answer, and for what is not watched.
const AT_REST: Duration = Duration::from_secs(60);
const IN_TROUBLE: Duration = Duration::from_secs(5);
const WHILE_WAITING: Duration = Duration::from_millis(500);

/// What is wanted of a worker.
#[derive(Clone, Debug, PartialEq)]
pub struct Order {
    pub spec: DNSConnectorSpec,
    pub generation: i64,
    pub task: Task,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Write nothing, since another replica leads.
    Follow,
    /// Write nothing, since the connector has no finalizer. It gets one once it [`View::can_plug_in`].
    Survey,
    Serve,
    Unplug,
}

impl Order {
    fn patience(&self) -> Duration {
        Duration::from_secs(self.spec.wait_for_update_timeout.into())
    }

    fn plugins(&self) -> Result<Vec<String>> {
        let parse = |(at, text): (usize, &String)| {
            let plugin =
                text.parse::<Plugin>().map_err(|error| Trouble::field(&format!("spec.plugins[{at}]"), error))?;
            Ok(plugin.to_string())
        };
        self.spec.plugins.iter().enumerate().map(parse).collect()
    }
}

/// Where a connector is, and whether this replica may write for it.
pub struct Settings {
    pub client: Client,
    pub namespace: String,
    pub name: String,
    /// Where to look for CoreDNS if the connector's own namespace has none.
    pub coredns_namespace: String,
    pub is_leading: Arc<dyn Fn() -> bool + Send + Sync>,
}

/// A running worker. Dropping it stops the worker wherever it is, which is as safe as a crash.
pub struct Connector {
    orders: watch::Sender<Order>,
    provider: Arc<CoreDns>,
    task: tokio::task::AbortHandle,
}

impl Connector {
    /// `changed` is called whenever the [`View`] changes.
    pub fn start(settings: Settings, order: Order, changed: impl Fn() + Send + Sync + 'static) -> Self {
        let (orders, view) = (watch::Sender::new(order.clone()), watch::Sender::new(View::default()));
        let (send_command, commands) = mpsc::unbounded_channel();
        let provider = Arc::new(CoreDns::new(view.subscribe(), send_command));
        let id = Identity::new(&settings.namespace, &settings.name);
        let worker = Worker {
            store: Store::new(settings.client.clone(), id.clone()),
            watches: Watches::new(settings.client.clone()),
            changed: Box::new(changed),
            waiting: Vec::new(),
            repairs: Repairs::default(),
            may_be_midway: true,
            lag: None,
            stuck: None,
            crashes: None,
            settings,
            order,
            view,
            commands,
            id,
        };
        Self { task: tokio::spawn(worker.run(orders.subscribe())).abort_handle(), orders, provider }
    }

    pub fn order(&self, order: Order) {
        self.orders.send_if_modified(|old| std::mem::replace(old, order) != *old);
    }

    pub fn view(&self) -> View {
        self.provider.view.borrow().clone()
    }

    pub fn provider(&self) -> Arc<dyn Provider> {
        self.provider.clone()
    }
}

impl Drop for Connector {
    fn drop(&mut self) {
        self.task.abort();
    }
}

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
        let is_leading = self.settings.is_leading.clone();
        if matches!(self.order.task, Task::Follow | Task::Survey) || !is_leading() {
            return self.follow().await;
        }
        let deposed = async {
            while is_leading() {
                sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            outcome = self.lead() => outcome,
            () = deposed => Ok(Duration::ZERO),
        }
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
        let lag = self.check_pods(&site).await?;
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
        let mut namespaces = vec![self.id.namespace.as_str(), &self.settings.coredns_namespace];
        namespaces.dedup();
        let site = Site::survey(&self.settings.client, &self.id, &self.order.spec, &namespaces).await?;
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
    fn judge(&self, site: &Site, lag: Option<&str>) -> (ConnectorState, String) {
        let state = self.store.state();
        let Failures { plug, plugins, latest, .. } = &state.failures;
        let clash = state.good.surroundings.withheld.values().next();
        let problem = self.order.plugins().err().map(|trouble| trouble.to_string());
        if let Some(problem) = problem.or(clash.map(|clash| format!("a zone is no longer served: {clash}"))) {
            (ConnectorState::Error, problem)
        } else if let Some(failure) = [plug, plugins, latest].into_iter().flatten().next() {
            (ConnectorState::UpdateError, failure.clone())
        } else if let Some(why) = &self.stuck {
            (ConnectorState::Error, format!("the zones are not served everywhere: {why}"))
        } else if let Some(why) = lag {
            let by_hand =
                if site.workload.rolls_by_hand { "; it is paused or updates OnDelete, so roll it" } else { "" };
            (ConnectorState::Updating, format!("waiting for the {}: {why}{by_hand}", site.workload.id))
        } else {
            let served = format!("every ready pod of the {} serves the connector's zones", site.workload.id);
            (ConnectorState::Active, served + &unready_note(site) + &self.repairs.note())
        }
    }

    fn fail(&mut self, trouble: Trouble) -> Duration {
        if trouble == Trouble::Raced {
            return Duration::from_millis(100);
        }
        let message = format!("the DNSConnector {}: {trouble}", self.id);
        self.refuse_commands(&message);
        self.publish(|view| view.trouble = Some(message));
        self.report(ConnectorState::Error, trouble.to_string());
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

    fn report(&self, state: ConnectorState, message: String) {
        let finding = Some(Finding { generation: self.order.generation, state, message });
        if self.view.borrow().finding != finding
            && let Some(Finding { state: ConnectorState::Error | ConnectorState::UpdateError, message, .. }) = &finding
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
