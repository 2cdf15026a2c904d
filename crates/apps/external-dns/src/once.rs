//! `--once`: publish what can be published, then say what could not.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::bail;
use tokio::time::{Instant, sleep};
use zonewright_core::{DesiredRecords, HoldCause, Intent, Name, Reason, Severity};
use zonewright_engine::{NameReport, Report};
use zonewright_kube::ApiErrorKind;
use zonewright_provider::ErrorKind;

use super::Components;
use super::flags::Process;

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const MAX_SHOWN: usize = 50;

/// What is not as it was asked for.
#[derive(Default)]
struct Failures {
    /// Time may cure these.
    waiting: Vec<String>,
    failed: Vec<String>,
    /// Credentials that were refused, so that there is no use in waiting for anything.
    refused: Option<String>,
}

/// The timeout bounds the wait for servers that are down, and not work that is going well.
pub(super) async fn run(components: &Components, process: &Process) -> anyhow::Result<()> {
    let timeout = process.once_timeout;
    let deadline = Instant::now() + timeout;
    let mut opening = std::pin::pin!(components.open());
    while tokio::time::timeout(POLL_INTERVAL, &mut opening)
        .await
        .is_err()
    {
        let failures = Failures::of_connections(components);
        if failures.refused.is_some()
            || (Instant::now() >= deadline && !failures.waiting.is_empty())
        {
            return failures.report(timeout);
        }
    }
    loop {
        let settled = tokio::time::timeout_at(
            deadline.max(Instant::now() + POLL_INTERVAL),
            components.engine.settled(),
        )
        .await;
        let mut failures = Failures::of_connections(components);
        let has_failing_zone = failures.add_zones(components, process.dry_run);
        let is_failing = has_failing_zone || !failures.waiting.is_empty();
        // Slow refusals can follow one another so closely that the engine never rests.
        let is_at_work = || {
            components.engine.refusals().is_empty()
                || components.engine.totals().names[&Reason::Pending] > 0
        };
        if settled.is_err() && !is_failing && is_at_work() {
            continue;
        }
        failures.add_kinds(components);
        let reports = components.engine.reports();
        failures.add_names(&reports, process.dry_run);
        failures.add_refused_deletes(components, &reports);
        if failures.refused.is_some() || failures.waiting.is_empty() || Instant::now() >= deadline {
            return failures.report(timeout);
        }
        sleep(POLL_INTERVAL).await;
    }
}

impl Failures {
    fn of_connections(components: &Components) -> Self {
        let mut this = Self::default();
        for (resource, error) in components.cluster.troubles() {
            match error.kind {
                ApiErrorKind::Unauthorized => this.refused = Some(error.message),
                // These count only through the kinds and names that they hold up.
                ApiErrorKind::Absent | ApiErrorKind::Forbidden => {}
                _ => this.waiting.push(format!("{resource}: {error}")),
            }
        }
        match components.discovery.borrow().error.clone() {
            Some(error) if error.kind == ErrorKind::Credentials => {
                this.refused = Some(error.message)
            }
            Some(error) if matches!(error.kind, ErrorKind::Unavailable | ErrorKind::Throttled) => {
                this.waiting.push(error.message);
            }
            Some(error) => this.refused = Some(error.message),
            None => {}
        }
        this
    }

    /// Returns whether some zone's provider is failing.
    fn add_zones(&mut self, components: &Components, dry_run: bool) -> bool {
        let mut failing = false;
        for zone in components.engine.zone_reports() {
            // If some name needs such a zone, that name fails.
            if let Some(error) = zone.error.as_ref().filter(|_| !zone.is_only_a_parent) {
                failing |= error.reason != Reason::Pending;
                self.add(
                    error.severity(),
                    format!("zone {}: {}: {}", zone.apex, error.reason, error.message),
                );
            }
            if let Some(braked) = zone.braked {
                let apex = zone.apex;
                let count = braked.names.len();
                let digest = braked.digest;
                self.failed.push(match dry_run {
                    true => format!(
                        "zone {apex}: {count} deletes would wait; a run that writes gives the \
                         digest to approve"
                    ),
                    false => {
                        format!("zone {apex}: {count} deletes wait for --approve-deletes={digest}")
                    }
                });
            }
        }
        failing
    }

