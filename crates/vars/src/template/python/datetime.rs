//! `datetime`, `date`, `time` and `timezone`.

use std::rc::Rc;

use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ZonedDateTime, civil};

use super::object::Record;
use super::time_format::{for_parser, respell, strftime};
use super::timedelta::{self, MICROSECONDS_A_DAY};
use super::{Args, Data, Object, Param};
use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::external;
use crate::value::zone;

const COMMON_METHODS: &str = "strftime isoformat replace";
const DATE_METHODS: &str = "ctime weekday isoweekday isocalendar timetuple toordinal today \
                            fromtimestamp fromisoformat fromordinal";
const DATETIME_METHODS: &str = "timestamp date time timetz astimezone utcoffset tzname dst now \
                                utcnow utcfromtimestamp strptime";
const FIELD_NAMES: [&str; 7] = ["year", "month", "day", "hour", "minute", "second", "microsecond"];
const FIRST_DAY: civil::Date = civil::date(1, 1, 1);

static ISO_CALENDAR: Record =
    Record { class: "datetime.IsoCalendarDate", fields: "year week weekday" };
static STRUCT_TIME: Record = Record {
    class: "time.struct_time",
    fields: "tm_year tm_mon tm_mday tm_hour tm_min tm_sec tm_wday tm_yday tm_isdst",
};

#[derive(Clone)]
pub struct DateTime {
    civil: civil::DateTime,
    /// Python's naive times have none.
    zone: Option<Zone>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Date,
    DateTime,
    Time,
}

#[derive(Clone)]
pub struct Zone {
    pub offset: Offset,
    name: Option<Rc<str>>,
}

impl Zone {
    fn fixed(offset: Offset) -> Self {
        Self { offset, name: None }
    }

    fn spelt(&self) -> String {
        let minutes = self.offset.seconds() / 60;
        let sign = if minutes < 0 { '-' } else { '+' };
        format!("{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60)
    }

    fn delta(&self) -> SignedDuration {
        SignedDuration::from_secs(self.offset.seconds().into())
    }

    pub fn name(&self) -> String {
        match &self.name {
            Some(name) => name.to_string(),
            None if self.offset == Offset::UTC => "UTC".into(),
            None => format!("UTC{}", self.spelt()),
        }
    }

    pub fn repr(&self) -> String {
        match (&self.name, timedelta::repr(self.delta())) {
            (Some(name), delta) => format!("datetime.timezone({delta}, '{name}')"),
            (None, _) if self.offset == Offset::UTC => "datetime.timezone.utc".into(),
            (None, delta) => format!("datetime.timezone({delta})"),
        }
    }

    pub fn attribute(&self, name: &str) -> Option<Data> {
        (name == "utc").then(|| Object::Zone(Self::fixed(Offset::UTC)).into())
    }

    fn given(parameter: Param) -> Outcome<Option<Self>> {
        let zone = |value: Data| match value.object() {
            Some(Object::Zone(zone)) => Ok(zone.clone()),
            _ => Err(value.unexpected("a time zone")),
        };
        parameter.get().map(zone).transpose()
    }
}

impl DateTime {
    fn naive(civil: civil::DateTime) -> Self {
        Self { civil, zone: None, kind: Kind::DateTime }
    }

    pub fn local(instant: Timestamp) -> Self {
        Self::naive(instant.to_zoned_datetime(zone::local()).datetime())
    }

    pub fn utc(instant: Timestamp) -> Self {
        Self::naive(instant.to_zoned_datetime(TimeZone::UTC).datetime())
    }

    pub fn aware_utc(instant: Timestamp) -> Self {
        Self::at(instant, Some(Zone::fixed(Offset::UTC)))
    }

    /// With no zone, the naive local time.
    fn at(instant: Timestamp, zone: Option<Zone>) -> Self {
        let Some(zone) = zone else { return Self::local(instant) };
        let civil = instant.to_zoned_datetime(TimeZone::fixed(zone.offset)).datetime();
        Self { zone: Some(zone), ..Self::naive(civil) }
    }

