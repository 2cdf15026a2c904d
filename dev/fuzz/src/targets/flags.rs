//! ExternalDNS's command line, on a table with one flag of each type.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use zonewright_core::Brake;
use zonewright_flags::{Error, Given, group, parse};

use super::{seeds, text};
use crate::Target;

const SECRET: &str = "hunter2";

group! {
    const TABLE = "All";
    struct Flags {
        once: bool => "";
        tidy: bool = "true" => "";
        interval: Duration = "1m" => "";
        types: Vec<String> = "A", "AAAA" => "";
        policy: Option<String> ["sync", "upsert-only"] => "";
        batch: u16 = "10" => "";
        brake: Brake = "10,30%" => "";
        key: Option<SecretString> => "";
    }
    needless {
        events: bool => "";
    }
    refused {
        realm: String => "";
    }
}

/// One argument a line.
pub const FLAGS: Target = Target {
    name: "flags",
    seeds: || {
        seeds(&[
            "--once\n--no-tidy\n--interval\n1h\n--batch=1e+03\n--key=a\n--",
            "--types=MX\n--types\nhttps://me:pw@host/\n--policy=sync\n--brake=5,50%\n--events\n--realm=",
        ])
    },
    check: flags,
};

fn given(arguments: &[String]) -> Result<Given, Error> {
    parse(&[&TABLE], arguments.iter().cloned(), |_| None)
}

/// Whatever passes the check can be read, means the same in its plainest spelling, and shows no
/// secret.
fn flags(input: &[u8]) -> Option<()> {
    // An argument that starts with @ would read one of this machine's files.
    let lines = text(input)
        .filter(|text| !text.contains(SECRET))?
        .lines()
        .filter(|line| !line.starts_with('@'));
    let with_secret = |line: &str| {
        format!(
            "{line}{}",
            if line.starts_with("--key=") {
                SECRET
            } else {
                ""
            }
        )
    };
    let outcome = given(&lines.map(with_secret).collect::<Vec<_>>());
    let said = outcome
        .as_ref()
        .map_or_else(Error::to_string, Given::summary);
    assert!(
        !said.contains(SECRET) && !said.contains(char::is_control),
        "{said:?}"
    );

    let values = |given: &Given| {
        let Flags {
            once,
            tidy,
            interval,
            types,
            policy,
            batch,
            brake,
            key,
        } = Flags::read(given).unwrap();
        (
            once,
            tidy,
            interval,
            types,
            policy,
            batch,
            brake,
            key.map(|key| key.expose_secret().to_owned()),
        )
    };
    let read = values(&outcome.ok()?);
    let (once, tidy, interval, types, policy, batch, brake, key) = read.clone();
    let switch = |name, is_on| format!("--{}{name}", if is_on { "" } else { "no-" });
    let mut plain = vec![
        switch("once", once),
        switch("tidy", tidy),
        format!("--interval={}ns", interval.as_nanos()),
        format!("--policy={}", policy.unwrap_or_default()),
        format!("--batch={batch}"),
        format!("--brake={brake}"),
        format!("--key={}", key.unwrap_or_default()),
        "--types=".into(),
    ];
    plain.extend(types.iter().map(|one| format!("--types={one}")));
    assert_eq!(values(&given(&plain).unwrap()), read);
    Some(())
}
