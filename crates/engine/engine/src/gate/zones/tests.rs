use zonewright_core::Rdata;

use super::*;

fn name(text: &str) -> Name {
    Name::from_stored(text)
}

fn zone() -> Zone {
    Zone {
        id: "Z1".into(),
        apex: name("lab.example"),
        private: false,
    }
}

/// An answer without records, with the SOA of `zone` if there is one.
fn empty(code: &str, zone: Option<&str>) -> Answer {
    Answer {
        ttl: None,
        code: code.into(),
        is_definite: matches!(code, "NOERROR" | "NXDOMAIN"),
        is_authoritative: zone.is_some(),
        is_referral: false,
        zone: zone.map(name),
        serial: None,
        records: Vec::new(),
    }
}

fn with(rtype: RecordType, value: &str) -> Answer {
    let records = vec![(zone().apex, rtype, Rdata::from_stored(rtype, value))];
    Answer {
        is_authoritative: true,
        records,
        ..empty("NOERROR", None)
    }
}

fn replies<const N: usize>(answers: [Result<Answer, String>; N]) -> Vec<Reply> {
    answers
        .into_iter()
        .enumerate()
        .map(|(at, answer)| (format!("ns{at}"), answer))
        .collect()
}

#[test]
fn a_zone_is_absent_only_if_every_server_disowns_it() {
    let judge = |replies: Vec<Reply>| absence(&zone().apex, &replies).map(drop);
    let refused = || Ok(empty("REFUSED", None));
    let referral = Answer {
        is_referral: true,
        ..empty("NOERROR", None)
    };
    assert_eq!(
        judge(replies([
            refused(),
            Ok(referral),
            Ok(empty("NXDOMAIN", Some("example")))
        ])),
        Ok(())
    );
    assert_eq!(judge(replies([])), Err(MayExist::NoServers));
    let soa = with(RecordType::Soa, "ns.example. h.example. 1 2 3 4 5");
    assert_eq!(
        judge(replies([refused(), Ok(soa)])),
        Err(MayExist::Served("ns1".into()))
    );
    for unclear in [
        Err("no answer".into()),
        Ok(empty("SERVFAIL", None)),
        Ok(empty("NOERROR", None)),
    ] {
        assert!(matches!(
            judge(replies([refused(), unclear])),
            Err(MayExist::Unanswered(..))
        ));
    }
}

#[test]
fn only_the_parents_side_can_deny_a_ds() {
    let judge = |answer| DsLookup::in_answer(&zone().apex, &answer);
    assert_eq!(judge(empty("NOERROR", Some("example"))), DsLookup::Absent);
    assert_eq!(
        judge(with(RecordType::Ds, "1 13 2 ab")),
        DsLookup::Present {
            ttl: ASSUMED_DS_TTL
        }
    );
    for unclear in [
        empty("NOERROR", Some("lab.example")),
        empty("NOERROR", None),
        empty("SERVFAIL", None),
    ] {
        assert!(matches!(judge(unclear), DsLookup::Failed(_)));
    }
}

#[test]
fn signatures_outlast_the_longest_ttl_counted_from_the_last_sighting() {
    let failed = DsLookup::Failed("no answer".into());
    let mut history = DsHistory::default();
    for (second, lookup, expected) in [
        (
            0,
            DsLookup::Absent,
            Err(StaysSigned::DsCached(ASSUMED_DS_TTL)),
        ),
        (
            10,
            DsLookup::Present { ttl: 100 },
            Err(StaysSigned::DsPresent),
        ),
        (20, DsLookup::Absent, Err(StaysSigned::DsCached(100))),
        (
            30,
            DsLookup::Present { ttl: 5 },
            Err(StaysSigned::DsPresent),
        ),
        (40, DsLookup::Absent, Err(StaysSigned::DsCached(100))),
        (139, DsLookup::Absent, Err(StaysSigned::DsCached(100))),
        (
            140,
            failed,
            Err(StaysSigned::LookupFailed("no answer".into())),
        ),
        (141, DsLookup::Absent, Ok(())),
    ] {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(second);
        history = history.after(&lookup, now);
        assert_eq!(
            unsigning(&zone(), &lookup, history, now).map(drop),
            expected,
            "at {second} s"
        );
    }
}

#[test]
fn a_zone_is_unsigned_only_if_every_server_denies_its_keys() {
    let judge = |replies: Vec<Reply>| is_unsigned(&zone().apex, &replies);
    let denial = || Ok(empty("NOERROR", Some("lab.example")));
    assert!(judge(replies([denial()])));
    assert!(!judge(replies([])));
    for other in [
        Ok(with(RecordType::Dnskey, "257 3 13 AA==")),
        Ok(empty("REFUSED", None)),
        Err(String::new()),
    ] {
        assert!(!judge(replies([denial(), other])));
    }
}

#[test]
fn a_delegation_stays_for_whatever_is_below_it() {
    for (contents, successor, expected) in [
        (
            Contents::Left,
            Successor::Delegates,
            Err(DelegationStays::ForNow),
        ),
        (
            Contents::Retained,
            Successor::None,
            Err(DelegationStays::ForGood),
        ),
        (
            Contents::Nothing,
            Successor::NeedsDelegation,
            Err(DelegationStays::ForGood),
        ),
        (Contents::Retained, Successor::Delegates, Ok(())),
        (Contents::Nothing, Successor::None, Ok(())),
    ] {
        assert_eq!(withdrawal(contents, successor).map(drop), expected);
    }
}

#[test]
fn a_zone_goes_only_if_it_is_ours_alone_and_empty() {
    let judge = |remains| deletion(&zone(), remains, Some(&Cleared(Withdrawal))).map(drop);
    let servers = |at| {
        RecordSet::new(
            name(at),
            RecordType::Ns,
            60,
            [Rdata::Target(name("ns.example"))],
        )
    };
    let own = [servers("lab.example")];
    let below = [servers("sub.lab.example")];
    let bare = || Remains {
        is_ours: true,
        other_user: None,
        sets: &own,
        signatures: Signatures::None,
    };
    assert_eq!(judge(bare()), Ok(()));
    assert_eq!(
        deletion(&zone(), bare(), None).map(drop),
        Err(ZoneStays::StillNeeded)
    );
    assert_eq!(
        judge(Remains {
            is_ours: false,
            ..bare()
        }),
        Err(ZoneStays::NotOurs)
    );
    assert_eq!(
        judge(Remains {
            other_user: Some("a/b".into()),
            ..bare()
        }),
        Err(ZoneStays::InUse("a/b".into()))
    );
    assert!(matches!(
        judge(Remains {
            sets: &below,
            ..bare()
        }),
        Err(ZoneStays::NotEmpty(..))
    ));
    let signatures = Signatures::Needed(StaysSigned::DsPresent);
    assert_eq!(
        judge(Remains {
            signatures,
            ..bare()
        }),
        Err(ZoneStays::Signed(StaysSigned::DsPresent))
    );
}
