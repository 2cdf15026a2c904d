//! TCP, as RFC 7766 describes it.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use zonewright_retry::within;

use super::{Limits, Service};
use crate::Responder;

/// Gives file descriptors time to come free.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);
const READ_AHEAD_BYTES: usize = 1024;

pub(super) async fn accept(listener: TcpListener, service: Service, limits: Limits) {
    let mut tasks = JoinSet::new();
    let mut oldest_first = VecDeque::<AbortHandle>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        while tasks.try_join_next().is_some() {}
        oldest_first.retain(|task| !task.is_finished());
        if oldest_first.len() >= limits.tcp_connections
            && let Some(oldest) = oldest_first.pop_front()
        {
            oldest.abort();
        }
        oldest_first.push_back(tasks.spawn(serve_connection(
            stream,
            service.clone(),
            limits.tcp_idle,
        )));
    }
}

async fn serve_connection(stream: TcpStream, service: Service, idle: Duration) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let from = stream.peer_addr()?;
    let mut stream = BufReader::with_capacity(READ_AHEAD_BYTES, stream);
    let mut responder = service.responder();
    let mut buffer = Vec::new();
    loop {
        within(
            idle,
            exchange(&mut stream, from, &service, &mut responder, &mut buffer),
        )
        .await?;
    }
}

async fn exchange(
    stream: &mut BufReader<TcpStream>,
    from: SocketAddr,
    service: &Service,
    responder: &mut Responder,
    buffer: &mut Vec<u8>,
) -> io::Result<()> {
    let length = stream.read_u16().await?;
    buffer.clear();
    // The buffer grows with what arrives, not with what the client announces.
    if stream.take(length.into()).read_to_end(buffer).await? < length.into() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let reply = service
        .respond(responder, buffer, from)
        .ok_or(io::ErrorKind::InvalidData)?;
    buffer.clear();
    buffer.extend_from_slice(&(reply.len() as u16).to_be_bytes());
    buffer.extend_from_slice(reply);
    stream.write_all(buffer).await
}
