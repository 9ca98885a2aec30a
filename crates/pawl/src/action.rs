//! A program's own actions. The prover learns what one takes and gives from its Rust types.

use std::time::Duration;

use pawl_core::Done;
use pawl_engine::Cancel;
use pawl_graph::{Signature, Type};
use pawl_steps::{Context, Error, Steps};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Outcome, outcome, shape};

/// Why an action or a binding has no result. The node is tried again while it has attempts, and then
/// takes its `fault` route.
pub type Fault = Box<dyn std::error::Error + Send + Sync>;

/// What `do: NAME` calls. It runs in this process, outside the sandbox, and may run on several threads at once.
///
/// ```
/// use pawl::outcome::Done;
/// use pawl::{Action, Engine, Fault, Job, Node, Route, Step, Workflow};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Text {
///     text: String,
/// }
///
/// struct Shout;
///
/// impl Action for Shout {
///     const NAME: &str = "shout";
///     type With = Text;
///     type Outcome = Done;
///     type Output = String;
///
///     fn run(&self, with: Text, _: &Step) -> Result<(Done, String), Fault> {
///         Ok((Done::Done, with.text.to_uppercase()))
///     }
/// }
///
/// let greet = Workflow::new("greet")
///     .node("greet", Node::action::<Shout>().with("text", "hello"), |_| Route::accepted())
///     .output("said", "nodes.greet.output");
///
/// # let home = tempfile::tempdir()?;
/// let engine = Engine::builder().home(&home).action(Shout).open()?;
/// let run = engine.start(Job::new(&engine.check(&greet)?))?;
/// assert_eq!(engine.drive(&run)?.output["said"], "HELLO");
/// # Ok::<(), Fault>(())
/// ```
pub trait Action: Send + Sync + 'static {
    /// The name after `do:`.
    const NAME: &'static str;
    /// The node's `with`: a struct with named fields, or `()` for none.
    type With: DeserializeOwned + JsonSchema;
    /// What picks the route.
    type Outcome: Outcome;
    /// What `nodes.NAME.output` holds, on every outcome.
    type Output: Serialize + JsonSchema;

    /// Does the work. After a crash it is called again, with the same [`Step::id`], unless its result was recorded.
    fn run(&self, with: Self::With, step: &Step) -> Result<(Self::Outcome, Self::Output), Fault>;
}

/// The attempt that an action is carrying out.
///
/// ```
/// # use pawl::outcome::Done;
/// # use pawl::{Action, Engine, Fault, Job, Node, Route, Step, Workflow};
/// struct Ticket;
///
/// impl Action for Ticket {
///     const NAME: &str = "ticket";
///     type With = ();
///     type Outcome = Done;
///     type Output = String;
///
///     fn run(&self, (): (), step: &Step) -> Result<(Done, String), Fault> {
///         step.progress("Opening a ticket");
///         Ok((Done::Done, step.id()))
///     }
/// }
/// # let home = tempfile::tempdir()?;
/// # let engine = Engine::builder().home(&home).action(Ticket).open()?;
/// # let workflow = Workflow::new("ticket").node("open", Node::action::<Ticket>(), |_| Route::accepted());
/// # let run = engine.start(Job::new(&engine.check(&workflow)?))?;
/// assert_eq!(*engine.drive(&run)?.nodes[0].output, format!("{run}/open/1"));
/// # Ok::<(), Fault>(())
/// ```
pub struct Step<'a>(&'a Context<'a>);

impl Step<'_> {
    /// Names this attempt among those of all runs, as `RUN/PATH/TURN`. Use it to make an effect happen once.
    pub fn id(&self) -> String {
        let attempt = self.0.attempt;
        format!("{}/{}/{}", attempt.values.run, attempt.path, attempt.turn)
    }

    /// If this node heads a loop, the output of each node that sent it back.
    pub fn feedback(&self) -> impl Iterator<Item = &Value> {
        self.0.attempt.feedback.iter().map(|feedback| &*feedback.output)
    }

    /// Says when the result is no longer wanted. pawl cannot end a thread, so long work must look.
    pub fn cancel(&self) -> &Cancel {
        self.0.io.cancel()
    }

    /// The node's `timeout`, within what is left of the run's time. The action must keep to it.
    pub fn time_limit(&self) -> Option<Duration> {
        Some(self.0.timeout(Duration::MAX)).filter(|limit| *limit != Duration::MAX)
    }

    /// Tells whoever watches the run what is going on.
    pub fn progress(&self, line: &str) {
        self.0.io.progress(line);
    }
}

pub(crate) fn register<A: Action>(action: A, steps: &mut Steps) {
    let with = shape::taken::<A::With>();
    let takes_nothing = with == Type::Null;
    let with = if takes_nothing { Type::Object(Default::default()) } else { with };
    let (outcomes, output) = (outcome::names::<A::Outcome>(), shape::given::<A::Output>());
    steps.describe(A::NAME, Signature { outcomes, with, output, uses_code: true });
    steps.register(A::NAME, move |cx| {
        let with = if takes_nothing {
            serde_json::from_value(Value::Null).map_err(Error::configuration)?
        } else {
            cx.with()?
        };
        let (outcome, output) = action.run(with, &Step(cx)).map_err(Error::internal)?;
        Ok(Done::new(outcome.name(), serde_json::to_value(output).map_err(Error::internal)?))
    });
}
