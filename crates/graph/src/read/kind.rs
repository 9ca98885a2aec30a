//! Reads what a node does: the keys of each kind.

use std::collections::HashSet;
use std::sync::Arc;

use super::value::term;
use super::{Reader, Written};
use crate::defect::{Code, Report, Source, suggest};
use crate::expr::parse;
use crate::yaml::{Entry, Shape, Tree};
use crate::{
    Action, Budget, Command, Do, Expr, Gate, Kind, Model, NOT_MET, Program, Requirement, Reviews, Schema,
    Template, Type, Use, Verify, With, Writes,
};

const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "ash", "fish"];

/// A node's kind and that kind's outcomes.
pub(super) struct Body {
    pub(super) kind: Kind,
    pub(super) outcomes: Vec<String>,
    /// Whether the author listed several outcomes, and so must route each by name.
    pub(super) listed: bool,
}

impl Body {
    fn fixed<S: Into<String>>(kind: Kind, outcomes: impl IntoIterator<Item = S>) -> Self {
        Self { kind, outcomes: outcomes.into_iter().map(Into::into).collect(), listed: false }
    }

    /// For a node whose kind could not be read: it has whatever outcomes it routes.
    pub(super) fn stand_in(node: &Tree) -> Self {
        let table = node.get("next").filter(|next| next.get("back").is_none()).map_or(&[][..], Tree::entries);
        let outcomes = table.iter().map(Entry::name).chain(table.is_empty().then_some("done"));
        Self::fixed(
            Kind::Do(Do { action: Action::Custom(String::new()), with: With::default(), uses_code: true }),
            outcomes,
        )
    }
}

impl Reader<'_, '_> {
    pub(super) fn body(&mut self, kind: &Entry, node: &Tree, written: &mut Written) -> Option<Body> {
        match kind.name() {
            "run" => self.command(&kind.value, node, written),
            "gate" => self.gate(&kind.value, node, written),
            "switch" => self.switch(&kind.value, written),
            "use" => self.sub_workflow(&kind.value, node, written),
            "do" => self.action(&kind.value, node, written),
            _ => self.model(kind, node, written),
        }
    }

    /// The outcomes under `key`, or else the kind's defaults.
    fn outcomes(&mut self, kind: Kind, node: &Tree, key: &str, defaults: &[&str]) -> Option<Body> {
        let Some(tree) = node.get(key) else { return Some(Body::fixed(kind, defaults.iter().copied())) };
        let outcomes = self.names(tree.one_or_many(), "an outcome", &[NOT_MET]);
        if tree.one_or_many().is_empty() {
            return self.expected(tree, "at least one outcome", "list them, as in `[approve, changes]`");
        }
        (!outcomes.is_empty()).then(|| Body { kind, listed: outcomes.len() > 1, outcomes })
    }

    fn model(&mut self, kind: &Entry, node: &Tree, written: &mut Written) -> Option<Body> {
        let mut name = |key, what| node.get(key).and_then(|tree| self.name(tree, what, &[]));
        let (role, escalate) = (name("role", "a role"), name("escalate", "a role"));
        let reviews =
            [("true", Some(Reviews::AnyModel)), ("false", None), ("other-model", Some(Reviews::OtherModel))];
        let model = Model {
            agent: kind.name() == "agent",
            prompt: self.prompt(&kind.value, written),
            role: role.unwrap_or_else(|| "default".to_owned()),
            output: self.output(node, true),
            require: self.requirements(node),
            escalate,
            read: node.listed("read").iter().map(|glob| self.template(glob)).collect(),
            reviews: node.get("reviews").and_then(|tree| self.choice(tree, &reviews)).flatten(),
            diff: self.flag(node, "diff"),
            subagent: node.get("subagent").and_then(|tree| self.line(tree)),
            writes: self.writes(node),
        };
        if let (Some(_), Some(writes)) = (model.reviews, node.key("writes")) {
            let defect = self.report.add(Code::BadValue, writes, "a node that reviews cannot write");
            defect.help("no writer reviews its own work: split it into two nodes");
        }
        written.output = shape_of(model.output.as_ref());
        self.outcomes(Kind::Model(model), node, "decide", &["done"])
    }

