#![allow(dead_code)]
use kernel_runtime::prelude::*;

#[derive(Params)]
struct Cells<'a> {
    starts: &'a [u32],
    counts: &'a [Slot<u32>],
}

struct Underived<'a>(&'a [u32]);

#[kernel]
fn underived(_cells: Underived<'_>) {}

#[kernel]
fn no_lifetime(_cells: Cells) {}

#[kernel]
fn no_lifetime_behind_a_reference(_cells: &Cells) {}

#[kernel]
fn with_the_suggested_lifetime(_cells: &Cells<'launch>) {}

#[kernel]
fn closure_among_buffers(_pair: (&[u32], impl Fn())) {}

#[kernel]
fn other_container(_maybe: Result<&[u32], u8>) {}

#[kernel(export)]
fn exported(_cells: Cells<'_>) {}

#[derive(Params)]
struct PlainData {
    size: f32,
}

#[derive(Params)]
struct TwoLifetimes<'a, 'b>(&'a [u32], &'b [u32]);

#[derive(Params)]
enum Either<'a> {
    Left(&'a [u32]),
}

#[derive(Params)]
struct MutableSlice<'a>(&'a mut [u32]);

fn main() {}
