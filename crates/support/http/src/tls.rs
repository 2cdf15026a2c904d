//! TLS settings, for HTTP and for raw connections.

use std::io;
use std::sync::{Arc, LazyLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use secrecy::{ExposeSecret, SecretString};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use zonewright_provider::{Error, ErrorKind, Result};

static CRYPTO: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| rustls::crypto::aws_lc_rs::default_provider().into());

/// Loaded at the first handshake that needs them, since they cost memory that plain HTTP has no use
/// for.
static SYSTEM_ROOTS: LazyLock<Option<Arc<WebPkiServerVerifier>>> =
    LazyLock::new(|| trusting(rustls_native_certs::load_native_certs().certs));

/// TLS settings as a user gives them. The default trusts the system's authorities.
#[derive(Clone, Debug, Default)]
pub struct TlsOptions {
    /// PEM certificates to trust in place of the system's.
    pub ca: Option<String>,
    /// The certificate to show to a server that asks for one.
    pub identity: Option<ClientIdentity>,
    /// The name that the certificate must have, if not the host's.
    pub server_name: Option<String>,
    /// Accepts any certificate. Only ExternalDNS's flags can ask for this.
    pub skip_verify: bool,
}

/// A client certificate chain and its key, in PEM.
#[derive(Clone, Debug)]
pub struct ClientIdentity {
    /// The client's certificate, then the rest of its chain.
    pub certificate: String,
    /// The private key, not encrypted.
    pub key: SecretString,
}

/// Checked TLS settings.
#[derive(Clone, Debug)]
pub struct Tls(pub(crate) ClientConfig);

impl Tls {
    /// Parses the certificates and the key. A fault in them is an [`ErrorKind::Credentials`].
    pub fn new(options: &TlsOptions) -> Result<Self> {
        let builder = ClientConfig::builder_with_provider(CRYPTO.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| unusable("settings", error))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier::new(options)?));
        let Some(identity) = &options.identity else {
            return Ok(Self(builder.with_no_client_auth()));
        };
        // The parser's own message may quote the key.
        let key = PrivateKeyDer::from_pem_slice(without_bom(identity.key.expose_secret()))
            .map_err(|_| unusable("client key", "give an unencrypted private key in PEM"))?;
        let chain = certificates(&identity.certificate, "client certificate")?;
        builder
            .with_client_auth_cert(chain, key)
            .map(Self)
            .map_err(|error| unusable("client certificate", error))
    }

    /// Offers an application protocol in the handshake.
    pub fn with_alpn(mut self, protocol: &str) -> Self {
        self.0.alpn_protocols = vec![protocol.into()];
        self
    }

    /// Makes the handshake on an open connection to `host`.
    pub async fn connect(&self, host: &str, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned())
            .map_err(io::Error::other)?;
        tokio_rustls::TlsConnector::from(Arc::new(self.0.clone()))
            .connect(name, stream)
            .await
    }
}

fn unusable(what: &str, why: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Credentials,
        format!("the TLS {what} cannot be used: {why}"),
    )
}

fn without_bom(pem: &str) -> &[u8] {
    pem.trim_start_matches('\u{feff}').as_bytes()
}

fn certificates(pem: &str, what: &str) -> Result<Vec<CertificateDer<'static>>> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(without_bom(pem)).collect();
    parsed
        .ok()
        .filter(|chain| !chain.is_empty())
        .ok_or_else(|| unusable(what, "give certificates in PEM"))
}

fn trusting(certificates: Vec<CertificateDer<'static>>) -> Option<Arc<WebPkiServerVerifier>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    WebPkiServerVerifier::builder_with_provider(roots.into(), CRYPTO.clone())
        .build()
        .ok()
}

#[derive(Debug)]
enum Trust {
    System,
    Only(Arc<WebPkiServerVerifier>),
    Anyone,
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    server_name: Option<ServerName<'static>>,
}

impl Verifier {
    fn new(options: &TlsOptions) -> Result<Self> {
        let trust = match &options.ca {
            _ if options.skip_verify => Trust::Anyone,
            Some(pem) => Trust::Only(
                trusting(certificates(pem, "CA")?)
                    .ok_or_else(|| unusable("CA", "no certificate in it is valid"))?,
            ),
            None => Trust::System,
        };
        let server_name = options
            .server_name
            .clone()
            .map(ServerName::try_from)
            .transpose();
        Ok(Self {
            trust,
            server_name: server_name.map_err(|error| unusable("server name", error))?,
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verifier = match &self.trust {
            Trust::Anyone => return Ok(ServerCertVerified::assertion()),
            Trust::Only(verifier) => verifier,
            Trust::System => SYSTEM_ROOTS.as_ref().ok_or_else(|| {
                rustls::Error::General(
                    "this system has no CA certificates; install some, or give a CA".into(),
                )
            })?,
        };
        verifier.verify_server_cert(
            leaf,
            intermediates,
            self.server_name.as_ref().unwrap_or(host),
            ocsp,
            now,
        )
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(
            message,
            certificate,
            signature,
            &CRYPTO.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(
            message,
            certificate,
            signature,
            &CRYPTO.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        CRYPTO.signature_verification_algorithms.supported_schemes()
    }
}
