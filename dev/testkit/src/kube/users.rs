use std::net::SocketAddr;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{ADMIN, Kube, token, yaml};
use crate::http::{Reply, string};
use crate::until;

/// Somebody for the program under test to be. The API server records each of their calls.
#[derive(Debug, Clone)]
pub struct User {
    pub name: String,
    pub token: String,
    pub kubeconfig: PathBuf,
}

/// One entry of the audit log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApiCall {
    /// `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`.
    pub verb: String,
    /// The plural; empty for discovery.
    pub resource: String,
    pub uri: String,
    pub status: u64,
}

impl Kube {
    /// A user who may do anything, and is not the one that this type's own methods use.
    pub fn admin(&self) -> User {
        self.user_with_token(ADMIN.to_owned(), token(ADMIN))
    }

    /// A user who may do only what `rules`, a ClusterRole's list in YAML, allow. Call it again to
    /// change them.
    pub async fn user(&self, name: &str, rules: &str) -> User {
        let group = "rbac.authorization.k8s.io";
        let version = format!("{group}/v1");
        let rules = yaml(rules).remove(0);
        let metadata = json!({"name": name});
        self.apply_json(
            &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
        )
        .await;
        self.apply_json(&json!({"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": rules}))
            .await;
        self.apply_json(&json!({
            "apiVersion": version, "kind": "ClusterRoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": name}],
        }))
        .await;
        let user = self.service_account("default", name).await;
        if let Some(rule) = rules
            .get(0)
            .filter(|rule| rule.get("resourceNames").is_none())
        {
            let [verb, group, resource] =
                ["verbs", "apiGroups", "resources"].map(|list| string(&rule[list][0]));
            until(
                "the role takes effect",
                || self.may(&user, verb, group, resource, ""),
                |allowed| *allowed,
            )
            .await;
        }
        user
    }

    /// An existing ServiceAccount, as a user.
    pub async fn service_account(&self, namespace: &str, name: &str) -> User {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let issued = self
            .call("POST", &path, Some(json!({"spec": {}})))
            .await
            .must(&path);
        let token = string(&issued["status"]["token"]).to_owned();
        self.user_with_token(format!("system:serviceaccount:{namespace}:{name}"), token)
    }

    /// Whether RBAC allows this. `resource` may be `plural/subresource`; an empty namespace means
    /// all of them.
    pub async fn may(
        &self,
        user: &User,
        verb: &str,
        group: &str,
        resource: &str,
        namespace: &str,
    ) -> bool {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let review = json!({"spec": {"user": user.name, "resourceAttributes": {
            "verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace}}});
        let reply: Reply = self
            .call(
                "POST",
                "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                Some(review),
            )
            .await;
        reply.must("an access review")["status"]["allowed"] == true
    }

    /// A kubeconfig that reaches the API server through `proxy`, such as a [`crate::TcpProxy`].
    pub fn kubeconfig_via(&self, user: &User, proxy: SocketAddr) -> PathBuf {
        self.write_kubeconfig(&user.token, proxy)
    }

    /// Every call that `user` has made, in order. A watch is listed when it starts.
    pub fn calls_by(&self, user: &User) -> Vec<ApiCall> {
        let log = self.files.read("audit.log");
        log.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|event| event["user"]["username"] == user.name)
            .filter(|event| event["verb"] != "watch" || event["stage"] == "ResponseStarted")
            .map(|event| ApiCall {
                verb: string(&event["verb"]).to_owned(),
                resource: string(&event["objectRef"]["resource"]).to_owned(),
                uri: string(&event["requestURI"]).to_owned(),
                status: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
            })
            .collect()
    }

    /// The writes that `user` has tried, except to Leases.
    pub fn writes_by(&self, user: &User) -> Vec<ApiCall> {
        let is_write = |call: &ApiCall| !matches!(call.verb.as_str(), "get" | "list" | "watch");
        self.calls_by(user)
            .into_iter()
            .filter(|call| is_write(call) && call.resource != "leases")
            .collect()
    }

    fn user_with_token(&self, name: String, token: String) -> User {
        User {
            name,
            kubeconfig: self.write_kubeconfig(&token, self.address()),
            token,
        }
    }
}
