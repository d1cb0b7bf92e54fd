//! A path tracer in ordinary Rust: enums, `Option`, iterators, `glam` and a generator per thread.

use anyhow::{Result, ensure};
use glam::{Vec3, vec3};
use kernel_algorithms::random::{Generator, Philox};
use kernel_examples::{seconds, sized, spread};
use kernel_runtime::prelude::*;
use pictures::{Size, save_picture};
use std::{num::NonZeroU16, path::PathBuf};

/// Renders spheres of glass, metal and clay
#[derive(clap::Args)]
struct Args {
    /// The picture's size, such as 1920x1080
    #[arg(long)]
    size: Option<Size>,
    /// The paths through each pixel
    #[arg(long)]
    samples: Option<NonZeroU16>,
    /// The file to write
    #[arg(long, default_value = "pathtracer.png")]
    output: PathBuf,
}

const BOUNCES: u32 = 32;
const EYE: Vec3 = vec3(0.0, 2.2, 8.5);
const TARGET: Vec3 = vec3(0.0, 0.75, 0.0);

#[derive(Clone, Copy)]
enum Material {
    Clay,
    Metal { roughness: f32 },
    Glass { index: f32 },
    Lamp,
}

#[derive(Clone, Copy)]
struct Sphere {
    centre: Vec3,
    radius: f32,
    colour: Vec3,
    material: Material,
}

#[derive(Clone, Copy)]
struct Scene {
    spheres: [Sphere; 9],
    /// The sky's colour at the horizon, and overhead.
    sky: [Vec3; 2],
}

impl Sphere {
    /// How far along the ray the sphere is first met.
    fn hit(&self, from: Vec3, toward: Vec3) -> Option<f32> {
        let middle = (self.centre - from).dot(toward);
        let square =
            self.radius * self.radius - self.centre.distance_squared(from + toward * middle);
        let half = (square > 0.0).then(|| square.sqrt())?;
        [middle - half, middle + half].into_iter().find(|&distance| distance > 1e-3)
    }
}

impl Material {
    /// Where a ray goes next, or `None` if its path ends here.
    fn scatter(self, toward: Vec3, normal: Vec3, rng: &mut Philox) -> Option<Vec3> {
        let next = match self {
            Self::Clay => normal + direction(rng),
            Self::Metal { roughness } => toward.reflect(normal) + roughness * direction(rng),
            Self::Glass { index } => {
                let entering = toward.dot(normal) < 0.0;
                let (normal, ratio) =
                    if entering { (normal, 1.0 / index) } else { (-normal, index) };
                // Schlick's estimate of the share that is reflected.
                let (r, m) = ((1.0 - index) / (1.0 + index), 1.0 + toward.dot(normal));
                let share = r * r + (1.0 - r * r) * m * m * m * m * m;
                let bent = toward.refract(normal, ratio);
                let reflected = bent == Vec3::ZERO || rng.uniform::<f32>() < share;
                if reflected { toward.reflect(normal) } else { bent }
            }
            Self::Lamp => return None,
        };
        Some(next.normalize_or(normal))
    }
}

/// A unit vector, with all directions equally likely.
fn direction(rng: &mut Philox) -> Vec3 {
    loop {
        let point = vec3(rng.uniform(), rng.uniform(), rng.uniform()) * 2.0 - 1.0;
        if (1e-6..1.0).contains(&point.length_squared()) {
            return point.normalize();
        }
    }
}

impl Scene {
    /// The light that reaches the eye from one direction, along one random path.
    fn trace(&self, mut toward: Vec3, rng: &mut Philox) -> Vec3 {
        let (mut from, mut tint) = (EYE, Vec3::ONE);
        for _ in 0..BOUNCES {
            let hits = self.spheres.iter().filter_map(|s| Some((s.hit(from, toward)?, s)));
            let Some((distance, sphere)) = hits.reduce(|a, b| if b.0 < a.0 { b } else { a }) else {
                return tint * self.sky[0].lerp(self.sky[1], toward.y.max(0.0).sqrt());
            };
            from += toward * distance;
            tint *= sphere.colour;
            match sphere.material.scatter(toward, (from - sphere.centre).normalize(), rng) {
                Some(next) => toward = next,
                None => return tint,
            }
        }
        Vec3::ZERO
    }

