//! The first broken link of a trace, and its remedy.

use serde::Serialize;
use zonewright_core::{Reason, Served};

use super::{Asker, Link, Trace};
use crate::Health;
use crate::row::served_state;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnosis {
    pub health: Health,
    /// The first link that does not hold.
    pub link: Option<Link>,
    pub summary: String,
    pub remedy: Option<String>,
}

impl Diagnosis {
    fn at(link: Link, health: Health, summary: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { health, link: Some(link), summary: summary.into(), remedy: Some(remedy.into()) }
    }

    /// One sentence.
    pub fn headline(&self) -> String {
        match (self.link, self.health) {
            (None, _) => self.summary.clone(),
            (Some(link), Health::Waiting) => format!("Waiting at the {}: {}", link.noun(), self.summary),
            (Some(link), _) => format!("Broken at the {}: {}", link.noun(), self.summary),
        }
    }
}

impl Trace {
    pub fn diagnosis(&self) -> Diagnosis {
        let Some(asker) = self.winner() else { return self.why_unasked() };
        let reason = asker.outcome.reason;
        if reason == Reason::Programmed {
            return self.judge_servers(asker);
        }
        let health = if Health::of(&asker.outcome) == Health::Waiting { Health::Waiting } else { Health::Broken };
        if let Some(hold) = &asker.hold {
            let remedy = format!("Fix that for {}. What is published stays meanwhile.", asker.object);
            return Diagnosis::at(Link::Source, health, hold, remedy);
        }
        let summary = match (&*asker.outcome.message, reason) {
            ("", Reason::Pending) => "the records are not written yet".to_owned(),
            ("", Reason::NotApplicable) => format!("no zone covers {}", self.name),
            ("", _) => reason.to_string(),
            (message, _) => message.to_owned(),
        };
        Diagnosis::at(link_of(reason), health, summary, remedy_for(reason))
    }

    fn why_unasked(&self) -> Diagnosis {
        let broken = |summary: String, remedy: String| Diagnosis::at(Link::Source, Health::Broken, summary, remedy);
        if let Some(idle) = self.bystanders.first() {
            let is_braked = self.zones.iter().any(|zone| zone.braked.is_some());
            let waits = if is_braked { "; its removal waits at the deletion brake" } else { "" };
            let summary = format!("{} does not ask for it: {}{waits}", idle.object, idle.why);
            return broken(summary, format!("Fix that for {}.", idle.object));
        }
        let summary = format!("no object asks for {}", self.name);
        if let Some(zone) = self.zones.iter().find(|zone| zone.braked.is_some()) {
            // The digest covers other names too, which may be wanted.
            let review = format!("on the status page, or with `zonewright approve {}`", zone.id);
            let remedy = format!("Ask for it again, or review all that waits {review}.");
            return broken(summary + ", and its removal waits at the deletion brake", remedy);
        }
        if self.stored().any(|stored| stored.is_ours) {
            return broken(summary + ", and its records are left from one that did", "Ask for it again.".into());
        }
        if self.stored().next().is_some() {
            let remedy = "If they are to be ours, ask for the name, with adopt or takeOverFrom.";
            return broken(summary + ", though the zone has records there", remedy.into());
        }
        match self.similar.first() {
            Some(other) => {
                broken(summary, format!("Did you mean {other}? If not, correct the object that asks for it."))
            }
            None => {
                broken(summary, "Put it in an Ingress, a route, a Service's hostname annotation or a DNSRecord.".into())
            }
        }
    }

    fn judge_servers(&self, asker: &Asker) -> Diagnosis {
        let good = |how: &str| {
            let summary = format!("{} is published{how}", self.name);
            Diagnosis { health: Health::Good, link: None, summary, remedy: None }
        };
        let Some((health, _, message)) = served_state(&asker.served) else {
            return good(". Its zone is not verified, so no name server was asked.");
        };
        let remedy = match asker.served {
            Served::Off | Served::Yes => return good(", and every name server answers with it."),
            Served::Unchecked | Served::Propagating(_) => "Wait a moment.",
            Served::Mismatch(_) => "If the change is not recent, check the zone transfers to that server.",
            Served::NotDelegated(_) => {
                "Give the zone's name servers to the registrar, or set parentRef on the DNSZone."
            }
            Served::Unknown(_) => "Allow DNS traffic to the name servers, or set verify.servers on the DNSZone.",
        };
        Diagnosis::at(Link::NameServers, health, message, remedy)
    }
}

fn link_of(reason: Reason) -> Link {
    match reason {
        Reason::Invalid | Reason::Stale => Link::Source,
        Reason::NotApplicable
        | Reason::NoMatchingZone
        | Reason::NotAllowed
        | Reason::Delegated
        | Reason::DomainNotVerified => Link::Zone,
        _ => Link::Provider,
    }
}

/// What a person can do about a name, a zone or a provider that reads `reason`.
pub fn remedy_for(reason: Reason) -> &'static str {
    match reason {
        Reason::Programmed => "Nothing.",
        Reason::Pending => "Wait. If it lasts, check that zonewright runs and may write to the zone.",
        Reason::ProviderUnavailable => "Check the provider and the way to it. It is tried again by itself.",
        Reason::Stale | Reason::Invalid => "Fix what the message names. What is published stays meanwhile.",
        Reason::Refused => "Change the record so that the provider takes it, or check the zone there.",
        Reason::Conflict => {
            "Choose another name, adopt records that have no owner, or use takeOverFrom as `zonewright doctor` shows."
        }
        Reason::NotAllowed => "Have the zone's owner widen allowedNamespaces, or an administrator set --allow-egress.",
        Reason::Delegated => "Make a DNSZone for the child zone, or remove the delegation.",
        Reason::Unsupported => "Use another record type or provider.",
        Reason::CredentialsMissing => "Create or correct the provider's credentials. That takes effect at once.",
        Reason::DomainNotVerified => "Complete the proof that the namespace owns the domain.",
        Reason::NotApplicable | Reason::NoMatchingZone => "Add a zone that covers the name and serves its namespace.",
    }
}
