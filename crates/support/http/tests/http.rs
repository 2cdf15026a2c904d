//! The HTTP client against listeners of our own.

#![cfg(test)]

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use zonewright_http::{
    ClientIdentity, Egress, Http, HttpOptions, Method, RateLimiter, Reply, TlsOptions,
    observe_calls, secret_header,
};
use zonewright_provider::{ErrorKind, Result};

const OK: &str = "200 OK\r\n\r\nhello";

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, reply: &str) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut line = String::new();
    while stream.read_line(&mut line).await? > 2 {}
    stream
        .write_all(format!("HTTP/1.1 {reply}").as_bytes())
        .await?;
    stream.shutdown().await
}

/// Answers every request with `reply`, from its status on. Gives the port.
async fn serve(reply: &str, tls: Option<rustls::ServerConfig>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let reply = reply.to_owned();
    let acceptor = tls.map(|config| tokio_rustls::TlsAcceptor::from(Arc::new(config)));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let _ = match &acceptor {
                Some(acceptor) => {
                    async { answer(acceptor.accept(stream).await?, &reply).await }.await
                }
                None => answer(stream, &reply).await,
            };
        }
    });
    port
}

async fn url_of(reply: &str) -> String {
    format!("http://127.0.0.1:{}/", serve(reply, None).await)
}

async fn get(url: &str, options: HttpOptions) -> Result<Reply> {
    let http = Http::new(options)?;
    let key = secret_header(&"\u{feff}s3cret\r\n".into())?;
    http.send(
        http.request(Method::GET, url.parse().unwrap())
            .header("X-Key", key),
    )
    .await
}

async fn failure(url: &str, options: HttpOptions) -> String {
    get(url, options)
        .await
        .and_then(Reply::success)
        .unwrap_err()
        .message
}

fn guarded(allowed: &[&str]) -> HttpOptions {
    let egress = Egress::guarded(allowed.iter().map(|network| network.parse().unwrap()));
    HttpOptions {
        egress,
        follow_redirects: true,
        ..HttpOptions::default()
    }
}

#[tokio::test]
async fn the_guard_holds_for_addresses_names_and_raw_connections() {
    let port = serve(OK, None).await;
    for host in ["127.0.0.1", "localhost"] {
        let url = format!("http://{host}:{port}/");
        assert!(
            failure(&url, guarded(&[])).await.contains("--allow-egress"),
            "{host}"
        );
        assert_eq!(
            get(&url, guarded(&["127.0.0.1/32"])).await.unwrap().body,
            b"hello"
        );
        let refusal = Egress::guarded([]).connect(host, port).await.unwrap_err();
        assert_eq!(refusal.kind(), std::io::ErrorKind::PermissionDenied);
    }
}

#[tokio::test]
async fn the_guard_holds_at_each_redirect() {
    let redirect_to =
        async |target: &str| url_of(&format!("302 Found\r\nLocation: {target}\r\n\r\n")).await;
    let near = redirect_to(&url_of(OK).await).await;
    assert_eq!(
        get(&near, guarded(&["127.0.0.1/32"])).await.unwrap().body,
        b"hello"
    );
    assert!(
        failure(&near, HttpOptions::default())
            .await
            .contains("redirects are not followed")
    );
    assert!(
        failure(&redirect_to("/").await, guarded(&["127.0.0.1/32"]))
            .await
            .contains("too many redirects")
    );

    let unlisted = TcpListener::bind("[::1]:0")
        .await
        .or(TcpListener::bind("127.0.0.2:0").await)
        .unwrap();
    let far = redirect_to(&format!("http://{}/", unlisted.local_addr().unwrap())).await;
    assert!(
        failure(&far, guarded(&["127.0.0.1/32"]))
            .await
            .contains("--allow-egress")
    );
}

#[tokio::test]
async fn messages_hold_no_secret_and_no_page_that_a_tenant_asked_for() {
    let url = url_of(&format!(
        "401 Unauthorized\r\n\r\nbad key s3cret\n{}",
        "x".repeat(9000)
    ))
    .await;
    let url = url.replace("//", "//user:s3cret@") + "?token=s3cret";
    let message = failure(&url, HttpOptions::default()).await;
    assert!(
        message.contains("bad key [hidden] x")
            && !message.contains("s3cret")
            && message.len() < 500,
        "{message}"
    );
    assert!(
        failure(&url, guarded(&["127.0.0.1/32"]))
            .await
            .ends_with("answered 401 Unauthorized")
    );
    assert!(!failure(&url, guarded(&[])).await.contains("s3cret"));
}

