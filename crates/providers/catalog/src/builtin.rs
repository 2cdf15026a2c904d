//! The built-in name server: `builtin` in a DNSProvider. `--provider=inmemory` is its zones without
//! the server, for trying flags out.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Context as _;
use serde_json::json;
use zonewright_api::provider as api;
use zonewright_builtin::Builtin;
use zonewright_core::{Name, Outcome, Reason};
use zonewright_provider::{Provider, ZoneSettings};

use crate::flags::Translation;
use crate::flags::{Context, Wiring};
use crate::spec::{Access, Connection};

pub(crate) fn from_spec(_: &api::Builtin, access: &Access<'_>) -> Result<Connection, Outcome> {
    access.require_own_namespace("builtin")?;
    let Some((builtin, address)) = &access.host.builtin else {
        return Err(Outcome::new(
            Reason::Unsupported,
            "builtin needs the operator to be started with --dns-address",
        ));
    };
    let ip = if address.ip().is_unspecified() {
        Ipv4Addr::LOCALHOST.into()
    } else {
        address.ip()
    };
    let servers = Some(vec![SocketAddr::new(ip, address.port())]);
    Ok(Connection {
        always_creates: true,
        servers,
        ..Connection::new(builtin.clone())
    })
}

pub(crate) const EXTERNAL_DNS: Option<Wiring> = Some(Wiring::new(
    &FLAGS,
    |context| Box::pin(from_flags(context)),
    translate,
));

zonewright_flags::group! {
    const FLAGS = "In memory" for ["inmemory"];
    struct Flags {
        inmemory_zone: Vec<String> => "A zone to keep in memory. Its changes are logged; `zonewright serve` answers DNS.";
    }
}

async fn from_flags(context: &Context) -> anyhow::Result<Arc<dyn Provider>> {
    let builtin = Builtin::new();
    for zone in Flags::read(&context.given)?.inmemory_zone {
        let apex = Name::parse(&zone).with_context(|| format!("--inmemory-zone={zone}"))?;
        builtin
            .create_zone(&apex, &ZoneSettings::default(), "")
            .await?;
    }
    Ok(Arc::new(builtin))
}

fn translate(context: &Context) -> anyhow::Result<Translation> {
    let zones = Flags::read(&context.given)?
        .inmemory_zone
        .iter()
        .map(|zone| Name::parse(zone))
        .collect::<Result<_, _>>()?;
    Ok(Translation {
        spec: json!({"builtin": {}}),
        zones,
        ..Translation::default()
    })
}
