//! `cufix simulate`: exactly one launch, with no search.

use anyhow::{Context, Result, anyhow, bail, ensure};
use cufix_detect::{Blocks, Input, Settings};
use cufix_frontend::display_path;
use cufix_ir::{Dim3, Kernel, Launch, Origin, Ty};
use cufix_synthesize::{barriers_on, without_barriers};

use crate::cli::options::Simulate;
use crate::cli::values::FileLine;
use crate::pipeline::compile;
use crate::pipeline::describe::findings;
use crate::pipeline::describe::replay::{self, Replay};
use crate::pipeline::gaps::{file_status, missing_code};
use crate::pipeline::restore;
use crate::pipeline::unit::{self, LoweredUnit};
use crate::project::builds::Project;
use crate::project::inputs::{self, Inputs};
use crate::project::{arguments, tensor_maps};
use crate::report::{self, Report, Witness};
use crate::runtime::{console, supervisor};

pub fn report(options: &Simulate) -> Result<Report> {
    inputs::check_file(&options.file)?;
    ensure!(options.common.build.arch.len() <= 1, "`simulate` runs one launch, so it takes one --arch");
    let mut project = Project::new(&options.common.build)?;
    let builds = project.first_builds(&options.file)?;
    let (compiler, wanted) = (unit::compiler(&options.common.build)?, std::slice::from_ref(&options.kernel));
    let (mut report, mut units) =
        (Report::new(project.container(&options.file)?.map(|it| compile::outcome_of(&it))), Vec::new());
    for (variant, flags) in builds {
        let path = variant.compiled(&options.file);
        match unit::lower(path, || compiler.compile_device(path, &flags), wanted) {
            Ok(lowered) => units.push(LoweredUnit { variant, ..lowered }),
            Err(reason) => report.fail(&display_path(&options.file), reason),
        }
    }
    for lowered in &units {
        report.append(simulate_each(lowered, options)?);
    }
    if report.kernels.is_empty() && (!units.is_empty() || report.failed_files().next().is_none()) {
        bail!(unit::no_such_kernel(&options.kernel, &units));
    }
    restore::report(&mut report, project.extracts(), &units);
    report.normalize();
    Ok(report)
}

/// Simulates each instantiation that the name stands for.
fn simulate_each(lowered: &LoweredUnit, options: &Simulate) -> Result<Report> {
    let (units, unit) = (std::slice::from_ref(lowered), &lowered.unit);
    let mut report = Report::new([file_status::of_unit(lowered, &Inputs::default())]);
    report.kernels = missing_code::kernels(units, std::slice::from_ref(&options.kernel));
    let replay = Replay::new(lowered, &options.common);
    let without = options.without.iter().map(|at| format!("--without={}:{}", at.file.display(), at.line));
    let command = Vec::from_iter(std::iter::once("simulate".to_owned()).chain(without));
    for kernel in &without_barrier(lowered, options)? {
        let (launch, mut assumptions) = launch(kernel, options)?;
        let blocks = options.sample.clone().unwrap_or_default();
        if let Some(block) = blocks.iter().find(|&&block| block >= launch.grid.volume()) {
            bail!("--sample: a grid of {} blocks has no block {block}", launch.grid.volume());
        }
        let input = Input { facts: 0, values: Vec::new(), launch, blocks, cut_at: None };
        let mut settings = Settings::whole_grid(options.common.strict);
        settings.blocks = options.sample.clone().map_or(Blocks::All, Blocks::Sample);
        let exploration = match supervisor::catch_panic(|| cufix_detect::replay(kernel, &input, &settings)) {
            Ok(exploration) => exploration,
            Err(reason) => {
                report.kernels.push(report::Kernel::not_analysed(kernel, reason));
                continue;
            }
        };
        assumptions.extend(exploration.assumptions.iter().map(ToString::to_string));
        let has_errors = exploration.errors().next().is_some();
        report.kernels.push(findings::kernel_entry(unit, kernel, &exploration, has_errors, assumptions));
        let reported = exploration.findings.iter().filter(|finding| findings::is_reportable(kernel, finding));
        report.findings.extend(reported.map(|finding| {
            let launch = replay::launch_summary(kernel, &input.launch, None);
            findings::finding(
                kernel,
                finding,
                Witness { launch, replay: replay.subcommand(&command, kernel, &input, &settings.blocks) },
            )
        }));
    }
    report.attach_sources(unit.sources());
    Ok(report)
}

