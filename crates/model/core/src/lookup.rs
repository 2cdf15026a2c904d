//! What a zone's servers find for a name, by RFC 1034, RFC 4592 and RFC 6672.

use crate::{Mirror, Name, RecordSet, RecordType};

/// Where a question for a name ends in one zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found<'a> {
    /// The name's own sets; none if it only has names below it.
    Own(&'a [RecordSet]),
    /// The sets of the wildcard that answers for it.
    Wildcard(&'a [RecordSet]),
    /// This NS or DNAME set sends the question elsewhere.
    Cut(&'a RecordSet),
    /// The name does not exist.
    Nothing,
}

impl Mirror {
    /// `name` must be within `apex`.
    pub fn look_up(&self, apex: &Name, name: &Name) -> Found<'_> {
        let path = || {
            name.ancestors()
                .take_while(|above| above.len() >= apex.as_str().len())
        };
        let cuts = path()
            .flat_map(|above| self.at(above))
            .filter(|set| match set.rtype {
                RecordType::Ns => set.name != *apex,
                RecordType::Dname => set.name != *name,
                _ => false,
            });
        if let Some(highest) = cuts.last() {
            return Found::Cut(highest);
        }
        match path().find(|above| self.exists(above)) {
            Some(encloser) if encloser == name.as_str() => Found::Own(self.at(encloser)),
            encloser => {
                let wildcard = format!("*.{}", encloser.unwrap_or(apex.as_str()));
                match self.exists(&wildcard) {
                    true => Found::Wildcard(self.at(&wildcard)),
                    false => Found::Nothing,
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Change;
    use crate::fixtures::{name, set};

    #[test]
    fn a_wildcard_reaches_past_no_name_that_exists_and_no_delegation() {
        let deep = set("a.b.z.test 60 A 192.0.2.1");
        let (wildcard, cut) = (
            set("*.z.test 60 A 192.0.2.2"),
            set("eu.z.test 60 NS ns.example."),
        );
        let mut zone = Mirror::from_iter([deep.clone(), wildcard.clone(), cut.clone()]);
        let (apex, by_wildcard) = (
            name("z.test"),
            Found::Wildcard(std::slice::from_ref(&wildcard)),
        );
        assert_eq!(zone.look_up(&apex, &name("x.y.z.test")), by_wildcard);
        assert_eq!(zone.look_up(&apex, &name("b.z.test")), Found::Own(&[]));
        assert_eq!(zone.look_up(&apex, &name("x.b.z.test")), Found::Nothing);
        assert_eq!(zone.look_up(&apex, &name("x.eu.z.test")), Found::Cut(&cut));
        zone.apply(&Change::Delete(deep));
        assert_eq!(zone.look_up(&apex, &name("x.b.z.test")), by_wildcard);
    }
}
