use std::net::SocketAddr;
use std::time::Duration;

use hickory_proto::op::{Edns, Message, ResponseCode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};
use zonewright_builtin::{Limits, Responder, Server, Sockets, Transport};
use zonewright_testkit::{DEADLINE, dns};

use crate::{EXAMPLE, Running};

fn packet(name: &str, kind: &str, udp_bytes: Option<u16>) -> Vec<u8> {
    let mut question = dns::question(name, kind);
    if let Some(udp_bytes) = udp_bytes {
        question.set_edns(Edns::new().set_max_payload(udp_bytes).clone());
    }
    question.to_vec().unwrap()
}

fn respond(running: &Running, transport: Transport, packet: &[u8]) -> Option<Message> {
    Responder::new(&running.builtin, transport)
        .respond(packet)
        .map(|reply| Message::from_vec(reply).unwrap())
}

fn framed(packet: &[u8]) -> Vec<u8> {
    [&(packet.len() as u16).to_be_bytes(), packet].concat()
}

async fn next_reply(stream: &mut TcpStream) -> Message {
    let mut reply = vec![0; stream.read_u16().await.unwrap().into()];
    stream.read_exact(&mut reply).await.unwrap();
    Message::from_vec(&reply).unwrap()
}

async fn assert_closed(mut stream: TcpStream) {
    let read = tokio::time::timeout(DEADLINE, stream.read(&mut [0]))
        .await
        .expect("the server closes the connection");
    assert_eq!(read.unwrap_or(0), 0);
}

#[tokio::test]
async fn what_does_not_fit_is_truncated_unless_it_is_only_a_courtesy() {
    let running = Running::with(
        "$GENERATE 1-40 some A 192.0.2.$\n$GENERATE 1-2000 many AAAA 2001:db8::$\n\
         $GENERATE 1-40 ns.child A 192.0.2.$\nchild NS ns.child\nsibling NS some\nmx MX 1 some",
    )
    .await;
    for (name, kind, transport, udp_bytes, expected) in [
        ("some", "A", Transport::Udp, None, None),
        ("some", "A", Transport::Udp, Some(684), None),
        ("some", "A", Transport::Udp, Some(685), Some((40, 0))),
        ("many", "AAAA", Transport::Udp, Some(65_000), None),
        ("many", "AAAA", Transport::Tcp, None, Some((2000, 0))),
        ("x.child", "A", Transport::Udp, None, None),
        ("x.child", "A", Transport::Tcp, None, Some((0, 40))),
        ("x.sibling", "A", Transport::Udp, None, Some((0, 0))),
        ("mx", "MX", Transport::Udp, Some(1), Some((1, 0))),
        ("mx", "MX", Transport::Udp, Some(1232), Some((1, 40))),
    ] {
        let reply = respond(
            &running,
            transport,
            &packet(&format!("{name}.example.com"), kind, udp_bytes),
        )
        .unwrap();
        let sizes = (reply.answers.len(), reply.additionals.len());
        assert_eq!(
            (reply.metadata.truncation, sizes),
            (expected.is_none(), expected.unwrap_or((0, 0))),
            "{name} {udp_bytes:?}"
        );
        assert_eq!(reply.edns.is_some(), udp_bytes.is_some());
    }
    assert_eq!(
        dns::answers(running.address(), "many.example.com", "AAAA")
            .await
            .len(),
        2000
    );
}

#[tokio::test]
async fn chains_end_at_loops_and_at_a_limit() {
    let running =
        Running::with("a CNAME b\nb CNAME a\nd DNAME x.d\n$GENERATE 1-40 c$ CNAME c${1}").await;
    assert_eq!(
        running.ask("a.example.com", "A").await,
        "NoError | a.example.com. 300 CNAME b.example.com. | b.example.com. 300 CNAME a.example.com."
    );
    assert_eq!(
        running
            .ask("c1.example.com", "A")
            .await
            .matches("CNAME")
            .count(),
        16
    );
    assert_eq!(
        dns::query(running.address(), "q.d.example.com", "A")
            .await
            .unwrap()
            .answers
            .len(),
        17
    );
}

