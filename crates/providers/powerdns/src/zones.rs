//! Configuring, describing and deleting zones.

use serde::Deserialize;
use serde_json::json;
use zonewright_core::{Change, ChangeGroup, Field, Rdata, RecordSet, RecordType};
use zonewright_http::Method;
use zonewright_provider::{Error, ErrorKind, Result, Soa, Zone, ZoneDetails, ZoneSettings};

use super::PowerDns;

pub(super) const APEX_TTL: u32 = 3600;
const SHA256_DIGEST: u32 = 2;

#[derive(Deserialize)]
struct Key {
    active: bool,
    published: Option<bool>,
    keytype: Option<String>,
    #[serde(default)]
    ds: Vec<String>,
}

impl PowerDns {
    /// An answer cached before a zone came or went would outlive it by up to a minute. That is not
    /// worth failing for.
    pub(super) async fn flush_cache(&self, zone: &Zone) {
        let request = self
            .api
            .request(Method::PUT, &["cache", "flush"])
            .query(&[("domain", zone.apex.fqdn())]);
        if let Err(error) = self
            .api
            .exchange(request)
            .await
            .and_then(zonewright_http::Reply::success)
        {
            tracing::debug!(zone = %zone.apex, %error, "PowerDNS's cache was not flushed");
        }
    }

    pub(super) async fn configure(&self, zone: &Zone, settings: &ZoneSettings) -> Result<()> {
        let at_apex = self.sets_at(zone, &zone.apex).await?;
        if soa_among(&at_apex).is_none() {
            let why = format!(
                "PowerDNS does not serve {}, which has no SOA record; add one there",
                zone.apex
            );
            return Err(Error::new(ErrorKind::Refused, why));
        }
        if !apex_changes(zone, &at_apex, settings).is_empty() {
            self.learn_facts(zone).await?;
            // The SOA is sent with its serial, which a write in between would leave behind.
            let _turn = self.turns.alone().await;
            let changes = apex_changes(zone, &self.sets_at(zone, &zone.apex).await?, settings);
            if !changes.is_empty() {
                let groups = [ChangeGroup::new(zone.apex.clone(), changes)];
                let reply = self.send_patch(zone, &groups).await?;
                self.take_patch_reply(zone, &groups, reply).await?;
            }
        }
        if let Some(signed) = settings.dnssec
            && self.get_without_sets(zone).await?.dnssec != Some(signed)
        {
            let _turn = self.turns.alone().await;
            self.api
                .call(
                    zone,
                    self.api
                        .zone_request(Method::PUT, zone)
                        .json(&json!({"dnssec": signed})),
                )
                .await?;
            self.flush_cache(zone).await;
        }
        Ok(())
    }

    pub(super) async fn describe(&self, zone: &Zone) -> Result<ZoneDetails> {
        let name_servers = zonewright_provider::sets::name_servers(
            &zone.apex,
            &self.sets_at(zone, &zone.apex).await?,
        );
        let creator = self.creator(zone).await?;
        let is_unsigned = self.get_without_sets(zone).await?.dnssec == Some(false);
        let ds = if is_unsigned {
            Vec::new()
        } else {
            self.ds(zone).await?
        };
        Ok(ZoneDetails {
            name_servers,
            ds,
            creator,
        })
    }

    /// SHA-256 digests, which every validator and registry takes, of the keys that sign the zone.
    async fn ds(&self, zone: &Zone) -> Result<Vec<Rdata>> {
        let request = self
            .api
            .request(Method::GET, &["zones", &zone.id, "cryptokeys"]);
        let keys: Vec<Key> = self.api.call(zone, request).await?.json()?;
        let mut all = Vec::new();
        for key in keys
            .iter()
            .filter(|key| key.active && key.published != Some(false))
        {
            let digests = key
                .ds
                .iter()
                .map(|ds| Rdata::from_stored(RecordType::Ds, ds));
            let sha256 = digests
                .filter(|ds| ds.fields().get(2).and_then(Field::number) == Some(SHA256_DIGEST));
            let sha256: Vec<_> = sha256.collect();
            // Leaving the key out would take its DS from the parent.
            if sha256.is_empty() && key.keytype.as_deref() != Some("zsk") {
                let why = format!(
                    "PowerDNS gives no SHA-256 DS for a key that signs {}",
                    zone.apex
                );
                return Err(Error::new(ErrorKind::Unavailable, why));
            }
            all.extend(sha256);
        }
        Ok(all)
    }

    pub(super) async fn delete(&self, zone: &Zone) -> Result<()> {
        let _turn = self.turns.alone().await;
        let reply = self
            .api
            .call(zone, self.api.zone_request(Method::DELETE, zone))
            .await?;
        super::api::ensure_written(&reply)?;
        self.facts.lock().remove(&zone.id);
        self.flush_cache(zone).await;
        Ok(())
    }
}

pub(super) fn soa_among(sets: &[RecordSet]) -> Option<&RecordSet> {
    sets.iter().find(|set| set.rtype == RecordType::Soa)
}

pub(super) fn name_servers(settings: &ZoneSettings) -> zonewright_core::Values {
    settings
        .name_servers
        .iter()
        .cloned()
        .map(Rdata::Target)
        .collect()
}

fn apex_changes(zone: &Zone, sets: &[RecordSet], settings: &ZoneSettings) -> Vec<Change> {
    let stored = |rtype| sets.iter().find(|set| set.rtype == rtype);
    let ns = (!settings.name_servers.is_empty()).then(|| {
        let ttl = stored(RecordType::Ns).map_or(APEX_TTL, |set| set.ttl);
        RecordSet::new(
            zone.apex.clone(),
            RecordType::Ns,
            ttl,
            name_servers(settings).iter().cloned(),
        )
    });
    let soa = settings
        .soa
        .as_ref()
        .zip(stored(RecordType::Soa))
        .map(|(wanted, stored)| edited_soa(stored, wanted));
    let differing = ns
        .into_iter()
        .chain(soa)
        .filter(|new| stored(new.rtype) != Some(new));
    differing
        .filter_map(|new| Change::between(stored(new.rtype).cloned(), Some(new)))
        .collect()
}

fn edited_soa(stored: &RecordSet, wanted: &Soa) -> RecordSet {
    let names = [&wanted.primary, &wanted.mailbox].map(|name| name.clone().map(Field::Name));
    let numbers = [
        None,
        wanted.refresh,
        wanted.retry,
        wanted.expire,
        wanted.negative_ttl,
    ]
    .map(|n| n.map(Field::U32));
    let old = stored.values.iter().flat_map(Rdata::fields);
    let fields = old
        .zip(names.into_iter().chain(numbers))
        .map(|(old, new)| new.unwrap_or_else(|| old.clone()));
    let ttl = wanted.ttl.unwrap_or(stored.ttl);
    RecordSet::new(
        stored.name.clone(),
        RecordType::Soa,
        ttl,
        [Rdata::Fields(fields.collect())],
    )
}
