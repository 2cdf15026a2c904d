//! Making a zone, which takes several calls, and finishing one whose making was cut short.

use serde::Deserialize;
use serde_json::json;
use zonewright_core::{Change, ChangeGroup, Name, Rdata, RecordSet, RecordType, short_hash};
use zonewright_http::{Method, StatusCode};
use zonewright_provider::{Error, Result, Zone, ZoneSettings};

use super::PowerDns;
use super::api::failure;
use super::wire::ZoneInfo;
use super::zones::{APEX_TTL, name_servers, soa_among};

const CREATOR_NOTE: &str = "X-ZONEWRIGHT-CREATOR";
/// The primary server that PowerDNS names unless its `default-soa-content` is set.
const PLACEHOLDER_PRIMARY: &str = "a.misconfigured.dns.server.invalid";

#[derive(Deserialize)]
struct Metadata {
    metadata: Vec<String>,
}

/// Only `account` is stored along with a new zone, so it alone shows whose a half-made zone is. It
/// holds 40 characters.
fn account_of(creator: &str) -> String {
    format!("zonewright-{}", short_hash([creator], 26))
}

impl PowerDns {
    pub(super) async fn create(
        &self,
        apex: &Name,
        settings: &ZoneSettings,
        creator: &str,
    ) -> Result<Zone> {
        if !settings.networks.is_empty() {
            return Err(Error::unsupported("private zones"));
        }
        let zone = self
            .create_or_find(apex, settings, &account_of(creator))
            .await?
            .zone();
        self.finish(&zone, settings, creator).await?;
        Ok(zone)
    }

    /// The note is written last, so a zone that has it is complete.
    pub(super) async fn finish(
        &self,
        zone: &Zone,
        settings: &ZoneSettings,
        creator: &str,
    ) -> Result<()> {
        if self.get_without_sets(zone).await?.account != account_of(creator)
            || self.creator(zone).await?.is_some()
        {
            return Ok(());
        }
        let mut settings = settings.clone();
        let soa = self.soa_or_default(zone).await?;
        let primary = soa
            .values
            .first()
            .and_then(|value| value.fields().first()?.name());
        if let Some(first) = settings.name_servers.first()
            && primary.is_some_and(|primary| primary.as_str() == PLACEHOLDER_PRIMARY)
        {
            settings
                .soa
                .get_or_insert_default()
                .primary
                .get_or_insert(first.clone());
        }
        self.configure(zone, &settings).await?;
        self.flush_cache(zone).await;
        let _turn = self.turns.alone().await;
        let note = self
            .api
            .request(Method::PUT, &["zones", &zone.id, "metadata", CREATOR_NOTE]);
        self.api
            .call(zone, note.json(&json!({"metadata": [creator]})))
            .await
            .map(drop)
    }

    pub(super) async fn creator(&self, zone: &Zone) -> Result<Option<String>> {
        let note = self
            .api
            .request(Method::GET, &["zones", &zone.id, "metadata", CREATOR_NOTE]);
        Ok(self
            .api
            .call(zone, note)
            .await?
            .json::<Metadata>()?
            .metadata
            .pop())
    }

    async fn create_or_find(
        &self,
        apex: &Name,
        settings: &ZoneSettings,
        account: &str,
    ) -> Result<ZoneInfo> {
        let name_servers: Vec<_> = name_servers(settings)
            .iter()
            .map(Rdata::to_string)
            .collect();
        let body = json!({"name": apex.fqdn(), "kind": "Native", "nameservers": name_servers, "account": account});
        let _turn = self.turns.alone().await;
        let reply = self
            .api
            .exchange(self.api.request(Method::POST, &["zones"]).json(&body))
            .await?;
        match reply.status {
            StatusCode::CREATED => {
                let info: ZoneInfo = reply.json()?;
                self.facts.lock().remove(&info.id);
                Ok(info)
            }
            StatusCode::CONFLICT => self
                .api
                .zones(Some(apex))
                .await?
                .pop()
                .ok_or_else(|| failure(&reply)),
            _ => Err(failure(&reply)),
        }
    }

    /// PowerDNS stores a new zone and its SOA in two steps, and can leave the first without the
    /// second.
    async fn soa_or_default(&self, zone: &Zone) -> Result<RecordSet> {
        if let Some(soa) = soa_among(&self.sets_at(zone, &zone.apex).await?) {
            return Ok(soa.clone());
        }
        let text = format!(
            "{PLACEHOLDER_PRIMARY}. hostmaster.{} 1 10800 3600 604800 3600",
            zone.apex.fqdn()
        );
        let value = Rdata::from_stored(RecordType::Soa, &text);
        let soa = RecordSet::new(zone.apex.clone(), RecordType::Soa, APEX_TTL, [value]);
        self.learn_facts(zone).await?;
        self.patch(
            zone,
            &[ChangeGroup::new(
                zone.apex.clone(),
                vec![Change::Create(soa.clone())],
            )],
        )
        .await?;
        Ok(soa)
    }
}
