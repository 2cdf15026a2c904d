//! ExternalDNS's provider flags, as a DNSProvider.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use zonewright_core::Name;

use super::Context;

/// What ExternalDNS's container has beside its flags.
#[derive(Default)]
pub struct Container {
    /// Those whose values could be read.
    pub variables: BTreeMap<String, String>,
    /// Those that come from a Secret or a ConfigMap.
    pub files: BTreeMap<PathBuf, String>,
}

/// What it takes to reach the same provider from `run`.
#[derive(Default)]
pub struct Translation {
    /// That of the DNSProvider. A field without a value is null.
    pub spec: Value,
    /// By key of the Secret [`Self::SECRET`]: where ExternalDNS has the value, and the value if it
    /// could be read.
    pub secrets: BTreeMap<&'static str, (String, Option<SecretString>)>,
    /// The zones that the flags name, for a provider that cannot list them.
    pub zones: Vec<Name>,
    /// ExternalDNS manages only the private zones, or only the others.
    pub private: Option<bool>,
    /// What has no equivalent, or needs a person.
    pub notes: Vec<String>,
}

impl Translation {
    /// The name of the Secret that the spec refers to.
    pub const SECRET: &str = "external-dns";

    /// Notes a value for the Secret, and returns the reference to it.
    pub fn secret(
        &mut self,
        key: &'static str,
        origin: &str,
        value: Option<impl Into<SecretString>>,
    ) -> Value {
        self.secrets
            .insert(key, (origin.to_owned(), value.map(Into::into)));
        json!({"name": Self::SECRET, "key": key})
    }

    /// The same for a flag that may be given as a file instead.
    pub(crate) fn flag_or_file(
        &mut self,
        context: &Context,
        flag: &'static str,
        value: Option<SecretString>,
        file: Option<PathBuf>,
    ) -> Value {
        let value = file.map_or(
            value.map(|value| value.expose_secret().to_owned()),
            |path| context.file(&path),
        );
        self.secret(flag, &format!("--{flag}"), value)
    }

    /// The same for a file, if one is named.
    pub(crate) fn file(
        &mut self,
        context: &Context,
        key: &'static str,
        path: Option<impl AsRef<Path>>,
    ) -> Option<Value> {
        let path = path?;
        Some(self.secret(
            key,
            &path.as_ref().display().to_string(),
            context.file(path.as_ref()),
        ))
    }

    /// The `tls` field, from the paths of the authority, the certificate and its key.
    pub(crate) fn tls(
        &mut self,
        context: &Context,
        [ca, certificate, key]: [Option<PathBuf>; 3],
    ) -> Value {
        let ca = self.file(context, "ca.crt", ca);
        let client = self
            .file(context, "tls.crt", certificate)
            .zip(self.file(context, "tls.key", key));
        json!({"caSecretRef": ca, "client": client.map(|(certificate, key)| json!({"certificateSecretRef": certificate, "keySecretRef": key}))})
    }

    pub(crate) fn note_if(&mut self, is_so: bool, note: &str) {
        self.notes.extend(is_so.then(|| note.to_owned()));
    }
}

pub(crate) const SKIPS_VERIFICATION: &str =
    "A DNSProvider always checks the server's certificate. Give it the authority in caSecretRef.";
#[cfg(any(feature = "azure", feature = "google", feature = "route53"))]
pub(crate) const AMBIENT: &str =
    "ExternalDNS uses its pod's cloud identity. Give the operator's ServiceAccount the same one.";
