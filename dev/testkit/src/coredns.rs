use std::net::SocketAddr;

use crate::{Port, Process, Program, Scratch, dns, tool};

/// CoreDNS. Its working folder is [`CoreDns::files`].
pub struct CoreDns {
    process: Process,
    port: Port,
    files: Scratch,
}

impl CoreDns {
    /// Starts it with one server block for every name, bound to loopback, that holds `plugins`.
    pub async fn start(plugins: &str) -> Self {
        Self::with_corefile(
            &format!(".:{{port}} {{\nbind 127.0.0.1\n{plugins}\n}}\n"),
            &[],
        )
        .await
    }

    /// Starts it with a whole Corefile, in which `{port}` stands for its port and `{dir}` for its
    /// folder. `extra_files` are names and contents. Each server block must say `bind 127.0.0.1`.
    pub async fn with_corefile(corefile: &str, extra_files: &[(&str, &str)]) -> Self {
        let port = Port::reserve();
        let files = Scratch::new();
        for (name, contents) in extra_files {
            files.write(name, contents);
        }
        let number = port.number().to_string();
        files.write(
            "Corefile",
            corefile
                .replace("{port}", &number)
                .replace("{dir}", &files.path().to_string_lossy()),
        );
        let process = Program::new(tool("coredns"))
            .args(["-dns.port", &number])
            .current_dir(files.path())
            .start();
        let coredns = Self {
            process,
            port,
            files,
        };
        coredns.wait_until_up().await;
        coredns
    }

    pub fn dns_address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn files(&self) -> &Scratch {
        &self.files
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    pub fn stop(&self) {
        self.process.kill();
    }

    pub async fn restart(&mut self) {
        self.process.restart();
        self.wait_until_up().await;
    }

    /// See [`dns::answers`].
    pub async fn answers(&self, name: &str, kind: &str) -> Vec<String> {
        dns::answers(self.dns_address(), name, kind).await
    }

    async fn wait_until_up(&self) {
        self.process
            .came_up(|| dns::query(self.dns_address(), "up.invalid", "A"))
            .await;
    }
}
