//! Zone files.

use zonewright_core::{RecordSet, RecordType};
use zonewright_zonefile::{read, write};

use super::{as_windows_saves, seeds, unix_text};
use crate::Target;

pub const ZONE_FILE: Target = Target {
    name: "zone-file",
    seeds: || {
        seeds(&[
            include_str!("../../../../crates/model/zonefile/tests/samples/bind.zone"),
            "example.com 1h IN SOA ns a.b 1 2 3 4 5\n\\052 1 A 192.0.2.1 ; cf_tags=cf-proxied:true\n RRSIG A 13\n",
            "$ORIGIN a.\n$TTL 1w\n@ AWS ALIAS A lb.example. Z1 false\nx LOC 1\nb TYPE65 \\# 3 000100\n",
        ])
    },
    check: zone_file,
};

/// What was read is within the zone, and reads the same once written out, or saved on Windows.
fn zone_file(input: &[u8]) -> Option<()> {
    let file = read(input, None);
    assert!(!file.sets.is_empty() || !file.problems.is_empty());
    if let Some(text) = unix_text(input) {
        let saved = read(&as_windows_saves(text), None);
        assert_eq!((&saved.sets, &saved.problems), (&file.sets, &file.problems));
    }
    let apex = file.apex.filter(|_| !file.sets.is_empty())?;
    assert!(
        file.sets
            .iter()
            .all(|set| set.name.is_within(&apex) && set.rtype <= RecordType::Soa)
    );
    let written = write(&apex, &file.sets);
    let again = read(written.as_bytes(), None);
    assert_eq!(again.problems, [], "{written}");
    let bare = file.sets.into_iter().map(|set| RecordSet {
        properties: Default::default(),
        ..set
    });
    assert_eq!(again.sets, bare.collect::<Vec<_>>(), "{written}");
    Some(())
}
