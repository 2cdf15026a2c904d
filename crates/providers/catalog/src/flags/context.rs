//! What each `from_flags` has to work with, and the flags that several providers share.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::bail;
use parking_lot::Mutex;
use secrecy::SecretString;
use zonewright_core::{ExternalDnsRules, decode_text};
use zonewright_flags::Given;
use zonewright_http::{ClientIdentity, TlsOptions};
use zonewright_provider::{Error, ErrorKind, Zone};

use super::ZoneIdFilter;

zonewright_flags::group! {
    pub(super) const TLS = "TLS";
    struct TlsFiles {
        tls_ca: Option<PathBuf> => "The certificates to trust, in place of the system's.";
        tls_client_cert: Option<PathBuf> => "A client certificate.";
        tls_client_cert_key: Option<PathBuf> => "Its key.";
    }
}

zonewright_flags::group! {
    pub(super) const ZONE_IDS = "Zones by id";
    struct ZoneIds {
        zone_id_filter: Vec<String> => "Manages only zones whose id ends in this.";
    }
}

/// Several times a system's whole bundle of certificates.
const MAX_FILE_MIB: usize = 4;

fn read_text(path: &Path) -> io::Result<String> {
    let limit = MAX_FILE_MIB << 20;
    let mut bytes = Vec::new();
    std::fs::File::open(path)?
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(io::Error::other(format!(
            "it is over {MAX_FILE_MIB} MiB; check the path"
        )));
    }
    decode_text(&bytes)
        .map(String::from)
        .map_err(|_| io::Error::other("it is not text; save it as UTF-8"))
}

/// An environment variable, unless it is empty.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The command line that a provider is made from, and the files that were read for it.
pub struct Context {
    pub(crate) given: Given,
    /// The value of `--provider`.
    pub name: String,
    /// `None` where nothing is published.
    pub(crate) rules: Option<ExternalDnsRules>,
    /// The value of `--txt-owner-id`.
    pub(crate) owner: String,
    /// What the provider was made from.
    files: Mutex<BTreeMap<PathBuf, String>>,
    /// Where ExternalDNS runs, if that is not this process.
    container: Option<super::Container>,
}

impl Context {
    /// For `--provider=name`, when the provider is only read.
    pub fn new(given: Given, name: &str) -> Self {
        Self {
            given,
            name: name.to_owned(),
            rules: None,
            owner: String::new(),
            files: Mutex::default(),
            container: None,
        }
    }

    /// Adds what a provider must know to write records as ExternalDNS would.
    pub fn publishing(self, rules: &ExternalDnsRules, owner: &str) -> Self {
        Self {
            rules: Some(rules.clone()),
            owner: owner.to_owned(),
            ..self
        }
    }

    /// For the flags of an ExternalDNS that runs in `container`.
    pub fn within(self, container: Option<super::Container>) -> Self {
        Self { container, ..self }
    }

    /// A variable of ExternalDNS's, unless it is empty or cannot be read.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        self.container.as_ref().map_or_else(
            || variable(name),
            |container| {
                container
                    .variables
                    .get(name)
                    .cloned()
                    .filter(|value| !value.is_empty())
            },
        )
    }

    /// A file of ExternalDNS's, if it can be read.
    pub(crate) fn file(&self, path: &Path) -> Option<String> {
        let text = self.container.as_ref().map_or_else(
            || read_text(path).ok(),
            |container| container.files.get(path).cloned(),
        );
        text.map(|text| text.trim().to_owned())
    }

    /// The values of `--tls-ca`, `--tls-client-cert` and `--tls-client-cert-key`.
    pub(crate) fn tls_files(&self) -> anyhow::Result<[Option<PathBuf>; 3]> {
        let files = TlsFiles::read(&self.given)?;
        Ok([
            files.tls_ca,
            files.tls_client_cert,
            files.tls_client_cert_key,
        ])
    }

    /// Reads a file of credentials. One that is not there is waited for, and a change makes the
    /// provider anew.
    pub(crate) fn read_file(&self, flag: &str, path: &Path) -> Result<String, Error> {
        self.read_named_file(&format!("--{flag}"), path)
    }

    /// As [`Self::read_file`], for a file that some other `setting` than a flag names.
    pub(crate) fn read_named_file(&self, setting: &str, path: &Path) -> Result<String, Error> {
        let missing = |why: &dyn std::fmt::Display| {
            Error::new(
                ErrorKind::Credentials,
                format!("{setting}: cannot use {}: {why}", path.display()),
            )
        };
        let text = read_text(path).map_err(|error| missing(&error))?;
        self.files.lock().insert(path.to_owned(), text.clone());
        match text.trim() {
            "" => Err(missing(&"it is empty")),
            text => Ok(text.to_owned()),
        }
    }

    /// The secret of `--FLAG-file`, or else of `--FLAG`.
    pub(crate) fn secret(
        &self,
        flag: &str,
        value: Option<SecretString>,
        file: Option<PathBuf>,
    ) -> Result<SecretString, Error> {
        match (file, value) {
            (Some(path), _) => Ok(self.read_file(&format!("{flag}-file"), &path)?.into()),
            (None, Some(value)) => Ok(value),
            (None, None) => Err(Error::new(
                ErrorKind::Credentials,
                format!(
                    "--{flag} is not set. A variable from a Secret that comes later needs a \
                     restart; --{flag}-file on a mounted Secret does not"
                ),
            )),
        }
    }

    /// From `--tls-ca`, `--tls-client-cert` and `--tls-client-cert-key`.
    pub(crate) fn tls(&self, skip_verify: bool) -> anyhow::Result<TlsOptions> {
        let files = TlsFiles::read(&self.given)?;
        let identity = match (files.tls_client_cert, files.tls_client_cert_key) {
            (Some(certificate), Some(key)) => Some(ClientIdentity {
                certificate: self.read_file("tls-client-cert", &certificate)?,
                key: self.read_file("tls-client-cert-key", &key)?.into(),
            }),
            (None, None) => None,
            _ => bail!("give both --tls-client-cert and --tls-client-cert-key, or neither"),
        };
        let ca = files
            .tls_ca
            .map(|path| self.read_file("tls-ca", &path))
            .transpose()?;
        Ok(TlsOptions {
            ca,
            identity,
            server_name: None,
            skip_verify,
        })
    }

    /// Whether a file that was read now holds something else. One that has gone leaves things as
    /// they are.
    pub fn files_changed(&self) -> bool {
        self.files
            .lock()
            .iter()
            .any(|(path, seen)| read_text(path).is_ok_and(|text| text != *seen))
    }

    /// The values of `--zone-id-filter`.
    pub(crate) fn zone_ids(&self) -> anyhow::Result<Vec<String>> {
        Ok(ZoneIds::read(&self.given)?.zone_id_filter)
    }

    /// Applies `--zone-id-filter` to a listing, unless the provider has done so or ignores the
    /// flag.
    pub fn keep_chosen_ids(&self, zones: &mut Vec<Zone>) -> anyhow::Result<()> {
        let ids = self.zone_ids()?;
        if let ZoneIdFilter::Suffix { optional_prefix } = super::find(&self.name)?.zone_id_filter
            && !ids.is_empty()
        {
            zones.retain(|zone| {
                ids.iter()
                    .any(|id| zone.id.ends_with(id.trim_start_matches(optional_prefix)))
            });
        }
        Ok(())
    }
}
