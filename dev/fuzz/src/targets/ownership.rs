//! Our marks, and ExternalDNS's ownership records. Anybody who can write to a zone can forge
//! either.

use zonewright_core::ownership::{
    Affix, EncryptionKey, HeartbeatRecord, Labels, Mark, TxtRegistry, Writer,
};
use zonewright_core::{Name, Rdata, RecordSet, RecordType, Txt};

use super::{example, seeds, text};
use crate::Target;

/// An owner id, a line feed, and what follows the owner and the name in a mark.
pub const MARK: Target = Target {
    name: "mark",
    seeds: || {
        seeds(&[
            "east 1\ntypes=A,AAAA:a%2Cb kind=Ingress ns=ica7fuphhbvpk8ng object=9t657gprmr installation=x%201",
            "é=%\ntypes=AAAA share=type:AAAA;ttl:60;values:2001:db8::1,2001:db8::2;geo:continent-EU;priority:1;\
             weight:80;watch:tcp%3A443;down:2001:db8::2",
            "a\ntypes=TXT,TYPE99 share=type:TXT;ttl:1;values:%22a%20b%22,c;alone:true beat=7 expiry-ms=900",
        ])
    },
    check: mark,
};

/// What was read can be written and read again, and proves nothing at another writer's name.
fn mark(input: &[u8]) -> Option<()> {
    let (owner, fields) = text(input)?.split_once('\n')?;
    let stored_by = |writer: &Writer, value| {
        RecordSet::new(
            writer.note_name("example.com", &example()).unwrap(),
            RecordType::Txt,
            300,
            [value],
        )
    };
    let first = Writer::new("first", None);
    let writer = Writer::new(owner, None);
    let found = stored_by(
        &first,
        Rdata::Txt(Txt::new(format!(
            "zw1 owner=first name=example.com {fields}"
        ))),
    );
    if let Some(heartbeat) = HeartbeatRecord::read(&found) {
        assert_eq!(
            HeartbeatRecord::read(&stored_by(&writer, heartbeat.value(&writer))),
            Some(heartbeat)
        );
    }
    let mark = Mark {
        writer: writer.clone(),
        ..Mark::read(&found)?
    };
    assert_eq!(
        Mark::read(&stored_by(&writer, mark.value())).as_ref(),
        Some(&mark)
    );
    assert_eq!(
        Mark::read(&stored_by(&first, mark.value())).is_some(),
        writer == first
    );
    Some(())
}

/// A line each: a stored value, then a label's key and value from a DNSEndpoint, a `--txt-prefix`
/// and a name.
pub const REGISTRY: Target = Target {
    name: "registry",
    seeds: || {
        seeds(&[
            "heritage=external-dns,external-dns/owner=east,1,external-dns/resource=crd/a/b\nteam\na=b\nx-\na.example.com",
            "\"external-dns/owner=a,heritage=external-dns\"\np\nexternal-dns/owner=b\n%{record_type}.\n*.example.com",
        ])
    },
    check: registry,
};

/// Labels survive being stored, none can forge the owner, and a record's name leads back to what it
/// is about.
fn registry(input: &[u8]) -> Option<()> {
    let [stored, key, value, prefix, name] = text(input)?
        .splitn(5, '\n')
        .collect::<Vec<_>>()
        .try_into()
        .ok()?;
    let plain = TxtRegistry {
        affix: Affix::Prefix(prefix.into()),
        ..TxtRegistry::default()
    };
    let sealing = TxtRegistry {
        key: EncryptionKey::parse(&"k".repeat(32)),
        encrypt: true,
        ..plain.clone()
    };
    let stored_and_read = |registry: &TxtRegistry, labels| {
        registry.read(&registry.write(labels, &example()).unwrap())
    };

    let ours = Labels::new("east", None, &[(key, value)].into_iter().collect());
    assert_eq!(stored_and_read(&plain, &ours).as_ref(), Some(&ours));
    assert_eq!(ours.owner(), "east");
    if let Ok(name) = Name::parse(name)
        && let Some(at) = plain
            .txt_name(&name, Some(RecordType::A))
            .filter(|at| Name::parse(at.as_str()).is_ok_and(|read| read == *at))
    {
        assert!(
            plain.readings(&at).contains(&(name, Some(RecordType::A))),
            "{at}"
        );
    }
    let theirs = sealing.read(&Rdata::Txt(Txt::new(stored)))?;
    assert_eq!(
        stored_and_read(&sealing, &theirs),
        stored_and_read(&plain, &theirs)
    );
    Some(())
}
