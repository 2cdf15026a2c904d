//! A small MaxMind DB file, and queries on behalf of the clients that it places.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use hickory_proto::op::{Edns, Message};
use hickory_proto::rr::rdata::opt::EdnsOption;

use crate::{Scratch, dns, eventually};

/// The first three bytes of a client's address.
pub type Network = [u8; 3];

pub const GERMANY: Network = [198, 18, 0];
pub const FRANCE: Network = [198, 18, 1];
pub const JAPAN: Network = [198, 18, 2];
/// Not in the database.
pub const NOWHERE: Network = [198, 18, 3];

/// The places of 198.18.0.0/22, one for each /24.
const PLACES: [Option<[&str; 2]>; 4] = [
    Some(["DE", "EU"]),
    Some(["FR", "EU"]),
    Some(["JP", "AS"]),
    None,
];
const PREFIX: u32 = 0xc612_0000;
const PREFIX_BITS: u32 = 22;

/// Writes the database into the folder, and gives its path.
pub fn database(files: &Scratch) -> PathBuf {
    // A chain down to the /22, and three nodes below it. The node count stands for "no data".
    let nodes = PREFIX_BITS + 3;
    let mut records = Vec::new();
    for bit in 0..PREFIX_BITS {
        records.extend(if (PREFIX << bit) >> 31 == 0 {
            [bit + 1, nodes]
        } else {
            [nodes, bit + 1]
        });
    }
    records.extend([PREFIX_BITS + 1, PREFIX_BITS + 2]);
    let mut data = Vec::new();
    for place in PLACES {
        records.push(place.map_or(nodes, |_| nodes + 16 + data.len() as u32));
        let Some([country, continent]) = place else {
            continue;
        };
        data.extend(map(&[
            ("country", map(&[("iso_code", text(country))])),
            ("continent", map(&[("code", text(continent))])),
        ]));
    }
    let short = |number: u8| vec![0xa1, number];
    let metadata = map(&[
        ("node_count", vec![0xc1, nodes as u8]),
        ("record_size", short(32)),
        ("ip_version", short(4)),
        ("database_type", text("Test-Country")),
        ("languages", vec![0, 4]),
        ("binary_format_major_version", short(2)),
        ("binary_format_minor_version", short(0)),
        ("build_epoch", vec![1, 2, 1]),
        ("description", map(&[("en", text("test"))])),
    ]);
    let tree = records.into_iter().flat_map(u32::to_be_bytes).collect();
    files.write(
        "places.mmdb",
        [
            tree,
            vec![0; 16],
            data,
            b"\xab\xcd\xefMaxMind.com".to_vec(),
            metadata,
        ]
        .concat(),
    )
}

fn text(text: &str) -> Vec<u8> {
    [&[0x40 | text.len() as u8], text.as_bytes()].concat()
}

fn map(entries: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let pairs = entries
        .iter()
        .flat_map(|(key, value)| [text(key), value.clone()].concat());
    [0xe0 | entries.len() as u8]
        .into_iter()
        .chain(pairs)
        .collect()
}

/// Asks with the client's network as the client subnet.
pub async fn query(server: SocketAddr, name: &str, kind: &str, client: Network) -> Message {
    let mut question = dns::question(name, kind);
    let mut edns = Edns::new();
    edns.options_mut().insert(EdnsOption::Unknown(
        8,
        [&[0, 1, 24, 0], &client[..]].concat(),
    ));
    question.set_edns(edns);
    eventually(&format!("{server} answers {name}"), || {
        dns::over_udp(server, &question)
    })
    .await
}

/// The values in the answer that this client gets, sorted and joined by spaces.
pub async fn answer(server: SocketAddr, name: &str, kind: &str, client: Network) -> String {
    let reply = query(server, name, kind, client).await;
    let mut values: Vec<_> = reply
        .answers
        .iter()
        .map(|record| record.data.to_string())
        .collect();
    values.sort();
    values.join(" ")
}

/// How often each [`answer`] comes in `queries` queries.
pub async fn spread(
    server: SocketAddr,
    name: &str,
    kind: &str,
    client: Network,
    queries: usize,
) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for _ in 0..queries {
        *counts
            .entry(answer(server, name, kind, client).await)
            .or_default() += 1;
    }
    counts
}

/// Asserts that 1,000 queries split 80 to 20 between two answers, give or take six standard
/// deviations.
pub async fn assert_80_to_20(
    server: SocketAddr,
    name: &str,
    client: Network,
    [heavy, light]: [&str; 2],
) {
    let counts = spread(server, name, "A", client, 1000).await;
    eprintln!("{name} splits as {counts:?}");
    assert!(
        counts.len() == 2 && counts.contains_key(light),
        "{counts:?}"
    );
    assert!(
        counts
            .get(heavy)
            .is_some_and(|count| (724..=876).contains(count)),
        "{counts:?}"
    );
}

/// The settings with which PowerDNS on LMDB uses the database.
pub fn powerdns_settings(files: &Scratch) -> String {
    format!(
        "launch=lmdb,geoip\ngeoip-database-files=mmdb:{}\nedns-subnet-processing=yes",
        database(files).display()
    )
}
