//! One TCP or TLS connection to a name server.

use std::fmt;
use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use zonewright_core::{Name, RecordType};
use zonewright_http::{Egress, Tls};
use zonewright_provider::{Error, ErrorKind, Result};
use zonewright_retry::within;

use super::tsig::{TsigKey, Verifier};
use super::wire::{self, Request, Response};

/// How long a server may be silent.
const DEADLINE: Duration = Duration::from_secs(15);

pub(super) mod code {
    pub const NOERROR: u8 = 0;
    pub const SERVFAIL: u8 = 2;
    pub const NXDOMAIN: u8 = 3;
    pub const REFUSED: u8 = 5;
    pub const YXDOMAIN: u8 = 6;
    pub const NXRRSET: u8 = 8;
    pub const NOTAUTH: u8 = 9;

    pub fn name(code: u8) -> &'static str {
        let names = [
            "NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED", "YXDOMAIN",
            "YXRRSET", "NXRRSET", "NOTAUTH", "NOTZONE",
        ];
        names.get(usize::from(code)).unwrap_or(&"an unknown code")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    /// A name or an address.
    pub host: String,
    pub port: u16,
}

impl Server {
    pub fn usual_port(uses_tls: bool) -> u16 {
        if uses_tls { 853 } else { 53 }
    }

    /// Reads `host`, `host:port`, an IPv6 address, or `[address]:port`.
    pub fn parse(text: &str, default_port: u16) -> Result<Self> {
        let text = text.trim();
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
                (host, port.parse().ok())
            }
            _ => (text, Some(default_port)),
        };
        let host = host.trim_matches(['[', ']']);
        let is_valid = host.parse::<std::net::IpAddr>().is_ok() || Name::parse(host).is_ok();
        let why = || {
            format!(
                "{:?} is not a name server; write it as host or host:port",
                zonewright_core::excerpt(text)
            )
        };
        let port = port
            .filter(|port| is_valid && *port != 0)
            .ok_or_else(|| Error::new(ErrorKind::Refused, why()))?;
        Ok(Self {
            host: host.to_owned(),
            port,
        })
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') {
            write!(f, "[{host}]:{port}")
        } else {
            write!(f, "{host}:{port}")
        }
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(super) struct Connection<'a> {
    stream: Box<dyn Stream>,
    key: Option<&'a TsigKey>,
    /// Of the last request.
    id: u16,
    verifier: Option<Verifier<'a>>,
}

fn unavailable(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => {
            Error::new(ErrorKind::Unavailable, "the connection was closed")
        }
        _ => Error::new(ErrorKind::Unavailable, error.to_string()),
    }
}

pub(super) fn no_such_zone(apex: &Name) -> Error {
    Error::new(
        ErrorKind::NoSuchZone,
        format!("it does not serve the zone {apex}"),
    )
}

pub(super) fn unexpected(code: u8, what: &str) -> Error {
    Error::new(
        ErrorKind::Unavailable,
        format!("it answered {what} with {}", code::name(code)),
    )
}

impl<'a> Connection<'a> {
    pub async fn open(
        server: &Server,
        egress: &Egress,
        tls: Option<&Tls>,
        key: Option<&'a TsigKey>,
    ) -> Result<Self> {
        let tcp = within(DEADLINE, egress.connect(&server.host, server.port))
            .await
            .map_err(unavailable)?;
        let stream: Box<dyn Stream> = match tls {
            Some(tls) => Box::new(
                within(DEADLINE, tls.connect(&server.host, tcp))
                    .await
                    .map_err(unavailable)?,
            ),
            None => Box::new(tcp),
        };
        Ok(Self {
            stream,
            key,
            id: 0,
            verifier: None,
        })
    }

    /// Sends a request, and gives its first reply.
    pub async fn ask(&mut self, mut request: Request) -> Result<Response> {
        self.id = request.id();
        self.verifier = self.key.map(|key| key.sign(&mut request));
        let too_large = |_| {
            Error::new(
                ErrorKind::Refused,
                "the changes do not fit in one DNS message of 65,535 bytes",
            )
        };
        let length = u16::try_from(request.bytes.len()).map_err(too_large)?;
        within(
            DEADLINE,
            self.stream
                .write_all(&[&length.to_be_bytes(), &request.bytes[..]].concat()),
        )
        .await
        .map_err(unavailable)?;
        within(DEADLINE, self.stream.flush())
            .await
            .map_err(unavailable)?;
        self.receive().await
    }

