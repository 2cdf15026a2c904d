//! PowerDNS Authoritative, through its HTTP API.

mod api;
mod creation;
mod facts;
mod hidden;
mod lua;
mod turns;
mod wire;
mod zones;

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use secrecy::SecretString;
use zonewright_core::rdata::Field;
use zonewright_core::{AliasSupport, Capabilities, ChangeGroup, Name, RecordSet, RecordType};
use zonewright_core::{Change, Rdata};
use zonewright_http::{Egress, Method, TlsOptions};
use zonewright_provider::{
    Drift, Error, ErrorKind, Provider, Receipt, Result, Snapshot, Version, Zone, ZoneDetails,
    ZoneSettings, async_trait,
};

use self::api::Api;
use self::facts::ZoneFacts;
pub use self::lua::LuaOptions;
use self::wire::{OutgoingSet, Patch, StoredSet, ZoneInfo};
use zonewright_provider::sets;

#[derive(Clone, Debug)]
pub struct Config {
    /// Where the web server listens. A path in it is kept as a prefix.
    pub url: String,
    pub server_id: String,
    pub api_key: SecretString,
    pub tls: TlsOptions,
    pub egress: Egress,
    pub lua: LuaOptions,
}

impl Config {
    pub fn new(url: impl Into<String>, api_key: impl Into<SecretString>) -> Self {
        Self {
            url: url.into(),
            server_id: "localhost".into(),
            api_key: api_key.into(),
            tls: TlsOptions::default(),
            egress: Egress::Open,
            lua: LuaOptions::default(),
        }
    }
}

pub struct PowerDns {
    api: Api,
    capabilities: Capabilities,
    lua: LuaOptions,
    /// The server was not found to have LUA records off.
    has_lua: AtomicBool,
    /// By zone id.
    facts: Mutex<HashMap<String, ZoneFacts>>,
    /// The server's zones, and when they were listed.
    listed: tokio::sync::Mutex<Option<(std::time::Instant, Vec<Zone>)>>,
    turns: turns::Turns,
}

impl PowerDns {
    /// Checks the settings, and calls nobody.
    pub fn new(config: Config) -> Result<Self> {
        let capabilities = Capabilities {
            types: RecordType::publishable().collect(),
            generic_types: true,
            alias: AliasSupport::Record,
            atomic: true,
            reads_names: true,
            steering: config.lua.support(),
            creates_zones: true,
            dnssec: true,
            // A byte takes up to five in JSON (`\\255`), and a set 90 more. That is under the
            // default limit of 2 MiB.
            max_changes: 2000,
            max_bytes: 330_000,
            probe_every: Some(Duration::from_secs(10)),
            read_every: Duration::from_secs(300),
            ..Capabilities::basic()
        };
        Ok(Self {
            lua: config.lua.clone(),
            has_lua: false.into(),
            api: Api::new(config)?,
            capabilities,
            facts: Mutex::default(),
            listed: Default::default(),
            turns: turns::Turns::default(),
        })
    }

    async fn get(&self, zone: &Zone, query: &[(&str, &str)]) -> Result<ZoneInfo> {
        self.api
            .call(zone, self.api.zone_request(Method::GET, zone).query(query))
            .await?
            .json()
    }

    async fn get_without_sets(&self, zone: &Zone) -> Result<ZoneInfo> {
        self.get(zone, &[("rrsets", "false")]).await
    }

    /// The sets that have enabled records at the name.
    async fn sets_at(&self, zone: &Zone, name: &Name) -> Result<Vec<RecordSet>> {
        let stored = take_sets(&mut self.get(zone, &[("rrset_name", &name.fqdn())]).await?)?;
        // Old releases ignore the filter, and some add the comments of the whole zone as sets
        // without records.
        Ok(stored
            .into_iter()
            .map(|stored| stored.set)
            .filter(|set| set.name == *name && !set.values.is_empty())
            .collect())
    }

