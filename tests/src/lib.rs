//! Runs one test body on both back ends.

pub mod compare;

pub mod library;
#[cfg(doctest)]
mod manual;

/// What a test body returns.
pub type Outcome = Result<(), Box<dyn std::error::Error>>;

/// In a kernel: how far past a multiple of 128 dynamic shared memory starts, and its bytes, when
/// one word of static shared memory is there too.
pub fn dynamic_shared_layout() -> [usize; 2] {
    let (word, memory) = (kernel_runtime::shared![u32], kernel_runtime::dynamic_shared!());
    let bytes = memory.rest::<u8>();
    std::hint::black_box(word).set(1);
    [std::hint::black_box(bytes.as_ptr()).addr() % 128, bytes.len()]
}

/// Turns each `fn name(device) { .. }` into the tests `name::sim` and `name::gpu`.
///
/// The body gets a `&Device` and may use `?`. The GPU test is reported as ignored unless the
/// binary runs with `--include-ignored`. It then fails without a GPU: it never falls back.
#[macro_export]
macro_rules! on_both {
    ($($(#[$meta:meta])* fn $name:ident($device:ident) $body:block)*) => {$(
        $(#[$meta])*
        fn $name($device: &kernel_runtime::Device) -> $crate::Outcome {
            $body
            Ok(())
        }

        mod $name {
            #[test]
            fn sim() -> $crate::Outcome {
                super::$name(&kernel_runtime::Device::simulator())
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn gpu() -> $crate::Outcome {
                super::$name(&kernel_runtime::Device::gpu(0)?)
            }
        }
    )*};
}

/// Like [`on_both!`], for a test that means nothing on the simulator.
#[macro_export]
macro_rules! on_gpu {
    ($($(#[$meta:meta])* fn $name:ident($device:ident) $body:block)*) => {$(
        $(#[$meta])*
        #[test]
        #[ignore = "needs a GPU"]
        fn $name() -> $crate::Outcome {
            let $device = &kernel_runtime::Device::gpu(0)?;
            $body
            Ok(())
        }
    )*};
}

/// A generator whose sequence depends on `seed` alone.
pub fn seeded(seed: u64) -> rand_pcg::Pcg64 {
    rand::SeedableRng::seed_from_u64(seed)
}

/// Says that a test, or the rest of it, is left out. The harness does not capture this.
///
/// # Panics
///
/// If `KERNEL_EXPECTED_SKIPS` is set, and none of its comma-separated phrases is in `reason`.
pub fn skip(reason: &str) {
    if let Ok(expected) = std::env::var("KERNEL_EXPECTED_SKIPS") {
        let is_expected =
            expected.split(',').map(str::trim).any(|it| !it.is_empty() && reason.contains(it));
        assert!(is_expected, "an unexpected skip: {reason}");
    }
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    _ = std::io::Write::write_all(
        &mut std::io::stderr(),
        format!("skipped {test}: {reason}\n").as_bytes(),
    );
}
