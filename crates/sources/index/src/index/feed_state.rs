//! Whether each resource has been listed, and what the engine was told of that.

use std::sync::Arc;

use zonewright_core::{Kind, Update};

use super::listing::Listing;
use crate::kinds::Feed;
use crate::store::ListState;

/// One resource, and how far we have got with it.
pub(super) struct FeedState {
    pub feed: Feed,
    pub version: &'static str,
    pub list_state: ListState,
    /// What the engine was last told of the kind: `Some(None)` if that it is known.
    pub reported: Option<Option<Arc<str>>>,
    /// The kind under which an unstructured resource was reported unknown, before discovery named
    /// it.
    pub guessed: Option<&'static Kind>,
    pub listing: Option<Listing>,
}

impl FeedState {
    /// Whether the kind has become known or unknown since the last call.
    pub fn take_updates(&mut self) -> Vec<Update> {
        let (kind, error) = match (self.feed.asks, &self.list_state) {
            (Some(asks), ListState::Listed) => (asks.kind, None),
            (Some(asks), ListState::Unavailable(_, message)) => (asks.kind, Some(message.clone())),
            _ => return Vec::new(),
        };
        let before = self.reported.replace(error.clone());
        match error {
            _ if before.as_ref() == Some(&error) => Vec::new(),
            Some(message) => vec![Update::KindUnknown(kind, message)],
            None => self
                .guessed
                .take()
                .into_iter()
                .chain([kind])
                .map(Update::KindKnown)
                .collect(),
        }
    }
}
