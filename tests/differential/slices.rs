//! Slices, arrays, iterator chains and sorting.

use std::cmp::Reverse;
use std::iter::{from_fn, once, repeat_n, successors};

/// Depends on every value and on their order.
fn digest<T: Into<i64>>(values: impl IntoIterator<Item = T>) -> u64 {
    let mix = |hash: u64, value: T| (hash ^ value.into() as u64).wrapping_mul(0x100_0000_01b3);
    values.into_iter().fold(1, mix)
}

/// The digest of a copy of `values` after `change`.
fn changed<T: Copy + Default + Into<i64>>(values: &[T], change: impl FnOnce(&mut [T])) -> u64 {
    let mut room = [T::default(); 48];
    let copy = &mut room[..values.len()];
    copy.copy_from_slice(values);
    change(copy);
    digest(copy.iter().copied())
}

fn quicksort(values: &mut [i16]) {
    let Some((&mut pivot, rest)) = values.split_last_mut() else { return };
    let mut below = 0;
    for i in 0..rest.len() {
        if rest[i] < pivot {
            rest.swap(i, below);
            below += 1;
        }
    }
    values.swap(below, values.len() - 1);
    let (low, high) = values.split_at_mut(below);
    quicksort(low);
    quicksort(&mut high[1..]);
}

const SQUARES: [u16; 256] = {
    let (mut table, mut n) = ([0; 256], 0);
    while n < 256 {
        table[n] = (n * n) as u16;
        n += 1;
    }
    table
};

static PRIMES: [u8; 10] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29];

