//! What an attempt means for a Domain's status, and when the next one is due.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use zonewright_api::Domain;
use zonewright_api::condition::{self, ConditionReason, ConditionUpdate, Observed, Status};
use zonewright_api::domain::{
    Delegation, DomainStatus, RETRY_ANNOTATION, VERIFIED, VERIFIED_DNS, VERIFIED_HTTP,
    VERIFIED_ZONE, Verification,
};
use zonewright_core::Reason;

use super::proofs::ChallengeResult;
use crate::Settings;

const MINUTE: Duration = Duration::from_secs(60);

/// What one attempt found. A proof after the one that passed is not tried.
pub struct ChallengeResults {
    pub tokens: Verification,
    pub dns: ChallengeResult,
    pub zone: Option<ChallengeResult>,
    pub http: Option<ChallengeResult>,
    pub delegation: Option<Delegation>,
}

impl From<&ChallengeResult> for ConditionUpdate {
    fn from(proof: &ChallengeResult) -> Self {
        match proof {
            ChallengeResult::Passed => Self::yes(ConditionReason::Verified, ""),
            ChallengeResult::Missing(why) => Self::no(ConditionReason::PendingVerification, why),
            ChallengeResult::Unclear(why) => {
                Self::new(Status::Unknown, ConditionReason::Unreachable, why)
            }
            ChallengeResult::Waiting(why) => Self::no(Reason::Pending, why),
        }
    }
}

fn age(since: &Time, now: Timestamp) -> Duration {
    now.duration_since(since.0).try_into().unwrap_or_default()
}

/// `is_new` keeps a failure from reading as a wait on the tenant just yet.
pub fn status(
    domain: &Domain,
    findings: ChallengeResults,
    is_new: bool,
    settings: &Settings,
    observed: Observed,
) -> DomainStatus {
    let mut status = domain.status.clone().unwrap_or_default();
    let verdict = verdict(&mut status, &findings, is_new, settings.grace, observed.now);
    condition::set(&mut status.conditions, VERIFIED, Some(verdict), observed);
    let ChallengeResults {
        tokens,
        dns,
        zone,
        http,
        delegation,
    } = findings;
    for (kind, proof) in [
        (VERIFIED_DNS, Some(dns)),
        (VERIFIED_ZONE, zone),
        (VERIFIED_HTTP, http),
    ] {
        condition::set(
            &mut status.conditions,
            kind,
            proof.as_ref().map(ConditionUpdate::from),
            observed,
        );
    }
    let observed_retry = domain.annotations().get(RETRY_ANNOTATION).cloned();
    DomainStatus {
        verification: Some(tokens),
        delegation,
        observed_retry,
        ..status
    }
}

fn verdict(
    status: &mut DomainStatus,
    findings: &ChallengeResults,
    is_new: bool,
    grace: Duration,
    now: Timestamp,
) -> ConditionUpdate {
    let proofs = || {
        [
            Some(&findings.dns),
            findings.zone.as_ref(),
            findings.http.as_ref(),
        ]
        .into_iter()
        .flatten()
    };
    if let Some(at) = proofs().position(|proof| *proof == ChallengeResult::Passed) {
        status.failing_since = None;
        status.proved_by_page = findings.http == Some(ChallengeResult::Passed);
        return ConditionUpdate::yes(
            ConditionReason::Verified,
            format!(
                "proved by {}",
                ["the TXT record", "delegation", "the page"][at]
            ),
        );
    }
    let record = &findings.tokens.dns_record;
    let remedy = format!(
        "add the record {} TXT {}, or see status.verification",
        record.name, record.content
    );
    let waiting = proofs().find(|proof| matches!(proof, ChallengeResult::Waiting(_)));
    let old = condition::find(&status.conditions, VERIFIED);
    let was = |reason: ConditionReason| old.is_some_and(|old| old.reason == reason);
    if let Some(old) = old.filter(|old| old.holds()) {
        // Only a definite absence starts or ends the grace period.
        if !proofs().all(|proof| matches!(proof, ChallengeResult::Missing(_))) {
            return ConditionUpdate::yes(old.reason.clone(), &old.message);
        }
        let since = (status.failing_since)
            .get_or_insert_with(|| Time(Timestamp::from_second(now.as_second()).unwrap_or(now)));
        if age(since, now) < grace {
            let end = since.0.saturating_add(grace).unwrap_or(Timestamp::MAX);
            return ConditionUpdate::yes(
                ConditionReason::ProofMissing,
                format!("no proof passes any more; before {end}, {remedy}"),
            );
        }
    } else if !was(ConditionReason::ProofLost) {
        return match waiting {
            Some(waiting) => waiting.into(),
            None if is_new => ConditionUpdate::no(Reason::Pending, "the proofs are being checked"),
            None => ConditionUpdate::no(ConditionReason::PendingVerification, remedy),
        };
    }
    ConditionUpdate::no(
        ConditionReason::ProofLost,
        format!("no proof passes any more; {remedy}"),
    )
}

