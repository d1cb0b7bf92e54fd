//! Runs the examples on the simulator as a user would, at small sizes and on good and bad files.
//!
//! Cargo builds them only if no target is named: `cargo test -p 'kernel-examples*'`.

use image::{ExtendedColorType, ImageEncoder, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// An empty folder for one test, in which the examples run.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("example runs").join(name);
        _ = fs::remove_dir_all(&path);
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.join(name)).unwrap()
    }

    fn picture(&self, name: &str) -> RgbaImage {
        image::open(self.0.join(name)).unwrap().into_rgba8()
    }

    /// The environment names a GPU that does not exist, so that only `--device` can make it work.
    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let folder = std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples");
        let mut command = Command::new(folder.join(words.next().unwrap()));
        command.args(words).current_dir(&self.0).env("KERNEL_DEVICE", "999");
        if !line.contains("--device") {
            command.args(["--device", "sim"]);
        }
        command
    }

    #[track_caller]
    fn passes(&self, line: &str) -> String {
        checked(&mut self.command(line))
    }

    /// It must fail with one line that has all of `words`.
    #[track_caller]
    fn refuses(&self, line: &str, words: &[&str]) {
        let Output { status, stderr, .. } = self.command(line).output().unwrap();
        let error = String::from_utf8_lossy(&stderr);
        assert_eq!((status.code(), error.lines().count()), (Some(1), 1), "{line}: {error}");
        assert!(words.iter().all(|word| error.contains(word)), "{line}: {error}");
    }
}

/// What an example prints, if it passes its own checks.
#[track_caller]
fn checked(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|text| String::from_utf8(text).unwrap());
    let passed = status.success() && stderr.is_empty() && stdout.contains("\nchecked: ");
    assert!(passed, "{command:?}:\n{stdout}{stderr}");
    stdout
}

/// Each example's small runs. Most sizes are no multiple of a block.
const RUNS: &[&str] = &[
    "bugs",
    "filter --size 50x21",
    "filter --size 1x1 --sigma 0",
    "heat --size 50x21 --steps 7",
    "heat --size 1x3 --steps 0",
    "histogram --size 10001",
    "kmeans --points 1100 -k 2",
    "kmeans --points 30 -k 9 --rounds 1",
    "mandelbrot --size 50x21 --steps 100",
    "mandelbrot --size 7X5 --centre -0.745+0.113i --span 0.01",
    "nbody --bodies 260 --steps 1",
    "options --paths 5000 --fixings 5",
    "options --paths 1000 --fixings 1 --strike 1000 --rate -0.01",
    "particles --particles 500 --steps 3",
    "pathtracer --size 19x11 --samples 2",
    "softmax --rows 2 --columns 1032",
    "softmax --rows 3 --columns 131",
    "pipeline --size 100000 --memory 16KiB",
    "visits --clicks 5000",
];

#[test]
fn each_passes_its_own_checks() {
    let folder = Folder::new("each");
    for line in RUNS {
        folder.passes(line);
    }
    for name in ["card-blurred", "card-edges", "heat", "mandelbrot", "pathtracer"] {
        assert!(!folder.picture(&format!("{name}.png")).is_empty());
    }
    let first = folder.command("first").env("KERNEL_DEVICE", "sim").output().unwrap();
    assert!(first.stdout.starts_with(b"[1.0, 1.0, 1.0, 1.0] on "), "{first:?}");
}

#[test]
fn each_is_run_here_and_listed() {
    let (folder, listing) = (Folder::new("listed"), include_str!("../README.md"));
    for entry in fs::read_dir(env!("CARGO_MANIFEST_DIR")).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let Some(name) = file.strip_suffix(".rs") else { continue };
        assert!(listing.contains(&format!("({file})")), "the README has no {name}");
        if name != "first" {
            assert!(RUNS.iter().any(|line| line.starts_with(name)), "{name} is not run");
            folder.refuses(&format!("{name} --device 999"), &["999"]);
        }
    }
}

#[test]
fn a_missing_file_or_a_folder_is_one_line() {
    let folder = Folder::new("missing");
    fs::create_dir(folder.0.join("folder")).unwrap();
    for name in ["filter", "histogram", "kmeans", "pipeline", "visits"] {
        folder.refuses(&format!("{name} absent.dat"), &["absent.dat", "No such file"]);
        folder.refuses(&format!("{name} folder"), &["folder"]);
    }
    folder.refuses("mandelbrot --size 2x2 --output absent/a.png", &["absent/a.png"]);
    folder.refuses("heat --size 2x2 --output a.text", &["a.text"]);
}

#[test]
fn senseless_numbers_are_one_line() {
    let folder = Folder::new("numbers");
    for line in [
        "filter --sigma NaN",
        "mandelbrot --span 0",
        "options --volatility -0.2",
        "options --spot inf",
        "pipeline --memory 1KiB",
    ] {
        folder.refuses(line, &[line.split(' ').nth(1).unwrap()]);
    }
    folder.refuses("softmax --rows 1000000000", &["OUT_OF_MEMORY"]);
}

