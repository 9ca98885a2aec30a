//! Evaluates terms. A field of what is absent is null, and no value is converted to another type.

use std::borrow::Cow;
use std::cell::Cell;
use std::cmp::Ordering;
use std::collections::HashSet;

use serde_json::{Number, Value, json};

use super::{Form, Operator, Term, Values};
use crate::limits::{MAX_BYTES, Room, too_large};
use crate::types::brief;

/// What messages call an expression's value.
pub(super) const RESULT: &str = "the result";
/// The most elements that `all` and `any` test in one expression. Nested, they multiply.
const MAX_TESTED: usize = 1_000_000;

type Evaluated<'a> = Result<Cow<'a, Value>, String>;

pub(super) fn eval(term: &Term, values: &Values) -> Result<Value, String> {
    Evaluator { values, it: &Value::Null, tested: &Cell::new(0) }.eval(term).map(Cow::into_owned)
}

pub(super) fn truth(value: &Value) -> Result<bool, String> {
    value.as_bool().ok_or_else(|| format!("expected true or false, but it is {}", brief(value)))
}

pub(super) fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        _ => value.to_string().into(),
    }
}

#[derive(Clone, Copy)]
struct Evaluator<'a> {
    values: &'a Values,
    it: &'a Value,
    tested: &'a Cell<usize>,
}

impl<'a> Evaluator<'a> {
    fn eval(self, term: &'a Term) -> Evaluated<'a> {
        if let Some(reference) = term.node_reference() {
            return Ok(match self.values.nodes.get(reference.name) {
                Some(node) if reference.part == "output" => Cow::Borrowed(&*node.output),
                node => Cow::Owned(node.map(|node| node.outcome.as_str()).into()),
            });
        }
        let mut room = Room::default();
        let mut part = |term| {
            let value = self.eval(term)?;
            room.take(RESULT, &value).map(|()| value.into_owned())
        };
        Ok(Cow::Owned(match &term.form {
            Form::Broken => Value::Null,
            Form::Literal(value) => return Ok(Cow::Borrowed(value)),
            Form::Name(name) => return Ok(self.name(name)),
            Form::Binary(operator, left, right) => return self.binary(*operator, left, right),
            Form::Field(of, name, _) => match self.eval(of)? {
                Cow::Borrowed(of) => return Ok(field(of, name)),
                Cow::Owned(of) => field(&of, name).into_owned(),
            },
            Form::Index(list, at) => {
                // An integer may be written `1.0`.
                let at = self.eval(at)?.as_f64().filter(|at| *at >= 0.0 && at.fract() == 0.0);
                let list = self.eval(list)?;
                at.and_then(|at| list.get(at as usize)).cloned().unwrap_or_default()
            }
            Form::List(terms) => terms.iter().map(part).collect::<Result<_, _>>()?,
            Form::Object(fields) => Value::Object(
                fields
                    .iter()
                    .map(|(name, term)| Ok((name.clone(), part(term)?)))
                    .collect::<Result<_, String>>()?,
            ),
            Form::Text(parts) => {
                let mut joined = String::new();
                for part in parts {
                    joined += &text(&*self.eval(part)?);
                    within_limit(joined.len())?;
                }
                joined.into()
            }
            Form::Not(term) => (!self.holds(term)?).into(),
            Form::Len(term) => match &*self.eval(term)? {
                Value::String(text) => text.chars().count().into(),
                other => elements(other)?.len().into(),
            },
            Form::Unique(term) => {
                let list = self.eval(term)?;
                let mut seen = HashSet::new();
                elements(&list)?.iter().all(|element| seen.insert(element)).into()
            }
            Form::Bullets(list, heading) => {
                let mut lines = String::new();
                for element in elements(&*self.eval(list)?)? {
                    lines += &format!("\n- {}", text(element).trim_end().replace('\n', "\n  "));
                    within_limit(lines.len())?;
                }
                if !lines.is_empty() {
                    lines.insert_str(0, &text(&*self.eval(heading)?));
                }
                lines.into()
            }
            Form::Quantified { all, list, condition } => {
                for it in elements(&*self.eval(list)?)? {
                    if self.tested.replace(self.tested.get() + 1) >= MAX_TESTED {
                        return Err(format!("it tests more than {MAX_TESTED} elements, which is the limit"));
                    }
                    if (Evaluator { it, ..self }).holds(condition)? != *all {
                        return Ok(Cow::Owned((!all).into()));
                    }
                }
                (*all).into()
            }
        }))
    }

    fn holds(self, term: &'a Term) -> Result<bool, String> {
        truth(&*self.eval(term)?)
    }

    fn name(self, name: &str) -> Cow<'a, Value> {
        let Values { run, inputs, item, round, feedback, output, decision, diff, nodes: _ } = self.values;
        Cow::Borrowed(match name {
            "inputs" => inputs,
            "it" => self.it,
            "item" => item.as_deref().unwrap_or(&Value::Null),
            "output" => output.as_ref().unwrap_or(&Value::Null),
            "feedback" if feedback.is_null() => return Cow::Owned(json!([])),
            "feedback" => feedback,
            "run" => return Cow::Owned(json!({"id": run})),
            "round" => return Cow::Owned(json!(round)),
            "decision" => return Cow::Owned(json!(decision)),
            "diff" => return Cow::Owned(json!(diff)),
            _ => &Value::Null,
        })
    }

