//! Reads zone files as BIND and dig write them, and as Cloudflare and Route 53 (through cli53)
//! export them.

mod entry;
mod generate;
mod settings;
mod value;

use std::collections::BTreeMap;
use std::fmt;

use zonewright_core::{Name, Properties, Rdata, RecordSet, RecordType, excerpt};

use self::entry::{Entries, Entry};
use self::settings::Settings;

pub const MAX_FILE_BYTES: usize = 64 << 20;
/// Those that are left out count too.
pub const MAX_RECORDS: usize = 1_000_000;
/// The most records that the `$GENERATE` lines of one file may make.
pub const MAX_GENERATED: u32 = 65_536;
/// Reading stops after this many invalid lines.
pub const MAX_PROBLEMS: usize = 100;

#[derive(Debug, Default)]
pub struct ZoneFile {
    /// As given, else the owner of the SOA, else the first `$ORIGIN`.
    pub apex: Option<Name>,
    /// The SOA first, then by name and type. A set has the TTL of its first record, as in BIND.
    pub sets: Vec<RecordSet>,
    /// Each line that is not in `sets`, until [`MAX_PROBLEMS`] are invalid.
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub line: usize,
    pub kind: ProblemKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProblemKind {
    /// The file is wrong here.
    Invalid,
    /// A proper record that we cannot represent.
    Unsupported,
    /// A DNSSEC record that the signer makes anew, so nothing is lost without it.
    Signature,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

/// A problem that does not know its line yet.
struct Fault(ProblemKind, String);

impl<T: Into<String>> From<T> for Fault {
    fn from(message: T) -> Self {
        Self(ProblemKind::Invalid, message.into())
    }
}

/// Reads every line that can be read. `apex` is needed only for a file that does not name its zone.
pub fn read(bytes: &[u8], apex: Option<&Name>) -> ZoneFile {
    let mut reader = Reader {
        apex: apex.cloned(),
        origin: apex.cloned(),
        ..Reader::default()
    };
    if bytes.len() > MAX_FILE_BYTES {
        reader.report(
            1,
            format!(
                "the file is over the limit of {} MiB; split the zone",
                MAX_FILE_BYTES >> 20
            )
            .into(),
        );
        return reader.finish();
    }
    let text = match zonewright_core::decode_text(bytes) {
        Ok(text) => text,
        // A zero byte shows UTF-16 that is damaged or has no byte order mark.
        Err(error) if bytes.contains(&0) => {
            let message = "this is not Unicode text, or is UTF-16 without a byte order mark; save \
                           the file as UTF-8";
            reader.report(error.line, message.into());
            return reader.finish();
        }
        Err(_) => escape_bytes(bytes).into(),
    };
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    reader.is_cloudflares = text.contains(settings::CLOUDFLARE_TAGS);
    for entry in Entries::new(&text) {
        if let Err(fault) = entry
            .fault
            .map_or_else(|| reader.take(&entry), |fault| Err(fault.into()))
        {
            reader.report(entry.line, fault);
        }
        if reader.invalid_lines >= MAX_PROBLEMS || reader.records > MAX_RECORDS {
            break;
        }
    }
    reader.finish()
}

/// Servers take a zone file's bytes as they are, so those that are not UTF-8 become escapes.
fn escape_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(bytes)
        .utf8_chunks()
    {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\\{byte:03}")));
    }
    text
}

#[derive(Default)]
struct Reader {
    apex: Option<Name>,
    first_origin: Option<Name>,
    origin: Option<Name>,
    /// The previous record's; nothing if that could not be read.
    owner: Option<Name>,
    default_ttl: Option<u32>,
    last_ttl: Option<u32>,
    /// In such a file, a record's comment is stored with it.
    is_cloudflares: bool,
    generated: u32,
    records: usize,
    sets: BTreeMap<(Name, RecordType), Gathered>,
    problems: Vec<Problem>,
    invalid_lines: usize,
}

struct Gathered {
    ttl: u32,
    /// Each with its line.
    values: Vec<(usize, Rdata)>,
    settings: Settings,
}

impl Reader {
    fn take(&mut self, entry: &Entry<'_>) -> Result<(), Fault> {
        let Some((first, rest)) = entry.words.split_first() else {
            return Ok(());
        };
        if entry.is_indented {
            return self.record(entry, &entry.words);
        }
        match (first.to_ascii_uppercase().as_str(), rest) {
            ("$ORIGIN", [origin]) => {
                // The first origin has nothing to be relative to, so its final dot may be left out.
                self.origin = Some(value::owner(
                    origin,
                    Some(self.base_for(origin).unwrap_or(&Name::root())),
                )?);
                self.first_origin = self.first_origin.take().or_else(|| self.origin.clone());
            }
            ("$TTL", [ttl]) => self.default_ttl = Some(value::ttl(ttl)?),
            ("$GENERATE", [range, template @ ..]) if !template.is_empty() => {
                self.generate(&Entry::at(entry.line), range, template)?
            }
            ("$INCLUDE", _) => {
                return Err("$INCLUDE is not followed; put that file's lines here".into());
            }
            (word, _) if word.starts_with('$') => {
                return Err(
                    "write $ORIGIN name, $TTL time or $GENERATE start-stop owner type value".into(),
                );
            }
            _ => self.owned_record(entry, first, rest)?,
        }
        Ok(())
    }

