//! Launching kernels that another compiler built.

use crate::common::fails;
#[cfg(feature = "toolkit")]
use crate::common::{LATE, Rgb, double_and_add};
use crate::export::EXPORTS;
use kernel_runtime::prelude::*;
use kernel_tests::on_gpu;

#[test]
fn the_simulator_says_that_it_loads_no_module() {
    // SAFETY: it is PTX.
    fails(unsafe { Device::simulator().load_module(EXPORTS.ptx) }, &["the simulator can't load"]);
}

on_gpu! {
    #[cfg(feature = "toolkit")]
    fn nvccs_kernel_runs_from_each_format_in_order_and_in_a_graph(device) {
        macro_rules! built {
            ($($file:literal),*) => { [$(($file, &include_bytes!(concat!(env!("OUT_DIR"), "/", $file))[..])),*] };
        }
        for (file, code) in built!("prebuilt.ptx", "whole.fatbin", "whole.cubin") {
            if file.ends_with("cubin") && device.info().arch != 90 {
                kernel_tests::skip("the cubin is for sm_90");
                continue;
            }
            // SAFETY: nvcc wrote the file.
            let tint = unsafe { device.load_module(code) }?.kernel("tint")?;
            let (ones, mut x, mut y) = (device.filled(300, 1)?, device.filled(300, 2)?, device.zeros::<u32>(300)?);
            let other = device.stream()?;
            other.launch(300, double_and_add(LATE, &ones, &mut x))?;
            let mut launch = |stream: &Stream| {
                let call = tint.call().value(Rgb { r: 1, g: 2, b: 3 }).buffer(&x).value(2.0_f64);
                // SAFETY: these are its parameters, and both buffers have that length.
                unsafe { stream.launch_raw(300, call.buffer_mut(&mut y).value(300_i32)) }
            };
            launch(device)?;
            other.replay(&device.record(launch)?)?;
            assert_eq!(y.to_vec()?, [26; 300], "{file}");
        }
    }

    fn a_bad_module_name_or_call_is_an_error_that_says_why(device) {
        // SAFETY: both are text.
        let (module, bad) = unsafe { (device.load_module(EXPORTS.ptx)?, device.load_module(".version 8.0\n.target sm_75\nnonsense")) };
        fails(bad, &["CUDA error code=218(CUDA_ERROR_INVALID_PTX)", file!(), "line 3"]);
        fails(module.kernel("absent"), &["CUDA_ERROR_NOT_FOUND", "`absent`"]);

        let (clear, mut x) = (module.kernel("clear")?, device.filled(3, 5_u32)?);
        let mut elsewhere = Device::simulator().zeros::<u32>(1)?;
        // SAFETY: the last call is right, and the others are refused.
        unsafe {
            fails(device.launch_raw(1, clear.call().buffer_mut(&mut x).value(2_u32)), &["[8, 8] bytes", "given [8, 4]"]);
            fails(device.launch_raw(1, clear.call()), &["given []"]);
            fails(device.launch_raw(1, clear.call().buffer_mut(&mut elsewhere).value(1_usize)), &["buffer 1 of kernel `clear` belongs"]);
            fails(Device::simulator().launch_raw(1, clear.call()), &["kernel `clear` belongs"]);
            let too_large = device.launch_raw(Grid::new(1, 2048), clear.call().buffer_mut(&mut x).value(2_usize));
            fails(too_large, &["2048 threads"]);
            device.launch_raw(2, clear.call().buffer_mut(&mut x).value(2_usize))?;
        }
        assert_eq!(x.to_vec()?, [0, 0, 5]);
    }
}
