//! How new records are worded, so that ExternalDNS finds nothing to change when it takes over
//! again.

use std::sync::atomic::{AtomicBool, Ordering};

use zonewright_core::ownership::{Holder, MARK_LABEL, TxtRegistry};
use zonewright_core::{Change, ChangeGroup, Name, Rdata, RecordSet, RecordType, Values};

use super::endpoint::Endpoint;

pub(super) struct Style {
    registry: Option<TxtRegistry>,
    /// ExternalDNS sends a TXT value as the user wrote it, which parsing forgets. Users write it
    /// bare, unless their provider needs quotes.
    needs_quotes: AtomicBool,
}

impl Style {
    pub fn new(registry: Option<TxtRegistry>) -> Self {
        Self {
            needs_quotes: registry.is_none().into(),
            registry,
        }
    }

    pub fn is_external_dns(&self) -> bool {
        self.registry.is_some()
    }

    pub fn set_needs_quotes(&self, needs_quotes: bool) {
        self.needs_quotes.store(needs_quotes, Ordering::Relaxed);
    }

    /// The values without quotes, if they are a user's text that reads the same that way.
    pub fn bare(&self, name: &Name, values: &Values) -> Option<Vec<String>> {
        if self.needs_quotes.load(Ordering::Relaxed)
            || name.labels().any(|label| label == MARK_LABEL)
        {
            return None;
        }
        let bare = |value: &Rdata| {
            let text = value.txt()?.content();
            let is_plain = !text.is_empty() && text.trim() == text;
            let is_ownership = self.registry.as_ref()?.read(value).is_some();
            (is_plain && !is_ownership && Rdata::from_stored(RecordType::Txt, &text) == *value)
                .then_some(text)
        };
        values.iter().map(bare).collect()
    }

    /// A set that the provider lists in quotes keeps them.
    fn bare_after(&self, change: &Change) -> Option<Vec<String>> {
        let listed = change
            .before()
            .or(change.after())
            .filter(|set| set.token.is_some());
        let new = change
            .after()
            .filter(|_| !listed.is_some_and(|set| Endpoint::listed(set).is_quoted()))?;
        self.bare(&new.name, &new.values)
    }

    pub fn sends_bare(&self, change: &Change) -> bool {
        self.bare_after(change).is_some()
    }

    /// What `change`, one of the group's records, writes.
    pub fn record(&self, group: &ChangeGroup, change: &Change) -> Option<Endpoint> {
        let new = change.after()?;
        let mut endpoint = Endpoint::new(new).spelled(self.bare_after(change));
        endpoint
            .labels
            .extend(self.labels(group, new).into_iter().flatten());
        Some(endpoint)
    }

    /// The `owner` and `resource` of the ownership record that is written along with `set`.
    fn labels(&self, group: &ChangeGroup, set: &RecordSet) -> Option<Vec<(String, String)>> {
        let registry = self.registry.as_ref()?;
        let at = registry.txt_name(&set.name, Some(set.rtype))?;
        let mut marks = group.mark.iter().filter_map(Change::after);
        let mark = marks.find(|mark| mark.name == at && mark.set_id == set.set_id)?;
        let said = mark.values.iter().find_map(|value| registry.read(value))?;
        let mut labels = vec![("owner".into(), said.owner().into())];
        if let Some(Holder::Resource(resource)) = said.holder() {
            labels.push(("resource".into(), resource));
        }
        Some(labels)
    }
}
