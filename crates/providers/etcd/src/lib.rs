//! CoreDNS, through the etcd that its `etcd` plugin reads.

mod client;
mod edit;
mod layout;

use std::collections::BTreeSet;
use std::time::Duration;

use secrecy::SecretString;
use serde_json::{Value, json};
use zonewright_core::{Capabilities, ChangeGroup, Claim, Name, RecordSet, RecordType};
use zonewright_http::{Egress, TlsOptions};
use zonewright_provider::{
    Drift, Error, ErrorKind, Provider, Receipt, Result, Snapshot, Version, Zone, ZoneDetails,
    async_trait,
};

use self::client::{Client, Range, Transaction, encode};
use self::edit::StoredKeys;
use self::layout::{Entry, Layout};
use zonewright_provider::sets;

const KEYS_PER_PAGE: usize = 2000;
/// etcd allows 128 operations by default, counted along each path of nested transactions. So this
/// many transactions fit in one, with this many operations each.
const MAX_OPERATIONS: usize = 64;

#[derive(Clone, Debug)]
pub struct Config {
    /// The members' client URLs.
    pub urls: Vec<String>,
    /// The plugin's `path`.
    pub prefix: String,
    /// If set, it is written into each key, and keys without it are passed over.
    pub owner: Option<String>,
    pub user: Option<User>,
    pub tls: TlsOptions,
    pub egress: Egress,
}

#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub password: SecretString,
}

impl Config {
    pub fn new(urls: Vec<String>) -> Self {
        Self {
            urls,
            prefix: "/skydns/".into(),
            owner: None,
            user: None,
            tls: TlsOptions::default(),
            egress: Egress::Open,
        }
    }
}

pub struct Etcd {
    client: Client,
    layout: Layout,
    capabilities: Capabilities,
}

/// A later revision on some key shows a write, and a change in the number of keys shows a delete.
struct StoreVersion {
    revision: u64,
    keys: u64,
}

impl StoreVersion {
    fn parse(version: &Version) -> Option<Self> {
        let (revision, keys) = version.0.split_once(':')?;
        Some(Self {
            revision: revision.parse().ok()?,
            keys: keys.parse().ok()?,
        })
    }

    fn version(&self) -> Version {
        Version(format!("{}:{}", self.revision, self.keys))
    }
}

/// The first key after all that start with `path` and a slash.
fn end_of(path: &str) -> String {
    encode(format!("{}0", path.trim_end_matches('/')))
}

fn partial_reply() -> Error {
    Error::new(
        ErrorKind::Unavailable,
        "etcd's reply lacks some of the keys that were asked for",
    )
}

impl Etcd {
    /// Checks the settings, and calls nobody.
    pub fn new(config: Config) -> Result<Self> {
        use RecordType::{A, Aaaa, Cname, Ptr, Txt};
        let capabilities = Capabilities {
            types: vec![A, Aaaa, Cname, Txt, Ptr],
            atomic: true,
            compare_and_swap: true,
            reads_names: true,
            adjusts: true,
            star_inside_label: true,
            max_changes: MAX_OPERATIONS,
            // A value costs at least 20, so a batch has fewer than `MAX_OPERATIONS` squared.
            max_bytes: 80_000,
            probe_every: Some(Duration::from_secs(10)),
            read_every: Duration::from_secs(600),
            ..Capabilities::basic()
        };
        // CoreDNS cleans its path in the same way.
        let segments = config
            .prefix
            .split('/')
            .filter(|segment| !segment.is_empty());
        let prefix = segments.fold("/".to_owned(), |prefix, segment| {
            format!("{prefix}{segment}/")
        });
        let layout = Layout {
            prefix,
            owner: config.owner.clone(),
        };
        Ok(Self {
            client: Client::new(config)?,
            layout,
            capabilities,
        })
    }

    /// Reads up to `MAX_OPERATIONS` names at one revision.
    async fn find(&self, names: &BTreeSet<&Name>) -> Result<StoredKeys> {
        let paths = names.iter().map(|name| self.layout.path(name));
        let reads: Vec<_> = paths
            .map(
                |path| json!({"request_range": {"key": encode(&path), "range_end": end_of(&path)}}),
            )
            .collect();
        let reply: Transaction = self.client.call("txn", &json!({"success": reads})).await?;
        let ranges: Vec<_> = reply
            .responses
            .into_iter()
            .filter_map(|response| response.response_range)
            .collect();
        if ranges.len() != names.len() || ranges.iter().any(|range| range.more) {
            return Err(partial_reply());
        }
        let mut found = StoredKeys {
            revision: reply.header.revision,
            ..StoredKeys::default()
        };
        for pair in ranges.into_iter().flat_map(|range| range.kvs) {
            found.unreadable.extend(
                self.layout
                    .unreadable(&pair)
                    .filter(|set| names.contains(&set.name)),
            );
            match self
                .layout
                .entry(&pair)
                .filter(|(_, entry)| names.contains(&entry.name))
            {
                Some((key, entry)) => {
                    found.entries.insert(key, entry);
                }
                None => {
                    found.passed_over.insert(pair.key);
                }
            }
        }
        Ok(found)
    }

