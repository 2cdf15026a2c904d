//! The one place that judges a name. Tables, traces, the page and `doctor` all show this.

use zonewright_core::{HoldCause, Outcome, Reason, Served};

use crate::Grade;
use crate::trace::Stage;

const NO_ADDRESS: &str = "Wait for its load balancer, or annotate it with zonewright.dev/target. \
                          Under serve, pass --load-balancer.";

/// How one object fares with one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub grade: Grade,
    /// The first that fails; `None` for a name that works.
    pub stage: Option<Stage>,
    /// A reason of the conditions.
    pub state: String,
    pub message: String,
    pub remedy: Option<&'static str>,
}

impl Verdict {
    /// `hold` is why the object cannot say what it wants, where that is known.
    pub fn of(outcome: &Outcome, served: &Served, hold: Option<HoldCause>) -> Self {
        let reason = outcome.reason;
        if reason == Reason::Programmed {
            return Self::of_servers(served);
        }
        let (stage, remedy) = match hold {
            Some(HoldCause::NoAddress) => (Stage::Source, NO_ADDRESS),
            Some(_) => (Stage::Source, remedy_for(Reason::Invalid)),
            None => (stage_of(reason), remedy_for(reason)),
        };
        Self {
            grade: Grade::of(outcome),
            stage: Some(stage),
            state: reason.to_string(),
            message: outcome.message.to_string(),
            remedy: Some(remedy),
        }
    }

    fn of_servers(served: &Served) -> Self {
        let fine = |state: &str| Self {
            grade: Grade::Good,
            stage: None,
            state: state.into(),
            message: String::new(),
            remedy: None,
        };
        let wait = "Wait a moment.";
        let (grade, state, message, remedy) = match served {
            Served::Off => return fine("Programmed"),
            Served::Yes => return fine("Served"),
            Served::Unchecked => (
                Grade::Waiting,
                "Unchecked",
                "the name servers have not been asked yet",
                wait,
            ),
            Served::Propagating(message) => (Grade::Waiting, "Propagating", &**message, wait),
            Served::Unknown(message) => (
                Grade::Waiting,
                "Unreachable",
                &**message,
                "Check that the server runs and that DNS traffic reaches it, or set verify.servers on the DNSZone.",
            ),
            Served::Mismatch(message) => (
                Grade::Broken,
                "Mismatch",
                &**message,
                "If the change is not recent, check that server and the zone transfers to it.",
            ),
            Served::NotDelegated(message) => (
                Grade::Broken,
                "NotDelegated",
                &**message,
                "Give the zone's name servers to the registrar, or set parentRef on the DNSZone.",
            ),
            Served::Unresolvable(message) => (
                Grade::Broken,
                "Unresolvable",
                &**message,
                "Mend the name that the message gives, or this one's target.",
            ),
        };
        Self {
            grade,
            stage: Some(Stage::NameServers),
            state: state.into(),
            message: message.into(),
            remedy: Some(remedy),
        }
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
            "Choose another name, or do what the message offers. After a rebuild, `zonewright doctor` shows the takeOverFrom."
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
            "Check the spelling, or add a zone that covers the name."
        }
    }
}