#[test]
fn filter_finds_the_edge_in_a_png_and_a_jpeg() {
    let folder = Folder::new("filter");
    let halves = RgbImage::from_fn(32, 9, |x, _| Rgb([if x < 16 { 0 } else { 200 }; 3]));
    for (file, format) in
        [("a.png", ImageFormat::Png), ("b.JPG", ImageFormat::Jpeg), ("c.png", ImageFormat::Jpeg)]
    {
        halves.save_with_format(folder.0.join(file), format).unwrap();
        folder.passes(&format!("filter {file} --sigma 1"));
        let edges = folder.picture(&format!("{}-edges.png", &file[..1]));
        assert_eq!([2, 15, 29].map(|x| edges[(x, 4)][0] / 16), [0, 15, 0], "{file}");
    }

    // Transparent red must not tint its neighbours.
    let pixel = |x, _| Rgba(if x < 4 { [255, 0, 0, 0] } else { [0, 0, 255, 255] });
    RgbaImage::from_fn(8, 1, pixel).save(folder.0.join("clear.png")).unwrap();
    folder.passes("filter clear.png");
    assert_eq!(folder.picture("clear-blurred.png")[(4, 0)].0[..3], [0, 0, 255]);

    // A camera that was held sideways says so in EXIF.
    let mut jpeg = Vec::new();
    let mut encoder = image::codecs::jpeg::JpegEncoder::new(&mut jpeg);
    let exif = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    encoder.write_image(&halves, 32, 9, ExtendedColorType::Rgb8).unwrap();
    folder.write("turned.jpg", &jpeg);
    folder.passes("filter turned.jpg --sigma 0");
    assert_eq!(folder.picture("turned-edges.png").dimensions(), (9, 32));

    let png = folder.read("a.png");
    for (file, bytes) in [
        ("empty.png", &[][..]),
        ("text.png", b"not a picture"),
        ("cut.png", &png[..png.len() / 2]),
        ("head.jpg", &jpeg[..100]),
        ("cut.jpg", &jpeg[..jpeg.len() - 10]),
    ] {
        folder.write(file, bytes);
        folder.refuses(&format!("filter {file}"), &[file]);
    }
}

#[test]
fn visits_reads_files_as_people_write_them() {
    let folder = Folder::new("visits");
    let clean = "user,time\nb,1800\n\"a,1\",5\nb,3601\nb,0\n";
    let untidy = "\u{feff}Time , page,USER\r\n1970-01-01T01:30:00+01:00,/, b\r\n 5 ,/,\"a,1\"\r\n\r\n\
                  1970-01-01 01:00:01Z,/,b \r\n0,/,b";
    let semicolons = ";\n\nUser ID;time;\nb;1800;\n ; \n;;\na,1;5;\n  \nb;3601\nb;0;;\n";
    let tabs = "time\tuser_id\n1800\tb\n5\ta,1\n\t\n3601\tb\n0\tb\n";
    for text in [clean, untidy, semicolons, tabs] {
        folder.write("clicks.csv", text);
        assert!(
            folder.passes("visits clicks.csv --output out.csv").contains("visits: 3, users: 2")
        );
        let wanted = "user,start,seconds,clicks\nb,0,1800,2\nb,3601,0,1\n\"a,1\",5,0,1\n";
        assert_eq!(String::from_utf8(folder.read("out.csv")).unwrap(), wanted);
    }
    for (text, visits) in [("time\n", 0), ("timestamp\n4294967295\n0\n1\n", 2)] {
        folder.write("clicks.csv", text);
        assert!(folder.passes("visits clicks.csv").contains(&format!("visits: {visits},")));
    }
    folder.write("clicks.csv", "time,Account No\n0,a\n1,b\n");
    folder.refuses("visits clicks.csv", &["Account No", "--user"]);
    assert!(folder.passes("visits clicks.csv --user account_no").contains("users: 2"));
    assert!(folder.passes("visits clicks.csv --one-user").contains("users: 1"));
    for (text, why) in [
        (&b""[..], "`time` column"),
        (b"a,5\n", "`time` column"),
        (b"user,time\na,5\na,\"no\non\"\n", "row 2"),
        (b"user,time\na,1740787200000\n", "1740787200000"),
        (b"user,time\na,-1\n", "row 1"),
        (b"user,time\na\n", "row 1 has 1 fields"),
        (b"user,time\n,5\n", "row 1 names no user"),
        (b"user_id,username,time\n1,a,5\n", "--user"),
        (b"user,time\n\xff,1\n", "utf-8"),
    ] {
        folder.write("bad.csv", text);
        folder.refuses("visits bad.csv", &["bad.csv", why]);
    }
}

