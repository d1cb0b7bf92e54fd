//! Turns a cargo command into one that builds the same and runs, publishes and changes nothing.
//!
//! Which flags exist, and which take a value, is read from that cargo's own `--help`.

use std::collections::VecDeque;

/// The flags that choose what is built, or how. All others are left out.
const KEPT: [&str; 36] = [
    "--package",
    "--workspace",
    "--all",
    "--exclude",
    "--features",
    "--all-features",
    "--no-default-features",
    "--release",
    "--debug",
    "--profile",
    "--target",
    "--lib",
    "--bin",
    "--bins",
    "--example",
    "--examples",
    "--test",
    "--tests",
    "--bench",
    "--benches",
    "--all-targets",
    "--crate-type",
    "--manifest-path",
    "--lockfile-path",
    "--locked",
    "--frozen",
    "--ignore-rust-version",
    "--config",
    "-Z",
    "--path",
    "--git",
    "--branch",
    "--tag",
    "--rev",
    "--version",
    "--registry",
];

/// More would be a cycle, which cargo refuses.
const MAX_ALIASES: usize = 32;

struct Flag<'a> {
    /// The short spelling comes first.
    spellings: Vec<&'a str>,
    takes_value: bool,
}

/// Reads lines such as `  -p, --package [<SPEC>]  Package to build`.
fn flags(help: &str) -> Vec<Flag<'_>> {
    let lines = help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
    let flag = |line| {
        let usage = str::trim_start(line).split("  ").next().unwrap_or_default();
        let words = usage.split([' ', ',', '[', '.']).filter(|word| word.starts_with('-'));
        // A value in `[=<..>]` is never a word of its own.
        Flag {
            spellings: words.collect(),
            takes_value: usage.contains('<') && !usage.contains("[="),
        }
    };
    lines.map(flag).collect()
}

/// Takes the flags from the front of `words`, and adds those that are kept in their long spelling.
fn take_flags(words: &mut VecDeque<String>, flags: &[Flag], kept: &mut Vec<String>) {
    while let Some(word) = words.pop_front_if(|word| word.starts_with('-') && word != "--") {
        let is_long = word.starts_with("--");
        let end =
            if is_long { word.find('=') } else { word.char_indices().nth(2).map(|(at, _)| at) };
        let (spelling, rest) = word.split_at(end.unwrap_or(word.len()));
        // The help leaves out this alias.
        let spelling = if spelling == "--vers" { "--version" } else { spelling };
        let flag = flags.iter().find(|flag| flag.spellings.contains(&spelling));
        let name = flag.and_then(|flag| flag.spellings.last().copied()).unwrap_or(spelling);
        let value = match (flag.is_some_and(|flag| flag.takes_value), rest) {
            (true, "") => words.pop_front(),
            (true, _) => Some(rest.strip_prefix('=').unwrap_or(rest).into()),
            (false, _) => {
                if !is_long && !rest.is_empty() {
                    words.push_front(format!("-{rest}"));
                }
                None
            }
        };
        if KEPT.contains(&name) {
            kept.push(value.map_or(name.into(), |value| format!("{name}={value}")));
        }
    }
}

/// `ask` runs cargo and gives what it prints. There is no selection for a command that is not known
/// to be harmless.
pub fn selection(words: &[String], ask: impl Fn(&[&str]) -> Option<String>) -> Option<Vec<String>> {
    let mut words = VecDeque::from(words.to_vec());
    words.pop_front_if(|word| word.starts_with('+'));
    let (mut kept, global_help) = (Vec::new(), ask(&["--help"])?);
    for _ in 0..MAX_ALIASES {
        take_flags(&mut words, &flags(&global_help), &mut kept);
        let name = words.pop_front()?;
        let command: &[&str] = match name.as_str() {
            "build" | "run" => &["build"],
            "test" | "bench" => &[&name, "--no-run"],
            "rustc" | "install" => &[&name],
            _ => {
                let list = ask(&["--list"])?;
                let mut lines = list.lines().map(str::split_whitespace);
                let alias = lines.find_map(|mut line| {
                    (line.next()? == name && line.next()? == "alias:").then_some(line)
                })?;
                alias.rev().for_each(|word| words.push_front(word.into()));
                continue;
            }
        };
        let help = ask(&[&name, "--help"])?;
        loop {
            take_flags(&mut words, &flags(&help), &mut kept);
            match words.pop_front() {
                Some(package) if name == "install" => {
                    kept.extend((package != "--").then_some(package))
                }
                // A test's filter may stand among the flags. The words after `run`'s first are the program's.
                Some(word) if word != "--" && name != "run" => {}
                _ => {
                    return Some(command.iter().map(|word| word.to_string()).chain(kept).collect());
                }
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replayed(line: &str) -> Option<String> {
        let ask = |words: &[&str]| {
            let answer = super::super::ask(".".as_ref(), words)?;
            Some(answer + if words == ["--list"] { "  xtask  alias: r -qp xtask --\n" } else { "" })
        };
        Some(selection(&Vec::from_iter(line.split(' ').map(String::from)), ask)?.join(" "))
    }

    #[test]
    fn every_spelling_gives_the_selection_and_nothing_else() {
        for (line, expected) in [
            ("build -q --target-dir t -j -2 -Fa,b -pdemo", "build --features=a,b --package=demo"),
            ("build -qF app/extra", "build --features=app/extra"),
            ("b -vvrF=x --timings --keep-going", "build --release --features=x"),
            ("+stable run -rq --example=a -- --bin x", "build --release --example=a"),
            ("run input.txt --release", "build"),
            (
                "--color never --config a=1 t run --workspace --doc",
                "test --no-run --config=a=1 --workspace",
            ),
            ("test --no-run --message-format json --test run -- -p", "test --no-run --test=run"),
            ("rustc --lib --crate-type cdylib -- -Clto", "rustc --lib --crate-type=cdylib"),
            ("xtask --release", "build --package=xtask"),
            ("install demo --root /usr -f --vers 1 --locked", "install demo --version=1 --locked"),
        ] {
            assert_eq!(replayed(line).as_deref(), Some(expected), "{line}");
        }
    }

    #[test]
    fn a_command_with_other_effects_is_not_replayed() {
        assert_eq!(replayed("publish -p demo"), None);
    }
}
