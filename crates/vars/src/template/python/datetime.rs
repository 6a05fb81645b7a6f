//! `datetime`, `date` and `timedelta`.

use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ZonedDateTime, civil};

use super::{Args, Data, Object, Operator, float_to_int};
use crate::template::error::{Fault, Outcome, fail};
use crate::value::zone;

pub const METHODS: &[&str] =
    &["strftime", "isoformat", "timestamp", "date", "weekday", "isoweekday", "replace", "ctime"];

const MICROSECONDS_A_DAY: i128 = 86_400_000_000;

#[derive(Clone, Copy)]
pub struct DateTime {
    civil: civil::DateTime,
    /// Python's naive times have none.
    offset: Option<Offset>,
    date_only: bool,
}

impl DateTime {
    fn naive(civil: civil::DateTime) -> Self {
        Self { civil, offset: None, date_only: false }
    }

    pub fn local(instant: Timestamp) -> Self {
        Self::naive(instant.to_zoned_datetime(zone::local()).datetime())
    }

    pub fn utc(instant: Timestamp) -> Self {
        Self::naive(instant.to_zoned_datetime(TimeZone::UTC).datetime())
    }

    /// `strptime`.
    pub fn parse(text: &str, format: &str) -> Outcome<Self> {
        let mismatch = |cause| {
            Fault::new(format!("time data '{text}' does not match format '{format}': {cause}"))
        };
        let (format, text) = for_parser(format, text);
        let fields = BrokenDownTime::parse(format, text).map_err(mismatch)?;
        let date = fields.to_date().or_else(|_| {
            let year = fields.year().unwrap_or(1900);
            civil::Date::new(year, fields.month().unwrap_or(1), fields.day().unwrap_or(1))
        });
        let time = if fields.hour().is_some() {
            fields.to_time()
        } else {
            let nanoseconds = fields.subsec_nanosecond().unwrap_or(0);
            civil::Time::new(
                0,
                fields.minute().unwrap_or(0),
                fields.second().unwrap_or(0),
                nanoseconds,
            )
        };
        let civil = date.map_err(mismatch)?.to_datetime(time.map_err(mismatch)?);
        Ok(Self { offset: fields.offset(), ..Self::naive(civil) })
    }

