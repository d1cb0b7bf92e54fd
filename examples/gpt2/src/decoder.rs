//! GPT-2's forward pass, and the graph that decodes with it.

use crate::config::{Config, HEAD_SIZE};
use crate::kernels::{Sampling, choose, embed, normalise};
use crate::model::{Linear, Model};
use anyhow::{Result, ensure};
use kernel_algorithms::attention::{Attention, Heads};
use kernel_algorithms::gemm::{Matrix, gemm_with};
use kernel_runtime::storage::Storage;
use kernel_runtime::{Graph, bf16, prelude::*};

/// Continues one prompt. The host need not wait between steps, as their state is on the device.
pub struct Decoder<'a> {
    stream: &'a Stream,
    state: State,
    step: Graph,
    /// What `state.length` will be once the queued work is done.
    length: usize,
}

impl<'a> Decoder<'a> {
    /// Queues one pass over the prompt, which chooses the first new token.
    pub fn new(
        stream: &'a Stream,
        model: &Model,
        prompt: &[u32],
        sampling: Sampling,
    ) -> Result<Self> {
        let mut state = State::new(stream, &model.config, prompt)?;
        state.forward(stream, model, prompt.len(), sampling)?;
        let step = stream.record(|stream| state.forward(stream, model, 1, sampling))?;
        Ok(Self { stream, state, step, length: prompt.len() + 1 })
    }

    /// Whether the last token is past the context, so that no step can follow it.
    pub fn is_full(&self) -> bool {
        self.length == self.state.tokens.len()
    }

    /// Queues the choice of one more token.
    pub fn step(&mut self) -> Result<()> {
        ensure!(!self.is_full(), "the context of {} tokens is full", self.length - 1);
        self.stream.replay(&self.step)?;
        self.length += 1;
        Ok(())
    }

    /// The prompt, and the tokens chosen so far.
    pub fn tokens(&self) -> Result<Vec<u32>> {
        Ok(self.state.tokens.slice(..self.length).to_vec()?)
    }

    /// The logits from which the last token was chosen.
    pub fn logits(&self) -> Result<Vec<f32>> {
        Ok(self.state.logits.slice(..self.state.vocabulary).to_vec()?)
    }
}

struct State {
    tokens: Buffer<u32>,
    /// The number of tokens so far.
    length: Buffer<u32>,
    /// One for each layer, with a row for each position: its keys and then its values.
    caches: Vec<Buffer<bf16>>,
    logits: Buffer<f32>,
    vocabulary: usize,
}

impl State {
    fn new(stream: &Stream, config: &Config, prompt: &[u32]) -> Result<Self> {
        let (len, context, vocabulary) = (prompt.len(), config.n_positions, config.vocab_size);
        config.check_prompt(prompt)?;
        let mut tokens = stream.uninit(context + 1)?;
        stream.upload_into(prompt, &mut tokens.slice_mut(..len))?;
        let cache = |_| stream.uninit(context * 2 * config.n_embd);
        Ok(Self {
            tokens,
            length: stream.upload(&[len as u32])?,
            caches: (0..config.n_layer).map(cache).collect::<Result<_, _>>()?,
            logits: stream.filled(vocabulary.next_multiple_of(4), f32::NEG_INFINITY)?,
            vocabulary,
        })
    }

