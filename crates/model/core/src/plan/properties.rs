//! What must hold for any history of desired records, under both sets of rules.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use crate::fixtures::*;
use crate::ownership::{Affix, Owner, Ownership};
use crate::{DesiredRecords, Mirror, Name, ObjectRef, Rdata, RecordSet, RecordType};

/// Chosen so that ownership records of one fall on another.
const NAMES: [&str; 5] = ["z.test", "b.z.test", "a-b.z.test", "*.z.test", "any.z.test"];
/// The wildcard's replacement is only ever somebody else's: the format cannot tell two records of
/// ours apart there.
const ASKED: usize = 4;
const ASKS: [&str; 9] = [
    "A 192.0.2.1",
    "A 192.0.2.2, 192.0.2.3",
    "A 192.0.2.1; AAAA 2001:db8::1",
    "CNAME one.example",
    "CNAME two.example",
    "TXT \"ours\"",
    "MX 10 ours.example",
    "hold",
    "typo",
];
const FOREIGN: [&str; 7] = [
    "z.test 60 MX 1 theirs.example.",
    "z.test 60 TXT \"theirs\"",
    "b.z.test 60 A 198.51.100.1",
    "b.z.test 60 TXT \"theirs\"",
    "a-b.z.test 60 AAAA 2001:db8::99",
    "any.z.test 60 CNAME theirs.example.",
    "*.z.test 60 LUA A \"theirs()\"",
];

fn zones() -> impl Strategy<Value = (Bench, Vec<RecordSet>)> {
    let affixes = vec![
        Affix::None,
        Affix::Prefix("_o.".into()),
        Affix::Prefix("%{record_type}.".into()),
    ];
    let rules = (any::<bool>(), select(affixes), any::<bool>());
    (
        rules,
        any::<(bool, bool)>(),
        subsequence(FOREIGN.to_vec(), 0..=3),
    )
        .prop_map(
            |((is_native, affix, replaces), (atomic, in_process), foreign)| {
                let theirs = external_dns(|rules| {
                    rules
                        .managed_types
                        .extend([RecordType::Txt, RecordType::Mx]);
                    let registry = rules.registry.as_mut().unwrap();
                    registry.affix = affix;
                    registry.wildcard_replacement = replaces.then(|| "any".into());
                });
                let mut zone = Bench::new(
                    if is_native {
                        native("dns/z", "z.test")
                    } else {
                        theirs
                    },
                    &foreign,
                );
                zone.capabilities.atomic = atomic;
                zone.capabilities.in_process = atomic && in_process;
                (zone, foreign.into_iter().map(set).collect())
            },
        )
}

fn desired_records() -> impl Strategy<Value = Vec<DesiredRecords>> {
    let objects = vec![
        (&INGRESS, "a", "x"),
        (&INGRESS, "a", "y"),
        (&SERVICE, "a", "x"),
        (&INGRESS, "b", "x"),
    ];
    let intents = prop::collection::btree_map(
        select(&NAMES[..ASKED]).prop_map(name),
        select(&ASKS[..]).prop_map(intent),
        1..3,
    );
    let desired = |((kind, namespace, object), (intents, created)): (
        _,
        (std::collections::BTreeMap<_, _>, _),
    )| DesiredRecords {
        intents: intents.into_iter().collect(),
        created,
        ..DesiredRecords::new(ObjectRef::new(kind, namespace, object))
    };
    (
        subsequence(objects, 0..=4),
        prop::collection::vec((intents, 0..3i64), 4),
    )
        .prop_map(move |(objects, asks)| objects.into_iter().zip(asks).map(desired).collect())
}

impl Bench {
    /// Plans and applies until nothing is left, calling `check` after every single change. Returns
    /// the rounds taken.
    fn converge(
        &mut self,
        desired_records: &[DesiredRecords],
        mut check: impl FnMut(&Self, &Name),
    ) -> usize {
        for round in 0..6 {
            let mut is_done = true;
            for host in NAMES.map(name) {
                for change in self.plan(&host, desired_records).group.in_order() {
                    assert_eq!(
                        self.mirror.get(&change.set().name, &change.set().key()),
                        change.before()
                    );
                    self.mirror.apply(change);
                    is_done = false;
                    if !self.capabilities.atomic {
                        check(self, &host);
                    }
                }
                check(self, &host);
            }
            if is_done {
                return round;
            }
        }
        panic!("no end to the changes");
    }
}

