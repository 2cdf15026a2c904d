//! Any server that takes dynamic updates by RFC 2136, such as BIND.

mod connection;
mod known_names;
mod lookup;
mod prerequisites;
mod transfer;
mod tsig;
mod update;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use zonewright_core::{
    Capabilities, ChangeGroup, Claim, Name, Properties, RecordSet, RecordType, WantedSet,
};
use zonewright_core::{Change, Rdata};
use zonewright_http::{Egress, Tls, TlsOptions};
use zonewright_provider::ZoneSettings;
use zonewright_provider::{
    Drift, Error, ErrorKind, Provider, Receipt, Result, Snapshot, Version, Zone, ZoneDetails,
    async_trait,
};

use self::connection::Connection;
pub use self::connection::Server;
use self::known_names::KnownNames;
pub use self::tsig::TsigKey;

/// Which server an update goes to first. Reads stay with one server for as long as it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Balancing {
    /// The one that reads go to.
    Failover,
    RoundRobin,
    Random,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub servers: Vec<Server>,
    /// What `list_zones` gives, since DNS has no way to list them.
    pub zones: Vec<Name>,
    /// `None` sends everything unsigned.
    pub key: Option<TsigKey>,
    /// Whether zones may be transferred. If not, only the names that are wanted can be seen.
    pub transfers: bool,
    /// `None` is plain TCP.
    pub tls: Option<TlsOptions>,
    pub balancing: Balancing,
    pub default_ttl: u32,
    /// Lower TTLs are raised to this.
    pub min_ttl: u32,
    pub max_changes: usize,
    pub egress: Egress,
}

impl Config {
    pub fn new(servers: Vec<Server>, key: Option<TsigKey>) -> Self {
        let Capabilities {
            default_ttl,
            max_changes,
            ..
        } = Capabilities::basic();

        Self {
            servers,
            zones: Vec::new(),
            key,
            transfers: true,
            tls: None,
            balancing: Balancing::Failover,
            default_ttl,
            min_ttl: 0,
            max_changes,
            egress: Egress::Open,
        }
    }
}

pub struct Rfc2136 {
    config: Config,
    tls: Option<Tls>,
    capabilities: Capabilities,
    /// The server that last answered a read.
    preferred: AtomicUsize,
    updates: AtomicUsize,
    /// By apex, where transfers are off.
    known_names: Mutex<HashMap<Name, Arc<tokio::sync::Mutex<KnownNames>>>>,
}

/// Servers that all take updates count their serials apart, so a version names its server.
fn version(server: usize, serial: u32) -> Version {
    Version(format!("{server}:{serial}"))
}

fn serial_of(version: &Version, server: usize) -> Option<u32> {
    version.0.strip_prefix(&format!("{server}:"))?.parse().ok()
}

fn zone_at(apex: &Name) -> Zone {
    Zone {
        id: apex.fqdn(),
        apex: apex.clone(),
        private: false,
    }
}

/// Shows that the server has the zone, and answers our queries for it.
async fn queried_serial(connection: &mut Connection<'_>, apex: &Name) -> Result<u32> {
    let why = || format!("it refuses queries for {apex}; permit them, or turn transfers on");
    connection
        .serial(apex)
        .await?
        .ok_or_else(|| Error::new(ErrorKind::Credentials, why()))
}

impl Rfc2136 {
    /// Checks the settings, and calls nobody.
    pub fn new(config: Config) -> Result<Self> {
        if config.servers.is_empty() {
            return Err(Error::new(ErrorKind::Refused, "no name server is given"));
        }
        let capabilities = Capabilities {
            // BIND takes a DNSKEY at the apex as an order to sign, and fails the update for lack of
            // the private key.
            types: Capabilities::basic()
                .types
                .into_iter()
                .filter(|rtype| *rtype != RecordType::Dnskey)
                .collect(),
            atomic: true,
            compare_and_swap: true,
            // Without transfers, a type that we do not ask for by name could not be found again.
            generic_types: config.transfers,
            reads_names: !config.transfers,
            lists_zone: config.transfers,
            adjusts: config.min_ttl > 0,
            star_inside_label: true,
            default_ttl: config.default_ttl.max(config.min_ttl),
            max_changes: config.max_changes,
            // A new set is named three times, twice in prerequisites, and a message holds 65,535
            // bytes.
            max_bytes: 21_000,
            probe_every: Some(Duration::from_secs(10)),
            read_every: Duration::from_secs(600),
            ..Capabilities::basic()
        };
        if !config.transfers {
            tracing::warn!(
                "zone transfers are off, so names that stopped being wanted before this start are \
                 not removed"
            );
        }
        let tls = config
            .tls
            .as_ref()
            .map(Tls::new)
            .transpose()?
            .map(|tls| tls.with_alpn("dot"));
        Ok(Self {
            config,
            tls,
            capabilities,
            preferred: 0.into(),
            updates: 0.into(),
            known_names: Mutex::default(),
        })
    }

