//! The steps that every object's sets pass through, in ExternalDNS's order, on their way to being
//! its desired records.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use zonewright_core::{
    ClaimPool, DesiredRecords, Hold, HoldCause, Intent, MAX_NAMES_PER_OBJECT, MAX_TTL, Name,
    Properties, Rdata, RecordType, Values, WantedSet, ZoneChoice,
};
use zonewright_core::{Interner, Setting};

use crate::annotations::RECORD_TYPE;
use crate::draft::{Draft, MAX_RECORDS};
use crate::targets::Targets;
use crate::{Config, ConfigError, IpNet};

type Sets = Vec<(Name, WantedSet)>;

pub(crate) struct Pipeline {
    default_targets: Option<Values>,
    /// Most objects point at the same few load balancers.
    claims: ClaimPool,
    settings: Interner<Vec<Setting>>,
}

impl Pipeline {
    pub fn new(config: &Config) -> Result<Self, ConfigError> {
        let given = config
            .default_targets
            .iter()
            .any(|target| !target.is_empty());
        let targets = given
            .then(|| Targets::parse(&config.default_targets, "--default-targets").0)
            .transpose();
        let default_targets = targets.map_err(|hold| ConfigError(hold.message.to_string()))?;
        Ok(Self {
            default_targets,
            claims: Default::default(),
            settings: Default::default(),
        })
    }

    /// Fills in `desired`, which so far only names the object.
    pub fn finish(
        &self,
        draft: Draft,
        mut desired: DesiredRecords,
        config: &Config,
    ) -> DesiredRecords {
        if draft.is_full() {
            return too_large(desired);
        }
        let Draft {
            sets,
            mut holds,
            misspelled,
            hold_all,
            mut zones,
            annotations,
            adopt,
            ..
        } = draft;
        if config.dialect().inherits_settings {
            // A `zoneRef` is the object's own word, and so outranks a view that it inherits.
            if zones.zone.is_none() || annotations.lender("view").is_none() {
                zones.views = annotations.list("view");
            }
            desired.settings = Some(annotations.in_force())
                .filter(|settings| !settings.is_empty())
                .map(|settings| self.settings.share(settings));
        }
        let mut sets = self.with_default_targets(sets, &mut holds, config);
        add_nat64(&mut sets, config);
        sets.retain_mut(|(_, set)| keep_allowed_targets(set, config));
        add_pointers(&mut sets, config);
        apply_defaults(&mut sets, config);
        // The address of a held name is unknown, and so is the name of its PTR.
        let held_pointer = holds
            .first()
            .filter(|_| config.create_ptr)
            .map(|(_, hold)| hold.clone());

        desired.hold_all = zones.doubt.clone().or(hold_all).or(held_pointer);
        desired.misspelled = misspelled;
        desired.zones = (zones != ZoneChoice::default()).then(|| Box::new(zones));
        desired.adopt = adopt;
        let as_written =
            desired.authored || desired.object.kind.source == crate::Source::Crd.as_str();
        desired.intents = self.intents(
            sets,
            holds,
            config.dialect().prefers_addresses && !as_written,
        );
        if desired.intents.len() > MAX_NAMES_PER_OBJECT {
            too_large(desired)
        } else {
            desired
        }
    }

    fn with_default_targets(
        &self,
        sets: Sets,
        holds: &mut Vec<(Name, Hold)>,
        config: &Config,
    ) -> Sets {
        let mut filled = Vec::with_capacity(sets.len());
        for (name, set) in sets {
            match &self.default_targets {
                Some(targets) if config.force_default_targets || set.values.is_empty() => filled
                    .extend(Targets::by_type(targets).map(|(rtype, values)| {
                        (
                            name.clone(),
                            WantedSet {
                                rtype,
                                values,
                                ..set.clone()
                            },
                        )
                    })),
                None if set.values.is_empty() => {
                    holds.push((
                        name,
                        Hold::new(HoldCause::NoAddress, "its endpoint lists no targets"),
                    ));
                }
                _ => filled.push((name, set)),
            }
        }
        filled
    }

    fn intents(
        &self,
        sets: Sets,
        holds: Vec<(Name, Hold)>,
        prefer_addresses: bool,
    ) -> Vec<(Name, Intent)> {
        let mut names: BTreeMap<Name, (Vec<WantedSet>, Option<Hold>)> = BTreeMap::new();
        for (name, set) in sets {
            names.entry(name).or_default().0.push(set);
        }
        for (name, hold) in holds {
            let gravest = &mut names.entry(name).or_default().1;
            *gravest = gravest.take().max(Some(hold));
        }
        let mut intents = Vec::with_capacity(names.len());
        intents.extend(names.into_iter().map(|(name, (sets, hold))| match hold {
            // A route has two Gateways, and one has no address yet: publish that of the other.
            Some(hold) if hold.cause != HoldCause::NoAddress || sets.is_empty() => {
                (name, Intent::Hold(hold))
            }
            _ => (
                name,
                Intent::Publish(self.claims.share(merged(sets, prefer_addresses))),
            ),
        }));
        intents
    }
}

fn too_large(desired: DesiredRecords) -> DesiredRecords {
    let message = format!(
        "it asks for over {MAX_NAMES_PER_OBJECT} names or {MAX_RECORDS} records; split it up"
    );
    DesiredRecords {
        intents: Vec::new(),
        hold_all: Some(Hold::new(HoldCause::Invalid, message)),
        ..desired
    }
}

