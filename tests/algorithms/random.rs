use crate::cases::cases;
use kernel_algorithms::random::{Generator, Philox, Xoroshiro128Plus};
use kernel_algorithms::random::{fill_bits, fill_normal, fill_states, fill_uniform};
use kernel_runtime::prelude::*;
use kernel_runtime::{bf16, f16};
use kernel_tests::on_both;
use rand::{Rng, RngExt, SeedableRng};

/// Random123's known answers for philox4x32 with 10 rounds: counter, key and result.
const PHILOX: [([u32; 4], [u32; 2], [u32; 4]); 3] = [
    ([0; 4], [0; 2], [0x6627_E8D5, 0xE169_C58D, 0xBC57_AC4C, 0x9B00_DBD8]),
    ([u32::MAX; 4], [u32::MAX; 2], [0x408F_276D, 0x41C8_3B0E, 0xA20B_C7C6, 0x6D54_51FD]),
    (
        [0x243F_6A88, 0x85A3_08D3, 0x1319_8A2E, 0x0370_7344],
        [0xA409_3822, 0x299F_31D0],
        [0xD16C_FE09, 0x94FD_CCEB, 0x5001_E420, 0x2412_6EA1],
    ),
];

/// What the authors' C code gives from the state 1, 2.
const XOROSHIRO: [u64; 5] = [
    3,
    412_333_834_243,
    2_360_170_716_294_286_339,
    9_295_852_285_959_843_169,
    2_797_080_929_874_688_578,
];

/// The polynomials of the authors' `jump` and `long_jump`, and the subsequences that each passes.
const JUMPS: [(u128, u64); 2] = [
    (0x1708_65DF_4B32_01FC_DF90_0294_D8F5_54A5, 1),
    (0xDDDF_9B10_90AA_7AC1_D2A9_8B26_625E_EE7B, 1 << 32),
];

fn xoroshiro(state: [u64; 2]) -> Xoroshiro128Plus {
    Xoroshiro128Plus::from_seed(bytemuck::cast(state))
}

#[kernel]
fn known_answers(blocks: &[Slot<[u32; 4]>], mut rng: Xoroshiro128Plus, words: &[Slot<u64>]) {
    let (counter, key, _) = PHILOX[thread::global_index()];
    blocks[thread::global_index()].set(Philox::block(counter, key));
    if thread::global_index() == 0 {
        words.iter().for_each(|word| word.set(rng.next_u64()));
    }
}

#[kernel]
fn extremes(mut rngs: [Xoroshiro128Plus; 4], singles: &[Slot<f32>], doubles: &[Slot<f64>]) {
    singles[0].set(rngs[0].uniform());
    doubles[0].set(rngs[1].uniform());
    singles[1].set(rngs[2].normal());
    singles[2].set(rngs[3].normal());
}

#[kernel]
fn dice(seed: u64, rolls: &[Slot<u32>]) {
    for at in grid::stride(rolls.len()) {
        rolls[at].set(Philox::new(seed, at as u64).random_range(1..=6));
    }
}

