//! A webhook provider for ExternalDNS, strict about the protocol and with the bad habits of real
//! ones.
//!
//! It has no transactions, creates before it deletes, answers 500 to whatever it refuses, and finds
//! a record again only by its own spelling and by the id that it listed in the labels.

use std::collections::BTreeMap;

use axum::http::Method;
use serde_json::{Value, json};
use zonewright_testkit::stand_in::{
    Api, Call, Reply, is_valid_address, is_within, items, quoted_lengths, sorted, text,
};

const MEDIA_TYPE: &str = "application/external.dns.webhook+json;version=1";
const ENDPOINT_KEYS: [&str; 7] = [
    "dnsName",
    "targets",
    "recordType",
    "setIdentifier",
    "recordTTL",
    "labels",
    "providerSpecific",
];

#[derive(Default)]
pub struct Webhook {
    /// The domain filter. Changes to other names are ignored.
    pub domains: Vec<String>,
    /// Zones that it does not tell. If there are any, changes outside them are ignored.
    pub secret_zones: Vec<String>,
    /// Types that it takes, and does not store.
    pub ignored_types: Vec<&'static str>,
    /// Types that it stores, and does not list, as Hetzner's does with CAA.
    pub unlisted_types: Vec<&'static str>,
    /// A listing ends after so many endpoints, as when a call to its own provider fails and it goes
    /// on.
    pub listing_limit: Option<usize>,
    /// It refuses every delete.
    pub refuses_deletes: bool,
    /// Types that `adjustendpoints` leaves out.
    pub dropped_types: Vec<&'static str>,
    /// A target that it refuses.
    pub refused_target: Option<&'static str>,
    /// Lower TTLs are raised, and properties forgotten, without a word from `adjustendpoints`.
    pub secret_min_ttl: Option<u64>,
    /// TXT values may come without quotes.
    pub takes_bare_text: bool,
    /// The bodies of the changes that it was sent.
    pub changes: Vec<Value>,
    /// By name, type and set identifier.
    endpoints: BTreeMap<[String; 3], Value>,
    last_id: usize,
}

fn key(endpoint: &Value) -> [String; 3] {
    ["dnsName", "recordType", "setIdentifier"].map(|field| text(endpoint, field).to_owned())
}

fn require(is_met: bool, status: u16, why: &str) -> Result<(), Reply> {
    if is_met {
        Ok(())
    } else {
        Err(Reply::new(status, why))
    }
}

fn check(endpoint: &Value) -> Result<(), Reply> {
    let [name, rtype, _] = key(endpoint);
    let targets = items(endpoint, "targets");
    let mut keys = endpoint
        .as_object()
        .into_iter()
        .flat_map(|object| object.keys());
    require(
        keys.all(|key| ENDPOINT_KEYS.contains(&key.as_str())),
        400,
        "unknown key in an endpoint",
    )?;
    require(
        !name.is_empty() && !name.ends_with('.') && !targets.is_empty(),
        400,
        "bad name, or no targets",
    )?;
    let is_valid = |target: &str| match rtype.as_str() {
        "TXT" => !target.starts_with('"') || quoted_lengths(target).is_some(),
        "CNAME" | "NS" | "PTR" | "MX" => !target.ends_with('.'),
        _ => is_valid_address(&rtype, target),
    };
    require(
        targets
            .iter()
            .all(|target| target.as_str().is_some_and(is_valid)),
        400,
        "bad target",
    )
}

fn listing(endpoints: Vec<Value>) -> Reply {
    // Go writes an empty slice as null.
    Reply::new(
        200,
        if endpoints.is_empty() {
            Value::Null
        } else {
            endpoints.into()
        },
    )
    .with("content-type", MEDIA_TYPE)
}

impl Webhook {
    /// One sorted `name type target` line per record.
    pub fn records(&self) -> Vec<String> {
        sorted(
            self.endpoints
                .iter()
                .flat_map(|([name, rtype, _], endpoint)| {
                    items(endpoint, "targets")
                        .iter()
                        .filter_map(Value::as_str)
                        .map(move |target| format!("{name} {rtype} {target}"))
                }),
        )
    }

    fn adjust(&self, mut endpoints: Vec<Value>) -> Result<Reply, Reply> {
        endpoints.iter().try_for_each(check)?;
        endpoints.retain(|endpoint| !self.dropped_types.contains(&text(endpoint, "recordType")));
        endpoints.reverse();
        for endpoint in endpoints
            .iter_mut()
            .filter(|endpoint| endpoint["recordTTL"].as_u64().is_some_and(|ttl| ttl < 10))
        {
            endpoint["recordTTL"] = 10.into();
        }
        Ok(listing(endpoints))
    }

