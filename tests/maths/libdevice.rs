//! Every function of `math` in a kernel, against its portable body on the host.

use kernel_tests::compare::{Case, Input, Launch};

/// Whether a portable body uses an approximate instruction, whose bits the host does not give.
fn is_approximate(case: &Case) -> bool {
    const BOTH: &str = "pow rsqrt cbrt tan asin acos atan tanh asinh acosh atanh erfc normcdf";
    const OTHERS: &str = "expf exp2f exp10f sinhf coshf erff log log2 log10 log1p";
    case.name.starts_with("fast_")
        || OTHERS.split(' ').any(|name| name == case.name)
        || BOTH.split(' ').any(|name| [name, &format!("{name}f")].contains(&case.name))
}

/// Special and random inputs. A Bessel function's order is kept small, as it takes that many steps.
pub fn inputs(case: &Case, random: usize) -> Vec<Input> {
    let mut inputs = case.inputs(random);
    if matches!(case.name, "jn" | "jnf" | "yn" | "ynf") {
        inputs.iter_mut().for_each(|input| input[0] = (input[0] as i32 % 129) as u64);
    }
    inputs
}

macro_rules! cases_of_rows {
    ($($(#[$doc:meta])* $name:ident($($x:ident: $type:ty),*) -> $result:tt $error:tt = $body:expr;)*) => {
        kernel_tests::cases! { $($name($($x: $type),*) $error = kernel_runtime::math::$name($($x),*);)* }
    };
}

macro_rules! topics {
    ($($topic:ident $rows:ident)*) => {
        /// Every function of `math`.
        pub fn all() -> impl Iterator<Item = &'static Case> {
            [$($topic::CASES),*].into_iter().flatten()
        }

        /// Every function, with the kernel that runs its portable body.
        pub fn all_portable() -> impl Iterator<Item = (&'static Case, Launch)> {
            let topics = [$(($topic::CASES, $topic::launch_portable as Launch)),*];
            topics.into_iter().flat_map(|(cases, launch)| cases.iter().map(move |case| (case, launch)))
        }

        $(mod $topic {
            #[allow(unused_imports)]
            use kernel_runtime::f16;
            use kernel_tests::compare::{Agree, check};

            kernel_runtime::$rows!(cases_of_rows);
            kernel_tests::cases!(@kernel run_portable launch_portable {
                kernel_runtime::__private::portable_maths();
            });

            kernel_tests::on_both! {
                fn is_within_the_stated_error(device) {
                    check(device, CASES, super::inputs, launch, Agree::WithinTolerance);
                }

                fn portable_bodies_agree_with_the_host(device) {
                    let (near, same): (Vec<_>, Vec<_>) =
                        CASES.iter().copied().partition(super::is_approximate);
                    check(device, &same, super::inputs, launch_portable, Agree::ToTheBit);
                    check(device, &near, super::inputs, launch_portable, Agree::WithinTolerance);
                }
            }
        })*
    };
}

topics! {
    trigonometric __maths_trigonometric
    exponential __maths_exponential
    special __maths_special
    fast __maths_fast
    parts __maths_parts
    rounded __maths_rounded
    conversion __maths_conversion
    integer __maths_integer
}

kernel_tests::on_gpu! {
    /// Without this, the comparisons above could be of the portable bodies with themselves.
    fn the_build_has_libdevice(device) {
        let (inputs, mut outputs) = (device.zeros(1)?, device.zeros(1)?);
        let info = device.kernel_info(&fast::run(fast::Function::fast_sinf, &inputs, &mut outputs))?;
        assert!(info.libdevice.is_some(), "build these tests with libdevice");
        assert!(info.ptx.is_some_and(|ptx| ptx.contains("sin.approx.f32")));

        let portable = fast::run_portable(fast::Function::fast_sinf, &inputs, &mut outputs);
        let info = device.kernel_info(&portable)?;
        assert_eq!(info.libdevice, None);
        assert!(info.ptx.is_some_and(|ptx| ptx.contains("sin.approx.f32")));
    }
}

/// libdevice has 349 functions, of which `nan`, `nanf` and `rcp64h` are left out.
#[test]
fn the_table_is_whole() {
    assert_eq!(all().count(), 346);
}

/// A body that panicked would stop a kernel only where the build has no libdevice.
#[test]
fn no_body_panics() {
    let panics = all().filter_map(|case| {
        let panics = |input: &Input| std::panic::catch_unwind(|| (case.call)(input)).is_err();
        let input = inputs(case, 500).into_iter().find(panics)?;
        Some(format!("{}({})", case.name, (case.show)(&input)))
    });
    kernel_tests::compare::assert_none(panics);
}
