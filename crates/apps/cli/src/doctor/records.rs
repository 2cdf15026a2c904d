//! What is wrong with the records of a zone, whoever wrote them.

use std::collections::BTreeSet;

use serde_json::Value;
use zonewright_core::{Field, Mirror, Name, Rdata, RecordSet, RecordType, is_global};
use zonewright_engine::Publicity;
use zonewright_status::counted;
use zonewright_watch::Target;

use super::{Check, Finding, zones};
use crate::cluster::ClusterClient;
use crate::preview::Preview;

/// For the host of an ACME server, what its authority looks for in CAA records.
const CAA_IDENTITIES: [(&str, &str); 5] = [
    ("letsencrypt.org", "letsencrypt.org"),
    ("pki.goog", "pki.goog"),
    ("zerossl.com", "sectigo.com"),
    ("ssl.com", "ssl.com"),
    ("digicert.com", "digicert.com"),
];
/// Of each sort, in one zone.
const MOST_SHOWN: usize = 10;

/// What is wrong, and the fix.
type Fault = (String, &'static str);

pub async fn check(cluster: &ClusterClient, preview: &Preview) -> Vec<Finding> {
    let mut check = Check::new("Records");
    let issuers = issuers(cluster).await;
    let mut read = 0;
    for zone in zones::in_scope(cluster, preview) {
        let Some(mirror) = preview.mirror(zone).filter(|_| !zone.is_unlistable()) else {
            check.unchecked(format_args!("DNSZone {} cannot be listed", zone.id()));
            continue;
        };
        read += 1;
        let dead_ends = preview.engine.dead_ends(zone.id()).into_iter();
        let is_public = matches!(zone.setup.publicity, Publicity::Public(_));
        let sorts: [Vec<Fault>; 6] = [
            dead_ends
                .map(|(name, why)| (format!("{name}: {why}"), "mend or remove the record"))
                .collect(),
            hidden(&mirror, zone.apex()),
            mirror.sets().filter_map(two_policies).collect(),
            mirror
                .sets()
                .flat_map(|set| aliased_hosts(&mirror, set))
                .collect(),
            mirror
                .sets()
                .filter(|_| is_public)
                .filter_map(private_address)
                .collect(),
            mirror
                .sets()
                .filter_map(|set| forbidden_issuers(set, &issuers))
                .collect(),
        ];
        for mut faults in sorts {
            faults.sort();
            for (fault, fix) in faults.iter().take(MOST_SHOWN) {
                check.problem(format_args!("DNSZone {}: {fault}", zone.id()), fix);
            }
            if let Some((_, fix)) = faults.get(MOST_SHOWN) {
                check.problem(
                    format_args!(
                        "DNSZone {}: {} more like that",
                        zone.id(),
                        faults.len() - MOST_SHOWN
                    ),
                    fix,
                );
            }
        }
    }
    let in_scope: Vec<_> = zones::in_scope(cluster, preview).collect();
    let (differences, _) =
        crate::plan::copies::differences(preview, &in_scope, &Default::default());
    if let Some(first) = differences.first() {
        let message = format!(
            "the providers of one zone differ in {}, such as {} {}",
            counted(differences.len(), "record set"),
            first.name,
            first.r#type
        );
        check.problem(message, "`zonewright plan` lists them; add what is missing");
    }
    check.or(format_args!(
        "nothing is amiss in {}",
        counted(read, "zone")
    ))
}

fn hidden(mirror: &Mirror, apex: &Name) -> Vec<Fault> {
    let cuts = mirror
        .sets()
        .filter(|set| set.rtype == RecordType::Ns && set.name != *apex);
    let names = crate::plan::zone::below(mirror, &cuts.map(|set| set.name.clone()).collect());
    names
        .iter()
        .map(|name| {
            (
                format!("a delegation hides the records of {name}"),
                "move them to the delegated zone",
            )
        })
        .collect()
}

fn two_policies(set: &RecordSet) -> Option<Fault> {
    let is_spf = |text: &String| {
        text.split(' ')
            .next()
            .is_some_and(|tag| tag.eq_ignore_ascii_case("v=spf1"))
    };
    let count = set
        .values
        .iter()
        .filter_map(|value| Some(value.txt()?.content()))
        .filter(is_spf)
        .count();
    (count > 1).then(|| {
        (
            format!(
                "{} has {count} SPF records, so receivers follow none",
                set.name
            ),
            "join them into one",
        )
    })
}

/// RFC 2181, section 10.3.
fn aliased_hosts(mirror: &Mirror, set: &RecordSet) -> Vec<Fault> {
    let values = set
        .values
        .iter()
        .filter(|_| matches!(set.rtype, RecordType::Mx | RecordType::Ns));
    let hosts = values.filter_map(|value| {
        value
            .target()
            .or_else(|| value.fields().iter().find_map(Field::name))
    });
    let aliases = hosts.filter(|host| mirror.has(host.as_str(), RecordType::Cname));
    aliases
        .map(|host| {
            (
                format!(
                    "the {} of {} names {host}, which is a CNAME",
                    set.rtype, set.name
                ),
                "name the host that has the addresses",
            )
        })
        .collect()
}

fn private_address(set: &RecordSet) -> Option<Fault> {
    let address = set
        .values
        .iter()
        .filter_map(Rdata::address)
        .find(|address| !is_global(*address))?;
    Some((
        format!(
            "{} shows the private address {address} to the world",
            set.name
        ),
        "move the name to an internal view, or set privateAddresses: Allow",
    ))
}

fn forbidden_issuers(set: &RecordSet, issuers: &BTreeSet<&str>) -> Option<Fault> {
    let values = set
        .values
        .iter()
        .filter(|_| set.rtype == RecordType::Caa)
        .map(|value| value.to_string().to_lowercase());
    let allowed: Vec<_> = values
        .filter_map(|value| {
            Some(
                value
                    .split_once(" issue \"")?
                    .1
                    .split([';', '"'])
                    .next()?
                    .trim()
                    .to_owned(),
            )
        })
        .collect();
    let forbidden = issuers.iter().find(|_| {
        !allowed.is_empty() && !allowed.iter().any(|one| issuers.contains(one.as_str()))
    })?;
    Some((
        format!(
            "the CAA records of {} forbid {forbidden}, which a ClusterIssuer uses",
            set.name
        ),
        "add an issue record for it",
    ))
}

/// The authorities of cert-manager's ClusterIssuers, as far as we know their servers.
async fn issuers(cluster: &ClusterClient) -> BTreeSet<&'static str> {
    let listing = cluster
        .list(&Target::new("cert-manager.io", "v1", "clusterissuers"))
        .await;
    let identity = |issuer: Value| {
        let host = issuer["spec"]["acme"]["server"]
            .as_str()?
            .split('/')
            .nth(2)?;
        CAA_IDENTITIES
            .iter()
            .find(|(domain, _)| host.ends_with(&format!(".{domain}")))
            .map(|(_, identity)| *identity)
    };
    listing
        .iter()
        .flat_map(|listing| listing.parsed().filter_map(identity))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(rtype: RecordType, values: &[&str]) -> RecordSet {
        let values = values
            .iter()
            .map(|value| Rdata::parse(rtype, value).unwrap());
        RecordSet::new(Name::parse("z.test").unwrap(), rtype, 60, values)
    }

    #[test]
    fn a_caa_set_forbids_an_issuer_only_if_it_names_others() {
        let forbids = |values| {
            forbidden_issuers(&set(RecordType::Caa, values), &["letsencrypt.org"].into()).is_some()
        };
        assert!(forbids(&[r#"0 issue "pki.goog""#]) && forbids(&[r#"0 issue ";""#]));
        assert!(!forbids(&[
            r#"0 issue "LetsEncrypt.org; validationmethods=dns-01""#,
            r#"0 issue "pki.goog""#
        ]));
        assert!(!forbids(&[r#"0 iodef "mailto:ca@z.test""#]));
    }

    #[test]
    fn only_addresses_that_are_not_global_are_private() {
        assert!(private_address(&set(RecordType::A, &["192.0.2.1", "10.0.0.1"])).is_some());
        assert!(private_address(&set(RecordType::A, &["192.0.2.1"])).is_none());
    }
}
