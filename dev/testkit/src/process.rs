use std::ffi::{OsStr, OsString};
use std::fmt::Debug;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::Pid;
pub use rustix::process::Signal;

use crate::scratch::LastWill;
use crate::wait::within;
use crate::{DEADLINE, Port, Scratch, eventually, http, until};

const LOG_LINES_ON_FAILURE: usize = 40;

/// Variables that could point a program at the developer's own cluster, cloud account or proxy.
const HIDDEN_PREFIXES: [&str; 13] = [
    "EXTERNAL_DNS_",
    "KUBERNETES_",
    "AWS_",
    "AZURE_",
    "GOOGLE_",
    "CF_",
    "CLOUDFLARE_",
    "IDENTITY_",
    "ETCD",
    "HELM_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
];

/// A command line. Clone it to start the same program again.
#[derive(Debug, Clone)]
pub struct Program {
    path: PathBuf,
    arguments: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    folder: Option<PathBuf>,
    input: Vec<u8>,
    http: Option<Arc<Port>>,
}

impl Program {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            arguments: vec![],
            variables: vec![],
            folder: None,
            input: vec![],
            http: None,
        }
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(
            arguments
                .into_iter()
                .map(|argument| argument.as_ref().to_owned()),
        );
        self
    }

    /// Adds `flag=PATH`.
    pub fn path_flag(self, flag: &str, path: impl AsRef<Path>) -> Self {
        self.arg(format!("{flag}={}", path.as_ref().display()))
    }

    /// Reserves a port for [`Process::get`], and adds `flag=127.0.0.1:PORT`.
    pub fn http_flag(mut self, flag: &str) -> Self {
        let port = self.http.insert(Arc::new(Port::reserve()));
        let argument = format!("{flag}={port}");
        self.arg(argument)
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables
            .push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    pub fn current_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    pub fn start(&self) -> Process {
        let files = Scratch::new();
        let child = self.command(&files).spawn();
        let child =
            child.unwrap_or_else(|error| panic!("cannot start {}: {error}", self.path.display()));
        let will = LastWill::new(r#"kill -9 "$1""#, child.id().to_string());
        Process {
            program: self.clone(),
            child: Mutex::new(child),
            will: Mutex::new(Some(will)),
            files,
        }
    }

    /// Runs the program to its end.
    pub async fn run(&self) -> Finished {
        self.start().wait().await
    }

    fn command(&self, files: &Scratch) -> Command {
        let mut command = Command::new(&self.path);
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if HIDDEN_PREFIXES
                .iter()
                .any(|prefix| upper.starts_with(prefix))
            {
                command.env_remove(name);
            }
        }
        command
            .env("HOME", files.path())
            .env_remove("KUBECONFIG")
            .env("AWS_EC2_METADATA_DISABLED", "true");
        command.args(&self.arguments).envs(self.variables.clone());
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        let output = |name| File::create(files.path().join(name)).expect("a log file");
        let input = File::open(files.write("stdin", &self.input)).expect("an input file");
        command
            .stdin(input)
            .stdout(output("stdout"))
            .stderr(output("stderr"));
        command
    }
}