    /// Some sets of the zone, its own NS among them. A server that answers no query is read whole.
    async fn with_apex_name_servers(&self, zone: &Zone) -> Result<Vec<RecordSet>> {
        self.on_any_server(self.reader(), |mut connection, server| async move {
            match connection.serial(&zone.apex).await? {
                Some(_) => Ok(connection.query(&zone.apex, RecordType::Ns).await?.answers),
                None => Ok(self.read_from(connection, server, zone).await?.sets),
            }
        })
        .await
    }

    /// Tries each server in turn, from `first`. Prerequisites make it safe to repeat an update that
    /// may have landed.
    async fn on_any_server<'a, T, F>(
        &'a self,
        first: usize,
        job: impl Fn(Connection<'a>, usize) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let Config {
            servers,
            egress,
            key,
            ..
        } = &self.config;
        let mut failures = Vec::new();
        for index in (0..servers.len()).map(|step| (first + step) % servers.len()) {
            let outcome =
                match Connection::open(&servers[index], egress, self.tls.as_ref(), key.as_ref())
                    .await
                {
                    Ok(connection) => job(connection, index).await,
                    Err(error) => Err(error),
                };
            match outcome.map_err(|error| Error {
                message: format!("{}: {error}", servers[index]),
                ..error
            }) {
                Err(error) if !matches!(error.kind, ErrorKind::Refused | ErrorKind::Stale) => {
                    failures.push(error)
                }
                outcome => return outcome,
            }
            // So that a call which runs out of time does not leave the next one to wait for the
            // same server.
            let _ = self.preferred.compare_exchange(
                index,
                (index + 1) % servers.len(),
                Ordering::Relaxed,
                Ordering::Relaxed,
            );
        }
        // A zone is missing only if every server says so.
        let kinds = [
            ErrorKind::Unavailable,
            ErrorKind::Credentials,
            ErrorKind::NoSuchZone,
        ];
        let kind = kinds
            .into_iter()
            .find(|kind| failures.iter().any(|error| error.kind == *kind));
        let messages: Vec<_> = failures.into_iter().map(|error| error.message).collect();
        Err(Error::new(
            kind.unwrap_or(ErrorKind::Unavailable),
            messages.join("; "),
        ))
    }

    fn reader(&self) -> usize {
        self.preferred.load(Ordering::Relaxed)
    }

    fn writer(&self) -> usize {
        match self.config.balancing {
            Balancing::Failover => self.reader(),
            Balancing::RoundRobin => {
                self.updates.fetch_add(1, Ordering::Relaxed) % self.config.servers.len()
            }
            Balancing::Random => fastrand::usize(..self.config.servers.len()),
        }
    }

    /// `None` where transfers show the whole zone.
    fn known_names(&self, zone: &Zone) -> Option<Arc<tokio::sync::Mutex<KnownNames>>> {
        (!self.config.transfers).then(|| {
            self.known_names
                .lock()
                .entry(zone.apex.clone())
                .or_default()
                .clone()
        })
    }

    async fn read_from(
        &self,
        mut connection: Connection<'_>,
        server: usize,
        zone: &Zone,
    ) -> Result<Snapshot> {
        let (sets, serial) = match self.known_names(zone) {
            None => transfer::whole(&mut connection, &zone.apex).await?,
            Some(known) => {
                let mut known = known.lock().await;
                let serial = queried_serial(&mut connection, &zone.apex).await?;
                (
                    known
                        .read_all(&mut connection, &zone.apex, (server, serial))
                        .await?,
                    serial,
                )
            }
        };
        Ok(Snapshot {
            sets,
            version: Some(version(server, serial)),
        })
    }

    async fn probe_at(
        &self,
        mut connection: Connection<'_>,
        server: usize,
        zone: &Zone,
        since: &Version,
    ) -> Result<Drift> {
        let Some(since) = serial_of(since, server) else {
            return Ok(Drift::Unknown);
        };
        if connection.serial(&zone.apex).await? == Some(since) {
            return Ok(Drift::None);
        }
        if !self.config.transfers {
            return Ok(Drift::Unknown);
        }
        Ok(
            match transfer::steps(&mut connection, &zone.apex, since).await? {
                Some((_, serial)) if serial == since => Drift::None,
                Some((steps, serial)) => Drift::Steps(steps, version(server, serial)),
                None => Drift::Unknown,
            },
        )
    }
}

#[async_trait]
impl Provider for Rfc2136 {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn list_zones(&self) -> Result<Vec<Zone>> {
        if self.config.zones.is_empty() {
            // With no zone to read, only this shows whether a server answers and knows our key. Any
            // code will do.
            self.on_any_server(self.reader(), |mut connection, _| async move {
                connection.greet().await
            })
            .await?;
        }
        Ok(self.config.zones.iter().map(zone_at).collect())
    }

