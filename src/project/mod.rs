//! What the user's project says: which files there are, how each is built, and the settings, comments and baseline
//! that apply. Nothing here compiles a file.

pub mod annotations;
pub mod arguments;
pub mod baseline;
pub mod builds;
pub mod extracts;
pub mod includes;
pub mod inputs;
pub mod kernel_name;
pub mod overrides;
pub mod settings;
pub mod tensor_maps;
