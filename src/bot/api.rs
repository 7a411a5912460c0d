//! The few calls of GitHub's REST API that the bot makes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use ureq::http::{Request, Response};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use url::Url;

use super::address;
use crate::cli::values::RepositoryName;
use crate::runtime::console;

const MAX_REDIRECTS: usize = 5;
const MAX_TRIES: u32 = 4;
const MAX_PAGES: usize = 100;
/// In seconds. The first is what GitHub asks for when it names no time.
const DEFAULT_WAIT: u64 = 60;
const MAX_WAIT: u64 = 600;
const POST_REVIEW: &str = "post the review";

pub struct Api {
    root: Url,
    token: Option<String>,
    agent: ureq::Agent,
    /// The certificate authorities to trust in place of the public ones.
    ca_file: Option<PathBuf>,
}

pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub body: String,
    pub is_open: bool,
    pub is_merged: bool,
    pub head: String,
}

/// What a review needs to know of a pull request.
pub struct Reviewed {
    pub head: String,
    /// The hunks of each file, by its path. GitHub leaves out those of a big diff.
    pub patches: BTreeMap<PathBuf, String>,
    /// The bodies of its reviews, and of their comments that are not outdated.
    pub said: Vec<String>,
}

struct Reply {
    status: u16,
    json: Value,
    next_page: Option<String>,
    location: Option<String>,
    /// How long GitHub asks us to wait.
    wait: Option<u64>,
}

impl Reply {
    fn read(mut response: Response<ureq::Body>) -> Result<Reply, ureq::Error> {
        let json = serde_json::from_slice(&response.body_mut().with_config().limit(64 << 20).read_to_vec()?)
            .unwrap_or(Value::Null);
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        let number = |name: &str| header(name)?.trim().parse::<u64>().ok();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
        let next = header("link").and_then(|links| links.split(',').find(|link| link.contains("rel=\"next\"")));
        let next_page = next.and_then(|link| Some(link.split_once('<')?.1.split_once('>')?.0.to_owned()));
        let location = header("location").map(str::to_owned);
        let wait = number("retry-after").or(reset.map(|reset| reset.saturating_sub(now) + 1));
        Ok(Reply { status: response.status().as_u16(), json, next_page, location, wait })
    }

    fn message(&self) -> String {
        let details =
            self.json["errors"].as_array().into_iter().flatten().map(|error| match error["message"].as_str() {
                Some(message) => message.to_owned(),
                None => error.to_string(),
            });
        let all: Vec<String> = self.json["message"].as_str().map(str::to_owned).into_iter().chain(details).collect();
        all.join(": ").replace(char::is_control, " ")
    }

    /// The seconds to wait before another try, if one can help. GitHub uses 403 and 422 both for rate limits and for
    /// lasting refusals, and only its message tells them apart.
    fn retry_delay(&self, tries: u32) -> Option<u64> {
        let says = |words: &[&str]| words.iter().any(|it| self.message().to_lowercase().contains(it));
        let is_limit = self.wait.is_some() || says(&["rate limit", "too quickly", "spam", "abuse"]);
        match self.status {
            403 | 422 if !is_limit => None,
            403 | 422 | 429 => Some(self.wait.unwrap_or(DEFAULT_WAIT << (tries - 1))),
            500.. => Some(self.wait.unwrap_or(1 << (tries - 1))),
            _ => None,
        }
    }

    fn success(self, doing: &str) -> Result<Reply> {
        let advice = match self.status {
            200..300 => return Ok(self),
            _ if self.retry_delay(1).is_some() => "try again later",
            401 => "GITHUB_TOKEN is not valid",
            403 if doing == POST_REVIEW => {
                "the token needs the permission `pull-requests: write`, which it lacks in a pull request from a fork"
            }
            403 => {
                "the token needs the permissions `pull-requests: write` and `contents: write`, and in a workflow the \
                    repository must allow GitHub Actions to create pull requests"
            }
            404 => "there is no such repository or pull request, or the token has no permission to see it",
            _ => "the request was turned down",
        };
        bail!("cannot {doing}: {advice} (GitHub answered {}: {})", self.status, self.message())
    }
}

