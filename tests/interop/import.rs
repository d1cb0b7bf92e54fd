//! Rust calls CUDA C++. The simulator runs each declaration's body, and a GPU the C++.

use crate::common::{Rgb, fails};
use kernel_runtime::{Error, f16, link_cuda, prelude::*};
use kernel_tests::{on_both, on_gpu};

#[derive(Clone, Copy)]
#[repr(C)]
struct Pair(f32, f32);

#[derive(Clone, Copy)]
#[repr(C)]
struct Mixed(i16, f64, i32);

#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Wide([f64; 4]);

#[derive(Clone, Copy)]
#[repr(C)]
struct Long([i32; 100]);

#[repr(C)]
struct One(f32);

#[repr(transparent)]
struct Meters(f32);

#[repr(C)]
enum Mode {
    Add,
    Subtract,
}

#[link_cuda("cuda/calls.cu", include = "cuda/include", option = "-DSCALE=1000")]
unsafe extern "C" {
    safe fn rotate(c: Rgb) -> Rgb {
        Rgb { r: c.g, g: c.b, b: c.r }
    }
    safe fn swap_pair(Pair(x, y): Pair) -> Pair {
        Pair(y, x)
    }
    safe fn step_mixed(m: Mixed) -> Mixed {
        Mixed(m.0 - 1, m.1 * 2.0, m.2 + i32::from(m.0))
    }
    safe fn shift_wide(by: Rgb, w: Wide) -> Wide {
        Wide([w.0[1], w.0[2], w.0[3], w.0[0] + f64::from(by.b)])
    }
    fn bump_long(mut long: Long, at: i32) -> Long {
        long.0[at as usize] += 1000;
        long
    }
    safe fn halve_one(one: One, meters: Meters) -> One {
        One(one.0 / 2.0 + meters.0)
    }
    safe fn reverse_lanes(v: Vector4<f32>) -> Vector4<f32> {
        Vector4::new(v.w, v.z, v.y, v.x)
    }
    safe fn add_halves(a: f16, b: f16) -> f16 {
        a + b
    }
    safe fn triple(x: i128) -> i128 {
        3 * x
    }
    safe fn negate(x: i8) -> i8 {
        -x
    }
    safe fn is_odd(x: u16) -> bool {
        x % 2 == 1
    }
    safe fn widen(a: i8, b: u8, c: i16, d: u16, e: bool, mode: Mode) -> i64 {
        let sum = i64::from(a) + i64::from(b) + i64::from(c) + i64::from(d) + i64::from(e);
        if matches!(mode, Mode::Add) { sum } else { -sum }
    }
    fn largest<'a>(values: *const i32, len: usize, index: &mut i32) -> Option<&'a i32> {
        // SAFETY: the caller gives that many.
        let values = unsafe { std::slice::from_raw_parts(values, len) };
        let (at, best) = values.iter().enumerate().max_by_key(|(_, value)| **value)?;
        *index = at as i32;
        Some(best)
    }
    fn from_mirror(value: u32) -> u32 {
        let (values, t) = (shared![u32; 64], thread::idx().x as usize);
        values[t].set(value);
        block::sync();
        values[63 - t].get()
    }
    safe fn store(to: &Slot<i32>, value: i32) {
        to.set(value)
    }
    #[link_name = "_Z16with_cpp_linkagei"]
    safe fn successor(x: i32) -> i32 {
        x + 1
    }
}

#[link_cuda(
    numba,
    source = r#"
        extern "C" __device__ int checked_root(double* root, double x) {
            *root = sqrt(x);
            return x < 0 ? 33 : 0;
        }
        extern "C" __device__ int only_on_a_gpu(int& unused, unsigned* to) {
            return unused = *to = 0;
        }"#
)]
unsafe extern "C" {
    safe fn checked_root(x: f64) -> f64 {
        assert!(x >= 0.0, "`checked_root` failed with status 33");
        x.sqrt()
    }
    safe fn only_on_a_gpu(to: &Slot<u32>);
}

