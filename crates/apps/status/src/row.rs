//! One name of one object, as a line in a table.

use std::fmt;

use serde::Serialize;
use zonewright_core::{Name, Outcome, Served, Severity, ZoneId};
use zonewright_engine::Report;

use crate::Verdict;

/// How something fares, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    /// A person must act.
    Broken,
    /// It may come right by itself.
    Waiting,
    /// There is nothing to judge, which may be for a typo.
    Neutral,
    Good,
}

impl Grade {
    pub const ALL: [Self; 4] = [Self::Broken, Self::Waiting, Self::Neutral, Self::Good];

    pub fn is_trouble(self) -> bool {
        self < Self::Neutral
    }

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
    /// For a name in several views or at several providers, all of them, with commas between.
    #[serde(skip_serializing_if = "String::is_empty")]
    zones: String,
    /// A reason of the conditions.
    pub state: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<&'static str>,
}

impl Row {
    pub fn new(name: String, object: String, zone: Option<ZoneId>, verdict: Verdict) -> Self {
        let Verdict {
            grade,
            state,
            message,
            remedy,
            ..
        } = verdict;
        Self {
            grade,
            name,
            object,
            zone,
            zones: String::new(),
            state,
            message,
            remedy,
        }
    }

    /// For a file, a kind or an object that has no name to show its trouble.
    pub fn nameless(grade: Grade, object: String, state: &str, message: String) -> Self {
        Self {
            grade,
            name: Self::NO_NAME.into(),
            object,
            zone: None,
            zones: String::new(),
            state: state.into(),
            message,
            remedy: None,
        }
    }

    pub fn in_each(self, zones: &[zonewright_core::ZoneState]) -> Self {
        let ids: Vec<_> = zones.iter().map(|state| &*state.zone.0).collect();
        Self {
            zones: ids.join(","),
            ..self
        }
    }

    /// Every zone that has the name, with commas between.
    pub fn zones(&self) -> Option<&str> {
        if self.zones.is_empty() {
            self.zone.as_ref().map(|zone| &*zone.0)
        } else {
            Some(&self.zones)
        }
    }

    /// The row of a name that is no longer asked for.
    pub fn gone(self) -> Self {
        Self {
            grade: Grade::Neutral,
            state: "Gone".into(),
            message: String::new(),
            remedy: None,
            ..self
        }
    }

    pub const NO_NAME: &str = "-";

    /// One for each of the object's names, or else one for its fault.
    pub fn all_of(report: &Report) -> impl Iterator<Item = Self> {
        let object = || report.desired.object.to_string();
        let named = report.names.iter().map(move |named| {
            let hold = report
                .desired
                .hold_of(&Name::from_stored(&named.name))
                .map(|hold| hold.cause);
            Self::new(
                named.name.clone(),
                object(),
                named.zone.clone(),
                Verdict::of(&named.outcome, &named.served, hold),
            )
            .in_each(&named.zones)
        });
        let fault = report
            .nameless_fault()
            .map(|fault| Verdict::of(&fault, &Served::Off, None));
        named.chain(fault.map(|verdict| Self::new(Self::NO_NAME.into(), object(), None, verdict)))
    }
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