impl Api {
    pub fn new(root: &str, token: Option<String>, ca_file: Option<PathBuf>) -> Result<Api> {
        let root = Url::parse(root).ok().filter(Url::has_host).context("GITHUB_API_URL is not an address")?;
        #[allow(deprecated, reason = "the other provider takes minutes to build")]
        let provider = rustls::crypto::ring::default_provider();
        _ = provider.install_default();
        let trusted = |file: &Path| certificates(file).with_context(|| format!("SSL_CERT_FILE: {}", file.display()));
        let roots = ca_file.as_deref().map(trusted).transpose()?.unwrap_or(RootCerts::WebPki);
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            // ureq would send the token to another port, and would not send a body again.
            .max_redirects(0)
            .tls_config(TlsConfig::builder().root_certs(roots).build())
            .timeout_global(Some(Duration::from_secs(60)))
            .user_agent(concat!("cufix/", env!("CARGO_PKG_VERSION")));
        Ok(Api { root, token, agent: config.build().into(), ca_file })
    }

    /// The header that lets git in, if the address is on the API's own server.
    pub fn git_header(&self, url: &Url) -> Option<String> {
        let is_own = address::serves_git(&self.root, url);
        self.basic().filter(|_| is_own).map(|credentials| format!("Authorization: Basic {credentials}"))
    }

    pub fn ca_file(&self) -> Option<&Path> {
        self.ca_file.as_deref()
    }

    fn basic(&self) -> Option<String> {
        self.token.as_ref().map(|token| BASE64_STANDARD.encode(format!("x-access-token:{token}")))
    }

    /// A server may echo what it was sent.
    pub fn scrubbed(&self, error: &anyhow::Error) -> anyhow::Error {
        let secrets = self.token.clone().into_iter().chain(self.basic());
        anyhow!(secrets.fold(format!("{error:#}"), |text, secret| text.replace(&secret, "***")))
    }

    fn url(&self, name: &RepositoryName, rest: &str) -> String {
        format!("{}/repos/{name}{rest}", self.root.as_str().trim_end_matches('/'))
    }

    /// Follows redirects, as to a repository that was renamed, within the API's own scheme, host and port.
    fn send(&self, method: &str, url: &str, body: Option<&Value>) -> Result<Reply> {
        let (mut url, mut request) = (Url::parse(url)?, (method, body));
        for _ in 0..=MAX_REDIRECTS {
            let server = url.origin().ascii_serialization();
            ensure!(
                url.origin() == self.root.origin(),
                "the API pointed to another server, {server}, which gets no token"
            );
            let reply = self.send_with_retries(request.0, url.as_str(), request.1)?;
            match (reply.status, &reply.location) {
                (301 | 302 | 307 | 308, Some(location)) => url = url.join(location)?,
                (303, Some(location)) => (url, request) = (url.join(location)?, ("GET", None)),
                _ => return Ok(reply),
            }
        }
        bail!("the API's redirects have no end")
    }

    fn send_with_retries(&self, method: &str, url: &str, body: Option<&Value>) -> Result<Reply> {
        let mut tries = 0;
        loop {
            tries += 1;
            let mut request = Request::builder().method(method).uri(url);
            request =
                request.header("Accept", "application/vnd.github+json").header("X-GitHub-Api-Version", "2022-11-28");
            if let Some(token) = &self.token {
                request = request.header("Authorization", format!("Bearer {token}"));
            }
            let response = match body {
                Some(body) => {
                    self.agent.run(request.header("Content-Type", "application/json").body(body.to_string())?)
                }
                None => self.agent.run(request.body(())?),
            };
            let reply = response.and_then(Reply::read);
            if let Some(error) = reply.as_ref().err().filter(|error| is_certificate_error(error)) {
                bail!("cannot trust GitHub's API (SSL_CERT_FILE names the authorities to trust): {error}");
            }
            // A review may have been made although its answer was lost, and GitHub would make it again.
            let is_lost = reply.as_ref().map_or(true, |reply| reply.status >= 500);
            let may_repeat = !(is_lost && method == "POST" && url.ends_with("/reviews"));
            let delay = reply.as_ref().map_or(Some(1 << (tries - 1)), |reply| reply.retry_delay(tries));
            match delay.filter(|_| may_repeat) {
                Some(seconds) if tries < MAX_TRIES && seconds <= MAX_WAIT => {
                    console::notice(format_args!("GitHub is busy or out of reach; trying again in {seconds} s"));
                    std::thread::sleep(Duration::from_secs(seconds));
                }
                _ => return reply.context("cannot reach GitHub's API"),
            }
        }
    }

    pub fn clone_url(&self, name: &RepositoryName) -> Result<String> {
        let reply = self.send("GET", &self.url(name, ""), None)?.success("find the repository")?;
        Ok(reply.json["clone_url"].as_str().context("GitHub gave no address to clone from")?.to_owned())
    }

