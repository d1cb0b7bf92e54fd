//! Estimates π by Monte Carlo, with one process for each GPU and NCCL's all-reduce. It needs a GPU.
//!
//! The first process is rank 0. It starts the others, and gives each NCCL's id on standard input.

use kernel_algorithms::random::{Generator, Philox};
use kernel_runtime::interop::cudarc::nccl::result::NcclError;
use kernel_runtime::interop::cudarc::nccl::{Comm, Id, ReduceOp};
use kernel_runtime::prelude::*;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const THREADS: u64 = 1 << 18;
const DARTS_PER_THREAD: u64 = 1024;

/// Adds the darts inside the circle to `counts[0]`, and all darts to `counts[1]`.
#[kernel]
fn throw(rank: u64, counts: &[Slot<u64>]) {
    let mut random = Philox::new(2024, rank * THREADS + thread::global_index() as u64);
    let hits = (0..DARTS_PER_THREAD).filter(|_| {
        let (x, y): (f32, f32) = (random.uniform(), random.uniform());
        x * x + y * y < 1.0
    });
    counts[0].atomic_add(hits.count() as u64);
    counts[1].atomic_add(DARTS_PER_THREAD);
}

/// cudarc's type is not an `Error`.
fn nccl(error: NcclError) -> String {
    format!("NCCL failed: {:?}", error.0)
}

fn run(rank: usize, ranks: usize, id: Id) -> Result<()> {
    let device = Device::gpu(rank)?;
    let stream = device.to_cudarc()?;
    // NCCL takes the GPU from the thread's context.
    stream.context().bind_to_thread()?;
    let world = Comm::from_rank(stream, rank, ranks, id).map_err(nccl)?;

    let (mut own, mut all) = (device.zeros::<u64>(2)?, device.zeros::<u64>(2)?);
    device.launch(Grid::new(THREADS / 256, 256), throw(rank as u64, &mut own))?;
    world
        .all_reduce(&device.lend(&own)?, &mut device.lend_mut(&mut all)?, &ReduceOp::Sum)
        .map_err(nccl)?;

    let [hits, darts] = all.to_vec()?[..] else { unreachable!("there are two counts") };
    let pi = 4.0 * hits as f64 / darts as f64;
    assert_eq!(darts, ranks as u64 * THREADS * DARTS_PER_THREAD);
    // One dart's standard deviation is 1.64, and this allows five of the mean's.
    assert!((pi - std::f64::consts::PI).abs() < 5.0 * 1.64 / (darts as f64).sqrt(), "{pi}");
    println!("rank {rank} of {ranks} on {device}: π is about {pi:.5}, from {darts} darts");
    Ok(())
}

fn main() -> Result<()> {
    // SAFETY: there is no other thread yet. All ranks are on this machine, so they meet on loopback.
    unsafe { std::env::set_var("NCCL_SOCKET_IFNAME", "lo") };
    // Without a GPU, this says so before cudarc looks for NCCL.
    Device::gpu(0)?;
    let ranks = Device::list()?.iter().filter(|device| device.ordinal.is_some()).count();
    if let Some(rank) = std::env::args().nth(1) {
        let mut id = [0; 128];
        std::io::stdin().read_exact(&mut id)?;
        return run(rank.parse()?, ranks, Id::uninit(id.map(|byte| byte as _)));
    }

    let (id, mut others) = (Id::new().map_err(nccl)?, Vec::new());
    for rank in 1..ranks {
        let mut command = Command::new(std::env::current_exe()?);
        let mut other = command.arg(rank.to_string()).stdin(Stdio::piped()).spawn()?;
        other
            .stdin
            .take()
            .ok_or("it has a pipe")?
            .write_all(&id.internal().map(|byte| byte as u8))?;
        others.push(other);
    }
    run(0, ranks, id)?;
    for mut other in others {
        other.wait()?.success().then_some(()).ok_or("a rank failed")?;
    }
    Ok(())
}
