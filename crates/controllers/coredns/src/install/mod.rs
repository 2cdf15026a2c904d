//! Reads a CoreDNS installation, and decides how to plug into it. Writes nothing.

mod mounts;
mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use k8s_openapi::api::core::v1::{ConfigMap, Container, Pod, Service};
use serde::{Deserialize, Serialize};
pub use workload::{Workload, WorkloadId};
use zonewright_api::DNSConnectorSpec;
use zonewright_api::connector::{CorefileRef, WorkloadRef};
use zonewright_core::{Name, short_hash};
use zonewright_corefile::Corefile;
use zonewright_kube::{Api, Objects};

use self::mounts::{Mount, environment, flag, mounts};
use crate::content::{Content, Files, RenderContext};
use crate::error::{ConnectorError, Result};
use crate::identity::Identity;
use crate::plug::{CUSTOM_MAP, ImportPoint, Via};
use crate::rollout::serving_address;

/// The part of a spec that says where to plug in, as it was resolved.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    pub namespace: String,
    workload: WorkloadId,
    config_map: CorefileRef,
    directory: String,
}

impl Placement {
    /// `spec`, but for this place.
    pub fn onto(&self, spec: &DNSConnectorSpec) -> DNSConnectorSpec {
        let WorkloadId { kind, name } = &self.workload;
        DNSConnectorSpec {
            workload: WorkloadRef {
                kind: Some(format!("{kind:?}")),
                name: Some(name.clone()),
                selector: None,
            },
            config_map: self.config_map.clone(),
            zone_files_mount_dir: self.directory.clone(),
            ..spec.clone()
        }
    }
}

pub struct CoreDnsInstall {
    pub placement: Placement,
    pub plug: ImportPoint,
    pub workload: Workload,
    pub pods: Vec<Pod>,
    pub container: String,
    /// Without our own part.
    pub corefile: Corefile,
    /// The ConfigMaps that the container mounts.
    pub config_maps: BTreeSet<String>,
    pub has_import: bool,
    /// Running pods would never notice a new line in the Corefile.
    pub needs_restart_to_import: bool,
    /// Changes when CoreDNS or its own configuration does, either of which may cure a refusal.
    pub fingerprint: String,
    glue: Vec<IpAddr>,
}

impl CoreDnsInstall {
    pub async fn inspect(
        api: &Api,
        id: &Identity,
        spec: &DNSConnectorSpec,
        namespaces: &[&str],
    ) -> Result<Self> {
        let directory = parse_directory(&spec.zone_files_mount_dir)?;
        let workload = Workload::find(api, &spec.workload, namespaces).await?;
        let maps = api.objects::<ConfigMap>(Some(&workload.namespace));
        let main = read_corefile_map(&maps, &spec.config_map, &workload.namespace).await?;
        let (container, path, is_refreshed) = locate_corefile(&workload, &spec.config_map)?;
        let mounts: Vec<_> = mounts(&workload.pod, container);
        let mut render_context = environment(container);
        render_context.files =
            read_files(&maps, id, &mounts, (&spec.config_map.name, &main)).await?;

        let unreadable = |error| {
            ConnectorError::Setup(format!(
                "in the ConfigMap {}, {error}",
                spec.config_map.name
            ))
        };
        let text = &main[&spec.config_map.key];
        let pattern = id.import_pattern(&directory);
        let theirs = zonewright_corefile::unplug(text, &pattern).map_err(unreadable)?;
        let corefile = Corefile::parse(&path, &theirs, &render_context).map_err(unreadable)?;
        let placement = Placement {
            namespace: workload.namespace.clone(),
            workload: workload.id.clone(),
            config_map: spec.config_map.clone(),
            directory: directory.clone(),
        };
        let (via, directory) = match custom_directory(id, &mounts, &corefile) {
            Some(custom) => (Via::Custom, custom),
            None => {
                zonewright_corefile::plug(&theirs, &pattern).map_err(unreadable)?;
                check_directory(id, &directory, container, &corefile)?;
                let CorefileRef { name, key } = spec.config_map.clone();
                (
                    Via::Volume {
                        config_map: name,
                        key,
                        container: container.name.clone(),
                    },
                    directory,
                )
            }
        };
        let pods = workload.pods(api).await?;
        Ok(Self {
            has_import: via == Via::Custom || theirs != *text,
            needs_restart_to_import: !corefile.reloads || !is_refreshed,
            plug: ImportPoint {
                namespace: workload.namespace.clone(),
                workload: workload.id.clone(),
                directory,
                via,
            },
            glue: glue(api, spec, &workload, &pods).await?,
            fingerprint: short_hash(
                container
                    .image
                    .as_deref()
                    .into_iter()
                    .chain([theirs.as_str()]),
                16,
            ),
            container: container.name.clone(),
            config_maps: mounts
                .iter()
                .map(|mount| mount.config_map.to_owned())
                .collect(),
            placement,
            corefile,
            pods,
            workload,
        })
    }

