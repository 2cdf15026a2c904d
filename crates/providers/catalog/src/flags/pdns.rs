//! `--provider=pdns`.

use std::path::PathBuf;
use std::sync::Arc;

use secrecy::SecretString;
use zonewright_http::Egress;
use zonewright_powerdns::{Config, PowerDns};
use zonewright_provider::Provider;

use super::{Context, Wiring};

pub(super) const WIRING: Wiring = Wiring { flags: &FLAGS, connect: |context| Box::pin(connect(context)) };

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

async fn connect(context: &Context) -> anyhow::Result<Arc<dyn Provider>> {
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
