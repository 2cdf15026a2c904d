//! Sockets, and the threads and tasks that serve them.

mod tcp;
mod udp;

use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use socket2::{Domain, Socket, Type};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::wire::Rcode;
use crate::{Builtin, Responder, Transport};

const MAX_UDP_THREADS: usize = 4;
/// Holds a burst while a batch of changes is applied. The kernel may grant less.
const RECEIVE_BUFFER_BYTES: usize = 4 << 20;
const TCP_BACKLOG: i32 = 1024;
const FREE_PORT_TRIES: usize = 32;

type Replies = Family<[(&'static str, String); 2], Counter>;

/// Bounds on TCP clients.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Past this, the oldest connection is closed, so that idle clients cannot lock others out.
    pub tcp_connections: usize,
    /// How long a client has to send a whole query and take its reply.
    pub tcp_idle: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            tcp_connections: 256,
            tcp_idle: Duration::from_secs(10),
        }
    }
}

/// A UDP and a TCP socket on one address.
pub struct Sockets {
    udp: UdpSocket,
    tcp: TcpListener,
}

impl Sockets {
    /// Port 0 takes a port that is free for both. `[::]` takes IPv4 too.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let mut retries = if address.port() == 0 {
            FREE_PORT_TRIES
        } else {
            0
        };
        loop {
            match Self::bind_once(address) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse && retries > 0 => {
                    retries -= 1
                }
                result => return result,
            }
        }
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }

    fn bind_once(address: SocketAddr) -> io::Result<Self> {
        let open = |kind| {
            let socket = Socket::new(Domain::for_address(address), kind, None)?;
            if address.is_ipv6() {
                socket.set_only_v6(false)?;
            }
            socket.set_nonblocking(true).map(|()| socket)
        };
        let tcp = open(Type::STREAM)?;
        tcp.set_reuse_address(true)?;
        tcp.bind(&address.into())?;
        tcp.listen(TCP_BACKLOG)?;
        let udp = open(Type::DGRAM)?;
        // Some systems refuse a size over their limit instead of capping it; their default will do.
        let _ = udp.set_recv_buffer_size(RECEIVE_BUFFER_BYTES);
        udp.bind(&tcp.local_addr()?)?;
        Ok(Self {
            udp: udp.into(),
            tcp: tcp.into(),
        })
    }
}

/// A running server. Dropping it stops it.
pub struct Server {
    address: SocketAddr,
    replies: Replies,
    _running: DropGuard,
}

impl Server {
    /// Starts answering for `zones`, and logs the address. Needs a tokio runtime.
    pub fn start(sockets: Sockets, zones: &Builtin) -> io::Result<Self> {
        Self::start_with(sockets, zones, Limits::default())
    }

    pub fn start_with(sockets: Sockets, zones: &Builtin, limits: Limits) -> io::Result<Self> {
        let address = sockets.address()?;
        let replies = Replies::default();
        let stop = CancellationToken::new();
        let running = stop.clone().drop_guard();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        for _ in 0..(cores / 2).clamp(1, MAX_UDP_THREADS) {
            let service = Service::new(zones, Transport::Udp, &replies);
            udp::spawn(sockets.udp.try_clone()?, service, stop.clone())?;
        }
        let listener = tokio::net::TcpListener::from_std(sockets.tcp)?;
        tokio::spawn(stop.run_until_cancelled_owned(tcp::accept(
            listener,
            Service::new(zones, Transport::Tcp, &replies),
            limits,
        )));
        tracing::info!(%address, "serving DNS");
        Ok(Self {
            address,
            replies,
            _running: running,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        registry.register(
            "zonewright_dns_replies",
            "Replies of the built-in name server",
            self.replies.clone(),
        );
    }
}

/// What the listeners of one transport share.
#[derive(Clone)]
struct Service {
    zones: Builtin,
    transport: Transport,
    /// Looked up in advance, since a family takes a lock and a hash for each use.
    counters: Arc<[(Rcode, Counter)]>,
}

impl Service {
    fn new(zones: &Builtin, transport: Transport, replies: &Replies) -> Self {
        let counters = Rcode::ALL.map(|rcode| {
            let labels = [
                ("transport", format!("{transport:?}").to_lowercase()),
                ("rcode", format!("{rcode:?}").to_uppercase()),
            ];
            (rcode, replies.get_or_create(&labels).clone())
        });
        Self {
            zones: zones.clone(),
            transport,
            counters: counters.into(),
        }
    }

    fn responder(&self) -> Responder {
        Responder::new(&self.zones, self.transport)
    }

    fn respond<'a>(
        &self,
        responder: &'a mut Responder,
        packet: &[u8],
        from: SocketAddr,
    ) -> Option<&'a [u8]> {
        let (reply, rcode) = responder.respond_with_code(packet, Some(from.ip()))?;
        if let Some((_, counter)) = self.counters.iter().find(|(counted, _)| *counted == rcode) {
            counter.inc();
        }
        Some(reply)
    }
}
