//! The tools that list and check workflows. They take names, never paths.

use pawl_engine::{CheckView, Workflows};
use pawl_graph::{Checked, Defects, Missing};
use pawl_ledger::arguments::Page;
use pawl_ledger::{Code, Error};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Mcp;
use super::tools::Call;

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
        let missing = |Missing { message, help }| {
            Error::new(Code::NotFound, message, format!("{help}; `list_workflows` describes them"))
        };
        let workflows = self.workflows();
        workflows.by_name(name).map(|_| workflows.check(name)).map_err(missing)
    }
}

pub(super) fn list(Call { mcp, .. }: &Call, page: Page) -> Result<Value, Error> {
    let (listed, next_offset) = page.of(mcp.workflows().catalogue());
    Ok(json!({"workflows": listed, "next_offset": next_offset}))
}

pub(super) fn check(Call { mcp, .. }: &Call, Check { name, text, page }: Check) -> Result<Value, Error> {
    let checked = match text {
        Some(text) => mcp.workflows().check_text(&name, &text),
        None => mcp.workflow(&name)?,
    };
    let found = CheckView::of([checked]);
    let (defects, next_offset) = page.of(found.defects);
    let mut shown = json!(CheckView { defects, ..found });
    shown["next_offset"] = json!(next_offset);
    Ok(shown)
}
