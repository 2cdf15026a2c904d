//! The built-in server, from a packet to its reply.

use std::sync::LazyLock;

use futures::FutureExt;
use hickory_proto::op::{Message, MessageType};
use zonewright_builtin::{Builtin, Responder, Transport};
use zonewright_core::{Change, ChangeGroup, Name};
use zonewright_provider::{Provider, ZoneSettings};

use super::example;
use crate::Target;

/// Sets too large for UDP with and without EDNS, and names that lead in circles.
const MORE_RECORDS: &str = "
$GENERATE 1-40 large A 192.0.2.$
$GENERATE 1-99 larger AAAA 2001:db8::$
$GENERATE 1-30 wide NS n$.wide
$GENERATE 1-30 n$.wide A 192.0.2.$
loop CNAME loop2
loop2 CNAME loop
grow DNAME x.grow
alias ALIAS www
";

static ZONES: LazyLock<Builtin> = LazyLock::new(|| {
    let text = [
        include_str!("../../../../crates/providers/builtin/tests/server/example.zone"),
        MORE_RECORDS,
    ]
    .concat();
    let file = zonewright_zonefile::read(text.as_bytes(), None);
    assert_eq!(file.problems, []);
    let groups = file
        .sets
        .into_iter()
        .map(|set| ChangeGroup::new(set.name.clone(), vec![Change::Create(set)]));
    let builtin = Builtin::new();
    let zone = builtin
        .create_zone(&example(), &ZoneSettings::default(), "fuzz")
        .now_or_never()
        .unwrap()
        .unwrap();
    builtin
        .apply(&zone, &groups.collect::<Vec<_>>(), None)
        .now_or_never()
        .unwrap()
        .unwrap();
    builtin.open_zone(&zone);
    builtin
});

pub const QUERY: Target = Target {
    name: "query",
    seeds,
    check: query,
};

fn seeds() -> Vec<Vec<u8>> {
    /// Offers 4,096 bytes, and gives the client's subnet.
    const OPT: &[u8] = b"\0\0\x29\x10\0\0\0\0\0\0\x0b\0\x08\0\x07\0\x01\x18\0\xc0\0\x02";
    let names = [
        "one", "a.b.w", "x.old", "x.long", "x.child", "www", "large", "larger", "wide", "loop",
        "x.grow", "alias",
    ];
    let questions = names
        .into_iter()
        .zip([1, 15, 16, 1, 43, 65, 255, 28, 2, 1, 5, 1]);
    let packet = |name: &str, rtype, opt: &[u8]| {
        let mut packet = vec![0, 7, 1, 0, 0, 1, 0, 0, 0, 0, 0, u8::from(!opt.is_empty())];
        Name::from_stored(&format!("{name}.example.com")).write_wire(&mut packet);
        [&packet, &[0, rtype, 0, 1][..], opt].concat()
    };
    questions
        .flat_map(|(name, rtype)| [packet(name, rtype, &[]), packet(name, rtype, OPT)])
        .collect()
}

/// Another library can read every reply, which repeats the question and is no larger than the
/// client allows. UDP gives the answer that TCP gives, or says that it is truncated.
fn query(packet: &[u8]) -> Option<()> {
    let respond = |transport| {
        Responder::new(&ZONES, transport)
            .respond(packet)
            .map(<[u8]>::to_vec)
    };
    let udp = respond(Transport::Udp);
    let tcp = respond(Transport::Tcp);
    let deserves_one = packet.len() >= 12 && packet[2] < 0x80;
    assert_eq!((udp.is_some(), tcp.is_some()), (deserves_one, deserves_one));
    let udp = udp?;
    let tcp = tcp?;
    let short = Message::from_vec(&udp).unwrap();
    let full = Message::from_vec(&tcp).unwrap();
    assert!(udp[..2] == packet[..2] && short.metadata.message_type == MessageType::Response);
    assert!(udp.len() <= if short.edns.is_some() { 1232 } else { 512 });
    assert_eq!(short.metadata.response_code, full.metadata.response_code);
    assert!(!full.metadata.truncation);
    let asks_for_any = short
        .queries
        .iter()
        .any(|query| u16::from(query.query_type()) == 255);
    if !short.metadata.truncation && !asks_for_any {
        assert_eq!(
            (&short.answers, &short.authorities),
            (&full.answers, &full.authorities)
        );
    }
    let asked = Message::from_vec(packet)
        .ok()
        .filter(|_| !short.queries.is_empty())?;
    assert_eq!(short.queries, asked.queries);
    assert!(udp.len() <= usize::from(asked.max_payload()));
    Some(())
}
