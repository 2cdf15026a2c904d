//! Reads what the Gateway's controller says of a proxy's objects. Its silence counts for nothing.

use serde_json::Value;
use zonewright_api::condition::{ConditionReason, ConditionUpdate};
use zonewright_api::proxy::{ACCEPTED, PROGRAMMED};
use zonewright_core::Reason;

use super::children::ChildKind;
use crate::items;
use crate::spec::Origin;

pub const WITHOUT_POLICIES: &str = "an https origin is not routed, since the cluster has no BackendTLSPolicy and requests \
                                    could go in the clear; install Gateway API 1.4 or later";
const RESOLVED_REFS: &str = "ResolvedRefs";
/// It accepts a policy that trusts the system's authorities, and then sends clear text
/// (cilium#48307).
const CILIUM: &str = "io.cilium/gateway-controller";

/// The condition of `holder`, a part of the object's status, if it speaks of the object as it is.
fn current<'a>(object: &Value, holder: &'a Value, kind: &str) -> Option<&'a Value> {
    let is_it = |condition: &&Value| {
        condition["type"] == kind
            && condition["observedGeneration"] == object["metadata"]["generation"]
    };
    items(&holder["conditions"]).iter().find(is_it)
}

fn words(subject: &str, condition: &Value) -> String {
    let text = |field: &str| condition[field].as_str().unwrap_or_default();
    format!("{subject} is not {}: {}", text("type"), text("message"))
}

fn refusal(subject: &str, condition: &Value) -> ConditionUpdate {
    let reason = condition["reason"]
        .as_str()
        .filter(|reason| !reason.is_empty())
        .unwrap_or("Refused");
    ConditionUpdate::no(reason.to_owned(), words(subject, condition))
}

/// `None` if `holder` has the condition, and it is True.
fn lack(object: &Value, holder: &Value, subject: &str, kind: &str) -> Option<ConditionUpdate> {
    match current(object, holder, kind) {
        Some(condition) if condition["status"] == "True" => None,
        Some(condition) if condition["status"] == "False" => Some(refusal(subject, condition)),
        _ => Some(ConditionUpdate::no(
            Reason::Pending,
            format!("{subject} is not {kind} yet"),
        )),
    }
}

/// What keeps the entries of a status's `list` from showing that the object is accepted, with all
/// that it refers to.
fn lack_in(object: &Value, list: &str, subject: &str) -> Option<ConditionUpdate> {
    let entries = items(&object["status"][list]);
    let mut conditions = entries
        .iter()
        .flat_map(|entry| [ACCEPTED, RESOLVED_REFS].map(|kind| current(object, entry, kind)))
        .flatten();
    let objection = conditions
        .find(|condition| condition["status"] == "False")
        .map(|condition| refusal(subject, condition));
    let is_accepted = entries
        .iter()
        .any(|entry| lack(object, entry, subject, ACCEPTED).is_none());
    objection.or_else(|| lack(object, &Value::Null, subject, ACCEPTED).filter(|_| !is_accepted))
}

pub fn of_acceptance(front: &Value, kind: &ChildKind) -> ConditionUpdate {
    lack(
        front,
        &front["status"],
        &format!("the {}", kind.name),
        ACCEPTED,
    )
    .unwrap_or_else(|| ConditionUpdate::yes(ConditionReason::Accepted, ""))
}

/// All that is missing to show that the listeners and the route carry requests.
pub fn doubts(front: &Value, kind: &ChildKind, route: &Value) -> Vec<ConditionUpdate> {
    let of_listener = |listener: &Value| {
        let statuses = items(&front["status"]["listeners"]);
        let status = statuses
            .iter()
            .find(|status| status["name"] == listener["name"])
            .unwrap_or(&Value::Null);
        let subject = format!(
            "the listener for {} on port {}",
            listener["hostname"].as_str().unwrap_or_default(),
            listener["port"]
        );
        let objection =
            current(front, status, ACCEPTED).filter(|accepted| accepted["status"] == "False");
        // An HTTPS listener is not programmed until its certificate is issued, which is only a
        // wait.
        let as_wait = |doubt: ConditionUpdate| ConditionUpdate::no(Reason::Pending, doubt.message);
        objection
            .map(|condition| refusal(&subject, condition))
            .or_else(|| lack(front, status, &subject, PROGRAMMED).map(as_wait))
    };
    let of_whole = [
        lack_in(route, "parents", "the HTTPRoute"),
        lack(
            front,
            &front["status"],
            &format!("the {}", kind.name),
            PROGRAMMED,
        ),
    ];
    of_whole
        .into_iter()
        .flatten()
        .chain(
            items(&front["spec"]["listeners"])
                .iter()
                .filter_map(of_listener),
        )
        .collect()
}

pub struct Tls {
    /// The implementation will speak TLS to the origin, and check its certificate.
    pub is_checked: bool,
    pub doubt: Option<ConditionUpdate>,
}

pub fn of_tls(policy: &Value, class: &Value, origin: &Origin) -> Tls {
    if class["spec"]["controllerName"] == CILIUM && origin.ca.is_none() {
        let why = "an https origin is not routed, since Cilium sends clear text unless it is given an authority; set tls.caConfigMap";
        return Tls {
            is_checked: false,
            doubt: Some(ConditionUpdate::no(Reason::Unsupported, why)),
        };
    }
    let features = items(&class["status"]["supportedFeatures"]);
    let is_supported = features
        .iter()
        .any(|feature| feature["name"] == "BackendTLSPolicy" || feature == "BackendTLSPolicy");
    let mut doubt = lack_in(policy, "ancestors", "the BackendTLSPolicy");
    let is_checked = doubt
        .as_ref()
        .is_none_or(|doubt| is_supported && doubt.reason == Reason::Pending);
    if let Some(doubt) = doubt.as_mut().filter(|_| !is_checked) {
        doubt.message += "; until it is, its https origin gets no request. Check that the Gateway's controller supports it";
    }
    Tls { is_checked, doubt }
}