    pub fn type_name(&self) -> &'static str {
        if self.date_only { "date" } else { "datetime" }
    }

    fn zoned(&self) -> Outcome<ZonedDateTime> {
        let zone = self.offset.map_or_else(zone::local, TimeZone::fixed);
        self.civil.to_zoned_datetime(zone).map_err(Fault::new)
    }

    fn microsecond(&self) -> i32 {
        self.civil.subsec_nanosecond() / 1000
    }

    pub fn format(&self, format: &str) -> Outcome<String> {
        let format = respell(format, |letter| match letter {
            'f' => Some(format!("{:06}", self.microsecond())),
            'z' | 'Z' if self.offset.is_none() => Some(String::new()),
            _ => None,
        });
        strftime(&format, &self.zoned()?)
    }

    pub fn iso(&self, separator: &str) -> String {
        let mut text = self.civil.date().to_string();
        if !self.date_only {
            text += &format!("{separator}{}", self.civil.strftime("%H:%M:%S"));
            if self.microsecond() != 0 {
                text += &format!(".{:06}", self.microsecond());
            }
            if let Some(minutes) = self.offset.map(|offset| offset.seconds() / 60) {
                let sign = if minutes < 0 { '-' } else { '+' };
                text += &format!("{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60);
            }
        }
        text
    }

    fn fields(&self) -> [i32; 7] {
        let it = self.civil;
        let [month, day, hour, minute, second] =
            [it.month(), it.day(), it.hour(), it.minute(), it.second()].map(i32::from);
        [it.year().into(), month, day, hour, minute, second, self.microsecond()]
    }

    const FIELD_NAMES: [&'static str; 7] =
        ["year", "month", "day", "hour", "minute", "second", "microsecond"];

    pub fn repr(&self) -> String {
        let fields = self.fields();
        let shown = match fields.iter().rposition(|field| *field != 0) {
            _ if self.date_only => 3,
            last => last.map_or(5, |last| (last + 1).max(5)),
        };
        let numbers: Vec<String> = fields[..shown].iter().map(i32::to_string).collect();
        format!("datetime.{}({})", self.type_name(), numbers.join(", "))
    }

    pub fn attribute(&self, name: &str) -> Option<Data> {
        Some(self.fields()[Self::FIELD_NAMES.iter().position(|known| *known == name)?].into())
    }

    /// `None` if only one of the two has an offset.
    pub fn since(&self, earlier: &Self) -> Option<SignedDuration> {
        let shift = match (self.offset, earlier.offset) {
            (Some(late), Some(early)) => late.seconds() - early.seconds(),
            (None, None) => 0,
            _ => return None,
        };
        Some(self.civil.duration_since(earlier.civil) - SignedDuration::from_secs(shift.into()))
    }

    pub fn call(&self, name: &str, mut args: Args) -> Outcome<Data> {
        let weekday = i32::from(self.civil.weekday().to_monday_zero_offset());
        Ok(match name {
            "strftime" => self.format(args.single("format")?.text()?)?.into(),
            "ctime" => self.format("%a %b %e %H:%M:%S %Y")?.into(),
            "isoformat" => {
                let [separator, precision] = args.bind(["sep", "timespec"])?;
                let civil = match precision.text_or("auto")?.as_str() {
                    "auto" => self.civil,
                    "seconds" => {
                        self.civil.with().subsec_nanosecond(0).build().map_err(Fault::new)?
                    }
                    other => fail!("muster does not support timespec='{other}'"),
                };
                Self { civil, ..*self }.iso(&separator.text_or("T")?).into()
            }
            "timestamp" => (self.zoned()?.timestamp().as_microsecond() as f64 / 1e6).into(),
            "date" => {
                Self { civil: self.civil.start_of_day(), offset: None, date_only: true }.into()
            }
            "weekday" => weekday.into(),
            "isoweekday" => (weekday + 1).into(),
            _ => {
                let offset = if args.remove("tzinfo").is_some() { None } else { self.offset };
                let mut fields = self.fields();
                for (field, given) in fields.iter_mut().zip(args.bind(Self::FIELD_NAMES)?) {
                    *field = given.int((*field).into())?.clamp(-1, 1_000_000) as i32;
                }
                let [month, day, hour, minute, second] =
                    [1, 2, 3, 4, 5].map(|it| fields[it].min(99) as i8);
                let year = fields[0].min(10_000) as i16;
                let civil =
                    civil::DateTime::new(year, month, day, hour, minute, second, fields[6] * 1000);
                Self { civil: civil.map_err(Fault::new)?, offset, ..*self }.into()
            }
        })
    }
}

/// Replaces the directives for which `replacement` has an answer.
fn respell(format: &str, replacement: impl Fn(char) -> Option<String>) -> String {
    let (mut out, mut characters) = (String::new(), format.chars());
    while let Some(character) = characters.next() {
        match (character == '%').then(|| characters.next()).flatten() {
            Some(letter) => out += &replacement(letter).unwrap_or_else(|| format!("%{letter}")),
            None => out.push(character),
        }
    }
    out
}

/// Python's `%z` also reads `Z` and `+01:00`, and its `%Z` reads a name for UTC.
fn for_parser(format: &str, text: &str) -> (String, String) {
    let text = match text.strip_suffix('Z').filter(|_| format.ends_with("%z")) {
        Some(rest) => format!("{rest}+0000"),
        None => text.to_owned(),
    };
    let has_colon = text.rsplit(['+', '-']).next().is_some_and(|zone| zone.get(2..3) == Some(":"));
    let format = respell(format, |letter| match letter {
        'z' if has_colon => Some("%:z".into()),
        'Z' => Some(if text.contains("GMT") { "GMT" } else { "UTC" }.into()),
        _ => None,
    });
    (format, text)
}

/// The C library's `strftime`, in the C locale.
pub fn strftime(format: &str, time: &ZonedDateTime) -> Outcome<String> {
    let format = respell(format, |letter| "fNQ".contains(letter).then(|| format!("%%{letter}")));
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    BrokenDownTime::from(time).to_string_with_config(&config, format).map_err(Fault::new)
}

pub fn delta_attribute(delta: SignedDuration, name: &str) -> Option<Data> {
    let within_day = delta.as_micros().rem_euclid(MICROSECONDS_A_DAY);
    Some(Data::Int(match name {
        "days" => delta.as_micros().div_euclid(MICROSECONDS_A_DAY),
        "seconds" => within_day / 1_000_000,
        "microseconds" => within_day % 1_000_000,
        _ => return None,
    }))
}

pub fn show_delta(delta: SignedDuration) -> String {
    let total = delta.as_micros();
    let (days, within_day) =
        (total.div_euclid(MICROSECONDS_A_DAY), total.rem_euclid(MICROSECONDS_A_DAY));
    let (seconds, fraction) = (within_day / 1_000_000, within_day % 1_000_000);
    let days = match days {
        0 => String::new(),
        1 | -1 => format!("{days} day, "),
        _ => format!("{days} days, "),
    };
    let fraction = if fraction == 0 { String::new() } else { format!(".{fraction:06}") };
    format!("{days}{}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// `None` if the operator does not apply to these two.
pub fn arithmetic(operator: Operator, left: &Data, right: &Data) -> Option<Outcome<Data>> {
    use Object::{DateTime as Time, TimeDelta as Delta};
    use Operator::{Add, Divide, FloorDivide, Multiply, Subtract};
    let length = |delta: &SignedDuration| Data::Int(delta.as_micros());
    let moved = |time: &DateTime, civil: Result<_, jiff::Error>| {
        civil.map(|civil| DateTime { civil, ..*time }.into()).map_err(Fault::new)
    };
    let microseconds = match (operator, left.object(), right.object()) {
        (Subtract, Some(Time(late)), Some(Time(early))) => {
            return Some(Ok(Delta(late.since(early)?).into()));
        }
        (Subtract, Some(Time(time)), Some(Delta(by))) => {
            return Some(moved(time, time.civil.checked_sub(*by)));
        }
        (Add, Some(Time(time)), Some(Delta(by))) | (Add, Some(Delta(by)), Some(Time(time))) => {
            return Some(moved(time, time.civil.checked_add(*by)));
        }
        (Divide | FloorDivide, Some(Delta(left)), Some(Delta(right))) => {
            return Some(operator.apply(&length(left), &length(right)));
        }
        (Add | Subtract, Some(Delta(left)), Some(Delta(right))) => {
            operator.apply(&length(left), &length(right))
        }
        (Multiply | Divide | FloorDivide, Some(Delta(delta)), None) => {
            operator.apply(&length(delta), right)
        }
        (Multiply, None, Some(Delta(delta))) => operator.apply(left, &length(delta)),
        _ => return None,
    };
    Some(microseconds.and_then(|number| {
        let whole =
            number.as_int().map_or_else(|| float_to_int(number.float()?.round_ties_even()), Ok)?;
        let whole = i64::try_from(whole).map_err(|_| Fault::new("the time span is too long"))?;
        Ok(Delta(SignedDuration::from_micros(whole)).into())
    }))
}
