//! One name of one object, as a line in a table.

use std::fmt;

use serde::Serialize;
use zonewright_core::{Outcome, Reason, Served, Severity, ZoneId};

/// How something fares, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    /// A person must act.
    Broken,
    /// It may come right by itself.
    Waiting,
    Good,
    /// There is nothing to judge.
    Neutral,
}

impl Grade {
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

/// The fields are in the order that sorts the worst first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Row {
    #[serde(rename = "health")]
    pub grade: Grade,
    pub name: String,
    pub object: String,
    pub zone: Option<ZoneId>,
    /// A reason of the conditions.
    pub state: String,
    pub message: String,
}

impl Row {
    pub fn new(
        name: String,
        object: String,
        zone: Option<ZoneId>,
        outcome: &Outcome,
        served: &Served,
    ) -> Self {
        let (grade, state, message) =
            match served_state(served).filter(|_| outcome.reason == Reason::Programmed) {
                Some((grade, state, message)) => (grade, state.to_owned(), message),
                None => (
                    Grade::of(outcome),
                    outcome.reason.to_string(),
                    &*outcome.message,
                ),
            };
        Self {
            grade,
            name,
            object,
            zone,
            state,
            message: message.to_owned(),
        }
    }
}

/// Nothing if the zone is not verified.
pub(crate) fn served_state(served: &Served) -> Option<(Grade, &'static str, &str)> {
    Some(match served {
        Served::Off => return None,
        Served::Yes => (Grade::Good, "Served", ""),
        Served::Unchecked => (
            Grade::Waiting,
            "Unchecked",
            "the name servers have not been asked yet",
        ),
        Served::Propagating(message) => (Grade::Waiting, "Propagating", message),
        Served::Unknown(message) => (Grade::Waiting, "Unreachable", message),
        Served::Mismatch(message) => (Grade::Broken, "Mismatch", message),
        Served::NotDelegated(message) => (Grade::Broken, "NotDelegated", message),
    })
}

/// How many rows have each grade.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally([usize; 4]);

impl Tally {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let mut tally = Self::default();
        for row in rows {
            tally.0[row.grade as usize] += 1;
        }
        tally
    }

    pub fn count(&self, grade: Grade) -> usize {
        self.0[grade as usize]
    }

    pub fn total(&self) -> usize {
        self.0.iter().sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&counted(self.total(), "name"))?;
        let mut present = Grade::ALL
            .into_iter()
            .filter(|grade| self.count(*grade) > 0)
            .enumerate();
        present.try_for_each(|(at, grade)| {
            write!(
                f,
                "{} {} {}",
                if at == 0 { ":" } else { "," },
                self.count(grade),
                grade.word()
            )
        })
    }
}

/// `1 name`, `2 names`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