/// Until the next attempt: short while somebody is likely to be at work on the proof.
pub fn pause(status: &DomainStatus, settings: &Settings, now: Timestamp) -> Duration {
    let passes = |kind| condition::find(&status.conditions, kind).filter(|found| found.holds());
    let unverified =
        condition::find(&status.conditions, VERIFIED).filter(|_| passes(VERIFIED).is_none());
    let pause = match unverified.map(|verdict| age(&verdict.last_transition_time, now)) {
        None if [VERIFIED_DNS, VERIFIED_ZONE, VERIFIED_HTTP]
            .into_iter()
            .any(|kind| passes(kind).is_some()) =>
        {
            settings.recheck
        }
        Some(age) if age < 5 * MINUTE => Duration::from_secs(5),
        Some(age) if age < 15 * MINUTE => MINUTE,
        _ => 5 * MINUTE,
    };
    pause.min(settings.recheck)
}

#[cfg(test)]
mod tests {
    use zonewright_api::domain::DomainSpec;
    use zonewright_core::Name;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);
    fn settings() -> Settings {
        Settings {
            serving: None,
            recheck: HOUR,
            grace: HOUR,
            http_proof_port: 80,
            rdap_bootstrap: None,
            expiries: Default::default(),
        }
    }

    fn at(minute: i64) -> Timestamp {
        Timestamp::from_second(minute * 60).unwrap()
    }

    /// Returns the reason of `Verified`, and the seconds to the next attempt.
    fn attempt(domain: &mut Domain, minute: i64, dns: ChallengeResult) -> (String, u64) {
        let tokens = crate::domains::proofs::tokens(
            domain,
            &Name::parse("example.com").unwrap(),
            &settings(),
        );
        let findings = ChallengeResults {
            tokens,
            dns,
            zone: None,
            http: None,
            delegation: None,
        };
        let new = status(
            domain,
            findings,
            false,
            &settings(),
            Observed {
                generation: 1,
                now: at(minute),
            },
        );
        let new = domain.status.insert(new);
        (
            new.conditions[0].reason.to_string(),
            pause(new, &settings(), at(minute)).as_secs(),
        )
    }

    #[test]
    fn attempts_thin_out_and_only_a_lasting_definite_absence_ends_a_proof() {
        let mut domain = Domain::new("example", DomainSpec::default());
        let missing = || ChallengeResult::Missing(String::new());
        let unclear = || ChallengeResult::Unclear(String::new());
        for (minute, proof, reason, seconds) in [
            (0, ChallengeResult::Waiting(String::new()), "Pending", 5),
            (1, missing(), "PendingVerification", 5),
            (6, missing(), "PendingVerification", 60),
            (16, unclear(), "PendingVerification", 300),
            (20, ChallengeResult::Passed, "Verified", 3600),
            (500, unclear(), "Verified", 300),
            (600, missing(), "ProofMissing", 300),
            (650, ChallengeResult::Passed, "Verified", 3600),
            (700, missing(), "ProofMissing", 300),
            (800, unclear(), "ProofMissing", 300),
            (801, missing(), "ProofLost", 5),
            (802, unclear(), "ProofLost", 5),
            (803, ChallengeResult::Passed, "Verified", 3600),
        ] {
            assert_eq!(
                attempt(&mut domain, minute, proof),
                (reason.to_owned(), seconds),
                "minute {minute}"
            );
        }
    }
}
