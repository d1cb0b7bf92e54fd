//! Pictures' sizes and files.

use anyhow::{Result, anyhow, ensure};
use image::{ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbaImage};
use std::path::Path;
use std::{fmt, fs, str::FromStr};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::{bytestream::ZCursor, options::DecoderOptions};

/// A picture's size in pixels, written as `1920x1080`.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    /// The pixels in a row.
    pub width: u32,
    /// The rows.
    pub height: u32,
}

impl Size {
    /// A size of `width` by `height`.
    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    /// The number of pixels.
    #[inline]
    pub fn area(self) -> usize {
        self.width as usize * self.height as usize
    }

    /// The column and row of the pixel at `index`.
    #[inline]
    pub fn place(self, index: usize) -> (u32, u32) {
        (index as u32 % self.width, index as u32 / self.width)
    }
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let side = |text: &str| text.trim().parse().ok().filter(|n| (1..=16384).contains(n));
        text.split_once(['x', 'X', '×'])
            .and_then(|(width, height)| Some(Self::new(side(width)?, side(height)?)))
            .ok_or("write it as in 1920x1080, with each side from 1 to 16384")
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

/// Reads a PNG or a JPEG, whatever its name ends in, and turns it upright.
pub fn load_picture(path: &Path) -> Result<RgbaImage> {
    let load = || -> Result<_> {
        let reader = ImageReader::open(path)?.with_guessed_format()?;
        let (format, mut decoder) = (reader.format(), reader.into_decoder()?);
        image::Limits::default().reserve(decoder.total_bytes())?;
        if format == Some(ImageFormat::Jpeg) {
            // `image` would fill the rest of a JPEG that is cut short with grey.
            let strict = DecoderOptions::default().set_strict_mode(true);
            let options = strict.set_max_width(1 << 16).set_max_height(1 << 16);
            JpegDecoder::new_with_options(ZCursor::new(fs::read(path)?), options).decode()?;
        }
        let orientation = decoder.orientation()?;
        let mut picture = DynamicImage::from_decoder(decoder)?;
        picture.apply_orientation(orientation);
        Ok(picture.into_rgba8())
    };
    load().map_err(|error| anyhow!("{}: {}", path.display(), error.to_string().trim()))
}

/// Writes grey, RGB or RGBA pixels, in the format that the file's name asks for.
pub fn save_picture<const N: usize>(path: &Path, size: Size, pixels: &[[u8; N]]) -> Result<()> {
    ensure!(pixels.len() == size.area(), "{} pixels are not {size}", pixels.len());
    let colour = [ColorType::L8, ColorType::La8, ColorType::Rgb8, ColorType::Rgba8][N - 1];
    write(path, size, pixels.as_flattened(), colour)
}

fn write(path: &Path, size: Size, bytes: &[u8], colour: ColorType) -> Result<()> {
    image::save_buffer(path, bytes, size.width, size.height, colour)
        .map_err(|error| anyhow!("{}: {error}", path.display()))?;
    println!("wrote {}", path.display());
    Ok(())
}
