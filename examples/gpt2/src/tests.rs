//! A tiny random model, against plain loops on the CPU.

use crate::config::{Config, HEAD_SIZE};
use crate::kernels::{Sampling, choose};
use crate::{bench::relative_error, decoder::Decoder, model::Model, random};
use anyhow::Result;
use kernel_runtime::{Device, Grid, bf16};
use safetensors::SafeTensors;
use tempfile::NamedTempFile;

const TINY: Config = Config {
    n_embd: 128,
    n_head: 2,
    n_layer: 2,
    n_inner: Some(72),
    n_positions: 21,
    vocab_size: 101,
    ..Config::GPT2
};

/// The simulator, and the first GPU if there is one.
fn devices() -> impl Iterator<Item = Device> {
    [Device::simulator()].into_iter().chain(Device::gpu(0).ok())
}

fn tiny_checkpoint() -> Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    random::write_checkpoint(&TINY, file.path())?;
    Ok(file)
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The logits that follow each token.
fn reference(tensors: &SafeTensors, tokens: &[u32]) -> Vec<Vec<f32>> {
    let get = |name: &str| -> Vec<f32> {
        let pairs = tensors.tensor(name).unwrap().data().as_chunks().0;
        pairs.iter().map(|&x| bf16::from_le_bytes(x).to_f32()).collect()
    };
    let parameters = |name: &str| (get(&format!("{name}.weight")), get(&format!("{name}.bias")));
    let norm = |name: &str, x: &[f32]| -> Vec<f32> {
        let ((gain, bias), len) = (parameters(name), x.len() as f32);
        let mean = x.iter().sum::<f32>() / len;
        let deviation = (x.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / len + 1e-5).sqrt();
        (0..x.len()).map(|i| (x[i] - mean) / deviation * gain[i] + bias[i]).collect()
    };
    let linear = |name: &str, x: &[f32]| {
        let (weight, mut y) = parameters(name);
        for (row, x) in weight.chunks(y.len()).zip(x) {
            y.iter_mut().zip(row).for_each(|(y, w)| *y += x * w);
        }
        y
    };
    let add = |a: &[f32], b: &[f32]| -> Vec<f32> { a.iter().zip(b).map(|(a, b)| a + b).collect() };
    let gelu = |x: &f32| x / (1.0 + (-1.595_769 * (x + 0.044_715 * x.powi(3))).exp());

    let (width, wte, wpe) = (TINY.n_embd, get("wte.weight"), get("wpe.weight"));
    let (mut caches, mut logits) = (vec![Vec::new(); TINY.n_layer], Vec::new());
    for (&token, position) in tokens.iter().zip(wpe.chunks(width)) {
        let mut x = add(&wte[token as usize * width..], position);
        for (i, cache) in caches.iter_mut().enumerate() {
            let qkv = linear(&format!("h.{i}.attn.c_attn"), &norm(&format!("h.{i}.ln_1"), &x));
            cache.push(qkv.clone());
            let mut mixed = Vec::new();
            for head in (0..width).step_by(HEAD_SIZE) {
                let score = |old: &Vec<f32>| dot(&qkv[head..][..HEAD_SIZE], &old[width + head..]);
                let weights: Vec<_> = cache.iter().map(|old| (score(old) / 8.0).exp()).collect();
                for column in head..head + HEAD_SIZE {
                    let values: Vec<_> = cache.iter().map(|old| old[2 * width + column]).collect();
                    mixed.push(dot(&weights, &values) / weights.iter().sum::<f32>());
                }
            }
            x = add(&x, &linear(&format!("h.{i}.attn.c_proj"), &mixed));
            let hidden = linear(&format!("h.{i}.mlp.c_fc"), &norm(&format!("h.{i}.ln_2"), &x));
            let hidden: Vec<_> = hidden.iter().map(gelu).collect();
            x = add(&x, &linear(&format!("h.{i}.mlp.c_proj"), &hidden));
        }
        let x = norm("ln_f", &x);
        logits.push(wte.chunks(width).map(|row| dot(row, &x)).collect());
    }
    logits
}

