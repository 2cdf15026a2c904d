//! Makes a proxy's listeners, route and origins.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use futures::future::join_all;
use serde_json::Value;
use zonewright_api::condition::ConditionUpdate;
use zonewright_core::{Name, Reason};
use zonewright_runtime::{Key, Result};

use super::children::{Child, ENDPOINT_SLICE};
use super::claims::{HostnameClaim, Ownership};
use super::origins::Resolved;
use super::plan::Plan;
use super::{Proxies, evidence, generate};
use crate::spec::{Origin, Spec};
use crate::{Serving, items};

/// For what stands in the way, and whose going we would not see.
pub const RETRY_BLOCKED: Duration = Duration::from_secs(10);

/// The proxy's `Accepted` and `Programmed`.
pub struct Routing {
    pub accepted: ConditionUpdate,
    pub programmed: ConditionUpdate,
    /// When to look again, though nothing is seen to change.
    pub lasts: Option<Duration>,
}

impl Routing {
    pub fn refused(fault: ConditionUpdate) -> Self {
        Self {
            accepted: fault.clone(),
            programmed: fault,
            lasts: None,
        }
    }

    fn blocked(fault: ConditionUpdate) -> Self {
        Self {
            lasts: Some(RETRY_BLOCKED),
            ..Self::refused(fault)
        }
    }
}

/// What has been made for a proxy's origins.
#[derive(Default)]
struct Backends<'o> {
    children: Vec<Child>,
    routable: BTreeSet<&'o Origin>,
    faults: Vec<ConditionUpdate>,
    lasts: Vec<Duration>,
}

impl Proxies<'_> {
    pub(super) async fn route(
        &self,
        plan: &Plan,
        spec: &Spec,
        serving: &Serving,
    ) -> Result<Routing> {
        let proxy = &*plan.proxy;
        let name = &*proxy.key.name;
        if proxy.canonical.is_none() {
            let why = format!(
                "its hostname waits for a DNSZone of the operator's namespace to cover {}, and to be read",
                serving.domain
            );
            return Ok(Routing::blocked(ConditionUpdate::no(Reason::Pending, why)));
        }
        let front = generate::front(name, &self.listened_for(plan, serving), serving);
        // A route must never attach to somebody else's Gateway of this name.
        let stored_front = match self.children.make(proxy, &front).await? {
            Ok(stored) => stored,
            Err(fault) => return Ok(Routing::blocked(fault)),
        };
        let accepted = evidence::of_acceptance(&stored_front, front.kind);

        let origins: BTreeSet<_> = spec
            .rules
            .iter()
            .flat_map(|route| &route.origins)
            .map(|(origin, _)| origin)
            .collect();
        let resolved = join_all(
            origins
                .iter()
                .map(|origin| self.resolve(&proxy.key, origin)),
        )
        .await;
        let mut backends = Backends::default();
        for (origin, resolved) in origins.into_iter().zip(resolved) {
            if let Some(fault) = self
                .make_backend(plan, origin, resolved, &mut backends)
                .await?
            {
                return Ok(Routing {
                    accepted,
                    ..Routing::blocked(fault)
                });
            }
        }
        let route = generate::route(name, spec, &backends.routable, serving);
        let stored_route = match self.children.make(proxy, &route).await? {
            Ok(stored) => stored,
            Err(fault) => return Ok(Routing::blocked(fault)),
        };
        let wanted: Vec<_> = [&front, &route]
            .into_iter()
            .chain(&backends.children)
            .collect();
        self.children.prune(&proxy.key, &wanted).await?;

        let doubts = backends.faults.into_iter().chain(evidence::doubts(
            &stored_front,
            front.kind,
            &stored_route,
        ));
        let programmed = doubts
            .min_by_key(|doubt| doubt.reason.is_transient())
            .unwrap_or_else(|| ConditionUpdate::yes(Reason::Programmed, ""));
        Ok(Routing {
            accepted,
            programmed,
            lasts: backends.lasts.into_iter().min(),
        })
    }

    /// A proxy that is restored without its status keeps the listeners that it finds, until its
    /// Domains are checked.
    fn listened_for<'p>(&self, plan: &'p Plan, serving: &Serving) -> Vec<&'p Name> {
        let stored = self
            .children
            .of(generate::front_kind(serving), &plan.proxy.key)
            .unwrap_or_default();
        let is_there = |name: &Name| {
            items(&stored["spec"]["listeners"])
                .iter()
                .any(|listener| listener["hostname"] == name.as_str())
        };
        let listened = plan.hostname_claims.iter().filter(|(name, claim)| {
            claim.is_held()
                || (matches!(claim, HostnameClaim::Withheld(Ownership::Undecided(_)))
                    && is_there(name))
        });
        plan.proxy
            .canonical
            .iter()
            .chain(listened.map(|(name, _)| name))
            .collect()
    }

    async fn resolve(&self, proxy: &Key, origin: &Origin) -> Resolved {
        let slices = generate::slices(&proxy.name, origin, &BTreeSet::new());
        let stored = slices.iter().filter_map(|slice| {
            self.children
                .store(&ENDPOINT_SLICE)
                .get(&Key::new(proxy.namespace.clone(), slice.name.as_str()))
        });
        let last: Vec<_> = stored.flat_map(|slice| addresses_in(&slice)).collect();
        let settings = &self.context.settings;
        self.origins
            .resolve(
                &origin.host,
                &last,
                settings.resolver,
                &settings.egress(&proxy.namespace),
            )
            .await
    }

    /// Returns what keeps the origin's objects from being made.
    ///
    /// A controller judges a policy only once a route uses its Service. So until TLS is sure, the
    /// Service is routed to, and has no address that anything could be sent to in the clear.
    async fn make_backend<'o>(
        &self,
        plan: &Plan,
        origin: &'o Origin,
        mut resolved: Resolved,
        backends: &mut Backends<'o>,
    ) -> Result<Option<ConditionUpdate>> {
        let (proxy, name) = (&*plan.proxy, &*plan.proxy.key.name);
        if let Some(policy) = generate::tls_policy(name, origin) {
            let stored = match self.children.make(proxy, &policy).await? {
                Ok(stored) => stored,
                Err(fault) if fault.reason == Reason::Unsupported => {
                    backends.faults.push(ConditionUpdate::no(
                        Reason::Unsupported,
                        evidence::WITHOUT_POLICIES,
                    ));
                    backends.lasts.push(RETRY_BLOCKED);
                    return Ok(None);
                }
                Err(fault) => return Ok(Some(fault)),
            };
            let tls = evidence::of_tls(&stored, &self.class(), origin);
            resolved.addresses.retain(|_| tls.is_checked);
            backends.faults.extend(tls.doubt);
            backends.children.push(policy);
        }
        for child in generate::slices(name, origin, &resolved.addresses)
            .into_iter()
            .chain([generate::service(name, origin)])
        {
            if let Err(fault) = self.children.make(proxy, &child).await? {
                return Ok(Some(fault));
            }
            backends.children.push(child);
        }
        backends.routable.insert(origin);
        backends.faults.extend(resolved.fault);
        backends.lasts.extend(resolved.lasts);
        Ok(None)
    }
}

fn addresses_in(slice: &Value) -> Vec<IpAddr> {
    items(&slice["endpoints"])
        .iter()
        .filter_map(|endpoint| endpoint["addresses"][0].as_str()?.parse().ok())
        .collect()
}
