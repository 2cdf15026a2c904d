//! Azure DNS and Private DNS behind Resource Manager, Entra's token endpoint, and a managed
//! identity at `/managed-identity`, for `IDENTITY_ENDPOINT`.

mod actions;

use std::collections::BTreeMap;

use serde_json::{Value, json};
use zonewright_testkit::stand_in::Rate;
use zonewright_testkit::stand_in::{
    Api, Call, Console, Reply, has_repeats, is_valid_address, items, sorted, text,
};

pub const TENANT: &str = "11111111-1111-1111-1111-111111111111";
pub const CLIENT: &str = "22222222-2222-2222-2222-222222222222";
pub const SUBSCRIPTION: &str = "33333333-3333-3333-3333-333333333333";
pub const GROUP: &str = "dns-group";
pub const SECRET: &str = "stand-in-azure-secret";
/// What a pod's projected token file must hold.
pub const FEDERATED_TOKEN: &str = "stand-in-federated-token";
const ACCESS_TOKEN: &str = "stand-in-azure-access-token";

/// The code and message with which an operation fails.
const EXISTS: (&str, &str) = ("PreconditionFailed", "The resource exists already.");
const OVERLAPS: (&str, &str) = (
    "Conflict",
    "A virtual network cannot be linked to multiple zones with overlapping namespaces.",
);

/// A type, its property in public zones and in private ones, and the fields of one record.
const TYPES: &[(&str, &str, &str, &[&str])] = &[
    ("A", "ARecords", "aRecords", &["ipv4Address"]),
    ("AAAA", "AAAARecords", "aaaaRecords", &["ipv6Address"]),
    ("CAA", "caaRecords", "", &["flags", "tag", "value"]),
    ("CNAME", "CNAMERecord", "cnameRecord", &["cname"]),
    ("MX", "MXRecords", "mxRecords", &["preference", "exchange"]),
    ("NS", "NSRecords", "", &["nsdname"]),
    ("PTR", "PTRRecords", "ptrRecords", &["ptrdname"]),
    (
        "SRV",
        "SRVRecords",
        "srvRecords",
        &["priority", "weight", "port", "target"],
    ),
    ("TXT", "TXTRecords", "txtRecords", &["value"]),
];

pub struct Azure {
    pub zones: Vec<Zone>,
    /// The most items on a page, whatever is asked for.
    pub page_limit: usize,
    /// Where `nextLink` points, if not at this server.
    pub next_link_origin: Option<String>,
    /// Networks that already see zones of the same names, in another resource group.
    pub networks_linked_elsewhere: Vec<String>,
    /// The names of the zones that the credentials do not reach.
    hidden: Vec<String>,
    /// How each of Private DNS's writes has ended.
    operations: Vec<Value>,
    last_etag: u64,
}

pub struct Zone {
    pub name: String,
    pub private: bool,
    pub tags: Value,
    /// RecordSet resources, by relative name and type.
    pub sets: BTreeMap<(String, String), Value>,
    /// The properties of each virtual network link, by name.
    pub links: BTreeMap<String, Value>,
    quota: usize,
}

impl Default for Azure {
    fn default() -> Self {
        Self {
            zones: Vec::new(),
            page_limit: 1000,
            next_link_origin: None,
            networks_linked_elsewhere: Vec::new(),
            hidden: Vec::new(),
            operations: Vec::new(),
            last_etag: 0,
        }
    }
}

/// Resource Manager wraps its errors.
fn failure(status: u16, code: &str, message: &str) -> Reply {
    Reply::new(status, json!({"error": {"code": code, "message": message}}))
}

/// The DNS service does not.
fn refusal(status: u16, code: &str, message: &str) -> Reply {
    Reply::new(status, json!({"code": code, "message": message}))
}

impl Api for Azure {
    const TLS: bool = true;

