//! Other crates' plain functions and statics, with no annotation and no setting.

use crate::agrees;
use half::{bf16, f16};
use kernel_tests::library::{PRIMES, collatz_steps, mapped};
use kernel_tests::on_both;
use rand::{RngExt, SeedableRng};
use rand_distr::Distribution;
use sha2::Digest;

/// Eight floats between -8 and 8.
fn floats(x: u64) -> [f32; 8] {
    x.to_le_bytes().map(|byte| (f32::from(byte) - 127.5) / 16.0)
}

on_both! {
    fn a_workspace_crate(device) {
        agrees(device, |x| collatz_steps(x % 1000 + 1) * PRIMES[x as usize % 8])?;
    }

    fn libm_functions(device) {
        agrees(device, |x| {
            let [a, b, c, ..] = floats(x).map(f64::from);
            let single = libm::sinf(a as f32 * 1e6) + libm::sqrtf(b.abs() as f32);
            [libm::erf(a), libm::pow(b.abs(), c), libm::fma(a, b, c), libm::tgamma(c), single.into()]
        })?;
        agrees(device, |x| {
            let [a, b, c, ..] = floats(x);
            let angle = libm::acosf(c / (c.abs() + 1.0));
            [libm::hypot(a.into(), b.into()), libm::hypotf(b, c).into(), angle.into()]
        })?;
        // Arm has assembly for these.
        agrees(device, |x| {
            let [a, b, c, ..] = floats(x);
            [libm::rint(a.into()), libm::rintf(b).into(), libm::fmaf(a, b, c).into()]
        })?;
    }

    fn complex_numbers(device) {
        agrees(device, |x| {
            let [a, b, c, d, ..] = floats(x);
            let z = (num_complex::Complex::new(a, b) / num_complex::Complex::new(c, d)).powi(3);
            [z.re, z.im]
        })?;
    }

    fn halves(device) {
        agrees(device, |x| {
            let [a, b, c, ..] = floats(x);
            let narrow = (f16::from_f32(a / 3.0) * f16::from_f32(b)).max(f16::from_f64(c.into()));
            let brain = bf16::from_f32(a / 3.0) / bf16::from_f32(b) - bf16::ONE;
            [narrow.to_f64(), brain.to_f64(), (narrow < f16::ZERO).into()]
        })?;
    }

    fn glam_vectors(device) {
        use glam::{Mat4, Quat, Vec3A, Vec4};
        agrees(device, |x| {
            let f = floats(x);
            let (u, v) = (Vec4::from_slice(&f), Vec4::from_slice(&f[4..]));
            let turned = Quat::from_vec4(u).normalize() * Vec3A::from_vec4(v).cross(Vec3A::X);
            let matrix = Mat4::from_cols(u, v, Vec4::Z, Vec4::W) + Mat4::IDENTITY * 20.0;
            let picked = Vec4::select(u.cmplt(v), u.floor(), v.round()).clamp(-Vec4::ONE, u.abs());
            [turned.extend(u.max_element()), matrix.inverse() * v, picked].map(|v| v.to_array())
        })?;
    }

    fn nalgebra_matrices(device) {
        use nalgebra::{Matrix3, Vector3};
        agrees(device, |x| {
            let f = floats(x);
            let matrix = Matrix3::from_fn(|i, j| f[(i * 3 + j) % 8]) + Matrix3::identity() * 30.0;
            let solved = matrix.lu().solve(&Vector3::new(1.0, 2.0, 3.0)).unwrap();
            <[f32; 3]>::from(matrix.try_inverse().unwrap() * solved)
        })?;
    }

    fn random_numbers(device) {
        agrees(device, |x| {
            let mut rng = rand_pcg::Pcg64::seed_from_u64(x);
            [rng.random(), rng.random_range(10..1000), rng.random::<f64>().to_bits()]
        })?;
        // These may take a logarithm, which a GPU need not round as the host does.
        let sample = |seed| {
            let mut rng = rand_pcg::Pcg32::seed_from_u64(seed);
            let normal = rand_distr::Normal::new(1.0, 2.0).unwrap().sample(&mut rng);
            normal + rand_distr::Gamma::new(2.0_f64, 5.0).unwrap().sample(&mut rng)
        };
        let seeds: Vec<u64> = (0..1000).collect();
        for (seed, found) in (0..).zip(mapped(device, &seeds, sample)?) {
            assert!((found - sample(seed)).abs() < 1e-12, "seed {seed}: {found}, not {}", sample(seed));
        }
    }

    fn sha2_digests(device) {
        agrees(device, |x| -> [u8; 32] {
            let message = [x as u8; 100];
            sha2::Sha256::digest(&message[..x as usize % 100]).into()
        })?;
        let abc = mapped(device, &[*b"abc"], |text| -> [u8; 64] { sha2::Sha512::digest(text).into() })?;
        assert_eq!(abc[0][..4], [0xdd, 0xaf, 0x35, 0xa1]);
    }

    fn jiff_dates(device) {
        use jiff::SignedDuration;
        use jiff::civil::Date;
        agrees(device, |x| {
            let Ok(date) = Date::new(1900 + (x % 300) as i16, (x >> 9 & 15) as i8, (x >> 13 & 31) as i8) else {
                return [-1; 4];
            };
            let later = date.at(12, 0, 0, 0).checked_add(SignedDuration::from_secs((x >> 34) as i64)).unwrap();
            let since = later.duration_since(jiff::civil::date(2000, 1, 1).at(0, 0, 0, 0));
            let weekday = date.weekday().to_monday_one_offset();
            [weekday.into(), later.day_of_year().into(), since.as_hours(), date.days_in_month().into()]
        })?;
    }
}

#[cfg(target_arch = "x86_64")]
on_both! {
    fn the_conversions_that_half_picks_for_a_native_cpu(device) {
        if is_x86_feature_detected!("f16c") {
            use std::arch::x86_64::*;
            // SAFETY: the CPU has the feature, and vectors are plain bits.
            agrees(device, |x| unsafe {
                let scales = [1e-9, 1e-5, 0.3, 9e3];
                let x = _mm_mul_ps(_mm_loadu_ps(floats(x).as_ptr()), _mm_loadu_ps(scales.as_ptr()));
                let (nearest, down) = (_mm_cvtps_ph::<0>(x), _mm_cvtps_ph::<1>(x));
                let (up, truncated) = (_mm_cvtps_ph::<2>(x), _mm_cvtps_ph::<3>(x));
                let back = _mm_castps_si128(_mm_cvtph_ps(nearest));
                std::mem::transmute::<[__m128i; 5], [u64; 10]>([nearest, down, up, truncated, back])
            })?;
            return Ok(());
        }
        kernel_tests::skip("this CPU has no F16C to compare with");
    }
}

#[cfg(target_arch = "aarch64")]
on_both! {
    fn neon_intrinsics(device) {
        use std::arch::aarch64::*;
        // SAFETY: every AArch64 CPU has these, and the array has four floats from each start.
        agrees(device, |x| unsafe {
            let (a, b) = (vld1q_f32(floats(x).as_ptr()), vld1q_f32(floats(x)[4..].as_ptr()));
            let mixed = vpaddq_f32(vminq_f32(a, b), vmaxnmq_f32(vrndnq_f32(a), b));
            [vaddvq_f32(mixed), vmaxvq_f32(mixed), vminnmvq_f32(a), vaddv_f32(vget_low_f32(b))]
        })?;
    }
}
