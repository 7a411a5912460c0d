//! Reports for CI, baselines, and the help that the command carries.

use serde_json::json;

use crate::common::{Folder, list, text};
use crate::{RACY, racy};

#[test]
fn sarif_has_both_accesses_and_a_fingerprint_that_outlives_a_shift() {
    let [first, shifted] = [RACY.to_owned(), format!("\n\n{RACY}")]
        .map(|source| Folder::new().with("a b.cu", source).run("'a b.cu' --format sarif").json());
    let (run, result) = (&first["runs"][0], &first["runs"][0]["results"][0]);
    assert_eq!(
        (&first["version"], &result["ruleId"], &result["level"]),
        (&json!("2.1.0"), &json!("data-race"), &json!("error"))
    );
    let [primary, related] = ["locations", "relatedLocations"].map(|key| &result[key][0]["physicalLocation"]);
    assert_eq!(primary["artifactLocation"]["uri"], "a%20b.cu");
    assert_eq!([&primary["region"]["startLine"], &related["region"]["startLine"]], [5, 4]);
    assert!(list(&run["tool"]["driver"]["rules"]).iter().all(|rule| !text(&rule["help"]["markdown"]).is_empty()));
    let hash = |sarif: &serde_json::Value| {
        text(&sarif["runs"][0]["results"][0]["partialFingerprints"]["primaryLocationLineHash"]).to_owned()
    };
    assert_eq!(hash(&first), hash(&shifted));
}

#[test]
fn an_annotation_is_one_escaped_line() {
    let run = Folder::new().with("a,b%.cu", RACY).run("a,b%.cu --format github");
    let annotations: Vec<&str> = run.out().lines().filter(|line| line.starts_with("::")).collect();
    assert_eq!((run.exit, annotations.len()), (1, 1));
    assert!(
        annotations[0].starts_with("::error file=a%2Cb%25.cu,line=5,col=13,") && annotations[0].contains("%0Areplay: ")
    );
}

#[test]
fn a_browser_shows_the_conflicts_before_the_patch_alone_and_source_as_text() {
    let folder = Folder::new()
        .with("k.cu", RACY.replace("63 - t];", "63 - t];  // </pre><script>document.title='ran'</script>"));
    let page = folder.run("k.cu --format html").stdout;
    let folder = folder.with("page.html", page);
    let browser = ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(|name| {
        let mut browser = folder.command(name);
        browser.args([
            "--headless",
            "--disable-gpu",
            "--no-first-run",
            "--disable-background-networking",
            "--dump-dom",
        ]);
        browser
            .args(["--disable-component-update", "--disable-sync"])
            .arg(format!("--user-data-dir={}", folder.path("profile").display()));
        // Chromium refuses to start as root with its sandbox.
        let is_root = std::os::unix::fs::MetadataExt::uid(&folder.path("k.cu").metadata().unwrap()) == 0;
        browser.args(is_root.then_some("--no-sandbox")).arg(folder.path("page.html")).output().ok()
    });
    let dom = String::from_utf8(browser.expect("Chromium is needed; `make test` installs it").stdout).unwrap();
    let (before, after) = dom.split_once("After the patch").unwrap();
    assert!(before.contains("<path class=\"conflict\"") && before.contains("<title>cufix report</title>"));
    assert!(!after.contains("<path class=\"conflict\"") && after.matches("<svg").count() == 2);
    assert!(!dom.contains("<script") && dom.contains("&lt;script&gt;"));
}

#[test]
fn a_baseline_hides_old_findings_where_they_move_and_keeps_them_out_of_the_patch() {
    let idle = "__global__ void idle(int *out) {\n  __syncthreads();\n}\nvoid go(int *out) { idle<<<1, 64>>>(out); }\n";
    let folder = Folder::new().with("k.cu", format!("{RACY}{idle}"));
    assert_eq!(folder.run("k.cu --write-baseline known.json").exit, 0);
    let added = RACY.replace("reverse", "mirror").replace("run", "again");
    let folder = folder.with("k.cu", format!("{added}{}{idle}", RACY.replace("  ", "\t")));

    let report = folder.report("k.cu --baseline known.json");

    assert_eq!((crate::column(&report, "findings", "kernel"), &report["known"]), (vec!["mirror"], &json!(2)));
    assert_eq!(text(&report["patch"]).matches("__syncthreads").count(), 1);
    folder.with("new.json", r#"{"version": 2}"#).assert_refuses("k.cu --baseline new.json", "its version is 2");
}

#[test]
fn the_command_explains_itself() {
    let folder = racy();
    assert!(folder.run("explain early-exit").out().starts_with("Some threads `return`"));
    assert!(folder.run("completions bash").out().contains("--write-baseline"));
    assert!(folder.run("man").out().contains(".TH cufix 1"));
    folder.assert_refuses("explain no-such-rule", "data-race");
}
