//! What a kernel's signature can be, and that arguments arrive whole.

use kernel_runtime::DevicePtr;
use kernel_runtime::prelude::*;
use kernel_tests::library::{iota, map};
use kernel_tests::on_both;

#[derive(Clone, Copy)]
enum Shape {
    Dot,
    Circle(f32),
    Rectangle { width: f64, height: u8 },
}

impl Shape {
    fn size(self) -> f64 {
        match self {
            Self::Dot => 0.0,
            Self::Circle(radius) => radius.into(),
            Self::Rectangle { width, height } => width * f64::from(height),
        }
    }
}

/// Rust reorders these fields.
#[derive(Clone, Copy)]
struct Mixed {
    small: u8,
    huge: u128,
    letter: Option<char>,
    pair: (i16, bool),
}

#[derive(Clone, Copy)]
#[repr(align(256))]
struct Page(u32);

#[derive(Clone, Copy)]
#[repr(align(32))]
struct Line(u8);

#[kernel]
fn sizes(shapes: [Shape; 3], output: &[Slot<f64>]) {
    let i = thread::global_index();
    output[i].set(shapes[i].size());
}

#[kernel]
fn unpack(
    _: (),
    Mixed { small, huge, letter, pair }: Mixed,
    _none: [u64; 0],
    output: &[Slot<u128>],
) {
    let letter = letter.map_or(0, u128::from);
    let values = [small.into(), huge, letter, pair.0.unsigned_abs().into(), pair.1.into()];
    output.iter().zip(values).for_each(|(slot, value)| slot.set(value));
}

#[kernel]
fn aligned<T: Copy>(byte: u8, value: T, read: impl Fn(&T) -> u32, output: &[Slot<u32>]) {
    let address = std::hint::black_box(&raw const value).addr();
    output[0].set(read(&value) + u32::from(byte));
    output[1].set((address % align_of::<T>()) as u32);
}

#[kernel]
fn nothing() {}

trait Combine: Copy {
    const START: u32;
    fn combine(self, a: u32, b: u32) -> u32;
}

#[derive(Clone, Copy)]
struct Product;

impl Combine for Product {
    const START: u32 = 1;
    fn combine(self, a: u32, b: u32) -> u32 {
        a * b
    }
}

#[kernel]
fn fold_runs<C, const N: usize>(how: C, input: &[u32], output: &[Slot<u32>])
where
    C: Combine,
{
    let i = thread::global_index();
    output[i].set(input.as_chunks::<N>().0[i].iter().fold(C::START, |a, &b| how.combine(a, b)));
}

#[kernel]
unsafe fn poke(target: DevicePtr<u32>, value: u32) {
    // SAFETY: the caller vouches for the address.
    unsafe { target.as_ptr().write(value) }
}

struct Filler;

impl Filler {
    /// Its parameter has its own name, and one that the expansion uses.
    #[kernel]
    fn fill(fill: u32, body: &[Slot<u32>]) {
        body[thread::global_index()].set(fill);
    }
}

macro_rules! constant_kernels {
    ($($name:ident: $ty:ty = $value:block)*) => {$(
        #[kernel]
        fn $name(output: $ty) {
            output[0].set($value);
        }
    )*};
}

constant_kernels! { one: &[Slot<u32>] = { 1 } two: &[Slot<u32>] = { 2 } }

#[kernel]
fn relaxed<P, F>(data: &P, output: &[Slot<u32>], read: F)
where
    P: kernel_runtime::Param + ?Sized,
    F: Fn(&P) -> u32,
{
    output[0].set(read(data));
}

