//! PowerDNS: `powerdns` in a DNSProvider, and `--provider=pdns`.

use std::path::PathBuf;
use std::sync::Arc;

use secrecy::SecretString;
use serde_json::json;
use zonewright_api::provider as api;
use zonewright_core::Outcome;
use zonewright_http::Egress;
use zonewright_powerdns::{Config, LuaOptions, PowerDns};
use zonewright_provider::Provider;

use crate::flags::Translation;
use crate::flags::translation::SKIPS_VERIFICATION;
use crate::flags::{Context, Wiring};
use crate::spec::{Access, Connection, invalid};

pub(crate) fn from_spec(spec: &api::PowerDns, access: &Access<'_>) -> Result<Connection, Outcome> {
    let mut config = Config::new(&spec.url, access.secret(&spec.api_key_secret_ref)?);
    config.server_id = spec.server_id.clone().unwrap_or(config.server_id);
    config.tls.ca = spec
        .ca_secret_ref
        .as_ref()
        .map(|ca| access.text(ca))
        .transpose()?;
    config.egress = access.egress();
    // The name servers probe on the word of whoever publishes in the zone.
    let checks = spec
        .health_checks
        .then(|| Egress::guarded(access.host.allow_egress.iter().copied()));
    config.lua = LuaOptions {
        geo_ip: spec.geo_ip,
        checks,
    };
    PowerDns::new(config).map(Connection::new).map_err(invalid)
}

pub(crate) const EXTERNAL_DNS: Option<Wiring> = Some(Wiring {
    takes_tls_files: true,
    ..Wiring::new(&FLAGS, |context| Box::pin(from_flags(context)), translate)
});

zonewright_flags::group! {
    const FLAGS = "PowerDNS" for ["pdns"];
    struct Flags {
        pdns_server: String = "http://localhost:8081" => "The API's URL. A path in it is kept as a prefix.";
        pdns_server_id: String = "localhost" => "The server's id in the API.";
        pdns_api_key: Option<SecretString> => "The API key.";
        pdns_api_key_file: Option<PathBuf> => "A file with the API key, in its place. It is waited for, and read \
            again when it changes. Not in ExternalDNS.";
        pdns_skip_tls_verify: bool => "Accepts any certificate.";
    }
    needless {
        pdns_api_version: String = "v1" => "There is only one. No ExternalDNS release has it, but some charts pass it.";
    }
}

async fn from_flags(context: &Context) -> anyhow::Result<Arc<dyn Provider>> {
    let flags = Flags::read(&context.given)?;
    Ok(Arc::new(PowerDns::new(Config {
        lua: Default::default(),
        url: flags.pdns_server,
        server_id: flags.pdns_server_id,
        tls: context.tls(flags.pdns_skip_tls_verify)?,
        api_key: context.secret("pdns-api-key", flags.pdns_api_key, flags.pdns_api_key_file)?,
        egress: Egress::Open,
    })?))
}

fn translate(context: &Context) -> anyhow::Result<Translation> {
    let flags = Flags::read(&context.given)?;
    let mut out = Translation::default();
    let [ca, certificate, _] = context.tls_files()?;
    let key = out.flag_or_file(
        context,
        "pdns-api-key",
        flags.pdns_api_key,
        flags.pdns_api_key_file,
    );
    let server_id = Some(flags.pdns_server_id).filter(|id| id != "localhost");
    out.spec = json!({"powerdns": {"url": flags.pdns_server, "serverID": server_id, "apiKeySecretRef": key, "caSecretRef": out.file(context, "ca.crt", ca)}});
    out.note_if(flags.pdns_skip_tls_verify, SKIPS_VERIFICATION);
    out.note_if(
        certificate.is_some(),
        "A DNSProvider for PowerDNS shows no client certificate.",
    );
    Ok(out)
}
