//! A web server for health checks to probe.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::{Certificates, Port};

#[derive(Default)]
struct Shared {
    status: Option<u16>,
    requests: Vec<String>,
}

/// Answers every request with one status, at first 200.
pub struct Endpoint {
    address: SocketAddr,
    shared: Arc<Mutex<Shared>>,
    task: JoinHandle<()>,
}

impl Endpoint {
    /// Listens on 127.0.0.`host`, so that several can have one port.
    pub async fn start(host: u8, port: &Port, tls: Option<&Certificates>) -> Self {
        let address = SocketAddr::from((Ipv4Addr::new(127, 0, 0, host), port.number()));
        let listener = TcpListener::bind(address)
            .await
            .expect("the address is free");
        let shared = Arc::new(Mutex::new(Shared {
            status: Some(200),
            ..Shared::default()
        }));
        let tls = tls.map(acceptor);
        let state = shared.clone();
        let task = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let state = state.clone();
                let tls = tls.clone();
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => answer(tls.accept(stream).await?, &state).await,
                        None => answer(stream, &state).await,
                    }
                });
            }
        });
        Self {
            address,
            shared,
            task,
        }
    }

    pub fn ip(&self) -> String {
        self.address.ip().to_string()
    }

    /// With `None`, it takes requests and never answers.
    pub fn answer_with(&self, status: Option<u16>) {
        lock(&self.shared).status = status;
    }

    /// The head of each request so far, in lower case.
    pub fn requests(&self) -> Vec<String> {
        lock(&self.shared).requests.clone()
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().expect("no holder panics")
}

fn acceptor(certificates: &Certificates) -> TlsAcceptor {
    let chain =
        vec![CertificateDer::from_pem_file(&certificates.certificate).expect("a certificate")];
    let key = PrivateKeyDer::from_pem_file(&certificates.key).expect("a key");
    let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder
        .with_safe_default_protocol_versions()
        .expect("TLS versions")
        .with_no_client_auth();
    Arc::new(
        builder
            .with_single_cert(chain, key)
            .expect("a matching key"),
    )
    .into()
}

async fn answer(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    shared: &Mutex<Shared>,
) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while stream.read_line(&mut head).await? > "\r\n".len() {}
    lock(shared).requests.push(head.to_lowercase());
    let status = lock(shared).status;
    let Some(status) = status else {
        return stream.read_line(&mut head).await.map(drop);
    };
    stream
        .write_all(format!("HTTP/1.1 {status} X\r\ncontent-length: 7\r\n\r\nprivate").as_bytes())
        .await?;
    stream.shutdown().await
}
