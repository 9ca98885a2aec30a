//! The wall clock.

use std::time::SystemTime;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use pawl_core::Time;

/// The present.
pub fn now() -> Time {
    SystemTime::now().into()
}

/// A time on the user's clock, with the date unless it is today.
pub fn local_time(time: Time) -> String {
    let stamp = i64::try_from(time.0).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    let zoned = stamp.unwrap_or(Timestamp::MAX).to_zoned_datetime(TimeZone::system());
    zoned
        .strftime(if zoned.date() == ZonedDateTime::now().date() { "%H:%M:%S" } else { "%Y-%m-%d %H:%M:%S" })
        .to_string()
}
