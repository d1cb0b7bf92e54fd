//! Runs many small functions as plain Rust and in a kernel, and names each one that disagrees.
//!
//! [`cases!`](crate::cases) takes the functions and makes one kernel that chooses between them.

mod argument;
mod output;

pub use argument::{Argument, Input, Source};
pub use output::{Output, Record};

use kernel_runtime::{Device, Error};
use rand::RngExt;

/// How far a float may be from the one expected.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    /// The error in ULPs of libdevice.
    pub libdevice: f64,
    /// The error in ULPs of the host.
    pub host: f64,
    /// An absolute error that is allowed instead.
    pub absolute: f64,
}

/// One function.
#[derive(Clone, Copy)]
pub struct Case {
    /// Its name.
    pub name: &'static str,
    /// Its place in its kernel.
    pub index: usize,
    /// Makes its arguments.
    pub draw: fn(&mut Source),
    /// Calls it on the host.
    pub call: fn(&Input) -> Output,
    /// Shows its arguments.
    pub show: fn(&Input) -> String,
    /// Its tolerance, or `None` for arguments at which it has none.
    pub tolerance: fn(&Input) -> Option<Tolerance>,
}

/// Runs the function at some place in a kernel, once for each input.
pub type Launch = fn(&Device, usize, &[Input]) -> Result<Vec<Output>, Error>;

impl Case {
    /// Each pair of special values for the first two arguments, and then `random` random inputs.
    pub fn inputs(&self, random: usize) -> Vec<Input> {
        let seed =
            self.name.bytes().fold(0_u64, |hash, byte| hash.rotate_left(7) ^ u64::from(byte));
        let mut source = Source::new(seed);
        let special = (0..).map_while(|n| source.draw(Some(n), self.draw));
        let mut inputs: Vec<Input> = special.collect();
        inputs.extend((0..random).filter_map(|_| source.draw(None, self.draw)));
        inputs
    }

    /// Describes the worst of the `(input, result, expected)` that are outside their tolerance.
    pub fn offence(
        &self,
        results: impl IntoIterator<Item = (Input, Output, Output)>,
        tolerance: impl Fn(&Input) -> Option<Tolerance>,
    ) -> Option<String> {
        let misses = results.into_iter().filter(|(_, got, expected)| got != expected).filter_map(
            |(input, got, expected)| {
                let tolerance = tolerance(&input)?;
                Some((got.miss(&expected, tolerance)?, tolerance, input, got, expected))
            },
        );
        let misses: Vec<_> = misses.collect();
        let (ulps, tolerance, input, got, expected) = misses.iter().max_by_key(|miss| miss.0)?;
        Some(format!(
            "{}({}) gave {got}, not {expected}: {ulps} apart, {} allowed; {} inputs fail",
            self.name,
            (self.show)(input),
            tolerance.libdevice + tolerance.host,
            misses.len(),
        ))
    }
}

/// What a kernel's results must do.
#[derive(Clone, Copy, PartialEq)]
pub enum Agree {
    /// Equal the host's, where any NaN equals any other.
    ToTheBit,
    /// Be within each function's tolerance of the host's.
    WithinTolerance,
}

/// Runs every case on `device` and on the host, and fails with all that disagree.
///
/// The simulator runs the host's own code, so it gets a sample of the inputs and no tolerance.
pub fn check(
    device: &Device,
    cases: &[Case],
    inputs: impl Fn(&Case, usize) -> Vec<Input>,
    launch: Launch,
    agree: Agree,
) {
    let simulated = device.info().ordinal.is_none();
    let offences = cases.iter().filter_map(|case| {
        let mut inputs = inputs(case, if simulated { 64 } else { 4096 });
        if simulated {
            let (mut random, share) = (crate::seeded(0), (128.0 / inputs.len() as f64).min(1.0));
            inputs.retain(|_| random.random_bool(share));
        }
        let outputs = match launch(device, case.index, &inputs) {
            Ok(outputs) => outputs,
            Err(error) => return Some(format!("{}: {error}", case.name)),
        };
        assert!(!inputs.is_empty() && outputs.len() == inputs.len());
        let results = inputs.iter().zip(outputs).map(|(x, got)| (*x, got, (case.call)(x)));
        if simulated || agree == Agree::ToTheBit {
            case.offence(results, |_| Some(Tolerance::default()))
        } else {
            case.offence(results, case.tolerance)
        }
    });
    assert_none(offences);
}

