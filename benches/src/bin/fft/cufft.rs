//! The few calls of cuFFT that the benchmark needs.

use kernel_algorithms::fft::Kind;
use kernel_runtime::prelude::*;
use std::error::Error;
use std::ffi::c_int;

type Handle = c_int;
type Lengths = *const c_int;
#[rustfmt::skip]
type PlanMany = unsafe extern "C" fn(
    *mut Handle, c_int, Lengths, Lengths, c_int, c_int, Lengths, c_int, c_int, c_int, c_int,
) -> c_int;

pub struct Cufft {
    library: libloading::Library,
    stream: usize,
}

fn check(status: c_int) -> Result<(), String> {
    if status == 0 { Ok(()) } else { Err(format!("cuFFT failed with status {status}")) }
}

/// Which axes of a matrix in C order are transformed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Along {
    Rows,
    Columns,
    Both,
}

impl Cufft {
    /// Queues its work on the device's own stream. This thread must have used the device.
    pub fn on(device: &Device) -> Result<Self, Box<dyn Error>> {
        let stream = device.as_raw().ok_or("this benchmark needs a GPU")?;
        // SAFETY: cuFFT runs nothing unusual as it loads.
        let load = |name| unsafe { libloading::Library::new(name) };
        let library = load("libcufft.so")
            .or_else(|_| load("libcufft.so.12"))
            .or_else(|_| load("libcufft.so.11"))?;
        Ok(Self { library, stream })
    }

    /// A plan for signals, not spectra, of this shape.
    pub fn plan<T>(
        &self,
        kind: Kind,
        shape: [usize; 2],
        along: Along,
    ) -> Result<Plan<'_>, Box<dyn Error>> {
        let [rows, columns] = shape.map(|len| len as c_int);
        let (ty, half) = match kind {
            Kind::RealForward => (0x2a, [false, true]),
            Kind::RealInverse => (0x2c, [true, false]),
            _ => (0x29, [false; 2]),
        };
        let ty = if size_of::<T>() == 8 { ty + 0x40 } else { ty };
        let [from, to] = half.map(|is_half| if is_half { columns / 2 + 1 } else { columns });
        let (lengths, embeds, stride, distances, batch) = match along {
            Along::Rows => (vec![columns], [[from, 0], [to, 0]], 1, [from, to], rows),
            Along::Columns => (vec![rows], [[rows, 0]; 2], columns, [1, 1], columns),
            Along::Both => {
                (vec![rows, columns], [[rows, from], [rows, to]], 1, [rows * from, rows * to], 1)
            }
        };
        let mut handle = 0;
        // SAFETY: the types are those of cuFFT's header, and the stream outlives the benchmark.
        unsafe {
            check(self.library.get::<PlanMany>("cufftPlanMany")?(
                &mut handle,
                lengths.len() as c_int,
                lengths.as_ptr(),
                embeds[0].as_ptr(),
                stride,
                distances[0],
                embeds[1].as_ptr(),
                stride,
                distances[1],
                ty,
                batch,
            ))?;
            type SetStream = unsafe extern "C" fn(Handle, usize) -> c_int;
            check(self.library.get::<SetStream>("cufftSetStream")?(handle, self.stream))?;
            let direction = if matches!(kind, Kind::Forward | Kind::RealForward) { -1 } else { 1 };
            let (run, destroy) =
                (self.library.get("cufftXtExec")?, self.library.get("cufftDestroy")?);
            Ok(Plan { handle, direction, run, destroy })
        }
    }
}

pub struct Plan<'a> {
    handle: Handle,
    direction: c_int,
    run: libloading::Symbol<'a, unsafe extern "C" fn(Handle, u64, u64, c_int) -> c_int>,
    destroy: libloading::Symbol<'a, unsafe extern "C" fn(Handle) -> c_int>,
}

impl Plan<'_> {
    /// Queues the transform. A real inverse may overwrite its input.
    ///
    /// # Safety
    ///
    /// The buffers must have the plan's type and shapes, and be used only on the device's stream.
    pub unsafe fn run<T>(&self, from: &mut Buffer<T>, to: &mut Buffer<T>) -> Result<(), String> {
        let [from, to] = [from, to].map(|buffer| buffer.as_device_ptr().address());
        // SAFETY: the caller's promise.
        check(unsafe { (self.run)(self.handle, from, to, self.direction) })
    }
}

impl Drop for Plan<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is this plan's.
        unsafe { (self.destroy)(self.handle) };
    }
}
