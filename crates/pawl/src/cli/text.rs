//! Styled text for a terminal.
//!
//! All that enters a [`Text`] has its control characters made visible, so that words from a user, a
//! model or a test can never move the cursor, recolour a line or reorder what an approver reads.

use std::fmt::{self, Display};
use std::ops::Add;

use anstyle::{AnsiColor, Style};
use pawl_engine::words::{Tone, visible};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Text(String);

impl Text {
    /// Defects with their source lines. Their renderer makes control characters visible itself.
    pub(crate) fn defects(defects: &pawl_graph::Defects) -> Self {
        Self(defects.render(true))
    }

    fn styled(style: Style, words: impl Display) -> Self {
        Self(format!("{style}{}{style:#}", Self::from(words.to_string())))
    }
}

impl<T: AsRef<str>> From<T> for Text {
    fn from(words: T) -> Self {
        Self(visible(words.as_ref()))
    }
}

impl<T: Into<Text>> Add<T> for Text {
    type Output = Self;

    fn add(self, more: T) -> Self {
        Self(self.0 + &more.into().0)
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(crate) fn bold(words: impl Display) -> Text {
    Text::styled(Style::new().bold(), words)
}

pub(crate) fn dim(words: impl Display) -> Text {
    Text::styled(Style::new().dimmed(), words)
}

pub(crate) fn good(words: impl Display) -> Text {
    Text::styled(AnsiColor::Green.on_default(), words)
}

pub(crate) fn bad(words: impl Display) -> Text {
    Text::styled(AnsiColor::Red.on_default(), words)
}

/// For what needs a second look.
pub(crate) fn caution(words: impl Display) -> Text {
    Text::styled(AnsiColor::Yellow.on_default(), words)
}

/// For what the user can type.
pub(crate) fn command(words: impl Display) -> Text {
    Text::styled(AnsiColor::Cyan.on_default(), words)
}

pub(crate) fn toned(tone: Tone, words: impl Display) -> Text {
    match tone {
        Tone::Good => good(words),
        Tone::Caution => caution(words),
        Tone::Bad => bad(words),
        Tone::Quiet => dim(words),
    }
}
