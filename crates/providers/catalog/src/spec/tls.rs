use zonewright_api::provider::Tls;
use zonewright_core::Outcome;
use zonewright_http::{ClientIdentity, TlsOptions};

use super::{Access, invalid};

pub fn options(spec: &Tls, access: &Access<'_>) -> Result<TlsOptions, Outcome> {
    let identity = match &spec.client {
        Some(client) => Some(ClientIdentity {
            certificate: access.text(&client.certificate_secret_ref)?,
            key: access.secret(&client.key_secret_ref)?,
        }),
        None => None,
    };
    let ca = spec.ca_secret_ref.as_ref().map(|ca| access.text(ca)).transpose()?;
    Ok(TlsOptions { ca, identity, server_name: spec.server_name.clone(), skip_verify: false })
}

/// Refuses settings that a plain `http` URL would leave without effect.
pub fn options_for(urls: &[String], spec: Option<&Tls>, access: &Access<'_>) -> Result<TlsOptions, Outcome> {
    match spec {
        None => Ok(TlsOptions::default()),
        Some(spec) if urls.iter().all(|url| url.starts_with("https://")) => options(spec, access),
        Some(_) => Err(invalid("tls is set, but a URL starts with http://; use https://, or remove tls")),
    }
}
