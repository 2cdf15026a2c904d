//! One steered set as one LUA value: code for PowerDNS, and a comment from which the set is read
//! back.
//!
//! The code runs on the name server, so it holds only numbers, and texts of allowed characters.

use zonewright_core::routing::{Branch, Geo, Steering};
use zonewright_core::{Name, Properties, Rdata, RecordSet, RecordType};

const NOTE: &str = "--zonewright:";
/// LMDB cuts a longer string in the middle of a token. Servers may join strings with a space or
/// without.
const MAX_CHUNK: usize = 250;
/// Each address is listed twice, so a result of one can only be the fallback, which means that none
/// is up.
const HELPERS: &str = "local o={selector='all',backupSelector='random'} local function up(r) \
                       local l,s={},{} if #r>1 then for _,a in ipairs(r) do if not s[a] then \
                       s[a]=true l[#l+1]=a end end end return l end local function pick(t) local \
                       w={} for i,b in ipairs(t) do if #b[2]>0 then w[#w+1]={b[1],tostring(i)} \
                       end end if #w>0 then return t[tonumber(pickwrandom(w))][2] end end ";

pub fn write(set: &RecordSet) -> Result<Rdata, String> {
    let steering = Steering::of(set)
        .filter(|steering| steering.branches().iter().all(|it| !it.values.is_empty()));
    let steering = steering.ok_or("its steering cannot be read")?;
    let note = format!(
        "{NOTE}{}|{}",
        set.ttl,
        set.properties.get(Steering::PROPERTY).unwrap_or_default()
    );
    let note = note.replace(' ', "|");
    if !note
        .bytes()
        .all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
    {
        return Err("its steering has a character that cannot stand in a LUA record".into());
    }
    let code = program(set.rtype, &steering)?;
    let note_parts = note
        .as_bytes()
        .chunks(MAX_CHUNK)
        .filter_map(|part| str::from_utf8(part).ok());
    let mut chunks = Vec::<String>::new();
    for token in code.split_inclusive([',', ' ']).chain(note_parts) {
        match chunks.last_mut() {
            _ if token.len() > MAX_CHUNK => {
                return Err("a name or URL is too long for a LUA record".into());
            }
            Some(chunk) if chunk.len() + token.len() <= MAX_CHUNK => chunk.push_str(token),
            _ => chunks.push(token.into()),
        }
    }
    Ok(Rdata::Opaque(
        format!("{} \"{}\"", set.rtype, chunks.join("\" \"")).into(),
    ))
}

/// The set that a value of ours stands for, and whether its code is as we would write it.
pub fn read(name: &Name, value: &Rdata) -> Option<(RecordSet, bool)> {
    let bare = |value: &Rdata| value.to_string().replace(['"', ' '], "");
    let rtype = RecordType::from_stored(value.to_string().split(' ').next()?);
    let text = bare(value);
    let (ttl, branches) = text.split_once(NOTE)?.1.split_once('|')?;
    let properties = Properties::default().with(Steering::PROPERTY, &branches.replace('|', " "));
    let mut set = RecordSet {
        properties,
        ..RecordSet::new(name.clone(), rtype, ttl.parse().ok()?, [])
    };
    set.values = Steering::of(&set)?.values();
    let is_intact = write(&set).is_ok_and(|written| bare(&written) == text);
    Some((set, is_intact))
}

fn program(rtype: RecordType, steering: &Steering) -> Result<String, String> {
    let branches = steering.branches();
    let is_watched = branches.iter().any(|branch| branch.watch.is_some());
    let lists: Vec<_> = branches.iter().map(available).collect::<Result<_, _>>()?;
    // All are evaluated at each query, since PowerDNS probes only what it is asked about.
    let mut code = format!(
        ";{}local v={{{}}} ",
        if is_watched { HELPERS } else { "" },
        lists.join(",")
    );
    let numbered: Vec<_> = (1..).zip(branches).collect();
    for place in numbered.chunk_by(|a, b| a.1.geo == b.1.geo) {
        let tiers = place
            .chunk_by(|a, b| a.1.priority == b.1.priority)
            .map(|tier| choice(tier, is_watched));
        let test = test(place[0].1.geo.as_ref())?;
        let choice = tiers.collect::<Vec<_>>().join(" or ");
        code.push_str(&match is_watched {
            true => format!("if {test} then local r={choice} if r then return r end end "),
            false => format!("if {test} then return {choice} end "),
        });
    }
    // A client that no place takes, or for whom nothing is up, gets every address.
    let all = steering.values();
    Ok(format!(
        "{code}return {} ",
        list(
            all.iter()
                .take(if rtype.is_singular() { 1 } else { usize::MAX })
        )?
    ))
}

fn test(place: Option<&Geo>) -> Result<String, String> {
    match place {
        Some(Geo::Country(code)) => Ok(format!("country('{code}')")),
        Some(Geo::Continent(code)) => Ok(format!("continent('{code}')")),
        Some(Geo::Region(_)) => Err("PowerDNS knows no cloud regions".into()),
        Some(Geo::Default) | None => Ok("true".into()),
    }
}

fn choice(tier: &[(usize, &Branch)], is_watched: bool) -> String {
    let pairs = |item: fn(usize) -> String| {
        let pairs = tier
            .iter()
            .map(|(at, branch)| format!("{{{},{}}}", branch.weight.unwrap_or(1), item(*at)));
        pairs.collect::<Vec<_>>().join(",")
    };
    match tier {
        _ if is_watched => format!("pick({{{}}})", pairs(|at| format!("v[{at}]"))),
        [(only, _)] => format!("v[{only}]"),
        _ => format!(
            "v[tonumber(pickwrandom({{{}}}))]",
            pairs(|at| format!("'{at}'"))
        ),
    }
}

/// The values of a branch that may be given out now.
fn available(branch: &Branch) -> Result<String, String> {
    let Some(watch) = &branch.watch else {
        return list(branch.values.iter());
    };
    if !branch.values.iter().all(|value| value.address().is_some()) {
        return Err("PowerDNS probes only addresses".into());
    }
    let twice = list(branch.values.iter().flat_map(|value| [value, value]))?;
    match watch.strip_prefix("tcp:").map(str::parse::<u16>) {
        Some(Ok(port)) => Ok(format!("up(ifportup({port},{twice},o))")),
        None if watch.starts_with("http://") || watch.starts_with("https://") => {
            Ok(format!("up(ifurlup({},{twice},o))", quoted(watch)?))
        }
        _ => Err("its health check cannot be read".into()),
    }
}

fn list<'a>(values: impl Iterator<Item = &'a Rdata>) -> Result<String, String> {
    let texts: Vec<_> = values
        .map(|value| quoted(&value.to_string()))
        .collect::<Result<_, _>>()?;
    Ok(format!("{{{}}}", texts.join(",")))
}

fn quoted(text: &str) -> Result<String, String> {
    const PUNCTUATION: &str = "-._~:/?=&%";
    let is_plain = text
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || PUNCTUATION.contains(character));
    if is_plain && !text.contains(NOTE) {
        return Ok(format!("'{text}'"));
    }
    let text = zonewright_core::excerpt(text);
    Err(format!(
        "{text:?} cannot stand in a LUA record; use only letters, digits and {PUNCTUATION}"
    ))
}