/// `one` is 1, which the compilers don't know.
#[kernel]
fn pass_values(one: u8, output: &[Slot<f64>]) {
    let (color, real) = (rotate(Rgb { r: one, g: 2, b: 250 }), f32::from(one));
    let (pair, mixed) =
        (swap_pair(Pair(real, 2.5)), step_mixed(Mixed(-i16::from(one), 0.25, 70_000)));
    let wide = shift_wide(color, Wide([1.0, 2.0, 3.0, 4.0]));
    // SAFETY: the index is within the array.
    let long = unsafe { bump_long(Long(std::array::from_fn(|i| i as i32)), 98 + i32::from(one)) };
    let lanes = reverse_lanes(Vector4::new(real, 2.0, 3.0, 4.0));
    let results: [f64; 22] = [
        color.r.into(),
        color.g.into(),
        color.b.into(),
        pair.0.into(),
        pair.1.into(),
        mixed.0.into(),
        mixed.1,
        mixed.2.into(),
        wide.0[0],
        wide.0[3],
        long.0[98].into(),
        long.0[99].into(),
        halve_one(One(real), Meters(4.0)).0.into(),
        lanes.x.into(),
        lanes.w.into(),
        add_halves(f16::from_f32(real), f16::from_f32(0.5)).to_f32().into(),
        (triple(i128::from(one) << 70) >> 68) as i32 as f64,
        negate(one as i8).into(),
        u8::from(is_odd(65_534 + u16::from(one))).into(),
        widen(-(one as i8), 255, -300, 65_535, one == 1, Mode::Add) as f64,
        widen(-128, one, 0, 0, false, Mode::Subtract) as f64,
        successor(one.into()).into(),
    ];
    output.iter().zip(results).for_each(|(slot, result)| slot.set(result));
}

#[kernel(line_info)]
fn pass_pointers(values: &[i32], output: &[Slot<i32>]) {
    let (t, mut index) = (thread::idx().x as usize, -1);
    // SAFETY: the slice has that many, and the block has 64 threads.
    let (best, mirrored) = unsafe {
        (largest(values.as_ptr(), t.min(values.len()), &mut index), from_mirror(t as u32))
    };
    store(&output[t], best.map_or(0, |best| best * 1000) + index * 100 + mirrored as i32);
}

#[kernel]
fn roots(x: &[Slot<f64>]) {
    let x = &x[thread::global_index()];
    x.set(checked_root(x.get()));
}

#[kernel(debug)]
fn needs_a_gpu(output: &[Slot<u32>]) {
    only_on_a_gpu(&output[0]);
}

/// A kernel for each format, all with the same name as the function that they call.
macro_rules! formats {
    ($($format:ident: $key:ident = $value:expr;)*) => {$(
        mod $format {
            use super::*;

            #[link_cuda($key = $value)]
            unsafe extern "C" {
                #[link_name = "brighten"]
                safe fn foreign(color: Rgb, by: i8, gain: f32) -> Rgb {
                    Rgb { r: color.r.wrapping_add_signed(by), g: (f32::from(color.g) * gain) as u8, b: (by < 0).into() }
                }
            }

            #[kernel]
            fn brighten(by: i8, colors: &[Slot<Rgb>]) {
                colors[0].set(foreign(colors[0].get(), by, 1.5));
                assert_eq!(kernel_tests::dynamic_shared_layout(), [0, 1000]);
            }

            on_both! {
                fn three_bytes_pass_as_nvcc_passes_them_and_shared_memory_stays_aligned(device) {
                    if stringify!($format) == "cubin" && device.info().arch != 90 {
                        kernel_tests::skip("the cubin is for sm_90");
                        return Ok(());
                    }
                    let mut colors = device.upload(&[Rgb { r: 10, g: 20, b: 30 }])?;
                    device.launch(Grid::new(1, 1).with_shared(1000), brighten(-4, &mut colors))?;
                    assert_eq!(colors.to_vec()?, [Rgb { r: 6, g: 30, b: 1 }]);
                }
            }
        }
    )*};
}

