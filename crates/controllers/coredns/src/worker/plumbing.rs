//! Plugging in, staying plugged in, and unplugging.

use std::time::Duration;

use zonewright_api::condition::ConditionReason;

use super::{AT_REST, Worker};
use crate::content::Content;
use crate::crashes::Crashes;
use crate::error::{ConnectorError, Result};
use crate::install::CoreDnsInstall;
use crate::plug::{Editor, ImportPoint};
use crate::rollout::{RolloutCheck, RolloutState};
use crate::state::State;
use crate::zone::Zone;

/// How the pods stand with the good content.
pub enum Pods {
    /// Or are not meant to, since nothing is plugged in.
    Serve,
    Lag(String),
    /// They never took the new plug, so it has been undone.
    GivenUp,
}

impl Worker {
    pub(super) fn editor<'a>(&'a self, plug: &'a ImportPoint) -> Editor<'a> {
        Editor {
            api: &self.settings.api,
            id: &self.id,
            plug,
        }
    }

    /// Puts in place whatever is missing, and says whether the site has changed by that.
    pub(super) async fn plug_in(&mut self, install: &CoreDnsInstall) -> Result<bool> {
        if self.store.state().failures.plug.is_some()
            || self.store.state().plug.as_ref() != Some(&install.plug)
        {
            self.unplug().await?;
        }
        if self.store.state().failures.plug.is_some() {
            return Ok(false);
        }
        if self.store.state().plug.is_none() {
            self.choose(install).await?;
        }
        let render_context = install.render_context(&self.id, &self.store.state().good);
        let reverted = self
            .missing(install)
            .await?
            .filter(|_| self.store.state().proven);
        let mut content = self.store.state().good.clone();
        // A clash with the Corefile would stop CoreDNS from starting, so it is mended even in a
        // fight.
        if let Some(what) = reverted
            .as_ref()
            .filter(|_| content.render_context == render_context)
        {
            self.repairs.allow(what)?;
        }
        content.render_context = render_context;
        let wrote = self.restore(&install.plug, content).await?;
        let edited = self.connect(install).await?;
        if let Some(what) = reverted {
            tracing::warn!(connector = %self.id, "put back {what}, which had been reverted");
            self.repairs.add(what);
        }
        if wrote || edited {
            self.lag = Some(RolloutCheck::start(&self.settings.api, &self.id, install));
            self.stuck = None;
        }
        Ok(edited)
    }

    /// Saves where we are about to plug in. Zone files that are there already have outlived their
    /// state, and are kept.
    async fn choose(&mut self, install: &CoreDnsInstall) -> Result<()> {
        let mut good = self.store.state().good.clone();
        let live = self.editor(&install.plug).read_live().await?;
        let glue = install.render_context(&self.id, &good).glue;
        for zone in live
            .ours
            .values()
            .filter_map(|text| Zone::from_file(text, &glue))
        {
            good.zones
                .entry(zone.apex.to_string())
                .or_insert(zone.into());
        }
        good.render_context = install.render_context(&self.id, &good);
        self.store
            .save(|state| {
                state.plug = Some(install.plug.clone());
                state.good = good;
            })
            .await
    }