#[test]
fn kmeans_reads_what_numpy_writes() {
    let folder = Folder::new("kmeans");
    let npy = |dtype: &str, fortran: &str, shape: &str, data: &[u8]| {
        let header = format!("{{'descr': {dtype}, 'fortran_order': {fortran}, 'shape': {shape}}}");
        [b"\x93NUMPY\x01\0\x76\0", format!("{header:117}\n").as_bytes(), data].concat()
    };
    let doubles = |values: &[f64]| values.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>();
    let rows = doubles(&[0.0, 1.0, 90.0, -50.0, 2.0, 3.0, 92.0, -52.0]);
    let columns = [0_i16, 90, 2, 92, 1, -50, 3, -52].map(i16::to_be_bytes).concat();
    for file in [npy("'<f8'", "False", "(4, 2)", &rows), npy("'>i2'", "True", "(4, 2)", &columns)] {
        folder.write("in.npy", file);
        folder.passes("kmeans in.npy -k 2 --labels labels.npy --centres centres.npy");
        let [labels, centres] = ["labels.npy", "centres.npy"].map(|name| folder.read(name));
        let labels = bytemuck::pod_read_unaligned::<[u32; 4]>(&labels[labels.len() - 16..]);
        let centres = bytemuck::pod_read_unaligned::<[[f32; 2]; 2]>(&centres[centres.len() - 16..]);
        let (near, far) = ([1.0, 2.0], [91.0, -51.0]);
        assert_eq!(labels.map(|label| centres[label as usize]), [near, far, near, far]);
    }
    folder.write("same.npy", npy("'|u1'", "False", "(3, 1)", &[7; 3]));
    assert!(folder.passes("kmeans same.npy -k 3").contains("sizes: [3, 0, 0]"));

    for (file, why) in [
        (Vec::new(), "bad.npy"),
        (b"1.0,2.0\n3.0,4.0\n".to_vec(), "magic"),
        (npy("'<f8", "False", "(4, 2)", &rows), "header"),
        (npy("'<f8'", "False", "(4, 2)", &rows[..60]), "60 bytes"),
        (npy("'<f8'", "False", "(9999999999, 9999999999)", &rows), "64 bytes"),
        (npy("'<f8'", "False", "(8,)", &rows), "2 axes"),
        (npy("'<c8'", "False", "(4, 2)", &rows), "<c8"),
        (npy("[('x', '<f8')]", "False", "(4, 2)", &rows), "must be a float"),
        (npy("'<f8'", "False", "(1, 8)", &rows), "too few"),
        (npy("'<f8'", "False", "(9999999999, 0)", &[]), "empty"),
        (npy("'<f8'", "False", "(2, 1)", &doubles(&[0.0, f64::NAN])), "(1, 0) is NaN"),
    ] {
        folder.write("bad.npy", file);
        folder.refuses("kmeans bad.npy -k 2", &["bad.npy", why]);
    }
}

#[test]
fn pipeline_keeps_order_and_stays_within_its_memory() {
    let folder = Folder::new("pipeline");
    // These are exact in bf16, and all differ.
    let halves = 0..10_001_u16;
    let wide = halves.clone().flat_map(|bits| (u32::from(bits) << 16).to_le_bytes());
    folder.write("in.f32", wide.collect::<Vec<_>>());
    let line = "pipeline in.f32 --memory 8KiB --output out.bf16";
    checked(folder.command(line).env("KERNEL_SIM_MEMORY", "8KiB").env("KERNEL_SIM_SEED", "3"));
    assert_eq!(folder.read("out.bf16"), halves.flat_map(u16::to_le_bytes).collect::<Vec<_>>());

    folder.refuses("pipeline in.f32 --output in.f32", &["in.f32", "exists"]);
    folder.write("odd.f32", [0; 7]);
    folder.refuses("pipeline odd.f32", &["odd.f32", "middle of an f32"]);
    folder.write("empty.f32", []);
    folder.passes("pipeline empty.f32");
}

#[test]
fn histogram_counts_a_file() {
    let folder = Folder::new("histogram");
    folder.write("a.txt", "abracadabra, abracadabra");
    let report = folder.passes("histogram a.txt");
    let row = |line: &str| line.split_whitespace().take(3).eq(["97", "a", "10"]);
    assert!(report.lines().any(row), "{report}");
    folder.write("empty", []);
    assert!(folder.passes("histogram empty").starts_with("counted 0 bytes"));
}

#[test]
fn options_has_the_textbook_price() {
    let report = Folder::new("options").passes("options --strike 100 --fixings 1 --paths 1000");
    assert!(report.contains("10.4506 by formula"), "{report}");
}

#[test]
fn bugs_names_the_lines() {
    let (report, source) = (Folder::new("bugs").passes("bugs"), include_str!("../bugs.rs"));
    let bugs = source.lines().zip(1..).filter(|(line, _)| line.contains("// Bug"));
    let named: Vec<_> =
        bugs.map(|(_, at)| report.contains(&format!("bugs.rs:{}", at + 2))).collect();
    assert_eq!(named, [true; 2], "{report}");
}
