//! Dynamic updates: `rfc2136` in a DNSProvider, and `--provider=rfc2136`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use secrecy::SecretString;
use serde_json::json;
use zonewright_api::provider as api;
use zonewright_core::{MAX_TTL, Name, Outcome, Policy};
use zonewright_provider::Provider;
use zonewright_rfc2136::{Balancing, Config, Rfc2136, Server, TsigKey};

use crate::flags::Translation;
use crate::flags::translation::SKIPS_VERIFICATION;
use crate::flags::{Context, Wiring};
use crate::spec::{Access, Connection, invalid};

pub(crate) fn from_spec(spec: &api::Rfc2136, access: &Access<'_>) -> Result<Connection, Outcome> {
    let port = Server::usual_port(spec.tls.is_some());
    let servers = spec
        .servers
        .iter()
        .map(|server| Server::parse(server, port))
        .collect::<Result<_, _>>();
    let servers = servers.map_err(invalid)?;
    let key = spec
        .tsig
        .as_ref()
        .map(|tsig| key_from_spec(tsig, access))
        .transpose()?;
    let mut config = Config::new(servers, key);
    config.transfers = spec.transfers.unwrap_or(config.transfers);
    config.tls = spec.tls.as_ref().map(|tls| access.tls(tls)).transpose()?;
    config.egress = access.egress();
    Rfc2136::new(config).map(Connection::new).map_err(invalid)
}

fn key_from_spec(tsig: &api::Tsig, access: &Access<'_>) -> Result<TsigKey, Outcome> {
    let algorithm = tsig.algorithm.as_deref().unwrap_or("hmac-sha256");
    TsigKey::new(&tsig.key_name, algorithm, &access.secret(&tsig.secret_ref)?).map_err(invalid)
}

pub(crate) const EXTERNAL_DNS: Option<Wiring> = Some(Wiring {
    takes_tls_files: true,
    ..Wiring::new(&FLAGS, |context| Box::pin(from_flags(context)), translate)
});

const NO_KERBEROS: &str = "GSS-TSIG is not built in. Use a TSIG key, or run ExternalDNS's own \
                           image as a sidecar with --webhook-server, and use --provider=webhook.";

const WITHOUT_TRANSFERS: &str = "without --rfc2136-axfr ExternalDNS only adds records, but \
                                 zonewright also replaces and deletes its own as --policy allows; \
                                 --policy=create-only leaves them as they are";

zonewright_flags::group! {
    const FLAGS = "RFC 2136" for ["rfc2136"];
    struct Flags {
        rfc2136_host: Vec<String> => "A name server. The next is tried when one fails.";
        rfc2136_port: u16 = "0" => "The servers' port. 0 stands for 53, or for 853 with TLS.";
        rfc2136_zone: Vec<String> => "A zone to manage.";
        rfc2136_insecure: bool => "Signs nothing.";
        rfc2136_tsig_keyname: String => "The TSIG key's name.";
        rfc2136_tsig_secret: Option<SecretString> => "Its secret, in base64.";
        rfc2136_tsig_secret_file: Option<PathBuf> => "A file with the secret, in its place. It is waited for, and read \
            again when it changes. Not in ExternalDNS.";
        rfc2136_tsig_secret_alg: String => "`hmac-sha1`, `hmac-sha224`, `hmac-sha256`, `hmac-sha384` or `hmac-sha512`.";
        rfc2136_axfr: bool => "Reads zones by transfer. Without it only the wanted names are read, so a name whose \
            object went while zonewright was down stays.";
        rfc2136_tsig_axfr: bool => "The older name of `--rfc2136-axfr`.";
        rfc2136_min_ttl: Duration = "0s" => "The least TTL, and that of records that name none.";
        rfc2136_batch_change_size: usize = "50" => "The most record sets in one update.";
        rfc2136_use_tls: bool => "Connects by DNS over TLS.";
        rfc2136_skip_tls_verify: bool => "Accepts any certificate.";
        rfc2136_load_balancing_strategy: String ["disabled", "round-robin", "random"] = "disabled" =>
            "Which host each update goes to first.";
    }
    needless {
        rfc2136_kerberos_username: String => "Only `--rfc2136-gss-tsig` would use it.";
        rfc2136_kerberos_password: SecretString => "Only `--rfc2136-gss-tsig` would use it.";
        rfc2136_kerberos_realm: String => "Only `--rfc2136-gss-tsig` would use it.";
    }
    refused {
        rfc2136_gss_tsig: bool => NO_KERBEROS;
    }
}

