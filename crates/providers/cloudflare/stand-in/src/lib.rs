//! Cloudflare's API v4: zones and DNS records. It is served at the root, without `/client/v4`.

pub mod tunnels;

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use zonewright_testkit::stand_in::Rate;
use zonewright_testkit::stand_in::{
    Api, Call, Console, Reply, is_valid_address, is_within, items, quoted_lengths, sorted, text,
};

use crate::tunnels::Tunnels;

pub const TOKEN: &str = "stand-in-cloudflare-token";
pub const KEY: &str = "stand-in-cloudflare-key";
pub const EMAIL: &str = "dns@example.com";
pub const ACCOUNT: &str = "0123456789abcdef0123456789abcdef";

pub struct Cloudflare {
    pub zones: Vec<Zone>,
    /// They count towards the total of a listing that leaves them out.
    pub zones_of_other_accounts: usize,
    pub tunnels: Tunnels,
    /// The most items on a page, whatever is asked for.
    pub page_limit: usize,
    /// The plan of new zones: Pro, or else Free.
    pub paid: bool,
    /// The names of the zones that the credentials do not reach.
    hidden: Vec<String>,
    last_id: u128,
}

#[derive(Clone)]
pub struct Zone {
    pub id: String,
    pub name: String,
    pub paid: bool,
    /// By id, as the API shows them.
    pub records: BTreeMap<String, Value>,
    /// The most records.
    pub quota: usize,
}

impl Default for Cloudflare {
    fn default() -> Self {
        Self {
            zones: Vec::new(),
            zones_of_other_accounts: 0,
            tunnels: Tunnels::default(),
            page_limit: 5000,
            paid: true,
            hidden: Vec::new(),
            last_id: 0,
        }
    }
}

pub fn success(result: Value) -> Reply {
    Reply::new(
        200,
        json!({"success": true, "errors": [], "messages": [], "result": result}),
    )
}

pub fn failure(status: u16, code: u32, message: &str) -> Reply {
    let errors = json!([{"code": code, "message": message}]);
    Reply::new(
        status,
        json!({"success": false, "errors": errors, "messages": [], "result": null}),
    )
}

fn invalid(code: u32, message: &str) -> Reply {
    let error = json!({"code": 1004, "message": "DNS Validation Error", "error_chain": [{"code": code, "message": message}]});
    Reply::new(
        400,
        json!({"success": false, "errors": [error], "messages": [], "result": null}),
    )
}

/// The page of `all` that the call asks for. `sizes` are the default and the most.
fn page(call: &Call, all: Vec<Value>, sizes: (usize, usize)) -> Reply {
    page_out_of(all.len(), call, &all, sizes)
}

/// The same, for a listing that gives another total than its length.
pub fn page_out_of(total: usize, call: &Call, all: &[Value], sizes: (usize, usize)) -> Reply {
    let number = call.number("page").unwrap_or(1).max(1);
    let size = call.number("per_page").unwrap_or(sizes.0);
    let size = size.min(sizes.1).max(1);
    let shown: Vec<_> = all.iter().skip((number - 1) * size).take(size).collect();
    let info = json!({
        "page": number, "per_page": size, "count": shown.len(),
        "total_count": total, "total_pages": total.div_ceil(size),
    });
    Reply::new(
        200,
        json!({"success": true, "errors": [], "messages": [], "result": shown, "result_info": info}),
    )
}

