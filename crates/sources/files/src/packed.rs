//! Text that is kept for as long as the process runs, and seldom read again.

use std::borrow::Cow;
use std::io::Read;

use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};

/// Less than this is not worth a compressor's start.
const WORTH_PACKING: usize = 4096;

/// Equal bytes pack alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Packed {
    Plain(Box<[u8]>),
    Deflated(Box<[u8]>),
}

impl Packed {
    pub fn new(bytes: &[u8]) -> Self {
        let mut deflated = Vec::new();
        if bytes.len() >= WORTH_PACKING
            && DeflateEncoder::new(bytes, Compression::fast()).read_to_end(&mut deflated).is_ok()
        {
            return Self::Deflated(deflated.into());
        }
        Self::Plain(bytes.into())
    }

    pub fn bytes(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Plain(bytes) => Cow::Borrowed(bytes),
            Self::Deflated(deflated) => {
                let mut bytes = Vec::new();
                DeflateDecoder::new(&**deflated).read_to_end(&mut bytes).expect("we deflated this ourselves");
                Cow::Owned(bytes)
            }
        }
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self.bytes() {
            Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_of_any_size_comes_back_whole() {
        for lines in [0, 1, 1000] {
            let text: String = (0..lines).map(|number| format!("name: bücher{number}\n")).collect();
            let packed = Packed::new(text.as_bytes());
            assert_eq!(packed.text(), text);
            assert_eq!(matches!(packed, Packed::Deflated(bytes) if bytes.len() < text.len() / 3), lines == 1000);
        }
    }
}
