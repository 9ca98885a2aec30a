//! The store's key, and sealing with it.
//!
//! A sealed value is a random nonce and XChaCha20-Poly1305 text. The name of its row is the
//! associated data, so a value that is changed or moved to another row no longer opens.
//!
//! The text's last byte says whether the rest is the value itself or its LZ4 form.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use chacha20poly1305::aead::{Aead, AeadInOut, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use zeroize::Zeroizing;

use crate::{Error, Result};

const NONCE: usize = 24;
const TAG: usize = 16;
/// Reports and logs shrink tenfold. Below this size, the time that it takes buys nothing.
const WORTH_COMPRESSING: usize = 4 << 10;

/// Where the key comes from.
pub enum KeySource {
    /// The value of `PAWL_KEY`.
    Variable(String),
    /// A file that only its owner can read. It is made along with a new store, and never otherwise.
    File(PathBuf),
}

impl KeySource {
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Variable(_) => "PAWL_KEY".into(),
            Self::File(path) => path.display().to_string(),
        }
    }

    pub(crate) fn load(&self) -> Result<Key> {
        let key = match self {
            Self::Variable(digits) => Key::parse(digits.as_bytes()),
            Self::File(path) => Key::parse(&read(path)?),
        };
        key.ok_or_else(|| Error::MalformedKey(self.describe()))
    }

    /// The caller holds the store's write lock, so no other process is making one.
    pub(crate) fn load_or_make(&self) -> Result<Key> {
        match self.load() {
            Err(Error::KeyLost(path)) => {
                make(&path).map_err(|error| Error::io(path, &error))?;
                self.load()
            }
            other => other,
        }
    }
}

fn read(path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => Error::KeyLost(path.into()),
        _ => Error::Io { path: path.into(), cause: error.to_string() },
    };
    let file = File::open(path).map_err(failed)?;
    if file.metadata().map_err(failed)?.permissions().mode() & 0o007 != 0 {
        return Err(Error::ExposedKey(path.into()));
    }
    let mut digits = Zeroizing::new(Vec::with_capacity(128));
    file.take(128).read_to_end(&mut digits).map_err(failed)?;
    Ok(digits)
}

fn make(path: &Path) -> io::Result<()> {
    let mut secret = Zeroizing::new([0; 32]);
    getrandom::fill(&mut *secret).map_err(io::Error::other)?;
    let draft = path.with_extension("new");
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    writeln!(file, "{}", *Zeroizing::new(hex::encode(*secret)))?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    // The name must be on disk before anything is sealed with the key.
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

pub(crate) struct Key(XChaCha20Poly1305);

impl Key {
    fn parse(text: &[u8]) -> Option<Self> {
        let digits = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii();
        let mut secret = Zeroizing::new([0; 32]);
        hex::decode_to_slice(digits, &mut *secret).ok()?;
        XChaCha20Poly1305::new_from_slice(&*secret).ok().map(Self)
    }

    pub(crate) fn seal(&self, row: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let failed = |cause: String| Error::Io { path: row.into(), cause };
        let mut nonce = [0; NONCE];
        getrandom::fill(&mut nonce).map_err(|error| failed(error.to_string()))?;
        let packed =
            (plain.len() >= WORTH_COMPRESSING).then(|| lz4_flex::block::compress_prepend_size(plain));
        let packed = packed.filter(|packed| packed.len() < plain.len());
        let body = packed.as_deref().unwrap_or(plain);
        let mut sealed = Vec::with_capacity(NONCE + body.len() + 1 + TAG);
        [&nonce, body, &[packed.is_some().into()]].iter().for_each(|part| sealed.extend_from_slice(part));
        let tag = self.0.encrypt_inout_detached(&nonce.into(), row.as_bytes(), (&mut sealed[NONCE..]).into());
        sealed.extend(tag.map_err(|error| failed(error.to_string()))?);
        Ok(sealed)
    }

    pub(crate) fn open(&self, row: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let plain = sealed.split_first_chunk::<NONCE>().and_then(|(nonce, msg)| {
            let mut body =
                self.0.decrypt(&XNonce::from(*nonce), Payload { msg, aad: row.as_bytes() }).ok()?;
            if body.pop()? == 0 { Some(body) } else { lz4_flex::block::decompress_size_prepended(&body).ok() }
        });
        plain.ok_or_else(|| Error::Damaged(row.into()))
    }
}
