//! The providers that `--provider` can name.
//!
//! Each has one file, with its flags and a function that connects, and one entry in [`WIRED`].

#[cfg(feature = "route53")]
mod aws;
#[cfg(feature = "azure")]
mod azure;
#[cfg(feature = "cloudflare")]
mod cloudflare;
mod coredns;
mod elsewhere;
#[cfg(feature = "google")]
mod google;
mod inmemory;
mod pdns;
mod rfc2136;
mod shared;
mod webhook;

use std::pin::Pin;
use std::sync::Arc;

use anyhow::bail;
use zonewright_flags::Group;
use zonewright_provider::Provider;

pub use self::shared::Context;

const WIRED: &[&Wiring] = &[
    &pdns::WIRING,
    &rfc2136::WIRING,
    &webhook::WIRING,
    &coredns::WIRING,
    #[cfg(feature = "cloudflare")]
    &cloudflare::WIRING,
    #[cfg(feature = "route53")]
    &aws::WIRING,
    #[cfg(feature = "google")]
    &google::WIRING,
    #[cfg(feature = "azure")]
    &azure::WIRING,
    &inmemory::WIRING,
];

pub struct Wiring {
    /// Its `providers` are the names of this provider.
    flags: &'static Group,
    /// A provider error that time may cure, such as a missing credential, is waited out. Any other ends the process.
    pub connect: for<'a> fn(&'a Context) -> Connecting<'a>,
}

type Connecting<'a> = Pin<Box<dyn Future<Output = anyhow::Result<Arc<dyn Provider>>> + Send + 'a>>;

pub fn groups() -> impl Iterator<Item = &'static Group> {
    let wired = WIRED.iter().map(|wiring| wiring.flags);
    shared::GROUPS.iter().copied().chain(wired).chain(elsewhere::GROUPS.iter().copied())
}

pub fn names() -> Vec<&'static str> {
    WIRED.iter().flat_map(|wiring| wiring.flags.providers).copied().collect()
}

pub fn find(name: &str) -> anyhow::Result<&'static Wiring> {
    match WIRED.iter().find(|wiring| wiring.flags.providers.contains(&name)) {
        Some(wiring) => Ok(wiring),
        None if elsewhere::PROVIDERS.contains(&name) => bail!("--provider={name} is refused. {}", elsewhere::ADVICE),
        None if name.is_empty() => bail!("--provider is required; give one of {}", names().join(", ")),
        None => bail!("--provider: {name:?} is not one of {}", names().join(", ")),
    }
}
