//! The tunnel at Cloudflare, and its ingress rules.

use std::collections::BTreeSet;
use std::time::Duration;

use secrecy::SecretString;
use tokio::time::Instant;
use zonewright_api::condition::{ConditionReason, ConditionUpdate};
use zonewright_cloudflare::{Tunnel, TunnelConfig};
use zonewright_core::{Reason, ZoneId, short_hash};

use crate::gated::{Account, Gate};
use crate::rules::{self, Wanted};
use crate::usage::Usage;
use crate::{Halt, RETRY, Reconcile, SOON, account};
use zonewright_runtime::Key;

const DEFAULT_CHECK_SECONDS: u32 = 60;
/// How many checks in a row leave out the token and the rules.
const SHORT_CHECKS: u8 = 4;
/// Keeps the status, which lists them, within the size of an object.
const MAX_ROUTES: usize = 2000;

/// What Cloudflare said when it was last asked.
pub struct Remote {
    pub tunnel: Tunnel,
    token: SecretString,
    config: TunnelConfig,
    read_at: Instant,
    /// Checks since the token and the rules were read.
    short_checks: u8,
    /// The object's generation then, and whether cloudflared was running. A change to either calls
    /// for a new look.
    occasion: (Option<i64>, bool),
}

pub struct Kept {
    pub token: SecretString,
    pub good_for: Duration,
}

impl Remote {
    fn has(&self, wanted: &Wanted) -> bool {
        let present = &self.config.ingress;
        present.len() == wanted.rules().len()
            && present
                .iter()
                .zip(wanted.rules())
                .all(|(one, other)| one.acts_like(other))
    }

    pub fn has_hostnames(&self) -> bool {
        self.config.ingress.iter().any(|rule| !rule.is_catch_all())
    }

    fn good_for(&self, interval: Duration) -> Duration {
        let is_connecting = self.occasion.1 && !self.tunnel.is_connected();
        if is_connecting { RETRY } else { interval }.saturating_sub(self.read_at.elapsed())
    }
}

