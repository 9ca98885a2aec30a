//! Parses expressions and templates by precedence climbing.
//!
//! No term is more than [`MAX_DEPTH`] deep, so every pass over one may recurse.

use serde_json::Value;

use super::{Form, Operator, Term};
use crate::defect::{Span, suggest};

const MAX_DEPTH: usize = 100;

/// Each operator and how tightly it binds. A longer spelling comes before its prefix.
const OPERATORS: [(&str, Operator, u8); 12] = [
    ("||", Operator::Or, 1),
    ("&&", Operator::And, 2),
    ("==", Operator::Equal, 3),
    ("!=", Operator::NotEqual, 3),
    ("<=", Operator::AtMost, 3),
    (">=", Operator::AtLeast, 3),
    ("<", Operator::Less, 3),
    (">", Operator::Greater, 3),
    ("in", Operator::In, 3),
    ("+", Operator::Add, 4),
    ("-", Operator::Subtract, 4),
    ("??", Operator::Default, 5),
];

impl Operator {
    pub(crate) fn symbol(self) -> &'static str {
        OPERATORS.iter().find(|(_, operator, _)| *operator == self).map_or("", |(symbol, ..)| symbol)
    }
}

#[derive(Debug)]
pub(crate) struct Malformed {
    pub(crate) span: Span,
    pub(crate) message: String,
    pub(crate) help: String,
}

/// Whether a character may be part of a name.
pub(crate) fn in_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-')
}

/// Parses a whole text as an expression, which may stand in `{{ }}`. `place` finds an offset in the file.
pub(crate) fn expression(text: &str, place: &dyn Fn(usize) -> usize) -> Result<Term, Malformed> {
    if text.trim_start().starts_with("{{") {
        return template(text.trim_end(), place);
    }
    let mut parser = Parser { text, at: 0, place, depth: 0, deepest: 0 };
    let term = parser.term(0)?;
    if parser.rest().is_empty() { Ok(term) } else { Err(parser.expected("an operator")) }
}

/// Parses text with `{{ expression }}` in it. If that is all it holds, the term is the expression itself.
pub(crate) fn template(text: &str, place: &dyn Fn(usize) -> usize) -> Result<Term, Malformed> {
    let mut parser = Parser { text, at: 0, place, depth: 0, deepest: 0 };
    let mut parts = Vec::new();
    while parser.at < text.len() {
        let start = parser.at;
        parser.at = text[start..].find("{{").map_or(text.len(), |offset| start + offset);
        if parser.at > start {
            parts.push(parser.since(start, Form::Literal(text[start..parser.at].into())));
        } else {
            parser.at += 2;
            parts.push(parser.term(0)?);
            parser.expect("}}")?;
        }
    }
    Ok(match <[Term; 1]>::try_from(parts) {
        Ok([only]) => only,
        Err(parts) => parser.since(0, Form::Text(parts)),
    })
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    place: &'a dyn Fn(usize) -> usize,
    /// How deep the term being read lies, and how deep the deepest part of it lies so far.
    depth: usize,
    deepest: usize,
}

