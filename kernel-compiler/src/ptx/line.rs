//! Reads and edits the instructions that LLVM prints, one to a line.

pub struct Instruction<'a> {
    /// The name and its modifiers.
    pub name: &'a str,
    pub operands: Vec<&'a str>,
}

impl<'a> Instruction<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let (name, operands) = line.trim().strip_suffix(';')?.split_once(char::is_whitespace)?;
        Some(Self { name, operands: operands.split(',').map(str::trim).collect() })
    }

    /// Its name alone, and the type of its operands.
    pub fn parts(&self) -> (&'a str, &'a str) {
        (
            self.name.split('.').next().unwrap_or_default(),
            self.name.rsplit('.').next().unwrap_or_default(),
        )
    }
}

/// The numbered registers that `text` names, but for predicates.
pub fn registers(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || c == '%'));
    words.filter(|word| word.starts_with("%r") || word.starts_with("%f"))
}

/// Offers `change` each instruction whose name has one of the `starts`, but none of inline assembly.
pub fn edit<'a>(
    function: &'a str,
    starts: &[&str],
    mut change: impl FnMut(&Instruction<'a>) -> Option<String>,
) -> String {
    let (mut text, mut in_assembly) = (String::with_capacity(function.len()), false);
    for line in function.split_inclusive('\n') {
        if line.starts_with("\t// ") {
            in_assembly = (in_assembly || line.contains("begin inline asm"))
                && !line.contains("end inline asm");
        }
        let name = line.strip_prefix('\t').filter(|_| !in_assembly);
        let is_candidate = name.is_some_and(|name| starts.iter().any(|it| name.starts_with(it)));
        match is_candidate.then(|| change(&Instruction::parse(line)?)).flatten() {
            Some(changed) => text += &format!("\t{changed}\n"),
            None => text += line,
        }
    }
    text
}

/// `lines`, as LLVM would print them.
#[cfg(test)]
pub fn listing(lines: &[&str]) -> String {
    lines.iter().map(|line| format!("\t{}\n", line.replacen(' ', " \t", 1))).collect()
}
