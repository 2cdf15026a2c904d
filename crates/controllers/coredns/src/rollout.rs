//! Finds out whether every pod serves some content. A healthy pod proves nothing: CoreDNS carries
//! on with its old configuration after refusing a new one, and fails only at its next start.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use tokio::time::{Instant, sleep};
use zonewright_kube::Api;

use crate::content::Content;
use crate::crashes::{Crashes, log};
use crate::error::Result;
use crate::identity::Identity;
use crate::install::CoreDnsInstall;
use crate::plug::Editor;
use crate::query::ask;

const POLL: Duration = Duration::from_millis(100);
const LOG_EVERY: Duration = Duration::from_secs(1);
/// Logs are read from this many pods at a time, since all of them get the same files.
const LOGGED_PODS: usize = 3;

/// How CoreDNS starts a line that says that it will not take a configuration.
const REFUSALS: [&str; 3] = [
    "[ERROR] Restart failed",
    "[ERROR] plugin/reload: Corefile",
    "[WARNING] plugin/reload: Corefile parse failed",
];
const BAD_ZONE: &str = "[ERROR] plugin/file: Parsing zone";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RolloutState {
    Served,
    /// Why not yet.
    Waiting(String),
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub why: String,
    /// CoreDNS has refused, as opposed to not having answered in time.
    pub certain: bool,
    /// The domain at fault, if one is.
    pub domain: Option<String>,
}

impl RolloutState {
    fn refused(why: String, domain: Option<String>) -> Self {
        Self::Failed(Failure {
            why,
            certain: true,
            domain,
        })
    }
}

/// One wait for the pods, from the moment that something was written.
pub struct RolloutCheck {
    api: Api,
    id: Identity,
    started: Instant,
    /// Moves on while a rollout makes headway.
    waiting_since: Instant,
    most_serving: usize,
    next_nudge: Instant,
    next_log: Option<Instant>,
    crashes: Crashes,
}

impl RolloutCheck {
    pub fn start(api: &Api, id: &Identity, install: &CoreDnsInstall) -> Self {
        let api = api.clone();
        let id = id.clone();
        let now = Instant::now();
        let crashes = Crashes::of_sound_pods(install);
        let next_log = Some(now + LOG_EVERY);
        Self {
            api,
            id,
            started: now,
            waiting_since: now,
            most_serving: 0,
            next_nudge: now,
            next_log,
            crashes,
        }
    }

    /// Reads no logs, for when they still hold complaints about the files that were just replaced.
    pub fn deaf(self) -> Self {
        Self {
            next_log: None,
            ..self
        }
    }

    /// Waits until the content is served, or has failed.
    pub async fn settle(
        mut self,
        install: &CoreDnsInstall,
        content: &Content,
        patience: Duration,
    ) -> Result<Result<(), Failure>> {
        loop {
            match self
                .check(
                    install,
                    &install.workload.pods(&self.api).await?,
                    content,
                    patience,
                )
                .await?
            {
                RolloutState::Served => return Ok(Ok(())),
                RolloutState::Failed(failure) => return Ok(Err(failure)),
                RolloutState::Waiting(_) => {
                    sleep(POLL.max(self.started.elapsed() / 20).min(LOG_EVERY)).await
                }
            }
        }
    }

    /// Asks every ready pod once, and hurries those that are behind. A pod that is not ready takes
    /// no queries, and reads the current files when it starts.
    pub async fn check(
        &mut self,
        install: &CoreDnsInstall,
        pods: &[Pod],
        content: &Content,
        patience: Duration,
    ) -> Result<RolloutState> {
        // First, because pods that run on may answer with content that no pod can start with.
        if self.next_log.is_some()
            && let Some(why) = self
                .crashes
                .latest(&self.api, &self.id, install, pods)
                .await
        {
            return Ok(RolloutState::refused(why, None));
        }
        let ready: Vec<_> = pods
            .iter()
            .filter_map(|pod| Some((pod, serving_address(pod)?)))
            .collect();
        let verdicts = join_all(
            ready
                .iter()
                .map(|(pod, address)| self.examine(install, pod, *address, content)),
        )
        .await;
        let mut behind = Vec::new();
        for ((pod, _), verdict) in ready.iter().zip(verdicts) {
            match verdict {
                RolloutState::Served => {}
                RolloutState::Waiting(why) => {
                    behind.push((*pod, format!("the pod {} {why}", pod.name_any())))
                }
                failed @ RolloutState::Failed(_) => return Ok(failed),
            }
        }
        if behind.is_empty() && !ready.is_empty() {
            return Ok(RolloutState::Served);
        }
        if ready.len() - behind.len() > self.most_serving {
            self.most_serving = ready.len() - behind.len();
            self.waiting_since = Instant::now();
        }
        let is_late = self.waiting_since.elapsed() >= patience;
        if !is_late {
            self.nudge(install, pods).await?;
        }
        if let Some(complaint) = self
            .complaint(install, behind.iter().map(|(pod, _)| *pod))
            .await
        {
            return Ok(complaint);
        }
        let why = behind.into_iter().next().map_or(
            format!("the {} has no ready pod", install.workload.id),
            |(_, why)| why,
        );
        Ok(if is_late {
            let why = format!(
                "after {} s (waitForUpdateTimeout), {why}",
                patience.as_secs()
            );
            RolloutState::Failed(Failure {
                why,
                certain: false,
                domain: None,
            })
        } else {
            RolloutState::Waiting(why)
        })
    }

