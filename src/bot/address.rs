//! Which server the token is for, by the environment and the address of `origin`.

use anyhow::{Result, bail};
use url::Url;

const PUBLIC_API: &str = "https://api.github.com";

/// The host in one of git's addresses; a local path has none.
fn host_of(address: &str) -> Option<String> {
    if address.contains("://") {
        return Some(Url::parse(address).ok()?.host_str()?.to_lowercase());
    }
    let (login, _) = address.split_once(':').filter(|(login, _)| !login.contains('/'))?;
    Some(login.rsplit('@').next()?.to_lowercase())
}

/// The API to use when none is configured. A token for another server must never reach GitHub's own.
///
/// `remotes` are the spellings of `origin`, which `insteadOf` can make differ.
pub fn default_api(server: Option<String>, remotes: &[String]) -> Result<&'static str> {
    let is_public = |host: &String| ["github.com", "www.github.com", "ssh.github.com"].contains(&host.as_str());
    for addresses in [server.as_slice(), remotes] {
        let hosts: Vec<String> = addresses.iter().filter_map(|address| host_of(address)).collect();
        if let Some(host) = hosts.first().filter(|_| !hosts.iter().any(is_public)) {
            bail!("{host} is not github.com, so set GITHUB_API_URL; for GitHub Enterprise it is https://{host}/api/v3");
        }
    }
    Ok(PUBLIC_API)
}

/// Whether git's address is the API's own scheme, host and port. Only GitHub's cloud has its API on a host apart.
pub fn serves_git(api: &Url, git: &Url) -> bool {
    let cloud = api.host_str().and_then(|host| host.strip_prefix("api."));
    let cloud = cloud.filter(|host| *host == "github.com" || host.ends_with(".ghe.com"));
    let is_cloud =
        cloud.is_some() && cloud == git.host_str() && (git.scheme(), git.port()) == (api.scheme(), api.port());
    is_cloud || git.origin() == api.origin()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_githubs_own_remotes_get_the_public_api() {
        let api = |remotes: &[&str]| default_api(None, &Vec::from_iter(remotes.iter().map(|it| it.to_string()))).ok();
        for public in [&["git@github.com:a/b.git"][..], &["gh:a/b", "https://GitHub.com/a/b"], &["../a:b.git"], &[]] {
            assert_eq!(api(public), Some(PUBLIC_API), "{public:?}");
        }
        for other in ["git@code.example:a/b", "ssh://code.example:22/a/b", "https://github.com@code.example/a/b"] {
            assert_eq!(api(&[other, "/mirror"]), None, "{other}");
        }
        assert!(default_api(Some("https://code.example".to_owned()), &[]).is_err());
    }

    #[test]
    fn git_gets_the_token_only_at_the_same_scheme_host_and_port() {
        for (api, git, is_own) in [
            (PUBLIC_API, "https://github.com/a/b", true),
            (PUBLIC_API, "http://github.com/a/b", false),
            (PUBLIC_API, "https://github.com:8443/a/b", false),
            ("https://code.example/api/v3", "https://code.example:443/a/b", true),
            ("https://code.example/api/v3", "https://code.example:8443/a/b", false),
            ("https://api.code.example", "https://code.example/a/b", false),
        ] {
            assert_eq!(serves_git(&api.parse().unwrap(), &git.parse().unwrap()), is_own, "{api} {git}");
        }
    }
}
