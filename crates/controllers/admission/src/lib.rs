//! The admission webhook. It only says sooner what the controllers would report, so it may be off or down at any time.

mod certificate;
mod records;
mod review;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::post;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use zonewright_zones::Context;

use crate::certificate::Certificate;

const MAX_CONNECTIONS: usize = 256;
const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
/// The API server waits no longer than this for any webhook.
const CONNECTION_DEADLINE: Duration = Duration::from_secs(30);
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
        let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls =
            tls.with_safe_default_protocol_versions()?.with_no_client_auth().with_cert_resolver(certificate.clone());
        listener.set_nonblocking(true)?;
        tracing::info!(address = %listener.local_addr()?, "serving the admission webhook");
        Ok(Self { listener: TcpListener::from_std(listener)?, source, certificate, tls: Arc::new(tls).into() })
    }

    pub async fn run(self, context: Arc<Context>) {
        let Self { listener, source, certificate, tls } = self;
        let router = Router::new().route("/validate", post(review::answer)).layer(DefaultBodyLimit::max(MAX_BODY));
        let serve = accept(listener, tls, router.with_state(context.clone()));
        tokio::join!(serve, certificate.keep(&context, &source));
    }
}

async fn accept(mut listener: TcpListener, tls: TlsAcceptor, router: Router) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let (stream, _) = axum::serve::Listener::accept(&mut listener).await;
        let (handshake, service) = (tls.accept(stream), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            let Ok(Ok(stream)) = timeout(HANDSHAKE_DEADLINE, handshake).await else { return };
            let http = hyper::server::conn::http1::Builder::new();
            let mut connection = std::pin::pin!(http.serve_connection(TokioIo::new(stream), service));
            if timeout(CONNECTION_DEADLINE, connection.as_mut()).await.is_err() {
                connection.as_mut().graceful_shutdown();
                // A client that leaves early, or never, is no fault of ours.
                let _ = timeout(CONNECTION_DEADLINE, connection).await;
            }
            drop(slot);
        });
    }
}
