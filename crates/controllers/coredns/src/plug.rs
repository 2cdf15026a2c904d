//! Our edits to a CoreDNS installation: making them, and taking exactly those away.

use k8s_openapi::api::core::v1::{ConfigMap, Pod, PodSpec};

use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zonewright_kube::{Api, ApiErrorKind, Objects};

use crate::content::Files;
use crate::error::{ConnectorError, Result};
use crate::identity::Identity;
use crate::install::{Workload, WorkloadId};

/// The ConfigMap that k3s and AKS import, and that other tools write to as well.
pub const CUSTOM_MAP: &str = "coredns-custom";
/// On a `coredns-custom` that was absent, so that it is absent again after the last connector.
const CREATED_ANNOTATION: &str = "zonewright.dev/created";
const RESTARTS: &str = "restarts";
const REFRESH: &str = "refresh";

/// Where and how a connector is plugged in.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct ImportPoint {
    pub namespace: String,
    pub workload: WorkloadId,
    /// Where the pods see our files.
    pub directory: String,
    pub via: Via,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Via {
    /// A ConfigMap of our own, mounted in the container and imported by one line in the Corefile.
    Volume {
        config_map: String,
        key: String,
        container: String,
    },
    /// Keys in [`CUSTOM_MAP`], and nothing else.
    Custom,
}

/// The ConfigMap that the pods read our files from, as it was read.
pub struct Live {
    map: Option<ConfigMap>,
    pub ours: Files,
    pub others: Files,
}

pub struct Editor<'a> {
    pub api: &'a Api,
    pub id: &'a Identity,
    pub plug: &'a ImportPoint,
}

impl ImportPoint {
    pub fn live_map<'a>(&self, id: &'a Identity) -> &'a str {
        if self.via == Via::Custom {
            CUSTOM_MAP
        } else {
            &id.prefix
        }
    }

    /// Whether a pod made from `spec` sees our files.
    pub fn reaches(&self, id: &Identity, spec: &PodSpec) -> bool {
        let Via::Volume { container, .. } = &self.via else {
            return true;
        };
        let mounts = spec
            .containers
            .iter()
            .filter(|found| found.name == *container)
            .flat_map(|found| &found.volume_mounts);
        spec.volumes
            .iter()
            .flatten()
            .any(|volume| volume.name == id.prefix)
            && mounts
                .flatten()
                .any(|mount| mount.name == id.prefix && mount.mount_path == self.directory)
    }
}