    fn pixel(&self, size: Size, samples: u16, index: usize) -> Vec3 {
        let ((x, y), mut rng) = (size.place(index), Philox::new(1, index as u64));
        let forward = (TARGET - EYE).normalize();
        let right = forward.cross(Vec3::Y).normalize();
        let (up, scale) = (right.cross(forward), 0.8 / size.width as f32);
        let paths = (0..samples).map(|_| {
            let u = x as f32 + rng.uniform::<f32>() - size.width as f32 / 2.0;
            let v = y as f32 + rng.uniform::<f32>() - size.height as f32 / 2.0;
            self.trace((forward + (right * u - up * v) * scale).normalize(), &mut rng)
        });
        paths.sum::<Vec3>() / f32::from(samples)
    }
}

#[kernel]
fn render(scene: Scene, size: Size, samples: u16, light: &mut Exclusive<Vec3>) {
    for (index, light) in light.iter_mut() {
        *light = scene.pixel(size, samples, index);
    }
}

fn still_life() -> Scene {
    use Material::*;
    let resting = |x, z, radius: f32, colour: [f32; 3], material| Sphere {
        centre: vec3(x, radius, z),
        radius: radius.abs(),
        colour: colour.into(),
        material,
    };
    let spheres = [
        resting(0.0, 0.0, -500.0, [0.55, 0.55, 0.5], Clay),
        resting(0.0, 0.3, 1.0, [1.0, 1.0, 1.0], Glass { index: 1.5 }),
        resting(-2.1, -0.6, 1.0, [0.8, 0.2, 0.08], Clay),
        resting(2.1, -0.6, 1.0, [0.85, 0.85, 0.9], Metal { roughness: 0.0 }),
        resting(-1.3, 2.0, 0.4, [0.95, 0.7, 0.25], Metal { roughness: 0.25 }),
        resting(1.4, 2.1, 0.35, [0.08, 0.25, 0.75], Clay),
        resting(0.9, -3.0, 0.6, [0.15, 0.6, 0.2], Clay),
        resting(0.35, 2.6, 0.18, [7.0, 4.5, 2.0], Lamp),
        Sphere { centre: vec3(-7.0, 10.0, 5.0), ..resting(0.0, 0.0, 4.0, [8.0, 7.2, 6.0], Lamp) },
    ];
    Scene { spheres, sky: [vec3(0.7, 0.7, 0.75), vec3(0.1, 0.22, 0.55)] }
}

fn run(device: &Device, args: Args) -> Result<()> {
    let size = args.size.unwrap_or(sized(device, Size::new(320, 180), Size::new(1920, 1080)));
    let samples = args.samples.map_or(sized(device, 32, 1024), NonZeroU16::get);
    let (scene, mut light) = (still_life(), device.uninit(size.area())?);
    let work = || device.launch(size.area(), render(scene, size, samples, &mut light));
    let time = seconds(device, work)?;
    let picture = light.to_vec()?;
    println!("traced {samples} paths for each of {size} pixels in {time:.3} s on {device}");

    // The kernel neither fuses nor approximates, so the CPU takes the very same paths.
    for i in spread(size.area(), 100) {
        let (got, wanted) = (picture[i], scene.pixel(size, samples, i));
        ensure!(got == wanted, "pixel {i} is {got}, but {wanted} on the CPU");
    }
    // White things under a white sky can't be seen, unless paths get lost or trapped.
    let spheres = scene.spheres.map(|sphere| Sphere { colour: Vec3::ONE, ..sphere });
    let (furnace, small) = (Scene { spheres, sky: [Vec3::ONE; 2] }, Size::new(32, 18));
    let mut light = device.uninit(small.area())?;
    device.launch(small.area(), render(furnace, small, 2, &mut light))?;
    let mean = light.to_vec()?.iter().sum::<Vec3>() / small.area() as f32;
    ensure!(mean.abs_diff_eq(Vec3::ONE, 0.01), "an all-white scene has brightness {mean}");
    println!("checked: a sample has the CPU's bits, and an all-white scene loses no light");

    let shown = |light: &Vec3| light.to_array().map(|level| (255.0 * level.sqrt()) as u8);
    save_picture(&args.output, size, &picture.iter().map(shown).collect::<Vec<_>>())
}

fn main() -> std::process::ExitCode {
    kernel_examples::main(run)
}
