//! What cert-manager says of the certificates that it makes for our Gateways.

use kube::api::DynamicObject;
use zonewright_api::condition::{Finding, Why};
use zonewright_api::hostname::explain;
use zonewright_cluster::Target;

use super::items;

pub fn target() -> Target {
    Target::new("cert-manager.io", "v1", "certificates")
}

/// A hostname's `CertificateReady`.
pub fn finding(certificate: DynamicObject) -> Finding {
    let conditions = items(&certificate.data["status"]["conditions"]);
    let find =
        |kind: &str, status: &str| conditions.iter().find(|found| found["type"] == kind && found["status"] == status);
    let words = |condition: &serde_json::Value| condition["message"].as_str().unwrap_or_default().to_owned();
    match (find("Ready", "True"), find("Issuing", "False")) {
        (Some(_), _) => Finding::yes(Why::CertificateIssued, ""),
        (None, Some(failure)) => Finding::no(Why::CertificatesFailed, words(failure)),
        (None, None) => Finding::no(Why::CertificatesPending, find("Ready", "False").map(words).unwrap_or_default()),
    }
}

/// The proxy's `CertificatesReady`; `None` stands for a Gateway without HTTPS.
pub fn summary(findings: Option<Vec<(&str, Finding)>>) -> Finding {
    let Some(mut unready) = findings else {
        return Finding::yes(Why::NoIssuer, "the operator runs without --certificate-issuer, so there is only HTTP");
    };
    unready.retain(|(_, finding)| !finding.holds());
    unready.sort_by_key(|(_, finding)| finding.reason != Why::CertificatesFailed.to_string());
    match unready.first().map(|(_, worst)| worst.reason.clone()) {
        None => Finding::yes(Why::AllCertificatesReady, ""),
        Some(reason) => Finding::no(reason, explain(unready.into_iter())),
    }
}
