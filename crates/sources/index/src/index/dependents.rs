//! The askers that read other objects, and which of them are due to be evaluated again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use zonewright_core::{Certainty, ObjectRef};

use crate::store::Topic;
use crate::subject::{Reader, Subject};

pub(super) struct Dependent {
    pub subject: Subject,
    pub reader: Reader,
    /// The same object without its annotations under the older prefix, if it has any.
    pub newer: Option<Box<Dependent>>,
}

type Id = u64;

#[derive(Default)]
pub(super) struct Dependents {
    ids: BTreeMap<ObjectRef, Id>,
    entries: HashMap<Id, (Box<Dependent>, Box<[Topic]>)>,
    readers: BTreeSet<(Topic, Id)>,
    /// Topics that changed; each is turned into its readers once per flush, however often it
    /// changed.
    touched: BTreeSet<Topic>,
    due: BTreeMap<Id, Certainty>,
    last_id: Id,
}

impl Dependents {
    pub fn objects(&self) -> impl Iterator<Item = &ObjectRef> {
        self.ids.keys()
    }

    /// Adds an asker that has yet to be evaluated.
    pub fn add(&mut self, dependent: Box<Dependent>, certainty: Certainty) {
        let object = dependent.subject.blank.object.clone();
        self.remove(&object);
        self.last_id += 1;
        self.ids.insert(object, self.last_id);
        self.entries
            .insert(self.last_id, (dependent, Box::default()));
        self.due.insert(self.last_id, certainty);
    }

    pub fn remove(&mut self, object: &ObjectRef) {
        let Some(id) = self.ids.remove(object) else {
            return;
        };
        self.due.remove(&id);
        self.set_topics(id, Vec::new());
        self.entries.remove(&id);
    }

    /// Whether the object, or something that it reads, has changed since it was evaluated.
    pub fn is_due(&self, object: &ObjectRef) -> bool {
        let Some(id) = self.ids.get(object) else {
            return false;
        };
        let mut topics = self
            .entries
            .get(id)
            .into_iter()
            .flat_map(|(_, topics)| topics);
        self.due.contains_key(id) || topics.any(|topic| self.touched.contains(topic))
    }

    pub fn touch(&mut self, topic: Topic) {
        if self.is_read(topic) {
            self.touched.insert(topic);
        }
    }

    pub fn is_read(&self, topic: Topic) -> bool {
        self.readers
            .range((topic, 0)..=(topic, Id::MAX))
            .next()
            .is_some()
    }

    pub fn has_work(&self) -> bool {
        !self.due.is_empty() || !self.touched.is_empty()
    }

    /// Calls `evaluate`, which returns what it read, for each asker that is due.
    pub fn evaluate_due(&mut self, mut evaluate: impl FnMut(&Dependent, Certainty) -> Vec<Topic>) {
        for topic in std::mem::take(&mut self.touched) {
            for (_, id) in self.readers.range((topic, 0)..=(topic, Id::MAX)) {
                // Whoever deleted a Gateway has not acted on its routes.
                self.due.insert(*id, Certainty::Inferred);
            }
        }
        for (id, certainty) in std::mem::take(&mut self.due) {
            if let Some((dependent, _)) = self.entries.get(&id) {
                let topics = evaluate(dependent, certainty);
                self.set_topics(id, topics);
            }
        }
    }

    fn set_topics(&mut self, id: Id, new: Vec<Topic>) {
        if let Some((_, topics)) = self
            .entries
            .get_mut(&id)
            .filter(|(_, topics)| **topics != *new)
        {
            for topic in topics.iter() {
                self.readers.remove(&(*topic, id));
            }
            self.readers.extend(new.iter().map(|topic| (*topic, id)));
            *topics = new.into();
        }
    }
}
