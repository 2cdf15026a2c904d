use std::fmt::Write;
use std::net::SocketAddr;

use data_encoding::BASE64;

use crate::dns::{self, ResponseCode, absolute, closest_zone, fields};
use crate::{Certificates, Port, Process, Program, Scratch, tool};

/// A shared secret for signing updates and transfers.
#[derive(Debug, Clone)]
pub struct TsigKey {
    pub name: String,
    pub algorithm: String,
    /// In base64.
    pub secret: String,
}

impl TsigKey {
    /// A key with a random secret. `algorithm` is as BIND spells it: `hmac-sha256`.
    pub fn new(name: &str, algorithm: &str) -> Self {
        let secret: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..))
            .take(32)
            .collect();
        Self {
            name: name.to_owned(),
            algorithm: algorithm.to_owned(),
            secret: BASE64.encode(&secret),
        }
    }

    fn argument(&self) -> String {
        format!("-y{}:{}:{}", self.algorithm, self.name, self.secret)
    }
}

pub struct BindBuilder {
    keys: Vec<TsigKey>,
    zones: Vec<(String, Option<String>)>,
    options: String,
    tls: Option<(Port, Certificates)>,
}

impl BindBuilder {
    /// Adds a key that may do what [`Bind::key`] may.
    pub fn key(mut self, key: TsigKey) -> Self {
        self.keys.push(key);
        self
    }

    /// Adds a zone that every key, and nobody else, may update and transfer.
    pub fn zone(mut self, zone: &str) -> Self {
        self.zones.push((absolute(zone), None));
        self
    }

    /// Adds a zone with statements of its own, such as `allow-update { localhost; };`, in place of
    /// ours.
    pub fn zone_with(mut self, zone: &str, statements: &str) -> Self {
        self.zones
            .push((absolute(zone), Some(statements.to_owned())));
        self
    }

    /// Adds statements to the `options` block.
    pub fn options(mut self, statements: &str) -> Self {
        self.options.push_str(statements);
        self
    }

    /// Also listens for DNS over TLS.
    pub fn tls(mut self) -> Self {
        self.tls = Some((Port::reserve(), Certificates::new()));
        self
    }

    pub async fn start(self) -> Bind {
        let port = Port::reserve();
        let files = Scratch::new();
        for (zone, _) in &self.zones {
            let soa = "@ 3600 SOA ns.example.net. hostmaster.example.net. 1 3600 600 86400 60";
            files.write(
                &format!("{zone}db"),
                format!("{soa}\n@ 3600 NS ns.example.net.\n"),
            );
        }
        let config = files.write("named.conf", self.config(&port, &files));
        let process = Program::new(tool("named"))
            .args(["-g", "-4", "-n", "1", "-c"])
            .arg(config)
            .start();
        let zones = self.zones.into_iter().map(|(zone, _)| zone).collect();
        let bind = Bind {
            process,
            port,
            keys: self.keys,
            zones,
            tls: self.tls,
            _files: files,
        };
        bind.wait_until_up().await;
        bind
    }

    fn config(&self, port: &Port, files: &Scratch) -> String {
        let mut config = String::from("controls { };\n");
        let mut listeners = format!("listen-on port {} {{ 127.0.0.1; }};", port.number());
        if let Some((
            port,
            Certificates {
                key, certificate, ..
            },
        )) = &self.tls
        {
            let _ = writeln!(
                config,
                "tls served {{ key-file {key:?}; cert-file {certificate:?}; }};"
            );
            let _ = write!(
                listeners,
                " listen-on port {} tls served {{ 127.0.0.1; }};",
                port.number()
            );
        }
        let _ = writeln!(
            config,
            "options {{ directory {:?}; {listeners} listen-on-v6 {{ none; }}; pid-file none; session-keyfile none;\n\
             recursion no; notify no; dnssec-validation no; max-cache-size 2m; {} }};",
            files.path(),
            self.options,
        );
        let mut holders = String::new();
        for TsigKey {
            name,
            algorithm,
            secret,
        } in &self.keys
        {
            let _ = writeln!(
                config,
                "key {name:?} {{ algorithm {algorithm}; secret {secret:?}; }};"
            );
            let _ = write!(holders, "key {name:?}; ");
        }
        let by_key = format!("allow-update {{ {holders}}}; allow-transfer {{ {holders}}};");
        for (zone, statements) in &self.zones {
            let statements = statements.as_ref().unwrap_or(&by_key);
            let role = if statements.starts_with("type ") {
                ""
            } else {
                "type primary;"
            };
            let _ = writeln!(
                config,
                "zone {zone:?} {{ {role} file \"{zone}db\"; {statements} }};"
            );
        }
        config
    }
}

