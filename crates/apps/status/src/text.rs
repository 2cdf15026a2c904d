//! Writing for a terminal.

use std::fmt::Display;

use crate::Grade;

/// Output for a person. Control characters in what is written are spelled out, since tenants choose
/// much of it.
pub struct Text {
    pub written: String,
    colour: bool,
}

impl Text {
    pub fn new(colour: bool) -> Self {
        Self {
            written: String::new(),
            colour,
        }
    }

    pub fn plain(&mut self, text: impl Display) -> &mut Self {
        self.written.push_str(&printable(&text.to_string()));
        self
    }

    pub fn painted(&mut self, grade: Grade, text: impl Display) -> &mut Self {
        if !self.colour {
            return self.plain(text);
        }
        self.written.push_str(match grade {
            Grade::Broken => "\x1b[31m",
            Grade::Waiting => "\x1b[33m",
            Grade::Good => "\x1b[32m",
            Grade::Neutral => "\x1b[2m",
        });
        self.plain(text).written.push_str("\x1b[0m");
        self
    }

    pub fn end(&mut self) {
        self.written
            .truncate(self.written.trim_end_matches(' ').len());
        self.written.push('\n');
    }

    pub fn line(&mut self, text: impl Display) {
        self.plain(text).end();
    }
}

/// Spells out control characters, so that users' text cannot steer the terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() {
            safe.extend(letter.escape_default())
        } else {
            safe.push(letter)
        }
    }
    safe
}

/// Aligns the columns of a table of names. The second column is the state, which is coloured.
pub struct Table<const COLUMNS: usize> {
    headings: [&'static str; COLUMNS],
    widths: [usize; COLUMNS],
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    /// Wide enough for `rows`. A wider row that is drawn later sticks out.
    pub fn fitting<'a>(
        headings: [&'static str; COLUMNS],
        rows: impl Iterator<Item = [&'a str; COLUMNS]>,
    ) -> Self {
        let mut widths = headings.map(str::len);
        for cells in rows {
            // The last column, a message, is not padded.
            for (width, cell) in widths[..COLUMNS - 1].iter_mut().zip(cells) {
                *width = printable(cell).chars().count().max(*width);
            }
        }
        Self { headings, widths }
    }

    pub fn heading(&self, text: &mut Text) {
        self.row(text, None, self.headings);
    }

    pub fn row(&self, text: &mut Text, grade: Option<Grade>, cells: [&str; COLUMNS]) {
        for (column, (cell, width)) in cells.into_iter().zip(self.widths).enumerate() {
            let padded = format!("{:width$}  ", printable(cell));
            match grade.filter(|_| column == 1) {
                Some(grade) => text.painted(grade, padded),
                None => text.plain(padded),
            };
        }
        text.end();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_escapes_reach_the_terminal() {
        let draw = |colour| {
            let mut text = Text::new(colour);
            text.painted(Grade::Broken, "a\x1b[2J\nb").end();
            text.written
        };
        assert_eq!(draw(false), "a\\u{1b}[2J\\nb\n");
        assert_eq!(draw(true), "\x1b[31ma\\u{1b}[2J\\nb\x1b[0m\n");
    }
}
