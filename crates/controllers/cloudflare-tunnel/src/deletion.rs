//! What must be gone before a deleted CloudflareTunnel may go.

use kube::Resource;
use zonewright_api::condition::{ConditionReason, ConditionUpdate};
use zonewright_api::{ABANDON_ANNOTATION, CLEANUP_FINALIZER, CloudflareTunnelStatus};
use zonewright_cloudflare::IngressRule;
use zonewright_core::{Name, Reason};
use zonewright_engine::gate::Cleared;
use zonewright_engine::gate::tunnels::UnusedTunnel;

use crate::gated::Gate;
use crate::usage::Usage;
use crate::workload::{self, Workload};
use crate::{Halt, RETRY, Reconcile, account, rules};
use zonewright_runtime::{EventType, Lifecycle, Next, Result};
use zonewright_zones::blocked;

const MAX_SHOWN: usize = 10;

pub fn in_use(users: impl IntoIterator<Item = String>) -> ConditionUpdate {
    let users = users
        .into_iter()
        .take(MAX_SHOWN)
        .collect::<Vec<_>>()
        .join(", ");
    let remedy = format!("take them out of it, or annotate it with {ABANDON_ANNOTATION}=true");
    ConditionUpdate::no(
        ConditionReason::InUse,
        format!("it works on, and goes after its users, such as {users}; {remedy}"),
    )
}

impl Reconcile<'_> {
    pub(super) fn must_clean_up(&self) -> bool {
        self.tunnel.metadata.has_finalizer(CLEANUP_FINALIZER)
            && !self.tunnel.metadata.is_abandoned()
    }

    pub(super) async fn finish(mut self) -> Result<Next> {
        let outcome = if self.must_clean_up() {
            self.clean_up().await
        } else {
            Ok(())
        };
        let (cause, pause) = match outcome {
            Ok(()) => return self.let_go().await,
            Err(Halt::Cluster(error)) if error.is_routine() => return Err(error),
            Err(Halt::Cluster(error)) => (workload::refused(&error), RETRY),
            Err(Halt::Wait(cause, pause)) => (cause, pause),
        };
        let ready = if cause.reason == Reason::Pending {
            ConditionUpdate::no(ConditionReason::Deleting, cause.message)
        } else if cause.reason == ConditionReason::InUse {
            cause
        } else {
            blocked(&format!(
                "the tunnel or its rules: {}: {}",
                cause.reason, cause.message
            ))
        };
        self.report(ready).await.map(|()| Next::After(pause))
    }

    async fn clean_up(&mut self) -> Result<(), Halt> {
        let is_adopted = self.tunnel.spec.adopt.is_some();
        let status = self.status();
        if is_adopted && status.routes.is_empty() && status.own_rules.is_empty() {
            return self.remove_workload(&self.clear(status, &[])?).await;
        }
        let account = match account::pinned(&self.tunnel) {
            Some(provider) => account::connect(self.context, &self.tunnel, &provider)?,
            // A restore from backup keeps the finalizer, and loses the status.
            None => account::choose(self.context, &self.tunnel)?.1,
        };
        let Some(tunnel) = self.find(&account).await? else {
            return self.remove_workload(&self.clear(status, &[])?).await;
        };
        let present = account.config(&tunnel.id).await?.ingress;
        let cleared = self.clear(
            CloudflareTunnelStatus {
                tunnel_id: Some(tunnel.id.clone()),
                ..status
            },
            &present,
        )?;
        self.remove_workload(&cleared).await?;
        if is_adopted {
            return self.withdraw_rules(&account, &tunnel).await;
        }

        if !account.delete(&tunnel.id, &cleared).await? {
            return Err(Halt::Wait(
                ConditionUpdate::no(
                    Reason::Pending,
                    "waiting for every cloudflared to disconnect",
                ),
                RETRY,
            ));
        }
        tracing::info!(tunnel = %self.key, "deleted the Cloudflare Tunnel {}", tunnel.name);
        Ok(())
    }

    /// Asks the gate about each hostname that the status lists, or that a rule of ours is for.
    fn clear(
        &self,
        status: CloudflareTunnelStatus,
        present: &[IngressRule],
    ) -> Result<Cleared<UnusedTunnel>, Halt> {
        let mut hostnames = rules::unclaimed(&self.tunnel, &Usage::default(), present);
        hostnames.extend(
            status
                .routes
                .iter()
                .map(|route| Name::from_stored(&route.hostname)),
        );
        Gate::new(self.context, self.key, &status)
            .clear_tunnel(hostnames)
            .map_err(|kept| {
                Halt::Wait(
                    in_use(
                        kept.iter()
                            .map(|(hostname, why)| format!("{hostname} ({why})")),
                    ),
                    RETRY,
                )
            })
    }

    async fn remove_workload(&mut self, cleared: &Cleared<UnusedTunnel>) -> Result<(), Halt> {
        let workload = self
            .memory
            .workload
            .get_or_insert_with(|| Workload::watch(self.context, self.key, self.queue));
        workload
            .remove(&self.context.writer, &self.tunnel, cleared)
            .await
    }

    async fn let_go(mut self) -> Result<Next> {
        let metadata = &self.tunnel.metadata;
        if metadata.is_abandoned() && metadata.has_finalizer(CLEANUP_FINALIZER) {
            let message = "it goes, and leaves the tunnel at Cloudflare as it is";
            self.context.events.emit(
                self.tunnel.object_ref(&()),
                EventType::Warning,
                "Abandoned",
                message,
            );
        }
        self.context
            .writer
            .set_finalizer(&mut self.tunnel, CLEANUP_FINALIZER, false)
            .await
            .map(|()| Next::OnChange)
    }
}
