//! `f16`, `bf16` and their pairs.

macro_rules! halves {
    ($($module:ident $half:ident $pair:ident $fma:ident)*) => {$(
        mod $module {
            use crate::rounding::{Format, product_plus};
            use kernel_runtime::math::{self, $fma as fma};
            use kernel_runtime::{$half as H, $pair as Pair};
            use kernel_tests::compare::{Agree, Case, Output, assert_none, check};

            /// Two different lanes, so that mixing them up shows.
            fn pairs(x: H, y: H) -> (Pair, Pair) {
                (Pair::new(x, y), Pair::new(y, H::from_f32_const(-1.5)))
            }

            fn pairwise(x: H, y: H, operation: impl Fn(Pair, Pair) -> Pair) -> [H; 2] {
                let (left, right) = pairs(x, y);
                operation(left, right).to_array()
            }

            kernel_tests::cases! {
                add(x: H, y: H) = x + y;
                sub(x: H, y: H) = x - y;
                mul(x: H, y: H) = x * y;
                div(x: H, y: H) = x / y;
                rem(x: H, y: H) = x % y;
                neg(x: H) = -x;
                unfused(x: H, y: H, z: H) = x * y + z;
                fused(x: H, y: H, z: H) = fma(x, y, z);
                comparisons(x: H, y: H) = (x.partial_cmp(&y), [x == y, x < y, x >= y], x.total_cmp(&y));
                narrow(x: f32) = H::from_f32(x);
                // `half` rounds an `f64` in steps that depend on the CPU, so this takes an exact `f32`.
                narrow_f64(x: H) = H::from_f64(x.to_f64() * 0.75);
                widen(x: H) = (x.to_f32(), x.to_f64());
                pair_add(x: H, y: H) = pairwise(x, y, |a, b| a + b);
                pair_sub(x: H, y: H) = pairwise(x, y, |a, b| a - b);
                pair_mul(x: H, y: H) = pairwise(x, y, |a, b| a * b);
                pair_div(x: H, y: H) = pairwise(x, y, |a, b| a / b);
                pair_min(x: H, y: H) = pairwise(x, y, Pair::min);
                pair_max(x: H, y: H) = pairwise(x, y, Pair::max);
                pair_neg_abs(x: H, y: H) = (pairwise(x, y, |a, _| -a), pairwise(x, y, |a, _| a.abs()));
                pair_unfused(x: H, y: H, z: H) = pairwise(x, y, |a, b| a * b + Pair::splat(z));
                pair_fused(x: H, y: H, z: H) = pairwise(x, y, |a, b| a.mul_add(b, Pair::splat(z)));
                pair_equal(x: H, y: H) = Pair::new(x, y) == Pair::new(y, x);
                pair_narrow(x: f32, y: f32) = Pair::from_f32([x, y]).to_array();
                pair_widen(x: H, y: H) = Pair::new(x, y).to_f32();
            }

            kernel_tests::on_both! {
                fn give_the_same_bits(device) {
                    check(device, CASES, Case::inputs, launch, Agree::ToTheBit);
                }
            }

            fn operands(random: usize) -> impl Iterator<Item = [H; 3]> {
                let inputs = CASES[Function::fused as usize].inputs(random).into_iter();
                inputs.map(|input| [0, 1, 2].map(|n| H::from_bits(input[n] as u16)))
            }

            fn differ(name: &str, operands: [H; 3], got: H, expected: H) -> Option<String> {
                Output::of(got).miss(&Output::of(expected), Default::default())?;
                Some(format!("{name} of {operands:?} gave {got}, not {expected}"))
            }

            #[test]
            fn a_pair_is_its_lanes() {
                let extreme = |x: H, y: H, f: fn(f32, f32) -> f32| H::from_f32(f(x.into(), y.into()));
                assert_none(operands(2000).flat_map(|all @ [x, y, z]| {
                    let (a, b) = (Pair::new(z, x), Pair::new(x, y));
                    let mut assigned = a;
                    assigned *= b;
                    assigned -= Pair::splat(z);
                    let results = [
                        ("+", a + b, x + y),
                        ("-", a - b, x - y),
                        ("/", a / b, x / y),
                        ("*= and -=", assigned, x * y - z),
                        ("neg", -a, -x),
                        ("abs", a.abs(), x.copysign(H::ONE)),
                        ("min", a.min(b), extreme(x, y, math::fminf)),
                        ("max", a.max(b), extreme(x, y, math::fmaxf)),
                        ("mul_add", a.mul_add(b, Pair::splat(z)), fma(x, y, z)),
                    ];
                    results.map(|(name, pair, lane)| differ(name, all, pair.to_array()[1], lane))
                }).flatten());
                assert_eq!(Pair::new(H::ONE, H::ZERO).to_bits(), H::ONE.to_bits().into());
            }

            #[test]
            fn fma_rounds_once() {
                let value = |bits| H::from_bits(bits as u16).to_f64();
                let format = Format { value, infinity: H::INFINITY.to_bits().into() };
                // A product that is a tie, and an addend too small for an `f32` sum to keep.
                let tie = |nudge| [H::from_f32(1536.0), H::ONE + H::EPSILON, nudge];
                let ties = [tie(H::from_bits(1)), tie(-H::from_bits(1))];
                let finite = operands(1500).skip(2500).chain(ties).filter(|all| all.iter().all(|x| x.is_finite()));
                assert_none(finite.filter_map(|all @ [x, y, z]| {
                    let expected = format.round(&product_plus(x.into(), y.into(), z.into()), "rn")?;
                    differ("fma", all, fma(x, y, z), H::from_f64(expected))
                }));
            }
        }
    )*};
}

halves! {
    ieee f16 F16x2 fma_f16
    brain bf16 Bf16x2 fma_bf16
}

/// These methods call what is left of the usual ones once rustc has inlined them in a library.
#[kernel_runtime::kernel]
fn round_trips(data: &[kernel_runtime::Slot<f32>]) {
    data[0].set(kernel_runtime::bf16::from_f32_const(data[0].get()).to_f32_const());
    data[1].set(kernel_runtime::f16::from_f32_const(data[1].get()).to_f32_const());
}

#[test]
fn inlined_conversions_are_still_the_gpus_own() -> kernel_tests::Outcome {
    let device = kernel_runtime::Device::simulator();
    let code =
        device.kernel_info(&round_trips(&mut device.zeros(2)?))?.ptx.ok_or("it has no PTX")?;
    for instruction in ["cvt.rn.bf16.f32", "cvt.f32.bf16", "cvt.rn.f16.f32", "cvt.f32.f16"] {
        assert!(code.contains(instruction), "{code}");
    }
    Ok(())
}
