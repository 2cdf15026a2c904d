mod external_dns;
mod native;
mod sharing;

use crate::{Outcome, Reason};

const WEB: &str = "web.z.test";

fn reasons(outcomes: Vec<Outcome>) -> Vec<Reason> {
    outcomes.into_iter().map(|outcome| outcome.reason).collect()
}
