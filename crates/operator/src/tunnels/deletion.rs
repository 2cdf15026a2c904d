//! What must be gone before a deleted CloudflareTunnel may go.

use kube::Resource;
use zonewright_api::condition::{Finding, Why};
use zonewright_api::{ABANDON_ANNOTATION, CLEANUP_FINALIZER};
use zonewright_core::Reason;

use super::usage::Usage;
use super::workload::{self, Workload};
use super::{Halt, Pass, RETRY, account};
use crate::runtime::{Lifecycle, Next, Result, Severity};
use crate::zones::blocked;

const MAX_SHOWN: usize = 10;

pub fn in_use(usage: &Usage) -> Finding {
    let users = usage.users.iter().take(MAX_SHOWN).cloned().collect::<Vec<_>>().join(", ");
    let remedy = format!("take them out of it, or annotate it with {ABANDON_ANNOTATION}=true");
    Finding::no(Why::InUse, format!("it works on, and goes after its users, such as {users}; {remedy}"))
}

impl Pass<'_> {
    pub(super) fn must_clean_up(&self) -> bool {
        self.tunnel.metadata.has_finalizer(CLEANUP_FINALIZER) && !self.tunnel.metadata.is_abandoned()
    }

    pub(super) async fn finish(mut self) -> Result<Next> {
        let outcome = if self.must_clean_up() { self.clean_up().await } else { Ok(()) };
        let (cause, pause) = match outcome {
            Ok(()) => return self.let_go().await,
            Err(Halt::Cluster(error)) if error.is_routine() => return Err(error),
            Err(Halt::Cluster(error)) => (workload::refused(&error), RETRY),
            Err(Halt::Wait(cause, pause)) => (cause, pause),
        };
        let ready = if cause.reason == Reason::Pending.to_string() {
            Finding::no(Why::Deleting, cause.message)
        } else {
            blocked(&format!("the tunnel or its rules: {}: {}", cause.reason, cause.message))
        };
        self.report(ready).await.map(|()| Next::After(pause))
    }

    async fn clean_up(&mut self) -> Result<(), Halt> {
        // Nothing is made before the provider is noted.
        let Some(provider) = account::pinned(&self.tunnel) else { return Ok(()) };
        let workload = self.memory.workload.get_or_insert_with(|| Workload::watch(self.context, self.key, self.queue));
        workload.remove(&self.context.writer, &self.tunnel).await?;
        let is_adopted = self.tunnel.spec.adopt.is_some();
        if is_adopted && self.status().routes.is_empty() {
            return Ok(());
        }
        let account = account::connect(self.context, &self.tunnel, &provider)?;
        let Some(tunnel) = self.find(&account).await? else { return Ok(()) };
        if is_adopted {
            return self.withdraw_rules(&account, &tunnel).await;
        }
        self.require_lead()?;
        if !account.delete(&tunnel.id).await? {
            return Err(Halt::Wait(Finding::no(Reason::Pending, "waiting for every cloudflared to disconnect"), RETRY));
        }
        tracing::info!(tunnel = %self.key, "deleted the Cloudflare Tunnel {}", tunnel.name);
        Ok(())
    }

    async fn let_go(mut self) -> Result<Next> {
        let metadata = &self.tunnel.metadata;
        if metadata.is_abandoned() && metadata.has_finalizer(CLEANUP_FINALIZER) {
            let message = "it goes, and leaves the tunnel at Cloudflare as it is";
            self.context.events.emit(self.tunnel.object_ref(&()), Severity::Warning, "Abandoned", message);
        }
        self.context.writer.set_finalizer(&mut self.tunnel, CLEANUP_FINALIZER, false).await.map(|()| Next::OnChange)
    }
}
