//! Aligned vectors.

use kernel_runtime::prelude::*;
use kernel_runtime::{F16x2, Vector1, f16};
use kernel_tests::{Outcome, on_both, seeded};
use rand::RngExt;
use std::{fmt::Debug, ops::Add};

#[kernel]
pub fn add<V: Pod + Add<Output = V>>(a: &[V], b: &[V], sums: &[Slot<V>]) {
    let i = thread::global_index();
    if i < sums.len() {
        sums[i].set(a[i] + b[i]);
    }
}

#[kernel]
fn shuffle_lanes(scale: Vector4<f32>, vectors: &[Slot<Vector4<f32>>]) {
    let tile = shared![Vector4<f32>; 32];
    let i = thread::global_index();
    let mut v = vectors[i].get() * scale;
    v[i % 4] = -v.w;
    tile[i].set(v);
    block::sync();
    vectors[i].set(tile[31 - i].get());
}

/// Adds random vectors on `device`, and checks each lane against a scalar sum.
fn check_add<V, T, const N: usize>(device: &Device, lane: fn(u8) -> T) -> Outcome
where
    V: Pod + Add<Output = V> + From<[T; N]> + Into<[T; N]>,
    T: Copy + Add<Output = T> + PartialEq + Debug,
{
    let mut random = seeded(N as u64);
    let mut draw = || -> [T; N] { std::array::from_fn(|_| lane(random.random_range(0..128))) };
    let [a, b] = [(); 2].map(|()| [(); 100].map(|()| draw()));
    let mut sums = device.zeros::<V>(100)?;
    let (left, right) = (device.upload(&a.map(V::from))?, device.upload(&b.map(V::from))?);
    device.launch(100, add(&left, &right, &mut sums))?;
    for (i, sum) in sums.to_vec()?.into_iter().enumerate() {
        let expected = std::array::from_fn(|n| a[i][n] + b[i][n]);
        assert_eq!(sum.into(), expected, "{} at {i}", std::any::type_name::<V>());
    }
    Ok(())
}

on_both! {
    fn vectors_add_lane_by_lane(device) {
        check_add::<Vector1<u32>, _, 1>(device, u32::from)?;
        check_add::<Vector2<f32>, _, 2>(device, f32::from)?;
        check_add::<Vector3<f32>, _, 3>(device, f32::from)?;
        check_add::<Vector4<f32>, _, 4>(device, f32::from)?;
        check_add::<Vector4<u8>, _, 4>(device, |n| n)?;
        check_add::<Vector3<i16>, _, 3>(device, i16::from)?;
        check_add::<Vector2<f64>, _, 2>(device, f64::from)?;
        check_add::<Vector4<f64>, _, 4>(device, f64::from)?;
        check_add::<Vector4<F16x2>, _, 4>(device, |n| F16x2::new(n.into(), f16::ONE))?;
    }

    fn vectors_pass_by_value_and_through_shared_memory(device) {
        let start: Vec<_> = (0..32).map(|i| Vector4::new(1.0, 2.0, 3.0, i as f32)).collect();
        let mut vectors = device.upload(&start)?;
        device.launch(Grid::new(1, 32), shuffle_lanes(Vector4::new(1.0, 10.0, 100.0, 2.0), &mut vectors))?;
        for (i, got) in vectors.to_vec()?.into_iter().rev().enumerate() {
            let mut expected = [1.0, 20.0, 300.0, 2.0 * i as f32];
            expected[i % 4] = -expected[3];
            assert_eq!(got.to_array(), expected);
        }
    }
}

#[test]
fn a_vector_is_aligned_to_its_size() {
    fn layout<V>() -> (usize, usize) {
        (size_of::<V>(), align_of::<V>())
    }
    assert_eq!(layout::<Vector1<u8>>(), (1, 1));
    assert_eq!(layout::<Vector2<f16>>(), (4, 4));
    assert_eq!(layout::<Vector3<u8>>(), (4, 4));
    assert_eq!(layout::<Vector3<f32>>(), (16, 16));
    assert_eq!(layout::<Vector4<F16x2>>(), (16, 16));
    assert_eq!(layout::<Vector4<f64>>(), (32, 32));
}

#[test]
fn operators_work_on_each_lane() {
    let mut v = Vector3::new(12, -7, 5);
    assert_eq!((v / Vector3::new(5, 2, -1), v % 4), ([2, -3, -5].into(), [0, -3, 1].into()));
    assert_eq!((-v, !v & 3), ([-12, 7, -5].into(), [3, 2, 2].into()));
    v -= 1;
    v *= Vector3::new(1, 2, 3);
    v.reverse();
    assert_eq!(format!("{:?}", v.map(f64::from)), "Vector3(12.0, -16.0, 11.0)");
}

#[test]
fn the_spare_lane_is_hidden() {
    let v: Vector3<u8> = bytemuck::cast([1_u8, 2, 3, 99]);
    assert_eq!((v, v.len()), (Vector3::new(1, 2, 3), 3));
    assert_eq!(bytemuck::cast::<_, [u8; 4]>(v + v), [2, 4, 6, 0]);
}