#[test]
fn logits_match_the_cpu_up_to_the_end_of_the_context() -> Result<()> {
    let file = tiny_checkpoint()?;
    let bytes = std::fs::read(file.path())?;
    let tensors = SafeTensors::deserialize(&bytes)?;
    for device in devices() {
        let model = Model::load(&device, TINY, file.path())?;
        // These take different kernels for the prompt, and the longer one fills the context.
        for len in [2, 19] {
            let prompt: Vec<u32> = (0..len).map(|i| (i * 37 + 100) % 101).collect();
            let mut decoder = Decoder::new(&device, &model, &prompt, Sampling::default())?;
            let mut logits = vec![decoder.logits()?];
            for _ in 0..2 {
                decoder.step()?;
                logits.push(decoder.logits()?);
            }
            let tokens = decoder.tokens()?;
            let wanted = reference(&tensors, &tokens);
            for (got, at) in logits.iter().zip(prompt.len() - 1..) {
                let error = relative_error(got, &wanted[at]);
                assert!(error < 0.015, "the logits at {at} differ by {error} on {device}");
                assert!(got.iter().all(|&logit| logit <= got[tokens[at + 1] as usize]));
            }
            assert_eq!(decoder.is_full(), len == 19);
            if decoder.is_full() {
                assert_fails(decoder.step(), "the context of 21 tokens is full");
            }
        }
    }
    Ok(())
}

#[test]
fn samples_follow_the_softmax() -> Result<()> {
    const SAMPLES: usize = 1000;
    let (chances, sampling) = ([0.1_f32, 0.6, 0.3, 0.0], Sampling { temperature: 2.0, seed: 7 });
    for device in devices() {
        let logits = device.upload(&chances.map(|chance| 2.0 * chance.ln()))?;
        let (mut tokens, mut length) = (device.uninit(SAMPLES)?, device.zeros(1)?);
        for _ in 0..SAMPLES {
            device.launch(Grid::new(1, 1), choose(sampling, &logits, &mut tokens, &mut length))?;
        }
        let tokens = tokens.to_vec()?;
        for (token, chance) in (0..).zip(chances) {
            let share = tokens.iter().filter(|&&it| it == token).count() as f32 / SAMPLES as f32;
            assert!((share - chance).abs() <= 0.1 * chance.sqrt(), "{share} are token {token}");
        }
    }
    Ok(())
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, cause: &str) {
    let message = format!("{:#}", result.err().expect("it must fail"));
    assert!(message.contains(cause), "{message}");
}

#[test]
fn bad_input_is_refused() -> Result<()> {
    assert_fails(TINY.check_prompt(&[]), "at least one token");
    assert_fails(TINY.check_prompt(&[0; 22]), "22 tokens, but the model's context is 21");
    assert_fails(TINY.check_prompt(&[101]), "token 101 is not in");
    let parse = |config: Config| Config::parse(&serde_json::to_string(&config)?);
    assert_fails(parse(Config { n_head: 4, ..TINY }), "each head must have 64");
    assert_fails(parse(Config { vocab_size: 0, ..TINY }), "`vocab_size` is 0");
    assert_fails(Config::parse(r#"{"model_type": "llama"}"#), r#"it must be "gpt2""#);

    let (file, device) = (tiny_checkpoint()?, Device::simulator());
    let load = |config| Model::load(&device, config, file.path());
    assert_fails(load(Config { n_layer: 3, ..TINY }), "h.2.attn.c_attn.weight");
    assert_fails(load(Config { n_positions: 9, ..TINY }), "`wpe.weight` is [21, 128]");
    std::fs::write(file.path(), "not a checkpoint")?;
    assert_fails(load(TINY), "can't load");
    Ok(())
}