async fn from_flags(context: &Context) -> anyhow::Result<Arc<dyn Provider>> {
    let flags = Flags::read(&context.given)?;
    let min_ttl =
        u32::try_from(flags.rfc2136_min_ttl.as_secs()).map_or(MAX_TTL, |ttl| ttl.min(MAX_TTL));
    let config = Config {
        zones: zones(&flags.rfc2136_zone)?,
        transfers: flags.rfc2136_axfr || flags.rfc2136_tsig_axfr,
        tls: flags
            .rfc2136_use_tls
            .then(|| context.tls(flags.rfc2136_skip_tls_verify))
            .transpose()?,
        balancing: match flags.rfc2136_load_balancing_strategy.as_str() {
            "round-robin" => Balancing::RoundRobin,
            "random" => Balancing::Random,
            _ => Balancing::Failover,
        },
        default_ttl: min_ttl,
        min_ttl,
        max_changes: flags.rfc2136_batch_change_size.max(1),
        ..Config::new(servers(&flags)?, key_from_flags(context, &flags)?)
    };
    if !config.transfers
        && context
            .rules
            .as_ref()
            .is_some_and(|rules| rules.policy != Policy::CreateOnly)
    {
        tracing::warn!("{WITHOUT_TRANSFERS}");
    }
    Ok(Arc::new(Rfc2136::new(config)?))
}

fn servers(flags: &Flags) -> anyhow::Result<Vec<Server>> {
    let port = Some(flags.rfc2136_port)
        .filter(|port| *port != 0)
        .unwrap_or(Server::usual_port(flags.rfc2136_use_tls));
    let hosts = flags.rfc2136_host.iter().filter(|host| !host.is_empty());
    match hosts
        .map(|host| Server::parse(host, port).context("--rfc2136-host"))
        .collect::<anyhow::Result<Vec<_>>>()?
    {
        servers if servers.is_empty() => bail!("--provider=rfc2136 needs --rfc2136-host"),
        servers => Ok(servers),
    }
}

fn zones(given: &[String]) -> anyhow::Result<Vec<Name>> {
    let parse = |zone: &String| match zone.trim() {
        "." => Ok(Name::root()),
        zone => Name::parse(zone).with_context(|| format!("--rfc2136-zone={zone}")),
    };
    match given
        .iter()
        .filter(|zone| !zone.is_empty())
        .map(parse)
        .collect::<anyhow::Result<BTreeSet<_>>>()?
    {
        zones if zones.is_empty() => {
            bail!("--provider=rfc2136 needs --rfc2136-zone; for the root zone, give a dot")
        }
        zones => Ok(zones.into_iter().collect()),
    }
}

fn key_from_flags(context: &Context, flags: &Flags) -> anyhow::Result<Option<TsigKey>> {
    if flags.rfc2136_insecure {
        return Ok(None);
    }
    let Flags {
        rfc2136_tsig_keyname: name,
        rfc2136_tsig_secret_alg: algorithm,
        ..
    } = flags;
    if name.is_empty() || algorithm.is_empty() {
        bail!(
            "give --rfc2136-tsig-keyname and --rfc2136-tsig-secret-alg, or else --rfc2136-insecure"
        );
    }
    let secret = context.secret(
        "rfc2136-tsig-secret",
        flags.rfc2136_tsig_secret.clone(),
        flags.rfc2136_tsig_secret_file.clone(),
    )?;
    Ok(Some(TsigKey::new(name, algorithm, &secret)?))
}

fn translate(context: &Context) -> anyhow::Result<Translation> {
    let flags = Flags::read(&context.given)?;
    let mut out = Translation {
        zones: zones(&flags.rfc2136_zone)?,
        ..Translation::default()
    };
    let with_port = |host: &String| match (host.parse::<std::net::IpAddr>(), flags.rfc2136_port) {
        (_, 0) => host.clone(),
        (Ok(address), port) => std::net::SocketAddr::new(address, port).to_string(),
        (Err(_), _) if host.contains(':') => host.clone(),
        (Err(_), port) => format!("{host}:{port}"),
    };
    let servers: Vec<_> = flags
        .rfc2136_host
        .iter()
        .filter(|host| !host.is_empty())
        .map(with_port)
        .collect();
    let tsig = (!flags.rfc2136_insecure).then(|| {
  let secret = out.flag_or_file(context, "rfc2136-tsig-secret", flags.rfc2136_tsig_secret, flags.rfc2136_tsig_secret_file);
  json!({"keyName": flags.rfc2136_tsig_keyname, "algorithm": flags.rfc2136_tsig_secret_alg.trim_end_matches('.'), "secretRef": secret})
 });
    let files = context.tls_files()?;
    let tls = flags.rfc2136_use_tls.then(|| out.tls(context, files));
    let transfers = flags.rfc2136_axfr || flags.rfc2136_tsig_axfr;
    out.spec =
        json!({"rfc2136": {"servers": servers, "tsig": tsig, "transfers": transfers, "tls": tls}});
    out.note_if(flags.rfc2136_skip_tls_verify, SKIPS_VERIFICATION);
    Ok(out)
}
