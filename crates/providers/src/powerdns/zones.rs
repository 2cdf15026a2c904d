//! Creating, configuring and deleting zones.

use serde::Deserialize;
use serde_json::json;
use zonewright_core::{Change, ChangeGroup, Field, Name, Rdata, RecordSet, RecordType, short_hash};
use zonewright_net::{Method, StatusCode};
use zonewright_provider::{Error, ErrorKind, Result, Soa, Zone, ZoneDetails, ZoneSettings};

use super::PowerDns;
use super::api::failure;
use super::wire::ZoneInfo;

const CREATOR_NOTE: &str = "X-ZONEWRIGHT-CREATOR";
/// The primary server that PowerDNS names unless its `default-soa-content` is set.
const PLACEHOLDER_PRIMARY: &str = "a.misconfigured.dns.server.invalid";
const NS_TTL: u32 = 3600;
const SHA256_DIGEST: u32 = 2;

#[derive(Deserialize)]
struct Metadata {
    metadata: Vec<String>,
}

#[derive(Deserialize)]
struct Key {
    active: bool,
    published: Option<bool>,
    #[serde(default)]
    ds: Vec<String>,
}

impl PowerDns {
    pub(super) async fn create(&self, apex: &Name, settings: &ZoneSettings, creator: &str) -> Result<Zone> {
        if !settings.networks.is_empty() {
            return Err(Error::unsupported("private zones"));
        }
        // Only `account` is stored along with a new zone, and it holds 40 characters. It shows a repeated call that
        // the zone is the one that we made.
        let account = format!("zonewright-{}", short_hash([creator], 26));
        let info = self.create_or_find(apex, settings, &account).await?;
        let zone = info.zone();
        if info.account != account {
            return Ok(zone);
        }
        {
            let _turn = self.writing.lock().await;
            let note = self.api.request(Method::PUT, &["zones", &zone.id, "metadata", CREATOR_NOTE]);
            self.api.call(&zone, note.json(&json!({"metadata": [creator]}))).await?;
        }
        let mut settings = settings.clone();
        if let Some(first) = settings.name_servers.first()
            && self.has_placeholder_primary(&zone).await?
        {
            settings.soa.get_or_insert_default().primary.get_or_insert(first.clone());
        }
        self.configure(&zone, &settings).await?;
        self.flush_cache(&zone).await;
        Ok(zone)
    }

    async fn create_or_find(&self, apex: &Name, settings: &ZoneSettings, account: &str) -> Result<ZoneInfo> {
        let name_servers: Vec<_> = name_servers(settings).iter().map(Rdata::to_string).collect();
        let body = json!({"name": apex.fqdn(), "kind": "Native", "nameservers": name_servers, "account": account});
        let _turn = self.writing.lock().await;
        let reply = self.api.exchange(self.api.request(Method::POST, &["zones"]).json(&body)).await?;
        match reply.status {
            StatusCode::CREATED => {
                let info: ZoneInfo = reply.json()?;
                self.facts.lock().remove(&info.id);
                Ok(info)
            }
            StatusCode::CONFLICT => self.api.zones(Some(apex)).await?.pop().ok_or_else(|| failure(&reply)),
            _ => Err(failure(&reply)),
        }
    }

    async fn has_placeholder_primary(&self, zone: &Zone) -> Result<bool> {
        let sets = self.sets_at(zone, &zone.apex).await?;
        let soa = sets.iter().find(|set| set.rtype == RecordType::Soa);
        let primary = soa.and_then(|soa| soa.values.first()?.fields().first()?.name());
        Ok(primary.is_some_and(|primary| primary.as_str() == PLACEHOLDER_PRIMARY))
    }

    /// An answer cached before a zone came or went would outlive it by up to a minute. That is not worth failing for.
    async fn flush_cache(&self, zone: &Zone) {
        let request = self.api.request(Method::PUT, &["cache", "flush"]).query(&[("domain", zone.apex.fqdn())]);
        if let Err(error) = self.api.exchange(request).await.and_then(zonewright_net::Reply::success) {
            tracing::debug!(zone = %zone.apex, %error, "PowerDNS's cache was not flushed");
        }
    }

