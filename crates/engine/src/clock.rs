//! The wall clock.

use std::time::{SystemTime, UNIX_EPOCH};

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use pawl_core::Time;

/// The present.
pub fn now() -> Time {
    let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Time(since.as_millis().try_into().unwrap_or(u64::MAX))
}

/// A time on the user's clock, with the date unless it is today.
pub fn local_time(time: Time) -> String {
    let stamp = i64::try_from(time.0).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    let zoned = stamp.unwrap_or(Timestamp::MAX).to_zoned_datetime(TimeZone::system());
    zoned
        .strftime(if zoned.date() == ZonedDateTime::now().date() { "%H:%M:%S" } else { "%Y-%m-%d %H:%M:%S" })
        .to_string()
}
