//! The functions of NVIDIA's libdevice, under their own names less `__nv_`.
//!
//! Each works on the host too. On a GPU it is libdevice's code if the build found that library,
//! and otherwise the portable Rust that the host and the simulator run. The methods of `f32`
//! and `f64` need nothing from here: they work in kernels as they are.
//!
//! A name that ends in `f` is for `f32`. The suffixes `_rn`, `_rz`, `_rd` and `_ru` round to nearest
//! even, toward zero, down and up. An error in ULPs counts the floats between the result and the
//! correctly rounded one.
//!
//! ```
//! use kernel_runtime::math;
//!
//! assert_eq!(math::sincospif(0.5), (1.0, 0.0));
//! assert_eq!(math::norm(&[2.0, 3.0, 6.0]), 7.0);
//! assert_eq!(math::fdiv_rd(1.0, 3.0).next_up(), math::fdiv_ru(1.0, 3.0));
//! ```

#[macro_use]
mod define;
pub(crate) mod halves;
pub(crate) mod narrow;
mod scope;
#[macro_use]
mod table;
// Its tests read the table.
mod body;
#[cfg(feature = "testing")]
pub(crate) mod testing;

pub use halves::{fma_bf16, fma_f16};
pub use scope::{with_fast_math, with_fma};

all_rows!(public);

/// One body for each function. The compiler knows them by their paths: it sends calls to libdevice
/// where it can, and sends std's float methods here.
#[doc(hidden)]
pub mod portable {
    use super::body::directed::Toward::{Down, Up, Zero};
    use super::body::elementary::{double, single};
    use super::body::{directed, error, hardware, norm, parts, series};
    use half::f16;
    use std::f32::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

    all_rows!(bodies);
}
