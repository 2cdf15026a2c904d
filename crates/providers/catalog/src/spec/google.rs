use zonewright_api::provider::Google;
use zonewright_core::Outcome;
use zonewright_google::{Config, Credentials};

use super::{Access, Connection, invalid};

pub fn connect(spec: &Google, access: &Access<'_>) -> Result<Connection, Outcome> {
    let credentials = match &spec.key_secret_ref {
        Some(key) => Credentials::ServiceAccountKey(access.secret(key)?),
        None => access.ambient(spec.ambient).map(|()| Credentials::Ambient)?,
    };
    let mut config = Config { project: spec.project.clone(), endpoint: spec.url.clone(), ..Config::new(credentials) };
    config.http.egress = access.egress();
    zonewright_google::Google::new(config).map(Connection::new).map_err(invalid)
}
