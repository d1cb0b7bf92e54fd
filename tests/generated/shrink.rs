//! Shrinks the failures that `generated` prints.
//!
//! `shrink FAILURES CANDIDATES` shows the smallest failures, and writes smaller
//! functions like them. Build `generated` with `KERNEL_FUZZ=CANDIDATES`, run it, and repeat on its
//! output until nothing shrinks. `scripts/fuzz` does all that.

#[allow(dead_code, reason = "the build script uses the rest")]
mod generator;
mod grammar;
mod random;

use generator::Function;
use random::Random;
use std::fs;

/// The failures that are shrunk at once, and the candidates for each.
const FAILURES: usize = 3;
const CANDIDATES: usize = 80;

/// Replaces an expression by a leaf, or by one of its type from inside it.
fn reduce(function: &Function, random: &mut Random) -> Function {
    let (outer, ty) = &function.expressions[random.below(function.expressions.len())];
    let inside = function.expressions.iter().filter(|(inner, other)| {
        other == ty && inner != outer && outer.start <= inner.start && inner.end <= outer.end
    });
    let leaves = (0..4).map(|age| vec![0, age]);
    let options = Vec::from_iter(
        inside.map(|(inner, _)| function.choices[inner.clone()].to_vec()).chain(leaves),
    );
    let mut choices = function.choices.clone();
    choices.splice(outer.clone(), options[random.below(options.len())].clone());
    Function::from_choices(&choices)
}

/// The function with one of its expressions as the only result.
fn isolate(function: &Function) -> impl Iterator<Item = Function> {
    let whole = function.expressions.iter().filter(|(choices, _)| choices.len() > 2);
    whole.filter_map(|(choices, ty)| {
        let start = generator::choices_of_result(*ty)?;
        Some(Function::from_choices(&[&start, &function.choices[choices.clone()]].concat()))
    })
}

fn candidates(function: &Function, random: &mut Random) -> Vec<Function> {
    let mut all = Vec::from_iter(isolate(function));
    for attempt in 0..CANDIDATES * 4 {
        let first = reduce(function, random);
        all.push((0..attempt % 4).fold(first, |smaller, _| reduce(&smaller, random)));
    }
    let mut seen = std::collections::HashSet::new();
    all.retain(|it| it.body.len() < function.body.len() && seen.insert(it.body.clone()));
    all.truncate(CANDIDATES);
    all
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, failures, output] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: shrink FAILURES CANDIDATES".into());
    };
    let mut functions = Vec::new();
    for line in fs::read_to_string(failures)?.lines() {
        let (choices, difference) = line.split_once('#').unwrap_or((line, ""));
        let choices = choices.split_whitespace().map(str::parse).collect::<Result<Vec<_>, _>>()?;
        functions.push((Function::from_choices(&choices), difference.to_owned()));
    }
    functions.sort_by_key(|(function, _)| function.body.len());
    let (mut random, mut lines) = (Random(functions.len() as u64), String::new());
    for (function, difference) in functions.iter().take(FAILURES) {
        println!("{}\n//{difference}\n", function.body);
        for candidate in candidates(function, &mut random).iter().chain([function]) {
            lines +=
                &(Vec::from_iter(candidate.choices.iter().map(u32::to_string)).join(" ") + "\n");
        }
    }
    Ok(fs::write(output, lines)?)
}

#[test]
fn a_failure_shrinks_to_a_small_function() {
    let fails = |function: &Function| function.body.contains("leading_zeros");
    let mut function =
        (0..).map(Function::from_seed).find(|it| fails(it) && it.body.len() > 800).unwrap();
    assert_eq!(Function::from_choices(&function.choices).body, function.body);
    for round in 0..6 {
        let smaller = candidates(&function, &mut Random(round)).into_iter().filter(fails);
        function = smaller.min_by_key(|it| it.body.len()).unwrap_or(function);
    }
    assert!(function.body.len() < 150, "{}", function.body);
}
