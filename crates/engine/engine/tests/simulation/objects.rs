//! The objects that ask for names.

use zonewright_core::routing::Routing;
use zonewright_core::*;

use crate::store::Author;

static INGRESS: Kind = Kind {
    id: "Ingress",
    name: "Ingress",
    group: "networking.k8s.io",
    source: "ingress",
    resource: Some("ingress"),
};

/// The second installation, and the namespace of its objects.
pub const PEER: Author = "west";
pub const PEERS_NAMESPACE: &str = "w";
/// The namespace of the DNSZones.
pub const PLATFORM: &str = "dns";
pub const TENANTS: [&str; 2] = ["x", "y"];

pub fn name(host: &str) -> Name {
    Name::parse(&format!("{host}.z.test")).unwrap()
}

pub fn object(namespace: &str, name: &str) -> ObjectRef {
    ObjectRef::new(&INGRESS, namespace, name)
}

/// Reads `type value`.
pub fn record(name: Name, text: &str) -> RecordSet {
    let (rtype, value) = text.split_once(' ').unwrap();
    let rtype = rtype.parse().unwrap();
    RecordSet::new(name, rtype, 300, [Rdata::parse(rtype, value).unwrap()])
}

/// Reads `hold`, `typo`, or sets such as `A 192.0.2.#1 + AAAA 2001:db8::#1`. A `#` becomes the
/// namespace's own digit, so that a stored value tells which namespace it is published for.
pub fn intent(text: &str, namespace: &str, is_shared: bool) -> Intent {
    let digit = [PLATFORM, TENANTS[0], TENANTS[1], PEERS_NAMESPACE]
        .iter()
        .position(|known| *known == namespace);
    let wanted = |text: &str| {
        let set = record(
            Name::root(),
            &text.replace('#', &digit.unwrap().to_string()),
        );
        let routing = is_shared.then(|| {
            Routing {
                shared: true,
                ..Routing::default()
            }
            .into()
        });
        WantedSet {
            routing,
            ..WantedSet::new(set.rtype, None, set.values)
        }
    };
    match text {
        "hold" => Intent::Hold(Hold::new(HoldCause::NoAddress, "no address")),
        "typo" => Intent::Hold(Hold::new(HoldCause::Invalid, "typo")),
        _ => Intent::Publish(text.split(" + ").map(wanted).collect()),
    }
}

/// An object with one name.
pub fn asks(object: ObjectRef, name: Name, text: &str) -> DesiredRecords {
    DesiredRecords {
        intents: vec![(name, intent(text, &object.namespace, false))],
        ..DesiredRecords::new(object)
    }
}

pub fn describe(request: &DesiredRecords) -> String {
    let say = |intent: &Intent| match intent {
        Intent::Publish(claim) => claim
            .iter()
            .map(|set| set.values.to_string())
            .collect::<Vec<_>>()
            .join(" + "),
        Intent::Hold(hold) => format!("{:?}", hold.cause),
    };
    let intents: Vec<_> = request
        .intents
        .iter()
        .map(|(name, intent)| format!("{name}: {}", say(intent)))
        .collect();
    let flags = [
        (request.adopt, "adopt"),
        (request.retain, "retain"),
        (request.deleting, "leaving"),
    ];
    let flags = flags
        .into_iter()
        .filter_map(|(is_set, flag)| is_set.then_some(flag));
    let views = request
        .zones
        .iter()
        .flat_map(|choice| &choice.views)
        .map(String::as_str);
    format!(
        "{} {intents:?} {:?}",
        request.object.path(),
        flags.chain(views).collect::<Vec<_>>()
    )
}
