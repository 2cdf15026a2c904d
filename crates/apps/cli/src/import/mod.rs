//! `zonewright import`: an existing zone as manifests that adopt its records.

mod manifests;
mod settings;

pub use manifests::object_name;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use serde_json::json;
use zonewright_core::{Name, RecordSet, decode_text};
use zonewright_rfc2136::{self as rfc2136, Rfc2136, Server, TsigKey};
use zonewright_zonefile::{MAX_FILE_BYTES, ProblemKind};
use zonewright_zones::preview::{Located, Proposed, look_up_zones};

use self::manifests::Destination;
use crate::cluster::Options;
use crate::installation::{Installation, Overrides};
use crate::terminal::{self, Format, progress, warn};

const EXAMPLES: &str = "\
Prints a DNSZone, and a DNSRecord for each name. Without FILE or --axfr it reads the zone from \
                        --provider.
Exits with 0 if it took everything, 2 if it left records out, and 1 on an error.

Examples:
  zonewright import example.com.zone --provider pdns -n dns > example.yaml
  zonewright import --axfr ns1.example.net --domain example.com --provider bind
  zonewright import --domain example.com --provider cloudflare -n dns | zonewright plan -f -";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A zone file, or - for stdin
    #[arg(conflicts_with = "axfr")]
    file: Option<PathBuf>,
    /// The zone's domain [default: what the file says]
    #[arg(long, required_unless_present = "file")]
    domain: Option<Name>,
    /// The DNSProvider that the DNSZone refers to
    #[arg(long, value_name = "NAME", required_unless_present_any = ["file", "axfr"])]
    provider: Option<String>,
    /// The DNSZone's name [default: from the domain]
    #[arg(long)]
    name: Option<String>,
    /// Transfer the zone from this server
    #[arg(long, value_name = "HOST[:PORT]")]
    axfr: Option<String>,
    /// Sign the transfer with this key
    #[arg(long, value_name = "[ALGORITHM:]NAME", requires_all = ["axfr", "tsig_secret_file"])]
    tsig_key: Option<String>,
    /// The file that has the key's secret, in base64
    #[arg(long, value_name = "FILE", requires = "tsig_key")]
    tsig_secret_file: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) options: Options,
    #[command(flatten)]
    overrides: Overrides,
}

/// A zone as it was found.
struct Found {
    apex: Name,
    sets: Vec<RecordSet>,
    /// Says what is not in `sets`.
    left_out: Vec<String>,
}

pub async fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let Found {
        apex,
        sets,
        mut left_out,
    } = match (args.file.clone(), args.domain.clone()) {
        (Some(path), domain) => read_file(&path, domain.as_ref())?,
        (None, Some(apex)) => {
            progress(format_args!("Reading {apex}"));
            let sets = if args.axfr.is_some() {
                transfer(&args, &apex).await?
            } else {
                read_live(&mut args, &apex).await?
            };
            Found {
                apex,
                sets,
                left_out: Vec::new(),
            }
        }
        (None, None) => bail!("give a zone file or --domain"),
    };
    let destination = args.destination(&apex);
    let mut objects = vec![destination.zone()];
    objects.extend(destination.records(sets, &mut left_out)?);
    for what in left_out.iter() {
        warn(format_args!("Left out: {what}"));
    }
    if args.provider.is_none() {
        warn(format_args!(
            "The DNSZone refers to a DNSProvider called {}; choose with --provider.",
            destination.provider
        ));
    }
    terminal::print(&match args.options.output {
        Format::Json => format!(
            "{:#}\n",
            json!({"apiVersion": "v1", "kind": "List", "items": objects})
        ),
        Format::Text | Format::Markdown => {
            let documents = objects
                .iter()
                .map(|object| Ok(format!("---\n{}", serde_saphyr::to_string(object)?)));
            documents.collect::<anyhow::Result<String>>()?
        }
    })?;
    Ok(crate::exit_code(!left_out.is_empty()))
}

impl Args {
    fn destination(&self, apex: &Name) -> Destination {
        Destination {
            apex: apex.clone(),
            name: self
                .name
                .clone()
                .unwrap_or_else(|| manifests::object_name(apex, "")),
            namespace: self.options.namespace.clone(),
            provider: self
                .provider
                .clone()
                .unwrap_or_else(|| "default".to_owned()),
        }
    }
}