    fn prompt(&mut self, tree: &Tree, written: &mut Written) -> Template {
        let Some(path) = tree.get("file") else { return self.template(tree) };
        self.only(tree, &["file"]);
        let file = self.text(path).and_then(|name| self.checker.prompt(name, &path.span, self.report));
        let source = file.unwrap_or_else(|| Source::new("", ""));
        let mut report = Report::new(Arc::clone(&source));
        let term = term(&mut report, &source.text, &(0..source.text.len()), parse::template);
        self.report.defects.append(&mut report.defects);
        Template(Expr::new(&written.prompt.insert(source).text, term))
    }

    fn requirements(&mut self, node: &Tree) -> Vec<Requirement> {
        const FORM: &str = "write `{id: NAME, rule: TEXT}`, and `check: CONDITION` if software can tell";
        let mut ids = HashSet::new();
        let requirement = |tree: &Tree| {
            self.map(tree, "`id`, `rule` and `check`")?;
            self.only(tree, &["id", "rule", "check", "when"]);
            let (id, rule) = (self.required(tree, "id", FORM), self.required(tree, "rule", FORM));
            let [check, when] = ["check", "when"].map(|key| tree.get(key).map(|tree| self.expression(tree)));
            let (span, id) = (&id?.span, self.name(id?, "a requirement", &[])?);
            if !ids.insert(id.clone()) {
                let defect =
                    self.report.add(Code::Duplicate, span, format_args!("two requirements are `{id}`"));
                defect.help("an objection names its requirement, so each needs its own id");
            }
            Some(Requirement { id, rule: self.text(rule?)?.trim().to_owned(), check, when })
        };
        node.listed("require").iter().filter_map(requirement).collect()
    }

    fn writes(&mut self, node: &Tree) -> Option<Writes> {
        let tree = node.get("writes")?;
        let checks = [("typecheck", Verify::Typecheck), ("lint", Verify::Lint), ("tests", Verify::Tests)];
        let verify = node.listed("verify");
        let mut writes = Writes {
            verify: verify.iter().filter_map(|check| self.choice(check, &checks)).collect(),
            exports: self.lines(node, "exports"),
            ..Writes::default()
        };
        for entry in tree.one_or_many() {
            match self.text(entry) {
                Some("tests") => writes.tests = true,
                Some("code") => writes.code = true,
                Some("stubs") => writes.stubs = true,
                Some(glob) => writes.globs.extend(self.glob(glob, entry)),
                None => {}
            }
        }
        if tree.one_or_many().is_empty() {
            return self.expected(
                tree,
                "`tests`, `code`, `stubs` or a glob",
                "remove `writes` if it writes nothing",
            );
        } else if writes.stubs && !writes.tests {
            let defect =
                self.report.add(Code::BadValue, &tree.span, "`stubs` are written only along with `tests`");
            defect.help("write `writes: [tests, stubs]`");
        }
        Some(writes)
    }

    fn glob(&mut self, glob: &str, tree: &Tree) -> Option<String> {
        let outside = glob.is_empty() || glob.starts_with('/') || glob.split('/').any(|part| part == "..");
        if outside || glob.contains("{{") || globset::Glob::new(glob).is_err() {
            return self.expected(
                tree,
                "a glob",
                "write a fixed pattern inside the repository, such as `docs/**`",
            );
        }
        Some(glob.to_owned())
    }

