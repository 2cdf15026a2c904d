//! Counts the names of the namespaces whose grants have a limit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use zonewright_core::Name;

#[derive(Default)]
struct Allowance {
    counted: usize,
    waiting: BTreeSet<Name>,
}

#[derive(Default)]
pub(crate) struct Allowances {
    by_namespace: BTreeMap<Arc<str>, Allowance>,
    /// For each name, the namespaces that ask for it and whether it is counted for them.
    by_name: BTreeMap<Name, BTreeMap<Arc<str>, bool>>,
}

/// One namespace's wish for a name.
pub(crate) struct Request {
    pub namespace: Arc<str>,
    pub limit: usize,
    /// What is published counts, and stays, whatever the limit.
    pub is_published: bool,
}

impl Allowances {
    /// Replaces what is asked at `name`. New names wait until `knows_all` the published ones.
    /// Returns the names that may fit now.
    pub fn set(&mut self, name: &Name, requests: Vec<Request>, knows_all: bool) -> Vec<Name> {
        let old = self.by_name.remove(name).unwrap_or_default();
        for (namespace, was_counted) in &old {
            let allowance = self.by_namespace.entry(namespace.clone()).or_default();
            allowance.counted -= usize::from(*was_counted);
            allowance.waiting.remove(name);
        }
        let mut new = BTreeMap::new();
        for Request {
            namespace,
            limit,
            is_published,
        } in requests
        {
            let allowance = self.by_namespace.entry(namespace.clone()).or_default();
            let fits = is_published || (knows_all && allowance.counted < limit);
            allowance.counted += usize::from(fits);
            allowance.waiting.extend((!fits).then(|| name.clone()));
            new.insert(namespace, fits);
        }
        let mut may_fit = Vec::new();
        for namespace in old.keys().filter(|namespace| !new.contains_key(*namespace)) {
            let Some(allowance) = self.by_namespace.get_mut(namespace) else {
                continue;
            };
            may_fit.extend(allowance.waiting.pop_first());
            if allowance.counted == 0 && allowance.waiting.is_empty() && may_fit.is_empty() {
                self.by_namespace.remove(namespace);
            }
        }
        if !new.is_empty() {
            self.by_name.insert(name.clone(), new);
        }
        may_fit
    }

    pub fn is_waiting(&self, name: &Name, namespace: &str) -> bool {
        self.by_name
            .get(name)
            .and_then(|asked| asked.get(namespace))
            == Some(&false)
    }

    pub fn waiting(&self) -> Vec<Name> {
        self.by_namespace
            .values()
            .flat_map(|allowance| allowance.waiting.iter().cloned())
            .collect()
    }
}
