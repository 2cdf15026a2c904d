//! A steered set reads back as it was given, however the provider stores it.

use anyhow::{Context, Result};
use zonewright_core::RecordType::{A, Aaaa, Cname};

use super::{address, cname, set};
use crate::driver::Driver;
use crate::steered;

/// One name goes from plain through each kind of steering that is declared, to a CNAME and back.
pub async fn round_trips(driver: &mut Driver<'_>) -> Result<()> {
    let name = driver.name("steered");
    let can = driver.can.steering;
    let of = |rtype, branches: &[&str]| steered(name.as_str(), rtype, 600, branches);
    let many: Vec<_> = (1..=40)
        .map(|last| format!("values:198.51.100.{last};weight:{last}"))
        .collect();
    let heavy = "values:192.0.2.9,192.0.2.10;weight:80";
    let light = "values:192.0.2.3;weight:20";
    let v6 = steered(
        name.as_str(),
        Aaaa,
        300,
        &[
            "values:2001:db8::1;weight:1",
            "values:2001:db8::2;weight:255",
        ],
    );
    let german = "values:192.0.2.1;geo:DE";
    let european = "values:192.0.2.2;geo:EU";
    let west = "values:192.0.2.1;geo:europe-west1";
    let east = "values:192.0.2.2;geo:us-east1";
    let nested = [
        "values:192.0.2.1;geo:EU;weight:1",
        "values:192.0.2.2;geo:EU;weight:2",
        "values:192.0.2.3;geo:*;weight:1",
    ];
    let watched = [
        "values:192.0.2.1;priority:0;watch:tcp:80",
        "values:192.0.2.2;priority:1;watch:http://a.example:80/?b",
    ];
    let steps = [
        ("plain", true, vec![address(&name, 1)]),
        ("weights", can.weights, vec![of(A, &[heavy, light])]),
        (
            "a second type",
            can.weights,
            vec![of(A, &[heavy, light]), v6.clone()],
        ),
        (
            "many branches",
            can.weights,
            vec![
                of(A, &many.iter().map(String::as_str).collect::<Vec<_>>()),
                v6.clone(),
            ],
        ),
        ("one type plain", can.weights, vec![address(&name, 1), v6]),
        (
            "countries",
            can.countries,
            vec![of(A, &[german, european, "values:192.0.2.3;geo:default"])],
        ),
        (
            "no default",
            can.countries,
            vec![of(A, &[german, european])],
        ),
        (
            "regions",
            can.regions,
            vec![of(A, &[west, east]), set(&name, Aaaa, &["2001:db8::1"])],
        ),
        (
            "weights within places",
            can.countries && can.weights_within_places,
            vec![of(A, &nested)],
        ),
        ("checks", can.checks, vec![of(A, &watched)]),
        (
            "CNAMEs",
            can.weights,
            vec![of(
                Cname,
                &[
                    "values:a.example.net;weight:1",
                    "values:b.example.net;weight:2",
                ],
            )],
        ),
        ("a plain CNAME", true, vec![cname(&name)]),
        ("from a CNAME", can.weights, vec![of(A, &[heavy, light])]),
    ];
    for (step, _, sets) in steps.into_iter().filter(|(_, applies, _)| *applies) {
        driver.store(sets).await.context(step)?;
    }
    Ok(())
}
