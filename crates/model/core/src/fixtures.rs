//! Shorthand for tests.

use std::sync::Arc;

use crate::ownership::{Ownership, TxtRegistry, Writer};
use crate::plan::{ClaimIntent, ClaimResult, Claimant, Plan, PlanInput, plan};
use crate::*;

pub static INGRESS: Kind = Kind {
    id: "Ingress",
    name: "Ingress",
    group: "networking.k8s.io",
    source: "ingress",
    resource: Some("ingress"),
};
pub static SERVICE: Kind = Kind {
    id: "Service",
    name: "Service",
    group: "",
    source: "service",
    resource: Some("service"),
};

pub fn name(text: &str) -> Name {
    Name::from_stored(text)
}

/// Reads `name ttl type value, value`.
pub fn set(line: &str) -> RecordSet {
    let [owner, ttl, rtype, values] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
        panic!("bad line: {line}")
    };
    let rtype = RecordType::from_stored(rtype);
    let values = values
        .split(", ")
        .map(|value| Rdata::from_stored(rtype, value));
    RecordSet::new(name(owner), rtype, ttl.parse().unwrap(), values)
}

/// Reads `type value, value; type value`, or `hold` or `typo`.
pub fn intent(text: &str) -> Intent {
    let wanted = |text: &str| {
        let set = set(&format!("x 0 {text}"));
        WantedSet::new(set.rtype, None, set.values)
    };
    match text {
        "hold" => Intent::Hold(Hold::new(HoldCause::NoAddress, "no address")),
        "typo" => Intent::Hold(Hold::new(HoldCause::Invalid, "typo")),
        _ => Intent::Publish(text.split("; ").map(wanted).collect()),
    }
}

/// An Ingress `namespace/name` that has one intent on one name.
pub fn asks(path: &str, host: &str, text: &str) -> DesiredRecords {
    let (namespace, object) = path.split_once('/').unwrap();
    DesiredRecords {
        intents: vec![(name(host), intent(text))],
        ..DesiredRecords::new(ObjectRef::new(&INGRESS, namespace, object))
    }
}

pub fn native(id: &str, apex: &str) -> ZoneConfig {
    let id = ZoneId(id.into());
    ZoneConfig {
        writer: Writer::new("east", Some(&id)),
        id,
        apex: name(apex),
        view: None,
        provider: None,
        audience: Audience::Everyone,
        rules: Rules::Native(NativeRules::default()),
        default_ttl: None,
        retiring: false,
        retaining: false,
    }
}

pub fn external_dns(edit: impl FnOnce(&mut ExternalDnsRules)) -> ZoneConfig {
    let mut rules = ExternalDnsRules {
        fills_every_private_zone: false,
        registry: Some(TxtRegistry::default()),
        migrate_from: None,
        policy: Policy::Sync,
        managed_types: [RecordType::A, RecordType::Aaaa, RecordType::Cname].into(),
        filters: Vec::new(),
        likely_apexes: Vec::new(),
    };
    edit(&mut rules);
    ZoneConfig {
        writer: Writer::new("east", None),
        rules: Rules::ExternalDns(Arc::new(rules)),
        ..native("z", "z.test")
    }
}

/// A zone to plan against.
#[derive(Clone, Debug)]
pub struct Bench {
    pub config: ZoneConfig,
    pub capabilities: Capabilities,
    pub mirror: Mirror,
    pub peers: routing::Peers,
    pub health: routing::Health,
}

impl Bench {
    pub fn new(config: ZoneConfig, lines: &[&str]) -> Self {
        let types = RecordType::publishable().collect();
        let capabilities = Capabilities {
            types,
            alias: AliasSupport::Record,
            atomic: true,
            ..Capabilities::basic()
        };
        Self {
            config,
            capabilities,
            mirror: lines.iter().map(|line| set(line)).collect(),
            peers: Default::default(),
            health: Default::default(),
        }
    }

    pub fn view(&self) -> ZoneView<'_> {
        ZoneView {
            peers: &self.peers,
            ..ZoneView::new(&self.config, &self.capabilities, &self.mirror)
        }
    }

    /// Plans `name` as a process that has just started would.
    pub fn plan(&self, name: &Name, objects: &[DesiredRecords]) -> Plan {
        let claimants: Vec<_> = (objects.iter())
            .filter_map(|desired| {
                let intent = match desired.intent(name)?.clone() {
                    Intent::Publish(claim) => ClaimIntent::Publish(claim),
                    Intent::Hold(hold) => ClaimIntent::Hold(hold),
                };
                Some(Claimant {
                    desired,
                    intent,
                    last: None,
                    may_adopt: desired.adopt,
                    health: Some(&self.health),
                    dropped: &[],
                    held_since: None,
                })
            })
            .collect();
        let refs: Vec<_> = claimants
            .iter()
            .map(|claimant| &claimant.desired.object)
            .collect();
        let ownership = Ownership::of(self.view(), name, &refs);
        plan(self.view(), &PlanInput::new(name, &ownership, &claimants))
    }

    /// Applies the plan for `host`, and returns each claimant's reason once nothing is left to do.
    pub fn sync(&mut self, host: &str, objects: &[DesiredRecords]) -> Vec<Outcome> {
        for change in self.plan(&name(host), objects).group.in_order() {
            self.mirror.apply(change);
        }
        let again = self.plan(&name(host), objects);
        assert!(again.group.is_empty(), "{:?}", again.group);
        let outcome = |(result, _)| {
            if let ClaimResult::Otherwise(outcome) = result {
                outcome
            } else {
                Reason::Programmed.into()
            }
        };
        again.results.into_iter().map(outcome).collect()
    }

    /// Every set but our marks, sorted.
    pub fn lines(&self) -> Vec<String> {
        let mut lines: Vec<_> = self
            .mirror
            .sets()
            .map(ToString::to_string)
            .filter(|line| !line.contains("._zw."))
            .collect();
        lines.sort();
        lines
    }

    pub fn marks(&self) -> usize {
        self.mirror.sets().count() - self.lines().len()
    }
}
