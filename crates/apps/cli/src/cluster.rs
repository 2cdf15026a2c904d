//! The flags that every command shares with kubectl, and the connection that they give.

use std::path::PathBuf;

use anyhow::Context;
use zonewright_kube::Api;

use crate::terminal::{Format, Terminal};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Options {
    /// The cluster [default: $KUBECONFIG, ~/.kube/config or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Keep to this namespace [default: every one that you may read]
    #[arg(short, long, value_parser = parse_namespace)]
    pub namespace: Option<String>,
    /// How to print the result
    #[arg(
        short,
        long,
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    pub output: Format,
}

pub fn parse_namespace(text: &str) -> Result<String, &'static str> {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    let is_valid = (1..=63).contains(&text.len()) && text.bytes().all(is_allowed);
    is_valid
        .then(|| text.to_owned())
        .ok_or("give 1 to 63 lower-case letters, digits and hyphens")
}

impl Options {
    pub fn terminal(&self, colour: bool) -> Terminal {
        Terminal {
            format: self.output,
            colour,
        }
    }

    pub async fn connect(&self) -> anyhow::Result<ClusterClient> {
        let api = match &self.context {
            Some(context) => Api::connect_in_context(self.kubeconfig.clone(), context).await?,
            None => Api::connect(self.kubeconfig.clone(), None).await?,
        };
        api.get("/version")
            .await
            .context("cannot use the cluster")?;
        Ok(ClusterClient {
            api,
            namespace: self.namespace.clone(),
        })
    }
}

pub struct ClusterClient {
    pub api: Api,
    /// From `-n`.
    pub namespace: Option<String>,
}

impl ClusterClient {
    /// Where an object is that does not say, and where to look without the right to look
    /// everywhere.
    pub fn default_namespace(&self) -> &str {
        self.namespace
            .as_deref()
            .unwrap_or(self.api.default_namespace())
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|only| only == namespace)
    }
}
