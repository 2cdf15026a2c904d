//! Updates: write, prove, then commit or roll back.

use std::time::Duration;

use zonewright_api::condition::ConditionReason;
use zonewright_core::short_hash;
use zonewright_provider::{Error, ErrorKind};

use super::Worker;
use crate::content::{Content, check_size, size};
use crate::error::Result;
use crate::install::CoreDnsInstall;
use crate::plug::ImportPoint;
use crate::provider::Command;
use crate::rollout::{Failure, RolloutCheck};
use crate::state::{Blame, FailedEdit};

/// The wait for the pods to take a rollback, after which they are watched like any that lag.
const ROLLBACK_PATIENCE: Duration = Duration::from_secs(30);

impl Worker {
    pub(super) async fn undo_unfinished_update(&mut self) -> Result<()> {
        let Some(plug) = self
            .store
            .state()
            .plug
            .clone()
            .filter(|_| self.may_be_midway)
        else {
            return Ok(());
        };
        let has_files = !self.editor(&plug).read_live().await?.ours.is_empty();
        if has_files && self.restore(&plug, self.store.state().good.clone()).await? {
            tracing::warn!(connector = %self.id, "rolled back an update that was left unfinished");
            self.editor(&plug).nudge_all().await?;
        }
        self.may_be_midway = false;
        Ok(())
    }

    /// Makes the live files and the state say `content`, with no proof. Says whether the files
    /// changed.
    pub(super) async fn restore(
        &mut self,
        plug: &ImportPoint,
        mut content: Content,
    ) -> Result<bool> {
        let wrote = self.write(plug, &mut content).await?;
        self.store.save(|state| state.good = content).await?;
        self.may_be_midway = false;
        Ok(wrote)
    }

    async fn write(&mut self, plug: &ImportPoint, content: &mut Content) -> Result<bool> {
        let live = self.editor(plug).read_live().await?;
        let files = content.observed(
            &self.id,
            &live.ours,
            jiff::Timestamp::now().as_second().try_into().unwrap_or(1),
        );
        if files == live.ours {
            return Ok(false);
        }
        self.may_be_midway = true;
        self.editor(plug)
            .write_live(live, files)
            .await
            .map(|()| true)
    }

    /// Ends with every pod serving `content` and the state holding it, or with the good content
    /// back in place.
    async fn attempt(
        &mut self,
        install: &CoreDnsInstall,
        mut content: Content,
        what: &str,
    ) -> Result<Result<(), Failure>> {
        let api = self.settings.api.clone();
        let patience = self.desired.patience();
        let rollout = RolloutCheck::start(&api, &self.id, install);
        self.write(&install.plug, &mut content).await?;
        self.report(
            ConditionReason::Updating,
            format!("waiting for every pod to answer with {what}"),
        );
        let outcome = rollout.settle(install, &content, patience).await?;
        if outcome.is_ok() {
            self.store
                .save(|state| {
                    state.good = content;
                    state.failures.latest = None;
                })
                .await?;
            self.may_be_midway = false;
            self.lag = None;
            self.stuck = None;
        } else {
            self.restore(&install.plug, self.store.state().good.clone())
                .await?;
        }
        self.publish(|_| {});
        Ok(outcome)
    }

    /// Until the kubelets have the restored files, a pod that restarts would meet the refused ones.
    pub(super) async fn await_rollback(&mut self, install: &CoreDnsInstall) -> Result<()> {
        let rollout = RolloutCheck::start(&self.settings.api, &self.id, install).deaf();
        let outcome = rollout
            .settle(
                install,
                &self.store.state().good,
                self.desired.patience().min(ROLLBACK_PATIENCE),
            )
            .await?;
        self.lag = None;
        self.stuck = outcome.err().map(|failure| failure.why);
        self.crashes = None;
        // Logs are read by whole seconds, and the next update must not be blamed for this one's
        // complaints.
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(())
    }

    /// Says whether it tried anything.
    pub(super) async fn update_plugins(&mut self, install: &CoreDnsInstall) -> Result<bool> {
        let state = self.store.state();
        let is_due = |plugins: &Vec<String>| {
            *plugins != state.good.plugins && state.failures.plugins.is_none()
        };
        let Some(plugins) = self.desired.plugins().ok().filter(is_due) else {
            return Ok(false);
        };
        if let Err(failure) = self
            .attempt(
                install,
                Content {
                    plugins,
                    ..state.good.clone()
                },
                "the new plugins",
            )
            .await?
        {
            let message = format!(
                "spec.plugins was rolled back, and is not tried again until the spec changes: {}",
                failure.why
            );
            self.store
                .save(|state| state.failures.plugins = Some(message))
                .await?;
            self.await_rollback(install).await?;
        }
        Ok(true)
    }

