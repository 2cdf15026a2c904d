//! What a call counts as, for a role and for Azure's limits on each zone.

use std::time::Duration;

use zonewright_testkit::stand_in::{Call, Rate};

/// Whether the zone is private, and the path from its name on.
fn below_the_zones(call: &Call) -> Option<(bool, Vec<&str>)> {
    match call.path().get(6..)? {
        [kind, rest @ ..] if kind.eq_ignore_ascii_case("dnsZones") => Some((false, rest.to_vec())),
        [kind, rest @ ..] if kind.eq_ignore_ascii_case("privateDnsZones") => {
            Some((true, rest.to_vec()))
        }
        _ => None,
    }
}

pub fn permission(call: &Call) -> Option<String> {
    let (is_private, path) = below_the_zones(call)?;
    let zones = if is_private {
        "privateDnsZones"
    } else {
        "dnsZones"
    };
    let child = path
        .get(1)
        .map(|child| format!("{child}/"))
        .unwrap_or_default();
    let verb = match call.method.as_str() {
        "GET" => "read",
        "DELETE" => "delete",
        _ => "write",
    };
    Some(format!("Microsoft.Network/{zones}/{child}{verb}"))
}

/// A role can lack a type, or be assigned on single record sets.
pub fn written(call: &Call) -> Option<[String; 2]> {
    match below_the_zones(call).filter(|_| call.method != "GET")?.1[..] {
        [zone, rtype, name] => Some([format!("{name}.{zone}"), rtype.to_owned()]),
        _ => None,
    }
}

pub fn rate(call: &Call) -> Option<Rate> {
    let (is_private, path) = below_the_zones(call)?;
    let (operation, public, private) = match (call.method.as_str(), path.len()) {
        ("GET", 2) => ("list", 60, 100),
        ("GET", 3) => ("get", 2000, 200),
        ("DELETE", 3) => ("delete", 200, 60),
        ("PUT", 3) if call.header("if-match").is_empty() => ("create", 200, 60),
        ("PUT", 3) => ("update", 200, 60),
        _ => return None,
    };
    Some(Rate {
        key: format!("{} {operation}", path[0]),
        calls: if is_private { private } else { public },
        window: Duration::from_secs(60),
    })
}
