//! One owner's part of a name, as its mark stores it, and the steering that the parts add up to.

use std::fmt;

use super::{Disputes, Geo, Reports};
use crate::ownership::{escape, unescape};
use crate::{Properties, Rdata, RecordSet, RecordType, Values};

/// Values, and the clients that get them.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Branch {
    /// `None` serves clients everywhere.
    pub geo: Option<Geo>,
    /// The lowest number that has a healthy value serves.
    pub priority: Option<u16>,
    /// Relative to the other branches of the same place and priority.
    pub weight: Option<u8>,
    /// What the provider probes on each value: see [`super::HealthCheck::watch`].
    pub watch: Option<String>,
    /// Answered together.
    pub values: Values,
}

/// One object's part of a set with routing, as its owner's mark stores it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Share {
    /// The set's type. A set with routing has no set identifier.
    pub rtype: RecordType,
    /// False for a set that has only a health check, to which nobody else may add.
    pub is_shared: bool,
    /// The set gets the lowest TTL of its live shares.
    pub ttl: u32,
    /// Without values, its owner is on its way out.
    pub branch: Branch,
    /// Those of the values that fail their health check.
    pub down: Values,
    /// On an owner's first shared share of a type. An owner with none may run a release that knows
    /// no disputes.
    pub disputes: Option<Disputes>,
}

/// The branches of a set whose answer depends on the client, sorted. The set's values are their
/// union.
///
/// Either all have a weight or none has, and so for places. Priorities appear only where the
/// provider probes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Steering(Vec<Branch>);

/// `key:value` pairs joined by `;`, with lists joined by `,`.
struct Fields<'a>(&'a str);

impl Fields<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0
            .split(';')
            .find_map(|field| field.strip_prefix(key)?.strip_prefix(':'))
    }

    fn values(&self, key: &str, rtype: RecordType) -> Option<Values> {
        let texts = self.get(key).unwrap_or_default().split_terminator(',');
        texts
            .map(|text| Rdata::parse(rtype, &unescape(text)).ok())
            .collect()
    }

    /// What cannot be read is skipped, since it must not cost the owner its share.
    fn reports(&self, key: &str, rtype: RecordType) -> Option<Reports> {
        let report = |text: &str| {
            let (value, number) = text.split_once('@')?;
            Some((
                Rdata::parse(rtype, &unescape(value)).ok()?,
                number.parse().ok()?,
            ))
        };
        Some(self.get(key)?.split(',').filter_map(report).collect())
    }

    fn disputes(&self, rtype: RecordType) -> Option<Disputes> {
        let confirmed = self.reports("confirmed", rtype).unwrap_or_default();
        Some(Disputes {
            reported: self.reports("peers-down", rtype)?,
            confirmed,
        })
    }

    fn branch(&self, rtype: RecordType) -> Option<Branch> {
        Some(Branch {
            geo: self.get("geo").map(str::parse).transpose().ok()?,
            priority: self.get("priority").map(str::parse).transpose().ok()?,
            weight: self.get("weight").map(str::parse).transpose().ok()?,
            watch: self.get("watch").map(unescape),
            values: self.values("values", rtype)?,
        })
    }
}

fn spell(value: &Rdata) -> String {
    // A colon needs no escape here, and IPv6 addresses stay readable.
    escape(&value.to_string()).replace("%3A", ":")
}

fn list(values: &Values) -> String {
    values.iter().map(spell).collect::<Vec<_>>().join(",")
}

fn numbered(reports: &Reports) -> String {
    reports
        .iter()
        .map(|(value, number)| format!("{}@{number}", spell(value)))
        .collect::<Vec<_>>()
        .join(",")
}

impl fmt::Display for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "values:{}", list(&self.values))?;
        self.geo
            .iter()
            .try_for_each(|geo| write!(f, ";geo:{geo}"))?;
        self.priority
            .iter()
            .try_for_each(|priority| write!(f, ";priority:{priority}"))?;
        self.weight
            .iter()
            .try_for_each(|weight| write!(f, ";weight:{weight}"))?;
        self.watch
            .iter()
            .try_for_each(|watch| write!(f, ";watch:{}", escape(watch)))
    }
}

impl Share {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let fields = Fields(text);
        let rtype = fields.get("type")?.parse().ok()?;
        Some(Self {
            rtype,
            is_shared: fields.get("alone").is_none(),
            ttl: fields.get("ttl")?.parse().ok()?,
            branch: fields.branch(rtype)?,
            down: fields.values("down", rtype)?,
            disputes: fields.disputes(rtype),
        })
    }

    /// Keeps our claim on a set while we leave it to others.
    pub(crate) fn leaving(rtype: RecordType) -> Self {
        Self {
            rtype,
            is_shared: true,
            ttl: 0,
            branch: Branch::default(),
            down: Values::default(),
            disputes: None,
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "type:{};ttl:{};{}", self.rtype, self.ttl, self.branch)?;
        if !self.down.is_empty() {
            write!(f, ";down:{}", list(&self.down))?;
        }
        if let Some(Disputes {
            reported,
            confirmed,
        }) = &self.disputes
        {
            write!(f, ";peers-down:{}", numbered(reported))?;
            if !confirmed.is_empty() {
                write!(f, ";confirmed:{}", numbered(confirmed))?;
            }
        }
        f.write_str(if self.is_shared { "" } else { ";alone:true" })
    }
}

impl Steering {
    /// The property of a set that holds its steering. A provider must read back what it was given.
    pub const PROPERTY: &str = "zonewright/steering";

    /// Sorts `branches`, so that equal steering compares equal.
    pub fn new(mut branches: Vec<Branch>) -> Self {
        branches.sort();
        Self(branches)
    }

    /// The steering in the properties of `set`; `None` if there is none, or it cannot be read.
    pub fn of(set: &RecordSet) -> Option<Self> {
        let branches = set
            .properties
            .get(Self::PROPERTY)?
            .split(' ')
            .map(|text| Fields(text).branch(set.rtype));
        branches.collect::<Option<_>>().map(Self)
    }

    /// Sorted by place, then priority, then weight.
    pub fn branches(&self) -> &[Branch] {
        &self.0
    }

    /// The values of all branches, which the steered set must have.
    pub fn values(&self) -> Values {
        self.0
            .iter()
            .flat_map(|branch| branch.values.iter().cloned())
            .collect()
    }

    /// `properties` with this steering among them.
    pub fn onto(&self, properties: &Properties) -> Properties {
        properties.with(
            Self::PROPERTY,
            &self
                .0
                .iter()
                .map(Branch::to_string)
                .collect::<Vec<_>>()
                .join(" "),
        )
    }
}
