//! Projects ConfigMaps into a folder that stands for a container's root.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::http::{items, string};
use crate::{Kube, Scratch};

pub struct Volumes {
    root: Scratch,
    namespace: String,
    /// Each mount of a ConfigMap, with its volume's source.
    mounts: Vec<(Value, Value)>,
    swaps: usize,
}

impl Volumes {
    pub async fn mount(kube: &Kube, pod: &Value) -> Self {
        let with_source = |mount: &Value| {
            let volume = items(&pod["spec"]["volumes"])
                .iter()
                .find(|volume| volume["name"] == mount["name"])?;
            Some((mount.clone(), volume.get("configMap")?.clone()))
        };
        let mounts = items(&pod["spec"]["containers"][0]["volumeMounts"])
            .iter()
            .filter_map(with_source)
            .collect();
        let mut volumes = Self {
            root: Scratch::new(),
            namespace: string(&pod["metadata"]["namespace"]).into(),
            mounts,
            swaps: 0,
        };
        volumes.refresh(kube).await;
        volumes
    }

    /// `text` with each word that starts with a mount's path moved below the root.
    pub fn rewrite(&self, text: &str) -> String {
        let is_mounted = |word: &str| {
            self.mounts
                .iter()
                .any(|(mount, _)| word.starts_with(string(&mount["mountPath"])))
        };
        let moved = |word: &str| {
            if is_mounted(word) {
                format!("{}{word}", self.root.path().display())
            } else {
                word.into()
            }
        };
        text.split_inclusive(char::is_whitespace)
            .map(moved)
            .collect()
    }

    pub async fn refresh(&mut self, kube: &Kube) {
        for (mount, source) in &self.mounts {
            let files = self.files_of(kube, source).await;
            let place = string(&mount["mountPath"]).trim_start_matches('/');
            match mount["subPath"].as_str() {
                None => swap(&self.root.path().join(place), &files, self.swaps)
                    .expect("the volume is written"),
                Some(only) if self.swaps == 0 => {
                    self.root.write(
                        place,
                        &files
                            .iter()
                            .find(|(name, _)| name == only)
                            .expect("the subPath exists")
                            .1,
                    );
                }
                Some(_) => {}
            }
        }
        self.swaps += 1;
    }

    async fn files_of(&self, kube: &Kube, source: &Value) -> Vec<(String, String)> {
        let map = kube
            .get(
                "ConfigMap",
                &format!("{}/{}", self.namespace, string(&source["name"])),
            )
            .await;
        assert!(
            map.is_some() || source["optional"] == true,
            "a pod needs {source}, which is absent"
        );
        let path_of = |key: &str| match items(&source["items"]) {
            [] => Some(key.to_owned()),
            listed => listed
                .iter()
                .find(|item| item["key"] == key)
                .map(|item| string(&item["path"]).to_owned()),
        };
        let data = map
            .iter()
            .filter_map(|map| map["data"].as_object())
            .flatten();
        data.filter_map(|(key, text)| Some((path_of(key)?, self.rewrite(string(text)))))
            .collect()
    }
}

/// Each file is a link through `..data`, which is itself a link that is replaced in one step.
fn swap(folder: &Path, files: &[(String, String)], version: usize) -> std::io::Result<()> {
    let data = format!("..{version}");
    fs::create_dir_all(folder.join(&data))?;
    files
        .iter()
        .try_for_each(|(name, text)| fs::write(folder.join(&data).join(name), text))?;
    symlink(&data, folder.join("..next"))?;
    fs::rename(folder.join("..next"), folder.join("..data"))?;
    for (name, _) in files
        .iter()
        .filter(|(name, _)| !folder.join(name).is_symlink())
    {
        symlink(PathBuf::from("..data").join(name), folder.join(name))?;
    }
    let entries = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    entries
        .filter(|path| !path.exists())
        .try_for_each(fs::remove_file)
}
