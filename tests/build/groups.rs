//! A group of buffers costs what its parts would.

use crate::project::Project;

const PROGRAM: &str = "
use kernel_runtime::prelude::*;

fn multiply(n: usize, a: &[f32], b: &[f32], scale: &f32, c: &[Slot<f32>]) {
    let (j, i) = thread::global_index_2d();
    for k in 0..n {
        c[i * n + j].set(c[i * n + j].get() + scale * a[i * n + k] * b[k * n + j]);
    }
}

#[kernel]
fn separate(n: usize, a: &[f32], b: &[f32], scale: &f32, c: &[Slot<f32>]) {
    multiply(n, a, b, scale, c);
}

#[derive(Params)]
struct Operands<'a>(usize, [&'a [f32]; 2]);

#[derive(Params)]
struct Product<'a> {
    operands: Operands<'a>,
    rest: (&'a f32, &'a [Slot<f32>]),
}

#[kernel]
fn grouped(&Product { operands: Operands(n, [a, b]), rest: (scale, c) }: &Product<'_>) {
    multiply(n, a, b, scale, c);
}

#[kernel]
fn optional(n: usize, operands: Option<(&[f32], &[f32])>, scale: &f32, c: Option<&[Slot<f32>]>) {
    if let Some(((a, b), c)) = operands.zip(c) {
        multiply(n, a, b, scale, c);
    }
}

#[kernel]
fn optional_output(x: &[f32], bias: Option<&[f32]>, mut out: Option<&mut Exclusive<f32>>) {
    for (i, out) in out.iter_mut().flat_map(|out| out.iter_mut()) {
        *out = x[i] + bias.map_or(0.0, |bias| bias[i]);
    }
}

fn main() {}";

#[test]
fn a_group_gives_the_instructions_of_separate_parameters() {
    let project = Project::new("groups", "");
    project.write("src/main.rs", PROGRAM);
    project.stdout("build", &[]);
    let opcodes = |kernel: &str, prefix: &str| {
        let ptx = project.ptx(&format!("groups/{kernel}"));
        let words =
            ptx.lines().filter_map(|line| line.strip_prefix('\t')?.split_whitespace().next());
        let mut words: Vec<_> =
            words.filter(|it| it.starts_with(prefix)).map(String::from).collect();
        words.sort();
        words
    };
    assert!(!opcodes("separate", "ld.global.nc").is_empty());
    assert_eq!(opcodes("grouped", ""), opcodes("separate", ""));
    for memory in ["ld.global", "st.global", "ld.local"] {
        assert_eq!(opcodes("optional", memory), opcodes("separate", memory));
    }
    assert!(opcodes("optional_output", "ld.global.b32").is_empty());
}
