//! The Mandelbrot set: `num-complex` in a kernel, and one function that both device and host run.

use anyhow::{Result, ensure};
use kernel_examples::{seconds, sized, spread};
use kernel_runtime::prelude::*;
use num_complex::Complex64;
use pictures::{Size, save_picture};
use std::path::PathBuf;

/// Draws the Mandelbrot set
#[derive(clap::Args)]
struct Args {
    /// The point in the middle of the picture
    #[arg(long, default_value = "-0.65+0i", allow_hyphen_values = true)]
    centre: Complex64,
    /// How much of the real axis the picture spans
    #[arg(long, default_value_t = 3.8)]
    span: f64,
    /// The steps after which a point counts as in the set
    #[arg(long, default_value_t = 1000)]
    steps: u32,
    /// The picture's size, such as 1920x1080
    #[arg(long)]
    size: Option<Size>,
    /// The file to write
    #[arg(long, default_value = "mandelbrot.png")]
    output: PathBuf,
}

const BLACK: [u8; 3] = [0; 3];

/// A kernel takes any plain struct by value, with no derive but `Copy`.
#[derive(Clone, Copy)]
struct View {
    size: Size,
    centre: Complex64,
    span: f64,
    steps: u32,
}

impl View {
    fn point(&self, index: usize) -> Complex64 {
        let ((x, y), Size { width, height }) = (self.size.place(index), self.size);
        let from_middle = |at, len| f64::from(at) + 0.5 - f64::from(len) / 2.0;
        let offset = Complex64::new(from_middle(x, width), -from_middle(y, height));
        self.centre + offset * (self.span / f64::from(width))
    }

    fn colour(&self, index: usize) -> [u8; 3] {
        let c = self.point(index);
        let mut z = c;
        for step in 0..self.steps {
            if z.norm_sqr() > 256.0 {
                // How far it overshot gives a fraction of a step, which smooths the bands away.
                let smooth = step as f32 + 4.0 - (z.norm_sqr() as f32).log2().log2();
                let turn = 0.9 * smooth.max(0.0).sqrt() + 2.0;
                return [0.0, 0.5, 1.1].map(|phase| (130.0 + 125.0 * (turn + phase).cos()) as u8);
            }
            z = z * z + c;
        }
        BLACK
    }
}

#[kernel]
fn draw(view: View, pixels: &mut Exclusive<[u8; 3]>) {
    for (index, pixel) in pixels.iter_mut() {
        *pixel = view.colour(index);
    }
}

fn run(device: &Device, Args { centre, span, steps, size, output }: Args) -> Result<()> {
    ensure!(centre.norm() <= 100.0, "--centre must be within 100 of zero");
    ensure!(span > 0.0 && span <= 100.0, "--span must be above 0 and at most 100");
    let size = size.unwrap_or(sized(device, Size::new(960, 540), Size::new(3840, 2160)));
    let view = View { size, centre, span, steps };

    let mut pixels = device.uninit(size.area())?;
    let time = seconds(device, || device.launch(size.area(), draw(view, &mut pixels)))?;
    let pixels = pixels.to_vec()?;
    println!("drew {size} pixels in {:.3} ms on {device}", time * 1e3);

    for i in spread(size.area(), 2000) {
        // The orbits have the same bits on both. Only the palette's logarithms and cosines may not.
        let (got, wanted, c) = (pixels[i], view.colour(i), view.point(i));
        let close = got.iter().zip(wanted).all(|(a, b)| a.abs_diff(b) <= 1);
        ensure!(close, "{c} is {got:?}, but {wanted:?} on the CPU");
        let known = (1.0 - (1.0 - 4.0 * c).sqrt()).norm() < 1.0 || (c + 1.0).norm() < 0.25;
        ensure!(got == BLACK || !known, "{c} is in the cardioid or the main bulb, but escaped");
    }
    println!("checked: a sample agrees with the CPU, and the cardioid and the main bulb are black");
    save_picture(&output, size, &pixels)
}

fn main() -> std::process::ExitCode {
    kernel_examples::main(run)
}
