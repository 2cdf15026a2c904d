//! Where names point.

use std::net::IpAddr;

use zonewright_core::{Hold, HoldCause, Name, Rdata, RecordType, Values, excerpt};

use crate::Config;
use crate::json::shapes;

/// Addresses and host names, at least one; or why there are none for now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Targets(pub Result<Values, Hold>, pub Basis);

/// How we know the targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    Discovered,
    /// A person has written them.
    Written,
}

impl Targets {
    pub fn of(values: impl IntoIterator<Item = Rdata>, field: &str) -> Self {
        let values: Values = values.into_iter().collect();
        if values.is_empty() {
            Self::missing(format!("{field} gives no address"))
        } else {
            Self(Ok(values), Basis::Discovered)
        }
    }

    pub fn held(hold: Hold) -> Self {
        Self(Err(hold), Basis::Discovered)
    }

    pub fn missing(message: impl AsRef<str>) -> Self {
        Self::held(Hold::new(HoldCause::NoAddress, message))
    }

    /// For what a controller reports. Some give the unspecified address while they have none.
    pub fn parse(texts: impl IntoIterator<Item = impl AsRef<str>>, field: &str) -> Self {
        let is_unspecified = |text: &str| {
            text.trim()
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_unspecified())
        };
        Self::parse_all(
            texts
                .into_iter()
                .filter(|text| !is_unspecified(text.as_ref())),
            field,
        )
    }

    fn parse_all(texts: impl IntoIterator<Item = impl AsRef<str>>, field: &str) -> Self {
        let texts = texts.into_iter().filter(|text| !text.as_ref().is_empty());
        let values: Result<Vec<_>, _> = texts.map(|text| target(text.as_ref(), field)).collect();
        values.map_or_else(Self::held, |values| Self::of(values, field))
    }

    /// Targets that a person listed, who is told if they cannot all be published.
    pub fn written(texts: &[String], field: &str, config: &Config) -> Self {
        let targets = Self::parse_all(texts, field);
        let is_one_label = |text: &&String| !text.is_empty() && !text.contains(['.', ':']);
        if let Some(label) = texts
            .iter()
            .find(is_one_label)
            .filter(|_| targets.0.is_ok() && config.dialect().holds_on_typos)
        {
            let message = format!(
                "{field} has the one label {label}; write the whole name, or {label}. if you mean just that"
            );
            return Self::held(Hold::new(HoldCause::Invalid, message));
        }
        match &targets.0 {
            Ok(values)
                if config.dialect().holds_on_typos
                    && values.len() > 1
                    && values.iter().any(|one| one.target().is_some()) =>
            {
                Self::held(Hold::new(
                    HoldCause::Invalid,
                    format!("{field} must list addresses, or one host name"),
                ))
            }
            _ => Self(targets.0, Basis::Written),
        }
    }

    /// All of them together. One without an address is left out, but one that is in doubt holds the
    /// rest.
    pub fn union(all: impl IntoIterator<Item = Self>, field: &str) -> Self {
        let mut values = Vec::new();
        let mut gravest = None;
        let mut basis = Basis::Written;
        for targets in all {
            if targets.0.is_ok() && targets.1 == Basis::Discovered {
                basis = Basis::Discovered;
            }
            match targets.0 {
                Ok(more) => values.extend_from_slice(&more),
                Err(hold) => gravest = gravest.max(Some(hold)),
            }
        }
        match gravest {
            Some(hold) if hold.cause != HoldCause::NoAddress || values.is_empty() => {
                Self::held(hold)
            }
            _ => Self(Self::of(values, field).0, basis),
        }
    }

    /// One set of values for each type. A CNAME has one target, so the first is taken.
    pub fn by_type(values: &[Rdata]) -> impl Iterator<Item = (RecordType, Values)> {
        let pick = |wanted: fn(&&Rdata) -> bool, most| {
            values.iter().filter(wanted).take(most).cloned().collect()
        };
        let sets: [(_, Values); 3] = [
            (
                RecordType::A,
                pick(|value| matches!(value, Rdata::A(_)), usize::MAX),
            ),
            (
                RecordType::Aaaa,
                pick(|value| matches!(value, Rdata::Aaaa(_)), usize::MAX),
            ),
            (RecordType::Cname, pick(|value| value.target().is_some(), 1)),
        ];
        sets.into_iter().filter(|(_, values)| !values.is_empty())
    }
}

impl From<Result<Targets, Hold>> for Targets {
    fn from(found: Result<Targets, Hold>) -> Self {
        found.unwrap_or_else(Self::held)
    }
}

fn target(text: &str, field: &str) -> Result<Rdata, Hold> {
    if let Ok(address) = text.trim().parse::<IpAddr>() {
        return Ok(address.into());
    }
    let problem = match Name::parse(text) {
        // No top-level domain is a number, so this is a mistyped address.
        Ok(name)
            if name
                .labels()
                .next_back()
                .is_some_and(|last| last.bytes().all(|byte| byte.is_ascii_digit())) =>
        {
            "check its numbers".into()
        }
        Ok(name) => return Ok(Rdata::Target(name)),
        Err(error) => error.to_string(),
    };
    let message = format!(
        "{field} has {:?}, which is neither an address nor a host name: {problem}",
        excerpt(text)
    );
    Err(Hold::new(HoldCause::Invalid, message))
}

shapes! {
    /// The status of a Service, an Ingress and their many imitators.
    pub(crate) struct BalancerStatus {
        load_balancer: Balancer,
    }

    struct Balancer {
        #[serde(alias = "routegroup", alias = "routeGroup")]
        ingress: Vec<BalancerEntry>,
    }

    struct BalancerEntry {
        ip: String,
        hostname: String,
    }
}

impl BalancerStatus {
    pub fn targets(&self) -> Targets {
        let texts = self
            .load_balancer
            .ingress
            .iter()
            .flat_map(|entry| [&entry.ip, &entry.hostname]);
        Targets::parse(texts, "status.loadBalancer")
    }
}
