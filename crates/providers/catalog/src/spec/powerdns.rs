use zonewright_api::provider::PowerDns;
use zonewright_core::Outcome;
use zonewright_http::Egress;
use zonewright_powerdns as powerdns;

use super::{Access, Connection, invalid};

pub fn connect(spec: &PowerDns, access: &Access<'_>) -> Result<Connection, Outcome> {
    let mut config = powerdns::Config::new(&spec.url, access.secret(&spec.api_key_secret_ref)?);
    config.server_id = spec.server_id.clone().unwrap_or(config.server_id);
    config.tls.ca = spec.ca_secret_ref.as_ref().map(|ca| access.text(ca)).transpose()?;
    config.egress = access.egress();
    // The name servers probe on the word of whoever publishes in the zone.
    let checks = spec.health_checks.then(|| Egress::guarded(access.host.allow_egress.iter().copied()));
    config.lua = powerdns::LuaOptions { geo_ip: spec.geo_ip, checks };
    powerdns::PowerDns::new(config).map(Connection::new).map_err(invalid)
}
