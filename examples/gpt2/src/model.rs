//! Loads a safetensors checkpoint onto the device.

use crate::config::Config;
use anyhow::{Context, Result, bail, ensure};
use kernel_runtime::{Buffer, Stream, bf16, f16};
use safetensors::{Dtype, SafeTensors};
use std::path::Path;

/// `y = x × weightᵀ + bias`. A product with one row reads the weights fastest in that order.
pub struct Linear {
    pub weight: Buffer<bf16>,
    pub bias: Buffer<f32>,
}

pub struct Layer {
    pub qkv: Linear,
    pub attention_out: Linear,
    pub mlp_in: Linear,
    pub mlp_out: Linear,
}

/// The weights. Each layer norm's gain and bias are folded into the [`Linear`] that follows it.
pub struct Model {
    pub config: Config,
    pub token_embeddings: Buffer<bf16>,
    pub position_embeddings: Buffer<bf16>,
    pub layers: Vec<Layer>,
    pub head: Linear,
}

impl Model {
    pub fn load(stream: &Stream, config: Config, path: &Path) -> Result<Self> {
        let load = || {
            let bytes = std::fs::read(path)?;
            Checkpoint { stream, tensors: SafeTensors::deserialize(&bytes)? }.model(config)
        };
        load().with_context(|| format!("can't load {}", path.display()))
    }
}

struct Checkpoint<'a> {
    stream: &'a Stream,
    tensors: SafeTensors<'a>,
}

impl Checkpoint<'_> {
    fn model(&self, config: Config) -> Result<Model> {
        let (width, inner) = (config.n_embd, config.inner());
        let layer = |i| {
            let conv1d = |name: &str, norm: Option<&str>, shape| {
                self.conv1d(&format!("h.{i}.{name}"), norm.map(|it| format!("h.{i}.{it}")), shape)
            };
            Ok(Layer {
                qkv: conv1d("attn.c_attn", Some("ln_1"), [width, 3 * width])?,
                attention_out: conv1d("attn.c_proj", None, [width, width])?,
                mlp_in: conv1d("mlp.c_fc", Some("ln_2"), [width, inner])?,
                mlp_out: conv1d("mlp.c_proj", None, [inner, width])?,
            })
        };
        let tokens = self.tensor("wte.weight", &[config.vocab_size, width])?;
        let positions = self.tensor("wpe.weight", &[config.n_positions, width])?;
        Ok(Model {
            config,
            token_embeddings: self.upload(&tokens)?,
            position_embeddings: self.upload(&positions)?,
            layers: (0..config.n_layer).map(layer).collect::<Result<_>>()?,
            head: self.linear(tokens, vec![0.0; config.vocab_size], Some("ln_f".into()))?,
        })
    }

    /// `transformers` stores a `Conv1D` with a row for each input, so this transposes it.
    fn conv1d(&self, name: &str, norm: Option<String>, shape: [usize; 2]) -> Result<Linear> {
        let (stored, outputs) = (self.tensor(&format!("{name}.weight"), &shape)?, shape[1]);
        let columns = (0..outputs).flat_map(|column| stored[column..].iter().step_by(outputs));
        let bias = self.tensor(&format!("{name}.bias"), &[outputs])?;
        self.linear(columns.copied().collect(), bias, norm)
    }

    /// `norm` names the layer norm that comes before it.
    fn linear(
        &self,
        mut weight: Vec<f32>,
        mut bias: Vec<f32>,
        norm: Option<String>,
    ) -> Result<Linear> {
        if let Some(norm) = norm {
            let inputs = weight.len() / bias.len();
            let gains = self.tensor(&format!("{norm}.weight"), &[inputs])?;
            let shifts = self.tensor(&format!("{norm}.bias"), &[inputs])?;
            for (row, bias) in weight.chunks_mut(inputs).zip(&mut bias) {
                *bias += row.iter().zip(&shifts).map(|(w, shift)| w * shift).sum::<f32>();
                row.iter_mut().zip(&gains).for_each(|(w, gain)| *w *= gain);
            }
        }
        Ok(Linear { weight: self.upload(&weight)?, bias: self.stream.upload(&bias)? })
    }

    fn upload(&self, values: &[f32]) -> Result<Buffer<bf16>> {
        Ok(self.stream.upload(&values.iter().copied().map(bf16::from_f32).collect::<Vec<_>>())?)
    }

    fn tensor(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        // `save_pretrained` adds this prefix. The published files have none.
        let prefixed = self.tensors.tensor(&format!("transformer.{name}"));
        let tensor = prefixed.or_else(|_| self.tensors.tensor(name))?;
        let (found, bytes) = (tensor.shape(), tensor.data());
        ensure!(found == shape, "`{name}` is {found:?}, but by config.json it must be {shape:?}");
        let pairs = bytes.as_chunks().0.iter();
        Ok(match tensor.dtype() {
            Dtype::F32 => bytes.as_chunks().0.iter().map(|&x| f32::from_le_bytes(x)).collect(),
            Dtype::F16 => pairs.map(|&x| f16::from_le_bytes(x).to_f32()).collect(),
            Dtype::BF16 => pairs.map(|&x| bf16::from_le_bytes(x).to_f32()).collect(),
            other => bail!("`{name}` holds {other}, but it must hold F32, F16 or BF16"),
        })
    }
}
