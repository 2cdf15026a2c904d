//! Reads the flags, variables and files of ExternalDNS's container from its Deployment.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{self as core, ConfigMap, EnvVar, Secret, Volume};
use zonewright_catalog::flags::Container;

use crate::cluster::ClusterClient;

type Data = BTreeMap<String, String>;

pub async fn read(cluster: &ClusterClient, name: &str) -> anyhow::Result<(Vec<String>, Container)> {
    let namespace = cluster.default_namespace();
    let name = name.rsplit('/').next().unwrap_or(name);
    let found = cluster
        .api
        .objects::<Deployment>(Some(namespace))
        .get(name)
        .await?;
    let deployment = found.with_context(|| {
        format!("there is no Deployment {namespace}/{name}; give its namespace with -n")
    })?;
    let pod = deployment
        .spec
        .and_then(|spec| spec.template.spec)
        .unwrap_or_default();
    for candidate in &pod.containers {
        let mut container = Container {
            variables: variables(cluster, candidate).await,
            ..Container::default()
        };
        let words = candidate.command.iter().chain(&candidate.args).flatten();
        let flags: Vec<_> = words
            .skip_while(|word| !word.starts_with('-'))
            .map(|word| expand(word, &container.variables))
            .collect();
        let has = |flag: &str| flags.iter().any(|word| word.starts_with(flag));
        // A sidecar that serves the webhook has a provider too, but no source.
        if !(has("--source") || container.variables.contains_key("EXTERNAL_DNS_SOURCE"))
            || has("--webhook-server")
        {
            continue;
        }
        for mount in candidate.volume_mounts.iter().flatten() {
            let Some(volume) = pod
                .volumes
                .iter()
                .flatten()
                .find(|volume| volume.name == mount.name)
            else {
                continue;
            };
            for (path, text) in files(cluster, volume).await {
                match &mount.sub_path {
                    Some(only) if *only != path => {}
                    Some(_) => drop(
                        container
                            .files
                            .insert(mount.mount_path.clone().into(), text),
                    ),
                    None => drop(
                        container
                            .files
                            .insert(Path::new(&mount.mount_path).join(path), text),
                    ),
                }
            }
        }
        return Ok((flags, container));
    }
    bail!(
        "no container of the Deployment {namespace}/{name} has --source; give ExternalDNS's flags after --"
    )
}

/// As the kubelet does, fills in each `$(NAME)` that is known.
fn expand(text: &str, variables: &Data) -> String {
    variables
        .iter()
        .fold(text.to_owned(), |text, (name, value)| {
            text.replace(&format!("$({name})"), value)
        })
}

/// Empty if it cannot be read: the output then says which values are missing.
async fn secret(cluster: &ClusterClient, name: &str) -> Data {
    let found = cluster
        .api
        .objects::<Secret>(Some(cluster.default_namespace()))
        .get(name)
        .await;
    let data = found
        .ok()
        .flatten()
        .and_then(|secret| secret.data)
        .unwrap_or_default();
    data.into_iter()
        .filter_map(|(key, value)| Some((key, String::from_utf8(value.0).ok()?)))
        .collect()
}

async fn config_map(cluster: &ClusterClient, name: &str) -> Data {
    let found = cluster
        .api
        .objects::<ConfigMap>(Some(cluster.default_namespace()))
        .get(name)
        .await;
    found
        .ok()
        .flatten()
        .and_then(|map| map.data)
        .unwrap_or_default()
}

async fn variables(cluster: &ClusterClient, container: &core::Container) -> Data {
    let mut variables = Data::new();
    for source in container.env_from.iter().flatten() {
        let data = match (&source.secret_ref, &source.config_map_ref) {
            (Some(reference), _) => secret(cluster, &reference.name).await,
            (_, Some(reference)) => config_map(cluster, &reference.name).await,
            _ => continue,
        };
        let prefix = source.prefix.as_deref().unwrap_or_default();
        variables.extend(
            data.into_iter()
                .map(|(key, value)| (format!("{prefix}{key}"), value)),
        );
    }
    for EnvVar {
        name,
        value,
        value_from,
    } in container.env.iter().flatten()
    {
        let value = match value_from
            .as_ref()
            .map(|source| (&source.secret_key_ref, &source.config_map_key_ref))
        {
            None => value.as_ref().map(|text| expand(text, &variables)),
            Some((Some(reference), _)) => secret(cluster, &reference.name)
                .await
                .remove(&reference.key),
            Some((_, Some(reference))) => config_map(cluster, &reference.name)
                .await
                .remove(&reference.key),
            Some(_) => None,
        };
        variables.extend(value.map(|value| (name.clone(), value)));
    }
    variables
}

async fn files(cluster: &ClusterClient, volume: &Volume) -> Data {
    let (mut data, items) = match (&volume.secret, &volume.config_map) {
        (Some(source), _) => (
            secret(cluster, source.secret_name.as_deref().unwrap_or_default()).await,
            &source.items,
        ),
        (_, Some(source)) => (config_map(cluster, &source.name).await, &source.items),
        _ => return Data::new(),
    };
    match items {
        Some(items) => items
            .iter()
            .filter_map(|item| Some((item.path.clone(), data.remove(&item.key)?)))
            .collect(),
        None => data,
    }
}
