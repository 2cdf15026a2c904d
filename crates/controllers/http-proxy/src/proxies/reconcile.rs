//! The leader's part: writes a plan, and what became of it, to the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kube::Resource;
use zonewright_api::condition::{ConditionReason, ConditionUpdate};
use zonewright_api::domain::DomainSpec;
use zonewright_api::proxy::HTTPProxyStatus;
use zonewright_api::{CLEANUP_FINALIZER, Domain, HTTPProxy};
use zonewright_kube::ApiErrorKind;
use zonewright_runtime::{EventType, Key, Lifecycle, Next, Result};

use super::children::refusal;
use super::plan::{Plan, covering};
use super::routing::{RETRY_BLOCKED, Routing};
use super::status::{self, Hostnames, Reports};
use super::{Proxies, generate};
use crate::names;

/// For what changes without our being told.
const SOON: Duration = Duration::from_secs(2);

impl Proxies<'_> {
    pub(super) async fn reconcile(&self, key: Key) -> Result<Next> {
        let plan = self.planner.lock().plans.get(&key).cloned();
        let Some(plan) = plan.filter(|_| self.context.leader.is_leading()) else {
            self.echoes.forget(&key);
            return self
                .release_if_going_with_crd(&key)
                .await
                .map(|()| Next::OnChange);
        };
        let mut object = plan.proxy.object.clone();
        if object.metadata.is_deleting() {
            return self.clean_up(&plan, object).await;
        }
        let routing = match (&plan.proxy.spec, self.serving) {
            (Ok(spec), Some(serving)) => self.route(&plan, spec, serving).await?,
            (Err(fault), _) => Routing::refused(fault.clone()),
            (Ok(_), None) => return Ok(Next::OnChange),
        };
        let Some(reports) = Reports::on(self.context, &plan) else {
            return Ok(Next::OnChange);
        };
        if self.let_lapsed_names_go(&plan, &reports).await {
            return Ok(Next::OnChange);
        }
        if reports.canonical.reached_provider || reports.custom.reached_provider {
            self.context
                .writer
                .set_finalizer(&mut object, CLEANUP_FINALIZER, true)
                .await?;
        }
        let hostnames = Hostnames::new(self.context, &plan, &reports);
        let no_domain = self.make_domains(&plan).await?;
        let waits = [
            hostnames.is_loading.then_some(SOON),
            no_domain.as_ref().map(|_| RETRY_BLOCKED),
            routing.lasts,
            self.next_lapse(&plan),
        ];
        let again = waits.into_iter().flatten().min();
        let status = status::status(
            &plan,
            &hostnames,
            routing,
            no_domain,
            self.certificates_of(&plan),
        );
        self.write_status(object, status).await?;
        if let Some(pause) = again {
            self.queue.add_after(key.clone(), pause);
        }
        self.echoes
            .write(&self.children, &key, hostnames.programmed())
            .await
    }

    /// At once, since a later process would find it being deleted, and take that for somebody's
    /// wish.
    async fn release_if_going_with_crd(&self, key: &Key) -> Result<()> {
        let is_due =
            self.context.leader.is_leading() && self.planner.lock().going_with_crd.contains(key);
        let Some(proxy) = self.store.get(key).filter(|_| is_due) else {
            return Ok(());
        };
        self.context
            .writer
            .set_finalizer(&mut proxy.object.clone(), CLEANUP_FINALIZER, false)
            .await
    }

    fn certificates_of<'p>(&self, plan: &'p Plan) -> Option<BTreeMap<&'p str, ConditionUpdate>> {
        let key = &plan.proxy.key;
        let absent = || match self.certificates.sync_state() {
            Err(Some(error)) => ConditionUpdate::no(
                ConditionReason::CertificatesPending,
                format!("Certificates cannot be read: {error}"),
            ),
            _ => ConditionUpdate::no(
                ConditionReason::CertificatesPending,
                "cert-manager has not made its Certificate yet",
            ),
        };
        let findings = plan.served().map(|name| {
            let certificate = Key::new(
                key.namespace.clone(),
                generate::certificate_name(&key.name, name),
            );
            (
                name.as_str(),
                self.certificates.get(&certificate).unwrap_or_else(absent),
            )
        });
        self.has_issuer().then(|| findings.collect())
    }

    /// A Domain is the namespace's and outlives the proxy, so that its proof serves the next one.
    /// Returns why one cannot be made.
    async fn make_domains(&self, plan: &Plan) -> Result<Option<ConditionUpdate>> {
        let namespace = &plan.proxy.key.namespace;
        let (Ok(spec), Some(domains)) = (&plan.proxy.spec, self.domains_in(namespace)) else {
            return Ok(None);
        };
        let uncovered = spec
            .hostnames
            .iter()
            .filter(|name| covering(name, &domains).next().is_none());
        for name in uncovered
            .filter_map(names::registrable)
            .collect::<BTreeSet<_>>()
        {
            let holder = self
                .domains
                .get(&Key::new(namespace.clone(), name.as_str()));
            let object_name = match holder {
                Some(holder) if holder.name.as_ref() != Some(&name) => {
                    names::label(name.as_str(), [name.as_str()])
                }
                _ => name.to_string(),
            };
            let mut domain = Domain::new(
                &object_name,
                DomainSpec {
                    domain_name: name.to_string(),
                },
            );
            domain.metadata.namespace = Some(namespace.to_string());
            match self.context.writer.create(&domain).await {
                Err(error) if error.kind != ApiErrorKind::Conflict => {
                    return refusal(&format!("the Domain {name}"), error).map(Some);
                }
                _ => {}
            }
        }
        Ok(None)
    }

    async fn write_status(&self, mut object: HTTPProxy, new: HTTPProxyStatus) -> Result<()> {
        let old = object.status.replace(new.clone()).unwrap_or_default();
        if old != new {
            self.context.writer.replace_status(&object).await?;
            self.context.events.on_transition(
                object.object_ref(&()),
                &old.conditions,
                &new.conditions,
            );
        }
        Ok(())
    }

    /// The Gateway goes with the proxy, and so only after the records that lead to it.
    async fn clean_up(&self, plan: &Plan, mut object: HTTPProxy) -> Result<Next> {
        let reports = Reports::on(self.context, plan)
            .filter(|_| object.metadata.has_finalizer(CLEANUP_FINALIZER));
        let Some(reports) = reports else {
            return Ok(Next::OnChange);
        };
        match status::deleting(self.context, plan, &reports) {
            Some(status) if !object.metadata.is_abandoned() => {
                return self
                    .write_status(object, status)
                    .await
                    .map(|()| Next::After(SOON));
            }
            Some(_) => {
                let message =
                    "it goes without the provider having confirmed that its records are removed";
                self.context.events.emit(
                    object.object_ref(&()),
                    EventType::Warning,
                    "Abandoned",
                    message,
                );
            }
            None => {}
        }
        self.context
            .writer
            .set_finalizer(&mut object, CLEANUP_FINALIZER, false)
            .await
            .map(|()| Next::OnChange)
    }
}
