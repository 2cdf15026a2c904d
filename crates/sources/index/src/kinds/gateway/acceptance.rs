//! What a controller's `Accepted` condition means for a name.

use zonewright_core::excerpt;

use crate::kinds::{Condition, condition_status};

/// The refusals that say where an object does not belong. The others are about faults that pass or
/// get fixed: Envoy Gateway refuses every route while a listener waits for its certificate.
const NOT_ATTACHED: [&str; 3] = [
    "NotAllowedByListeners",
    "NoMatchingListenerHostname",
    "NoMatchingParent",
];

/// Of several answers, the greatest counts.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Acceptance {
    #[default]
    Unanswered,
    /// The only one that withdraws a name.
    NotAttached,
    /// With the reason.
    Refused(String),
    Accepted,
}

impl Acceptance {
    /// `generation` is the object's. A condition that gives none counts as current, since the field
    /// is optional.
    pub fn of(conditions: &[Condition], generation: i64) -> Self {
        let condition = conditions
            .iter()
            .find(|condition| condition.r#type == "Accepted");
        match condition.zip(condition_status(conditions, "Accepted")) {
            None => Self::Unanswered,
            Some((_, true)) => Self::Accepted,
            Some((refusal, false)) if (1..generation).contains(&refusal.observed_generation) => {
                Self::Unanswered
            }
            Some((refusal, false)) if NOT_ATTACHED.contains(&refusal.reason.as_str()) => {
                Self::NotAttached
            }
            Some((refusal, false)) => Self::Refused(excerpt(&refusal.reason)),
        }
    }

    /// Why `object`'s names cannot be published at `parent` for now.
    pub fn obstacle(&self, parent: &str, object: &str) -> Option<String> {
        match self {
            Self::Accepted => None,
            Self::Refused(reason) => Some(format!(
                "{parent} refuses {object} ({reason}); see its Accepted condition"
            )),
            Self::Unanswered | Self::NotAttached => {
                Some(format!("{parent} has not accepted {object} yet"))
            }
        }
    }
}