/// Fails with every offence, if there is one.
pub fn assert_none(offences: impl IntoIterator<Item = String>) {
    let offences: Vec<_> = offences.into_iter().collect();
    assert!(offences.is_empty(), "{} offenders:\n{}", offences.len(), offences.join("\n"));
}

/// Takes rows of `name(parameters) [error] = body;` and defines `CASES`, the kernel `run` and its
/// [`Launch`], `launch`. The error is written as in the table of `kernel_runtime::math`, and is
/// `exact` if left out.
#[macro_export]
macro_rules! cases {
    (@tolerance $([exact])?) => { Some(Default::default()) };
    (@tolerance [$libdevice:expr, $host:expr $(, or $absolute:expr)? $(, if $domain:expr)?]) => {
        (true $(&& $domain)?).then(|| $crate::compare::Tolerance {
            libdevice: f64::from($libdevice),
            host: f64::from($host),
            absolute: 0.0 $(+ f64::from($absolute))?,
        })
    };
    (@read $input:ident: $($x:ident: $type:ty),*) => {
        let mut words = &$input[..];
        $(let $x: $type = $crate::compare::Argument::read(&mut words);)*
    };
    (@kernel $run:ident $launch:ident { $($prologue:tt)* }) => {
        #[kernel_runtime::kernel]
        pub fn $run(
            function: Function,
            inputs: &[$crate::compare::Input],
            outputs: &[kernel_runtime::Slot<$crate::compare::Output>],
        ) {
            $($prologue)*
            let i = kernel_runtime::thread::global_index();
            if i < inputs.len() {
                outputs[i].set(function.call(&inputs[i]));
            }
        }

        pub fn $launch(
            device: &kernel_runtime::Device,
            index: usize,
            inputs: &[$crate::compare::Input],
        ) -> Result<Vec<$crate::compare::Output>, kernel_runtime::Error> {
            let (inputs, mut outputs) = (device.upload(inputs)?, device.zeros(inputs.len())?);
            device.launch(inputs.len(), $run(Function::ALL[index], &inputs, &mut outputs))?;
            outputs.to_vec()
        }
    };
    ($($name:ident($($x:ident: $type:ty),*) $([$($error:tt)*])? = $body:expr;)*) => {
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy)]
        pub enum Function {
            $($name),*
        }

        impl Function {
            const ALL: &[Self] = &[$(Self::$name),*];

            fn call(self, input: &$crate::compare::Input) -> $crate::compare::Output {
                match self {
                    $(Self::$name => $name(input),)*
                }
            }
        }

        $(fn $name(input: &$crate::compare::Input) -> $crate::compare::Output {
            $crate::cases!(@read input: $($x: $type),*);
            $crate::compare::Output::of($body)
        })*

        #[allow(unused_variables)]
        pub const CASES: &[$crate::compare::Case] = &[$($crate::compare::Case {
            name: stringify!($name),
            index: Function::$name as usize,
            draw: |source| {
                $(<$type as $crate::compare::Argument>::draw(source);)*
            },
            call: $name,
            show: |input| {
                $crate::cases!(@read input: $($x: $type),*);
                [$(format!("{:?}", $x)),*].join(", ")
            },
            tolerance: |input| {
                $crate::cases!(@read input: $($x: $type),*);
                $crate::cases!(@tolerance $([$($error)*])?)
            },
        }),*];

        $crate::cases!(@kernel run launch {});
    };
}
