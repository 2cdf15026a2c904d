//! One probe of one value. Each makes a new connection, follows no redirect and reads no body.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use hyper::header::{CONNECTION, HOST, HeaderValue, USER_AGENT};
use hyper::{HeaderMap, Request};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use zonewright_core::routing::Protocol;
use zonewright_http::{Egress, Tls, TlsOptions};

use crate::target::{Owner, Target};
use crate::{Access, AddressState};

/// Of a host name's addresses, this many are tried.
const MAX_ADDRESSES: usize = 8;
const MAX_HEAD_BYTES: usize = 32 << 10;

pub(crate) async fn probe(target: &Target, namespace: &str, access: &dyn Access) -> AddressState {
    let headers = match &target.check.headers_secret {
        Some(secret) if !withholds_headers(target) => access.headers(namespace, secret).await,
        _ => Ok(HeaderMap::new()),
    };
    let headers = match headers {
        Ok(headers) => headers,
        Err(why) => return AddressState::Blocked(why),
    };
    let timeout = target.check.timeout;
    let outcome = tokio::time::timeout(
        timeout,
        any_address(target, &headers, access.egress(namespace)),
    )
    .await;
    outcome.unwrap_or_else(|_| AddressState::Failing(format!("no answer within {timeout:?}")))
}

/// Whoever can write the zone could otherwise have the Secret sent to an address of theirs.
fn withholds_headers(target: &Target) -> bool {
    target.owner == Owner::Peer && target.check.headers_secret.is_some()
}

/// A host name passes if any of its addresses does.
async fn any_address(target: &Target, headers: &HeaderMap, egress: Egress) -> AddressState {
    let addresses = match egress
        .resolve(&target.value.to_string(), target.check.port)
        .await
    {
        Ok(addresses) => addresses,
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            return AddressState::Blocked(error.to_string());
        }
        Err(error) => return AddressState::Failing(error.to_string()),
    };
    let addresses = &addresses[..addresses.len().min(MAX_ADDRESSES)];
    let attempts = addresses
        .iter()
        .map(|address| Box::pin(ask(target, *address, headers)));
    let Err(error) = futures::future::select_ok(attempts).await else {
        return AddressState::Passing;
    };
    let why = zonewright_core::excerpt(&error.to_string());
    if addresses
        .iter()
        .any(|address| can_send_to(*address).is_ok())
    {
        AddressState::Failing(why)
    } else {
        AddressState::Blocked(format!("this process has no route or socket for it: {why}"))
    }
}

/// Tells our own lack, such as of IPv6 in this pod, from the network's word that the address is
/// unreachable. Connecting a UDP socket only looks up the route, and sends nothing.
fn can_send_to(address: SocketAddr) -> io::Result<()> {
    let any: IpAddr = if address.is_ipv4() {
        Ipv4Addr::UNSPECIFIED.into()
    } else {
        Ipv6Addr::UNSPECIFIED.into()
    };
    UdpSocket::bind((any, 0))?.connect(address)
}

async fn ask(target: &Target, address: SocketAddr, headers: &HeaderMap) -> io::Result<()> {
    let check = &target.check;
    let stream = TcpStream::connect(address).await?;
    let host = check.host.as_ref().unwrap_or(&target.name).as_str();
    let request = |usual_port| {
        let authority = if check.port == usual_port {
            host.to_owned()
        } else {
            format!("{host}:{}", check.port)
        };
        let mut request = Request::get(&check.path)
            .header(HOST, authority)
            .header(
                USER_AGENT,
                HeaderValue::from_static(concat!("zonewright/", env!("CARGO_PKG_VERSION"))),
            )
            .header(CONNECTION, "close")
            .body(String::new())
            .map_err(io::Error::other)?;
        request.headers_mut().extend(headers.clone());
        io::Result::Ok(request)
    };
    let status = match check.protocol {
        Protocol::Tcp => return Ok(()),
        Protocol::Http => get(stream, request(80)?).await?,
        Protocol::Https => {
            let tls = Tls::new(&TlsOptions {
                skip_verify: check.skip_verify,
                ..TlsOptions::default()
            });
            get(
                tls.map_err(io::Error::other)?.connect(host, stream).await?,
                request(443)?,
            )
            .await?
        }
    };
    // Without its headers a healthy server may refuse in any way.
    // Only a gateway's word that nothing is behind it counts.
    let passes = if withholds_headers(target) {
        !matches!(status, 502..=504)
    } else {
        matches!(status, 200..400)
    };
    if passes {
        Ok(())
    } else {
        Err(io::Error::other(format!("HTTP status {status}")))
    }
}

/// Returns the reply's status.
async fn get(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<String>,
) -> io::Result<u16> {
    let handshake = hyper::client::conn::http1::Builder::new()
        .max_buf_size(MAX_HEAD_BYTES)
        .handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
    let mut reply = std::pin::pin!(sender.send_request(request));
    let reply = tokio::select! {
        reply = &mut reply => reply,
        // A connection that ends hands over its reply or its error first.
        _ = connection => reply.await,
    };
    Ok(reply.map_err(io::Error::other)?.status().as_u16())
}
