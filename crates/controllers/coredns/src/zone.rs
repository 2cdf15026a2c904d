//! One zone's data, the edits that it takes, and its file.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use zonewright_core::{Change, Field, Name, Rdata, RecordSet, RecordType, Txt};
use zonewright_provider::{Error, ErrorKind, Result, ZoneSettings};

/// Leaves room for the names of marks and of the proof, and for the zone's key in a ConfigMap.
const MAX_APEX: usize = 200;
const APEX_TTL: u32 = 3600;
/// Short, because a Service's or a pod's address can change.
const GLUE_TTL: u32 = 60;
const SERIAL_FIELD: usize = 2;
/// Leaves room in a message of 65,535 bytes for the question and the authority section.
const MAX_SET_BYTES: usize = 60_000;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Zone {
    pub apex: Name,
    pub serial: u32,
    pub creator: String,
    /// With the apex's NS, and its SOA at serial 0.
    sets: BTreeMap<(Name, RecordType), RecordSet>,
}

impl Zone {
    pub fn new(apex: &Name, settings: &ZoneSettings, creator: &str) -> Result<Self> {
        if apex.is_root()
            || apex.is_wildcard()
            || apex.as_str().len() > MAX_APEX
            || apex.child("a").is_err()
        {
            let problem =
                format!("{apex} cannot be a zone; give a domain name of up to {MAX_APEX} bytes");
            return Err(Error::new(ErrorKind::Refused, problem));
        }
        let mut zone = Self {
            apex: apex.clone(),
            serial: 0,
            creator: creator.into(),
            sets: BTreeMap::new(),
        };
        zone.configure(settings)?;
        Ok(zone)
    }

    /// Sets the SOA and NS. The connector is their only writer, so what the settings leave out
    /// takes its default.
    pub fn configure(&mut self, settings: &ZoneSettings) -> Result<()> {
        if settings.dnssec == Some(true) {
            return Err(Error::unsupported("DNSSEC"));
        }
        if !settings.networks.is_empty() {
            return Err(Error::unsupported("zones that only some networks see"));
        }
        let default_server = [self.below("ns.dns")];
        let servers = if settings.name_servers.is_empty() {
            &default_server[..]
        } else {
            &settings.name_servers
        };
        let soa = settings.soa.clone().unwrap_or_default();
        let names = [
            soa.primary.unwrap_or_else(|| servers[0].clone()),
            soa.mailbox.unwrap_or(self.below("hostmaster")),
        ];
        let times = [
            (soa.refresh, 7200),
            (soa.retry, 1800),
            (soa.expire, 1_209_600),
            (soa.negative_ttl, 5),
        ];
        let numbers =
            std::iter::once(0).chain(times.map(|(given, default)| given.unwrap_or(default)));
        let fields = Rdata::Fields(
            names
                .into_iter()
                .map(Field::Name)
                .chain(numbers.map(Field::U32))
                .collect(),
        );
        // CoreDNS gives negative answers the SOA's own TTL, so that is as short as the negative
        // TTL.
        let ttl = soa.ttl.or(soa.negative_ttl).unwrap_or(5);
        self.put(RecordSet::new(
            self.apex.clone(),
            RecordType::Soa,
            ttl,
            [fields],
        ));
        self.put(RecordSet::new(
            self.apex.clone(),
            RecordType::Ns,
            APEX_TTL,
            servers.iter().cloned().map(Rdata::Target),
        ));
        Ok(())
    }

    /// Applies the changes. After an error the zone is half changed, and must be thrown away.
    pub fn apply(&mut self, changes: &[Change]) -> Result<()> {
        for change in changes {
            let set = change.set();
            let stored = self.sets.remove(&(set.name.clone(), set.rtype));
            if stored.as_ref().map(|set| (set.ttl, &set.values))
                != change.before().map(|set| (set.ttl, &set.values))
            {
                return Err(Error::new(
                    ErrorKind::Stale,
                    format!("{} {} changed since it was read", set.name, set.rtype),
                ));
            }
            if let Some(new) = change.after() {
                self.put(RecordSet::new(
                    new.name.clone(),
                    new.rtype,
                    new.ttl,
                    new.values.iter().cloned(),
                ));
            }
        }
        changes
            .iter()
            .map(Change::set)
            .try_for_each(|set| match self.problem_with(set) {
                Some(problem) => Err(Error::new(
                    ErrorKind::Refused,
                    format!("{} {}: {problem}", set.name, set.rtype),
                )),
                None => Ok(()),
            })
    }

