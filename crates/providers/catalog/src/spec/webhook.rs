use std::time::Duration;

use zonewright_api::provider::Webhook;
use zonewright_core::Outcome;
use zonewright_webhook as webhook;

use super::{Access, Connection, invalid, tls};

pub fn connect(spec: &Webhook, access: &Access<'_>) -> Result<Connection, Outcome> {
    let mut config = webhook::Config::new(&spec.url);
    let timeout = spec.timeout_seconds.map(|seconds| Duration::from_secs(seconds.unsigned_abs().into()));
    config.timeout = timeout.unwrap_or(config.timeout);
    config.tls = tls::options_for(std::slice::from_ref(&spec.url), spec.tls.as_ref(), access)?;
    config.egress = access.egress();
    webhook::Webhook::new(config).map(Connection::new).map_err(invalid)
}
