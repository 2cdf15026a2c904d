//! Reads zone files as BIND and dig write them, and as Cloudflare and Route 53 (through cli53)
//! export them.

mod entry;
mod generate;
mod settings;
mod value;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use zonewright_core::{Name, Properties, Rdata, RecordSet, RecordType, excerpt};

use self::entry::{Entries, Entry};
use self::settings::Settings;

/// With the files that it includes.
pub const MAX_FILE_BYTES: usize = 64 << 20;
/// Those that are left out count too.
pub const MAX_RECORDS: usize = 1_000_000;
/// The most records that the `$GENERATE` lines of one file may make.
pub const MAX_GENERATED: u32 = 65_536;
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_INCLUDES: usize = 10_000;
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
    /// As `$INCLUDE` names it; `None` for the zone file itself.
    pub file: Option<Arc<str>>,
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

/// Gives the bytes of a file that `$INCLUDE` names, or says why not.
pub type Include<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>, String>;

/// Reads every line that can be read. `apex` is needed only for a file that does not name its zone.
pub fn read(bytes: &[u8], apex: Option<&Name>) -> ZoneFile {
    read_including(bytes, apex, &|_| {
        Err("it is not followed here; put that file's lines in its place".into())
    })
}

/// As [`read`], and follows `$INCLUDE`.
pub fn read_including(bytes: &[u8], apex: Option<&Name>, include: Include<'_>) -> ZoneFile {
    let mut reader = Reader {
        apex: apex.cloned(),
        origin: apex.cloned(),
        ..Reader::default()
    };
    reader.take_file(bytes, include);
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
    /// The files that are being included, the innermost last.
    including: Vec<Arc<str>>,
    includes: usize,
    bytes: usize,
    generated: u32,
    records: usize,
    sets: BTreeMap<(Name, RecordType), Gathered>,
    problems: Vec<Problem>,
    invalid_lines: usize,
}

/// An included file, and a line.
type Place = (Option<Arc<str>>, usize);

struct Gathered {
    ttl: u32,
    values: Vec<(Place, Rdata)>,
    settings: Settings,
}

impl Gathered {
    fn new(ttl: u32) -> Self {
        Self {
            ttl,
            values: Vec::new(),
            settings: Ok(Properties::default()),
        }
    }
}

impl Reader {
    fn take_file(&mut self, bytes: &[u8], include: Include<'_>) {
        self.bytes += bytes.len();
        if self.bytes > MAX_FILE_BYTES {
            let message = format!(
                "the file is over the limit of {} MiB; split the zone",
                MAX_FILE_BYTES >> 20
            );
            return self.report(self.at(1), message.into());
        }
        let text = match zonewright_core::decode_text(bytes) {
            Ok(text) => text,
            // A zero byte shows UTF-16 that is damaged or has no byte order mark.
            Err(error) if bytes.contains(&0) => {
                let message = "this is not Unicode text, or is UTF-16 without a byte order mark; \
               save the file as UTF-8";
                return self.report(self.at(error.line), message.into());
            }
            Err(_) => escape_bytes(bytes).into(),
        };
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        self.is_cloudflares |= text.contains(settings::CLOUDFLARE_TAGS);
        for entry in Entries::new(&text) {
            let taken = match entry.fault {
                Some(fault) => Err(fault.into()),
                None => self.take(&entry, include),
            };
            if let Err(fault) = taken {
                self.report(self.at(entry.line), fault);
            }
            if self.invalid_lines >= MAX_PROBLEMS || self.records > MAX_RECORDS {
                break;
            }
        }
    }

    fn at(&self, line: usize) -> Place {
        (self.including.last().cloned(), line)
    }

    /// As in BIND, the origin and the owner are afterwards what they were before.
    fn take_included(
        &mut self,
        path: &str,
        origin: Option<&str>,
        include: Include<'_>,
    ) -> Result<(), Fault> {
        self.includes += 1;
        if self.including.len() >= MAX_INCLUDE_DEPTH || self.includes > MAX_INCLUDES {
            return Err(format!(
                "$INCLUDE goes over {MAX_INCLUDE_DEPTH} files deep, or {MAX_INCLUDES} in all; \
                        does a file include itself?"
            )
            .into());
        }
        let bytes = include(path).map_err(|why| format!("$INCLUDE {}: {why}", excerpt(path)))?;
        let outer_origin = self.origin.clone();
        let outer_owner = self.owner.clone();
        if let Some(origin) = origin {
            self.origin = Some(value::owner(origin, self.origin.as_ref())?);
        }
        self.including.push(path.into());
        self.take_file(&bytes, include);
        self.including.pop();
        self.origin = outer_origin;
        self.owner = outer_owner;
        Ok(())
    }

    fn take(&mut self, entry: &Entry<'_>, include: Include<'_>) -> Result<(), Fault> {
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
            ("$INCLUDE", [path, origin @ ..]) if origin.len() <= 1 => {
                self.take_included(path.trim_matches('"'), origin.first().copied(), include)?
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
        let read = value::read(mnemonic, words, self.origin.as_ref());
        if let Err(Fault(ProblemKind::Unsupported, _)) = read {
            let set = self
                .sets
                .entry((name.clone(), RecordType::from_stored(mnemonic)));
            set.or_insert_with(|| Gathered::new(0)).settings = Err("a further value");
        }
        let (rtype, value) = read?;
        let place = self.at(entry.line);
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
        let set = set.or_insert_with(|| Gathered::new(ttl));
        if let Some(((_, line), first)) = set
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
        set.values.push((place, value));
        Ok(())
    }

    fn report(&mut self, (file, line): Place, Fault(kind, message): Fault) {
        self.invalid_lines += usize::from(kind == ProblemKind::Invalid);
        self.problems.push(Problem {
            file,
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
                // BIND ignores such a record, unless it is an SOA.
                let kind = if rtype == RecordType::Soa {
                    ProblemKind::Invalid
                } else {
                    ProblemKind::Unsupported
                };
                for (place, _) in values {
                    self.report(place, Fault(kind, message.clone()));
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
                    for (place, _) in values {
                        self.report(place, Fault(ProblemKind::Unsupported, message.clone()));
                    }
                }
            }
        }
        if sets.is_empty() && self.problems.is_empty() {
            self.report(
                (None, 1),
                "the file holds no records; check that the export worked".into(),
            );
        }
        sets.sort_by_key(|set| set.rtype != RecordType::Soa);
        self.problems
            .sort_by_key(|problem| (problem.file.clone(), problem.line));
        self.problems
            .dedup_by_key(|problem| (problem.file.clone(), problem.line));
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