    fn answer(&mut self, call: &Call) -> Result<Reply, Reply> {
        let path = call.path();
        if path == [TENANT, "oauth2", "v2.0", "token"] {
            return issue_token(call);
        }
        if path == ["managed-identity"] && call.header("x-identity-header") == SECRET {
            let expires_on = (jiff::Timestamp::now().as_second() + 3599).to_string();
            let token = json!({"access_token": ACCESS_TOKEN, "expires_on": expires_on, "token_type": "Bearer", "resource": call.param("resource")});
            return Ok(Reply::new(200, token));
        }
        if call.header("authorization") != format!("Bearer {ACCESS_TOKEN}") {
            return Err(failure(
                401,
                "InvalidAuthenticationToken",
                "The access token is invalid.",
            ));
        }
        let [
            "subscriptions",
            SUBSCRIPTION,
            "resourceGroups",
            GROUP,
            "providers",
            "Microsoft.Network",
            kind,
            rest @ ..,
        ] = path.as_slice()
        else {
            return Err(failure(
                404,
                "ResourceGroupNotFound",
                "The resource group could not be found.",
            ));
        };
        if let ("privateDnsOperationStatuses", [number]) = (*kind, rest) {
            let operation = number
                .parse()
                .ok()
                .and_then(|number: usize| self.operations.get(number));
            return operation
                .map(|end| Reply::new(200, end))
                .ok_or_else(|| failure(404, "NotFound", "No operation."));
        }
        let private = match (kind.to_lowercase().as_str(), call.param("api-version")) {
            ("dnszones", Some("2018-05-01")) => false,
            ("privatednszones", Some("2024-06-01")) => true,
            _ => {
                return Err(failure(
                    400,
                    "NoRegisteredProviderFound",
                    "No provider has this type and API version.",
                ));
            }
        };
        let [name, rest @ ..] = rest else {
            let visible = self
                .zones
                .iter()
                .filter(|zone| zone.private == private && !self.hidden.contains(&zone.name));
            return Ok(self.page(call, visible.map(Zone::show)));
        };
        if self.hidden.iter().any(|hidden| hidden == name) {
            return Err(failure(
                403,
                "AuthorizationFailed",
                "The client does not have authorization over this scope.",
            ));
        }
        let found = self
            .zones
            .iter()
            .position(|zone| zone.private == private && zone.name == *name);
        match (call.method.as_str(), found, rest) {
            ("PUT", None, []) => self.create_zone(call, name, private),
            ("PUT", Some(_), []) if private => Ok(self.accept(call, Some(EXISTS))),
            ("PUT", Some(_), []) => Err(refusal(
                412,
                "PreconditionFailed",
                "The Zone exists already.",
            )),
            ("DELETE", None, []) => Ok(Reply::new(204, "")),
            (_, None, []) => Err(failure(
                404,
                "ResourceNotFound",
                "The Resource was not found.",
            )),
            (_, None, _) => Err(failure(
                404,
                "ParentResourceNotFound",
                "The parent resource could not be found.",
            )),
            (_, Some(at), _) => self.answer_in_zone(call, at, rest),
        }
    }

    const PAGE: &str = include_str!("../../../../../docs/reference/providers/azure.md");

    fn permissions(call: &Call) -> Vec<String> {
        Vec::from_iter(actions::permission(call))
    }

    fn written(call: &Call) -> Vec<[String; 2]> {
        Vec::from_iter(actions::written(call))
    }

    fn denied(what: &str) -> Reply {
        failure(
            403,
            "AuthorizationFailed",
            &format!("The client does not have authorization for '{what}'."),
        )
    }

    fn rate(call: &Call) -> Option<Rate> {
        actions::rate(call)
    }

    fn throttled() -> Reply {
        refusal(429, "TooManyRequests", "Too many operations are requested.").with("retry-after", 1)
    }

    fn failed() -> Reply {
        failure(500, "InternalServerError", "An unexpected error occurred.")
    }
}