    async fn examine(
        &self,
        install: &CoreDnsInstall,
        pod: &Pod,
        address: IpAddr,
        content: &Content,
    ) -> RolloutState {
        if !self.reaches(install, pod) {
            return RolloutState::Waiting(
                "has yet to be replaced by one that mounts the zone files".into(),
            );
        }
        let server = SocketAddr::new(address, content.render_context.port);
        // Until our blocks are loaded, a question about a zone would be forwarded out of the
        // cluster.
        match ask(server, &self.id.beacon()).await {
            Ok(answer) if answer.version == Some(content.revision) => {}
            Ok(_) => {
                return RolloutState::Waiting(
                    "has not loaded the connector's server blocks".into(),
                );
            }
            Err(_) => {
                return RolloutState::Waiting(format!(
                    "does not answer the operator at {server} over UDP"
                ));
            }
        }
        for zone in content.served_zones() {
            match ask(server, &zone.proof_domain()).await {
                Ok(answer) if answer.version == Some(zone.serial) => {}
                Ok(answer) if answer.serial == Some(zone.serial) => {
                    let why = format!(
                        "the pod {} has read only part of the file of {}",
                        pod.name_any(),
                        zone.apex
                    );
                    return RolloutState::refused(
                        why + ", so its CoreDNS cannot read some record",
                        Some(zone.apex.to_string()),
                    );
                }
                Ok(answer) if answer.version.is_none() => {
                    return RolloutState::Waiting(format!(
                        "answers \"{}\" for {}",
                        answer.code, zone.apex
                    ));
                }
                _ => {
                    return RolloutState::Waiting(format!(
                        "does not answer with the new serial of {}",
                        zone.apex
                    ));
                }
            }
        }
        RolloutState::Served
    }

    fn reaches(&self, install: &CoreDnsInstall, pod: &Pod) -> bool {
        pod.spec
            .as_ref()
            .is_some_and(|spec| install.plug.reaches(&self.id, spec))
    }

    /// Repeats ever more slowly, because a kubelet may act on a nudge before it has heard of the
    /// new files.
    async fn nudge(&mut self, install: &CoreDnsInstall, pods: &[Pod]) -> Result<()> {
        if Instant::now() < self.next_nudge {
            return Ok(());
        }
        self.next_nudge = Instant::now() + self.started.elapsed().max(Duration::from_millis(1500));
        let editor = Editor {
            api: &self.api,
            id: &self.id,
            plug: &install.plug,
        };
        let names: Vec<_> = pods
            .iter()
            .filter(|pod| self.reaches(install, pod))
            .map(Pod::name_any)
            .collect();
        join_all(names.iter().map(|name| editor.nudge(name)))
            .await
            .into_iter()
            .collect()
    }

    /// What CoreDNS has said against the files since the start, if anything.
    async fn complaint<'a>(
        &mut self,
        install: &CoreDnsInstall,
        behind: impl Iterator<Item = &'a Pod>,
    ) -> Option<RolloutState> {
        if Instant::now() < self.next_log? {
            return None;
        }
        self.next_log = Some(Instant::now() + LOG_EVERY.max(self.started.elapsed() / 10));
        let since_seconds = (self.started.elapsed().as_secs() + 1).to_string();
        let behind: Vec<_> = behind
            .filter(|pod| self.reaches(install, pod))
            .take(LOGGED_PODS)
            .collect();
        for pod in behind {
            let log = log(&self.api, install, pod, &[("sinceSeconds", &since_seconds)]).await;
            if let Some((words, domain)) = refusal_in(&log) {
                return Some(RolloutState::refused(
                    format!("CoreDNS in the pod {} says: {words}", pod.name_any()),
                    domain,
                ));
            }
        }
        None
    }
}

/// The first refusal in a log, and the domain that it is about. Only the start of a line counts,
/// since the rest of one can be a name that a client asked for.
fn refusal_in(log: &str) -> Option<(&str, Option<String>)> {
    log.lines()
        .find_map(|line| match line.strip_prefix(BAD_ZONE) {
            Some(rest) if rest.contains("zonewright-") => Some((
                line,
                rest.split('"')
                    .nth(1)
                    .map(|domain| domain.trim_end_matches('.').to_owned()),
            )),
            _ => REFUSALS
                .iter()
                .any(|start| line.starts_with(start))
                .then_some((line, None)),
        })
}

/// The address of a pod that takes queries.
pub fn serving_address(pod: &Pod) -> Option<IpAddr> {
    let status = pod.status.as_ref()?;
    let is_ready = status
        .conditions
        .iter()
        .flatten()
        .any(|condition| condition.type_ == "Ready" && condition.status == "True");
    status.pod_ip.as_ref()?.parse().ok().filter(|_| is_ready)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_coredns_itself_can_complain() {
        let quiet = "[INFO] 10.0.0.1 \"A IN [ERROR] Restart failed\"\n[ERROR] plugin/errors: 2 a. \
                     A: timeout\n[ERROR] plugin/file: Parsing zone \"theirs.example.\": /etc/db: \
                     dns: bad A";
        assert_eq!(refusal_in(quiet), None);
        let ours = "[ERROR] plugin/file: Parsing zone \"lan.example.\": \
                    /opt/zonewright-1.lan.example.zone: dns: bad";
        assert_eq!(
            refusal_in(&format!("{quiet}\n{ours}")),
            Some((ours, Some("lan.example".into())))
        );
    }
}
