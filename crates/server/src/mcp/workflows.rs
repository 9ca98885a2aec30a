//! The tools that list and check workflows. They take names, never paths.

use pawl_engine::Workflows;
use pawl_graph::{Checked, Defects, suggest};
use pawl_ledger::arguments::Page;
use pawl_ledger::{Code, Error};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Mcp;
use super::tools::Answer;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Check {
    /// A name from `list_workflows`, or the name that the draft will have
    #[schemars(pattern(r"^[^/.]+$"))]
    name: String,
    /// A draft in YAML, to check as if it were saved as .pawl/workflows/NAME.yaml
    #[serde(default)]
    text: Option<String>,
    #[serde(flatten)]
    page: Page,
}

impl Mcp {
    fn workflows(&self) -> Workflows {
        self.engine.workflows(&self.folder)
    }

    /// The saved workflow with this name, or its defects.
    pub(super) fn workflow(&self, name: &str) -> Result<Result<Checked, Defects>, Error> {
        let (workflows, names) = (self.workflows(), self.workflows().names());
        if !names.contains_key(name) {
            let hint = format!("{}; `list_workflows` describes them", suggest(name, names.keys()));
            return Err(Error::new(Code::NotFound, "there is no workflow with that name", hint));
        }
        Ok(workflows.check(name))
    }
}

pub(super) fn list(mcp: &Mcp, page: Page) -> Answer {
    let (listed, next_offset) = page.of(mcp.workflows().catalogue());
    Ok(json!({"workflows": listed, "next_offset": next_offset}))
}

pub(super) fn check(mcp: &Mcp, Check { name, text, page }: Check) -> Answer {
    let checked = match text {
        Some(text) => mcp.workflows().check_text(&name, &text),
        None => mcp.workflow(&name)?,
    };
    Ok(match checked {
        Ok(checked) => json!({"ok": true, "defects": [], "worst_case": checked.worst_case}),
        Err(Defects(defects)) => {
            let (defects, next_offset) = page.of(defects);
            json!({"ok": false, "defects": defects, "next_offset": next_offset})
        }
    })
}
