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

pub use self::handle::{Connector, Desired, Settings, Task};
use self::plumbing::Pods;
use self::repairs::Repairs;
use self::watches::Watches;
use crate::crashes::Crashes;
use crate::error::{ConnectorError, Result};
use crate::identity::Identity;
use crate::install::CoreDnsInstall;
use crate::provider::Command;
use crate::rollout::{RolloutCheck, serving_address};
use crate::state::{Failures, State, Store};
use crate::view::{Readiness, View};

/// Between checks that the pods still answer, and for what is not watched.
const AT_REST: Duration = Duration::from_secs(60);
const IN_TROUBLE: Duration = Duration::from_secs(5);
const WHILE_WAITING: Duration = Duration::from_millis(500);

struct Worker {
    settings: Settings,
    id: Identity,
    desired: Desired,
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
    lag: Option<RolloutCheck>,
    /// Why that wait has failed. It goes on regardless.
    stuck: Option<String>,
    /// Counts from the last rollback, since earlier crashes were not over the good content.
    crashes: Option<Crashes>,
}

impl Worker {
    async fn run(mut self, mut desired_updates: watch::Receiver<Desired>) {
        loop {
            self.desired = desired_updates.borrow_and_update().clone();
            let pause = self
                .take_turn()
                .await
                .unwrap_or_else(|error| self.fail(error));
            tokio::select! {
                () = sleep(pause) => {}
                () = self.watches.changed() => {}
                Ok(()) = desired_updates.changed() => {}
                Some(command) = self.commands.recv() => self.waiting.push(command),
            }
        }
    }

    /// Does what is due, and says how long to rest if nothing happens.
    async fn take_turn(&mut self) -> Result<Duration> {
        let leader = self.settings.leader.clone();
        if matches!(self.desired.task, Task::Follow | Task::Inspect) || !leader.is_leading() {
            return self.follow().await;
        }
        leader
            .while_leading(self.lead())
            .await
            .unwrap_or(Ok(Duration::ZERO))
    }

    async fn follow(&mut self) -> Result<Duration> {
        self.may_be_midway = true;
        self.refuse_commands("another replica updates CoreDNS");
        self.store.refresh().await?;
        self.inspect().await?;
        self.publish(|view| {
            view.readiness = None;
            view.error = None;
            view.can_plug_in = true;
        });
        // A term can end and start again by time alone, with no new order.
        Ok(
            if matches!(self.desired.task, Task::Follow | Task::Inspect) {
                AT_REST
            } else {
                WHILE_WAITING
            },
        )
    }

    async fn lead(&mut self) -> Result<Duration> {
        self.store.refresh().await?;
        if self.desired.task == Task::Unplug {
            return self.unplug_for_good().await;
        }
        // First, because it must not depend on the spec or the Corefile being usable.
        self.undo_unfinished_update().await?;
        let install = self.inspect().await?;
        self.forget_failures_of_other_specs().await?;
        if self.plug_in(&install).await? || self.withdraw_fatal_files(&install).await? {
            return Ok(Duration::ZERO);
        }
        let lag = match self.check_pods(&install).await? {
            Pods::Serve => None,
            Pods::Lag(why) => Some(why),
            Pods::GivenUp => return Ok(Duration::ZERO),
        };
        if self.store.state().proven {
            self.publish(|view| view.error = None);
            if self.update_plugins(&install).await? || self.update_zones(&install).await? {
                return Ok(Duration::ZERO);
            }
        }
        let (state, message) = self.judge(&install, lag.as_deref());
        self.report(state, message);
        Ok(match lag {
            Some(_) if self.stuck.is_none() && !install.workload.rolls_by_hand => WHILE_WAITING,
            Some(_) => IN_TROUBLE,
            None => AT_REST,
        })
    }

    async fn inspect(&mut self) -> Result<CoreDnsInstall> {
        let State {
            failures,
            proven_at,
            ..
        } = self.store.state();
        let failed_move = failures
            .moving
            .as_ref()
            .filter(|_| failures.generation == self.desired.generation);
        let (spec, mut namespaces) = match failed_move.and(proven_at.as_ref()) {
            Some(place) => (
                place.onto(&self.desired.spec),
                vec![place.namespace.as_str()],
            ),
            None => (
                self.desired.spec.clone(),
                vec![self.id.namespace.as_str(), &self.settings.coredns_namespace],
            ),
        };
        namespaces.dedup();
        let install =
            CoreDnsInstall::inspect(&self.settings.api, &self.id, &spec, &namespaces).await;
        let install = install.map_err(|error| match (error, failed_move) {
            (ConnectorError::Setup(why), Some(moving)) => {
                ConnectorError::Setup(format!("{moving}; and at the old place, {why}"))
            }
            (error, _) => error,
        })?;
        self.watches.follow(&self.id, &install);
        let addresses = install.pods.iter().filter_map(serving_address);
        let servers: Vec<_> = addresses
            .map(|address| SocketAddr::new(address, install.corefile.listener.port))
            .collect();
        // With no pod ready, asking those that were is what shows that names are not served.
        if !servers.is_empty() {
            self.publish(|view| view.servers = servers);
        }
        Ok(install)
    }