impl<'a> Parser<'a> {
    /// The text that is left, from its first token.
    fn rest(&self) -> &'a str {
        self.text[self.at..].trim_start()
    }

    /// Moves to the next token, and says where that is.
    fn start(&mut self) -> usize {
        self.at = self.text.len() - self.rest().len();
        self.at
    }

    fn word(&self) -> &'a str {
        let rest = self.rest();
        &rest[..rest.find(|c| !in_name(c)).unwrap_or(rest.len())]
    }

    fn sees(&self, token: &str) -> bool {
        if token == "in" { self.word() == token } else { self.rest().starts_with(token) }
    }

    fn eat(&mut self, token: &str) -> bool {
        let seen = self.sees(token);
        if seen {
            self.at = self.start() + token.len();
        }
        seen
    }

    fn expect(&mut self, token: &str) -> Result<(), Malformed> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn span(&self, start: usize) -> Span {
        // The end is placed by its last byte, since what follows it may lie on another line.
        let last = self.text.floor_char_boundary(self.at.saturating_sub(1)).max(start);
        (self.place)(start)..(self.place)(last) + self.at.saturating_sub(last)
    }

    fn since(&self, start: usize, form: Form) -> Term {
        Term { form, span: self.span(start) }
    }

    fn malformed(&self, start: usize, message: impl Into<String>, help: impl Into<String>) -> Malformed {
        Malformed { span: self.span(start), message: message.into(), help: help.into() }
    }

    fn expected(&mut self, what: &str) -> Malformed {
        let (start, rest) = (self.start(), self.rest());
        let found = &rest[..self.word().len().max(rest.ceil_char_boundary(1))];
        self.at += found.len();
        let help = match found {
            "=" => "compare with `==`",
            "and" | "or" | "not" | "&" => "the logical operators are `&&`, `||` and `!`",
            "|" => "there are no filters; `||` is or, and `??` gives a default",
            "" => "finish the expression",
            _ => {
                "write an expression such as `inputs.request`; for the braces themselves, write `{{ '{{' }}`"
            }
        };
        let found = if found.is_empty() { "the end".to_owned() } else { format!("`{found}`") };
        self.malformed(start, format!("expected {what}, found {found}"), help)
    }

    /// Notes that all that was read of this term now lies one level deeper.
    fn sink(&mut self) -> Result<(), Malformed> {
        self.deepest += 1;
        if self.deepest <= MAX_DEPTH {
            return Ok(());
        }
        let message = format!("this expression is nested deeper than the limit of {MAX_DEPTH}");
        Err(self.malformed(self.at, message, "name a part of it with `do: set`"))
    }

    /// A term whose operators all bind tighter than `floor`.
    fn term(&mut self, floor: u8) -> Result<Term, Malformed> {
        let outer = std::mem::replace(&mut self.deepest, self.depth);
        self.depth += 1;
        self.sink()?;
        let start = self.start();
        let mut left = self.operand()?;
        while let Some(&(symbol, operator, level)) =
            OPERATORS.iter().find(|(symbol, ..)| self.sees(symbol)).filter(|(.., level)| *level > floor)
        {
            self.eat(symbol);
            self.sink()?;
            let right = self.term(level)?;
            left = self.since(start, Form::Binary(operator, left.into(), right.into()));
        }
        self.depth -= 1;
        self.deepest = self.deepest.max(outer);
        Ok(left)
    }

    fn operand(&mut self) -> Result<Term, Malformed> {
        let start = self.start();
        let mut term = self.atom(start)?;
        loop {
            let form = if self.eat(".") {
                let (name, span) = self.name("a field's name")?;
                Form::Field(term.into(), name, span)
            } else if self.eat("[") {
                let at = self.term(0)?;
                self.expect("]")?;
                Form::Index(term.into(), at.into())
            } else {
                return Ok(term);
            };
            self.sink()?;
            term = self.since(start, form);
        }
    }

    fn atom(&mut self, start: usize) -> Result<Term, Malformed> {
        let form = if self.eat("(") {
            let inner = self.term(0)?;
            self.expect(")")?;
            inner.form
        } else if self.eat("!") {
            Form::Not(self.term(u8::MAX)?.into())
        } else if self.eat("-") {
            let zero = self.since(start, Form::Literal(0.into()));
            Form::Binary(Operator::Subtract, zero.into(), self.term(u8::MAX)?.into())
        } else if self.eat("[") {
            Form::List(self.until("]", |parser| parser.term(0))?)
        } else if self.eat("{") {
            Form::Object(self.until("}", |parser| {
                let (name, _) = parser.name("a field's name")?;
                parser.expect(":")?;
                Ok((name, parser.term(0)?))
            })?)
        } else if self.sees("\"") || self.sees("'") {
            Form::Literal(self.string(start)?.into())
        } else if self.rest().starts_with(|c: char| c.is_ascii_digit()) {
            Form::Literal(self.number(start)?)
        } else {
            match self.name("a value")?.0 {
                name if self.sees("(") => self.call(&name, start)?,
                name if name == "null" => Form::Literal(Value::Null),
                name => name.parse().map_or(Form::Name(name), |truth: bool| Form::Literal(truth.into())),
            }
        };
        Ok(self.since(start, form))
    }

    fn name(&mut self, what: &str) -> Result<(String, Span), Malformed> {
        let (start, word) = (self.start(), self.word());
        if word.is_empty() {
            return Err(self.expected(what));
        }
        self.at += word.len();
        Ok((word.to_owned(), self.span(start)))
    }

    /// Elements between commas, up to a closing bracket.
    fn until<T>(
        &mut self,
        close: &str,
        element: impl Fn(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        let mut elements = Vec::new();
        while !self.eat(close) {
            elements.push(element(self)?);
            if !self.eat(",") && !self.sees(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(elements)
    }

    fn call(&mut self, name: &str, start: usize) -> Result<Form, Malformed> {
        const FUNCTIONS: [&str; 5] = ["len", "unique", "bullets", "all", "any"];
        if !FUNCTIONS.contains(&name) {
            return Err(self.malformed(
                start,
                format!("there is no function `{name}`"),
                suggest(name, FUNCTIONS),
            ));
        }
        self.eat("(");
        let mut arguments = self.until(")", |parser| parser.term(0))?.into_iter().map(Box::new);
        match (name, arguments.next(), arguments.next(), arguments.next()) {
            ("len", Some(of), None, _) => Ok(Form::Len(of)),
            ("unique", Some(of), None, _) => Ok(Form::Unique(of)),
            ("bullets", Some(list), Some(heading), None) => Ok(Form::Bullets(list, heading)),
            ("all" | "any", Some(list), Some(condition), None) => {
                Ok(Form::Quantified { all: name == "all", list, condition })
            }
            _ => {
                let rest = match name {
                    "all" | "any" => ", CONDITION",
                    "bullets" => ", HEADING",
                    _ => "",
                };
                let message = format!("`{name}` has the wrong number of arguments");
                Err(self.malformed(start, message, format!("write `{name}(LIST{rest})`")))
            }
        }
    }

    fn number(&mut self, start: usize) -> Result<Value, Malformed> {
        let rest = self.rest();
        let digits = &rest[..rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len())];
        self.at += digits.len();
        digits
            .parse()
            .map_err(|_| self.malformed(start, format!("`{digits}` is not a number"), "put text in quotes"))
    }

    fn string(&mut self, start: usize) -> Result<String, Malformed> {
        let mut chars = self.rest().chars();
        let quote = chars.next();
        let mut text = String::new();
        loop {
            let next = chars.next();
            self.at = self.text.len() - chars.as_str().len();
            text.push(match next {
                None => {
                    return Err(self.malformed(
                        start,
                        "this string is never closed",
                        "add the closing quote",
                    ));
                }
                _ if next == quote => return Ok(text),
                Some('\\') => match chars.next() {
                    Some('n') => '\n',
                    Some('t') => '\t',
                    Some(c @ ('\\' | '"' | '\'')) => c,
                    _ => {
                        return Err(self.malformed(
                            self.at - 1,
                            "unknown escape",
                            r"write `\\` for a backslash",
                        ));
                    }
                },
                Some(c) => c,
            });
        }
    }
}
