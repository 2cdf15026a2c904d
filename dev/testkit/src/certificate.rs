use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::Scratch;

/// A new authority and one certificate that it signed, for `localhost` and `127.0.0.1`, as PEM
/// files.
pub struct Certificates {
    pub ca: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
    files: Scratch,
}

impl Certificates {
    pub fn new() -> Self {
        Self::generate().expect("certificates are generated")
    }

    pub fn ca_pem(&self) -> String {
        self.files.read("ca.pem")
    }

    fn generate() -> Result<Self, rcgen::Error> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority
            .distinguished_name
            .push(DnType::CommonName, "zonewright test authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let leaf = CertificateParams::new(["localhost", "127.0.0.1"].map(String::from))?
            .signed_by(&key, &authority)?;
        let files = Scratch::new();
        Ok(Self {
            ca: files.write("ca.pem", authority.pem()),
            certificate: files.write("certificate.pem", leaf.pem()),
            key: files.write("key.pem", key.serialize_pem()),
            files,
        })
    }
}

impl Default for Certificates {
    fn default() -> Self {
        Self::new()
    }
}
