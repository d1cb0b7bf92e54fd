//! Attention against `f64`, on random data.

use kernel_algorithms::attention::{Attention, Element, Heads, Position};
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, Simulator, Slice, SliceMut, bf16, f16};
use kernel_tests::{Outcome, on_both, on_gpu, seeded};
use rand::RngExt;

#[derive(Clone, Copy, Debug)]
struct Case {
    sequences: usize,
    /// Those of the queries and of the keys.
    heads: [usize; 2],
    tokens: [usize; 2],
    is_causal: bool,
    /// Each sequence's keys, or those of all. If there are none, they are not on the device.
    lengths: &'static [u32],
    /// If it is not zero, each token's heads lie side by side, this far apart.
    gap: usize,
    scale: Option<f32>,
}

const fn case(heads: [usize; 2], tokens: [usize; 2], is_causal: bool) -> Case {
    Case { sequences: 1, heads, tokens, is_causal, lengths: &[], gap: 0, scale: None }
}

impl Case {
    fn keys(&self, sequence: usize) -> usize {
        self.lengths
            .get(sequence)
            .or(self.lengths.first())
            .map_or(self.tokens[1], |&len| len as usize)
    }
}

/// Random tokens, with NaN around them and in the unused part of a cache.
struct Stored<T> {
    all: Vec<T>,
    shape: [usize; 3],
    strides: [usize; 3],
    size: usize,
}

impl<T: Float> Stored<T> {
    /// `side` is 0 for queries and 1 for keys.
    fn new(seed: u64, case: Case, side: usize, size: usize) -> Self {
        let (shape @ [sequences, heads, tokens], width) =
            ([case.sequences, case.heads[side], case.tokens[side]], size + case.gap);
        let [head, token] =
            if case.gap == 0 { [tokens * width, width] } else { [width, heads * width] };
        let (all, mut rng) =
            (vec![T::NEAREST(f32::NAN); sequences * heads * tokens * width], seeded(seed));
        let mut stored = Self { all, shape, strides: [heads * tokens * width, head, token], size };
        for at @ [sequence, _, token] in stored.rows() {
            if side == 0 || token < case.keys(sequence) {
                let first = stored.first(at);
                stored.all[first..][..size].fill_with(|| T::NEAREST(rng.random_range(-2.0..2.0)));
            }
        }
        stored
    }

    fn rows(&self) -> impl Iterator<Item = [usize; 3]> + use<T> {
        let [sequences, heads, tokens] = self.shape;
        (0..sequences * heads * tokens)
            .map(move |at| [at / tokens / heads, at / tokens % heads, at % tokens])
    }

    fn first(&self, at: [usize; 3]) -> usize {
        at.iter().zip(self.strides).map(|(at, stride)| at * stride).sum()
    }

    fn row(&self, at: [usize; 3]) -> impl Iterator<Item = f64> {
        self.all[self.first(at)..][..self.size].iter().map(|&x| x.into())
    }
}

trait Float: Element + Into<f64> {
    const NEAREST: fn(f32) -> Self;
    /// Half the gap between 1 and the next number.
    const ROUNDING: f64;
}

impl Float for bf16 {
    const NEAREST: fn(f32) -> Self = bf16::from_f32;
    const ROUNDING: f64 = 1.0 / 256.0;
}

impl Float for f16 {
    const NEAREST: fn(f32) -> Self = f16::from_f32;
    const ROUNDING: f64 = 1.0 / 2048.0;
}