impl Api for Cloudflare {
    fn answer(&mut self, call: &Call) -> Result<Reply, Reply> {
        let has_key = (call.header("x-auth-email"), call.header("x-auth-key")) == (EMAIL, KEY);
        if !has_key && call.header("authorization") != format!("Bearer {TOKEN}") {
            return Err(failure(403, 9109, "Invalid access token"));
        }
        let named = |item: &Value, key| {
            call.param(key)
                .is_none_or(|name| text(item, "name").eq_ignore_ascii_case(name))
        };
        match (call.method.as_str(), call.path().as_slice()) {
            ("GET", ["zones"]) => {
                let visible = self
                    .zones
                    .iter()
                    .filter(|zone| !self.hidden.contains(&zone.name));
                let zones: Vec<_> = visible
                    .map(Zone::show)
                    .filter(|zone| named(zone, "name"))
                    .collect();
                let left_out = call
                    .param("account.id")
                    .map_or(0, |_| self.zones_of_other_accounts);
                Ok(page_out_of(
                    zones.len() + left_out,
                    call,
                    &zones,
                    (20, self.page_limit.min(50)),
                ))
            }
            ("POST", ["zones"]) => self.create_zone(&call.json()),
            ("GET", ["zones", id]) => Ok(success(self.zones[self.find(id)?].show())),
            ("DELETE", ["zones", id]) => {
                Ok(success(json!({"id": self.zones.remove(self.find(id)?).id})))
            }
            ("GET", ["zones", id, "dns_records"]) => {
                let records = self.zones[self.find(id)?]
                    .records
                    .values()
                    .filter(|record| named(record, "name.exact"));
                Ok(page(
                    call,
                    records.cloned().collect(),
                    (100, self.page_limit),
                ))
            }
            ("POST", ["zones", id, "dns_records", "batch"]) => {
                self.batch(id, &call.json()).map(success)
            }
            (_, ["accounts", ACCOUNT, "cfd_tunnel", rest @ ..]) => self.tunnels.answer(call, rest),
            _ => Err(failure(404, 7000, "No route for that URI")),
        }
    }

    const PAGE: &str = include_str!("../../../../../docs/reference/providers/cloudflare.md");

    fn permissions(call: &Call) -> Vec<String> {
        let needed = match (call.method.as_str(), call.path().as_slice()) {
            (_, ["zones", _, "dns_records", ..]) => "DNS Edit",
            ("GET", ["zones", ..]) => "Zone Read",
            (_, ["zones", ..]) => "Zone Edit",
            _ => "Cloudflare Tunnel Edit",
        };
        vec![needed.into()]
    }

    fn denied(_: &str) -> Reply {
        failure(403, 10000, "Authentication error")
    }

    fn rate(_: &Call) -> Option<Rate> {
        Some(Rate {
            key: String::new(),
            calls: 1200,
            window: Duration::from_secs(300),
        })
    }

    fn throttled() -> Reply {
        failure(
            429,
            971,
            "Please wait and consider throttling your request speed",
        )
        .with("retry-after", 1)
    }

    fn failed() -> Reply {
        Reply::new(502, "<html><body>502 Bad Gateway</body></html>")
    }
}

impl Console for Cloudflare {
    fn add_zone(&mut self, domain: &str) -> String {
        let id = self.new_id();
        self.zones.push(Zone {
            id: id.clone(),
            name: domain.into(),
            paid: self.paid,
            quota: if self.paid { 3500 } else { 200 },
            records: BTreeMap::new(),
        });
        id
    }

    fn fill_up(&mut self, domain: &str) {
        for zone in self.zones.iter_mut().filter(|zone| zone.name == domain) {
            zone.quota = zone.records.len();
        }
    }

    fn hide_zones(&mut self, domains: &[&str]) {
        self.hidden = domains.iter().map(|domain| (*domain).into()).collect();
    }

    fn records(&self, domain: &str) -> Vec<String> {
        let records = self
            .zones
            .iter()
            .filter(|zone| zone.name == domain)
            .flat_map(|zone| zone.records.values());
        sorted(records.map(|record| {
            ["name", "type", "content"]
                .map(|key| text(record, key))
                .join(" ")
        }))
    }
}

impl Cloudflare {
    /// The first record of this name and type, as the API shows it; null if there is none.
    pub fn record(&self, name: &str, rtype: &str) -> Value {
        let mut records = self.zones.iter().flat_map(|zone| zone.records.values());
        records
            .find(|record| record["name"] == name && record["type"] == rtype)
            .cloned()
            .unwrap_or_default()
    }

    /// Adds a record as somebody else would.
    pub fn add_record(&mut self, zone: &str, record: Value) {
        if let Err(refusal) = self.batch(zone, &json!({"posts": [record]})) {
            panic!("the stand-in refused the record: {refusal:?}");
        }
    }

    fn new_id(&mut self) -> String {
        self.last_id += 1;
        format!("{:032x}", self.last_id)
    }

    fn find(&self, id: &str) -> Result<usize, Reply> {
        let unknown = || {
            failure(
                404,
                7003,
                &format!(
                    "Could not route to /zones/{id}, perhaps your object identifier is invalid?"
                ),
            )
        };
        let at = self
            .zones
            .iter()
            .position(|zone| zone.id == id)
            .ok_or_else(unknown)?;
        if self.hidden.contains(&self.zones[at].name) {
            return Err(failure(403, 10000, "Authentication error"));
        }
        Ok(at)
    }