suite! {
    sum(v: &[u32]) = v.iter().map(|&n| u64::from(n)).sum::<u64>();
    extremes(v: &[i16]) = (v.iter().copied().min(), v.iter().copied().max());
    extreme_by_key(v: &[i16]) = v.iter().enumerate().max_by_key(|(_, n)| n.count_ones()).map(|(i, _)| i);
    filter_map(v: &[u32]) = digest(v.iter().filter(|&&n| n % 3 != 0).filter_map(|n| n.checked_mul(5)));
    zip_reversed(v: &[i16]) = v.iter().zip(v.iter().rev()).map(|(&a, &b)| i64::from(a) * i64::from(b)).sum::<i64>();
    skip_step_take(v: &[u8], n: u8) = digest(v.iter().copied().skip(usize::from(n % 4)).step_by(usize::from(n % 5) + 1).take(9));
    while_adaptors(v: &[u8]) = digest(v.iter().copied().skip_while(|&n| n < 3).take_while(|&n| n != 255));
    chain_cycle(v: &[u8]) = digest(v.iter().copied().chain(once(7)).chain(repeat_n(1, 2)).cycle().take(60));
    flat_map(v: &[u32]) = digest(v.iter().flat_map(|n| n.to_le_bytes()).rev());
    scan(v: &[i16]) = digest(v.iter().scan(0_i16, |sum, &n| { *sum = sum.checked_add(n)?; Some(*sum) }));
    try_fold(v: &[u8]) = v.iter().try_fold(1_u32, |product, &n| product.checked_mul(u32::from(n) + 1));
    sum_of_options(v: &[i16]) = v.iter().map(|n| n.checked_abs().map(i32::from)).sum::<Option<i32>>();
    searches(v: &[u8], n: u8) = (v.iter().position(|&m| m > n), v.iter().rposition(|&m| m == n), v.contains(&n));
    quantifiers(v: &[i16]) = (v.iter().any(|&n| n < -9), v.iter().all(|n| n % 2 == 0), v.is_sorted());
    run_lengths(v: &[u8]) = {
        let mut values = v.iter().map(|n| n >> 6).peekable();
        digest(from_fn(|| {
            let first = values.next()?;
            Some(from_fn(|| values.next_if_eq(&first)).count() as u8)
        }))
    };
    windows(v: &[i16]) = digest(v.windows(3).map(|w| i32::from(w[0]) - 2 * i32::from(w[1]) + i32::from(w[2])));
    chunks(v: &[u8], n: u8) = digest(v.chunks(usize::from(n % 7) + 1).map(|c| digest(c.iter().copied()) as u32));
    exact_chunks(v: &[u8]) = {
        let (words, rest) = v.as_chunks::<4>();
        (digest(words.iter().map(|&word| u32::from_be_bytes(word))), rest.len(), v.rchunks_exact(5).len())
    };
    split(v: &[u8]) = digest(v.split(|&n| n == 0).map(|piece| piece.len() as u8));
    chunk_by(v: &[i16]) = v.chunk_by(|a, b| a <= b).map(<[_]>::len).max();
    get(v: &[u32], n: u8) = (v.get(usize::from(n % 16)).copied(), v.get(2..usize::from(n % 16)).map(<[_]>::len));
    patterns(v: &[i16]) = match v {
        [] => 0,
        [only] => i32::from(*only),
        [0, .., last] => -i32::from(*last),
        [first, middle @ .., last] => i32::from(first ^ last) + middle.len() as i32,
    };
    compare_halves(v: &[u8]) = {
        let (front, back) = v.split_at(v.len() / 2);
        (front == back, front.cmp(back), v.starts_with(back), v.ends_with(&[0]))
    };
    compare_wide(v: &[u32]) = (v.iter().cmp(v.iter().rev()), v.get(..2) == v.get(1..3));
    reverse(v: &[u8]) = changed(v, <[_]>::reverse);
    rotate(v: &[i16], n: u8) = changed(v, |v| v.rotate_left(usize::from(n) % (v.len() + 1)));
    copy_within(v: &[u8], n: u8) = changed(v, |v| v.copy_within(..v.len() / 2, usize::from(n) % (v.len() / 2 + 1)));
    fill(v: &[u8], n: u8) = changed(v, |v| v.split_at_mut(v.len() / 3).1.fill(n));
    swap_halves(v: &[u32]) = changed(v, |v| {
        let (front, back) = v.split_at_mut(v.len() / 2);
        front.swap_with_slice(&mut back[..front.len()]);
    });
    sort(v: &[u8]) = changed(v, <[_]>::sort_unstable);
    sort_by_key(v: &[i16]) = changed(v, |v| v.sort_unstable_by_key(|&n| (Reverse(n.unsigned_abs()), n)));
    sort_floats(x: f32, y: f32, z: f32) = {
        let mut values = [x, y, z, 0.0, -0.0];
        values.sort_unstable_by(f32::total_cmp);
        values
    };
    median(v: &[u8]) = changed(v, |v| {
        if !v.is_empty() {
            let median = *v.select_nth_unstable(v.len() / 2).1;
            v.fill(median);
        }
    });
    recursive_sort(v: &[i16]) = changed(v, quicksort);
    binary_search(n: u8) = (PRIMES.binary_search(&(n % 32)).ok(), PRIMES.partition_point(|&p| p < n));
    lookup(v: &[u8]) = digest(v.iter().map(|&n| SQUARES[usize::from(n)]));
    histogram(v: &[u8]) = {
        let mut counts = [0_u8; 7];
        v.iter().for_each(|&n| counts[usize::from(n % 7)] += 1);
        counts
    };
    matrix_square(n: u64) = {
        let m: [[u8; 3]; 3] = std::array::from_fn(|i| std::array::from_fn(|j| (n >> (7 * (3 * i + j))) as u8));
        m.map(|row| digest((0..3).map(|j| (0..3).map(|k| u32::from(row[k]) * u32::from(m[k][j])).sum::<u32>())))
    };
    crc(v: &[u8]) = !v.iter().fold(!0_u32, |crc, &byte| {
        (0..8).fold(crc ^ u32::from(byte), |crc, _| (crc >> 1) ^ (0xedb8_8320 * (crc & 1)))
    });
    ranges(a: i8, b: i8) = (digest((a..=b).rev().step_by(3)), (a..b).len(), (a..b).contains(&0), (a..=b).nth(5));
    collatz(n: u16) = successors(Some(u64::from(n)), |&n| (n > 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 })).count();
    edit_distance(a: &str, b: &str) = {
        let mut row: [u8; 25] = std::array::from_fn(|j| j as u8);
        for x in a.bytes() {
            let mut diagonal = row[0];
            row[0] += 1;
            for (j, y) in b.bytes().enumerate() {
                let best = (diagonal + u8::from(x != y)).min(row[j].min(row[j + 1]) + 1);
                diagonal = std::mem::replace(&mut row[j + 1], best);
            }
        }
        row[b.len()]
    };
}
