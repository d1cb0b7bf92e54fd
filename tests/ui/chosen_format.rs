#![allow(dead_code)]
use kernel_runtime::prelude::*;

#[kernel]
fn prints(n: u32) {
    let (even, odd) = (format_args!("even {n}"), format_args!("{n} is odd"));
    println!("{}", if n % 2 == 0 { even } else { odd });
}

fn main() {}
