//! Signature Version 4, checked from its specification, and the roles that STS hands out.

use aws_lc_rs::{digest, hmac};
use data_encoding::HEXLOWER;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use zonewright_testkit::stand_in::{Call, Reply, sorted};

use super::{ACCESS_KEY, EXTERNAL_ID, ROLE, SECRET_KEY, WEB_IDENTITY_TOKEN, element, failure};

const ROLE_KEY: &str = "ASIASTANDIN";
const ROLE_SECRET: &str = "stand-in-role-secret";
const ROLE_SESSION: &str = "stand-in-role-session";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// The access key that signed the call.
pub(super) fn check<'a>(call: &'a Call, service: &str) -> Result<&'a str, Reply> {
    let part = |name| {
        call.header("authorization")
            .split([' ', ','])
            .find_map(|word| word.strip_prefix(name))
    };
    let (key, scope) = part("Credential=")
        .and_then(|credential| credential.split_once('/'))
        .unwrap_or_default();
    let secret = match (key, call.header("x-amz-security-token")) {
        (ACCESS_KEY, "") => SECRET_KEY,
        (ROLE_KEY, ROLE_SESSION) => ROLE_SECRET,
        _ => {
            return Err(failure(
                403,
                "InvalidClientTokenId",
                "The security token included in the request is invalid.",
            ));
        }
    };
    let hash =
        |text: &str| HEXLOWER.encode(digest::digest(&digest::SHA256, text.as_bytes()).as_ref());
    let encode = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
    let query = sorted(
        call.query
            .iter()
            .map(|(name, value)| format!("{}={}", encode(name), encode(value))),
    )
    .join("&");
    let signed = part("SignedHeaders=").unwrap_or_default();
    let headers: String = signed
        .split(';')
        .map(|name| format!("{name}:{}\n", call.header(name)))
        .collect();
    let request = [
        call.method.as_str(),
        call.uri.path(),
        &query,
        &headers,
        signed,
        &hash(&call.body),
    ]
    .join("\n");
    let to_sign = [
        "AWS4-HMAC-SHA256",
        call.header("x-amz-date"),
        scope,
        &hash(&request),
    ]
    .join("\n");
    let signature = scope.split('/').chain([to_sign.as_str()]).fold(
        format!("AWS4{secret}").into_bytes(),
        |key, text| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes())
                .as_ref()
                .to_vec()
        },
    );
    // Route 53 is global, so it is signed for one region wherever the caller runs.
    let region = if service == "route53" {
        "/us-east-1"
    } else {
        ""
    };
    let is_scoped =
        scope.ends_with(&format!("{region}/{service}/aws4_request")) && signed.contains("host");
    if !is_scoped || part("Signature=") != Some(&HEXLOWER.encode(&signature)) {
        return Err(failure(
            403,
            "SignatureDoesNotMatch",
            "The request signature we calculated does not match.",
        ));
    }
    Ok(key)
}

pub(super) fn assume_role(call: &Call) -> Result<Reply, Reply> {
    let form = call.form();
    let field = |name: &str| form.get(name).map_or("", String::as_str);
    let action = field("Action");
    let is_trusted = match action {
        "AssumeRole" => check(call, "sts").map(|_| field("ExternalId") == EXTERNAL_ID)?,
        "AssumeRoleWithWebIdentity" => field("WebIdentityToken") == WEB_IDENTITY_TOKEN,
        _ => {
            return Err(failure(
                400,
                "InvalidAction",
                "Could not find the operation",
            ));
        }
    };
    if !is_trusted
        || field("RoleArn") != ROLE
        || field("RoleSessionName").len() < 2
        || field("Version") != "2011-06-15"
    {
        return Err(failure(
            403,
            "AccessDenied",
            &format!("User is not authorized to perform: sts:{action}"),
        ));
    }
    let expiry = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1);
    let credentials = element("AccessKeyId", ROLE_KEY)
        + &element("SecretAccessKey", ROLE_SECRET)
        + &element("SessionToken", ROLE_SESSION)
        + &element("Expiration", &format!("{expiry:.0}"));
    let user = element("Arn", "arn:aws:sts::123456789012:assumed-role/dns/session")
        + &element("AssumedRoleId", "A:s");
    let result = format!(
        "<Credentials>{credentials}</Credentials><AssumedRoleUser>{user}</AssumedRoleUser>"
    );
    Ok(Reply::new(
        200,
        format!("<{action}Response><{action}Result>{result}</{action}Result></{action}Response>"),
    ))
}