/// A running program, killed on drop.
pub struct Process {
    program: Program,
    child: Mutex<Child>,
    will: Mutex<Option<LastWill>>,
    files: Scratch,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.lock().id()
    }

    pub fn stdout(&self) -> String {
        self.files.read("stdout")
    }

    pub fn stderr(&self) -> String {
        self.files.read("stderr")
    }

    /// Everything printed so far: standard output, then standard error.
    pub fn log(&self) -> String {
        self.stdout() + &self.stderr()
    }

    /// Waits for a line that contains `text`, and returns it.
    pub async fn wait_for_log(&self, text: &str) -> String {
        let find = || async {
            self.log()
                .lines()
                .find(|line| line.contains(text))
                .map(str::to_owned)
                .ok_or("none")
        };
        eventually(&format!("a log line with {text:?}"), find).await
    }

    pub fn is_running(&self) -> bool {
        self.status().is_none()
    }

    pub fn signal(&self, signal: Signal) {
        assert!(self.is_running(), "{} has already ended", self.name());
        rustix::process::kill_process(Pid::from_child(&self.child.lock()), signal)
            .expect("the signal is sent");
    }

    /// Sends SIGTERM and waits for the end.
    pub async fn terminate(&self) -> Finished {
        self.signal(Signal::TERM);
        self.wait().await
    }

    /// Sends SIGKILL, unless the program has ended.
    pub fn kill(&self) {
        self.will.lock().take();
        let mut child = self.child.lock();
        let _ = child.kill();
        let _ = child.wait();
    }

    /// Kills the program and starts it again, with an empty log.
    pub fn restart(&mut self) {
        self.kill();
        *self = self.program.start();
    }

    pub async fn wait(&self) -> Finished {
        let status = eventually(&format!("{} ends", self.name()), || async {
            self.status().ok_or("running")
        })
        .await;
        Finished {
            code: status.code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }

    /// `http://127.0.0.1:PORT`, from [`Program::http_flag`].
    pub fn url(&self) -> String {
        self.program
            .http
            .as_ref()
            .expect("the program was given an `http_flag`")
            .url()
    }

    /// See [`http::get`].
    pub async fn get(&self, path: &str) -> (u16, String) {
        http::get(&format!("{}{path}", self.url())).await
    }

    /// Waits for `/readyz` to answer 200.
    pub async fn ready(&self) {
        self.came_up(|| async {
            Some(self.get("/readyz").await)
                .filter(|reply| reply.0 != 200)
                .map_or(Ok(()), Err)
        })
        .await;
    }

    /// The sum of the samples in `/metrics` called `name` whose labels contain each of `labels`,
    /// such as `zone="a"`.
    pub async fn metric(&self, name: &str, labels: &[&str]) -> Option<f64> {
        let (_, page) = until(
            "/metrics answers",
            || self.get("/metrics"),
            |reply| reply.0 == 200,
        )
        .await;
        page.lines()
            .filter(|line| {
                line.strip_prefix(name)
                    .is_some_and(|rest| rest.starts_with(['{', ' ']))
            })
            .filter(|line| labels.iter().all(|label| line.contains(label)))
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .reduce(|sum, sample| sum + sample)
    }

    /// Waits for `probe` to succeed, and fails at once if the program ends instead.
    pub async fn came_up<T, E: Debug, F: Future<Output = Result<T, E>>>(
        &self,
        mut probe: impl FnMut() -> F,
    ) -> T {
        within(DEADLINE * 3, &format!("{} comes up", self.name()), || {
            assert!(self.is_running(), "{} ended while starting", self.name());
            probe()
        })
        .await
    }

    fn status(&self) -> Option<ExitStatus> {
        let status = self.child.lock().try_wait().expect("the child's status");
        // Its id may now be given to somebody else's process.
        status.inspect(|_| drop(self.will.lock().take()))
    }

    fn name(&self) -> String {
        self.program
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            // A server's log is rarely where the fault is.
            let wanted = if self.name().contains("zonewright") {
                LOG_LINES_ON_FAILURE
            } else {
                6
            };
            let tail = lines[lines.len().saturating_sub(wanted)..].join("\n");
            eprintln!("---- end of the log of {} ----\n{tail}", self.name());
        }
    }
}

/// What a program left. `code` is `None` if a signal ended it.
#[derive(Debug, Clone)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// Asserts success, and returns standard output.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(
            self.succeeded(),
            "exit code {:?}\n{}{}",
            self.code,
            self.stdout,
            self.stderr
        );
        self.stdout
    }

    /// Asserts an exit code other than 0, and returns standard error.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(
            self.code.is_some_and(|code| code != 0),
            "exit code {:?}\n{}{}",
            self.code,
            self.stdout,
            self.stderr
        );
        self.stderr
    }
}
