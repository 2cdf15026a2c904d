//! The serving certificate.
//!
//! Our own is self-signed, and shared by the replicas through a Secret. The leader renews it. A
//! replica starts to serve a new one only when the configuration trusts it, and the one before
//! stays trusted, so renewal refuses no call.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use axum::http::Uri;
use data_encoding::BASE64;
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use parking_lot::RwLock;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use serde_json::Value;
use zonewright_kube::collection_path;
use zonewright_runtime::Key;
use zonewright_zones::Context;

use crate::CertificateSource;

const LOOK_EVERY: Duration = Duration::from_secs(10);
const LOOK_SOON: Duration = Duration::from_secs(1);
const DAY: Duration = Duration::from_secs(24 * 3600);
const VALID_DAYS: u32 = 365;
const RENEW_AFTER_DAYS: u32 = 240;
const RENEW_ANNOTATION: &str = "zonewright.dev/renew-after";
const HOSTS_ANNOTATION: &str = "zonewright.dev/hosts";
const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";
/// The certificate and the one before it.
const BUNDLE: &str = "ca.crt";

#[derive(Debug, Default)]
pub struct Certificate(RwLock<Option<Arc<CertifiedKey>>>);

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().clone()
    }
}

impl Certificate {
    fn set(&self, chain: &[u8], key: &[u8]) -> anyhow::Result<()> {
        let chain = CertificateDer::pem_slice_iter(chain)
            .collect::<Result<_, _>>()
            .context("tls.crt is not PEM")?;
        // The parser's error may quote the key.
        let key = PrivateKeyDer::from_pem_slice(key)
            .ok()
            .context("tls.key holds no PEM private key")?;
        let key =
            CertifiedKey::from_der(chain, key, &rustls::crypto::aws_lc_rs::default_provider());
        *self.0.write() = Some(
            key.context("tls.crt is not a certificate for tls.key")?
                .into(),
        );
        Ok(())
    }

    pub fn read(&self, folder: &Path) -> anyhow::Result<()> {
        let read =
            |name| std::fs::read(folder.join(name)).with_context(|| format!("cannot read {name}"));
        let set = || self.set(&read(CERTIFICATE)?, &read(KEY)?);
        set().with_context(|| {
            format!(
                "the webhook's certificate in {} cannot be used",
                folder.display()
            )
        })
    }

    /// Follows the source for ever. Through any trouble, the last good certificate is served.
    pub async fn keep(&self, context: &Context, source: &CertificateSource) {
        let mut complaint = None;
        loop {
            let settled = match source {
                CertificateSource::Mounted(folder) => self.read(folder).map(|()| true),
                CertificateSource::Own { configuration } => {
                    self.keep_own(context, configuration).await
                }
            };
            let error = settled.as_ref().err().map(|error| format!("{error:#}"));
            if let Some(error) = error.as_ref().filter(|_| error != complaint) {
                tracing::warn!("cannot keep the webhook's certificate: {error}");
            }
            complaint = error;
            tokio::time::sleep(if matches!(settled, Ok(false)) {
                LOOK_SOON
            } else {
                LOOK_EVERY
            })
            .await;
        }
    }

