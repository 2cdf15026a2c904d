//! Plugging in, staying plugged in, and unplugging.

use std::time::Duration;

use zonewright_api::condition::ConditionReason;

use super::{AT_REST, Worker};
use crate::content::Content;
use crate::crashes::Crashes;
use crate::plug::{Editor, Plug};
use crate::proof::{Proof, Verdict};
use crate::site::Site;
use crate::state::State;
use crate::trouble::{Result, Trouble};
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
    pub(super) fn editor<'a>(&'a self, plug: &'a Plug) -> Editor<'a> {
        Editor { api: &self.settings.api, id: &self.id, plug }
    }

    /// Puts in place whatever is missing, and says whether the site has changed by that.
    pub(super) async fn plug_in(&mut self, site: &Site) -> Result<bool> {
        if self.store.state().failures.plug.is_some() || self.store.state().plug.as_ref() != Some(&site.plug) {
            self.unplug().await?;
        }
        if self.store.state().failures.plug.is_some() {
            return Ok(false);
        }
        if self.store.state().plug.is_none() {
            self.choose(site).await?;
        }
        let surroundings = site.surroundings(&self.id, &self.store.state().good);
        let reverted = self.missing(site).await?.filter(|_| self.store.state().proven);
        let mut content = self.store.state().good.clone();
        // A clash with the Corefile would stop CoreDNS from starting, so it is mended even in a fight.
        if let Some(what) = reverted.as_ref().filter(|_| content.surroundings == surroundings) {
            self.repairs.allow(what)?;
        }
        content.surroundings = surroundings;
        let wrote = self.restore(&site.plug, content).await?;
        let edited = self.connect(site).await?;
        if let Some(what) = reverted {
            tracing::warn!(connector = %self.id, "put back {what}, which had been reverted");
            self.repairs.add(what);
        }
        if wrote || edited {
            (self.lag, self.stuck) = (Some(Proof::start(&self.settings.api, &self.id, site)), None);
        }
        Ok(edited)
    }

    /// Saves where we are about to plug in. Zone files that are there already have outlived their state, and are kept.
    async fn choose(&mut self, site: &Site) -> Result<()> {
        let mut good = self.store.state().good.clone();
        let (live, glue) = (self.editor(&site.plug).read_live().await?, site.surroundings(&self.id, &good).glue);
        for zone in live.ours.values().filter_map(|text| Zone::from_file(text, &glue)) {
            good.zones.entry(zone.apex.to_string()).or_insert(zone.into());
        }
        good.surroundings = site.surroundings(&self.id, &good);
        self.store.save(|state| (state.plug, state.good) = (Some(site.plug.clone()), good)).await
    }

    /// Where anything of ours may be left, going by the spec if the state has been lost.
    async fn find_plug(&mut self) -> Result<Option<Plug>> {
        if let Some(plug) = &self.store.state().plug {
            return Ok(Some(plug.clone()));
        }
        match self.survey().await {
            Ok(site) => Ok(Some(site.plug)),
            Err(Trouble::Setup(_)) if self.store.is_stored() => Ok(None),
            Err(trouble) => Err(trouble),
        }
    }

    async fn missing(&self, site: &Site) -> Result<Option<String>> {
        let (editor, state) = (self.editor(&site.plug), self.store.state());
        let files_differ = editor.read_live().await?.ours != state.good.files(&self.id);
        let parts = [
            (!site.has_import).then(|| "the import line in the Corefile".to_owned()),
            (!editor.is_mounted(&site.workload, state.restarts))
                .then(|| format!("the volume of the {}", site.workload.id)),
            files_differ.then(|| format!("the files in the ConfigMap {}", site.plug.live_map(&self.id))),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        Ok((!parts.is_empty()).then(|| parts.join(" and ")))
    }

    /// The import comes before the mount, so that the pods of the one rollout start with both.
    async fn connect(&mut self, site: &Site) -> Result<bool> {
        if !site.has_import {
            if site.needs_restart_to_import {
                self.store.save(|state| state.restarts += 1).await?;
            }
            self.editor(&site.plug).add_import().await?;
        }
        let (editor, restarts) = (self.editor(&site.plug), self.store.state().restarts);
        let is_mounted = editor.is_mounted(&site.workload, restarts);
        if !is_mounted {
            tracing::info!(connector = %self.id, "mounting the zone files, which rolls the {}", site.workload.id);
            editor.mount(restarts).await?;
        }
        Ok(!site.has_import || !is_mounted)
    }

    /// Asks the pods for the good content.
    pub(super) async fn check_pods(&mut self, site: &Site) -> Result<Pods> {
        if self.store.state().plug.is_none() {
            return Ok(Pods::Serve);
        }
        let proof = self.lag.get_or_insert_with(|| Proof::start(&self.settings.api, &self.id, site));
        match proof.check(site, &site.pods, &self.store.state().good, self.order.patience()).await? {
            Verdict::Served => {
                self.store
                    .save(|state| {
                        (state.proven, state.proven_at) = (true, Some(site.placement.clone()));
                        state.failures.excuse_suspects();
                    })
                    .await?;
                (self.lag, self.stuck) = (None, None);
                Ok(Pods::Serve)
            }
            Verdict::Waiting(why) => Ok(Pods::Lag(why)),
            Verdict::Failed(failure) if site.workload.rolls_by_hand && !failure.certain => Ok(Pods::Lag(failure.why)),
            Verdict::Failed(failure) if self.store.state().proven => {
                if failure.certain || self.stuck.is_none() {
                    self.stuck = Some(failure.why.clone());
                }
                Ok(Pods::Lag(failure.why))
            }
            Verdict::Failed(failure) => self.give_up(site, &failure.why).await.map(|()| Pods::GivenUp),
        }
    }

    /// Takes back proven files that a pod cannot start with, as after an upgrade of CoreDNS: first the plugins, then
    /// everything. Says whether it did. A crash that CoreDNS does not put down to us must not cost the zones.
    pub(super) async fn withdraw_fatal_files(&mut self, site: &Site) -> Result<bool> {
        if !self.store.state().proven {
            self.crashes = None;
            return Ok(false);
        }
        let crashes = self.crashes.get_or_insert_with(|| Crashes::from_now(site));
        let Some(why) = crashes.latest(&self.settings.api, &self.id, site, &site.pods).await else {
            return Ok(false);
        };
        let good = self.store.state().good.clone();
        let mut plugins = good.plugins.iter().filter_map(|plugin| plugin.split_whitespace().next());
        if !why.contains(&self.id.prefix) && !plugins.any(|name| why.contains(&format!("plugin/{name}:"))) {
            return Ok(false);
        }
        if good.plugins.is_empty() {
            return self.give_up(site, &why).await.map(|()| true);
        }
        let message = format!("spec.plugins was withdrawn, and is not tried again until the spec changes: {why}");
        self.store.save(|state| state.failures.plugins = Some(message)).await?;
        self.restore(&site.plug, Content { plugins: Vec::new(), ..good }).await?;
        self.crashes = None;
        self.await_rollback(site).await.map(|()| true)
    }

    /// If the site is a new one, the next turn plugs in at the last one that worked.
    async fn give_up(&mut self, site: &Site, why: &str) -> Result<()> {
        let note = |state: &mut State| {
            if state.proven_at.as_ref().is_some_and(|place| *place != site.placement) {
                state.failures.moving = Some(format!("the move was taken back until the spec changes: {why}"));
            } else {
                state.failures.plug = Some(format!("plugging in was undone until the spec changes: {why}"));
            }
        };
        self.store.save(note).await?;
        self.unplug().await
    }

    /// The zones stay in the state, for the next plug.
    async fn unplug(&mut self) -> Result<()> {
        let Some(plug) = self.store.state().plug.clone() else { return Ok(()) };
        // So that what an interrupted unplugging took away does not count as reverted.
        self.store.save(|state| state.proven = false).await?;
        self.editor(&plug).unplug().await?;
        tracing::info!(connector = %self.id, "unplugged from the {}", plug.workload);
        (self.lag, self.stuck) = (None, None);
        self.store.save(|state| (state.plug, state.restarts) = (None, 0)).await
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
