//! Unbound, as a resolver that knows only the servers that a test gives it.

use std::net::SocketAddr;

use crate::{Port, Process, Program, Scratch, dns, tool};

pub struct Unbound {
    _process: Process,
    port: Port,
    _files: Scratch,
}

impl Unbound {
    /// Looks each zone up at its server, caches nothing, and sends no packet beyond loopback.
    pub async fn start(zones: &[(&str, SocketAddr)]) -> Self {
        let port = Port::reserve();
        let files = Scratch::new();
        let settings = [
            &format!("port: {}", port.number()),
            &format!("directory: {}", files.path().display()),
            "interface: 127.0.0.1",
            "outgoing-interface: 127.0.0.1",
            "do-ip6: no",
            "do-not-query-localhost: no",
            "do-not-query-address: 128.0.0.0/1",
            "username: \"\"",
            "chroot: \"\"",
            "pidfile: \"\"",
            "use-syslog: no",
            "module-config: iterator",
            "cache-max-ttl: 0",
            "cache-max-negative-ttl: 0",
            "local-zone: . refuse",
        ];
        let mut config = format!("server:\n  {}\n", settings.join("\n  "));
        for (zone, server) in zones {
            let address = format!("{}@{}", server.ip(), server.port());
            config += &format!(
                "server:\n  local-zone: {zone} transparent\nstub-zone:\n  name: {zone}\n  stub-addr: {address}\n"
            );
        }
        // In place of the root hints, so that a name outside the zones goes nowhere else.
        let (_, first) = zones[0];
        config += &format!(
            "stub-zone:\n  name: .\n  stub-addr: {}@{}\n",
            first.ip(),
            first.port()
        );
        let config = files.write("unbound.conf", config);
        let process = Program::new(tool("unbound"))
            .args(["-d", "-c"])
            .arg(config)
            .start();
        crate::eventually("Unbound answers", || {
            dns::query(port.address(), "localhost", "A")
        })
        .await;
        Self {
            _process: process,
            port,
            _files: files,
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// Whether a client that asks for the name's addresses gets any.
    pub async fn resolves(&self, name: &str) -> bool {
        let mut question = dns::question(name, "A");
        question.metadata.recursion_desired = true;
        let reply = crate::eventually("Unbound replies", || {
            dns::over_udp(self.address(), &question)
        })
        .await;
        dns::lines(&reply.answers)
            .iter()
            .any(|line| line.contains(" A "))
    }
}