/// BIND as a primary that takes dynamic updates. We read and write it with its own `dig` and
/// `nsupdate`.
pub struct Bind {
    process: Process,
    port: Port,
    keys: Vec<TsigKey>,
    zones: Vec<String>,
    tls: Option<(Port, Certificates)>,
    _files: Scratch,
}

impl Bind {
    /// Starts it with these empty zones.
    pub async fn start(zones: &[&str]) -> Self {
        zones
            .iter()
            .fold(Self::builder(), |builder, zone| builder.zone(zone))
            .start()
            .await
    }

    pub fn builder() -> BindBuilder {
        let keys = vec![TsigKey::new("test-key", "hmac-sha256")];
        BindBuilder {
            keys,
            zones: vec![],
            options: String::new(),
            tls: None,
        }
    }

    /// `test-key`, which is always there.
    pub fn key(&self) -> &TsigKey {
        &self.keys[0]
    }

    pub fn dns_address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn tls_address(&self) -> SocketAddr {
        self.tls
            .as_ref()
            .expect("BIND was started with `tls`")
            .0
            .address()
    }

    pub fn certificates(&self) -> &Certificates {
        &self.tls.as_ref().expect("BIND was started with `tls`").1
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    pub fn stop(&self) {
        self.process.kill();
    }

    /// Starts it again, with its data and ports.
    pub async fn restart(&mut self) {
        self.process.restart();
        self.wait_until_up().await;
    }

    /// Writes records, each into the closest zone, replacing the set of that name and type.
    pub async fn put(&self, lines: &[impl AsRef<str>]) {
        for zone in &self.zones {
            let mut deletes = String::new();
            let mut adds = String::new();
            for [name, ttl, kind, data] in lines.iter().map(|line| fields(line.as_ref())) {
                if closest_zone(&self.zones, name) == zone {
                    let _ = writeln!(deletes, "update delete {name} {kind}");
                    let _ = writeln!(adds, "update add {name} {ttl} {kind} {data}");
                }
            }
            if !adds.is_empty() {
                self.update(zone, &(deletes + &adds)).await;
            }
        }
    }

    /// Removes a record set from the closest zone.
    pub async fn remove(&self, name: &str, kind: &str) {
        self.update(
            closest_zone(&self.zones, name),
            &format!("update delete {name} {kind}"),
        )
        .await;
    }

    /// Sends one update, written as `nsupdate` commands.
    pub async fn update(&self, zone: &str, commands: &str) {
        let script = format!(
            "server 127.0.0.1 {}\nzone {zone}\n{}\nsend\n",
            self.port.number(),
            commands.trim_end()
        );
        Program::new(tool("nsupdate"))
            .args(["-v", &self.key().argument()])
            .stdin(script)
            .run()
            .await
            .success();
    }

    /// Every record of the zone but its own SOA and NS, sorted.
    pub async fn records(&self, zone: &str) -> Vec<String> {
        let apex = absolute(zone);
        let port = self.port.number().to_string();
        let dig = Program::new(tool("dig")).args([
            "@127.0.0.1",
            "-p",
            &port,
            &self.key().argument(),
            &apex,
            "AXFR",
        ]);
        let transfer = dig
            .args(["+noall", "+answer", "+noclass", "+nosplit"])
            .run()
            .await
            .success();
        assert!(
            transfer.contains("SOA"),
            "the transfer of {zone} failed: {transfer}"
        );
        let is_frame =
            |line: &str| matches!(fields(line), [name, _, "SOA" | "NS", _] if name == apex);
        let mut lines: Vec<_> = transfer
            .lines()
            .map(single_spaced)
            .filter(|line| !is_frame(line))
            .collect();
        lines.sort();
        lines
    }

    /// See [`dns::answers`].
    pub async fn answers(&self, name: &str, kind: &str) -> Vec<String> {
        dns::answers(self.dns_address(), name, kind).await
    }

    async fn wait_until_up(&self) {
        for zone in &self.zones {
            let loaded = || async {
                let reply = dns::over_tcp(self.dns_address(), &dns::question(zone, "SOA")).await;
                let code = reply
                    .map_err(|error| error.to_string())?
                    .metadata
                    .response_code;
                if code == ResponseCode::NoError {
                    Ok(())
                } else {
                    Err(code.to_string())
                }
            };
            self.process.came_up(loaded).await;
        }
    }
}

/// Takes out the padding between a record's first four fields.
fn single_spaced(line: &str) -> String {
    let mut tidy = String::new();
    let mut rest = line;
    for _ in 0..3 {
        let (field, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let _ = write!(tidy, "{field} ");
        rest = after.trim_start();
    }
    tidy + rest
}