    /// A zone that is made anew can come to the same serial. So now and then, a probe also looks
    /// for a name that the zone had.
    async fn has_lost_its_witness(&self, zone: &Zone) -> Result<bool> {
        let witness = self
            .facts
            .lock()
            .get_mut(&zone.id)
            .and_then(ZoneFacts::witness_if_due);
        let Some(name) = witness else {
            return Ok(false);
        };
        Ok(self.sets_at(zone, &name).await?.is_empty())
    }

    async fn learn_facts(&self, zone: &Zone) -> Result<()> {
        let is_known = self.facts.lock().contains_key(&zone.id);
        if is_known {
            Ok(())
        } else {
            self.read(zone).await.map(drop)
        }
    }

    fn facts(&self, zone: &Zone) -> MappedMutexGuard<'_, ZoneFacts> {
        MutexGuard::map(self.facts.lock(), |facts| {
            facts.entry(zone.id.clone()).or_default()
        })
    }

    /// Gives the new serial, if the reply tells it. The caller has learnt the facts.
    async fn patch(&self, zone: &Zone, groups: &[ChangeGroup]) -> Result<Option<u32>> {
        let reply = self.turns.run(|| self.send_patch(zone, groups)).await?;
        self.take_patch_reply(zone, groups, reply).await
    }

    /// The caller holds a turn.
    async fn send_patch(
        &self,
        zone: &Zone,
        groups: &[ChangeGroup],
    ) -> Result<zonewright_http::Reply> {
        let request = {
            let facts = self.facts(zone);
            if facts.is_secondary {
                let why = format!(
                    "{} is a secondary zone in PowerDNS; write to its primary server",
                    zone.apex
                );
                return Err(Error::new(ErrorKind::Unsupported, why));
            }
            let rrsets = sets::deletes_first(groups)
                .map(|change| OutgoingSet::new(change, facts.disabled_in(change.set())));
            self.api.zone_request(Method::PATCH, zone).json(&Patch {
                rrsets: rrsets.collect(),
            })
        };
        self.api.exchange(request).await
    }

    async fn take_patch_reply(
        &self,
        zone: &Zone,
        groups: &[ChangeGroup],
        reply: zonewright_http::Reply,
    ) -> Result<Option<u32>> {
        let reply = self.api.check(zone, reply).await?;
        api::ensure_written(&reply)?;
        let mut facts = self.facts(zone);
        for change in sets::changes(groups) {
            facts.note(change);
        }
        Ok(reply
            .header("X-PDNS-New-Serial")
            .and_then(|serial| serial.parse().ok()))
    }
}

/// PowerDNS 4.7 on LMDB dies of an empty CAA value, and garbles an empty URI.
fn refuse_empty_tail(set: &RecordSet) -> Result<()> {
    let is_empty =
        |value: &Rdata| matches!(value.fields(), [.., Field::Tail(text)] if text.is_empty());
    if set.values.iter().any(is_empty) {
        Err(sets::refusal(set, "PowerDNS cannot store an empty value"))
    } else {
        Ok(())
    }
}

fn take_sets(zone: &mut ZoneInfo) -> Result<Vec<StoredSet>> {
    zone.rrsets.take().ok_or_else(|| {
        Error::new(
            ErrorKind::Unavailable,
            "PowerDNS sent a zone without its records",
        )
    })
}

#[async_trait]
impl Provider for PowerDns {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn list_zones(&self) -> Result<Vec<Zone>> {
        Ok(self
            .api
            .zones(None)
            .await?
            .iter()
            .map(ZoneInfo::zone)
            .collect())
    }

    async fn find_zones(&self, apex: &Name) -> Result<Vec<Zone>> {
        Ok(self
            .api
            .zones(Some(apex))
            .await?
            .iter()
            .map(ZoneInfo::zone)
            .collect())
    }