    /// A date, or a date and time, in the form of ISO 8601.
    pub fn from_iso(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        Some(Self {
            civil: pieces.date().to_datetime(pieces.time().unwrap_or_default()),
            zone: pieces.to_numeric_offset().map(Zone::fixed),
            kind: if pieces.time().is_some() { Kind::DateTime } else { Kind::Date },
        })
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
        Ok(Self { zone: fields.offset().map(Zone::fixed), ..Self::naive(civil) })
    }

    fn of_kind(&self, kind: Kind) -> Self {
        match kind {
            Kind::Date => Self { civil: self.civil.start_of_day(), zone: None, kind },
            Kind::DateTime => Self { kind, ..self.clone() },
            Kind::Time => {
                let civil = civil::date(1900, 1, 1).to_datetime(self.civil.time());
                Self { civil, kind, ..self.clone() }
            }
        }
    }

    pub fn has_date(&self) -> bool {
        self.kind != Kind::Time
    }

    pub fn type_name(&self) -> &'static str {
        ["date", "datetime", "time"][self.kind as usize]
    }

    pub fn has_method(&self, name: &str) -> bool {
        let lists: &[&str] = match self.kind {
            Kind::Time => &[COMMON_METHODS],
            Kind::Date => &[COMMON_METHODS, DATE_METHODS],
            Kind::DateTime => &[COMMON_METHODS, DATE_METHODS, DATETIME_METHODS],
        };
        lists.iter().flat_map(|names| names.split(' ')).any(|known| known == name)
    }

    fn zoned(&self) -> Outcome<ZonedDateTime> {
        let zone = self.zone.as_ref().map_or_else(zone::local, |it| TimeZone::fixed(it.offset));
        self.civil.to_zoned_datetime(zone).map_err(Fault::new)
    }

    fn microsecond(&self) -> i32 {
        self.civil.subsec_nanosecond() / 1000
    }

    pub fn format(&self, format: &str) -> Outcome<String> {
        let format = respell(format, |letter| match letter {
            'f' => Some(format!("{:06}", self.microsecond())),
            'Z' => Some(self.zone.as_ref().map(Zone::name).unwrap_or_default()),
            'z' if self.zone.is_none() => Some(String::new()),
            _ => None,
        });
        strftime(&format, &self.zoned()?)
    }

    pub fn iso(&self, separator: &str) -> String {
        self.iso_to(separator, if self.microsecond() == 0 { "00:00:00".len() } else { usize::MAX })
    }

    /// With the time of day cut off after `length` characters.
    fn iso_to(&self, separator: &str, length: usize) -> String {
        let mut time = format!("{}.{:06}", self.civil.strftime("%H:%M:%S"), self.microsecond());
        time.truncate(length);
        time.extend(self.zone.as_ref().map(Zone::spelt));
        match self.kind {
            Kind::Date => self.civil.date().to_string(),
            Kind::DateTime => format!("{}{separator}{time}", self.civil.date()),
            Kind::Time => time,
        }
    }

    fn fields(&self) -> [i32; 7] {
        let it = self.civil;
        let [month, day, hour, minute, second] =
            [it.month(), it.day(), it.hour(), it.minute(), it.second()].map(i32::from);
        [it.year().into(), month, day, hour, minute, second, self.microsecond()]
    }

    /// Those of [`FIELD_NAMES`] that this kind has.
    fn own_fields(&self) -> std::ops::Range<usize> {
        [0..3, 0..7, 3..7][self.kind as usize].clone()
    }

