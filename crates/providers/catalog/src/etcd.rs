//! CoreDNS's etcd plugin: `etcd` in a DNSProvider, and `--provider=coredns`, which finds etcd by
//! `ETCD_*` variables as ExternalDNS does.

use std::path::Path;
use std::sync::Arc;

use anyhow::bail;
use serde_json::json;
use zonewright_api::provider as api;
use zonewright_core::Outcome;
use zonewright_etcd::{Config, Etcd, User};
use zonewright_http::{ClientIdentity, TlsOptions};
use zonewright_provider::Provider;

use crate::flags::Translation;
use crate::flags::translation::SKIPS_VERIFICATION;
use crate::flags::{Context, Wiring, variable};
use crate::spec::{Access, Connection, invalid};

pub(crate) fn from_spec(spec: &api::Etcd, access: &Access<'_>) -> Result<Connection, Outcome> {
    let mut config = Config::new(spec.urls.clone());
    config.prefix = spec.prefix.clone().unwrap_or(config.prefix);
    if let Some(user) = &spec.user {
        config.user = Some(User {
            name: user.name.clone(),
            password: access.secret(&user.password_secret_ref)?,
        });
    }
    config.tls = access.tls_for_urls(&spec.urls, spec.tls.as_ref())?;
    config.egress = access.egress();
    Etcd::new(config).map(Connection::new).map_err(invalid)
}

pub(crate) const EXTERNAL_DNS: Option<Wiring> = Some(Wiring::new(
    &FLAGS,
    |context| Box::pin(from_flags(context)),
    translate,
));

zonewright_flags::group! {
    const FLAGS = "CoreDNS through etcd" for ["coredns", "skydns"];
    struct Flags {
        coredns_prefix: String = "/skydns/" => "The `path` of CoreDNS's etcd plugin.";
        coredns_strictly_owned: bool => "Writes `--txt-owner-id` into each key, and passes over keys without it.";
    }
}

async fn from_flags(context: &Context) -> anyhow::Result<Arc<dyn Provider>> {
    let flags = Flags::read(&context.given)?;
    let urls = urls(context);
    let uses_tls = urls
        .iter()
        .any(|url| url.to_ascii_lowercase().starts_with("https:"));
    let user = variable("ETCD_USERNAME").zip(variable("ETCD_PASSWORD"));
    let config = Config {
        prefix: flags.coredns_prefix,
        owner: flags.coredns_strictly_owned.then(|| context.owner.clone()),
        user: user.map(|(name, password)| User {
            name,
            password: password.into(),
        }),
        tls: if uses_tls {
            tls(context)?
        } else {
            TlsOptions::default()
        },
        ..Config::new(urls)
    };
    Ok(Arc::new(Etcd::new(config)?))
}

fn tls(context: &Context) -> anyhow::Result<TlsOptions> {
    let file = |name| {
        variable(name)
            .map(|path| context.read_named_file(name, Path::new(&path)))
            .transpose()
    };
    let identity = match (file("ETCD_CERT_FILE")?, file("ETCD_KEY_FILE")?) {
        (Some(certificate), Some(key)) => Some(ClientIdentity {
            certificate,
            key: key.into(),
        }),
        (None, None) => None,
        _ => bail!("set both ETCD_CERT_FILE and ETCD_KEY_FILE, or neither"),
    };
    let insecure = variable("ETCD_TLS_INSECURE")
        .unwrap_or_default()
        .to_ascii_lowercase();
    Ok(TlsOptions {
        ca: file("ETCD_CA_FILE")?,
        identity,
        server_name: variable("ETCD_TLS_SERVER_NAME"),
        skip_verify: matches!(insecure.as_str(), "true" | "yes" | "1"),
    })
}

fn translate(context: &Context) -> anyhow::Result<Translation> {
    let flags = Flags::read(&context.given)?;
    let mut out = Translation::default();
    let urls = urls(context);
    let user = context.variable("ETCD_USERNAME").map(|name| json!({"name": name, "passwordSecretRef": out.secret("etcd-password", "ETCD_PASSWORD", context.variable("ETCD_PASSWORD"))}));
    let files = ["ETCD_CA_FILE", "ETCD_CERT_FILE", "ETCD_KEY_FILE"]
        .map(|name| context.variable(name).map(Into::into));
    let mut tls = urls
        .iter()
        .any(|url| url.starts_with("https:"))
        .then(|| out.tls(context, files));
    if let Some(tls) = &mut tls {
        tls["serverName"] = json!(context.variable("ETCD_TLS_SERVER_NAME"));
    }
    out.spec =
        json!({"etcd": {"urls": urls, "prefix": flags.coredns_prefix, "user": user, "tls": tls}});
    out.note_if(
        context.variable("ETCD_TLS_INSECURE").is_some(),
        SKIPS_VERIFICATION,
    );
    out.note_if(flags.coredns_strictly_owned, "--coredns-strictly-owned: marks tell the owners apart, so the owner in each key is not kept.");
    Ok(out)
}

fn urls(context: &Context) -> Vec<String> {
    let urls = context
        .variable("ETCD_URLS")
        .unwrap_or_else(|| "http://localhost:2379".into());
    urls.split(',')
        .map(str::trim)
        .filter(|url| !url.is_empty())
        .map(String::from)
        .collect()
}
