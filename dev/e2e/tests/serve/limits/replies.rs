//! Providers that never stop talking.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use data_encoding::BASE64;
use serde_json::json;
use zonewright_testkit::Port;

use super::{LITTLE_MIB, STREAM_MIB, capped, external_dns};

/// Gives the address of a server on loopback that treats each connection so.
fn server(talk: fn(TcpStream) -> io::Result<()>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(move || talk(stream));
        }
    });
    address
}

/// Takes a request, and starts a reply whose body lasts until the connection closes, or has this
/// `length`.
fn begin_reply(mut stream: &TcpStream, length: Option<usize>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let sent = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; sent.unwrap_or(0)])?;
    let length = length
        .map(|length| format!("content-length: {length}\r\n"))
        .unwrap_or_default();
    write!(
        stream,
        "HTTP/1.1 200 OK\r\nconnection: close\r\n{length}\r\n"
    )
}

fn endless_body(mut stream: TcpStream) -> io::Result<()> {
    begin_reply(&stream, None)?;
    loop {
        stream.write_all(&[b' '; 100_000])?;
    }
}

fn vast_announced_body(stream: TcpStream) -> io::Result<()> {
    begin_reply(&stream, Some(1 << 40))
}

fn endless_etcd_pages(mut stream: TcpStream) -> io::Result<()> {
    static PAGE: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        // Keys that hold no record cost the least to skip, so this ends soonest.
        let pair = json!({"key": BASE64.encode(b"/skydns/com/example"), "value": BASE64.encode(&[b'x'; 1 << 20])});
        json!({"header": {}, "more": true, "kvs": [pair]}).to_string()
    });
    begin_reply(&stream, Some(PAGE.len()))?;
    stream.write_all(PAGE.as_bytes())
}

/// Answers a query with the SOA, and a request for a transfer with the SOA and then records without
/// end.
fn endless_transfer(mut stream: TcpStream) -> io::Result<()> {
    const SOA: u8 = 6;
    const AXFR: u8 = 252;
    const TXT: u8 = 16;
    loop {
        let mut length = [0; 2];
        stream.read_exact(&mut length)?;
        let mut query = vec![0; u16::from_be_bytes(length).into()];
        stream.read_exact(&mut query)?;
        let counted =
            |bytes: &[u8]| [&u16::try_from(bytes.len()).unwrap().to_be_bytes(), bytes].concat();
        let reply = |rtype, value: &[u8]| {
            let header = [0x84, 0, 0, 1, 0, 1, 0, 0, 0, 0];
            let record = [0xc0, 12, 0, rtype, 0, 1, 0, 0, 0, 1];
            counted(&[&query[..2], &header, &query[12..], &record, &counted(value)].concat())
        };
        stream.write_all(&reply(SOA, &[0; 22]))?;
        if query[query.len() - 3] == AXFR {
            let text = reply(TXT, &[255; 240 * 256]);
            loop {
                stream.write_all(&text)?;
            }
        }
    }
}

#[tokio::test]
async fn an_http_reply_ends_at_its_limit() {
    let cluster = Port::reserve();
    for (provider, talk, mebibytes, report) in [
        (
            "webhook",
            endless_body as fn(_) -> _,
            LITTLE_MIB,
            "the reply is over the limit of 33554432 bytes",
        ),
        (
            "webhook",
            vast_announced_body,
            LITTLE_MIB,
            "the reply is over the limit of 33554432 bytes",
        ),
        (
            "pdns",
            endless_body,
            STREAM_MIB,
            "the reply is over the limit of 268435456 bytes",
        ),
        (
            "coredns",
            endless_body,
            LITTLE_MIB,
            "the reply is over the limit of 33554432 bytes",
        ),
        (
            "coredns",
            endless_etcd_pages,
            LITTLE_MIB,
            "etcd gave a listing of over 128 MiB",
        ),
    ] {
        let url = format!("http://{}", server(talk));
        let urls = [
            format!("--webhook-provider-url={url}"),
            format!("--pdns-server={url}"),
        ];
        let program =
            external_dns(mebibytes, &cluster).args(["--provider", provider, "--pdns-api-key=k"]);
        let process = program.args(urls).env("ETCD_URLS", url).start();
        process.wait_for_log(report).await;
        assert!(process.is_running(), "{provider}");
    }
}

#[tokio::test]
async fn a_transfer_ends_at_its_limit() {
    let program = capped(STREAM_MIB).args([
        "import",
        "--domain=example.com",
        "--axfr",
        &server(endless_transfer),
    ]);
    let log = program.run().await.failure();
    assert!(
        log.contains("the transfer is over the limit of 256 MiB"),
        "{log}"
    );
}
