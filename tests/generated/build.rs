//! Writes the functions, and a kernel for each few.
//!
//! `KERNEL_FUZZ` is a range of seeds such as `0..5000`, or a file with a list of choices on each line.

#[allow(dead_code, reason = "the shrinker uses the rest")]
mod generator;
mod grammar;
mod random;

use generator::Function;
use std::fmt::Write;
use std::{env, fs, path::Path};

const PER_KERNEL: usize = 8;

fn functions(setting: &str) -> Vec<Function> {
    if let Some((Ok(start), Ok(end))) =
        setting.split_once("..").map(|(a, b)| (a.parse(), b.parse()))
    {
        return (start..end).map(Function::from_seed).collect();
    }
    println!("cargo::rerun-if-changed={setting}");
    let text = fs::read_to_string(setting)
        .unwrap_or_else(|error| panic!("KERNEL_FUZZ is `{setting}`: {error}"));
    let choices = |line: &str| {
        Vec::from_iter(line.split_whitespace().map(|word| word.parse().expect("a choice")))
    };
    text.lines().map(|line| Function::from_choices(&choices(line))).collect()
}

fn main() {
    println!("cargo::rerun-if-env-changed=KERNEL_FUZZ");
    let functions = functions(env::var("KERNEL_FUZZ").as_deref().unwrap_or("0..64").trim());
    let (mut source, mut cases) = (String::new(), String::new());
    for (group, members) in functions.chunks(PER_KERNEL).enumerate() {
        _ = writeln!(source, "pub mod group{group} {{\nuse crate::prelude::*;");
        let mut arms = String::new();
        for (member, Function { choices, body, .. }) in members.iter().enumerate() {
            _ = writeln!(
                source,
                "pub fn f{member}([a, b, c, d]: Input, data: &[u32], out: &[impl Place]) -> Output {body}"
            );
            _ = write!(arms, "{member} => f{member},");
            let choices = Vec::from_iter(choices.iter().map(u32::to_string)).join(" ");
            let (host, launch) =
                (format!("group{group}::f{member}"), format!("group{group}::launch"));
            _ = writeln!(
                cases,
                "Case {{ choices: {choices:?}, member: {member}, host: {host}, launch: {launch} }},"
            );
        }
        _ = writeln!(source, "dispatch!({arms});\n}}");
    }
    _ = writeln!(source, "pub static CASES: &[Case] = &[\n{cases}];");
    fs::write(
        Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("functions.rs"),
        source,
    )
    .expect("OUT_DIR is writable");
}