/// Reads one byte past `limit`, so that what is too large shows.
fn read_bytes(path: &Path, limit: usize) -> anyhow::Result<Vec<u8>> {
    let open = || -> std::io::Result<Box<dyn Read>> {
        Ok(if path == Path::new("-") {
            Box::new(std::io::stdin())
        } else {
            Box::new(std::fs::File::open(path)?)
        })
    };
    let mut bytes = Vec::new();
    let read = open().and_then(|source| source.take(limit as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

/// A zone file may come from anybody, so it reaches no file outside its own folder.
fn read_included(zone_file: &Path, included: &str) -> anyhow::Result<Vec<u8>> {
    if zone_file == Path::new("-") {
        bail!("it is not followed from standard input; give the zone file's path");
    }
    let folder = std::path::absolute(zone_file)?
        .with_file_name("")
        .canonicalize()?;
    let path = folder
        .join(included)
        .canonicalize()
        .with_context(|| format!("there is no such file in {}", folder.display()))?;
    if !path.starts_with(&folder) {
        bail!(
            "it is outside {}; move it there, and give its path from there",
            folder.display()
        );
    }
    read_bytes(&path, MAX_FILE_BYTES)
}

fn read_file(path: &Path, domain: Option<&Name>) -> anyhow::Result<Found> {
    let include =
        |included: &str| read_included(path, included).map_err(|error| format!("{error:#}"));
    let file =
        zonewright_zonefile::read_including(&read_bytes(path, MAX_FILE_BYTES)?, domain, &include);
    let of_kind = |kind| {
        let problems = file.problems.iter().filter(|problem| problem.kind == kind);
        problems
            .map(|problem| {
                let file = problem.file.as_deref().map_or(path, Path::new);
                format!("{}:{}: {}", file.display(), problem.line, problem.message)
            })
            .collect::<Vec<_>>()
    };
    let invalid = of_kind(ProblemKind::Invalid);
    let left_out = of_kind(ProblemKind::Unsupported);
    if !invalid.is_empty() {
        for line in invalid.iter() {
            warn(line);
        }
        bail!(
            "nothing was imported, since {} has mistakes",
            path.display()
        );
    }
    let apex = file.apex.with_context(|| {
        format!(
            "{} has no SOA and no $ORIGIN; give --domain",
            path.display()
        )
    })?;
    Ok(Found {
        apex,
        sets: file.sets,
        left_out,
    })
}

async fn transfer(args: &Args, apex: &Name) -> anyhow::Result<Vec<RecordSet>> {
    const MAX_SECRET_BYTES: usize = 4096;
    let address = args.axfr.as_deref().unwrap_or_default();
    let mut key = None;
    if let Some((name, path)) = args.tsig_key.as_ref().zip(args.tsig_secret_file.as_ref()) {
        let (algorithm, name) = name.split_once(':').unwrap_or(("hmac-sha256", name));
        let secret = read_bytes(path, MAX_SECRET_BYTES)?;
        let secret =
            decode_text(&secret).with_context(|| format!("cannot read {}", path.display()))?;
        key = Some(TsigKey::new(
            name,
            algorithm,
            &secrecy::SecretString::from(&*secret),
        )?);
    }
    let server = Rfc2136::new(rfc2136::Config::new(
        vec![Server::parse(address, Server::usual_port(false))?],
        key,
    ))?;
    let connection = zonewright_catalog::Connection::new(server);
    let read = async {
        let zones = connection.account.find_zones(apex).await?;
        let zone = zones.first().context("it does not have the zone")?;
        anyhow::Ok(connection.account.read(zone).await?.sets)
    };
    read.await
        .with_context(|| format!("cannot transfer {apex} from {address}"))
}

/// The manifests go where the provider is, so this settles the namespace.
async fn read_live(args: &mut Args, apex: &Name) -> anyhow::Result<Vec<RecordSet>> {
    let cluster = args.options.connect().await?;
    args.options.namespace = Some(cluster.default_namespace().to_owned());
    let installation = Installation::find(&cluster, &args.overrides).await?;
    let zone = Arc::new(serde_json::from_value(args.destination(apex).zone())?);
    let previewed = look_up_zones(
        &cluster.api,
        &installation.settings,
        vec![zone],
        None,
        &Proposed::default(),
    )
    .await;
    let place = previewed
        .into_iter()
        .next()
        .context("the zone was not looked for")?
        .place;
    let Located {
        connection, zone, ..
    } = place.map_err(|error| anyhow!("cannot read {apex}: {}", error.outcome.message))?;
    let snapshot = connection.account.read(&zone).await;
    let mut sets = snapshot
        .with_context(|| format!("cannot read {apex}"))?
        .sets;
    // Cloudflare is the one provider that flattens, and the one that proxies.
    if connection.capabilities().flattens_apex_cname {
        for line in sets.iter_mut() {
            settings::mark_unproxied(line);
        }
    }
    Ok(sets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_include_reaches_no_file_outside_the_zone_files_folder() {
        let zone_file = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src/lib.rs"));
        assert!(read_included(zone_file, "import/mod.rs").is_ok());
        for outside in [
            "../Cargo.toml",
            concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"),
        ] {
            assert!(
                read_included(zone_file, outside)
                    .unwrap_err()
                    .to_string()
                    .contains("outside")
            );
        }
    }
}
