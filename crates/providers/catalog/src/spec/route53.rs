use zonewright_api::provider::Route53;
use zonewright_core::Outcome;
use zonewright_route53::{Aliases, Config, Credentials, Role};

use super::{Access, Connection, invalid};

pub fn connect(spec: &Route53, access: &Access<'_>) -> Result<Connection, Outcome> {
    let credentials = match &spec.access_key {
        Some(key) => Credentials::Keys {
            access_key_id: access.text(&key.id_secret_ref)?,
            secret_access_key: access.secret(&key.key_secret_ref)?,
            session_token: key.session_token_secret_ref.as_ref().map(|token| access.secret(token)).transpose()?,
        },
        None => access.ambient(spec.ambient).map(|()| Credentials::Ambient { profile: None })?,
    };
    let mut config = Config {
        role: spec.role.clone().map(|role| Role { arn: role.arn, external_id: role.external_id }),
        region: spec.region.clone(),
        endpoint: spec.url.clone(),
        sts_endpoint: spec.sts_url.clone(),
        aliases: Aliases {
            prefer_cname: spec.prefer_cname == Some(true),
            evaluate_target_health: spec.evaluate_target_health != Some(false),
        },
        ..Config::new(credentials)
    };
    config.http.egress = access.egress();
    zonewright_route53::Route53::new(config).map(Connection::new).map_err(invalid)
}
