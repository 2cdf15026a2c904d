//! What one object asks for, before the pipeline has had its say.

use zonewright_core::{Hold, HoldCause, Misspelled, Name, WantedSet, ZoneChoice, excerpt};

use crate::annotations::Settings;
use crate::targets::Targets;

#[derive(Default)]
pub(crate) struct Draft {
    pub sets: Vec<(Name, WantedSet)>,
    pub holds: Vec<(Name, Hold)>,
    pub misspelled: Vec<Misspelled>,
    pub unlisted: Option<Hold>,
    pub zones: ZoneChoice,
    pub adopt: bool,
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.sets.is_empty() && self.holds.is_empty() && self.misspelled.is_empty() && self.unlisted.is_none()
    }

    /// Whether it is sure that nothing here gives a record.
    pub fn is_barren(&self) -> bool {
        let no_typo = self.misspelled.is_empty() && self.unlisted.is_none();
        no_typo && self.sets.is_empty() && self.holds.iter().all(|(_, hold)| hold.cause == HoldCause::NoAddress)
    }

    /// The texts; or none, and a hold on whatever they might have named.
    pub fn or_hold<'a>(&mut self, texts: &'a Result<Vec<String>, Hold>) -> &'a [String] {
        texts.as_deref().unwrap_or_else(|hold| {
            self.unlisted = Some(hold.clone());
            &[]
        })
    }

    /// Reads a hostname, and notes it if it is none.
    pub fn name(&mut self, text: &str, field: &str) -> Option<Name> {
        let error = match Name::parse(text) {
            Ok(name) => return Some(name),
            Err(error) => error,
        };
        let text = excerpt(text);
        let message = format!("{field} has {text:?}, which is not a hostname: {error}");
        if self.misspelled.len() < MAX_MISSPELLED && !self.misspelled.iter().any(|known| known.text == text) {
            self.misspelled.push(Misspelled { text, message });
        }
        None
    }

    /// Reads hostnames; an empty one stands for none.
    pub fn names(&mut self, texts: &[String], field: &str) -> Vec<Name> {
        texts.iter().filter(|text| !text.is_empty()).filter_map(|text| self.name(text, field)).collect()
    }

    /// Asks for A, AAAA or CNAME records at each name.
    pub fn point(&mut self, names: &[Name], targets: &Targets, settings: &Result<Settings, Hold>) {
        for name in names {
            match (settings, &targets.0) {
                (Err(hold), _) | (_, Err(hold)) => self.holds.push((name.clone(), hold.clone())),
                (Ok(settings), Ok(values)) => {
                    let sets = Targets::by_type(values).map(|(rtype, values)| settings.set(rtype, values));
                    self.sets.extend(sets.map(|set| (name.clone(), set)));
                }
            }
        }
    }
}

/// Enough to act on, and few enough to fit in a status.
const MAX_MISSPELLED: usize = 100;

impl Settings {
    pub fn set(&self, rtype: zonewright_core::RecordType, values: zonewright_core::Values) -> WantedSet {
        let Self { ttl, set_id, properties } = self.clone();
        WantedSet { set_id, properties, ..WantedSet::new(rtype, ttl, values) }
    }
}
