//! Looks up the cluster's public address for the records that follow it, and for no other reason.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::timeout;
use zonewright_http::{Http, HttpOptions, Method, parse_url};
use zonewright_index::AddressLookup;

use crate::Context;
use zonewright_runtime::Task;

const DEADLINE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(10);
const MAX_BODY: usize = 256;

pub async fn run(context: Arc<Context>) {
    let mut changes = context.cluster.changes();
    let mut running = BTreeMap::new();
    loop {
        let needed: BTreeSet<_> = context.cluster.with_index(|index| {
            index
                .address_lookups()
                .map(|(lookup, _)| lookup.clone())
                .collect()
        });
        running.retain(|lookup, _| needed.contains(lookup));
        for lookup in needed {
            running
                .entry(lookup)
                .or_insert_with_key(|lookup| Task::spawn(follow(context.clone(), lookup.clone())));
        }
        if changes.changed().await.is_err() {
            return;
        }
    }
}

/// Returns when every look-up has had its first try, so that a restart does not report its records
/// as held.
pub async fn tried(context: &Context) {
    let _ = timeout(DEADLINE, until(context, |waiting| waiting.is_empty())).await;
}

/// Waits for a state of the look-ups that have no result yet.
async fn until(context: &Context, is_it: impl Fn(&[&AddressLookup]) -> bool) {
    let mut changes = context.cluster.changes();
    while !context.cluster.with_index(|index| {
        is_it(
            &index
                .address_lookups()
                .filter_map(|(lookup, waits)| waits.then_some(lookup))
                .collect::<Vec<_>>(),
        )
    }) && changes.changed().await.is_ok()
    {}
}

async fn follow(context: Arc<Context>, lookup: AddressLookup) {
    let egress = context.settings.egress(&lookup.namespace);
    let options = HttpOptions {
        timeout: DEADLINE,
        max_body: MAX_BODY,
        egress,
        follow_redirects: true,
        ..HttpOptions::default()
    };
    let http = Http::new(options).map_err(|error| error.message);
    loop {
        let found = match &http {
            Ok(http) => {
                agree(join_all(lookup.urls.iter().map(|url| ask(http, url, lookup.is_ipv6))).await)
            }
            Err(problem) => Err(problem.clone()),
        };
        let pause = if found.is_ok() {
            lookup.interval
        } else {
            lookup.interval.min(RETRY)
        };
        context
            .cluster
            .update_index(|index| index.found_address(&lookup, found));
        // The index forgets the result if the last record goes, though another may come at once.
        let _ = timeout(pause, until(&context, |waiting| waiting.contains(&&lookup))).await;
    }
}

/// An error never repeats the reply, or more of the URL than its host.
async fn ask(http: &Http, url: &str, is_ipv6: bool) -> Result<IpAddr, String> {
    let url = parse_url(url).map_err(|error| error.message)?;
    let origin = url.origin().ascii_serialization();
    let reply = http
        .send(http.request(Method::GET, url))
        .await
        .map_err(|error| error.message)?;
    if !reply.status.is_success() {
        return Err(format!("{origin} answered {}", reply.status));
    }
    let family = if is_ipv6 { "IPv6" } else { "IPv4" };
    read(&reply.body, is_ipv6)
        .ok_or_else(|| format!("{origin} did not answer with an {family} address"))
}

fn read(body: &[u8], is_ipv6: bool) -> Option<IpAddr> {
    let text = std::str::from_utf8(body)
        .ok()?
        .trim_start_matches('\u{feff}')
        .trim();
    let address = text.parse::<IpAddr>().ok()?.to_canonical();
    let is_of_a_host =
        !(address.is_unspecified() || address.is_loopback() || address.is_multicast());
    (is_of_a_host && address.is_ipv6() == is_ipv6).then_some(address)
}

/// Over half must answer, and all that do must say the same.
fn agree(answers: Vec<Result<IpAddr, String>>) -> Result<IpAddr, String> {
    let addresses: Vec<_> = answers.iter().flatten().collect();
    match addresses.first() {
        Some(first) if addresses.iter().any(|other| other != first) => {
            Err("the look-up URLs disagree".into())
        }
        Some(first) if addresses.len() * 2 > answers.len() => Ok(**first),
        _ => Err(answers
            .into_iter()
            .filter_map(Result::err)
            .collect::<Vec<_>>()
            .join("; ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_majority_must_answer_and_nobody_may_differ() {
        let outcome = |answers: &[&str]| {
            let answers = answers
                .iter()
                .map(|text| read(text.as_bytes(), false).ok_or_else(|| "failed".to_owned()));
            agree(answers.collect()).map_or_else(|problem| problem, |address| address.to_string())
        };
        assert_eq!(
            outcome(&["\u{feff}192.0.2.1\r\n", "::ffff:192.0.2.1", "<html>"]),
            "192.0.2.1"
        );
        assert_eq!(
            outcome(&["192.0.2.1", "192.0.2.1", "192.0.2.2"]),
            "the look-up URLs disagree"
        );
        assert_eq!(outcome(&["192.0.2.1", "2001:db8::1"]), "failed");
        assert_eq!(outcome(&["0.0.0.0"]), "failed");
    }
}
