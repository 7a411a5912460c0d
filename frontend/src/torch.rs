//! Finds PyTorch's headers, and those that they need. It imports no package and runs no `setup.py`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::python::locate;
use crate::toolchain::Toolchain;
use crate::wheels::{self, Headers};

const API: &str = "torch/csrc/api/include";
const LIBRARIES: [(&str, &str); 3] =
    [("cublas", "cublas_v2.h"), ("cusparse", "cusparse.h"), ("cusolver", "cusolverDn.h")];
const WITHOUT_HALF_OPERATORS: [&str; 4] = [
    "__CUDA_NO_HALF_OPERATORS__",
    "__CUDA_NO_HALF_CONVERSIONS__",
    "__CUDA_NO_HALF2_OPERATORS__",
    "__CUDA_NO_BFLOAT16_CONVERSIONS__",
];

#[derive(Debug)]
pub struct Torch {
    pub version: String,
    pub needs_cpp20: bool,
    include: PathBuf,
    /// Python's folder, and those of CUDA's libraries.
    others: Vec<PathBuf>,
}

impl Torch {
    /// What nearly every extension includes.
    pub const HEADERS: [&str; 3] = ["torch/extension.h", "ATen/cuda/CUDAContext.h", "c10/cuda/CUDAGuard.h"];

    pub fn supplies(header: &str) -> bool {
        ["torch/", "ATen/", "c10/", "THC/"].iter().any(|folder| header.starts_with(folder))
    }

    pub fn is_own_folder(folder: &Path) -> bool {
        folder.join("ATen/ATen.h").is_file() || folder.ends_with(API)
    }

    /// `named` is an include folder of torch that the build gives. The error says what to install.
    pub fn find(toolchain: &Toolchain, named: Option<&Path>) -> Result<Torch, String> {
        let python = toolchain.python.as_deref().unwrap_or(Path::new("python3"));
        let (located, shown) = (locate(python)?, python.display());
        let include = named.and_then(|it| it.canonicalize().ok()).or(located.torch.map(|it| it.join("include")));
        let include = include.filter(|it| it.join("ATen/ATen.h").is_file()).ok_or_else(|| {
            format!(
                "{shown} has no torch: `pip install torch`, or activate the project's environment, or pass --python"
            )
        })?;
        if !located.python.join("Python.h").is_file() {
            return Err(format!("{shown} has no Python.h: `sudo apt-get install python3-dev`"));
        }
        let read = |name: &str| fs::read_to_string(include.with_file_name(name)).unwrap_or_default();
        let version = read("version.py");
        let version = version.split("__version__ =").nth(1).and_then(|rest| rest.split(['\'', '"']).nth(1));
        // The standard that this version's own build tool gives to extensions.
        let builder = read("utils/cpp_extension.py");
        let needs_cpp20 = builder.matches("c++20").count() > builder.matches("c++17").count();
        let others = [vec![located.python], library_folders(toolchain, &include)?].concat();
        Ok(Torch { version: version.unwrap_or("of unknown version").to_owned(), needs_cpp20, include, others })
    }

    pub fn own_folders(&self) -> [PathBuf; 2] {
        [self.include.clone(), self.include.join(API)]
    }

    pub fn folders(&self) -> Vec<PathBuf> {
        [&self.own_folders()[..], &self.others].concat()
    }

    /// As `torch.utils.cpp_extension` defines them.
    pub fn macros(&self, has_half_operators: bool) -> impl Iterator<Item = &'static str> {
        // A build for the CPU alone lacks the header that this stands for.
        let is_for_cpu = !self.include.join("c10/cuda/impl/cuda_cmake_macros.h").exists();
        let halves = WITHOUT_HALF_OPERATORS.into_iter().filter(move |_| !has_half_operators);
        halves.chain(["TORCH_API_INCLUDE_EXTENSION_H"]).chain(is_for_cpu.then_some("C10_CUDA_NO_CMAKE_CONFIGURE_FILE"))
    }
}

/// From the toolkit, else from the packages that pip put beside torch, else fetched.
fn library_folders(toolchain: &Toolchain, include: &Path) -> Result<Vec<PathBuf>, String> {
    let holds_all =
        |folders: &[PathBuf]| LIBRARIES.iter().all(|(_, name)| folders.iter().any(|it| it.join(name).is_file()));
    let beside = LIBRARIES.map(|(package, _)| include.join("../../nvidia").join(package).join("include"));
    if holds_all(&[toolchain.cuda.root.join("include")]) {
        Ok(Vec::new())
    } else if holds_all(&beside) {
        Ok(beside.to_vec())
    } else {
        let fetched = wheels::fetch(Headers::Libraries, &toolchain.cache, toolchain.offline, toolchain.announce);
        fetched.map(|root| vec![root.join("include")]).map_err(|error| error.to_string())
    }
}
