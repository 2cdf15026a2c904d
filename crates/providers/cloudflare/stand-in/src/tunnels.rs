//! Cloudflare's API v4: an account's tunnels, under `/accounts/ACCOUNT/cfd_tunnel`.

use serde_json::{Value, json};
use zonewright_testkit::stand_in::{Call, Reply, items, text};

use crate::{failure, page_out_of, success};

/// Deleted ones stay listed, as at Cloudflare.
#[derive(Default)]
pub struct Tunnels {
    all: Vec<Tunnel>,
    /// The token has no rights to tunnels.
    pub are_forbidden: bool,
}

pub struct Tunnel {
    pub id: String,
    pub name: String,
    pub token: String,
    /// Null until one is put.
    pub config: Value,
    /// How often the configuration was put.
    pub version: usize,
    pub is_local: bool,
    pub is_connected: bool,
    pub is_deleted: bool,
}

impl Tunnels {
    /// Adds a tunnel as the dashboard would.
    pub fn add(&mut self, name: &str) -> &mut Tunnel {
        let at = self.all.len();
        self.all.push(Tunnel {
            id: format!("00000000-0000-4000-8000-{at:012x}"),
            name: name.into(),
            token: format!("stand-in-tunnel-token-{at}"),
            config: Value::Null,
            version: 0,
            is_local: false,
            is_connected: false,
            is_deleted: false,
        });
        &mut self.all[at]
    }

    pub fn live(&mut self) -> impl Iterator<Item = &mut Tunnel> {
        self.all.iter_mut().filter(|tunnel| !tunnel.is_deleted)
    }

    pub(super) fn answer(&mut self, call: &Call, path: &[&str]) -> Result<Reply, Reply> {
        match (call.method.as_str(), path) {
            _ if self.are_forbidden => Err(failure(401, 1001, "Not authorized")),
            ("GET", []) => {
                let passes = |tunnel: &&Tunnel| {
                    let deleted = tunnel.is_deleted.to_string();
                    let fields = [
                        ("name", &tunnel.name),
                        ("uuid", &tunnel.id),
                        ("is_deleted", &deleted),
                    ];
                    fields
                        .iter()
                        .all(|(key, value)| call.param(key).is_none_or(|wanted| wanted == *value))
                };
                let found: Vec<_> = self.all.iter().filter(passes).map(Tunnel::show).collect();
                // The documented total is that without the filters.
                Ok(page_out_of(self.all.len(), call, &found, (20, 1000)))
            }
            ("POST", []) => self.create(&call.json()).map(success),
            (_, [id, rest @ ..]) => {
                let tunnel = self.live().find(|tunnel| tunnel.id == *id);
                tunnel
                    .ok_or_else(|| failure(404, 1002, "Tunnel not found"))?
                    .answer(call, rest)
                    .map(success)
            }
            _ => Err(failure(404, 7000, "No route for that URI")),
        }
    }

    fn create(&mut self, body: &Value) -> Result<Value, Reply> {
        let name = text(body, "name");
        if name.is_empty() {
            return Err(failure(400, 1001, "A tunnel needs a name"));
        }
        if self.live().any(|tunnel| tunnel.name == name) {
            return Err(failure(
                409,
                1013,
                "You already have a tunnel with this name",
            ));
        }
        let tunnel = self.add(name);
        tunnel.is_local = body["config_src"] != "cloudflare";
        Ok(tunnel.show())
    }
}

impl Tunnel {
    /// One line for each ingress rule, in order: its hostname, path, service and origin settings,
    /// where it has them.
    pub fn rules(&self) -> Vec<String> {
        let line = |rule: &Value| {
            let settings = rule["originRequest"].as_object().into_iter().flatten();
            let mut settings: Vec<_> = settings
                .map(|(key, value)| format!("{key}={value}"))
                .collect();
            settings.sort();
            let words = ["hostname", "path", "service"].map(|key| text(rule, key).to_owned());
            words
                .into_iter()
                .filter(|word| !word.is_empty())
                .chain(settings)
                .collect::<Vec<_>>()
                .join(" ")
        };
        items(&self.config, "ingress").iter().map(line).collect()
    }

    fn show(&self) -> Value {
        json!({
            "id": self.id, "name": self.name, "tun_type": "cfd_tunnel",
            "status": if self.is_connected { "healthy" } else { "inactive" },
            "config_src": if self.is_local { "local" } else { "cloudflare" },
            "deleted_at": self.is_deleted.then_some("2026-01-01T00:00:00Z"),
        })
    }

    fn answer(&mut self, call: &Call, path: &[&str]) -> Result<Value, Reply> {
        match (call.method.as_str(), path) {
            ("GET", ["token"]) => return Ok(self.token.as_str().into()),
            ("DELETE", ["connections"]) => {
                self.is_connected = false;
                return Ok(Value::Null);
            }
            ("DELETE", []) if self.is_connected => {
                return Err(failure(400, 1022, "The tunnel has active connections"));
            }
            ("DELETE", []) => {
                self.is_deleted = true;
                return Ok(self.show());
            }
            ("GET", ["configurations"]) if self.version == 0 && self.config.is_null() => {
                return Err(failure(404, 1055, "Configuration for tunnel not found"));
            }
            ("GET", ["configurations"]) => {}
            ("PUT", ["configurations"]) => {
                let config = call.json()["config"].take();
                check(items(&config, "ingress")).map_err(|problem| failure(400, 1056, problem))?;
                self.config = config;
                self.version += 1;
            }
            _ => return Err(failure(404, 7000, "No route for that URI")),
        }
        Ok(
            json!({"tunnel_id": self.id, "version": self.version, "config": self.config, "source": "cloudflare"}),
        )
    }
}

/// cloudflared's own demands on a list of rules.
fn check(rules: &[Value]) -> Result<(), &'static str> {
    let catches_all =
        |rule: &Value| matches!(text(rule, "hostname"), "" | "*") && text(rule, "path").is_empty();
    if rules
        .iter()
        .position(catches_all)
        .is_none_or(|at| at + 1 != rules.len())
    {
        return Err("The last rule, and no other, must match all URLs");
    }
    for rule in rules {
        let hostname = text(rule, "hostname");
        let service = text(rule, "service");
        if hostname.contains(':') || hostname.rfind('*').is_some_and(|at| at > 0) {
            return Err("A hostname may have no port, and a wildcard only at its start");
        }
        let is_origin = url::Url::parse(service).is_ok_and(|url| url.has_host())
            && service.matches('/').count() == 2;
        if !is_origin && !service.starts_with("http_status:") {
            return Err("A service must have a scheme and a host, and no path");
        }
    }
    Ok(())
}
