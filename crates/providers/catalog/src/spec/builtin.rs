use std::net::{Ipv4Addr, SocketAddr};

use zonewright_core::{Outcome, Reason};

use super::{Access, Connection};

pub fn connect(access: &Access<'_>) -> Result<Connection, Outcome> {
    access.require_own_namespace("builtin")?;
    let Some((builtin, address)) = &access.host.builtin else {
        return Err(Outcome::new(Reason::Unsupported, "builtin needs the operator to be started with --dns-address"));
    };
    let ip = if address.ip().is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { address.ip() };
    let mut connection = Connection::new(builtin.clone());
    connection.always_creates = true;
    connection.servers = Some(vec![SocketAddr::new(ip, address.port())]);
    Ok(connection)
}