fn issue_token(call: &Call) -> Result<Reply, Reply> {
    let form = call.form();
    let has = |key: &str, value: &str| form.get(key).is_some_and(|given| given == value);
    let is_federated = has("client_assertion", FEDERATED_TOKEN)
        && has(
            "client_assertion_type",
            "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        );
    let is_well_formed = has("grant_type", "client_credentials")
        && has("client_id", CLIENT)
        && form
            .get("scope")
            .is_some_and(|scope| scope.ends_with("/.default"));
    if !is_well_formed || !(is_federated || has("client_secret", SECRET)) {
        let why = "AADSTS7000215: Invalid client secret provided.";
        return Err(Reply::new(
            401,
            json!({"error": "invalid_client", "error_description": why}),
        ));
    }
    let token = json!({"token_type": "Bearer", "expires_in": 3599, "ext_expires_in": 3599, "access_token": ACCESS_TOKEN});
    Ok(Reply::new(200, token))
}

impl Console for Azure {
    fn add_zone(&mut self, domain: &str) -> String {
        self.add(domain, false, Value::Null).id()
    }

    fn fill_up(&mut self, domain: &str) {
        for zone in self.zones.iter_mut().filter(|zone| zone.name == domain) {
            zone.quota = zone.sets.len();
        }
    }

    fn hide_zones(&mut self, domains: &[&str]) {
        self.hidden = domains.iter().map(|domain| (*domain).into()).collect();
    }

    fn records(&self, domain: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for zone in self.zones.iter().filter(|zone| zone.name == domain) {
            for ((name, rtype), set) in &zone.sets {
                let Some((property, fields)) =
                    zone.layout(rtype).filter(|_| name != "@" || rtype != "NS")
                else {
                    continue;
                };
                let name = text(&set["properties"], "fqdn").trim_end_matches('.');
                for record in records_in(&set["properties"][property]) {
                    let words = fields.iter().map(|field| match &record[field] {
                        Value::String(word) => word.clone(),
                        other => other.to_string().trim_matches(['[', ']']).into(),
                    });
                    lines.push(format!(
                        "{name} {rtype} {}",
                        words.collect::<Vec<_>>().join(" ")
                    ));
                }
            }
        }
        sorted(lines.into_iter())
    }
}

fn records_in(property: &Value) -> &[Value] {
    match property {
        Value::Array(records) => records,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

impl Azure {
    pub fn add(&mut self, name: &str, private: bool, tags: Value) -> &mut Zone {
        let mut zone = Zone {
            name: name.into(),
            private,
            tags,
            sets: BTreeMap::new(),
            links: BTreeMap::new(),
            quota: if private { 25_000 } else { 10_000 },
        };
        let soa = json!({
            "host": "ns1-01.azure-dns.com.", "email": "azuredns-hostmaster.microsoft.com", "serialNumber": 1,
            "refreshTime": 3600, "retryTime": 300, "expireTime": 2_419_200,
            if private { "minimumTtl" } else { "minimumTTL" }: 300,
        });
        if private {
            zone.store("@", "SOA", json!({"ttl": 3600, "soaRecord": soa}), 0);
        } else {
            zone.store("@", "SOA", json!({"TTL": 3600, "SOARecord": soa}), 0);
            zone.store(
                "@",
                "NS",
                json!({"TTL": 172_800, "NSRecords": [{"nsdname": "ns1-01.azure-dns.com."}]}),
                0,
            );
        }
        self.zones.push(zone);
        self.zones.last_mut().expect("the zone just added")
    }

    fn create_zone(&mut self, call: &Call, name: &str, private: bool) -> Result<Reply, Reply> {
        let body = call.json();
        if body["location"] != "global" {
            return Err(failure(
                400,
                "LocationRequired",
                "The location must be 'global'.",
            ));
        }
        let zone = self.add(name, private, body["tags"].clone()).show();
        Ok(if private {
            self.accept(call, None)
        } else {
            Reply::new(201, zone)
        })
    }

    /// Private DNS accepts even a write that fails, and tells the outcome elsewhere.
    fn accept(&mut self, call: &Call, fault: Option<(&str, &str)>) -> Reply {
        let group = format!(
            "https://{}/subscriptions/{SUBSCRIPTION}/resourceGroups/{GROUP}",
            call.header("host")
        );
        let link = format!(
            "{group}/providers/Microsoft.Network/privateDnsOperationStatuses/{}",
            self.operations.len()
        );
        self.operations.push(match fault {
            Some((code, message)) => {
                json!({"status": "Failed", "error": {"code": code, "message": message}})
            }
            None => json!({"status": "Succeeded"}),
        });
        Reply::new(202, "{}").with("azure-asyncoperation", link)
    }

    fn page(&self, call: &Call, all: impl Iterator<Item = Value>) -> Reply {
        let start = call.number("$skipToken").unwrap_or(0);
        let size = call.number("$top").unwrap_or(100).min(self.page_limit);
        let mut rest = all.skip(start);
        let mut page = json!({"value": rest.by_ref().take(size).collect::<Vec<_>>()});
        if rest.next().is_some() {
            let origin = self
                .next_link_origin
                .clone()
                .unwrap_or_else(|| format!("https://{}", call.header("host")));
            let path = call.uri.path();
            let version = call.param("api-version").unwrap_or_default();
            page["nextLink"] = format!(
                "{origin}{path}?api-version={version}&$top={size}&$skipToken={}",
                start + size
            )
            .into();
        }
        Reply::new(200, page)
    }

    fn answer_in_zone(&mut self, call: &Call, at: usize, rest: &[&str]) -> Result<Reply, Reply> {
        let zone = &mut self.zones[at];
        match (call.method.as_str(), zone.private, rest) {
            ("GET", _, []) => Ok(Reply::new(200, zone.show())),
            ("DELETE", _, []) if !zone.links.is_empty() => Err(failure(
                409,
                "CannotDeleteResource",
                "Cannot delete resource while nested resources exist.",
            )),
            ("DELETE", _, []) => {
                self.zones.remove(at);
                Ok(Reply::new(202, ""))
            }
            ("GET", false, ["recordsets" | "all"]) | ("GET", true, ["ALL"]) => {
                Ok(self.page(call, self.zones[at].sets.values().cloned()))
            }
            ("GET", true, ["virtualNetworkLinks"]) => {
                let links = self.zones[at].links.iter();
                Ok(self.page(
                    call,
                    links.map(|(name, properties)| json!({"name": name, "properties": properties})),
                ))
            }
            ("PUT", true, ["virtualNetworkLinks", name]) => {
                let link = call.json()["properties"].take();
                if !text(&link["virtualNetwork"], "id").starts_with("/subscriptions/")
                    || !link["registrationEnabled"].is_boolean()
                {
                    return Err(refusal(
                        400,
                        "BadRequest",
                        "The virtual network link is not valid.",
                    ));
                }
                let fault = if zone.links.contains_key(*name) && call.header("if-none-match") == "*"
                {
                    Some(EXISTS)
                } else if self
                    .networks_linked_elsewhere
                    .iter()
                    .any(|id| link["virtualNetwork"]["id"] == **id)
                {
                    Some(OVERLAPS)
                } else {
                    zone.links.insert((*name).into(), link);
                    None
                };
                Ok(self.accept(call, fault))
            }
            ("DELETE", true, ["virtualNetworkLinks", name]) => Ok(Reply::new(
                if zone.links.remove(*name).is_some() {
                    202
                } else {
                    204
                },
                "",
            )),
            ("PUT", _, [_, _])
                if call.header("if-none-match") == "*" && zone.sets.len() >= zone.quota =>
            {
                Err(refusal(
                    400,
                    "BadRequest",
                    "The zone has reached its limit of record sets.",
                ))
            }
            (_, _, [rtype, name]) => {
                self.last_etag += 1;
                zone.answer_for_set(call, &name.to_lowercase(), rtype, self.last_etag)
            }
            _ => Err(failure(404, "NotFound", "There is no such operation.")),
        }
    }
}

impl Zone {
    pub fn id(&self) -> String {
        format!(
            "/subscriptions/{SUBSCRIPTION}/resourceGroups/{GROUP}/providers/{}/{}",
            self.kind(),
            self.name
        )
    }

    fn kind(&self) -> &'static str {
        if self.private {
            "Microsoft.Network/privateDnsZones"
        } else {
            "Microsoft.Network/dnszones"
        }
    }

    fn show(&self) -> Value {
        let properties = match self.private {
            true => json!({"provisioningState": "Succeeded"}),
            false => json!({"nameServers": ["ns1-01.azure-dns.com."], "zoneType": "Public"}),
        };
        json!({"id": self.id(), "name": self.name, "location": "global", "tags": self.tags, "properties": properties})
    }

    fn layout(&self, rtype: &str) -> Option<(&'static str, &'static [&'static str])> {
        let (_, public, private, fields) = TYPES.iter().find(|(known, ..)| *known == rtype)?;
        Some((if self.private { *private } else { *public }, *fields))
            .filter(|(property, _)| !property.is_empty())
    }

    /// Stores a set unchecked, as somebody else's write.
    pub fn store(&mut self, name: &str, rtype: &str, mut properties: Value, etag: u64) -> Value {
        properties["fqdn"] = format!("{name}.{}.", self.name)
            .trim_start_matches("@.")
            .into();
        if !self.private && properties["targetResource"].is_null() {
            properties["targetResource"] = json!({});
        }
        let set = json!({
            "id": format!("{}/{rtype}/{name}", self.id()), "name": name, "type": format!("{}/{rtype}", self.kind()),
            "etag": format!("00000000-0000-0000-0000-{etag:012x}"), "properties": properties,
        });
        self.sets.insert((name.into(), rtype.into()), set.clone());
        set
    }

    fn answer_for_set(
        &mut self,
        call: &Call,
        name: &str,
        rtype: &str,
        etag: u64,
    ) -> Result<Reply, Reply> {
        let key = (name.to_owned(), rtype.to_owned());
        let stored = self.sets.get(&key);
        let is_matched = call.header("if-match").is_empty()
            || stored.is_some_and(|set| set["etag"] == call.header("if-match"));
        match (call.method.as_str(), stored) {
            ("GET", Some(set)) => Ok(Reply::new(200, set)),
            ("GET", None) => Err(refusal(
                404,
                "NotFound",
                "The resource record does not exist.",
            )),
            ("DELETE", None) => Ok(Reply::new(204, "")),
            _ if !is_matched || stored.is_some() && call.header("if-none-match") == "*" => {
                Err(refusal(
                    412,
                    "PreconditionFailed",
                    &format!("The Record set {name} exists already, or has been modified."),
                ))
            }
            ("DELETE", _) if name == "@" && ["NS", "SOA"].contains(&rtype) => Err(refusal(
                400,
                "BadRequest",
                "RecordSets of this type with name '@' cannot be deleted.",
            )),
            ("DELETE", _) => {
                self.sets.remove(&key);
                Ok(Reply::new(200, ""))
            }
            _ => {
                let status = if stored.is_some() { 200 } else { 201 };
                let properties = call.json()["properties"].take();
                self.check(name, rtype, &properties)
                    .map_err(|problem| refusal(400, "BadRequest", problem))?;
                if self
                    .sets
                    .keys()
                    .any(|other| other.0 == name && (other.1 == "CNAME") != (rtype == "CNAME"))
                {
                    let why = "The record could not be created because a CNAME cannot share its name with another record.";
                    return Err(refusal(409, "Conflict", why));
                }
                Ok(Reply::new(
                    status,
                    self.store(name, rtype, properties, etag),
                ))
            }
        }
    }

    fn check(&self, name: &str, rtype: &str, properties: &Value) -> Result<(), &'static str> {
        let (property, fields) = self
            .layout(rtype)
            .ok_or("The record type is not supported.")?;
        let ttl = if self.private { "ttl" } else { "TTL" };
        let records = records_in(&properties[property]);
        let strings: Vec<_> = records
            .iter()
            .flat_map(|record| items(record, "value"))
            .filter_map(Value::as_str)
            .collect();
        let labels = name.strip_prefix("*.").unwrap_or(name);
        let is_valid = |record: &Value| {
            fields.iter().all(|field| !record[field].is_null())
                && is_valid_address(rtype, text(record, fields[0]))
        };
        let is_known =
            |key: &String| [property, ttl, "metadata", "targetResource"].contains(&key.as_str());
        let rules = [
            (
                properties
                    .as_object()
                    .is_some_and(|given| given.keys().all(is_known)),
                "A property is not known.",
            ),
            (
                properties[ttl]
                    .as_u64()
                    .is_some_and(|ttl| ttl <= i32::MAX as u64),
                "The TTL is missing or invalid.",
            ),
            (
                ["@", "*"].contains(&name) || !labels.contains(['*', '/', ' ', '@']),
                "The domain name is invalid.",
            ),
            (
                properties[property].is_object() == (rtype == "CNAME"),
                "The records have the wrong shape.",
            ),
            (
                records.iter().all(is_valid) && !has_repeats(records),
                "A record is invalid, or given twice.",
            ),
            (
                records.len() <= if rtype == "TXT" { 400 } else { 20 },
                "The record set has more records than the limit.",
            ),
            (
                strings.iter().all(|string| string.len() <= 255),
                "A TXT string is over 255 characters.",
            ),
            (
                strings.concat().len() <= 4096,
                "The TXT record set is over 4096 characters.",
            ),
        ];
        rules
            .into_iter()
            .find(|(holds, _)| !holds)
            .map_or(Ok(()), |(_, problem)| Err(problem))
    }
}
