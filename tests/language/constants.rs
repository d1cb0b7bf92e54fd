//! Tables and strings.

use crate::{agrees, ptx};
use kernel_tests::library::map;
use kernel_tests::on_both;

static THREE_BYTES: [u8; 3] = [1, 2, 3];
static DOUBLES: [f64; 3] = [0.5, 1.5, 2.5];

const fn scrambled<const N: usize>() -> [u32; N] {
    let (mut table, mut i) = ([0; N], 0);
    while i < N {
        table[i] = (i as u32).wrapping_mul(0x9e37_79b9) ^ 0x55;
        i += 1;
    }
    table
}

const LOOKUP: [u32; 256] = scrambled();
/// Twice the size of the constant bank.
static LARGE: [u32; 32 * 1024] = scrambled();
static NAMES: [(&str, &[u16]); 3] = [("zero", &[]), ("één", &[1]), ("two", &[1, 2])];

fn look_up(x: u64) -> u32 {
    LOOKUP[x as usize % 256] ^ look_up_again(x >> 8)
}

fn look_up_again(x: u64) -> u32 {
    LOOKUP[x as usize % 256]
}

on_both! {
    fn each_table_keeps_its_alignment(device) {
        agrees(device, |x| {
            let (byte, double) = (&THREE_BYTES[x as usize % 3], &DOUBLES[x as usize % 3]);
            let misalignment = std::hint::black_box(std::ptr::from_ref(double)).addr() % 8;
            [f64::from(*byte) + double, misalignment as f64]
        })?;
    }

    fn a_const_table_lives_once_and_not_in_local_memory(device) {
        agrees(device, look_up)?;
        let (input, mut output) = (device.zeros(1)?, device.zeros(1)?);
        let call = map(&input, &mut output, look_up);
        let code = ptx(device, &call);
        assert!(!code.contains(".local"), "{code}");
        assert_eq!(code.matches("[1024]").count(), 1, "{code}");
        assert_eq!(device.kernel_info(&call)?.local_memory.unwrap_or(0), 0);
    }

    fn a_table_may_outgrow_the_constant_bank(device) {
        agrees(device, |x| LARGE[x as usize % LARGE.len()])?;
    }

    fn tables_may_point_to_each_other(device) {
        agrees(device, |x| {
            let (name, numbers) = NAMES[x as usize % 3];
            [name.chars().map(u32::from).sum(), numbers.iter().copied().map(u32::from).sum::<u32>()]
        })?;
    }
}