    fn command(&mut self, tree: &Tree, node: &Tree, written: &mut Written) -> Option<Body> {
        let sandbox = node.get("sandbox").and_then(|tree| self.choice(tree, &[("on", false), ("off", true)]));
        let mut command = Command {
            program: self.program(tree).unwrap_or_else(|| Program::Shell(String::new())),
            decides: node.get("decide").is_some(),
            output: self.output(node, false),
            env: indexmap::IndexMap::new(),
            stdin: node.get("stdin").map(|stdin| self.template(stdin)),
            network: self.flag(node, "network"),
            sandbox_off: sandbox.unwrap_or(false),
            writes: self.writes(node),
        };
        for Entry { key, value } in self.entries(node, "env", "values by variable") {
            let name = key.text().unwrap_or_default();
            if name.is_empty() || name.contains(|c: char| c == '=' || c.is_control()) {
                let defect = self.report.add(
                    Code::BadName,
                    &key.span,
                    format_args!("`{name}` cannot name a variable"),
                );
                defect.help("write `NAME: VALUE`");
            }
            command.env.insert(name.to_owned(), self.template(value));
        }
        written.output = match node.key("output").or(node.key("schema")) {
            _ if command.decides => shape_of(command.output.as_ref()),
            None => Command::plain_output(),
            Some(key) => {
                let defect = self.report.add(
                    Code::MissingKey,
                    key,
                    "a command has an output of its own only with `decide`",
                );
                defect.help(r#"add `decide: [done]`, and print {"decision": "done", "output": ...}"#);
                Type::Any
            }
        };
        self.outcomes(Kind::Run(command), node, "decide", &["passed", "failed"])
    }

    fn program(&mut self, tree: &Tree) -> Option<Program> {
        const FORMS: &str = "write a shell string, a list of arguments, or `{command: NAME}`";
        match tree.shape() {
            Shape::Map(_) => {
                self.only(tree, &["command"]);
                let name = self.required(tree, "command", FORMS)?;
                self.line(name).map(Program::Declared)
            }
            Shape::List(argv) if !argv.is_empty() => {
                if let Some(script) = shell_script(argv) {
                    self.refuse_template(script);
                }
                Some(Program::Argv(argv.iter().map(|argument| self.template(argument)).collect()))
            }
            Shape::Scalar { text, .. } if !tree.is_null() && !text.trim().is_empty() => {
                self.refuse_template(tree);
                Some(Program::Shell(text.clone()))
            }
            _ => self.expected(tree, "a command", FORMS),
        }
    }

    fn refuse_template(&mut self, script: &Tree) {
        if script.text().is_some_and(|text| text.contains("{{")) {
            let written = &self.report.source.text[script.span.clone()];
            let start = written.find("{{").unwrap_or(0);
            let end = written[start..].find("}}").map_or(written.len(), |end| start + end + 2);
            let span = script.span.start + start..script.span.start + end;
            let defect = self.report.add(Code::ShellTemplate, &span, "a shell script cannot hold a template");
            defect.label("the shell would run this value as code");
            defect.help(r#"pass it as `env: {NAME: "{{ ... }}"}` and write "$NAME", or use `stdin` or an argument list"#);
        }
    }

    fn gate(&mut self, tree: &Tree, node: &Tree, written: &mut Written) -> Option<Body> {
        let gate = Gate { question: self.prompt(tree, written), output: self.output(node, false) };
        let mut fields = indexmap::IndexMap::from([("comment".to_owned(), Type::String)]);
        match (gate.output.as_ref().map(Schema::shape), node.get("output").or(node.get("schema"))) {
            (Some(Type::Object(own)), _) if !own.contains_key("comment") => fields.extend((**own).clone()),
            (Some(shape), Some(tree)) if *shape != Type::Any => {
                let defect = self.report.add(Code::BadType, &tree.span, "a gate's output is a map of fields");
                defect.help(
                    "name what the person fills in, as in `{version: string}`; `comment` is always there",
                );
            }
            _ => {}
        }
        written.output = Type::Object(fields.into());
        self.outcomes(Kind::Gate(gate), node, "answers", &["approve", "reject"])
    }

    fn switch(&mut self, tree: &Tree, written: &mut Written) -> Option<Body> {
        let cases = self.map(tree, "conditions by outcome")?;
        let is_else = |case: &Entry| case.value.text() == Some("else");
        if cases.is_empty() || cases.iter().position(is_else) != Some(cases.len() - 1) {
            let span =
                cases.iter().find(|case| is_else(case)).or(cases.last()).map_or(tree, |case| &case.value);
            let defect = self.report.add(
                Code::BadValue,
                &span.span,
                "the last case of a switch must be its one `else`",
            );
            defect.help("end it with a case such as `otherwise: else`, so that it always has an outcome");
        }
        let outcomes =
            cases.iter().map(|case| self.name(&case.key, "an outcome", &[])).collect::<Option<Vec<_>>>()?;
        let conditions =
            cases.iter().map(|case| (!is_else(case)).then(|| self.expression(&case.value))).collect();
        written.output = Type::Null;
        (!cases.is_empty()).then(|| Body {
            kind: Kind::Switch(conditions),
            outcomes,
            listed: cases.len() > 1,
        })
    }

    fn sub_workflow(&mut self, tree: &Tree, node: &Tree, written: &mut Written) -> Option<Body> {
        let name = self.text(tree)?;
        let unit = *written.unit.insert(self.checker.used(name, &tree.span, self.report)?);
        let used = &self.checker.units[unit];
        let inputs = &used.draft.workflow.inputs;
        written.with = Type::object(inputs.iter().map(|(name, input)| (name, input.shape.clone())));
        written.output = used.summary.output.clone();
        let required = inputs
            .iter()
            .filter(|(_, input)| input.default.is_none())
            .map(|(name, _)| name.clone())
            .collect();
        let outcomes: Vec<_> = used.draft.workflow.all_ends().collect();
        if used.draft.workflow.budget != Budget::default() {
            let defect = self.report.add(
                Code::BadValue,
                &tree.span,
                format_args!("`{name}` has a `budget` of its own"),
            );
            defect.help("a budget covers a whole run: move it to the workflow that is run");
        }
        let with = self.with(tree, node, &written.with, required);
        Some(Body::fixed(Kind::Use(Use { workflow: Arc::default(), with }), outcomes))
    }

    fn action(&mut self, tree: &Tree, node: &Tree, written: &mut Written) -> Option<Body> {
        let name = self.text(tree)?;
        let built_in = Action::BUILT_IN.into_iter().find(|action| action.name() == name);
        let action = built_in.unwrap_or_else(|| Action::Custom(name.to_owned()));
        let Some(signature) = action.signature().or_else(|| self.checker.action(name)) else {
            let built_in = Action::BUILT_IN;
            let help = suggest(name, built_in.iter().map(Action::name).chain(self.checker.action_names()));
            let defect =
                self.report.add(Code::UnknownAction, &tree.span, format_args!("there is no action `{name}`"));
            defect.help(help);
            return None;
        };
        let required =
            signature.with.fields().filter(|(_, shape)| !shape.optional()).map(|(name, _)| name.to_owned());
        let with = self.with(tree, node, &signature.with, required.collect());
        (written.with, written.output) = (signature.with, signature.output);
        Some(Body::fixed(Kind::Do(Do { action, with, uses_code: signature.uses_code }), signature.outcomes))
    }

    /// The arguments for what `callee` names. Their types are checked later, with the references.
    fn with(&mut self, callee: &Tree, node: &Tree, wanted: &Type, required: Vec<String>) -> With {
        let entries = self.entries(node, "with", "values by name");
        let with = entries
            .iter()
            .map(|entry| (entry.name().to_owned(), self.data(&entry.value, wanted.field(entry.name()))));
        let with = With(with.collect());
        if let (Type::Object(fields), Some(tree)) = (wanted, node.get("with")) {
            self.only(tree, &fields.keys().map(String::as_str).collect::<Vec<_>>());
        }
        for name in required.iter().filter(|name| !with.0.contains_key(*name)) {
            let message = format_args!("`{}` needs `{name}`", callee.text().unwrap_or_default());
            let help = format_args!("add `{name}` under `with:`; its type is `{}`", wanted.field(name));
            self.report.add(Code::MissingKey, &callee.span, message).help(help);
        }
        with
    }
}

fn shape_of(schema: Option<&Schema>) -> Type {
    schema.map_or(Type::Null, |schema| schema.shape().clone())
}

/// The argument that a shell would run as code: after its `-c`, the first word that belongs to no option.
fn shell_script(argv: &[Tree]) -> Option<&Tree> {
    let is_shell = |word: &str| word.rsplit('/').next().is_some_and(|program| SHELLS.contains(&program));
    let words = argv.iter().map(|tree| (tree, tree.text().unwrap_or_default()));
    let mut words = words.skip_while(|(_, word)| !is_shell(word));
    let mut runs_text = false;
    while let Some((tree, word)) = words.next() {
        if word.starts_with("--command=") {
            return Some(tree);
        } else if word.starts_with("--") {
            runs_text |= word == "--command";
        } else if word.starts_with(['-', '+']) {
            runs_text |= word.contains('c');
            // Each of these takes the next word, as in `-o pipefail`.
            for _ in word.matches(['o', 'O']) {
                words.next();
            }
        } else if runs_text {
            return Some(tree);
        }
    }
    None
}
