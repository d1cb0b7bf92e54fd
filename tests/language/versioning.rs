//! Plainly written kernels get a fast copy with no checks, and still fail as they are written.

use kernel_runtime::prelude::*;
use kernel_runtime::{Call, Error};
use kernel_tests::{on_both, on_gpu};

/// The entry that runs when the arguments are in order.
fn fast_copy(device: &Device, call: &impl Call) -> &'static str {
    let entries: Vec<_> = crate::ptx(device, call).split(".entry ").skip(1).collect();
    assert_eq!(entries.len(), 2, "it has no fast copy:\n{entries:#?}");
    entries[0]
}

/// A panic starts by claiming the stream's error code.
#[track_caller]
fn assert_has_no_checks(code: &str) {
    assert!(!code.contains(".cas.") && !code.contains("call"), "{code}");
}

/// The message of the launch's panic.
fn failure(device: &Device) -> String {
    match device.synchronize() {
        Err(Error::Panic(panic)) => panic.message,
        other => panic!("it gave {other:?}"),
    }
}

#[kernel]
fn product(n: usize, a: &[f32], b: &[f32], c: &[Slot<f32>]) {
    let (j, i) = thread::global_index_2d();
    if i < n && j < n {
        for k in 0..n {
            c[i * n + j].set(c[i * n + j].get() + a[i * n + k] * b[k * n + j]);
        }
    }
}

#[kernel]
fn window(w: usize, h: usize, r: i32, image: &[u32], out: &[Slot<u32>]) {
    let (x, y) = thread::global_index_2d();
    if x < w && y < h {
        let mut all = 0;
        for dy in -r..=r {
            for dx in (-r..=r).rev() {
                let (row, column) = (y as i32 + dy, x as i32 + dx);
                if row >= 0 && column >= 0 && row < h as i32 && column < w as i32 {
                    all ^= image[row as usize * w + column as usize];
                }
            }
        }
        out[y * w + x].set(all);
    }
}

#[kernel]
fn transposed(width: usize, height: usize, from: &[u32], to: &mut Exclusive<u32>) {
    for (at, element) in to.iter_mut() {
        *element = from[at % height * width + at / height];
    }
}

#[kernel]
fn running_sums(count: usize, stride: usize, values: &[u32], sums: &[Slot<u32>]) {
    let mut sum = 0_u32;
    for k in 0..count {
        sum = sum.wrapping_add(values[k * stride]);
        sums[k].set(sum);
    }
}

#[kernel]
fn gather(starts: &[u32], list: &[u32], values: &[u32], total: &[Slot<u32>]) {
    for k in starts[0] as usize..starts[1] as usize {
        total[0].set(total[0].get().wrapping_add(values[list[k] as usize]));
    }
}

#[kernel]
fn row_sums(len: usize, values: &[u32], sums: &[Slot<u32>]) {
    let row = thread::global_index();
    if row < sums.len() {
        sums[row].set((0..len).fold(0, |sum: u32, k| sum.wrapping_add(values[row * len + k])));
    }
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(16))]
struct Wide([u32; 8]);

#[kernel]
fn copy_wide(from: &[Wide], to: &mut Exclusive<Wide>) {
    if let Some(to) = to.get_mut() {
        *to = from[thread::global_index()];
    }
}

#[kernel]
fn spin(flag: &[Slot<u32>], tries: &[Slot<u32>]) {
    while flag[0].get() == 0 {
        tries[0].set(tries[0].get().wrapping_add(1));
    }
}

#[kernel]
fn far_bytes(count: usize, stride: usize, bytes: &[Slot<u8>]) {
    for k in 0..count {
        bytes[k * stride + thread::global_index()].set(k as u8 + 1);
    }
}

