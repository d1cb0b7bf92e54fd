//! Safe code that tries for undefined behaviour. What must not compile is in the crate's docs.

use crate::cases::{counting, refusal, rounds, same};
use crate::elementwise::tenth;
use kernel_array::ndarray::{self as host, Slice};
use kernel_array::prelude::*;
use kernel_array::{CellView, Error};
use kernel_tests::{on_both, seeded};
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

/// More aligned than an allocation is by itself.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(1024))]
struct Page([u64; 128]);

/// Some view of a view, or the same one where the choice does not apply.
fn derived<'a>(rng: &mut impl Rng, a: CellView<'a, i32, IxDyn>) -> CellView<'a, i32, IxDyn> {
    let mut shape = a.shape().to_vec();
    let axis = Axis(rng.random_range(0..a.ndim()));
    match rng.random_range(0..12) {
        0 => a.into_diag().into_dyn(),
        1..3 => a.slice_axis_move(
            axis,
            Slice::new(0, None, [-2, -1, 2, isize::MIN][rng.random_range(0..4)]),
        ),
        3..5 if a.ndim() < 8 => a.insert_axis(axis),
        5..8 if a.len() < 100 => {
            shape.iter_mut().filter(|len| **len == 1).take(1).for_each(|len| *len = 2);
            a.broadcast(shape).unwrap()
        }
        8..10 => {
            shape.shuffle(rng);
            a.into_shape_with_order(shape).unwrap_or(a)
        }
        _ => {
            let mut axes = Vec::from_iter(0..a.ndim());
            axes.shuffle(rng);
            a.permuted_axes(axes)
        }
    }
}

