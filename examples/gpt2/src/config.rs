//! A model's `config.json`.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::Path;

/// The size of an attention head, which is the same in all four GPT-2 models.
pub const HEAD_SIZE: usize = 64;
/// A layer norm's block has at most 1,024 threads, of four elements each.
const MAX_WIDTH: usize = 4096;
const MAX_SIZE: usize = 1 << 24;

/// The shapes of a model, under the names that `transformers` gives them.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Config {
    pub n_embd: usize,
    pub n_head: usize,
    pub n_layer: usize,
    pub n_inner: Option<usize>,
    pub n_positions: usize,
    pub vocab_size: usize,
    pub layer_norm_epsilon: f32,
    pub eos_token_id: Option<u32>,
}

impl Config {
    /// The smallest published model, of 124 million parameters.
    pub const GPT2: Self = Self {
        n_embd: 768,
        n_head: 12,
        n_layer: 12,
        n_inner: None,
        n_positions: 1024,
        vocab_size: 50257,
        layer_norm_epsilon: 1e-5,
        eos_token_id: Some(50256),
    };

    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(&std::fs::read_to_string(path)?);
        read().with_context(|| format!("can't use {}", path.display()))
    }

    /// Refuses the variants of the architecture that the decoder does not implement.
    pub fn parse(text: &str) -> Result<Self> {
        let all: Value = serde_json::from_str(text)?;
        for (key, wanted) in [
            ("model_type", json!("gpt2")),
            ("activation_function", json!("gelu_new")),
            ("scale_attn_weights", json!(true)),
            ("scale_attn_by_inverse_layer_idx", json!(false)),
            ("tie_word_embeddings", json!(true)),
        ] {
            let found = all.get(key).unwrap_or(&wanted);
            ensure!(*found == wanted, "`{key}` is {found}, but it must be {wanted}");
        }
        let config: Self = serde_json::from_str(text)?;
        for (key, size, most) in [
            ("n_embd", config.n_embd, MAX_WIDTH),
            ("n_inner", config.inner(), MAX_SIZE),
            ("n_positions", config.n_positions, MAX_SIZE),
            ("vocab_size", config.vocab_size, MAX_SIZE),
        ] {
            ensure!((1..=most).contains(&size), "`{key}` is {size}, but it must be 1 to {most}");
        }
        let Self { n_embd, n_head, .. } = config;
        ensure!(
            n_head.checked_mul(HEAD_SIZE) == Some(n_embd),
            "`n_embd` is {n_embd} for {n_head} heads, but each head must have {HEAD_SIZE} elements"
        );
        Ok(config)
    }

    pub fn check_prompt(&self, prompt: &[u32]) -> Result<()> {
        let (len, context, vocabulary) = (prompt.len(), self.n_positions, self.vocab_size);
        ensure!(len > 0, "the prompt must have at least one token");
        ensure!(
            len <= context,
            "the prompt has {len} tokens, but the model's context is {context}"
        );
        for &token in prompt {
            let is_known = (token as usize) < vocabulary;
            ensure!(is_known, "token {token} is not in the model's vocabulary of {vocabulary}");
        }
        Ok(())
    }

    /// The width of the MLP's hidden layer.
    pub fn inner(&self) -> usize {
        self.n_inner.unwrap_or(self.n_embd.saturating_mul(4))
    }
}
