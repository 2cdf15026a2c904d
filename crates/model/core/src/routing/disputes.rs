//! What the owners of a shared name say of each other's values.
//!
//! An owner that finds another's value failing reports it, with a number above any that was
//! answered. The value is out until its owner confirms it under that number. A dead owner never
//! does. A live one has the last word, since the report is not made again until the value has been
//! seen to pass: so writes cease when two owners disagree, and the reports that a dead owner has
//! left keep nobody out.

use std::collections::BTreeMap;

use super::Share;
use crate::{Rdata, Values};

/// Values, each with the number of a report.
pub type Reports = BTreeMap<Rdata, u32>;

/// What one owner reports and confirms, for one type.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Disputes {
    /// The values of other owners that fail its check.
    pub reported: Reports,
    /// Its own values that others have reported, and that it stands by.
    pub confirmed: Reports,
}

impl Disputes {
    /// The latest report and the latest confirmation of each value.
    pub(crate) fn among<'a>(shares: impl IntoIterator<Item = &'a Share>) -> Self {
        let mut all = Self::default();
        for disputes in shares
            .into_iter()
            .filter_map(|share| share.disputes.as_ref())
        {
            keep_latest(&mut all.reported, &disputes.reported);
            keep_latest(&mut all.confirmed, &disputes.confirmed);
        }
        all
    }

    /// The values whose latest report has no answer.
    pub(crate) fn unanswered(&self) -> Values {
        let open = self
            .reported
            .iter()
            .filter(|(value, number)| self.confirmed.get(value) < Some(number));
        open.map(|(value, _)| value.clone()).collect()
    }

    /// The number for a new report of `value`.
    pub(crate) fn next_number(&self, value: &Rdata) -> u32 {
        self.confirmed
            .get(value)
            .map_or(1, |number| number.saturating_add(1))
    }
}

fn keep_latest(all: &mut Reports, more: &Reports) {
    for (value, number) in more {
        let latest = all.entry(value.clone()).or_default();
        *latest = (*latest).max(*number);
    }
}
