//! Arguments, `@file`s and variables.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;

use zonewright_core::{decode_text, excerpt};

use crate::{Error, Flag, Given, Group, Shape};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Also stops a file that names itself.
const MAX_FILES: usize = 32;

/// Reads `arguments`, then `variable` for each flag that they leave out, and checks every value.
pub fn parse(
    groups: &[&'static Group],
    arguments: impl IntoIterator<Item = String>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Given, Error> {
    let flags: Vec<&Flag> = groups.iter().flat_map(|group| group.flags).collect();
    let mut values = read_arguments(&flags, expand_files(arguments)?)?;
    for flag in flags {
        if let Some(texts) = values.get(flag.field) {
            check(flag, texts).map_err(|why| Error(format!("--{}: {why}", flag.name())))?;
        } else if let Some(text) = variable(&flag.variable()).filter(|text| !text.is_empty()) {
            let texts = if flag.shape == Shape::List {
                text.lines().map(str::to_owned).collect()
            } else {
                vec![text]
            };
            check(flag, &texts).map_err(|why| Error(format!("{}: {why}", flag.variable())))?;
            values.insert(flag.field, texts);
        }
    }
    Ok(Given {
        groups: groups.to_vec(),
        values,
    })
}

fn check(flag: &Flag, texts: &[String]) -> Result<(), String> {
    let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
    // Empty is a choice only where leaving the flag out means the same.
    let allowed =
        |text: &str| flag.choices.contains(&text) || (text.is_empty() && flag.default.is_empty());
    match texts
        .iter()
        .find(|text| !flag.choices.is_empty() && !allowed(text))
    {
        Some(text) => Err(format!(
            "{:?} is not one of {}",
            excerpt(text),
            flag.choices.join(", ")
        )),
        None => (flag.check)(&texts),
    }
}

fn expand_files(arguments: impl IntoIterator<Item = String>) -> Result<Vec<String>, Error> {
    let mut waiting: Vec<String> = arguments.into_iter().collect();
    waiting.reverse();
    let mut expanded = Vec::<String>::new();
    let mut files = 0;
    while let Some(argument) = waiting.pop() {
        let Some(path) = argument.strip_prefix('@') else {
            expanded.push(argument);
            continue;
        };
        files += 1;
        if files > MAX_FILES {
            return Err(Error(format!(
                "over {MAX_FILES} @files were named; does one name itself?"
            )));
        }
        // After a flag with no value yet, this may be a secret that happens to start with @.
        let shown = match expanded
            .last()
            .filter(|last| last.starts_with("--") && !last.contains('='))
        {
            Some(flag) => format!("the @file after {}", excerpt(flag)),
            None => format!("@{}", excerpt(path)),
        };
        let text = read_file(path).map_err(|why| Error(format!("cannot read {shown}: {why}")))?;
        let lines = text.split(['\r', '\n']).map(str::trim);
        waiting.extend(
            lines
                .filter(|line| !line.starts_with('#') && !line.is_empty())
                .rev()
                .map(str::to_owned),
        );
    }
    Ok(expanded)
}

fn read_file(path: &str) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(std::io::Error::other("it is over 1 MiB; check the path"));
    }
    decode_text(&bytes)
        .map(String::from)
        .map_err(|_| std::io::Error::other("it is not text; save it as UTF-8"))
}

fn read_arguments(
    flags: &[&Flag],
    arguments: Vec<String>,
) -> Result<BTreeMap<&'static str, Vec<String>>, Error> {
    let mut values = BTreeMap::<_, Vec<String>>::new();
    let mut arguments = arguments.into_iter().peekable();
    let mut place = "at the start".to_owned();
    while let Some(argument) = arguments.next() {
        if argument == "--" && arguments.peek().is_none() {
            break;
        }
        // A stray argument is not quoted: it may be half of a secret.
        let Some(long) = argument.strip_prefix("--").filter(|long| !long.is_empty()) else {
            return Err(Error(format!(
                "unexpected argument {place}; flags are written --name or --name=value"
            )));
        };
        let (name, inline) = long
            .split_once('=')
            .map_or((long, None), |(name, value)| (name, Some(value)));
        let (flag, negated) = find(flags, name)?;
        let name = flag.name();
        let value = match (flag.shape, inline) {
            (Shape::Switch, None) => (!negated).to_string(),
            (Shape::Switch, Some(_)) => {
                return Err(Error(format!(
                    "--{name} takes no value; write --{name} or --no-{name}"
                )));
            }
            (_, Some(value)) => value.to_owned(),
            (_, None) => arguments
                .next_if(|next| !next.starts_with('-'))
                .ok_or_else(|| Error(format!("--{name} needs a value; write --{name}=VALUE")))?,
        };
        let texts = values.entry(flag.field).or_default();
        if flag.shape != Shape::List && !texts.is_empty() {
            return Err(Error(format!("--{name} cannot be repeated")));
        }
        texts.push(value);
        place = format!("after --{name}");
    }
    Ok(values)
}

/// The flag, and whether it was written with `no-`.
fn find<'a>(flags: &[&'a Flag], name: &str) -> Result<(&'a Flag, bool), Error> {
    let named = |name: &str| flags.iter().copied().find(|flag| flag.name() == name);
    let negated = || {
        name.strip_prefix("no-")
            .and_then(named)
            .filter(|flag| flag.shape == Shape::Switch)
    };
    if let Some(found) = named(name)
        .map(|flag| (flag, false))
        .or_else(|| negated().map(|flag| (flag, true)))
    {
        return Ok(found);
    }
    // `--key secret` as one argument is a common slip in YAML lists and @files.
    let word = name
        .split(|character: char| !character.is_ascii_alphanumeric() && !"-_".contains(character))
        .next();
    let word = excerpt(word.unwrap_or_default());
    if named(&word).is_some() {
        return Err(Error(format!(
            "--{word} and its value are one argument; write --{word}=VALUE"
        )));
    }
    let closest = flags
        .iter()
        .map(|flag| (distance(&flag.name(), &word), flag.name()))
        .min();
    Err(Error(
        match closest.filter(|(distance, _)| *distance <= 3) {
            Some((_, closest)) => format!("unknown flag --{word}; did you mean --{closest}?"),
            None => format!("unknown flag --{word}; see --help"),
        },
    ))
}

/// How many single-byte edits turn one text into the other.
fn distance(from: &str, to: &str) -> usize {
    let mut row: Vec<usize> = (0..=to.len()).collect();
    for left in from.bytes() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (at, right) in to.bytes().enumerate() {
            let best = (diagonal + usize::from(left != right))
                .min(row[at] + 1)
                .min(row[at + 1] + 1);
            diagonal = std::mem::replace(&mut row[at + 1], best);
        }
    }
    row[to.len()]
}