    /// The items on all the pages of a list.
    fn list(&self, url: &str, query: &[(&str, &str)], what: &str) -> Result<Vec<Value>> {
        let query = query.iter().chain(&[("per_page", "100")]);
        let (mut all, mut page) = (Vec::new(), Url::parse_with_params(url, query)?.to_string());
        for _ in 0..MAX_PAGES {
            let reply = self.send("GET", &page, None)?.success(&format!("list the {what}"))?;
            all.extend_from_slice(reply.json.as_array().with_context(|| format!("GitHub gave no list of {what}"))?);
            let Some(next) = reply.next_page else { return Ok(all) };
            page = next;
        }
        bail!("the list of {what} has no end")
    }

    /// All the pull requests ever made from this branch, the newest first.
    pub fn pull_requests(&self, name: &RepositoryName, branch: &str) -> Result<Vec<PullRequest>> {
        let query = [("state", "all"), ("head", &format!("{}:{branch}", name.owner))];
        // Anyone's fork can have a branch of the same name.
        let is_own = |it: &&Value| {
            let [from, to] = ["head", "base"].map(|end| it[end]["repo"]["full_name"].as_str());
            it["head"]["ref"] == branch && from.zip(to).is_none_or(|(from, to)| from == to)
        };
        let listed = self.list(&self.url(name, "/pulls"), &query, "pull requests")?;
        let mut all = Vec::from_iter(listed.iter().filter(is_own).map(read));
        all.sort_by_key(|it| std::cmp::Reverse(it.number));
        Ok(all)
    }

    pub fn reviewed(&self, name: &RepositoryName, number: u64) -> Result<Reviewed> {
        let url = self.url(name, &format!("/pulls/{number}"));
        let head = read(&self.send("GET", &url, None)?.success("find the pull request")?.json).head;
        let list = |what: &str| self.list(&format!("{url}/{what}"), &[], what);
        let patch = |file: &Value| Some((file["filename"].as_str()?.into(), file["patch"].as_str()?.to_owned()));
        let patches = list("files")?.iter().filter_map(patch).collect();
        let current = list("comments")?.into_iter().filter(|comment| comment.get("line") != Some(&Value::Null));
        let said = current.chain(list("reviews")?).filter_map(|it| Some(it["body"].as_str()?.to_owned()));
        Ok(Reviewed { head, patches, said: said.collect() })
    }

    /// `false` if GitHub will not take the review's comments, as when their lines have left the diff.
    pub fn review(&self, name: &RepositoryName, number: u64, review: &Value) -> Result<bool> {
        let has_comments = review["comments"].as_array().is_some_and(|all| !all.is_empty());
        match self.send("POST", &self.url(name, &format!("/pulls/{number}/reviews")), Some(review))? {
            reply if reply.status == 422 && has_comments && reply.retry_delay(1).is_none() => Ok(false),
            reply => reply.success(POST_REVIEW).map(|_| true),
        }
    }

    /// `None` if there is one already, as there is when an answer was lost and the request sent again.
    pub fn open(
        &self,
        name: &RepositoryName,
        [head, base]: [&str; 2],
        title: &str,
        body: &str,
    ) -> Result<Option<PullRequest>> {
        let request = json!({"head": head, "base": base, "title": title, "body": body});
        match self.send("POST", &self.url(name, "/pulls"), Some(&request))? {
            reply if reply.status == 422 && reply.message().contains("already exists") => Ok(None),
            reply => Ok(Some(read(&reply.success("open the pull request")?.json))),
        }
    }

    pub fn change(&self, name: &RepositoryName, number: u64, fields: &Value) -> Result<()> {
        let reply = self.send("PATCH", &self.url(name, &format!("/pulls/{number}")), Some(fields))?;
        reply.success("change the pull request").map(drop)
    }
}

/// Such an error does not go away with a retry. ureq passes it on either directly or inside an I/O error.
fn is_certificate_error(error: &ureq::Error) -> bool {
    let tls = match error {
        ureq::Error::Rustls(error) => Some(error),
        ureq::Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref()),
        _ => None,
    };
    matches!(tls, Some(rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented))
}

fn certificates(file: &Path) -> Result<RootCerts> {
    let mut found = Vec::new();
    for item in ureq::tls::parse_pem(&std::fs::read(file)?) {
        if let PemItem::Certificate(certificate) = item? {
            found.push(certificate);
        }
    }
    ensure!(!found.is_empty(), "it holds no certificate in PEM");
    Ok(RootCerts::new_with_certs(&found))
}

fn read(json: &Value) -> PullRequest {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    PullRequest {
        number: json["number"].as_u64().unwrap_or(0),
        url: text(&json["html_url"]).replace(char::is_control, ""),
        body: text(&json["body"]),
        is_open: json["state"] == "open",
        is_merged: !json["merged_at"].is_null(),
        head: text(&json["head"]["sha"]),
    }
}
