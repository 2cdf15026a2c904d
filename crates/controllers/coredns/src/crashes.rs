//! Pods whose CoreDNS does not start, and what it has logged.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerState, ContainerStatus, Pod};
use kube::ResourceExt;
use zonewright_kube::{Api, with_query};
use zonewright_retry::within;

use crate::identity::Identity;
use crate::install::CoreDnsInstall;

const LOG_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_LOG_BYTES: i64 = 4 << 20;

/// Tells new crashes from old ones, by how many runs of each pod's CoreDNS had ended at some
/// moment.
pub struct Crashes(BTreeMap<String, i32>);

impl Crashes {
    pub fn from_now(install: &CoreDnsInstall) -> Self {
        Self::count(install, ended_runs)
    }

    /// Leaves out pods that are failing already, which is no fault of what is written next.
    pub fn of_sound_pods(install: &CoreDnsInstall) -> Self {
        Self::count(install, |status| {
            if failed_run(status).is_some() {
                i32::MAX
            } else {
                ended_runs(status)
            }
        })
    }

    fn count(install: &CoreDnsInstall, runs: impl Fn(&ContainerStatus) -> i32) -> Self {
        Self(
            install
                .pods
                .iter()
                .filter_map(|pod| Some((pod.uid()?, runs(container(pod, install)?))))
                .collect(),
        )
    }

    /// The last words of a pod that sees our files, has crashed since, and is still down.
    pub async fn latest(
        &self,
        api: &Api,
        id: &Identity,
        install: &CoreDnsInstall,
        pods: &[Pod],
    ) -> Option<String> {
        let (pod, previous) = pods.iter().find_map(|pod| {
            let status = container(pod, install)?;
            let is_news = self
                .0
                .get(&pod.uid()?)
                .is_none_or(|before| ended_runs(status) > *before);
            (is_news && install.plug.reaches(id, pod.spec.as_ref()?))
                .then_some((pod, failed_run(status)? == Run::Previous))
        })?;
        let log = log(
            api,
            install,
            pod,
            &[("previous", &previous.to_string()), ("tailLines", "5")],
        )
        .await;
        let words = log
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .unwrap_or("nothing");
        Some(format!(
            "the pod {} does not start; CoreDNS says: {words}",
            pod.name_any()
        ))
    }
}

#[derive(PartialEq)]
enum Run {
    Latest,
    Previous,
}

/// Which run of a container that is not ready has ended with an error.
fn failed_run(status: &ContainerStatus) -> Option<Run> {
    // Higher codes are signals, which the files do not cause.
    let failed =
        |state| exit_code(state).is_some_and(|code| !status.ready && (1..=128).contains(&code));
    let latest = failed(status.state.as_ref()).then_some(Run::Latest);
    latest.or(failed(status.last_state.as_ref()).then_some(Run::Previous))
}

/// The restart count alone rises when a run starts, and so also for the one that recovers.
fn ended_runs(status: &ContainerStatus) -> i32 {
    let is_running = status
        .state
        .as_ref()
        .is_some_and(|state| state.running.is_some());
    let has_run = exit_code(status.state.as_ref())
        .or(exit_code(status.last_state.as_ref()))
        .is_some();
    status
        .restart_count
        .saturating_add((has_run && !is_running).into())
}

fn exit_code(state: Option<&ContainerState>) -> Option<i32> {
    Some(state?.terminated.as_ref()?.exit_code)
}

fn container<'a>(pod: &'a Pod, install: &CoreDnsInstall) -> Option<&'a ContainerStatus> {
    pod.status
        .as_ref()?
        .container_statuses
        .as_ref()?
        .iter()
        .find(|status| status.name == install.container)
}

/// A log that cannot be read counts as empty.
pub async fn log(api: &Api, install: &CoreDnsInstall, pod: &Pod, query: &[(&str, &str)]) -> String {
    let limit = MAX_LOG_BYTES.to_string();
    let query = [
        query,
        &[("container", &install.container), ("limitBytes", &limit)],
    ]
    .concat();
    let path = api
        .objects::<Pod>(Some(&install.plug.namespace))
        .path(&format!("{}/log", pod.name_any()));
    let log = within(LOG_TIMEOUT, api.get(&with_query(&path, &query)))
        .await
        .unwrap_or_default();
    String::from_utf8_lossy(&log).into_owned()
}
