//! The key that signs attestations.
//!
//! It is made on first use and sealed in the store, so it is as safe as the store's own key, no confined
//! process can read it, and all who share a store sign as one.

use pawl_evidence::{PublicKey, SigningKey};
use pawl_store::Tx;
use zeroize::Zeroizing;

use crate::{Engine, Error, Result};

const SPACE: &str = "keys";
const NAME: &str = "attestation";

impl Engine {
    /// The key with which others can check this home's attestations.
    pub fn public_key(&self) -> Result<PublicKey> {
        Ok(self.inner.store.write(key)?.public())
    }

    /// Signs with a new key from now on, and gives its public half.
    pub fn replace_key(&self) -> Result<PublicKey> {
        Ok(self.inner.store.write(make)?.public())
    }
}

pub(crate) fn key(tx: &Tx) -> Result<SigningKey> {
    let Some(entry) = tx.get(SPACE, NAME)? else { return make(tx) };
    let seed = Zeroizing::new(entry.body);
    let seed =
        seed.as_slice().try_into().map_err(|_| pawl_store::Error::Damaged(format!("{SPACE}/{NAME}")))?;
    Ok(SigningKey::from_seed(seed))
}

fn make(tx: &Tx) -> Result<SigningKey> {
    let mut seed = Zeroizing::new([0; 32]);
    getrandom::fill(&mut *seed).map_err(|error| Error::Internal(error.to_string()))?;
    tx.set(SPACE, NAME, None, &*seed)?;
    Ok(SigningKey::from_seed(&seed))
}
