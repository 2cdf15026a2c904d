//! One name of one object, as a line in a table.

use std::fmt;

use serde::Serialize;
use zonewright_core::{Outcome, Reason, Served, Severity, ZoneId};

/// How something fares, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// A person must act.
    Broken,
    /// It may come right by itself.
    Waiting,
    Good,
    /// There is nothing to judge.
    Neutral,
}

impl Health {
    pub const ALL: [Self; 4] = [Self::Broken, Self::Waiting, Self::Good, Self::Neutral];

    pub fn of(outcome: &Outcome) -> Self {
        match outcome.severity() {
            Severity::NotCounted => Self::Neutral,
            Severity::Done => Self::Good,
            Severity::Held | Severity::Waiting => Self::Waiting,
            Severity::Failed => Self::Broken,
        }
    }

    /// Describes names in this state.
    pub fn word(self) -> &'static str {
        match self {
            Self::Broken => "failing",
            Self::Waiting => "waiting",
            Self::Good => "fine",
            Self::Neutral => "unmanaged",
        }
    }

    /// Says the same as the colour, for those who do not see it.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Broken => "✗",
            Self::Waiting => "!",
            Self::Good => "✓",
            Self::Neutral => "-",
        }
    }
}

/// The fields are in the order that sorts trouble first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Row {
    pub health: Health,
    pub name: String,
    pub object: String,
    pub zone: Option<ZoneId>,
    /// A reason of the conditions.
    pub state: String,
    pub message: String,
}

impl Row {
    pub fn new(name: String, object: String, zone: Option<ZoneId>, outcome: &Outcome, served: &Served) -> Self {
        let (health, state, message) = match served_state(served).filter(|_| outcome.reason == Reason::Programmed) {
            Some((health, state, message)) => (health, state.to_owned(), message),
            None => (Health::of(outcome), outcome.reason.to_string(), &*outcome.message),
        };
        Self { health, name, object, zone, state, message: message.to_owned() }
    }
}

/// Nothing if the zone is not verified.
pub(crate) fn served_state(served: &Served) -> Option<(Health, &'static str, &str)> {
    Some(match served {
        Served::Off => return None,
        Served::Yes => (Health::Good, "Served", ""),
        Served::Unchecked => (Health::Waiting, "Unchecked", "the name servers have not been asked yet"),
        Served::Propagating(message) => (Health::Waiting, "Propagating", message),
        Served::Unknown(message) => (Health::Waiting, "Unreachable", message),
        Served::Mismatch(message) => (Health::Broken, "Mismatch", message),
        Served::NotDelegated(message) => (Health::Broken, "NotDelegated", message),
    })
}

/// How many rows have each health.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally([usize; 4]);

impl Tally {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let mut tally = Self::default();
        rows.into_iter().for_each(|row| tally.0[row.health as usize] += 1);
        tally
    }

    pub fn count(&self, health: Health) -> usize {
        self.0[health as usize]
    }

    pub fn total(&self) -> usize {
        self.0.iter().sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&counted(self.total(), "name"))?;
        let mut present = Health::ALL.into_iter().filter(|health| self.count(*health) > 0).enumerate();
        present.try_for_each(|(at, health)| {
            write!(f, "{} {} {}", if at == 0 { ":" } else { "," }, self.count(health), health.word())
        })
    }
}

/// `1 name`, `2 names`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
