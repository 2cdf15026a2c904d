//! Finds the DNSZone that a person means.

use anyhow::{Context, bail};
use kube::ResourceExt;
use zonewright_api::DNSZone;
use zonewright_core::{Name, excerpt};
use zonewright_watch::Target;

use crate::cluster::ClusterClient;
use crate::listing::ours;

/// `text` is a DNSZone's name, its `namespace/name` or its domain.
pub async fn find(cluster: &ClusterClient, text: &str) -> anyhow::Result<DNSZone> {
    // A classless reverse zone has a slash too.
    let is_reverse = text.trim_end_matches('.').ends_with(".in-addr.arpa")
        && text.starts_with(|first: char| first.is_ascii_digit());
    let namespace = match text.split_once('/').filter(|_| !is_reverse) {
        Some((namespace, _)) => {
            Some(crate::cluster::parse_namespace(namespace).map_err(anyhow::Error::msg)?)
        }
        None => cluster.namespace.clone(),
    };
    let listing = cluster
        .list(&Target {
            namespace,
            ..ours("dnszones")
        })
        .await
        .context("cannot list the DNSZones")?;
    let domain = Name::parse(text).ok();
    let is_meant = |zone: &DNSZone| {
        zone.name_any() == text
            || *zone.id().0 == *text
            || (domain.is_some() && zone.apex().ok() == domain)
    };
    let (mut meant, others): (Vec<_>, Vec<_>) = listing.parsed().partition(is_meant);
    let ids = |zones: &[DNSZone]| {
        zones
            .iter()
            .take(20)
            .map(|zone| zone.id().to_string())
            .collect::<Vec<_>>()
            .join(", ")
    };
    match meant.len() {
        1 => Ok(meant.remove(0)),
        0 if others.is_empty() => bail!("there is no DNSZone {:?}", excerpt(text)),
        0 => bail!(
            "there is no DNSZone {:?}; give one of {}",
            excerpt(text),
            ids(&others)
        ),
        _ => bail!("{text} fits several DNSZones; give one of {}", ids(&meant)),
    }
}