    /// PowerDNS 5 names a zone's variants `example.com..variant`, so no search for the domain
    /// finds them.
    async fn find_zone_by_id(&self, apex: &Name, id: &str) -> Result<Option<Zone>> {
        if !id.to_ascii_lowercase().starts_with(&format!("{apex}..")) {
            return Ok(self
                .find_zones(apex)
                .await?
                .into_iter()
                .find(|zone| zone.is_known_as(id)));
        }
        let variant = self
            .list_zones()
            .await?
            .into_iter()
            .find(|zone| zone.is_known_as(id));
        Ok(variant.map(|zone| Zone {
            apex: apex.clone(),
            ..zone
        }))
    }

    async fn read(&self, zone: &Zone) -> Result<Snapshot> {
        let mut info = self.get(zone, &[]).await?;
        let mut stored = take_sets(&mut info)?;
        stored.retain(|stored| !stored.set.values.is_empty() || !stored.disabled.is_empty());
        *self.facts(zone) = ZoneFacts::new(&info, &stored);
        let sets = lua::unfold(stored.into_iter().map(|stored| stored.set).collect());
        Ok(Snapshot {
            sets,
            version: Some(info.version()),
        })
    }

    async fn read_names(&self, zone: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        self.learn_facts(zone).await?;
        let mut found = Vec::new();
        for name in names.iter().filter(|name| name.is_within(&zone.apex)) {
            let enabled = self.sets_at(zone, name).await?;
            let facts = self.facts(zone);
            found.extend(
                facts
                    .disabled_at(name)
                    .filter(|set| enabled.iter().all(|other| other.rtype != set.rtype)),
            );
            found.extend(enabled);
        }
        Ok(lua::unfold(found))
    }

    async fn probe(&self, zone: &Zone, since: &Version) -> Result<Drift> {
        let info = self.get_without_sets(zone).await?;
        if self.has_lost_its_witness(zone).await? {
            return Ok(Drift::Unknown);
        }
        let is_blind_too_long = !info.serial_counts_writes()
            && self
                .facts
                .lock()
                .get(&zone.id)
                .is_none_or(ZoneFacts::is_read_due);
        Ok(if info.version() != *since || is_blind_too_long {
            Drift::Unknown
        } else {
            Drift::None
        })
    }

    async fn apply(
        &self,
        zone: &Zone,
        groups: &[ChangeGroup],
        seen: Option<&Version>,
    ) -> Result<Receipt> {
        sets::changes(groups).try_for_each(|change| sets::check(zone, change))?;
        sets::changes(groups)
            .filter_map(Change::after)
            .try_for_each(refuse_empty_tail)?;
        self.learn_facts(zone).await?;
        self.refuse_hidden_names(zone, groups).await?;
        let folded = self.fold(zone, groups).await?;
        let serial = self
            .patch(zone, folded.as_ref().map_or(groups, std::slice::from_ref))
            .await?;
        let next = seen.and_then(|seen| seen.0.parse::<u32>().ok()?.checked_add(1));
        // A proxy may drop the header. The serial is then taken to be the next, and a probe shows
        // if it is not.
        let is_next = self.facts(zone).serial_counts_writes
            && serial.is_none_or(|serial| Some(serial) == next);
        let version = next
            .filter(|_| is_next)
            .map(|serial| Version(serial.to_string()));
        Ok(Receipt {
            version,
            ..Receipt::default()
        })
    }

    async fn create_zone(
        &self,
        apex: &Name,
        settings: &ZoneSettings,
        creator: &str,
    ) -> Result<Zone> {
        self.create(apex, settings, creator).await
    }

    async fn finish_zone(&self, zone: &Zone, settings: &ZoneSettings, creator: &str) -> Result<()> {
        self.finish(zone, settings, creator).await
    }

    async fn configure_zone(&self, zone: &Zone, settings: &ZoneSettings) -> Result<()> {
        self.configure(zone, settings).await
    }

    async fn describe_zone(&self, zone: &Zone) -> Result<ZoneDetails> {
        self.describe(zone).await
    }

    async fn delete_zone(&self, zone: &Zone) -> Result<()> {
        self.delete(zone).await
    }
}