    /// Writes, unless any of the names has been written to since `revision`. Gives the new
    /// revision.
    async fn commit(
        &self,
        names: &BTreeSet<&Name>,
        revision: u64,
        operations: &[Value],
    ) -> Result<u64> {
        let unchanged = names.iter().map(|name| self.layout.path(name)).map(|path| {
            json!({"key": encode(&path), "range_end": end_of(&path), "target": "MOD", "result": "LESS", "mod_revision": revision + 1})
        });
        let writes = operations
            .chunks(MAX_OPERATIONS)
            .map(|chunk| json!({"request_txn": {"success": chunk}}));
        let body =
            json!({"compare": Value::from_iter(unchanged), "success": Value::from_iter(writes)});
        let reply = self.client.write(&body).await?;
        let stale = || {
            Error::new(
                ErrorKind::Stale,
                "somebody else wrote to these names at the same time",
            )
        };
        reply
            .succeeded
            .then_some(reply.header.revision)
            .ok_or_else(stale)
    }
}

#[async_trait]
impl Provider for Etcd {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn list_zones(&self) -> Result<Vec<Zone>> {
        // Asks for nothing, but shows whether etcd answers and takes our credentials.
        self.client
            .call::<Range>("range", &json!({"key": encode(&self.layout.prefix)}))
            .await?;
        Ok(vec![sets::root_zone()])
    }

    async fn read(&self, _zone: &Zone) -> Result<Snapshot> {
        let prefix = &self.layout.prefix;
        let mut sets = Vec::new();
        let mut start = prefix.clone().into_bytes();
        let mut seen = None::<StoreVersion>;
        let listing = zonewright_http::ListingLimit::default();
        loop {
            let revision = seen.as_ref().map_or(0, |seen| seen.revision);
            let body = json!({"key": encode(&start), "range_end": end_of(prefix), "limit": KEYS_PER_PAGE, "revision": revision});
            let page: Range = self.client.call("range", &body).await?;
            let bytes = page
                .kvs
                .iter()
                .map(|pair| size_of::<RecordSet>() + pair.key.len() + pair.value.len());
            listing.count("etcd", bytes.sum())?;
            let seen = seen.get_or_insert(StoreVersion {
                revision: page.header.revision,
                keys: page.count,
            });
            for (_, entry) in page.kvs.iter().filter_map(|pair| self.layout.entry(pair)) {
                sets.extend(entry.sets());
            }
            sets.extend(
                page.kvs
                    .iter()
                    .filter_map(|pair| self.layout.unreadable(pair)),
            );
            // The count is of all keys from this page on.
            if (page.kvs.is_empty() || !page.more) && page.count > page.kvs.len() as u64 {
                return Err(partial_reply());
            }
            match page.kvs.last().filter(|_| page.more) {
                Some(last) => start = [&last.key[..], &[0]].concat(),
                None => {
                    return Ok(Snapshot {
                        sets: sets::merged(sets),
                        version: Some(seen.version()),
                    });
                }
            }
        }
    }

    async fn read_names(&self, _zone: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        let mut sets = Vec::new();
        for chunk in names.chunks(MAX_OPERATIONS) {
            let found = self.find(&chunk.iter().collect()).await?;
            sets.extend(
                found
                    .entries
                    .values()
                    .flat_map(Entry::sets)
                    .chain(found.unreadable),
            );
        }
        Ok(sets::merged(sets))
    }

    async fn probe(&self, _zone: &Zone, since: &Version) -> Result<Drift> {
        let Some(seen) = StoreVersion::parse(since) else {
            return Ok(Drift::Unknown);
        };
        let prefix = &self.layout.prefix;
        let body = json!({
            "key": encode(prefix), "range_end": end_of(prefix),
            "min_mod_revision": seen.revision + 1, "keys_only": true, "limit": 1,
        });
        let newer: Range = self.client.call("range", &body).await?;
        let is_quiet = newer.kvs.is_empty()
            && newer.count == seen.keys
            && newer.header.revision >= seen.revision;
        Ok(if is_quiet {
            Drift::None
        } else {
            Drift::Unknown
        })
    }

    async fn adjust(
        &self,
        _zone: &Zone,
        claims: &[(Name, Claim)],
    ) -> Result<Vec<Result<Claim, String>>> {
        Ok(claims
            .iter()
            .map(|(name, claim)| claim.iter().map(|set| edit::adjusted(name, set)).collect())
            .collect())
    }

    async fn apply(
        &self,
        _zone: &Zone,
        groups: &[ChangeGroup],
        seen: Option<&Version>,
    ) -> Result<Receipt> {
        let names = sets::changes(groups)
            .map(|change| &change.set().name)
            .collect();
        let found = self.find(&names).await?;
        let mut operations = Vec::new();
        let mut added_keys = 0;
        for (key, entry) in edit::edited(&self.layout, &found, groups)? {
            let before = found.entries.get(&key);
            if before == Some(&entry) {
                continue;
            }
            added_keys += i64::from(!entry.is_empty()) - i64::from(before.is_some());
            operations.push(match entry.is_empty() {
                true => json!({"request_delete_range": {"key": encode(key)}}),
                false => {
                    json!({"request_put": {"key": encode(key), "value": encode(Value::from(entry.fields).to_string())}})
                }
            });
        }
        let revision = self.commit(&names, found.revision, &operations).await?;
        let seen = seen
            .and_then(StoreVersion::parse)
            .filter(|seen| seen.revision + u64::from(!operations.is_empty()) == revision);
        let version = seen.map(|seen| {
            StoreVersion {
                revision,
                keys: seen.keys.saturating_add_signed(added_keys),
            }
            .version()
        });
        Ok(Receipt {
            version,
            ..Receipt::default()
        })
    }

    async fn describe_zone(&self, _zone: &Zone) -> Result<ZoneDetails> {
        Ok(ZoneDetails::default())
    }
}