    /// What a relative `word` is completed with. Nothing for the zone's own name without its final
    /// dot.
    fn base_for(&self, word: &str) -> Option<&Name> {
        self.origin
            .as_ref()
            .filter(|origin| !origin.as_str().eq_ignore_ascii_case(word))
    }

    fn generate(&mut self, entry: &Entry<'_>, range: &str, template: &[&str]) -> Result<(), Fault> {
        for number in generate::range(range)? {
            self.generated += 1;
            if self.generated > MAX_GENERATED {
                return Err(format!(
                    "$GENERATE makes more than the limit of {MAX_GENERATED} records; write them \
                     out"
                )
                .into());
            }
            let words = generate::expand(template, number)?;
            let words: Vec<_> = words.iter().map(String::as_str).collect();
            self.owned_record(entry, words[0], &words[1..])?;
        }
        Ok(())
    }

    fn owned_record(
        &mut self,
        entry: &Entry<'_>,
        owner: &str,
        words: &[&str],
    ) -> Result<(), Fault> {
        let is_soa = words
            .iter()
            .find(|word| !is_ttl(word) && !is_class(word))
            .is_some_and(|word| word.eq_ignore_ascii_case("SOA"));
        let root = Name::root();
        self.owner = None;
        // Cloudflare leaves the final dot off the SOA's owner.
        let origin = if is_soa && owner != "@" {
            self.base_for(owner).or(Some(&root))
        } else {
            self.origin.as_ref()
        };
        self.owner = Some(value::owner(owner, origin)?);
        self.record(entry, words)
    }

