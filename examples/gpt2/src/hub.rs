//! Downloads from the Hugging Face Hub, into its usual cache.

use anyhow::Result;
use hf_hub::api::sync::{ApiBuilder, ApiError};
use hf_hub::{Cache, Repo};
use std::path::PathBuf;

pub fn download(model: &str, name: &str) -> Result<PathBuf> {
    let repo = Repo::model(model.into());
    let folder = Cache::from_env().path().join(repo.folder_name()).join("unversioned");
    let path = folder.join(name);
    if path.exists() {
        return Ok(path);
    }
    let api = ApiBuilder::from_env().build()?.repo(repo);
    match api.get(name) {
        // hf-hub asks for one byte to learn a file's version, and some mirrors then leave that out.
        Err(ApiError::MissingHeader(_)) => {
            eprintln!("downloading {name}");
            std::fs::create_dir_all(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            std::io::copy(&mut ureq::get(&api.url(name)).call()?.into_reader(), &mut file)?;
            file.persist(&path)?;
            Ok(path)
        }
        result => Ok(result?),
    }
}
