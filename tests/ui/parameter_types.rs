#![allow(dead_code)]
use kernel_runtime::prelude::*;

#[kernel]
fn text(_name: &str) {}

#[kernel]
fn owned(_name: String) {}

fn main() {}
