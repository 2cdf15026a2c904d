//! Results as a Markdown table.

/// A row's name, and its value.
pub type Figure = (&'static str, f64);
/// One contender's figures.
pub type Column = (String, Vec<Figure>);

pub fn print(columns: &[Column]) {
    let mut rows = Vec::new();
    for (row, _) in columns.iter().flat_map(|(_, figures)| figures) {
        rows.extend((!rows.contains(&row)).then_some(row));
    }
    println!(
        "| |{}",
        columns
            .iter()
            .map(|(name, _)| format!(" {name} |"))
            .collect::<String>()
    );
    println!("|---|{}", "---:|".repeat(columns.len()));
    for row in rows {
        let cell = |(_, figures): &Column| match figures.iter().find(|(name, _)| name == row) {
            Some((_, value)) => format!(
                " {value:.*} |",
                if *value < 10.0 {
                    2
                } else {
                    usize::from(*value < 100.0)
                }
            ),
            None => " |".to_owned(),
        };
        println!("| {row} |{}", columns.iter().map(cell).collect::<String>());
    }
}
