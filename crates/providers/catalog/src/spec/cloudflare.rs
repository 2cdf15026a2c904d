use zonewright_api::provider::Cloudflare;
use zonewright_cloudflare::{Config, Credentials, Defaults};
use zonewright_core::Outcome;

use super::{Access, Connection, invalid};

pub fn connect(spec: &Cloudflare, access: &Access<'_>) -> Result<Connection, Outcome> {
    let mut config = Config {
        endpoint: spec.url.clone(),
        account_id: spec.account_id.clone(),
        defaults: Defaults { proxied: spec.proxied == Some(true), comment: spec.comment.clone() },
        ..Config::new(Credentials::Token(access.secret(&spec.api_token_secret_ref)?))
    };
    config.batch_size = spec.batch_size.map_or(config.batch_size, usize::from);
    config.http.egress = access.egress();
    let provider = zonewright_cloudflare::Cloudflare::new(config).map_err(invalid)?;
    let (tunnels, mut connection) = (provider.tunnels(), Connection::new(provider));
    connection.tunnels = tunnels;
    Ok(connection)
}
