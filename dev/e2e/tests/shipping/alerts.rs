//! The chart's alerts, run by Prometheus's own `promtool`.

use serde_json::json;
use zonewright_testkit::{Program, Scratch, tool, yaml};

use crate::read;

/// For each alert: a series, its value when all is well, and its value in trouble.
const CASES: [(&str, &str, &str, &str); 9] = [
    (
        "ZonewrightDown",
        "zonewright_build_info{job='dns'}",
        "1",
        "_",
    ),
    (
        "ZonewrightZoneDown",
        "zonewright_zone_up{job='dns',zone='a'}",
        "1",
        "0",
    ),
    (
        "ZonewrightDeletesHeld",
        "zonewright_zone_braked_deletes{job='dns',zone='a'}",
        "0",
        "12",
    ),
    (
        "ZonewrightNamesFailing",
        "zonewright_names{job='dns',reason='Conflict'}",
        "0",
        "1",
    ),
    (
        "ZonewrightNamesWaiting",
        "zonewright_names{job='dns',reason='Stale'}",
        "0",
        "1",
    ),
    (
        "ZonewrightNoLeader",
        "zonewright_leader{job='dns'}",
        "1",
        "0",
    ),
    (
        "ZonewrightZonesUnheld",
        "zonewright_zones_held{job='dns'}",
        "2",
        "1",
    ),
    (
        "ZonewrightSecretAbsent",
        "zonewright_provider_secret_absent{job='dns',secret='key'}",
        "0",
        "1",
    ),
    (
        "ZonewrightDomainExpiring",
        "zonewright_domain_expiry_timestamp_seconds{job='dns',domain='a'}",
        "9000000",
        "90000",
    ),
];

#[tokio::test]
async fn each_alert_fires_for_its_trouble_once_that_has_lasted_and_for_no_other() {
    let rules = yaml(&format!(
        "rules:\n{}",
        read("charts/zonewright/files/alerts.yaml").replace("OURS", "job='dns'")
    ))
    .remove(0);
    let names: Vec<_> = rules["rules"]
        .as_array()
        .unwrap()
        .iter()
        .map(|rule| rule["alert"].as_str().unwrap())
        .collect();
    assert_eq!(names, CASES.map(|(alert, ..)| alert));
    let test = |(alert, ..): (&str, &str, &str, &str)| {
        let series = CASES.map(|(other, series, well, troubled)| {
            let later = if other == alert { troubled } else { well };
            json!({"series": series, "values": format!("{well}x10 {later}x100")})
        });
        let zones = json!({"series": "zonewright_zones{job='dns'}", "values": "2x111"});
        let firing = "count by (alertname) (ALERTS{alertstate='firing'})";
        let checks = json!([
            {"expr": firing, "eval_time": "13m", "exp_samples": []},
            {"expr": firing, "eval_time": "100m", "exp_samples": [{"labels": format!("{{alertname='{alert}'}}"), "value": 1}]},
        ]);
        json!({"interval": "1m", "input_series": ([&series[..], &[zones]].concat()), "promql_expr_test": checks})
    };
    let files = Scratch::new();
    files.write(
        "rules.json",
        json!({"groups": [{"name": "zonewright", "rules": rules["rules"]}]}).to_string(),
    );
    let tests = files.write(
        "tests.json",
        json!({"rule_files": ["rules.json"], "tests": CASES.map(test)}).to_string(),
    );
    Program::new(tool("promtool"))
        .args(["test", "rules"])
        .arg(tests)
        .run()
        .await
        .success();
}