    /// What CoreDNS would load without complaint, and then answer wrongly.
    fn problem_with(&self, set: &RecordSet) -> Option<&'static str> {
        let has = |rtype| self.get(&set.name, rtype).is_some();
        let is_apex = set.name == self.apex;
        Some(if !set.name.is_within(&self.apex) {
            "it is outside the zone"
        } else if is_apex && matches!(set.rtype, RecordType::Soa | RecordType::Ns) {
            "set this on the DNSZone, with soa or nameServers"
        } else if !has(set.rtype) {
            return None;
        } else if set.rtype == RecordType::Alias
            || set.rtype > RecordType::Soa
            || set.set_id.is_some()
        {
            "CoreDNS cannot serve such a record from a zone file"
        } else if set
            .values
            .iter()
            .any(|value| matches!(value, Rdata::Opaque(_)))
        {
            "a value cannot be read"
        } else if set
            .values
            .iter()
            .map(|value| value.wire_len() + 12)
            .sum::<usize>()
            > MAX_SET_BYTES
        {
            "it would not fit in an answer; keep it under 60,000 bytes"
        } else if has(RecordType::Cname)
            && RecordType::publishable()
                .filter(|rtype| has(*rtype))
                .count()
                > 1
        {
            "a CNAME cannot share its name with other records"
        } else if is_apex && set.rtype == RecordType::Dname {
            "a DNAME at the apex would hide the zone's marks and its name server"
        } else {
            return None;
        })
    }

    /// Every set but those that only the file has: the glue and the proof.
    pub fn sets(&self) -> Vec<RecordSet> {
        let mut sets: Vec<_> = self
            .sets
            .values()
            .map(|set| with_serial(set.clone(), self.serial))
            .collect();
        sets.sort_by_key(|set| set.rtype != RecordType::Soa);
        sets
    }

    pub fn name_servers(&self) -> Vec<Name> {
        let values = self
            .get(&self.apex, RecordType::Ns)
            .into_iter()
            .flat_map(|set| set.values.iter());
        values.filter_map(Rdata::target).cloned().collect()
    }

    /// The sets of the zone's file, in order.
    ///
    /// Some versions of CoreDNS serve a file up to its first bad line, new serial and all. So the
    /// last line repeats the serial, and a pod that answers with it has read every record. It is a
    /// wildcard, so that each question can use a name that no cache has seen.
    fn file_sets(&self, addresses: &[IpAddr]) -> Vec<RecordSet> {
        let mut sets = self.sets();
        let is_taken = |name: &Name| {
            [RecordType::A, RecordType::Aaaa, RecordType::Cname]
                .iter()
                .any(|rtype| self.get(name, *rtype).is_some())
        };
        for server in self
            .name_servers()
            .iter()
            .filter(|server| server.is_within(&self.apex) && !is_taken(server))
        {
            for (rtype, is_v4) in [(RecordType::A, true), (RecordType::Aaaa, false)] {
                let values = addresses
                    .iter()
                    .filter(|address| address.is_ipv4() == is_v4)
                    .map(|&address| address.into());
                sets.extend(
                    Some(RecordSet::new(server.clone(), rtype, GLUE_TTL, values))
                        .filter(|set| !set.values.is_empty()),
                );
            }
        }
        sets.push(RecordSet::new(
            self.proof_name(),
            RecordType::Txt,
            0,
            [Rdata::Txt(Txt::new(self.serial.to_string()))],
        ));
        sets
    }

    pub fn file(&self, addresses: &[IpAddr]) -> String {
        zonewright_zonefile::write(&self.apex, &self.file_sets(addresses))
    }

    /// Reads the zone's file back, and compares it with what was meant.
    pub fn check_file(&self, addresses: &[IpAddr]) -> Result<(), String> {
        let mut meant = self.file_sets(addresses);
        let mut read = zonewright_zonefile::read(self.file(addresses).as_bytes(), Some(&self.apex));
        if let Some(problem) = read.problems.first() {
            return Err(format!(
                "the file of {} would not be valid: {problem}",
                self.apex
            ));
        }
        meant.sort();
        read.sets.sort();
        match meant
            .iter()
            .enumerate()
            .find(|(at, set)| read.sets.get(*at) != Some(set))
        {
            Some((_, set)) => Err(format!(
                "{} {} would be read back as something else",
                set.name, set.rtype
            )),
            None => Ok(()),
        }
    }

    /// The zone whose file this is, for when the state has been lost.
    pub fn from_file(text: &str, addresses: &[IpAddr]) -> Option<Self> {
        let file = zonewright_zonefile::read(text.as_bytes(), None);
        let serial = file
            .sets
            .first()?
            .values
            .first()?
            .fields()
            .get(SERIAL_FIELD)?
            .number()?;
        let mut zone = Self {
            apex: file.apex?,
            serial,
            creator: String::new(),
            sets: BTreeMap::new(),
        };
        for set in file.sets {
            zone.put(with_serial(set, 0));
        }
        let servers = zone.name_servers();
        let proof = zone.proof_name();
        let is_ours = |value: &Rdata| {
            value
                .address()
                .is_some_and(|address| addresses.contains(&address))
        };
        let is_glue = |set: &RecordSet| {
            servers.contains(&set.name) && set.ttl == GLUE_TTL && set.values.iter().all(is_ours)
        };
        zone.sets
            .retain(|_, set| set.name != proof && !is_glue(set));
        Some(zone).filter(|_| file.problems.is_empty())
    }

    fn proof_name(&self) -> Name {
        Name::from_stored(&format!("*.{}", self.proof_domain()))
    }

    /// Nobody can claim a name under `_zw`.
    pub fn proof_domain(&self) -> String {
        format!("serial._zw.{}", self.apex)
    }

    fn below(&self, labels: &str) -> Name {
        Name::from_stored(&format!("{labels}.{}", self.apex))
    }

    fn get(&self, name: &Name, rtype: RecordType) -> Option<&RecordSet> {
        self.sets.get(&(name.clone(), rtype))
    }

    fn put(&mut self, set: RecordSet) {
        self.sets.insert((set.name.clone(), set.rtype), set);
    }
}

