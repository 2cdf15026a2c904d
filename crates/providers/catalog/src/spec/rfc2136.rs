use zonewright_api::provider::{Rfc2136, Tsig};
use zonewright_core::Outcome;
use zonewright_rfc2136::{self as rfc2136, Server, TsigKey};

use super::{Access, Connection, invalid, tls};

pub fn connect(spec: &Rfc2136, access: &Access<'_>) -> Result<Connection, Outcome> {
    let port = Server::usual_port(spec.tls.is_some());
    let servers = spec.servers.iter().map(|server| Server::parse(server, port)).collect::<Result<_, _>>();
    let servers = servers.map_err(invalid)?;
    let key = spec.tsig.as_ref().map(|tsig| key(tsig, access)).transpose()?;
    let mut config = rfc2136::Config::new(servers, key);
    config.transfers = spec.transfers.unwrap_or(config.transfers);
    config.tls = spec.tls.as_ref().map(|spec| tls::options(spec, access)).transpose()?;
    config.egress = access.egress();
    rfc2136::Rfc2136::new(config).map(Connection::new).map_err(invalid)
}

fn key(tsig: &Tsig, access: &Access<'_>) -> Result<TsigKey, Outcome> {
    let algorithm = tsig.algorithm.as_deref().unwrap_or("hmac-sha256");
    TsigKey::new(&tsig.key_name, algorithm, &access.secret(&tsig.secret_ref)?).map_err(invalid)
}
