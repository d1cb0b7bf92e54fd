use crate::cases::{cases, refusal};
use kernel_algorithms::{Side, searchsorted};
use kernel_tests::on_both;

on_both! {
    fn left_and_right_bracket_each_run(device) {
        for mut case in cases(device, 3000) {
            let mut sorted: Vec<_> = case.random::<u8>().iter().map(|x| x / 3 * 2 + 9).collect();
            sorted.sort_unstable();
            let needles: Vec<u8> = (0..=255).collect();
            let (haystack, mut output) = (case.place(&sorted)?, case.room(256)?);
            for side in [Side::Left, Side::Right] {
                searchsorted(device, &haystack.get(), &device.upload(&needles)?, &mut output.get_mut(), side)?;
                let place = |needle: &u8| sorted.partition_point(|x| x < needle || side == Side::Right && x == needle) as u64;
                output.expect(&needles.iter().map(place).collect::<Vec<_>>())?;
            }
        }
    }

    fn floats_are_searched_as_they_are_sorted(device) {
        let sorted = device.upload(&[f32::NEG_INFINITY, -0.0, 0.0, 2.0, f32::NAN])?;
        let (needles, mut output) = (device.upload(&[f32::NAN, 0.0, -1.0, f32::INFINITY])?, device.zeros::<i32>(4)?);
        searchsorted(device, &sorted, &needles, &mut output, Side::Left)?;
        assert_eq!(output.to_vec()?, [4, 2, 1, 4]);

        let result = searchsorted(device, &sorted, &needles, &mut output.slice_mut(1..), Side::Left);
        assert_eq!(refusal(result), "`output` has 3 elements, but it must have 4");
    }
}
