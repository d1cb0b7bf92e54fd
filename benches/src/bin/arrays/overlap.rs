//! Overlap tests, beside NumPy's.

use crate::report::Times;
use kernel_array::prelude::*;
use kernel_array::shares_memory;
use kernel_benches::{Outcome, median};
use kernel_runtime::Device;
use std::hint::black_box;
use std::time::Instant;

const BATCHES: usize = 7;

fn check(name: &str, is_right: bool) -> Outcome {
    if is_right { Ok(()) } else { Err(format!("{name} gave a wrong result").into()) }
}

pub fn run(device: &Device, peers: &Times) -> Outcome {
    println!("\n| `shares_memory` | Ours | NumPy | Target |\n|---|---|---|---|");
    let x = Array1::<f32>::zeros(device, 1 << 26)?;
    let (even, odd, calls) = (x.slice(s![..;2]), x.slice(s![1..;2]), 10_000);
    let batch = |_| {
        let start = Instant::now();
        for _ in 0..calls {
            check("x[::2]", !shares_memory(black_box(&even), black_box(&odd), Effort::Exact)?)?;
        }
        Ok(start.elapsed().as_secs_f64() / f64::from(calls))
    };
    let ours = median((0..BATCHES).map(batch).collect::<Outcome<_>>()?);
    let numpy = peers.get("interleaved").copied().unwrap_or(f64::NAN);
    println!("| `x[::2]`, `x[1::2]` | {:.0} ns | {:.0} ns | No slower |", ours * 1e9, numpy * 1e9);

    let memory = device.zeros::<i8>(192_163_377)?;
    let rest = memory.slice(64_023_025..);
    let a =
        ArrayView::from_shape(device, (1049, 1049, 1049).strides((36674, 61119, 85569)), &memory)?;
    let b = ArrayView::from_shape(device, (1049, 1049, 1).strides((12223, 12224, 1)), &rest)?;
    let decide = || -> Outcome<f64> {
        let start = Instant::now();
        check("the hard case", !shares_memory(&a, &b, Effort::Exact)?)?;
        Ok(start.elapsed().as_secs_f64() * 1e3)
    };
    // The pool keeps what it has taken, so the driver's free memory shows the peak.
    device.synchronize()?;
    device.trim()?;
    let context = cudarc::driver::CudaContext::new(0)?;
    let (before, first) = (context.mem_get_info()?.0, decide()?);
    let scratch = before.saturating_sub(context.mem_get_info()?.0) >> 20;
    let later = median((0..BATCHES).map(|_| decide()).collect::<Outcome<_>>()?);
    let numpy = peers.get("hard").map_or("not run".into(), |seconds| format!("{seconds:.1} s"));
    println!(
        "| NumPy's hard case | {later:.2} ms; the first call {first:.1} ms and {scratch} MiB | {numpy} | 1 s, and 256 MiB |"
    );
    Ok(())
}
