#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod against_bind;
mod protocol;
mod provider;
mod steering;

use std::net::SocketAddr;

use zonewright_builtin::{Builtin, Limits, Server, Sockets};
use zonewright_core::{Change, ChangeGroup, Name, RecordSet};
use zonewright_provider::{Provider, Result, Zone, ZoneSettings};
use zonewright_testkit::dns;

const EXAMPLE: &str = include_str!("example.zone");

struct Running {
    builtin: Builtin,
    zone: Zone,
    server: Server,
}

impl Running {
    /// Serves example.com with the records of this zone file.
    async fn with(records: &str) -> Self {
        Self::start(records, "127.0.0.1:0", Limits::default()).await
    }

    async fn start(records: &str, address: &str, limits: Limits) -> Self {
        Self::on(Builtin::new(), records, address, limits).await
    }

    async fn on(builtin: Builtin, records: &str, address: &str, limits: Limits) -> Self {
        let zone = add_zone(&builtin, "example.com", records).await;
        builtin.open_zone(&zone);
        let server = Server::start_with(
            Sockets::bind(address.parse().unwrap()).unwrap(),
            &builtin,
            limits,
        )
        .unwrap();
        Self {
            builtin,
            zone,
            server,
        }
    }

    fn address(&self) -> SocketAddr {
        self.server.address()
    }

    async fn apply(&self, changes: impl IntoIterator<Item = Change>) -> Result<()> {
        apply(&self.builtin, &self.zone, changes).await
    }

    /// The response code, then the answers.
    async fn ask(&self, name: &str, kind: &str) -> String {
        let reply = dns::query(self.address(), name, kind).await.unwrap();
        [format!("{:?}", reply.metadata.response_code)]
            .into_iter()
            .chain(dns::lines(&reply.answers))
            .collect::<Vec<_>>()
            .join(" | ")
    }
}

async fn add_zone(builtin: &Builtin, apex: &str, records: &str) -> Zone {
    let zone = builtin
        .create_zone(&name(apex), &ZoneSettings::default(), "test")
        .await
        .unwrap();
    apply(
        builtin,
        &zone,
        sets_in(apex, records).into_iter().map(Change::Create),
    )
    .await
    .unwrap();
    zone
}

async fn apply(
    builtin: &Builtin,
    zone: &Zone,
    changes: impl IntoIterator<Item = Change>,
) -> Result<()> {
    let groups = changes
        .into_iter()
        .map(|change| ChangeGroup::new(change.set().name.clone(), vec![change]));
    builtin
        .apply(zone, &groups.collect::<Vec<_>>(), None)
        .await
        .map(drop)
}

fn name(text: &str) -> Name {
    Name::parse(text).unwrap()
}

fn sets_in(apex: &str, records: &str) -> Vec<RecordSet> {
    if records.is_empty() {
        return Vec::new();
    }
    let file =
        zonewright_zonefile::read(format!("$TTL 300\n{records}").as_bytes(), Some(&name(apex)));
    assert_eq!(file.problems, []);
    file.sets
}

fn set(records: &str) -> RecordSet {
    sets_in("example.com", records).remove(0)
}
