//! Google Cloud DNS v1, and the two pages of the metadata server that workload identity needs.

use std::collections::BTreeMap;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use data_encoding::{BASE64_MIME, BASE64URL_NOPAD};
use serde_json::{Value, json};
use zonewright_testkit::stand_in::{
    Api, Call, Console, Reply, has_repeats, is_valid_address, is_within, items, quoted_lengths,
    sorted, text,
};

pub const PROJECT: &str = "stand-in-project";
const METADATA_TOKEN: &str = "stand-in-metadata-token";
const TYPES: &str = "A AAAA ALIAS CAA CNAME DNSKEY DS HTTPS IPSECKEY MX NAPTR NS PTR SOA SPF SRV SSHFP SVCB TLSA TXT";

pub struct Google {
    pub zones: Vec<Zone>,
    /// The most items on a page, whatever is asked for.
    pub page_limit: usize,
    /// Changes may be made, but not read.
    pub hides_changes: bool,
    /// The names of the zones that the credentials do not reach.
    hidden: Vec<String>,
    /// The public halves of the service account keys that were handed out.
    keys: Vec<Vec<u8>>,
}

#[derive(Clone)]
pub struct Zone {
    /// The ManagedZone resource.
    pub resource: Value,
    /// By name and type.
    pub sets: BTreeMap<(String, String), Value>,
    last_change: u64,
    quota: usize,
}

impl Default for Google {
    fn default() -> Self {
        Self {
            zones: Vec::new(),
            page_limit: 1000,
            hides_changes: false,
            hidden: Vec::new(),
            keys: Vec::new(),
        }
    }
}

fn failure(status: u16, reason: &str, message: &str) -> Reply {
    let errors = json!([{"domain": "global", "reason": reason, "message": message}]);
    Reply::new(
        status,
        json!({"error": {"code": status, "message": message, "errors": errors}}),
    )
}

fn invalid(field: &str) -> Reply {
    failure(400, "invalid", &format!("Invalid value for '{field}'"))
}

impl Api for Google {
    fn answer(&mut self, call: &Call) -> Result<Reply, Reply> {
        let path = call.path();
        let ["dns", "v1", "projects", project, "managedZones", rest @ ..] = path.as_slice() else {
            return metadata(call).ok_or_else(|| Reply::new(404, "Not Found"));
        };
        if !call
            .header("authorization")
            .strip_prefix("Bearer ")
            .is_some_and(|token| self.accepts(token))
        {
            return Err(failure(
                401,
                "authError",
                "Request had invalid authentication credentials.",
            ));
        }
        if *project != PROJECT
            || self.hides_changes && call.method == "GET" && rest.contains(&"changes")
        {
            return Err(failure(403, "forbidden", "Forbidden"));
        }
        let has = |item: &Value, key| call.param(key).is_none_or(|wanted| item[key] == wanted);
        let result = match (call.method.as_str(), rest) {
            ("GET", []) => {
                let zones = self
                    .zones
                    .iter()
                    .map(|zone| &zone.resource)
                    .filter(|zone| has(zone, "dnsName") && !self.hides(zone));
                self.page(call, "managedZones", zones)
            }
            ("POST", []) => self.create_zone(call.json())?,
            ("GET", [name]) => self.zones[self.find(name)?].resource.clone(),
            ("DELETE", [name]) => return self.delete_zone(name),
            ("GET", [name, "rrsets"]) => self.page(
                call,
                "rrsets",
                self.zones[self.find(name)?]
                    .sets
                    .values()
                    .filter(|set| has(set, "name")),
            ),
            ("POST", [name, "changes"]) => self.change(name, &call.json())?,
            ("GET", [name, "changes"]) => {
                let mut changes: Vec<_> = (0..=self.zones[self.find(name)?].last_change)
                    .map(done)
                    .collect();
                if call.param("sortOrder") == Some("descending") {
                    changes.reverse();
                }
                self.page(call, "changes", changes.iter())
            }
            ("GET", [name, "changes", id]) => {
                let last = self.zones[self.find(name)?].last_change;
                let unknown = || {
                    failure(
                        404,
                        "notFound",
                        "The 'parameters.changeId' resource does not exist.",
                    )
                };
                id.parse()
                    .ok()
                    .filter(|id| *id <= last)
                    .map(done)
                    .ok_or_else(unknown)?
            }
            _ => return Err(Reply::new(404, "Not Found")),
        };
        Ok(Reply::new(200, result))
    }

    const PAGE: &str = include_str!("../../../../../docs/reference/providers/google.md");

