//! From single probes to verdicts.

use std::time::Duration;

use zonewright_core::routing::HealthCheck;

/// What is known of one value, the best first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum AddressState {
    Passing,
    #[default]
    Undecided,
    /// It cannot be probed, which says nothing of its health.
    Blocked(String),
    Failing(String),
}

impl AddressState {
    pub fn is_healthy(&self) -> Option<bool> {
        match self {
            Self::Passing => Some(true),
            Self::Failing(_) => Some(false),
            Self::Undecided | Self::Blocked(_) => None,
        }
    }

    /// Why it is not passing, where there is more to say.
    pub fn why(&self) -> &str {
        match self {
            Self::Blocked(why) | Self::Failing(why) => why,
            Self::Passing | Self::Undecided => "",
        }
    }
}

#[derive(Default)]
pub(crate) struct Tally {
    verdict: AddressState,
    last: Option<bool>,
    /// How many probes in a row have ended as the last one did.
    streak: u8,
}

impl Tally {
    /// Returns the verdict if this probe changes it. A failure keeps its first reason, so that
    /// status stays at rest.
    pub fn note(&mut self, found: AddressState, check: &HealthCheck) -> Option<AddressState> {
        let passed = found.is_healthy();
        self.streak = if self.last == passed {
            self.streak.saturating_add(1)
        } else {
            1
        };
        self.last = passed;
        let is_news = match passed {
            Some(_) if passed == self.verdict.is_healthy() => false,
            Some(true) => self.streak >= check.success_threshold,
            Some(false) => self.streak >= check.failure_threshold,
            None => found != self.verdict,
        };
        is_news.then(|| {
            self.verdict = found.clone();
            found
        })
    }

    /// From the start of the last probe to that of the next. The probe that could condemn an
    /// address comes early, so that one that falls silent is judged within interval times
    /// threshold, time-outs included.
    pub fn pause(&self, check: &HealthCheck) -> Duration {
        let failures = if self.last == Some(false) {
            self.streak
        } else {
            0
        };
        let is_deciding = self.verdict.is_healthy() != Some(false)
            && failures == check.failure_threshold.saturating_sub(1);
        check.interval
            - if is_deciding {
                check.timeout.min(check.interval / 2)
            } else {
                Duration::ZERO
            }
    }
}

#[cfg(test)]
mod tests {
    use zonewright_core::routing::Protocol;

    use super::*;

    const CHECK: HealthCheck = HealthCheck {
        protocol: Protocol::Tcp,
        port: 1,
        path: String::new(),
        host: None,
        interval: Duration::from_secs(10),
        timeout: Duration::from_secs(5),
        failure_threshold: 3,
        success_threshold: 2,
        skip_verify: false,
        headers_secret: None,
        by_provider: false,
    };

    fn found(sign: char) -> AddressState {
        match sign {
            '+' => AddressState::Passing,
            '?' => AddressState::Blocked("no Secret".into()),
            other => AddressState::Failing(other.into()),
        }
    }

    #[test]
    fn only_an_unbroken_run_reaches_a_threshold() {
        let mut tally = Tally::default();
        let mut news = |sign| {
            if tally.note(found(sign), &CHECK).is_some() {
                sign
            } else {
                ' '
            }
        };
        assert_eq!(
            "++--+---x+-++??-"
                .chars()
                .map(&mut news)
                .collect::<String>(),
            " +     -    +?  "
        );
    }

    #[test]
    fn silence_is_judged_within_interval_times_threshold() {
        for failure_threshold in 1..4 {
            let check = HealthCheck {
                failure_threshold,
                ..CHECK
            };
            let mut tally = Tally::default();
            let mut probe = found('+');
            let mut elapsed = Duration::ZERO;
            while tally
                .note(std::mem::replace(&mut probe, found('-')), &check)
                .is_none()
            {
                elapsed += tally.pause(&check);
            }
            assert_eq!(
                elapsed + check.timeout,
                check.interval * failure_threshold.into()
            );
            assert_eq!(tally.pause(&check), check.interval);
        }
    }
}