/// The kernels as `--without` leaves them.
fn without_barrier(LoweredUnit { kernels, variant, .. }: &LoweredUnit, options: &Simulate) -> Result<Vec<Kernel>> {
    let Some(FileLine { file, line }) = &options.without else { return Ok(kernels.to_vec()) };
    let (path, extract) = (display_path(file), variant.extract.as_ref());
    let in_copy = extract.filter(|it| it.container.path == path).and_then(|it| Some((&it.path, it.line_from(*line)?)));
    let (path, own_line) = in_copy.unwrap_or((&path, *line));
    let barriers = |kernel: &Kernel| barriers_on(kernel, path, own_line);
    let has_one = |kernel: &Kernel| barriers(kernel).iter().any(|&id| kernel.inst(id).result.is_none());
    ensure!(
        kernels.is_empty() || kernels.iter().any(has_one),
        "--without: the kernel runs no barrier at {}:{line} that it could do without",
        file.display()
    );
    Ok(kernels.iter().map(|kernel| without_barriers(kernel, &barriers(kernel))).collect())
}

/// The launch that the options describe, and what it assumes.
fn launch(kernel: &Kernel, options: &Simulate) -> Result<(Launch, Vec<String>)> {
    let common = &options.common;
    let mut launch = Launch::new(options.grid, options.block);
    (launch.shared, launch.seed, launch.reversed) = (common.shared, common.seed, options.reversed);
    launch.cluster = options.cluster.or(kernel.cluster).unwrap_or(Dim3::ONE);
    ensure!(
        kernel.cluster.is_none_or(|declared| declared == launch.cluster),
        "--cluster: `{}` declares another size with `__cluster_dims__`",
        kernel.name
    );
    if let Some(fault) = launch.fault() {
        bail!("grid {} with clusters of {}: {fault}", launch.grid, launch.cluster);
    }
    for text in &options.tensor_map {
        launch.tensor_maps.push(tensor_maps::parse(kernel, text).map_err(|why| anyhow!("--tensor-map: {why}"))?);
    }

    let mut given = vec![None; kernel.params.len()];
    for arg in &common.args {
        let index = arguments::require(kernel, &arg.name)?;
        given[index] = Some(arguments::parse(kernel, index, &arg.value)?);
    }
    let threads = options.grid.volume().saturating_mul(options.block.volume());
    let mut assumptions = vec![
        format!("blockDim = {} ({})", options.block, Origin::CommandLine),
        format!("gridDim = {} ({})", options.grid, Origin::CommandLine),
    ];
    for (index, is_used) in arguments::used(kernel, &launch.tensor_maps).into_iter().enumerate() {
        let ty = kernel.params[index].ty;
        let value = given[index].unwrap_or_else(|| match ty {
            Ty::Ptr => arguments::own_buffer(index),
            Ty::Int(bits) if bits >= 32 => threads.min(i32::MAX as u64),
            _ => ty.nearest(1.0),
        });
        let fact = format!("{} = {}", arguments::name(kernel, index), arguments::show(kernel, index, value));
        if given[index].is_some() {
            assumptions.push(format!("{fact} ({})", Origin::CommandLine));
        } else if is_used && ty != Ty::Ptr {
            console::notice(format_args!("note: `{}` runs with {fact}; --arg sets another value", kernel.name));
            assumptions.push(format!("{fact} ({})", Origin::Guess));
        }
        launch.args.push(value);
    }

    launch.buffer_bytes = vec![None; kernel.params.len()];
    for size in &options.size {
        let bytes = size.value.parse().with_context(|| format!("--size: `{}` is not a count of bytes", size.value))?;
        let pointer = arguments::index_of(kernel, &size.name).filter(|&index| kernel.params[index].ty == Ty::Ptr);
        let index =
            pointer.ok_or_else(|| anyhow!("--size: `{}` has no pointer parameter `{}`", kernel.name, size.name))?;
        launch.buffer_bytes[index] = Some(bytes);
    }
    let read_fill = |text: &str| text.parse().map_err(|problem| anyhow!("--fill: {problem}"));
    for text in &options.fill {
        match text.split_once('=') {
            None => launch.fill = read_fill(text)?,
            Some((name, fill)) => {
                let buffer = arguments::buffer_named(kernel, name)
                    .ok_or_else(|| anyhow!("--fill: `{}` has no pointer parameter `{name}`", kernel.name))?;
                launch.fills.insert(buffer, read_fill(fill)?);
            }
        }
    }
    Ok((launch, assumptions))
}
