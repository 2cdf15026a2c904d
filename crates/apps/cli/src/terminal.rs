//! Results go to stdout, as text or JSON. Progress, warnings and questions go to stderr.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind, IsTerminal, Write};

use anyhow::Context;
use serde::Serialize;
use zonewright_status::{Text, printable};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    #[value(alias = "yaml")]
    Text,
    Json,
    /// For a pull request's comment; only from plan
    Markdown,
}

#[derive(Clone, Copy)]
pub struct Terminal {
    pub format: Format,
    pub colour: bool,
}

impl Terminal {
    pub fn show(self, json: &impl Serialize, draw: impl FnOnce(&mut Text)) -> anyhow::Result<()> {
        if self.format == Format::Json {
            return print(&(serde_json::to_string_pretty(json)? + "\n"));
        }
        let mut text = self.text();
        draw(&mut text);
        print(&text.written)
    }

    pub fn text(self) -> Text {
        Text::new(self.colour)
    }
}

/// Whoever read stdout has stopped, as `head` does.
#[derive(Debug)]
pub struct ReaderLeft;

impl Display for ReaderLeft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("stdout is closed")
    }
}

impl std::error::Error for ReaderLeft {}

/// A reader that leaves early does not change the exit code.
pub fn print(text: &str) -> anyhow::Result<()> {
    stream(text).or_else(|error| {
        if error.is::<ReaderLeft>() {
            Ok(())
        } else {
            Err(error)
        }
    })
}

/// Prints a part of output that would not end by itself.
pub fn stream(text: &str) -> anyhow::Result<()> {
    progress("");
    match io::stdout()
        .write_all(text.as_bytes())
        .and_then(|()| io::stdout().flush())
    {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(ReaderLeft.into()),
        written => written.context("cannot write to stdout"),
    }
}

/// Replaces the line that says what is being done, on a terminal only.
pub fn progress(doing: impl Display) {
    if io::stderr().is_terminal()
        && std::env::var_os("TERM").is_none_or(|terminal| terminal != "dumb")
    {
        let _ = write!(io::stderr(), "\r\x1b[K{}", printable(&doing.to_string()));
    }
}

pub fn warn(message: impl Display) {
    progress("");
    let _ = writeln!(io::stderr(), "{}", printable(&message.to_string()));
}

/// Without a terminal to ask on, the answer is no.
pub async fn confirm(question: &str) -> anyhow::Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    let _ = write!(io::stderr(), "{question} Type yes to go ahead: ");
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose()).await??;
    Ok(answer.is_some_and(|answer| answer.trim().eq_ignore_ascii_case("yes")))
}
