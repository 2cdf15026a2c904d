//! What cert-manager says of the certificates that it makes for our Gateways.

use kube::api::DynamicObject;
use zonewright_api::condition::{ConditionReason, ConditionUpdate};
use zonewright_api::hostname::explain;
use zonewright_watch::Target;

use super::items;

pub fn target() -> Target {
    Target::new("cert-manager.io", "v1", "certificates")
}

/// A hostname's `CertificateReady`.
pub fn update(certificate: DynamicObject) -> ConditionUpdate {
    let conditions = items(&certificate.data["status"]["conditions"]);
    let find = |kind: &str, status: &str| {
        conditions
            .iter()
            .find(|found| found["type"] == kind && found["status"] == status)
    };
    let words = |condition: &serde_json::Value| {
        condition["message"].as_str().unwrap_or_default().to_owned()
    };
    match (find("Ready", "True"), find("Issuing", "False")) {
        (Some(_), _) => ConditionUpdate::yes(ConditionReason::CertificateIssued, ""),
        (None, Some(failure)) => {
            ConditionUpdate::no(ConditionReason::CertificatesFailed, words(failure))
        }
        (None, None) => ConditionUpdate::no(
            ConditionReason::CertificatesPending,
            find("Ready", "False").map(words).unwrap_or_default(),
        ),
    }
}

/// The proxy's `CertificatesReady`; `None` stands for a Gateway without HTTPS.
pub fn summary(findings: Option<Vec<(&str, ConditionUpdate)>>) -> ConditionUpdate {
    let Some(mut unready) = findings else {
        return ConditionUpdate::yes(
            ConditionReason::NoIssuer,
            "the operator runs without --certificate-issuer, so there is only HTTP",
        );
    };
    unready.retain(|(_, update)| !update.holds());
    unready.sort_by_key(|(_, update)| update.reason != ConditionReason::CertificatesFailed);
    match unready.first().map(|(_, worst)| worst.reason.clone()) {
        None => ConditionUpdate::yes(ConditionReason::AllCertificatesReady, ""),
        Some(reason) => ConditionUpdate::no(reason, explain(unready.into_iter())),
    }
}