#[tokio::test]
async fn requests_that_we_do_not_serve_get_the_right_code() {
    let running = Running::with(EXAMPLE).await;
    let code = |packet: &[u8]| {
        respond(&running, Transport::Udp, packet).map(|reply| reply.metadata.response_code)
    };
    let good = packet("www.example.com", "A", Some(1232));
    let edited = |at: usize, byte: u8| [&good[..at], &[byte], &good[at + 1..]].concat();
    let opt = good.len() - 11;
    assert_eq!(code(&good), Some(ResponseCode::NoError));
    assert_eq!(code(&good[..11]), None);
    assert_eq!(code(&edited(2, 0x80)), None, "a response");
    assert_eq!(
        code(&edited(2, 4 << 3)),
        Some(ResponseCode::NotImp),
        "NOTIFY"
    );
    assert_eq!(
        code(&edited(opt - 1, 3)),
        Some(ResponseCode::Refused),
        "class CH"
    );
    assert_eq!(
        code(&packet("example.com", "AXFR", None)),
        Some(ResponseCode::Refused)
    );
    let two_opts = [&edited(11, 2), &good[opt..]].concat();
    for malformed in [
        &good[..20],
        &good[..opt + 5],
        &edited(5, 0),
        &edited(5, 2),
        &edited(12, 0xc0),
        &edited(12, 64),
        &two_opts,
    ] {
        assert_eq!(
            code(malformed),
            Some(ResponseCode::FormErr),
            "{malformed:?}"
        );
    }
    assert_eq!(
        respond(
            &running,
            Transport::Udp,
            &packet("www.example.com", "ANY", None)
        )
        .unwrap()
        .answers
        .len(),
        2
    );
}

#[tokio::test]
async fn damaged_packets_get_a_well_formed_reply_or_none() {
    let running = Running::with(EXAMPLE).await;
    let mut responder = Responder::new(&running.builtin, Transport::Udp);
    let seeds = ["one", "a.b.w", "x.old", "x.long", "x.child"]
        .map(|name| packet(&format!("{name}.example.com"), "MX", Some(4096)));
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..50_000 {
        let mut bytes = random.choice(&seeds).unwrap().clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            match random.u8(..8) {
                0 => bytes.truncate(at + 1),
                1 => {
                    bytes.splice(at..at, [63; 64].repeat(random.usize(..5)));
                }
                _ => bytes[at] = random.u8(..),
            }
        }
        if let Some(reply) = responder.respond(&bytes) {
            assert!(reply.len() <= 1232 && reply[..2] == bytes[..2]);
            assert!(Message::from_vec(reply).is_ok(), "{bytes:?} got {reply:?}");
        }
    }
}

#[tokio::test]
async fn tcp_takes_queries_in_any_pieces_and_bounds_its_clients() {
    let limits = Limits {
        tcp_connections: 2,
        tcp_idle: 2 * DEADLINE,
    };
    let running = Running::start(EXAMPLE, "127.0.0.1:0", limits).await;
    let connect = async |address: SocketAddr| TcpStream::connect(address).await.unwrap();
    let mut oldest = connect(running.address()).await;
    let queries = [
        framed(&packet("www.example.com", "A", None)),
        framed(&packet("example.com", "A", None)),
    ]
    .concat();
    for piece in [&queries[..1], &queries[1..9], &queries[9..]] {
        oldest.write_all(piece).await.unwrap();
    }
    assert_eq!(
        (
            next_reply(&mut oldest).await.answers.len(),
            next_reply(&mut oldest).await.answers.len()
        ),
        (2, 1)
    );
    let _second = connect(running.address()).await;
    let mut third = connect(running.address()).await;
    third.write_all(&queries).await.unwrap();
    assert_eq!(next_reply(&mut third).await.answers.len(), 2);
    assert_closed(oldest).await;

    let impatient = Running::start(
        "",
        "127.0.0.1:0",
        Limits {
            tcp_idle: Duration::from_millis(50),
            ..limits
        },
    )
    .await;
    let mut slow = connect(impatient.address()).await;
    slow.write_all(&queries[..5]).await.unwrap();
    assert_closed(slow).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_reply_comes_from_the_address_that_was_asked() {
    let running = Running::start(EXAMPLE, "0.0.0.0:0", Limits::default()).await;
    let asked = SocketAddr::from(([127, 0, 0, 2], running.address().port()));
    let client = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    client
        .send_to(&packet("www.example.com", "A", None), asked)
        .await
        .unwrap();
    let (_, from) = tokio::time::timeout(DEADLINE, client.recv_from(&mut [0; 512]))
        .await
        .unwrap()
        .unwrap();
    assert_eq!(from, asked);
}

#[tokio::test]
async fn queries_that_arrive_together_each_get_their_own_reply() {
    let running = Running::with("* A 192.0.2.1").await;
    let sockets = Sockets::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let mut clients = Vec::new();
    for client in ["a", "b"] {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let names: Vec<_> = (0..60)
            .map(|number| format!("{client}{number}.example.com."))
            .collect();
        for name in &names {
            socket
                .send_to(&packet(name, "A", None), sockets.address().unwrap())
                .await
                .unwrap();
        }
        clients.push((socket, names));
    }
    let _server = Server::start(sockets, &running.builtin).unwrap();
    for (socket, mut names) in clients {
        let mut answers = Vec::new();
        let mut reply = [0; 512];
        while answers.len() < names.len() {
            let length = tokio::time::timeout(DEADLINE, socket.recv(&mut reply))
                .await
                .unwrap()
                .unwrap();
            answers.push(
                Message::from_vec(&reply[..length]).unwrap().answers[0]
                    .name
                    .to_string(),
            );
        }
        answers.sort();
        names.sort();
        assert_eq!(answers, names);
    }
}
