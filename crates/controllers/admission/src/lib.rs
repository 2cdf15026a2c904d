//! The admission webhook. It only says sooner what the controllers would report, so it may be off
//! or down at any time.

mod certificate;
mod records;
mod review;

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::post;

use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use zonewright_process::http::accept;
use zonewright_zones::Context;

use crate::certificate::Certificate;

/// A review holds an object twice, and the API server takes up to 3 MiB of it.
const MAX_BODY: usize = 7 << 20;

/// Where the serving certificate comes from.
#[derive(Clone, Debug)]
pub enum CertificateSource {
    /// A folder with `tls.crt` and `tls.key`, which somebody else renews.
    Mounted(PathBuf),
    /// Our own, for the hosts of this ValidatingWebhookConfiguration, whose `caBundle` we keep.
    Own { configuration: String },
}

pub struct Webhook {
    listener: TcpListener,
    source: CertificateSource,
    certificate: Arc<Certificate>,
    tls: TlsAcceptor,
}

impl Webhook {
    /// Fails if a mounted certificate cannot be used.
    pub fn new(listener: std::net::TcpListener, source: CertificateSource) -> anyhow::Result<Self> {
        let certificate = Arc::new(Certificate::default());
        if let CertificateSource::Mounted(folder) = &source {
            certificate.read(folder)?;
        }
        let tls = rustls::ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        );
        let tls = tls
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(certificate.clone());
        listener.set_nonblocking(true)?;
        tracing::info!(address = %listener.local_addr()?, "serving the admission webhook");
        Ok(Self {
            listener: TcpListener::from_std(listener)?,
            source,
            certificate,
            tls: Arc::new(tls).into(),
        })
    }
}

pub async fn run(context: Arc<Context>, webhook: Webhook) {
    let Webhook {
        listener,
        source,
        certificate,
        tls,
    } = webhook;
    let router = Router::new()
        .route("/validate", post(review::answer))
        .layer(DefaultBodyLimit::max(MAX_BODY));
    let serve = accept(
        listener,
        router.with_state(context.clone()),
        move |stream| tls.accept(stream),
    );
    tokio::join!(serve, certificate.keep(&context, &source));
}
