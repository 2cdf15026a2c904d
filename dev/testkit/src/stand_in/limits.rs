//! What a stand-in's credentials may do, and how often.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

use super::{Api, Call, Reply};

/// A published limit on calls.
pub struct Rate {
    /// Calls with the same key count together.
    pub key: String,
    pub calls: usize,
    pub window: Duration,
}

pub(super) struct Limits {
    pub permissions: BTreeSet<String>,
    /// Names and types that a condition on the credentials excludes.
    pub denied: BTreeSet<String>,
    /// `None` while rates are not enforced.
    pub recent: Option<HashMap<String, VecDeque<Instant>>>,
    pub throttled: usize,
}

/// The permissions in the first column of the first `rows` rows of the page's table of them.
pub(super) fn documented(page: &str, rows: usize) -> BTreeSet<String> {
    let (_, section) = page
        .split_once("## Permissions")
        .expect("the page has a section on permissions");
    let table = section
        .lines()
        .skip_while(|line| !line.starts_with("| `"))
        .take_while(|line| line.starts_with("| `"));
    let cells = table.take(rows).filter_map(|row| row.split('|').nth(1));
    cells
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .map(str::to_owned)
        .collect()
}

impl Limits {
    pub fn new(page: &str) -> Self {
        Self {
            permissions: documented(page, usize::MAX),
            denied: BTreeSet::new(),
            recent: None,
            throttled: 0,
        }
    }

    /// A `*` in a permission stands for one part of a path.
    fn grants(&self, needed: &str) -> bool {
        self.permissions
            .iter()
            .any(|granted| match granted.split_once('*') {
                Some((start, end)) => needed
                    .strip_prefix(start)
                    .and_then(|rest| rest.strip_suffix(end))
                    .is_some_and(|part| !part.contains('/')),
                None => granted == needed,
            })
    }

    pub fn check<A: Api>(&mut self, call: &Call) -> Result<(), Reply> {
        if let Some(lacking) = A::permissions(call)
            .into_iter()
            .find(|needed| !self.grants(needed))
        {
            return Err(A::denied(&lacking));
        }
        let mut touched = A::written(call).into_iter().flatten();
        if let Some(excluded) =
            touched.find(|word| self.denied.contains(word.trim_end_matches('.')))
        {
            return Err(A::denied(&excluded));
        }
        let Some((recent, rate)) = self.recent.as_mut().zip(A::rate(call)) else {
            return Ok(());
        };
        let recent = recent.entry(rate.key).or_default();
        recent.retain(|at| at.elapsed() < rate.window);
        if recent.len() >= rate.calls {
            self.throttled += 1;
            return Err(A::throttled());
        }
        recent.push_back(Instant::now());
        Ok(())
    }
}
