use zonewright_api::provider::Etcd;
use zonewright_core::Outcome;
use zonewright_etcd as etcd;

use super::{Access, Connection, invalid, tls};

pub fn connect(spec: &Etcd, access: &Access<'_>) -> Result<Connection, Outcome> {
    let mut config = etcd::Config::new(spec.urls.clone());
    config.prefix = spec.prefix.clone().unwrap_or(config.prefix);
    if let Some(user) = &spec.user {
        config.user = Some(etcd::User { name: user.name.clone(), password: access.secret(&user.password_secret_ref)? });
    }
    config.tls = tls::options_for(&spec.urls, spec.tls.as_ref(), access)?;
    config.egress = access.egress();
    etcd::Etcd::new(config).map(Connection::new).map_err(invalid)
}