    pub fn repr(&self) -> String {
        let (fields, own) = (self.fields(), self.own_fields());
        let needed = fields.iter().rposition(|field| *field != 0).map_or(0, |last| last + 1);
        let shown = &fields[own.start..needed.max(5).min(own.end)];
        let mut parts: Vec<String> = shown.iter().map(i32::to_string).collect();
        parts.extend(self.zone.as_ref().map(|zone| format!("tzinfo={}", zone.repr())));
        format!("datetime.{}({})", self.type_name(), parts.join(", "))
    }

    pub fn attribute(&self, name: &str) -> Option<Data> {
        match (name, self.kind) {
            ("tzinfo", Kind::DateTime | Kind::Time) => {
                Some(self.zone.clone().map(Object::Zone).into())
            }
            ("resolution", Kind::Date) => {
                Some(Object::TimeDelta(SignedDuration::from_hours(24)).into())
            }
            ("resolution", _) => Some(Object::TimeDelta(SignedDuration::from_micros(1)).into()),
            _ => {
                let index = self.own_fields().find(|index| FIELD_NAMES[*index] == name)?;
                Some(self.fields()[index].into())
            }
        }
    }

    /// `None` if the two are of different kinds, or only one has a zone.
    pub fn since(&self, earlier: &Self) -> Option<SignedDuration> {
        let shift = match (&self.zone, &earlier.zone) {
            _ if self.kind != earlier.kind => return None,
            (Some(late), Some(early)) => late.delta() - early.delta(),
            (None, None) => SignedDuration::ZERO,
            _ => return None,
        };
        Some(self.civil.duration_since(earlier.civil) - shift)
    }

    /// A date moves by whole days.
    pub fn moved(&self, mut by: SignedDuration, back: bool) -> Outcome<Data> {
        if self.kind == Kind::Date {
            by = SignedDuration::from_hours(
                24 * by.as_micros().div_euclid(MICROSECONDS_A_DAY) as i64,
            );
        }
        let civil = if back { self.civil.checked_sub(by) } else { self.civil.checked_add(by) };
        Ok(Self { civil: civil.map_err(Fault::new)?, ..self.clone() }.into())
    }

    /// `name` is one for which [`Self::has_method`] holds.
    pub fn call(&self, context: &Context, name: &str, args: Args) -> Outcome<Data> {
        let made = match name {
            "strftime" => return Ok(self.format(args.single("format")?.text()?)?.into()),
            "isoformat" => return self.iso_format(args),
            "replace" => self.replaced(args)?,
            "astimezone" => {
                let ([zone], instant) = (args.bind(["tz"])?, self.zoned()?.timestamp());
                let local = || {
                    let there = instant.to_zoned_datetime(zone::local());
                    let name = there.strftime("%Z").to_string();
                    Zone { offset: there.offset(), name: Some(name.into()) }
                };
                Self::at(instant, Some(Zone::given(zone)?.unwrap_or_else(local)))
            }
            "now" | "today" => {
                let [zone] = args.bind(["tz"])?;
                Self::at(external::now(context)?, Zone::given(zone)?)
            }
            "utcnow" => Self::utc(external::now(context)?),
            "fromtimestamp" => {
                let [seconds, zone] = args.bind(["timestamp", "tz"])?;
                Self::at(instant_of(seconds.required()?.float()?)?, Zone::given(zone)?)
            }
            "utcfromtimestamp" => Self::utc(instant_of(args.single("timestamp")?.float()?)?),
            "fromordinal" => {
                let days = args.single("ordinal")?.int()?.clamp(0, i32::MAX.into()) as i64;
                let since = SignedDuration::from_hours(24 * (days - 1));
                Self::naive(
                    civil::DateTime::from(FIRST_DAY).checked_add(since).map_err(Fault::new)?,
                )
            }
            "fromisoformat" => {
                let text = args.single("date_string")?.text()?.clone();
                let invalid = || Fault::new(format!("Invalid isoformat string: '{text}'"));
                Self::from_iso(&text).ok_or_else(invalid)?
            }
            "strptime" => {
                let [text, format] = args.bind(["date_string", "format"])?;
                Self::parse(&text.text()?, &format.text()?)?
            }
            _ => return args.none().and_then(|()| self.property(name)),
        };
        Ok(made.of_kind(self.kind).into())
    }

