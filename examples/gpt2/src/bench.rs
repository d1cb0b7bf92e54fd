//! Times a decode step beside PyTorch's, on the same random weights.

use crate::{config::Config, decoder::Decoder, kernels::Sampling, model::Model, random};
use anyhow::{Context, Result, ensure};
use kernel_runtime::Device;
use serde::Deserialize;
use serde_json::json;
use std::process::{Command, Stdio};
use std::time::Instant;

const PROMPT: usize = 256;
const ROUNDS: usize = 5;
const STEPS: usize = 100;
/// The greatest ‖ours − PyTorch's‖ / ‖PyTorch's‖. Both sides round to `bf16` in every layer.
const TOLERANCE: f32 = 0.04;

/// What `peer.py` prints.
#[derive(Deserialize)]
struct Peer {
    microseconds: f64,
    logits: Vec<f32>,
}

pub fn run(device: &Device) -> Result<()> {
    ensure!(device.info().ordinal.is_some(), "the benchmark must run on a GPU, not on {device}");
    let (config, folder) = (Config::GPT2, tempfile::tempdir()?);
    let weights = folder.path().join("model.safetensors");
    random::write_checkpoint(&config, &weights)?;
    let model = Model::load(device, config, &weights)?;
    let prompt: Vec<_> = (0..PROMPT).map(|i| (i * 7919 % config.vocab_size) as u32).collect();
    println!("GPT-2 in bf16 with random weights, batch 1, on {device}");

    let start_decoding = |call: &str| -> Result<Decoder> {
        device.synchronize()?;
        let start = Instant::now();
        let mut decoder = Decoder::new(device, &model, &prompt, Sampling::default())?;
        decoder.step()?;
        device.synchronize()?;
        println!("{call} call, {PROMPT} tokens and one step: {:.1?}", start.elapsed());
        Ok(decoder)
    };
    start_decoding("first")?;
    let mut decoder = start_decoding("second")?;
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        times.push(device.time(|| (0..STEPS).try_for_each(|_| decoder.step()))?);
    }
    times.sort();
    let ours = times[ROUNDS / 2].as_secs_f64() * 1e6 / STEPS as f64;
    println!("{}", device.profile(|| (0..10).try_for_each(|_| decoder.step()))?);
    println!("decode step: {ours:.1} µs");

    let (tokens, logits) = (decoder.tokens()?, decoder.logits()?);
    let job = json!({
        "gpu": device.info().ordinal, "weights": weights, "config": config,
        "tokens": tokens[..tokens.len() - 1], "prompt": PROMPT, "rounds": ROUNDS, "steps": STEPS,
    });
    let mut python = Command::new("python3");
    python.args(["-c", include_str!("../peer.py"), &job.to_string()]).stderr(Stdio::inherit());
    let output = python.output().context("can't run python3, for PyTorch's time")?;
    ensure!(output.status.success(), "PyTorch's run failed, with {}", output.status);
    let peer: Peer = serde_json::from_slice(&output.stdout)?;
    println!("PyTorch's graph: {:.1} µs", peer.microseconds);
    println!("ratio: {:.2}", ours / peer.microseconds);
    let error = relative_error(&logits, &peer.logits);
    println!("the logits after {} tokens differ by {error:.4} of their norm", tokens.len() - 1);
    ensure!(error < TOLERANCE, "the logits must be within {TOLERANCE} of PyTorch's");
    Ok(())
}

pub fn relative_error(got: &[f32], wanted: &[f32]) -> f32 {
    assert_eq!(got.len(), wanted.len());
    let error: f32 = got.iter().zip(wanted).map(|(a, b)| (a - b).powi(2)).sum();
    (error / wanted.iter().map(|x| x * x).sum::<f32>()).sqrt()
}