    async fn find_zones(&self, apex: &Name) -> Result<Vec<Zone>> {
        match self
            .on_any_server(self.reader(), |mut connection, _| async move {
                connection.serial(apex).await
            })
            .await
        {
            Err(error) if error.kind == ErrorKind::NoSuchZone => Ok(Vec::new()),
            outcome => outcome.map(|_| vec![zone_at(apex)]),
        }
    }

    async fn read(&self, zone: &Zone) -> Result<Snapshot> {
        self.on_any_server(self.reader(), |connection, server| {
            self.read_from(connection, server, zone)
        })
        .await
    }

    async fn read_names(&self, zone: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        let known = &self
            .known_names(zone)
            .ok_or_else(|| Error::unsupported("reading single names beside transfers"))?;
        self.on_any_server(self.reader(), |mut connection, _| async move {
            let mut known = known.lock().await;
            queried_serial(&mut connection, &zone.apex).await?;
            known.read(&mut connection, &zone.apex, names).await
        })
        .await
    }

    async fn probe(&self, zone: &Zone, since: &Version) -> Result<Drift> {
        self.on_any_server(self.reader(), |connection, server| {
            self.probe_at(connection, server, zone, since)
        })
        .await
    }

    async fn adjust(
        &self,
        _zone: &Zone,
        claims: &[(Name, Claim)],
    ) -> Result<Vec<Result<Claim, String>>> {
        let raised = |set: &WantedSet| WantedSet {
            ttl: set.ttl.map(|ttl| ttl.max(self.config.min_ttl)),
            properties: Properties::default(),
            ..set.clone()
        };
        Ok(claims
            .iter()
            .map(|(_, claim)| Ok(claim.iter().map(raised).collect()))
            .collect())
    }

    async fn apply(
        &self,
        zone: &Zone,
        groups: &[ChangeGroup],
        seen: Option<&Version>,
    ) -> Result<Receipt> {
        let request = &update::message(zone, groups)?;
        // Held throughout, or a read for another DNSZone could take the names for current just
        // before the write.
        let mut known = match self.known_names(zone) {
            Some(known) => Some(known.lock_owned().await),
            None => None,
        };
        if let Some(known) = &mut known {
            known.note_write(groups);
        }
        let is_in_doubt = &AtomicBool::new(false);
        let sent = self.on_any_server(self.writer(), |mut connection, server| async move {
            update::send(&mut connection, &zone.apex, request.clone())
                .await
                .inspect_err(|error| {
                    is_in_doubt.fetch_or(error.kind == ErrorKind::Unavailable, Ordering::Relaxed);
                })?;
            let next = seen
                .and_then(|seen| serial_of(seen, server))
                .map(|serial| serial.wrapping_add(1));
            // The update has landed, whatever becomes of this query.
            let now = if next.is_some() {
                connection.serial(&zone.apex).await.ok().flatten()
            } else {
                None
            };
            Ok(now.filter(|_| now == next).map(|serial| (server, serial)))
        });
        // What one server has not answered may still land, whatever the next one says to it.
        let reached = sent
            .await
            .map_err(|error| match is_in_doubt.load(Ordering::Relaxed) {
                true => Error {
                    kind: ErrorKind::Unavailable,
                    ..error
                },
                false => error,
            })?;
        if let Some((known, serial)) = known.as_mut().zip(reached) {
            known.advance(serial);
        }
        Ok(Receipt {
            version: reached.map(|(server, serial)| version(server, serial)),
            ..Receipt::default()
        })
    }

    async fn configure_zone(&self, zone: &Zone, settings: &ZoneSettings) -> Result<()> {
        if settings.soa.is_some() || settings.dnssec.is_some() {
            return Err(Error::unsupported("setting a zone's SOA or DNSSEC"));
        }
        if settings.name_servers.is_empty() {
            return Ok(());
        }
        let at_apex = self.with_apex_name_servers(zone).await?;
        let old = at_apex
            .into_iter()
            .find(|set| set.rtype == RecordType::Ns && set.name == zone.apex);
        let old = old.ok_or_else(|| {
            Error::new(ErrorKind::Unavailable, "it shows no NS records at the apex")
        })?;
        let values = settings
            .name_servers
            .iter()
            .cloned()
            .map(Rdata::Target)
            .collect();
        let new = RecordSet {
            values,
            ..old.clone()
        };
        if new == old {
            return Ok(());
        }
        let change = Change::Update { old, new };
        self.apply(
            zone,
            &[ChangeGroup::new(zone.apex.clone(), vec![change])],
            None,
        )
        .await
        .map(drop)
    }

    async fn describe_zone(&self, zone: &Zone) -> Result<ZoneDetails> {
        let sets = self.with_apex_name_servers(zone).await?;
        ZoneDetails::served_by(
            zone,
            zonewright_provider::sets::name_servers(&zone.apex, &sets),
        )
    }
}
