//! Bytes that free their memory as they are read.

use std::io::{self, Read};

/// How much is read between two trims.
const TRIM_AFTER: usize = 128 << 10;

/// Holds the unread bytes last to first, since only the end of an allocation can be given back.
pub struct Dwindling(Vec<u8>);

impl Dwindling {
    pub fn new(mut bytes: Vec<u8>) -> Self {
        bytes.reverse();
        Self(bytes)
    }
}

impl Read for Dwindling {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = buffer.len().min(self.0.len());
        let rest = self.0.len() - count;
        buffer[..count].copy_from_slice(&self.0[rest..]);
        buffer[..count].reverse();
        self.0.truncate(rest);
        if self.0.capacity() - rest >= TRIM_AFTER {
            self.0.shrink_to_fit();
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_come_in_order_and_leave_no_room_behind() {
        let bytes: Vec<u8> = (0..=250).cycle().take(3 * TRIM_AFTER + 7).collect();
        let (mut reader, mut read) = (Dwindling::new(bytes.clone()), Vec::new());
        reader.read_to_end(&mut read).unwrap();
        assert!(read == bytes && reader.0.capacity() < TRIM_AFTER);
    }
}
