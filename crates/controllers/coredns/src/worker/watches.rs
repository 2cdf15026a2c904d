//! Wakes a worker when something that it has read changes.

use std::sync::Arc;

use tokio::sync::Notify;
use tokio::task::JoinSet;
use zonewright_kube::Api;
use zonewright_watch::{Event, Target, watch};

use crate::identity::Identity;
use crate::install::CoreDnsInstall;

pub struct Watches {
    api: Api,
    targets: Vec<Target>,
    tasks: JoinSet<std::convert::Infallible>,
    wake: Arc<Notify>,
}

impl Watches {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            targets: Vec::new(),
            tasks: JoinSet::new(),
            wake: Arc::default(),
        }
    }

    pub async fn changed(&self) {
        self.wake.notified().await;
    }

    pub fn follow(&mut self, id: &Identity, install: &CoreDnsInstall) {
        let targets = targets(id, install);
        if targets == self.targets {
            return;
        }
        self.tasks = JoinSet::new();
        for target in &targets {
            let wake = self.wake.clone();
            self.tasks
                .spawn(watch(self.api.clone(), target.clone(), move |event| {
                    if matches!(event, Event::ListEnded | Event::Changed(_)) {
                        wake.notify_one();
                    }
                }));
        }
        self.targets = targets;
    }
}

fn targets(id: &Identity, install: &CoreDnsInstall) -> Vec<Target> {
    let namespace = &install.plug.namespace;
    let all = |group, plural, namespace: &str| Target {
        namespace: Some(namespace.into()),
        ..Target::new(group, "v1", plural)
    };
    let one = |name: &str, of: Target| Target {
        field_selector: Some(format!("metadata.name={name}")),
        ..of
    };
    let mut maps = install.config_maps.clone();
    maps.insert(install.plug.live_map(id).into());
    let mut targets: Vec<_> = maps
        .iter()
        .map(|name| one(name, all("", "configmaps", namespace)))
        .collect();
    targets.extend([
        one(&id.state_map(), all("", "configmaps", &id.namespace)),
        one(
            &install.workload.id.name,
            all("apps", install.workload.id.kind.plural(), namespace),
        ),
        Target {
            label_selector: Some(install.workload.selector.clone()),
            ..all("", "pods", namespace)
        },
    ]);
    targets
}
