//! What a zone holds, as far as we know.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};

use indexmap::{IndexMap, IndexSet};
use smallvec::SmallVec;

use crate::few::Few;
use crate::ownership::{InlineOwner, Mark};
use crate::{Change, Name, RecordSet, RecordType, SetKey};

/// A zone's sets by name, with its marks indexed by the name that they are about.
#[derive(Clone, Debug, Default)]
pub struct Mirror {
    sets: IndexSet<Node>,
    marks: IndexMap<Name, SmallVec<[Name; 2]>>,
    /// How many names lie below each name that has any.
    descendants: IndexMap<Box<str>, u32>,
}

/// The sets at one name: never none, and sorted by key. It is found by that name, and equal to any
/// node of that name.
#[derive(Clone, Debug, Eq)]
struct Node(Few<RecordSet>);

impl Borrow<str> for Node {
    fn borrow(&self) -> &str {
        self.0[0].name.as_str()
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.0[0].name == other.0[0].name
    }
}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0[0].name.as_str().hash(state);
    }
}

impl PartialEq for Mirror {
    fn eq(&self, other: &Self) -> bool {
        self.name_count() == other.name_count()
            && self
                .sets
                .iter()
                .all(|node| *node.0 == *other.at(node.borrow()))
    }
}

impl Eq for Mirror {}

impl Mirror {
    /// The sets at `name`, sorted by key. The name must be in its canonical spelling.
    pub fn at(&self, name: &str) -> &[RecordSet] {
        self.sets.get(name).map_or(&[], |node| &node.0)
    }

    /// The one set of a name, type and set identifier.
    pub fn get(&self, name: &Name, key: &SetKey) -> Option<&RecordSet> {
        self.at(name.as_str()).iter().find(|set| set.has_key(key))
    }

    /// Whether `name` has a set of `rtype`, under any set identifier.
    pub fn has(&self, name: &str, rtype: RecordType) -> bool {
        self.at(name).iter().any(|set| set.rtype == rtype)
    }

    /// Every name that has a set, in no particular order.
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.sets.iter().map(|node| &node.0[0].name)
    }

    /// Every set, marks included, with those of one name together.
    pub fn sets(&self) -> impl Iterator<Item = &RecordSet> {
        self.sets.iter().flat_map(|node| node.0.iter())
    }

    /// How many names have a set, without walking them.
    pub fn name_count(&self) -> usize {
        self.sets.len()
    }

    /// Every writer's marks on `name`, each with the set that holds it.
    pub fn marks_on<'a>(
        &'a self,
        name: &Name,
    ) -> impl Iterator<Item = (&'a RecordSet, Mark)> + use<'a> {
        let sets = self
            .marks
            .get(name)
            .into_iter()
            .flatten()
            .flat_map(|at| self.at(at.as_str()));
        sets.flat_map(|set| Mark::read_all(set).into_iter().map(move |mark| (set, mark)))
    }

    /// The marks that the inline owners at `name` stand for.
    pub fn inline_marks_on(&self, name: &Name) -> impl Iterator<Item = Mark> {
        InlineOwner::marks(self.at(name.as_str())).map(|(_, mark)| mark)
    }

    /// Puts `sets` in place of all at `name`. Returns what was there, unless it is the same.
    pub fn replace(&mut self, name: &Name, mut sets: Vec<RecordSet>) -> Option<Box<[RecordSet]>> {
        sets.sort_by_key(RecordSet::key);
        if self.at(name.as_str()) == sets {
            return None;
        }
        let old = self
            .sets
            .swap_take(name.as_str())
            .map(|node| node.0)
            .unwrap_or_default();
        for mark in old.iter().filter_map(Mark::read) {
            let places = self.marks.entry(mark.name.clone()).or_default();
            places.retain(|at| at != name);
            if places.is_empty() {
                self.marks.swap_remove(&mark.name);
            }
        }
        for mark in sets.iter().filter_map(Mark::read) {
            let places = self.marks.entry(mark.name).or_default();
            places.insert(places.partition_point(|at| at < name), name.clone());
        }
        if old.is_empty() != sets.is_empty() {
            self.count_below_ancestors(name, old.is_empty());
        }
        if !sets.is_empty() {
            self.sets.insert(Node(sets.into_iter().collect()));
        }
        Some(old.into())
    }

    fn count_below_ancestors(&mut self, name: &Name, is_new: bool) {
        for above in name.ancestors().skip(1) {
            match (self.descendants.get_mut(above), is_new) {
                (Some(count), true) => *count += 1,
                (None, true) => drop(self.descendants.insert(above.into(), 1)),
                (Some(count), false) if *count > 1 => *count -= 1,
                (_, false) => drop(self.descendants.swap_remove(above)),
            }
        }
    }

    /// Whether `name` has sets, or a name below it has.
    pub fn exists(&self, name: &str) -> bool {
        self.sets.contains(name) || self.descendants.contains_key(name)
    }

    /// The sets at the change's name once it is made.
    pub fn after(&self, change: &Change) -> Vec<RecordSet> {
        let name = &change.set().name;
        let key = change.set().key();
        self.at(name.as_str())
            .iter()
            .filter(|set| !set.has_key(&key))
            .chain(change.after())
            .cloned()
            .collect()
    }

    /// Makes `change`, without checking that its old set is the stored one.
    pub fn apply(&mut self, change: &Change) {
        self.replace(&change.set().name, self.after(change));
    }
}

impl FromIterator<RecordSet> for Mirror {
    fn from_iter<I: IntoIterator<Item = RecordSet>>(sets: I) -> Self {
        let mut mirror = Self::default();
        for set in sets {
            mirror.apply(&Change::Create(set));
        }
        mirror
    }
}