    fn add_kinds(&mut self, components: &Components) {
        self.failed.extend(
            components
                .cluster
                .unknown_kinds()
                .iter()
                .map(|(_, why)| why.to_string()),
        );
    }

    fn add_names(&mut self, reports: &[Report], dry_run: bool) {
        let all = || {
            reports
                .iter()
                .flat_map(|report| report.names.iter().map(move |name| (report, name)))
        };
        let is = |name: &NameReport, reason| name.outcome.reason == reason;
        let published = |name: &NameReport| {
            is(name, Reason::Programmed) || (dry_run && is(name, Reason::Pending))
        };
        let contested: BTreeSet<_> = all()
            .filter(|(_, name)| is(name, Reason::Conflict))
            .map(|(_, name)| &name.name)
            .collect();
        let won = all().filter(|(_, name)| published(name) && contested.contains(&name.name));
        let won: BTreeSet<_> = won.map(|(_, name)| &name.name).collect();
        for (report, name) in all() {
            let fine = match name.outcome.severity() {
                Severity::Done | Severity::NotCounted | Severity::Held => true,
                _ if published(name) => true,
                // An object that loses to another of ours leaves the name published.
                _ if is(name, Reason::Conflict) => won.contains(&name.name),
                _ => lacks_only_an_address(&report.desired, &name.name),
            };
            if !fine {
                self.add_name(report, name);
            }
        }
        for report in reports {
            if let Some(hold) = report
                .desired
                .hold_all
                .as_ref()
                .filter(|hold| hold.cause != HoldCause::NoAddress)
            {
                self.failed
                    .push(format!("{}: {}", report.desired.object, hold.message));
            }
        }
    }

    /// No object reports these, since none asks for them.
    fn add_refused_deletes(&mut self, components: &Components, reports: &[Report]) {
        let asked: BTreeSet<_> = reports
            .iter()
            .flat_map(|report| &report.names)
            .map(|name| &*name.name)
            .collect();
        for (name, outcome) in components
            .engine
            .refusals()
            .iter()
            .filter(|(name, _)| !asked.contains(name.as_str()))
        {
            self.add(
                outcome.severity(),
                format!("{name} cannot be deleted: {}", outcome.message),
            );
        }
    }

    fn add_name(&mut self, report: &Report, NameReport { name, outcome, .. }: &NameReport) {
        let text = format!(
            "{name} of {}: {}: {}",
            report.desired.object, outcome.reason, outcome.message
        );
        // Once the engine has settled, only an outage is worth waiting for.
        let severity = if outcome.reason == Reason::ProviderUnavailable {
            Severity::Waiting
        } else {
            Severity::Failed
        };
        self.add(severity, text);
    }

    fn add(&mut self, severity: Severity, text: String) {
        let list = if severity == Severity::Waiting {
            &mut self.waiting
        } else {
            &mut self.failed
        };
        list.push(text);
    }

    fn report(self, timeout: Duration) -> anyhow::Result<()> {
        for line in self.waiting.iter().chain(&self.failed).take(MAX_SHOWN) {
            tracing::error!("{}", line.trim_end_matches([':', ' ']));
        }
        match (self.refused, self.waiting.len(), self.failed.len()) {
            (Some(why), _, _) => bail!("{why}"),
            (None, 0, 0) => tracing::info!("everything that was asked for is done"),
            (None, 0, failed) => bail!("the rest is done; failures: {failed}"),
            (None, ..) => bail!("gave up waiting after --once-timeout={timeout:?}"),
        }
        Ok(())
    }
}

fn lacks_only_an_address(desired: &DesiredRecords, name: &str) -> bool {
    let hold = match Name::parse(name)
        .ok()
        .and_then(|name| desired.intent(&name))
    {
        Some(Intent::Hold(hold)) => Some(hold.clone()),
        Some(Intent::Publish(_)) => None,
        None => desired.hold_on_unlisted(),
    };
    hold.is_some_and(|hold| hold.cause == HoldCause::NoAddress)
}
