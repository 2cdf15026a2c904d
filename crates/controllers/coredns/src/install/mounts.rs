//! What a container sees of ConfigMaps, variables and flags, worked out from its pod's spec.

use k8s_openapi::api::core::v1::{Container, KeyToPath, PodSpec};

/// One ConfigMap at one place in a container.
pub struct Mount<'a> {
    pub config_map: &'a str,
    pub path: &'a str,
    items: &'a [KeyToPath],
    sub_path: Option<&'a str>,
}

impl Mount<'_> {
    /// Where the container finds `key`, if it does.
    pub fn path_of(&self, key: &str) -> Option<String> {
        let listed = self
            .items
            .iter()
            .find(|item| item.key == key)
            .map(|item| item.path.as_str());
        let inside = if self.items.is_empty() { key } else { listed? };
        match self.sub_path {
            Some(sub_path) if sub_path == inside => Some(self.path.to_owned()),
            Some(sub_path) => Some(format!(
                "{}/{}",
                self.path,
                inside.strip_prefix(sub_path)?.strip_prefix('/')?
            )),
            None => Some(format!("{}/{inside}", self.path)),
        }
    }

    /// The kubelet never refreshes a mount with a `subPath`.
    pub fn is_refreshed(&self) -> bool {
        self.sub_path.is_none()
    }

    pub fn shows_new_keys(&self) -> bool {
        self.is_refreshed() && self.items.is_empty()
    }
}

pub fn mounts<'a>(pod: &'a PodSpec, container: &'a Container) -> Vec<Mount<'a>> {
    let mut found = Vec::new();
    for mount in container.volume_mounts.iter().flatten() {
        let Some(volume) = pod
            .volumes
            .iter()
            .flatten()
            .find(|volume| volume.name == mount.name)
        else {
            continue;
        };
        let direct = volume
            .config_map
            .iter()
            .map(|source| (&source.name, &source.items));
        let sources = volume
            .projected
            .iter()
            .flat_map(|projected| projected.sources.iter().flatten());
        let projected = sources
            .filter_map(|source| source.config_map.as_ref())
            .map(|source| (&source.name, &source.items));
        found.extend(direct.chain(projected).map(|(config_map, items)| {
            Mount {
                config_map,
                path: mount.mount_path.trim_end_matches('/'),
                items: items.as_deref().unwrap_or_default(),
                sub_path: mount
                    .sub_path
                    .as_deref()
                    .filter(|sub_path| !sub_path.is_empty()),
            }
        }));
    }
    found
}

/// The value of one of CoreDNS's flags, in any of Go's spellings.
pub fn flag<'a>(container: &'a Container, name: &str) -> Option<&'a str> {
    let mut words = container.command.iter().chain(&container.args).flatten();
    while let Some(word) = words.next() {
        match word
            .strip_prefix('-')
            .and_then(|word| word.trim_start_matches('-').strip_prefix(name))
        {
            Some("") => return words.next().map(String::as_str),
            Some(rest) if rest.starts_with('=') => return Some(&rest[1..]),
            _ => {}
        }
    }
    None
}

/// The container's variables and default port, with no files yet.
pub fn environment(container: &Container) -> zonewright_corefile::Container {
    let variables = container.env.iter().flatten().map(|variable| {
        let literal = variable
            .value_from
            .is_none()
            .then(|| variable.value.clone().unwrap_or_default());
        (
            variable.name.clone(),
            literal.filter(|value| !value.contains("$(")),
        )
    });
    zonewright_corefile::Container {
        variables: variables.collect(),
        has_more_variables: container.env_from.iter().flatten().next().is_some(),
        default_port: flag(container, "dns.port")
            .or(flag(container, "p"))
            .and_then(|port| port.parse().ok()),
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_appear_where_the_kubelet_puts_them() {
        let pod: PodSpec = serde_json::from_value(json!({
            "containers": [{"name": "c", "command": ["/coredns", "--dns.port=54"], "args": ["-conf", "/x"], "volumeMounts": [
                {"name": "listed", "mountPath": "/a/"},
                {"name": "merged", "mountPath": "/b"},
                {"name": "merged", "mountPath": "/c/file", "subPath": "k"},
            ]}],
            "volumes": [
                {"name": "listed", "configMap": {"name": "m", "items": [{"key": "k", "path": "d/Corefile"}]}},
                {"name": "merged", "projected": {"sources": [{"configMap": {"name": "m"}}]}},
            ],
        }))
        .unwrap();
        let container = &pod.containers[0];
        let paths = |key| {
            mounts(&pod, container)
                .iter()
                .filter_map(|mount| mount.path_of(key))
                .collect::<Vec<_>>()
        };
        assert_eq!(paths("k"), ["/a/d/Corefile", "/b/k", "/c/file"]);
        assert_eq!(paths("other"), ["/b/other"]);
        assert_eq!(
            (flag(container, "conf"), environment(container).default_port),
            (Some("/x"), Some(54))
        );
    }
}
