//! Makes a change safe to ask for twice: with the same operation id, it gives its first result again.

use pawl_evidence::Digest;
use pawl_store::{RunKey, Tx};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result};

const OPERATIONS: &str = "operations";

/// A change, and the id that its caller gave it, if any.
pub(crate) struct Operation(Option<(String, Digest)>);

impl Operation {
    /// `request` holds all that tells this change from another.
    pub(crate) fn new(id: Option<&str>, request: impl FnOnce() -> Value) -> Self {
        Self(id.map(|id| {
            let mut request = request();
            request.sort_all_objects();
            (id.into(), Digest::of(request.to_string()))
        }))
    }

    pub(crate) fn has_id(&self) -> bool {
        self.0.is_some()
    }

    /// What it gave, if it has already been done.
    pub(crate) fn earlier<T: DeserializeOwned>(&self, tx: &Tx) -> Result<Option<T>> {
        let Some((id, request)) = &self.0 else { return Ok(None) };
        let Some(entry) = tx.get(OPERATIONS, Digest::of(id).as_str())? else { return Ok(None) };
        match serde_json::from_slice::<(Digest, Value)>(&entry.body)? {
            (done, result) if done == *request => Ok(Some(serde_json::from_value(result)?)),
            _ => Err(Error::OperationReused(id.clone())),
        }
    }

    /// Remembers the result for as long as `run` is kept. It belongs in the transaction of the change itself.
    pub(crate) fn record(&self, tx: &Tx, run: RunKey, result: &impl Serialize) -> Result<()> {
        let Some((id, request)) = &self.0 else { return Ok(()) };
        Ok(tx.set(
            OPERATIONS,
            Digest::of(id).as_str(),
            Some(run),
            &serde_json::to_vec(&(request, result))?,
        )?)
    }
}
