//! An account's tunnels, and their remote configuration.

use secrecy::SecretString;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use zonewright_http::Method;
use zonewright_provider::Result;

use crate::{Client, Failure};

const STILL_CONNECTED: u32 = 1022;
const NO_CONFIGURATION: u32 = 1055;

#[derive(Clone, Debug)]
pub struct Tunnels {
    pub client: Client,
    pub account: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Tunnel {
    pub id: String,
    pub name: String,
    status: Option<String>,
    config_src: Option<String>,
    /// The older way to say the same.
    remote_config: Option<bool>,
}

impl Tunnel {
    pub fn is_connected(&self) -> bool {
        matches!(self.status.as_deref(), Some("healthy" | "degraded"))
    }

    /// Its cloudflared reads a file, and would ignore rules that are stored at Cloudflare.
    pub fn is_configured_locally(&self) -> bool {
        self.config_src
            .as_deref()
            .map_or(self.remote_config == Some(false), |source| {
                source == "local"
            })
    }
}

/// A tunnel's whole configuration. What we do not know is written back as it was read.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct TunnelConfig {
    #[serde(default, deserialize_with = "null_as_empty")]
    pub ingress: Vec<IngressRule>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

/// The first rule that matches a request takes it. An empty hostname or path matches all.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IngressRule {
    #[serde(
        skip_serializing_if = "String::is_empty",
        deserialize_with = "null_as_empty"
    )]
    pub hostname: String,
    #[serde(
        skip_serializing_if = "String::is_empty",
        deserialize_with = "null_as_empty"
    )]
    pub path: String,
    pub service: String,
    #[serde(
        skip_serializing_if = "Map::is_empty",
        deserialize_with = "null_as_empty"
    )]
    pub origin_request: Map<String, Value>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    field: D,
) -> Result<T, D::Error> {
    Option::deserialize(field).map(Option::unwrap_or_default)
}

impl IngressRule {
    pub fn is_catch_all(&self) -> bool {
        matches!(self.hostname.as_str(), "" | "*") && self.path.is_empty()
    }

    /// Whether both do the same. The dashboard adds fields of its own, such as `id`.
    pub fn acts_like(&self, other: &Self) -> bool {
        (
            &self.hostname,
            &self.path,
            &self.service,
            &self.origin_request,
        ) == (
            &other.hostname,
            &other.path,
            &other.service,
            &other.origin_request,
        )
    }
}

fn is_uuid(text: &str) -> bool {
    let is_hex = text
        .bytes()
        .all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_hex && text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

impl Tunnels {
    pub async fn by_name(&self, name: &str) -> Result<Option<Tunnel>> {
        Ok(self
            .live("name", name)
            .await?
            .into_iter()
            .find(|tunnel| tunnel.name == name))
    }

    /// A text that is no UUID is no tunnel's id.
    pub async fn by_id(&self, id: &str) -> Result<Option<Tunnel>> {
        if !is_uuid(id) {
            return Ok(None);
        }
        Ok(self
            .live("uuid", id)
            .await?
            .into_iter()
            .find(|tunnel| tunnel.id.eq_ignore_ascii_case(id)))
    }

    /// Whether the account lists the tunnel as deleted. That it lists none proves nothing: other
    /// tokens see others.
    pub async fn was_deleted(&self, id: &str) -> Result<bool> {
        if !is_uuid(id) {
            return Ok(false);
        }
        let deleted: Vec<Tunnel> = self
            .client
            .list(
                &self.path(&[]),
                &[("uuid", id), ("is_deleted", "true")],
                100,
            )
            .await?;
        Ok(deleted
            .iter()
            .any(|tunnel| tunnel.id.eq_ignore_ascii_case(id)))
    }

    /// Deleted tunnels stay in the list unless they are filtered out.
    async fn live(&self, filter: &str, value: &str) -> Result<Vec<Tunnel>> {
        self.client
            .list(
                &self.path(&[]),
                &[(filter, value), ("is_deleted", "false")],
                100,
            )
            .await
    }

    pub async fn create(&self, name: &str) -> Result<Tunnel> {
        let body = json!({"name": name, "config_src": "cloudflare"});
        Ok(self
            .client
            .call(Method::POST, &self.path(&[]), Some(&body))
            .await?)
    }

    pub async fn token(&self, id: &str) -> Result<SecretString> {
        Ok(self
            .client
            .call::<String>(Method::GET, &self.path(&[id, "token"]), None)
            .await?
            .into())
    }

    pub async fn config(&self, id: &str) -> Result<TunnelConfig> {
        #[derive(Deserialize)]
        struct Stored {
            config: Option<TunnelConfig>,
        }
        match self
            .client
            .call::<Stored>(Method::GET, &self.path(&[id, "configurations"]), None)
            .await
        {
            // A new tunnel has none until the first is put.
            Err(failure) if failure.codes.contains(&NO_CONFIGURATION) => {
                Ok(TunnelConfig::default())
            }
            stored => Ok(stored?.config.unwrap_or_default()),
        }
    }

    pub async fn set_config(&self, id: &str, config: &TunnelConfig) -> Result<()> {
        let path = self.path(&[id, "configurations"]);
        let body = json!({"config": config});
        Ok(self
            .client
            .call::<IgnoredAny>(Method::PUT, &path, Some(&body))
            .await
            .map(drop)?)
    }

    /// Returns false while some cloudflared keeps connecting.
    pub async fn delete(&self, id: &str) -> Result<bool> {
        match self
            .client
            .call::<IgnoredAny>(Method::DELETE, &self.path(&[id, "connections"]), None)
            .await
        {
            // Its result is null, which the client takes for a failure.
            Ok(_)
            | Err(Failure {
                status: Some(200), ..
            }) => {}
            Err(failure) => return Err(failure.into()),
        }
        match self
            .client
            .call::<IgnoredAny>(Method::DELETE, &self.path(&[id]), None)
            .await
        {
            Ok(_) => Ok(true),
            Err(failure) if failure.codes.contains(&STILL_CONNECTED) => Ok(false),
            Err(failure) => Err(failure.into()),
        }
    }

    fn path<'a>(&'a self, rest: &[&'a str]) -> Vec<&'a str> {
        [&["accounts", &self.account, "cfd_tunnel"], rest].concat()
    }
}
