//! The table of flags.

use crate::{Shape, VARIABLE_PREFIX};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Works,
    /// Accepted, with one line in the log.
    Needless,
    /// Stops the start, unless it is given its default.
    Refused,
}

#[derive(Clone, Copy, Debug)]
pub struct Flag {
    /// The name, with `_` for `-`.
    pub field: &'static str,
    pub shape: Shape,
    /// Checks the values, without keeping them.
    pub check: fn(&[&str]) -> Result<(), String>,
    /// The only values that it takes; empty for any.
    pub choices: &'static [&'static str],
    pub default: &'static [&'static str],
    pub support: Support,
    /// What it does, why it is needless, or why it is refused and what to do instead.
    pub note: &'static str,
}

impl Flag {
    /// The name, without the leading dashes.
    pub fn name(&self) -> String {
        self.field.replace('_', "-")
    }

    pub fn variable(&self) -> String {
        format!("{VARIABLE_PREFIX}{}", self.field.to_ascii_uppercase())
    }
}

#[derive(Debug)]
pub struct Group {
    pub title: &'static str,
    /// The values of `--provider` that these flags apply to; `None` for all.
    pub providers: Option<&'static [&'static str]>,
    pub flags: &'static [Flag],
}

impl Group {
    pub fn applies_to(&self, provider: &str) -> bool {
        self.providers
            .is_none_or(|providers| providers.contains(&provider))
    }
}

/// Declares a [`Group`], and a struct with a field for each flag that works.
///
/// A row is `name: Type [choices] = defaults => "note";`. The choices and defaults may be left out.
///
/// ```
/// zonewright_flags::group! {
///     const FLAGS = "Kettle" for ["kettle"];
///     struct Kettle {
///         kettle_water: String ["hard", "soft"] = "soft" => "The water to boil.";
///     }
///     needless {
///         kettle_whistle: bool => "It switches itself off.";
///     }
/// }
/// let given = zonewright_flags::parse(&[&FLAGS], ["--kettle-water=hard".to_owned()], |_| None)?;
/// assert_eq!(Kettle::read(&given)?.kettle_water, "hard");
/// # Ok::<(), zonewright_flags::Error>(())
/// ```
#[macro_export]
macro_rules! group {
    (
        $group_visibility:vis const $group:ident = $title:literal $(for $providers:expr)?;
        $(struct $name:ident {
            $($field:ident: $type:ty $([$($choice:literal),+ $(,)?])? $(= $($default:literal),+)? => $note:expr;)*
        })?
        $(needless {
            $($n_field:ident: $n_type:ty $([$($n_choice:literal),+])? $(= $($n_default:literal),+)? => $n_note:expr;)*
        })?
        $(refused {
            $($r_field:ident: $r_type:ty $([$($r_choice:literal),+])? $(= $($r_default:literal),+)? => $r_note:expr;)*
        })?
    ) => {
        $group_visibility const $group: $crate::Group = $crate::Group {
            title: $title,
            providers: $crate::group!(@providers $($providers)?),
            flags: &[
                $($($crate::group!(@row Works $field $type, [$($($choice),+)?] [$($($default),+)?] $note),)*)?
                $($($crate::group!(@row Needless $n_field $n_type, [$($($n_choice),+)?] [$($($n_default),+)?] $n_note),)*)?
                $($($crate::group!(@row Refused $r_field $r_type, [$($($r_choice),+)?] [$($($r_default),+)?] $r_note),)*)?
            ],
        };
        $(
            pub(crate) struct $name {
                $(pub(crate) $field: $type,)*
            }

            impl $name {
                pub(crate) fn read(given: &$crate::Given) -> Result<Self, $crate::Error> {
                    Ok(Self { $($field: given.value(stringify!($field))?,)* })
                }
            }
        )?
    };
    (@providers) => { None };
    (@providers $providers:expr) => { Some(&$providers) };
    (@row $support:ident $field:ident $type:ty, $choices:tt $default:tt $note:expr) => {
        $crate::Flag {
            field: stringify!($field),
            shape: <$type as $crate::Value>::SHAPE,
            check: <$type as $crate::Value>::check,
            choices: &$choices,
            default: &$default,
            support: $crate::Support::$support,
            note: $note,
        }
    };
}
