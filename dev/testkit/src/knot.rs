//! Knot DNS, as a second server for RFC 2136.

use std::net::SocketAddr;

use crate::{Port, Process, Program, Scratch, TsigKey, dns, tool};

pub struct Knot {
    _process: Process,
    port: Port,
    key: TsigKey,
    _files: Scratch,
}

impl Knot {
    /// Serves `zone` to one key, whose updates are limited by these further settings of its ACL.
    pub async fn start(zone: &str, limits: &[&str]) -> Self {
        let port = Port::reserve();
        let files = Scratch::new();
        let key = TsigKey::new("test-key", "hmac-sha256");
        let soa = "@ 3600 SOA ns.example.net. hostmaster.example.net. 1 3600 600 86400 60";
        files.write(
            &format!("{zone}.zone"),
            format!("{soa}\n@ 3600 NS ns.example.net.\n"),
        );
        let folder = files.path().display();
        let lines = [
            format!(
                "server:\n  rundir: {folder}\n  listen: 127.0.0.1@{}",
                port.number()
            ),
            format!("database:\n  storage: {folder}"),
            format!(
                "key:\n  - id: {}\n    algorithm: {}\n    secret: {}",
                key.name, key.algorithm, key.secret
            ),
            format!(
                "acl:\n  - id: read\n    key: {}\n    action: transfer",
                key.name
            ),
            format!("  - id: write\n    key: {}\n    action: update", key.name),
            limits
                .iter()
                .map(|limit| format!("    {limit}\n"))
                .collect(),
            format!("zone:\n  - domain: {zone}\n    storage: {folder}\n    acl: [read, write]\n"),
        ];
        let config = files.write("knot.conf", lines.join("\n"));
        let process = Program::new(tool("knotd")).arg("-c").arg(config).start();
        let has_the_zone = || async {
            let reply = dns::query(port.address(), zone, "SOA")
                .await
                .map_err(|error| error.to_string())?;
            if reply.answers.is_empty() {
                Err("no SOA yet".to_owned())
            } else {
                Ok(())
            }
        };
        crate::eventually("Knot serves its zone", has_the_zone).await;
        Self {
            _process: process,
            port,
            key,
            _files: files,
        }
    }

    pub fn dns_address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn key(&self) -> &TsigKey {
        &self.key
    }
}