/// `modify` gets a score, its sequence, head, query and key, and its distance. `run` must do the same.
fn check<T: Float, const D: usize>(
    device: &Device,
    case: Case,
    run: impl FnOnce(
        Attention<'_, D>,
        [Heads<&Slice<'_, T>>; 3],
        Heads<&mut SliceMut<'_, T>>,
    ) -> Result<(), Error>,
    modify: impl Fn(f64, [usize; 4], i32) -> f64,
) -> Outcome {
    let [q, k, v, mut out] =
        [(1, 0), (2, 1), (3, 1), (4, 0)].map(|(seed, side)| Stored::<T>::new(seed, case, side, D));
    let buffers = [device.upload(&q.all)?, device.upload(&k.all)?, device.upload(&v.all)?];
    let (mut result, lengths) =
        (device.filled(out.all.len(), T::NEAREST(f32::NAN))?, device.upload(case.lengths)?);
    let mut attention = if case.is_causal { Attention::new().causal() } else { Attention::new() };
    if !case.lengths.is_empty() {
        attention = attention.with_lengths(&lengths);
    }
    if let Some(scale) = case.scale {
        attention = attention.with_scale(scale);
    }
    let slices = buffers.each_ref().map(|buffer| buffer.slice(..));
    let inputs = [(0, &q), (1, &k), (2, &v)]
        .map(|(at, it)| Heads::new(&slices[at], it.shape).with_strides(it.strides));
    run(
        attention,
        inputs,
        Heads::new(&mut result.slice_mut(..), out.shape).with_strides(out.strides),
    )?;
    out.all = result.to_vec().map_err(|error| format!("{case:?}: {error}"))?;

    let (rows, scale) =
        (out.rows().count(), case.scale.map_or((D as f64).sqrt().recip(), f64::from));
    assert_eq!(out.all.iter().filter(|&&x| x.into().is_finite()).count(), rows * D, "{case:?}");
    // A large result is sampled. A prime step meets every position in a tile.
    let step = [1, 7, 61, 509]
        .into_iter()
        .find(|step| rows * case.tokens[1] / step < 1 << 14)
        .unwrap_or(4099);
    for at @ [sequence, head, query] in out.rows().step_by(step) {
        let (keys, key_head) = (case.keys(sequence), head / (case.heads[0] / case.heads[1]));
        let scores = Vec::from_iter((0..keys).map(|key| {
            let product: f64 =
                q.row(at).zip(k.row([sequence, key_head, key])).map(|(q, k)| q * k).sum();
            match (query + keys) as i32 - (case.tokens[0] + key) as i32 {
                ..0 if case.is_causal => f64::NEG_INFINITY,
                distance => modify(scale * product, [sequence, head, query, key], distance),
            }
        }));
        let max = scores.iter().copied().fold(f64::MIN, f64::max);
        let (sum, mut expected) =
            (scores.iter().map(|score| (score - max).exp()).sum::<f64>(), [[0.0; 2]; D]);
        for (key, score) in scores.iter().enumerate().filter(|_| sum > 0.0) {
            let weight = (score - max).exp() / sum;
            for ([total, squares], v) in expected.iter_mut().zip(v.row([sequence, key_head, key])) {
                (*total, *squares) = (*total + weight * v, *squares + (weight * v).powi(2));
            }
        }
        for (found, [expected, squares]) in out.row(at).zip(expected) {
            // Each weight is rounded, and then the result.
            let allowed = T::ROUNDING * (expected.abs() + 4.0 * squares.sqrt()) + 1e-5;
            assert!(
                (found - expected).abs() <= allowed,
                "{at:?} has {found}, not {expected}, in {case:?}"
            );
        }
    }
    Ok(())
}

fn plain(device: &Device, case: Case) -> Outcome {
    check::<bf16, 128>(
        device,
        case,
        |attention, [q, k, v], out| attention.run(device, q, k, v, out),
        |score, _, _| score,
    )
}

/// A soft cap, a bias for each head and key, a window, and the usual large number for a mask.
fn modified(device: &Device, case: Case) -> Outcome {
    let ([heads, _], [queries, keys]) = (case.heads, case.tokens);
    let bias = Vec::from_iter((0..case.sequences * heads * keys).map(|at| (at % 11) as f32 / 4.0));
    let on_device = device.upload(&bias)?;
    check::<f16, 64>(
        device,
        case,
        |attention, [q, k, v], out| {
            attention.run_with(
                device,
                q,
                k,
                v,
                out,
                &on_device,
                move |score, at: Position, bias| {
                    assert!(at.query < queries && at.head < heads && at.key < keys);
                    match at.distance {
                        200.. => f32::NEG_INFINITY,
                        30.. if at.query % 2 == 1 => -1e9,
                        _ => {
                            score.clamp(-2.0, 2.0)
                                + bias[(at.sequence * heads + at.head) * keys + at.key]
                        }
                    }
                },
            )
        },
        |score, [sequence, head, query, key], distance| match distance {
            200.. => f64::NEG_INFINITY,
            30.. if query % 2 == 1 => -1e9,
            _ => score.clamp(-2.0, 2.0) + f64::from(bias[(sequence * heads + head) * keys + key]),
        },
    )
}

fn both(device: &Device, case: Case) -> Outcome {
    plain(device, case)?;
    modified(device, case)
}

on_both! {
    fn a_prompt_of_any_length(device) {
        plain(device, case([1, 1], [140, 140], true))?;
        modified(device, case([1, 1], [20, 300], false))?;
        // There are more tiles than the simulator has multiprocessors.
        modified(device, Case { sequences: 2, gap: 8, ..case([3, 1], [17, 21], true) })?;
    }

    fn queries_that_see_no_key_give_zeros(device) {
        both(device, case([1, 1], [20, 3], true))?;
        both(device, case([2, 1], [2, 0], false))?;
        plain(device, case([2, 1], [0, 5], false))?;
    }

    fn decoding_reads_its_lengths_on_the_device(device) {
        both(device, Case { sequences: 3, lengths: &[70, 0, 3], ..case([4, 2], [1, 90], false) })?;
        both(device, Case { lengths: &[290], ..case([2, 1], [3, 500], true) })?;
        modified(device, Case { sequences: 2, lengths: &[40], ..case([18, 1], [2, 50], true) })?;
        modified(device, Case { lengths: &[150], ..case([1, 1], [70, 260], true) })?;
    }

    fn any_alignment_works(device) {
        both(device, Case { gap: 3, ..case([2, 1], [18, 30], true) })?;
    }

    fn huge_scores_pick_one_key(device) {
        plain(device, Case { scale: Some(1e12), ..case([1, 1], [17, 40], false) })?;
        plain(device, Case { scale: Some(1e12), ..case([1, 1], [1, 300], false) })?;
    }

    fn a_long_length_or_a_panic_in_the_closure_is_an_error(device) {
        let error = plain(device, Case { lengths: &[9], ..case([1, 1], [1, 8], false) }).unwrap_err();
        assert!(error.to_string().contains("a length of 9 is more than the 8 keys"), "{error}");
        let long = if device.info().ordinal.is_some() { 3000 } else { 20 };
        for shape @ [_, heads, tokens] in [[1, 2, 2], [1, 8, long]] {
            let (x, bias) = (device.zeros::<f16>(heads * tokens * 64)?, device.zeros::<f32>(tokens - 1)?);
            let (mut out, x) = (device.zeros(x.len())?, Heads::new(&x, shape));
            Attention::<64>::new().run_with(device, x, x, x, Heads::new(&mut out, shape), &bias, |_, at, bias| bias[at.key])?;
            let error = device.synchronize().unwrap_err().to_string();
            assert!(error.contains("index out of bounds") && error.contains(file!()), "{error}");
        }
        plain(device, case([1, 1], [1, 8], false))?;
    }

    fn bad_arguments_are_refused(device) {
        let (x, lengths, mut y) = (device.zeros::<bf16>(12 * 128)?, device.zeros(3)?, device.zeros(12 * 128)?);
        let (usual, good) = (Attention::<128>::new, [2, 3, 2]);
        for (attention, [k, v, out], strides, text) in [
            (usual(), [[2, 3, 3]; 3], None, "`k` can't be stored as [2, 3, 3] with heads of 128 elements: its buffer has 1536"),
            (usual(), [[2, 2, 2], [2, 2, 2], good], None, "the 2 heads of `k` must divide the 3 of `q`"),
            (usual(), [[2, 0, 2], [2, 0, 2], good], None, "the 0 heads of `k` must divide"),
            (usual(), [[1, 3, 2], [1, 3, 2], good], None, "`k` has 1 sequences"),
            (usual(), [good, [2, 3, 1], good], None, "`v` is [2, 3, 1]"),
            (usual(), [good, good, [2, 3, 1]], None, "`out` is [2, 3, 1]"),
            (usual(), [[2, 0, usize::MAX], good, good], None, "it must have at most"),
            (usual(), [good; 3], Some([768, 256, 64]), "the rows of `out` must not overlap"),
            (usual().with_scale(f32::NAN), [good; 3], None, "positive and finite, not NaN"),
            (usual().with_lengths(&lengths), [good; 3], None, "`lengths` has 3 elements, but it must have 1, or 2"),
        ] {
            let out = Heads::new(&mut y, out).by_token();
            let out = if let Some(strides) = strides { out.with_strides(strides) } else { out };
            match attention.run(device, Heads::new(&x, good), Heads::new(&x, k), Heads::new(&x, v), out) {
                Err(Error::Invalid(why)) => assert!(why.contains(text), "{why}"),
                other => panic!("{other:?} is not {text:?}"),
            }
        }
    }
}

on_gpu! {
    fn shapes_that_nobody_chose(device) {
        let mut rng = seeded(1);
        for _ in 0..24 {
            let key_heads = rng.random_range(1..4);
            let heads = [key_heads * [1, 1, 2, 5][rng.random_range(0..4)], key_heads];
            let tokens = [11.0, 12.5].map(|most: f32| rng.random_range(0.0..most).exp2() as usize);
            let (sequences, gap) = (rng.random_range(1..4), 8 * rng.random_range(0..2));
            both(device, Case { sequences, gap, ..case(heads, tokens, rng.random()) })?;
        }
        both(device, Case { sequences: 3, ..case([20, 4], [1100, 1100], true) })?;
        both(device, Case { sequences: 2, lengths: &[9000, 17], ..case([8, 2], [1, 10_000], false) })?;
    }
}

#[test]
fn other_gpus_take_mma_sync_and_turing_is_refused() -> Outcome {
    for arch in [86, 120] {
        both(&Simulator::new().arch(arch).build()?, case([1, 1], [70, 75], true))?;
    }
    let error = plain(&Simulator::new().arch(75).build()?, case([1, 1], [1, 1], true)).unwrap_err();
    assert!(error.to_string().contains("sm_80"), "{error}");
    Ok(())
}
