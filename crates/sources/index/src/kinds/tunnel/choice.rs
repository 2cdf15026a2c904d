//! The annotations that choose a tunnel, ours and cloudflare-operator's.

use zonewright_core::Hold;

use super::TunnelRef;
use crate::Config;
use crate::annotations::{Annotations, mistyped};

const TUNNEL: &str = "tunnel";
const FOREIGN_SWITCH: &str = "cloudflare.io/tunnel";
const FOREIGN_NAME: &str = "cloudflare.io/tunnel-name";
pub(crate) const HOSTNAME: &str = "tunnel-hostname";
pub(super) const PORT: &str = "tunnel-port";
pub(super) const ORIGIN: &str = "tunnel-origin";
pub(super) const SCHEME: &str = "tunnel-scheme";
pub(super) const NO_TLS_VERIFY: &str = "tunnel-no-tls-verify";
pub(super) const SERVER_NAME: &str = "tunnel-origin-server-name";
pub(super) const ADOPT: &str = "tunnel-adopt";

pub(crate) const OWN_KEYS: [&str; 8] = [
    TUNNEL,
    HOSTNAME,
    PORT,
    ORIGIN,
    SCHEME,
    NO_TLS_VERIFY,
    SERVER_NAME,
    ADOPT,
];
/// Each of cloudflare-operator's annotations, and the key that it is kept under.
pub(crate) const FOREIGN_KEYS: [(&str, &str); 10] = [
    (FOREIGN_SWITCH, FOREIGN_SWITCH),
    (FOREIGN_NAME, FOREIGN_NAME),
    ("cloudflare.io/gateway-apex", HOSTNAME),
    ("cloudflare.io/hostnames", HOSTNAME),
    ("cloudflare.io/port", PORT),
    ("cloudflare.io/gateway-service", ORIGIN),
    ("cloudflare.io/scheme", SCHEME),
    ("cloudflare.io/no-tls-verify", NO_TLS_VERIFY),
    ("cloudflare.io/origin-server-name", SERVER_NAME),
    ("cloudflare.io/adopt", ADOPT),
];

/// The tunnel that an object has opted into.
#[derive(Clone)]
pub(crate) struct Choice {
    pub tunnel: TunnelRef,
    pub on_demand: bool,
}

impl Choice {
    /// A tunnel is always in the namespace of the Service or Gateway that chooses it.
    pub fn read(
        annotations: &Annotations,
        namespace: &str,
        config: &Config,
    ) -> Result<Option<Self>, Hold> {
        let (key, name, on_demand) = match annotations
            .get(TUNNEL)
            .map(|text| (text.trim(), boolean(text)))
        {
            _ if !config.dialect().has_tunnels => return Ok(None),
            Some((_, Some(false))) => return Ok(None),
            Some((_, Some(true))) => (TUNNEL, namespace.to_owned(), true),
            // A mistyped name must not move the traffic to a new tunnel.
            Some((name, None)) => (TUNNEL, name.to_owned(), false),
            None if !switch(annotations, FOREIGN_SWITCH)? => return Ok(None),
            None => match setting(annotations, FOREIGN_NAME) {
                Some(suffix) => (FOREIGN_NAME, format!("{namespace}-{suffix}"), true),
                None => (FOREIGN_SWITCH, namespace.to_owned(), true),
            },
        };
        if !is_label(&name) {
            let remedy = "a tunnel's name of up to 63 lower-case letters, digits and hyphens";
            return Err(mistyped(
                key,
                annotations.get(key).unwrap_or_default(),
                remedy,
            ));
        }
        Ok(Some(Self {
            tunnel: TunnelRef {
                namespace: namespace.into(),
                name: name.into(),
            },
            on_demand,
        }))
    }
}

/// An empty value counts as none.
pub(super) fn setting<'a>(annotations: &'a Annotations, key: &str) -> Option<&'a str> {
    annotations
        .get(key)
        .map(str::trim)
        .filter(|text| !text.is_empty())
}

pub(super) fn switch(annotations: &Annotations, key: &str) -> Result<bool, Hold> {
    setting(annotations, key).map_or(Ok(false), |text| {
        boolean(text).ok_or_else(|| mistyped(key, text, "true or false"))
    })
}

fn boolean(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "enable" | "enabled" => Some(true),
        "false" | "no" | "disable" | "disabled" => Some(false),
        _ => None,
    }
}

fn is_label(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=63).contains(&text.len()) && text.bytes().all(is_allowed) && text.trim_matches('-') == text
}