/// Unites the sets of one name that differ only in their values.
fn merged(mut sets: Vec<WantedSet>, prefer_addresses: bool) -> Vec<WantedSet> {
    if prefer_addresses && sets.iter().any(|set| set.rtype.is_address()) {
        sets.retain(|set| set.rtype != RecordType::Cname);
    }
    // A CNAME never takes a second value, so differing ones stay apart and compete.
    let identity = |set: &WantedSet| {
        (
            set.key(),
            set.ttl,
            set.pooled,
            set.routing.clone(),
            set.rtype.is_singular().then(|| set.values.clone()),
        )
    };
    sets.sort_by_key(identity);
    let unite = |alike: &[WantedSet]| {
        let values = alike
            .iter()
            .flat_map(|set| set.values.iter().cloned())
            .collect();
        WantedSet {
            values,
            discovered: alike.iter().any(|set| set.discovered),
            ..alike[0].clone()
        }
    };
    sets.chunk_by(|one, next| identity(one) == identity(next))
        .map(unite)
        .collect()
}

fn add_nat64(sets: &mut Sets, config: &Config) {
    let embedded = |value: &Rdata| match value {
        Rdata::Aaaa(address)
            if config
                .nat64_networks
                .iter()
                .any(|network| network.contains(address)) =>
        {
            Some(Rdata::A(Ipv4Addr::from_bits(address.to_bits() as u32)))
        }
        _ => None,
    };
    let translated = sets.iter().filter_map(|(name, set)| {
        let values: Values = set.values.iter().filter_map(embedded).collect();
        (!values.is_empty()).then(|| {
            (
                name.clone(),
                WantedSet {
                    rtype: RecordType::A,
                    values,
                    ..set.clone()
                },
            )
        })
    });
    sets.extend(translated.collect::<Sets>());
}

/// Returns whether any value is left.
fn keep_allowed_targets(set: &mut WantedSet, config: &Config) -> bool {
    let within = |value: &Rdata, networks: &[IpNet]| {
        value
            .address()
            .is_some_and(|address| networks.iter().any(|network| network.contains(&address)))
    };
    let allowed = |value: &&Rdata| {
        (config.target_nets.is_empty() || within(value, &config.target_nets))
            && !within(value, &config.exclude_target_nets)
    };
    set.values = set.values.iter().filter(allowed).cloned().collect();
    !set.values.is_empty()
}

fn add_pointers(sets: &mut Sets, config: &Config) {
    let mut pointers = Vec::new();
    for (name, set) in sets.iter().filter(|(name, _)| !name.is_wildcard()) {
        if set
            .properties
            .get(RECORD_TYPE)
            .map_or(config.create_ptr, |wish| wish.eq_ignore_ascii_case("ptr"))
        {
            let values = Values::from(Rdata::Target(name.clone()));
            let pointer = WantedSet {
                pooled: true,
                ..WantedSet::new(RecordType::Ptr, set.ttl, values)
            };
            let addresses = set.values.iter().filter_map(Rdata::address);
            pointers.extend(addresses.map(|address| (reverse_name(address), pointer.clone())));
        }
    }
    sets.extend(pointers);
}

fn reverse_name(address: IpAddr) -> Name {
    let text = match address {
        IpAddr::V4(address) => format!(
            "{}.in-addr.arpa",
            Ipv4Addr::from_bits(address.to_bits().swap_bytes())
        ),
        IpAddr::V6(address) => {
            let nibbles = format!("{:032x}", address.to_bits());
            nibbles
                .chars()
                .rev()
                .flat_map(|nibble| [nibble, '.'])
                .chain("ip6.arpa".chars())
                .collect()
        }
    };
    Name::from_stored(&text)
}

fn apply_defaults(sets: &mut Sets, config: &Config) {
    let least = u32::try_from(config.min_ttl.as_secs())
        .unwrap_or(MAX_TTL)
        .min(MAX_TTL);
    // An object's sets share its annotations, and a copy of long ones for each name could take
    // gigabytes.
    let mut latest = BTreeMap::<RecordType, (Properties, Properties)>::new();
    for (_, set) in sets {
        set.discovered &= config.dialect().guards_addresses;
        set.ttl = set.ttl.or((least > 0).then_some(least));
        match latest
            .get(&set.rtype)
            .filter(|(given, _)| *given == set.properties)
        {
            Some((_, settled)) => set.properties = settled.clone(),
            None => {
                let given = set.properties.clone();
                settle_properties(set, config);
                latest.insert(set.rtype, (given, set.properties.clone()));
            }
        }
    }
}

fn settle_properties(set: &mut WantedSet, config: &Config) {
    let can_alias = set.rtype.gives_addresses();
    let reaches_provider = |key: &str| match (key.split_once('/'), config.provider.as_deref()) {
        (None, _) => key != RECORD_TYPE && (can_alias || key != Properties::ALIAS),
        (_, None | Some("cloudflare")) => true,
        // A sidecar may be ExternalDNS's own Cloudflare provider.
        (_, Some("webhook")) if key.contains("/cloudflare-") => true,
        (Some((family, _)), Some(provider)) => family == provider,
    };
    if !set.properties.iter().all(|(key, _)| reaches_provider(key)) {
        set.properties = set
            .properties
            .iter()
            .filter(|(key, _)| reaches_provider(key))
            .collect();
    }
    if config.prefer_alias
        && set.rtype == RecordType::Cname
        && set.properties.get(Properties::ALIAS).is_none()
    {
        set.properties = set.properties.with(Properties::ALIAS, "true");
    }
}