    /// Runs the model on the last `rows` tokens, and appends one more.
    fn forward(
        &mut self,
        stream: &Stream,
        model: &Model,
        rows: usize,
        sampling: Sampling,
    ) -> Result<()> {
        let Self { tokens, length, caches, logits, .. } = self;
        let Config { n_embd: width, n_head, n_positions, layer_norm_epsilon, .. } = model.config;
        // The residual stream stays in `f32`.
        let mut x = stream.uninit::<f32>(rows * width)?;
        let (mut y, mut qkv) = (stream.uninit(rows * width)?, stream.uninit(rows * 3 * width)?);
        let mut hidden = stream.uninit(rows * model.config.inner())?;
        let norm = |x: &Buffer<f32>, y: &mut Buffer<bf16>| {
            stream.launch(Grid::new(rows, width / 4), normalise(layer_norm_epsilon, x, y))
        };

        let (by_token, by_position) = (&model.token_embeddings, &model.position_embeddings);
        stream.launch(x.len(), embed(width, tokens, length, by_token, by_position, &mut x))?;
        for (layer, cache) in model.layers.iter().zip(caches) {
            norm(&x, &mut y)?;
            layer.qkv.project(stream, &y, &mut qkv, Then::Cache(cache, length))?;
            let (queries, keys, values) =
                ([1, n_head, rows], [1, n_head, n_positions], cache.slice(width..));
            Attention::<HEAD_SIZE>::new().causal().with_lengths(length).run(
                stream,
                Heads::new(&qkv, queries).with_strides([0, HEAD_SIZE, 3 * width]),
                Heads::new(&*cache, keys).with_strides([0, HEAD_SIZE, 2 * width]),
                Heads::new(&values, keys).with_strides([0, HEAD_SIZE, 2 * width]),
                Heads::new(&mut y, queries).by_token(),
            )?;
            layer.attention_out.accumulate(stream, &y, 1.0, &mut x)?;
            norm(&x, &mut y)?;
            layer.mlp_in.project(stream, &y, &mut hidden, Then::Gelu)?;
            layer.mlp_out.accumulate(stream, &hidden, 1.0, &mut x)?;
        }
        norm(&x, &mut y)?;
        model.head.accumulate(stream, &y.slice((rows - 1) * width..), 0.0, logits)?;
        Ok(stream.launch(Grid::new(1, 1024), choose(sampling, logits, tokens, length))?)
    }
}

/// What a projection does after it adds the bias.
enum Then<'a> {
    Gelu,
    /// Copies the keys and values to the last rows of a cache of this length.
    Cache(&'a mut Buffer<bf16>, &'a Buffer<u32>),
}

// Each closure given to `gemm_with` builds kernels of its own, so five products share these two.
impl Linear {
    /// The number of inputs and of outputs.
    fn shape(&self) -> (usize, usize) {
        (self.weight.len() / self.bias.len(), self.bias.len())
    }

    /// Sets `out` to `then(self(x))`.
    fn project(
        &self,
        stream: &Stream,
        x: &Buffer<bf16>,
        out: &mut Buffer<bf16>,
        then: Then,
    ) -> Result<()> {
        let (k, n) = self.shape();
        let rows = x.len() / k;
        let (a, b) = (Matrix::new(x, rows, k), Matrix::new(&self.weight, n, k).t());
        let cache = match then {
            Then::Gelu => None,
            Then::Cache(cache, length) => Some((cache, length)),
        };
        let (c, extra) = (Matrix::new(out, rows, n), (&self.bias, cache));
        Ok(gemm_with(stream, 1.0, a, b, 0.0, c, extra, move |sum, row, column, (bias, cache)| {
            let Some((cache, length)) = cache else { return gelu(sum + bias[column]) };
            let (value, position) = (sum + bias[column], length[0] as usize - rows + row);
            if column >= k {
                cache[position * 2 * k + column - k].set(bf16::from_f32(value));
            }
            value
        })?)
    }

    /// Sets `out` to `self(x) + beta × out`.
    fn accumulate(
        &self,
        stream: &Stream,
        x: &Buffer<bf16, impl Storage>,
        beta: f32,
        out: &mut Buffer<f32>,
    ) -> Result<()> {
        let (k, n) = self.shape();
        let rows = x.len() / k;
        let (a, b) = (Matrix::new(x, rows, k), Matrix::new(&self.weight, n, k).t());
        let c = Matrix::new(out, rows, n);
        Ok(gemm_with(stream, 1.0, a, b, beta, c, &self.bias, add_bias)?)
    }
}

fn add_bias(sum: f32, _: usize, column: usize, bias: &[f32]) -> f32 {
    sum + bias[column]
}

/// GELU's tanh approximation, with which GPT-2 was trained.
fn gelu(x: f32) -> f32 {
    math::with_fast_math(|| 0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x * x * x)).tanh()))
}
