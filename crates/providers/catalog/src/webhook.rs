//! ExternalDNS's webhook protocol: `webhook` in a DNSProvider, and `--provider=webhook`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use zonewright_api::provider as api;
use zonewright_core::Outcome;
use zonewright_provider::Provider;
use zonewright_webhook::{Config, Webhook};

use crate::flags::Translation;
use crate::flags::{Context, Wiring};
use crate::spec::{Access, Connection, invalid};

pub(crate) fn from_spec(spec: &api::Webhook, access: &Access<'_>) -> Result<Connection, Outcome> {
    let mut config = Config::new(&spec.url);
    let timeout = spec
        .timeout_seconds
        .map(|seconds| Duration::from_secs(seconds.unsigned_abs().into()));
    config.timeout = timeout.unwrap_or(config.timeout);
    config.tls = access.tls_for_urls(std::slice::from_ref(&spec.url), spec.tls.as_ref())?;
    config.egress = access.egress();
    Webhook::new(config).map(Connection::new).map_err(invalid)
}

pub(crate) const EXTERNAL_DNS: Option<Wiring> = Some(Wiring {
    has_webhook_metrics: true,
    ..Wiring::new(&FLAGS, |context| Box::pin(from_flags(context)), translate)
});

/// What "no limit" comes to. Every call has a deadline, and every reply a size.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(3600);
const LARGEST_BODY: usize = 1 << 30;

zonewright_flags::group! {
    const FLAGS = "Webhook" for ["webhook"];
    struct Flags {
        webhook_provider_url: String = "http://localhost:8888" => "Where the webhook listens.";
        webhook_provider_read_timeout: Duration = "5s" => "A call may take this long plus the write timeout.";
        webhook_provider_write_timeout: Duration = "10s" => "See the read timeout. With both at 0, it is an hour.";
        webhook_provider_max_body_size: usize = "33554432" => "The most bytes in a reply. 0 stands for 1 GiB.";
    }
    needless {
        webhook_provider_read_header_timeout: Duration = "5s" => "Only `--webhook-server` would use it.";
        webhook_provider_idle_timeout: Duration = "30s" => "Only `--webhook-server` would use it.";
    }
}

async fn from_flags(context: &Context) -> anyhow::Result<Arc<dyn Provider>> {
    let flags = Flags::read(&context.given)?;
    let timeout = flags.webhook_provider_read_timeout + flags.webhook_provider_write_timeout;
    Ok(Arc::new(Webhook::new(Config {
        timeout: if timeout.is_zero() {
            LONGEST_TIMEOUT
        } else {
            timeout.min(LONGEST_TIMEOUT)
        },
        max_body: Some(flags.webhook_provider_max_body_size)
            .filter(|size| *size > 0)
            .unwrap_or(LARGEST_BODY),
        default_ttl: 0,
        // ExternalDNS sends whatever --managed-record-types names.
        more_types: context
            .rules
            .iter()
            .flat_map(|rules| rules.managed_types.iter().copied())
            .collect(),
        external_dns: Some(
            context
                .rules
                .as_ref()
                .and_then(|rules| rules.registry.clone())
                .unwrap_or_default(),
        ),
        ..Config::new(flags.webhook_provider_url)
    })?))
}

fn translate(context: &Context) -> anyhow::Result<Translation> {
    let url = Flags::read(&context.given)?.webhook_provider_url;
    let mut out = Translation {
        spec: json!({"webhook": {"url": url}}),
        ..Translation::default()
    };
    out.note_if(url.contains("//localhost") || url.contains("//127."), "The webhook is a sidecar of ExternalDNS. Run it beside the operator, or give the DNSProvider its Service's URL.");
    Ok(out)
}
