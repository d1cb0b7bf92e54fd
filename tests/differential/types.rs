//! Structs, enums, `Option`, `Result`, traits, closures and control flow.

use std::cell::{Cell, OnceCell, RefCell};
use std::hash::{Hash, Hasher};
use std::ops::{Add, ControlFlow, Mul};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Mixed {
    small: u8,
    large: u64,
    signed: i16,
    flag: bool,
}

impl Mixed {
    #[inline(never)]
    fn new(n: u64) -> Self {
        Self { small: n as u8 % 3, large: n >> 60, signed: (n >> 8) as i16, flag: n & 4 != 0 }
    }
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Packed(u8, u32, u16, u64);

#[repr(C)]
union Word {
    whole: u32,
    halves: [u16; 2],
}

#[derive(Clone, Copy)]
struct Point(f32, f32);

impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl Mul<f32> for Point {
    type Output = Self;

    fn mul(self, by: f32) -> Self {
        Self(self.0 * by, self.1 * by)
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Shape {
    Empty,
    Circle(f32),
    Rectangle { width: u16, height: u8 },
    Huge(i128),
}

impl Shape {
    #[inline(never)]
    fn new(n: u32) -> Self {
        match n % 4 {
            0 => Self::Empty,
            1 => Self::Circle(n as f32 / 7.0),
            2 => Self::Rectangle { width: (n >> 2) as u16, height: (n >> 18) as u8 },
            _ => Self::Huge(-(i128::from(n) << 70)),
        }
    }
}

#[derive(Clone, Copy)]
#[repr(i16)]
enum Level {
    Low = -300,
    Middle = 5,
    High = 20_000,
}

#[derive(Clone, Copy)]
enum Fault {
    Negative(i32),
    Overflow,
    Narrow,
}

impl From<std::num::TryFromIntError> for Fault {
    fn from(_: std::num::TryFromIntError) -> Self {
        Self::Narrow
    }
}

#[inline(never)]
fn area(width: i32, height: i32) -> Result<u16, Fault> {
    if let Some(side) = [width, height].into_iter().find(|&side| side < 0) {
        return Err(Fault::Negative(side));
    }
    Ok(width.checked_mul(height).ok_or(Fault::Overflow)?.try_into()?)
}

trait Step {
    fn step(&self, n: u32) -> u32;

    fn twice(&self, n: u32) -> u32 {
        self.step(self.step(n))
    }
}

impl Step for u8 {
    fn step(&self, n: u32) -> u32 {
        n.rotate_left((*self).into())
    }
}

impl Step for Mixed {
    fn step(&self, n: u32) -> u32 {
        n ^ self.signed as u32
    }

    fn twice(&self, n: u32) -> u32 {
        !n
    }
}

/// Appends its digit to a number when it is dropped.
struct Logged<'a>(&'a Cell<u32>, u32);

impl Drop for Logged<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() * 10 + self.1);
    }
}

struct Fnv(u64);

