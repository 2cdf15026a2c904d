//! The first broken stage of a trace, and its remedy.

use serde::Serialize;
use zonewright_core::{Reason, Served};

use super::{Stage, Trace};
use crate::{Grade, Verdict};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnosis {
    #[serde(rename = "health")]
    pub grade: Grade,
    /// The first stage that fails.
    #[serde(rename = "link")]
    pub stage: Option<Stage>,
    pub summary: String,
    pub remedy: Option<String>,
}

impl Diagnosis {
    fn at(
        stage: Stage,
        grade: Grade,
        summary: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            grade,
            stage: Some(stage),
            summary: summary.into(),
            remedy: Some(remedy.into()),
        }
    }

    /// One sentence.
    pub fn headline(&self) -> String {
        match (self.stage, self.grade) {
            (None, _) => self.summary.clone(),
            (Some(_), Grade::Neutral) => format!("Not managed here: {}", self.summary),
            (Some(stage), Grade::Waiting) => {
                format!("Waiting at the {}: {}", stage.noun(), self.summary)
            }
            (Some(stage), _) => format!("Broken at the {}: {}", stage.noun(), self.summary),
        }
    }
}

impl Trace {
    /// The worst that any object meets with the name.
    pub fn diagnosis(&self) -> Diagnosis {
        let Some(claimant) = self.worst() else {
            return self.why_unclaimed();
        };
        let Verdict {
            grade,
            stage,
            state,
            message,
            remedy,
        } = claimant.verdict();
        let mut summary = match (
            message.is_empty(),
            claimant.outcome.reason,
            &claimant.served,
        ) {
            (false, ..) => message,
            (_, Reason::Programmed, Served::Off) => format!(
                "{} is published. Its zone is not verified, so no name server was asked.",
                self.name
            ),
            (_, Reason::Programmed, _) => format!(
                "{} is published, and every name server answers with it.",
                self.name
            ),
            (_, Reason::Pending, _) => "the records are not written yet".to_owned(),
            (_, Reason::NotApplicable, _) => format!("no zone covers {}", self.name),
            _ => state,
        };
        if self.claimants.len() > 1 && stage.is_some() {
            summary = format!("for {}, {summary}", claimant.object);
        }
        Diagnosis {
            grade,
            stage,
            summary,
            remedy: remedy.map(Into::into),
        }
    }

    fn why_unclaimed(&self) -> Diagnosis {
        let broken = |summary: String, remedy: String| {
            Diagnosis::at(Stage::Source, Grade::Broken, summary, remedy)
        };
        if let Some(idle) = self.idle_objects.first() {
            let is_braked = self.zones.iter().any(|zone| zone.braked.is_some());
            let waits = if is_braked {
                "; its removal waits at the deletion brake"
            } else {
                ""
            };
            let summary = format!("{} does not ask for it: {}{waits}", idle.object, idle.why);
            return broken(summary, format!("Fix that for {}.", idle.object));
        }
        let summary = format!("no object asks for {}", self.name);
        if let Some(cut) = self.zones.iter().find_map(|zone| zone.cut.as_ref()) {
            return Diagnosis::at(
                Stage::Zone,
                Grade::Neutral,
                format!("{summary}, and {cut}"),
                "Look for the name at those servers.",
            );
        }
        if let Some(zone) = self.zones.iter().find(|zone| zone.braked.is_some()) {
            // The digest covers other names too, which may be wanted.
            let review = format!(
                "on the status page, or with `zonewright approve {}`",
                zone.id
            );
            let remedy = format!("Ask for it again, or review all that waits {review}.");
            return broken(
                summary + ", and its removal waits at the deletion brake",
                remedy,
            );
        }
        if self.stored().any(|stored| stored.is_ours) {
            return broken(
                summary + ", and its records are left from one that did",
                "Ask for it again.".into(),
            );
        }
        if self.stored().next().is_some() {
            let remedy = "If they are to be ours, ask for the name, with adopt or takeOverFrom.";
            return broken(
                summary + ", though the zone has records there",
                remedy.into(),
            );
        }
        match self.similar.first() {
            Some(other) => broken(
                summary,
                format!("Did you mean {other}? If not, correct the object that asks for it."),
            ),
            None => broken(
                summary,
                "Put it in an Ingress, a route, a Service's hostname annotation or a DNSRecord."
                    .into(),
            ),
        }
    }
}
