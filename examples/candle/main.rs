//! SwiGLU as a custom operation of candle. The kernel runs on candle's stream, and reads its tensors
//! where they are, with any strides and offset.
//!
//! It needs a GPU and the CUDA toolkit: run `cargo run --release` in this folder.

use candle_core::{CpuStorage, CudaStorage, CustomOp2, Error, Layout, Result, Shape, Tensor, bail};
use kernel_runtime::interop::synchronize_external;
use kernel_runtime::prelude::*;

const MAX_RANK: usize = 6;

/// A [`Layout`] that a kernel can take by value.
#[derive(Clone, Copy)]
struct Strided {
    /// Each axis's length and stride, innermost first.
    axes: [(usize, usize); MAX_RANK],
    rank: usize,
    offset: usize,
}

impl Strided {
    fn new(layout: &Layout) -> Result<Self> {
        let (mut axes, mut rank) = ([(1, 0); MAX_RANK], 0);
        for (&len, &stride) in layout.dims().iter().zip(layout.stride()).rev() {
            // Each axis costs the kernel a division, so those that follow on are merged.
            match axes[..rank].last_mut() {
                Some((inner, step)) if *inner * *step == stride => *inner *= len,
                _ if rank == MAX_RANK => bail!("swiglu takes at most {MAX_RANK} strided axes"),
                _ => (axes[rank], rank) = ((len, stride), rank + 1),
            }
        }
        Ok(Self { axes, rank, offset: layout.start_offset() })
    }

    /// Element `i` in C order.
    fn get(&self, storage: &[f32], mut i: usize) -> f32 {
        let mut at = self.offset;
        for axis in 0..MAX_RANK {
            let (len, stride) = self.axes[axis];
            if axis + 1 >= self.rank {
                return storage[at + i * stride];
            }
            (at, i) = (at + i % len * stride, i / len);
        }
        unreachable!("the rank is at most `MAX_RANK`")
    }
}

fn swiglu(gate: f32, up: f32) -> f32 {
    gate / (1.0 + (-gate).exp()) * up
}

#[kernel]
fn gated(gate: &[f32], up: &[f32], layouts: [Strided; 2], output: &mut Exclusive<f32>) {
    for (i, output) in output.iter_mut() {
        *output = swiglu(layouts[0].get(gate, i), layouts[1].get(up, i));
    }
}

fn layouts(gate: &Layout, up: &Layout) -> Result<[Strided; 2]> {
    if gate.shape() != up.shape() {
        bail!("swiglu's inputs must have one shape, not {:?} and {:?}", gate.shape(), up.shape());
    }
    Ok([Strided::new(gate)?, Strided::new(up)?])
}

struct SwiGlu;

impl CustomOp2 for SwiGlu {
    fn name(&self) -> &'static str {
        "swiglu"
    }

    fn cpu_fwd(
        &self,
        gate: &CpuStorage,
        gate_layout: &Layout,
        up: &CpuStorage,
        up_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let ([a, b], shape) = (layouts(gate_layout, up_layout)?, gate_layout.shape());
        let (gate, up) = (gate.as_slice()?, up.as_slice()?);
        let output = (0..shape.elem_count()).map(|i| swiglu(a.get(gate, i), b.get(up, i)));
        Ok((CpuStorage::F32(output.collect()), shape.clone()))
    }

    fn cuda_fwd(
        &self,
        gate: &CudaStorage,
        gate_layout: &Layout,
        up: &CudaStorage,
        up_layout: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        let (layouts, shape) = (layouts(gate_layout, up_layout)?, gate_layout.shape());
        let (candle, stream) = (&gate.device, gate.device.cuda_stream());
        // SAFETY: candle uses the primary context, and the device is used only within this call.
        let device =
            unsafe { Device::external(stream.context().ordinal(), stream.cu_stream().addr()) };
        // SAFETY: the kernel writes every element.
        let mut output = unsafe { candle.alloc::<f32>(shape.elem_count()) }?;
        let call =
            gated(gate.as_cuda_slice::<f32>()?, up.as_cuda_slice::<f32>()?, layouts, &mut output);
        device.and_then(|device| device.launch(shape.elem_count(), call)).map_err(Error::wrap)?;
        Ok((CudaStorage::wrap_cuda_slice(output, candle.clone()), shape.clone()))
    }
}

/// Compares the operation with candle's own for several layouts, and says whether all agree.
fn check(name: &str, device: &candle_core::Device) -> Result<bool> {
    let x = Tensor::randn(0_f32, 2.0, (6, 50, 514), device)?;
    let (left, right) = (x.narrow(2, 0, 257)?, x.narrow(2, 257, 257)?);
    let cases = [
        ("contiguous", x.clone(), x.cos()?),
        ("offset", x.get(1)?, x.get(4)?),
        ("halves of one tensor", left.clone(), right.clone()),
        ("permuted", left.permute((2, 0, 1))?, right.permute((2, 0, 1))?.contiguous()?),
        ("broadcast", x.clone(), x.narrow(1, 7, 1)?.broadcast_as(x.shape())?),
        ("scalar", x.get(1)?.get(2)?.get(3)?, x.get(3)?.get(2)?.get(1)?),
    ];
    let mut all_agree = true;
    for (case, gate, up) in cases {
        let difference = (gate.apply_op2_no_bwd(&up, &SwiGlu)? - (gate.silu()? * &up)?)?;
        let errors = difference.abs()?.flatten_all()?.to_vec1::<f32>()?;
        let worst = errors.into_iter().max_by(f32::total_cmp).unwrap_or(0.0);
        let agrees = worst < 1e-4;
        println!("{} {name}, {case}: off by {worst:.1e}", if agrees { "ok    " } else { "FAILED" });
        all_agree &= agrees;
    }
    Ok(all_agree)
}

fn main() -> Result<()> {
    let mut all_agree = check("CPU", &candle_core::Device::Cpu)?;
    all_agree &= check("the thread's stream", &candle_core::Device::new_cuda(0)?)?;
    all_agree &= check("a new stream", &candle_core::Device::new_cuda_with_stream(0)?)?;
    // A kernel's panic is returned by the operation's next call, or here.
    synchronize_external().map_err(Error::wrap)?;
    if !all_agree {
        bail!("the operation differs from candle's own");
    }
    Ok(())
}
