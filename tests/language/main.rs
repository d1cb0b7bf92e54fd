#![allow(missing_docs)]
use kernel_runtime::prelude::*;
#[kernel]
fn saxpy(a: f32, x: &[f32], y: &[Slot<f32>]) {
    let i = thread::global_index();
    if i < y.len() {
        y[i].set(a * x[i] + y[i].get());
    }
}
#[kernel]
pub fn pr(x: &[f32], n: usize, y: &[Slot<i32>]) {
    let a = [n as u8; 3];
    println!("{:n$.2} {a:?} {:?} {}", x[0], x, "hi");
    assert_eq!(n, 3, "oh {n}");
    dbg!(n);
    let s: i32 = y.iter().map(|v| v.get()).sum();
    y[1].set(s / n as i32);
    let _ = &x[n..4];
    u8::try_from(n).expect("no");
}
#[kernel]
pub fn m(x: &[Slot<f32>]) {
    x[0].set(x[1].get().sin() % 3.0);
    let t = shared![f32; 4];
    t[0].set(1.0);
    block::sync();
    x[2].set(warp::shuffle_down(t[1].get(), 1));
}
#[kernel]
pub fn c() {}
