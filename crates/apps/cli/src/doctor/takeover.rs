//! Wanted names that another owner has, as after a rebuilt cluster or an emptied etcd.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kube::ResourceExt;
use serde_json::json;
use zonewright_core::ownership::{Owner, TxtRegistry};
use zonewright_core::{Intent, Mirror, Name, Reason, RecordSet, RecordType};
use zonewright_engine::Report;

use crate::preview::{Preview, PreviewZone};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PreviousOwner {
    pub owner: String,
    /// The `--txt-prefix` of an ExternalDNS, which the DNSZone has yet to be told.
    pub txt_prefix: Option<String>,
}

/// ExternalDNS's ownership records, whatever their prefix: by the name that each may be about, what
/// comes before that name, and the owner.
struct Prefixed<'a>(HashMap<&'a str, Vec<(&'a str, String)>>);

impl<'a> Prefixed<'a> {
    fn of(mirror: &'a Mirror) -> Self {
        let mut found = HashMap::<_, Vec<_>>::new();
        let registry = TxtRegistry::default();
        for set in mirror.sets().filter(|set| set.rtype == RecordType::Txt) {
            let Some(labels) = set.values.iter().find_map(|value| registry.read(value)) else {
                continue;
            };
            let text = set.name.as_str();
            for (at, _) in text.match_indices('-') {
                found
                    .entry(&text[at + 1..])
                    .or_default()
                    .push((&text[..at], labels.owner().to_owned()));
            }
        }
        Self(found)
    }

    fn owner_of(&self, set: &RecordSet) -> Option<PreviousOwner> {
        let rtype = set.rtype.to_string().to_ascii_lowercase();
        self.0
            .get(set.name.as_str())?
            .iter()
            .find_map(|(head, owner)| {
                // `aaaa-` ends as `a-` does.
                let prefix = head
                    .strip_suffix(&rtype)
                    .filter(|_| set.rtype != RecordType::A || !head.ends_with("aaaa"))?;
                (!prefix.is_empty()).then(|| PreviousOwner {
                    owner: owner.clone(),
                    txt_prefix: Some(prefix.to_owned()),
                })
            })
    }
}

/// By owner, the names that are asked of `zone` and that its marks or ExternalDNS's records give to
/// somebody else.
pub fn wanted_of_others(
    preview: &Preview,
    reports: &[Report],
    zone: &PreviewZone,
) -> BTreeMap<PreviousOwner, BTreeSet<Name>> {
    let mirror = preview.mirror(zone).unwrap_or_default();
    let prefixed = zone
        .object
        .spec
        .external_dns
        .is_none()
        .then(|| Prefixed::of(&mirror));
    let mut by_owner = BTreeMap::<_, BTreeSet<_>>::new();
    for object_report in reports {
        let desired = &object_report.desired;
        for report in object_report
            .names
            .iter()
            .filter(|report| report.zone.as_ref() == Some(zone.id()))
        {
            let name = Name::from_stored(&report.name);
            let claim = match desired.intent(&name) {
                Some(Intent::Publish(claim)) if report.outcome.reason == Reason::Conflict => {
                    Some(claim)
                }
                // In a new cluster, objects wait for their addresses.
                Some(Intent::Hold(_)) => None,
                _ => continue,
            };
            let Some(ownership) = preview.ownership(zone, &name, &[&desired.object]) else {
                continue;
            };
            let is_in_the_way = |stored: RecordType| match claim {
                Some(claim) => claim.iter().any(|wanted| compete(wanted.rtype, stored)),
                None => stored.gives_addresses() && ownership.peers().next().is_none(),
            };
            for (set, owner) in ownership
                .sets()
                .into_iter()
                .filter(|(set, _)| is_in_the_way(set.rtype))
            {
                let owner = match owner {
                    Owner::Other(owner) => Some(PreviousOwner {
                        owner,
                        txt_prefix: None,
                    }),
                    Owner::Nobody => prefixed
                        .as_ref()
                        .and_then(|prefixed| prefixed.owner_of(&set)),
                    Owner::Ours | Owner::Takeable(_) => None,
                };
                if let Some(owner) = owner {
                    by_owner.entry(owner).or_default().insert(name.clone());
                }
            }
        }
    }
    by_owner
}

fn compete(one: RecordType, other: RecordType) -> bool {
    one == other
        || [one, other].contains(&RecordType::Cname)
        || (one.gives_addresses() && other.gives_addresses())
}

/// The command that adds `owner` to the zone's `takeOverFrom`. A patch replaces the whole list.
pub fn command(zone: &PreviewZone, owner: &str, txt_prefix: Option<&str>) -> String {
    let all: BTreeSet<_> = zone
        .object
        .spec
        .take_over_from
        .iter()
        .map(String::as_str)
        .chain([owner])
        .collect();
    let mut spec = json!({"takeOverFrom": all});
    if let Some(prefix) = txt_prefix {
        spec["externalDNS"] = json!({"txtPrefix": prefix});
    }
    // Whoever can write to the zone chooses these owner ids, and the line is meant for a shell.
    let patch = json!({"spec": spec}).to_string().replace('\'', "\\u0027");
    let namespace = zone.object.home();
    let name = zone.object.name_any();
    format!("kubectl -n {namespace} patch dnszones.zonewright.dev {name} --type=merge -p '{patch}'")
}
