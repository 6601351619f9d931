//! A plugin's JSON Schemas. They are checked on the host, where no limit of the sandbox applies, and a few lines of schema
//! can ask for endless work. So each look at the value is counted, and a check that looks too often is given up.

use anyhow::{Result, anyhow};
use jsonschema::json::{Array, Json, Node, NodeIdentity, Object, SerdeJson, unique};
use jsonschema::{JsonType, PatternOptions, Validator};
use serde_json::{Map, Number, Value};
use std::borrow::Cow;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// Ordinary schemas take a few steps for each value, and a value is at least two bytes.
const STEPS: usize = 1 << 20;
const STEPS_PER_BYTE: usize = 16;
/// For the compiled patterns of one manifest, and for any one of them.
const ALL_PATTERN_BYTES: usize = 64 << 20;
const PATTERN_BYTES: usize = 10 << 20;
/// Matching a byte against this much of a compiled pattern costs a step.
const PATTERN_BYTES_PER_STEP: usize = 16 << 10;

pub struct Schema {
    validator: Validator<Counted>,
    /// No pattern of it is larger.
    pattern_bytes: usize,
}

thread_local! {
    static STEPS_LEFT: Cell<usize> = const { Cell::new(0) };
    static PATTERN_COST: Cell<usize> = const { Cell::new(0) };
}

fn patterns(schema: &Value) -> usize {
    let own = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        ("pattern", Value::String(_)) => 1,
        ("patternProperties", Value::Object(fields)) => fields.len() + patterns(value),
        _ => patterns(value),
    };
    match schema {
        Value::Object(fields) => fields.iter().map(own).sum(),
        Value::Array(items) => items.iter().map(patterns).sum(),
        _ => 0,
    }
}

/// How large each pattern among these schemas may be once it is compiled.
pub fn pattern_room<'a>(schemas: impl Iterator<Item = &'a Value>) -> usize {
    (ALL_PATTERN_BYTES / schemas.map(patterns).sum::<usize>().max(1)).min(PATTERN_BYTES)
}

impl Schema {
    pub fn new(schema: &Value, pattern_room: usize) -> Result<Self> {
        let mut pattern_bytes = pattern_room.min(PATTERN_BYTES_PER_STEP);
        loop {
            // The engine that cannot backtrack. It does not tell a pattern's size, so that is found by trying.
            let engine = PatternOptions::regex().size_limit(pattern_bytes).dfa_size_limit(pattern_room);
            match jsonschema::options_for::<Counted>().with_pattern_options(engine).build(schema) {
                Ok(validator) => return Ok(Self { validator, pattern_bytes }),
                Err(_) if pattern_bytes < pattern_room => pattern_bytes = pattern_room.min(pattern_bytes * 4),
                Err(error) => return Err(anyhow!("its schema is invalid: {error}")),
            }
        }
    }

    /// What is wrong with `value`, with the place in it. `bytes` is its size as text.
    pub fn complaint(&self, value: &Value, bytes: usize) -> Option<String> {
        match self.within(STEPS + bytes * STEPS_PER_BYTE, || self.validator.is_valid(Watched(value))) {
            Some(true) => return None,
            Some(false) => {}
            None => return Some("the check against its schema takes too many steps; simplify the schema".into()),
        }
        // Each step of an explanation takes memory too.
        let Some(Err(error)) = self.within(STEPS / 4, || self.validator.validate(Watched(value))) else {
            return Some("its schema does not allow this value".into());
        };
        let (place, long) = (error.instance_path().to_string(), error.to_string());
        let what = if long.len() > 300 { error.masked().to_string() } else { long };
        Some(if place.is_empty() { what } else { format!("{}: {what}", &place[1..]) })
    }

    fn within<T>(&self, steps: usize, check: impl FnOnce() -> T) -> Option<T> {
        STEPS_LEFT.set(steps);
        PATTERN_COST.set(self.pattern_bytes.div_ceil(PATTERN_BYTES_PER_STEP));
        let checked = catch_unwind(AssertUnwindSafe(check)).ok();
        STEPS_LEFT.set(usize::MAX);
        checked
    }
}