fn values(mirror: &Mirror, set: &RecordSet) -> Vec<Rdata> {
    mirror
        .get(&set.name, &set.key())
        .map(|stored| stored.values.to_vec())
        .unwrap_or_default()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn applying_a_plan_and_planning_again_finds_nothing((mut zone, _) in zones(), history in prop::collection::vec(desired_records(), 1..4)) {
        zone.capabilities.atomic = true;
        for desired_records in &history {
            for host in NAMES {
                zone.sync(host, desired_records);
            }
        }
    }

    #[test]
    fn no_plan_touches_a_record_that_is_not_ours((mut zone, foreign) in zones(), history in prop::collection::vec(desired_records(), 1..4)) {
        for desired_records in history.iter().chain([&Vec::new()]) {
            zone.converge(desired_records, |zone, _| {
                for set in &foreign {
                    let mut stored = values(&zone.mirror, set);
                    stored.retain(|value| value.to_string() != "\"ours\"");
                    assert_eq!(stored, *set.values);
                }
            });
        }
        prop_assert_eq!(zone.mirror, foreign.into_iter().collect::<Mirror>());
    }

    #[test]
    fn a_crash_between_any_two_changes_leaves_no_record_without_its_mark(
        (mut zone, foreign) in zones(),
        history in prop::collection::vec(desired_records(), 1..4),
    ) {
        let everyone: Vec<_> = history.iter().flatten().map(|desired| &desired.object).collect();
        for desired_records in history.iter().chain([&Vec::new()]) {
            zone.converge(desired_records, |zone, host| {
                let ownership = Ownership::of(zone.view(), host, &everyone);
                for set in ownership.records.iter().filter(|set| !foreign.contains(set)) {
                    assert_eq!(ownership.owner(&set.key()), Owner::Ours, "{set}");
                }
            });
        }
    }

    #[test]
    fn given_the_same_marks_order_does_not_matter((mut zone, _) in zones(), earlier in desired_records(), mut later in desired_records()) {
        zone.converge(&earlier, |_, _| {});
        let mut copy = zone.clone();
        zone.converge(&later, |_, _| {});
        later.reverse();
        copy.converge(&later, |_, _| {});
        prop_assert_eq!(zone.mirror, copy.mirror);
    }

    #[test]
    fn inline_owners_decide_as_marks_do(foreign in subsequence(FOREIGN.to_vec(), 0..=3), history in prop::collection::vec(desired_records(), 1..4)) {
        let mut marked = Bench::new(native("dns/z", "z.test"), &foreign);
        let mut inline = marked.clone();
        inline.capabilities.in_process = true;
        for desired_records in &history {
            for host in NAMES {
                prop_assert_eq!(inline.sync(host, desired_records), marked.sync(host, desired_records));
            }
            prop_assert_eq!(inline.lines(), marked.lines());
 let is_shared = history.iter().flatten().any(|desired| &*desired.object.namespace != "a") || !foreign.is_empty();
 prop_assert!(inline.marks() == 0 || is_shared);
        }
    }

    #[test]
    fn no_text_panics_a_parser(text in "[ -~é.\"\\\\]{0,40}", wire in prop::collection::vec(any::<u8>(), 0..40)) {
        if let Ok(parsed) = Name::parse(&text) {
            prop_assert_eq!(Name::parse(parsed.as_str()), Ok(parsed));
        }
        for rtype in RecordType::publishable() {
            if let Ok(value) = Rdata::parse(rtype, &text) {
                prop_assert_eq!(Rdata::parse(rtype, &value.to_string()), Ok(value));
            }
            prop_assert!(!Rdata::from_wire(rtype, &wire).to_string().is_empty());
        }
    }
}