    fn permissions(call: &Call) -> Vec<String> {
        let path = call.path();
        let ["dns", "v1", "projects", _, "managedZones", rest @ ..] = path.as_slice() else {
            return Vec::new();
        };
        let needed: &[&str] = match (call.method.as_str(), rest) {
            ("GET", []) => &["managedZones.list"],
            ("POST", []) => &["managedZones.create"],
            ("GET", [_]) => &["managedZones.get"],
            ("DELETE", [_]) => &["managedZones.delete"],
            ("GET", [_, "rrsets"]) => &["resourceRecordSets.list"],
            ("GET", [_, "changes"]) => &["changes.list"],
            ("GET", [_, "changes", _]) => &["changes.get"],
            _ => &[
                "changes.create",
                "resourceRecordSets.create",
                "resourceRecordSets.update",
                "resourceRecordSets.delete",
            ],
        };
        needed
            .iter()
            .map(|permission| format!("dns.{permission}"))
            .collect()
    }

    /// An IAM condition can test the name and the type in a record set's resource name.
    fn written(call: &Call) -> Vec<[String; 2]> {
        let change = call.json();
        let sets = items(&change, "additions")
            .iter()
            .chain(items(&change, "deletions"));
        sets.map(|set| key(set).into()).collect()
    }

    fn denied(_: &str) -> Reply {
        failure(403, "forbidden", "Forbidden")
    }

    fn throttled() -> Reply {
        failure(403, "rateLimitExceeded", "Rate Limit Exceeded")
    }

    fn failed() -> Reply {
        failure(503, "backendError", "The service is currently unavailable.")
    }
}

fn done(id: u64) -> Value {
    json!({"id": id.to_string(), "status": "done"})
}

fn metadata(call: &Call) -> Option<Reply> {
    let page = call.uri.path().strip_prefix("/computeMetadata/v1/");
    match page.filter(|_| call.header("metadata-flavor") == "Google")? {
        "project/project-id" => Some(Reply::new(200, PROJECT)),
        "instance/service-accounts/default/token" => Some(Reply::new(
            200,
            json!({"access_token": METADATA_TOKEN, "expires_in": 3599, "token_type": "Bearer"}),
        )),
        _ => None,
    }
}

impl Console for Google {
    fn add_zone(&mut self, domain: &str) -> String {
        let name = domain.replace('.', "-");
        let resource = json!({"name": name, "dnsName": format!("{domain}."), "description": ""});
        self.create_zone(resource).expect("a new zone");
        name
    }

    fn fill_up(&mut self, domain: &str) {
        for zone in self
            .zones
            .iter_mut()
            .filter(|zone| text(&zone.resource, "dnsName").trim_end_matches('.') == domain)
        {
            zone.quota = zone.sets.len();
        }
    }

    fn hide_zones(&mut self, domains: &[&str]) {
        self.hidden = domains.iter().map(|domain| format!("{domain}.")).collect();
    }

    fn records(&self, domain: &str) -> Vec<String> {
        let zones = self
            .zones
            .iter()
            .filter(|zone| zone.resource["dnsName"] == format!("{domain}."));
        sorted(zones.flat_map(Zone::added_sets).flat_map(|set| {
            let start = format!(
                "{} {}",
                text(set, "name").trim_end_matches('.'),
                text(set, "type")
            );
            items(set, "rrdatas")
                .iter()
                .map(move |value| format!("{start} {}", value.as_str().unwrap_or_default()))
        }))
    }
}

impl Google {
    /// A new key file for a service account that may do anything.
    pub fn service_account_key(&mut self) -> String {
        let pair = KeyPair::generate(KeySize::Rsa2048).expect("an RSA key");
        self.keys.push(pair.public_key().as_ref().to_vec());
        let body = BASE64_MIME.encode(pair.as_der().expect("PKCS 8").as_ref());
        let key = json!({
            "type": "service_account", "project_id": PROJECT, "private_key_id": "1",
            "private_key": format!("-----BEGIN PRIVATE KEY-----\n{body}-----END PRIVATE KEY-----\n"),
            "client_email": format!("dns@{PROJECT}.iam.gserviceaccount.com"),
        });
        key.to_string()
    }

