use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;

use reqwest::Client;
use serde_json::{Value, json};

use crate::dns::{self, absolute, closest_zone, fields};
use crate::http::{self, Reply, items, string};
use crate::{Port, Process, Program, Scratch, tool};

const SQLITE_SCHEMAS: [&str; 4] = [
    "/usr/share/pdns-backend-sqlite3/schema/schema.sqlite3.sql",
    "/usr/share/doc/pdns/schema.sqlite3.sql",
    "/usr/share/doc/powerdns/schema.sqlite3.sql",
    "/usr/share/doc/pdns-backend-sqlite/schema.sqlite3.sql",
];

#[derive(Default)]
pub struct PowerDnsBuilder {
    sqlite: bool,
    settings: Vec<String>,
    zones: Vec<String>,
}

impl PowerDnsBuilder {
    /// Stores zones in SQLite instead of LMDB.
    pub fn sqlite(mut self) -> Self {
        self.sqlite = true;
        self
    }

    /// Adds a line to `pdns.conf`. It overrides ours.
    pub fn setting(mut self, line: impl Into<String>) -> Self {
        self.settings.push(line.into());
        self
    }

    /// Expands ALIAS records by asking `resolver`. A second PowerDNS that holds the targets will
    /// do.
    pub fn alias_resolver(self, resolver: SocketAddr) -> Self {
        self.setting("expand-alias=yes")
            .setting(format!("resolver={resolver}"))
    }

    pub fn zone(mut self, zone: &str) -> Self {
        self.zones.push(zone.to_owned());
        self
    }

    pub async fn start(self) -> PowerDns {
        let dns_port = Port::reserve();
        let api_port = Port::reserve();
        let files = Scratch::new();
        let folder = files.path().display();
        let backend = if self.sqlite {
            create_sqlite_database(&files.path().join("db")).await;
            format!(
                "launch=gsqlite3\ngsqlite3-database={folder}/db\ngsqlite3-pragma-synchronous=0\ngsqlite3-dnssec=yes"
            )
        } else {
            format!("launch=lmdb\nlmdb-filename={folder}/db\nlmdb-shards=1")
        };
        let config = format!(
            "{backend}\nlocal-address=127.0.0.1\nlocal-port={}\n\
             api=yes\napi-key={}\nwebserver-address=127.0.0.1\nwebserver-port={}\n\
             socket-dir={folder}\nsecurity-poll-suffix=\nguardian=no\ndisable-syslog=yes\n\
             cache-ttl=0\nquery-cache-ttl=0\nnegquery-cache-ttl=0\nenable-lua-records=yes\n{}\n",
            dns_port.number(),
            PowerDns::API_KEY,
            api_port.number(),
            self.settings.join("\n"),
        );
        files.write("pdns.conf", config);
        let process = Program::new(tool("pdns_server"))
            .path_flag("--config-dir", files.path())
            .start();
        let server = PowerDns {
            process,
            dns_port,
            api_port,
            client: http::client(),
            zone_turn: Default::default(),
            _files: files,
        };
        server.wait_until_up().await;
        for zone in &self.zones {
            server.create_zone(zone).await;
        }
        server
    }
}

async fn create_sqlite_database(file: &Path) {
    let schema = SQLITE_SCHEMAS
        .iter()
        .find_map(|path| std::fs::read(path).ok());
    let schema = schema.expect("PowerDNS's SQLite backend is not installed: run scripts/setup");
    Program::new(tool("sqlite3"))
        .arg(file)
        .stdin(schema)
        .run()
        .await
        .success();
}

/// PowerDNS Authoritative with its HTTP API, LUA records on, and no caches.
pub struct PowerDns {
    process: Process,
    dns_port: Port,
    api_port: Port,
    client: Client,
    /// On LMDB, a zone that is made while another is can come out without its SOA.
    zone_turn: tokio::sync::Mutex<()>,
    _files: Scratch,
}

impl PowerDns {
    pub const API_KEY: &str = "pdns-test-key";

    /// Starts it on LMDB, with these empty zones.
    pub async fn start(zones: &[&str]) -> Self {
        zones
            .iter()
            .fold(Self::builder(), |builder, zone| builder.zone(zone))
            .start()
            .await
    }

    pub fn builder() -> PowerDnsBuilder {
        PowerDnsBuilder::default()
    }

    /// The API's address, with no path.
    pub fn url(&self) -> String {
        self.api_port.url()
    }

