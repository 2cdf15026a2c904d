use std::collections::HashMap;
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::{Value, json};

use super::{Kube, yaml};
use crate::eventually;
use crate::http::{items, string};

const GATEWAY_GROUP: &str = "gateway.networking.k8s.io";

/// The files in the folder that `ZONEWRIGHT_TEST_CRDS` names, by file name without its ending.
static REAL: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    let Some(folder) = env::var_os("ZONEWRIGHT_TEST_CRDS").filter(|folder| !folder.is_empty())
    else {
        return HashMap::new();
    };
    let files = fs::read_dir(folder)
        .expect("ZONEWRIGHT_TEST_CRDS names a folder")
        .flatten()
        .map(|entry| entry.path());
    files
        .filter(|file| file.extension().is_some_and(|ending| ending == "yaml"))
        .filter_map(|file| {
            Some((
                file.file_stem()?.to_str()?.to_owned(),
                fs::read_to_string(&file).ok()?,
            ))
        })
        .collect()
});

/// A third party's kind, as a CRD with a status and no schema.
///
/// If `ZONEWRIGHT_TEST_CRDS` names a folder that holds `GROUP_PLURAL.yaml`, that real CRD is
/// installed instead. So write objects that are valid under the real one, and do not count on its
/// defaults.
#[derive(Debug, Clone)]
pub struct Crd {
    group: String,
    versions: Vec<String>,
    kind: String,
    plural: String,
    scope: &'static str,
}

impl Crd {
    pub fn new(api_version: &str, kind: &str, plural: &str) -> Self {
        let (group, version) = api_version
            .split_once('/')
            .expect("an API version with a group");
        let group = group.to_owned();
        let kind = kind.to_owned();
        let plural = plural.to_owned();
        Self {
            group,
            versions: vec![version.to_owned()],
            kind,
            plural,
            scope: "Namespaced",
        }
    }

    /// One kind of the Gateway API, such as `HTTPRoute`.
    pub fn gateway(kind: &str) -> Self {
        let plural = kind.to_lowercase() + if kind.ends_with('s') { "es" } else { "s" };
        let mut crd = Self::new(&format!("{GATEWAY_GROUP}/v1"), kind, &plural);
        if matches!(
            kind,
            "GatewayClass" | "Gateway" | "HTTPRoute" | "ReferenceGrant"
        ) {
            crd.versions.push("v1beta1".to_owned());
        }
        if kind == "GatewayClass" {
            crd.cluster_scoped()
        } else {
            crd
        }
    }

    /// Gateway, ListenerSet and every kind of route.
    pub fn gateway_api() -> Vec<Self> {
        [
            "Gateway",
            "ListenerSet",
            "HTTPRoute",
            "GRPCRoute",
            "TLSRoute",
            "TCPRoute",
            "UDPRoute",
        ]
        .map(Self::gateway)
        .into()
    }

    pub fn dns_endpoint() -> Self {
        Self::new("externaldns.k8s.io/v1alpha1", "DNSEndpoint", "dnsendpoints")
    }

    pub fn cluster_scoped(mut self) -> Self {
        self.scope = "Cluster";
        self
    }

    /// The CRD's own name: `plural.group`.
    pub fn name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    pub fn manifest(&self) -> Value {
        if let Some(real) = REAL.get(&format!("{}_{}", self.group, self.plural)) {
            return yaml(real).remove(0);
        }
        let version = |(index, name): (usize, &String)| {
            json!({"name": name, "served": true, "storage": index == 0, "subresources": {"status": {}},
                   "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}})
        };
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            // Groups under k8s.io are refused without this annotation.
            "metadata": {"name": self.name(), "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"}},
            "spec": {
                "group": self.group, "scope": self.scope, "names": {"kind": self.kind, "plural": self.plural},
                "versions": self.versions.iter().enumerate().map(version).collect::<Vec<_>>(),
            },
        })
    }
}

impl Kube {
    /// Installs CRDs, and waits until they are served. Our own go through [`Kube::apply`].
    pub async fn install(&self, crds: impl IntoIterator<Item = Crd>) {
        for manifest in crds
            .into_iter()
            .map(|crd| crd.manifest())
            .collect::<Vec<_>>()
        {
            self.apply_json(&manifest).await;
        }
    }

    /// Removes a CRD with its objects, and waits until it is gone.
    pub async fn uninstall(&self, crd: &Crd) {
        self.delete("CustomResourceDefinition", &crd.name()).await;
        self.wait_until_gone("CustomResourceDefinition", &crd.name())
            .await;
    }

    pub(super) async fn wait_until_served(&self, crd: &Value) {
        let group = string(&crd["spec"]["group"]);
        let plural = string(&crd["spec"]["names"]["plural"]);
        for version in items(&crd["spec"]["versions"])
            .iter()
            .filter(|version| version["served"] == true)
        {
            let root = format!("/apis/{group}/{}", string(&version["name"]));
            let check = || async {
                let listed = self.call("GET", &root, None).await.result()?;
                items(&listed["resources"])
                    .iter()
                    .find(|entry| entry["name"] == plural)
                    .ok_or("not in discovery")?;
                self.call("GET", &format!("{root}/{plural}?limit=1"), None)
                    .await
                    .result()
            };
            eventually(&format!("{root}/{plural} is served"), check).await;
        }
    }
}
