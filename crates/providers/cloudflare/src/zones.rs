//! Finding, creating and describing zones.

use serde::Deserialize;
use serde_json::{Value, json};
use zonewright_core::{Change, ChangeGroup, Name, Rdata, RecordSet, RecordType, Txt};
use zonewright_http::{Method, with_retries};
use zonewright_provider::{Error, ErrorKind, Provider, Result, Zone, ZoneDetails};

use crate::Cloudflare;
use crate::settings::AUTOMATIC_TTL;

/// Cloudflare's error code for a name that the account has already.
const ZONE_EXISTS: u32 = 1061;

/// The limits that differ between Cloudflare's plans.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Plan {
    Free,
    Paid,
    Enterprise,
}

impl Plan {
    pub fn longest_comment(self) -> usize {
        if self == Self::Free { 100 } else { 500 }
    }

    pub fn most_operations(self) -> usize {
        if self == Self::Free { 200 } else { 3500 }
    }

    pub fn nearest_ttl(self, ttl: u32) -> u32 {
        if ttl == AUTOMATIC_TTL {
            ttl
        } else {
            ttl.clamp(if self == Self::Enterprise { 30 } else { 60 }, 86_400)
        }
    }
}

#[derive(Deserialize)]
struct Listed {
    id: String,
    name: String,
    r#type: Option<String>,
    status: Option<String>,
    name_servers: Option<Vec<String>>,
    #[serde(default)]
    plan: Value,
}

/// A zone has no field for a note, so its creator is kept in a TXT record, which reads leave out.
pub fn creator_note(apex: &Name) -> Name {
    Name::from_stored(&format!("_zw-creator.{apex}"))
}

impl Cloudflare {
    pub(crate) async fn zones(&self, name: Option<&Name>) -> Result<Vec<Zone>> {
        let filters = [
            ("name", name.map(Name::as_str)),
            ("account.id", self.account_id.as_deref()),
        ];
        let query: Vec<_> = filters
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
            .collect();
        let mut all: Vec<Listed> = self.client.list(&["zones"], &query, 50).await?;
        // Such a zone is no longer served, though it is still listed.
        all.retain(|listed| listed.status.as_deref() != Some("deleted"));
        Ok(all.iter().map(|listed| self.remember(listed)).collect())
    }

    /// Without a listing, which a token for single zones may not be allowed.
    pub(crate) async fn zones_by_id(&self) -> Result<Vec<Zone>> {
        let mut zones = Vec::new();
        for id in &self.zone_ids {
            zones.push(self.remember(&self.client.call(Method::GET, &["zones", id], None).await?));
        }
        Ok(zones)
    }

    fn remember(&self, listed: &Listed) -> Zone {
        let plan = match listed.plan["legacy_id"].as_str() {
            Some("enterprise") => Plan::Enterprise,
            Some("free") | None => Plan::Free,
            Some(_) => Plan::Paid,
        };
        self.plans.lock().insert(listed.id.clone(), plan);
        Zone {
            id: listed.id.clone(),
            // An international name is given in Unicode.
            apex: Name::parse(&listed.name).unwrap_or_else(|_| Name::from_stored(&listed.name)),
            private: listed.r#type.as_deref() == Some("internal"),
        }
    }

    async fn look_up(&self, zone: &Zone) -> Result<Listed> {
        let listed = self
            .client
            .call(Method::GET, &["zones", &zone.id], None)
            .await?;
        self.remember(&listed);
        Ok(listed)
    }

    pub(crate) async fn plan(&self, zone: &Zone) -> Result<Plan> {
        if !self.plans.lock().contains_key(&zone.id) {
            self.look_up(zone).await?;
        }
        Ok(self
            .plans
            .lock()
            .get(&zone.id)
            .copied()
            .unwrap_or(Plan::Free))
    }

    pub(crate) async fn describe(&self, zone: &Zone) -> Result<ZoneDetails> {
        let listed = self.look_up(zone).await?;
        let name_servers: Vec<_> = listed
            .name_servers
            .iter()
            .flatten()
            .map(|name| Name::from_stored(name))
            .collect();
        // Zones of the other types are not delegated to Cloudflare.
        let details = match listed.r#type.as_deref() {
            None | Some("full") => ZoneDetails::served_by(zone, name_servers)?,
            Some(_) => ZoneDetails {
                name_servers,
                ..ZoneDetails::default()
            },
        };
        let notes = self.sets(zone, Some(&creator_note(&zone.apex))).await?;
        let creator = notes
            .iter()
            .flat_map(|set| set.values.iter())
            .find_map(Rdata::txt)
            .map(Txt::content);
        Ok(ZoneDetails { creator, ..details })
    }

    /// An account takes each name once, so no repeat can make a second zone.
    ///
    /// A zone that was there before gets no note. Lost replies are ridden out here, while that is
    /// still known.
    pub(crate) async fn create(&self, apex: &Name, creator: &str) -> Result<Zone> {
        let no_account = || {
            Error::new(
                ErrorKind::Refused,
                "to create Cloudflare zones, set the provider's accountID",
            )
        };
        let body = json!({"name": apex, "type": "full", "account": {"id": self.account_id.as_ref().ok_or_else(no_account)?}});
        if let Some(zone) = self.zones(Some(apex)).await?.pop() {
            return Ok(zone);
        }
        let zone = match self
            .client
            .call(Method::POST, &["zones"], Some(&body))
            .await
        {
            Ok(listed) => self.remember(&listed),
            Err(failure) if failure.error.kind == ErrorKind::Unavailable => {
                let found = with_retries(|| self.zones(Some(apex))).await;
                found
                    .ok()
                    .and_then(|mut zones| zones.pop())
                    .ok_or(failure.error)?
            }
            Err(failure) if failure.codes.contains(&ZONE_EXISTS) => {
                let why = format!(
                    "{apex} exists at Cloudflare, but the token does not see it; add it to the \
                     token"
                );
                return self
                    .zones(Some(apex))
                    .await?
                    .pop()
                    .ok_or_else(|| Error::new(ErrorKind::Credentials, why));
            }
            Err(failure) => return Err(failure.error),
        };
        let note = RecordSet::new(
            creator_note(apex),
            RecordType::Txt,
            AUTOMATIC_TTL,
            [Rdata::Txt(Txt::new(creator))],
        );
        let groups = [ChangeGroup::new(
            note.name.clone(),
            vec![Change::Create(note)],
        )];
        match with_retries(|| self.apply(&zone, &groups, None)).await {
            // The zone has been made, so this must not pass for a refusal to make it.
            Err(error) if error.kind != ErrorKind::Stale => Err(Error {
                kind: ErrorKind::Unavailable,
                ..error
            }),
            _ => Ok(zone),
        }
    }
}