    /// Returns whether the API server trusts what we now serve.
    async fn keep_own(&self, context: &Context, name: &str) -> anyhow::Result<bool> {
        let writer = &context.writer;
        let is_leading = context.leader.is_leading();
        let collection = collection_path(
            "admissionregistration.k8s.io",
            "v1",
            None,
            "validatingwebhookconfigurations",
        );
        let configurations = context.api().objects_at::<Value>(collection);
        let reply = context.api().get(&configurations.path(name)).await;
        let mut configuration: Value =
            serde_json::from_slice(&reply.context("its configuration cannot be read")?)?;
        let hosts = clients(&mut configuration)
            .filter_map(|client| host_of(client))
            .collect::<BTreeSet<_>>();
        let hosts = Vec::from_iter(hosts).join(",");

        let key = Key::new(context.settings.namespace.as_str(), format!("{name}-tls"));
        let secret = match writer.get::<Secret>(&key).await? {
            Some(secret) if is_leading && is_due(&secret, &hosts) => {
                writer.replace(&renew(secret, &hosts)?).await?
            }
            Some(secret) => secret,
            None if is_leading => {
                let mut secret = Secret {
                    type_: Some("kubernetes.io/tls".into()),
                    ..Secret::default()
                };
                secret.metadata.namespace = Some(key.namespace.to_string());
                secret.metadata.name = Some(key.name.to_string());
                writer.create(&renew(secret, &hosts)?).await?
            }
            None => return Ok(false),
        };
        let bundle = BASE64.encode(value(&secret, BUNDLE));
        let is_trusted = clients(&mut configuration).all(|client| client["caBundle"] == bundle);
        if is_trusted || self.0.read().is_none() {
            self.set(value(&secret, CERTIFICATE), value(&secret, KEY))?;
        }
        if !is_trusted && is_leading {
            for client in clients(&mut configuration) {
                client["caBundle"] = bundle.as_str().into();
            }
            configurations.replace(name, &configuration).await?;
        }
        Ok(is_trusted)
    }
}

fn clients(configuration: &mut Value) -> impl Iterator<Item = &mut Value> {
    configuration["webhooks"]
        .as_array_mut()
        .into_iter()
        .flatten()
        .map(|webhook| &mut webhook["clientConfig"])
}

/// The name that the API server expects in the certificate.
fn host_of(client: &Value) -> Option<String> {
    let service = &client["service"];
    match client["url"].as_str() {
        Some(url) => Some(
            url.parse::<Uri>()
                .ok()?
                .host()?
                .trim_matches(['[', ']'])
                .to_owned(),
        ),
        None => Some(format!(
            "{}.{}.svc",
            service["name"].as_str()?,
            service["namespace"].as_str()?
        )),
    }
}

fn value<'a>(secret: &'a Secret, key: &str) -> &'a [u8] {
    secret
        .data
        .as_ref()
        .and_then(|data| data.get(key))
        .map_or(&[], |value| &value.0)
}

fn is_due(secret: &Secret, hosts: &str) -> bool {
    let renew_after = secret
        .annotations()
        .get(RENEW_ANNOTATION)
        .and_then(|time| time.parse::<Timestamp>().ok());
    renew_after.is_none_or(|time| time <= Timestamp::now())
        || secret
            .annotations()
            .get(HOSTS_ANNOTATION)
            .is_none_or(|old| old != hosts)
        || Certificate::default()
            .set(value(secret, CERTIFICATE), value(secret, KEY))
            .is_err()
}

fn renew(mut secret: Secret, hosts: &str) -> anyhow::Result<Secret> {
    let now = Timestamp::now();
    let day_of = |time: Timestamp| {
        let date = jiff::tz::Offset::UTC.to_datetime(time);
        rcgen::date_time_ymd(
            date.year().into(),
            date.month().unsigned_abs(),
            date.day().unsigned_abs(),
        )
    };
    let mut params =
        rcgen::CertificateParams::new(hosts.split(',').map(String::from).collect::<Vec<_>>())?;
    params.distinguished_name.push(
        rcgen::DnType::CommonName,
        format!("zonewright {}", now.as_second()),
    );
    params.not_before = day_of(now.checked_sub(DAY)?);
    params.not_after = day_of(now.checked_add(DAY * VALID_DAYS)?);
    let key = rcgen::KeyPair::generate()?;
    let certificate = params.self_signed(&key)?.pem().into_bytes();
    let bundle = [&certificate, value(&secret, CERTIFICATE)].concat();
    let data = [
        (CERTIFICATE, certificate),
        (KEY, key.serialize_pem().into_bytes()),
        (BUNDLE, bundle),
    ];
    secret.data = Some(BTreeMap::from(
        data.map(|(name, value)| (name.to_owned(), ByteString(value))),
    ));
    let renew_after = now.checked_add(DAY * RENEW_AFTER_DAYS)?.to_string();
    secret.annotations_mut().extend([
        (RENEW_ANNOTATION.into(), renew_after),
        (HOSTS_ANNOTATION.into(), hosts.into()),
    ]);
    Ok(secret)
}