    pub(super) async fn configure(&self, zone: &Zone, settings: &ZoneSettings) -> Result<()> {
        if !settings.name_servers.is_empty() || settings.soa.is_some() {
            self.learn_facts(zone).await?;
            // The SOA is sent with its serial, which a write in between would leave behind.
            let _turn = self.writing.lock().await;
            let changes = apex_changes(zone, &self.sets_at(zone, &zone.apex).await?, settings);
            if !changes.is_empty() {
                self.patch(zone, &[ChangeGroup::new(zone.apex.clone(), changes)]).await?;
            }
        }
        if let Some(signed) = settings.dnssec
            && self.get_without_sets(zone).await?.dnssec != signed
        {
            let _turn = self.writing.lock().await;
            self.api.call(zone, self.api.zone_request(Method::PUT, zone).json(&json!({"dnssec": signed}))).await?;
            self.flush_cache(zone).await;
        }
        Ok(())
    }

    pub(super) async fn describe(&self, zone: &Zone) -> Result<ZoneDetails> {
        let name_servers = crate::sets::name_servers(&zone.apex, &self.sets_at(zone, &zone.apex).await?);
        let note = self.api.request(Method::GET, &["zones", &zone.id, "metadata", CREATOR_NOTE]);
        let creator = self.api.call(zone, note).await?.json::<Metadata>()?.metadata.pop();
        let ds = if self.get_without_sets(zone).await?.dnssec { self.ds(zone).await? } else { Vec::new() };
        Ok(ZoneDetails { name_servers, ds, creator })
    }

    /// SHA-256 digests, which every validator and registry takes, of the keys that sign the zone.
    async fn ds(&self, zone: &Zone) -> Result<Vec<Rdata>> {
        let request = self.api.request(Method::GET, &["zones", &zone.id, "cryptokeys"]);
        let keys: Vec<Key> = self.api.call(zone, request).await?.json()?;
        let signing = keys.iter().filter(|key| key.active && key.published != Some(false));
        let all = signing.flat_map(|key| &key.ds).map(|ds| Rdata::from_stored(RecordType::Ds, ds));
        Ok(all.filter(|ds| ds.fields().get(2).and_then(Field::number) == Some(SHA256_DIGEST)).collect())
    }

    pub(super) async fn delete(&self, zone: &Zone) -> Result<()> {
        let _turn = self.writing.lock().await;
        match self.api.call(zone, self.api.zone_request(Method::DELETE, zone)).await {
            Err(error) if error.kind != ErrorKind::NoSuchZone => return Err(error),
            _ => self.facts.lock().remove(&zone.id),
        };
        self.flush_cache(zone).await;
        Ok(())
    }
}

fn name_servers(settings: &ZoneSettings) -> zonewright_core::Values {
    settings.name_servers.iter().cloned().map(Rdata::Target).collect()
}

fn apex_changes(zone: &Zone, sets: &[RecordSet], settings: &ZoneSettings) -> Vec<Change> {
    let stored = |rtype| sets.iter().find(|set| set.rtype == rtype);
    let ns = (!settings.name_servers.is_empty()).then(|| {
        let ttl = stored(RecordType::Ns).map_or(NS_TTL, |set| set.ttl);
        RecordSet::new(zone.apex.clone(), RecordType::Ns, ttl, name_servers(settings).iter().cloned())
    });
    let soa = settings.soa.as_ref().zip(stored(RecordType::Soa)).map(|(wanted, stored)| edited_soa(stored, wanted));
    let differing = ns.into_iter().chain(soa).filter(|new| stored(new.rtype) != Some(new));
    differing.filter_map(|new| Change::between(stored(new.rtype).cloned(), Some(new))).collect()
}

fn edited_soa(stored: &RecordSet, wanted: &Soa) -> RecordSet {
    let names = [&wanted.primary, &wanted.mailbox].map(|name| name.clone().map(Field::Name));
    let numbers = [None, wanted.refresh, wanted.retry, wanted.expire, wanted.negative_ttl].map(|n| n.map(Field::U32));
    let old = stored.values.iter().flat_map(Rdata::fields);
    let fields = old.zip(names.into_iter().chain(numbers)).map(|(old, new)| new.unwrap_or_else(|| old.clone()));
    let ttl = wanted.ttl.unwrap_or(stored.ttl);
    RecordSet::new(stored.name.clone(), RecordType::Soa, ttl, [Rdata::Fields(fields.collect())])
}