    /// How `content` has to be served here.
    pub fn render_context(&self, id: &Identity, content: &Content) -> RenderContext {
        let clashes = content
            .zones
            .iter()
            .map(|(domain, zone)| (domain, self.corefile.admits(&zone.apex)));
        RenderContext {
            directory: self.plug.directory.clone(),
            port: self.corefile.listener.port,
            binds: self.corefile.listener.binds.clone(),
            glue: if self.glue.is_empty() {
                &content.render_context.glue
            } else {
                &self.glue
            }
            .clone(),
            wants_override: self.corefile.imports(&format!(
                "{}/{}",
                self.plug.directory,
                id.override_key()
            )),
            withheld: clashes
                .filter_map(|(domain, verdict)| Some((domain.clone(), verdict.err()?)))
                .collect(),
        }
    }
}

/// The directory is written into the Corefile, so it is held to characters that mean nothing there.
fn parse_directory(text: &str) -> Result<String> {
    let directory = text.trim_end_matches('/');
    let is_plain = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    if directory
        .strip_prefix('/')
        .is_some_and(|rest| rest.split('/').all(is_plain))
    {
        return Ok(directory.to_owned());
    }
    let problem = format!(
        "{text:?} cannot be used; give an absolute path of letters, digits, '-', '_' and '.'"
    );
    Err(ConnectorError::field("spec.zoneFilesMountDir", problem))
}

fn check_directory(
    id: &Identity,
    directory: &str,
    container: &Container,
    corefile: &Corefile,
) -> Result<()> {
    const SYSTEM: [&str; 6] = [
        "/coredns",
        "/dev",
        "/etc/ssl/certs",
        "/proc",
        "/sys",
        "/var/run/secrets/kubernetes.io",
    ];
    let refuse = |problem: String| {
        ConnectorError::field(
            "spec.zoneFilesMountDir",
            format!("{problem}; choose another directory"),
        )
    };
    let others = container
        .volume_mounts
        .iter()
        .flatten()
        .filter(|mount| mount.name != id.prefix);
    let covers = |path: &&str| {
        format!("{}/", path.trim_end_matches('/')).starts_with(&format!("{directory}/"))
    };
    if let Some(path) = others
        .map(|mount| mount.mount_path.as_str())
        .chain(SYSTEM)
        .find(covers)
    {
        return Err(refuse(format!(
            "{directory} would cover {path} in the container {}",
            container.name
        )));
    }
    if [id.server_key(), any_zone_key(id)]
        .iter()
        .any(|key| corefile.imports(&format!("{directory}/{key}")))
    {
        return Err(refuse(format!(
            "the Corefile already imports files from {directory}"
        )));
    }
    Ok(())
}

fn any_zone_key(id: &Identity) -> String {
    id.zone_key(&Name::from_stored("example"))
}

/// Where the container has `coredns-custom`, if the Corefile would load our server blocks from it,
/// and nothing else.
fn custom_directory(id: &Identity, mounts: &[Mount], corefile: &Corefile) -> Option<String> {
    let mount = mounts
        .iter()
        .find(|mount| mount.config_map == CUSTOM_MAP && mount.shows_new_keys())?;
    let usable = corefile.reloads
        && corefile.imports_blocks_from(&mount.path_of(&id.server_key())?)
        && !corefile.imports(&mount.path_of(&any_zone_key(id))?);
    parse_directory(mount.path).ok().filter(|_| usable)
}

async fn read_corefile_map(
    maps: &Objects<ConfigMap>,
    wanted: &CorefileRef,
    namespace: &str,
) -> Result<Files> {
    let CorefileRef { name, key } = wanted;
    let absent = format!(
        "there is no ConfigMap {name} in {namespace}; name the one that holds the Corefile"
    );
    let map = maps
        .get(name)
        .await?
        .ok_or_else(|| ConnectorError::field("spec.configMap.name", absent))?;
    let data = map.data.unwrap_or_default();
    if data.contains_key(key) {
        return Ok(data);
    }
    let keys = if data.is_empty() {
        "none".into()
    } else {
        data.into_keys().collect::<Vec<_>>().join(", ")
    };
    Err(ConnectorError::field(
        "spec.configMap.key",
        format!("the ConfigMap {name} has no key {key:?}; its keys are: {keys}"),
    ))
}

