//! Finding, creating and describing managed zones.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use zonewright_core::{Name, short_hash};
use zonewright_http::Method;
use zonewright_provider::{ErrorKind, Result, Zone, ZoneDetails};

use crate::Google;

/// Starts the description of a zone that we made; its creator follows.
const CREATED_BY: &str = "Created by zonewright for ";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ManagedZone {
    name: String,
    id: String,
    dns_name: String,
    #[serde(default)]
    description: String,
    visibility: Option<String>,
    #[serde(default)]
    name_servers: Vec<String>,
    forwarding_config: Option<IgnoredAny>,
    peering_config: Option<IgnoredAny>,
    reverse_lookup_config: Option<IgnoredAny>,
    service_directory_config: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    #[serde(default)]
    managed_zones: Vec<ManagedZone>,
    next_page_token: Option<String>,
}

impl ManagedZone {
    fn zone(&self) -> Zone {
        let private = self
            .visibility
            .as_ref()
            .is_some_and(|visibility| visibility.eq_ignore_ascii_case("private"));
        Zone {
            id: self.name.clone(),
            apex: Name::from_stored(&self.dns_name),
            private,
        }
    }

    /// The other kinds get their answers from elsewhere.
    fn holds_records(&self) -> bool {
        [
            self.forwarding_config,
            self.peering_config,
            self.reverse_lookup_config,
            self.service_directory_config,
        ]
        .iter()
        .all(Option::is_none)
    }
}

/// The same for a repeated call, so that it cannot make a second zone.
fn resource_name(apex: &Name, creator: &str) -> String {
    let readable: String = apex
        .as_str()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-")
        .chars()
        .take(48)
        .collect();
    format!("zw-{readable}-{}", short_hash([apex.as_str(), creator], 10))
}

impl Google {
    pub(crate) async fn zones(&self, apex: Option<&Name>) -> Result<Vec<Zone>> {
        let apex = apex.map(Name::fqdn);
        let query = Vec::from_iter(apex.as_deref().map(|apex| ("dnsName", apex)));
        let all = self
            .client
            .list(&[], &query, |page: Page| {
                (page.managed_zones, page.next_page_token)
            })
            .await?;
        let is_chosen = |zone: &&ManagedZone| {
            self.zone_ids.is_empty()
                || self
                    .zone_ids
                    .iter()
                    .any(|end| zone.id.ends_with(end) || zone.name.ends_with(end))
        };
        let zones = all
            .iter()
            .filter(|zone| zone.holds_records())
            .filter(is_chosen)
            .map(ManagedZone::zone);
        Ok(zones
            .filter(|zone| self.private.is_none_or(|private| private == zone.private))
            .collect())
    }

    pub(crate) async fn describe(&self, zone: &Zone) -> Result<ZoneDetails> {
        let found: ManagedZone = self.client.get(&[&zone.id], &[]).await?;
        let details = ZoneDetails::served_by(
            zone,
            found
                .name_servers
                .iter()
                .map(|name| Name::from_stored(name))
                .collect(),
        )?;
        Ok(ZoneDetails {
            creator: found.description.strip_prefix(CREATED_BY).map(String::from),
            ..details
        })
    }

    pub(crate) async fn create(
        &self,
        apex: &Name,
        networks: &[String],
        creator: &str,
    ) -> Result<Zone> {
        let name = resource_name(apex, creator);
        let mut body = json!({"name": name, "dnsName": apex.fqdn(), "description": format!("{CREATED_BY}{creator}")});
        if !networks.is_empty() {
            let url = |network: &String| match network.starts_with("projects/") {
                true => format!("https://www.googleapis.com/compute/v1/{network}"),
                false => network.clone(),
            };
            let networks: Vec<_> = networks
                .iter()
                .map(|network| json!({"networkUrl": url(network)}))
                .collect();
            body["visibility"] = "private".into();
            body["privateVisibilityConfig"] = json!({"networks": networks});
        }
        let made: ManagedZone = match self.client.call(Method::POST, &[], &[], Some(&body)).await {
            Err(error) if error.kind == ErrorKind::Stale => self.client.get(&[&name], &[]).await?,
            outcome => outcome?.json()?,
        };
        Ok(made.zone())
    }
}
