//! What Cloudflare's and cli53's exports say of a record beside its value, as provider properties.

use zonewright_core::Properties;

const CLOUDFLARE: &str = "external-dns.kubernetes.io/cloudflare-";
/// Ends the comment, and starts the tags.
pub const CLOUDFLARE_TAGS: &str = "cf_tags=";

const DIFFERING: &str = "records whose settings differ";

/// A set's properties, or what it has that properties cannot say.
pub type Settings = Result<Properties, &'static str>;

/// From the text after a record's `;`, and what the set's earlier lines gave it.
pub fn of_cloudflare(remark: &str, earlier: Option<&Properties>) -> Settings {
    let (comment, tags) = remark.rsplit_once(CLOUDFLARE_TAGS).unwrap_or((remark, ""));
    let (reserved, tags): (Vec<_>, Vec<_>) = split_tags(tags)
        .into_iter()
        .partition(|tag| tag.starts_with("cf-"));
    if tags.iter().any(|tag| tag.contains(',')) {
        return Err("a tag that holds a comma");
    }
    let proxied = reserved
        .iter()
        .find_map(|tag| tag.strip_prefix("cf-proxied:"))
        .unwrap_or_default();
    let all = [
        ("proxied", proxied),
        ("record-comment", comment.trim()),
        ("tags", &tags.join(",")),
    ];
    let given = all.into_iter().filter(|(_, value)| !value.is_empty());
    let properties = given
        .map(|(key, value)| (format!("{CLOUDFLARE}{key}"), value))
        .collect();
    if earlier.is_some_and(|earlier| *earlier != properties) {
        Err(DIFFERING)
    } else {
        Ok(properties)
    }
}

/// A value that holds a comma or a quote is quoted.
fn split_tags(text: &str) -> Vec<String> {
    let mut tags = Vec::new();
    let mut tag = String::new();
    let mut is_quoted = false;
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => tag.extend(letters.next()),
            ',' if !is_quoted => tags.push(std::mem::take(&mut tag)),
            _ => tag.push(letter),
        }
    }
    tags.into_iter()
        .chain([tag])
        .map(|tag| tag.trim().to_owned())
        .filter(|tag| !tag.is_empty())
        .collect()
}

/// From the words after `AWS ALIAS`, and what an earlier line gave the same name.
pub fn of_route53_alias(words: &[&str], earlier: Option<&Properties>) -> Settings {
    let [rtype, _, target_zone, evaluates] = *words else {
        return Ok(earlier.cloned().unwrap_or_default());
    };
    let target_zone =
        Some(("aws/target-hosted-zone", target_zone)).filter(|_| target_zone != "$self");
    let properties: Properties = [("aws/evaluate-target-health", evaluates)]
        .into_iter()
        .chain(target_zone)
        .collect();
    if earlier.is_some_and(|earlier| earlier.without(Properties::ALIAS) != properties) {
        return Err(DIFFERING);
    }
    let rtype = rtype.to_ascii_uppercase();
    let is_one_type = earlier
        .and_then(|earlier| earlier.get(Properties::ALIAS))
        .is_none_or(|other| other == rtype);
    Ok(properties.with(Properties::ALIAS, if is_one_type { &rtype } else { "true" }))
}