formats! {
    cpp: source = include_str!("cuda/prebuilt.cu");
    ptx: file = concat!(env!("OUT_DIR"), "/prebuilt.ptx");
    lto_ir: file = concat!(env!("OUT_DIR"), "/prebuilt.ltoir");
    cubin: file = concat!(env!("OUT_DIR"), "/prebuilt.cubin");
    fatbin: bytes = include_bytes!(concat!(env!("OUT_DIR"), "/prebuilt.fatbin"));
}

#[link_cuda(file = concat!(env!("OUT_DIR"), "/prebuilt.fatbin"))]
unsafe extern "C" {
    safe fn absent();
    safe fn brighten(too_few: i8);
}

#[kernel]
fn misuse_a_fatbin<const ABSENT: bool>() {
    if ABSENT { absent() } else { brighten(1) }
}

#[link_cuda(
    source = ".version 8.0\n.target sm_90a\n.address_size 64\n.visible .func idle() { ret; }"
)]
unsafe extern "C" {
    safe fn idle() {}
}

#[kernel]
fn needs_hopper() {
    idle();
}

#[test]
fn a_kernel_runs_only_where_its_foreign_ptx_does() {
    let launch =
        |arch| kernel_runtime::Simulator::new().arch(arch).build()?.launch(1, needs_hopper());
    fails(launch(80), &["needs sm_90"]);
    fails(launch(100), &["needs sm_90"]);
    launch(90).unwrap();
}

on_both! {
    fn scalars_and_structs_pass_as_nvcc_passes_them(device) {
        let mut output = device.zeros(22)?;
        device.launch(Grid::new(1, 1), pass_values(1, &mut output))?;
        let structs = [2.0, 250.0, 1.0, 2.5, 1.0, -2.0, 0.5, 69_999.0, 2.0, 2.0, 98.0, 1099.0, 4.5, 4.0, 1.0];
        let scalars = [1.5, 12.0, -1.0, 1.0, 65_490.0, 127.0, 2.0];
        assert_eq!(output.to_vec()?, [&structs[..], &scalars].concat());
    }

    fn pointers_reach_global_and_local_memory_and_cpp_may_use_barriers(device) {
        let (values, mut output) = (device.upload(&[3, 8, 5])?, device.zeros(64)?);
        device.launch(Grid::new(1, 64), pass_pointers(&values, &mut output))?;
        let output = output.to_vec()?;
        assert_eq!((&output[..3], output[63]), (&[-100 + 63, 3000 + 62, 8100 + 61][..], 8100));
    }

    fn a_status_of_numbas_is_an_error_and_the_stream_recovers(device) {
        let mut x = device.upload(&[4.0, -1.0])?;
        device.launch(Grid::new(1, 2), roots(&mut x))?;
        let Err(Error::Panic(panic)) = device.synchronize() else { panic!("no error") };
        assert_eq!((&*panic.message, &*panic.file, panic.thread.x), ("`checked_root` failed with status 33", file!(), 1));
        let mut x = device.upload(&[9.0, 2.25])?;
        device.launch(Grid::new(1, 2), roots(&mut x))?;
        assert_eq!(x.to_vec()?, [3.0, 1.5]);
    }

    fn only_the_simulator_needs_a_body(device) {
        let mut output = device.filled(1, 9)?;
        device.launch(Grid::new(1, 1), needs_a_gpu(&mut output))?;
        match device.info().ordinal {
            Some(_) => assert_eq!(output.to_vec()?, [0]),
            None => fails(output.to_vec(), &["`only_on_a_gpu` is CUDA code", "Rust body", file!()]),
        }
    }
}

on_gpu! {
    fn the_drivers_linker_fails_as_the_driver_does_with_its_log(device) {
        let here = format!("{}:{}", file!(), line!() + 1);
        let absent = device.launch(1, misuse_a_fatbin::<true>());
        fails(absent, &["CUDA error code=", "in cuLinkComplete at", &here, "'absent'"]);
        fails(device.launch(1, misuse_a_fatbin::<false>()), &["CUDA error code=", "'brighten'"]);
    }
}
