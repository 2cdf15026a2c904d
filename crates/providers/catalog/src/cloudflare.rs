//! Cloudflare: `cloudflare` in a DNSProvider, and `--provider=cloudflare`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use zonewright_api::provider as api;
use zonewright_cloudflare::{Cloudflare, Config, Credentials, Defaults};
use zonewright_core::Outcome;
use zonewright_provider::{Error, ErrorKind, Provider};

use crate::flags::Translation;
use crate::flags::{Context, Wiring, ZoneIdFilter, variable};
use crate::spec::{Access, Connection, invalid};

pub(crate) fn from_spec(
    spec: &api::Cloudflare,
    access: &Access<'_>,
) -> Result<Connection, Outcome> {
    let mut config = Config {
        endpoint: spec.url.clone(),
        account_id: spec.account_id.clone(),
        defaults: Defaults {
            proxied: spec.proxied == Some(true),
            comment: spec.comment.clone(),
        },
        ..Config::new(Credentials::Token(
            access.secret(&spec.api_token_secret_ref)?,
        ))
    };
    config.batch_size = spec.batch_size.map_or(config.batch_size, usize::from);
    config.http.egress = access.egress();
    let provider = Cloudflare::new(config).map_err(invalid)?;
    Ok(Connection {
        tunnels: provider.tunnels(),
        ..Connection::new(provider)
    })
}

pub(crate) const EXTERNAL_DNS: Option<Wiring> = Some(Wiring {
    zone_id_filter: ZoneIdFilter::Suffix {
        optional_prefix: "",
    },
    ..Wiring::new(&FLAGS, |context| Box::pin(from_flags(context)), translate)
});

const NOT_DNS: &str = "Only DNS records are managed. To keep this feature, run ExternalDNS's \
                       image with --webhook-server as a sidecar and use --provider=webhook.";

zonewright_flags::group! {
    const FLAGS = "Cloudflare" for ["cloudflare"];
    struct Flags {
        cloudflare_proxied: bool => "Proxies the names that do not say otherwise.";
        cloudflare_record_comment: Option<String> => "The comment of records that have none of their own.";
        cloudflare_dns_records_per_page: usize = "5000" => "The size of a page when reading, up to 5,000. \
            ExternalDNS's default is 100.";
        batch_change_size: usize = "200" => "The most changes in one call. Free zones take 200, others 3,500.";
    }
    needless {
        batch_change_interval: Duration = "1s" => "Calls are paced by the account's rate budget.";
        cloudflare_custom_hostnames_min_tls_version: String => "Custom hostnames are not managed.";
        cloudflare_custom_hostnames_certificate_authority: String => "Custom hostnames are not managed.";
    }
    refused {
        cloudflare_custom_hostnames: bool => NOT_DNS;
        cloudflare_regional_services: bool => NOT_DNS;
        cloudflare_region_key: Option<String> => NOT_DNS;
    }
}

async fn from_flags(context: &Context) -> anyhow::Result<Arc<dyn Provider>> {
    let flags = Flags::read(&context.given)?;
    Ok(Arc::new(Cloudflare::new(Config {
        endpoint: variable("CLOUDFLARE_BASE_URL"),
        zone_ids: context.zone_ids()?,
        defaults: Defaults {
            proxied: flags.cloudflare_proxied,
            comment: flags.cloudflare_record_comment,
        },
        batch_size: flags.batch_change_size,
        records_per_page: flags.cloudflare_dns_records_per_page,
        ..Config::new(credentials(context)?)
    })?))
}

fn credentials(context: &Context) -> Result<Credentials, Error> {
    match (
        variable("CF_API_TOKEN"),
        variable("CF_API_EMAIL"),
        variable("CF_API_KEY"),
    ) {
        (Some(token), ..) => Ok(Credentials::Token(match token.strip_prefix("file:") {
            Some(path) => context
                .read_named_file("CF_API_TOKEN", path.as_ref())?
                .into(),
            None => token.into(),
        })),
        (None, Some(email), Some(key)) => Ok(Credentials::Key {
            email,
            key: key.into(),
        }),
        _ => Err(Error::new(
            ErrorKind::Credentials,
            "set CF_API_TOKEN, or both CF_API_KEY and CF_API_EMAIL",
        )),
    }
}

fn translate(context: &Context) -> anyhow::Result<Translation> {
    let flags = Flags::read(&context.given)?;
    let mut out = Translation::default();
    let token = context.variable("CF_API_TOKEN").and_then(|token| {
        token
            .strip_prefix("file:")
            .map_or(Some(token.clone()), |path| context.file(path.as_ref()))
    });
    out.note_if(
        token.is_none() && context.variable("CF_API_KEY").is_some(),
        "A DNSProvider takes an API token, and not the account's global key. Make one.",
    );
    out.spec = json!({"cloudflare": {"apiTokenSecretRef": out.secret("api-token", "CF_API_TOKEN", token), "proxied": flags.cloudflare_proxied.then_some(true), "comment": flags.cloudflare_record_comment, "url": context.variable("CLOUDFLARE_BASE_URL")}});
    Ok(out)
}