on_both! {
    fn a_where_clause_may_relax_sized(device) {
        let (data, mut output) = (device.upload(&[3, 4])?, device.zeros(1)?);
        device.launch(1, relaxed(&data, &mut output, |data: &[u32]| data[1]))?;
        assert_eq!(output.to_vec()?, [4]);
    }

    fn enums_and_arrays_keep_their_layout(device) {
        let shapes = [Shape::Rectangle { width: 2.5, height: 3 }, Shape::Dot, Shape::Circle(1.5)];
        let mut output = device.zeros(3)?;
        device.launch(Grid::new(1, 3), sizes(shapes, &mut output))?;
        assert_eq!(output.to_vec()?, [7.5, 0.0, 1.5]);
    }

    fn patterns_and_empty_types_are_parameters(device) {
        let mixed = Mixed { small: 7, huge: u128::MAX - 1, letter: Some('é'), pair: (-300, true) };
        let mut output = device.zeros(5)?;
        device.launch(Grid::new(1, 1), unpack((), mixed, [], &mut output))?;
        device.launch(1, nothing())?;
        assert_eq!(output.to_vec()?, [7, u128::MAX - 1, 0xe9, 300, 1]);
    }

    fn over_aligned_arguments_are_aligned(device) {
        let mut output = device.zeros(2)?;
        device.launch(Grid::new(1, 1), aligned(1, Page(40), |page| page.0, &mut output))?;
        assert_eq!(output.to_vec()?, [41, 0]);
        device.launch(Grid::new(1, 1), aligned(2, Line(7), |line| line.0.into(), &mut output))?;
        assert_eq!(output.to_vec()?, [9, 0]);
    }

    fn generics_cover_types_traits_and_constants(device) {
        let (input, mut output) = (device.upload(&[1, 2, 3, 4, 5, 6])?, device.zeros(3)?);
        device.launch(Grid::new(1, 3), fold_runs::<_, 2>(Product, &input, &mut output))?;
        assert_eq!(output.to_vec()?, [2, 12, 30]);
        device.launch(Grid::new(1, 2), fold_runs::<_, 3>(Product, &input, &mut output))?;
        assert_eq!(output.to_vec()?, [6, 120, 30]);
    }

    fn closures_that_look_alike_stay_apart(device) {
        let (input, mut output) = (device.upload(&[9.0_f32, 16.0])?, device.zeros(2)?);
        // A reborrow, as a function that is given the buffer would make.
        let (output, offset) = (&mut output, std::hint::black_box(0.5));
        device.launch(2, map(&input, output, move |x| x.sqrt() + offset))?;
        assert_eq!(output.to_vec()?, [3.5, 4.5]);
        device.launch(2, map(&input, output, move |x| x.sqrt() - offset))?;
        assert_eq!(output.to_vec()?, [2.5, 3.5]);
        device.launch(2, map(&input, output, f32::sqrt))?;
        assert_eq!(output.to_vec()?, [3.0, 4.0]);
    }

    fn a_library_publishes_kernels(device) {
        #[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        struct Point(u32, u32);

        let (mut numbers, mut points) = (device.zeros(3)?, device.zeros(3)?);
        device.launch(3, iota(&mut numbers))?;
        device.launch(3, map(&numbers, &mut points, |n| Point(n, n * n)))?;
        assert_eq!(points.to_vec()?, [Point(0, 0), Point(1, 1), Point(2, 4)]);
    }

    fn kernels_stand_wherever_functions_do(device) {
        #[kernel]
        fn local(output: &[Slot<u32>]) {
            output[0].set(4);
        }
        let (mut output, single) = (device.zeros(4)?, Grid::new(1, 1));
        device.launch(single, one(&mut output.slice_mut(0..)))?;
        device.launch(single, two(&mut output.slice_mut(1..)))?;
        device.launch(single, Filler::fill(3, &mut output.slice_mut(2..)))?;
        device.launch(single, local(&mut output.slice_mut(3..)))?;
        assert_eq!(output.to_vec()?, [1, 2, 3, 4]);
    }

    fn a_device_pointer_is_a_value(device) {
        let output = device.zeros::<u32>(2)?;
        // SAFETY: the buffer outlives the launch, and nothing else uses it meanwhile.
        device.launch(Grid::new(1, 1), unsafe { poke(output.slice(1..).as_device_ptr(), 5) })?;
        device.synchronize()?;
        assert_eq!(output.to_vec()?, [0, 5]);
    }
}
