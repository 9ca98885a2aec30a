//! One file for each command: its arguments, and a `run` that carries it out.

mod answer;
mod artifacts;
mod check;
mod completions;
mod demo;
mod diff;
mod doctor;
mod edit;
mod fork;
mod gc;
mod graph;
mod init;
mod key;
mod ledger;
mod log;
mod login;
mod man;
mod mcp;
mod paths;
mod resume;
mod run;
mod runs;
mod schema;
mod serve;
mod show;
mod steer;
mod stop;
mod symbols;
mod test;
mod token;
mod trust;
mod verify;
mod why;
mod worker;
mod workflows;

use pawl_engine::Engine;

use super::{Exit, Failure, Out};

/// What a command comes to.
type Ending = Result<Exit, Failure>;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Demo(demo::Args),
    Init(init::Args),
    Run(run::Args),
    Answer(answer::Args),
    Resume(resume::Args),
    Runs(runs::Args),
    Show(show::Args),
    Diff(diff::Args),
    Log(log::Args),
    Artifacts(artifacts::Args),
    /// Start no more work: commands finish, and agents are parked with their conversations
    #[command(after_help = "Example:\n  pawl pause last")]
    Pause(stop::Args),
    /// Give a run up, and end all that it has in flight
    #[command(after_help = "Example:\n  pawl cancel last")]
    Cancel(stop::Args),
    Steer(steer::Args),
    Fork(fork::Args),
    Edit(edit::Args),
    Workflows(workflows::Args),
    Check(check::Args),
    Paths(paths::Args),
    Graph(graph::Args),
    Test(test::Args),
    Schema(schema::Args),
    Serve(serve::Args),
    Worker(worker::Args),
    Token(token::Args),
    Mcp(mcp::Args),
    Ledger(ledger::Args),
    Verify(verify::Args),
    Key(key::Args),
    Symbols(symbols::Args),
    Why(why::Args),
    Doctor(doctor::Args),
    Login(login::Args),
    Trust(trust::Args),
    Gc(gc::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    pub(super) fn run(self, out: &Out) -> Ending {
        match self {
            Self::Demo(args) => args.run(out),
            Self::Init(args) => args.run(out),
            Self::Run(args) => args.run(out),
            Self::Answer(args) => args.run(out),
            Self::Resume(args) => args.run(out),
            Self::Runs(args) => args.run(out),
            Self::Show(args) => args.run(out),
            Self::Diff(args) => args.run(out),
            Self::Log(args) => args.run(out),
            Self::Artifacts(args) => args.run(out),
            Self::Pause(args) => args.run(Engine::pause, out),
            Self::Cancel(args) => args.run(Engine::cancel, out),
            Self::Steer(args) => args.run(out),
            Self::Fork(args) => args.run(out),
            Self::Edit(args) => args.run(out),
            Self::Workflows(args) => args.run(out),
            Self::Check(args) => args.run(out),
            Self::Paths(args) => args.run(out),
            Self::Graph(args) => args.run(out),
            Self::Test(args) => args.run(out),
            Self::Schema(args) => args.run(out),
            Self::Serve(args) => args.run(out),
            Self::Worker(args) => args.run(out),
            Self::Token(args) => args.run(out),
            Self::Mcp(args) => args.run(out),
            Self::Ledger(args) => args.run(out),
            Self::Verify(args) => args.run(out),
            Self::Key(args) => args.run(out),
            Self::Symbols(args) => args.run(out),
            Self::Why(args) => args.run(out),
            Self::Doctor(args) => args.run(out),
            Self::Login(args) => args.run(out),
            Self::Trust(args) => args.run(out),
            Self::Gc(args) => args.run(out),
            Self::Completions(args) => args.run(out),
            Self::Man(args) => args.run(out),
        }
    }
}
