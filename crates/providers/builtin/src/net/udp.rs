//! UDP, on threads of its own so that no other work in the process delays an answer.

use std::io::{self, IoSliceMut};
use std::net::{IpAddr, SocketAddr};

use quinn_udp::{BATCH_SIZE, RecvMeta, Transmit, UdpSocketState};
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio_util::sync::CancellationToken;

use super::Service;

/// The kernel may join one client's datagrams up to this size. Pages that are never filled cost no
/// memory.
const SLOT_BYTES: usize = 1 << 16;
/// This many of the largest replies still fit in one datagram.
const MOST_TOGETHER: usize = 32;

pub(super) fn spawn(
    socket: std::net::UdpSocket,
    service: Service,
    stop: CancellationToken,
) -> io::Result<()> {
    let state = UdpSocketState::new((&socket).into())?;
    let (started, outcome) = std::sync::mpsc::channel();
    std::thread::Builder::new()
        .name("dns-udp".into())
        .spawn(move || {
            let prepared = tokio::runtime::Builder::new_current_thread()
                .enable_io()
                .build()
                .and_then(|runtime| {
                    let socket = runtime.block_on(async { UdpSocket::from_std(socket) })?;
                    Ok((runtime, socket))
                });
            match prepared {
                Ok((runtime, socket)) => {
                    drop(started);
                    runtime.block_on(stop.run_until_cancelled(serve(socket, state, service)));
                }
                Err(error) => {
                    let _ = started.send(error);
                }
            }
        })?;
    outcome.recv().map_or(Ok(()), Err)
}

async fn serve(socket: UdpSocket, state: UdpSocketState, service: Service) {
    let mut responder = service.responder();
    let mut memory = vec![0; BATCH_SIZE * SLOT_BYTES];
    let mut slots: Vec<_> = memory.chunks_mut(SLOT_BYTES).map(IoSliceMut::new).collect();
    let mut arrivals = [RecvMeta::default(); BATCH_SIZE];
    let mut outbox = Outbox {
        socket: &socket,
        state: &state,
        envelope: None,
        replies: Vec::new(),
    };
    loop {
        let received = socket.async_io(Interest::READABLE, || {
            state.recv((&socket).into(), &mut slots, &mut arrivals)
        });
        // An error concerns one datagram, and there is nobody to tell.
        let count = received.await.unwrap_or(0);
        for (arrival, slot) in arrivals.iter().zip(&slots).take(count) {
            for packet in slot[..arrival.len].chunks(arrival.stride.max(1)) {
                if let Some(reply) = service.respond(&mut responder, packet, arrival.addr) {
                    outbox
                        .push(
                            Envelope {
                                to: arrival.addr,
                                from: arrival.dst_ip,
                                bytes: reply.len(),
                            },
                            reply,
                        )
                        .await;
                }
            }
        }
        outbox.flush().await;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Envelope {
    to: SocketAddr,
    /// On a host with several addresses, clients drop a reply that does not come from the one they
    /// asked.
    from: Option<IpAddr>,
    bytes: usize,
}

/// Sending costs far more than answering. A forwarder asks many questions from one socket, and
/// replies of one size to one socket can pass through the kernel together.
struct Outbox<'a> {
    socket: &'a UdpSocket,
    state: &'a UdpSocketState,
    envelope: Option<Envelope>,
    replies: Vec<u8>,
}

impl Outbox<'_> {
    async fn push(&mut self, envelope: Envelope, reply: &[u8]) {
        let room = self.state.max_gso_segments().min(MOST_TOGETHER) * envelope.bytes;
        if self.envelope != Some(envelope) || self.replies.len() >= room {
            self.flush().await;
        }
        self.envelope = Some(envelope);
        self.replies.extend_from_slice(reply);
    }

    async fn flush(&mut self) {
        let Some(envelope) = self.envelope.take() else {
            return;
        };
        // Some network cards refuse to split a datagram.
        if self.send(envelope, &self.replies).await.is_err() && self.replies.len() > envelope.bytes
        {
            for reply in self.replies.chunks(envelope.bytes) {
                let _ = self.send(envelope, reply).await;
            }
        }
        self.replies.clear();
    }

    async fn send(
        &self,
        Envelope { to, from, bytes }: Envelope,
        contents: &[u8],
    ) -> io::Result<()> {
        let segment_size = (contents.len() > bytes).then_some(bytes);
        let transmit = Transmit {
            destination: to,
            src_ip: from,
            contents,
            ecn: None,
            segment_size,
        };
        self.socket
            .async_io(Interest::WRITABLE, || {
                self.state.try_send(self.socket.into(), &transmit)
            })
            .await
    }
}
