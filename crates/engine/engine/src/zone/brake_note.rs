//! The TXT record that says that a zone's brake is on, so that the brake outlasts a restart.

use tokio::time::Instant;
use zonewright_core::ownership::{BrakeMark, Writer};
use zonewright_core::{Name, RecordSet, ZoneView};

use super::mirror::ZoneMirror;
use crate::backoff;

#[derive(Default)]
pub(crate) struct BrakeNote {
    /// Where the note was last seen. A provider that does not tell its zones has no fixed place.
    found_at: Option<Name>,
    refused_until: Option<Instant>,
    refusals: u32,
}

impl BrakeNote {
    /// Looks for the note among record sets that have just changed.
    pub fn notice(&mut self, sets: &[RecordSet], writer: &Writer) {
        if let Some(note) = sets
            .iter()
            .find(|set| BrakeMark::read(set, writer).is_some())
        {
            self.found_at = Some(note.name.clone());
        }
    }

    /// Where the note is, or would go. `braked` is a name that waits at the brake.
    pub fn name(&self, view: ZoneView<'_>, braked: Option<&Name>) -> Option<Name> {
        if self.found_at.is_some() {
            return self.found_at.clone();
        }
        let apex = &view.config.apex;
        let home = if apex.is_root() {
            view.home_of(braked?)
        } else {
            apex.clone()
        };
        view.config.writer.note_name(BrakeMark::TOPIC, &home)
    }

    pub fn stored<'a>(&self, mirror: &'a ZoneMirror) -> Option<&'a RecordSet> {
        mirror.txt_at(self.found_at.as_ref()?)
    }

    pub fn read(&self, mirror: &ZoneMirror, writer: &Writer) -> Option<BrakeMark> {
        BrakeMark::read(self.stored(mirror)?, writer)
    }

    /// `None` unless the provider refused the last write of the note.
    pub fn refused_until(&self) -> Option<Instant> {
        self.refused_until
    }

    pub fn refuse(&mut self, now: Instant) {
        self.refusals += 1;
        self.refused_until = Some(now + backoff::NAME.after(self.refusals));
    }

    pub fn forget_refusals(&mut self) {
        self.refused_until = None;
        self.refusals = 0;
    }
}
