//! The bytes that a crate embeds.

use crate::{Instance, Key, decode, encode};
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use std::collections::BTreeMap;
use std::mem::take;

/// All the kernels of one crate.
#[derive(Debug, Serialize, Deserialize)]
pub enum Image<'a> {
    /// Compiled kernels.
    Compiled {
        /// Each is decoded only if the program launches it.
        #[serde(borrow)]
        kernels: Vec<Packed<'a>>,
        /// Each distinct PTX text, table and foreign object, once.
        #[serde(borrow)]
        blobs: Vec<&'a Bytes>,
    },
    /// Why this crate's kernels can run on the simulator only.
    Unavailable(&'a str),
}

/// An [`Instance`] without its blobs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Packed<'a> {
    /// The kernel's key.
    pub key: Key,
    #[serde(borrow)]
    instance: &'a Bytes,
    /// The blob of each variant, then of each table, then of each object.
    blobs: Vec<usize>,
}

impl Image<'_> {
    /// Encodes the image of these kernels.
    pub fn pack(kernels: impl Iterator<Item = (Key, Instance)>) -> Vec<u8> {
        let mut numbers = BTreeMap::new();
        let mut number = |blob: Vec<u8>| {
            let next = numbers.len();
            *numbers.entry(blob).or_insert(next)
        };
        let strip = |(key, mut instance): (Key, Instance)| {
            let ptx = instance.variants.iter_mut().map(|it| take(&mut it.ptx).into_bytes());
            let tables = instance.tables.iter_mut().map(|it| take(&mut it.bytes).into_owned());
            let objects = instance.objects.iter_mut().map(|it| take(&mut it.bytes));
            let blobs = Vec::from_iter(ptx.chain(tables).chain(objects).map(&mut number));
            (key, encode(&instance), blobs)
        };
        let stripped = Vec::from_iter(kernels.map(strip));
        let kernels = stripped.iter().map(|(key, instance, blobs)| Packed {
            key: *key,
            instance: Bytes::new(instance),
            blobs: blobs.clone(),
        });
        let mut blobs = vec![Bytes::new(&[]); numbers.len()];
        numbers.iter().for_each(|(blob, &number)| blobs[number] = Bytes::new(blob));
        encode(&Image::Compiled { kernels: kernels.collect(), blobs })
    }
}

impl Packed<'_> {
    /// The whole instance, ready to load. `blobs` are those of its image.
    pub fn unpack(&self, blobs: &[&'static Bytes]) -> Option<Instance> {
        let mut instance: Instance = decode(self.instance)?;
        let mut blobs = self.blobs.iter().map_while(|&number| Some(&***blobs.get(number)?));
        for index in 0..instance.variants.len() {
            instance.variants[index].ptx =
                instance.fill_in(str::from_utf8(blobs.next()?).ok()?, self.key);
        }
        for table in &mut instance.tables {
            table.bytes = blobs.next()?.into();
        }
        for object in &mut instance.objects {
            object.bytes = blobs.next()?.into();
        }
        Some(instance)
    }
}
