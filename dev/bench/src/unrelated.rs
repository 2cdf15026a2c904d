//! What Pods and Secrets that have nothing to do with DNS cost the operator.

use std::path::Path;

use serde_json::json;

use crate::lab::{Lab, each};
use crate::{measure, table};

const NAMES: usize = 100;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 20_000)]
    pods: usize,
    /// They are put beside the provider's own Secret
    #[arg(long, default_value_t = 10_000)]
    secrets: usize,
}

pub async fn run(zonewright: &Path, options: &Options) -> anyhow::Result<()> {
    let lab = Lab::start(NAMES, 1).await?;
    lab.empty_zones(false).await?;
    let (mut operator, _) = measure::first_sync(&lab, &lab.install(zonewright).await).await?;
    measure::await_statuses(&lab, &operator).await?;
    let mut columns = vec![("Without them".to_owned(), vec![measure::memory(&operator)?])];

    let pod = json!({"metadata": {"generateName": "p-"}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
    let secret =
        json!({"metadata": {"generateName": "s-"}, "stringData": {"key": "x".repeat(2000)}});
    let batches = [
        ("default/pods", pod, options.pods),
        ("zonewright/secrets", secret, options.secrets),
    ];
    for (collection, object, count) in batches {
        let path = format!("/api/v1/namespaces/{collection}");
        each(0..count, |_| async {
            lab.call("POST", &path, Some(object.clone()))
                .await
                .map(drop)
        })
        .await?;
    }
    columns.push((
        "As they arrive".to_owned(),
        vec![measure::memory(&operator)?],
    ));

    operator.terminate().await;
    operator.restart();
    operator.ready().await;
    measure::await_statuses(&lab, &operator).await?;
    columns.push((
        "Started among them".to_owned(),
        vec![measure::memory(&operator)?],
    ));
    table::print(&columns);
    Ok(())
}
