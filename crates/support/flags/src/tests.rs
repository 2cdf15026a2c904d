use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

use crate::{Error, Given, group, parse};

group! {
    const GENERAL = "General";
    struct General {
        once: bool => "Once.";
        tidy: bool = "true" => "Tidy.";
        interval: Duration = "1m" => "How often.";
        managed_types: Vec<String> = "A", "AAAA" => "Types.";
        policy: Option<String> ["sync", "upsert-only"] => "Policy.";
        batch: u32 = "10" => "Size.";
        api_key: Option<SecretString> => "Key.";
        url: String => "Where.";
    }
    needless {
        events: bool => "Always on.";
    }
    refused {
        serve: bool => "Run the other program.";
    }
}

group! {
    const KETTLE = "Kettle" for ["kettle"];
    refused {
        kettle_realm: String => "Use a key.";
    }
}

fn given(arguments: &[&str], variables: &[(&str, &str)]) -> Result<Given, Error> {
    let variable = |name: &str| {
        variables
            .iter()
            .find(|(key, _)| *key == name)
            .map(|(_, value)| value.to_string())
    };
    parse(
        &[&GENERAL, &KETTLE],
        arguments.iter().map(ToString::to_string),
        variable,
    )
}

fn read(arguments: &[&str], variables: &[(&str, &str)]) -> General {
    General::read(&given(arguments, variables).unwrap()).unwrap()
}

fn error(arguments: &[&str]) -> String {
    given(arguments, &[]).err().unwrap().to_string()
}

#[test]
fn defaults_apply_until_a_flag_is_given() {
    let flags = read(&[], &[]);
    assert!(!flags.once && flags.tidy && flags.policy.is_none() && flags.api_key.is_none());
    assert_eq!(
        (flags.interval, flags.managed_types.len()),
        (Duration::from_secs(60), 2)
    );

    let flags = read(
        &[
            "--once",
            "--no-tidy",
            "--interval",
            "1d",
            "--batch=1e+06",
            "--url=a=b",
            "--policy=",
            "--",
        ],
        &[],
    );
    assert!(flags.once && !flags.tidy && flags.policy.is_none());
    assert_eq!(
        (flags.interval.as_secs(), flags.batch, flags.url.as_str()),
        (86_400, 1_000_000, "a=b")
    );
}

#[test]
fn a_list_replaces_its_default_and_is_not_split_at_commas() {
    assert_eq!(
        read(&["--managed-types=MX,NS", "--managed-types", "TXT"], &[]).managed_types,
        ["MX,NS", "TXT"]
    );
}

#[test]
fn variables_fill_in_what_the_arguments_leave_out() {
    let variables = [
        ("EXTERNAL_DNS_ONCE", "True"),
        ("EXTERNAL_DNS_TIDY", ""),
        ("EXTERNAL_DNS_BATCH", "not even read"),
        ("EXTERNAL_DNS_MANAGED_TYPES", "MX\r\nNS\n"),
        ("EXTERNAL_DNS_API_KEY", "hunter2"),
    ];
    let flags = read(&["--batch=3"], &variables);
    assert!(flags.once && flags.tidy);
    assert_eq!(
        (flags.batch, flags.api_key.unwrap().expose_secret()),
        (3, "hunter2")
    );
    assert_eq!(flags.managed_types, ["MX", "NS"]);
    let error = given(&[], &[("EXTERNAL_DNS_ONCE", "yes")]).err().unwrap();
    assert_eq!(
        error.to_string(),
        r#"EXTERNAL_DNS_ONCE: "yes" is neither true nor false"#
    );
}

#[test]
fn mistakes_name_the_flag_and_the_fix() {
    assert_eq!(
        error(&["--once=true"]),
        "--once takes no value; write --once or --no-once"
    );
    assert_eq!(error(&["--once", "--no-once"]), "--once cannot be repeated");
    assert_eq!(
        error(&["--url", "--once"]),
        "--url needs a value; write --url=VALUE"
    );
    assert_eq!(
        error(&["--no-url"]),
        "unknown flag --no-url; did you mean --url?"
    );
    assert_eq!(
        error(&["--managed_types=A"]),
        "unknown flag --managed_types; did you mean --managed-types?"
    );
    assert_eq!(
        error(&["--policy=Sync"]),
        r#"--policy: "Sync" is not one of sync, upsert-only"#
    );
    assert!(error(&["--interval=60"]).starts_with(r#"--interval: "60" is not a duration"#));
    assert!(error(&["--batch=-1"]).starts_with(r#"--batch: "-1" is not a number from 0"#));
}

#[test]
fn secrets_are_never_shown() {
    let slips: [&[&str]; 5] = [
        &["--api-key=", "hunter2"],
        &["--api-key hunter2"],
        &["--api-kye=hunter2"],
        &["-api-key=hunter2"],
        &["--api-key", "@hunter2"],
    ];
    for slip in slips {
        assert!(!error(slip).contains("hunter2"), "{}", error(slip));
    }
    let given = given(
        &[
            "--no-tidy",
            "--api-key=hunter2",
            "--url=https://me:hunter2@dns.example/x",
        ],
        &[],
    )
    .unwrap();
    assert_eq!(
        given.summary(),
        "--no-tidy --api-key=*** --url=https://***@dns.example/x"
    );
}

#[test]
fn files_give_one_argument_a_line() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        format!("@{}", folder.path().join(name).display())
    };
    let inner = file("inner", " --url \ra b\t");
    let outer = file(
        "outer",
        &format!("\u{feff}--once\r\n# note\r\n\r\n{inner}\r\n--managed-types=MX\r\n"),
    );
    let flags = read(&[&outer, "--managed-types=NS"], &[]);
    assert!(flags.once);
    assert_eq!(
        (flags.url.as_str(), flags.managed_types),
        ("a b", vec!["MX".to_owned(), "NS".to_owned()])
    );

    let utf16: Vec<u8> = "\u{feff}--url=a"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let saved_on_windows = file("utf-16", "");
    std::fs::write(&saved_on_windows[1..], utf16).unwrap();
    assert_eq!(read(&[&saved_on_windows], &[]).url, "a");

    let circular = file("circular", "");
    assert!(error(&[&file("circular", &circular)]).contains("does one name itself"));
    assert!(error(&[&file("large", &"#".repeat(2 << 20))]).contains("over 1 MiB"));
}

#[test]
fn a_flag_with_no_effect_is_noticed_and_an_unsupported_one_refused() {
    let review = |arguments: &[&str], provider| given(arguments, &[]).unwrap().review(provider);
    assert_eq!(
        review(
            &["--once", "--events", "--no-serve", "--kettle-realm=x"],
            "pot"
        )
        .unwrap(),
        [
            "--events is needless here. Always on.",
            "--kettle-realm has no effect with --provider=pot."
        ]
    );
    assert_eq!(
        review(&["--serve", "--kettle-realm=x"], "kettle")
            .unwrap_err()
            .to_string(),
        "--serve is refused. Run the other program.\n--kettle-realm is refused. Use a key."
    );
}
