//! A verified Domain's registrar, expiry and name servers, by RDAP (RFC 9083, RFC 9224).

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use parking_lot::Mutex;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde_json::Value;
use tokio::time::Instant;
use url::Url;
use zonewright_api::Domain;
use zonewright_api::domain::Registration;
use zonewright_core::{Name, excerpt};
use zonewright_http::{Egress, Http, HttpOptions, Method};
use zonewright_runtime::{Key, Next, Result};

use super::Domains;
use crate::{items, names, resolver};

const KEPT: Duration = Duration::from_secs(24 * 3600);
const KEPT_AFTER_A_FAILURE: Duration = Duration::from_secs(3600);
/// Between any two questions. Registries block those who ask faster.
const GAP: Duration = Duration::from_secs(2);
const DEADLINE: Duration = Duration::from_secs(10);
const MOST_BYTES: usize = 1 << 20;
const MOST_SERVERS: usize = 13;

/// When each Domain's registration ends.
#[derive(Clone, Debug, Default)]
pub struct Expiries(Family<[(&'static str, String); 2], Gauge>);

impl Expiries {
    pub fn new(registry: &mut Registry) -> Self {
        let expiries = Self::default();
        registry.register(
            "zonewright_domain_expiry_timestamp_seconds",
            "When a Domain's registration ends",
            expiries.0.clone(),
        );
        expiries
    }

    pub(super) fn set(&self, key: &Key, domain: Option<&Domain>) {
        let labels = [
            ("namespace", key.namespace.to_string()),
            ("domain", key.name.to_string()),
        ];
        match domain.and_then(|domain| {
            domain
                .status
                .as_ref()?
                .registration
                .as_ref()?
                .expires_at
                .as_ref()
        }) {
            Some(end) => drop(self.0.get_or_create(&labels).set(end.0.as_second())),
            None => drop(self.0.remove(&labels)),
        }
    }
}

/// By URL: what was made of the reply, and until when that counts.
type Cache<T> = Mutex<HashMap<Url, (Option<T>, Instant)>>;

#[derive(Default)]
pub struct Registries {
    bootstrap: Cache<std::sync::Arc<Value>>,
    registrations: Cache<Registration>,
}

impl Domains<'_> {
    pub(super) async fn keep_registration(&self, key: Key) -> Result<Next> {
        let is_due = |stored: &std::sync::Arc<super::Stored>| {
            stored.is_verified() && self.context.leader.is_leading()
        };
        let registered = self
            .store
            .get(&key)
            .filter(is_due)
            .and_then(|stored| names::registrable(stored.name.as_ref()?));
        let Some((registered, bootstrap)) = registered.zip(self.settings.rdap_bootstrap.as_ref())
        else {
            return Ok(Next::OnChange);
        };
        let found = self.look_up(bootstrap, &registered).await;
        let mut domain = self.store.get(&key).map(|stored| stored.object.clone());
        if let Some(domain) = domain.as_mut().filter(|_| found.is_some())
            && let Some(status) = domain
                .status
                .as_mut()
                .filter(|status| status.registration != found)
        {
            status.registration = found;
            self.context.writer.replace_status(&*domain).await?;
        }
        Ok(Next::After(KEPT_AFTER_A_FAILURE))
    }

    async fn look_up(&self, bootstrap: &Url, registered: &Name) -> Option<Registration> {
        let servers = self
            .fetch(&self.registries.bootstrap, bootstrap.clone(), |list| {
                Some(list.into())
            })
            .await?;
        let url = server_of(&servers, registered)?
            .join(&format!("domain/{registered}"))
            .ok()?;
        self.fetch(&self.registries.registrations, url, |reply| {
            read(&reply, registered)
        })
        .await
    }

    async fn fetch<T: Clone>(
        &self,
        cache: &Cache<T>,
        url: Url,
        read: impl FnOnce(Value) -> Option<T>,
    ) -> Option<T> {
        cache.lock().retain(|_, (_, until)| *until > Instant::now());
        let known = cache.lock().get(&url).cloned();
        if let Some((known, _)) = known {
            return known;
        }
        let reply = self
            .get(&url)
            .await
            .inspect_err(|why| tracing::warn!("no registration is known from {url}: {why}"));
        let found = reply.ok().and_then(read);
        let kept = if found.is_some() {
            KEPT
        } else {
            KEPT_AFTER_A_FAILURE
        };
        cache
            .lock()
            .insert(url, (found.clone(), Instant::now() + kept));
        tokio::time::sleep(GAP).await;
        found
    }

    async fn get(&self, url: &Url) -> Result<Value, String> {
        let settings = &self.context.settings;
        let egress = Egress::guarded(settings.allow_egress.iter().copied());
        let options = HttpOptions {
            timeout: DEADLINE,
            max_body: MOST_BYTES,
            egress,
            follow_redirects: true,
            ..HttpOptions::default()
        };
        let server = settings.resolver;
        let http = Http::resolving_with(options, move |host| resolver::addresses(server, host))
            .map_err(|error| error.message)?;
        let request = http
            .request(Method::GET, url.clone())
            .header("accept", "application/rdap+json, application/json");
        let reply = http.send(request).await.map_err(|error| error.message)?;
        if !reply.status.is_success() {
            return Err(format!("it answers {}", reply.status));
        }
        serde_json::from_slice(&reply.body).map_err(|_| "its answer is not JSON".to_owned())
    }
}

/// The entry with the longest match wins, and of its URLs one with TLS.
fn server_of(bootstrap: &Value, name: &Name) -> Option<Url> {
    let services = items(&bootstrap["services"]);
    let service = name.ancestors().find_map(|above| {
        services
            .iter()
            .find(|service| items(&service[0]).iter().any(|entry| entry == above))
    })?;
    let urls = items(&service[1])
        .iter()
        .filter_map(|url| Url::parse(url.as_str()?).ok());
    urls.max_by_key(|url| url.scheme() == "https")
}

fn read(reply: &Value, registered: &Name) -> Option<Registration> {
    let registrar = items(&reply["entities"]).iter().find(|entity| {
        items(&entity["roles"])
            .iter()
            .any(|role| role == "registrar")
    });
    let full_name = registrar.and_then(|entity| {
        items(&entity["vcardArray"][1])
            .iter()
            .find(|property| property[0] == "fn")
    });
    let expiry = items(&reply["events"])
        .iter()
        .find(|event| event["eventAction"] == "expiration");
    let seconds = expiry
        .and_then(|event| event["eventDate"].as_str()?.parse::<jiff::Timestamp>().ok())
        .map(|end| end.as_second());
    let servers = items(&reply["nameservers"])
        .iter()
        .filter_map(|server| Name::parse(server["ldhName"].as_str()?).ok());
    let mut name_servers: Vec<_> = servers
        .take(MOST_SERVERS)
        .map(|server| server.to_string())
        .collect();
    name_servers.sort();
    (reply["objectClassName"] == "domain").then(|| Registration {
        domain: registered.to_string(),
        registrar: full_name
            .and_then(|property| property[3].as_str())
            .map(excerpt),
        expires_at: seconds
            .and_then(|seconds| jiff::Timestamp::from_second(seconds).ok())
            .map(Time),
        name_servers,
    })
}