    fn create_zone(&mut self, body: &Value) -> Result<Reply, Reply> {
        let name = text(body, "name");
        if body["account"]["id"] != ACCOUNT {
            return Err(failure(403, 1068, "Permission denied"));
        }
        if self.zones.iter().any(|zone| zone.name == name) {
            return Err(failure(400, 1061, &format!("{name} already exists")));
        }
        self.add_zone(name);
        Ok(success(self.zones[self.zones.len() - 1].show()))
    }

    /// Works on a copy, so that the first failure undoes everything.
    fn batch(&mut self, id: &str, body: &Value) -> Result<Value, Reply> {
        let at = self.find(id)?;
        let mut zone = self.zones[at].clone();
        let steps = ["deletes", "patches", "puts", "posts"];
        if !body
            .as_object()
            .is_some_and(|body| body.keys().all(|key| steps.contains(&key.as_str())))
        {
            return Err(failure(400, 9207, "Request body is invalid."));
        }
        if steps
            .iter()
            .map(|step| items(body, step).len())
            .sum::<usize>()
            > if zone.paid { 3500 } else { 200 }
        {
            return Err(failure(
                400,
                9207,
                "The batch has more operations than the zone's plan allows.",
            ));
        }
        let mut result = json!({});
        for step in steps {
            let done = items(body, step).iter().map(|item| {
                if step == "posts" {
                    return zone.store(self.new_id(), item);
                }
                let id = text(item, "id");
                let mut old = zone
                    .records
                    .remove(id)
                    .ok_or_else(|| failure(404, 81044, "Record does not exist."))?;
                match step {
                    "deletes"
                        if old["type"] == "NS"
                            && zone.has(&old["name"], "DS")
                            && !zone.has(&old["name"], "NS") =>
                    {
                        Err(invalid(9002, "A DS record needs an NS record at its name."))
                    }
                    "deletes" => Ok(old),
                    "puts" => zone.store(id.into(), item),
                    _ => {
                        for (key, value) in item.as_object().into_iter().flatten() {
                            old[key] = value.clone();
                        }
                        zone.store(id.into(), &old)
                    }
                }
            });
            result[step] = done.collect::<Result<_, _>>()?;
        }
        if zone.records.len() > zone.quota.max(self.zones[at].records.len()) {
            return Err(failure(400, 81045, "Record quota exceeded."));
        }
        self.zones[at] = zone;
        Ok(result)
    }
}

impl Zone {
    fn show(&self) -> Value {
        json!({
            "id": self.id, "name": self.name, "status": "active", "type": "full", "account": {"id": ACCOUNT},
            "name_servers": ["ada.ns.cloudflare.com", "bob.ns.cloudflare.com"],
            "plan": {"legacy_id": if self.paid { "pro" } else { "free" }, "is_subscribed": self.paid},
        })
    }

    fn has(&self, name: &Value, rtype: &str) -> bool {
        self.records
            .values()
            .any(|record| record["name"] == *name && record["type"] == rtype)
    }

    fn store(&mut self, id: String, given: &Value) -> Result<Value, Reply> {
        let rtype = text(given, "type");
        let proxied = given["proxied"] == true;
        let proxiable = ["A", "AAAA", "CNAME"].contains(&rtype);
        let ttl = given["ttl"].as_u64().unwrap_or(1);
        let name = match text(given, "name").trim_end_matches('.').to_lowercase() {
            name if name == "@" => self.name.clone(),
            name if is_within(&name, &self.name) => name,
            name => format!("{name}.{}", self.name),
        };
        if proxied && !proxiable {
            return Err(invalid(9004, "This record type cannot be proxied."));
        }
        if ttl != 1 && !(60..=86_400).contains(&ttl) {
            return Err(invalid(
                9021,
                "TTL must be between 60 and 86400 seconds, or 1 for Automatic.",
            ));
        }
        let comment = text(given, "comment");
        if comment.contains('\n') || comment.chars().count() > if self.paid { 500 } else { 100 } {
            return Err(invalid(
                9313,
                "The comment is too long, or has a line break.",
            ));
        }
        if items(given, "tags").len() > if self.paid { 20 } else { 0 } {
            return Err(failure(
                400,
                9300,
                "DNS record has tags, exceeding the quota.",
            ));
        }
        let mut record = json!({
            "id": id, "name": name, "type": rtype, "content": content(rtype, given)?,
            "ttl": if proxied { 1 } else { ttl }, "proxied": proxied, "proxiable": proxiable,
            "comment": Some(comment).filter(|comment| !comment.is_empty()), "tags": items(given, "tags"),
            "settings": given.get("settings").unwrap_or(&json!({})), "meta": {},
        });
        for (key, value) in [("data", &given["data"]), ("priority", &given["priority"])] {
            if !value.is_null() {
                record[key] = value.clone();
            }
        }
        self.check_room_for(&record)?;
        self.records.insert(id, record.clone());
        Ok(record)
    }