on_both! {
    fn both_generators_give_their_published_numbers(device) {
        let (mut blocks, mut words) = (device.zeros(3)?, device.zeros(5)?);
        device.launch(Grid::new(1, 3), known_answers(&mut blocks, xoroshiro([1, 2]), &mut words))?;
        assert_eq!(blocks.to_vec()?, PHILOX.map(|(_, _, result)| result));
        assert_eq!(words.to_vec()?, XOROSHIRO);
    }

    fn all_ones_give_a_uniform_below_one(device) {
        let (ones, zeros) = (xoroshiro([u64::MAX, 0]), xoroshiro([u64::MAX, 1]));
        assert_eq!([{ ones }.next_u64(), { zeros }.next_u64()], [u64::MAX, 0]);
        let (mut singles, mut doubles) = (device.zeros(3)?, device.zeros(1)?);
        device.launch(Grid::new(1, 1), extremes([ones, ones, ones, zeros], &mut singles, &mut doubles))?;
        let singles = singles.to_vec()?;
        assert_eq!((singles[0], doubles.to_vec()?[0]), (1.0_f32.next_down(), 1.0_f64.next_down()));
        assert!(singles[1].is_finite() && singles[2].is_finite(), "{singles:?}");
    }

    fn rands_methods_work_in_a_kernel_of_any_shape(device) {
        let expected: Vec<u32> = (0..300).map(|at| Philox::new(4, at).random_range(1..=6)).collect();
        for grid in [Grid::new(1, 7), Grid::new(5, 64)] {
            let mut rolls = device.zeros(300)?;
            device.launch(grid, dice(4, &mut rolls))?;
            assert_eq!(rolls.to_vec()?, expected);
        }
    }

    fn a_fill_is_what_the_host_would_draw(device) {
        for case in cases(device, 3000).filter(|case| case.len < 100_000) {
            let (mut philox, mut xoroshiro) = (Philox::new(9, 2), Xoroshiro128Plus::new(9));
            philox.skip(case.len as u64);
            let (mut host_philox, mut host_xoroshiro) = (philox, xoroshiro);
            let (mut singles, mut doubles, mut bytes) = (case.room(case.len)?, case.room(case.len)?, case.room(case.len)?);
            fill_uniform::<f32>(device, &mut singles.get_mut(), &mut philox)?;
            fill_bits::<u8>(device, &mut bytes.get_mut(), &mut philox)?;
            fill_uniform::<f64>(device, &mut doubles.get_mut(), &mut xoroshiro)?;

            let expected: Vec<f32> = (0..case.len.next_multiple_of(4)).map(|_| host_philox.uniform()).collect();
            singles.expect(&expected[..case.len])?;
            let mut expected = vec![0; case.len.next_multiple_of(16)];
            host_philox.fill_bytes(&mut expected);
            bytes.expect(&expected[..case.len])?;
            let expected: Vec<f64> = (0..case.len.next_multiple_of(2)).map(|_| host_xoroshiro.uniform()).collect();
            doubles.expect(&expected[..case.len])?;
            assert_eq!((philox.next_u64(), xoroshiro), (host_philox.next_u64(), host_xoroshiro));
        }
    }

    fn normals_are_within_eight_ulps_of_the_hosts(device) {
        let len = if device.info().ordinal.is_some() { 400_000 } else { 2000 };
        let (mut singles, mut doubles) = (device.uninit::<f32>(len)?, device.uninit::<f64>(len)?);
        let (mut rng, mut host) = (Philox::new(3, 0), Philox::new(3, 0));
        fill_normal(device, &mut singles, &mut rng)?;
        fill_normal(device, &mut doubles, &mut rng)?;
        for (found, expected) in singles.to_vec()?.into_iter().zip((0..len / 2).flat_map(|_| host.normal_pair::<f32>())) {
            assert!(found == expected || found.to_bits().abs_diff(expected.to_bits()) <= 8, "{found} is not {expected}");
        }
        for (found, expected) in doubles.to_vec()?.into_iter().zip((0..len / 2).flat_map(|_| host.normal_pair::<f64>())) {
            assert!(found == expected || found.to_bits().abs_diff(expected.to_bits()) <= 8, "{found} is not {expected}");
        }
    }

    /// The second fill of each pair starts within one of Philox's blocks.
    fn uniform_halves_are_what_the_host_would_draw(device) {
        for case in cases(device, 9000).filter(|case| case.len < 100_000) {
            let (mut rng, mut host) = (Philox::new(5, 1), Philox::new(5, 1));
            let pairs = case.len.next_multiple_of(8) / 2;
            for _ in 0..2 {
                let (mut halves, mut brains) = (case.room(case.len)?, case.room(case.len)?);
                fill_uniform::<f16>(device, &mut halves.get_mut(), &mut rng)?;
                fill_uniform::<bf16>(device, &mut brains.get_mut(), &mut rng)?;
                halves.expect(&(0..pairs).flat_map(|_| host.uniform_pair()).collect::<Vec<_>>()[..case.len])?;
                brains.expect(&(0..pairs).flat_map(|_| host.uniform_pair()).collect::<Vec<_>>()[..case.len])?;
                assert_eq!(rng.next_u32(), host.next_u32());
            }
        }
    }

    fn normal_halves_are_close_to_the_hosts(device) {
        let len = if device.info().ordinal.is_some() { 4_000_000 } else { 5000 };
        let (mut halves, mut rng, mut host) = (device.uninit::<f16>(len)?, Philox::new(3, 0), Philox::new(3, 0));
        fill_normal(device, &mut halves, &mut rng)?;
        for (found, expected) in halves.to_vec()?.into_iter().zip((0..len / 2).flat_map(|_| host.normal_pair::<f16>())) {
            let (found, expected) = (found.to_f32(), expected.to_f32());
            assert!((found - expected).abs() <= (1.0 + expected.abs()) / 1024.0, "{found} is not {expected}");
        }
        assert_eq!(rng.next_u32(), host.next_u32());
    }

    fn each_state_is_one_jump_after_the_last(device) {
        let (mut states, mut rng) = (device.uninit(70)?, Xoroshiro128Plus::new(1));
        let mut expected = rng;
        fill_states(device, &mut states, &mut rng)?;
        for state in states.to_vec()?.into_iter().chain([rng]) {
            assert_eq!(state, expected);
            expected.jump(1);
        }
    }
}

