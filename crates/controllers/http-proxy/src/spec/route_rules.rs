//! What an HTTPRoute demands of matches and filters, so that a fault is named by the proxy's own
//! field.

use zonewright_api::FieldError;
use zonewright_api::proxy::routing::{
    Filter, FilterKind, Match, PathChange, PathChangeKind, PathMatchKind,
};

use super::{are_distinct, require};

pub fn check_match(field: &str, found: &Match) -> Result<(), FieldError> {
    let headers = found
        .headers
        .iter()
        .map(|header| header.name.to_ascii_lowercase());
    let is_unique =
        are_distinct(headers) && are_distinct(found.query_params.iter().map(|one| &one.name));
    require(
        is_unique,
        field,
        "a header or a parameter is named twice; give it a match of its own",
    )?;
    let Some(path) = found
        .path
        .as_ref()
        .filter(|path| path.kind != PathMatchKind::RegularExpression)
    else {
        return Ok(());
    };
    let path = path.value.as_str();
    let field = format!("{field}.path.value");
    let is_normal = !path.contains("//") && !path.split('/').any(|part| matches!(part, "." | ".."));
    require(
        path.starts_with('/') && is_normal,
        &field,
        "start with /, and leave out //, /./ and /../",
    )?;
    let is_escape = |rest: &str| {
        rest.get(..2).is_some_and(|code| {
            code.bytes().all(|b| b.is_ascii_hexdigit()) && !code.eq_ignore_ascii_case("2f")
        })
    };
    let is_plain =
        |byte: u8| byte.is_ascii_alphanumeric() || b"-/._~!$&'()*+,;=:@%".contains(&byte);
    let is_encoded = path.bytes().all(is_plain) && path.split('%').skip(1).all(is_escape);
    require(
        is_encoded,
        field,
        "percent-encode what cannot stand in a URL's path; %2F is not allowed",
    )
}

pub fn check_filter(field: &str, filter: &Filter, matches: &[Match]) -> Result<(), FieldError> {
    let given = [
        (
            FilterKind::RequestHeaderModifier,
            filter.request_header_modifier.is_some(),
        ),
        (
            FilterKind::ResponseHeaderModifier,
            filter.response_header_modifier.is_some(),
        ),
        (
            FilterKind::RequestRedirect,
            filter.request_redirect.is_some(),
        ),
        (FilterKind::UrlRewrite, filter.url_rewrite.is_some()),
        (FilterKind::Cors, filter.cors.is_some()),
        (FilterKind::ExtensionRef, filter.extension_ref.is_some()),
    ];
    let fits_type = given
        .iter()
        .all(|(kind, is_given)| *is_given == (*kind == filter.kind));
    require(
        fits_type,
        field,
        "give the field that type names, and no other",
    )?;
    if let Some(modifier) = filter
        .request_header_modifier
        .as_ref()
        .or(filter.response_header_modifier.as_ref())
    {
        let headers = || modifier.set.iter().chain(&modifier.add);
        let names = headers()
            .map(|header| &header.name)
            .chain(&modifier.remove)
            .map(|name| name.to_ascii_lowercase());
        require(
            are_distinct(names),
            field,
            "a header is named twice; give each one action",
        )?;
        let is_one_line =
            headers().all(|header| !header.value.contains(|c: char| c.is_control() && c != '\t'));
        require(
            is_one_line,
            field,
            "a header's value holds a line break or a control character; remove it",
        )?;
    }
    let code = filter
        .request_redirect
        .as_ref()
        .and_then(|redirect| redirect.status_code);
    let is_redirect = code.is_none_or(|code| matches!(code, 301..=303 | 307 | 308));
    require(
        is_redirect,
        format!("{field}.requestRedirect.statusCode"),
        "give 301, 302, 303, 307 or 308",
    )?;
    let redirected = filter
        .request_redirect
        .as_ref()
        .and_then(|redirect| redirect.path.as_ref());
    let path = redirected.or(filter
        .url_rewrite
        .as_ref()
        .and_then(|rewrite| rewrite.path.as_ref()));
    path.map_or(Ok(()), |path| check_path_change(field, path, matches))
}

fn check_path_change(field: &str, path: &PathChange, matches: &[Match]) -> Result<(), FieldError> {
    let by_prefix = path.kind == PathChangeKind::ReplacePrefixMatch;
    let fits_type = path.replace_prefix_match.is_some() == by_prefix
        && path.replace_full_path.is_some() != by_prefix;
    require(
        fits_type,
        field,
        "in path, give the field that type names, and no other",
    )?;
    let is_prefix = |found: &Match| {
        found
            .path
            .as_ref()
            .is_none_or(|path| path.kind == PathMatchKind::PathPrefix)
    };
    let has_one_prefix = matches.len() <= 1 && matches.iter().all(is_prefix);
    require(
        !by_prefix || has_one_prefix,
        field,
        "ReplacePrefixMatch needs a rule with just one match, by PathPrefix",
    )
}