/// Leaves any set but an SOA as it is.
fn with_serial(mut set: RecordSet, serial: u32) -> RecordSet {
    if set.rtype == RecordType::Soa {
        let field = |(at, field): (usize, &Field)| {
            if at == SERIAL_FIELD {
                Field::U32(serial)
            } else {
                field.clone()
            }
        };
        set.values = set
            .values
            .iter()
            .map(|soa| Rdata::Fields(soa.fields().iter().enumerate().map(field).collect()))
            .collect();
    }
    set
}

/// A zone in the state ConfigMap. Each set is its name, type, TTL and values.
#[derive(Deserialize, Serialize)]
struct Stored {
    domain: String,
    serial: u32,
    creator: String,
    sets: Vec<(String, String, u32, Vec<String>)>,
}

impl From<Zone> for Stored {
    fn from(zone: Zone) -> Self {
        let row = |set: &RecordSet| {
            (
                set.name.to_string(),
                set.rtype.to_string(),
                set.ttl,
                set.values.iter().map(Rdata::to_string).collect(),
            )
        };
        let sets = zone.sets.values().map(row).collect();
        Self {
            domain: zone.apex.to_string(),
            serial: zone.serial,
            creator: zone.creator,
            sets,
        }
    }
}

impl From<Stored> for Zone {
    fn from(
        Stored {
            domain,
            serial,
            creator,
            sets,
        }: Stored,
    ) -> Self {
        let mut zone = Self {
            apex: Name::from_stored(&domain),
            serial,
            creator,
            sets: BTreeMap::new(),
        };
        for (name, rtype, ttl, values) in sets {
            let rtype = RecordType::from_stored(&rtype);
            let values = values.iter().map(|value| Rdata::from_stored(rtype, value));
            zone.put(RecordSet::new(Name::from_stored(&name), rtype, ttl, values));
        }
        zone
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn zone(apex: &str) -> Zone {
        Zone::new(
            &apex.parse().unwrap(),
            &ZoneSettings::default(),
            "owner/kube-system/lan",
        )
        .unwrap()
    }

    pub fn create(name: &str, rtype: RecordType, value: &str) -> Change {
        Change::Create(RecordSet::new(
            name.parse().unwrap(),
            rtype,
            60,
            [Rdata::parse(rtype, value).unwrap()],
        ))
    }

    #[test]
    fn glue_gives_way_to_a_users_own_address() {
        let mut lan = zone("lan.example");
        let glue = |lan: &Zone| -> Vec<String> {
            let sets = lan.file_sets(&["10.96.0.10".parse().unwrap(), "fd00::a".parse().unwrap()]);
            sets.iter()
                .filter(|set| set.rtype.is_address())
                .map(RecordSet::to_string)
                .collect()
        };
        assert_eq!(
            glue(&lan),
            [
                "ns.dns.lan.example 60 A 10.96.0.10",
                "ns.dns.lan.example 60 AAAA fd00::a"
            ]
        );
        lan.apply(&[create("ns.dns.lan.example", RecordType::A, "192.0.2.1")])
            .unwrap();
        assert_eq!(glue(&lan), ["ns.dns.lan.example 60 A 192.0.2.1"]);
        let elsewhere = ZoneSettings {
            name_servers: vec!["ns.example.net".parse().unwrap()],
            ..Default::default()
        };
        assert_eq!(
            glue(&Zone::new(&lan.apex, &elsewhere, "").unwrap()),
            [""; 0]
        );
    }

    #[test]
    fn a_zone_can_be_rebuilt_from_its_file() {
        let mut lan = Zone {
            serial: 7,
            creator: String::new(),
            ..zone("lan.example")
        };
        let glue = ["10.96.0.10".parse().unwrap()];
        lan.apply(&[create("*.lan.example", RecordType::Txt, "a \"b\"; \u{e9}")])
            .unwrap();
        assert_eq!(Zone::from_file(&lan.file(&glue), &glue), Some(lan));
        assert_eq!(Zone::from_file("# not a zone", &glue), None);
    }

    #[test]
    fn a_file_that_does_not_read_back_is_refused() {
        let mut lan = zone("lan.example");
        let mistyped = RecordSet::new(
            "a.lan.example".parse().unwrap(),
            RecordType::A,
            60,
            [Rdata::Txt(Txt::new("x"))],
        );
        lan.apply(&[Change::Create(mistyped)]).unwrap();
        let line = lan
            .file(&[])
            .lines()
            .position(|line| line.contains("\"x\""))
            .unwrap()
            + 1;
        let why = lan.check_file(&[]).unwrap_err();
        assert!(
            why.contains(&format!("would not be valid: line {line}")),
            "{why}"
        );
    }

    #[test]
    fn what_coredns_would_answer_wrongly_is_refused() {
        for (name, rtype, value, problem) in [
            (
                "a.lan.example",
                RecordType::Alias,
                "b.example",
                "cannot serve",
            ),
            (
                "lan.example",
                RecordType::Cname,
                "b.example",
                "cannot share its name",
            ),
            (
                "lan.example",
                RecordType::Dname,
                "b.example",
                "DNAME at the apex",
            ),
            (
                "other.example",
                RecordType::A,
                "192.0.2.1",
                "outside the zone",
            ),
        ] {
            let error = zone("lan.example")
                .apply(&[create(name, rtype, value)])
                .unwrap_err();
            assert!(
                error.kind == ErrorKind::Refused && error.message.contains(problem),
                "{error}"
            );
        }
        assert!(Zone::new(&Name::from_stored("a {\\n"), &ZoneSettings::default(), "").is_err());
    }
}