impl Hasher for Fnv {
    fn write(&mut self, bytes: &[u8]) {
        let mix = |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        self.0 = bytes.iter().fold(self.0, mix);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// A list whose cells are in the frames of a recursion.
struct Link<'a>(u8, Option<&'a Link<'a>>);

fn reversed_digits(n: u32, list: Option<&Link>) -> u64 {
    if n > 0 {
        return reversed_digits(n / 10, Some(&Link((n % 10) as u8, list)));
    }
    std::iter::successors(list, |link| link.1).fold(0, |sum, link| sum * 11 + u64::from(link.0))
}

fn fibonacci(n: u8) -> u32 {
    if n < 2 { n.into() } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

fn compose(f: impl Fn(u32) -> u32, g: impl Fn(u32) -> u32) -> impl Fn(u32) -> u32 {
    move |n| g(f(n))
}

const OPERATIONS: [fn(u32, u32) -> u32; 3] = [u32::wrapping_add, u32::abs_diff, |a, b| a & !b];

suite! {
    derived_order(a: u64, b: u64) = (Mixed::new(a).cmp(&Mixed::new(b)), Mixed::new(a) == Mixed::default());
    derived_hash(n: u64) = {
        let mut hasher = Fnv(1);
        (Mixed::new(n), n.checked_sub(9), "text").hash(&mut hasher);
        hasher.finish()
    };
    update_syntax(a: u64, b: u8) = {
        let Mixed { small, large, signed, flag } = Mixed { small: b, ..Mixed::new(a) };
        (small, large, signed, flag)
    };
    array_of_structs(a: u64, n: u8) = {
        let mut all = [a, !a, a >> 9, a << 7].map(Mixed::new);
        all.swap(0, usize::from(n % 4));
        (all[usize::from(n >> 6)].signed, all.iter().max().map(|most| most.large))
    };
    packed(a: u64, n: u8) = {
        let all = [a, !a].map(|a| Packed(a as u8, (a >> 3) as u32, (a >> 9) as u16, a));
        let Packed(first, second, third, fourth) = all[usize::from(n % 2)];
        (first, second, third, fourth)
    };
    // SAFETY: any bits are integers.
    union(n: u32) = unsafe { Word { whole: n }.halves };
    operators(x: f32, y: f32, t: f32) = {
        let Point(x, y) = Point(x, y) * (1.0 - t) + Point(y, 2.0) * t;
        (x, y)
    };
    enum_with_data(n: u32) = match Shape::new(n) {
        Shape::Empty => 0.0,
        Shape::Circle(radius) => f64::from(radius * radius),
        Shape::Rectangle { width: 0..10, .. } => -1.0,
        Shape::Rectangle { width, height } => f64::from(width) * f64::from(height),
        Shape::Huge(size) => size as f64,
    };
    enum_order(a: u32, b: u32) = Shape::new(a).partial_cmp(&Shape::new(b));
    discriminants(n: u8) = [Level::Low, Level::Middle, Level::High][usize::from(n % 3)] as i64;
    niches(n: u8) = {
        let all = [None, Some(None), Some(Some(false)), Some(Some(true))];
        all[usize::from(n % 4)]
    };
    option_combinators(a: u8, b: u8) = {
        let (x, y) = (a.checked_sub(b), a.checked_mul(b));
        (x.xor(y), x.zip(y).map(|(x, y)| x ^ y), x.filter(|x| x % 2 == 0).or(y).map_or(-1, i32::from))
    };
    option_in_place(a: u8, b: u8) = {
        let mut x = a.checked_add(b);
        let taken = x.take_if(|x| *x > 100);
        *x.get_or_insert(b) ^= 1;
        (taken, x.replace(a), x)
    };
    question_mark(a: i32, b: i32) = match area(a, b) {
        Ok(area) => (0, area.into()),
        Err(Fault::Negative(side)) => (1, side),
        Err(Fault::Overflow) => (2, 0),
        Err(Fault::Narrow) => (3, 0),
    };
    result_combinators(a: i32, b: i32) =
        area(a, b).and_then(|n| area(n.into(), 2)).or_else(|_| area(a % 9, 3)).map(|n| n / 2).ok();
    control_flow(v: &[u8]) = v.iter().try_fold(0_u32, |sum, &n| {
        if sum > 300 { ControlFlow::Break(sum) } else { ControlFlow::Continue(sum + u32::from(n)) }
    }).break_value();
    labelled_loops(n: u8) = 'search: {
        'rows: for a in 1..16_u8 {
            for b in a..16 {
                match a * b {
                    product if product == n => break 'search Some((a, b)),
                    product if product > n => continue 'rows,
                    _ => {}
                }
            }
        }
        None
    };
    stack_machine(program: &[u8]) = {
        let (mut stack, mut depth) = ([1_i32; 8], 2);
        for &code in program {
            match (code % 6, depth) {
                (0 | 1, ..8) => (stack[depth], depth) = (code.into(), depth + 1),
                (2, 2..) => (stack[depth - 2], depth) = (stack[depth - 2].wrapping_mul(stack[depth - 1]), depth - 1),
                (3, 2..) => stack.swap(depth - 1, depth - 2),
                (4, _) => stack[depth - 1] = stack[depth - 1].wrapping_neg(),
                _ => stack[0] ^= depth as i32,
            }
        }
        (depth, stack[0], stack[depth - 1])
    };
    closures(a: u32, b: u32) = {
        let mut calls = 0;
        let mut counted = |n: u32| { calls += n % 3; n / 2 };
        let result = compose(|n| n ^ b, move |n| n.wrapping_mul(a))(counted(a) + counted(b));
        (result, calls)
    };
    function_pointers(a: u32, b: u32) = OPERATIONS[(a ^ b) as usize % 3](a, b);
    trait_objects(a: u32, b: u64) = {
        let steps: [&dyn Step; 2] = [&(b as u8), &Mixed::new(b)];
        let chosen = steps[a as usize % 2];
        (chosen.step(a), chosen.twice(a), size_of_val(chosen))
    };
    dyn_iterators(n: u8) = {
        let (mut up, mut down) = (0..n, (0..n).rev().step_by(2));
        let values: &mut dyn Iterator<Item = u8> = if n.is_multiple_of(2) { &mut up } else { &mut down };
        values.fold(0_u32, |sum, n| sum.rotate_left(3) ^ u32::from(n))
    };
    drop_order(n: u8) = {
        let log = Cell::new(0);
        {
            let (first, _second) = (Logged(&log, 1), Logged(&log, 2));
            let mut third = (!n.is_multiple_of(3)).then(|| Logged(&log, 3));
            if n.is_multiple_of(2) {
                drop(first);
            }
            std::mem::forget(third.take_if(|_| n > 99));
        }
        log.get()
    };
    cells(a: u32, b: u32) = {
        let (shared, once) = (RefCell::new(a), OnceCell::new());
        let reader = (a < b).then(|| shared.borrow());
        let written = shared.try_borrow_mut().map(|mut n| *n ^= b).is_ok();
        let first = reader.is_some_and(|n| once.set(*n).is_ok());
        (written, first, *once.get_or_init(|| *shared.borrow()))
    };
    recursion(n: u8) = fibonacci(n % 12);
    list_on_the_stack(n: u32) = reversed_digits(n % 1_000_000, None);
}
