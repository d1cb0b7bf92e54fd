//! Checkpoints of random weights, for the benchmark and the tests.

use crate::config::Config;
use anyhow::Result;
use kernel_algorithms::random::{Generator, Xoroshiro128Plus};
use kernel_runtime::bf16;
use safetensors::{Dtype, tensor::TensorView};
use std::path::Path;

/// Writes a safetensors file with the published names. No gain is one and no bias is zero, so that a
/// comparison notices each of them.
pub fn write_checkpoint(config: &Config, path: &Path) -> Result<()> {
    let (mut random, mut tensors) = (Xoroshiro128Plus::new(1), Vec::new());
    let mut add = |name: String, shape: &[usize], mean: f32, spread: f32| {
        let values = (0..shape.iter().product()).map(|_: usize| {
            bf16::from_f32(mean + spread * (2.0 * random.uniform::<f32>() - 1.0)).to_le_bytes()
        });
        tensors.push((name, shape.to_vec(), values.collect::<Vec<_>>().into_flattened()));
    };
    let (width, inner) = (config.n_embd, config.inner());
    add("wte.weight".into(), &[config.vocab_size, width], 0.0, 0.2);
    add("wpe.weight".into(), &[config.n_positions, width], 0.0, 0.2);
    let norms = (0..config.n_layer).flat_map(|i| [1, 2].map(|j| format!("h.{i}.ln_{j}")));
    for norm in norms.chain(["ln_f".into()]) {
        add(format!("{norm}.weight"), &[width], 1.0, 0.3);
        add(format!("{norm}.bias"), &[width], 0.0, 0.1);
    }
    for i in 0..config.n_layer {
        for (name, inputs, outputs) in [
            ("attn.c_attn", width, 3 * width),
            ("attn.c_proj", width, width),
            ("mlp.c_fc", width, inner),
            ("mlp.c_proj", inner, width),
        ] {
            let spread = (3.0 / inputs as f32).sqrt();
            add(format!("h.{i}.{name}.weight"), &[inputs, outputs], 0.0, spread);
            add(format!("h.{i}.{name}.bias"), &[outputs], 0.0, 0.1);
        }
    }
    let mut views = Vec::new();
    for (name, shape, bytes) in &tensors {
        views.push((name, TensorView::new(Dtype::BF16, shape.clone(), bytes)?));
    }
    Ok(safetensors::serialize_to_file(views, None, path)?)
}