    fn binary(self, operator: Operator, left: &'a Term, right: &'a Term) -> Evaluated<'a> {
        let left = self.eval(left)?;
        let order = || compare(&left, &*self.eval(right)?);
        let holds = match operator {
            Operator::Default => return if left.is_null() { self.eval(right) } else { Ok(left) },
            Operator::Add | Operator::Subtract => {
                return arithmetic(operator, &left, &*self.eval(right)?).map(Cow::Owned);
            }
            Operator::Or => truth(&left)? || self.holds(right)?,
            Operator::And => truth(&left)? && self.holds(right)?,
            Operator::Equal => equal(&left, &*self.eval(right)?),
            Operator::NotEqual => !equal(&left, &*self.eval(right)?),
            Operator::Less => order()?.is_lt(),
            Operator::AtMost => order()?.is_le(),
            Operator::Greater => order()?.is_gt(),
            Operator::AtLeast => order()?.is_ge(),
            Operator::In => match (&*left, &*self.eval(right)?) {
                (Value::String(part), Value::String(whole)) => whole.contains(part),
                (wanted, list) => elements(list)?.iter().any(|element| equal(element, wanted)),
            },
        };
        Ok(Cow::Owned(holds.into()))
    }
}

fn field<'a>(of: &'a Value, name: &str) -> Cow<'a, Value> {
    match of {
        Value::Array(list) => {
            Cow::Owned(list.iter().map(|element| field(element, name).into_owned()).collect())
        }
        _ => Cow::Borrowed(&of[name]),
    }
}

fn elements(value: &Value) -> Result<&[Value], String> {
    value.as_array().map(Vec::as_slice).ok_or_else(|| format!("expected a list, but it is {}", brief(value)))
}

fn within_limit(size: usize) -> Result<(), String> {
    if size > MAX_BYTES { Err(too_large(RESULT)) } else { Ok(()) }
}

/// As JSON has it, except that `1` equals `1.0`.
fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(_), Value::Number(_)) => compare(a, b) == Ok(Ordering::Equal),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| b.get(name).is_some_and(|b| equal(a, b)))
        }
        _ => a == b,
    }
}

fn compare(a: &Value, b: &Value) -> Result<Ordering, String> {
    let order = match (a, b) {
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        (Value::Number(a), Value::Number(b)) => match a.as_i128().zip(b.as_i128()) {
            Some((a, b)) => Some(a.cmp(&b)),
            None => a.as_f64().partial_cmp(&b.as_f64()),
        },
        _ => None,
    };
    order.ok_or_else(|| format!("{} cannot be compared with {}", brief(a), brief(b)))
}

fn arithmetic(operator: Operator, a: &Value, b: &Value) -> Result<Value, String> {
    let sign: i8 = if operator == Operator::Add { 1 } else { -1 };
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => {
            let result = match a.as_i128().zip(b.as_i128()) {
                Some((a, b)) => Number::from_i128(a + i128::from(sign) * b),
                None => {
                    a.as_f64().zip(b.as_f64()).and_then(|(a, b)| Number::from_f64(a + f64::from(sign) * b))
                }
            };
            result.map(Value::Number).ok_or_else(|| "the result is too large for a number".to_owned())
        }
        (Value::String(a), Value::String(b)) if sign > 0 => {
            within_limit(a.len() + b.len()).map(|()| format!("{a}{b}").into())
        }
        (Value::Array(a), Value::Array(b)) if sign > 0 => {
            let (both, mut room) = (a.iter().chain(b), Room::default());
            both.map(|element| room.take(RESULT, element).map(|()| element.clone())).collect()
        }
        _ if sign > 0 => Err(format!("{} cannot be added to {}", brief(b), brief(a))),
        _ => Err(format!("{} cannot be subtracted from {}", brief(b), brief(a))),
    }
}
