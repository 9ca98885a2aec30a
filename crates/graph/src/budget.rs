//! Limits on what a run may spend, and lengths of time as people write them.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{suggest, yaml};

/// What a run may spend. An absent figure is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// Model calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "dollars")]
    pub usd: Option<f64>,
    /// Working time: waiting for a person or a quota is free.
    #[serde(skip_serializing_if = "Option::is_none", with = "duration")]
    pub time: Option<Duration>,
    /// Retries and rounds after a fault or a refusal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeats: Option<u64>,
}

impl Budget {
    pub(crate) const KEYS: [&str; 5] = ["calls", "tokens", "usd", "time", "repeats"];

    /// The lower of each pair of limits.
    #[must_use]
    pub fn lowest(self, other: Self) -> Self {
        fn low<T: PartialOrd>(a: Option<T>, b: Option<T>) -> Option<T> {
            [a, b].into_iter().flatten().reduce(|a, b| if b < a { b } else { a })
        }
        Self {
            calls: low(self.calls, other.calls),
            tokens: low(self.tokens, other.tokens),
            usd: low(self.usd, other.usd),
            time: low(self.time, other.time),
            repeats: low(self.repeats, other.repeats),
        }
    }

    /// These limits, and those of `other` that it does not set.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            calls: self.calls.or(other.calls),
            tokens: self.tokens.or(other.tokens),
            usd: self.usd.or(other.usd),
            time: self.time.or(other.time),
            repeats: self.repeats.or(other.repeats),
        }
    }
}

/// Reads one `KEY=VALUE`.
impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((key, value)) = text.split_once('=').filter(|(_, value)| !value.trim().is_empty()) else {
            return Err("expected KEY=VALUE, such as calls=20".to_owned());
        };
        if !Self::KEYS.contains(&key) {
            return Err(format!("`{key}` is not a budget; {}", suggest(key, Self::KEYS)));
        }
        yaml::from_str("", &format!("{key}: {value}"))
            .map_err(|defects| defects.0.into_iter().map(|defect| defect.message).collect())
    }
}

fn dollars<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    match Option::<f64>::deserialize(deserializer)? {
        Some(usd) if usd < 0.0 => Err(serde::de::Error::custom("`usd` cannot be negative")),
        usd => Ok(usd),
    }
}

/// Lengths of time such as `90s`, `10m` and `1h30m`. Use it as `#[serde(with)]` on an `Option<Duration>`.
pub mod duration {
    use std::time::Duration;

    use jiff::{Span, SpanRelativeTo};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    const UNITS: [(&str, u64); 5] =
        [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
    /// Ten years, so that adding one to a clock cannot overflow.
    const LONGEST: Duration = Duration::from_hours(3650 * 24);

    /// Reads a length of time.
    pub fn parse(text: &str) -> Result<Duration, String> {
        let days = SpanRelativeTo::days_are_24_hours();
        let length = text.trim().parse::<Span>().and_then(|span| span.to_duration(days)?.try_into());
        match length {
            Ok(length) if length <= LONGEST => Ok(length),
            Ok(_) => Err(format!("`{text}` is longer than the limit of ten years")),
            Err(_) => Err(format!("`{text}` is not a length of time, such as 90s, 10m or 1h30m")),
        }
    }

    /// Writes a length of time in the largest unit that loses nothing.
    pub fn format(duration: Duration) -> String {
        let milliseconds = duration.as_millis();
        let fits =
            |(_, scale): &(&str, u64)| milliseconds > 0 && milliseconds.is_multiple_of((*scale).into());
        let (unit, scale) = UNITS.into_iter().find(fits).unwrap_or(("s", 1000));
        format!("{}{unit}", milliseconds / u128::from(scale))
    }

    /// For serde.
    pub fn serialize<S: Serializer>(duration: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
        duration.map(format).serialize(serializer)
    }

    /// For serde.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
        /// Failing inside a newtype lets the reader point at the value rather than at its map.
        #[derive(Deserialize)]
        #[serde(try_from = "String")]
        struct Written(Duration);

        impl TryFrom<String> for Written {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                parse(&text).map(Self)
            }
        }

        Ok(Option::<Written>::deserialize(deserializer)?.map(|written| written.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_back_as_they_are_written() {
        for (text, written) in
            [("90s", "90s"), ("1h30m", "90m"), ("1.5 s", "1500ms"), ("0s", "0s"), ("24h", "1d")]
        {
            assert_eq!(duration::parse(text).map(duration::format).as_deref(), Ok(written));
        }
        for text in ["", "90", "m", "-1s", "5 parsecs", "1s2", "99999999999d", "infs"] {
            assert!(duration::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn the_lowest_of_each_limit_counts() {
        let budget = ["calls=20", "usd=0.50", "calls=5", "time=10m"]
            .map(|text| text.parse::<Budget>().unwrap())
            .into_iter()
            .fold(Budget::default(), Budget::lowest);
        assert_eq!(serde_json::to_string(&budget).unwrap(), r#"{"calls":5,"usd":0.5,"time":"10m"}"#);
    }

    #[test]
    fn a_bad_limit_names_its_cause() {
        let error = |text: &str| text.parse::<Budget>().unwrap_err();
        assert_eq!(error("call=1"), "`call` is not a budget; did you mean `calls`?");
        assert_eq!(error("calls=many"), "expected a whole number, found `many`");
        assert_eq!(error("usd=-1"), "`usd` cannot be negative");
        assert_eq!(error("calls="), "expected KEY=VALUE, such as calls=20");
    }
}
