//! Finding, creating and deleting zones, and the links of private ones.

use std::time::Duration;

use serde_json::{Value, json};
use zonewright_core::{Name, short_hash};
use zonewright_http::{Method, Url, with_retries};
use zonewright_provider::{Error, ErrorKind, Result, Zone, ZoneDetails};

use crate::Azure;
use crate::client::Condition;

const CREATOR_TAG: &str = "zonewright-creator";
const LINKS: &str = "virtualNetworkLinks";
/// Starts the names of the virtual network links that we make.
const LINK_PREFIX: &str = "zonewright-";

fn zone_of(resource: &Value, private: bool) -> Zone {
    let text = |key| resource[key].as_str().unwrap_or_default();
    Zone {
        id: text("id").into(),
        apex: Name::from_stored(text("name")),
        private,
    }
}

/// Polls an operation that Azure finishes in the background, for up to a minute.
async fn until<T, F: Future<Output = Result<Option<T>>>>(
    what: &str,
    check: impl Fn() -> F,
) -> Result<T> {
    for _ in 0..20 {
        if let Some(outcome) = with_retries(&check).await? {
            return Ok(outcome);
        }
        tokio::time::sleep(Duration::from_secs(3)).await;
    }
    Err(Error::new(
        ErrorKind::Unavailable,
        format!("Azure is still {what}"),
    ))
}

impl Azure {
    pub(crate) async fn zones(&self) -> Result<Vec<Zone>> {
        let mut zones = Vec::new();
        for &private in self.visibility.privacies() {
            zones.extend(
                self.client
                    .list(private, &[], |zone| zone_of(zone, private))
                    .await?,
            );
        }
        Ok(zones)
    }

    async fn look_up(&self, url: &Url) -> Result<Option<Value>> {
        match self.client.get(url).await {
            Err(error) if error.kind == ErrorKind::NoSuchZone => Ok(None),
            outcome => outcome?.json().map(Some),
        }
    }

    pub(crate) async fn describe(&self, zone: &Zone) -> Result<ZoneDetails> {
        let resource: Value = self
            .client
            .get(&self.client.url(zone.private, &[zone.apex.as_str()]))
            .await?
            .json()?;
        let servers = resource["properties"]["nameServers"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        // The API makes the list optional. Without one, a delegation is held.
        Ok(ZoneDetails {
            name_servers: servers.map(Name::from_stored).collect(),
            creator: resource["tags"][CREATOR_TAG].as_str().map(String::from),
            ds: Vec::new(),
        })
    }

    pub(crate) async fn create(
        &self,
        apex: &Name,
        networks: &[String],
        creator: &str,
    ) -> Result<Zone> {
        let private = !networks.is_empty();
        if !self.visibility.privacies().contains(&private) {
            let problem = if private {
                "public, so it takes no networks"
            } else {
                "private, so a new zone needs networks"
            };
            return Err(Error::new(
                ErrorKind::Refused,
                format!("this Azure provider's zones are {problem}"),
            ));
        }
        let url = self.client.url(private, &[apex.as_str()]);
        self.put_if_absent(
            &url,
            &json!({"location": "global", "tags": {CREATOR_TAG: creator}}),
        )
        .await?;
        let is_ready =
            |zone: &Value| !private || zone["properties"]["provisioningState"] == "Succeeded";
        let resource = until("creating the zone", || async {
            Ok(self.look_up(&url).await?.filter(is_ready))
        })
        .await?;
        let zone = zone_of(&resource, private);
        self.link(&zone, networks).await?;
        Ok(zone)
    }

    /// Lets the networks see a private zone, if we made it.
    pub(crate) async fn link(&self, zone: &Zone, networks: &[String]) -> Result<()> {
        if !zone.private
            || networks.is_empty()
            || with_retries(|| self.describe(zone))
                .await?
                .creator
                .is_none()
        {
            return Ok(());
        }
        let linked = self.links(zone).await?;
        for network in networks {
            let name = format!("{LINK_PREFIX}{}", short_hash([network.as_str()], 16));
            if !linked.contains(&name) {
                let properties =
                    json!({"virtualNetwork": {"id": network}, "registrationEnabled": false});
                let url = self.client.url(true, &[zone.apex.as_str(), LINKS, &name]);
                self.put_if_absent(
                    &url,
                    &json!({"location": "global", "properties": properties}),
                )
                .await?;
            }
        }
        Ok(())
    }

    async fn links(&self, zone: &Zone) -> Result<Vec<String>> {
        self.client
            .list(true, &[zone.apex.as_str(), LINKS], |link| {
                link["name"].as_str().unwrap_or_default().into()
            })
            .await
    }

    async fn put_if_absent(&self, url: &Url, body: &Value) -> Result<()> {
        let put = async {
            let accepted = self
                .client
                .call(Method::PUT, url, Condition::Absent, Some(body))
                .await?;
            match self.client.operation_of(&accepted)? {
                Some(operation) => {
                    until("creating the zone or its link", || {
                        self.client.end_of(&operation)
                    })
                    .await
                }
                None => Ok(()),
            }
        };
        match put.await {
            Err(error) if error.kind != ErrorKind::Stale => Err(error),
            _ => Ok(()),
        }
    }

    pub(crate) async fn delete(&self, zone: &Zone) -> Result<()> {
        let url = self.client.url(zone.private, &[zone.apex.as_str()]);
        // Azure reports success for deleting a zone that it does not find.
        self.client.get(&url).await?;
        if zone.private {
            self.unlink(zone).await?;
        }
        self.client
            .call(Method::DELETE, &url, Condition::None, None)
            .await?;
        until("deleting the zone", || async {
            Ok(self.look_up(&url).await?.is_none().then_some(()))
        })
        .await
    }

    /// Azure deletes no zone that has links. Somebody else's link keeps the zone, and ours with it.
    async fn unlink(&self, zone: &Zone) -> Result<()> {
        let names = self.links(zone).await?;
        if let Some(other) = names.iter().find(|name| !name.starts_with(LINK_PREFIX)) {
            return Err(Error::new(
                ErrorKind::Refused,
                format!("the zone has the virtual network link {other}; remove it first"),
            ));
        }
        for name in &names {
            let url = self.client.url(true, &[zone.apex.as_str(), LINKS, name]);
            self.client
                .call(Method::DELETE, &url, Condition::None, None)
                .await?;
        }
        until("removing the zone's links", || async {
            Ok(self.links(zone).await?.is_empty().then_some(()))
        })
        .await
    }
}