/// The container that runs CoreDNS, the Corefile's path in it, and whether the kubelet refreshes
/// that file.
fn locate_corefile<'a>(
    workload: &'a Workload,
    wanted: &CorefileRef,
) -> Result<(&'a Container, String, bool)> {
    let mut places = Vec::new();
    for container in &workload.pod.containers {
        for mount in mounts(&workload.pod, container)
            .iter()
            .filter(|mount| mount.config_map == wanted.name)
        {
            places.extend(
                mount
                    .path_of(&wanted.key)
                    .map(|path| (container, path, mount.is_refreshed())),
            );
        }
    }
    let read_by = |container: &'a Container| {
        flag(container, "conf").filter(|path| path.starts_with('/') && !path.contains('$'))
    };
    // A sidecar may mount the Corefile too.
    let best = places.into_iter().min_by_key(|(container, path, _)| {
        (
            read_by(container) != Some(path),
            !container
                .image
                .as_ref()
                .is_some_and(|image| image.contains("coredns")),
        )
    });
    let refuse = |problem: String| {
        ConnectorError::field(
            "spec.configMap",
            format!("{problem}; name the Corefile that it uses"),
        )
    };
    let CorefileRef { name, key } = wanted;
    let place = best.ok_or_else(|| {
        refuse(format!(
            "the {} does not mount the key {key} of {name}",
            workload.id
        ))
    })?;
    match read_by(place.0) {
        Some(path) if path != place.1 => Err(refuse(format!(
            "the {} reads {path}, not {}",
            workload.id, place.1
        ))),
        _ => Ok(place),
    }
}

/// Every file that the mounts show, by path, except our own.
async fn read_files(
    maps: &Objects<ConfigMap>,
    id: &Identity,
    mounts: &[Mount<'_>],
    main: (&str, &Files),
) -> Result<Files> {
    let mut files = BTreeMap::new();
    for mount in mounts.iter().filter(|mount| mount.config_map != id.prefix) {
        let data = match main {
            (name, data) if name == mount.config_map => data.clone(),
            _ => maps
                .get(mount.config_map)
                .await?
                .and_then(|map| map.data)
                .unwrap_or_default(),
        };
        let theirs = data.into_iter().filter(|(key, _)| !id.owns_key(key));
        files.extend(theirs.filter_map(|(key, text)| Some((mount.path_of(&key)?, text))));
    }
    Ok(files)
}

async fn glue(
    api: &Api,
    spec: &DNSConnectorSpec,
    workload: &Workload,
    pods: &[Pod],
) -> Result<Vec<IpAddr>> {
    let parse = |text: &String| {
        text.trim().parse().map_err(|_| {
            ConnectorError::field(
                "spec.nameServerAddresses",
                format!("{text:?} is not an IP address"),
            )
        })
    };
    let mut addresses: BTreeSet<IpAddr> = spec
        .name_server_addresses
        .iter()
        .map(parse)
        .collect::<Result<_>>()?;
    if addresses.is_empty() {
        let services = api
            .objects::<Service>(Some(&workload.namespace))
            .list(&[])
            .await?;
        addresses.extend(
            services
                .iter()
                .flat_map(|service| service_addresses(service, workload)),
        );
    }
    if addresses.is_empty() {
        addresses.extend(pods.iter().filter_map(serving_address));
    }
    Ok(addresses.into_iter().take(16).collect())
}

/// The cluster addresses of a Service that sends port 53 to the workload's pods.
fn service_addresses(service: &Service, workload: &Workload) -> Vec<IpAddr> {
    let fronts = service.spec.iter().filter(|spec| {
        let selects = |labels: &BTreeMap<_, _>| {
            labels
                .iter()
                .all(|(key, value)| workload.labels.get(key) == Some(value))
        };
        spec.selector
            .as_ref()
            .is_some_and(|labels| !labels.is_empty() && selects(labels))
            && spec.ports.iter().flatten().any(|port| port.port == 53)
    });
    fronts
        .flat_map(|spec| spec.cluster_ips.iter().flatten())
        .filter_map(|address| address.parse().ok())
        .collect()
}
