//! Recursion and calls through pointers, with no setting.

use crate::agrees;
use kernel_runtime::Error;
use kernel_runtime::prelude::*;
use kernel_tests::library::mapped;
use kernel_tests::on_both;
use rand::RngExt;
use std::fmt::Write;

#[kernel]
fn sort_rows<const N: usize>(rows: &mut Exclusive<[u32; 3], N>) {
    for (_, row) in rows.chunks_mut() {
        row.sort_unstable();
    }
}

/// Each level has an array of its own.
fn nest(depth: u64, seed: u64) -> u64 {
    let mut local = [seed; 12];
    local[seed as usize % 12] = depth;
    let below = if depth == 0 { 1 } else { nest(depth - 1, seed.rotate_left(5) ^ depth) };
    local[below as usize % 12] ^ below.rotate_left(1)
}

/// The leaves of an implicit tree that is as deep as `depth` along one edge.
fn leaves(node: u64, depth: u32) -> u64 {
    let children =
        [(node.wrapping_mul(3), 1), (node ^ 5, 60)].into_iter().filter(|it| it.1 <= depth);
    children
        .map(|(child, step)| leaves(child, depth - step))
        .fold(node & 1, |sum, it| sum.rotate_left(1) ^ it)
}

struct Text([u8; 64], usize);

impl Write for Text {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        let room = self.0.get_mut(self.1..self.1 + text.len()).ok_or(std::fmt::Error)?;
        room.copy_from_slice(text.as_bytes());
        self.1 += text.len();
        Ok(())
    }
}

fn sorts<const N: usize>(device: &Device, threads: usize) -> Result<(), Error> {
    let mut rng = kernel_tests::seeded(1);
    let mut data =
        Vec::from_iter((0..threads * N).map(|_| [rng.random_range(0..99), rng.random(), 0]));
    let mut rows = device.upload(&data)?;
    device.launch(threads, sort_rows::<N>(&mut rows))?;
    data.chunks_mut(N).for_each(<[_]>::sort);
    assert!(rows.to_vec()? == data);
    Ok(())
}

on_both! {
    fn std_sorts_any_row(device) {
        sorts::<64>(device, 256)?;
        sorts::<30_000>(device, 2)?;
    }

    fn a_hundred_frames_fit(device) {
        agrees(device, |x| nest(100, x))?;
        agrees(device, |x| leaves(x, 100))?;
    }

    fn a_float_is_formatted(device) {
        agrees(device, |x| {
            let mut text = Text([0; 64], 0);
            _ = write!(text, "{:.20e} {}", f64::from_bits(x), x as f32 / 7.0);
            bytemuck::cast::<_, [u64; 8]>(text.0)
        })?;
    }

    fn running_out_is_an_error_and_the_device_lives(device) {
        for depth in [5_000, u64::MAX] {
            let error = mapped(device, &[3, depth], |depth| nest(depth, 1)).unwrap_err();
            let text = error.to_string();
            assert!(matches!(error, Error::Panic(_)), "{text}");
            assert!(text.contains("kernel `map`") && text.contains("`Device::set_stack_size`"), "{text}");
        }
        assert_eq!(mapped(device, &[3], |depth| nest(depth, 1))?, [nest(3, 1)]);
    }

    fn other_kernels_have_no_check(device) {
        let (input, mut output) = (device.zeros(1)?, device.zeros(1)?);
        let call = kernel_tests::library::map(&input, &mut output, |x: u64| x.isqrt());
        assert!(!crate::ptx(device, &call).contains("stacksave"));
    }
}