on_both! {
    fn a_product_has_no_checks_and_keeps_its_sum_in_a_register(device) {
        let (a, mut c) = (device.upload(&[2.0; 25])?, device.upload(&[1.0; 25])?);
        let call = product(5, &a, &a, &mut c);
        let code = fast_copy(device, &call);
        assert_has_no_checks(code);
        let (stores, sums) = (code.matches("st.global").count(), code.matches("add.rn.f32").count());
        assert!(stores < 5 && sums > 20, "{code}");
        device.launch((5, 5), call)?;
        assert_eq!(c.to_vec()?, [21.0; 25]);
    }

    fn a_window_with_signed_inclusive_ranges_has_no_checks(device) {
        let (image, mut out) = (device.upload(&[1, 2, 4, 8, 16, 32])?, device.zeros(6)?);
        let call = window(3, 2, 1, &image, &mut out);
        assert_has_no_checks(fast_copy(device, &call));
        device.launch((3, 2), call)?;
        assert_eq!(out.to_vec()?, [27, 63, 54, 27, 63, 54]);
    }

    fn a_division_by_an_argument_is_a_multiplication(device) {
        let (from, mut to) = (device.upload(&[0, 1, 2, 3, 4, 5])?, device.zeros(6)?);
        let call = transposed(2, 3, &from, &mut to);
        let code = fast_copy(device, &call);
        assert!(!code.contains("div.") && !code.contains("rem."), "{code}");
        device.launch(6, call)?;
        assert_eq!(to.to_vec()?, [0, 2, 4, 1, 3, 5]);
        device.launch(Grid::new(1, 1), transposed(2, 0, &from, &mut to))?;
        assert!(failure(device).contains("divisor of zero"));
    }

    fn a_loop_that_fails_has_the_same_index_and_the_same_writes_before_it(device) {
        let (values, mut sums) = (device.upload(&[1; 21])?, device.zeros(12)?);
        assert_has_no_checks(fast_copy(device, &running_sums(0, 0, &values, &mut sums)));
        device.launch(Grid::new(1, 1), running_sums(8, 3, &values, &mut sums))?;
        assert_eq!(failure(device), "index out of bounds: the len is 21 but the index is 21");
        assert_eq!(sums.to_vec()?, [1, 2, 3, 4, 5, 6, 7, 0, 0, 0, 0, 0]);
        // The low 32 bits of each index are in bounds.
        device.launch(Grid::new(1, 1), running_sums(2, 1 << 32, &values, &mut sums))?;
        assert_eq!(failure(device), "index out of bounds: the len is 21 but the index is 4294967296");
    }

    fn a_batch_of_gathers_fails_at_its_first_bad_index(device) {
        let values = device.upload(&[1, 100])?;
        for bad in 0..12 {
            let list = Vec::from_iter((0..13).map(|k| if k < bad { 0 } else { 2 + k }));
            let (starts, list, mut total) = (device.upload(&[0, 13])?, device.upload(&list)?, device.zeros(1)?);
            let call = gather(&starts, &list, &values, &mut total);
            let loads = |block: &str| block.matches("ld.global.nc").count();
            assert!(crate::ptx(device, &call).split("bra").filter(|&block| loads(block) >= 8).count() >= 2);
            device.launch(Grid::new(1, 1), call)?;
            assert!(failure(device).ends_with(&format!("the index is {}", 2 + bad)));
            assert_eq!(total.to_vec()?, [bad]);
        }
    }

    fn rows_are_read_in_wide_loads_whatever_their_alignment(device) {
        let values = Vec::from_iter((0..400_u32).map(|it| it * it));
        let on_device = device.upload(&values)?;
        for (start, len) in [(0, 32), (0, 36), (0, 37), (1, 32), (4, 16), (0, 15)] {
            let (rows, mut sums) = (on_device.slice(start..), device.zeros(9)?);
            let call = row_sums(len, &rows, &mut sums);
            assert!(fast_copy(device, &call).contains("ld.global.nc.v4"));
            device.launch(9, call)?;
            let expected = values[start..].chunks(len).take(9).map(|row| row.iter().sum::<u32>());
            assert_eq!(sums.to_vec()?, Vec::from_iter(expected));
        }
    }

    fn an_aligned_struct_is_copied_in_wide_read_only_loads(device) {
        let (from, mut to) = (device.upload(&[Wide([1, 2, 3, 4, 5, 6, 7, 8])])?, device.zeros(1)?);
        let call = copy_wide(&from, &mut to);
        let code = crate::ptx(device, &call).split(".entry ").nth(1).expect("it has an entry");
        assert_eq!(code.matches("ld.global.nc.v").count(), 2, "{code}");
        device.launch(Grid::new(1, 1), call)?;
        assert_eq!(to.to_vec()?[0].0, [1, 2, 3, 4, 5, 6, 7, 8]);
    }

    fn a_spin_on_a_slot_loads_it_each_time(device) {
        let code = crate::ptx(device, &spin(&mut device.zeros(1)?, &mut device.zeros(1)?));
        let repeats = |block: &str| block.split_once(':').is_some_and(|(label, rest)| rest.contains(&format!("$L__BB{label};")));
        let body = code.split("\n$L__BB").skip(1).find(|block| repeats(block)).expect("it has a loop");
        assert!(body.contains("ld.global") && body.contains("st.global"), "{code}");
    }
}

on_gpu! {
    fn a_buffer_past_4_gib_is_indexed_in_64_bits(device) {
        let (stride, mut bytes) = (1 << 30, device.zeros::<u8>((1 << 32) + 2)?);
        assert_has_no_checks(fast_copy(device, &far_bytes(0, 0, &mut bytes)));
        device.launch(Grid::new(1, 2), far_bytes(5, stride, &mut bytes))?;
        for k in 0..5 {
            assert_eq!(bytes.slice(k * stride..k * stride + 2).to_vec()?, [k as u8 + 1; 2]);
        }
    }
}
