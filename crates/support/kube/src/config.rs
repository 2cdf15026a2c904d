//! Finding the API server.

use std::path::PathBuf;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::{Api, with_causes};

/// Short, so that a server that comes back is found within ten seconds.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

impl Api {
    /// Makes a client, without calling the server.
    ///
    /// With no `kubeconfig`, it uses `KUBECONFIG`, `~/.kube/config` or the pod's service account.
    /// `server` replaces the address found there, and is used without credentials if there are
    /// none.
    pub async fn connect(
        kubeconfig: Option<PathBuf>,
        server: Option<&str>,
    ) -> Result<Self, ConfigError> {
        let server = server.map(parse_server).transpose()?;
        let mut config = match (kubeconfig, &server) {
            (Some(path), _) => {
                let unusable = |error| {
                    ConfigError(format!(
                        "cannot use {}: {}",
                        path.display(),
                        first_line(&error)
                    ))
                };
                let file = Kubeconfig::read_from(&path).map_err(unusable)?;
                kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
                    .await
                    .map_err(unusable)?
            }
            (None, Some(server)) => kube::Config::infer()
                .await
                .unwrap_or_else(|_| kube::Config::new(server.clone())),
            (None, None) => kube::Config::infer().await.map_err(|error| {
                ConfigError(format!(
                    "found no cluster; give --kubeconfig, or run in a pod: {}",
                    first_line(&error)
                ))
            })?,
        };
        config.cluster_url = server.unwrap_or(config.cluster_url);
        client(config).map(Self::from)
    }

    /// A client for one context of a kubeconfig, as `kubectl --context` chooses it.
    pub async fn connect_in_context(
        kubeconfig: Option<PathBuf>,
        context: &str,
    ) -> Result<Self, ConfigError> {
        let unusable = |error| {
            ConfigError(format!(
                "cannot use the context {context:?}: {}",
                first_line(&error)
            ))
        };
        let file = kubeconfig
            .map_or_else(Kubeconfig::read, Kubeconfig::read_from)
            .map_err(unusable)?;
        let options = KubeConfigOptions {
            context: Some(context.to_owned()),
            ..KubeConfigOptions::default()
        };
        client(
            kube::Config::from_custom_kubeconfig(file, &options)
                .await
                .map_err(unusable)?,
        )
        .map(Self::from)
    }
}

fn client(mut config: kube::Config) -> Result<kube::Client, ConfigError> {
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    // The library's own retries would pause for minutes, out of sight.
    config.default_retry = false;
    config
        .try_into()
        .map_err(|error| ConfigError(format!("cannot set up the client: {}", with_causes(&error))))
}

fn parse_server(text: &str) -> Result<http::Uri, ConfigError> {
    let url = if text.contains("://") {
        text.to_owned()
    } else {
        format!("https://{text}")
    };
    url.parse()
        .map_err(|error| ConfigError(format!("the API server's address is not a URL: {error}")))
}

/// A YAML error goes on to quote the file, which holds keys.
fn first_line(error: &dyn std::error::Error) -> String {
    error
        .to_string()
        .lines()
        .next()
        .unwrap_or_default()
        .to_owned()
}
