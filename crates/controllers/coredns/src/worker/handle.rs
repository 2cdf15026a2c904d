//! How the operator starts a worker, and tells it what is wanted.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use zonewright_api::DNSConnectorSpec;
use zonewright_corefile::Plugin;
use zonewright_kube::Api;
use zonewright_provider::Provider;
use zonewright_runtime::Leader;

use super::Worker;
use super::repairs::Repairs;
use super::watches::Watches;
use crate::error::{ConnectorError, Result};
use crate::identity::Identity;
use crate::provider::CoreDns;
use crate::state::Store;
use crate::view::View;

/// What is wanted of a worker.
#[derive(Clone, Debug, PartialEq)]
pub struct Desired {
    pub spec: DNSConnectorSpec,
    pub generation: i64,
    pub task: Task,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Write nothing, since another replica leads.
    Follow,
    /// Write nothing, since the connector has no finalizer. It gets one once it
    /// [`View::can_plug_in`].
    Inspect,
    Serve,
    Unplug,
}

impl Desired {
    pub(super) fn patience(&self) -> Duration {
        Duration::from_secs(self.spec.wait_for_update_timeout.into())
    }

    pub(super) fn plugins(&self) -> Result<Vec<String>> {
        let parse = |(at, text): (usize, &String)| {
            let plugin = text
                .parse::<Plugin>()
                .map_err(|error| ConnectorError::field(&format!("spec.plugins[{at}]"), error))?;
            Ok(plugin.to_string())
        };
        self.spec.plugins.iter().enumerate().map(parse).collect()
    }
}

/// Where a connector is, and whether this replica may write for it.
pub struct Settings {
    pub api: Api,
    pub namespace: String,
    pub name: String,
    /// Where to look for CoreDNS if the connector's own namespace has none.
    pub coredns_namespace: String,
    pub leader: Leader,
}

/// A running worker. Dropping it stops the worker wherever it is, which is as safe as a crash.
pub struct Connector {
    desired_updates: watch::Sender<Desired>,
    provider: Arc<CoreDns>,
    task: tokio::task::AbortHandle,
}

impl Connector {
    /// `changed` is called whenever the [`View`] changes.
    pub fn start(
        settings: Settings,
        desired: Desired,
        changed: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let desired_updates = watch::Sender::new(desired.clone());
        let view = watch::Sender::new(View::default());
        let (send_command, commands) = mpsc::unbounded_channel();
        let provider = Arc::new(CoreDns::new(view.subscribe(), send_command));
        let id = Identity::new(&settings.namespace, &settings.name);
        let worker = Worker {
            store: Store::new(&settings.api, id.clone()),
            watches: Watches::new(settings.api.clone()),
            changed: Box::new(changed),
            waiting: Vec::new(),
            repairs: Repairs::default(),
            may_be_midway: true,
            lag: None,
            stuck: None,
            crashes: None,
            settings,
            desired,
            view,
            commands,
            id,
        };
        Self {
            task: tokio::spawn(worker.run(desired_updates.subscribe())).abort_handle(),
            desired_updates,
            provider,
        }
    }

    pub fn set_desired(&self, desired: Desired) {
        if *self.desired_updates.borrow() != desired {
            self.desired_updates.send_replace(desired);
        }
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