#[test]
fn extreme_words_give_halves_in_range() {
    let (ones, zeros) = (xoroshiro([u64::MAX, 0]), xoroshiro([u64::MAX, 1]));
    assert_eq!({ ones }.uniform_pair::<f16>(), [f16::from_bits(f16::ONE.to_bits() - 1); 2]);
    assert_eq!({ ones }.uniform_pair::<bf16>(), [bf16::from_bits(bf16::ONE.to_bits() - 1); 2]);
    assert_eq!({ zeros }.uniform_pair::<f16>(), [f16::ZERO; 2]);
    assert_eq!({ ones }.normal_pair::<f16>(), [f16::ZERO; 2]);
    assert!((6.7..6.8).contains(&{ zeros }.normal::<bf16>().to_f32()));
}

#[test]
fn xoroshiros_jumps_are_the_published_ones() {
    for (polynomial, count) in JUMPS {
        let (mut stepped, mut jumped) = (Xoroshiro128Plus::new(7), Xoroshiro128Plus::new(7));
        let mut sum = 0_u128;
        for bit in 0..u128::BITS {
            sum ^= (polynomial >> bit & 1) * bytemuck::cast::<_, u128>(stepped);
            stepped.next_u64();
        }
        jumped.jump(count);
        assert_eq!(jumped, bytemuck::cast(sum));
    }
}

#[test]
fn philox_counts_blocks_within_a_stream() {
    let mut rng = Philox::new(0x0000_0002_0000_0001, 3);
    rng.skip(4 * 5 + 1);
    rng.jump(1 << 32);
    assert_eq!([(); 3].map(|()| rng.next_u32()), Philox::block([5, 0, 3, 1], [1, 2])[1..]);
}

#[test]
fn a_skip_is_that_many_draws() {
    fn check(mut skipped: impl Generator) {
        let mut drawn = skipped;
        for count in (0..10).chain([1000, 4097]) {
            skipped.skip(count);
            (0..count).for_each(|_| _ = drawn.next_u32());
            assert_eq!(skipped.next_u32(), drawn.next_u32(), "after {count}");
        }
    }
    check(Philox::new(1, 2));
    check(Xoroshiro128Plus::new(1));
}

/// The Kolmogorov-Smirnov test, at a level of 0.1%.
#[test]
fn draws_follow_their_distributions() {
    #[track_caller]
    fn check(mut probability: impl FnMut() -> f64) {
        const LEN: f64 = 20_000.0;
        let mut all: Vec<_> = (0..LEN as usize).map(|_| probability()).collect();
        all.sort_by(f64::total_cmp);
        let gap =
            all.iter().enumerate().map(|(at, p)| (p - at as f64 / LEN).abs()).fold(0.0, f64::max);
        assert!(gap < 1.95 / LEN.sqrt(), "{gap}");
    }
    let below = |x: f64| libm::erfc(-x / 2.0_f64.sqrt()) / 2.0;
    let (mut philox, mut xoroshiro) = (Philox::new(1, 0), Xoroshiro128Plus::new(1));
    check(|| philox.uniform());
    check(|| xoroshiro.uniform::<f32>().into());
    check(|| below(philox.normal::<f32>().into()));
    check(|| below(xoroshiro.normal_pair()[1]));
    check(|| philox.uniform_pair::<f16>()[1].into());
    check(|| below(philox.normal::<f16>().into()));
    check(|| below(xoroshiro.normal_pair::<bf16>()[1].into()));
    // The sum of two normals is normal, and their product's sign even, if they are independent.
    let mut pair = || philox.normal_pair::<f16>().map(f64::from);
    check(|| below(pair().iter().sum::<f64>() / 2.0_f64.sqrt()));
    check(|| {
        let [x, y] = pair();
        below(x * y.signum())
    });
}
