//! The store's key, and sealing with it.
//!
//! A sealed value is a nonce and AES-256-GCM-SIV text. The name of its row is the associated data, so a
//! value that is changed or moved to another row no longer opens. Each process counts its nonces up from a
//! random one. Should two ever meet, as in a cloned machine, this cipher shows only whether the values are equal.
//!
//! The text's last byte says whether the rest is the value itself or its LZ4 form.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use zeroize::Zeroizing;

use crate::{Error, Result};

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
        let cipher = match self {
            Self::Variable(digits) => parse(digits.as_bytes()),
            Self::File(path) => parse(&read(path)?),
        };
        let cipher = cipher.ok_or_else(|| Error::MalformedKey(self.describe()))?;
        let random = getrandom::u32().and_then(|prefix| Ok((prefix, getrandom::u64()?)));
        let (prefix, count) = random.map_err(|error| Error::io(self.describe(), &io::Error::other(error)))?;
        Ok(Key { cipher, prefix, count: count.into() })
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

fn parse(text: &[u8]) -> Option<LessSafeKey> {
    let digits = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii();
    let mut secret = Zeroizing::new([0; 32]);
    hex::decode_to_slice(digits, &mut *secret).ok()?;
    UnboundKey::new(&AES_256_GCM_SIV, &*secret).ok().map(LessSafeKey::new)
}

pub(crate) struct Key {
    cipher: LessSafeKey,
    /// The two parts of the next nonce.
    prefix: u32,
    count: AtomicU64,
}

impl Key {
    pub(crate) fn seal(&self, row: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let packed =
            (plain.len() >= WORTH_COMPRESSING).then(|| lz4_flex::block::compress_prepend_size(plain));
        let packed = packed.filter(|packed| packed.len() < plain.len());
        let body = packed.as_deref().unwrap_or(plain);
        let mut sealed = Vec::with_capacity(NONCE_LEN + body.len() + 1 + AES_256_GCM_SIV.tag_len());
        sealed.extend(self.prefix.to_be_bytes());
        sealed.extend(self.count.fetch_add(1, Ordering::Relaxed).to_be_bytes());
        sealed.extend_from_slice(body);
        sealed.push(packed.is_some().into());
        let (nonce, text) = sealed.split_at_mut(NONCE_LEN);
        let tag = Nonce::try_assume_unique_for_key(nonce)
            .and_then(|nonce| self.cipher.seal_in_place_separate_tag(nonce, Aad::from(row), text));
        sealed
            .extend(tag.map_err(|error| Error::Io { path: row.into(), cause: error.to_string() })?.as_ref());
        Ok(sealed)
    }

    pub(crate) fn open(&self, row: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let plain = sealed.split_first_chunk().and_then(|(nonce, text)| {
            let (nonce, mut body) = (Nonce::assume_unique_for_key(*nonce), text.to_vec());
            let length = self.cipher.open_in_place(nonce, Aad::from(row), &mut body).ok()?.len();
            body.truncate(length);
            if body.pop()? == 0 { Some(body) } else { lz4_flex::block::decompress_size_prepended(&body).ok() }
        });
        plain.ok_or_else(|| Error::Damaged(row.into()))
    }
}
