//! The kubelet's `/containerLogs`, to which the API server passes requests for a pod's log.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::routing::get;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::stand_in::server::TlsListener;

/// Each line, with its pod and its time.
#[derive(Clone, Default)]
pub struct Logs(Arc<Mutex<Vec<(String, Instant, String)>>>);

impl Logs {
    pub fn append(&self, pod: &str, text: &str) {
        self.0.lock().extend(
            text.split_inclusive('\n')
                .map(|line| (pod.to_owned(), Instant::now(), line.to_owned())),
        );
    }

    pub async fn serve(&self) -> (u16, JoinHandle<()>) {
        let listener = TcpListener::bind("127.0.0.1:0")
            .await
            .expect("a loopback port");
        let port = listener.local_addr().expect("its address").port();
        let routes = Router::new()
            .route("/containerLogs/{namespace}/{pod}/{container}", get(read))
            .with_state(self.clone());
        let serving = axum::serve(TlsListener::self_signed(listener).0, routes);
        (
            port,
            tokio::spawn(async { serving.await.expect("the server runs") }),
        )
    }
}

async fn read(
    State(logs): State<Logs>,
    Path((namespace, pod, _)): Path<(String, String, String)>,
    Query(query): Query<HashMap<String, String>>,
) -> String {
    let since = query
        .get("sinceSeconds")
        .and_then(|seconds| seconds.parse().ok())
        .unwrap_or(u64::MAX);
    let wanted = format!("{namespace}/{pod}");
    let lines = logs.0.lock();
    lines
        .iter()
        .filter(|(pod, at, _)| *pod == wanted && at.elapsed().as_secs() < since)
        .map(|(.., line)| line.as_str())
        .collect()
}
