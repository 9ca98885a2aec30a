//! Who may use the server. Tokens are kept in the encrypted store, so a restarted server knows them.

use pawl_evidence::Digest;
use pawl_store::Tx;
use serde::{Deserialize, Serialize};

use crate::{Engine, Error, Result};

const SPACE: &str = "keys/server";

/// Someone who has a token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    /// What their approvals are signed with.
    pub name: String,
    /// An agent may use MCP and the ledger, and nothing that answers a gate.
    pub is_agent: bool,
}

#[derive(Serialize, Deserialize)]
struct Issued {
    holder: Holder,
    token: String,
}

impl Engine {
    /// The token of `holder`, which is made on first use.
    pub fn token(&self, holder: Holder) -> Result<String> {
        if holder.name.trim().is_empty() {
            return Err(Error::usage(
                "a token needs a name",
                "Approvals will carry it, so give the holder's own",
            ));
        }
        self.inner.store.write(|tx| {
            match issued(tx)?.into_iter().find(|(_, issued)| issued.holder.name == holder.name) {
                Some((_, issued)) if issued.holder == holder => Ok(issued.token),
                Some(_) => {
                    let cause = format!("{} already has a token of the other kind", holder.name);
                    Err(Error::usage(cause, "Choose another name, or revoke that token first"))
                }
                None => {
                    let token = format!("{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple());
                    tx.set(
                        SPACE,
                        &entry(Digest::of(&token).as_str()),
                        None,
                        &serde_json::to_vec(&Issued { holder, token: token.clone() })?,
                    )?;
                    Ok(token)
                }
            }
        })
    }

    /// Makes the token of the holder with this name worthless.
    pub fn revoke(&self, name: &str) -> Result<()> {
        self.inner.store.write(|tx| {
            let found = issued(tx)?.into_iter().find(|(_, issued)| issued.holder.name == name);
            let (entry, _) = found.ok_or_else(|| {
                Error::usage(format!("{name} has no token"), "`pawl token` lists those who do")
            })?;
            Ok(tx.remove(SPACE, &entry)?)
        })
    }

    /// All who have a token.
    pub fn holders(&self) -> Result<Vec<Holder>> {
        Ok(self.inner.store.read(issued)?.into_iter().map(|(_, issued)| issued.holder).collect())
    }

    /// Whose token has this SHA-256, in hex.
    pub fn holder(&self, digest: &str) -> Result<Option<Holder>> {
        let found = self.inner.store.read(|tx| tx.get(SPACE, &entry(digest)))?;
        Ok(found
            .map(|entry| serde_json::from_slice::<Issued>(&entry.body))
            .transpose()?
            .map(|issued| issued.holder))
    }
}

/// An entry's name is not encrypted, and a token's digest is enough to read with, so it is hashed again.
fn entry(digest: &str) -> String {
    Digest::of(digest).to_string()
}

fn issued(tx: &Tx) -> Result<Vec<(String, Issued)>> {
    tx.list(SPACE, "")?
        .into_iter()
        .map(|entry| Ok((entry.name, serde_json::from_slice(&entry.body)?)))
        .collect()
}
