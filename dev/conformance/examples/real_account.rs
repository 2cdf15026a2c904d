//! Runs the conformance suite against a real cloud account.
//!
//! `docs/reference/providers.md` lists the providers and the variables.

use std::env;

use anyhow::{Context, Result, bail, ensure};
use zonewright_conformance::Suite;
use zonewright_core::Name;
use zonewright_provider::Provider;

const USAGE: &str = "usage: real_account PROVIDER PUBLIC-ZONE; see docs/reference/providers.md";

fn variable(name: &str) -> Result<String> {
    env::var(name).with_context(|| format!("set {name}"))
}

fn connect(cloud: &str) -> Result<Box<dyn Provider>> {
    Ok(match cloud {
        "cloudflare" => {
            use zonewright_cloudflare::{Cloudflare, Config, Credentials};
            let config = Config::new(Credentials::Token(variable("CF_API_TOKEN")?.into()));
            Box::new(Cloudflare::new(Config {
                account_id: Some(variable("CF_ACCOUNT_ID")?),
                ..config
            })?)
        }
        "route53" => {
            use zonewright_route53::{Config, Credentials, Route53};
            Box::new(Route53::new(Config::new(Credentials::Ambient {
                profile: None,
            }))?)
        }
        "google" => {
            use zonewright_google::{Config, Credentials, Google};
            let project = Some(variable("GOOGLE_CLOUD_PROJECT")?);
            Box::new(Google::new(Config {
                project,
                ..Config::new(Credentials::Ambient)
            })?)
        }
        "azure" => {
            use zonewright_azure::{Azure, Config, Credentials};
            let subscription = variable("AZURE_SUBSCRIPTION_ID")?;
            let group = variable("AZURE_RESOURCE_GROUP")?;
            Box::new(Azure::new(Config::new(
                Credentials::ambient(None, None),
                &subscription,
                &group,
            ))?)
        }
        _ => bail!(USAGE),
    })
}

#[tokio::main]
async fn main() -> Result<()> {
    let [cloud, apex] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        bail!(USAGE)
    };
    let provider = connect(cloud)?;
    let apex = Name::parse(apex)?;
    let zone = provider
        .find_zones(&apex)
        .await?
        .into_iter()
        .find(|zone| !zone.private);
    let zone = zone.with_context(|| format!("the account has no public zone {apex}"))?;
    let failures = Suite::new(&*provider, zone)
        .on_a_real_account()
        .failures()
        .await;
    ensure!(
        failures.is_empty(),
        "{cloud} does not conform:\n\n{}",
        failures.join("\n\n")
    );
    println!("{cloud} conforms");
    Ok(())
}
