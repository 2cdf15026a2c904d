//! UDP, on threads of its own so that no other work in the process delays an answer.

use std::io::{self, IoSliceMut};

use quinn_udp::{BATCH_SIZE, RecvMeta, Transmit, UdpSocketState};
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio_util::sync::CancellationToken;

use super::Service;

/// The kernel may join one client's datagrams up to this size. Pages that are never filled cost no memory.
const SLOT_BYTES: usize = 1 << 16;

pub(super) fn spawn(socket: std::net::UdpSocket, service: Service, stop: CancellationToken) -> io::Result<()> {
    let state = UdpSocketState::new((&socket).into())?;
    let (started, outcome) = std::sync::mpsc::channel();
    std::thread::Builder::new().name("dns-udp".into()).spawn(move || {
        let prepared = tokio::runtime::Builder::new_current_thread().enable_io().build().and_then(|runtime| {
            let socket = runtime.block_on(async { UdpSocket::from_std(socket) })?;
            Ok((runtime, socket))
        });
        match prepared {
            Ok((runtime, socket)) => {
                drop(started);
                runtime.block_on(stop.run_until_cancelled(serve(socket, state, service)));
            }
            Err(error) => drop(started.send(error)),
        }
    })?;
    outcome.recv().map_or(Ok(()), Err)
}

async fn serve(socket: UdpSocket, state: UdpSocketState, service: Service) {
    let mut responder = service.responder();
    let mut memory = vec![0; BATCH_SIZE * SLOT_BYTES];
    let mut slots: Vec<_> = memory.chunks_mut(SLOT_BYTES).map(IoSliceMut::new).collect();
    let mut arrivals = [RecvMeta::default(); BATCH_SIZE];
    loop {
        let received = socket.async_io(Interest::READABLE, || state.recv((&socket).into(), &mut slots, &mut arrivals));
        // An error concerns one datagram, and there is nobody to tell.
        let count = received.await.unwrap_or(0);
        for (arrival, slot) in arrivals.iter().zip(&slots).take(count) {
            for packet in slot[..arrival.len].chunks(arrival.stride.max(1)) {
                let Some(contents) = service.respond(&mut responder, packet, arrival.addr) else { continue };
                // On a host with several addresses, clients drop a reply that does not come from the one they asked.
                let reply = Transmit {
                    destination: arrival.addr,
                    src_ip: arrival.dst_ip,
                    contents,
                    ecn: None,
                    segment_size: None,
                };
                let _ = socket.async_io(Interest::WRITABLE, || state.try_send((&socket).into(), &reply)).await;
            }
        }
    }
}
