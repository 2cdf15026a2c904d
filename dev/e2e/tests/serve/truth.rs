//! The verdict on each name of random zones, against what a real resolver makes of it.

use std::collections::BTreeMap;

use fastrand::Rng;
use zonewright_testkit::{Scratch, Unbound, eventually};

use crate::{Serve, record, zone};

const HOSTS: [&str; 7] = ["a", "b", "c.b", "*", "*.b", "d.kid", "*.kid"];
const UNASKED: [&str; 4] = ["x", "x.b", "x.c.b", "x.kid"];
const ZONES: [&str; 2] = ["example.com", "kid.example.com"];
const ROUNDS: usize = 25;

/// By host: nothing, an address, or a pointer to any other host.
fn random_records(rng: &mut Rng) -> BTreeMap<&'static str, (&'static str, String)> {
    let targets: Vec<_> = HOSTS
        .iter()
        .chain(&UNASKED)
        .filter(|host| !host.starts_with('*'))
        .collect();
    let mut pick = |host: &'static str| {
        let target = format!("{}.example.com.", targets[rng.usize(..targets.len())]);
        match rng.u8(..10) {
            0..2 => None,
            2..5 => Some((host, ("A", "192.0.2.1".to_owned()))),
            5..9 => Some((host, ("CNAME", target))),
            _ => Some((host, ("ALIAS", target))),
        }
    };
    HOSTS.into_iter().filter_map(&mut pick).collect()
}

/// `None` if the name's record is refused, since the last round's then goes on answering.
async fn is_green(serve: &Serve, name: &str) -> Option<bool> {
    let (_, page) = serve.process.get(&format!("/trace?name={name}")).await;
    let is_green = page.contains("class=\"notice fine\"");
    let is_refused = ["leads round in a circle", "points at its own name"]
        .iter()
        .any(|why| page.contains(why));
    (is_green || !is_refused).then_some(is_green)
}

#[tokio::test]
async fn a_name_is_green_exactly_if_unbound_resolves_it() {
    let mut rng = Rng::with_seed(1);
    let files = Scratch::new();
    let zones =
        ZONES.map(|domain| zone(&domain.replace('.', "-"), &format!("domainName: {domain}")));
    files.write("zones.yaml", zones.concat());
    let serve = Serve::of(files.path()).await;
    let unbound = Unbound::start(&ZONES.map(|domain| (domain, serve.address))).await;
    let mut seen = [0, 0];
    for round in 0..ROUNDS {
        let records = random_records(&mut rng);
        let object = |(at, (host, (kind, value))): (usize, (&&str, &(&str, String)))| {
            record(
                &format!("name: r{round}-{at}"),
                &format!("'{host}.example.com'"),
                kind,
                value,
            )
        };
        let mut manifests: String = records.iter().enumerate().map(object).collect();
        manifests += &record(
            &format!("name: round-{round}"),
            "round.example.com",
            "TXT",
            &format!("round-{round}"),
        );
        files.write("records.yaml", manifests);
        serve
            .wait_for("round.example.com", "TXT", &[&format!("round-{round}")])
            .await;
        for host in HOSTS.iter().chain(&UNASKED) {
            let name = format!("{host}.example.com");
            let claim = format!("the verdict on {name} is true of {records:?}");
            let agreed = eventually(&claim, || async {
                let (is_green, resolves) =
                    tokio::join!(is_green(&serve, &name), unbound.resolves(&name));
                if is_green.is_none_or(|is_green| is_green == resolves) {
                    Ok(is_green)
                } else {
                    Err(format!("green: {is_green:?}"))
                }
            });
            if let Some(is_green) = agreed.await {
                seen[usize::from(is_green)] += 1;
            }
        }
    }
    assert!(seen.iter().all(|count| *count > ROUNDS), "{seen:?}");
}
