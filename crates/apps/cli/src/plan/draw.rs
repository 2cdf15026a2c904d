//! A plan as text.

use zonewright_engine::Braked;
use zonewright_status::{Grade, Row, STILL_WANTED_REMEDY, Text, counted};

use super::{Action, Contents, Plan, RecordChange, ZonePlan};

impl Plan {
    pub(super) fn draw(&self, text: &mut Text) {
        for zone in &self.zones {
            zone.draw(text);
        }
        if !self.differences.is_empty() {
            text.line("The providers of one zone would still differ:");
            for difference in &self.differences {
                text.painted(
                    Grade::Waiting,
                    format_args!("  {} {}", difference.name, difference.r#type),
                )
                .end();
                for (zone, contents) in &difference.zones {
                    text.line(format_args!(
                        "    {zone}: {}",
                        contents.as_deref().unwrap_or("nothing")
                    ));
                }
            }
            text.end();
        }
        if !self.unpublished.is_empty() {
            text.line("Not published as asked:");
            for Row {
                grade,
                name,
                object,
                state,
                message,
                ..
            } in &self.unpublished
            {
                text.plain(format_args!("  {name} of {object}: "))
                    .painted(*grade, state);
                text.line(if message.is_empty() {
                    String::new()
                } else {
                    format!(": {message}")
                });
            }
            text.end();
        }
        for note in &self.notes {
            text.painted(Grade::Neutral, note).end();
        }
        for error in &self.errors {
            text.painted(Grade::Broken, "Error: ").line(error);
        }
        text.line(self.summary());
    }

    /// The summary, and the whole plan as a diff. Its fence is longer than any that users' text
    /// has.
    pub(super) fn markdown(&self) -> String {
        let mut text = Text::new(false);
        self.draw(&mut text);
        let longest = text
            .written
            .split(|letter| letter != '`')
            .map(str::len)
            .max()
            .unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        format!(
            "**DNS:** {}\n\n{fence}diff\n{}{fence}\n",
            self.summary(),
            text.written
        )
    }

    fn summary(&self) -> String {
        let count = |action| {
            self.applied()
                .flat_map(|zone| &zone.changes)
                .filter(|one| one.action == action)
                .count()
        };
        let braked = self
            .applied()
            .flat_map(|zone| &zone.braked)
            .map(|braked| braked.names.len())
            .sum();
        let counts = [
            (count(Action::Create), "to create"),
            (count(Action::Update), "to update"),
            (count(Action::Delete), "to delete"),
            (braked, "at the brake"),
            (self.differences.len(), "differing between providers"),
            (
                self.applied().map(|zone| zone.delegates.len()).sum(),
                "to delegate",
            ),
            (
                self.applied().map(|zone| zone.hidden.len()).sum(),
                "to be hidden",
            ),
            (
                self.zones.iter().map(|zone| zone.settings.len()).sum(),
                "to set",
            ),
        ];
        let parts: Vec<_> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        match (self.errors.is_empty(), parts.is_empty()) {
            (true, true) => "No record changes.".to_owned(),
            (true, false) => format!("Plan: {}.", parts.join(", ")),
            (false, true) => "The plan is incomplete.".to_owned(),
            (false, false) => format!("The plan is incomplete: {} so far.", parts.join(", ")),
        }
    }
}

impl ZonePlan {
    fn draw(&self, text: &mut Text) {
        text.plain(format_args!("{} ({})", self.domain, self.zone));
        text.plain(if self.create { ", a new zone" } else { "" });
        text.line(if self.observe_only {
            ", only observed, so none of this is applied"
        } else {
            ""
        });
        for setting in &self.settings {
            text.painted(Grade::Waiting, format_args!("~ {setting}"))
                .end();
        }
        for cut in &self.delegates {
            text.painted(Grade::Waiting, format_args!("~ {cut} is delegated"))
                .end();
        }
        for name in &self.dangling {
            text.painted(
                Grade::Broken,
                format_args!("- {name} stops resolving, since its target goes"),
            )
            .end();
        }
        for name in &self.hidden {
            text.painted(
                Grade::Broken,
                format_args!("- {name} stops resolving, unless the delegated zone has it"),
            )
            .end();
        }
        for RecordChange {
            name,
            r#type,
            before,
            after,
            ..
        } in &self.changes
        {
            for (sign, grade, contents) in [('-', Grade::Broken, before), ('+', Grade::Good, after)]
            {
                let Some(Contents {
                    ttl,
                    values,
                    properties,
                }) = contents
                else {
                    continue;
                };
                let properties: String = properties
                    .iter()
                    .map(|(key, value)| format!(" [{key}={value}]"))
                    .collect();
                text.painted(
                    grade,
                    format_args!(
                        "{sign} {name} {ttl} {type} {}{properties}",
                        values.join(", ")
                    ),
                )
                .end();
            }
        }
        if !self.ownership_only.is_empty() {
            text.line(format_args!(
                "  ownership alone changes for {}",
                counted(self.ownership_only.len(), "name")
            ));
        }
        if let Some(Braked { digest, names }) = &self.braked {
            for name in names.iter() {
                text.painted(Grade::Waiting, format_args!("! {name}")).end();
            }
            match self.still_wanted.len() {
                // Until the brake engages, only the flag takes this digest.
                0 => text.line(format_args!(
                    "  these deletes wait for: zonewright approve {}, or \
                     --approve-deletes={digest}",
                    self.zone
                )),
                count => text.line(format_args!(
                    "  objects still ask for {count} of these. {STILL_WANTED_REMEDY}."
                )),
            }
        }
        text.end();
    }
}