    pub fn dns_address(&self) -> SocketAddr {
        self.dns_port.address()
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    pub fn stop(&self) {
        self.process.kill();
    }

    /// Starts it again, with its data and ports.
    pub async fn restart(&mut self) {
        self.process.restart();
        self.wait_until_up().await;
    }

    /// Calls the API. `path` follows `/api/v1/servers/localhost`.
    pub async fn call(&self, method: &str, path: &str, body: Option<Value>) -> Reply {
        let url = format!("{}/api/v1/servers/localhost{path}", self.url());
        let request = self
            .client
            .request(method.parse().expect("a method"), url)
            .header("X-API-Key", Self::API_KEY);
        Reply::to(
            body.iter()
                .fold(request, |request, body| request.json(body)),
        )
        .await
    }

    /// The zones' names, sorted, each with its final dot.
    pub async fn zones(&self) -> Vec<String> {
        let zones = self.call("GET", "/zones", None).await.must("listing zones");
        let mut names: Vec<_> = items(&zones)
            .iter()
            .map(|zone| string(&zone["name"]).to_owned())
            .collect();
        names.sort();
        names
    }

    /// The zone as the API shows it.
    pub async fn zone(&self, zone: &str) -> Value {
        self.call("GET", &zone_path(zone), None).await.must(zone)
    }

    pub async fn create_zone(&self, zone: &str) {
        let body =
            json!({"name": absolute(zone), "kind": "Native", "nameservers": ["ns.example.net."]});
        let _turn = self.zone_turn.lock().await;
        // The program under test may be making one too.
        while items(
            &self
                .call("POST", "/zones", Some(body.clone()))
                .await
                .must(zone)["rrsets"],
        )
        .is_empty()
        {
            self.call("DELETE", &zone_path(zone), None).await.must(zone);
        }
    }

    pub async fn delete_zone(&self, zone: &str) {
        let _turn = self.zone_turn.lock().await;
        self.call("DELETE", &zone_path(zone), None).await.must(zone);
    }

    /// Writes records as a person would, each into the closest zone, replacing the set of that name
    /// and type.
    pub async fn put(&self, lines: &[impl AsRef<str>]) {
        let zones = self.zones().await;
        let mut by_zone: BTreeMap<&str, BTreeMap<_, Vec<Value>>> = BTreeMap::new();
        for line in lines {
            let [name, ttl, kind, data] = fields(line.as_ref());
            let set = (absolute(name), kind, ttl.parse::<u32>().expect("a TTL"));
            let records = by_zone
                .entry(closest_zone(&zones, name))
                .or_default()
                .entry(set)
                .or_default();
            records.push(json!({"content": data, "disabled": false}));
        }
        for (zone, sets) in by_zone {
            let sets = sets.into_iter().map(|((name, kind, ttl), records)| {
                json!({"name": name, "type": kind, "ttl": ttl, "changetype": "REPLACE", "records": records})
            });
            self.patch(zone, sets.collect()).await;
        }
    }

    /// Removes a record set from the closest zone.
    pub async fn remove(&self, name: &str, kind: &str) {
        self.remove_from(closest_zone(&self.zones().await, name), name, kind)
            .await;
    }

    pub async fn remove_from(&self, zone: &str, name: &str, kind: &str) {
        self.patch(
            zone,
            vec![json!({"name": absolute(name), "type": kind, "changetype": "DELETE"})],
        )
        .await;
    }

    /// Every record of the zone but its own SOA and NS, sorted.
    pub async fn records(&self, zone: &str) -> Vec<String> {
        let apex = absolute(zone);
        let stored = self.zone(zone).await;
        let mut lines = vec![];
        for set in items(&stored["rrsets"]) {
            let name = string(&set["name"]);
            let ttl = &set["ttl"];
            let kind = string(&set["type"]);
            if !(name == apex && matches!(kind, "SOA" | "NS")) {
                let line =
                    |record: &Value| format!("{name} {ttl} {kind} {}", string(&record["content"]));
                lines.extend(items(&set["records"]).iter().map(line));
            }
        }
        lines.sort();
        lines
    }

    /// [`PowerDns::records`] without ownership records of either format.
    pub async fn records_without_marks(&self, zone: &str) -> Vec<String> {
        self.records(zone)
            .await
            .into_iter()
            .filter(|line| !dns::is_mark(line))
            .collect()
    }

    /// See [`dns::answers`].
    pub async fn answers(&self, name: &str, kind: &str) -> Vec<String> {
        dns::answers(self.dns_address(), name, kind).await
    }

    async fn patch(&self, zone: &str, sets: Vec<Value>) {
        self.call("PATCH", &zone_path(zone), Some(json!({"rrsets": sets})))
            .await
            .must(zone);
    }

    async fn wait_until_up(&self) {
        self.process
            .came_up(|| async { self.call("GET", "/zones", None).await.result() })
            .await;
        self.process
            .came_up(|| dns::query(self.dns_address(), "up.invalid", "A"))
            .await;
    }
}

fn zone_path(zone: &str) -> String {
    format!("/zones/{}", absolute(zone))
}
