//! One zone, and the search of RFC 1034, section 4.3.2, within it.

use std::collections::{HashMap, HashSet};

use smallvec::SmallVec;
use zonewright_core::{Name, RecordSet, RecordType, name};

use super::{Node, Record};

pub struct ZoneData {
    apex: Name,
    nodes: HashMap<Name, Node>,
    /// How many names lie below each name under the apex that has any. Such a name exists even
    /// without records.
    descendants: HashMap<Box<str>, usize>,
    /// Until the first sync is in, absence proves nothing.
    pub is_open: bool,
    /// Names that had records before a restart, or may have had.
    pub unknown: HashSet<Name>,
    pub version: u64,
    pub creator: String,
}

/// Where the search for a name ends.
pub enum Found<'zone, 'name> {
    /// The name's own records, or those of the wildcard that covers it.
    Node(&'zone Node),
    /// The name, or its wildcard, exists only because others lie below it.
    Empty,
    /// A delegation at or above the name.
    Cut(&'name str, &'zone Node),
    /// A DNAME above the name.
    Redirect(&'name str, &'zone Record),
    Nothing,
    /// The name, or its wildcard, may have records that we do not know.
    Unknown,
}

impl ZoneData {
    pub fn new(apex: Name, creator: String) -> Self {
        Self {
            apex,
            nodes: HashMap::new(),
            descendants: HashMap::new(),
            is_open: false,
            unknown: HashSet::new(),
            version: 0,
            creator,
        }
    }

    pub fn apex(&self) -> &Name {
        &self.apex
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.get(name)
    }

    pub fn at_apex(&self, rtype: RecordType) -> &[Record] {
        self.node(self.apex.as_str())
            .map_or(&[], |node| node.of(rtype))
    }

    pub fn sets(&self) -> impl Iterator<Item = RecordSet> {
        self.nodes.iter().flat_map(|(name, node)| node.sets(name))
    }

    /// Replaces the records of one name and type, and gives back the name's node as it was.
    pub fn put(&mut self, name: &Name, rtype: RecordType, set: Option<&RecordSet>) -> Option<Node> {
        self.replace(name, Node::with(self.nodes.get(name), rtype, set))
    }

    /// Replaces everything at a name within the zone.
    pub fn replace(&mut self, name: &Name, node: Option<Node>) -> Option<Node> {
        let exists = node.is_some();
        let old = match node {
            Some(node) => self.nodes.insert(name.clone(), node),
            None => self.nodes.remove(name),
        };
        if exists != old.is_some() {
            self.count_in_ancestors(name, exists);
        }
        old
    }

    fn count_in_ancestors(&mut self, name: &Name, added: bool) {
        let apex_length = self.apex.as_str().len();
        for ancestor in name
            .ancestors()
            .skip(1)
            .take_while(|ancestor| ancestor.len() > apex_length)
        {
            match self.descendants.get_mut(ancestor) {
                Some(count) if added => *count += 1,
                Some(count) if *count > 1 => *count -= 1,
                Some(_) => {
                    self.descendants.remove(ancestor);
                }
                None => {
                    self.descendants.insert(ancestor.into(), 1);
                }
            }
        }
    }

    /// Walks from the apex down to `name`, which lies within the zone.
    pub fn find<'name>(
        &self,
        name: &'name str,
        rtype: RecordType,
        scratch: &mut String,
    ) -> Found<'_, 'name> {
        let apex_length = self.apex.as_str().len();
        // A name has at most 127 labels.
        let path: SmallVec<[&str; 128]> = name::ancestors(name)
            .take_while(|step| step.len() >= apex_length)
            .collect();
        let mut encloser = "";
        let mut node = None;
        for &step in path.iter().rev() {
            node = self.node(step);
            let is_last = step.len() == name.len();
            if let Some(node) = node {
                if step.len() > apex_length
                    && node.has(RecordType::Ns)
                    && !(is_last && rtype == RecordType::Ds)
                {
                    return Found::Cut(step, node);
                }
                if let Some(dname) = node.first(RecordType::Dname).filter(|_| !is_last) {
                    return Found::Redirect(step, dname);
                }
            } else if self.unknown.contains(name) && self.node(name).is_none() {
                return Found::Unknown;
            } else if !self.descendants.contains_key(step) {
                return self.wildcard_below(encloser, scratch);
            }
            encloser = step;
        }
        node.map_or(Found::Empty, Found::Node)
    }

    /// Only the wildcard right below the closest name that exists can stand in (RFC 4592, section
    /// 3.3.1).
    fn wildcard_below<'name>(&self, encloser: &str, wildcard: &mut String) -> Found<'_, 'name> {
        wildcard.clear();
        wildcard.push_str("*.");
        wildcard.push_str(encloser);
        match self.node(wildcard) {
            Some(node) => Found::Node(node),
            None if self.unknown.contains(wildcard.as_str()) => Found::Unknown,
            None if self.descendants.contains_key(wildcard.as_str()) => Found::Empty,
            None => Found::Nothing,
        }
    }
}