impl Editor<'_> {
    fn maps(&self) -> Objects<ConfigMap> {
        self.api.objects(Some(&self.plug.namespace))
    }

    pub async fn read_live(&self) -> Result<Live> {
        let mut map = self.maps().get(self.plug.live_map(self.id)).await?;
        let data = map
            .as_mut()
            .and_then(|map| map.data.take())
            .unwrap_or_default();
        let (ours, others) = data.into_iter().partition(|(key, _)| self.id.owns_key(key));
        Ok(Live { map, ours, others })
    }

    /// Replaces our keys, unless the ConfigMap has changed since `live` was read.
    pub async fn write_live(&self, live: Live, files: Files) -> Result<()> {
        let name = self.plug.live_map(self.id);
        let data = Some(live.others.into_iter().chain(files).collect());
        match live.map {
            Some(map) => {
                self.maps()
                    .replace(name, &ConfigMap { data, ..map })
                    .await?
            }
            None => {
                let mut map = ConfigMap {
                    data,
                    metadata: self.id.metadata(name.into()),
                    ..ConfigMap::default()
                };
                if self.plug.via == Via::Custom {
                    map.metadata.labels = None;
                    map.metadata.annotations =
                        Some([(CREATED_ANNOTATION.into(), "true".into())].into());
                }
                self.maps().create(&map).await?
            }
        };
        Ok(())
    }

    pub async fn add_import(&self) -> Result<()> {
        self.edit_corefile(zonewright_corefile::plug).await
    }

    async fn edit_corefile(
        &self,
        edit: fn(&str, &str) -> Result<String, zonewright_corefile::Error>,
    ) -> Result<()> {
        let Via::Volume {
            config_map, key, ..
        } = &self.plug.via
        else {
            return Ok(());
        };
        let Some(map) = self.maps().get(config_map).await? else {
            return Ok(());
        };
        let Some(text) = map.data.as_ref().and_then(|data| data.get(key)) else {
            return Ok(());
        };
        let edited =
            edit(text, &self.id.import_pattern(&self.plug.directory)).map_err(|error| {
                ConnectorError::Setup(format!("in the ConfigMap {config_map}, {error}"))
            })?;
        if edited != *text {
            let patch = json!({"metadata": {"resourceVersion": map.resource_version()}, "data": {key: edited}});
            self.maps().patch(config_map, &patch).await?;
        }
        Ok(())
    }

    pub fn is_mounted(&self, workload: &Workload, restarts: u32) -> bool {
        let restarted = workload.annotations.get(&self.id.annotation(RESTARTS));
        self.plug.reaches(self.id, &workload.pod)
            && (restarts == 0 || restarted == Some(&restarts.to_string()))
    }

    /// Rolls the workload. The volume is optional, so that pods start whatever becomes of our
    /// ConfigMap.
    pub async fn mount(&self, restarts: u32) -> Result<()> {
        let Via::Volume { container, .. } = &self.plug.via else {
            return Ok(());
        };
        let name = &self.id.prefix;
        let mut template = json!({"spec": {
            "volumes": [{"name": name, "configMap": {"name": name, "optional": true}}],
            "containers": [{
                "name": container,
                "volumeMounts": [{"name": name, "mountPath": self.plug.directory, "readOnly": true}],
            }],
        }});
        if restarts > 0 {
            template["metadata"] =
                json!({"annotations": {self.id.annotation(RESTARTS): restarts.to_string()}});
        }
        self.plug
            .workload
            .patch_template(self.api, &self.plug.namespace, template)
            .await
    }

    /// The kubelet refreshes a pod's files when the pod changes, and otherwise only about once a
    /// minute.
    pub async fn nudge(&self, pod: &str) -> Result<()> {
        self.annotate(pod, jiff::Timestamp::now().to_string().into())
            .await
    }

    pub async fn nudge_all(&self) -> Result<()> {
        let Some(workload) = self
            .plug
            .workload
            .get(self.api, &self.plug.namespace)
            .await?
        else {
            return Ok(());
        };
        for pod in workload.pods(self.api).await? {
            self.nudge(&pod.name_any()).await?;
        }
        Ok(())
    }

    async fn annotate(&self, pod: &str, value: Value) -> Result<()> {
        let patch = json!({"metadata": {"annotations": {self.id.annotation(REFRESH): value}}});
        match self
            .api
            .objects::<Pod>(Some(&self.plug.namespace))
            .patch(pod, &patch)
            .await
        {
            Err(error) if error.kind != ApiErrorKind::Absent => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Removes whatever there is of ours. CoreDNS can start after each step, and all of it can be
    /// repeated.
    pub async fn unplug(&self) -> Result<()> {
        self.remove_files().await?;
        self.edit_corefile(zonewright_corefile::unplug).await?;
        let Some(workload) = self
            .plug
            .workload
            .get(self.api, &self.plug.namespace)
            .await?
        else {
            return Ok(());
        };
        self.unmount(&workload).await?;
        self.nudge_all().await?;
        for pod in workload.pods(self.api).await? {
            self.annotate(&pod.name_any(), Value::Null).await?;
        }
        Ok(())
    }

    async fn unmount(&self, workload: &Workload) -> Result<()> {
        let name = &self.id.prefix;
        let restarts = self.id.annotation(RESTARTS);
        let has_volume = workload
            .pod
            .volumes
            .iter()
            .flatten()
            .any(|volume| volume.name == *name);
        if !has_volume && !workload.annotations.contains_key(&restarts) {
            return Ok(());
        }
        let containers = workload.pod.containers.iter().filter_map(|container| {
            let ours = container
                .volume_mounts
                .iter()
                .flatten()
                .filter(|mount| mount.name == *name);
            let gone: Vec<_> = ours
                .map(|mount| json!({"mountPath": mount.mount_path, "$patch": "delete"}))
                .collect();
            (!gone.is_empty()).then(|| json!({"name": container.name, "volumeMounts": gone}))
        });
        let template = json!({
            "metadata": {"annotations": {restarts: null}},
            "spec": {"volumes": [{"name": name, "$patch": "delete"}], "containers": containers.collect::<Vec<_>>()},
        });
        self.plug
            .workload
            .patch_template(self.api, &self.plug.namespace, template)
            .await
    }

    async fn remove_files(&self) -> Result<()> {
        let live = self.read_live().await?;
        let Some(map) = &live.map else { return Ok(()) };
        let is_unused = live.others.is_empty() && map.binary_data.is_none();
        if self.plug.via != Via::Custom
            || (is_unused && map.annotations().contains_key(CREATED_ANNOTATION))
        {
            let options = json!({"preconditions": {"resourceVersion": map.resource_version()}});
            Ok(self.maps().delete(&map.name_any(), &options).await?)
        } else if live.ours.is_empty() {
            Ok(())
        } else {
            self.write_live(live, Files::new()).await
        }
    }
}
