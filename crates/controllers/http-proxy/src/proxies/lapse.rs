//! Ends the service of a hostname whose proof is gone for good, unless its owner still sends
//! visitors to the proxy.

use std::collections::BTreeSet;
use std::time::Duration;

use zonewright_core::{Intent, Name, Rdata, Reason, RecordType};

use super::Proxies;
use super::claims::{HostnameClaim, Ownership};
use super::plan::Plan;
use super::status::Reports;
use crate::resolver;

impl Proxies<'_> {
    /// Returns whether the proxy has been planned anew.
    pub(super) async fn let_lapsed_names_go(&self, plan: &Plan, reports: &Reports) -> bool {
        let key = &plan.proxy.key;
        let mut over = BTreeSet::new();
        for name in lapsed(plan) {
            // A record of ours says nothing of what the domain's owner wants.
            let report = reports
                .custom
                .names
                .iter()
                .find(|report| report.name == name.as_str());
            let is_ours = report.is_some_and(|report| report.outcome.reason == Reason::Stale);
            let is_unread = report
                .and_then(|report| self.context.engine.zone_report(report.zone.as_ref()?))
                .is_some_and(|zone| zone.error.is_some());
            if !is_unread && (is_ours || self.leads_elsewhere(plan, name).await) {
                over.insert(name.clone());
            }
        }
        let is_due = !over.is_empty()
            || plan
                .review_at()
                .is_some_and(|at| at <= jiff::Timestamp::now());
        if is_due {
            self.planner
                .lock()
                .let_go
                .entry(key.clone())
                .or_default()
                .extend(over);
            self.replan(vec![key.clone()], None);
        }
        is_due
    }

    /// When a hostname may come to lapse, though nothing is seen to change.
    pub(super) fn next_lapse(&self, plan: &Plan) -> Option<Duration> {
        let until = |at: jiff::Timestamp| {
            at.duration_since(jiff::Timestamp::now())
                .try_into()
                .unwrap_or_default()
        };
        let recheck = lapsed(plan).next().map(|_| self.settings.recheck);
        plan.review_at().map(until).into_iter().chain(recheck).min()
    }

    /// False unless the resolver is sure. At an apex, the owner can only copy the proxy's
    /// addresses.
    async fn leads_elsewhere(&self, plan: &Plan, hostname: &Name) -> bool {
        let concrete = Name::from_stored(&hostname.as_str().replace('*', "zonewright-probe"));
        let Some((canonical, Intent::Publish(own))) = plan.canonical.intents.first() else {
            return false;
        };
        let server = self.context.settings.resolver;
        let replies = tokio::join!(
            resolver::ask(server, &concrete, RecordType::Cname),
            resolver::ask(server, &concrete, RecordType::A),
            resolver::ask(server, canonical, RecordType::A),
        );
        let (Ok(alias), Ok(addresses), Ok(ours)) = replies else {
            return false;
        };
        let is_the_proxys = |value: &Rdata| {
            value.target() == Some(canonical)
                || own.iter().any(|set| set.values.contains(value))
                || value
                    .address()
                    .is_some_and(|address| ours.addresses().any(|own| own == address))
        };
        let mut found = alias.records.iter().chain(&addresses.records);
        alias.is_definite
            && addresses.is_definite
            && !found.any(|(_, _, value)| is_the_proxys(value))
    }
}

fn lapsed(plan: &Plan) -> impl Iterator<Item = &Name> {
    let claims = plan.hostname_claims.iter();
    claims
        .filter(|(_, claim)| matches!(claim, HostnameClaim::Kept(Ownership::Lapsed(_))))
        .map(|(name, _)| name)
}