on_both! {
    /// The elements hold their own places, so a download tells which ones a view reaches.
    fn a_view_is_written_only_if_it_reaches_no_element_twice(device) {
        let (rng, mut refused) = (&mut seeded(1), 0);
        for _ in 0..rounds(device, 100) {
            let mut whole = counting(device, (2, 3, 4));
            let mut view = (0..6).fold(whole.cell_view().into_dyn(), |view, _| derived(rng, view));
            let reached = view.to_vec()?;
            let times = |place: &i32| reached.iter().filter(|&other| other == place).count();
            let repeats = reached.iter().any(|place| times(place) > 1);
            assert_eq!(view.overlaps_itself(Effort::Exact)?, repeats, "{view:?}");
            let twice = view.assign(&{ view });
            assert_eq!((twice.is_err(), view.fill(-1).is_err()), (repeats, repeats), "{view:?}");
            let expected = (0..24).map(|place| if !repeats && times(&place) == 1 { -1 } else { place });
            assert!(whole.to_vec()?.into_iter().eq(expected));
            refused += usize::from(repeats);
        }
        assert!((10..rounds(device, 90)).contains(&refused), "{refused}");
    }

    fn an_empty_slice_is_still_aligned(device) {
        let mut memory = device.zeros::<u8>(16)?;
        let mut odd = memory.slice_mut(1..);
        let bytes = ArrayViewMut::from_shape(device, 15, &mut odd)?;
        let mut words = bytes.slice_move(s![7..]).reinterpret::<u64>()?;
        assert_eq!(words.as_slice().unwrap().len(), 1);
        let mut none = words.slice_mut(s![..0]);
        assert!(none.as_slice().is_none() && none.as_slice_mut().is_none());
        none.fill(1)?;
        assert_eq!((none.to_vec()?, none.to_owned()?.as_slice().unwrap().len()), (vec![], 0));
    }

    fn copies_keep_a_large_alignment(device) {
        let mut held = Vec::new();
        for len in [0, 1, 2, 1, 2, 1] {
            held.push(device.zeros::<u8>(256)?);
            let mut a = Array1::<Page>::zeros(device, len)?.to_owned()?;
            let cells = a.cell_view();
            Zip::from({ cells }.rows_mut()).and(cells.rows()).for_each(|_, copy| {
                let address = |page: &Page| std::hint::black_box(std::ptr::from_ref(page)).addr();
                assert!(copy.iter().all(|page| address(page) % 1024 == 0));
            })?;
            assert_eq!(a.into_buffer_and_offset().0.as_device_ptr().address() % 1024, 0);
        }
        device.synchronize()?;
    }

    fn results_that_a_failure_left_unwritten_are_valid(device) {
        let (numbers, flags) = (counting(device, 4), Array::from_elem(device, (4, 300), true)?);
        drop(device.filled(1 << 16, 0xAA_u8)?);
        numbers.mapv(tenth)?;
        let (reduced, copied) = (flags.any_axis(Axis(0))?, flags.row(0).to_owned()?);
        assert!(device.synchronize().is_err());
        for result in [reduced, copied] {
            assert_eq!(result.as_slice().unwrap().cast::<u8>()?.to_vec()?, [0; 300]);
        }
    }

    fn strides_that_are_never_used_may_be_anything(device) {
        let (mut memory, wild) = (device.upload(&[1, 2, 3])?, isize::MAX as usize);
        let mut a = ArrayViewMut::from_shape(device, (1, 3, 1).strides((wild, 1, wild + 2)), &mut memory)?;
        a.slice_mut(s![..;-1, 1..;isize::MAX, ..]).fill(7)?;
        same(&a, &host::arr3(&[[[1], [7], [3]]]));
        assert_eq!((a.sum()?, a.diag().to_vec()?, a.slice(s![1.., .., 1..]).sum()?), (11, vec![1], 0));
        assert_eq!(a.slice(s![1.., .., ..]).sum_axis(Axis(0))?.to_vec()?, [0; 3]);
        for stride in [wild, wild / 4 + 1, wild + 1] {
            assert!(ArrayView::from_shape(device, 3.strides(stride), &memory).is_err());
        }
        let one = counting(device, ());
        let (tall, wide) = (one.broadcast((1 << 40, 1))?, one.broadcast(1 << 40)?);
        let product = Zip::from(&tall).and(&wide).map_collect(<i32 as std::ops::Sub>::sub);
        assert!(refusal(product).contains("overflows"));
    }

    fn work_keeps_its_memory_when_arrays_are_dropped_or_forgotten(device) {
        let (other, mut total) = (device.stream()?, counting(device, (2, 2)));
        let graph = {
            let mut term = counting(device, (2, 2));
            std::mem::forget(Zip::from(&mut term));
            device.record(|stream| {
                let mut total = total.view_mut().on(stream);
                total += term.t();
                Ok::<_, kernel_runtime::Error>(())
            })?
        };
        let _reuse = device.filled(4, -1)?;
        other.replay(&graph)?;
        drop(graph);
        assert_eq!(total.to_vec()?, [0, 3, 3, 6]);

        let mut pinned = device.pinned::<i32>(4)?;
        std::mem::forget(pinned.write()?);
        let sum = ArrayView::from_shape(device, 4, &pinned)?.sum();
        assert!(matches!(sum, Err(Error::Device(_))) && refusal(sum).contains("still borrowed"));
    }

    /// A race could tear a `char` into an invalid one.
    fn streams_take_turns_at_one_cell_view(device) {
        let (letters, other) = (['\u{1D800}', 'a'], device.stream()?);
        let mut text = Array::from_elem(device, (40, 40), 'a')?;
        let cells = text.cell_view();
        for _ in 0..rounds(device, 3) {
            cells.on(&other).slice_move(s![.., ..;2]).fill(letters[0])?;
            { cells }.assign(&cells.t())?;
            cells.slice(s![..;2, ..]).fill(letters[1])?;
        }
        let mut model = host::Array::from_elem((40, 40), 'a');
        for _ in 0..rounds(device, 3) {
            model.slice_mut(s![.., ..;2]).fill(letters[0]);
            model = model.reversed_axes();
            model.slice_mut(s![..;2, ..]).fill(letters[1]);
        }
        same(&text, &model);
    }
}