    /// For a request that needs a right in the zone. `None` if an ACL of Knot denies it: Knot then
    /// says BADKEY, of a key that it still takes for a query.
    pub async fn ask_if_permitted(
        &mut self,
        apex: &Name,
        request: Request,
    ) -> Result<Option<Response>> {
        match self.ask(request).await {
            Err(error) if error.kind == ErrorKind::Credentials => match self.serves(apex).await {
                Ok(true) => Ok(None),
                Ok(false) | Err(_) => Err(error),
            },
            reply => reply.map(Some),
        }
    }

    /// Fails if the server does not answer, or says that our key is wrong. Knot signs no reply
    /// about a zone that it lacks.
    pub async fn greet(&mut self) -> Result<()> {
        let reply = self
            .ask(Request::query(&Name::root(), RecordType::Soa))
            .await;
        let is_unsigned = self
            .verifier
            .as_ref()
            .is_some_and(|verifier| verifier.finish().is_err());
        if is_unsigned { Ok(()) } else { reply.map(drop) }
    }

    /// The next message of a transfer.
    pub async fn receive(&mut self) -> Result<Response> {
        let mut message = vec![
            0;
            within(DEADLINE, self.stream.read_u16())
                .await
                .map_err(unavailable)?
                .into()
        ];
        within(DEADLINE, self.stream.read_exact(&mut message))
            .await
            .map_err(unavailable)?;
        let response = Response::parse(&message).filter(|response| response.id == self.id);
        let response = response
            .ok_or_else(|| Error::new(ErrorKind::Unavailable, "its reply is not a DNS answer"))?;
        if let Some(verifier) = &mut self.verifier {
            verifier.check(&message, response.signature.as_ref())?;
        }
        Ok(response)
    }

    /// Ends a transfer, whose last message must have been signed.
    pub fn finish(&self) -> Result<()> {
        self.verifier.as_ref().map_or(Ok(()), Verifier::finish)
    }

    /// The zone's serial, or `None` if the server will not answer queries for it.
    pub async fn serial(&mut self, apex: &Name) -> Result<Option<u32>> {
        let response = self.ask(Request::query(apex, RecordType::Soa)).await?;
        if response.is_authoritative {
            let soa = response
                .answers
                .iter()
                .filter(|set| set.name == *apex)
                .find_map(wire::serial);
            return soa.map(Some).ok_or_else(|| no_such_zone(apex));
        }
        // A server refuses both a zone that it lacks and one that it hides. An empty update tells
        // them apart.
        match self.ask(Request::update(apex)).await?.code {
            code::NOTAUTH => Err(no_such_zone(apex)),
            code::NOERROR | code::REFUSED if response.code == code::REFUSED => Ok(None),
            _ => Err(unexpected(response.code, "a query for the zone's SOA")),
        }
    }

    /// Whether the server is seen to be authoritative for the zone.
    pub async fn serves(&mut self, apex: &Name) -> Result<bool> {
        let response = self.ask(Request::query(apex, RecordType::Soa)).await?;
        Ok(response.is_authoritative && response.answers.iter().any(|set| set.name == *apex))
    }

    /// An answer, a denial or a referral.
    pub async fn query(&mut self, name: &Name, rtype: RecordType) -> Result<Response> {
        let response = self.ask(Request::query(name, rtype)).await?;
        if !matches!(response.code, code::NOERROR | code::NXDOMAIN) {
            return Err(unexpected(response.code, &format!("a query for {name}")));
        }
        Ok(response)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_are_read_with_and_without_a_port() {
        for (text, shown) in [
            ("ns.example.net", "ns.example.net:53"),
            (" 192.0.2.1:5353 ", "192.0.2.1:5353"),
            ("2001:db8::1", "[2001:db8::1]:53"),
            ("[2001:db8::1]", "[2001:db8::1]:53"),
            ("[2001:db8::1]:54", "[2001:db8::1]:54"),
        ] {
            assert_eq!(Server::parse(text, 53).unwrap().to_string(), shown);
        }
        for text in ["", "ns:", "ns:0", "ns:70000", "dns://ns:53", "a b"] {
            assert!(Server::parse(text, 53).is_err(), "{text}");
        }
    }
}