    fn record(&mut self, entry: &Entry<'_>, mut words: &[&str]) -> Result<(), Fault> {
        self.records += 1;
        if self.records > MAX_RECORDS {
            return Err(format!(
                "the file holds more than the limit of {MAX_RECORDS} records; split the zone"
            )
            .into());
        }
        let name = self
            .owner
            .clone()
            .ok_or("this line is indented, but no record above it gives it a name")?;
        let mut ttl = None;
        let mnemonic = loop {
            match *words
                .split_off_first()
                .ok_or("the record's type and value are missing")?
            {
                word if is_ttl(word) && ttl.is_none() => ttl = Some(value::ttl(word)?),
                word if is_class(word) => {}
                word => break word,
            }
        };
        if mnemonic.eq_ignore_ascii_case("SOA") {
            self.apex.get_or_insert_with(|| name.clone());
            self.origin.get_or_insert_with(|| name.clone());
        }
        self.last_ttl = ttl.or(self.last_ttl);
        let (rtype, value) = value::read(mnemonic, words, self.origin.as_ref())?;
        if entry.comment.trim_start().starts_with("AWS routing=") {
            let message = format!(
                "{name} {rtype} has a Route 53 routing policy, which is not read from zone files"
            );
            return Err(Fault(ProblemKind::Unsupported, message));
        }
        if rtype == RecordType::Soa && self.last_ttl.is_none() {
            self.last_ttl = value.fields().last().and_then(|minimum| minimum.number());
        }
        let ttl = ttl
            .or(self.default_ttl)
            .or(self.last_ttl)
            .ok_or("the TTL is missing; give one, or a $TTL line above")?;
        let set = self.sets.entry((name, rtype));
        let set = set.or_insert_with(|| Gathered {
            ttl,
            values: Vec::new(),
            settings: Ok(Properties::default()),
        });
        if let Some((line, first)) = set
            .values
            .first()
            .filter(|(_, first)| rtype.is_singular() && *first != value)
        {
            return Err(format!(
                "a name can have only one {rtype}, and line {line} gives it {}",
                excerpt(&first.to_string())
            )
            .into());
        }
        if let Ok(properties) = &set.settings {
            let earlier = (!set.values.is_empty()).then_some(properties);
            if rtype == RecordType::Alias {
                set.settings = settings::of_route53_alias(words, earlier);
            } else if self.is_cloudflares {
                set.settings = settings::of_cloudflare(entry.comment, earlier);
            }
        }
        set.values.push((entry.line, value));
        Ok(())
    }

    fn report(&mut self, line: usize, Fault(kind, message): Fault) {
        self.invalid_lines += usize::from(kind == ProblemKind::Invalid);
        self.problems.push(Problem {
            line,
            kind,
            message,
        });
    }

    fn finish(mut self) -> ZoneFile {
        let apex = self.apex.take().or(self.first_origin.take());
        let mut sets = Vec::with_capacity(self.sets.len());
        for (
            (name, rtype),
            Gathered {
                ttl,
                values,
                settings,
            },
        ) in std::mem::take(&mut self.sets)
        {
            let is_misplaced = |apex: &&Name| {
                !name.is_within(apex) || (rtype == RecordType::Soa && name != **apex)
            };
            if let Some(apex) = apex.as_ref().filter(is_misplaced) {
                let message = format!("{name} {rtype} does not belong to the zone {apex}");
                let room = MAX_PROBLEMS.saturating_sub(self.invalid_lines);
                for (line, _) in values.iter().take(room) {
                    self.report(*line, message.as_str().into());
                }
                continue;
            }
            match settings {
                Ok(properties) => sets.push(RecordSet {
                    properties,
                    ..RecordSet::new(name, rtype, ttl, values.into_iter().map(|(_, value)| value))
                }),
                // Adopting a part of a set would delete the rest.
                Err(what) => {
                    let message =
                        format!("{name} {rtype} has {what}, which a DNSRecord cannot ask for");
                    for (line, _) in values {
                        self.report(line, Fault(ProblemKind::Unsupported, message.clone()));
                    }
                }
            }
        }
        if sets.is_empty() && self.problems.is_empty() {
            self.report(
                1,
                "the file holds no records; check that the export worked".into(),
            );
        }
        sets.sort_by_key(|set| set.rtype != RecordType::Soa);
        self.problems.sort_by_key(|problem| problem.line);
        self.problems.dedup_by_key(|problem| problem.line);
        ZoneFile {
            apex,
            sets,
            problems: self.problems,
        }
    }
}

fn is_ttl(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit())
}

/// cli53 gives its aliases a class of their own.
fn is_class(word: &str) -> bool {
    ["IN", "CLASS1", "AWS"]
        .iter()
        .any(|class| word.eq_ignore_ascii_case(class))
}
