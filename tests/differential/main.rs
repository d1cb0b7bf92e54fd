//! Ordinary Rust functions give the same bits in a kernel as on the host.

/// The functions of one kernel, and the test that compares them.
macro_rules! suite {
    ($($rows:tt)*) => {
        kernel_tests::cases! { $($rows)* }

        kernel_tests::on_both! {
            fn agree(device) {
                use kernel_tests::compare::{Agree, Case, check};
                check(device, CASES, Case::inputs, launch, Agree::ToTheBit);
            }
        }
    };
}

mod casts;
mod floats;
mod harness;
mod integers;
mod slices;
mod text;
mod time;
mod types;
