//! A list to choose from, which goes away by itself once its question is over.
//!
//! `inquire` cannot do that: its prompts block until a key is pressed.

use std::io::{self, Write};
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use crossterm::{cursor, execute, terminal};

use super::text::{Text, command, dim};

/// How often it asks whether the question still stands.
const PATIENCE: Duration = Duration::from_millis(250);

/// The most choices that are in view at once.
const ROWS: usize = 12;

/// How a menu ended.
#[derive(Debug, PartialEq)]
pub(super) enum Picked {
    /// The choice at this place in the list.
    Choice(usize),
    /// By Escape, or because the question is over.
    Left,
    /// By Ctrl-C.
    Interrupted,
}

pub(super) struct Menu<'a> {
    /// Each choice, and what it does.
    choices: &'a [(&'a str, String)],
    /// Where the cursor rests while nothing that was typed names a choice.
    home: usize,
    at: usize,
    typed: String,
}

impl<'a> Menu<'a> {
    pub(super) fn new(choices: &'a [(&'a str, String)], home: usize) -> Self {
        Self { choices, home, at: home, typed: String::new() }
    }

    pub(super) fn ask(mut self, stands: impl Fn() -> bool) -> io::Result<Picked> {
        let mut screen = Screen::take()?;
        // Keys that were typed while the run was working answer nothing.
        while event::poll(Duration::ZERO)? {
            event::read()?;
        }
        loop {
            screen.draw(&self.lines())?;
            while !event::poll(PATIENCE)? {
                if !stands() {
                    return Ok(Picked::Left);
                }
            }
            if let Event::Key(key) = event::read()?
                && let Some(picked) = self.press(key)
            {
                return Ok(picked);
            }
        }
    }

    fn press(&mut self, key: KeyEvent) -> Option<Picked> {
        let count = self.choices.len();
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('c'), true) => return Some(Picked::Interrupted),
            (KeyCode::Esc, _) | (KeyCode::Char('d'), true) => return Some(Picked::Left),
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => return Some(Picked::Choice(self.at)),
            (KeyCode::Up, _) => (self.at, self.typed) = ((self.at + count - 1) % count, String::new()),
            (KeyCode::Down | KeyCode::Tab, _) => {
                (self.at, self.typed) = ((self.at + 1) % count, String::new())
            }
            (KeyCode::Backspace, _) => self.retype(|typed| _ = typed.pop()),
            (KeyCode::Char(letter), false) => self.retype(|typed| typed.push(letter)),
            _ => {}
        }
        None
    }

    fn retype(&mut self, edit: impl FnOnce(&mut String)) {
        edit(&mut self.typed);
        let find =
            |fits: fn(&str, &str) -> bool| self.choices.iter().position(|(name, _)| fits(name, &self.typed));
        let found = find(|name, typed| name == typed)
            .or(find(|name, typed| name.starts_with(typed)))
            .or(find(|name, typed| name.split(['(', ' ', ':']).any(|word| word.starts_with(typed))));
        self.at = found.filter(|_| !self.typed.is_empty()).unwrap_or(self.home);
    }

    fn lines(&self) -> Vec<Text> {
        let width = self.choices.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        let row = |(place, (name, meaning)): (usize, &(&str, String))| {
            let name = format!("{name:<width$}  ");
            (if place == self.at { command(format!("> {name}")) } else { format!("  {name}").into() })
                + dim(meaning)
        };
        let rows = self.choices.iter().enumerate().skip((self.at + 1).saturating_sub(ROWS)).take(ROWS);
        let head = Text::from("Your answer ") + dim("(↑↓ or type, then Enter)") + ": " + &self.typed;
        [head].into_iter().chain(rows.map(row)).collect()
    }
}

/// The terminal in raw mode. Dropping it wipes what was drawn.
struct Screen {
    drawn: u16,
}

impl Screen {
    fn take() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let screen = Self { drawn: 0 };
        // A line that wrapped could not be counted.
        execute!(io::stderr(), cursor::Hide, terminal::DisableLineWrap)?;
        Ok(screen)
    }

    fn draw(&mut self, lines: &[Text]) -> io::Result<()> {
        if self.drawn > 0 {
            execute!(
                io::stderr(),
                cursor::MoveUp(self.drawn),
                terminal::Clear(terminal::ClearType::FromCursorDown)
            )?;
        }
        self.drawn = u16::try_from(lines.len()).unwrap_or(u16::MAX);
        lines.iter().try_for_each(|line| write!(anstream::stderr(), "{line}\r\n"))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.draw(&[]);
        let _ = execute!(io::stderr(), terminal::EnableLineWrap, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typing_picks_a_choice_and_a_slip_picks_none() {
        let choices = ["approve-all", "approve", "back:write-test", "(show the diff)"]
            .map(|name| (name, String::new()));
        let after = |typed: &str| {
            let mut menu = Menu::new(&choices, 3);
            typed.chars().for_each(|letter| assert_eq!(menu.press(KeyCode::Char(letter).into()), None));
            menu.press(KeyCode::Enter.into())
        };
        let picked = ["", "a", "approve", "write", "diff", "apx"].map(after);
        assert_eq!(picked, [3, 0, 1, 2, 3, 3].map(|place| Some(Picked::Choice(place))));
    }
}