    /// Makes one update of all the commands that wait. Says whether it tried anything.
    pub(super) async fn update_zones(&mut self, install: &CoreDnsInstall) -> Result<bool> {
        let commands = self.take_commands();
        if commands.is_empty() {
            return Ok(false);
        }
        let others = size(&self.editor(&install.plug).read_live().await?.others);
        let before = self.store.state().good.clone();
        let mut content = before.clone();
        let mut taken = Vec::new();
        for command in commands {
            match self.edited(install, &content, &command, others) {
                Ok(edited) => {
                    content = edited;
                    taken.push(command);
                }
                Err(error) => {
                    let _ = command.reply.send(Err(error));
                }
            }
        }
        let is_change = content != before;
        if is_change
            && let Err(failure) = self.attempt(install, content, "the changed zones").await?
        {
            self.blame(install, taken, failure).await?;
            return self.await_rollback(install).await.map(|()| true);
        }
        if !self.store.state().failures.edits.is_empty() {
            let digests: Vec<_> = taken
                .iter()
                .map(|command| digest(install, command))
                .collect();
            self.store
                .save(|state| {
                    digests
                        .iter()
                        .for_each(|digest| _ = state.failures.forget(digest))
                })
                .await?;
        }
        for Command { apex, reply, .. } in taken {
            let serial = |content: &Content| {
                content
                    .zones
                    .get(apex.as_str())
                    .map_or(0, |zone| zone.serial)
            };
            let _ = reply.send(Ok([serial(&before), serial(&self.store.state().good)]));
        }
        Ok(is_change)
    }

    /// `content` with the command's edit, unless that can be refused without asking CoreDNS.
    fn edited(
        &self,
        install: &CoreDnsInstall,
        content: &Content,
        command: &Command,
        others: usize,
    ) -> Result<Content, Error> {
        let refused = |why| Error::new(ErrorKind::Refused, why);
        if let Some(failed) = self
            .store
            .state()
            .failures
            .against(&digest(install, command))
        {
            return Err(error_of(failed));
        }
        if !command.edit.only_removes() {
            install.corefile.admits(&command.apex).map_err(refused)?;
        }
        let mut edited = content.clone();
        command.edit.apply(&command.apex, &mut edited.zones)?;
        edited.render_context = install.render_context(&self.id, &edited);
        if let Some(zone) = edited.zones.get(command.apex.as_str()) {
            zone.check_file(&edited.render_context.glue)
                .map_err(refused)?;
        }
        check_size(
            others + size(&content.files(&self.id)),
            others + size(&edited.files(&self.id)),
        )
        .map_err(refused)?;
        Ok(edited)
    }

    /// Remembers the commands at fault, so that CoreDNS is spared them, and lets the others be sent
    /// again.
    async fn blame(
        &mut self,
        install: &CoreDnsInstall,
        commands: Vec<Command>,
        failure: Failure,
    ) -> Result<()> {
        let message = format!("an update was rolled back: {}", failure.why);
        let is_named = |command: &Command| failure.domain.as_deref() == Some(command.apex.as_str());
        let any_is_named = commands.iter().any(is_named);
        let (guilty, innocent): (Vec<_>, Vec<_>) = commands
            .into_iter()
            .partition(|command| is_named(command) || !any_is_named);
        let digests: Vec<_> = guilty
            .iter()
            .map(|command| digest(install, command))
            .collect();
        self.store
            .save(|state| {
                for digest in digests.iter() {
                    state.failures.remember(digest, failure.certain, &message);
                }
                state.failures.latest = Some(message.clone());
            })
            .await?;
        for (command, digest) in guilty.into_iter().zip(&digests) {
            if let Some(edit) = self.store.state().failures.against(digest) {
                let _ = command.reply.send(Err(error_of(edit)));
            }
        }
        self.waiting.extend(innocent);
        Ok(())
    }
}

/// Equal for the same edit to the same CoreDNS.
fn digest(install: &CoreDnsInstall, command: &Command) -> String {
    short_hash(
        [
            install.fingerprint.as_str(),
            command.apex.as_str(),
            &format!("{:?}", command.edit),
        ],
        16,
    )
}

/// The engine narrows a refused batch down to the name at fault, which is worth it only if a name
/// is at fault.
fn error_of(edit: &FailedEdit) -> Error {
    Error::new(
        if edit.blame == Blame::Certain {
            ErrorKind::Refused
        } else {
            ErrorKind::Unavailable
        },
        &edit.message,
    )
}
