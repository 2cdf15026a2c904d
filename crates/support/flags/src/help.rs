//! The table, for people.

use crate::{Flag, Group, Shape, Support};

/// For `--help`: the flags that work.
pub fn plain_help(groups: &[&Group]) -> String {
    let mut text = String::new();
    for group in groups {
        let mut working = group
            .flags
            .iter()
            .filter(|flag| flag.support == Support::Works)
            .peekable();
        if working.peek().is_some() {
            text += &format!("\n{}:\n", group.title);
        }
        for flag in working {
            let default = match flag.default {
                [] => String::new(),
                values => format!(" Default: {}.", values.join(", ")),
            };
            text += &format!(
                "  {}\n      {}{default}\n",
                usage(flag),
                described(flag).replace('`', "")
            );
        }
    }
    text
}

/// One table for each group, with every flag.
pub fn markdown(groups: &[&Group]) -> String {
    let mut text = String::new();
    for group in groups {
        text += &format!("\n## {}\n\n", group.title);
        if let Some(providers) = group.providers {
            text += &format!("For `--provider` {}.\n\n", quoted(providers));
        }
        text += "| Flag | Default | Here | Notes |\n|---|---|---|---|\n";
        for flag in group.flags {
            let usage = usage(flag);
            let default = quoted(flag.default);
            let note = described(flag);
            text += &format!("| `{usage}` | {default} | {:?} | {note} |\n", flag.support);
        }
    }
    text
}

fn usage(flag: &Flag) -> String {
    match flag.shape {
        Shape::Switch => format!("--[no-]{}", flag.name()),
        Shape::One => format!("--{}=VALUE", flag.name()),
        Shape::Secret => format!("--{}=SECRET", flag.name()),
        Shape::List => format!("--{}=VALUE ...", flag.name()),
    }
}

fn described(flag: &Flag) -> String {
    match flag.choices {
        [] => flag.note.to_owned(),
        choices => format!("{} One of {}.", flag.note, quoted(choices)),
    }
}

fn quoted(values: &[&str]) -> String {
    values
        .iter()
        .map(|value| format!("`{value}`"))
        .collect::<Vec<_>>()
        .join(", ")
}
