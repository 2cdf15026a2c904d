use std::fmt;
use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

/// Below the ephemeral ranges of Linux and macOS, so no outgoing connection takes a port while its
/// server is stopped.
const RANGE: Range<u16> = 12_000..30_000;

/// A loopback port, free for TCP and UDP, that no other test gets while this value lives. Displays
/// as `127.0.0.1:N`.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    _lock: File,
}

impl Port {
    pub fn reserve() -> Self {
        let locks = std::env::temp_dir().join(format!(
            "zonewright-ports-{}",
            rustix::process::getuid().as_raw()
        ));
        fs::create_dir_all(&locks).expect("a folder for port locks");
        let try_reserve = |number: u16| {
            let lock = File::create(locks.join(number.to_string())).ok()?;
            lock.try_lock().ok()?;
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
            is_free(address).then_some(Self {
                address,
                _lock: lock,
            })
        };
        (0..1000)
            .find_map(|_| try_reserve(fastrand::u16(RANGE)))
            .expect("a free loopback port")
    }

    pub fn number(&self) -> u16 {
        self.address.port()
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

fn is_free(address: SocketAddr) -> bool {
    TcpListener::bind(address).is_ok() && UdpSocket::bind(address).is_ok()
}

impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(formatter)
    }
}