    fn check_room_for(&self, new: &Value) -> Result<(), Reply> {
        if self.records.len() >= if self.paid { 3500 } else { 200 } {
            return Err(failure(400, 81045, "Record quota exceeded."));
        }
        let name = text(new, "name");
        for old in self.records.values().filter(|old| old["name"] == name) {
            let (code, message) = match (text(old, "type"), text(new, "type")) {
                _ if ["type", "content", "priority", "data"]
                    .iter()
                    .all(|key| old[key] == new[key]) =>
                {
                    (81058, "An identical record already exists.")
                }
                ("A" | "AAAA" | "CNAME", "CNAME") => (
                    81053,
                    "An A, AAAA, or CNAME record with that host already exists.",
                ),
                ("CNAME", "A" | "AAAA") => (81054, "A CNAME record with that host already exists."),
                ("NS" | "DS", "NS" | "DS") => continue,
                ("NS", _) | (_, "NS") if name != self.name => {
                    (81056, "NS records with that host already exist.")
                }
                _ => continue,
            };
            return Err(failure(400, code, message));
        }
        Ok(())
    }
}

/// The content as it is read back. Structured types must come as `data`, with exactly their own
/// fields.
fn content(rtype: &str, given: &Value) -> Result<String, Reply> {
    let content = text(given, "content");
    let fields: &[&str] = match rtype {
        _ if !is_valid_address(rtype, content) => {
            return Err(invalid(9005, "Content must be a valid address."));
        }
        "A" | "AAAA" => {
            return Ok(content
                .parse()
                .map_or_else(|_| content.into(), |ip: std::net::IpAddr| ip.to_string()));
        }
        "MX" if !given["priority"].is_u64() => {
            return Err(invalid(9100, "priority is a required field."));
        }
        "MX" if content == "." => return Ok(content.into()),
        "CNAME" | "NS" | "PTR" | "MX" if content.is_empty() || content.contains(' ') => {
            return Err(invalid(9007, "Content must be a host name."));
        }
        "CNAME" | "NS" | "PTR" | "MX" => return Ok(content.trim_end_matches('.').to_lowercase()),
        "TXT"
            if content.len() > 4096
                || content.starts_with('"') && quoted_lengths(content).is_none() =>
        {
            return Err(invalid(
                9207,
                "The TXT content is too long, or its quotes are not balanced.",
            ));
        }
        "TXT" => return Ok(content.into()),
        "SRV" => &["priority", "weight", "port", "target"],
        "CAA" => &["flags", "tag", "value"],
        "DS" => &["key_tag", "algorithm", "digest_type", "digest"],
        "DNSKEY" => &["flags", "protocol", "algorithm", "public_key"],
        "HTTPS" | "SVCB" => &["priority", "target", "value"],
        "NAPTR" => &[
            "order",
            "preference",
            "flags",
            "service",
            "regex",
            "replacement",
        ],
        "SSHFP" => &["algorithm", "type", "fingerprint"],
        "TLSA" => &["usage", "selector", "matching_type", "certificate"],
        _ => return Err(invalid(9000, "DNS record type is invalid.")),
    };
    let data = &given["data"];
    if data.as_object().map(|data| data.len()) != Some(fields.len())
        || fields.iter().any(|key| data[key].is_null())
    {
        return Err(invalid(
            9101,
            &format!("data must have the fields {fields:?}."),
        ));
    }
    let shown = fields
        .iter()
        .skip((rtype == "SRV").into())
        .map(|key| data[key].to_string().replace('"', ""));
    Ok(shown.collect::<Vec<_>>().join(" "))
}
