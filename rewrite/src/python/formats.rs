//! Fills in a string: with `%`, `str.format`, `str.replace` or a template.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::traced::{Kind, Origin, Syntax, Traced};
use super::value::{Arguments, Value};

const LONGEST_TEXT: usize = 4 << 20;

/// The error is the value that could not be shown, if there is one.
pub type Filled<'t> = Result<Traced, Option<Value<'t>>>;

/// What stands in for a placeholder.
enum Piece<'t> {
    /// The first of its two characters.
    Escape,
    Unchanged,
    /// A value, with the format that Python's `format` takes.
    Value(Option<Value<'t>>, String),
}

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("a fixed pattern")
}

fn group(parts: &Captures, index: usize) -> Option<String> {
    parts.get(index).map(|part| String::from_utf8_lossy(part.as_bytes()).into_owned())
}

fn fill<'t>(
    text: &Traced,
    (placeholder, syntax): (&Regex, Option<Syntax>),
    mut piece: impl FnMut(&Captures) -> Piece<'t>,
) -> Filled<'t> {
    // The placeholders in a file that is read are out of sight.
    (!text.has(Kind::Included)).then_some(()).ok_or(None)?;
    let text = &syntax.into_iter().fold(text.clone(), Traced::passed_through);
    let (mut whole, mut done) = (Traced::default(), 0);
    for parts in placeholder.captures_iter(&text.bytes) {
        let range = parts.get(0).map_or(0..0, |all| all.range());
        let place = text.place_of(range.clone());
        whole.append(&text.slice(done..range.start));
        match piece(&parts) {
            Piece::Unchanged => whole.append(&text.slice(range.clone())),
            Piece::Escape => {
                whole.bytes.push(text.bytes[range.start]);
                whole.origins.push(Origin { range: place, kind: text.origins[range.start].kind });
            }
            Piece::Value(value, spec) => {
                whole.append(&value.as_ref().and_then(|it| shown(it, &spec, place)).ok_or(value)?)
            }
        }
        (whole.bytes.len() <= LONGEST_TEXT).then_some(()).ok_or(None)?;
        done = range.end;
    }
    whole.append(&text.slice(done..text.bytes.len()));
    Ok(whole)
}

fn entry<'t>(table: &Value<'t>, name: &str) -> Option<Value<'t>> {
    let Value::Dict(pairs) = table else { return Some(table.clone()).filter(|it| it.truth().is_none()) };
    pairs.iter().find(|(key, _)| key.string().is_some_and(|key| key == name)).map(|(_, value)| value.clone())
}

pub fn percent<'t>(text: &Traced, values: &Value<'t>) -> Filled<'t> {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"%(?:\(([^)]*)\))?[- ]*([\d.]*)[hlL]?([a-zA-Z%]?)"));
    let mut positional =
        if let Value::List(items) = values { items.to_vec() } else { vec![values.clone()] }.into_iter();
    fill(text, (&PLACEHOLDER, Some(Syntax::Percent)), |parts| {
        let (size, letter) = (group(parts, 2).unwrap_or_default(), group(parts, 3).unwrap_or_default());
        if letter == "%" {
            return Piece::Escape;
        }
        let value = group(parts, 1).map_or_else(|| positional.next(), |name| entry(values, &name));
        match (letter.as_str(), value) {
            ("", _) => Piece::Value(None, size),
            ("i" | "u", value) => Piece::Value(value, size + "d"),
            ("r", value) if value.as_ref().is_some_and(|it| it.float().is_some()) => Piece::Value(value, size),
            (letter, value) => Piece::Value(value, size + letter),
        }
    })
}

