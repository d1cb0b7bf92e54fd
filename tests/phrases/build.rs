//! Makes a module of each code block in the page, with the last column of its table put in.

use std::{env, error::Error, fs, path::Path};

const PAGE: &str = "../../docs/phrases.md";
const PLACE: &str = "// The phrase";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PAGE}");
    let (page, mut modules) = (fs::read_to_string(PAGE)?, String::new());
    let mut sections = page.split("```rust");
    assert!(sections.next().is_some_and(|text| phrases(text).is_empty()), "a table has no code");
    for (number, section) in sections.enumerate() {
        let (code, text) = section.split_once("```").ok_or("a code block does not end")?;
        let phrases = phrases(text);
        assert!(code.contains(PLACE) && !phrases.is_empty(), "nothing goes into {code}");
        modules += &format!("mod table_{number} {{{}}}\n", code.replace(PLACE, &phrases));
    }
    assert!(!modules.is_empty(), "the page has no code");
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("phrases.rs"), modules)?)
}

/// Each code span in the last column, as a block.
fn phrases(text: &str) -> String {
    let rows = text.lines().filter_map(|line| line.trim_end().strip_suffix('|'));
    // A bar within a cell has a backslash before it, and so no space.
    let cells = rows.filter_map(|row| Some(row.rsplit_once(" |")?.1));
    let spans = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    spans
        .map(|span| format!("{{ {}; }}\n", span.replace("\\|", "|").trim_end_matches(';')))
        .collect()
}