    /// Takes the metadata server's token, or a JWT that a known key signed for a scope that covers
    /// DNS.
    fn accepts(&self, token: &str) -> bool {
        let is_good_jwt = || {
            let (signed, signature) = token.rsplit_once('.')?;
            let signature = BASE64URL_NOPAD.decode(signature.as_bytes()).ok()?;
            let claims = BASE64URL_NOPAD
                .decode(signed.split_once('.')?.1.as_bytes())
                .ok()?;
            let claims: Value = serde_json::from_slice(&claims).ok()?;
            let mut keys = self
                .keys
                .iter()
                .map(|key| UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key));
            let scopes = ["/auth/ndev.clouddns.readwrite", "/auth/cloud-platform"];
            let is_in_scope = scopes
                .iter()
                .any(|scope| text(&claims, "scope").ends_with(scope));
            Some(is_in_scope && keys.any(|key| key.verify(signed.as_bytes(), &signature).is_ok()))
        };
        token == METADATA_TOKEN || is_good_jwt() == Some(true)
    }

    fn page<'a>(&self, call: &Call, key: &str, all: impl Iterator<Item = &'a Value>) -> Value {
        let start = call.number("pageToken").unwrap_or(0);
        let size = call
            .number("maxResults")
            .unwrap_or(usize::MAX)
            .min(self.page_limit);
        let mut rest = all.skip(start);
        let mut page = json!({key: rest.by_ref().take(size).collect::<Vec<_>>()});
        if rest.next().is_some() {
            page["nextPageToken"] = (start + size).to_string().into();
        }
        page
    }

    fn find(&self, name: &str) -> Result<usize, Reply> {
        let message =
            format!("The 'parameters.managedZone' resource named '{name}' does not exist.");
        let found = self
            .zones
            .iter()
            .position(|zone| zone.resource["name"] == name);
        let at = found.ok_or_else(|| failure(404, "notFound", &message))?;
        if self.hides(&self.zones[at].resource) {
            Err(failure(403, "forbidden", "Forbidden"))
        } else {
            Ok(at)
        }
    }

    fn hides(&self, zone: &Value) -> bool {
        self.hidden.iter().any(|name| zone["dnsName"] == **name)
    }

    pub fn create_zone(&mut self, mut resource: Value) -> Result<Value, Reply> {
        let name = text(&resource, "name");
        let apex = text(&resource, "dnsName").to_owned();
        let is_plain = name
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        if !is_plain
            || name.len() > 63
            || !name.starts_with(char::is_alphabetic)
            || name.ends_with('-')
        {
            return Err(invalid("entity.managedZone.name"));
        }
        if !apex.ends_with('.') || !resource["description"].is_string() {
            return Err(invalid("entity.managedZone"));
        }
        if self.find(name).is_ok() {
            return Err(failure(
                409,
                "alreadyExists",
                &format!("The resource 'entity.managedZone' named '{name}' already exists"),
            ));
        }
        let servers = json!([
            "ns-cloud-a1.googledomains.com.",
            "ns-cloud-a2.googledomains.com."
        ]);
        let soa = json!([
            "ns-cloud-a1.googledomains.com. cloud-dns-hostmaster.google.com. 1 21600 3600 259200 300"
        ]);
        let sets = [("NS", &servers), ("SOA", &soa)].map(|(rtype, values)| {
            (
                (apex.clone(), rtype.into()),
                json!({"name": apex, "type": rtype, "ttl": 21600, "rrdatas": values}),
            )
        });
        resource["id"] = (4_000_000 + self.zones.len()).to_string().into();
        resource["nameServers"] = servers;
        resource["visibility"] = resource["visibility"].as_str().unwrap_or("public").into();
        self.zones.push(Zone {
            resource: resource.clone(),
            sets: sets.into(),
            last_change: 0,
            quota: 10_000,
        });
        Ok(resource)
    }

    fn delete_zone(&mut self, name: &str) -> Result<Reply, Reply> {
        let at = self.find(name)?;
        if self.zones[at].added_sets().next().is_some() {
            return Err(failure(
                400,
                "containerNotEmpty",
                &format!("The resource named '{name}' cannot be deleted because it is not empty"),
            ));
        }
        self.zones.remove(at);
        Ok(Reply::new(204, ""))
    }

    /// Applies a Change resource, all or nothing.
    pub fn change(&mut self, name: &str, change: &Value) -> Result<Value, Reply> {
        let at = self.find(name)?;
        let mut zone = self.zones[at].clone();
        let deletions = items(change, "deletions");
        let additions = items(change, "additions");
        let values = deletions
            .iter()
            .chain(additions)
            .flat_map(|set| items(set, "rrdatas"));
        let bytes: usize = values.filter_map(Value::as_str).map(str::len).sum();
        if deletions.is_empty() && additions.is_empty() {
            return Err(failure(
                400,
                "required",
                "The 'entity.change' parameter is required but was missing.",
            ));
        }
        if deletions.len() > 1000 || additions.len() > 1000 || bytes > 100_000 {
            return Err(failure(
                403,
                "quotaExceeded",
                "The change would exceed the quota for one change.",
            ));
        }
        for (position, set) in deletions.iter().enumerate() {
            let field = format!("entity.change.deletions[{position}]");
            let missing = || {
                failure(
                    404,
                    "notFound",
                    &format!("The '{field}' resource does not exist."),
                )
            };
            let stored = zone.sets.remove(&key(set)).ok_or_else(missing)?;
            let values = |set| sorted(items(set, "rrdatas").iter().map(Value::to_string));
            if values(&stored) != values(set)
                || ["ttl", "routingPolicy"]
                    .iter()
                    .any(|key| stored[key] != set[key])
            {
                return Err(failure(
                    412,
                    "conditionNotMet",
                    &format!("Precondition not met for '{field}'"),
                ));
            }
        }
        for (position, set) in additions.iter().enumerate() {
            zone.add(set, &format!("entity.change.additions[{position}]"))?;
        }
        if zone.sets.len() - zone.added_sets().count() != 2 {
            return Err(failure(
                400,
                "invalidZoneApex",
                "A zone must contain exactly one SOA and one NS set at the apex.",
            ));
        }
        if zone.sets.len() > zone.quota.max(self.zones[at].sets.len()) {
            return Err(failure(
                403,
                "quotaExceeded",
                "The change would exceed quota for 'rrsetsPerManagedZone'.",
            ));
        }
        zone.last_change += 1;
        let id = zone.last_change.to_string();
        self.zones[at] = zone;
        Ok(json!({"id": id, "status": "pending", "additions": additions, "deletions": deletions}))
    }
}