    /// What a method without arguments gives.
    fn property(&self, name: &str) -> Outcome<Data> {
        let weekday = i32::from(self.civil.weekday().to_monday_zero_offset());
        let record = |record, numbers: &[i32]| {
            Object::Record(record, Rc::new(numbers.iter().copied().map(Data::from).collect()))
                .into()
        };
        Ok(match name {
            "ctime" => self.format("%a %b %e %H:%M:%S %Y")?.into(),
            "timestamp" => (self.zoned()?.timestamp().as_microsecond() as f64 / 1e6).into(),
            "date" => self.of_kind(Kind::Date).into(),
            "time" => Self { zone: None, ..self.of_kind(Kind::Time) }.into(),
            "timetz" => self.of_kind(Kind::Time).into(),
            "weekday" => weekday.into(),
            "isoweekday" => (weekday + 1).into(),
            "isocalendar" => {
                let week = self.civil.iso_week_date();
                record(&ISO_CALENDAR, &[week.year().into(), week.week().into(), weekday + 1])
            }
            "timetuple" => {
                let rest = [weekday, self.civil.day_of_year().into(), -1];
                record(&STRUCT_TIME, &[&self.fields()[..6], &rest].concat())
            }
            "toordinal" => (self.civil.date().duration_since(FIRST_DAY).as_hours() / 24 + 1).into(),
            "utcoffset" => self.zone.as_ref().map(|zone| Object::TimeDelta(zone.delta())).into(),
            "tzname" => self.zone.as_ref().map(Zone::name).into(),
            // `dst`, which a fixed zone does not know.
            _ => Data::None,
        })
    }

    fn iso_format(&self, args: Args) -> Outcome<Data> {
        let [separator, precision] = args.bind(["sep", "timespec"])?;
        let separator = separator.text_or("T")?;
        let example = match precision.text_or("auto")?.as_str() {
            "auto" => return Ok(self.iso(&separator).into()),
            "hours" => "00",
            "minutes" => "00:00",
            "seconds" => "00:00:00",
            "milliseconds" => "00:00:00.000",
            "microseconds" => "00:00:00.000000",
            _ => fail!("Unknown timespec value"),
        };
        Ok(self.iso_to(&separator, example.len()).into())
    }

    fn replaced(&self, mut args: Args) -> Outcome<Self> {
        let changes_zone = args.keyword.iter().any(|(name, _)| name.as_str() == "tzinfo");
        let zone =
            if changes_zone { Zone::given(args.option("tzinfo"))? } else { self.zone.clone() };
        let mut fields = self.fields();
        for (index, given) in args.bind(FIELD_NAMES)?.into_iter().enumerate() {
            let Some(given) = given.given() else { continue };
            if !self.own_fields().contains(&index) {
                fail!("a {} has no {}", self.type_name(), FIELD_NAMES[index]);
            }
            fields[index] = given.int()?.clamp(-1, 1_000_000) as i32;
        }
        let [month, day, hour, minute, second] = [1, 2, 3, 4, 5].map(|it| fields[it].min(99) as i8);
        let Ok(year @ 1..) = i16::try_from(fields[0]) else { fail!("the year is out of range") };
        let civil = civil::DateTime::new(year, month, day, hour, minute, second, fields[6] * 1000);
        Ok(Self { civil: civil.map_err(Fault::new)?, zone, kind: self.kind })
    }
}

pub fn instant_of(seconds: f64) -> Outcome<Timestamp> {
    let microseconds = super::float_to_int((seconds * 1e6).round_ties_even())?;
    Timestamp::from_microsecond(microseconds.try_into().unwrap_or(i64::MAX)).map_err(Fault::new)
}