impl Reconcile<'_> {
    pub(super) async fn keep_remote(
        &mut self,
        account: &Account,
        usage: &Usage,
    ) -> Result<Kept, Halt> {
        let interval = self
            .tunnel
            .spec
            .check_interval_seconds
            .unwrap_or(DEFAULT_CHECK_SECONDS);
        let interval = Duration::from_secs(interval.into());
        let is_running = self
            .memory
            .workload
            .as_ref()
            .is_some_and(|workload| workload.is_running());
        let occasion = (self.tunnel.metadata.generation, is_running);
        let known = self.memory.remote.take();
        let known = match known.filter(|old| old.occasion == occasion) {
            Some(old) if old.good_for(interval).is_zero() => {
                self.check_connections(account, old).await?
            }
            known => known,
        };
        let is_fresh = known.is_none();
        let mut remote = match known {
            Some(remote) => remote,
            None => self.read(account, occasion).await?,
        };
        let Tunnel { id, name, .. } = remote.tunnel.clone();
        self.note(|status| {
            status.tunnel_id = Some(id);
            status.tunnel_name = Some(name);
        })
        .await?;
        if !is_fresh && !remote.has(&self.wanted(usage, &remote.config)) {
            // A write replaces everything, so what it keeps must be of this moment.
            remote.config = account.config(&remote.tunnel.id).await?;
        }
        self.ingress = Some(self.keep_rules(account, &mut remote, usage).await?);
        // No user's news tells when the record of a rule that the status does not list has gone.
        let awaits_gate = !rules::unclaimed(&self.tunnel, usage, &remote.config.ingress).is_empty();
        let good_for = if awaits_gate {
            SOON
        } else {
            remote.good_for(interval)
        };
        let kept = Kept {
            token: remote.token.clone(),
            good_for,
        };
        self.memory.remote = Some(remote);
        Ok(kept)
    }

    fn wanted(&self, usage: &Usage, config: &TunnelConfig) -> Wanted {
        let unclaimed = rules::unclaimed(&self.tunnel, usage, &config.ingress);
        let (cleared, _) = Gate::new(self.context, self.key, &self.status()).clear_rules(unclaimed);
        rules::wanted(&self.tunnel, usage, &config.ingress, &cleared)
    }

    /// One call in place of three. `None` if it is time to read everything.
    async fn check_connections(
        &self,
        account: &Account,
        old: Remote,
    ) -> Result<Option<Remote>, Halt> {
        if old.short_checks >= SHORT_CHECKS {
            return Ok(None);
        }
        let is_as_it_was = |tunnel: &Tunnel| {
            tunnel.id == old.tunnel.id
                && tunnel.is_connected() == old.tunnel.is_connected()
                && !tunnel.is_configured_locally()
        };
        let tunnel = self.find(account).await?.filter(is_as_it_was);
        Ok(tunnel.map(|tunnel| Remote {
            tunnel,
            read_at: Instant::now(),
            short_checks: old.short_checks + 1,
            ..old
        }))
    }

    async fn read(&self, account: &Account, occasion: (Option<i64>, bool)) -> Result<Remote, Halt> {
        let stop = |reason: ConditionReason, message| {
            Halt::Wait(ConditionUpdate::no(reason, message), RETRY)
        };
        let tunnel = match (self.find(account).await?, &self.tunnel.spec.adopt) {
            (Some(tunnel), _) => tunnel,
            (None, Some(wanted)) => {
                return Err(stop(
                    ConditionReason::TunnelNotFound,
                    format!("the account has no tunnel {wanted:?} to adopt"),
                ));
            }
            (None, None) => {
                tracing::info!(tunnel = %self.key, "creating the Cloudflare Tunnel {}", self.own_name());
                account.create(&self.own_name()).await?
            }
        };
        if let Some(other) = self.rival(&tunnel) {
            return Err(stop(
                Reason::Conflict.into(),
                format!("the CloudflareTunnel {other} has this tunnel"),
            ));
        }
        if tunnel.is_configured_locally() {
            let message = "the tunnel is configured by a file; migrate it to remote management in \
                           the dashboard";
            return Err(stop(Reason::Unsupported.into(), message.into()));
        }
        let token = account.token(&tunnel.id).await?;
        let config = account.config(&tunnel.id).await?;
        Ok(Remote {
            tunnel,
            token,
            config,
            read_at: Instant::now(),
            short_checks: 0,
            occasion,
        })
    }

    /// `None` only if we never had one, or it is proven to be deleted.
    pub(super) async fn find(&self, account: &Account) -> Result<Option<Tunnel>, Halt> {
        let name = self
            .tunnel
            .spec
            .adopt
            .clone()
            .unwrap_or_else(|| self.own_name());
        if let Some(tunnel) = account.by_name(&name).await? {
            return Ok(Some(tunnel));
        }
        // The id finds one that was renamed. But a tenant who can write a status must not pick
        // among others' tunnels.
        let is_own_account = account::pinned(&self.tunnel)
            .is_some_and(|key| !account::is_borrowed(&self.tunnel, &key));
        let id = self.status().tunnel_id.filter(|_| is_own_account);
        if let Some(tunnel) = account.by_id(id.as_ref().unwrap_or(&name)).await? {
            return Ok(Some(tunnel));
        }
        let Some(id) = self.status().tunnel_id else {
            return Ok(None);
        };
        if account.was_deleted(&id).await? {
            return Ok(None);
        }
        let message = format!(
            "the account shows no tunnel {name:?}, nor that {id} was deleted; restore the \
             DNSProvider's accountID and token, or the tunnel's name. To give that tunnel up, \
             remove status.tunnelID"
        );
        Err(Halt::Wait(
            ConditionUpdate::no(ConditionReason::TunnelNotFound, message),
            RETRY,
        ))
    }

    /// It can never change: it is how a tunnel is known to be ours.
    fn own_name(&self) -> String {
        let Key { namespace, name } = self.key;
        format!(
            "{namespace}-{name}-{}",
            short_hash([self.context.settings.owner.as_str(), namespace, name], 10)
        )
    }

    /// Another object that has a better right to an adopted tunnel: it made it, or had it first.
    fn rival(&self, found: &Tunnel) -> Option<Key> {
        self.tunnel.spec.adopt.as_ref()?;
        let had_it = self.status().tunnel_id.as_ref() == Some(&found.id);
        let rivals = self.context.tunnels.filter(|other| {
            let key = Key::of(&other.metadata);
            other.status.as_ref().is_some_and(|status| status.tunnel_id.as_ref() == Some(&found.id))
                && key != *self.key
                // Another tenant's provider may be a server that reports any id it likes.
                && (key.namespace == self.key.namespace || account::pinned(other) == account::pinned(&self.tunnel))
                && (!had_it || other.spec.adopt.is_none() || key < *self.key)
        });
        rivals.iter().map(|other| Key::of(&other.metadata)).min()
    }

    /// A hostname is noted before it gets rules and struck out after it has lost them, so none is
    /// ever forgotten.
    async fn keep_rules(
        &mut self,
        account: &Account,
        remote: &mut Remote,
        usage: &Usage,
    ) -> Result<ConditionUpdate, Halt> {
        if usage.routes.len() > MAX_ROUTES {
            let message = format!(
                "over {MAX_ROUTES} hostnames use it, so its rules are held; use a second tunnel"
            );
            return Ok(ConditionUpdate::no(Reason::Invalid, message));
        }
        let wanted = self.wanted(usage, &remote.config);
        if !remote.has(&wanted) {
            let both = &BTreeSet::from_iter(self.status().routes) | &usage.routes;
            let marks = &BTreeSet::from_iter(self.status().own_rules) | &wanted.marks;
            self.note(|status| {
                status.routes = Vec::from_iter(both);
                status.own_rules = Vec::from_iter(marks);
            })
            .await?;

            account
                .set_rules(&remote.tunnel.id, &mut remote.config, &wanted)
                .await?;
            tracing::info!(tunnel = %self.key, rules = wanted.rules().len(), "wrote the tunnel's ingress rules");
        }
        let noted = (
            usage.routes.iter().cloned().collect(),
            Vec::from_iter(wanted.marks),
        );
        self.note(|status| (status.routes, status.own_rules) = noted)
            .await?;
        if let Some((hostname, zone)) = usage.untrusted.first_key_value() {
            let problem = format!("{hostname} gets no rules, as it is in the DNSZone {zone}");
            let remedy = "use a zone of the tunnel's namespace or of the operator's";
            return Ok(ConditionUpdate::no(
                Reason::NotAllowed,
                format!("{problem}; {remedy}"),
            ));
        }
        if let Some((hostname, zone)) = usage.observed.first_key_value() {
            let message = format!(
                "the rules of {hostname} stay as they are while the DNSZone {zone} is observeOnly"
            );
            return Ok(ConditionUpdate::no(Reason::Stale, message));
        }
        if self.tunnel.spec.adopt.is_some() && self.tunnel.spec.fallback.is_some() {
            let message = "an adopted tunnel keeps its own last rule; remove spec.fallback, and \
                           set it at Cloudflare";
            return Ok(ConditionUpdate::no(Reason::Invalid, message));
        }
        let is_astray = |zone: &str| account::is_elsewhere(self.context, &ZoneId(zone.into()));
        Ok(
            match usage.routes.iter().find(|route| is_astray(&route.zone)) {
                Some(route) => {
                    let hostname = &route.hostname;
                    let zone = &route.zone;
                    ConditionUpdate::no(
                        Reason::Unsupported,
                        format!("{hostname} is in the DNSZone {zone}, which is not at Cloudflare"),
                    )
                }
                None if wanted.clashes.is_empty() => ConditionUpdate::yes(Reason::Programmed, ""),
                None => {
                    let clashes = Vec::from_iter(wanted.clashes).join("; ");
                    ConditionUpdate::no(
                        Reason::Conflict,
                        format!("of objects that share a path, the oldest gets it: {clashes}"),
                    )
                }
            },
        )
    }

    /// Takes our rules out of an adopted tunnel.
    pub(super) async fn withdraw_rules(
        &self,
        account: &Account,
        tunnel: &Tunnel,
    ) -> Result<(), Halt> {
        let mut config = account.config(&tunnel.id).await?;
        let wanted = self.wanted(&Usage::default(), &config);

        account.set_rules(&tunnel.id, &mut config, &wanted).await?;
        if wanted.marks.is_empty() {
            return Ok(());
        }
        Err(Halt::Wait(
            ConditionUpdate::no(
                Reason::Pending,
                "waiting for the records of its last rules to go",
            ),
            SOON,
        ))
    }
}