/// The validator has no way to be stopped, so it is unwound.
fn spend(steps: usize) {
    match STEPS_LEFT.get().checked_sub(steps) {
        Some(left) => STEPS_LEFT.set(left),
        None => resume_unwind(Box::new(())),
    }
}

/// For text that a pattern may be matched against.
fn spend_on(text: &str) -> &str {
    spend(1 + text.len().saturating_mul(PATTERN_COST.get()));
    text
}

struct Counted;

struct Watched<'a, T: ?Sized = Value>(&'a T);

impl Clone for Watched<'_> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

impl<'a, T: ?Sized> Watched<'a, T> {
    fn look(&self) -> &'a T {
        spend(1);
        self.0
    }
}

/// Roughly what comparing or copying all of `value` costs.
fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / 64,
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => fields.iter().map(|(key, value)| key.len() / 64 + weight(value)).sum(),
        _ => 0,
    }
}

impl Json for Counted {
    type Node<'a> = Watched<'a>;
    type PreparedKey = String;
    type StringBuffer = ();
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.into()
    }

    fn with_string_node<T>(buffer: &mut (), text: &str, check: impl FnOnce(Watched<'_>) -> T) -> T {
        SerdeJson::with_string_node(buffer, text, |value| check(Watched(value)))
    }
}

impl<'a> Node<'a, Counted> for Watched<'a> {
    type Object = Watched<'a, Map<String, Value>>;
    type Array = Watched<'a, [Value]>;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self::Object> {
        self.look().as_object().map(Watched)
    }

    fn as_array(&self) -> Option<Self::Array> {
        self.look().as_array().map(|items| Watched(&items[..]))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.look().as_str().map(|text| spend_on(text).into())
    }

    fn is_string(&self) -> bool {
        self.look().is_string()
    }

    fn string_length(&self) -> Option<u64> {
        self.look().as_str().inspect(|_| spend(weight(self.0))).map(|text| text.chars().count() as u64)
    }

    fn as_number(&self) -> Option<&'a Number> {
        self.look().as_number()
    }

    fn as_boolean(&self) -> Option<bool> {
        self.look().as_bool()
    }

    fn is_null(&self) -> bool {
        self.look().is_null()
    }

    fn json_type(&self) -> JsonType {
        Node::<SerdeJson>::json_type(&self.look())
    }

    fn equals_value(&self, expected: &Value) -> bool {
        spend(weight(expected));
        Node::<SerdeJson>::equals_value(&self.0, expected)
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Borrowed(self.look())
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Node::<SerdeJson>::identity(&self.look())
    }
}

impl<'a> Object<'a, Counted> for Watched<'a, Map<String, Value>> {
    type Node = Watched<'a>;
    type MemberName = &'a str;
    type MembersIter = std::iter::Map<serde_json::map::Iter<'a>, fn((&'a String, &'a Value)) -> (&'a str, Watched<'a>)>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn get(&self, key: &String) -> Option<Watched<'a>> {
        Object::<SerdeJson>::get(&self.look(), key).map(Watched)
    }

    fn members(&self) -> Self::MembersIter {
        self.0.iter().map(|(key, value)| (spend_on(key), Watched(value)))
    }
}

impl<'a> Array<'a, Counted> for Watched<'a, [Value]> {
    type Node = Watched<'a>;
    type ElementsIter = std::iter::Map<std::slice::Iter<'a, Value>, fn(&'a Value) -> Watched<'a>>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn elements(&self) -> Self::ElementsIter {
        self.0.iter().map(|item| Watched(Watched(item).look()))
    }

    fn is_unique(&self) -> bool {
        spend(self.0.iter().map(weight).sum());
        unique::is_unique(self.0)
    }
}
