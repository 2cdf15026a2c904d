//! The cloud providers through the binary, on a real API server and the clouds' stand-ins.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[macro_use]
#[path = "../fixture/mod.rs"]
mod fixture;

mod external_dns;
mod import;
mod run;

use zonewright_testkit::Program;
use zonewright_testkit::stand_in::{Console, StandIn};

const BALANCER: &str = "web-1.eu-west-1.elb.amazonaws.com";

/// The binary, with the server at `loopback` in place of Google's metadata server.
fn zonewright(loopback: &str) -> Program {
    Program::new(env!("CARGO_BIN_EXE_zonewright-under-test"))
        .env("GCE_METADATA_HOST", loopback.split("://").last().unwrap())
}

async fn with_zone<A: Console>(domain: &str) -> StandIn<A> {
    let cloud = StandIn::<A>::start().await;
    cloud.enforce_rates();
    cloud.api().add_zone(domain);
    cloud
}

/// The records that are not TXT, which here are all ownership.
fn published<A: Console>(cloud: &StandIn<A>, domain: &str) -> Vec<String> {
    cloud
        .api()
        .records(domain)
        .into_iter()
        .filter(|line| !line.contains(" TXT "))
        .collect()
}

/// The calls since the last look that changed records or zones, or tried to.
fn writes<A: Console>(cloud: &StandIn<A>) -> Vec<String> {
    let is_for_a_token = |call: &String| call == "POST /" || call.ends_with("/token");
    cloud
        .take_calls()
        .into_iter()
        .filter(|call| !call.starts_with("GET ") && !is_for_a_token(call))
        .collect()
}
