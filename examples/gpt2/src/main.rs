//! Generates text with GPT-2's published weights.

mod bench;
mod config;
mod decoder;
#[cfg(feature = "hub")]
mod hub;
mod kernels;
mod model;
mod random;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, anyhow, ensure};
use config::Config;
use decoder::Decoder;
use kernel_runtime::Device;
use kernels::Sampling;
use model::Model;
use std::path::{Path, PathBuf};
use std::time::Instant;
use tokenizers::{DecodeOptions, EncodeOptions};

/// Continues a text with GPT-2
#[derive(clap::Args)]
struct Args {
    /// The text to continue
    #[arg(default_value = "The meaning of life is")]
    prompt: String,
    /// A model on the Hugging Face Hub, or a folder with config.json, model.safetensors and
    /// tokenizer.json
    #[arg(long, default_value = "openai-community/gpt2")]
    model: String,
    /// The most tokens to generate [default: 50 on a GPU, and 2 on the simulator]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    tokens: Option<u32>,
    /// Samples at this temperature. Zero takes the likeliest token
    #[arg(long, default_value_t = 0.0)]
    temperature: f32,
    /// The seed for sampling
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Writes the tokens, and the logits of each new one, to this JSON file
    #[arg(long)]
    logits: Option<PathBuf>,
    /// Times a decode step with random weights, beside PyTorch's
    #[arg(long, conflicts_with_all = ["prompt", "model", "tokens", "temperature", "seed", "logits"])]
    bench: bool,
}

fn run(device: &Device, args: Args) -> Result<()> {
    if args.bench {
        return bench::run(device);
    }
    let Args { temperature, seed, .. } = args;
    ensure!((0.0..=1e6).contains(&temperature), "the temperature must be from 0 to 1,000,000");
    let config = Config::read(&file(&args.model, "config.json")?)?;
    let path = file(&args.model, "tokenizer.json")?;
    let tokenizer = tokenizers::from_file(&path)
        .map_err(|error| anyhow!("can't use {}: {error}", path.display()))?;
    let encoded = tokenizer.encode(args.prompt.as_str(), &EncodeOptions::default()).wait();
    let encoded = encoded.map_err(anyhow::Error::from_boxed)?;
    let prompt = encoded[0].ids();
    config.check_prompt(prompt)?;
    let model = Model::load(device, config, &file(&args.model, "model.safetensors")?)?;

    let start = Instant::now();
    let mut decoder = Decoder::new(device, &model, prompt, Sampling { temperature, seed })?;
    let (mut tokens, mut logits) = (decoder.tokens()?, Vec::new());
    let first = start.elapsed();
    let end = prompt.len() + args.tokens.unwrap_or(kernel_examples::sized(device, 2, 50)) as usize;
    loop {
        if args.logits.is_some() {
            logits.push(decoder.logits()?);
        }
        if tokens.len() == end || tokens.last() == config.eos_token_id.as_ref() {
            break;
        }
        if decoder.is_full() {
            eprintln!("stopped early: the context of {} tokens is full", config.n_positions);
            break;
        }
        decoder.step()?;
        tokens = decoder.tokens()?;
    }
    let (rest, steps) = (start.elapsed() - first, tokens.len() - prompt.len() - 1);

    let text = tokenizer.decode(&tokens, &DecodeOptions::default());
    println!("{}", text.map_err(anyhow::Error::from_boxed)?);
    eprintln!("on {device}: the first token in {first:.1?}, and {steps} more in {rest:.1?}");
    if let Some(path) = args.logits {
        let json = serde_json::json!({ "tokens": tokens, "logits": logits }).to_string();
        std::fs::write(&path, json).with_context(|| format!("can't write {}", path.display()))?;
    }
    Ok(())
}

/// One of the model's files, from its folder or else from the Hub.
fn file(model: &str, name: &str) -> Result<PathBuf> {
    if Path::new(model).is_dir() {
        return Ok(Path::new(model).join(name));
    }
    #[cfg(feature = "hub")]
    let path = hub::download(model, name);
    #[cfg(not(feature = "hub"))]
    let path = Err(anyhow!("this build lacks the `hub` feature"));
    path.with_context(|| format!("`{model}` is not a folder, and its {name} can't be downloaded"))
}

fn main() -> std::process::ExitCode {
    kernel_examples::main(run)
}
