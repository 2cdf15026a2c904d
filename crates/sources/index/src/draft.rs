//! What one object asks for, before the pipeline has run.

use zonewright_core::{Hold, HoldCause, Misspelled, Name, WantedSet, ZoneChoice, excerpt};

use crate::annotations::Annotations;
use crate::annotations::Settings;
use crate::targets::Basis;
use crate::targets::Targets;

/// The most records that one object may ask for.
pub(crate) const MAX_RECORDS: usize = 200_000;
/// Enough to act on, and few enough to fit in a status.
const MAX_MISSPELLED: usize = 100;

#[derive(Default)]
pub(crate) struct Draft {
    pub sets: Vec<(Name, WantedSet)>,
    pub holds: Vec<(Name, Hold)>,
    pub misspelled: Vec<Misspelled>,
    pub hold_all: Option<Hold>,
    pub zones: ZoneChoice,
    /// Those in force, with all that is inherited.
    pub annotations: Annotations,
    pub adopt: bool,
    /// The values and holds so far. Names times targets can be vast even in a small object.
    pub size: usize,
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.sets.is_empty()
            && self.holds.is_empty()
            && self.misspelled.is_empty()
            && self.hold_all.is_none()
    }

    /// Goes by these annotations from now on.
    pub fn heed(&mut self, annotations: &Annotations) {
        self.annotations = annotations.clone();
        if let Some(typo) = annotations.typo() {
            self.doubt(typo);
        }
    }

    /// Holds every name where it is, since its view and its targets are not known.
    pub fn doubt(&mut self, hold: Hold) {
        self.zones.doubt.get_or_insert(hold);
    }

    /// Whether it is sure that nothing here gives a record.
    pub fn is_barren(&self) -> bool {
        let no_typo = self.misspelled.is_empty() && self.hold_all.is_none();
        no_typo
            && self.sets.is_empty()
            && self
                .holds
                .iter()
                .all(|(_, hold)| hold.cause == HoldCause::NoAddress)
    }

    /// The texts; or none, and a hold on whatever they might have named.
    pub fn or_hold<'a>(&mut self, texts: &'a Result<Vec<String>, Hold>) -> &'a [String] {
        texts.as_deref().unwrap_or_else(|hold| {
            self.hold_all = Some(hold.clone());
            &[]
        })
    }

    /// Reads a hostname, and notes it if it is none.
    pub fn name(&mut self, text: &str, field: &str) -> Option<Name> {
        let error = match Name::parse(text) {
            Ok(name) => return Some(name),
            Err(error) => error,
        };
        self.misspell(
            text,
            format!(
                "{field} has {:?}, which is not a hostname: {error}",
                excerpt(text)
            ),
        );
        None
    }

    pub fn misspell(&mut self, text: &str, message: String) {
        let text = excerpt(text);
        if self.misspelled.len() < MAX_MISSPELLED
            && !self.misspelled.iter().any(|known| known.text == text)
        {
            self.misspelled.push(Misspelled { text, message });
        }
    }

    /// Reads hostnames; an empty one stands for none.
    pub fn names(&mut self, texts: &[String], field: &str) -> Vec<Name> {
        texts
            .iter()
            .filter(|text| !text.is_empty())
            .filter_map(|text| self.name(text, field))
            .collect()
    }

    /// Asks for A, AAAA or CNAME records at each name.
    pub fn point(&mut self, names: &[Name], targets: &Targets, settings: &Result<Settings, Hold>) {
        for name in names {
            match (settings, &targets.0) {
                _ if self.is_full() => return,
                (Err(hold), _) | (_, Err(hold)) => self.hold(name.clone(), hold.clone()),
                (Ok(settings), Ok(values)) => {
                    for (rtype, values) in Targets::by_type(values) {
                        let discovered = rtype.is_address() && targets.1 == Basis::Discovered;
                        self.want(
                            name.clone(),
                            WantedSet {
                                discovered,
                                ..settings.set(rtype, values)
                            },
                        );
                    }
                }
            }
        }
    }

    pub fn want(&mut self, name: Name, set: WantedSet) {
        if let Some(hold) = crate::routing::misfit(&name, &set) {
            return self.hold(name, hold);
        }
        self.size += set.values.len();
        self.sets.push((name, set));
    }

    pub fn hold(&mut self, name: Name, hold: Hold) {
        self.size += 1;
        self.holds.push((name, hold));
    }

    /// Whether the object is past the limit, so that it will be held and nothing more need be
    /// added.
    pub fn is_full(&self) -> bool {
        self.size > MAX_RECORDS
    }
}
