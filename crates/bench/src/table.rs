//! Results as a Markdown table.

/// One contender's figures, by row.
pub type Column = (String, Vec<(&'static str, f64)>);

pub fn print(columns: &[Column]) {
    let Some((_, first)) = columns.first() else { return };
    println!("| |{}", columns.iter().map(|(name, _)| format!(" {name} |")).collect::<String>());
    println!("|---|{}", "---:|".repeat(columns.len()));
    for (row, _) in first {
        let cell = |(_, figures): &Column| match figures.iter().find(|(name, _)| name == row) {
            Some((_, value)) => format!(" {value:.*} |", if *value < 10.0 { 2 } else { usize::from(*value < 100.0) }),
            None => " |".to_owned(),
        };
        println!("| {row} |{}", columns.iter().map(cell).collect::<String>());
    }
}