    /// Where anything of ours may be left, going by the spec if the state has been lost.
    async fn find_plug(&mut self) -> Result<Option<ImportPoint>> {
        if let Some(plug) = &self.store.state().plug {
            return Ok(Some(plug.clone()));
        }
        match self.inspect().await {
            Ok(install) => Ok(Some(install.plug)),
            Err(ConnectorError::Setup(_)) if self.store.is_stored() => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn missing(&self, install: &CoreDnsInstall) -> Result<Option<String>> {
        let editor = self.editor(&install.plug);
        let state = self.store.state();
        let files_differ = editor.read_live().await?.ours != state.good.files(&self.id);
        let parts = [
            (!install.has_import).then(|| "the import line in the Corefile".to_owned()),
            (!editor.is_mounted(&install.workload, state.restarts))
                .then(|| format!("the volume of the {}", install.workload.id)),
            files_differ.then(|| {
                format!(
                    "the files in the ConfigMap {}",
                    install.plug.live_map(&self.id)
                )
            }),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        Ok((!parts.is_empty()).then(|| parts.join(" and ")))
    }

    /// The import comes before the mount, so that the pods of the one rollout start with both.
    async fn connect(&mut self, install: &CoreDnsInstall) -> Result<bool> {
        if !install.has_import {
            if install.needs_restart_to_import {
                self.store.save(|state| state.restarts += 1).await?;
            }
            self.editor(&install.plug).add_import().await?;
        }
        let editor = self.editor(&install.plug);
        let restarts = self.store.state().restarts;
        let is_mounted = editor.is_mounted(&install.workload, restarts);
        if !is_mounted {
            tracing::info!(connector = %self.id, "mounting the zone files, which rolls the {}", install.workload.id);
            editor.mount(restarts).await?;
        }
        Ok(!install.has_import || !is_mounted)
    }

    /// Asks the pods for the good content.
    pub(super) async fn check_pods(&mut self, install: &CoreDnsInstall) -> Result<Pods> {
        if self.store.state().plug.is_none() {
            return Ok(Pods::Serve);
        }
        let rollout = self
            .lag
            .get_or_insert_with(|| RolloutCheck::start(&self.settings.api, &self.id, install));
        match rollout
            .check(
                install,
                &install.pods,
                &self.store.state().good,
                self.desired.patience(),
            )
            .await?
        {
            RolloutState::Served => {
                self.store
                    .save(|state| {
                        state.proven = true;
                        state.proven_at = Some(install.placement.clone());
                        state.failures.excuse_suspects();
                    })
                    .await?;
                self.lag = None;
                self.stuck = None;
                Ok(Pods::Serve)
            }
            RolloutState::Waiting(why) => Ok(Pods::Lag(why)),
            RolloutState::Failed(failure) if install.workload.rolls_by_hand && !failure.certain => {
                Ok(Pods::Lag(failure.why))
            }
            RolloutState::Failed(failure) if self.store.state().proven => {
                if failure.certain || self.stuck.is_none() {
                    self.stuck = Some(failure.why.clone());
                }
                Ok(Pods::Lag(failure.why))
            }
            RolloutState::Failed(failure) => self
                .give_up(install, &failure.why)
                .await
                .map(|()| Pods::GivenUp),
        }
    }

    /// Takes back proven files that a pod cannot start with, as after an upgrade of CoreDNS: first
    /// the plugins, then everything. Says whether it did. A crash that CoreDNS does not put down to
    /// us must not cost the zones.
    pub(super) async fn withdraw_fatal_files(&mut self, install: &CoreDnsInstall) -> Result<bool> {
        if !self.store.state().proven {
            self.crashes = None;
            return Ok(false);
        }
        let crashes = self
            .crashes
            .get_or_insert_with(|| Crashes::from_now(install));
        let Some(why) = crashes
            .latest(&self.settings.api, &self.id, install, &install.pods)
            .await
        else {
            return Ok(false);
        };
        let good = self.store.state().good.clone();
        let mut plugins = good
            .plugins
            .iter()
            .filter_map(|plugin| plugin.split_whitespace().next());
        if !why.contains(&self.id.prefix)
            && !plugins.any(|name| why.contains(&format!("plugin/{name}:")))
        {
            return Ok(false);
        }
        if good.plugins.is_empty() {
            return self.give_up(install, &why).await.map(|()| true);
        }
        let message = format!(
            "spec.plugins was withdrawn, and is not tried again until the spec changes: {why}"
        );
        self.store
            .save(|state| state.failures.plugins = Some(message))
            .await?;
        self.restore(
            &install.plug,
            Content {
                plugins: Vec::new(),
                ..good
            },
        )
        .await?;
        self.crashes = None;
        self.await_rollback(install).await.map(|()| true)
    }

    /// If the site is a new one, the next turn plugs in at the last one that worked.
    async fn give_up(&mut self, install: &CoreDnsInstall, why: &str) -> Result<()> {
        let note = |state: &mut State| {
            if state
                .proven_at
                .as_ref()
                .is_some_and(|place| *place != install.placement)
            {
                state.failures.moving = Some(format!(
                    "the move was taken back until the spec changes: {why}"
                ));
            } else {
                state.failures.plug = Some(format!(
                    "plugging in was undone until the spec changes: {why}"
                ));
            }
        };
        self.store.save(note).await?;
        self.unplug().await
    }

    /// The zones stay in the state, for the next plug.
    async fn unplug(&mut self) -> Result<()> {
        let Some(plug) = self.store.state().plug.clone() else {
            return Ok(());
        };
        // So that what an interrupted unplugging took away does not count as reverted.
        self.store.save(|state| state.proven = false).await?;
        self.editor(&plug).unplug().await?;
        tracing::info!(connector = %self.id, "unplugged from the {}", plug.workload);
        self.lag = None;
        self.stuck = None;
        self.store
            .save(|state| {
                state.plug = None;
                state.restarts = 0;
            })
            .await
    }

    pub(super) async fn unplug_for_good(&mut self) -> Result<Duration> {
        self.refuse_commands("the DNSConnector is being deleted");
        if !self.view.borrow().is_unplugged {
            self.report(ConditionReason::Updating, "unplugging".into());
            if let Some(plug) = self.find_plug().await? {
                self.editor(&plug).unplug().await?;
                tracing::info!(connector = %self.id, "unplugged from the {}", plug.workload);
            }
            self.store.delete().await?;
            self.publish(|view| view.is_unplugged = true);
        }
        Ok(AT_REST)
    }
}