#[tokio::test]
async fn replies_are_bounded_in_size_and_time() {
    for reply in ["200 OK\r\nContent-Length: 99999999999\r\n\r\n", OK] {
        let options = HttpOptions {
            max_body: 4,
            ..HttpOptions::default()
        };
        assert!(
            failure(&url_of(reply).await, options)
                .await
                .contains("over the limit of 4 bytes")
        );
    }
    let cut_short = url_of("200 OK\r\nContent-Length: 9\r\n\r\n[]").await;
    assert_eq!(
        get(&cut_short, HttpOptions::default())
            .await
            .unwrap_err()
            .kind,
        ErrorKind::Unavailable
    );
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let options = HttpOptions {
        timeout: Duration::from_millis(50),
        ..HttpOptions::default()
    };
    assert!(
        failure(
            &format!("http://{}/", silent.local_addr().unwrap()),
            options
        )
        .await
        .contains("no answer in time")
    );
}

#[tokio::test]
async fn retry_after_is_read_in_both_forms_and_pauses_the_budget() {
    let dates = [
        "Sun, 06 Nov 1994 08:49:37 GMT",
        "Fri, 31 Dec 2100 23:59:59 GMT",
    ];
    for (header, seconds) in [
        ("120", Some(120)),
        (dates[0], Some(0)),
        (dates[1], Some(3600)),
        ("soon", None),
    ] {
        let url = url_of(&format!(
            "429 Too Many Requests\r\nRetry-After: {header}\r\n\r\n"
        ))
        .await;
        let rate_limiter = Arc::new(RateLimiter::new(10, Duration::from_secs(1), 10));
        let error = get(
            &url,
            HttpOptions {
                rate_limiter: Some(rate_limiter.clone()),
                ..HttpOptions::default()
            },
        )
        .await
        .unwrap()
        .error();
        assert_eq!(
            (error.kind, error.retry_after),
            (ErrorKind::Throttled, seconds.map(Duration::from_secs))
        );
        let is_paused = tokio::time::timeout(Duration::from_millis(20), rate_limiter.take(1))
            .await
            .is_err();
        assert_eq!(is_paused, seconds > Some(0), "{header}");
    }
}

#[tokio::test]
async fn calls_are_observed() {
    static SEEN: Mutex<Vec<String>> = Mutex::new(Vec::new());
    observe_calls(|call| {
        SEEN.lock()
            .push(format!("{} {} {:?}", call.method, call.url, call.status))
    });
    let url = url_of(OK).await;
    get(&url, HttpOptions::default()).await.unwrap();
    assert!(SEEN.lock().contains(&format!("GET {url} Some(200)")));
}

#[tokio::test]
async fn tls_checks_both_sides() {
    let [server, client] = ["dns.example", "client"]
        .map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap());
    let crypto = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut clients = rustls::RootCertStore::empty();
    clients.add(client.cert.der().clone()).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(clients.into(), crypto.clone())
        .build()
        .unwrap();
    let builder = rustls::ServerConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()
        .unwrap();
    let key = PrivateKeyDer::try_from(server.signing_key.serialize_der()).unwrap();
    let config = builder
        .with_client_cert_verifier(clients)
        .with_single_cert(vec![server.cert.der().clone()], key);
    let url = format!(
        "https://127.0.0.1:{}/",
        serve(OK, Some(config.unwrap())).await
    );

    let good = TlsOptions {
        ca: Some(format!(
            "\u{feff}{}",
            server.cert.pem().replace('\n', "\r\n")
        )),
        identity: Some(ClientIdentity {
            certificate: client.cert.pem(),
            key: client.signing_key.serialize_pem().into(),
        }),
        server_name: Some("dns.example".into()),
        skip_verify: false,
    };
    for (tls, expected) in [
        (good.clone(), Ok(())),
        (
            TlsOptions {
                ca: None,
                server_name: None,
                skip_verify: true,
                ..good.clone()
            },
            Ok(()),
        ),
        (
            TlsOptions {
                ca: None,
                ..good.clone()
            },
            Err(ErrorKind::Unavailable),
        ),
        (
            TlsOptions {
                server_name: None,
                ..good.clone()
            },
            Err(ErrorKind::Unavailable),
        ),
        (
            TlsOptions {
                identity: None,
                ..good.clone()
            },
            Err(ErrorKind::Unavailable),
        ),
        (
            TlsOptions {
                ca: Some("not PEM".into()),
                ..good.clone()
            },
            Err(ErrorKind::Credentials),
        ),
    ] {
        let outcome = get(
            &url,
            HttpOptions {
                tls: tls.clone(),
                ..HttpOptions::default()
            },
        )
        .await;
        assert_eq!(
            outcome.map(drop).map_err(|error| error.kind),
            expected,
            "{tls:?}"
        );
    }
}
