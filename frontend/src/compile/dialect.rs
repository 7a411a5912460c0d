//! Tells the errors that only clang gives from those that nvcc gives too, and has their code respelled.

use cufix_rewrite::{Refusal, Source};

use super::diagnostics::{Diagnostic, Error};
use super::files::{Edits, Sources};

/// Words of clang's messages, and what each may stand for. [`Source::respell`] checks that against the text.
const REFUSALS: [(&str, Refusal); 18] = [
    ("non-static member function must be called", Refusal::MissingTemplate(None)),
    ("overloaded function could not be resolved", Refusal::MissingTemplate(None)),
    ("missing 'typename'", Refusal::MissingTypename),
    ("did you forget 'typename'", Refusal::MissingTypename),
    ("extra qualification on member", Refusal::ExtraQualification),
    ("__cuda_builtin_", Refusal::BuiltinVector),
    ("no matching", Refusal::BuiltinVector),
    ("arithmetic on a pointer to void", Refusal::VoidArithmetic),
    ("arithmetic on pointers to void", Refusal::VoidArithmetic),
    ("cast from pointer to smaller type", Refusal::NarrowedPointer),
    ("ordered comparison between pointer and zero", Refusal::OrderedNull),
    ("'#pragma unroll", Refusal::Unroll),
    ("'#pragma nounroll", Refusal::Unroll),
    ("; must be positive", Refusal::Unroll),
    ("invalid % escape", Refusal::Percent),
    ("not allowed on non-static local variables", Refusal::DeviceLocal),
    ("qualifier in array size", Refusal::QualifiedExtent),
    ("cannot jump from switch statement", Refusal::BypassedInitialiser),
];

/// Words of the messages that declarations give which differ only in `__host__` and `__device__`.
const MISMATCHES: [&str; 3] =
    ["cannot overload __", "does not match any declaration in", "matches function template specialization"];

fn refusal(message: &str) -> Option<Refusal> {
    if message.contains("'template' keyword") {
        // A name with its scope is quoted as `S<int>::get` or `S<int>get`.
        let diagnostic = Diagnostic::new(message);
        let name = cufix_rewrite::words(diagnostic.quoted_names().last()?).last()?;
        return Some(Refusal::MissingTemplate(Some(name.to_owned())));
    }
    REFUSALS.into_iter().find(|(words, _)| message.contains(words)).map(|(_, refusal)| refusal)
}

/// What the text alone shows to be nvcc's.
pub fn first_edits(sources: &Sources) -> Edits {
    sources.iter().map(|(path, source)| (path.clone(), source.respellings())).collect()
}

/// Adds the edits for one error, at the first of its places where the text fits. False if there is no new one.
pub fn respell(error: &Error, places: &[(&Source, usize)], sources: &Sources, edits: &mut Edits) -> bool {
    let (refusal, is_mismatch) = (refusal(&error.message), MISMATCHES.iter().any(|it| error.message.contains(it)));
    let mut wanted = places.iter().map(|&(source, offset)| match &refusal {
        _ if is_mismatch => source.unite_spaces(offset, sources.values().map(AsRef::as_ref)),
        Some(refusal) => source.respell(refusal, offset).into_iter().map(|edit| (source, edit)).collect(),
        None => Vec::new(),
    });
    let mut is_new = false;
    for (source, edit) in wanted.find(|all| !all.is_empty()).unwrap_or_default() {
        let known = edits.entry(source.path.clone()).or_default();
        if !known.contains(&edit) {
            known.push(edit);
            is_new = true;
        }
    }
    is_new
}