    fn change(&mut self, changes: &Value) -> Result<Reply, Reply> {
        self.changes.push(changes.clone());
        let [create, old, new, delete] =
            ["create", "updateOld", "updateNew", "delete"].map(|list| items(changes, list));
        require(
            create.len() + new.len() + delete.len() > 0,
            400,
            "no changes",
        )?;
        require(
            old.iter().map(key).eq(new.iter().map(key)),
            400,
            "the update lists are out of step",
        )?;
        [create, old, new, delete]
            .into_iter()
            .flatten()
            .try_for_each(check)?;
        create
            .iter()
            .try_for_each(|endpoint| self.create(endpoint))?;
        for (old, new) in old.iter().zip(new) {
            self.check_target(new)?;
            self.delete(old).and_then(|()| self.create(new))?;
        }
        delete
            .iter()
            .try_for_each(|endpoint| self.delete(endpoint))?;
        Ok(Reply::new(204, ""))
    }

    fn check_target(&self, endpoint: &Value) -> Result<(), Reply> {
        let is_refused = self
            .refused_target
            .is_some_and(|target| items(endpoint, "targets").contains(&target.into()));
        let is_bare = |target: &Value| {
            target
                .as_str()
                .is_some_and(|target| !target.starts_with('"'))
        };
        let has_bare_text =
            text(endpoint, "recordType") == "TXT" && items(endpoint, "targets").iter().any(is_bare);
        require(
            self.takes_bare_text || !has_bare_text,
            500,
            "text must be in quotes",
        )?;
        require(!is_refused, 500, "that target is not allowed")
    }

    fn ignores(&self, endpoint: &Value) -> bool {
        let is_served = [&self.domains, &self.secret_zones].iter().all(|domains| {
            domains.is_empty()
                || domains
                    .iter()
                    .any(|domain| is_within(text(endpoint, "dnsName"), domain))
        });
        !is_served || self.ignored_types.contains(&text(endpoint, "recordType"))
    }

    fn lists(&self, endpoint: &Value) -> bool {
        !self.unlisted_types.contains(&text(endpoint, "recordType"))
    }

    fn listed(&self) -> Vec<Value> {
        let listed = self
            .endpoints
            .values()
            .filter(|endpoint| self.lists(endpoint));
        listed
            .take(self.listing_limit.unwrap_or(usize::MAX))
            .cloned()
            .collect()
    }

    fn create(&mut self, endpoint: &Value) -> Result<(), Reply> {
        let [name, rtype, _] = &key(endpoint);
        if self.ignores(endpoint) {
            return Ok(());
        }
        self.check_target(endpoint)?;
        let at_name = self
            .endpoints
            .range([name.clone(), String::new(), String::new()]..);
        let mut types = at_name
            .take_while(|([other, ..], _)| other == name)
            .map(|([_, rtype, _], _)| rtype);
        require(
            types.all(|other| (other == "CNAME") == (rtype == "CNAME")),
            500,
            "a CNAME stands alone",
        )?;
        require(
            !self.endpoints.contains_key(&key(endpoint)),
            500,
            "the record exists",
        )?;
        let mut stored = endpoint.clone();
        self.last_id += 1;
        stored["labels"] = json!({"id": self.last_id.to_string()});
        if let Some(min_ttl) = self.secret_min_ttl {
            stored["recordTTL"] = endpoint["recordTTL"]
                .as_u64()
                .unwrap_or(0)
                .max(min_ttl)
                .into();
            stored["providerSpecific"] = Value::Null;
        }
        self.endpoints.insert(key(endpoint), stored);
        Ok(())
    }

    fn delete(&mut self, endpoint: &Value) -> Result<(), Reply> {
        require(!self.refuses_deletes, 500, "deletes are not allowed")?;
        if self.ignores(endpoint) {
            return Ok(());
        }
        let is_same = |stored: &Value| {
            let has_id = stored["labels"]["id"] == endpoint["labels"]["id"] || !self.lists(stored);
            stored["targets"] == endpoint["targets"] && has_id
        };
        require(
            self.endpoints.get(&key(endpoint)).is_some_and(is_same),
            500,
            "no such record",
        )?;
        self.endpoints.remove(&key(endpoint));
        Ok(())
    }
}

impl Api for Webhook {
    fn answer(&mut self, call: &Call) -> Result<Reply, Reply> {
        let is_post = call.method == Method::POST;
        let path = call.path();
        require(
            !is_post || call.header("content-type") == MEDIA_TYPE,
            415,
            "wrong Content-Type",
        )?;
        require(
            is_post && path == ["records"] || call.header("accept") == MEDIA_TYPE,
            406,
            "wrong Accept",
        )?;
        let bad_json = |error| Reply::new(400, error);
        match (call.method.as_str(), &path[..]) {
            ("GET", []) => {
                Ok(Reply::new(200, json!({"include": self.domains}))
                    .with("content-type", MEDIA_TYPE))
            }
            ("GET", ["records"]) => Ok(listing(self.listed())),
            ("POST", ["records"]) => {
                self.change(&serde_json::from_str(&call.body).map_err(bad_json)?)
            }
            ("POST", ["adjustendpoints"]) => {
                self.adjust(serde_json::from_str(&call.body).map_err(bad_json)?)
            }
            _ => Err(Reply::new(404, "")),
        }
    }

    fn throttled() -> Reply {
        Reply::new(429, "")
    }

    fn failed() -> Reply {
        Reply::new(503, "")
    }
}
