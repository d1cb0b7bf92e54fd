//! Writes the functions, and a kernel for each few.
//!
//! `KERNEL_FUZZ` is a range of seeds such as `0..5000`, or a file with a list of choices on each line.
//! `KERNEL_FUZZ_INDEXING` is a range of seeds for whole kernels.

#[allow(dead_code, reason = "the shrinker uses the rest")]
mod generator;
mod grammar;
#[path = "indexing/grammar.rs"]
mod indexing;
mod random;

use generator::Function;
use std::fmt::Write;
use std::ops::Range;
use std::{env, fs, path::Path};

const PER_KERNEL: usize = 8;

fn seeds(setting: &str) -> Option<Range<u64>> {
    let (start, end) = setting.split_once("..")?;
    Some(start.trim().parse().ok()?..end.trim().parse().ok()?)
}

fn functions(setting: &str) -> Vec<Function> {
    if let Some(seeds) = seeds(setting) {
        return seeds.map(Function::from_seed).collect();
    }
    println!("cargo::rerun-if-changed={setting}");
    let text = fs::read_to_string(setting)
        .unwrap_or_else(|error| panic!("KERNEL_FUZZ is `{setting}`: {error}"));
    let choices = |line: &str| {
        Vec::from_iter(line.split_whitespace().map(|word| word.parse().expect("a choice")))
    };
    text.lines().map(|line| Function::from_choices(&choices(line))).collect()
}

fn write(name: &str, source: String) {
    let folder = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&folder).join(name), source).expect("OUT_DIR is writable");
}

fn write_kernels() {
    println!("cargo::rerun-if-env-changed=KERNEL_FUZZ_INDEXING");
    let setting = env::var("KERNEL_FUZZ_INDEXING").unwrap_or("0..32".into());
    let (mut source, mut cases) = (String::new(), String::new());
    for seed in seeds(&setting).expect("KERNEL_FUZZ_INDEXING must be a range such as 0..500") {
        let (body, module) = (indexing::body(seed), format!("kernel{seed}"));
        let names = "n m big s u flag x y own data bytes list out";
        _ = writeln!(source, "indexing_kernel!({module}, {names}, {body});");
        _ = writeln!(
            cases,
            "Case {{ seed: {seed}, host: {module}::body, launch: {module}::launch }},"
        );
    }
    write("indexing_functions.rs", source + &format!("pub static CASES: &[Case] = &[\n{cases}];"));
}

fn main() {
    write_kernels();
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
    write("functions.rs", source);
}