fn key(set: &Value) -> (String, String) {
    (text(set, "name").to_lowercase(), text(set, "type").into())
}

impl Zone {
    fn added_sets(&self) -> impl Iterator<Item = &Value> {
        let apex = &self.resource["dnsName"];
        self.sets
            .values()
            .filter(move |set| set["name"] != *apex || !["SOA", "NS"].contains(&text(set, "type")))
    }

    fn add(&mut self, set: &Value, field: &str) -> Result<(), Reply> {
        let (name, rtype) = key(set);
        let apex = text(&self.resource, "dnsName");
        let values: Vec<_> = items(set, "rrdatas")
            .iter()
            .filter_map(Value::as_str)
            .collect();
        if !is_valid_policy(&set["routingPolicy"], &rtype) {
            return Err(invalid(&format!("{field}.routingPolicy")));
        }
        let is_valid = |value: &&str| match rtype.as_str() {
            "TXT" => {
                !value.starts_with('"')
                    || quoted_lengths(value).is_some_and(|all| all.iter().all(|n| *n <= 255))
            }
            "CNAME" | "ALIAS" => value.ends_with('.') && values.len() == 1,
            "NS" | "PTR" | "MX" | "SRV" => value.ends_with('.'),
            _ => is_valid_address(&rtype, value),
        };
        if !is_within(&name, apex) {
            return Err(invalid(&format!("{field}.name")));
        }
        let may_alias = name == apex && self.resource["visibility"] == "public";
        if !TYPES.split(' ').any(|known| known == rtype) || rtype == "ALIAS" && !may_alias {
            return Err(invalid(&format!("{field}.type")));
        }
        if values.is_empty() == set["routingPolicy"].is_null()
            || !values.iter().all(is_valid)
            || has_repeats(&values)
        {
            return Err(invalid(&format!("{field}.rrdata")));
        }
        if values.len() > 100 {
            return Err(failure(
                403,
                "quotaExceeded",
                "The change would exceed quota for 'resourceRecordsPerRrset'.",
            ));
        }
        if self.sets.contains_key(&key(set)) {
            return Err(failure(
                409,
                "alreadyExists",
                &format!("The resource '{field}' named '{name} ({rtype})' already exists"),
            ));
        }
        let mut beside = self
            .sets
            .range((name.clone(), String::new())..)
            .take_while(|((other, _), _)| *other == name);
        if beside.any(|((_, other), _)| other == "CNAME" || rtype == "CNAME") {
            let message = format!(
                "The resource record set '{field}' is invalid because the DNS name '{name}' may have either one CNAME resource record set or resource record sets of other types, but not both."
            );
            return Err(failure(400, "cnameResourceRecordSetConflict", &message));
        }
        self.sets.insert((name, rtype), set.clone());
        Ok(())
    }
}

/// Weighted items have a weight that is not negative, and geolocation items a region each of their
/// own.
fn is_valid_policy(policy: &Value, rtype: &str) -> bool {
    let weighted = items(&policy["wrr"], "items");
    let placed = items(&policy["geo"], "items");
    let regions: Vec<_> = placed.iter().map(|item| text(item, "location")).collect();
    let has_values = |item: &Value| {
        let values: Vec<_> = items(item, "rrdatas")
            .iter()
            .filter_map(Value::as_str)
            .collect();
        let is_valid = |value: &&str| match rtype {
            "CNAME" => value.ends_with('.') && values.len() == 1,
            _ => is_valid_address(rtype, value),
        };
        !values.is_empty() && values.iter().all(is_valid)
    };
    (weighted.is_empty() || placed.is_empty())
        && weighted
            .iter()
            .all(|item| item["weight"].as_f64().is_some_and(|weight| weight >= 0.0))
        && regions.iter().all(|region| region.contains('-'))
        && !has_repeats(&regions)
        && weighted.iter().chain(placed).all(has_values)
}