/// `str.format`. `attribute` gives what a dot in a field leads to.
pub fn braces<'t>(
    text: &Traced,
    arguments: &Arguments<'t>,
    attribute: impl Fn(Value<'t>, &str) -> Option<Value<'t>>,
) -> Filled<'t> {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\{\{|\}\}|\{([^{}!:]*)(?:!s)?(?::([^{}]*))?\}|[{}]"));
    let mut positional = arguments.positional.iter().cloned();
    fill(text, (&PLACEHOLDER, Some(Syntax::Braces)), |parts| {
        let Some(field) = group(parts, 1) else {
            return if parts[0].len() == 2 { Piece::Escape } else { Piece::Value(None, String::new()) };
        };
        let mut names = field.split('.');
        let first = match names.next().unwrap_or_default() {
            "" => positional.next(),
            name => arguments.get(name.parse().unwrap_or(usize::MAX), name),
        };
        let value = first.and_then(|first| names.try_fold(first, &attribute)).or_else(|| arguments.rest.clone());
        Piece::Value(value, group(parts, 2).unwrap_or_default())
    })
}

/// `string.Template`, and Jinja's and Mako's as long as they only name variables.
pub fn template<'t>(text: &Traced, method: &str, arguments: &Arguments<'t>) -> Filled<'t> {
    static DOLLAR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$(?:\$|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})"));
    static RENDERED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)\{\{\s*(\w+)\s*\}\}|\$\{\s*(\w+)\s*\}|\{[{%#]|\$\{|<%|^[ \t]*%"));
    let style = if method == "render" { (&*RENDERED, None) } else { (&*DOLLAR, Some(Syntax::Dollar)) };
    fill(text, style, |parts| {
        let name = group(parts, 1).or_else(|| group(parts, 2));
        let value = name.as_ref().and_then(|name| {
            let listed = || entry(arguments.positional.first()?, name);
            arguments.keyword(name).or_else(listed).or_else(|| arguments.rest.clone())
        });
        match value {
            _ if parts[0] == *b"$$" => Piece::Escape,
            None if method == "safe_substitute" => Piece::Unchanged,
            value => Piece::Value(value, String::new()),
        }
    })
}

pub fn replace<'t>(text: &Traced, old: &str, new: &Value<'t>) -> Filled<'t> {
    let placeholder = Regex::new(&regex::escape(old)).ok().filter(|_| !old.is_empty()).ok_or(None)?;
    fill(text, (&placeholder, None), |_| Piece::Value(Some(new.clone()), String::new()))
}

/// A value as `format(value, spec)` gives it, but for padding with blanks, which means nothing to a compiler.
pub fn shown(value: &Value, spec: &str, place: Range<usize>) -> Option<Traced> {
    static SPEC: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[<>^]?(0\d{1,2})?\d*(?:\.(\d{1,2}))?([a-z]?)$"));
    let parts = SPEC.captures(spec.as_bytes())?;
    let number = |index: usize| group(&parts, index).and_then(|digits| digits.parse::<usize>().ok());
    let (width, digits) = (number(1).unwrap_or(0), number(2));
    let text = match (value, &parts[3]) {
        (Value::Text(text), b"" | b"s") if digits.is_none() => return Some(text.filled_in(place)),
        (Value::Path(path), b"" | b"s") => path.to_string(),
        (Value::None, b"" | b"s") => "None".to_owned(),
        (&Value::Bool(is), b"" | b"s") => if is { "True" } else { "False" }.to_owned(),
        (Value::Float(number), b"" | b"s") => format!("{number:?}"),
        (&Value::Float(number), b"d") => format!("{:0width$}", number as i64),
        (_, b"" | b"s" | b"d") => format!("{:0width$}", value.integer()?),
        (_, b"x") => format!("{:0width$x}", value.integer()?),
        (_, b"f") => format!("{:0width$.1$}", value.float()?, digits.unwrap_or(6)),
        (_, b"e") => format!("{:.1$e}", value.float()?, digits.unwrap_or(6)),
        (_, b"g") => value.float()?.to_string(),
        _ => return None,
    };
    Some(Traced::new(text, place, Kind::Filled))
}
