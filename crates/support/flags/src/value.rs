//! The types that flags have.

use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;
use zonewright_core::{Brake, excerpt, parse_duration};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `--x` or `--no-x`.
    Switch,
    One,
    /// One value, which is never shown.
    Secret,
    /// The flag may be repeated.
    List,
}

pub trait Value: Sized {
    const SHAPE: Shape = Shape::One;

    /// Reads one value. The empty text stands for a flag that was left out and has no default.
    fn parse(text: &str) -> Result<Self, String>;

    fn parse_all(texts: &[&str]) -> Result<Self, String> {
        Self::parse(texts.first().copied().unwrap_or_default())
    }

    fn check(texts: &[&str]) -> Result<(), String> {
        Self::parse_all(texts).map(drop)
    }
}

impl Value for bool {
    const SHAPE: Shape = Shape::Switch;

    fn parse(text: &str) -> Result<Self, String> {
        match text {
            "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true),
            "" | "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false),
            _ => Err(format!("{:?} is neither true nor false", excerpt(text))),
        }
    }
}

impl Value for String {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.to_owned())
    }
}

impl Value for PathBuf {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }
}

impl Value for SecretString {
    const SHAPE: Shape = Shape::Secret;

    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }
}

impl Value for Duration {
    fn parse(text: &str) -> Result<Self, String> {
        parse_duration(text).map_err(|error| error.to_string())
    }
}

impl Value for Brake {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse()
            .map_err(|error| format!("{:?} is not a limit; {error}", excerpt(text)))
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Value for $type {
            /// Helm writes large numbers as `1e+06`, which ExternalDNS takes.
            fn parse(text: &str) -> Result<Self, String> {
                let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
                number.and_then(|number| Self::try_from(number as i64).ok()).ok_or_else(|| {
                    format!("{:?} is not a number from {} to {}", excerpt(text), Self::MIN, Self::MAX)
                })
            }
        }
    )*};
}

numbers!(u16, u32, usize, i32);

/// `None` if the flag is left out or empty.
impl<T: Value> Value for Option<T> {
    const SHAPE: Shape = T::SHAPE;

    fn parse(text: &str) -> Result<Self, String> {
        (!text.is_empty()).then(|| T::parse(text)).transpose()
    }
}

/// Empty values are left out. Commas do not split a value.
impl<T: Value> Value for Vec<T> {
    const SHAPE: Shape = Shape::List;

    fn parse(text: &str) -> Result<Self, String> {
        Self::parse_all(&[text])
    }

    fn parse_all(texts: &[&str]) -> Result<Self, String> {
        texts
            .iter()
            .filter(|text| !text.is_empty())
            .map(|text| T::parse(text))
            .collect()
    }
}
