//! The status and the finalizer of a DNSRecord that a person wrote.

use std::time::Duration;

use kube::{Resource, ResourceExt};
use zonewright_api::condition::{ConditionReason, ConditionUpdate};
use zonewright_api::hostname::{HostnameStatus, explain};
use zonewright_api::{API_VERSION, CLEANUP_FINALIZER, DNSRecord};
use zonewright_core::{Name, Reason};
use zonewright_engine::Report;
use zonewright_kube::ApiError;

use super::{Cached, Records, is_status_current, status};
use crate::zones;
use zonewright_runtime::{EventType, Key, Lifecycle, Next, Result, digest};

/// Not every change to a zone shows in the reports of the records that wait for it.
const RETRY_CLEANUP: Duration = Duration::from_secs(2);

impl Records {
    pub(super) async fn keep_authored(
        &self,
        key: &Key,
        cached: Cached,
        report: Option<Report>,
    ) -> Result<Next> {
        if cached.is_deleting && !cached.has_finalizer {
            return Ok(Next::OnChange);
        }
        if let Some(report) = report
            .as_ref()
            .filter(|report| !cached.is_deleting && !report.desired.deleting)
        {
            // Whichever of the engine and the store is behind will call again when it has caught
            // up.
            if (
                digest(Some(&*report.desired.uid)),
                report.desired.generation,
            ) != (cached.uid, cached.generation)
            {
                return Ok(Next::OnChange);
            }
            let is_protected = cached.has_finalizer || !report.reached_provider;
            if let Some(next) = self
                .rest(key, &cached, &status::states(report))
                .filter(|_| is_protected)
            {
                return Ok(next);
            }
        }
        let record = self
            .context
            .writer
            .get::<DNSRecord>(key)
            .await?
            .filter(|record| record.spec.source.is_none());
        let Some(mut record) = record else {
            return Ok(Next::OnChange);
        };
        if record.metadata.is_abandoned() {
            return self.let_go(record).await;
        }
        let Some(report) = report else {
            return self.report_idle(record).await;
        };
        let desired = &report.desired;
        if record.uid().as_deref() != Some(&*desired.uid)
            || record.metadata.generation != Some(desired.generation)
        {
            return Ok(Next::OnChange);
        }
        match (record.metadata.is_deleting(), desired.deleting) {
            (true, true) => self.clean_up(record, Some(&report)).await,
            (false, false) => {
                if report.reached_provider {
                    self.context
                        .writer
                        .set_finalizer(&mut record, CLEANUP_FINALIZER, true)
                        .await?;
                }
                self.report(key, record, status::states(&report)).await
            }
            // Its namespace is being deleted, and its own turn will come.
            _ => {
                let ready = ConditionUpdate::no(
                    ConditionReason::Deleting,
                    "its namespace is being deleted",
                );
                let left = status::leftovers(&self.context, Some(&report), last_hostnames(&record));
                self.write_status(record, &left, Some(ready))
                    .await
                    .map(|()| Next::OnChange)
            }
        }
    }

    /// The engine has no request: either the record asks for nothing, or the engine has not heard
    /// of it yet.
    async fn report_idle(&self, record: DNSRecord) -> Result<Next> {
        // Its names may wait at the brake, which must not hang the CRD's removal. Their marks
        // outlive the record.
        if record.metadata.is_deleting()
            && self
                .context
                .cluster
                .is_going_with_crd(API_VERSION, "DNSRecord")
        {
            return self.let_go(record).await;
        }
        let json = serde_json::to_string(&record).map_err(ApiError::garbled)?;
        let idle = self.context.cluster.with_index(|index| {
            index
                .evaluate(&index.resource_for(API_VERSION, "DNSRecord")?, &json)
                .err()
        });
        match idle {
            None => Ok(Next::After(RETRY_CLEANUP)),
            Some(_) if record.metadata.is_deleting() => self.clean_up(record, None).await,
            Some(why) => {
                let ready = ConditionUpdate::no(
                    Reason::NotApplicable,
                    format!("nothing is published: {why}"),
                );
                self.write_status(record, &[], Some(ready))
                    .await
                    .map(|()| Next::OnChange)
            }
        }
    }

    async fn clean_up(&self, record: DNSRecord, report: Option<&Report>) -> Result<Next> {
        let had = [last_hostnames(&record), &self.unreported(&record, report)].concat();
        let left = status::leftovers(&self.context, report, &had);
        if left.is_empty() {
            return self.let_go(record).await;
        }
        let names = explain(
            left.iter()
                .map(|name| (name.hostname.as_str(), (&name.outcome).into())),
        );
        let is_under_way = left
            .iter()
            .all(|name| name.outcome.reason == Reason::Pending);
        let ready = if is_under_way {
            ConditionUpdate::no(ConditionReason::Deleting, format!("removing {names}"))
        } else {
            zones::blocked(&names)
        };
        if !(is_under_way && status::is_loading(&self.context, &left) && is_status_current(&record))
        {
            self.write_status(record, &left, Some(ready)).await?;
        }
        Ok(Next::After(RETRY_CLEANUP))
    }

    /// Where a record whose status names no zone may have published, as when we were killed before
    /// we could write one.
    fn unreported(&self, record: &DNSRecord, report: Option<&Report>) -> Vec<HostnameStatus> {
        if last_hostnames(record)
            .iter()
            .any(|status| status.zone.is_some())
        {
            return Vec::new();
        }
        let written = record
            .spec
            .records
            .iter()
            .filter_map(|set| Name::parse(&set.name).ok());
        let completed = report
            .iter()
            .flat_map(|report| &report.desired.intents)
            .map(|(name, _)| name.clone());
        let names: std::collections::BTreeSet<_> = written.chain(completed).collect();
        // Creating it and deleting it make two generations. With more and no status, it may have
        // asked for any name.
        let is_unknown = record.metadata.generation > Some(2) && last_hostnames(record).is_empty();
        let mut places = Vec::new();
        for (zone, apex) in zones::open_to(&self.context, &Key::of(&record.metadata).namespace) {
            let inside: Vec<_> = names.iter().filter(|name| name.is_within(&apex)).collect();
            let hostnames = if inside.is_empty() && is_unknown {
                vec![&apex]
            } else {
                inside
            };
            let place = |name: &Name| HostnameStatus {
                hostname: name.to_string(),
                zone: Some(zone.to_string()),
                ..HostnameStatus::default()
            };
            places.extend(hostnames.into_iter().map(place));
        }
        places
    }

    async fn let_go(&self, mut record: DNSRecord) -> Result<Next> {
        if record.metadata.is_abandoned() && record.metadata.has_finalizer(CLEANUP_FINALIZER) {
            let message =
                "it goes without the provider having confirmed that its records are removed";
            self.context.events.emit(
                record.object_ref(&()),
                EventType::Warning,
                "Abandoned",
                message,
            );
        }
        self.context
            .writer
            .set_finalizer(&mut record, CLEANUP_FINALIZER, false)
            .await
            .map(|()| Next::OnChange)
    }
}

fn last_hostnames(record: &DNSRecord) -> &[HostnameStatus] {
    record
        .status
        .as_ref()
        .map_or(&[], |status| &status.hostname_statuses)
}
