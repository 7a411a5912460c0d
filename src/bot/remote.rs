//! Which repository the bot works on, and how the API and git reach it.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use url::Url;

use super::api::Api;
use super::{address, environment};
use crate::cli::values::RepositoryName;
use crate::git::{Git, Remote};

/// The API that the environment names. A dry run `sends` nothing, so for it any will do.
pub fn api(here: &Path, token: Option<String>, sends: bool) -> Result<Api> {
    let root = match environment::variable("GITHUB_API_URL") {
        Some(root) => root,
        None if sends => address::default_api(environment::variable("GITHUB_SERVER_URL"), &origins(here))?.to_owned(),
        None => address::default_api(None, &[])?.to_owned(),
    };
    let ca_file = environment::variable("SSL_CERT_FILE").filter(|_| sends).map(|file| here.join(file));
    Api::new(&root, token, ca_file)
}

/// Each spelling of the address of `origin`.
fn origins(folder: &Path) -> Vec<String> {
    let questions = [["config", "--get", "remote.origin.url"], ["remote", "get-url", "origin"]];
    questions.iter().filter_map(|words| Git::query(folder, words).ok()).collect()
}

pub fn name_of(root: &Path) -> Result<RepositoryName> {
    if let Some(name) = environment::variable("GITHUB_REPOSITORY") {
        return name.parse().map_err(|problem| anyhow!("GITHUB_REPOSITORY: {problem}"));
    }
    let url =
        Git::query(root, &["config", "--get", "remote.origin.url"]).context("the checkout has no remote `origin`")?;
    let parts: Vec<&str> = url.trim_end_matches('/').trim_end_matches(".git").rsplitn(3, ['/', ':']).collect();
    let name = match parts[..] {
        [name, owner, _] if url.contains(':') => format!("{owner}/{name}").parse().ok(),
        _ => None,
    };
    name.context("the address of `origin` names no GitHub repository; set GITHUB_REPOSITORY to OWNER/NAME")
}

/// The token goes only to the API's own server.
pub fn origin(fetch: &str, push: &str, api: &Api) -> Remote {
    // git built with GnuTLS does not read SSL_CERT_FILE.
    let ca_file = api.ca_file().map(|file| ("http.sslCAInfo".to_owned(), file.display().to_string()));
    let mut settings = Vec::from_iter(ca_file);
    for (key, address) in [("url", fetch), ("pushurl", push)] {
        let own = Url::parse(address).ok().and_then(|url| Some((api.git_header(&url)?, url)));
        let address = own.map_or(address.to_owned(), |(header, mut url)| {
            // git would hand credentials in the address to its helper as an argument.
            _ = (url.set_username(""), url.set_password(None));
            // After a redirect git would send the header to the new server.
            let own = [("extraHeader", String::new()), ("extraHeader", header), ("followRedirects", "false".into())];
            let server = url.origin().ascii_serialization();
            settings.extend(own.map(|(key, value)| (format!("http.{server}/.{key}"), value)));
            url.to_string()
        });
        settings.push((format!("remote.origin.{key}"), address));
    }
    Remote(settings)
}
