//! Makes a proxy's Gateway, route and origins, and reads what their controller says of them.

use serde_json::Value;
use zonewright_api::condition::{ConditionReason, ConditionUpdate};
use zonewright_api::proxy::{ACCEPTED, PROGRAMMED};
use zonewright_core::Reason;
use zonewright_runtime::Result;

use super::children::{Children, TLS_POLICY};
use super::plan::Plan;
use super::{generate, items};
use crate::Serving;
use crate::spec::Spec;

/// The Gateway API has a controller either speak a Service's `appProtocol` or refuse the backend,
/// which we then report.
const WITHOUT_POLICY: &str = "the cluster has no BackendTLSPolicy, so only the Service's \
                              appProtocol asks for TLS to the origin, and its certificate may go \
                              unchecked; install Gateway API 1.4 or later";

const WITHOUT_VERDICT: &str = "the Gateway's controller has not reported on the HTTPRoute yet";

/// The proxy's `Accepted` and `Programmed`.
pub struct Routing {
    pub accepted: ConditionUpdate,
    pub programmed: ConditionUpdate,
    /// Something stood in the way whose going we would not see.
    pub is_blocked: bool,
}

impl Routing {
    pub fn refused(fault: ConditionUpdate) -> Self {
        Self {
            accepted: fault.clone(),
            programmed: fault,
            is_blocked: false,
        }
    }

    fn blocked(fault: ConditionUpdate) -> Self {
        Self {
            is_blocked: true,
            ..Self::refused(fault)
        }
    }
}

pub async fn make(
    children: &Children<'_>,
    plan: &Plan,
    spec: &Spec,
    serving: &Serving,
) -> Result<Routing> {
    let proxy = &*plan.proxy;
    let name = &*plan.proxy.key.name;
    let gateway = generate::gateway(plan, serving);
    let route = generate::route(name, spec, serving);
    let origins = generate::origins(name, spec, serving);
    // A route must never attach to somebody else's Gateway of this name.
    let stored_gateway = match children.make(proxy, &gateway).await? {
        Ok(stored) => stored,
        Err(fault) => return Ok(Routing::blocked(fault)),
    };
    let accepted = judge(&stored_gateway, ACCEPTED, ConditionReason::Accepted);
    let mut caveat = "";
    for child in origins.iter().flatten() {
        match children.make(proxy, child).await? {
            Ok(_) => {}
            Err(fault)
                if child.kind.name == TLS_POLICY.name && fault.reason == Reason::Unsupported =>
            {
                caveat = WITHOUT_POLICY;
            }
            Err(fault) => {
                return Ok(Routing {
                    accepted,
                    ..Routing::blocked(fault)
                });
            }
        }
    }
    let stored_route = match children.make(proxy, &route).await? {
        Ok(stored) => stored,
        Err(fault) => return Ok(Routing::blocked(fault)),
    };
    let wanted: Vec<_> = [&gateway, &route]
        .into_iter()
        .chain(origins.iter().flatten())
        .collect();
    children.prune(&proxy.key, &wanted).await?;
    let programmed = (objection(
        &stored_route,
        "the HTTPRoute",
        "parents",
        &[ACCEPTED, "ResolvedRefs"],
    ))
    .or_else(|| objection(&stored_gateway, "a listener", "listeners", &[ACCEPTED]))
    .unwrap_or_else(|| judge(&stored_gateway, PROGRAMMED, Reason::Programmed));
    // `Programmed` follows the Gateway, so silence on the route is told and not waited for.
    let mut parents = items(&stored_route["status"]["parents"]).iter();
    let is_judged = parents.any(|parent| current(&stored_route, parent, ACCEPTED).is_some());
    let caveats = [caveat, if is_judged { "" } else { WITHOUT_VERDICT }];
    let caveats: Vec<_> = caveats
        .into_iter()
        .filter(|caveat| !caveat.is_empty())
        .collect();
    let programmed = if programmed.holds() {
        ConditionUpdate::yes(Reason::Programmed, caveats.join("; "))
    } else {
        programmed
    };
    Ok(Routing {
        accepted,
        programmed,
        is_blocked: !caveat.is_empty(),
    })
}

/// The condition of `holder`, a part of the object's status, if it speaks of the object as it is.
fn current<'a>(object: &Value, holder: &'a Value, kind: &str) -> Option<&'a Value> {
    items(&holder["conditions"]).iter().find(|condition| {
        let observed = &condition["observedGeneration"];
        condition["type"] == kind
            && (observed.is_null() || *observed == object["metadata"]["generation"])
    })
}

fn refusal(subject: &str, condition: &Value) -> ConditionUpdate {
    let text = |field: &str| condition[field].as_str().unwrap_or_default();
    let reason = Some(text("reason"))
        .filter(|reason| !reason.is_empty())
        .unwrap_or("Refused");
    ConditionUpdate::no(
        reason.to_owned(),
        format!("{subject} is not {}: {}", text("type"), text("message")),
    )
}

fn judge(gateway: &Value, kind: &str, reason: impl Into<ConditionReason>) -> ConditionUpdate {
    match current(gateway, &gateway["status"], kind) {
        Some(condition) if condition["status"] == "True" => ConditionUpdate::yes(reason, ""),
        Some(condition) if condition["status"] == "False" => refusal("the Gateway", condition),
        _ => ConditionUpdate::no(Reason::Pending, format!("the Gateway is not {kind} yet")),
    }
}

/// The first of these conditions that is False in an entry of the status's `list`.
fn objection(object: &Value, subject: &str, list: &str, kinds: &[&str]) -> Option<ConditionUpdate> {
    let entries = items(&object["status"][list]).iter();
    let mut conditions =
        entries.flat_map(|entry| kinds.iter().filter_map(|kind| current(object, entry, kind)));
    conditions
        .find(|condition| condition["status"] == "False")
        .map(|condition| refusal(subject, condition))
}
