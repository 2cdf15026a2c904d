//! The first broken stage of a trace, and its remedy.

use serde::Serialize;
use zonewright_core::{Reason, Served};

use super::{Claimant, Stage, Trace};
use crate::Grade;
use crate::row::served_state;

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
            (Some(stage), Grade::Waiting) => {
                format!("Waiting at the {}: {}", stage.noun(), self.summary)
            }
            (Some(stage), _) => format!("Broken at the {}: {}", stage.noun(), self.summary),
        }
    }
}

impl Trace {
    pub fn diagnosis(&self) -> Diagnosis {
        let Some(claimant) = self.winner() else {
            return self.why_unclaimed();
        };
        let reason = claimant.outcome.reason;
        // The operator may not have seen the edit that holds the name yet.
        if reason == Reason::Programmed && claimant.hold.is_none() {
            return self.judge_servers(claimant);
        }
        let grade = if Grade::of(&claimant.outcome) == Grade::Waiting {
            Grade::Waiting
        } else {
            Grade::Broken
        };
        if let Some(hold) = &claimant.hold {
            let remedy = format!(
                "Fix that for {}. What is published stays meanwhile.",
                claimant.object
            );
            return Diagnosis::at(Stage::Source, grade, hold, remedy);
        }
        let summary = match (&*claimant.outcome.message, reason) {
            ("", Reason::Pending) => "the records are not written yet".to_owned(),
            ("", Reason::NotApplicable) => format!("no zone covers {}", self.name),
            ("", _) => reason.to_string(),
            (message, _) => message.to_owned(),
        };
        Diagnosis::at(stage_of(reason), grade, summary, remedy_for(reason))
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

    fn judge_servers(&self, claimant: &Claimant) -> Diagnosis {
        let good = |how: &str| {
            let summary = format!("{} is published{how}", self.name);
            Diagnosis {
                grade: Grade::Good,
                stage: None,
                summary,
                remedy: None,
            }
        };
        let Some((grade, _, message)) = served_state(&claimant.served) else {
            return good(". Its zone is not verified, so no name server was asked.");
        };
        let remedy = match claimant.served {
            Served::Off | Served::Yes => return good(", and every name server answers with it."),
            Served::Unchecked | Served::Propagating(_) => "Wait a moment.",
            Served::Mismatch(_) => {
                "If the change is not recent, check the zone transfers to that server."
            }
            Served::NotDelegated(_) => {
                "Give the zone's name servers to the registrar, or set parentRef on the DNSZone."
            }
            Served::Unknown(_) => {
                "Allow DNS traffic to the name servers, or set verify.servers on the DNSZone."
            }
        };
        Diagnosis::at(Stage::NameServers, grade, message, remedy)
    }
}

fn stage_of(reason: Reason) -> Stage {
    match reason {
        Reason::Invalid | Reason::Stale => Stage::Source,
        Reason::NotApplicable
        | Reason::NoMatchingZone
        | Reason::NotAllowed
        | Reason::PrivateAddress
        | Reason::Delegated
        | Reason::DomainNotVerified => Stage::Zone,
        _ => Stage::Provider,
    }
}

/// What a person can do about a name, a zone or a provider that reads `reason`.
pub fn remedy_for(reason: Reason) -> &'static str {
    match reason {
        Reason::Programmed => "Nothing.",
        Reason::Pending => {
            "Wait. If it lasts, check that zonewright runs and may write to the zone."
        }
        Reason::ProviderUnavailable => {
            "Check the provider and the way to it. It is tried again by itself."
        }
        Reason::Stale | Reason::Invalid => {
            "Fix what the message names. What is published stays meanwhile."
        }
        Reason::Refused => {
            "Change the record, or the provider's rights or quota, as the message says."
        }
        Reason::Conflict => {
            "Choose another name, adopt records that have no owner, or use takeOverFrom as \
             `zonewright doctor` shows."
        }
        Reason::NotAllowed => {
            "Ask the owner of the zone or of the operator for the right that the message names."
        }
        Reason::PrivateAddress => {
            "Annotate the object, its class or its Namespace with an internal view or a target."
        }
        Reason::Delegated => "Make a DNSZone for the child zone, or remove the delegation.",
        Reason::Unsupported => "Use another record type or provider.",
        Reason::CredentialsMissing => {
            "Create or correct the provider's credentials. That takes effect at once."
        }
        Reason::DomainNotVerified => "Complete the proof that the namespace owns the domain.",
        Reason::NotApplicable | Reason::NoMatchingZone => {
            "Add a zone that covers the name and serves its namespace."
        }
    }
}