    async fn forget_failures_of_other_specs(&mut self) -> Result<()> {
        let generation = self.desired.generation;
        if self.store.state().failures.generation != generation {
            self.repairs = Repairs::default();
            self.store
                .save(|state| {
                    state.failures = Failures {
                        generation,
                        ..Failures::default()
                    }
                })
                .await?;
        }
        Ok(())
    }

    /// The state of a connector that has nothing more to write. The first thing that a person must
    /// know wins.
    fn judge(&self, install: &CoreDnsInstall, lag: Option<&str>) -> (ConditionReason, String) {
        let state = self.store.state();
        let Failures {
            plug,
            moving,
            plugins,
            latest,
            ..
        } = &state.failures;
        let clash = state.good.render_context.withheld.values().next();
        let problem = self.desired.plugins().err().map(|error| error.to_string());
        if let Some(problem) =
            problem.or(clash.map(|clash| format!("a zone is no longer served: {clash}")))
        {
            (ConditionReason::Error, problem)
        } else if let Some(failure) = [plug, moving, plugins, latest].into_iter().flatten().next() {
            (ConditionReason::UpdateError, failure.clone())
        } else if let Some(why) = &self.stuck {
            (
                ConditionReason::Error,
                format!("the zones are not served everywhere: {why}"),
            )
        } else if let Some(why) = lag {
            let by_hand = if install.workload.rolls_by_hand {
                "; it is paused or updates OnDelete, so roll it"
            } else {
                ""
            };
            (
                ConditionReason::Updating,
                format!("waiting for the {}: {why}{by_hand}", install.workload.id),
            )
        } else {
            let served = format!(
                "every ready pod of the {} serves the connector's zones",
                install.workload.id
            );
            (
                ConditionReason::Active,
                served + &unready_note(install) + &self.repairs.note(),
            )
        }
    }

    fn fail(&mut self, error: ConnectorError) -> Duration {
        if error == ConnectorError::Raced {
            return Duration::from_millis(100);
        }
        let message = format!("the DNSConnector {}: {error}", self.id);
        self.refuse_commands(&message);
        self.publish(|view| view.error = Some(message));
        self.report(ConditionReason::Error, error.to_string());
        IN_TROUBLE
    }

    fn refuse_commands(&mut self, why: &str) {
        for command in self.take_commands() {
            let _ = command
                .reply
                .send(Err(Error::new(ErrorKind::Unavailable, why)));
        }
    }

    /// Those that somebody still waits for.
    fn take_commands(&mut self) -> Vec<Command> {
        let arrived = std::iter::from_fn(|| self.commands.try_recv().ok());
        self.waiting
            .drain(..)
            .chain(arrived)
            .filter(|command| !command.reply.is_closed())
            .collect()
    }

    fn report(&self, state: ConditionReason, message: String) {
        let readiness = Some(Readiness {
            generation: self.desired.generation,
            state,
            message,
        });
        if self.view.borrow().readiness != readiness
            && let Some(Readiness {
                state: ConditionReason::Error | ConditionReason::UpdateError,
                message,
                ..
            }) = &readiness
        {
            tracing::warn!(connector = %self.id, "{message}");
        }
        self.publish(|view| view.readiness = readiness);
    }

    /// Shows what is committed, along with `change`.
    fn publish(&self, change: impl FnOnce(&mut View)) {
        let mut view = self.view.borrow().clone();
        let state = self.store.state();
        view.content = state.proven.then(|| state.good.clone());
        change(&mut view);
        if *self.view.borrow() != view {
            self.view.send_replace(view);
            (self.changed)();
        }
    }
}

/// For the end of a status message.
fn unready_note(install: &CoreDnsInstall) -> String {
    const MAX_SHOWN: usize = 5;
    let unready = install
        .pods
        .iter()
        .filter(|pod| serving_address(pod).is_none());
    let names: Vec<_> = unready.map(ResourceExt::name_any).collect();
    match names.len() {
        0 => String::new(),
        1..=MAX_SHOWN => format!("; not ready: {}", names.join(", ")),
        all => format!(
            "; not ready: {} and {} more",
            names[..MAX_SHOWN].join(", "),
            all - MAX_SHOWN
        ),
    }
}
