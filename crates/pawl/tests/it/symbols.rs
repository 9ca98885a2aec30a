//! `pawl symbols` and `pawl why`.

use pawl_testkit::{need, tool};
use serde_json::{Value, json};

use crate::staged::{Files, PYTHON, Stage};
use crate::world::World;

const STACK: &str = "class Stack:\n    def push(self, item):\n        self.items.append(item)\n\n    def _grow(self):\n        pass\n";

fn id_of(world: &World, name: &str, more: &[&str]) -> Value {
    let listed = world.pawl(&[&["symbols", "--json"], more].concat()).exits(0).json();
    listed["symbols"].as_array().unwrap().iter().find(|symbol| symbol["name"] == name).unwrap()["id"].clone()
}

/// Each change to `target`, in a few words.
fn changes(world: &World, target: &str) -> Vec<String> {
    let why = world.pawl(&["why", target, "--json"]).exits(0).json();
    let words = |it: &Value| {
        [&it["change"], &it["from"]].iter().filter_map(|word| word.as_str()).collect::<Vec<_>>().join(" ")
    };
    why["changes"].as_array().unwrap().iter().map(words).collect()
}

#[test]
fn symbols_are_listed_and_a_short_list_says_so() {
    let world = World::repository(&[("stack.py", STACK), ("notes.txt", ""), (".gitignore", "ignored.py")]);
    world.write("ignored.py", "x = 1");
    world.write("new/half.rs", "pub fn whole() {}\nfn half( {\n");
    insta::assert_snapshot!(world.pawl(&["symbols"]).exits(0).all(), @r"
    symbols may be missing from new/half.rs: it does not parse at line 2
    new/half.rs
      aaedb03fe040      1  function  whole
    stack.py
      1d6d10bd3122      1  type      Stack
      0256e3ef8153      2  method    Stack::push
      56b0ab6704da      5  method    Stack::_grow (private)
    ");
    assert_eq!(world.pawl(&["symbols", "stack.py", "--public"]).exits(0).all().lines().count(), 3);
    world.pawl(&["symbols", "notes.txt"]).exits(2).says("no source file");
    world.pawl(&["symbols", "../home"]).exits(2).says("outside the repository");
    World::new().pawl(&["symbols"]).exits(2).says("not in a git repository");
}

#[test]
fn a_symbol_keeps_its_id_and_its_history() {
    let world = World::repository(&[("stack.py", STACK)]);
    let id = id_of(&world, "Stack::push", &[]);
    let edited = STACK.replace("(item)", "(item or 0)");
    for text in [edited.replace("pass", "return"), edited.clone()] {
        world.write("stack.py", &text);
        world.commit();
    }
    world.git(&["mv", "stack.py", "pile.py"]);
    world.commit();
    assert_eq!(id_of(&world, "Stack::push", &[]), id);

    world.write("pile.py", &STACK.replace("push", "add"));
    world.commit();
    world.pawl(&["symbols", "--renamed", "psh=add"]).exits(2).says("no symbol `psh`");
    assert_eq!(id_of(&world, "Stack::add", &["--renamed", "Stack::push=Stack::add"]), id);

    assert_eq!(
        changes(&world, "pile.py::add"),
        ["renamed Stack::push", "moved stack.py", "changed", "added"]
    );
    assert_eq!(changes(&world, "pile.py"), ["changed", "moved stack.py", "changed", "changed", "added"]);
    world.pawl(&["why", "pile.py::pop"]).exits(2).says("Stack::add");
    world.pawl(&["why", "heap.py"]).exits(2).says("no commit holds heap.py");
}

#[test]
fn why_names_the_run_the_node_and_the_request() {
    need!(tool("pytest"));
    let base = Files::default().with(PYTHON.files);
    let stage = Stage::new(&base, &Stage::written());
    stage.hand("tester", &base.with(&[PYTHON.test]));
    stage.hand("coder", &base.with(&[PYTHON.test, PYTHON.fix]));
    let run = stage.fix().exits(0).json();
    let mut world = stage.world;
    let latest = |world: &World, target| {
        let why = world.pawl(&["why", target, "--json"]).exits(0).json();
        json!(["run", "nodes", "request", "branch"].map(|field| &why["changes"][0][field]))
    };
    let by = |nodes: &[&str], branch: &Value| json!([run["id"], nodes, "add must add", branch]);
    assert_eq!(latest(&world, "calc.py::add"), by(&["task/implement"], &run["branch"]));
    assert_eq!(latest(&world, "tests/test_calc.py::test_adds"), by(&["task/write-test"], &run["branch"]));
    assert_eq!(latest(&world, "calc.py::double"), json!([null, [], null, null]));
    world.pawl(&["why", "calc.py"]).says("changed by task/implement in run");

    world.git(&["merge", run["branch"].as_str().unwrap()]);
    world.set("PAWL_HOME", world.path("another machine"));
    assert_eq!(latest(&world, "calc.py::add"), by(&["task/write-test", "task/implement"], &Value::Null));
}

#[test]
fn why_tells_the_runs_in_a_squash_apart() {
    let world = crate::builtins::project();
    let workflow = "
inputs: {request: string}
start: write
nodes:
  write: {run: echo > $NAME, env: {NAME: '{{ inputs.request }}'}, writes: code, next: check}
  check: {do: check, next: sign}
  sign: {gate: Well?, next: apply}
  apply: {do: apply, next: end.accepted}";
    world.write("../add.yaml", workflow);
    let add = |file| {
        let run =
            world.pawl(&["run", "../add.yaml", file, "--answer", "sign=approve", "--json"]).exits(0).json();
        world.git(&["switch", "--quiet", run["branch"].as_str().unwrap()]);
        run["id"].clone()
    };
    let start = world.git(&["rev-parse", "HEAD"]);
    let runs = ["one", "two"].map(add);
    world.git(&["switch", "--quiet", "--create", "squashed", start.trim()]);
    world.git(&["merge", "--quiet", "--squash", "pawl/two"]);
    world.git(&["commit", "--quiet", "--no-edit"]);
    world.git(&["branch", "--quiet", "-D", "pawl/one", "pawl/two"]);
    for (file, run) in ["one", "two"].into_iter().zip(runs) {
        let change = &world.pawl(&["why", file, "--json"]).exits(0).json()["changes"][0];
        assert_eq!(json!([change["run"], change["nodes"], change["request"]]), json!([run, ["write"], file]));
    }

    world.write("mine", "");
    world.pawl(&["run", "../add.yaml", "one", "--dirty", "--answer", "sign=approve"]).says("branch pawl/one");
    world.git(&["branch", "--quiet", "-D", "pawl/one"]);
    let idle = world.pawl(&["run", "../add.yaml", "one", "--answer", "sign=approve"]).exits(0);
    assert!(!idle.says("nothing changed").all().contains("on this branch") && world.branches().is_empty());
}
